//! Values to and from JSON. `null` is `()`.

use std::cell::RefCell;
use std::fmt;

use serde::de::{DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::ser::Error;
use serde::{Deserializer, Serialize, Serializer};

use super::{Arena, MAX_DEPTH, Value, ValueError, View};

impl Arena {
    /// Parses one JSON document. Text without escapes is borrowed from `json`.
    pub fn parse_json<'a>(&'a self, json: &'a str) -> Result<Value<'a>, serde_json::Error> {
        let mut parser = serde_json::Deserializer::from_str(json);
        let value = Builder { arena: self, entries: &RefCell::new(Vec::with_capacity(32)) }.deserialize(&mut parser)?;
        parser.end()?;
        Ok(value)
    }
}

#[derive(Clone, Copy)]
struct Builder<'a, 's> {
    arena: &'a Arena,
    /// The entries of all the objects that are open, innermost last.
    entries: &'s RefCell<Vec<(Value<'a>, Value<'a>)>>,
}

impl<'a> DeserializeSeed<'a> for Builder<'a, '_> {
    type Value = Value<'a>;

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<Value<'a>, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'a> Visitor<'a> for Builder<'a, '_> {
    type Value = Value<'a>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value<'a>, E> {
        Ok(Value::UNIT)
    }

    fn visit_bool<E>(self, yes: bool) -> Result<Value<'a>, E> {
        Ok(Value::bool(yes))
    }

    fn visit_i64<E>(self, n: i64) -> Result<Value<'a>, E> {
        Ok(Value::int(n))
    }

    /// Past the largest int, a float would merge ids that differ.
    fn visit_u64<E: serde::de::Error>(self, n: u64) -> Result<Value<'a>, E> {
        i64::try_from(n)
            .map(Value::int)
            .map_err(|_| E::custom(format!("{n} is too large for an int; put it in quotes")))
    }

    fn visit_f64<E>(self, x: f64) -> Result<Value<'a>, E> {
        Ok(Value::float(x))
    }

    fn visit_borrowed_str<E>(self, text: &'a str) -> Result<Value<'a>, E> {
        Ok(Value::str(text))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value<'a>, E> {
        Ok(self.arena.str(text))
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut items: A) -> Result<Value<'a>, A::Error> {
        let mut failure = None;
        let next = || items.next_element_seed(self).map_err(|error| failure = Some(error)).ok().flatten();
        let array = self.arena.collect(std::iter::from_fn(next));
        failure.map_or(Ok(array), Err)
    }

    fn visit_map<A: MapAccess<'a>>(self, mut object: A) -> Result<Value<'a>, A::Error> {
        let start = self.entries.borrow().len();
        while let Some(entry) = object.next_entry_seed(self, self)? {
            self.entries.borrow_mut().push(entry);
        }
        let mut entries = self.entries.borrow_mut();
        let map = self.arena.map(&entries[start..]);
        entries.truncate(start);
        Ok(map)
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
            View::Map(fields) => out.collect_map(fields.sorted().into_iter().map(|(k, v)| (inner(k), inner(v)))),
            View::Dict(fields) => out.collect_map(fields.iter().map(|(k, v)| (k.to_string(), inner(v)))),
            View::Float(_) | View::Foreign(_) => {
                Err(S::Error::custom(format!("JSON cannot hold {}", self.value.described())))
            }
        }
    }
}
