//! The types of cells: what counts as a plain number, and text to values.

use serde::{Deserialize, Serialize};

use super::rows::{Field, Quoting};
use super::sample::SAMPLED_VALUES;
use crate::io::IoError;
use crate::io::options::ColumnType;
use crate::value::{Arena, Value};

/// A column's key and type.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Column {
    pub name: String,
    pub kind: ColumnType,
    /// The user gave the type, so `007` and `+5` are numbers too.
    pub is_declared: bool,
}

impl Column {
    /// The field's value, if it fits the column.
    #[inline(always)]
    pub fn value<'a>(&self, field: Field<'a>, decimal_comma: bool, arena: &'a Arena) -> Option<Value<'a>> {
        let plain = match self.kind {
            ColumnType::Text if field.quoting != Quoting::Escaped => Some(Value::str(field.text)),
            ColumnType::Int => plain_int(field.text).map(Value::int),
            ColumnType::Float if !decimal_comma => plain_float(field.text).map(Value::float),
            _ => None,
        };
        plain.or_else(|| self.other_value(field, decimal_comma, arena))
    }

    fn other_value<'a>(&self, field: Field<'a>, decimal_comma: bool, arena: &'a Arena) -> Option<Value<'a>> {
        let text = field.text.trim();
        match self.kind {
            ColumnType::Text => Some(unescape(field.text, arena)),
            _ if text.is_empty() => Some(Value::UNIT),
            ColumnType::Int if self.is_declared => text.parse().ok().map(Value::int),
            ColumnType::Int => plain_int(text).map(Value::int),
            ColumnType::Float => with_point(text, decimal_comma, |text| match self.is_declared {
                true => text.parse().ok().filter(|x: &f64| x.is_finite()),
                false => plain_float(text),
            })
            .map(Value::float),
            ColumnType::Bool => {
                ["false", "true"].iter().position(|word| text.eq_ignore_ascii_case(word)).map(|at| Value::bool(at == 1))
            }
        }
    }

    /// Explains why `value` gave `None`.
    pub fn misfit(&self, field: Field, decimal_comma: bool) -> IoError {
        let (name, text) = (&self.name, field.text.trim());
        let kind = match self.kind {
            ColumnType::Int => "an int",
            ColumnType::Float => "a float",
            ColumnType::Bool | ColumnType::Text => "true or false",
        };
        let why = if self.is_declared { String::new() } else { format!(", as its first {SAMPLED_VALUES} values are") };
        let retype = |kind| format!("#{{types: #{{{name:?}: {kind:?}}}}}");
        let fix = match inferred(text, decimal_comma) {
            ColumnType::Float => retype("float"),
            ColumnType::Text if inferred(text, !decimal_comma) == ColumnType::Float && !decimal_comma => {
                format!(r#"#{{decimal: ","}} if that is a decimal comma, or else {}"#, retype("string"))
            }
            _ => retype("string"),
        };
        IoError::new(format!("{} in column {name:?} is not {kind}{why}", Value::str(&field.unescaped()).brief()))
            .help(format!(r#"pass {fix}; or drop such rows with #{{malformed: "skip"}}"#))
    }
}

/// The narrowest type that holds a value. A blank fits any.
pub(super) fn inferred(text: &str, decimal_comma: bool) -> ColumnType {
    let text = text.trim();
    if text.is_empty() || plain_int(text).is_some() {
        ColumnType::Int
    } else if with_point(text, decimal_comma, plain_float).is_some() {
        ColumnType::Float
    } else {
        ColumnType::Text
    }
}

/// Parses a number as if it had a decimal point. Beside decimal commas, a point groups thousands, and fails.
fn with_point(text: &str, decimal_comma: bool, parse: impl Fn(&str) -> Option<f64>) -> Option<f64> {
    match decimal_comma {
        false => parse(text),
        true if text.contains('.') => None,
        true => parse(&text.replace(',', ".")),
    }
}

/// Digits with an optional minus. A leading zero or a plus marks a code or a phone number instead.
#[inline(always)]
fn plain_int(text: &str) -> Option<i64> {
    let digits = text.strip_prefix('-').unwrap_or(text).as_bytes();
    match digits {
        [] | [b'0', _, ..] | [b'+' | b'-', ..] => None,
        _ if digits.len() > 18 => text.parse().ok(),
        _ => {
            let digit = |byte: &u8| byte.is_ascii_digit().then(|| i64::from(byte - b'0'));
            let size = digits.iter().try_fold(0, |size, byte| Some(size * 10 + digit(byte)?))?;
            Some(if digits.len() < text.len() { -size } else { size })
        }
    }
}

/// A plain int, or one with a fraction or an exponent. Digits past an int's range are an id, not a number.
#[inline]
pub(super) fn plain_float(text: &str) -> Option<f64> {
    match text.strip_prefix('-').unwrap_or(text).as_bytes() {
        [b'0', b'0'..=b'9', ..] => None,
        digits if digits.len() > 18 && digits.iter().all(u8::is_ascii_digit) => plain_int(text).map(|n| n as f64),
        [b'0'..=b'9' | b'.', ..] => text.parse().ok().filter(|x: &f64| x.is_finite()),
        _ => None,
    }
}

/// A copy with one quote for each two.
fn unescape<'a>(text: &str, arena: &'a Arena) -> Value<'a> {
    let mut pieces = smallvec::SmallVec::<[&str; 16]>::new();
    pieces.extend(text.split_inclusive("\"\"").map(|piece| piece.strip_suffix('"').unwrap_or(piece)));
    arena.concat(&pieces)
}
