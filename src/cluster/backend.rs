//! The backend that has Spark run task sets, and turns what the bridge says into the scheduler's events.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::application::{Application, News};
use super::executors::{ExecutorId, Executors};
use super::launch::ClusterConfig;
use super::link::{Kind, MAX_BYTES, Message};
use super::payload::{Assignment, ContextId, Order, Report};
use crate::executor::{Backend, CachedPartition, Input, Output, Stored, TaskEvent, TaskFailure, TaskId, TaskSet};
use crate::lang::{Broadcast, Console, Interrupt, ScriptError, WeakBroadcast};
use crate::rdd::{RddId, ShuffleId};
use crate::value::wire;

/// How many sets in a row may end unfinished with neither an error nor a lost output to show for it.
const MAX_FRUITLESS: usize = 10;

/// Runs one context's tasks on a Spark cluster.
pub struct ClusterBackend {
    application: Arc<Mutex<Application>>,
    executors: Arc<Mutex<Executors>>,
    context: ContextId,
    compile: bool,
    sets: HashMap<u64, RunningSet>,
    /// The map outputs that the scheduler counts on, and where. Spark may have lost some, or hold worthless ones besides.
    outputs: HashMap<ShuffleId, HashMap<usize, ExecutorId>>,
    /// The broadcasts that the bridge has.
    shared: HashMap<u64, WeakBroadcast>,
    busy_slots: BTreeSet<usize>,
    fruitless: usize,
    events: VecDeque<TaskEvent>,
}

struct RunningSet {
    writes: Option<ShuffleId>,
    /// The partitions that have neither succeeded nor failed.
    open: BTreeSet<usize>,
    /// The slot of each running task, by partition and attempt.
    running: HashMap<(usize, usize), usize>,
    /// Whether the scheduler already knows why the set will not finish.
    stopped: bool,
}

impl ClusterBackend {
    /// Returns once the cluster can run tasks. Setting `interrupt` ends the wait.
    pub fn new(
        config: ClusterConfig,
        compile: bool,
        console: Arc<dyn Console>,
        interrupt: &Interrupt,
    ) -> Result<Self, ScriptError> {
        let (application, context) = Application::join(config, console, interrupt)?;
        let executors = Arc::clone(&application.lock().executors);
        let (sets, outputs, shared, busy_slots, events) = Default::default();
        Ok(Self { application, executors, context, compile, sets, outputs, shared, busy_slots, fruitless: 0, events })
    }

    fn send(&self, kind: Kind, id: u64, bytes: &[u8]) {
        self.application.lock().send(kind, &[self.context.qualify(id)], bytes);
    }

    /// Hands the bridge the broadcasts that it lacks, and takes back those that nothing uses any more.
    fn share(&mut self, broadcasts: &HashMap<u64, Broadcast>) -> Result<(), ScriptError> {
        let unused: Vec<_> = self.shared.extract_if(|_, broadcast| !broadcast.is_alive()).map(|(id, _)| id).collect();
        for id in unused {
            self.send(Kind::Unshare, id, &[]);
            self.executors.lock().give(Order::DropBroadcast(self.context, id));
        }
        for (id, broadcast) in broadcasts {
            if !self.shared.contains_key(id) {
                self.send(Kind::Share, *id, &encode(broadcast.value(), "a broadcast")?);
                self.shared.insert(*id, broadcast.downgrade());
            }
        }
        Ok(())
    }

    fn launch(&mut self, tasks: &TaskSet) -> Result<(), ScriptError> {
        let (context, plan) = (self.context, &tasks.plan);
        let (encoded, broadcasts) = Broadcast::by_id(HashMap::new(), || encode(tasks, "a stage"));
        let encoded = encoded?.into();
        self.share(&broadcasts)?;
        let mut executors = self.executors.lock();
        let places = executors.places(context, plan, &tasks.partitions);
        let assignment = Assignment {
            context,
            compile: self.compile,
            threads: executors.cores().max().unwrap_or(1),
            orders: executors.open_orders(),
            broadcasts: broadcasts.into_keys().collect(),
            tasks: encoded,
        };
        drop(executors);
        // A shuffle that a cache makes needless may be incomplete. Spark must not hear of it, or it would run it.
        let complete = |input: &Input| match input {
            Input::Shuffle { id, maps } if *maps > 0 && self.outputs.get(id)?.len() == *maps => Some(*id as u64),
            _ => None,
        };
        let inputs: BTreeSet<_> = plan.nodes.iter().flat_map(|node| &node.inputs).filter_map(complete).collect();
        let (written, reducers) = match &plan.output {
            Output::Shuffle(shuffle) => (context.qualify(shuffle.id as u64), shuffle.partitioner.partitions().max(1)),
            Output::Result(..) => (-1, 0),
        };
        let count = plan.nodes.last().map_or(0, |node| node.partitions);
        let mut numbers = vec![context.qualify(tasks.id), tasks.stage as i64, count as i64, written, reducers as i64];
        let lists: [Vec<i64>; 4] = [
            inputs.into_iter().map(|id| context.qualify(id)).collect(),
            assignment.broadcasts.iter().map(|id| context.qualify(*id)).collect(),
            tasks.partitions.iter().map(|partition| *partition as i64).collect(),
            places.into_iter().map(|executor| executor.unwrap_or(-1)).collect(),
        ];
        for list in lists {
            numbers.push(list.len() as i64);
            numbers.extend(list);
        }
        self.application.lock().send(Kind::Submit, &numbers, &encode(&assignment, "a stage")?);
        Ok(())
    }

    fn hear(&mut self, message: &Message, at: Instant) -> Option<()> {
        let (set, rest) = message.numbers.split_first()?;
        let set = self.context.own(*set)?;
        let task =
            |partition: i64, attempt: i64| TaskId { set, partition: partition as usize, attempt: attempt as usize };
        match (message.kind, rest) {
            (Kind::TaskStarted, [partition, attempt]) => self.task_started(task(*partition, *attempt), at),
            (Kind::TaskEnded, [partition, attempt, executor]) => {
                self.task_ended(task(*partition, *attempt), *executor, &message.bytes)
            }
            (Kind::SetEnded, [again, missing @ ..]) => {
                self.judge(set, *again == 1, missing, &message.text());
                self.end(set)
            }
            _ => None,
        }
    }

    fn task_started(&mut self, task: TaskId, at: Instant) -> Option<()> {
        let set = self.sets.get_mut(&task.set)?;
        let slot = (0..).find(|slot| self.busy_slots.insert(*slot))?;
        set.running.insert((task.partition, task.attempt), slot);
        self.events.push_back(TaskEvent::Started { task, slot, at });
        Some(())
    }

    fn task_ended(&mut self, task: TaskId, executor: ExecutorId, report: &[u8]) -> Option<()> {
        let set = self.sets.get_mut(&task.set)?;
        self.busy_slots.remove(&set.running.remove(&(task.partition, task.attempt))?);
        // Without a report the attempt was killed or lost, and it is Spark's to try again.
        let (mut result, metrics) = match wire::from_bytes::<Report>(report) {
            Ok(report) if set.open.remove(&task.partition) => {
                self.executors.lock().note(executor, self.context, report.holdings);
                set.stopped |= report.result.is_err();
                (report.result, report.metrics)
            }
            _ => (Err(TaskFailure::Cancelled), Default::default()),
        };
        match (&mut result, set.writes) {
            (Ok(_), Some(shuffle)) => drop(self.outputs.entry(shuffle).or_default().insert(task.partition, executor)),
            (Err(TaskFailure::Error(error)), _) => place(error, self.executors.lock().name(executor)),
            _ => {}
        }
        self.events.push_back(TaskEvent::Ended { task, result, metrics });
        Some(())
    }

    /// Tells the scheduler why a set that Spark is done with has tasks left, if it has and nothing has said why.
    fn judge(&mut self, id: u64, again: bool, missing: &[i64], spark_error: &str) {
        let Some(set) = self.sets.get(&id) else { return };
        let counted_on = |[shuffle, map]: &[i64; 2]| {
            let (shuffle, map) = (self.context.own(*shuffle)? as ShuffleId, *map as usize);
            self.outputs.get(&shuffle)?.contains_key(&map).then_some((shuffle, map))
        };
        let outputs: Vec<_> = missing.as_chunks().0.iter().filter_map(counted_on).collect();
        if outputs.is_empty() && (set.stopped || set.open.is_empty()) {
            self.fruitless = 0;
            return;
        }
        self.fruitless = if outputs.is_empty() { self.fruitless + 1 } else { 0 };
        if (again || spark_error.is_empty()) && self.fruitless < MAX_FRUITLESS {
            return self.events.push_back(TaskEvent::Lost { set: id, outputs });
        }
        let cause = spark_error.lines().next().unwrap_or("its tasks keep ending without a result");
        let cause = cause.trim_start_matches("org.apache.spark.SparkException: ");
        self.fail(id, ScriptError::new(format!("Spark gave up: {cause}")).help("the executors' logs may say more"));
    }

    /// Reports a failure of the whole set as that of its first open task.
    fn fail(&mut self, id: u64, error: ScriptError) {
        let Some(set) = self.sets.get_mut(&id).filter(|set| !set.stopped) else { return };
        set.stopped = true;
        let task = TaskId { set: id, partition: set.open.pop_first().unwrap_or_default(), attempt: 0 };
        if let Some(slot) = set.running.remove(&(task.partition, 0)) {
            self.busy_slots.remove(&slot);
        }
        self.events.push_back(TaskEvent::Ended {
            task,
            result: Err(TaskFailure::Error(error)),
            metrics: Default::default(),
        });
    }

    fn end(&mut self, set: u64) -> Option<()> {
        for (partition, attempt) in self.sets.get(&set)?.running.keys().copied().collect::<Vec<_>>() {
            self.task_ended(TaskId { set, partition, attempt }, -1, &[]);
        }
        self.sets.remove(&set);
        self.events.push_back(TaskEvent::SetEnded { set });
        Some(())
    }
}

fn encode(value: &impl serde::Serialize, what: &str) -> Result<Vec<u8>, ScriptError> {
    let failed = |cause| ScriptError::new(format!("cannot send {what} to the cluster: {cause}"));
    match wire::to_bytes(value) {
        Ok(bytes) if bytes.len() <= MAX_BYTES => Ok(bytes),
        Ok(_) => Err(failed("it is larger than 2 GiB".to_owned()).help("put the data in files, and read those")),
        Err(error) => Err(failed(error.to_string())),
    }
}

/// Says where a task's error arose. The shell has checked every path, so one that is missing there is not shared.
fn place(error: &mut ScriptError, executor: Option<&str>) {
    error.notes.extend(executor.map(|name| format!("on {name}")));
    if error.help.is_none() && error.message.contains(&std::io::Error::from_raw_os_error(libc::ENOENT).to_string()) {
        error.help =
            Some("on a cluster, every worker needs the file at the same path, as on a shared file system".into());
    }
}

impl Backend for ClusterBackend {
    fn slots(&self) -> usize {
        self.executors.lock().cores().sum::<usize>().max(1)
    }

    fn app_id(&self) -> String {
        self.application.lock().id.clone()
    }

    fn submit(&mut self, tasks: TaskSet) {
        if tasks.partitions.is_empty() {
            return self.events.push_back(TaskEvent::SetEnded { set: tasks.id });
        }
        let writes = if let Output::Shuffle(shuffle) = &tasks.plan.output { Some(shuffle.id) } else { None };
        let open = tasks.partitions.iter().copied().collect();
        self.sets.insert(tasks.id, RunningSet { writes, open, running: HashMap::new(), stopped: false });
        if let Err(error) = self.launch(&tasks) {
            self.fail(tasks.id, error);
            self.end(tasks.id);
        }
    }

    fn next_event(&mut self, timeout: Duration) -> Option<TaskEvent> {
        if self.events.is_empty() {
            let mut application = self.application.lock();
            let (news, failure) = (application.next(timeout), application.failure.clone());
            drop(application);
            match (news, failure) {
                (Some(News::Message(message, at)), _) => drop(self.hear(&message, at)),
                (Some(News::PrintFailed(set, error)), _) => self.fail(self.context.own(set)?, error),
                (None, failure) => {
                    let set = *self.sets.keys().min()?;
                    self.fail(set, failure?);
                    self.end(set);
                }
            }
        }
        self.events.pop_front()
    }

    fn cancel(&mut self) {
        self.sets.values_mut().for_each(|set| set.stopped = true);
        self.send(Kind::Cancel, 0, &[]);
    }

    fn cached(&self, rdd: RddId) -> Vec<CachedPartition> {
        self.executors.lock().cached(self.context, rdd).into_values().map(|(_, cached)| cached).collect()
    }

    fn executors(&self) -> Vec<usize> {
        self.executors.lock().spark_ids()
    }

    fn holders(&self, stored: Stored, parts: usize) -> Vec<Option<usize>> {
        let executors = self.executors.lock();
        let held = match stored {
            Stored::Shuffle(id) => self.outputs.get(&id).cloned().unwrap_or_default(),
            Stored::Cache(rdd) => executors.cached(self.context, rdd).iter().map(|(p, (id, _))| (*p, *id)).collect(),
        };
        (0..parts).map(|part| executors.spark_id(*held.get(&part)?)).collect()
    }

    /// Spark keeps a single output until its map task is submitted again.
    fn drop_shuffle(&mut self, shuffle: ShuffleId, map: Option<usize>) {
        if let Some(map) = map {
            self.outputs.entry(shuffle).or_default().remove(&map);
        } else {
            self.outputs.remove(&shuffle);
            self.send(Kind::DropShuffle, shuffle as u64, &[]);
        }
    }

    fn drop_cache(&mut self, rdd: RddId, partition: Option<usize>) {
        self.executors.lock().give(Order::DropCache(self.context, rdd, partition));
    }

    fn release_cache(&mut self, rdd: RddId) {
        self.executors.lock().give(Order::ReleaseCache(self.context, rdd));
    }
}

/// The application may go on for another context.
impl Drop for ClusterBackend {
    fn drop(&mut self) {
        self.outputs.keys().for_each(|shuffle| self.send(Kind::DropShuffle, *shuffle as u64, &[]));
        self.shared.keys().for_each(|broadcast| self.send(Kind::Unshare, *broadcast, &[]));
        self.executors.lock().give(Order::Close(self.context));
    }
}
