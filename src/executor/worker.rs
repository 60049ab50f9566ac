//! Runs one task on the calling thread, against any source of shuffle blocks.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use super::pipeline::Task;
use super::stream::{Flow, Stop};
use super::{Output, TaskFailure, TaskMetrics, TaskOutput, TaskSet};
use crate::lang::closure::Runtime;
use crate::lang::{Console, ErrorKind, Interrupt, ScriptError, Stream, TaskInfo, TaskScope};
use crate::storage::{Lease, LostOutput, MapOutput, ShuffleSource, Store};
use crate::value::{Abandoned, cancellable};

/// How often a task starts over because a cached or spilled block is damaged.
const MAX_RESTARTS: usize = 3;

/// A set of tasks, with what is worked out once for all of them.
pub struct Stage {
    pub tasks: TaskSet,
    /// Whether a script could tell that records move in batches.
    pub(super) is_observed: bool,
}

impl Stage {
    pub fn new(tasks: TaskSet) -> Self {
        let mut closures = match &tasks.plan.output {
            Output::Shuffle(shuffle) => shuffle.closures(),
            Output::Result(action, _) => action.closures(),
        };
        closures.extend(tasks.plan.nodes.iter().flat_map(|node| node.op.closures()));
        let is_observed =
            closures.iter().any(|f| f.prints()) || closures.iter().filter(|f| f.uses_accumulators()).count() > 1;
        Self { tasks, is_observed }
    }
}

/// What a task that succeeded leaves.
pub struct Finished {
    pub output: TaskOutput,
    /// A map task's blocks, for the caller to file or send.
    pub written: Option<MapOutput>,
    /// Covers the result's memory. Hold it until the driver has taken all the results of the job.
    pub lease: Lease,
}

/// What the tasks of one process share.
pub struct Worker {
    pub runtime: Arc<Runtime>,
    pub store: Store,
    pub console: Arc<dyn Console>,
    /// The stack of each thread that runs tasks.
    pub stack_bytes: usize,
}

struct Silence;

impl Console for Silence {
    fn print(&self, _: Stream, _: &str) -> std::io::Result<()> {
        Ok(())
    }
}

impl Worker {
    /// Makes one attempt at one partition.
    pub fn run(
        &self,
        stage: &Stage,
        partition: usize,
        attempt: usize,
        shuffles: &dyn ShuffleSource,
        cancel: &Interrupt,
    ) -> (Result<Finished, TaskFailure>, TaskMetrics) {
        let started = Instant::now();
        let info = TaskInfo { stage: stage.tasks.stage, partition, attempt };
        let console = if stage.tasks.traceless { Arc::new(Silence) } else { Arc::clone(&self.console) };
        let mut restarts = 0;
        loop {
            let task = Task::new(self, stage, shuffles, &*console, cancel);
            let scope = TaskScope::enter(info, Arc::clone(&console), Arc::clone(cancel));
            let result = match cancellable(cancel, || without_panics(|| task.run(partition))) {
                Ok(mut finished) => {
                    finished.output.accumulators = scope.finish();
                    Ok(finished)
                }
                Err(Stop::Damaged(_)) if restarts < MAX_RESTARTS => {
                    restarts += 1;
                    continue;
                }
                Err(Stop::Lost(LostOutput { shuffle, map })) => Err(TaskFailure::Fetch { shuffle, map }),
                Err(Stop::Evicted) => Err(TaskFailure::Evicted),
                Err(Stop::Failed(error) | Stop::Damaged(error))
                    if error.kind != ErrorKind::Interrupted && !cancel.load(Ordering::Relaxed) =>
                {
                    Err(TaskFailure::Error(error))
                }
                Err(_) => Err(TaskFailure::Cancelled),
            };
            return (result, TaskMetrics { duration: started.elapsed(), ..task.into_metrics() });
        }
    }
}

fn without_panics<T>(work: impl FnOnce() -> Flow<T>) -> Flow<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        if let Some(cause) = panic.downcast_ref::<Abandoned>() {
            return Err(ScriptError::from(cause).into());
        }
        let text = panic.downcast_ref::<&str>().copied().or_else(|| panic.downcast_ref::<String>().map(String::as_str));
        let error = ScriptError::new(format!("internal error in a task: {}", text.unwrap_or("no message")));
        Err(error.help("this is a fault in ferro-shell, not in the script; please report it").into())
    })
}
