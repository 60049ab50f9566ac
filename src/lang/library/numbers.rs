//! Functions on numbers, and reading numbers from text.

use rand::RngExt;

use super::Type::{Any, Array, Bool, Char, Float, Int, Text};
use super::{Argument, Native, Outcome, gives, truth};
use crate::lang::runtime::context;
use crate::lang::{ErrorKind, ScriptError};
use crate::value::{Arena, Value, View, exact_int};

/// The most decimal places that `round` and `to_fixed` take.
const MAX_PLACES: i64 = 100;

/// A function on a float, and the same on an int.
macro_rules! with_maths {
    ([$($name:literal $method:ident),*] $($rest:expr,)*) => {
        &[$(
            gives($name, &[Float], Float, |_, a| Ok(Value::float(a[0].number().$method()))),
            gives($name, &[Int], Float, |_, a| Ok(Value::float(a[0].number().$method()))),
        )* $($rest),*]
    };
}

pub const ALL: &[Native] = with_maths![
    ["sqrt" sqrt, "exp" exp, "ln" ln, "sin" sin, "cos" cos, "tan" tan, "asin" asin, "acos" acos, "atan" atan,
     "sinh" sinh, "cosh" cosh, "tanh" tanh, "to_radians" to_radians, "to_degrees" to_degrees]
    gives("log10", &[Float], Float, |_, a| Ok(Value::float(a[0].number().log10()))),
    gives("log10", &[Int], Float, |_, a| Ok(Value::float(a[0].number().log10()))),
    gives("log", &[Float], Float, which_log),
    gives("log", &[Int], Float, which_log),
    gives("log", &[Float, Float], Float, log),
    gives("log", &[Float, Int], Float, log),
    gives("log", &[Int, Float], Float, log),
    gives("log", &[Int, Int], Float, log),
    gives("atan", &[Float, Float], Float, |_, a| Ok(Value::float(a[0].number().atan2(a[1].number())))),
    gives("hypot", &[Float, Float], Float, hypot),
    gives("hypot", &[Float, Int], Float, hypot),
    gives("hypot", &[Int, Float], Float, hypot),
    gives("hypot", &[Int, Int], Float, hypot),
    gives("PI", &[], Float, |_, _| Ok(Value::float(std::f64::consts::PI))),
    gives("E", &[], Float, |_, _| Ok(Value::float(std::f64::consts::E))),
    gives("floor", &[Float], Float, |_, a| Ok(Value::float(a[0].number().floor()))).property(),
    gives("ceiling", &[Float], Float, |_, a| Ok(Value::float(a[0].number().ceil()))).property(),
    gives("round", &[Float], Float, |_, a| Ok(Value::float(a[0].number().round()))).property(),
    gives("int", &[Float], Float, |_, a| Ok(Value::float(a[0].number().trunc()))).property(),
    // A column may happen to hold only whole numbers.
    gives("floor", &[Int], Float, |_, a| Ok(Value::float(a[0].number()))).property(),
    gives("ceiling", &[Int], Float, |_, a| Ok(Value::float(a[0].number()))).property(),
    gives("round", &[Int], Float, |_, a| Ok(Value::float(a[0].number()))).property(),
    gives("fraction", &[Float], Float, |_, a| Ok(Value::float(a[0].number().fract()))).property(),
    gives("is_nan", &[Float], Bool, |_, a| truth(a[0].number().is_nan())).property(),
    gives("is_finite", &[Float], Bool, |_, a| truth(a[0].number().is_finite())).property(),
    gives("is_infinite", &[Float], Bool, |_, a| truth(a[0].number().is_infinite())).property(),
    gives("is_odd", &[Int], Bool, |_, a| truth(a[0].whole() % 2 != 0)).property(),
    gives("is_even", &[Int], Bool, |_, a| truth(a[0].whole() % 2 == 0)).property(),
    gives("abs", &[Int], Int, |_, a| a[0].whole().checked_abs().map(Value::int).ok_or_else(|| fault(format!("Negation overflow: -{}", a[0])))),
    gives("abs", &[Float], Float, |_, a| Ok(Value::float(a[0].number().abs()))),
    gives("sign", &[Int], Int, |_, a| Ok(Value::int(a[0].whole().signum()))),
    gives("min", &[Int, Int], Int, |_, a| Ok(Value::int(a[0].whole().min(a[1].whole())))),
    gives("min", &[Float, Float], Float, smaller),
    gives("min", &[Int, Float], Float, smaller),
    gives("min", &[Float, Int], Float, smaller),
    gives("max", &[Int, Int], Int, |_, a| Ok(Value::int(a[0].whole().max(a[1].whole())))),
    gives("max", &[Float, Float], Float, larger),
    gives("max", &[Int, Float], Float, larger),
    gives("max", &[Float, Int], Float, larger),
    gives("to_int", &[Int], Int, |_, a| Ok(a[0])),
    gives("to_int", &[Float], Int, |_, a| exact_int(a[0].number().trunc()).map(Value::int).ok_or_else(|| fault(format!("Integer overflow: to_int({})", a[0].number())))),
    gives("to_int", &[Char], Int, |_, a| Ok(Value::int(a[0].letter() as i64))),
    gives("to_float", &[Int], Float, |_, a| Ok(Value::float(a[0].number()))),
    gives("to_float", &[Float], Float, |_, a| Ok(a[0])),
    gives("to_hex", &[Int], Text, |arena, a| Ok(arena.str(&format!("{:x}", a[0].whole())))),
    gives("to_binary", &[Int], Text, |arena, a| Ok(arena.str(&format!("{:b}", a[0].whole())))),
    gives("get_bit", &[Int, Int], Bool, |_, a| match a[1].whole() {
        bit @ -64..64 => truth(a[0].whole() >> bit.rem_euclid(64) & 1 == 1),
        bit => Err(past_bits(bit)),
    }),
    gives("sign", &[Float], Int, |_, a| a[0].number().partial_cmp(&0.0).map(|side| Value::int(side as i64)).ok_or_else(|| fault("Sign of NaN is undefined".to_owned()))),
    gives("bits", &[Int], Array, bits).property(),
    gives("bits", &[Int, Int], Array, bits),
    gives("bits", &[Int, Int, Int], Array, bits).or_range(),
    gives("round", &[Float, Int], Float, round),
    gives("round", &[Int, Int], Float, round),
    gives("to_fixed", &[Float, Int], Text, to_fixed),
    gives("to_fixed", &[Int, Int], Text, to_fixed),
    gives("parse_int", &[Any], Int, parse_int),
    gives("parse_float", &[Any], Float, parse_float),
    gives("parse_int", &[Text, Int], Int, |_, a| match a[1].whole() {
        radix @ 2..=36 => i64::from_str_radix(a[0].text().trim(), radix as u32).map(Value::int).map_err(|reason| fault(format!("Error parsing integer number '{}': {reason}", a[0]))),
        radix => Err(fault(format!("Invalid radix: '{radix}'"))),
    }),
    gives("try_parse_int", &[Any], Any, |_, a| Ok(to_int(a[0]).map_or(Value::UNIT, Value::int))),
    gives("try_parse_float", &[Any], Any, |_, a| Ok(to_float(a[0]).filter(|x| x.is_finite()).map_or(Value::UNIT, Value::float))),
    gives("rand", &[], Float, |_, _| Ok(Value::float(context::draw(|random| random.random())))),
    gives("rand_normal", &[], Float, |_, _| Ok(Value::float(context::draw(|random| random.sample(rand_distr::StandardNormal))))),
];

#[cold]
fn fault(message: String) -> ScriptError {
    ScriptError::of(ErrorKind::Arithmetic, message)
}

#[cold]
fn past_bits(bit: i64) -> ScriptError {
    ScriptError::of(ErrorKind::OutOfBounds, format!("Bit-field index {bit} out of bounds: only 64 bits in bit-field"))
}

/// Some bits of an int, lowest first.
fn bits<'a>(arena: &'a Arena, a: &[Value<'a>]) -> Outcome<'a> {
    let (start, len) = (a.get(1).map_or(0, |start| start.whole()), a.get(2).map_or(64, |len| len.whole()));
    let wanted = (-64..64).contains(&start).then(|| super::window(64, start, len)).ok_or_else(|| past_bits(start))?;
    Ok(arena.collect(wanted.map(|bit| Value::bool(a[0].whole() >> bit & 1 == 1))))
}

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
