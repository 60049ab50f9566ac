//! `==`, `<` and their kin: exact on floats, and an error where the two sides cannot be compared.

use std::cmp::Ordering;

use rhai::{Dynamic, Module, NativeCallContext};

use super::ScriptError;
use super::library::{Fallible, borrow, register};
use super::tree::BinaryOp;
use crate::value::{Arena, Dict, Tag, Value, View, compare_int_float};

/// The function that the interpreter calls in place of the operator.
pub fn function_name(op: BinaryOp) -> &'static str {
    match op {
        BinaryOp::Equal => "__eq",
        BinaryOp::NotEqual => "__ne",
        BinaryOp::Less => "__lt",
        BinaryOp::LessOrEqual => "__le",
        BinaryOp::Greater => "__gt",
        _ => "__ge",
    }
}

/// `None` is the order of NaN.
#[inline]
fn holds(op: BinaryOp, order: Option<Ordering>) -> bool {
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

pub fn apply(op: BinaryOp, a: Value, b: Value) -> Result<bool, ScriptError> {
    if let Some(order) = simple_order(a, b) {
        return Ok(holds(op, order));
    }
    let is_equality = matches!(op, BinaryOp::Equal | BinaryOp::NotEqual);
    if is_equality && (a.tag() == b.tag() || a.is_unit() || b.is_unit()) {
        return Ok((a == b) == (op == BinaryOp::Equal));
    }
    if (a.tag(), b.tag()) == (Tag::Array, Tag::Array) {
        return Ok(holds(op, Some(a.compare(b)?)));
    }
    let error = ScriptError::new(format!("cannot compare {} {} {}", a.described(), op.symbol(), b.described()));
    let is_text_and_number = |a: Value, b: Value| matches!(a.tag(), Tag::Str | Tag::Char) && b.as_number().is_some();
    Err(if is_text_and_number(a, b) || is_text_and_number(b, a) {
        error.help("turn the text into a number with `parse_int` or `parse_float`, or put the number in quotes")
    } else if a.is_unit() || b.is_unit() {
        error.help("() is a missing value: test it with `!= ()`, or give a default with `??`")
    } else {
        error
    })
}

fn interpret(op: BinaryOp, context: &NativeCallContext, args: &mut [&mut Dynamic]) -> Fallible {
    let [a, b] = args else { return Ok(Dynamic::UNIT) };
    if let (Ok(a), Ok(b)) = (a.as_int(), b.as_int()) {
        return Ok(holds(op, Some(a.cmp(&b))).into());
    }
    // Spares a copy of the other side.
    if a.is_unit() != b.is_unit() && matches!(op, BinaryOp::Equal | BinaryOp::NotEqual) {
        return Ok((op == BinaryOp::NotEqual).into());
    }
    let arena = Arena::new();
    let (has_foreign, result) = borrow(&arena, &[a, b], |values| {
        Ok((values.iter().any(|value| value.tag() == Tag::Foreign), apply(op, values[0], values[1])))
    })?;
    // Timestamps, storage levels and the like bring their own operators.
    if has_foreign
        && a.type_name() == b.type_name()
        && let Ok(own) = context.call_native_fn_raw(op.symbol(), true, args)
    {
        return Ok(own);
    }
    Ok(result?.into())
}

pub(super) fn install(module: &mut Module) {
    use std::any::TypeId;
    let (any, int, float) = (TypeId::of::<Dynamic>(), TypeId::of::<i64>(), TypeId::of::<f64>());
    let (array, map, dict) = (TypeId::of::<rhai::Array>(), TypeId::of::<rhai::Map>(), TypeId::of::<Dict>());
    for op in BinaryOp::ALL.into_iter().filter(|op| op.is_comparison()) {
        register(module, function_name(op), &[any, any], move |context, args| interpret(op, context, args));
    }
    // Rhai's `contains`, `index_of` and `dedup` look `==` up by name.
    for types in [[float, float], [int, float], [float, int], [array, array], [map, map], [dict, dict]] {
        register(module, "==", &types, |context, args| interpret(BinaryOp::Equal, context, args));
    }
}
