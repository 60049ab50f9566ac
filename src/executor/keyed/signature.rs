//! A key in twelve bytes, so that a table can hold it in its entry.

use crate::value::{Tag, Value, View, exact_int};

/// The longest text that a signature holds whole.
const INLINE_TEXT: usize = 11;

// The low byte of `Signature::rest`. Zero marks a free entry.
const HASHED: u32 = 1;
const SCALAR: u32 = 2;
const SHORT_TEXT: u32 = 16;

/// The key itself if it is a number or short text, or else its hash.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Signature {
    pub word: u64,
    pub rest: u32,
}

impl Signature {
    #[inline(always)]
    pub fn of(key: Value) -> Self {
        Self::of_plain(key).unwrap_or_else(|| Self::of_other(key))
    }

    #[inline(always)]
    fn of_plain(key: Value) -> Option<Self> {
        match key.as_int() {
            Some(n) => Some(Self::int(n)),
            None => key.as_str().filter(|text| text.len() <= INLINE_TEXT).map(|text| Self::short_text(text.as_bytes())),
        }
    }

    fn of_other(key: Value) -> Self {
        let hashed = |word| Self { word, rest: HASHED };
        match key.view() {
            View::Float(x) if let Some(n) = exact_int(x) => Self::int(n),
            View::Float(x) if !x.is_nan() => Self::scalar(Tag::Float, x.to_bits()),
            View::Bool(_) | View::Char(_) | View::Date(_) => Self::scalar(key.tag(), key.words().1),
            View::Array(items) => hashed(items.iter().fold(items.len() as u64, |hash, item| {
                let item = match Self::of_plain(*item) {
                    Some(plain) => plain,
                    None if item.tag() == Tag::Array => hashed(item.key_hash()),
                    None => Self::of_other(*item),
                };
                Self { word: item.word ^ hash, ..item }.hash()
            })),
            _ => hashed(key.key_hash()),
        }
    }

    #[inline(always)]
    pub fn int(n: i64) -> Self {
        Self::scalar(Tag::Int, n as u64)
    }

    /// The int that the key equals, if any.
    #[inline(always)]
    pub fn as_int(self) -> Option<i64> {
        (self.rest == Self::int(0).rest).then_some(self.word as i64)
    }

    /// Whether only equal keys have this signature.
    #[inline(always)]
    pub fn is_exact(self) -> bool {
        self.rest != HASHED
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
    pub fn hash(self) -> u64 {
        let product = u128::from(self.word ^ 0x243f_6a88_85a3_08d3)
            * u128::from(u64::from(self.rest) << 8 ^ 0x9e37_79b9_7f4a_7c15);
        (product as u64 ^ (product >> 64) as u64).wrapping_mul(0xd134_2543_de82_ef95)
    }
}

/// `a == b`, with no call for the arrays of ints and short texts that most long keys are.
#[inline]
pub fn same_key(a: Value, b: Value) -> bool {
    let (Some(a), Some(b)) = (a.as_array(), b.as_array()) else { return a == b };
    let same = |(a, b): (&Value, &Value)| match (Signature::of_plain(*a), Signature::of_plain(*b)) {
        (Some(a), Some(b)) => a == b,
        _ => a == b,
    };
    a.len() == b.len() && a.iter().zip(b).all(same)
}
