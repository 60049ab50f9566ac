//! Numbers keys in the order they first appear.

use std::hint::black_box;

use crate::value::{Rows, Tag, Value, View, exact_int};

/// The longest text that an entry holds whole.
const INLINE_TEXT: usize = 11;
/// Tables of up to this many entries stay in the processor's cache, and are kept sparse to spare it guesses.
const SMALL: usize = 1 << 14;

// The low byte of `Signature::rest`. Zero marks a free entry.
const HASHED: u32 = 1;
const SCALAR: u32 = 2;
const SHORT_TEXT: u32 = 16;

/// Twelve bytes that stand for a key: the key itself if it is a number or short text, or else its hash.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Signature {
    word: u64,
    rest: u32,
}

impl Signature {
    #[inline(always)]
    fn of(key: Value) -> Self {
        match key.view() {
            View::Int(n) => Self::scalar(Tag::Int, n as u64),
            View::Str(text) if text.len() <= INLINE_TEXT => Self::short_text(text.as_bytes()),
            View::Float(x) if let Some(n) = exact_int(x) => Self::scalar(Tag::Int, n as u64),
            View::Float(x) if !x.is_nan() => Self::scalar(Tag::Float, x.to_bits()),
            View::Bool(_) | View::Char(_) => Self::scalar(key.tag(), key.words().1),
            _ => Self { word: key.key_hash(), rest: HASHED },
        }
    }

    #[inline(always)]
    fn scalar(tag: Tag, word: u64) -> Self {
        Self { word, rest: SCALAR + tag as u32 }
    }

    /// Overlapping loads cover every byte without a loop; the length tells which bytes repeat.
    #[inline(always)]
    fn short_text(bytes: &[u8]) -> Self {
        let len = bytes.len();
        let kind = SHORT_TEXT + len as u32;
        let four = |at: usize| bytes[at..].first_chunk().map_or(0, |four| u32::from_le_bytes(*four));
        if len >= 4 {
            let word = u64::from(four(0)) | u64::from(four(4.min(len - 4))) << 32;
            Self { word, rest: four(len - 4) & !0xff | kind }
        } else if let [first, ..] = bytes {
            Self { word: u32::from_le_bytes([*first, bytes[len / 2], bytes[len - 1], 0]).into(), rest: kind }
        } else {
            Self { word: 0, rest: kind }
        }
    }

    /// A hash whose top bits are good.
    #[inline(always)]
    fn hash(self) -> u64 {
        let product = u128::from(self.word ^ 0x243f_6a88_85a3_08d3)
            * u128::from(u64::from(self.rest) << 8 ^ 0x9e37_79b9_7f4a_7c15);
        (product as u64 ^ (product >> 64) as u64).wrapping_mul(0xd134_2543_de82_ef95)
    }
}

#[derive(Clone, Copy, Default)]
struct Entry {
    word: u64,
    rest: u32,
    id: u32,
}

impl Entry {
    fn signature(self) -> Signature {
        Signature { word: self.word, rest: self.rest }
    }
}

/// An open-addressing table from key to number, in which a lookup reads one cache line.
pub struct KeyTable {
    entries: Vec<Entry>,
    keys: Rows,
    /// The current batch's signatures, each with the entry where its search starts.
    batch: Vec<(Signature, usize)>,
}

impl KeyTable {
    pub fn new() -> Self {
        Self { entries: Vec::new(), keys: Rows::new(), batch: Vec::new() }
    }

    /// The keys, by number.
    pub fn keys(&self) -> &[Value<'_>] {
        self.keys.as_slice()
    }

    pub fn into_keys(self) -> Rows {
        self.keys
    }

    pub fn len(&self) -> usize {
        self.keys.len()
    }

    pub fn bytes(&self) -> usize {
        self.keys.bytes() + size_of_val(self.entries.as_slice())
    }

    /// Each pair's value with its key's number, or else the first record that is not a pair.
    pub fn number<'v>(&mut self, records: &[Value<'v>]) -> Result<Vec<(u32, Value<'v>)>, Value<'v>> {
        self.reserve(records.len());
        let Self { entries, keys, batch } = self;
        let (shift, mask) = (64 - entries.len().ilog2(), entries.len() - 1);
        let mut numbered = vec![(0, Value::UNIT); records.len()];
        batch.resize(records.len(), Default::default());
        for ((record, start), (_, slot)) in records.iter().zip(batch.iter_mut()).zip(&mut numbered) {
            let (key, value) = record.as_pair().ok_or(*record)?;
            let signature = Signature::of(key);
            *start = (signature, (signature.hash() >> shift) as usize);
            *slot = value;
        }
        if entries.len() > SMALL {
            // Loads that depend on nothing overlap their cache misses, which the searches below could not.
            black_box(batch.iter().fold(0, |sum, (_, at)| sum ^ entries[*at & mask].id));
        }
        for ((record, &(signature, mut at)), (id, _)) in records.iter().zip(&*batch).zip(&mut numbered) {
            let key = || record.as_pair().map_or(Value::UNIT, |(key, _)| key);
            *id = loop {
                let entry = &mut entries[at & mask];
                if entry.signature() == signature
                    && (signature.rest != HASHED || keys.as_slice()[entry.id as usize] == key())
                {
                    break entry.id;
                }
                if entry.rest == 0 {
                    *entry = Entry { word: signature.word, rest: signature.rest, id: keys.len() as u32 };
                    keys.push(key());
                    break entry.id;
                }
                at += 1;
            };
        }
        Ok(numbered)
    }

    /// Makes room for `more` new keys.
    #[inline]
    fn reserve(&mut self, more: usize) {
        let sparseness = if self.entries.len() < SMALL { 4 } else { 2 };
        let needed = (self.len() * sparseness + more * 2).max(2);
        if needed > self.entries.len() {
            self.rebuild(needed.next_power_of_two());
        }
    }

    /// The top bits of a hash choose its entry, so this reads and writes memory in order.
    fn rebuild(&mut self, len: usize) {
        let shift = 64 - len.ilog2();
        for entry in std::mem::replace(&mut self.entries, vec![Entry::default(); len]) {
            if entry.rest != 0 {
                let mut at = (entry.signature().hash() >> shift) as usize;
                while self.entries[at].rest != 0 {
                    at = (at + 1) & (len - 1);
                }
                self.entries[at] = entry;
            }
        }
    }
}
