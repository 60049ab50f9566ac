//! One task's walk over its stage: each RDD pushes a partition's records to the one that reads it.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::stream::{Flow, Sink, Source, Stop, emit, failure};
use super::{Finished, Input, Output, PlanNode, Stage, TaskMetrics, TaskOutput, Worker, keyed, narrow, sort};
use crate::io;
use crate::lang::closure::{Batch, Callable, Origin, Runtime, Step};
use crate::lang::{Closure, Console, Interrupt, ScriptError};
use crate::rdd::{Action, Op, ShuffleId, slice};
use crate::storage::{
    BATCH, Fetched, KeyKinds, Lease, LostOutput, Memory, Parcel, ShuffleSource, StorageError, unpack,
};
use crate::value::{Arena, Owned, Value};

/// One attempt at one partition of a stage.
pub struct Task<'t> {
    pub runtime: &'t Runtime,
    pub stage: &'t Stage,
    pub memory: Memory<'t>,
    pub console: &'t dyn Console,
    pub metrics: RefCell<TaskMetrics>,
    /// The kinds of keys in the shuffles that were read, in all their partitions.
    pub keys_read: RefCell<KeyKinds>,
    shuffles: &'t dyn ShuffleSource,
    cancel: &'t Interrupt,
    stack_bytes: usize,
}

/// One partition of one RDD, as some reader wants it.
#[derive(Clone, Copy)]
pub struct Part<'t> {
    pub node: &'t PlanNode,
    pub index: usize,
    /// The reader may stop early, so no closure may run ahead of it.
    pub lazy: bool,
}

impl Part<'_> {
    /// The same partition, for an operator that reads all its input before it passes anything on.
    pub fn whole(self) -> Self {
        Self { lazy: false, ..self }
    }

    pub fn is_persisted(&self) -> bool {
        self.node.storage.memory || self.node.storage.disk
    }
}

impl<'t> Task<'t> {
    pub fn new(
        worker: &'t Worker,
        stage: &'t Stage,
        shuffles: &'t dyn ShuffleSource,
        console: &'t dyn Console,
        cancel: &'t Interrupt,
    ) -> Self {
        let (runtime, memory) = (&*worker.runtime, worker.store.memory());
        let (metrics, keys_read) = Default::default();
        Self { runtime, stage, memory, console, metrics, keys_read, shuffles, cancel, stack_bytes: worker.stack_bytes }
    }

    /// Operators nest as deeply as the lineage, and scripts need much stack below the deepest.
    #[inline]
    fn deeper<R>(&self, step: impl FnOnce() -> R) -> R {
        stacker::maybe_grow(self.stack_bytes / 2, self.stack_bytes, step)
    }

    pub fn into_metrics(self) -> TaskMetrics {
        TaskMetrics { spilled_bytes: self.memory.spilled_bytes(), ..self.metrics.into_inner() }
    }

    /// Computes the stage's output for `partition`.
    pub fn run(&self, partition: usize) -> Flow<Finished> {
        self.check_cancelled()?;
        let plan = &self.stage.tasks.plan;
        let node = plan.nodes.last().ok_or_else(|| ScriptError::new("a stage has no RDD"))?;
        let part = Part { node, index: partition, lazy: matches!(plan.output, Output::Result(Action::Take(_), _)) };
        let mut records = 0;
        let mut source = |out: &mut Sink| {
            self.read(part, &mut |batch| {
                records += batch.len() as u64;
                self.hand_over(batch, out)
            })
        };
        let mut lease = self.memory.lease();
        let (value, written) = match &plan.output {
            Output::Shuffle(shuffle) => (Owned::UNIT, Some(self.write_shuffle(shuffle, partition, &mut source)?)),
            Output::Result(Action::Count, _) if let Some(count) = self.count_unread(part)? => {
                records = count as u64;
                (Owned::new(Value::int(count as i64)), None)
            }
            Output::Result(Action::Collect, origin) => {
                (self.collect(usize::MAX, origin, &mut lease, &mut source)?, None)
            }
            Output::Result(action, origin) => {
                let summary = self.summarise(action, origin, partition, &mut lease, &mut source)?;
                self.hold_result(&mut lease, summary.bytes(), origin)?;
                (summary, None)
            }
        };
        if let Output::Result(Action::Take(most), _) = plan.output {
            records = records.min(most as u64);
        }
        self.metrics.borrow_mut().records = records;
        Ok(Finished { output: TaskOutput { value, accumulators: Vec::new() }, written, lease })
    }

    pub fn check_cancelled(&self) -> Flow {
        if self.cancel.load(Ordering::Relaxed) { Err(ScriptError::interrupted().into()) } else { Ok(()) }
    }

    pub fn callable(&self, f: &Arc<Closure>, origin: &Origin, partition: usize) -> Callable {
        self.runtime.callable(f, origin, partition)
    }

    /// Raises the lease of `what`, which cannot spill, or fails with `help`.
    pub fn hold(&self, lease: &mut Lease, bytes: usize, origin: &Origin, what: &str, help: &str) -> Flow {
        if self.memory.insist(lease, bytes)? {
            return Ok(());
        }
        let budget = bytesize::ByteSize(self.memory.store().budget().limit() as u64);
        let error = failure(origin, format_args!("cannot fit {what} in the memory budget of {budget}"));
        Err(error.help(format!("{help}; or raise the budget with --driver-memory")).into())
    }

    /// Passes a batch to an operator: record by record, if a script could tell.
    fn hand_over(&self, batch: &[Value], out: &mut Sink) -> Flow {
        batch.chunks(if self.stage.is_observed { 1 } else { BATCH }).try_for_each(|batch| {
            self.check_cancelled()?;
            self.deeper(|| out(batch))
        })
    }

    /// Pushes the records of the same partition of `part`'s input number `input`.
    pub fn read_input(&self, part: Part<'t>, input: usize, out: &mut Sink) -> Flow {
        self.read_parent(part, (input, part.index), out)
    }

    pub fn read_parent(&self, part: Part<'t>, (input, index): (usize, usize), out: &mut Sink) -> Flow {
        match part.node.inputs[input] {
            Input::Node(parent) => {
                self.read(Part { node: self.node(parent), index, ..part }, &mut |batch| self.hand_over(batch, out))
            }
            Input::Shuffle { id, maps } => {
                let Fetched { blocks, keys } = self.fetch(id, maps, index)?;
                self.read_shuffle(id, &blocks, keys.as_ref(), out)
            }
        }
    }

    /// What `part` reads, as (input, partition of that input).
    pub fn parents(&self, part: Part) -> Vec<(usize, usize)> {
        self.stage.tasks.plan.parents(part.node, part.index)
    }

    fn node(&self, position: usize) -> &'t PlanNode {
        &self.stage.tasks.plan.nodes[position]
    }

    fn read(&self, part: Part<'t>, out: &mut Sink) -> Flow {
        self.deeper(|| if part.is_persisted() { self.read_persisted(part, out) } else { self.compute(part, out) })
    }

    /// Pushes the partition's records, without looking in its own cache.
    pub fn compute(&self, part: Part<'t>, out: &mut Sink) -> Flow {
        let Part { node, index, .. } = part;
        let origin = &node.origin;
        let input = &mut |out: &mut Sink| self.read_input(part, 0, out);
        let whole_input = &mut |out: &mut Sink| self.read_input(part.whole(), 0, out);
        match &*node.op {
            Op::Records(records) => {
                let range = slice(records.items().len() as u64, node.partitions, index);
                records.items()[range.start as usize..range.end as usize]
                    .chunks(BATCH)
                    .try_for_each(self.counting(part, out))
            }
            Op::Range { start, step, count } => emit(
                slice(*count, node.partitions, index).map(|i| Value::int(nth(*start, *step, i))),
                &mut self.counting(part, out),
            ),
            Op::Read(splits) => {
                let stats = io::read(&splits[index], &mut self.counting(part, out))?;
                self.metrics.borrow_mut().skipped_rows += stats.skipped_rows;
                Ok(())
            }
            Op::CacheOnly => {
                let error = failure(origin, format_args!("kept partition {index} only in the cache, and it is gone"));
                Err(error.help("make the RDD again; `checkpoint` keeps a copy in files").into())
            }
            Op::Covered => Err(Stop::Evicted),
            Op::Same | Op::Step(_) => self.run_steps(part, out),
            Op::Partitions { f, with_index } => self.map_partitions(part, f, *with_index, out),
            Op::ZipPartitions(f) => self.map_partitions(part, f, false, out),
            Op::Summary(action) => {
                let mut lease = self.memory.lease();
                let source: &mut Source = match action {
                    Action::Take(_) => &mut |out| self.read_input(Part { lazy: true, ..part }, 0, out),
                    _ => whole_input,
                };
                let summary = self.summarise(action, origin, index, &mut lease, source)?;
                let whole = [summary.get()];
                out(if matches!(action, Action::Fold { .. }) { summary.items() } else { &whole })
            }
            Op::Union | Op::AlignedUnion | Op::Coalesce => {
                self.parents(part).into_iter().try_for_each(|parent| self.read_parent(part, parent, out))
            }
            Op::Cartesian => self.cartesian(part, out),
            Op::Zip => self.zip(part, out),
            Op::WithIndex { starts } => narrow::number(starts.get(index).copied().unwrap_or_default(), 1, input, out),
            Op::WithUniqueId => narrow::number(index as i64, node.partitions as i64, input, out),
            Op::KeyByPartition { modulus } => narrow::with_fixed_key((index % (*modulus).max(1)) as i64, input, out),
            Op::WithKey(key) => narrow::having_key(key.get(), origin, input, out),
            Op::Sample { sampler, seed } => super::sample::sample(sampler, *seed, index, origin, input, out),
            Op::Pipe { command } => self.pipe(command, origin, whole_input, out),
            Op::Combine { combiner, merging } => self.combine(combiner, *merging, origin, index, whole_input, out),
            Op::Distinct => self.distinct(origin, whole_input, out),
            Op::Group => self.group(origin, whole_input, out),
            Op::CoGroup => self.cogroup(part.whole(), true, out),
            Op::Subtract => self.cogroup(part.whole(), false, &mut |groups| keyed::only_left(groups, out)),
            Op::Join { keep_left, keep_right } => {
                input(&mut |groups| keyed::join(groups, *keep_left, *keep_right, out))
            }
            Op::InAll => input(&mut |groups| keyed::in_all(groups, out)),
            Op::Sort { ascending } => match node.inputs[0] {
                Input::Node(_) => sort::sort(self, *ascending, origin, whole_input, out),
                Input::Shuffle { id, maps } => {
                    let Fetched { blocks, keys } = self.fetch(id, maps, index)?;
                    blocks.chunk_by(|(_, a), (_, b)| a.section == b.section).try_for_each(|section| {
                        let input = &mut |out: &mut Sink| self.read_shuffle(id, section, keys.as_ref(), out);
                        sort::sort(self, *ascending, origin, input, out)
                    })
                }
            },
        }
    }

    /// Runs `part`'s step and all the steps just before it as one chain.
    fn run_steps(&self, part: Part<'t>, out: &mut Sink) -> Flow {
        let mut steps: Vec<Step> = Vec::new();
        let mut first = part;
        let parent = loop {
            if let Op::Step(step) = &*first.node.op {
                steps.push(step.clone());
            }
            let Input::Node(parent) = first.node.inputs[0] else { break None };
            let parent = Part { node: self.node(parent), ..part };
            match *parent.node.op {
                _ if parent.is_persisted() => break None,
                Op::Same | Op::Step(_) => first = parent,
                _ => break Some(parent.node),
            }
        };
        if steps.is_empty() {
            return self.read_input(first, 0, out);
        }
        steps.reverse();
        let mut chain = self.runtime.chain(&steps, part.index, part.lazy || self.stage.is_observed);
        match parent.map(|node| (&*node.op, node.partitions)) {
            Some((Op::Range { start, step, count }, partitions)) => {
                let range = slice(*count, partitions, part.index);
                self.count_input(part, range.end - range.start, |at, count| {
                    chain.push(Batch::Range { start: nth(*start, *step, range.start + at), step: *step, count }, out)
                })
            }
            _ => self.read_input(first, 0, &mut |batch| chain.push(Batch::Values(batch), out)),
        }
    }

    fn fetch(&self, shuffle: ShuffleId, maps: usize, reducer: usize) -> Flow<Fetched> {
        self.shuffles.fetch(shuffle, maps, reducer).map_err(Stop::Lost)
    }

    fn read_shuffle(
        &self,
        shuffle: ShuffleId,
        blocks: &[(usize, Parcel)],
        keys: Option<&KeyKinds>,
        out: &mut Sink,
    ) -> Flow {
        if let Some(keys) = keys {
            self.keys_read.borrow_mut().absorb(keys);
        }
        let mut arena = Arena::new();
        for (map, Parcel { block, .. }) in blocks {
            let records = block.load().map_err(|_: StorageError| Stop::Lost(LostOutput { shuffle, map: *map }))?;
            unpack(&records, keys.is_some(), &mut arena, &mut |batch| self.hand_over(batch, out))?;
        }
        Ok(())
    }

    /// The number of records, if they come from a shuffle through operators that can neither change it nor fail.
    fn count_unread(&self, mut part: Part<'t>) -> Flow<Option<usize>> {
        use crate::lang::closure::StepKind::{Keys, Values};
        let (mut unpaired, mut sorted) = (false, false);
        loop {
            match &*part.node.op {
                _ if part.is_persisted() => return Ok(None),
                Op::Same => {}
                Op::Step(Step { kind: Keys | Values, .. }) if !unpaired && !sorted => unpaired = true,
                Op::Sort { .. } => sorted = true,
                _ => return Ok(None),
            }
            match part.node.inputs[0] {
                Input::Node(parent) => part.node = self.node(parent),
                Input::Shuffle { id, maps } => {
                    let Fetched { blocks, keys } = self.fetch(id, maps, part.index)?;
                    let cannot_fail = match keys {
                        Some(keys) => !sorted || keys.are_sortable(),
                        None => !sorted && !unpaired,
                    };
                    return Ok(cannot_fail.then(|| blocks.iter().map(|(_, parcel)| parcel.block.records()).sum()));
                }
            }
        }
    }
}

/// Item `i` of a range. The item fits 64 bits even where its distance from the start does not.
fn nth(start: i64, step: i64, i: u64) -> i64 {
    start.wrapping_add(step.wrapping_mul(i as i64))
}
