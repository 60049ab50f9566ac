//! Runs a keyed operator within the memory budget.
//!
//! When memory runs out, the table's contents and all further records go to hash buckets, each with its position.
//! Every bucket is then finished alone, and the results are merged by position. A key's values are never folded in
//! two places, so neither the results nor their order depend on whether this happened.

use super::table::KeyTable;
use crate::executor::pipeline::Task;
use crate::executor::sort::{Run, RunWriter, merge_runs};
use crate::executor::statistics::scramble;
use crate::executor::stream::{Flow, Sink, emit, pair};
use crate::lang::closure::{Origin, not_a_pair};
use crate::storage::{Block, BlockWriter, Keep, Lease};
use crate::value::{Arena, Value};

const BUCKETS: usize = 32;
/// Only keys with one hash are still together after this many splits.
const MAX_DEPTH: u64 = 12;
/// The low bits of a spilled record's mark hold its lane; the rest, its position.
const LANE_BITS: u32 = 16;

/// What an operator keeps for each key. Keys are numbered from 0, and values arrive in numbered lanes.
pub trait Accumulate {
    /// Another like this one, with nothing in it.
    fn fresh(&self) -> Self;

    /// Takes in values with their keys' numbers, of which there now are `keys`.
    fn add(&mut self, lane: usize, keys: usize, values: Vec<(u32, Value)>) -> Flow;

    /// The most memory that it needs, from now to the end of `finish`.
    fn bytes(&self) -> usize;

    /// Lists what `add` needs to make this again, as (lane, key number, value). Keys first appear in order.
    fn unload(&self, each: &mut dyn FnMut(usize, u32, Value) -> Flow) -> Flow;

    /// Passes on one record for each key.
    fn finish(self, keys: &[Value], out: &mut Sink) -> Flow;
}

pub struct ByKey<'k, A> {
    task: &'k Task<'k>,
    origin: &'k Origin,
    keys: KeyTable,
    values: A,
    lease: Lease,
    /// How many times these records have been split into buckets.
    depth: u64,
    /// In a bucket, the position at which each key first appeared. Otherwise a key's number serves.
    positions: Vec<i64>,
    next_position: i64,
    /// Empty until memory runs out.
    buckets: Vec<BlockWriter>,
}

impl<'k, A: Accumulate> ByKey<'k, A> {
    pub fn new(task: &'k Task, origin: &'k Origin, values: A) -> Self {
        let (keys, lease) = (KeyTable::new(), task.memory.lease());
        Self { task, origin, keys, values, lease, depth: 0, positions: vec![], next_position: 0, buckets: vec![] }
    }

    /// Takes in a batch of pairs.
    pub fn add(&mut self, lane: usize, records: &[Value]) -> Flow {
        let first = self.next_position;
        self.next_position += records.len() as i64;
        self.add_at(lane, records, |i| first + i as i64)
    }

    fn add_at(&mut self, lane: usize, records: &[Value], position: impl Fn(usize) -> i64) -> Flow {
        if !self.buckets.is_empty() {
            for (i, record) in records.iter().enumerate() {
                let (key, value) = pair(*record, self.origin)?;
                set_aside(self.task, &mut self.buckets, self.depth, position(i), lane, [key, value])?;
            }
            return Ok(());
        }
        let numbered = self.keys.number(records).map_err(|record| not_a_pair(record, self.origin))?;
        if self.depth > 0 {
            for (i, (id, _)) in numbered.iter().enumerate() {
                if *id as usize == self.positions.len() {
                    self.positions.push(position(i));
                }
            }
        }
        self.values.add(lane, self.keys.len(), numbered)?;
        self.stay_within_budget()
    }

    fn stay_within_budget(&mut self) -> Flow {
        let bytes = self.keys.bytes() + self.values.bytes() + self.positions.capacity() * size_of::<i64>();
        if self.task.memory.grow(&mut self.lease, bytes)? {
            return Ok(());
        }
        if let [key, others @ ..] = self.keys.keys()
            && (others.is_empty() || self.depth == MAX_DEPTH)
        {
            // The key is only put into words for the error.
            if self.task.memory.insist(&mut self.lease, bytes)? {
                return Ok(());
            }
            let what = format!("the values of the key {}", key.brief());
            let help = "fold them as they come, with `reduceByKey` or `aggregateByKey`, or filter this key out";
            return self.task.hold(&mut self.lease, bytes, self.origin, &what, help);
        }
        self.split()
    }

    fn split(&mut self) -> Flow {
        let keys = std::mem::replace(&mut self.keys, KeyTable::new()).into_keys();
        let (positions, fresh) = (std::mem::take(&mut self.positions), self.values.fresh());
        self.buckets = (0..BUCKETS).map(|_| BlockWriter::new(Keep::Scratch)).collect();
        std::mem::replace(&mut self.values, fresh).unload(&mut |lane, id, value| {
            self.task.check_cancelled()?;
            let position = positions.get(id as usize).copied().unwrap_or(id.into());
            set_aside(self.task, &mut self.buckets, self.depth, position, lane, [keys.as_slice()[id as usize], value])
        })?;
        self.lease.clear();
        Ok(())
    }

    /// Passes on one record for each key.
    pub fn finish(self, out: &mut Sink) -> Flow {
        if self.buckets.is_empty() {
            return self.values.finish(self.keys.into_keys().as_slice(), out);
        }
        let (task, origin, mut runs) = (self.task, self.origin, Vec::new());
        self.finish_into(&mut runs)?;
        merge_runs(task, runs, true, origin, &mut |pairs| emit(pairs.iter().map(|[_, record]| *record), out))
    }

    /// Adds the results to `runs`, keyed by position.
    fn finish_into(self, runs: &mut Vec<Run>) -> Flow {
        let Self { task, origin, depth, .. } = self;
        if self.buckets.is_empty() {
            let (mut run, mut positions) = (RunWriter::new(), self.positions.iter());
            self.values.finish(self.keys.into_keys().as_slice(), &mut |records| {
                task.check_cancelled()?;
                let mut placed = records.iter().zip(&mut positions);
                placed.try_for_each(|(record, position)| run.push(&task.memory, Value::int(*position), *record))
            })?;
            runs.push(run.finish(&task.memory)?);
            return Ok(());
        }
        let buckets: Result<Vec<_>, _> = self.buckets.into_iter().map(|bucket| bucket.finish(&task.memory)).collect();
        for blocks in buckets?.into_iter().filter(|blocks| !blocks.is_empty()) {
            let mut bucket = Self { depth: depth + 1, ..Self::new(task, origin, self.values.fresh()) };
            bucket.reload(blocks)?;
            bucket.finish_into(runs)?;
        }
        Ok(())
    }

    fn reload(&mut self, blocks: Vec<Block>) -> Flow {
        let mut arena = Arena::new();
        blocks.into_iter().try_for_each(|block| {
            block.read(true, &mut arena, &mut |batch| {
                self.task.check_cancelled()?;
                let marked = batch.iter().filter_map(|entry| entry.as_pair());
                let (marks, records): (Vec<_>, Vec<_>) = marked.map(|(mark, record)| (mark.words().1, record)).unzip();
                let mut records = records.as_slice();
                for marks in marks.chunk_by(|a, b| lane_of(*a) == lane_of(*b)) {
                    let same_lane = records.split_off(..marks.len()).unwrap_or_default();
                    self.add_at(lane_of(marks[0]), same_lane, |i| (marks[i] >> LANE_BITS) as i64)?;
                }
                Ok(())
            })
        })
    }
}

fn lane_of(mark: u64) -> usize {
    (mark % (1 << LANE_BITS)) as usize
}

#[inline]
fn set_aside(
    task: &Task,
    buckets: &mut [BlockWriter],
    depth: u64,
    position: i64,
    lane: usize,
    pair: [Value; 2],
) -> Flow {
    let bucket = scramble(pair[0].key_hash().wrapping_add(depth)) as usize % BUCKETS;
    let mark = Value::int(position << LANE_BITS | lane as i64);
    Ok(buckets[bucket].push_pair(&task.memory, mark, Value::array(&pair))?)
}
