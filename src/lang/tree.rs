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
    /// Unique in the session, so it stands for the code in caches.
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
