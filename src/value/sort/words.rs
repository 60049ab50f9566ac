//! A key as a series of 96-bit words that sort as the key does, so that most comparisons are of two integers.

use std::cmp::Ordering;

use crate::value::{Timestamp, Value, ValueError, View, exact_int, float_word};

/// A word holds this many bytes of text, and then how many there are from its start on, up to one more.
const TEXT_BYTES: usize = 11;

/// Which of a key's words: for an array of which item, for an array in that of which again, and for text from which byte.
#[derive(Clone, Copy, Default)]
pub struct Place {
    item: usize,
    inner: usize,
    byte: usize,
}

/// What a word was made from. Only words of one kind can be compared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Kind {
    /// How many arrays the source lies in.
    depth: u8,
    source: Source,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Int,
    Float,
    Text,
    Bool,
    Char,
    /// A date or a timestamp.
    Time,
    /// The array has no more items.
    End,
    /// Something that has no word, such as a blob or a third level of arrays.
    Other,
}

impl Kind {
    pub fn has_word(self) -> bool {
        self.source != Source::Other
    }
}

impl Place {
    /// The key's word here. With `as_floats`, an int that a float holds exactly gets that float's.
    #[inline(always)]
    pub fn word(self, key: Value, as_floats: bool) -> (Kind, u128) {
        let items = key.as_array();
        let item = items.unwrap_or(std::slice::from_ref(&key)).get(self.item);
        let (depth, item) = match item.and_then(|item| item.as_array()) {
            Some(inner) => (2, inner.get(self.inner)),
            None => (u8::from(items.is_some()), item),
        };
        let (source, word) = match item.map(|item| item.view()) {
            Some(View::Int(n)) if as_floats && exact_int(n as f64) == Some(n) => {
                (Source::Float, float_word(n as f64).into())
            }
            Some(View::Int(n)) => (Source::Int, (n as u64 ^ 1 << 63).into()),
            Some(View::Str(text)) => (Source::Text, text_word(text.as_bytes().get(self.byte..).unwrap_or_default())),
            Some(View::Float(x)) => (Source::Float, float_word(x).into()),
            Some(View::Bool(yes)) => (Source::Bool, yes.into()),
            Some(View::Char(c)) => (Source::Char, c.into()),
            Some(View::Date(date)) => (Source::Time, time_word(date.start())),
            Some(View::Timestamp(time)) => (Source::Time, time_word(time)),
            Some(_) => (Source::Other, 0),
            None => (Source::End, 0),
        };
        (Kind { depth, source }, word)
    }

    /// Where keys that all have `word` here may next differ. `None` if they are equal.
    pub fn after(self, kind: Kind, word: u128) -> Option<Self> {
        match (kind.depth, kind.source) {
            (_, Source::Text) if usize::from(word as u8) > TEXT_BYTES => {
                Some(Self { byte: self.byte + TEXT_BYTES, ..self })
            }
            (0, _) | (1, Source::End) => None,
            (1, _) | (_, Source::End) => Some(Self { item: self.item + 1, inner: 0, byte: 0 }),
            _ => Some(Self { inner: self.inner + 1, byte: 0, ..self }),
        }
    }
}

#[inline]
fn time_word(time: Timestamp) -> u128 {
    u128::from(time.seconds() as u64 ^ 1 << 63) << 32 | u128::from(time.nanos())
}

#[inline]
fn text_word(bytes: &[u8]) -> u128 {
    let len = bytes.len().min(TEXT_BYTES + 1);
    // Overlapping loads cover any length from four up without a loop.
    let four = |at: usize| u128::from(bytes[at..].first_chunk().map_or(0, |b| u32::from_be_bytes(*b))) << (64 - 8 * at);
    let text = match len {
        12 => four(0) | four(4) | four(8) & !0xff,
        4.. => four(0) | four(4.min(len - 4)) | four(len - 4),
        _ => bytes.iter().zip([88, 80, 72]).fold(0, |word, (byte, shift)| word | u128::from(*byte) << shift),
    };
    text | len as u128
}

/// A key with its first word.
#[derive(Clone, Copy)]
pub struct Ranked<'a> {
    key: Value<'a>,
    kind: Kind,
    word: u128,
}

impl<'a> Ranked<'a> {
    #[inline]
    pub fn new(key: Value<'a>) -> Self {
        let (kind, word) = Place::default().word(key, false);
        Self { key, kind, word }
    }

    #[inline]
    pub fn compare(&self, other: &Ranked) -> Result<Ordering, ValueError> {
        if self.kind == other.kind && self.word != other.word {
            Ok(self.word.cmp(&other.word))
        } else {
            self.key.compare(other.key)
        }
    }
}

/// As much of a key's first word as fits a register, so that a search needs no branches.
#[inline(always)]
fn short_word(key: Value) -> (Kind, u64) {
    let (kind, word) = Place::default().word(key, false);
    (kind, if matches!(kind.source, Source::Text | Source::Time) { word >> 32 } else { word } as u64)
}

/// Sorted keys, among which others are placed.
pub struct Bounds<'a> {
    keys: &'a [Value<'a>],
    /// The kind of the keys' first words, if they are all of one.
    kind: Option<Kind>,
    words: Vec<u64>,
}

impl<'a> Bounds<'a> {
    pub fn new(keys: &'a [Value<'a>]) -> Self {
        let (kinds, words): (Vec<_>, Vec<_>) = keys.iter().copied().map(short_word).unzip();
        Self { keys, kind: kinds.first().copied().filter(|first| kinds.iter().all(|kind| kind == first)), words }
    }

    pub(crate) fn len(&self) -> usize {
        self.keys.len()
    }

    /// How many of them are less than `key`.
    #[inline]
    pub fn count_below(&self, key: Value) -> Result<usize, ValueError> {
        let (kind, word) = short_word(key);
        let (mut low, mut high) = (0, self.keys.len());
        if self.kind == Some(kind) {
            low = self.words.partition_point(|bound| *bound < word);
            if self.words.get(low) != Some(&word) {
                return Ok(low);
            }
            high = low + self.words[low..].partition_point(|bound| *bound == word);
        }
        while low < high {
            let middle = low.midpoint(high);
            (low, high) = if self.keys[middle].compare(key)?.is_lt() { (middle + 1, high) } else { (low, middle) };
        }
        Ok(low)
    }
}
