//! The DAGScheduler: cuts a job into stages, runs the missing ones on a backend, and tells listeners.

mod blocks;
mod history;
mod plan;
mod record;
mod run;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

pub use blocks::{Blocks, CacheState, MapOutput, ShuffleState, StorageState};
pub use history::History;
pub use record::*;

use crate::executor::{Backend, StageId};
use crate::lang::closure::Origin;
use crate::lang::{AccumulatorUpdate, ScriptError, Sources};
use crate::rdd::{Action, Op, Rdd, ShuffleId, Unreachable};
use crate::value::Owned;
use plan::Plan;
use run::Run;

/// What happens in a job. `stage` is a position in [`JobRecord::stages`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// The job is planned, so its skips are known.
    JobStarted,
    /// The parents that must run first. With none, the stage is submitted next.
    StageWaiting {
        stage: usize,
        missing: Vec<StageId>,
    },
    StageSubmitted {
        stage: usize,
        tasks: usize,
    },
    TaskStarted {
        stage: usize,
        partition: usize,
        attempt: usize,
    },
    /// The task is the last of the stage's `tasks`.
    TaskEnded {
        stage: usize,
    },
    /// A task of `stage` found a map output gone. That map task will run again, even if its stage was skipped.
    OutputLost {
        stage: usize,
        shuffle: ShuffleId,
        map: usize,
    },
    StageEnded {
        stage: usize,
    },
    /// Time has passed, and nothing else has happened.
    Tick,
    JobEnded,
}

/// Hears of every job. It is called on the thread that runs the job, and must not call the scheduler.
pub trait Listener: Send {
    fn on_event(&mut self, event: &Event, job: &JobRecord);
}

/// A request to apply an action to some partitions of an RDD.
pub struct Job<'a> {
    pub rdd: &'a Rdd,
    /// Without repeats. Results come in this order.
    pub partitions: Vec<usize>,
    /// Work on the RDD's records before the action, which Spark does without an RDD of its own.
    pub filter: Option<Op>,
    pub action: Action,
    pub origin: &'a Origin,
    /// What the job is for, if the user did not plainly ask for it.
    pub label: Option<String>,
}

/// How a job went.
pub struct Outcome {
    pub results: Result<Vec<Owned>, ScriptError>,
    /// What its finished tasks added, by stage and then partition, so in the same order on every run.
    pub accumulators: Vec<AccumulatorUpdate>,
}

impl<'a> Job<'a> {
    pub fn new(rdd: &'a Rdd, partitions: impl IntoIterator<Item = usize>, action: Action, origin: &'a Origin) -> Self {
        Self { rdd, partitions: partitions.into_iter().collect(), filter: None, action, origin, label: None }
    }

    pub fn labelled(self, label: impl Into<String>) -> Self {
        Self { label: Some(label.into()), ..self }
    }
}

/// What holds for the jobs to come.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// How often a task may fail before its job does. Zero counts as one.
    pub max_failures: usize,
    /// How long each task waits before it starts.
    pub delay: Duration,
    pub description: Option<Arc<str>>,
    pub log_level: LogLevel,
}

/// Runs one job at a time.
pub struct Scheduler {
    pub settings: Settings,
    pub blocks: Blocks,
    listeners: Vec<Box<dyn Listener>>,
    history: History,
    interrupt: Arc<AtomicBool>,
    sources: Sources,
    next_job: JobId,
    next_set: u64,
}

impl Scheduler {
    /// A running job is cancelled when `interrupt` is set.
    pub fn new(
        backend: Box<dyn Backend>,
        unreachable: Receiver<Unreachable>,
        interrupt: Arc<AtomicBool>,
        sources: Sources,
    ) -> Self {
        Self {
            settings: Settings::default(),
            blocks: Blocks::new(backend, unreachable),
            listeners: Vec::new(),
            history: History::default(),
            interrupt,
            sources,
            next_job: 0,
            next_set: 0,
        }
    }

    pub fn add_listener(&mut self, listener: Box<dyn Listener>) {
        self.listeners.push(listener);
    }

    pub fn history(&self) -> History {
        self.history.clone()
    }

    /// The stages that an action on all of `rdd` would have, from the planner that a run uses.
    pub fn forecast(&mut self, rdd: &Rdd) -> Result<Vec<StageRecord>, ScriptError> {
        self.blocks.free_unreachable();
        Ok(Plan::new(&self.blocks, rdd, rdd.partitions()?)?.records)
    }

    /// Runs the job. If its stages cannot be built, it takes no id and leaves no record.
    pub fn run(&mut self, job: Job) -> Result<Outcome, ScriptError> {
        self.blocks.free_unreachable();
        let (mut record, outcome) = self.plan_and_run(job, false)?;
        self.next_job += 1;
        record.stages.iter_mut().for_each(|stage| stage.tasks.shrink_to_fit());
        self.history.push(record);
        Ok(outcome)
    }

    /// Runs the jobs unseen: they leave no record, id, map output, cached partition, print or accumulator update.
    pub fn run_traceless<'a>(&mut self, jobs: impl Iterator<Item = Job<'a>>) -> Result<Vec<Vec<Owned>>, ScriptError> {
        let before = self.blocks.mark();
        let results = jobs.map(|job| self.plan_and_run(job, true)?.1.results).collect();
        self.blocks.rewind(before);
        results
    }

    fn plan_and_run(&mut self, job: Job, traceless: bool) -> Result<(JobRecord, Outcome), ScriptError> {
        let plan = Plan::new(&self.blocks, job.rdd, job.partitions.len())?;
        self.blocks.register(&plan);
        let record = JobRecord {
            id: self.next_job,
            origin: job.origin.clone(),
            call_site: format!("{} at {}", job.origin.method, self.sources.describe(job.origin.site)),
            label: job.label.clone(),
            description: self.settings.description.clone(),
            log_level: self.settings.log_level,
            status: JobStatus::Running,
            error: None,
            started: Instant::now(),
            duration: Duration::ZERO,
            slots: self.blocks.backend.slots(),
            stages: plan.records,
        };
        Ok(Run::new(self, record, plan.stages, job, traceless).finish())
    }
}
