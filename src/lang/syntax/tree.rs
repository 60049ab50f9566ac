//! Code as plain data, which the evaluator runs and the compiler translates. The `rules` fill in what parsing leaves open.
//!
//! Evaluation is left to right, with one exception. A *place* (a variable, or indexes and fields of one)
//! is read after its indexes, and after the arguments of a method called on it.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use serde::{Deserialize, Serialize};

pub use super::{Constant, Name};
use crate::lang::Site;
use crate::value::{IntRange, Shape};

/// A `fn`, a closure, or one top-level statement.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Function {
    /// No other code has it, in any process, so it stands for the code in caches.
    pub id: u64,
    /// `None` for a closure.
    pub name: Option<Name>,
    /// The type in `fn int.twice()`.
    pub this_type: Option<Name>,
    pub is_private: bool,
    pub params: Vec<Pattern>,
    pub body: Expr,
    pub site: Site,
    /// The variables of the code around it that it uses.
    pub captures: Vec<Capture>,
    /// For each slot of its frame, whether a closure captures the variable there.
    pub slots: Vec<bool>,
    /// Code that is not known yet, as from `eval`, may use its variables. They are then known by name.
    pub is_open: bool,
    pub uses_this: bool,
    pub may_change_this: bool,
    /// About how much work the evaluator has done in it; the most there is if it cannot be compiled.
    #[serde(skip)]
    pub heat: Arc<AtomicU32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Capture {
    /// The variable, as the code around sees it.
    pub variable: Var,
    /// Where it is first used.
    pub site: Site,
    pub may_change: bool,
    /// It is used only as in `name(…)`, and so matters only if it holds a closure.
    pub is_only_called: bool,
}

/// A use of a variable, of `this`, or of a function's name as a value.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Var {
    pub name: Name,
    pub location: Location,
    pub is_const: bool,
    /// Nothing reads the variable again, so whatever is given its value may have that alone.
    pub is_last_use: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Location {
    Slot(u32),
    Capture(u32),
    This,
    /// Looked up as the code runs: among the variables that are known by name, and then as `Global`.
    Named,
    /// A top-level constant, or else a function.
    Global,
}

/// What `let`, `for`, `catch` and parameters bind.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Pattern {
    /// Without a slot, the variable is known by name.
    Variable {
        name: Name,
        slot: Option<u32>,
    },
    Ignore,
    Array(Vec<Pattern>, Site),
}

/// An expression or a statement, which in Rhai are much the same.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Expr {
    pub kind: Kind,
    pub site: Site,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Kind {
    Const(Constant),
    Var(Var),
    Array(Vec<Expr>),
    Map(Keys, Vec<Expr>),
    Template(Vec<Expr>),
    Lambda(Arc<Function>),
    Unary(UnaryOp, Box<Expr>),
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    Logic(LogicOp, Box<Expr>, Box<Expr>),
    Access(Box<Access>),
    Call(Box<Call>),
    Block(Vec<Expr>),
    Let {
        pattern: Pattern,
        value: Box<Expr>,
        is_const: bool,
    },
    Assign {
        target: Box<Expr>,
        op: Option<BinaryOp>,
        value: Box<Expr>,
    },
    If {
        test: Box<Expr>,
        then: Box<Expr>,
        otherwise: Box<Expr>,
    },
    Switch {
        subject: Box<Expr>,
        arms: Vec<Arm>,
    },
    While {
        test: Box<Expr>,
        body: Box<Expr>,
    },
    DoWhile {
        body: Box<Expr>,
        test: Box<Expr>,
    },
    For {
        item: Box<Pattern>,
        counter: Box<Pattern>,
        over: Box<Expr>,
        body: Box<Expr>,
    },
    Break(Box<Expr>),
    Continue,
    Return(Box<Expr>),
    Throw(Box<Expr>),
    /// A bare `throw` in a handler.
    Rethrow,
    /// Its value is the body's or, after an error, the handler's.
    Try {
        body: Box<Expr>,
        error: Pattern,
        handler: Box<Expr>,
    },
    Import {
        path: Box<Expr>,
        alias: Option<Name>,
    },
}

impl Default for Kind {
    fn default() -> Self {
        Self::Const(Constant::UNIT)
    }
}

/// The keys of a map literal, in the order written.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(from = "Vec<String>", into = "Vec<String>")]
pub struct Keys(pub &'static Shape<'static>);

impl From<Vec<String>> for Keys {
    fn from(names: Vec<String>) -> Self {
        Self(Shape::shared(&names))
    }
}

impl From<Keys> for Vec<String> {
    fn from(keys: Keys) -> Self {
        keys.0.keys().iter().map(ToString::to_string).collect()
    }
}

impl PartialEq for Keys {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Keys {}

impl std::hash::Hash for Keys {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}

impl std::fmt::Debug for Keys {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.keys().fmt(f)
    }
}

/// `base[key]` or `base.name`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Access {
    pub base: Expr,
    pub key: Key,
    /// `?.` or `?[`: a base of `()` gives `()`.
    pub optional: bool,
    /// Left of `??`: a missing field gives `()`.
    pub lenient: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Key {
    Index(Expr),
    Field(Name),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    pub name: Name,
    /// A method's receiver comes first.
    pub args: Vec<Expr>,
    pub style: Style,
    pub usage: Usage,
    /// It ends its block, and a `;` follows it.
    pub is_terminated: bool,
    /// It stands in a module that has no such `fn`, so the session's `fn`s are not meant either.
    pub is_for_library: bool,
    /// The variable of this name, whose closure is called if no function takes the arguments.
    pub variable: Option<Var>,
}

/// What decides which function a call means, besides the types of its arguments.
#[derive(Clone, Copy)]
pub struct Callee {
    pub name: Name,
    /// How many arguments there are, a method's receiver included.
    pub arguments: usize,
    pub is_method: bool,
    pub is_for_library: bool,
}

/// What becomes of an expression's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Usage {
    Dropped,
    Used,
    /// It is the function's result, so the caller decides.
    Returned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Style {
    /// `f(a, b)`
    Function,
    /// `f!(a, b)`
    InCallersScope,
    /// `a.f(b)`
    Method,
    /// `a?.f(b)`
    OptionalMethod,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Arm {
    /// Empty for `_`.
    pub cases: Vec<Case>,
    pub guard: Option<Expr>,
    pub body: Expr,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Case {
    Equals(Constant),
    /// Matches a number within it, and the range itself.
    Within(IntRange),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum UnaryOp {
    Negate,
    Plus,
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LogicOp {
    And,
    Or,
    Coalesce,
}

#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum BinaryOp {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Power,
    ShiftLeft,
    ShiftRight,
    BitAnd,
    BitOr,
    BitXor,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Range,
    RangeInclusive,
}

impl BinaryOp {
    #[rustfmt::skip]
    pub const ALL: [Self; 19] = {
        use BinaryOp::*;
        [
            Add, Subtract, Multiply, Divide, Remainder, Power, ShiftLeft, ShiftRight, BitAnd, BitOr, BitXor,
            Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual, Range, RangeInclusive,
        ]
    };

    pub fn symbol(self) -> &'static str {
        const SYMBOLS: [&str; 19] =
            ["+", "-", "*", "/", "%", "**", "<<", ">>", "&", "|", "^", "==", "!=", "<", "<=", ">", ">=", "..", "..="];
        SYMBOLS[self as usize]
    }

    pub fn is_comparison(self) -> bool {
        (Self::Equal as u8..=Self::GreaterOrEqual as u8).contains(&(self as u8))
    }
}

impl UnaryOp {
    pub const ALL: [Self; 3] = [Self::Negate, Self::Plus, Self::Not];

    pub fn symbol(self) -> &'static str {
        ["-", "+", "!"][self as usize]
    }
}

impl Var {
    pub fn new(name: Name, location: Location) -> Self {
        Self { name, location, is_const: false, is_last_use: false }
    }
}

impl Pattern {
    /// Shows `visit` each variable's name and slot.
    pub fn each_variable(&self, visit: &mut dyn FnMut(Name, Option<u32>)) {
        match self {
            Self::Variable { name, slot } => visit(*name, *slot),
            Self::Ignore => {}
            Self::Array(items, _) => items.iter().for_each(|item| item.each_variable(visit)),
        }
    }

    pub fn name(&self) -> Option<Name> {
        if let Self::Variable { name, .. } = self { Some(*name) } else { None }
    }
}

impl std::fmt::Display for Pattern {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Variable { name, .. } => write!(f, "{name}"),
            Self::Ignore => f.write_str("_"),
            Self::Array(items, _) => {
                write!(f, "[{}]", items.iter().map(Self::to_string).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

impl Call {
    pub fn new(name: Name, args: Vec<Expr>, style: Style) -> Self {
        Self { name, args, style, usage: Usage::Used, is_terminated: false, is_for_library: false, variable: None }
    }

    #[inline]
    pub fn callee(&self) -> Callee {
        Callee {
            name: self.name,
            arguments: self.args.len(),
            is_method: self.is_method(),
            is_for_library: self.is_for_library,
        }
    }

    /// The first argument, if the call may change it where it is: a method's place, or a function's variable.
    pub fn receiver(&self) -> Option<&Expr> {
        let is_place =
            |first: &&Expr| if self.is_method() { first.place_root().is_some() } else { first.as_var().is_some() };
        self.args.first().filter(is_place)
    }

    pub fn is_method(&self) -> bool {
        matches!(self.style, Style::Method | Style::OptionalMethod)
    }
}

/// Lists an expression's direct parts, by `&` or by `&mut`. A closure's body is not among them.
macro_rules! parts {
    ($kind:expr, $iter:ident, $($borrow:tt)+) => {
        match $kind {
            Kind::Const(_) | Kind::Var(_) | Kind::Lambda(_) | Kind::Continue | Kind::Rethrow => Vec::new(),
            Kind::Array(items) | Kind::Map(_, items) | Kind::Template(items) | Kind::Block(items) => items.$iter().collect(),
            Kind::Unary(_, a) | Kind::Break(a) | Kind::Return(a) | Kind::Throw(a) => vec![$($borrow)+ **a],
            Kind::Let { value: a, .. } | Kind::Import { path: a, .. } => vec![$($borrow)+ **a],
            Kind::Binary(_, a, b)
            | Kind::Logic(_, a, b)
            | Kind::Assign { value: a, target: b, .. }
            | Kind::While { test: a, body: b }
            | Kind::DoWhile { body: a, test: b }
            | Kind::For { over: a, body: b, .. }
            | Kind::Try { body: a, handler: b, .. } => vec![$($borrow)+ **a, $($borrow)+ **b],
            Kind::Access(access) => match $($borrow)+ **access {
                Access { base, key: Key::Index(index), .. } => vec![base, index],
                Access { base, .. } => vec![base],
            },
            Kind::Call(call) => call.args.$iter().collect(),
            Kind::If { test, then, otherwise } => vec![$($borrow)+ **test, $($borrow)+ **then, $($borrow)+ **otherwise],
            Kind::Switch { subject, arms } => {
                let arms = arms.$iter().flat_map(|Arm { guard, body, .. }| guard.$iter().chain([body]));
                std::iter::once($($borrow)+ **subject).chain(arms).collect()
            }
        }
    };
}

impl Expr {
    pub fn unit(site: Site) -> Self {
        Self { kind: Kind::default(), site }
    }

    /// A call of one of the library's hidden functions.
    pub fn call(name: &str, args: Vec<Self>, site: Site) -> Self {
        Self { kind: Kind::Call(Box::new(Call::new(name.into(), args, Style::Function))), site }
    }

    #[inline]
    pub fn as_var(&self) -> Option<&Var> {
        if let Kind::Var(var) = &self.kind { Some(var) } else { None }
    }

    pub fn parts(&self) -> Vec<&Expr> {
        parts!(&self.kind, iter, &)
    }

    pub fn parts_mut(&mut self) -> Vec<&mut Expr> {
        parts!(&mut self.kind, iter_mut, &mut)
    }

    /// Shows `visit` this expression and all within it, the bodies of closures too.
    pub fn walk<'e>(&'e self, visit: &mut impl FnMut(&'e Expr)) {
        visit(self);
        match &self.kind {
            Kind::Lambda(function) => function.body.walk(visit),
            _ => self.parts().into_iter().for_each(|part| part.walk(visit)),
        }
    }

    /// The same without the bodies of closures.
    pub fn walk_own<'e>(&'e self, visit: &mut impl FnMut(&'e Expr)) {
        visit(self);
        self.parts().into_iter().for_each(|part| part.walk_own(visit));
    }

    /// The variables that this expression itself uses: by name, by a call, or by making a closure.
    pub fn own_variables(&self) -> Vec<Var> {
        match &self.kind {
            Kind::Var(var) => vec![*var],
            Kind::Call(call) => call.variable.into_iter().collect(),
            Kind::Lambda(function) => function.captures.iter().map(|capture| capture.variable).collect(),
            _ => Vec::new(),
        }
    }

    /// The variables that it uses but does not declare, each once.
    pub fn outer_variables(&self) -> Vec<Var> {
        let (mut used, mut declared) = (indexmap::IndexMap::new(), Vec::new());
        self.walk_own(&mut |expr| {
            used.extend(expr.own_variables().into_iter().map(|var| ((var.name, var.location), var)));
            let patterns = match &expr.kind {
                Kind::Let { pattern, .. } | Kind::Try { error: pattern, .. } => vec![pattern],
                Kind::For { item, counter, .. } => vec![&**item, &**counter],
                _ => Vec::new(),
            };
            for pattern in patterns {
                pattern.each_variable(&mut |name, slot| declared.extend(slot.map(|slot| (name, Location::Slot(slot)))));
            }
        });
        declared.iter().for_each(|key| _ = used.swap_remove(key));
        used.into_values().collect()
    }

    pub fn any(&self, mut test: impl FnMut(&Expr) -> bool) -> bool {
        let mut found = false;
        self.walk(&mut |expr| found |= test(expr));
        found
    }

    /// What a chain of indexes and fields starts from, and the links of the chain in order.
    pub fn path(&self) -> (&Expr, Vec<(&Access, Site)>) {
        let (mut root, mut links) = (self, Vec::new());
        while let Kind::Access(access) = &root.kind {
            links.push((&**access, root.site));
            root = &access.base;
        }
        links.reverse();
        (root, links)
    }

    /// The variable that this place belongs to, or `None` if it is no place.
    pub fn place_root(&self) -> Option<&Var> {
        match &self.kind {
            Kind::Var(var) => Some(var),
            Kind::Access(access) => access.base.place_root(),
            _ => None,
        }
    }
}

impl Function {
    /// Whether defining one replaces the other.
    pub fn has_signature_of(&self, other: &Function) -> bool {
        self.name == other.name && self.params.len() == other.params.len() && self.this_type == other.this_type
    }
}

/// A closure holds its code as a handle.
impl crate::value::Object for Function {
    fn type_name(&self) -> &'static str {
        "Fn"
    }
}
