//! Changing text, blobs, arrays and maps: in place if one holder has them, and otherwise in a copy. See `counts`.

#![allow(unsafe_code, reason = "writes through values that are otherwise read-only")]

use std::ops::Range;

use super::counts::{CAPACITY_OFFSET, COUNT_OFFSET, GROWABLE};
use super::shape::{fill_index, index_len};
use super::strings::copy_bytes;
use super::{Arena, Fields, LEN_SHIFT, MAX_LEN, SHAPE_OFFSET, Shape, Tag, Value, ValueError, View};

/// Small containers grow without being moved again at once.
const LEAST_CAPACITY: usize = 8;
/// A row with fewer fields than this keeps a shared shape when a field is added by name.
const MAX_ROW_FIELDS: usize = 64;

/// The capacity for something that has just outgrown its own.
fn grown(needed: usize) -> Result<usize, ValueError> {
    if needed > MAX_LEN { Err(ValueError::TooLong) } else { Ok(needed.max(LEAST_CAPACITY)) }
}

impl<'a> Value<'a> {
    /// # Safety
    /// The first `len` bytes or items must be written.
    #[inline]
    unsafe fn with_len(self, len: usize) -> Self {
        // SAFETY: as promised by the caller.
        unsafe { Self::from_words(u64::from(self.words().0 as u32) | (len as u64) << LEN_SHIFT, self.words().1) }
    }

    /// How many bytes or items fit, if one holder alone has it.
    #[inline]
    fn own_capacity(self) -> Option<usize> {
        // SAFETY: a counted value has a header.
        (self.holders() == Some(1)).then(|| unsafe { *self.header(CAPACITY_OFFSET) })
    }
}

impl Arena {
    /// The text `start` followed by `more`. Adding to the result again takes amortised constant time.
    #[inline]
    pub(crate) fn append_text<'a>(&'a self, start: Value<'a>, more: &str) -> Result<Value<'a>, ValueError> {
        let Some(old) = start.as_str() else { return Ok(start) };
        let len = old.len() + more.len();
        // SAFETY: a growable text has a header. Nobody reads past the bytes in use, and two texts in a row are a text.
        unsafe {
            let fits = start.words().0 & GROWABLE != 0
                && *start.header(COUNT_OFFSET) == old.len()
                && *start.header(CAPACITY_OFFSET) >= len;
            let text = if fits {
                start
            } else {
                self.with_capacity(Tag::Str, grown(len)?.max(2 * old.len()).clamp(32, MAX_LEN))
            };
            if !fits {
                copy_bytes(old.as_bytes(), text.start());
            }
            copy_bytes(more.as_bytes(), text.start::<u8>().add(old.len()));
            *text.header(COUNT_OFFSET) = len;
            Ok(text.with_len(len))
        }
    }
}

/// Changes the value in one slot: a variable, or an item of a container that one holder has.
pub(crate) struct Editor<'a, 's> {
    arena: &'a Arena,
    slot: &'s mut Value<'a>,
}

impl<'a, 's> Editor<'a, 's> {
    /// # Safety
    /// `slot` must be counted among the holders of its value. So must every other holder, and every temporary that
    /// is used after the change or is passed to it. The slot must be one that the collector finds.
    #[inline]
    pub unsafe fn new(arena: &'a Arena, slot: &'s mut Value<'a>) -> Self {
        Self { arena, slot }
    }

    #[inline]
    pub fn arena(&self) -> &'a Arena {
        self.arena
    }

    #[inline]
    pub fn get(&self) -> Value<'a> {
        *self.slot
    }

    #[inline]
    pub fn set(&mut self, value: Value<'a>) {
        // SAFETY: the slot was counted, and temporaries are too.
        unsafe { std::mem::replace(self.slot, value.retain()).release() };
    }

    /// Gives the value as a temporary, and leaves `value` in its place.
    #[inline]
    pub fn replace(&mut self, value: Value<'a>) -> Value<'a> {
        // SAFETY: the slot was counted.
        unsafe { std::mem::replace(self.slot, value.retain()).hand_over() }
    }

    #[inline]
    pub fn reborrow(&mut self) -> Editor<'a, '_> {
        Editor { arena: self.arena, slot: self.slot }
    }

    #[inline]
    pub fn slot(&mut self) -> *mut Value<'a> {
        &raw mut *self.slot
    }

    /// An editor of `value` alone, whose changes go nowhere.
    pub fn of_copy(arena: &'a Arena, value: Value<'a>) -> Self
    where
        'a: 's,
    {
        Self { arena, slot: &mut arena.slice(&[value.retain()])[0] }
    }

    /// Makes a blob, an array or a map ours alone, with space for `extra` more bytes or items.
    #[inline]
    fn reserve(&mut self, extra: usize) -> Result<(), ValueError> {
        let (len, is_row) = (self.slot.raw_len(), self.slot.tag() == Tag::Map);
        match self.slot.own_capacity() {
            Some(capacity) if len + extra <= capacity => Ok(()),
            _ => {
                // Rows come in their millions, and seldom gain many fields.
                self.reallocate(if extra == 0 {
                    len
                } else if is_row {
                    len + extra + 1 + len / 8
                } else {
                    grown(len + extra)?.max(2 * len).min(MAX_LEN)
                });
                Ok(())
            }
        }
    }

    /// Moves the contents to new memory. A map whose shape is its own gets a new one.
    #[inline]
    fn reallocate(&mut self, capacity: usize) {
        let old = *self.slot;
        if let Some(fields) = old.as_fields().filter(|fields| fields.shape.capacity > 0) {
            return self.rebuild(fields, capacity);
        }
        let new = self.arena.with_capacity(old.tag(), capacity);
        // SAFETY: the new memory has space for all of the old, and for a shape.
        unsafe {
            match old.view() {
                View::Blob(bytes) => copy_bytes(bytes, new.start()),
                _ => new.start::<Value>().copy_from_nonoverlapping(old.start(), old.raw_len()),
            }
            if let Some(fields) = old.as_fields() {
                new.header(SHAPE_OFFSET).cast::<&Shape>().write(fields.shape);
            }
            self.move_to(new.with_len(old.raw_len()));
        }
    }

    /// Moves a map to new memory, with a shape of its own that has no holes.
    fn rebuild(&mut self, fields: Fields<'a>, capacity: usize) {
        let (len, capacity) = (fields.len(), capacity.max(1));
        let (keys, index) = (self.arena.filled(capacity, Value::UNIT), self.arena.filled(index_len(capacity), 0));
        let new = self.arena.with_capacity(self.slot.tag(), capacity);
        for (position, (key, value)) in fields.iter().enumerate() {
            keys[position] = key;
            // SAFETY: there is space for every entry.
            unsafe { new.start::<Value>().add(position).write(value) };
        }
        if fields.shape.holes == 0 && index.len() == fields.shape.index_len {
            index.copy_from_slice(fields.shape.index());
        } else {
            fill_index(&keys[..len], index);
        }
        let shape = self.arena.own_shape(&keys[..len], index);
        shape.capacity = capacity;
        // SAFETY: that word of the header is the shape's, and `len` values are written.
        unsafe {
            new.header(SHAPE_OFFSET).cast::<&Shape>().write(shape);
            self.move_to(new.with_len(len));
        }
    }

    /// Puts a fresh copy in the slot. Its items have one more holder, unless the original has none left.
    fn move_to(&mut self, copy: Value<'a>) {
        if self.replace(copy).holders() != Some(0) {
            copy.children().iter().for_each(|item| _ = item.retain());
        }
    }

    /// The editor of an array's item or a map's value.
    #[inline]
    pub fn item(mut self, position: usize) -> Result<Option<Self>, ValueError> {
        let old = *self.slot;
        if !matches!(old.tag(), Tag::Array | Tag::Map | Tag::Dict) || position >= old.raw_len() {
            return Ok(None);
        }
        self.reserve(0)?;
        // A copy has no holes, so its entries may have moved up.
        let position = match (old.as_fields(), self.slot.as_fields()) {
            (Some(old), Some(new)) if old.values.len() != new.values.len() => new.position(old.shape.keys()[position]),
            _ => Some(position),
        };
        // SAFETY: the items are ours alone, and this is one of them.
        Ok(position.map(|at| Self { arena: self.arena, slot: unsafe { &mut *self.slot.start::<Value>().add(at) } }))
    }

    /// Puts `new` in place of a range of a blob's bytes. Does nothing to anything else.
    pub fn splice_bytes(&mut self, old: Range<usize>, new: &[u8]) -> Result<(), ValueError> {
        if matches!(self.slot.view(), View::Blob(bytes) if bytes.get(old.clone()).is_some()) {
            self.reserve(new.len().saturating_sub(old.len()))?;
            // SAFETY: the range is within the bytes, which are ours alone and have space for the result.
            unsafe { self.splice_raw(old, new) };
        }
        Ok(())
    }

    /// Puts `new` in place of a range of an array's items, which become temporaries. Does nothing to anything else.
    #[inline]
    pub fn splice(&mut self, old: Range<usize>, new: &[Value<'a>]) -> Result<(), ValueError> {
        let Some(items) = self.slot.as_array().filter(|items| items.get(old.clone()).is_some()) else { return Ok(()) };
        if new.is_empty() && self.slot.own_capacity().is_none() && (old.start == 0 || old.end == items.len()) {
            // Only what is left needs a copy, and not even that if nobody can change it.
            let rest = if old.start == 0 { &items[old.end..] } else { &items[..old.start] };
            self.replace(self.arena.part_of(*self.slot, rest));
            return Ok(());
        }
        self.reserve(new.len().saturating_sub(old.len()))?;
        new.iter().for_each(|item| _ = item.retain());
        // SAFETY: the range is within the items, which are ours alone, are counted, and have space for the result.
        unsafe {
            self.slot.children()[old.clone()].iter().for_each(|item| _ = item.hand_over());
            if old.start == 0 && new.is_empty() && old.end < self.slot.raw_len() {
                self.drop_first(old.end);
            } else {
                self.splice_raw(old, new);
            }
        }
        Ok(())
    }

    /// # Safety
    /// The slot must hold `T`s of our own, among them `old`, with space for the result. `new` must lie elsewhere.
    #[inline]
    unsafe fn splice_raw<T>(&mut self, old: Range<usize>, new: &[T]) {
        let (start, len) = (self.slot.start::<T>(), self.slot.raw_len());
        // SAFETY: as promised by the caller.
        unsafe {
            if old.end < len && old.len() != new.len() {
                start.add(old.start + new.len()).copy_from(start.add(old.end), len - old.end);
            }
            new.iter().enumerate().for_each(|(i, item)| start.add(old.start + i).write(std::ptr::read(item)));
            *self.slot = self.slot.with_len(len - old.len() + new.len());
        }
    }

    /// Moves the header up instead of the items down, so that an array serves as a queue.
    ///
    /// # Safety
    /// The slot must hold an array of our own, with `count` items or more.
    unsafe fn drop_first(&mut self, count: usize) {
        let (old, (head, data)) = (*self.slot, self.slot.words());
        // SAFETY: the new header lies within the old one and the items that go.
        unsafe {
            let capacity = *old.header(CAPACITY_OFFSET) - count;
            *self.slot =
                Value::from_words(head, data + (count * size_of::<Value>()) as u64).with_len(old.raw_len() - count);
            *self.slot.header(COUNT_OFFSET) = 1;
            *self.slot.header(CAPACITY_OFFSET) = capacity;
        }
    }

    /// Lengthens an array to `len` with copies of `item`.
    pub fn pad(&mut self, len: usize, item: Value<'a>) -> Result<(), ValueError> {
        let Some(before) = self.slot.as_array().map(<[_]>::len).filter(|before| *before < len) else { return Ok(()) };
        self.reserve(len - before)?;
        // SAFETY: the items are ours alone, with space for `len`.
        unsafe {
            for at in before..len {
                if at % (1 << 12) == 0 {
                    super::advance(size_of::<Value>() << 12);
                }
                self.slot.start::<Value>().add(at).write(item.retain());
            }
            *self.slot = self.slot.with_len(len);
        }
        Ok(())
    }

    /// A map's own shape, after making sure that the map is ours alone and has space for `extra` more entries.
    fn own_shape(&mut self, fields: Fields<'a>, extra: usize) -> Result<*mut Shape<'a>, ValueError> {
        if self.slot.own_capacity().is_none() || fields.values.len() + extra > fields.shape.capacity {
            self.rebuild(fields, grown(fields.len() + extra)?.max(2 * extra * fields.len()).min(MAX_LEN));
        }
        // SAFETY: that word of the header is the shape's.
        Ok(unsafe { *self.slot.header(SHAPE_OFFSET).cast() })
    }

    /// The editor of a map's value for `key`, which is added with `()` if it is new. `is_name` says that the key is
    /// spelled out in the code, so that other maps are likely to get the same keys.
    pub fn entry(mut self, key: Value<'a>, is_name: bool) -> Result<Option<Self>, ValueError> {
        let Some(fields) = self.slot.as_fields() else { return Ok(None) };
        let mut vacancy = match fields.shape.find(key) {
            Ok(position) => return self.item(position),
            Err(vacancy) => vacancy,
        };
        // Nothing may change a key, so it is never released.
        let key = key.retain();
        if is_name && fields.as_row().is_some() && fields.len() < MAX_ROW_FIELDS {
            let keys: smallvec::SmallVec<[Value; 32]> = fields.keys().chain([key]).collect();
            if let Some(shape) = Shape::shared_from_data(keys.iter().copied()) {
                self.reserve(1)?;
                // SAFETY: the values are ours alone, with space for one more.
                return unsafe {
                    self.slot.header(SHAPE_OFFSET).cast::<&Shape>().write(shape);
                    self.push_entry()
                };
            }
        }
        let shape = self.own_shape(fields, 1)?;
        // SAFETY: the shape and the values are ours alone, with space for one more.
        unsafe {
            if !std::ptr::eq(shape, fields.shape) {
                vacancy = (*shape).find(key).err().unwrap_or_default();
            }
            let len = (*shape).len;
            if (*shape).index_len > 0 {
                (*shape).index.cast_mut().add(vacancy.slot).write(vacancy.entry(len));
            }
            (*shape).keys.cast_mut().add(len).write(key);
            (*shape).len += 1;
            self.push_entry()
        }
    }

    /// # Safety
    /// The slot must hold a map of our own with space for one more value, whose key its shape already has.
    unsafe fn push_entry(self) -> Result<Option<Self>, ValueError> {
        let len = self.slot.raw_len();
        // SAFETY: as promised by the caller.
        unsafe {
            self.slot.start::<Value>().add(len).write(Value::UNIT);
            *self.slot = self.slot.with_len(len + 1);
        }
        self.item(len)
    }

    /// Removes a map's entry, and gives its value as a temporary.
    pub fn remove(&mut self, key: Value) -> Result<Option<Value<'a>>, ValueError> {
        let Some(fields) = self.slot.as_fields() else { return Ok(None) };
        let Some(position) = fields.position(key) else { return Ok(None) };
        if self.slot.tag() == Tag::Map && fields.as_row().is_some() {
            let keys: smallvec::SmallVec<[Value; 32]> = fields.keys().filter(|other| *other != key).collect();
            if let Some(shape) =
                (keys.len() < MAX_ROW_FIELDS).then(|| Shape::shared_from_data(keys.iter().copied())).flatten()
            {
                self.reserve(0)?;
                // SAFETY: the values are ours alone, and the new shape lacks just this one's key.
                return unsafe {
                    let removed = fields.at(position).hand_over();
                    self.splice_raw::<Value>(position..position + 1, &[]);
                    self.slot.header(SHAPE_OFFSET).cast::<&Shape>().write(shape);
                    Ok(Some(removed))
                };
            }
        }
        let shape = self.own_shape(fields, 0)?;
        // SAFETY: the shape and the values are ours alone, and `position` is among them.
        let (removed, is_sparse) = unsafe {
            let position =
                if std::ptr::eq(shape, fields.shape) { position } else { (*shape).position(key).unwrap_or(0) };
            (*shape).keys.cast_mut().add(position).write(Value::HOLE);
            (*shape).holes += 1;
            (
                self.slot.start::<Value>().add(position).replace(Value::UNIT).hand_over(),
                (*shape).holes * 2 > (*shape).len,
            )
        };
        if let Some(fields) = self.slot.as_fields().filter(|fields| is_sparse && fields.values.len() > LEAST_CAPACITY) {
            self.rebuild(fields, 2 * fields.len());
        }
        Ok(Some(removed))
    }
}
