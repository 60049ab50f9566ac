//! Finds the order of keys in memory: by their first words, then among ties by their next words, and so on.

use std::ops::Range;

use super::words::{Kind, Place};
use crate::executor::pipeline::Task;
use crate::executor::stream::{Flow, unsortable};
use crate::executor::warm::warm;
use crate::lang::closure::Origin;
use crate::storage::BATCH;
use crate::value::Value;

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
    task: &'s Task<'s>,
    keys: &'s [Value<'s>],
    /// All ones for a descending sort.
    flip: u128,
    origin: &'s Origin,
}

/// The keys' positions, in the order of a stable sort.
pub fn order(task: &Task, keys: &[Value], ascending: bool, origin: &Origin) -> Flow<Vec<Item>> {
    let sorter = Sorter { task, keys, flip: if ascending { 0 } else { u128::MAX }, origin };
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
        let Some(kind) =
            sorter.load(items, place, false)?.map_or_else(|| sorter.load(items, place, true), |k| Ok(Some(k)))?
        else {
            sorter.merge_sort(items, &mut Vec::new())?;
            continue;
        };
        sorter.sort_words(items)?;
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

impl Sorter<'_> {
    /// Gives each item its key's word at `place`, and their kind. `None` unless they are all of one.
    fn load(&self, items: &mut [Item], place: Place, as_floats: bool) -> Flow<Option<Kind>> {
        let (kind, _) = place.word(self.keys[items[0].position()], as_floats);
        for piece in items.chunks_mut(PIECE) {
            self.task.check_cancelled()?;
            for item in piece {
                let (found, word) = place.word(self.keys[item.position()], as_floats);
                if found != kind {
                    return Ok(None);
                }
                *item = Item::new(word ^ self.flip, item.position());
            }
        }
        Ok(kind.has_word().then_some(kind))
    }

    fn sort_words(&self, items: &mut [Item]) -> Flow {
        if items.len() <= PIECE {
            items.sort_unstable();
        } else if !items.is_sorted() {
            self.task.check_cancelled()?;
            let (low, _, high) = items.select_nth_unstable(items.len() / 2);
            self.sort_words(low)?;
            self.sort_words(high)?;
        }
        self.task.check_cancelled()
    }

    /// For keys without words. The standard sorts may panic when a comparison fails; this one stops.
    /// It compares all that end up as neighbours, so unlike keys are always found.
    fn merge_sort(&self, items: &mut [Item], spare: &mut Vec<Item>) -> Flow {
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
            self.task.check_cancelled()?;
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
    fn goes_after(&self, a: Item, b: Item) -> Flow<bool> {
        let order = self.keys[a.position()].compare(self.keys[b.position()]).map_err(|e| unsortable(self.origin, e))?;
        Ok(if self.flip == 0 { order.is_gt() } else { order.is_lt() })
    }
}
