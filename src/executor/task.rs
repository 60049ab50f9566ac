//! Tasks as plain data, and the trait through which the scheduler has them run.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::lang::closure::Origin;
use crate::lang::{AccumulatorUpdate, ScriptError};
use crate::rdd::{Action, Op, RddId, Shuffle, ShuffleId, StorageLevel};
use crate::storage::{CachedPartition, ShuffleBlocks};
use crate::value::Owned;

pub type StageId = usize;

/// The RDDs of one stage and what becomes of the last one's records.
#[derive(Debug, Serialize, Deserialize)]
pub struct StagePlan {
    /// Each RDD once, parents first. The stage's own RDD is the last.
    pub nodes: Vec<PlanNode>,
    pub output: Output,
}

impl StagePlan {
    /// What partition `index` of `node` reads, as (input, partition of that input).
    pub fn parents(&self, node: &PlanNode, index: usize) -> Vec<(usize, usize)> {
        let partitions = |input: &Input| match input {
            Input::Node(parent) => self.nodes[*parent].partitions,
            Input::Shuffle { .. } => node.partitions,
        };
        let inputs: Vec<_> = node.inputs.iter().map(partitions).collect();
        node.op.parent_partitions(index, node.partitions, &inputs)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct PlanNode {
    pub rdd: RddId,
    pub op: Arc<Op>,
    pub inputs: Vec<Input>,
    pub partitions: usize,
    pub storage: StorageLevel,
    pub origin: Origin,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Input {
    /// A position in `nodes`.
    Node(usize),
    /// The task's partition of what `maps` map tasks wrote.
    Shuffle { id: ShuffleId, maps: usize },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Output {
    Shuffle(Arc<Shuffle>),
    Result(Action, Origin),
}

/// The missing tasks of one stage.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskSet {
    /// Names this submission in events. A stage that is submitted again gets a new one.
    pub id: u64,
    pub stage: StageId,
    pub plan: Arc<StagePlan>,
    /// Tasks start in this order.
    pub partitions: Vec<usize>,
    /// A task is tried until it has failed this often. Then the set's waiting tasks never start.
    pub max_failures: usize,
    pub delay: Delay,
    /// For looking inside: the tasks print nothing and fill no cache.
    pub traceless: bool,
}

/// How long tasks wait before they start, so that people can watch.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Delay {
    pub usual: Duration,
    /// The partitions whose tasks wait for another time.
    pub stragglers: BTreeMap<usize, Duration>,
}

impl Delay {
    pub fn of(&self, partition: usize) -> Duration {
        self.stragglers.get(&partition).copied().unwrap_or(self.usual)
    }
}

impl From<Duration> for Delay {
    fn from(usual: Duration) -> Self {
        Self { usual, stragglers: BTreeMap::new() }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct TaskId {
    pub set: u64,
    pub partition: usize,
    pub attempt: usize,
}

#[derive(Debug)]
pub enum TaskEvent {
    /// `slot` is the thread or core that runs it.
    Started {
        task: TaskId,
        slot: usize,
        at: std::time::Instant,
    },
    Ended {
        task: TaskId,
        result: Result<TaskOutput, TaskFailure>,
        metrics: TaskMetrics,
    },
    /// These map outputs went with their executor, so the set ends early and has to be submitted again.
    Lost {
        set: u64,
        outputs: Vec<(ShuffleId, usize)>,
    },
    /// No task of the set runs or will start. This is always a set's last event.
    SetEnded {
        set: u64,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TaskOutput {
    /// The action's result, or `()` from a map task.
    pub value: Owned,
    pub accumulators: Vec<AccumulatorUpdate>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum TaskFailure {
    Error(ScriptError),
    /// A map output is gone or damaged. The task is not retried: its map task has to run first.
    Fetch {
        shuffle: ShuffleId,
        map: usize,
    },
    /// An [`Op::Covered`] RDD has left the cache. The stage has to be submitted again with its whole lineage.
    Evicted,
    Cancelled,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TaskMetrics {
    pub duration: Duration,
    /// The records that it took from files, arrays and ranges.
    pub input_records: u64,
    /// The records that came out of the stage's last RDD.
    pub records: u64,
    pub shuffle_records: u64,
    pub shuffle_bytes: u64,
    pub spilled_bytes: u64,
    /// The RDDs of which a partition was read from the cache, once for each such partition.
    pub cache_hits: Vec<RddId>,
    /// Bad rows that a reader was told to drop.
    pub skipped_rows: u64,
    /// Cells that a CSV writer kept from running as formulas.
    pub escaped_cells: u64,
}

/// Something of which executors hold the parts: the outputs of a shuffle's map tasks, or the partitions of a cache.
#[derive(Clone, Copy, Debug)]
pub enum Stored {
    Shuffle(ShuffleId),
    Cache(RddId),
}

/// Runs tasks, and owns the shuffle and cache blocks that they leave.
pub trait Backend: Send {
    /// How many tasks run at once.
    fn slots(&self) -> usize;

    /// An id for the application. It is asked for once.
    fn app_id(&self) -> String {
        format!("local-{}", jiff::Timestamp::now().as_millisecond())
    }

    fn submit(&mut self, tasks: TaskSet);

    /// The next event, or `None` after `timeout`. A failure or a set's end cuts the wait short; others need not.
    fn next_event(&mut self, timeout: Duration) -> Option<TaskEvent>;

    /// Stops every submitted set. Each still ends with `SetEnded`; finished map outputs stay.
    fn cancel(&mut self);

    /// The partitions of `rdd` that are cached now, in order.
    fn cached(&self, rdd: RddId) -> Vec<CachedPartition>;

    /// The ids of the executors. Where there are no real ones, each slot plays one.
    fn executors(&self) -> Vec<usize> {
        (0..self.slots()).collect()
    }

    /// The executor of each of the `parts` of `stored`. Played ones hold them in turn, whichever thread made them.
    fn holders(&self, _stored: Stored, parts: usize) -> Vec<Option<usize>> {
        (0..parts).map(|part| Some(part % self.slots())).collect()
    }

    /// The blocks of a shuffle, if they are in this process.
    fn shuffle_blocks(&self, _shuffle: ShuffleId) -> Option<ShuffleBlocks> {
        None
    }

    /// Drops one map task's output, or with `None` the whole shuffle.
    fn drop_shuffle(&mut self, shuffle: ShuffleId, map: Option<usize>);

    /// Drops one cached partition, or with `None` all of them.
    fn drop_cache(&mut self, rdd: RddId, partition: Option<usize>);

    /// Says that no variable reaches `rdd` any more, so its cache is the first to go when room is short.
    fn release_cache(&mut self, rdd: RddId);
}
