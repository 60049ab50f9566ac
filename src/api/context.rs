//! The SparkContext: one scheduler, its backend, and what scripts and displays may ask of them.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use hashbrown::HashMap;
use parking_lot::Mutex;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};

use super::{Call, Conf, Master, Result};
use crate::cluster::{ClusterBackend, ClusterConfig};
use crate::executor::{Backend, LocalBackend, LocalConfig};
use crate::lang::closure::{Origin, Runtime};
use crate::lang::{
    Accumulator, AccumulatorKind, Broadcast, Closure, Console, Interrupt, Site, Sources, WeakAccumulator,
};
use crate::rdd::{Action, CacheUse, Rdd, Registry, ShuffleId};
use crate::scheduler::{History, Job, Listener, LogLevel, Scheduler, StageRecord, StorageState};
use crate::value::Owned;

/// A handle to a context. Its threads and spill files go with the last clone.
#[derive(Clone)]
pub struct SparkContext(pub(super) Arc<Shared>);

pub(super) struct Shared {
    conf: Conf,
    app_id: String,
    slots: usize,
    sources: Sources,
    history: History,
    pub registry: Arc<Registry>,
    pub runtime: Arc<Runtime>,
    pub scheduler: Mutex<Scheduler>,
    pub checkpoint_dir: Mutex<Option<PathBuf>>,
    variables: Mutex<Variables>,
    seeds: Mutex<Xoshiro256PlusPlus>,
}

/// The accumulators and broadcasts that were handed out.
#[derive(Default)]
struct Variables {
    accumulators: HashMap<u64, WeakAccumulator>,
    next_accumulator: u64,
    next_broadcast: u64,
}

impl SparkContext {
    /// Starts the backend that the master names. Setting `interrupt` cancels the running job.
    pub fn new(conf: Conf, console: Arc<dyn Console>, interrupt: Interrupt, sources: Sources) -> Result<Self> {
        let runtime = Arc::new(Runtime::new(conf.compile));
        let backend: Box<dyn Backend> = match conf.master.clone() {
            Master::Local { threads, .. } => {
                let local = LocalConfig { threads, memory: conf.driver_memory, local_dir: conf.local_dir.clone() };
                Box::new(LocalBackend::new(local, runtime.clone(), console)?)
            }
            Master::Cluster(master) => {
                let settings = conf.all().filter(|(key, _)| key.starts_with("spark."));
                let settings = settings.map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
                Box::new(ClusterBackend::new(ClusterConfig { master, settings }, conf.compile, console, &interrupt)?)
            }
        };
        Ok(Self::with_backend(conf, backend, runtime, interrupt, sources))
    }

    pub fn with_backend(
        conf: Conf,
        backend: Box<dyn Backend>,
        runtime: Arc<Runtime>,
        interrupt: Interrupt,
        sources: Sources,
    ) -> Self {
        let (slots, app_id) = (backend.slots(), backend.app_id());
        let (registry, unreachable) = Registry::new(sources.clone());
        let mut scheduler = Scheduler::new(backend, unreachable, interrupt, sources.clone());
        scheduler.settings.max_failures = conf.master.max_failures();
        scheduler.settings.log_level = conf.log_level;
        Self(Arc::new(Shared {
            app_id,
            slots,
            sources,
            history: scheduler.history(),
            registry,
            runtime,
            scheduler: Mutex::new(scheduler),
            checkpoint_dir: Mutex::default(),
            variables: Mutex::default(),
            seeds: Mutex::new(Xoshiro256PlusPlus::seed_from_u64(conf.seed.rotate_left(32))),
            conf,
        }))
    }

    /// The way to every transformation and action: `method` as the user called it at `site`.
    pub fn call(&self, method: &str, site: Site) -> Call<'_> {
        Call { sc: self, origin: Origin { method: method.into(), site } }
    }

    pub fn conf(&self) -> &Conf {
        &self.0.conf
    }

    /// As it was given, such as `local[*]`.
    pub fn master(&self) -> &str {
        self.0.conf.get("spark.master").unwrap_or_default()
    }

    pub fn app_id(&self) -> &str {
        &self.0.app_id
    }

    /// How many tasks run at once.
    pub fn slots(&self) -> usize {
        self.0.slots
    }

    pub fn default_parallelism(&self) -> usize {
        self.0.conf.default_parallelism.unwrap_or(self.0.slots)
    }

    pub fn sources(&self) -> &Sources {
        &self.0.sources
    }

    pub fn add_listener(&self, listener: Box<dyn Listener>) {
        self.0.scheduler.lock().add_listener(listener);
    }

    /// Frees the compiled code that no RDD needs any longer.
    pub fn free_unused_code(&self) {
        self.0.runtime.sweep();
    }

    pub fn history(&self) -> History {
        self.0.history.clone()
    }

    /// What an action on all of `rdd` would do.
    pub fn forecast(&self, rdd: &Rdd) -> Result<Vec<StageRecord>> {
        self.0.scheduler.lock().forecast(rdd)
    }

    pub fn storage(&self) -> StorageState {
        self.0.scheduler.lock().blocks.state()
    }

    /// `None` while a job runs.
    pub fn try_storage(&self) -> Option<StorageState> {
        Some(self.0.scheduler.try_lock()?.blocks.state())
    }

    pub fn persistent_rdds(&self) -> Vec<Rdd> {
        self.0.scheduler.lock().blocks.persistent_rdds()
    }

    /// Drops one map output, or all. Returns how many there were.
    pub fn lose_shuffle(&self, shuffle: ShuffleId, map: Option<usize>) -> Result<usize> {
        self.0.scheduler.lock().blocks.lose_shuffle(shuffle, map)
    }

    /// Drops one cached partition, or all. Returns how many there were.
    pub fn lose_cache(&self, rdd: &Rdd, partition: Option<usize>) -> Result<usize> {
        self.0.scheduler.lock().blocks.lose_cache(rdd, partition)
    }

    /// Makes each task wait before it starts.
    pub fn set_delay(&self, delay: Duration) {
        self.0.scheduler.lock().settings.delay = delay;
    }

    pub fn delay(&self) -> Duration {
        self.0.scheduler.lock().settings.delay
    }

    pub fn set_log_level(&self, level: LogLevel) {
        self.0.scheduler.lock().settings.log_level = level;
    }

    pub fn set_job_description(&self, description: Option<&str>) {
        self.0.scheduler.lock().settings.description = description.map(Arc::from);
    }

    /// For each RDD, the first `records` of its first `partitions`, each as an array. Nothing is left behind.
    pub fn peek(&self, rdds: &[Rdd], partitions: usize, records: usize) -> Result<Vec<Vec<Owned>>> {
        let job =
            |rdd| Ok(Job::new(rdd, 0..Rdd::partitions(rdd)?.min(partitions), Action::Take(records), rdd.origin()));
        let jobs: Vec<_> = rdds.iter().map(job).collect::<Result<_>>()?;
        self.0.scheduler.lock().run_traceless(jobs.into_iter())
    }

    /// `None` if the closure runs compiled.
    pub fn why_interpreted(&self, f: &Arc<Closure>) -> Option<(Site, String)> {
        self.0.runtime.why_interpreted(f)
    }

    pub fn debug_string(&self, rdd: &Rdd) -> Result<String> {
        let scheduler = self.0.scheduler.lock();
        rdd.debug_string(|id| {
            let cached = scheduler.blocks.cached(id);
            CacheUse {
                partitions: cached.len(),
                memory_bytes: cached.iter().map(|partition| partition.memory_bytes).sum(),
                disk_bytes: cached.iter().map(|partition| partition.disk_bytes).sum(),
            }
        })
    }

    pub fn accumulator(&self, kind: AccumulatorKind, name: Option<String>) -> Accumulator {
        let mut variables = self.0.variables.lock();
        let accumulator = Accumulator::new(variables.next_accumulator, kind, name);
        variables.next_accumulator += 1;
        // Sweeping only when the table would grow keeps the cost for each accumulator constant.
        if variables.accumulators.len() == variables.accumulators.capacity() {
            variables.accumulators.retain(|_, known| known.upgrade().is_some());
            let alive = variables.accumulators.len();
            variables.accumulators.reserve(alive);
        }
        variables.accumulators.insert(accumulator.id(), accumulator.downgrade());
        accumulator
    }

    pub fn broadcast(&self, value: Owned) -> Broadcast {
        let mut variables = self.0.variables.lock();
        variables.next_broadcast += 1;
        Broadcast::new(variables.next_broadcast - 1, value)
    }

    /// A seed for a sample that was given none. `ferro.seed` fixes the series.
    pub fn fresh_seed(&self) -> u64 {
        self.0.seeds.lock().next_u64()
    }

    /// Runs the job and adds what its tasks gave to accumulators, even if it then failed.
    pub(super) fn run(&self, job: Job) -> Result<Vec<Owned>> {
        let outcome = self.0.scheduler.lock().run(job)?;
        let variables = self.0.variables.lock();
        let applied = outcome.accumulators.iter().try_for_each(|update| {
            let accumulator = variables.accumulators.get(&update.id).and_then(WeakAccumulator::upgrade);
            accumulator.map_or(Ok(()), |accumulator| accumulator.apply(update))
        });
        let results = outcome.results?;
        applied.map(|()| results)
    }
}
