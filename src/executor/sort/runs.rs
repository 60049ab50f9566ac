//! Sorted runs of pairs in blocks, and their merge.

use std::collections::VecDeque;

use super::pairs::{PairSink, Pairs};
use crate::executor::pipeline::Task;
use crate::executor::stream::{Flow, unsortable};
use crate::lang::closure::Origin;
use crate::storage::{BATCH, Block, BlockWriter, Keep, Memory};
use crate::value::sort::{Item, Ranked};
use crate::value::warm;
use crate::value::{Arena, Owned, Value, ValueError};

/// The most runs that are read at once.
const FAN_IN: usize = 64;

/// Pairs in order: those that are loaded, then those in blocks.
#[derive(Default)]
pub struct Run {
    loaded: Pairs,
    /// The order of the loaded pairs, unless they are in order as they lie.
    order: Vec<Item>,
    /// Each with its first key, so that it need not be loaded before its turn.
    blocks: VecDeque<(Owned, Block)>,
}

pub struct RunWriter {
    writer: BlockWriter,
    first_keys: Vec<Owned>,
}

impl RunWriter {
    pub fn new() -> Self {
        Self { writer: BlockWriter::new(Keep::Scratch), first_keys: Vec::new() }
    }

    #[inline]
    pub fn push(&mut self, memory: &Memory, key: Value, value: Value) -> Flow {
        if self.writer.is_between_blocks() {
            self.first_keys.push(Owned::new(key));
        }
        Ok(self.writer.push_pair(memory, key, value)?)
    }

    pub fn extend(&mut self, memory: &Memory, pairs: &[[Value; 2]]) -> Flow {
        pairs.iter().try_for_each(|[key, value]| self.push(memory, *key, *value))
    }

    pub fn finish(self, memory: &Memory) -> Flow<Run> {
        Ok(Run { blocks: self.first_keys.into_iter().zip(self.writer.finish(memory)?).collect(), ..Run::default() })
    }
}

/// Passes on the pairs of all `runs` in order. Of equal keys, those of earlier runs come first.
pub fn merge_runs(task: &Task, mut runs: Vec<Run>, ascending: bool, origin: &Origin, out: &mut PairSink) -> Flow {
    while runs.len() > FAN_IN {
        let mut shorter = std::mem::take(&mut runs).into_iter().peekable();
        while shorter.peek().is_some() {
            let mut longer = RunWriter::new();
            let group = shorter.by_ref().take(FAN_IN).collect();
            merge_runs(task, group, ascending, origin, &mut |pairs| longer.extend(&task.memory, pairs))?;
            runs.push(longer.finish(&task.memory)?);
        }
    }
    let (mut used, mut arena) = (vec![0; runs.len()], Arena::new());
    while let Some(run) = merge_loaded(&runs, &mut used, ascending, origin, out)? {
        task.check_cancelled()?;
        runs[run].advance(&mut arena)?;
        used[run] = 0;
    }
    Ok(())
}

impl Run {
    /// A run of pairs that stay where they are.
    pub(super) fn in_memory(loaded: Pairs, order: Vec<Item>) -> Self {
        Self { loaded, order, ..Self::default() }
    }

    #[inline]
    fn get(&self, at: usize) -> [Value<'_>; 2] {
        self.loaded.get(self.order.get(at).map_or(at, |item| item.position()))
    }

    /// The key that follows the `used` loaded pairs.
    #[inline]
    fn next_key(&self, used: usize) -> Option<Value<'_>> {
        if used >= self.loaded.len() {
            return self.blocks.front().map(|(key, _)| key.get());
        }
        if used < self.order.len() && used.is_multiple_of(BATCH) {
            warm((used..self.order.len().min(used + BATCH)).flat_map(|at| self.get(at)));
        }
        Some(self.get(used)[0])
    }

    /// Drops the loaded pairs, which are used up, or if there are none, loads the next block.
    fn advance(&mut self, arena: &mut Arena) -> Flow {
        if self.loaded.len() > 0 {
            self.loaded.clear();
        } else if let Some((_, block)) = self.blocks.pop_front() {
            block.read(true, arena, &mut |batch| {
                batch.iter().filter_map(|pair| pair.as_pair()).for_each(|(key, value)| self.loaded.push(key, value));
                Flow::Ok(())
            })?;
        }
        Ok(())
    }
}

/// Merges until some run has to advance, and gives that run. `None` when all are done.
fn merge_loaded(
    runs: &[Run],
    used: &mut [usize],
    ascending: bool,
    origin: &Origin,
    out: &mut PairSink,
) -> Flow<Option<usize>> {
    let heads = runs.iter().enumerate().filter_map(|(run, c)| Some((Ranked::new(c.next_key(used[run])?), run)));
    let mut heap = Heap { heads: heads.collect(), ascending };
    (0..heap.heads.len() / 2).rev().try_for_each(|at| heap.sink(at)).map_err(|error| unsortable(origin, error))?;
    let mut batch = Vec::with_capacity(BATCH);
    while let Some(&(_, run)) = heap.heads.first() {
        let loaded = runs[run].loaded.len();
        if used[run] < loaded {
            batch.push(runs[run].get(used[run]));
            used[run] += 1;
        }
        let must_advance = used[run] == loaded;
        if batch.len() == BATCH || (must_advance && !batch.is_empty()) {
            out(&batch)?;
            batch.clear();
        }
        if must_advance {
            return Ok(Some(run));
        }
        heap.heads[0].0 = Ranked::new(runs[run].next_key(used[run]).unwrap_or(Value::UNIT));
        heap.sink(0).map_err(|error| unsortable(origin, error))?;
    }
    Ok(None)
}

/// A binary heap of each run's next key. The standard one cannot take a comparison that fails.
struct Heap<'a> {
    heads: Vec<(Ranked<'a>, usize)>,
    ascending: bool,
}

impl Heap<'_> {
    #[inline]
    fn is_before(&self, a: usize, b: usize) -> Result<bool, ValueError> {
        let ((a, run_a), (b, run_b)) = (&self.heads[a], &self.heads[b]);
        let order = if self.ascending { a.compare(b) } else { b.compare(a) }?;
        Ok(order.then(run_a.cmp(run_b)).is_lt())
    }

    #[inline]
    fn sink(&mut self, mut at: usize) -> Result<(), ValueError> {
        while 2 * at + 1 < self.heads.len() {
            let left = 2 * at + 1;
            let child = left + usize::from(left + 1 < self.heads.len() && self.is_before(left + 1, left)?);
            if !self.is_before(child, at)? {
                break;
            }
            self.heads.swap(at, child);
            at = child;
        }
        Ok(())
    }
}
