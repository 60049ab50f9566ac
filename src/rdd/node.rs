//! One RDD: what it computes, from which parents, and what is to be kept of it.

use std::fmt;
use std::sync::{Arc, OnceLock, Weak};

use hashbrown::HashSet;
use parking_lot::Mutex;

use super::{Layout, Op, Partitioner, RddId, Registry, Shuffle, ShuffleId, StorageLevel, Unreachable};
use crate::lang::closure::Origin;
use crate::lang::{Closure, ScriptError};

/// A handle to an RDD. Clones are the same RDD.
#[derive(Clone)]
pub struct Rdd(pub(super) Arc<Node>);

/// A handle that does not keep its RDD alive.
#[derive(Clone)]
pub struct WeakRdd(Weak<Node>);

pub(super) struct Node {
    id: RddId,
    class: &'static str,
    origin: Origin,
    partitioner: Option<Partitioner>,
    pub layout: Layout,
    /// Worked out on first need, since it may take a look at files.
    pub partitions: OnceLock<usize>,
    registry: Arc<Registry>,
    state: Mutex<State>,
    /// Whether this only stands for the cache of an RDD that is gone.
    stand_in: bool,
}

struct State {
    op: Arc<Op>,
    dependencies: Vec<Dependency>,
    name: Option<Arc<str>>,
    storage: StorageLevel,
    checkpoint: Checkpoint,
    /// Whether a finished job has looked here for a checkpoint to write. Spark looks only once.
    visited: bool,
    info: Option<Arc<RddInfo>>,
}

/// A parent, and the shuffle through which it is read if the dependency is wide.
#[derive(Clone)]
pub struct Dependency {
    pub rdd: Rdd,
    pub shuffle: Option<Arc<Shuffle>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checkpoint {
    None,
    /// To be written to files after the next job.
    Reliable,
    /// To be left to the cache after the next job.
    Local,
    /// The lineage has been replaced.
    Done {
        local: bool,
    },
}

/// All that it takes to make an RDD.
pub struct Recipe {
    /// Spark's name for this kind of RDD.
    pub class: &'static str,
    pub op: Op,
    pub dependencies: Vec<Dependency>,
    pub partitioner: Option<Partitioner>,
    pub layout: Layout,
}

/// A description of an RDD that keeps neither it nor its data alive.
#[derive(Debug)]
pub struct RddInfo {
    pub id: RddId,
    pub class: &'static str,
    pub name: Option<Arc<str>>,
    pub origin: Origin,
    pub partitions: usize,
    pub storage: StorageLevel,
    pub parents: Vec<(RddId, Option<ShuffleId>)>,
}

impl Dependency {
    pub fn narrow(rdd: &Rdd) -> Self {
        Self { rdd: rdd.clone(), shuffle: None }
    }
}

impl State {
    fn new(op: Op, dependencies: Vec<Dependency>, name: Option<Arc<str>>, storage: StorageLevel) -> Mutex<Self> {
        let checkpoint = Checkpoint::None;
        Mutex::new(Self { op: Arc::new(op), dependencies, name, storage, checkpoint, visited: false, info: None })
    }
}

impl Rdd {
    pub fn new(registry: &Arc<Registry>, origin: Origin, recipe: Recipe) -> Self {
        Self(Arc::new(Node {
            id: registry.next_rdd(),
            class: recipe.class,
            origin,
            partitioner: recipe.partitioner,
            layout: recipe.layout,
            partitions: OnceLock::new(),
            registry: registry.clone(),
            state: State::new(recipe.op, recipe.dependencies, None, StorageLevel::default()),
            stand_in: false,
        }))
    }

    pub fn id(&self) -> RddId {
        self.0.id
    }

    pub fn class(&self) -> &'static str {
        self.0.class
    }

    pub fn origin(&self) -> &Origin {
        &self.0.origin
    }

    pub fn partitioner(&self) -> Option<&Partitioner> {
        self.0.partitioner.as_ref()
    }

    pub fn op(&self) -> Arc<Op> {
        self.0.state.lock().op.clone()
    }

    pub fn dependencies(&self) -> Vec<Dependency> {
        self.0.state.lock().dependencies.clone()
    }

    pub fn name(&self) -> Option<Arc<str>> {
        self.0.state.lock().name.clone()
    }

    pub fn storage(&self) -> StorageLevel {
        self.0.state.lock().storage
    }

    pub fn checkpoint(&self) -> Checkpoint {
        self.0.state.lock().checkpoint
    }

    pub fn is_checkpointed(&self) -> bool {
        matches!(self.checkpoint(), Checkpoint::Done { .. })
    }

    pub fn downgrade(&self) -> WeakRdd {
        WeakRdd(Arc::downgrade(&self.0))
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.0.state.lock();
        state.info = None;
        change(&mut state);
    }

    /// For an operator that is complete only after the RDD is made.
    pub fn set_op(&self, op: Op) {
        self.0.state.lock().op = Arc::new(op);
    }

    pub fn set_name(&self, name: &str) {
        self.change(|state| state.name = Some(name.into()));
    }

    pub fn set_storage(&self, level: StorageLevel) {
        self.change(|state| state.storage = level);
    }

    pub fn set_checkpoint(&self, checkpoint: Checkpoint) {
        self.change(|state| state.checkpoint = checkpoint);
    }

    /// The nearest RDDs of this lineage that wait to be checkpointed, among those that no earlier call saw.
    pub fn due_checkpoints(&self) -> Vec<Self> {
        let (mut due, mut stack) = (Vec::new(), vec![self.clone()]);
        while let Some(rdd) = stack.pop() {
            let mut state = rdd.0.state.lock();
            match (std::mem::replace(&mut state.visited, true), state.checkpoint) {
                (true, _) | (_, Checkpoint::Done { .. }) => {}
                (_, Checkpoint::None) => stack.extend(state.dependencies.iter().rev().map(|parent| parent.rdd.clone())),
                _ => due.push(rdd.clone()),
            }
        }
        due
    }

    /// Forgets the lineage: from now on the records come from `saved`.
    pub fn read_from(&self, saved: &Self) {
        let mut forgotten = Vec::new();
        self.change(|state| {
            state.op = Arc::new(Op::Same);
            state.checkpoint = Checkpoint::Done { local: state.checkpoint == Checkpoint::Local };
            forgotten = std::mem::replace(&mut state.dependencies, vec![Dependency::narrow(saved)]);
        });
        release(&self.0.registry, forgotten);
    }

    pub fn info(&self) -> Result<Arc<RddInfo>, ScriptError> {
        let partitions = self.partitions()?;
        let mut state = self.0.state.lock();
        if let Some(info) = &state.info {
            return Ok(info.clone());
        }
        let edge = |parent: &Dependency| (parent.rdd.id(), parent.shuffle.as_ref().map(|shuffle| shuffle.id));
        let info = RddInfo {
            id: self.0.id,
            class: self.0.class,
            name: state.name.clone(),
            origin: self.0.origin.clone(),
            partitions,
            storage: state.storage,
            parents: state.dependencies.iter().map(edge).collect(),
        };
        Ok(state.info.insert(Arc::new(info)).clone())
    }

    /// Every ancestor once, parents first, and last this RDD.
    pub fn lineage(&self) -> Vec<Self> {
        self.ancestors(|_| true)
    }

    /// Like [`Rdd::lineage`], but only along the dependencies that `follow` accepts.
    pub fn ancestors(&self, follow: impl Fn(&Dependency) -> bool) -> Vec<Self> {
        let (mut seen, mut order) = (HashSet::new(), Vec::new());
        let mut stack = vec![(self.clone(), false)];
        while let Some((rdd, parents_done)) = stack.pop() {
            if parents_done {
                order.push(rdd);
            } else if seen.insert(rdd.id()) {
                stack.push((rdd.clone(), true));
                let state = rdd.0.state.lock();
                let parents = state.dependencies.iter().rev().filter(|parent| follow(parent));
                stack.extend(parents.map(|parent| (parent.rdd.clone(), false)));
            }
        }
        order
    }

    /// The closures that this RDD calls, and those of the shuffles that it reads. Each comes once.
    pub fn closures(&self) -> Vec<(Origin, Arc<Closure>)> {
        let state = self.0.state.lock();
        let mut all = state.op.closures();
        all.extend(
            state.dependencies.iter().filter_map(|parent| parent.shuffle.as_deref()).flat_map(Shuffle::closures),
        );
        let mut seen = HashSet::new();
        all.into_iter().filter(|f| seen.insert(Arc::as_ptr(f))).map(|f| (self.0.origin.clone(), f.clone())).collect()
    }
}

impl WeakRdd {
    pub fn upgrade(&self) -> Option<Rdd> {
        self.0.upgrade().map(Rdd)
    }
}

impl fmt::Display for Rdd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(name) = self.name() {
            write!(f, "{name} ")?;
        }
        let Node { class, id, origin, registry, .. } = &*self.0;
        write!(f, "{class}[{id}] at {} at {}", origin.method, registry.sources.describe(origin.site))
    }
}

impl fmt::Debug for Rdd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Lets go of parents in a loop, because dropping a long lineage by recursion would overflow the stack.
fn release(registry: &Registry, mut dependencies: Vec<Dependency>) {
    while let Some(Dependency { rdd, shuffle }) = dependencies.pop() {
        if let Some(shuffle) = shuffle {
            registry.report(Unreachable::Shuffle(shuffle.id));
        }
        if let Some(mut node) = Arc::into_inner(rdd.0) {
            dependencies.append(&mut node.state.get_mut().dependencies);
        }
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        let state = self.state.get_mut();
        release(&self.registry, std::mem::take(&mut state.dependencies));
        if state.storage.keeps() && !self.stand_in {
            self.registry.report(Unreachable::Cache(Rdd(Arc::new(Self {
                id: self.id,
                class: self.class,
                origin: self.origin.clone(),
                partitioner: None,
                layout: Layout::Fixed(self.partitions.get().copied().unwrap_or(0)),
                partitions: OnceLock::new(),
                registry: self.registry.clone(),
                state: State::new(Op::CacheOnly, Vec::new(), state.name.take(), state.storage),
                stand_in: true,
            }))));
        }
    }
}
