//! Stable sorts of pairs by key, in memory or through runs on disk, and `top`.

mod pairs;
mod runs;

pub use crate::value::sort::Bounds;
pub use runs::{Run, RunWriter, merge_runs};

use self::pairs::Pairs;
use super::pipeline::Task;
use super::stream::{Flow, Sink, Source, emit_batch_of_pairs, pair, unsortable};
use crate::lang::closure::{Callable, Origin};
use crate::value::{Arena, Owned, Rows, Value};

pub fn sort(task: &Task, ascending: bool, origin: &Origin, input: &mut Source, out: &mut Sink) -> Flow {
    let (mut pairs, mut lease, mut runs) = (Pairs::default(), task.memory.lease(), Vec::new());
    let into_run = |pairs: Pairs| {
        let mut run = RunWriter::new();
        pairs.sorted(task, ascending, origin, &mut |batch| run.extend(&task.memory, batch))?;
        run.finish(&task.memory)
    };
    input(&mut |batch| {
        for record in batch {
            let (key, value) = pair(*record, origin)?;
            pairs.push(key, value);
        }
        if !task.memory.grow(&mut lease, pairs.bytes())? {
            runs.push(into_run(std::mem::take(&mut pairs))?);
        }
        Ok(())
    })?;
    let out = &mut |batch: &[[Value; 2]]| emit_batch_of_pairs(batch, out);
    if runs.is_empty() {
        return pairs.sorted(task, ascending, origin, out);
    }
    let order = crate::value::sort::order(pairs.keys(), ascending).map_err(|error| unsortable(origin, error))?;
    runs.push(Run::in_memory(pairs, order));
    merge_runs(task, runs, ascending, origin, out)
}

/// Up to `n` of `[sort key, record]`, best first, ties in their order.
pub fn top(
    task: &Task,
    n: usize,
    key: Option<&Callable>,
    largest: bool,
    origin: &Origin,
    input: &mut Source,
) -> Flow<Owned> {
    let best_of = |candidates: &Pairs| {
        let mut best = Pairs::default();
        candidates.sorted(task, !largest, origin, &mut |batch| {
            batch.iter().take(n - best.len()).for_each(|[key, record]| best.push(*key, *record));
            Ok(())
        })?;
        Flow::Ok(best)
    };
    let (mut candidates, mut lease, mut arena) = (Pairs::default(), task.memory.lease(), Arena::new());
    // Once there are `n` candidates in order, a record has to beat the last of them.
    let mut bar = None;
    input(&mut |batch| {
        arena.reset();
        for record in batch {
            let key = key.map_or(Ok(*record), |f| f.call(&arena, &[*record]))?;
            let order = bar.map(|last| key.compare(candidates.get(last)[0])).transpose();
            if order.map_err(|e| unsortable(origin, e))?.is_none_or(|o| if largest { o.is_gt() } else { o.is_lt() }) {
                candidates.push(key, *record);
            }
        }
        if candidates.len() / 2 > n.max(128) {
            candidates = best_of(&candidates)?;
            bar = n.checked_sub(1);
        }
        task.hold(&mut lease, candidates.bytes(), origin, "that many records", "ask for fewer, or use `sortBy`")
    })?;
    let (best, mut rows) = (best_of(&candidates)?, Rows::new());
    (0..best.len()).for_each(|i| rows.push(Value::array(&best.get(i))));
    Ok(rows.into_owned())
}
