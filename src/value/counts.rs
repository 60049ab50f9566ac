//! Reference counts, which decide whether a change must copy. They never free memory: the collector does that.
//!
//! A value whose head has [`COUNTED`] set has a header before its contents, with the number of its holders and its
//! capacity. Holders are variables and containers; a temporary is counted only while other code runs. A count that is
//! too high costs one copy, so failing code need not put counts right. A count that is too low lets one holder see
//! another's change. A value without the flag is never changed, and neither is anything within it.
//!
//! Counts are not atomic. Values reach other threads only as deep copies, which have no flags.

#![allow(unsafe_code, reason = "reads and writes the headers of values")]

use super::{Arena, LEN_SHIFT, SHAPE_OFFSET, Shape, Tag, Value};

pub(crate) const COUNTED: u64 = 1 << 8;
/// Text with a header, whose first word is the number of bytes in use. Whoever holds all of those may add more.
pub(super) const GROWABLE: u64 = 1 << 9;
pub(crate) const FLAGS: u64 = COUNTED | GROWABLE;

// The header, in bytes before the contents. Its last word is a map's shape, or a cell's flag.
pub(crate) const HEADER_BYTES: usize = 24;
pub(crate) const COUNT_OFFSET: usize = 24;
pub(crate) const CAPACITY_OFFSET: usize = 16;

/// What a dead container holds is released down to this depth, which bounds the stack.
const RELEASE_DEPTH: usize = 32;

impl<'a> Value<'a> {
    #[inline(always)]
    pub(crate) fn is_counted(self) -> bool {
        self.words().0 & COUNTED != 0
    }

    /// A word of the header, which only a value with a flag has.
    #[inline(always)]
    pub(super) fn header(self, offset: usize) -> *mut usize {
        self.start::<usize>().wrapping_byte_sub(offset)
    }

    /// How many hold it, if that is counted.
    #[inline(always)]
    pub(crate) fn holders(self) -> Option<usize> {
        // SAFETY: a counted value has a header.
        self.is_counted().then(|| unsafe { *self.header(COUNT_OFFSET) })
    }

    /// Counts one more holder.
    #[inline(always)]
    pub(crate) fn retain(self) -> Self {
        if self.is_counted() {
            // SAFETY: a counted value has a header, which no other thread sees.
            unsafe { *self.header(COUNT_OFFSET) += 1 };
        }
        self
    }

    /// Counts one holder less, who hands the value on as a temporary.
    ///
    /// # Safety
    /// The holder must have been counted, and must no longer hold it.
    #[inline(always)]
    pub(crate) unsafe fn hand_over(self) -> Self {
        if self.is_counted() {
            // SAFETY: as in `retain`.
            unsafe { *self.header(COUNT_OFFSET) -= 1 };
        }
        self
    }

    /// Counts one holder less. If that was the last, the value no longer holds its own items.
    ///
    /// # Safety
    /// As for [`Value::hand_over`]. Also, each temporary that is still needed must be retained meanwhile.
    #[inline(always)]
    pub(crate) unsafe fn release(self) {
        // SAFETY: as promised by the caller.
        unsafe {
            if self.hand_over().holders() == Some(0) {
                self.release_items(RELEASE_DEPTH);
            }
        }
    }

    /// # Safety
    /// Nothing may hold or use this value again.
    pub(crate) unsafe fn release_contents(self) {
        // SAFETY: as promised by the caller.
        unsafe { self.release_items(RELEASE_DEPTH) }
    }

    unsafe fn release_items(self, depth: usize) {
        for item in self.children() {
            // SAFETY: a counted container has retained each of its items, and this one is dead.
            unsafe {
                if item.hand_over().holders() == Some(0) && depth > 0 {
                    item.release_items(depth - 1);
                }
            }
        }
        if self.tag() == Tag::Cell {
            // SAFETY: a cell has one slot. The collector goes on reading it, so it must not point to garbage.
            unsafe { self.start::<Value>().write(Value::UNIT) };
        }
    }

    /// The address of the value in a cell. It may be written only if the cell is counted.
    #[inline(always)]
    pub(crate) fn cell_slot(self) -> *mut Value<'a> {
        debug_assert!(self.tag() == Tag::Cell);
        self.start()
    }

    /// Whether a closure that changes this cell has been made.
    pub(crate) fn is_changed_by_closure(self) -> bool {
        // SAFETY: a counted value has a header, and that of a cell is all written.
        self.tag() == Tag::Cell && self.is_counted() && unsafe { *self.header(SHAPE_OFFSET) } != 0
    }

    pub(crate) fn mark_changed_by_closure(self) {
        if self.tag() == Tag::Cell && self.is_counted() {
            // SAFETY: as above.
            unsafe { *self.header(SHAPE_OFFSET) = 1 };
        }
    }
}

impl Arena {
    /// An empty value with a header, no holder, and space for `capacity` bytes or items. A map still needs its shape.
    #[inline]
    pub(crate) fn with_capacity(&self, tag: Tag, capacity: usize) -> Value<'_> {
        let size = if tag.is_container() { size_of::<Value>() } else { 1 };
        let header = self.alloc(HEADER_BYTES + capacity * size).cast::<[usize; 3]>();
        let flag = if tag == Tag::Str { GROWABLE } else { COUNTED };
        // SAFETY: the memory is fresh, aligned and large enough, and an empty value reads none of its contents.
        unsafe {
            header.write([0, capacity, 0]);
            Value::from_words(tag as u64 | flag, header.add(1).expose_provenance() as u64)
        }
    }

    /// A counted container that holds `items`.
    #[inline]
    pub(super) fn counted<'a>(&'a self, tag: Tag, items: &[Value<'a>]) -> Value<'a> {
        let empty = self.with_capacity(tag, items.len());
        // SAFETY: there is space for the items, and each is written before the length says so.
        unsafe {
            items.iter().enumerate().for_each(|(i, item)| empty.start::<Value>().add(i).write(item.retain()));
            Value::from_words(empty.words().0 | (items.len() as u64) << LEN_SHIFT, empty.words().1)
        }
    }

    /// An array of a script's values. It keeps a count if any of them does.
    #[inline]
    pub(crate) fn holding<'a>(&'a self, items: &[Value<'a>]) -> Value<'a> {
        if items.iter().any(|item| item.is_counted()) { self.counted(Tag::Array, items) } else { self.array(items) }
    }

    /// An array of `items`, which are some of those of `whole`.
    #[inline]
    pub(crate) fn part_of<'a>(&'a self, whole: Value, items: &'a [Value<'a>]) -> Value<'a> {
        if whole.is_counted() { self.holding(items) } else { Value::array(items) }
    }

    /// Like [`Arena::holding`], for a map.
    #[inline]
    pub(crate) fn row_holding<'a>(&'a self, shape: &'static Shape<'static>, values: &[Value<'a>]) -> Value<'a> {
        assert_eq!(shape.keys().len(), values.len(), "a row has a value for each key");
        if !values.iter().any(|value| value.is_counted()) {
            return self.row(shape, values);
        }
        let row = self.counted(Tag::Map, values);
        // SAFETY: that word of the header is the shape's.
        unsafe { row.header(SHAPE_OFFSET).cast::<&Shape>().write(shape) };
        row
    }

    /// See [`super::View::Closure`].
    pub(crate) fn closure<'a>(&'a self, parts: &[Value<'a>]) -> Value<'a> {
        self.counted(Tag::Closure, parts)
    }

    /// A closure that threads can share, since its variables cannot be changed. No part may be counted.
    pub(crate) fn fixed_closure<'a>(
        &'a self,
        code: Value<'a>,
        captures: &[Value<'a>],
        curried: &[Value<'a>],
    ) -> Value<'a> {
        let parts =
            [&[code], &captures.iter().map(|value| self.fixed_cell(*value)).collect::<Vec<_>>()[..], curried].concat();
        Value::pointing(Tag::Closure, self.slice(&parts).as_ptr(), parts.len())
    }

    pub(crate) fn fixed_cell<'a>(&'a self, value: Value<'a>) -> Value<'a> {
        Value::pointing(Tag::Cell, self.slice(&[value]).as_ptr(), 1)
    }

    /// A variable that closures can share.
    pub(crate) fn cell<'a>(&'a self, value: Value<'a>) -> Value<'a> {
        let cell = self.counted(Tag::Cell, &[value]);
        self.with_extras(|extras| extras.cells.push(cell.cell_slot().expose_provenance()));
        cell
    }
}
