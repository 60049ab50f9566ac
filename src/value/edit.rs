//! Changing text, arrays and maps in place, without counting references.
//!
//! A value's *room* says that its holder is the only one, and how much it can grow. Compiled code clears the room
//! of a value when it hands the value to a second holder, so a value with room can be changed without anyone seeing,
//! and one without is copied first. Room is trusted only in a variable, or within a value that has room itself.

#![allow(unsafe_code, reason = "writes through values that are otherwise read-only")]

use std::ptr::with_exposed_provenance_mut;

use super::shape::{fill_index, index_len, search};
use super::{Arena, LEN_SHIFT, MAX_LEN, ROOM_MASK, ROOM_SHIFT, Shape, Tag, Value, ValueError, View, deeper};

/// Small arrays grow without being copied again at once.
const LEAST_ROOM: usize = 8;

/// The head of a value with `len` bytes or items and room for `room`, a power of two.
#[inline]
pub(crate) fn head_with_room(tag: Tag, len: usize, room: usize) -> u64 {
    tag as u64 | u64::from(room.trailing_zeros() + 1) << ROOM_SHIFT | (len as u64) << LEN_SHIFT
}

impl<'a> Value<'a> {
    /// How many bytes or items fit in place; 0 if others may hold the value too.
    #[inline]
    fn room(self) -> usize {
        (1 << ((self.words().0 & ROOM_MASK) >> ROOM_SHIFT)) >> 1
    }

    /// The same value for a second holder.
    #[inline]
    pub(crate) fn shared(self) -> Self {
        let (head, data) = self.words();
        // SAFETY: only the room changes.
        unsafe { Self::from_words(head & !ROOM_MASK, data) }
    }

    #[inline]
    fn start<T>(self) -> *mut T {
        with_exposed_provenance_mut(self.words().1 as usize)
    }

    /// # Safety
    /// `start` must hold `len` bytes or items of a `tag`, and have room for `room`, a power of two.
    #[inline]
    unsafe fn with_room<T>(tag: Tag, start: *mut T, len: usize, room: usize) -> Self {
        // SAFETY: as promised by the caller.
        unsafe { Self::from_words(head_with_room(tag, len, room), start.expose_provenance() as u64) }
    }
}

/// Changes the value in one slot: a variable, or an item of a value that has room.
pub(crate) struct Editor<'a, 's> {
    arena: &'a Arena,
    slot: &'s mut Value<'a>,
}

impl<'a, 's> Editor<'a, 's> {
    /// # Safety
    /// If the value in `slot` has room, nothing else may hold it.
    #[inline]
    pub unsafe fn new(arena: &'a Arena, slot: &'s mut Value<'a>) -> Self {
        Self { arena, slot }
    }

    #[inline]
    pub fn get(&self) -> Value<'a> {
        self.slot.shared()
    }

    #[inline]
    pub fn set(&mut self, value: Value<'a>) {
        *self.slot = value.shared();
    }

    /// Makes the contents ours alone, with room for `extra` more bytes or items.
    #[inline]
    fn reserve(&mut self, extra: usize) -> Result<(), ValueError> {
        let needed = self.slot.raw_len() + extra;
        if needed.max(1) <= self.slot.room() { Ok(()) } else { self.reallocate(needed) }
    }

    fn reallocate(&mut self, needed: usize) -> Result<(), ValueError> {
        if needed > MAX_LEN {
            return Err(ValueError::TooLong);
        }
        let old = *self.slot;
        let keep = |item: Value<'a>| if old.room() > 0 { item } else { item.shared() };
        *self.slot = self.arena.with_room(old, needed.max(LEAST_ROOM).next_power_of_two(), keep);
        Ok(())
    }

    /// # Safety
    /// The first `len` bytes or items must be written, and fit the room.
    #[inline]
    unsafe fn set_len(&mut self, len: usize) {
        let (head, data) = self.slot.words();
        // SAFETY: as promised by the caller.
        *self.slot = unsafe { Value::from_words(u64::from(head as u32) | (len as u64) << LEN_SHIFT, data) };
    }

    /// An array's items or a map's values; none for anything else.
    #[inline]
    fn items(&mut self) -> Result<&'s mut [Value<'a>], ValueError> {
        if !matches!(self.slot.tag(), Tag::Array | Tag::Map | Tag::Dict) {
            return Ok(&mut []);
        }
        self.reserve(0)?;
        // SAFETY: after `reserve` the items are ours alone.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.slot.start(), self.slot.raw_len()) })
    }

    /// The editor of an array's item or a map's value.
    #[inline]
    pub fn item(mut self, position: usize) -> Result<Option<Self>, ValueError> {
        Ok(self.items()?.get_mut(position).map(|slot| Self { arena: self.arena, slot }))
    }

    pub fn reborrow(&mut self) -> Editor<'a, '_> {
        Editor { arena: self.arena, slot: self.slot }
    }

    pub fn into_slot(self) -> &'s mut Value<'a> {
        self.slot
    }

    /// Adds to a text. Does nothing to anything else.
    #[inline]
    pub fn append_text(&mut self, more: &str) -> Result<(), ValueError> {
        let Some(len) = self.slot.as_str().map(str::len) else { return Ok(()) };
        self.reserve(more.len())?;
        // SAFETY: there is room, and nobody reads past `len`; two texts in a row are a text.
        unsafe {
            super::strings::copy_bytes(more.as_bytes(), self.slot.start::<u8>().add(len));
            self.set_len(len + more.len());
        }
        Ok(())
    }

    /// Puts `new` in place of a range of an array's items. Does nothing to anything else.
    #[inline]
    pub fn splice(&mut self, old: std::ops::Range<usize>, new: &[Value<'a>]) -> Result<(), ValueError> {
        let Some(len) = self.slot.as_array().filter(|items| items.get(old.clone()).is_some()).map(<[_]>::len) else {
            return Ok(());
        };
        self.reserve(new.len().saturating_sub(old.len()))?;
        let start = self.slot.start::<Value<'a>>();
        // SAFETY: `old` is within the items, which are ours alone and have room for the result.
        unsafe {
            if old.end < len {
                start.add(old.start + new.len()).copy_from(start.add(old.end), len - old.end);
            }
            new.iter().enumerate().for_each(|(i, item)| start.add(old.start + i).write(item.shared()));
            self.set_len(len - old.len() + new.len());
        }
        Ok(())
    }

    /// The editor of a map's value for `key`, which is added with `()` if it is new.
    pub fn entry(mut self, key: Value<'a>) -> Result<Option<Self>, ValueError> {
        let Some(fields) = self.slot.as_fields() else { return Ok(None) };
        if let Some(position) = fields.shape.position(key) {
            return self.item(position);
        }
        self.reserve(1)?;
        let (len, values) = (fields.len(), self.slot.start::<Value<'a>>());
        // SAFETY: the values are ours alone, with room for one more. So is a shape whose owner they are, and its keys
        // and index were made for the same room.
        unsafe {
            let shape_word = values.cast::<*mut Shape<'a>>().sub(1);
            if (**shape_word).owner != values.addr() {
                let keys = self.arena.filled(self.slot.room(), Value::UNIT);
                keys[..len].copy_from_slice(fields.shape.keys);
                let index = self.arena.filled(index_len(keys.len()), 0);
                fill_index(&keys[..len], index);
                let shape = Shape { keys: &keys[..len], index, is_shared: false, owner: values.addr() };
                shape_word.write(self.arena.slice(&[shape]).as_mut_ptr());
            }
            let shape = &mut **shape_word;
            if let (Err(free), false) = (search(shape.keys, shape.index, key), shape.index.is_empty()) {
                with_exposed_provenance_mut::<u32>(shape.index.as_ptr().addr()).add(free.slot).write(free.entry(len));
            }
            let keys = with_exposed_provenance_mut::<Value<'a>>(shape.keys.as_ptr().addr());
            keys.add(len).write(key.shared());
            shape.keys = std::slice::from_raw_parts(keys, len + 1);
            values.add(len).write(Value::UNIT);
            self.set_len(len + 1);
        }
        self.item(len)
    }
}

impl Arena {
    /// A copy of text or a container with room for `room`, whose items `convert` has been through.
    fn with_room<'a, 'v>(&'a self, value: Value<'v>, room: usize, convert: impl Fn(Value<'v>) -> Value<'a>) -> Value<'a>
    where
        'v: 'a,
    {
        let (start, items) = match value.view() {
            View::Str(text) => {
                let start = self.alloc(room);
                // SAFETY: the room is fresh, and at least as long as the text.
                return unsafe {
                    start.copy_from_nonoverlapping(text.as_ptr(), text.len());
                    Value::with_room(Tag::Str, start, text.len(), room)
                };
            }
            View::Array(items) => (self.alloc(room * size_of::<Value>()).cast::<Value<'a>>(), items),
            View::Map(fields) | View::Dict(fields) => (self.alloc_map(fields.shape, room), fields.values),
            _ => return value,
        };
        // SAFETY: the room is fresh, and at least as long as the items.
        unsafe {
            items.iter().enumerate().for_each(|(i, item)| start.add(i).write(convert(*item)));
            Value::with_room(value.tag(), start, items.len(), room)
        }
    }

    /// Like [`Arena::copy`], but what had room keeps it, so that it need not be copied again to grow.
    ///
    /// # Safety
    /// As for [`Editor::new`]; and the result takes the place of `value`.
    pub(crate) unsafe fn relocate<'a>(&'a self, value: Value) -> Value<'a> {
        if value.room() == 0 {
            return self.copy(value);
        }
        // SAFETY: all that the copy borrows from `value` is replaced: the items one by one, and the shape below.
        // The room of an item is trusted, since `value` has room.
        unsafe {
            let moved = self.with_room(value.detach(), value.room(), |item| match item.tag() {
                Tag::Array | Tag::Map | Tag::Dict => deeper(|| self.relocate(item)),
                _ => self.relocate(item),
            });
            if let Some(fields) = value.as_fields() {
                moved.start::<&Shape<'a>>().sub(1).write(self.copy_shape(fields.shape));
            }
            moved
        }
    }
}
