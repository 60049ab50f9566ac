//! Sorted runs of pairs in blocks, and their merge.

use std::collections::VecDeque;

use super::pairs::{PairSink, Pairs};
use super::words::Ranked;
use crate::closure::Origin;
use crate::executor::pipeline::Task;
use crate::executor::stream::{Flow, unsortable};
use crate::storage::{BATCH, Block, BlockWriter, Keep, Memory};
use crate::value::{Arena, Owned, Value, ValueError};

/// The most runs that are read at once.
const FAN_IN: usize = 64;

/// Pairs in order. Each block is listed with its first key, so that it need not be loaded before its turn.
pub struct Run(VecDeque<(Owned, Block)>);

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
        Ok(Run(self.first_keys.into_iter().zip(self.writer.finish(memory)?).collect()))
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
    let mut cursors: Vec<_> = runs.into_iter().map(|Run(blocks)| Cursor { blocks, loaded: Pairs::default() }).collect();
    let (mut used, mut arena) = (vec![0; cursors.len()], Arena::new());
    while let Some(run) = merge_loaded(&cursors, &mut used, ascending, origin, out)? {
        task.check_cancelled()?;
        cursors[run].advance(&mut arena)?;
        used[run] = 0;
    }
    Ok(())
}

struct Cursor {
    blocks: VecDeque<(Owned, Block)>,
    loaded: Pairs,
}

impl Cursor {
    /// The key that follows the `used` pairs of the loaded block.
    fn next_key(&self, used: usize) -> Option<Value<'_>> {
        if used < self.loaded.len() {
            Some(self.loaded.get(used)[0])
        } else {
            self.blocks.front().map(|(key, _)| key.get())
        }
    }

    /// Drops the block that is used up, or if there is none, loads the next.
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
    cursors: &[Cursor],
    used: &mut [usize],
    ascending: bool,
    origin: &Origin,
    out: &mut PairSink,
) -> Flow<Option<usize>> {
    let heads = cursors.iter().enumerate().filter_map(|(run, c)| Some((Ranked::new(c.next_key(used[run])?), run)));
    let mut heap = Heap { heads: heads.collect(), ascending };
    (0..heap.heads.len() / 2).rev().try_for_each(|at| heap.sink(at)).map_err(|error| unsortable(origin, error))?;
    let mut batch = Vec::with_capacity(BATCH);
    while let Some(&(_, run)) = heap.heads.first() {
        let loaded = &cursors[run].loaded;
        if used[run] < loaded.len() {
            batch.push(loaded.get(used[run]));
            used[run] += 1;
        }
        let must_advance = used[run] == loaded.len();
        if batch.len() == BATCH || (must_advance && !batch.is_empty()) {
            out(&batch)?;
            batch.clear();
        }
        if must_advance {
            return Ok(Some(run));
        }
        heap.heads[0].0 = Ranked::new(loaded.get(used[run])[0]);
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
