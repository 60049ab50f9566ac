//! The functions that scripts call. Each is written once, for the evaluator and for compiled code.
//!
//! A [`Native`] works on [`Value`]s. Functions that call a closure are written in Rhai, in the prelude, so that the
//! compiler can inline them. What neither has is left to Rhai's own library: see `runtime/stock.rs`.

mod arrays;
mod backtracker;
mod blobs;
mod maps;
mod native;
mod numbers;
mod patterns;
mod prelude;
mod ranges;
mod reference;
mod script;
mod sorting;
mod support;
mod table;
mod text;
mod time;
mod time_text;

pub(super) use maps::mix_in;
pub(super) use native::{Action, Native, NativeFn, Type};
use native::{edits, gives, replaces};
pub(super) use patterns::Regex;
pub(super) use ranges::FloatRange;
pub use reference::{Entry, entries, is_passable};
pub(super) use support::{MOVE, NO_PAIR, caught, no_pair, not_a_bool};
#[cfg(test)]
pub(super) use table::natives;
pub(super) use table::{Family, Intrinsic, changes_receiver, family, gives_changed_copy, only_reads};
pub(super) use time::time_arithmetic;
pub use time_text::parse_iso;

use super::ScriptError;
use crate::value::{MAX_LEN, Value, ValueError};

pub type Outcome<'a> = Result<Value<'a>, ScriptError>;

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

/// What a function that only changes its receiver gives.
#[inline]
fn done<'a>(result: Result<(), ValueError>) -> Outcome<'a> {
    Ok(result.map(|()| Value::UNIT)?)
}
