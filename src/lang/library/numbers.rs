//! Functions on numbers, and reading numbers from text.

use rand::RngExt;

use super::Type::{Any, Bool, Char, Float, Int, Text};
use super::{Argument, Native, Outcome, added, decline, truth, twin};
use crate::lang::{ScriptError, context};
use crate::value::{Arena, Value, View, exact_int};

/// The most decimal places that `round` and `to_fixed` take.
const MAX_PLACES: i64 = 100;

/// Rhai's function on a float, and the same on an int, which Rhai lacks.
macro_rules! with_maths {
    ([$($name:literal $method:ident),*] $($rest:expr,)*) => {
        &[$(
            twin($name, &[Float], Float, |_, a| Ok(Value::float(a[0].number().$method()))),
            added($name, &[Int], Float, |_, a| Ok(Value::float(a[0].number().$method()))),
        )* $($rest),*]
    };
}

pub const ALL: &[Native] = with_maths![
    ["sqrt" sqrt, "exp" exp, "ln" ln, "sin" sin, "cos" cos, "tan" tan, "asin" asin, "acos" acos, "atan" atan,
     "sinh" sinh, "cosh" cosh, "tanh" tanh, "to_radians" to_radians, "to_degrees" to_degrees]
    added("log10", &[Float], Float, |_, a| Ok(Value::float(a[0].number().log10()))),
    added("log10", &[Int], Float, |_, a| Ok(Value::float(a[0].number().log10()))),
    added("log", &[Float], Float, which_log),
    added("log", &[Int], Float, which_log),
    twin("log", &[Float, Float], Float, log),
    added("log", &[Float, Int], Float, log),
    added("log", &[Int, Float], Float, log),
    added("log", &[Int, Int], Float, log),
    twin("atan", &[Float, Float], Float, |_, a| Ok(Value::float(a[0].number().atan2(a[1].number())))),
    twin("hypot", &[Float, Float], Float, hypot),
    added("hypot", &[Float, Int], Float, hypot),
    added("hypot", &[Int, Float], Float, hypot),
    added("hypot", &[Int, Int], Float, hypot),
    twin("PI", &[], Float, |_, _| Ok(Value::float(std::f64::consts::PI))),
    twin("E", &[], Float, |_, _| Ok(Value::float(std::f64::consts::E))),
    twin("floor", &[Float], Float, |_, a| Ok(Value::float(a[0].number().floor()))).property(),
    twin("ceiling", &[Float], Float, |_, a| Ok(Value::float(a[0].number().ceil()))).property(),
    twin("round", &[Float], Float, |_, a| Ok(Value::float(a[0].number().round()))).property(),
    twin("int", &[Float], Float, |_, a| Ok(Value::float(a[0].number().trunc()))).property(),
    // A column may happen to hold only whole numbers.
    added("floor", &[Int], Float, |_, a| Ok(Value::float(a[0].number()))).property(),
    added("ceiling", &[Int], Float, |_, a| Ok(Value::float(a[0].number()))).property(),
    added("round", &[Int], Float, |_, a| Ok(Value::float(a[0].number()))).property(),
    twin("fraction", &[Float], Float, |_, a| Ok(Value::float(a[0].number().fract()))).property(),
    twin("is_nan", &[Float], Bool, |_, a| truth(a[0].number().is_nan())).property(),
    twin("is_finite", &[Float], Bool, |_, a| truth(a[0].number().is_finite())).property(),
    twin("is_infinite", &[Float], Bool, |_, a| truth(a[0].number().is_infinite())).property(),
    twin("is_odd", &[Int], Bool, |_, a| truth(a[0].whole() % 2 != 0)).property(),
    twin("is_even", &[Int], Bool, |_, a| truth(a[0].whole() % 2 == 0)).property(),
    twin("abs", &[Int], Int, |_, a| a[0].whole().checked_abs().map(Value::int).ok_or_else(decline)),
    twin("abs", &[Float], Float, |_, a| Ok(Value::float(a[0].number().abs()))),
    twin("sign", &[Int], Int, |_, a| Ok(Value::int(a[0].whole().signum()))),
    twin("min", &[Int, Int], Int, |_, a| Ok(Value::int(a[0].whole().min(a[1].whole())))),
    twin("min", &[Float, Float], Float, smaller),
    twin("min", &[Int, Float], Float, smaller),
    twin("min", &[Float, Int], Float, smaller),
    twin("max", &[Int, Int], Int, |_, a| Ok(Value::int(a[0].whole().max(a[1].whole())))),
    twin("max", &[Float, Float], Float, larger),
    twin("max", &[Int, Float], Float, larger),
    twin("max", &[Float, Int], Float, larger),
    twin("to_int", &[Int], Int, |_, a| Ok(a[0])),
    twin("to_int", &[Float], Int, |_, a| exact_int(a[0].number().trunc()).map(Value::int).ok_or_else(decline)),
    twin("to_int", &[Char], Int, |_, a| Ok(Value::int(a[0].letter() as i64))),
    twin("to_float", &[Int], Float, |_, a| Ok(Value::float(a[0].number()))),
    twin("to_float", &[Float], Float, |_, a| Ok(a[0])),
    twin("to_hex", &[Int], Text, |arena, a| Ok(arena.str(&format!("{:x}", a[0].whole())))),
    twin("to_binary", &[Int], Text, |arena, a| Ok(arena.str(&format!("{:b}", a[0].whole())))),
    twin("get_bit", &[Int, Int], Bool, |_, a| match a[1].whole() {
        bit @ 0..64 => truth(a[0].whole() >> bit & 1 == 1),
        _ => Err(decline()),
    }),
    twin("sign", &[Float], Int, |_, a| a[0].number().partial_cmp(&0.0).map(|side| Value::int(side as i64)).ok_or_else(decline)),
    added("round", &[Float, Int], Float, round),
    added("round", &[Int, Int], Float, round),
    added("to_fixed", &[Float, Int], Text, to_fixed),
    added("to_fixed", &[Int, Int], Text, to_fixed),
    // Rhai's own, for text, would win over the overloads for any type.
    added("parse_int", &[Text], Int, parse_int),
    added("parse_int", &[Any], Int, parse_int),
    added("parse_float", &[Text], Float, parse_float),
    added("parse_float", &[Any], Float, parse_float),
    twin("parse_int", &[Text, Int], Int, |_, a| match a[1].whole() {
        radix @ 2..=36 => i64::from_str_radix(a[0].text().trim(), radix as u32).map(Value::int).map_err(|_| decline()),
        _ => Err(decline()),
    }),
    added("try_parse_int", &[Any], Any, |_, a| Ok(to_int(a[0]).map_or(Value::UNIT, Value::int))),
    added("try_parse_float", &[Any], Any, |_, a| Ok(to_float(a[0]).filter(|x| x.is_finite()).map_or(Value::UNIT, Value::float))),
    added("rand", &[], Float, |_, _| Ok(Value::float(context::draw(|chance| chance.random())))),
    added("rand_normal", &[], Float, |_, _| Ok(Value::float(context::draw(|chance| chance.sample(rand_distr::StandardNormal))))),
];

fn which_log<'a>(_: &'a Arena, _: &[Value<'a>]) -> Outcome<'a> {
    Err(ScriptError::new("`log` needs a base")
        .help("use `ln(x)` for the natural logarithm, `log10(x)`, or `log(x, base)`"))
}

fn log<'a>(_: &'a Arena, a: &[Value<'a>]) -> Outcome<'a> {
    Ok(Value::float(a[0].number().log(a[1].number())))
}

fn hypot<'a>(_: &'a Arena, a: &[Value<'a>]) -> Outcome<'a> {
    Ok(Value::float(a[0].number().hypot(a[1].number())))
}

fn smaller<'a>(_: &'a Arena, a: &[Value<'a>]) -> Outcome<'a> {
    Ok(Value::float(if a[0].number() <= a[1].number() { a[0] } else { a[1] }.number()))
}

fn larger<'a>(_: &'a Arena, a: &[Value<'a>]) -> Outcome<'a> {
    Ok(Value::float(if a[0].number() >= a[1].number() { a[0] } else { a[1] }.number()))
}

fn places(value: Value, least: i64) -> Result<i64, ScriptError> {
    let refuse = || ScriptError::new(format!("decimal places go from {least} to {MAX_PLACES}, not {value}"));
    Some(value.whole()).filter(|places| (least..=MAX_PLACES).contains(places)).ok_or_else(refuse)
}

/// Halves go away from zero, as with `round(x)`.
fn rounded(x: f64, places: i64) -> f64 {
    let scale = 10f64.powi(places.unsigned_abs() as i32);
    match x * scale {
        _ if places < 0 => (x / scale).round() * scale,
        // From here on a float has no digits that far down.
        scaled if scaled.abs() < 4e15 => scaled.round() / scale,
        _ => x,
    }
}

fn round<'a>(_: &'a Arena, a: &[Value<'a>]) -> Outcome<'a> {
    Ok(Value::float(rounded(a[0].number(), places(a[1], -MAX_PLACES)?)))
}

fn to_fixed<'a>(arena: &'a Arena, a: &[Value<'a>]) -> Outcome<'a> {
    let places = places(a[1], 0)?;
    // Adding zero turns -0.0 into 0.0.
    Ok(arena.str(&format!("{:.*}", places as usize, rounded(a[0].number(), places) + 0.0)))
}

/// The usual case: too few digits to overflow, and nothing else.
#[inline]
fn short_digits(text: &str) -> Option<i64> {
    let digit = |byte: u8| Some(byte.wrapping_sub(b'0')).filter(|digit| *digit < 10);
    (1..=18)
        .contains(&text.len())
        .then(|| text.bytes().try_fold(0, |n, byte| Some(n * 10 + i64::from(digit(byte)?))))?
}

#[inline]
fn to_int(value: Value) -> Option<i64> {
    match value.view() {
        View::Str(text) => short_digits(text).or_else(|| text.trim().parse().ok()),
        View::Int(n) => Some(n),
        View::Float(x) => exact_int(x),
        View::Char(c) => c.to_digit(10).map(i64::from),
        _ => None,
    }
}

#[inline]
fn to_float(value: Value) -> Option<f64> {
    match value.view() {
        View::Str(text) => text.parse().or_else(|_| text.trim().parse()).ok(),
        View::Float(x) => Some(x),
        _ => to_int(value).filter(|n| exact_int(*n as f64) == Some(*n)).map(|n| n as f64),
    }
}

#[cold]
fn unreadable(function: &str, value: Value, kind: &str) -> ScriptError {
    let error = ScriptError::new(format!("{function} cannot read {} as {kind}", value.brief()));
    match to_float(value) {
        Some(x) if function == "parse_int" && x.abs() < 9e18 => {
            error.help("use `parse_float`, and `to_int` to drop the fraction")
        }
        _ => error.help(format!(
            "`try_{function}` gives () for such values; if it is a header, filter it out or use `sc.csvFile`"
        )),
    }
}

fn parse_int<'a>(_: &'a Arena, a: &[Value<'a>]) -> Outcome<'a> {
    to_int(a[0]).map(Value::int).ok_or_else(|| unreadable("parse_int", a[0], "an int"))
}

fn parse_float<'a>(_: &'a Arena, a: &[Value<'a>]) -> Outcome<'a> {
    to_float(a[0]).map(Value::float).ok_or_else(|| unreadable("parse_float", a[0], "a float"))
}
