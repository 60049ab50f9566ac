//! Values that outlive the record they came from: deep copies, and the types that own them.

#![allow(unsafe_code, reason = "keeps values beside the arena that they borrow")]

use std::fmt;
use std::sync::Arc;

use hashbrown::HashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::shape::{fill_index, index_len};
use super::{Arena, Fields, Packed, Tag, Value, View, deeper};

/// A smaller value is copied into an arena, and a larger one brings its memory along.
const WORTH_ADOPTING: usize = 256 << 10;

/// The cells that one deep copy has met, each with its copy. Closures can share cells, and hold themselves.
type Copies<'a> = Option<Box<HashMap<u64, Value<'a>>>>;

impl Arena {
    /// A copy of `value` that borrows nothing but this arena, and that is never changed in place.
    #[inline]
    pub fn copy<'a>(&'a self, value: Value) -> Value<'a> {
        self.copy_with(value, &mut None)
    }

    #[inline]
    fn copy_with<'a>(&'a self, value: Value, cells: &mut Copies<'a>) -> Value<'a> {
        match (value.as_scalar(), value.as_str()) {
            (Some(scalar), _) => scalar,
            (_, Some(text)) => self.str(text),
            _ => self.copy_other(value, cells),
        }
    }

    fn copy_other<'a>(&'a self, value: Value, cells: &mut Copies<'a>) -> Value<'a> {
        if !matches!(value.tag(), Tag::Array | Tag::Closure) {
            return self.copy_unlisted(value, cells);
        }
        let slots = self.filled(value.raw_len(), Value::UNIT);
        self.copy_into(slots, value.children().iter().copied(), cells);
        Value::pointing(value.tag(), slots.as_ptr(), slots.len())
    }

    /// Apart, since arrays are far more common and need few registers.
    #[inline(never)]
    fn copy_unlisted<'a>(&'a self, value: Value, cells: &mut Copies<'a>) -> Value<'a> {
        match value.view() {
            View::Map(fields) | View::Dict(fields) => match fields.as_row() {
                Some((shape, values)) => {
                    self.fill_map(value.tag(), shape, |slots| self.copy_into(slots, values.iter().copied(), cells))
                }
                None => self.copy_table(value.tag(), fields, cells),
            },
            View::Cell(contents) => {
                let (address, slot) = (value.words().1, self.filled(1, Value::UNIT));
                let cell = Value::pointing(Tag::Cell, slot.as_mut_ptr(), 1);
                if let Err(known) = cells.get_or_insert_default().try_insert(address, cell) {
                    return *known.entry.get();
                }
                self.copy_into(slot, contents.iter().copied(), cells);
                cell
            }
            View::Blob(bytes) => Value::blob(self.slice(bytes)),
            View::Range(range) => self.range(*range),
            View::Foreign(object) => self.shared_object(object.clone()),
            _ => self.copy(value),
        }
    }

    fn copy_table<'a>(&'a self, tag: Tag, fields: Fields, cells: &mut Copies<'a>) -> Value<'a> {
        let keys = self.filled(fields.len(), Value::UNIT);
        self.copy_into(keys, fields.keys(), cells);
        let index = if fields.shape.holes == 0 {
            self.slice(fields.shape.index())
        } else {
            let index = self.filled(index_len(keys.len()), 0);
            fill_index(keys, index);
            index
        };
        self.fill_map(tag, self.own_shape(keys, index), |slots| self.copy_into(slots, fields.values(), cells))
    }

    #[inline]
    fn copy_into<'a, 'v>(
        &'a self,
        slots: &mut [Value<'a>],
        items: impl Iterator<Item = Value<'v>>,
        cells: &mut Copies<'a>,
    ) {
        for (slot, item) in slots.iter_mut().zip(items) {
            *slot = if item.tag().is_container() {
                deeper(|| self.copy_other(item, cells))
            } else {
                self.copy_with(item, cells)
            };
        }
    }

    /// Makes a value this arena's. If it is large and nobody shares it, its memory changes hands.
    pub fn adopt(&self, owned: Owned) -> Value<'_> {
        let Owned { value, contents } = owned;
        match contents.map(Arc::try_unwrap) {
            Some(Ok(rows)) if rows.bytes() >= WORTH_ADOPTING => {
                self.absorb(rows.arena);
                let is_the_list = value.as_array().is_some_and(|items| std::ptr::eq(items, rows.items.as_slice()));
                if is_the_list { self.array(&rows.items) } else { value }
            }
            _contents => self.copy(value),
        }
    }

    /// The items of some arrays as one array, as [`Arena::adopt`] would have them.
    pub fn adopt_items(&self, arrays: Vec<Owned>) -> Value<'_> {
        let mut rest = self.filled(arrays.iter().map(|array| array.items().len()).sum(), Value::UNIT);
        let all = Value::pointing(Tag::Array, rest.as_mut_ptr(), rest.len());
        for Owned { value, contents } in arrays {
            let items = value.as_array().unwrap_or_default();
            let slots = rest.split_off_mut(..items.len()).unwrap_or_default();
            match contents.map(Arc::try_unwrap) {
                Some(Ok(rows)) if rows.bytes() >= WORTH_ADOPTING => {
                    slots.copy_from_slice(items);
                    self.absorb(rows.arena);
                }
                _contents => self.copy_into(slots, items.iter().copied(), &mut None),
            }
        }
        all
    }

    /// The value without a copy. Its memory is kept for as long as this arena's values point into it.
    pub fn borrow<'a>(&'a self, owned: &Owned) -> Value<'a> {
        owned.contents.iter().for_each(|rows| self.keep_alive(rows));
        owned.value
    }
}

/// A growing list of values, each copied in.
#[derive(Default)]
pub struct Rows {
    items: Vec<Value<'static>>,
    arena: Arena,
}

// SAFETY: the arena changes only through `&mut self`. The methods on `&self` only read it, without a `RefCell` guard.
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

    /// The addresses of the memory held.
    pub(super) fn extents(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        let items = self.items.as_ptr_range();
        // SAFETY: nothing allocates in the arena while we are borrowed.
        unsafe { self.arena.extents() }.chain(std::iter::once(items.start.addr()..items.end.addr()))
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

    pub fn object(object: impl super::Object) -> Self {
        Self::build(|arena| arena.object(object))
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
