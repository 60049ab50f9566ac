//! Blocks: short runs of packed records, in memory or on disk. Shuffles, caches and spills are lists of them.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::disk::{Extent, Log};
use super::{Lease, Memory, StorageError};
use crate::value::{Arena, Packed, Reader, Value};

/// The most records that are handed from one operator to the next at a time.
pub const BATCH: usize = 256;

/// What the open blocks of many writers take together, unless each would get less than `SMALL_BLOCK_BYTES`.
const OPEN_BYTES: usize = 4 << 20;
const SMALL_BLOCK_BYTES: usize = 32 << 10;

/// Where a new block goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    /// In memory until room is short, then on disk.
    Anywhere,
    /// The same, for a block that ends with its task, and so should not share a file with lasting ones.
    Scratch,
    InMemory,
    OnDisk,
}

/// Clones share the records, which are freed with the last.
#[derive(Clone)]
pub struct Block(Arc<Inner>);

/// A block that does not keep its records alive.
pub(super) struct WeakBlock(Weak<Inner>);

struct Inner {
    records: usize,
    bytes: usize,
    keep: Keep,
    place: Mutex<Place>,
}

enum Place {
    Memory(Arc<Packed>, Lease),
    Disk(Extent),
}

impl Block {
    pub(super) fn new(records: Packed, keep: Keep, mut lease: Lease) -> Self {
        lease.set(records.capacity() + size_of::<(Inner, Packed)>());
        let (len, bytes) = (records.len(), records.bytes());
        Self(Arc::new(Inner { records: len, bytes, keep, place: Mutex::new(Place::Memory(Arc::new(records), lease)) }))
    }

    /// The number of records.
    pub fn records(&self) -> usize {
        self.0.records
    }

    /// The size of the packed records.
    pub fn bytes(&self) -> usize {
        self.0.bytes
    }

    pub(super) fn keep(&self) -> Keep {
        self.0.keep
    }

    /// The bytes held in memory, and on disk.
    pub(super) fn footprint(&self) -> (usize, usize) {
        match &*self.0.place.lock() {
            Place::Memory(_, lease) => (lease.bytes(), 0),
            Place::Disk(extent) => (0, extent.len()),
        }
    }

    pub(super) fn downgrade(&self) -> WeakBlock {
        WeakBlock(Arc::downgrade(&self.0))
    }

    /// Moves the records of `blocks`, which are in memory, to disk. Gives the bytes written.
    pub(super) fn spill(blocks: &[Self], log: &Log) -> Result<usize, StorageError> {
        let extents = log.write(&blocks.iter().map(Self::load).collect::<Result<Vec<_>, _>>()?)?;
        let written = extents.iter().map(Extent::len).sum();
        blocks.iter().zip(extents).for_each(|(block, extent)| *block.0.place.lock() = Place::Disk(extent));
        Ok(written)
    }

    /// The packed records, from wherever they are.
    pub fn load(&self) -> Result<Arc<Packed>, StorageError> {
        match &*self.0.place.lock() {
            Place::Memory(records, _) => Ok(Arc::clone(records)),
            Place::Disk(extent) => extent.read().map(Arc::new),
        }
    }

    /// Passes on the records in batches. `pairs` says that [`BlockWriter::push_pair`] wrote them.
    pub fn read<E: From<StorageError>>(
        &self,
        pairs: bool,
        arena: &mut Arena,
        out: &mut dyn FnMut(&[Value]) -> Result<(), E>,
    ) -> Result<(), E> {
        unpack(&*self.load()?, pairs, arena, out)
    }
}

/// Passes on a loaded block's records, as [`Block::read`] does.
pub fn unpack<E: From<StorageError>>(
    records: &Packed,
    pairs: bool,
    arena: &mut Arena,
    out: &mut dyn FnMut(&[Value]) -> Result<(), E>,
) -> Result<(), E> {
    let mut reader = records.reader();
    for start in (0..records.len()).step_by(BATCH) {
        arena.reset();
        let batch = arena.filled(BATCH.min(records.len() - start), Value::UNIT);
        let whole = if pairs {
            read_pairs(&mut reader, arena, batch)
        } else {
            batch.iter_mut().try_for_each(|slot| reader.next(arena).map(|record| *slot = record))
        };
        whole.ok_or_else(|| StorageError::Damaged("a block ends early".to_owned()))?;
        out(batch)?;
    }
    Ok(())
}

fn read_pairs<'a, 'p: 'a>(reader: &mut Reader<'p>, arena: &'a Arena, batch: &mut [Value<'a>]) -> Option<()> {
    let pairs = arena.filled(batch.len(), [Value::UNIT; 2]);
    for (slot, pair) in batch.iter_mut().zip(pairs) {
        *pair = match reader.next_pair(arena) {
            Some((key, value)) => [key, value],
            None => {
                reader.next(arena).map(|once| [once.as_array().and_then(<[_]>::first).copied().unwrap_or(once); 2])?
            }
        };
        *slot = Value::array(pair);
    }
    Some(())
}

impl WeakBlock {
    pub fn upgrade(&self) -> Option<Block> {
        self.0.upgrade().map(Block)
    }

    pub fn is_alive(&self) -> bool {
        self.0.strong_count() > 0
    }
}

/// Packs records into a list of blocks.
pub struct BlockWriter {
    open: Packed,
    closed: Vec<Block>,
    keep: Keep,
    largest: usize,
}

impl BlockWriter {
    pub fn new(keep: Keep) -> Self {
        Self::one_of(1, keep)
    }

    /// One of many that are filled at once. Their blocks are small, so that most are full and all are of one size:
    /// the room of one that is freed then fits the next.
    pub fn one_of(writers: usize, keep: Keep) -> Self {
        let largest = (OPEN_BYTES / writers.next_power_of_two()).max(SMALL_BLOCK_BYTES);
        Self { open: Packed::new(), closed: Vec::new(), keep, largest }
    }

    #[inline]
    pub fn push(&mut self, memory: &Memory, record: Value) -> Result<(), StorageError> {
        self.open.push(record)?;
        self.close_if_full(memory)
    }

    /// Adds `[key, value]`. A record that is its own key, as after `sortBy(|x| x)`, is stored once:
    /// bare, or as `[key]` if it is an array and so could pass for a pair.
    #[inline(always)]
    pub fn push_pair(&mut self, memory: &Memory, key: Value, value: Value) -> Result<(), StorageError> {
        if key.is_scalar() || key.words() != value.words() {
            self.open.push_pair(key, value)?;
        } else {
            let wrapped = [key];
            self.open.push(if key.as_array().is_some() { Value::array(&wrapped) } else { key })?;
        }
        self.close_if_full(memory)
    }

    /// The memory of the block being filled, which no lease covers yet.
    #[inline]
    pub fn open_bytes(&self) -> usize {
        self.open.capacity()
    }

    /// Whether the next record will be a block's first.
    pub fn is_between_blocks(&self) -> bool {
        self.open.is_empty()
    }

    #[inline]
    fn close_if_full(&mut self, memory: &Memory) -> Result<(), StorageError> {
        // Closing a little early lets the last record fit without the block's memory being doubled.
        let size = memory.block_bytes().min(self.largest);
        if self.open.bytes() >= size - size / 32 {
            self.close_block(memory)?;
            self.open.reserve(size);
        }
        Ok(())
    }

    /// Hands the block being filled to the store.
    pub fn close_block(&mut self, memory: &Memory) -> Result<(), StorageError> {
        let mut records = std::mem::take(&mut self.open);
        if !records.is_empty() {
            if records.capacity() > records.bytes() + records.bytes() / 8 {
                // A copy, because an allocator may shrink in place and keep the rest.
                records = records.clone();
            }
            self.closed.push(memory.keep(records, self.keep)?);
        }
        Ok(())
    }

    pub fn finish(mut self, memory: &Memory) -> Result<Vec<Block>, StorageError> {
        self.close_block(memory)?;
        Ok(self.closed)
    }
}
