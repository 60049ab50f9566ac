//! Rhai code as plain data, after the rewrite. The interpreter and the compiler both start from here.
//!
//! Evaluation is left to right, with one exception. A *place* (a variable, or indexes and fields of one)
//! is read after its indexes, and after the arguments of a method called on it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Site;
use crate::value::Owned;

pub type Name = Arc<str>;

/// A `fn` or a closure.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Function {
    /// Given by the rewrite, and never to other code, so it stands for the code in caches.
    pub id: u64,
    /// `None` for a closure.
    pub name: Option<Name>,
    /// The type in `fn int.twice()`.
    pub this_type: Option<Name>,
    pub params: Vec<Name>,
    pub body: Expr,
    pub site: Site,
}

/// An expression or a statement, which in Rhai are much the same.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Expr {
    pub kind: Kind,
    pub site: Site,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Kind {
    Const(Owned),
    /// A variable, or `this`.
    Var(Name),
    Array(Vec<Expr>),
    Map(Vec<(Name, Expr)>),
    Template(Vec<Expr>),
    Lambda(Arc<Function>),
    Unary(UnaryOp, Box<Expr>),
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    Logic(LogicOp, Box<Expr>, Box<Expr>),
    Access(Box<Access>),
    Call(Box<Call>),
    Block(Vec<Expr>),
    Let {
        name: Name,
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
        item: Name,
        counter: Option<Name>,
        over: Box<Expr>,
        body: Box<Expr>,
    },
    Break(Box<Expr>),
    Continue,
    Return(Box<Expr>),
    Throw(Box<Expr>),
    /// Its value is the body's or, after an error, the handler's.
    Try {
        body: Box<Expr>,
        error: Option<Name>,
        handler: Box<Expr>,
    },
    Import {
        path: Box<Expr>,
        alias: Name,
    },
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
    pub patterns: Vec<Pattern>,
    pub guard: Option<Expr>,
    pub body: Expr,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Pattern {
    Equals(Owned),
    Between { start: i64, end: i64, inclusive: bool },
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

impl Call {
    pub fn is_method(&self) -> bool {
        matches!(self.style, Style::Method | Style::OptionalMethod)
    }
}

/// Lists an expression's direct parts, by `&` or by `&mut`. A closure's body is not among them.
macro_rules! parts {
    ($kind:expr, $iter:ident, $($borrow:tt)+) => {
        match $kind {
            Kind::Const(_) | Kind::Var(_) | Kind::Lambda(_) | Kind::Continue => Vec::new(),
            Kind::Array(items) | Kind::Template(items) | Kind::Block(items) => items.$iter().collect(),
            Kind::Map(fields) => fields.$iter().map(|(_, value)| value).collect(),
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
        Self { kind: Kind::Const(Owned::UNIT), site }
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
    pub fn place_root(&self) -> Option<&Name> {
        match &self.kind {
            Kind::Var(name) => Some(name),
            Kind::Access(access) => access.base.place_root(),
            _ => None,
        }
    }
}

impl Function {
    /// Whether the function reads or changes the value that it is called on.
    pub fn uses_this(&self) -> bool {
        fn uses(expr: &Expr) -> bool {
            matches!(&expr.kind, Kind::Var(name) if &**name == "this") || expr.parts().into_iter().any(uses)
        }
        self.this_type.is_some() || uses(&self.body)
    }

    /// Shows `visit` each expression of the body, with the names that the function has declared there.
    pub fn walk_scoped<'e>(&'e self, visit: &mut dyn FnMut(&'e Expr, &[&'e Name])) {
        scoped(&self.body, &mut self.params.iter().collect(), visit);
    }
}

fn scoped<'e>(expr: &'e Expr, declared: &mut Vec<&'e Name>, visit: &mut dyn FnMut(&'e Expr, &[&'e Name])) {
    visit(expr, declared);
    let outer = declared.len();
    match &expr.kind {
        Kind::Let { name, value, .. } => {
            scoped(value, declared, visit);
            return declared.push(name);
        }
        Kind::Lambda(function) => {
            declared.extend(&function.params);
            scoped(&function.body, declared, visit);
        }
        Kind::For { item, counter, over, body } => {
            scoped(over, declared, visit);
            declared.extend(counter.iter().chain([item]));
            scoped(body, declared, visit);
        }
        Kind::Try { body, error, handler } => {
            scoped(body, declared, visit);
            declared.extend(error);
            scoped(handler, declared, visit);
        }
        _ => expr.parts().into_iter().for_each(|part| scoped(part, declared, visit)),
    }
    declared.truncate(outer);
}
