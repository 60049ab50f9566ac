//! Values as text, spelled as Rhai spells them. `Display` is what `print` shows; `Debug` quotes text.

use std::fmt::{self, Debug, Display, Formatter, Write};

use rhai::FloatWrapper;

use super::{Value, View, deeper};

/// How much of a value an error message shows.
const BRIEF_CHARS: usize = 120;

impl Display for Value<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.view() {
            View::Unit => Ok(()),
            View::Float(x) => write!(f, "{}", FloatWrapper::new(x)),
            View::Str(text) => f.write_str(text),
            View::Foreign(foreign) => write!(f, "{foreign}"),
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
            View::Float(x) => write!(f, "{x:?}"),
            View::Char(c) => f.write_char(c),
            View::Str(text) => write!(f, "{text:?}"),
            View::Blob(bytes) => write!(f, "{}", rhai::Dynamic::from_blob(bytes.to_vec())),
            View::Array(items) => list(f, "[", items.iter(), "]", |f, item| Debug::fmt(item, f)),
            View::Map(fields) => list(f, "#{", fields.sorted().into_iter(), "}", |f, (k, v)| write!(f, "{k:?}: {v:?}")),
            View::Dict(fields) => list(f, "{", fields.iter(), "}", |f, (k, v)| write!(f, "{k:?}: {v:?}")),
            View::Foreign(foreign) => write!(f, "{foreign:?}"),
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
        f.write_str(if i == 0 { "" } else { ", " })?;
        deeper(|| write(f, item))?;
    }
    f.write_str(close)
}

/// Stops formatting once it holds enough, so that a huge value costs nothing to abbreviate.
struct Limited {
    text: String,
    room: usize,
}

impl Write for Limited {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for c in text.chars() {
            self.room = self.room.checked_sub(1).ok_or(fmt::Error)?;
            self.text.push(c);
        }
        Ok(())
    }
}

impl Value<'_> {
    /// The name that `type_of` gives.
    pub fn type_name(self) -> &'static str {
        match self.view() {
            View::Unit => "()",
            View::Bool(_) => "bool",
            View::Int(_) => "i64",
            View::Float(_) => "f64",
            View::Char(_) => "char",
            View::Str(_) => "string",
            View::Blob(_) => "blob",
            View::Array(_) => "array",
            View::Map(_) => "map",
            View::Dict(_) => "dictionary",
            View::Foreign(foreign) if foreign.is::<std::ops::Range<i64>>() => "range",
            View::Foreign(foreign) if foreign.is::<std::ops::RangeInclusive<i64>>() => "range=",
            View::Foreign(foreign) => foreign.type_name().rsplit("::").next().unwrap_or_default(),
        }
    }

    /// The quoted form, cut after `chars` characters with `...`.
    pub fn abbreviated(self, chars: usize) -> String {
        let mut out = Limited { text: String::new(), room: chars };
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

    /// With its type, as in `"404" (string)`.
    pub fn described(self) -> String {
        if self.is_unit() { self.brief() } else { format!("{} ({})", self.brief(), self.type_name()) }
    }
}
