//! Makes room within the budget, and so decides what stays in memory.

use std::cell::Cell;
use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::block::WeakBlock;
use super::cache::Evicted;
use super::disk::Log;
use super::{Block, BlockWriter, Budget, Cache, Cached, Keep, Lease, StorageError};
use crate::rdd::RddId;
use crate::value::{Packed, Rows};

/// Blocks go to disk this much at a time, unless the budget is small.
const WRITE_BYTES: usize = 2 << 20;

/// The budget, the cache and the spill files of one process.
pub struct Store {
    budget: Arc<Budget>,
    cache: Cache,
    /// The blocks in memory that may move to disk, oldest first.
    movable: Mutex<VecDeque<WeakBlock>>,
    lasting: Log,
    scratch: Log,
}

impl Store {
    /// A store that spills into `folder`, or by default into a folder for temporary files that is on a disk.
    pub fn new(budget: Budget, folder: Option<PathBuf>) -> Result<Self, StorageError> {
        super::process::fit_to(budget.limit());
        let [lasting, scratch] = [(); 2].map(|()| Log::new(folder.clone().unwrap_or_else(crate::io::scratch_folder)));
        if folder.is_some() {
            lasting.prepare()?;
        }
        Ok(Self { budget: Arc::new(budget), cache: Cache::default(), movable: Mutex::default(), lasting, scratch })
    }

    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    pub fn cache(&self) -> &Cache {
        &self.cache
    }

    /// One task's access to the store.
    pub fn memory(&self) -> Memory<'_> {
        super::budget::LARGEST_HERE.set(0);
        Memory { store: self, block_bytes: self.budget.block_bytes(), spilled: Cell::new(0) }
    }
}

/// One task's access to the [`Store`]. It counts the bytes that the task sends to disk.
pub struct Memory<'s> {
    store: &'s Store,
    block_bytes: usize,
    spilled: Cell<u64>,
}

impl<'s> Memory<'s> {
    pub fn store(&self) -> &'s Store {
        self.store
    }

    pub fn spilled_bytes(&self) -> u64 {
        self.spilled.get()
    }

    #[inline]
    pub(super) fn block_bytes(&self) -> usize {
        self.block_bytes
    }

    /// An empty lease for an operator's own data.
    pub fn lease(&self) -> Lease {
        Lease::new(&self.store.budget, true)
    }

    /// An empty lease for a partition that is to be cached.
    pub fn cache_lease(&self) -> Lease {
        Lease::new(&self.store.budget, false)
    }

    /// Raises an operator's lease to `bytes`, or says no: then the operator should spill.
    pub fn grow(&self, lease: &mut Lease, bytes: usize) -> Result<bool, StorageError> {
        self.raise(lease, bytes, Budget::allows)
    }

    /// Raises the lease of data that cannot spill to `bytes`, or says no: then the task has to fail.
    pub fn insist(&self, lease: &mut Lease, bytes: usize) -> Result<bool, StorageError> {
        self.raise(lease, bytes, Budget::tolerates)
    }

    fn raise(
        &self,
        lease: &mut Lease,
        bytes: usize,
        rule: fn(&Budget, &Lease, usize) -> bool,
    ) -> Result<bool, StorageError> {
        if bytes > lease.bytes() {
            if !rule(&self.store.budget, lease, bytes) {
                return Ok(false);
            }
            lease.set(bytes);
            self.make_room(None, Budget::is_exceeded)?;
        }
        Ok(true)
    }

    /// Sets the lease of a partition of `rdd` to `bytes`, and says whether there is room.
    /// Its other partitions are never evicted for it: a scan would then always evict what it needs next.
    pub fn grow_cache(&self, rdd: RddId, lease: &mut Lease, bytes: usize) -> Result<bool, StorageError> {
        let before = lease.bytes();
        lease.set(bytes);
        let fits = bytes <= self.store.budget.limit() && self.make_room(Some(rdd), Budget::is_crowded)?;
        if !fits {
            lease.set(before);
        }
        Ok(fits)
    }

    /// Makes a block of `records`. Older blocks may move to disk for it, but no live cache is evicted.
    pub fn keep(&self, records: Packed, keep: Keep) -> Result<Block, StorageError> {
        let block = Block::new(records, keep, self.cache_lease());
        match keep {
            Keep::InMemory => {}
            Keep::OnDisk => drop(Block::spill(std::slice::from_ref(&block), &self.store.lasting)?),
            Keep::Anywhere | Keep::Scratch => {
                let mut movable = self.store.movable.lock();
                if movable.len() == movable.capacity() {
                    movable.retain(WeakBlock::is_alive);
                    let alive = movable.len();
                    movable.reserve(alive);
                }
                movable.push_back(block.downgrade());
                drop(movable);
                while self.store.budget.is_exceeded() && self.free_cheaply()? {}
            }
        }
        Ok(block)
    }

    /// Packs `rows` into blocks on disk. More records may follow them.
    pub fn spill_rows(&self, rows: &Rows) -> Result<BlockWriter, StorageError> {
        let mut writer = BlockWriter::new(Keep::OnDisk);
        rows.as_slice().iter().try_for_each(|record| writer.push(self, *record))?;
        Ok(writer)
    }

    /// Counts a cached partition that went to disk for lack of room.
    pub fn count_as_spilled(&self, blocks: &[Block]) {
        self.spilled.update(|sum| sum + blocks.iter().map(|block| block.bytes() as u64).sum::<u64>());
    }

    /// Frees memory for as long as it `is_short`, and says whether that was enough.
    fn make_room(&self, spared: Option<RddId>, is_short: fn(&Budget) -> bool) -> Result<bool, StorageError> {
        while is_short(&self.store.budget) {
            if !self.free_cheaply()? && !self.evict(spared)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Frees something that will not have to be computed again, if there is such a thing.
    fn free_cheaply(&self) -> Result<bool, StorageError> {
        if self.store.cache.drop_unreachable() {
            return Ok(true);
        }
        let oldest = self.oldest_blocks();
        let Some(first) = oldest.first() else { return Ok(false) };
        let log = if first.keep() == Keep::Scratch { &self.store.scratch } else { &self.store.lasting };
        let put_back =
            |_: &_| oldest.iter().rev().for_each(|block| self.store.movable.lock().push_front(block.downgrade()));
        let written = Block::spill(&oldest, log).inspect_err(put_back)?;
        self.spilled.update(|sum| sum + written as u64);
        Ok(true)
    }

    /// Takes as many of the oldest movable blocks as make one good write to one file.
    fn oldest_blocks(&self) -> Vec<Block> {
        let (mut movable, mut blocks, mut bytes) = (self.store.movable.lock(), Vec::<Block>::new(), 0);
        while bytes < WRITE_BYTES.min(self.store.budget.limit() / 64).max(1)
            && let Some(next) = movable.front().map(WeakBlock::upgrade)
            && next.as_ref().zip(blocks.first()).is_none_or(|(next, first)| next.keep() == first.keep())
        {
            movable.pop_front();
            bytes += next.as_ref().map_or(0, Block::bytes);
            blocks.extend(next);
        }
        blocks
    }

    fn evict(&self, spared: Option<RddId>) -> Result<bool, StorageError> {
        let Some(evicted) = self.store.cache.evict(spared) else { return Ok(false) };
        if let Evicted::ForDisk(records, claim) = evicted
            && let Cached::Rows(rows, _) = &*records
        {
            match self.spill_rows(rows).and_then(|writer| writer.finish(self)) {
                Ok(blocks) => {
                    self.count_as_spilled(&blocks);
                    claim.fill(Cached::Blocks(blocks), true);
                }
                // Records that cannot be packed can still be computed again.
                Err(StorageError::Value(_)) => claim.discard(),
                Err(error) => return Err(error),
            }
        }
        Ok(true)
    }
}
