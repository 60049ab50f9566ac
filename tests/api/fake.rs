//! A backend that computes nothing. It notes what it is asked, and its tasks end as a test says.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use ferro_shell::api::{Call, Conf, Items, SparkContext};
use ferro_shell::executor::*;
use ferro_shell::lang::closure::Runtime;
use ferro_shell::lang::{Interrupt, ScriptError, Site, Sources};
use ferro_shell::rdd::{Partitioner, Rdd, RddId, ShuffleId};
use ferro_shell::scheduler::{Event, JobRecord, Listener, StageStatus};
use ferro_shell::value::{Owned, Value};
use parking_lot::{Mutex, MutexGuard};

/// Each stage that was submitted, with its partitions.
type Submitted = Vec<(StageId, Vec<usize>)>;

/// What a task does instead of succeeding.
pub enum Mishap {
    Error,
    Fetch(ShuffleId, usize),
    /// Its executor dies, and these map outputs with it.
    Crash(Vec<(ShuffleId, usize)>),
    /// The user presses Ctrl-C while it runs.
    Interrupt,
}

#[derive(Default)]
pub struct State {
    pub submitted: Submitted,
    /// The most task sets that were out at once.
    pub most_at_once: usize,
    /// By stage and partition. Each happens once.
    pub mishaps: Vec<(StageId, usize, Mishap)>,
    pub outputs: BTreeSet<(ShuffleId, usize)>,
    pub cache: BTreeSet<(RddId, usize)>,
    pub released: Vec<RddId>,
    pub heard: Vec<Event>,
    sets: VecDeque<TaskSet>,
    events: VecDeque<TaskEvent>,
    interrupt: Interrupt,
}

#[derive(Clone, Default)]
struct Fake(Arc<Mutex<State>>);

impl State {
    /// Runs the next task of the oldest set.
    fn step(&mut self) -> Option<()> {
        let set = self.sets.front_mut()?;
        if set.partitions.is_empty() {
            self.events.push_back(TaskEvent::SetEnded { set: set.id });
            return self.sets.pop_front().map(drop);
        }
        let task = TaskId { set: set.id, partition: set.partitions.remove(0), attempt: 0 };
        let mishap =
            self.mishaps.iter().position(|(stage, partition, _)| (*stage, *partition) == (set.stage, task.partition));
        let result = match mishap.map(|at| self.mishaps.remove(at).2) {
            Some(Mishap::Error) => Err(TaskFailure::Error(ScriptError::new("mishap"))),
            Some(Mishap::Fetch(shuffle, map)) => Err(TaskFailure::Fetch { shuffle, map }),
            Some(Mishap::Crash(outputs)) => {
                self.events.push_back(TaskEvent::Lost { set: set.id, outputs });
                Err(TaskFailure::Cancelled)
            }
            other => {
                self.interrupt.store(other.is_some(), Ordering::Relaxed);
                if let Output::Shuffle(shuffle) = &set.plan.output {
                    self.outputs.insert((shuffle.id, task.partition));
                }
                let kept = set.plan.nodes.iter().filter(|node| node.storage.keeps() && !set.traceless);
                self.cache.extend(kept.map(|node| (node.rdd, task.partition)));
                Ok(TaskOutput { value: Owned::new(Value::int(1)), accumulators: Vec::new() })
            }
        };
        if result.is_err() {
            set.partitions.clear();
        }
        self.events.push_back(TaskEvent::Started { task, slot: 0, at: Instant::now() });
        self.events.push_back(TaskEvent::Ended { task, result, metrics: TaskMetrics::default() });
        Some(())
    }
}

impl Backend for Fake {
    fn slots(&self) -> usize {
        2
    }

    fn submit(&mut self, tasks: TaskSet) {
        let state = &mut *self.0.lock();
        state.submitted.push((tasks.stage, tasks.partitions.clone()));
        state.sets.push_back(tasks);
        state.most_at_once = state.most_at_once.max(state.sets.len());
    }

    fn next_event(&mut self, _: Duration) -> Option<TaskEvent> {
        let mut state = self.0.lock();
        if state.events.is_empty() {
            state.step().expect("the scheduler waits for a task that it never submitted");
        }
        state.events.pop_front()
    }

    fn cancel(&mut self) {
        self.0.lock().sets.iter_mut().for_each(|set| set.partitions.clear());
    }

    fn cached(&self, rdd: RddId) -> Vec<CachedPartition> {
        let describe =
            |(_, partition): &(RddId, usize)| CachedPartition { partition: *partition, memory_bytes: 1, disk_bytes: 0 };
        self.0.lock().cache.range((rdd, 0)..(rdd + 1, 0)).map(describe).collect()
    }

    fn drop_shuffle(&mut self, shuffle: ShuffleId, map: Option<usize>) {
        remove(&mut self.0.lock().outputs, shuffle, map);
    }

    fn drop_cache(&mut self, rdd: RddId, partition: Option<usize>) {
        remove(&mut self.0.lock().cache, rdd, partition);
    }

    fn release_cache(&mut self, rdd: RddId) {
        self.0.lock().released.push(rdd);
    }
}

fn remove(blocks: &mut BTreeSet<(usize, usize)>, id: usize, part: Option<usize>) {
    blocks.extract_if((id, 0)..(id + 1, 0), |(_, own)| part.is_none_or(|part| part == *own)).for_each(drop);
}

impl Listener for Fake {
    fn on_event(&mut self, event: &Event, _: &JobRecord) {
        self.0.lock().heard.push(event.clone());
    }
}

/// A context on the fake backend.
pub struct Rig {
    pub sc: SparkContext,
    fake: Fake,
}

impl Rig {
    pub fn new() -> Self {
        let fake = Fake::default();
        let (runtime, interrupt) = (Arc::new(Runtime::new(false)), fake.0.lock().interrupt.clone());
        let sc = SparkContext::with_backend(
            Conf::new([]).unwrap(),
            Box::new(fake.clone()),
            runtime,
            interrupt,
            Sources::default(),
        );
        sc.add_listener(Box::new(fake.clone()));
        Self { sc, fake }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.fake.0.lock()
    }

    pub fn call(&self) -> Call<'_> {
        self.sc.call("test", Site::default())
    }

    pub fn source(&self, partitions: usize) -> Rdd {
        self.call().parallelize(Items::range(0, 10, 1).unwrap(), Some(partitions))
    }

    pub fn narrow(&self, rdd: &Rdd) -> Rdd {
        self.call().glom(rdd)
    }

    pub fn wide(&self, rdd: &Rdd, partitions: usize) -> Rdd {
        self.call().partition_by(&self.narrow(rdd), Partitioner::Hash(partitions))
    }

    /// Counts the RDD. Gives the outcome and what was submitted.
    pub fn try_run(&self, rdd: &Rdd) -> (Result<i64, ScriptError>, Submitted) {
        let result = self.call().count(rdd);
        let mut state = self.state();
        assert!(state.sets.is_empty() && state.events.is_empty(), "the job left tasks behind");
        state.interrupt.store(false, Ordering::Relaxed);
        (result, std::mem::take(&mut state.submitted))
    }

    /// What a successful count submits. Each partition must have counted once.
    pub fn run(&self, rdd: &Rdd) -> Submitted {
        let (result, submitted) = self.try_run(rdd);
        assert_eq!(result, Ok(rdd.partitions().unwrap() as i64));
        submitted
    }

    pub fn last_job(&self) -> Arc<JobRecord> {
        self.sc.history().jobs().pop().unwrap()
    }

    pub fn statuses(&self) -> Vec<StageStatus> {
        self.last_job().stages.iter().map(|stage| stage.status).collect()
    }
}
