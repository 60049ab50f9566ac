//! Positions in text, which scripts count in characters. A walk along a long text must not count from its start each time.

use std::cell::Cell;

use super::Arena;

/// Shorter text is counted afresh.
const LONG: usize = 128;

/// A number of characters from the start of a text, and the number of bytes that they take.
type Prefix = (usize, usize);

/// What is known of the text that starts at one address.
#[derive(Clone, Copy, Default)]
struct Known {
    address: usize,
    /// This many bytes are ASCII.
    ascii: usize,
    /// Where the last search ended.
    cursor: Prefix,
    /// The longest text that was counted.
    counted: Prefix,
}

/// The long texts that were used last, latest first. It must be cleared before an address may hold other text.
#[derive(Default)]
pub(super) struct CharCache(Cell<Option<Box<[Known; 4]>>>);

impl CharCache {
    #[inline]
    pub fn clear(&self) {
        self.0.take();
    }

    fn with<T>(&self, text: &str, work: impl FnOnce(&mut Known) -> T) -> T {
        let (mut all, address) = (self.0.take().unwrap_or_default(), text.as_ptr().addr());
        let found = all.iter().position(|known| known.address == address);
        if found != Some(0) {
            all[..=found.unwrap_or(3)].rotate_right(1);
        }
        if found.is_none() {
            all[0] = Known { address, ..Known::default() };
        }
        let result = work(&mut all[0]);
        self.0.set(Some(all));
        result
    }
}

#[inline]
fn count(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.chars().count() }
}

/// Where character `position` starts, or else the end.
#[inline]
fn seek(text: &str, position: usize) -> usize {
    let reach = position.min(text.len());
    if text.as_bytes()[..reach].is_ascii() {
        return reach;
    }
    text.char_indices().nth(position).map_or(text.len(), |(at, _)| at)
}

impl Arena {
    /// The number of characters in a text that is one of this arena's values.
    #[inline]
    pub(crate) fn char_count(&self, text: &str) -> usize {
        if text.len() < LONG {
            return count(text);
        }
        self.chars.with(text, |known| {
            let (chars, rest) = text.get(known.counted.1..).map_or((0, text), |rest| (known.counted.0, rest));
            known.counted = (chars + count(rest), text.len());
            known.counted.0
        })
    }

    /// The byte at which character `position` starts, or else the text's length.
    #[inline]
    pub(crate) fn char_offset(&self, text: &str, position: usize) -> usize {
        if position >= text.len() {
            return text.len();
        }
        if position < LONG {
            return seek(text, position);
        }
        self.chars.with(text, |known| {
            // A mixed text has nearly always shown so by its first bytes past the known ones.
            if position <= known.ascii
                || (known.cursor.0 == known.cursor.1 && text.as_bytes()[known.ascii..position].is_ascii())
            {
                known.ascii = known.ascii.max(position);
                return position;
            }
            let (chars, bytes) = Some(known.cursor).filter(|(_, at)| text.is_char_boundary(*at)).unwrap_or_default();
            let offset = match position.checked_sub(chars) {
                Some(ahead) => bytes + seek(&text[bytes..], ahead),
                None => text[..bytes].char_indices().nth_back(chars - position - 1).map_or(0, |(at, _)| at),
            };
            if offset < text.len() {
                known.cursor = (position, offset);
            }
            offset
        })
    }

    /// Forgets what is known of texts, since those that values borrow from elsewhere may have been replaced.
    #[inline]
    pub(crate) fn forget_texts(&self) {
        self.chars.clear();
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
        fn remembered_positions_are_those_of_a_fresh_count(text in "a{0,300}[aé日]{0,300}", asked in prop::collection::vec((0..700usize, 0..700usize), 30)) {
            let arena = Arena::new();
            for (len, position) in asked {
                let text = &text[..text.floor_char_boundary(len * 2)];
                prop_assert_eq!(arena.char_offset(text, position), text.char_indices().nth(position).map_or(text.len(), |(at, _)| at));
                prop_assert_eq!(arena.char_count(text), text.chars().count());
            }
        }
    }
}
