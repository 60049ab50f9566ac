//! Values to and from JSON. `null` is `()`.

use std::fmt;

use serde::de::{DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::ser::Error;
use serde::{Deserializer, Serialize, Serializer};
use smallvec::SmallVec;

use super::{Arena, MAX_DEPTH, Value, ValueError, View, walk};

impl Arena {
    /// Parses one JSON document. Text without escapes is borrowed from `json`.
    pub fn parse_json<'a>(&'a self, json: &'a str) -> Result<Value<'a>, serde_json::Error> {
        let mut parser = serde_json::Deserializer::from_str(json);
        let mut builder = Builder { arena: self, last: Value::UNIT, entries: SmallVec::new() };
        builder.deserialize(&mut parser)?;
        parser.end()?;
        Ok(builder.last)
    }
}

struct Builder<'a> {
    arena: &'a Arena,
    /// The value just parsed. Returning it through each layer of the parser would copy it in memory at each.
    last: Value<'a>,
    /// The entries of all the objects that are open, innermost last.
    entries: SmallVec<[(Value<'a>, Value<'a>); 32]>,
}

impl<'a> Builder<'a> {
    #[inline]
    fn give<E>(&mut self, value: Value<'a>) -> Result<(), E> {
        self.last = value;
        Ok(())
    }
}

impl<'a> DeserializeSeed<'a> for &mut Builder<'a> {
    type Value = ();

    #[inline]
    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'a> Visitor<'a> for &mut Builder<'a> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.give(Value::UNIT)
    }

    fn visit_bool<E>(self, yes: bool) -> Result<(), E> {
        self.give(Value::bool(yes))
    }

    fn visit_i64<E>(self, n: i64) -> Result<(), E> {
        self.give(Value::int(n))
    }

    /// Past the largest int, a float would merge ids that differ.
    #[inline]
    fn visit_u64<E: serde::de::Error>(self, n: u64) -> Result<(), E> {
        let too_large = |_| E::custom(format_args!("{n} is too large for an int; put it in quotes"));
        self.give(Value::int(n.try_into().map_err(too_large)?))
    }

    fn visit_f64<E>(self, x: f64) -> Result<(), E> {
        self.give(Value::float(x))
    }

    #[inline]
    fn visit_borrowed_str<E>(self, text: &'a str) -> Result<(), E> {
        self.give(Value::str(text))
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.give(self.arena.str(text))
    }

    // The two containers stay out of line, so that parsing a scalar needs no large stack frame.
    #[inline(never)]
    fn visit_seq<A: SeqAccess<'a>>(self, mut items: A) -> Result<(), A::Error> {
        let (arena, mut failure) = (self.arena, None);
        let array = arena.collect(std::iter::from_fn(|| {
            items.next_element_seed(&mut *self).map_err(|error| failure = Some(error)).ok()??;
            Some(self.last)
        }));
        failure.map_or_else(|| self.give(array), Err)
    }

    #[inline(never)]
    fn visit_map<A: MapAccess<'a>>(self, mut object: A) -> Result<(), A::Error> {
        let start = self.entries.len();
        while object.next_key_seed(&mut *self)?.is_some() {
            let key = self.last;
            object.next_value_seed(&mut *self)?;
            self.entries.push((key, self.last));
        }
        self.last = self.arena.map(&self.entries[start..]);
        self.entries.truncate(start);
        Ok(())
    }
}

impl Value<'_> {
    /// Appends this value as compact JSON. NaN and the infinities, which JSON lacks, are refused.
    pub fn write_json(self, out: &mut Vec<u8>) -> Result<(), serde_json::Error> {
        serde_json::to_writer(out, &Json { value: self, depth: 0 })
    }
}

struct Json<'a> {
    value: Value<'a>,
    depth: usize,
}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        if self.depth > MAX_DEPTH {
            return Err(S::Error::custom(ValueError::TooDeep));
        }
        walk::advance(self.value.as_str().map_or(1, str::len));
        let inner = |value| Json { value, depth: self.depth + 1 };
        match self.value.view() {
            View::Unit => out.serialize_unit(),
            View::Bool(yes) => out.serialize_bool(yes),
            View::Int(n) => out.serialize_i64(n),
            View::Float(x) if x.is_finite() => out.serialize_f64(x),
            View::Char(c) => out.serialize_char(c),
            View::Str(text) => out.serialize_str(text),
            View::Blob(bytes) => out.collect_seq(bytes),
            View::Array(items) => out.collect_seq(items.iter().copied().map(inner)),
            View::Date(_) | View::Timestamp(_) => out.collect_str(&self.value),
            View::Map(fields) => {
                out.collect_map(fields.iter().map(|(k, v)| (k.as_str().unwrap_or_default(), inner(v))))
            }
            View::Dict(fields) => out.collect_map(fields.iter().map(|(k, v)| (k.to_string(), inner(v)))),
            _ => Err(S::Error::custom(format!("JSON cannot hold {}", self.value.described()))),
        }
    }
}
