//! Values as text, spelled as Rhai spells them. `Display` is what `print` shows; `Debug` quotes text.

use std::fmt::{self, Debug, Display, Formatter, Write};

use rhai::FloatWrapper;

use super::{RangeKind, Tag, Value, View, deeper};

/// How much of a value an error message shows.
const BRIEF_CHARS: usize = 120;

impl Display for Value<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.view() {
            View::Unit => Ok(()),
            View::Float(x) => everyday_float(f, x).unwrap_or_else(|| write!(f, "{}", FloatWrapper::new(x))),
            View::Str(text) => f.write_str(text),
            _ => Debug::fmt(self, f),
        }
    }
}

impl Debug for Value<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.view() {
            View::Unit => f.write_str("()"),
            View::Bool(yes) => write!(f, "{yes}"),
            View::Int(n) => f.write_str(itoa::Buffer::new().format(n)),
            View::Float(x) => everyday_float(f, x).unwrap_or_else(|| write!(f, "{x:?}")),
            View::Char(c) => f.write_char(c),
            View::Str(text) => Debug::fmt(text, f),
            View::Blob(bytes) => write!(f, "{}", rhai::Dynamic::from_blob(bytes.to_vec())),
            View::Array(items) => list(f, "[", items.iter(), "]", |f, item| nested(f, *item)),
            View::Map(fields) => list(f, "#{", fields.iter(), "}", |f, (k, v)| entry(f, k, v)),
            View::Dict(fields) => list(f, "{", fields.iter(), "}", |f, (k, v)| entry(f, k, v)),
            View::Date(date) => write!(f, "{date}"),
            View::Timestamp(time) => write!(f, "{time}"),
            View::Range(range) => write!(f, "{range}"),
            View::Closure([code, ..]) if let Some(name) = code.as_str() => write!(f, "Fn({name})"),
            View::Closure(_) | View::Cell(_) => f.write_str("<closure>"),
            View::Foreign(object) => object.write(f),
        }
    }
}

fn list<T>(
    f: &mut Formatter<'_>,
    open: &str,
    items: impl Iterator<Item = T>,
    close: &str,
    write: impl Fn(&mut Formatter<'_>, T) -> fmt::Result,
) -> fmt::Result {
    f.write_str(open)?;
    for (i, item) in items.enumerate() {
        if i > 0 {
            f.write_str(", ")?;
        }
        write(f, item)?;
    }
    f.write_str(close)
}

fn entry(f: &mut Formatter<'_>, key: Value, value: Value) -> fmt::Result {
    nested(f, key)?;
    f.write_str(": ")?;
    nested(f, value)
}

fn nested(f: &mut Formatter<'_>, value: Value) -> fmt::Result {
    super::walk::advance(value.as_str().map_or(1, str::len));
    if value.tag().is_container() { deeper(|| Debug::fmt(&value, f)) } else { Debug::fmt(&value, f) }
}

/// Writes `x` with JSON's formatter, which is several times faster, if that spells it as the standard one does.
fn everyday_float(f: &mut Formatter<'_>, x: f64) -> Option<fmt::Result> {
    if !(1e-4..1e12).contains(&x.abs()) {
        return None;
    }
    let mut buffer = std::io::Cursor::new([0; 32]);
    serde_json::to_writer(&mut buffer, &x).ok()?;
    let text = str::from_utf8(&buffer.get_ref()[..buffer.position() as usize]).ok()?;
    // The two break ties differently. Only a long number with a short binary fraction can be one.
    let may_tie = text.len() > 16 && (x * f64::from(1 << 24)).fract() == 0.0;
    (!may_tie).then(|| f.write_str(text))
}

/// Stops formatting once it holds enough, so that a huge value costs nothing to abbreviate.
struct Limited {
    text: String,
    left: usize,
}

impl Write for Limited {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for c in text.chars() {
            self.left = self.left.checked_sub(1).ok_or(fmt::Error)?;
            self.text.push(c);
        }
        Ok(())
    }
}

impl Value<'_> {
    /// The name that `type_of` gives.
    #[inline]
    pub fn type_name(self) -> &'static str {
        #[rustfmt::skip]
        const NAMES: [&str; Tag::ALL.len()] = [
            "()", "bool", "i64", "f64", "char", "date", "timestamp", "string", "blob", "range", "", "array", "map",
            "dictionary", "Fn", "Fn",
        ];
        match self.tag() {
            Tag::Range if self.as_range().is_some_and(|range| range.kind == RangeKind::Inclusive) => "range=",
            Tag::Foreign if let View::Foreign(object) = self.view() => object.type_name(),
            tag => NAMES[tag as usize],
        }
    }

    /// The quoted form, cut after `chars` characters with `...`.
    pub fn abbreviated(self, chars: usize) -> String {
        let mut out = Limited { text: String::new(), left: chars };
        let written = match self.view() {
            View::Char(c) => write!(out, "{c:?}"),
            _ => write!(out, "{self:?}"),
        };
        if written.is_err() {
            out.text.push_str("...");
        }
        out.text
    }

    /// Short enough for an error message.
    pub fn brief(self) -> String {
        self.abbreviated(BRIEF_CHARS)
    }

    /// With its type, as in `"404" (string)`. A closure or a handle has only its type.
    pub fn described(self) -> String {
        match self.view() {
            View::Unit | View::Closure(_) | View::Foreign(_) => self.type_name().to_owned(),
            _ => format!("{} ({})", self.brief(), self.type_name()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_are_spelled_as_rhai_spells_them() {
        for n in 1..60_000_u64 {
            let bits = n.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (11 + n % 53);
            for x in [bits as f64 / (1_u64 << (n % 61)) as f64, bits as f64 / -(10_f64.powi(n as i32 % 19))] {
                assert_eq!(Value::float(x).to_string(), FloatWrapper::new(x).to_string());
                assert_eq!(format!("{:?}", Value::float(x)), format!("{x:?}"));
            }
        }
    }
}
