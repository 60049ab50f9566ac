//! `==`, `<` and their kin: exact on floats, and an error where the two sides cannot be compared.

use std::cmp::Ordering;

use super::stock;
use crate::lang::ScriptError;
use crate::lang::library::parse_iso;
use crate::lang::syntax::tree::{BinaryOp, Case};
use crate::value::{Arena, RangeKind, Tag, Value, View, compare_int_float, deeper};

/// `None` is the order of NaN.
#[inline]
pub fn holds(op: BinaryOp, order: Option<Ordering>) -> bool {
    match op {
        BinaryOp::Equal => order == Some(Ordering::Equal),
        BinaryOp::NotEqual => order != Some(Ordering::Equal),
        BinaryOp::Less => order.is_some_and(Ordering::is_lt),
        BinaryOp::LessOrEqual => order.is_some_and(Ordering::is_le),
        BinaryOp::Greater => order.is_some_and(Ordering::is_gt),
        _ => order.is_some_and(Ordering::is_ge),
    }
}

/// The order of two numbers, two bools, or two of text and chars.
#[inline]
fn simple_order(a: Value, b: Value) -> Option<Option<Ordering>> {
    Some(match (a.view(), b.view()) {
        (View::Int(a), View::Int(b)) => Some(a.cmp(&b)),
        (View::Str(a), View::Str(b)) => Some(a.cmp(b)),
        (View::Float(a), View::Float(b)) => a.partial_cmp(&b),
        (View::Int(n), View::Float(x)) => compare_int_float(n, x),
        (View::Float(x), View::Int(n)) => compare_int_float(n, x).map(Ordering::reverse),
        (View::Bool(a), View::Bool(b)) => Some(a.cmp(&b)),
        (View::Char(a), View::Char(b)) => Some(a.cmp(&b)),
        (View::Str(text), View::Char(c)) => Some(text.chars().cmp([c])),
        (View::Char(c), View::Str(text)) => Some([c].into_iter().cmp(text.chars())),
        _ => return None,
    })
}

/// Equality as `contains` and the insides of containers have it: unlike types just differ.
#[inline]
pub fn same(a: Value, b: Value) -> bool {
    match (a.tag(), b.tag()) {
        (Tag::Str, Tag::Str) => a == b,
        _ => simple_order(a, b).map_or_else(|| a == b, |order| order == Some(Ordering::Equal)),
    }
}

/// The order of two dates or timestamps, of which one may be ISO 8601 text.
fn time_order(a: Value, b: Value) -> Option<Ordering> {
    let instant = |value: Value| value.as_instant().or_else(|| parse_iso(value.as_str()?));
    a.as_instant().or(b.as_instant()).and_then(|_| Some(instant(a)?.cmp(&instant(b)?)))
}

#[inline]
pub fn apply(op: BinaryOp, a: Value, b: Value) -> Result<bool, ScriptError> {
    if let Some(order) = simple_order(a, b) {
        return Ok(holds(op, order));
    }
    apply_to_others(op, a, b)
}

fn apply_to_others(op: BinaryOp, a: Value, b: Value) -> Result<bool, ScriptError> {
    let is_equality = matches!(op, BinaryOp::Equal | BinaryOp::NotEqual);
    if (a.tag(), b.tag()) == (Tag::Array, Tag::Array) && !is_equality {
        return Ok(holds(op, Some(a.compare(b)?)));
    }
    if let Some(order) = time_order(a, b) {
        return Ok(holds(op, Some(order)));
    }
    if a.tag() == Tag::Foreign
        && let Some(own) = stock::call(&Arena::new(), op.symbol(), &mut [a, b])?.and_then(Value::as_bool)
    {
        return Ok(own);
    }
    if is_equality && (a.tag() == b.tag() || a.is_unit() || b.is_unit()) {
        return Ok((a == b) == (op == BinaryOp::Equal));
    }
    let error = ScriptError::new(format!("cannot compare {} {} {}", a.described(), op.symbol(), b.described()));
    let is_text_and_number = |a: Value, b: Value| matches!(a.tag(), Tag::Str | Tag::Char) && b.as_number().is_some();
    Err(if is_text_and_number(a, b) || is_text_and_number(b, a) {
        error.help("turn the text into a number with `parse_int` or `parse_float`, or put the number in quotes")
    } else if a.is_unit() || b.is_unit() {
        error.about_a_missing_value()
    } else if a.as_instant().or(b.as_instant()).is_some() {
        error.help("a time compares with another, or with ISO 8601 text such as \"2024-03-01\"")
    } else {
        error
    })
}

/// Equal, and of the same type throughout.
pub fn identical(left: Value, right: Value) -> bool {
    match (left.view(), right.view()) {
        (View::Float(a), View::Float(b)) => a.to_bits() == b.to_bits(),
        (View::Array(a), View::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| deeper(|| identical(*a, *b)))
        }
        (View::Map(a), View::Map(b)) => {
            a.len() == b.len() && b.iter().all(|(key, b)| a.get(key).is_some_and(|a| deeper(|| identical(a, b))))
        }
        _ => left.tag() == right.tag() && left == right,
    }
}

/// Whether a `switch` on `subject` takes this case.
pub fn matches(subject: Value, case: &Case) -> bool {
    match (case, subject.view()) {
        (Case::Equals(value), _) => identical(subject, value.get()),
        (Case::Within(range), View::Int(n)) => range.contains(n),
        (Case::Within(range), View::Float(x)) => {
            x >= range.start as f64
                && if range.kind == RangeKind::Inclusive { x <= range.end as f64 } else { x < range.end as f64 }
        }
        (Case::Within(range), _) => subject.as_range() == Some(*range),
    }
}
