//! How a value is laid out: two words, which compiled code reads and writes directly.

#![allow(unsafe_code, reason = "packs references into two words")]

use std::marker::PhantomData;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};
use std::sync::Arc;

use super::{Arena, Date, Fields, IntRange, Object, Shape, Timestamp};

/// The low byte of a value's head. Only the methods below depend on the order.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tag {
    Unit,
    Bool,
    Int,
    Float,
    Char,
    Date,
    Timestamp,
    Str,
    Blob,
    Range,
    Foreign,
    Array,
    Map,
    Dict,
    Closure,
    /// A variable that closures share. Scripts never see one.
    Cell,
}

impl Tag {
    #[rustfmt::skip]
    pub(crate) const ALL: [Self; 16] = {
        use Tag::*;
        [Unit, Bool, Int, Float, Char, Date, Timestamp, Str, Blob, Range, Foreign, Array, Map, Dict, Closure, Cell]
    };

    /// The least tag of a value that points to memory, for compiled code to compare with.
    pub(crate) const FIRST_POINTER: u8 = Self::Str as u8;

    /// Whether a value is whole in its two words.
    #[inline]
    pub fn is_scalar(self) -> bool {
        (self as u8) < Self::FIRST_POINTER
    }

    /// Whether a value holds other values.
    #[inline]
    pub fn is_container(self) -> bool {
        self as u8 >= Self::Array as u8
    }
}

/// How many bytes before a map's values the address of its shape is.
pub(crate) const SHAPE_OFFSET: usize = 8;
/// The head's upper half holds the number of bytes or items, or a timestamp's nanoseconds.
pub(crate) const LEN_SHIFT: u32 = 32;
/// The most bytes in one text, and the most items in one array or map.
pub const MAX_LEN: usize = (1 << 31) - 1;

/// A record, or part of one. It borrows its contents, usually from an [`Arena`].
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Value<'a> {
    head: u64,
    data: u64,
    contents: PhantomData<&'a ()>,
}

/// A [`Value`] taken apart, for `match`.
#[derive(Clone, Copy)]
pub enum View<'a> {
    Unit,
    Bool(bool),
    Int(i64),
    Float(f64),
    Char(char),
    Date(Date),
    Timestamp(Timestamp),
    Str(&'a str),
    Blob(&'a [u8]),
    Array(&'a [Value<'a>]),
    /// An object map: text keys, listed in the order they were added.
    Map(Fields<'a>),
    /// A dictionary: keys of any type, listed in the order they were added.
    Dict(Fields<'a>),
    Range(&'a IntRange),
    /// Its code or the name of a function, then a cell for each captured variable, then any curried arguments.
    Closure(&'a [Value<'a>]),
    Cell(&'a [Value<'a>]),
    /// A handle, such as an RDD or a regex. It cannot be packed.
    Foreign(&'a Arc<dyn Object>),
}

impl<'a> Value<'a> {
    pub const UNIT: Self = Self::scalar(Tag::Unit, 0);

    #[inline]
    const fn scalar(tag: Tag, data: u64) -> Self {
        Self { head: tag as u64, data, contents: PhantomData }
    }

    #[inline]
    pub(super) fn pointing<T>(tag: Tag, pointer: *const T, len: usize) -> Self {
        // Builders refuse longer contents with an error; a wrapped length would lose data.
        assert!(len <= u32::MAX as usize, "a value is longer than its head can say");
        Self {
            head: tag as u64 | (len as u64) << LEN_SHIFT,
            data: pointer.expose_provenance() as u64,
            contents: PhantomData,
        }
    }

    /// # Safety
    /// The words must be those of a value whose contents last for `'a`.
    #[inline]
    pub(crate) const unsafe fn from_words(head: u64, data: u64) -> Self {
        Self { head, data, contents: PhantomData }
    }

    #[inline]
    pub(crate) const fn words(self) -> (u64, u64) {
        (self.head, self.data)
    }

    /// # Safety
    /// The contents must last for as long as the result is used.
    #[inline]
    pub(crate) const unsafe fn detach<'b>(self) -> Value<'b> {
        Value { head: self.head, data: self.data, contents: PhantomData }
    }

    #[inline]
    pub const fn bool(value: bool) -> Self {
        Self::scalar(Tag::Bool, value as u64)
    }

    #[inline]
    pub const fn int(value: i64) -> Self {
        Self::scalar(Tag::Int, value as u64)
    }

    #[inline]
    pub const fn float(value: f64) -> Self {
        Self::scalar(Tag::Float, value.to_bits())
    }

    #[inline]
    pub const fn char(value: char) -> Self {
        Self::scalar(Tag::Char, value as u64)
    }

    #[inline]
    pub const fn date(date: Date) -> Self {
        Self::scalar(Tag::Date, date.days() as u64)
    }

    #[inline]
    pub const fn timestamp(time: Timestamp) -> Self {
        let head = Tag::Timestamp as u64 | (time.nanos() as u64) << LEN_SHIFT;
        Self { head, data: time.seconds() as u64, contents: PhantomData }
    }

    /// Borrows the text; [`Arena::str`] copies it.
    #[inline]
    pub fn str(text: &'a str) -> Self {
        Self::pointing(Tag::Str, text.as_ptr(), text.len())
    }

    #[inline]
    pub fn blob(bytes: &'a [u8]) -> Self {
        Self::pointing(Tag::Blob, bytes.as_ptr(), bytes.len())
    }

    /// Borrows the items; [`Arena::array`] copies them.
    #[inline]
    pub fn array(items: &'a [Value<'a>]) -> Self {
        Self::pointing(Tag::Array, items.as_ptr(), items.len())
    }

    #[inline]
    pub fn tag(self) -> Tag {
        // SAFETY: every constructor puts a `Tag` in the low byte.
        unsafe { std::mem::transmute(self.head as u8) }
    }

    /// Whether the value is whole in its two words, and so borrows nothing.
    #[inline]
    pub fn is_scalar(self) -> bool {
        self.tag().is_scalar()
    }

    /// The same value with any lifetime, if it borrows nothing.
    #[inline]
    pub fn as_scalar<'b>(self) -> Option<Value<'b>> {
        // SAFETY: a scalar has no contents.
        self.is_scalar().then(|| unsafe { self.detach() })
    }

    /// Bytes of text, or items of a container.
    #[inline]
    pub(crate) fn raw_len(self) -> usize {
        (self.head >> LEN_SHIFT) as usize
    }

    #[inline]
    pub(super) fn start<T>(self) -> *mut T {
        with_exposed_provenance_mut(self.data as usize)
    }

    #[inline]
    fn slice<T>(self) -> &'a [T] {
        // SAFETY: callers have checked the tag, which says that `data` points to `raw_len` of `T`.
        unsafe { std::slice::from_raw_parts(self.start(), self.raw_len()) }
    }

    /// The values that a container holds directly, but for a map's keys. Anything else has none.
    #[inline]
    pub(crate) fn children(self) -> &'a [Value<'a>] {
        if self.tag().is_container() { self.slice() } else { &[] }
    }

    #[inline]
    fn fields(self) -> Fields<'a> {
        // SAFETY: the word before a map's values points to its shape, which lasts as long.
        let shape = unsafe { *with_exposed_provenance::<&Shape<'a>>(self.data as usize - SHAPE_OFFSET) };
        Fields { shape, values: self.slice() }
    }

    #[inline(always)]
    pub fn view(self) -> View<'a> {
        match self.tag() {
            Tag::Unit => View::Unit,
            Tag::Bool => View::Bool(self.data != 0),
            Tag::Int => View::Int(self.data as i64),
            Tag::Float => View::Float(f64::from_bits(self.data)),
            Tag::Char => View::Char(char::from_u32(self.data as u32).unwrap_or_default()),
            Tag::Date => View::Date(Date(self.data as i64)),
            Tag::Timestamp => View::Timestamp(Timestamp { seconds: self.data as i64, nanos: self.raw_len() as u32 }),
            // SAFETY: a `Str` is only ever made from a `str`.
            Tag::Str => View::Str(unsafe { std::str::from_utf8_unchecked(self.slice()) }),
            Tag::Blob => View::Blob(self.slice()),
            Tag::Array => View::Array(self.slice()),
            Tag::Map => View::Map(self.fields()),
            Tag::Dict => View::Dict(self.fields()),
            Tag::Closure => View::Closure(self.slice()),
            Tag::Cell => View::Cell(self.slice()),
            // SAFETY: `Arena::range` wrote it there.
            Tag::Range => View::Range(unsafe { &*self.start() }),
            // SAFETY: `Arena::object` wrote it there, and drops it only with that memory.
            Tag::Foreign => View::Foreign(unsafe { &*self.start() }),
        }
    }

    #[inline]
    pub fn as_int(self) -> Option<i64> {
        (self.tag() == Tag::Int).then_some(self.data as i64)
    }

    #[inline]
    pub fn as_bool(self) -> Option<bool> {
        (self.tag() == Tag::Bool).then_some(self.data != 0)
    }

    /// An int or a float, as a float.
    #[inline]
    pub fn as_number(self) -> Option<f64> {
        match self.tag() {
            Tag::Int => Some(self.data as i64 as f64),
            Tag::Float => Some(f64::from_bits(self.data)),
            _ => None,
        }
    }

    #[inline]
    pub fn as_str(self) -> Option<&'a str> {
        // SAFETY: a `Str` is only ever made from a `str`.
        (self.tag() == Tag::Str).then(|| unsafe { std::str::from_utf8_unchecked(self.slice()) })
    }

    #[inline]
    pub fn as_array(self) -> Option<&'a [Value<'a>]> {
        (self.tag() == Tag::Array).then(|| self.slice())
    }

    /// The key and value of a two-element array.
    #[inline]
    pub fn as_pair(self) -> Option<(Value<'a>, Value<'a>)> {
        match self.as_array()? {
            [key, value] => Some((*key, *value)),
            _ => None,
        }
    }

    /// The entries of an object map or a dictionary.
    #[inline]
    pub fn as_fields(self) -> Option<Fields<'a>> {
        matches!(self.tag(), Tag::Map | Tag::Dict).then(|| self.fields())
    }

    #[inline]
    pub fn is_unit(self) -> bool {
        self.tag() == Tag::Unit
    }
}

#[allow(clippy::mut_from_ref, reason = "each call hands out fresh memory")]
impl Arena {
    /// A copy of `items` that lasts as long as the arena's values.
    #[inline]
    pub fn slice<T: Copy>(&self, items: &[T]) -> &mut [T] {
        const { assert!(align_of::<T>() <= 8) };
        let start = self.alloc(size_of_val(items)).cast::<T>();
        // SAFETY: the memory is fresh, aligned and as long as `items`.
        unsafe {
            start.copy_from_nonoverlapping(items.as_ptr(), items.len());
            std::slice::from_raw_parts_mut(start, items.len())
        }
    }

    /// `len` copies of `item`, to be overwritten.
    #[inline]
    pub fn filled<T: Copy>(&self, len: usize, item: T) -> &mut [T] {
        const { assert!(align_of::<T>() <= 8) };
        let start = self.alloc(len.saturating_mul(size_of::<T>())).cast::<T>();
        // SAFETY: the memory is fresh and aligned, and every item is written before the slice is made.
        unsafe {
            (0..len).for_each(|i| start.add(i).write(item));
            std::slice::from_raw_parts_mut(start, len)
        }
    }

    #[inline]
    pub fn str(&self, text: &str) -> Value<'_> {
        let start = self.alloc(text.len());
        // SAFETY: the memory is fresh, and as long as the text.
        unsafe { super::strings::copy_bytes(text.as_bytes(), start) };
        Value::pointing(Tag::Str, start, text.len())
    }

    /// A copy of `text`, changed in place.
    #[inline]
    pub fn edited_str(&self, text: &str, edit: impl FnOnce(&mut str)) -> Value<'_> {
        // SAFETY: the bytes are those of a `str`.
        let copy = unsafe { std::str::from_utf8_unchecked_mut(self.slice(text.as_bytes())) };
        edit(copy);
        Value::str(copy)
    }

    /// An array of these items. Their own contents stay where they are.
    #[inline]
    pub fn array<'a>(&'a self, items: &[Value<'a>]) -> Value<'a> {
        Value::array(self.slice(items))
    }

    #[inline]
    pub fn pair<'a>(&'a self, key: Value<'a>, value: Value<'a>) -> Value<'a> {
        self.array(&[key, value])
    }

    /// An array of all that `items` gives, which may itself allocate here.
    #[inline]
    pub fn collect<'a>(&'a self, items: impl Iterator<Item = Value<'a>>) -> Value<'a> {
        let mut capacity = items.size_hint().0.max(8);
        let mut start = self.alloc(capacity.saturating_mul(size_of::<Value>())).cast::<Value<'a>>();
        let mut len = 0;
        for item in items {
            // SAFETY: `start` has room for `capacity` values, of which the first `len` are written.
            unsafe {
                if len == capacity {
                    if !self.extend(start.add(capacity).addr(), capacity * 16) {
                        let larger = self.alloc(capacity * 32).cast::<Value<'a>>();
                        larger.copy_from_nonoverlapping(start, len);
                        start = larger;
                    }
                    capacity *= 2;
                }
                start.add(len).write(item);
            }
            len += 1;
        }
        Value::pointing(Tag::Array, start, len)
    }

    /// A map (or, with `Tag::Dict`, a dictionary) whose values, in the shape's order, `fill` writes.
    #[inline]
    pub fn fill_map<'a>(&'a self, tag: Tag, shape: &'a Shape<'a>, fill: impl FnOnce(&mut [Value<'a>])) -> Value<'a> {
        let tag = if tag == Tag::Dict { Tag::Dict } else { Tag::Map };
        let len = shape.keys().len();
        let start = self.alloc(SHAPE_OFFSET + size_of_val(shape.keys())).wrapping_add(SHAPE_OFFSET).cast::<Value>();
        // SAFETY: there is room for the shape's address and `len` values, and each is written before the slice is made.
        fill(unsafe {
            start.byte_sub(SHAPE_OFFSET).cast::<&Shape<'a>>().write(shape);
            (0..len).for_each(|i| start.add(i).write(Value::UNIT));
            std::slice::from_raw_parts_mut(start, len)
        });
        Value::pointing(tag, start, len)
    }
}
