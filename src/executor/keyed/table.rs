//! Numbers keys in the order they first appear.

use std::hint::select_unpredictable;

use super::dense::{Dense, NONE};
use super::signature::{Signature, same_key};
use crate::value::warm;
use crate::value::{Rows, Value};

/// Tables of up to this many entries stay in the processor's cache, and are kept sparse so that few keys collide.
const SMALL: usize = 1 << 14;

#[derive(Clone, Copy, Default)]
struct Entry {
    word: u64,
    rest: u32,
    id: u32,
}

impl Entry {
    #[inline(always)]
    fn new(signature: Signature, id: u32) -> Self {
        Self { word: signature.word, rest: signature.rest, id }
    }

    #[inline(always)]
    fn signature(self) -> Signature {
        Signature { word: self.word, rest: self.rest }
    }

    #[inline(always)]
    fn is_free(self) -> bool {
        self.rest == 0
    }
}

/// A table from key to number, in which most lookups read one cache line.
pub struct KeyTable {
    keys: Rows,
    dense: Dense,
    /// Open addressing, for the keys that `dense` has no place for.
    entries: Vec<Entry>,
    filled: usize,
    /// The number of keys at which the range of `dense` is next chosen.
    next_review: usize,
    /// The current batch's signatures. In place of a number, each has the entry where its search starts.
    searches: Vec<Entry>,
    /// The positions in the batch of the keys that the first passes missed.
    unfound: Vec<u32>,
}

impl KeyTable {
    pub fn new() -> Self {
        let (keys, dense, entries, searches, unfound) = Default::default();
        Self { keys, dense, entries, filled: 0, next_review: 64, searches, unfound }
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
        self.keys.bytes() + size_of_val(self.entries.as_slice()) + self.dense.bytes()
    }

    /// Each pair's value with its key's number, or else the first record that is not a pair.
    ///
    /// The first passes find most keys. They neither branch on what they load nor use it to place a store, so their
    /// cache misses overlap.
    pub fn number<'v>(&mut self, records: &[Value<'v>]) -> Result<Vec<(u32, Value<'v>)>, Value<'v>> {
        self.reserve(records.len());
        let shift = 64 - self.entries.len().ilog2();
        let mut numbered = vec![(NONE, Value::UNIT); records.len()];
        let mut all_exact = true;
        for ((record, numbered), search) in records.iter().zip(&mut numbered).zip(&mut self.searches) {
            let (key, value) = record.as_pair().ok_or(*record)?;
            let signature = Signature::of(key);
            all_exact &= signature.is_exact();
            let (id, start) = match self.dense.place(signature) {
                Some(id) => (*id, 0),
                None => (NONE, (signature.hash() >> shift) as u32),
            };
            (*numbered, *search) = ((id, value), Entry::new(signature, start));
        }
        if self.filled > 0 {
            for ((id, _), search) in numbered.iter_mut().zip(&self.searches) {
                let entry = self.entries[search.id as usize];
                *id = select_unpredictable((entry.word == search.word) & (entry.rest == search.rest), entry.id, *id);
            }
        }
        if !all_exact {
            self.confirm(records, &mut numbered);
        }
        let mut unfound = 0;
        for (position, (id, _)) in numbered.iter().enumerate() {
            self.unfound[unfound] = position as u32;
            unfound += usize::from(*id == NONE);
        }
        for at in 0..unfound {
            let position = self.unfound[at] as usize;
            numbered[position].0 = self.find_or_add(key_of(records[position]), self.searches[position]);
        }
        Ok(numbered)
    }

    /// Takes back the numbers that were found by a hash that another key shares.
    fn confirm(&self, records: &[Value], numbered: &mut [(u32, Value)]) {
        let keys = self.keys.as_slice();
        if keys.len() > SMALL / 4 {
            warm(numbered.iter().filter_map(|(id, _)| keys.get(*id as usize).copied()));
        }
        for (record, (id, _)) in records.iter().zip(numbered) {
            if keys.get(*id as usize).is_some_and(|key| !same_key(*key, key_of(*record))) {
                *id = NONE;
            }
        }
    }

    #[inline]
    fn find_or_add(&mut self, key: Value, search: Entry) -> u32 {
        let (signature, next_id) = (search.signature(), self.keys.len() as u32);
        let (mut at, mask) = (search.id as usize, self.entries.len() - 1);
        let id = match self.dense.place(signature) {
            Some(id) => {
                *id = next_id.min(*id);
                *id
            }
            None => loop {
                let entry = &mut self.entries[at & mask];
                if entry.is_free() {
                    *entry = Entry::new(signature, next_id);
                    self.filled += 1;
                    break next_id;
                }
                if entry.signature() == signature
                    && (signature.is_exact() || same_key(self.keys.as_slice()[entry.id as usize], key))
                {
                    break entry.id;
                }
                at += 1;
            },
        };
        if id == next_id {
            self.keys.push(key);
        }
        id
    }

    /// Makes room for `more` new keys.
    #[inline]
    fn reserve(&mut self, more: usize) {
        if self.len() >= self.next_review {
            self.next_review = self.len() * 2;
            self.review_ints();
        }
        let needed = (self.filled * if self.entries.len() < SMALL { 4 } else { 2 } + more * 2).max(2);
        if needed > self.entries.len() {
            self.rebuild(needed.next_power_of_two());
        }
        if self.searches.len() < more {
            self.searches.resize(more, Entry::default());
            self.unfound.resize(more, 0);
        }
    }

    /// Widens `dense` to all the ints so far, if they lie close enough together.
    fn review_ints(&mut self) {
        if self.filled == 0 {
            return;
        }
        let Some(wider) = Dense::covering(self.keys().iter().filter_map(|key| key.as_int())) else { return };
        let listed = std::mem::replace(&mut self.dense, wider).into_listed();
        let listed = listed.map(|(key, id)| Entry::new(Signature::int(key), id));
        let mut others = Vec::new();
        for entry in std::mem::take(&mut self.entries).into_iter().filter(|entry| !entry.is_free()).chain(listed) {
            match self.dense.place(entry.signature()) {
                Some(id) => *id = entry.id,
                None => others.push(entry),
            }
        }
        self.filled = others.len();
        self.entries = others;
        self.rebuild((self.filled * 2 + 2).next_power_of_two());
    }

    /// The top bits of a hash choose its entry, so this reads and writes memory in order.
    fn rebuild(&mut self, len: usize) {
        let shift = 64 - len.ilog2();
        for entry in std::mem::replace(&mut self.entries, vec![Entry::default(); len]) {
            if !entry.is_free() {
                let mut at = (entry.signature().hash() >> shift) as usize;
                while !self.entries[at].is_free() {
                    at = (at + 1) & (len - 1);
                }
                self.entries[at] = entry;
            }
        }
    }
}

#[inline]
fn key_of(record: Value) -> Value {
    record.as_pair().map_or(Value::UNIT, |(key, _)| key)
}
