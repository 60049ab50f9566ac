//! The boundary with Rhai's `Dynamic`.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use indexmap::IndexMap;
use rhai::Dynamic;

use super::{Arena, MAX_DEPTH, MAX_LEN, Owned, Tag, Value, ValueError, View, deeper, walk};

/// A dictionary as scripts hold it: keys of any type, in the order they were added.
#[derive(Clone, Default)]
pub struct Dict(pub Arc<IndexMap<Owned, Dynamic, foldhash::fast::RandomState>>);

impl Value<'_> {
    /// The numbers of a range.
    pub fn as_range(self) -> Option<RangeInclusive<i64>> {
        let View::Foreign(value) = self.view() else { return None };
        let exclusive = value.read_lock::<Range<i64>>().map(|range| range.start..=range.end.saturating_sub(1));
        exclusive.or_else(|| value.read_lock::<RangeInclusive<i64>>().map(|range| range.clone()))
    }

    pub fn to_dynamic(self) -> Result<Dynamic, ValueError> {
        self.dynamic_at(0)
    }

    /// About how much memory [`Value::to_dynamic`] takes, which for a small map is many times its size here.
    pub fn dynamic_bytes(self) -> usize {
        const MAP_NODE: usize = 512;
        /// A node of a B-tree has room for eleven, but a large tree's are little more than half full.
        const NODE_ENTRIES: usize = 7;
        const BOX: usize = 32;
        const SHARED_TEXT: usize = 48;
        const DICT_ENTRY: usize = 192;
        let of_all = |items: &[Value]| {
            let of = |item: &Value| {
                if item.tag() <= Tag::Str { item.dynamic_bytes() } else { deeper(|| item.dynamic_bytes()) }
            };
            items.iter().map(of).sum::<usize>()
        };
        size_of::<Dynamic>()
            + match self.view() {
                View::Str(text) => SHARED_TEXT + text.len(),
                View::Blob(bytes) => BOX + bytes.len(),
                View::Array(items) => BOX + of_all(items),
                View::Map(fields) => BOX + fields.len().div_ceil(NODE_ENTRIES) * MAP_NODE + of_all(fields.values),
                View::Dict(fields) => fields.len() * DICT_ENTRY + of_all(fields.shape.keys()) + of_all(fields.values),
                _ => 0,
            }
    }

    fn dynamic_at(self, depth: usize) -> Result<Dynamic, ValueError> {
        if depth > MAX_DEPTH {
            return Err(ValueError::TooDeep);
        }
        walk::advance(size_of::<Dynamic>() + self.as_str().map_or(0, str::len));
        let inner = |item: Value| item.dynamic_at(depth + 1);
        Ok(match self.view() {
            View::Unit => Dynamic::UNIT,
            View::Bool(yes) => yes.into(),
            View::Int(n) => n.into(),
            View::Float(x) => x.into(),
            View::Char(c) => c.into(),
            View::Str(text) => rhai::ImmutableString::from(text).into(),
            View::Blob(bytes) => Dynamic::from_blob(bytes.to_vec()),
            View::Array(items) => {
                let mut array = Vec::with_capacity(items.len());
                for item in items {
                    array.push(inner(*item)?);
                }
                Dynamic::from_array(array)
            }
            View::Map(fields) => {
                let entries =
                    fields.iter().map(|(key, value)| Ok((key.as_str().unwrap_or_default().into(), inner(value)?)));
                Dynamic::from_map(entries.collect::<Result<_, _>>()?)
            }
            View::Dict(fields) => {
                let entries = fields.iter().map(|(key, value)| Ok((Owned::new(key), inner(value)?)));
                Dynamic::from(Dict(Arc::new(entries.collect::<Result<_, _>>()?)))
            }
            View::Foreign(foreign) => foreign.clone(),
        })
    }
}

impl Arena {
    /// A copy of a Rhai value. What is not plain data becomes [`View::Foreign`].
    pub fn import(&self, value: &Dynamic) -> Result<Value<'_>, ValueError> {
        self.import_at(value, 0)
    }

    fn import_at(&self, value: &Dynamic, depth: usize) -> Result<Value<'_>, ValueError> {
        if depth > MAX_DEPTH {
            return Err(ValueError::TooDeep);
        }
        let fits = |len: usize| if len > MAX_LEN { Err(ValueError::TooLong) } else { Ok(()) };
        Ok(if let Ok(n) = value.as_int() {
            Value::int(n)
        } else if let Ok(text) = value.as_immutable_string_ref() {
            fits(text.len())?;
            self.str(&text)
        } else if let Ok(x) = value.as_float() {
            Value::float(x)
        } else if let Ok(items) = value.as_array_ref() {
            fits(items.len())?;
            let slots = self.filled(items.len(), Value::UNIT);
            for (slot, item) in slots.iter_mut().zip(items.iter()) {
                *slot = self.import_at(item, depth + 1)?;
            }
            Value::array(slots)
        } else if let Ok(map) = value.as_map_ref() {
            let entries = map.iter().map(|(key, value)| Ok((self.str(key), self.import_at(value, depth + 1)?)));
            self.map(&entries.collect::<Result<Vec<_>, _>>()?)
        } else if let Ok(yes) = value.as_bool() {
            Value::bool(yes)
        } else if value.is_unit() {
            Value::UNIT
        } else if let Ok(c) = value.as_char() {
            Value::char(c)
        } else if let Ok(bytes) = value.as_blob_ref() {
            fits(bytes.len())?;
            Value::blob(self.slice(&bytes))
        } else if let Some(dict) = value.read_lock::<Dict>() {
            let entries =
                dict.0.iter().map(|(key, value)| Ok((self.copy(key.get()), self.import_at(value, depth + 1)?)));
            self.dict(&entries.collect::<Result<Vec<_>, _>>()?)
        } else {
            self.foreign(value.flatten_clone())
        })
    }
}

impl Owned {
    pub fn import(value: &Dynamic) -> Result<Self, ValueError> {
        Self::try_build(|arena| arena.import(value))
    }
}
