//! The `local[N]` backend: a pool of N threads in this process.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::{Backend, Output, Stage, TaskEvent, TaskFailure, TaskId, TaskOutput, TaskSet, Worker};
use crate::lang::closure::Runtime;
use crate::lang::{Console, Interrupt, ScriptError};
use crate::rdd::{RddId, ShuffleId};
use crate::storage::{Budget, CachedPartition, Lease, ShuffleBlocks, ShuffleStore, Store, task_stack_bytes};

#[derive(Clone, Debug)]
pub struct LocalConfig {
    pub threads: usize,
    /// The memory budget in bytes; by default a share of the machine's.
    pub memory: Option<u64>,
    /// Where spill files go; by default the system's folder for temporary files.
    pub local_dir: Option<PathBuf>,
}

/// Runs tasks in the order they were submitted, N at a time.
pub struct LocalBackend {
    pool: ThreadPool,
    shared: Arc<Shared>,
    sets: Vec<Weak<RunningSet>>,
}

struct Shared {
    worker: Worker,
    shuffles: ShuffleStore,
    events: Mutex<VecDeque<TaskEvent>>,
    /// Signals the events that the scheduler must act on. It finds the others when its wait runs out.
    urgent: Condvar,
}

struct RunningSet {
    stage: Stage,
    shared: Arc<Shared>,
    /// The position of the next task to start.
    next: AtomicUsize,
    /// Set once the set cannot succeed. Running tasks still finish, so that their map outputs are kept.
    abandoned: AtomicBool,
    cancel: Interrupt,
    /// The leases of the results so far. The lock also guards the wait on `cancelled`.
    results: Mutex<Vec<Lease>>,
    cancelled: Condvar,
}

impl LocalBackend {
    pub fn new(config: LocalConfig, runtime: Arc<Runtime>, console: Arc<dyn Console>) -> Result<Self, ScriptError> {
        let threads = config.threads.max(1);
        let store = Store::new(Budget::new(config.memory, threads), config.local_dir)?;
        let stack_bytes = task_stack_bytes(threads);
        let pool = ThreadPoolBuilder::new().num_threads(threads).stack_size(stack_bytes);
        let pool = pool.thread_name(|slot| format!("task-{slot}")).build().map_err(|error| {
            ScriptError::new(format!("cannot start {threads} threads: {error}"))
                .help("ask for fewer: --master local[2]")
        })?;
        let shared = Shared {
            worker: Worker { runtime, store, console, stack_bytes },
            shuffles: Default::default(),
            events: Mutex::default(),
            urgent: Condvar::new(),
        };
        Ok(Self { pool, shared: Arc::new(shared), sets: Vec::new() })
    }
}

impl Backend for LocalBackend {
    fn slots(&self) -> usize {
        self.pool.current_num_threads()
    }

    fn submit(&mut self, tasks: TaskSet) {
        let runners = tasks.partitions.len().min(self.slots());
        let set = Arc::new(RunningSet {
            stage: Stage::new(tasks),
            shared: Arc::clone(&self.shared),
            next: AtomicUsize::new(0),
            abandoned: AtomicBool::new(false),
            cancel: Interrupt::default(),
            results: Mutex::default(),
            cancelled: Condvar::new(),
        });
        self.sets.retain(|set| set.strong_count() > 0);
        self.sets.push(Arc::downgrade(&set));
        for set in std::iter::repeat_n(set, runners) {
            self.pool.spawn_fifo(move || set.run_waiting_tasks());
        }
    }

    fn next_event(&mut self, timeout: Duration) -> Option<TaskEvent> {
        let mut events = self.shared.events.lock();
        if events.is_empty() {
            self.shared.urgent.wait_for(&mut events, timeout);
        }
        events.pop_front()
    }

    fn cancel(&mut self) {
        for set in self.sets.drain(..).filter_map(|set| set.upgrade()) {
            set.abandoned.store(true, Ordering::Relaxed);
            set.cancel.store(true, Ordering::Relaxed);
            let _waiting = set.results.lock();
            set.cancelled.notify_all();
        }
    }

    fn cached(&self, rdd: RddId) -> Vec<CachedPartition> {
        self.shared.worker.store.cache().partitions(rdd)
    }

    fn shuffle_blocks(&self, shuffle: ShuffleId) -> Option<ShuffleBlocks> {
        Some(self.shared.shuffles.blocks(shuffle))
    }

    fn drop_shuffle(&mut self, shuffle: ShuffleId, map: Option<usize>) {
        self.shared.shuffles.remove(shuffle, map);
    }

    fn drop_cache(&mut self, rdd: RddId, partition: Option<usize>) {
        self.shared.worker.store.cache().remove(rdd, partition);
    }

    fn release_cache(&mut self, rdd: RddId) {
        self.shared.worker.store.cache().release(rdd);
    }
}

impl Drop for LocalBackend {
    fn drop(&mut self) {
        self.cancel();
    }
}

impl RunningSet {
    fn run_waiting_tasks(&self) {
        while !self.abandoned.load(Ordering::Relaxed)
            && let Some(partition) = self.stage.tasks.partitions.get(self.next.fetch_add(1, Ordering::Relaxed))
        {
            let mut attempt = 0;
            while self.needs_another_attempt(TaskId { set: self.stage.tasks.id, partition: *partition, attempt }) {
                attempt += 1;
            }
        }
    }

    /// Makes one attempt, and says whether there should be another.
    fn needs_another_attempt(&self, task: TaskId) -> bool {
        let slot = rayon::current_thread_index().unwrap_or_default();
        self.send(TaskEvent::Started { task, slot, at: Instant::now() });
        let waited = self.wait_out_delay(task.partition);
        let Shared { worker, shuffles, .. } = &*self.shared;
        let (result, mut metrics) = worker.run(&self.stage, task.partition, task.attempt, shuffles, &self.cancel);
        metrics.duration += waited;
        let result = result.map(|finished| self.keep(task.partition, finished));
        let retry = match &result {
            Err(TaskFailure::Error(error)) => error.is_catchable() && task.attempt + 1 < self.stage.tasks.max_failures,
            Err(TaskFailure::Fetch { shuffle, map }) => {
                shuffles.remove(*shuffle, Some(*map));
                false
            }
            Ok(_) | Err(TaskFailure::Evicted | TaskFailure::Cancelled) => false,
        };
        if result.is_err() && !retry {
            self.abandoned.store(true, Ordering::Relaxed);
        }
        self.send(TaskEvent::Ended { task, result, metrics });
        retry && !self.abandoned.load(Ordering::Relaxed)
    }

    fn keep(&self, partition: usize, finished: super::Finished) -> TaskOutput {
        match (&self.stage.tasks.plan.output, finished.written) {
            (Output::Shuffle(shuffle), Some(written)) => self.shared.shuffles.put(shuffle.id, partition, written),
            _ => self.results.lock().push(finished.lease),
        }
        finished.output
    }

    fn wait_out_delay(&self, partition: usize) -> Duration {
        let (start, delay) = (Instant::now(), self.stage.tasks.delay.of(partition));
        if delay.is_zero() {
            return delay;
        }
        self.cancelled.wait_while_for(&mut self.results.lock(), |_| !self.cancel.load(Ordering::Relaxed), delay);
        start.elapsed()
    }

    fn send(&self, event: TaskEvent) {
        // Waking the driver for every task would cost more than a short task does.
        let is_urgent = matches!(event, TaskEvent::SetEnded { .. } | TaskEvent::Ended { result: Err(_), .. });
        self.shared.events.lock().push_back(event);
        if is_urgent {
            self.shared.urgent.notify_one();
        }
    }
}

/// The set is dropped when its last runner returns.
impl Drop for RunningSet {
    fn drop(&mut self) {
        self.results.get_mut().clear();
        self.send(TaskEvent::SetEnded { set: self.stage.tasks.id });
    }
}
