//! Cutting text up and putting it together, which is much of what closures do.
//!
//! Most pieces are a few bytes long, where a call of `memchr`, `memcpy` or `memcmp` costs more than its work.

#![allow(unsafe_code, reason = "writes text straight into the arena")]

use std::fmt::Write;

use wide::u8x16;

use super::{Arena, MAX_LEN, Tag, Value, View};

/// Text up to this long is split with room set aside for a piece at every byte.
const SHORT_TEXT: usize = 512;
/// The most characters in an int.
const INT_CHARS: usize = 20;

/// # Safety
/// `to` must have room for `bytes`, apart from them.
#[inline(always)]
pub(super) unsafe fn copy_bytes(bytes: &[u8], to: *mut u8) {
    /// Copies the first and the last `N` bytes, which may overlap.
    #[inline(always)]
    unsafe fn ends<const N: usize>(bytes: &[u8], to: *mut u8) {
        for at in [0, bytes.len() - N] {
            // SAFETY: the caller has at least `N` bytes, and room for them all.
            unsafe { to.add(at).copy_from_nonoverlapping(bytes.as_ptr().add(at), N) };
        }
    }
    // SAFETY: each case stays within the length that it has tested.
    unsafe {
        match bytes.len() {
            0 => {}
            len @ 1..4 => [0, len / 2, len - 1].into_iter().for_each(|at| to.add(at).write(bytes[at])),
            4..8 => ends::<4>(bytes, to),
            8..=16 => ends::<8>(bytes, to),
            len => to.copy_from_nonoverlapping(bytes.as_ptr(), len),
        }
    }
}

#[inline(always)]
pub(super) fn same_bytes(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        (a.first_chunk::<N>() == b.first_chunk()) & (a.last_chunk::<N>() == b.last_chunk())
    }
    a.len() == b.len()
        && match a.len() {
            len @ 1..4 => (a[0] == b[0]) & (a[len / 2] == b[len / 2]) & (a[len - 1] == b[len - 1]),
            4..8 => ends::<4>(a, b),
            8..=16 => ends::<8>(a, b),
            _ => a == b,
        }
}

/// A bit for each of up to 64 bytes from `start` on that is `wanted`.
#[inline(always)]
fn positions(bytes: &[u8], start: usize, wanted: u8) -> u64 {
    let of = |block: [u8; 16]| u64::from(u8x16::from(block).simd_eq(u8x16::splat(wanted)).to_bitmask());
    let Some(last) = bytes.last_chunk() else {
        return bytes.iter().rev().fold(0, |mask, byte| mask << 1 | u64::from(*byte == wanted));
    };
    let (blocks, rest) = bytes[start..bytes.len().min(start + 64)].as_chunks();
    let mask = blocks.iter().enumerate().fold(0, |mask, (i, block)| mask | of(*block) << (16 * i));
    // The text's last block covers what is left over, and some bytes before it.
    mask | (of(*last) >> (16 - rest.len())).wrapping_shl(16 * blocks.len() as u32)
}

impl Arena {
    /// The pieces of `text` between occurrences of `separator`. They borrow from `text`.
    #[inline]
    pub fn split<'a>(&'a self, text: &'a str, separator: &str) -> Value<'a> {
        match separator.as_bytes() {
            [byte] if text.len() <= SHORT_TEXT => self.split_short(text, *byte),
            _ => self.split_long(text, separator),
        }
    }

    /// `separator` is a whole character, so the pieces are text.
    #[inline]
    fn split_short<'a>(&'a self, text: &'a str, separator: u8) -> Value<'a> {
        let room = (text.len() + 1) * size_of::<Value>();
        let (pieces, mut count, mut start) = (self.alloc(room).cast::<Value>(), 0, 0);
        let mut cut_at = |end: usize| {
            // SAFETY: there is room for a piece at each byte and one more, and `start..end` is within the text.
            unsafe { pieces.add(count).write(Value::str(text.get_unchecked(start..end))) };
            (count, start) = (count + 1, end + 1);
        };
        for stretch in (0..text.len()).step_by(64) {
            let mut found = positions(text.as_bytes(), stretch, separator);
            while found != 0 {
                cut_at(stretch + found.trailing_zeros() as usize);
                found &= found - 1;
            }
        }
        cut_at(text.len());
        // SAFETY: the pieces are the newest allocation, and no more of it is used.
        unsafe { self.give_back(pieces.add(count).addr()) };
        Value::pointing(Tag::Array, pieces, count)
    }

    fn split_long<'a>(&'a self, text: &'a str, separator: &str) -> Value<'a> {
        let mut start = 0;
        let piece = |end: usize| Value::str(&text[std::mem::replace(&mut start, end + separator.len())..end]);
        match separator.as_bytes() {
            [] => self.array(&[Value::str(text)]),
            bytes => self.collect(memchr::memmem::find_iter(text.as_bytes(), bytes).chain([text.len()]).map(piece)),
        }
    }

    /// The values as `print` shows them, with `separator` between. `None` if the text would be too long.
    pub fn joined<'a>(&'a self, values: &[Value], separator: &str) -> Option<Value<'a>> {
        let mut bytes = separator.len().saturating_mul(values.len());
        for value in values {
            bytes = bytes.saturating_add(match value.tag() {
                Tag::Str => value.raw_len(),
                Tag::Int | Tag::Char => INT_CHARS,
                _ => return self.joined(self.as_texts(values)?, separator),
            });
        }
        if bytes > MAX_LEN {
            return None;
        }
        let (start, mut len, mut digits) = (self.alloc(bytes), 0, itoa::Buffer::new());
        let mut add = |text: &str| {
            // SAFETY: the room was counted above.
            unsafe { copy_bytes(text.as_bytes(), start.add(len)) };
            len += text.len();
        };
        for (i, value) in values.iter().enumerate() {
            if i > 0 && !separator.is_empty() {
                add(separator);
            }
            match value.view() {
                View::Str(text) => add(text),
                View::Char(c) => add(c.encode_utf8(&mut [0; 4])),
                _ => add(digits.format(value.as_int().unwrap_or_default())),
            }
        }
        // SAFETY: the text is the newest allocation, and no more of it is used.
        unsafe { self.give_back(start.addr() + len) };
        Some(Value::pointing(Tag::Str, start, len))
    }

    /// The same values, with text in place of each that is not text, a char or an int.
    fn as_texts<'a>(&'a self, values: &[Value<'a>]) -> Option<&'a [Value<'a>]> {
        let (texts, mut buffer) = (self.slice(values), smallvec::SmallVec::<[u8; 64]>::new());
        for value in texts.iter_mut().filter(|value| !matches!(value.tag(), Tag::Str | Tag::Int | Tag::Char)) {
            buffer.clear();
            write!(Bytes(&mut buffer), "{value}").ok()?;
            *value = self.str(str::from_utf8(&buffer).ok()?);
        }
        Some(texts)
    }
}

/// Takes formatted text, up to the most that a value can hold.
struct Bytes<'b>(&'b mut smallvec::SmallVec<[u8; 64]>);

impl Write for Bytes<'_> {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.extend_from_slice(text.as_bytes());
        if self.0.len() > MAX_LEN { Err(std::fmt::Error) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn splitting_and_joining_agree_with_the_standard_library(text in "[ab,é]{0,40}|[a,]{60,70}|[ab,]{120,600}", separator in ",|é|a,") {
            let arena = Arena::new();
            let pieces = arena.split(&text, &separator).as_array().unwrap();
            prop_assert!(pieces.iter().map(|piece| piece.as_str().unwrap()).eq(text.split(&separator)));
            prop_assert_eq!(arena.joined(pieces, &separator).unwrap().as_str(), Some(text.as_str()));
        }

        #[test]
        fn short_texts_compare_and_copy_by_every_byte(text in "[ab]{1,20}", at in 0..20usize) {
            let mut other = text.clone().into_bytes();
            prop_assert!(same_bytes(Arena::new().str(&text).as_str().unwrap().as_bytes(), &other));
            other[at % text.len()] = b'c';
            prop_assert!(!same_bytes(text.as_bytes(), &other));
        }
    }
}
