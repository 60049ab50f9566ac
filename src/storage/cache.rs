//! The partitions of persisted RDDs.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashSet;
use parking_lot::{Condvar, Mutex};
use serde::{Deserialize, Serialize};

use super::{BATCH, Block, Keep, Lease, StorageError};
use crate::rdd::RddId;
use crate::value::{Arena, Rows, Value};

/// An RDD and one of its partitions.
pub(super) type Key = (RddId, usize);

/// The records of one partition.
pub enum Cached {
    Rows(Rows, Lease),
    Blocks(Vec<Block>),
}

impl Cached {
    /// Passes on the records in batches.
    pub fn read<E: From<StorageError>>(&self, out: &mut dyn FnMut(&[Value]) -> Result<(), E>) -> Result<(), E> {
        match self {
            Self::Rows(rows, _) => rows.as_slice().chunks(BATCH).try_for_each(out),
            Self::Blocks(blocks) => {
                let mut arena = Arena::new();
                blocks.iter().try_for_each(|block| block.read(false, &mut arena, out))
            }
        }
    }

    /// Whether it holds memory that only its eviction frees.
    fn is_pinned(&self) -> bool {
        match self {
            Self::Rows(rows, _) => !rows.is_empty(),
            Self::Blocks(blocks) => blocks.first().is_some_and(|block| block.keep() == Keep::InMemory),
        }
    }

    fn footprint(&self) -> (usize, usize) {
        match self {
            Self::Rows(_, lease) => (lease.bytes(), 0),
            Self::Blocks(blocks) => blocks.iter().map(Block::footprint).fold((0, 0), |a, b| (a.0 + b.0, a.1 + b.1)),
        }
    }
}

/// The size of one cached partition.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct CachedPartition {
    pub partition: usize,
    pub memory_bytes: u64,
    pub disk_bytes: u64,
}

#[derive(Default)]
pub struct Cache {
    state: Mutex<State>,
    claim_ended: Condvar,
}

#[derive(Default)]
struct State {
    entries: BTreeMap<Key, Entry>,
    /// The pinned entries, by when they were last used.
    by_use: BTreeMap<u64, Key>,
    clock: u64,
    /// The partitions that some task is computing or moving to disk.
    claimed: HashSet<Key>,
    unreachable: HashSet<RddId>,
}

struct Entry {
    records: Arc<Cached>,
    may_use_disk: bool,
    used_at: u64,
}

impl State {
    fn touch(&mut self, key: Key) -> Option<Arc<Cached>> {
        let entry = self.entries.get_mut(&key)?;
        self.by_use.remove(&entry.used_at);
        self.clock += 1;
        entry.used_at = self.clock;
        if entry.records.is_pinned() {
            self.by_use.insert(self.clock, key);
        }
        Some(Arc::clone(&entry.records))
    }

    fn remove(&mut self, rdd: RddId, partition: Option<usize>) {
        let range = (rdd, partition.unwrap_or(0))..=(rdd, partition.unwrap_or(usize::MAX));
        for (_, entry) in self.entries.extract_if(range, |_, _| true) {
            self.by_use.remove(&entry.used_at);
        }
    }
}

pub enum Lookup<'c> {
    Hit(Arc<Cached>),
    Miss(Claim<'c>),
}

/// The right to fill one partition. Other tasks that need it wait until this is used or dropped.
pub struct Claim<'c> {
    cache: &'c Cache,
    key: Key,
}

impl Claim<'_> {
    pub fn fill(self, records: Cached, may_use_disk: bool) -> Arc<Cached> {
        let records = Arc::new(records);
        let mut state = self.cache.state.lock();
        state.remove(self.key.0, Some(self.key.1));
        state.entries.insert(self.key, Entry { records: Arc::clone(&records), may_use_disk, used_at: 0 });
        state.touch(self.key);
        records
    }

    /// Drops whatever the partition holds.
    pub(super) fn discard(self) {
        self.cache.remove(self.key.0, Some(self.key.1));
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.cache.state.lock().claimed.remove(&self.key);
        self.cache.claim_ended.notify_all();
    }
}

/// What became of the partition that was used longest ago.
pub(super) enum Evicted<'c> {
    Dropped,
    /// It is still cached, and should be replaced by a copy on disk.
    ForDisk(Arc<Cached>, Claim<'c>),
}

impl Cache {
    /// The partition, after waiting for any task that is computing it; or else the job of computing it.
    pub fn lookup(&self, rdd: RddId, partition: usize) -> Lookup<'_> {
        let key = (rdd, partition);
        let mut state = self.state.lock();
        loop {
            if let Some(records) = state.touch(key) {
                return Lookup::Hit(records);
            }
            if state.claimed.insert(key) {
                return Lookup::Miss(Claim { cache: self, key });
            }
            self.claim_ended.wait(&mut state);
        }
    }

    /// The partitions of `rdd` that are cached now, in order.
    pub fn partitions(&self, rdd: RddId) -> Vec<CachedPartition> {
        let describe = |((_, partition), entry): (&Key, &Entry)| {
            let (memory, disk) = entry.records.footprint();
            CachedPartition { partition: *partition, memory_bytes: memory as u64, disk_bytes: disk as u64 }
        };
        self.state.lock().entries.range((rdd, 0)..=(rdd, usize::MAX)).map(describe).collect()
    }

    /// Drops one partition, or with `None` all of them.
    pub fn remove(&self, rdd: RddId, partition: Option<usize>) {
        self.state.lock().remove(rdd, partition);
    }

    /// Marks `rdd` as the first to go when room is short.
    pub fn release(&self, rdd: RddId) {
        let mut state = self.state.lock();
        if state.entries.range((rdd, 0)..=(rdd, usize::MAX)).next().is_some() {
            state.unreachable.insert(rdd);
        }
    }

    /// Drops every released RDD, and says whether there was one.
    pub(super) fn drop_unreachable(&self) -> bool {
        let mut state = self.state.lock();
        let unreachable = std::mem::take(&mut state.unreachable);
        unreachable.iter().for_each(|rdd| state.remove(*rdd, None));
        !unreachable.is_empty()
    }

    /// Evicts the partition that was used longest ago, of those that no task is reading and that are not `spared`'s.
    pub(super) fn evict(&self, spared: Option<RddId>) -> Option<Evicted<'_>> {
        let mut state = self.state.lock();
        let idle = |key: &Key| Some((*key, state.entries.get(key).filter(|e| Arc::strong_count(&e.records) == 1)?));
        let candidates = state.by_use.values().filter(|key| Some(key.0) != spared && !state.claimed.contains(*key));
        let (key, entry) = candidates.filter_map(idle).next()?;
        if entry.may_use_disk && matches!(*entry.records, Cached::Rows(..)) {
            let records = Arc::clone(&entry.records);
            state.claimed.insert(key);
            return Some(Evicted::ForDisk(records, Claim { cache: self, key }));
        }
        state.remove(key.0, Some(key.1));
        Some(Evicted::Dropped)
    }
}
