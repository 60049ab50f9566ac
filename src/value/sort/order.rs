//! Finds the order of keys in memory: by their first words, then among ties by their next words, and so on.

use std::ops::Range;

use super::words::{Kind, Place};
use crate::value::walk::stop_if_cancelled;
use crate::value::{Value, ValueError, advance, warm};

/// How many keys are brought into the cache together.
const BATCH: usize = 256;

/// More items than this are sorted in pieces, so that a cancellation is soon seen.
const PIECE: usize = 1 << 20;

/// The keys of a range of no more than this many items stay in the processor's cache once they have been read.
const CACHED: usize = 1 << 12;

/// A key's word above its position. No two are equal, so any sort of them is stable.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Item(u128);

impl Item {
    #[inline]
    fn new(word: u128, position: usize) -> Self {
        Self(word << 32 | position as u128)
    }

    #[inline]
    fn word(self) -> u128 {
        self.0 >> 32
    }

    #[inline]
    pub fn position(self) -> usize {
        self.0 as u32 as usize
    }
}

struct Sorter<'s> {
    keys: &'s [Value<'s>],
    /// All ones for a descending sort.
    flip: u128,
}

/// The keys' positions, in the order of a stable sort. Like a walk, it unwinds if it is cancelled.
pub fn order(keys: &[Value], ascending: bool) -> Result<Vec<Item>, ValueError> {
    let sorter = Sorter { keys, flip: if ascending { 0 } else { u128::MAX } };
    let mut items: Vec<_> = (0..keys.len()).map(|position| Item::new(0, position)).collect();
    let mut tied: Vec<(Range<usize>, Place)> =
        Vec::from_iter((keys.len() > 1).then(|| (0..keys.len(), Place::default())));
    // The ranges below this point in `tied` have keys that lie all over memory, and are not in the cache.
    let mut cold = 0;
    while let Some((range, place)) = tied.pop() {
        if tied.len() < cold {
            cold = tied.len();
            let first_keys = |range: &Range<usize>| items[range.clone()].iter().take(BATCH).map(|i| keys[i.position()]);
            let mut soon: Vec<_> = first_keys(&range).collect();
            while soon.len() < BATCH && cold > 0 {
                cold -= 1;
                soon.extend(first_keys(&tied[cold].0));
            }
            warm(soon.into_iter());
        }
        let (mut start, items) = (range.start, &mut items[range]);
        let Some(kind) = sorter.load(items, place, false).or_else(|| sorter.load(items, place, true)) else {
            sorter.merge_sort(items, &mut Vec::new())?;
            continue;
        };
        sort_in_pieces(items);
        for same in items.chunk_by(|a, b| a.word() == b.word()) {
            if same.len() > 1
                && let Some(next) = place.after(kind, same[0].word() ^ sorter.flip)
            {
                tied.push((start..start + same.len(), next));
            }
            start += same.len();
        }
        if items.len() > CACHED {
            cold = tied.len();
        }
    }
    Ok(items)
}

/// An unstable sort, which unwinds between two pieces if it is cancelled.
pub fn sort_in_pieces<T: Ord>(items: &mut [T]) {
    if items.len() <= PIECE {
        items.sort_unstable();
    } else if !items.is_sorted() {
        stop_if_cancelled();
        let (low, _, high) = items.select_nth_unstable(items.len() / 2);
        sort_in_pieces(low);
        sort_in_pieces(high);
    }
}

impl Sorter<'_> {
    /// Gives each item its key's word at `place`, and their kind. `None` unless they are all of one.
    fn load(&self, items: &mut [Item], place: Place, as_floats: bool) -> Option<Kind> {
        let (kind, _) = place.word(self.keys[items[0].position()], as_floats);
        for piece in items.chunks_mut(PIECE) {
            advance(size_of_val(piece));
            for item in piece {
                let (found, word) = place.word(self.keys[item.position()], as_floats);
                if found != kind {
                    return None;
                }
                *item = Item::new(word ^ self.flip, item.position());
            }
        }
        kind.has_word().then_some(kind)
    }

    /// For keys without words. The standard sorts may panic when a comparison fails; this one stops.
    /// It compares all that end up as neighbours, so unlike keys are always found.
    fn merge_sort(&self, items: &mut [Item], spare: &mut Vec<Item>) -> Result<(), ValueError> {
        if items.len() < 2 {
            return Ok(());
        }
        let middle = items.len() / 2;
        self.merge_sort(&mut items[..middle], spare)?;
        self.merge_sort(&mut items[middle..], spare)?;
        spare.clear();
        spare.extend_from_slice(&items[..middle]);
        let (mut left, mut right) = (0, middle);
        while left < middle {
            advance(size_of::<Item>());
            let place = left + right - middle;
            if right < items.len() && self.goes_after(spare[left], items[right])? {
                items[place] = items[right];
                right += 1;
            } else {
                items[place] = spare[left];
                left += 1;
            }
        }
        Ok(())
    }

    #[inline]
    fn goes_after(&self, a: Item, b: Item) -> Result<bool, ValueError> {
        let order = self.keys[a.position()].compare(self.keys[b.position()])?;
        Ok(if self.flip == 0 { order.is_gt() } else { order.is_lt() })
    }
}
