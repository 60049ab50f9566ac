//! Values that outlive the record they came from: deep copies, and the types that own them.

#![allow(unsafe_code, reason = "keeps values beside the arena that they borrow")]

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Arena, Packed, Shape, Tag, Value, View, deeper};

impl Arena {
    /// A copy of `value` that borrows nothing but this arena.
    #[inline]
    pub fn copy<'a>(&'a self, value: Value) -> Value<'a> {
        match (value.as_scalar(), value.as_str()) {
            (Some(scalar), _) => scalar,
            (_, Some(text)) => self.str(text),
            _ => self.copy_container(value),
        }
    }

    fn copy_container<'a>(&'a self, value: Value) -> Value<'a> {
        match value.view() {
            View::Array(items) => Value::array(self.copy_all(items)),
            View::Map(fields) | View::Dict(fields) => {
                self.fill_map(value.tag(), self.copy_shape(fields.shape), |slots| self.copy_into(slots, fields.values))
            }
            View::Blob(bytes) => Value::blob(self.slice(bytes)),
            View::Foreign(foreign) => self.foreign(foreign.clone()),
            _ => self.copy(value),
        }
    }

    #[inline]
    pub(super) fn copy_shape<'a>(&'a self, shape: &Shape) -> &'a Shape<'a> {
        shape.as_shared().unwrap_or_else(|| self.own_shape(self.copy_all(shape.keys), self.slice(shape.index)))
    }

    #[inline]
    fn copy_all<'a>(&'a self, items: &[Value]) -> &'a [Value<'a>] {
        let slots = self.filled(items.len(), Value::UNIT);
        self.copy_into(slots, items);
        slots
    }

    #[inline]
    fn copy_into<'a>(&'a self, slots: &mut [Value<'a>], items: &[Value]) {
        for (slot, item) in slots.iter_mut().zip(items) {
            *slot = if item.tag() <= Tag::Str { self.copy(*item) } else { deeper(|| self.copy_container(*item)) };
        }
    }
}

/// A growing list of values, each copied in.
#[derive(Default)]
pub struct Rows {
    items: Vec<Value<'static>>,
    arena: Arena,
}

// SAFETY: the arena changes only through `&mut self`.
unsafe impl Sync for Rows {}

impl Rows {
    pub fn new() -> Self {
        Self::default()
    }

    #[inline]
    pub fn push(&mut self, value: Value) {
        // SAFETY: the copy is in our arena, which is only reset together with `items`.
        self.items.push(unsafe { self.arena.copy(value).detach() });
    }

    pub fn extend(&mut self, values: &[Value]) {
        self.items.reserve(values.len());
        values.iter().for_each(|value| self.push(*value));
    }

    #[inline]
    pub fn as_slice(&self) -> &[Value<'_>] {
        &self.items
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub fn clear(&mut self) {
        self.items.clear();
        self.arena.reset();
    }

    /// The memory held.
    pub fn bytes(&self) -> usize {
        self.arena.bytes() + self.items.capacity() * size_of::<Value>()
    }

    /// The list as one array, without copying.
    pub fn into_owned(mut self) -> Owned {
        self.items.shrink_to_fit();
        // SAFETY: the items do not move again, and `Owned` keeps them.
        let value = unsafe { Value::array(&self.items).detach() };
        Owned { value, contents: Some(Arc::new(self)) }
    }
}

impl<'a> FromIterator<Value<'a>> for Rows {
    fn from_iter<I: IntoIterator<Item = Value<'a>>>(values: I) -> Self {
        let mut rows = Self::new();
        values.into_iter().for_each(|value| rows.push(value));
        rows
    }
}

/// One value that owns its contents. Cloning shares them.
#[derive(Clone)]
pub struct Owned {
    value: Value<'static>,
    contents: Option<Arc<Rows>>,
}

impl Owned {
    pub const UNIT: Self = Self { value: Value::UNIT, contents: None };

    /// A deep copy of `value`.
    pub fn new(value: Value) -> Self {
        match value.as_scalar() {
            Some(value) => Self { value, contents: None },
            None => Self::build(|arena| arena.copy(value)),
        }
    }

    /// Owns what `build` makes in a fresh arena.
    pub fn build(build: impl for<'a> FnOnce(&'a Arena) -> Value<'a>) -> Self {
        let Ok(owned) = Self::try_build::<std::convert::Infallible>(|arena| Ok(build(arena)));
        owned
    }

    pub fn try_build<E>(build: impl for<'a> FnOnce(&'a Arena) -> Result<Value<'a>, E>) -> Result<Self, E> {
        let rows = Rows::new();
        // SAFETY: `build` works for any lifetime, so its result borrows only the arena, which we keep.
        let value = unsafe { build(&rows.arena)?.detach() };
        Ok(Self { value, contents: (!value.is_scalar()).then(|| Arc::new(rows)) })
    }

    #[inline]
    pub fn get(&self) -> Value<'_> {
        self.value
    }

    /// The items, if this is an array; else none.
    pub fn items(&self) -> &[Value<'_>] {
        self.value.as_array().unwrap_or_default()
    }

    /// A part of this value that shares its memory.
    pub fn part(&self, pick: impl for<'a> FnOnce(Value<'a>) -> Value<'a>) -> Self {
        // SAFETY: `pick` works for any lifetime, so its result borrows only our contents, which are shared.
        Self { value: unsafe { pick(self.get()).detach() }, contents: self.contents.clone() }
    }

    /// The memory held.
    pub fn bytes(&self) -> usize {
        self.contents.as_ref().map_or(0, |rows| rows.bytes())
    }
}

impl PartialEq for Owned {
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}

impl Eq for Owned {}

impl std::hash::Hash for Owned {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.get().hash(state);
    }
}

impl fmt::Debug for Owned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get().fmt(f)
    }
}

impl Serialize for Owned {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut packed = Packed::new();
        packed.push(self.get()).map_err(serde::ser::Error::custom)?;
        packed.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Owned {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let packed = Packed::deserialize(deserializer)?;
        let value = packed.reader().next(&Arena::new()).map(Self::new);
        value.ok_or_else(|| serde::de::Error::custom("a value is missing"))
    }
}
