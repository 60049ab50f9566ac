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
            _ if field.text.is_empty() => Some(Value::UNIT),
            ColumnType::Int => plain_int(field.text).map(Value::int),
            ColumnType::Float if !decimal_comma => plain_float(field.text).map(Value::float),
            _ => None,
        };
        if plain.is_some() { plain } else { self.other_value(field, decimal_comma, arena) }
    }

    #[inline(never)]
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
    match digits.first()? {
        b'0' if digits.len() > 1 => None,
        b'+' => None,
        _ if digits.len() > 8 => text.parse().ok(),
        _ => few_digits(digits).map(|size| if digits.len() < text.len() { -size } else { size }),
    }
}

/// The value of one to eight digits. A loop over them would end at a mispredicted branch in most cells.
#[inline(always)]
fn few_digits(digits: &[u8]) -> Option<i64> {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    let len = digits.len();
    // Loads that overlap gather the bytes into one word.
    let word = match (digits.first_chunk(), digits.last_chunk()) {
        (Some(head), Some(tail)) => {
            u64::from(u32::from_le_bytes(*head)) | u64::from(u32::from_le_bytes(*tail)) << ((len - 4) * 8)
        }
        _ => [0, len / 2, len - 1].iter().fold(0, |word, at| word | u64::from(digits[*at]) << (at * 8)),
    };
    // Each byte becomes its digit, after leading zeros. Adding 0x76 carries any other into its top bit.
    let word = (word ^ (ONES * 0x30)) << ((8 - len) * 8);
    if (word | word.wrapping_add(ONES * 0x76)) & (ONES * 0x80) != 0 {
        return None;
    }
    let pairs = (word * 10 + (word >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some(((fours & 0xffff) * 10_000 + (fours >> 32)) as i64)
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
fn unescape<'a>(text: &'a str, arena: &'a Arena) -> Value<'a> {
    let pieces = arena.split(text, "\"\"").as_array().unwrap_or_default();
    // It is no longer than `text`, which is a value.
    arena.joined(pieces, "\"").unwrap_or(Value::UNIT)
}

#[cfg(test)]
mod tests {
    use super::plain_int;

    #[test]
    fn plain_ints_are_those_that_print_as_they_are_written() {
        for digits in (1..=20).map(|len| &"98765432101234567899"[..len]) {
            for at in 0..digits.len() {
                for other in ["0", "9", "/", ":", "-", "+", " ", "\0", "é"] {
                    let text = [&digits[..at], other, &digits[at + 1..]].concat();
                    assert_eq!(plain_int(&text), text.parse().ok().filter(|n: &i64| n.to_string() == text), "{text}");
                }
            }
        }
    }
}
