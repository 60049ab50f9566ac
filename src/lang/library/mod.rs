//! The functions that scripts call: those we add to Rhai's, and fast twins of Rhai's own for compiled code.
//!
//! A [`Native`] works on [`Value`]s. Functions that call a closure are written in Rhai, in the prelude, so that the
//! interpreter runs them and the compiler inlines them.

mod arrays;
mod backtracker;
mod bind;
mod dict;
mod lengthy;
mod numbers;
mod patterns;
mod prelude;
mod ranges;
mod reference;
mod script;
mod support;
mod text;
mod time;

pub(super) use bind::{Fallible, borrow, describe, install, register};
pub use patterns::Regex;
pub use prelude::{calls_back, prelude};
pub use ranges::as_array;
pub(super) use ranges::with_ranges_expanded;
pub use reference::{Entry, entries, is_passable};
pub use support::{CAUGHT, CONDITION, COPY, IS_FN, METHOD, NO_PAIR, NUMBERS, VISIT, caught, not_a_bool, renamed};

use super::{ErrorKind, ScriptError};
use crate::value::{Arena, MAX_LEN, Tag, Value, ValueError};

pub type Outcome<'a> = Result<Value<'a>, ScriptError>;
pub type NativeFn = for<'a> fn(&'a Arena, &[Value<'a>]) -> Outcome<'a>;

/// What a [`Native`] takes or gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Any,
    Unit,
    Bool,
    Int,
    Float,
    Char,
    Text,
    Array,
    Map,
    Dict,
    Pattern,
    Counter,
    Task,
}

impl Type {
    pub fn tag(self) -> Option<Tag> {
        Some(match self {
            Self::Any => return None,
            Self::Unit => Tag::Unit,
            Self::Bool => Tag::Bool,
            Self::Int => Tag::Int,
            Self::Float => Tag::Float,
            Self::Char => Tag::Char,
            Self::Text => Tag::Str,
            Self::Array => Tag::Array,
            Self::Map => Tag::Map,
            Self::Dict => Tag::Dict,
            Self::Pattern | Self::Counter | Self::Task => Tag::Foreign,
        })
    }
}

/// One overload of a function.
pub struct Native {
    pub name: &'static str,
    pub params: &'static [Type],
    pub gives: Type,
    /// Its result becomes the receiver, and the call gives `()`.
    pub updates: bool,
    /// It also works without `()`.
    pub is_property: bool,
    /// Rhai has the same function, which the interpreter keeps using. A twin may [`decline`] the odd cases.
    pub is_twin: bool,
    pub run: NativeFn,
}

const fn added(name: &'static str, params: &'static [Type], gives: Type, run: NativeFn) -> Native {
    Native { name, params, gives, updates: false, is_property: false, is_twin: false, run }
}

const fn twin(name: &'static str, params: &'static [Type], gives: Type, run: NativeFn) -> Native {
    Native { is_twin: true, ..added(name, params, gives, run) }
}

impl Native {
    const fn updating(self) -> Self {
        Self { updates: true, ..self }
    }

    const fn property(self) -> Self {
        Self { is_property: true, ..self }
    }

    pub fn takes(&self, args: &[Value]) -> bool {
        self.params.len() == args.len()
            && self.params.iter().zip(args).all(|(param, arg)| param.tag().is_none_or(|tag| tag == arg.tag()))
    }
}

pub fn natives() -> impl Iterator<Item = &'static Native> {
    let tables = [text::ALL, numbers::ALL, arrays::ALL, dict::ALL, patterns::ALL, time::ALL, script::ALL, support::ALL];
    tables.into_iter().flatten()
}

/// Leaves a call to Rhai.
#[cold]
pub fn decline() -> ScriptError {
    ScriptError::of(ErrorKind::UnknownFunction { name: String::new(), arguments: Vec::new() }, "")
}

pub fn is_declined(error: &ScriptError) -> bool {
    matches!(&error.kind, ErrorKind::UnknownFunction { name, .. } if name.is_empty())
}

/// Refuses to build what a value cannot hold.
#[inline]
pub fn check_len(len: usize) -> Result<(), ScriptError> {
    if len > MAX_LEN { Err(ValueError::TooLong.into()) } else { Ok(()) }
}

/// Arguments whose types a [`Native`]'s signature has already settled.
trait Argument<'a> {
    fn text(self) -> &'a str;
    fn whole(self) -> i64;
    fn number(self) -> f64;
    fn letter(self) -> char;
    fn items(self) -> &'a [Value<'a>];
}

impl<'a> Argument<'a> for Value<'a> {
    #[inline]
    fn text(self) -> &'a str {
        self.as_str().unwrap_or_default()
    }

    #[inline]
    fn whole(self) -> i64 {
        self.as_int().unwrap_or_default()
    }

    #[inline]
    fn number(self) -> f64 {
        self.as_number().unwrap_or_default()
    }

    #[inline]
    fn letter(self) -> char {
        if let crate::value::View::Char(c) = self.view() { c } else { '\0' }
    }

    #[inline]
    fn items(self) -> &'a [Value<'a>] {
        self.as_array().unwrap_or_default()
    }
}

#[inline]
fn count<'a>(n: usize) -> Outcome<'a> {
    Ok(Value::int(n as i64))
}

#[inline]
fn truth<'a>(yes: bool) -> Outcome<'a> {
    Ok(Value::bool(yes))
}

/// The part of a sequence of `len` items that starts at `start`, counted from the end if negative.
fn window(len: usize, start: i64, wanted: i64) -> std::ops::Range<usize> {
    let start = if start < 0 { len.saturating_sub(start.unsigned_abs() as usize) } else { len.min(start as usize) };
    start..start + (len - start).min(wanted.max(0) as usize)
}
