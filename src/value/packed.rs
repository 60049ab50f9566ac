//! Values as bytes: the form of shuffle blocks, spills and object files.
//!
//! Object files store this encoding, so a code keeps its meaning for ever.

#![allow(unsafe_code, reason = "skips checking text that was checked on the way in")]

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Arena, Date, MAX_DEPTH, MAX_LEN, Shape, Tag, Timestamp, Value, ValueError, View, walk};

// Each value starts with one code byte. Numbers and lengths that follow are little-endian.
const UNIT: u8 = 0;
const FALSE: u8 = 1;
const TRUE: u8 = 2;
const INT32: u8 = 3;
const INT64: u8 = 4;
const FLOAT: u8 = 5;
const CHAR: u8 = 6;
const STR: u8 = 7;
const BLOB: u8 = 8;
const ARRAY: u8 = 9;
/// A map whose keys are in the block's table of shapes: a 16-bit position there, then the values.
const ROW: u8 = 10;
const MAP: u8 = 11;
const DICT: u8 = 12;
/// Days since 1970, in 32 bits.
const DATE: u8 = 13;
/// Seconds since 1970 in 64 bits, then nanoseconds in 32.
const TIMESTAMP: u8 = 14;
/// This code plus the length starts a short array.
const SHORT_ARRAY: u8 = 16;
/// This code plus the length starts a short text.
const SHORT_STR: u8 = 32;

/// Maps with other keys than the first this many kinds carry their own.
const MAX_SHAPES: usize = 64;

/// A list of values in one run of bytes.
#[derive(Clone, Default)]
pub struct Packed {
    bytes: Vec<u8>,
    shapes: Vec<&'static Shape<'static>>,
    len: usize,
}

impl Packed {
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a value, unless it is not plain data or is nested too deeply. A range becomes an array.
    #[inline]
    pub fn push(&mut self, value: Value) -> Result<(), ValueError> {
        let start = self.bytes.len();
        self.write(value, 0).inspect_err(|_| self.bytes.truncate(start))?;
        self.len += 1;
        Ok(())
    }

    /// Adds `[key, value]` without building it.
    #[inline]
    pub fn push_pair(&mut self, key: Value, value: Value) -> Result<(), ValueError> {
        let start = self.bytes.len();
        self.bytes.push(SHORT_ARRAY + 2);
        self.write(key, 1).and_then(|()| self.write(value, 1)).inspect_err(|_| self.bytes.truncate(start))?;
        self.len += 1;
        Ok(())
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The size of the encoded values.
    pub fn bytes(&self) -> usize {
        self.bytes.len()
    }

    /// The memory held.
    pub fn capacity(&self) -> usize {
        self.bytes.capacity()
    }

    pub fn reserve(&mut self, bytes: usize) {
        self.bytes.reserve_exact(bytes);
    }

    pub fn shrink_to_fit(&mut self) {
        self.bytes.shrink_to_fit();
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.shapes.clear();
        self.len = 0;
    }

    pub fn reader(&self) -> Reader<'_> {
        Reader { rest: &self.bytes, shapes: &self.shapes }
    }

    fn shape_keys(&self) -> Vec<Vec<&str>> {
        self.shapes.iter().map(|shape| shape.keys().iter().filter_map(|key| key.as_str()).collect()).collect()
    }

    /// The encoded values, and the rest that [`Packed::from_parts`] needs.
    pub fn parts(&self) -> (&[u8], impl Serialize) {
        (&self.bytes, (self.shape_keys(), self.len))
    }

    /// Unlike `deserialize`, this neither copies nor checks the values.
    ///
    /// # Safety
    /// `bytes` must be those that [`Packed::parts`] gave.
    pub unsafe fn from_parts(bytes: Vec<u8>, (shapes, len): (Vec<Vec<String>>, usize)) -> Self {
        Self { bytes, shapes: shapes.iter().map(|keys| Shape::shared(keys)).collect(), len }
    }

    #[inline]
    fn word(&mut self, code: u8, word: u32) {
        let [a, b, c, d] = word.to_le_bytes();
        self.bytes.extend_from_slice(&[code, a, b, c, d]);
    }

    /// Starts something that may be large.
    fn sized(&mut self, code: u8, len: usize) {
        walk::advance(len);
        self.word(code, len as u32);
    }

    #[inline]
    fn long(&mut self, code: u8, long: u64) {
        let [a, b, c, d, e, f, g, h] = long.to_le_bytes();
        self.bytes.extend_from_slice(&[code, a, b, c, d, e, f, g, h]);
    }

    #[inline(always)]
    fn write(&mut self, value: Value, depth: usize) -> Result<(), ValueError> {
        match value.view() {
            View::Int(n) if i32::try_from(n).is_ok() => self.word(INT32, n as u32),
            View::Int(n) => self.long(INT64, n as u64),
            View::Float(x) => self.long(FLOAT, x.to_bits()),
            View::Str(text) => {
                match u8::try_from(text.len() + usize::from(SHORT_STR)) {
                    Ok(code) => self.bytes.push(code),
                    Err(_) => self.sized(STR, text.len()),
                }
                self.bytes.extend_from_slice(text.as_bytes());
            }
            _ => return self.write_other(value, depth),
        }
        Ok(())
    }

    fn write_other(&mut self, value: Value, depth: usize) -> Result<(), ValueError> {
        if depth > MAX_DEPTH {
            return Err(ValueError::TooDeep);
        }
        let mut items: &[Value] = &[];
        match value.view() {
            View::Unit => self.bytes.push(UNIT),
            View::Bool(yes) => self.bytes.push(if yes { TRUE } else { FALSE }),
            View::Char(c) => self.word(CHAR, c as u32),
            View::Date(date) => self.word(DATE, date.days() as u32),
            View::Timestamp(time) => {
                self.long(TIMESTAMP, time.seconds() as u64);
                self.bytes.extend_from_slice(&time.nanos().to_le_bytes());
            }
            View::Blob(bytes) => {
                self.sized(BLOB, bytes.len());
                self.bytes.extend_from_slice(bytes);
            }
            View::Array(all) => {
                items = all;
                match u8::try_from(all.len() + usize::from(SHORT_ARRAY)) {
                    Ok(code) if code < SHORT_STR => self.bytes.push(code),
                    _ => self.sized(ARRAY, all.len()),
                }
            }
            View::Map(fields) | View::Dict(fields) => {
                let row = fields.as_row().filter(|_| value.tag() == Tag::Map);
                let Some((position, values)) = row.and_then(|(shape, all)| Some((self.shape_position(shape)?, all)))
                else {
                    self.sized(if value.tag() == Tag::Map { MAP } else { DICT }, fields.len());
                    return fields.keys().chain(fields.values()).try_for_each(|part| self.write(part, depth + 1));
                };
                self.bytes.extend_from_slice(&[ROW, position as u8, (position >> 8) as u8]);
                items = values;
            }
            View::Range(range) => {
                self.sized(ARRAY, Some(range.len()).filter(|len| *len <= MAX_LEN).ok_or(ValueError::TooLong)?);
                return range.iter().try_for_each(|n| self.write(Value::int(n), depth));
            }
            View::Closure(_) | View::Cell(_) | View::Foreign(_) => return Err(ValueError::NotPlain(value.described())),
            View::Int(_) | View::Float(_) | View::Str(_) => return self.write(value, depth),
        }
        walk::advance(size_of_val(items));
        for item in items {
            self.write(*item, depth + 1)?;
        }
        Ok(())
    }

    fn shape_position(&mut self, shape: &'static Shape<'static>) -> Option<usize> {
        self.shapes.iter().position(|known| std::ptr::eq(*known, shape)).or_else(|| {
            (self.shapes.len() < MAX_SHAPES).then(|| {
                self.shapes.push(shape);
                self.shapes.len() - 1
            })
        })
    }
}

/// Reads the values of a [`Packed`] in order. Text is borrowed, not copied.
#[derive(Clone)]
pub struct Reader<'p> {
    rest: &'p [u8],
    shapes: &'p [&'static Shape<'static>],
}

impl<'p> Reader<'p> {
    #[inline]
    pub fn next<'a>(&mut self, arena: &'a Arena) -> Option<Value<'a>>
    where
        'p: 'a,
    {
        self.read::<false>(arena, 0)
    }

    /// The next value's key and value, without building the pair. `None` at the end, or if it is no pair.
    #[inline]
    pub fn next_pair<'a>(&mut self, arena: &'a Arena) -> Option<(Value<'a>, Value<'a>)>
    where
        'p: 'a,
    {
        self.rest = self.rest.strip_prefix(&[SHORT_ARRAY + 2])?;
        Some((self.read::<false>(arena, 1)?, self.read::<false>(arena, 1)?))
    }

    pub fn is_done(&self) -> bool {
        self.rest.is_empty()
    }

    #[inline]
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (taken, rest) = self.rest.split_first_chunk()?;
        self.rest = rest;
        Some(*taken)
    }

    /// A count of things that each take a byte or more, so that damage cannot ask for much memory.
    fn count(&mut self) -> Option<usize> {
        Some(u32::from_le_bytes(self.take()?) as usize).filter(|count| *count <= self.rest.len())
    }

    #[inline]
    fn text<const CHECK: bool>(&mut self, len: usize) -> Option<Value<'p>> {
        let bytes = self.rest.split_off(..len)?;
        if CHECK && !bytes.is_ascii() {
            return simdutf8::basic::from_utf8(bytes).ok().map(Value::str);
        }
        // SAFETY: a `Packed` holds only text that `push` took from a `str`, or that passed with `CHECK`.
        Some(Value::str(unsafe { str::from_utf8_unchecked(bytes) }))
    }

    #[inline(always)]
    fn read<'a, const CHECK: bool>(&mut self, arena: &'a Arena, depth: usize) -> Option<Value<'a>>
    where
        'p: 'a,
    {
        match self.take::<1>()?[0] {
            INT32 => Some(Value::int(i32::from_le_bytes(self.take()?).into())),
            code @ SHORT_STR.. => self.text::<CHECK>(usize::from(code - SHORT_STR)),
            FLOAT => Some(Value::float(f64::from_le_bytes(self.take()?))),
            code => self.read_other::<CHECK>(code, arena, depth),
        }
    }

    fn read_other<'a, const CHECK: bool>(&mut self, code: u8, arena: &'a Arena, depth: usize) -> Option<Value<'a>>
    where
        'p: 'a,
    {
        if CHECK && depth > MAX_DEPTH {
            return None;
        }
        Some(match code {
            SHORT_ARRAY.. => Value::array(self.items::<CHECK>(usize::from(code - SHORT_ARRAY), arena, depth)?),
            UNIT => Value::UNIT,
            FALSE | TRUE => Value::bool(code == TRUE),
            INT64 => Value::int(i64::from_le_bytes(self.take()?)),
            CHAR => Value::char(char::from_u32(u32::from_le_bytes(self.take()?))?),
            DATE => Value::date(Date::from_days(i32::from_le_bytes(self.take()?).into())?),
            TIMESTAMP => {
                Value::timestamp(Timestamp::new(i64::from_le_bytes(self.take()?), u32::from_le_bytes(self.take()?))?)
            }
            ROW => {
                let shape = self.shapes.get(usize::from(u16::from_le_bytes(self.take()?)))?;
                let mut whole = None;
                let row = arena.fill_map(Tag::Map, shape, |slots| whole = self.fill::<CHECK>(slots, arena, depth));
                whole.and(Some(row))?
            }
            STR | BLOB | ARRAY | MAP | DICT => match (code, self.count()?) {
                (STR, len) => self.text::<CHECK>(len)?,
                (BLOB, len) => Value::blob(self.rest.split_off(..len)?),
                (ARRAY, len) => Value::array(self.items::<CHECK>(len, arena, depth)?),
                (_, len) => {
                    let keys = self.items::<CHECK>(len, arena, depth)?;
                    if code == MAP && keys.iter().any(|key| key.tag() != Tag::Str) {
                        return None;
                    }
                    let values = self.items::<CHECK>(len, arena, depth)?;
                    let entries: Vec<_> = keys.iter().copied().zip(values.iter().copied()).collect();
                    if code == MAP { arena.map(&entries) } else { arena.dict(&entries) }
                }
            },
            _ => return None,
        })
    }

    #[inline]
    fn items<'a, const CHECK: bool>(&mut self, len: usize, arena: &'a Arena, depth: usize) -> Option<&'a [Value<'a>]>
    where
        'p: 'a,
    {
        let slots = arena.filled(len, Value::UNIT);
        self.fill::<CHECK>(slots, arena, depth)?;
        Some(slots)
    }

    #[inline]
    fn fill<'a, const CHECK: bool>(&mut self, slots: &mut [Value<'a>], arena: &'a Arena, depth: usize) -> Option<()>
    where
        'p: 'a,
    {
        for slot in slots {
            *slot = self.read::<CHECK>(arena, depth + 1)?;
        }
        Some(())
    }
}

impl std::fmt::Debug for Packed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Packed({} values, {} bytes)", self.len, self.bytes.len())
    }
}

/// Stored as each shape's keys, then the bytes.
impl Serialize for Packed {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.shape_keys(), serde_bytes::Bytes::new(&self.bytes)).serialize(serializer)
    }
}

/// Checks every value, so that readers need not.
impl<'de> Deserialize<'de> for Packed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let damaged = || serde::de::Error::custom("the records are damaged");
        let (shapes, bytes) = <(Vec<Vec<String>>, serde_bytes::ByteBuf)>::deserialize(deserializer)?;
        let repeats = |keys: &Vec<String>| keys.iter().collect::<hashbrown::HashSet<_>>().len() < keys.len();
        if shapes.len() > MAX_SHAPES || shapes.iter().any(repeats) {
            return Err(damaged());
        }
        let shapes: Vec<_> = shapes.iter().map(|keys| Shape::shared(keys)).collect();
        let (mut arena, mut len) = (Arena::new(), 0);
        let mut reader = Reader { rest: &bytes, shapes: &shapes };
        while !reader.is_done() {
            reader.read::<true>(&arena, 0).ok_or_else(damaged)?;
            len += 1;
            if arena.filled_bytes() > 0 {
                arena.reset();
            }
        }
        Ok(Self { bytes: bytes.into_vec(), shapes, len })
    }
}
