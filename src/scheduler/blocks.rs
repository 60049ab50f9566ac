//! What lasts from job to job: the shuffle-id-to-stage map with its map outputs, and the persisted RDDs.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::mpsc::Receiver;

use super::plan::Plan;
use super::{JobId, StageInfo};
use crate::executor::{Backend, CachedPartition, StageId};
use crate::lang::ScriptError;
use crate::lang::closure::Origin;
use crate::rdd::{Rdd, RddId, RddInfo, ShuffleId, StorageLevel, Unreachable, WeakRdd};

/// How many caches that no variable reaches stay listed. The backend may evict them sooner.
const MAX_UNREACHABLE_CACHES: usize = 100;

/// The scheduler's knowledge of the blocks that the backend holds.
pub struct Blocks {
    pub(super) backend: Box<dyn Backend>,
    pub(super) shuffles: BTreeMap<ShuffleId, MapStage>,
    pub(super) next_stage: StageId,
    persisted: BTreeMap<RddId, Persisted>,
    /// Stand-ins for persisted RDDs that no variable reaches, oldest first.
    stand_ins: VecDeque<Rdd>,
    unreachable: Receiver<Unreachable>,
}

struct Persisted {
    rdd: WeakRdd,
    /// The partitions that were dropped on purpose and have not been seen cached since.
    lost: BTreeSet<usize>,
}

/// The stage that writes a shuffle, and what exists of its output.
#[derive(Clone)]
pub(super) struct MapStage {
    pub info: Arc<StageInfo>,
    origin: Origin,
    reducers: usize,
    outputs: Vec<Slot>,
    ready: usize,
    /// The job that wrote the newest output.
    pub job: JobId,
}

#[derive(Clone, Copy)]
enum Slot {
    Empty,
    Lost,
    /// `set` is the task set that wrote it.
    Ready {
        output: MapOutput,
        set: u64,
    },
}

/// What one map task wrote.
#[derive(Clone, Copy, Debug)]
pub struct MapOutput {
    pub job: JobId,
    pub records: u64,
    pub bytes: u64,
}

/// The shuffles and caches there are now, each in the order of their ids.
#[derive(Clone, Debug, Default)]
pub struct StorageState {
    pub shuffles: Vec<ShuffleState>,
    pub caches: Vec<CacheState>,
}

#[derive(Clone, Debug)]
pub struct ShuffleState {
    pub id: ShuffleId,
    pub stage: StageId,
    /// The RDD whose records are written.
    pub rdd: Arc<RddInfo>,
    /// The transformation that needs the shuffle.
    pub origin: Origin,
    pub reducers: usize,
    /// One for each map task.
    pub outputs: Vec<Option<MapOutput>>,
    /// How many outputs once existed and are gone.
    pub lost: usize,
}

#[derive(Clone, Debug)]
pub struct CacheState {
    pub rdd: Arc<RddInfo>,
    pub cached: Vec<CachedPartition>,
    /// Whether any variable still leads to the RDD.
    pub reachable: bool,
}

/// The state to which [`Blocks::rewind`] returns.
pub(super) struct Mark {
    shuffles: BTreeMap<ShuffleId, MapStage>,
    next_stage: StageId,
}

impl MapStage {
    pub fn is_complete(&self) -> bool {
        self.ready == self.outputs.len()
    }

    pub fn missing(&self) -> impl Iterator<Item = usize> {
        (0..self.outputs.len()).filter(|map| self.written_by(*map).is_none())
    }

    pub fn lost(&self) -> usize {
        self.outputs.iter().filter(|slot| matches!(slot, Slot::Lost)).count()
    }

    /// The task set that wrote this output, if it exists.
    pub fn written_by(&self, map: usize) -> Option<u64> {
        if let Slot::Ready { set, .. } = self.outputs.get(map)? { Some(*set) } else { None }
    }

    pub fn add(&mut self, map: usize, output: MapOutput, set: u64) {
        self.ready += usize::from(self.written_by(map).is_none());
        self.outputs[map] = Slot::Ready { output, set };
        self.job = output.job;
    }

    /// Whether there was an output to lose.
    fn lose(&mut self, map: usize) -> bool {
        let existed = self.written_by(map).is_some();
        if existed {
            self.outputs[map] = Slot::Lost;
            self.ready -= 1;
        }
        existed
    }
}

impl Blocks {
    pub(super) fn new(backend: Box<dyn Backend>, unreachable: Receiver<Unreachable>) -> Self {
        let (shuffles, persisted) = (BTreeMap::new(), BTreeMap::new());
        Self { backend, shuffles, next_stage: 0, persisted, stand_ins: VecDeque::new(), unreachable }
    }

    /// Makes the plan's stage ids last.
    pub(super) fn register(&mut self, plan: &Plan) {
        self.next_stage = plan.next_stage;
        for (stage, record) in plan.stages.iter().zip(&plan.records) {
            for (rdd, _) in &record.cached {
                let lost = self.lost_from_cache(*rdd);
                self.persisted.entry(*rdd).and_modify(|persisted| persisted.lost = lost);
            }
            let Some(shuffle) = &stage.shuffle else { continue };
            let known = self.shuffles.entry(shuffle.id).or_insert_with(|| MapStage {
                info: record.info.clone(),
                origin: shuffle.origin.clone(),
                reducers: shuffle.partitioner.partitions(),
                outputs: vec![Slot::Empty; record.info.partitions],
                ready: 0,
                job: 0,
            });
            known.info = record.info.clone();
        }
    }

    /// Frees the shuffles that no variable reaches, and lets such caches be the first to go.
    pub(super) fn free_unreachable(&mut self) {
        while let Ok(gone) = self.unreachable.try_recv() {
            match gone {
                Unreachable::Shuffle(id) => {
                    if self.shuffles.remove(&id).is_some() {
                        self.backend.drop_shuffle(id, None);
                    }
                }
                Unreachable::Cache(stand_in) => {
                    self.backend.release_cache(stand_in.id());
                    self.persisted
                        .insert(stand_in.id(), Persisted { rdd: stand_in.downgrade(), lost: BTreeSet::new() });
                    self.stand_ins.push_back(stand_in);
                    if self.stand_ins.len() > MAX_UNREACHABLE_CACHES {
                        self.set_storage(&self.stand_ins[0].clone(), StorageLevel::NONE);
                    }
                }
            }
        }
    }

    pub(super) fn mark(&self) -> Mark {
        Mark { shuffles: self.shuffles.clone(), next_stage: self.next_stage }
    }

    /// Drops the stages and map outputs that came after `mark`.
    pub(super) fn rewind(&mut self, mark: Mark) {
        self.next_stage = mark.next_stage;
        for (id, now) in std::mem::replace(&mut self.shuffles, mark.shuffles) {
            let Some(before) = self.shuffles.get_mut(&id) else {
                self.backend.drop_shuffle(id, None);
                continue;
            };
            for map in 0..now.outputs.len() {
                match (before.written_by(map), now.written_by(map)) {
                    (None, Some(_)) => self.backend.drop_shuffle(id, Some(map)),
                    (Some(_), None) => drop(before.lose(map)),
                    _ => {}
                }
            }
        }
    }

    /// Persists the RDD, or with [`StorageLevel::NONE`] drops its cache.
    pub fn set_storage(&mut self, rdd: &Rdd, level: StorageLevel) {
        rdd.set_storage(level);
        if level.keeps() {
            self.persisted.entry(rdd.id()).or_insert_with(|| Persisted { rdd: rdd.downgrade(), lost: BTreeSet::new() });
        } else if self.persisted.remove(&rdd.id()).is_some() {
            self.stand_ins.retain(|stand_in| stand_in.id() != rdd.id());
            self.backend.drop_cache(rdd.id(), None);
        }
    }

    pub fn cached(&self, rdd: RddId) -> Vec<CachedPartition> {
        self.backend.cached(rdd)
    }

    /// The partitions that [`Blocks::lose_cache`] dropped and no job has made again.
    pub(super) fn lost_from_cache(&self, rdd: RddId) -> BTreeSet<usize> {
        let mut lost = self.persisted.get(&rdd).map(|persisted| persisted.lost.clone()).unwrap_or_default();
        if !lost.is_empty() {
            self.cached(rdd).iter().for_each(|cached| _ = lost.remove(&cached.partition));
        }
        lost
    }

    pub fn persistent_rdds(&mut self) -> Vec<Rdd> {
        self.free_unreachable();
        self.persisted.values().filter_map(|persisted| persisted.rdd.upgrade()).collect()
    }

    pub fn state(&mut self) -> StorageState {
        let rdds = self.persistent_rdds();
        let cache = |rdd: &Rdd| {
            let reachable = self.stand_ins.iter().all(|stand_in| stand_in.id() != rdd.id());
            Some(CacheState { rdd: rdd.info().ok()?, cached: self.cached(rdd.id()), reachable })
        };
        let output = |slot: &Slot| if let Slot::Ready { output, .. } = slot { Some(*output) } else { None };
        let shuffle = |(id, stage): (&ShuffleId, &MapStage)| ShuffleState {
            id: *id,
            stage: stage.info.id,
            rdd: stage.info.rdd().clone(),
            origin: stage.origin.clone(),
            reducers: stage.reducers,
            outputs: stage.outputs.iter().map(output).collect(),
            lost: stage.lost(),
        };
        StorageState {
            shuffles: self.shuffles.iter().map(shuffle).collect(),
            caches: rdds.iter().filter_map(cache).collect(),
        }
    }

    /// Drops one map output, or all, as a dead executor would. Returns how many there were.
    pub fn lose_shuffle(&mut self, id: ShuffleId, map: Option<usize>) -> Result<usize, ScriptError> {
        self.free_unreachable();
        let Some(stage) = self.shuffles.get_mut(&id) else {
            let help = match listed(self.shuffles.keys()) {
                Some(ids) => format!("the shuffles are {ids}"),
                None => "a shuffle exists once an action has needed it, and none does now".to_owned(),
            };
            return Err(ScriptError::new(format!("there is no shuffle {id}")).help(help));
        };
        let lost = select(&format!("shuffle {id}"), "map output", stage.outputs.len(), map)?;
        let count = lost.filter(|map| stage.lose(*map)).count();
        self.backend.drop_shuffle(id, map);
        Ok(count)
    }

    /// Drops a map output that a task could not read.
    pub(super) fn lose_output(&mut self, id: ShuffleId, map: usize) {
        if self.shuffles.get_mut(&id).is_some_and(|stage| stage.lose(map)) {
            self.backend.drop_shuffle(id, Some(map));
        }
    }

    /// Drops one cached partition, or all, as a dead executor would. Returns how many there were.
    pub fn lose_cache(&mut self, rdd: &Rdd, partition: Option<usize>) -> Result<usize, ScriptError> {
        let id = rdd.id();
        let Some(persisted) = self.persisted.get_mut(&id) else {
            let help = match listed(self.persisted.keys()) {
                Some(ids) => format!("the persisted RDDs are {ids}"),
                None => "call cache() on it and run an action first".to_owned(),
            };
            return Err(ScriptError::new(format!("RDD {id} is not cached")).help(help));
        };
        let chosen = select(&format!("RDD {id}"), "partition", rdd.partitions()?, partition)?;
        let cached = self.backend.cached(id);
        let lost: Vec<_> = cached.iter().map(|cached| cached.partition).filter(|p| chosen.contains(p)).collect();
        persisted.lost.extend(&lost);
        self.backend.drop_cache(id, partition);
        Ok(lost.len())
    }
}

/// The one chosen of `count` things, or all of them.
fn select(
    owner: &str,
    thing: &str,
    count: usize,
    chosen: Option<usize>,
) -> Result<std::ops::Range<usize>, ScriptError> {
    match chosen {
        None => Ok(0..count),
        Some(one) if one < count => Ok(one..one + 1),
        Some(one) => Err(ScriptError::new(format!("{owner} has no {thing} {one}")).help(match count {
            0 => "it has none".to_owned(),
            _ => format!("its {thing}s are numbered 0 to {}", count - 1),
        })),
    }
}

/// The last few ids, or `None` if there are none.
fn listed<'a>(ids: impl ExactSizeIterator<Item = &'a usize>) -> Option<String> {
    let left_out = ids.len().saturating_sub(20);
    let shown: Vec<_> = ids.skip(left_out).map(usize::to_string).collect();
    (!shown.is_empty()).then(|| format!("{}{}", if left_out > 0 { "..., " } else { "" }, shown.join(", ")))
}
