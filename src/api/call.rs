//! One call of an API method, and the pieces that all methods are made of.

use std::sync::Arc;

use super::{Result, SparkContext};
use crate::executor;
use crate::lang::ScriptError;
use crate::lang::closure::{Origin, Step, StepKind};
use crate::rdd::{Action, Combiner, Dependency, Layout, Merge, Op, Partitioner, Rdd, Recipe, Shuffle};
use crate::scheduler::Job;
use crate::value::{Owned, Value};

/// The class that Spark uses for nearly every narrow transformation.
const MAPPED: &str = "MapPartitionsRDD";

/// Every RDD and job that comes of it carries the name and place of the user's call.
pub struct Call<'a> {
    pub(super) sc: &'a SparkContext,
    pub(super) origin: Origin,
}

impl Call<'_> {
    pub(super) fn rdd(&self, recipe: Recipe) -> Rdd {
        Rdd::new(&self.sc.0.registry, self.origin.clone(), recipe)
    }

    /// An RDD without a partitioner that reads its parents without a shuffle.
    pub(super) fn derive(&self, class: &'static str, op: Op, parents: &[Rdd], layout: Layout) -> Rdd {
        let dependencies = parents.iter().map(Dependency::narrow).collect();
        self.rdd(Recipe { class, op, dependencies, partitioner: None, layout })
    }

    /// An RDD with a partition for each of its parent's. `keeps_keys` passes the partitioner on.
    pub(super) fn follow(&self, class: &'static str, parent: &Rdd, op: Op, keeps_keys: bool) -> Rdd {
        let partitioner = parent.partitioner().filter(|_| keeps_keys).cloned();
        self.rdd(Recipe {
            class,
            op,
            dependencies: vec![Dependency::narrow(parent)],
            partitioner,
            layout: Layout::Inherited,
        })
    }

    pub(super) fn mapped(&self, parent: &Rdd, op: Op, keeps_keys: bool) -> Rdd {
        self.follow(MAPPED, parent, op, keeps_keys)
    }

    /// What Spark makes with `map`, and so knows to keep the size of each partition.
    pub(super) fn one_for_one(&self, parent: &Rdd, op: Op) -> Rdd {
        self.derive(MAPPED, op, std::slice::from_ref(parent), Layout::OneForOne)
    }

    /// `map`, `filter` or another transformation that takes one record at a time.
    pub fn step(&self, parent: &Rdd, kind: StepKind) -> Rdd {
        let op = Op::Step(Step { kind: kind.clone(), origin: self.origin.clone() });
        match kind {
            StepKind::Map(_) | StepKind::KeyBy(_) | StepKind::Keys | StepKind::Values | StepKind::AsKey => {
                self.one_for_one(parent, op)
            }
            StepKind::FlatMap(_) => self.mapped(parent, op, false),
            _ => self.mapped(parent, op, true),
        }
    }

    pub(super) fn shuffle(&self, parent: &Rdd, partitioner: &Partitioner, combiner: Option<Combiner>) -> Dependency {
        let shuffle = Shuffle { combiner, ..self.new_shuffle(partitioner) };
        Dependency { rdd: parent.clone(), shuffle: Some(Arc::new(shuffle)) }
    }

    pub(super) fn new_shuffle(&self, partitioner: &Partitioner) -> Shuffle {
        let (id, origin) = (self.sc.0.registry.next_shuffle(), self.origin.clone());
        Shuffle { id, partitioner: partitioner.clone(), combiner: None, sections: None, origin }
    }

    /// An RDD whose keys are where `partitioner` puts them.
    pub(super) fn placed(
        &self,
        class: &'static str,
        op: Op,
        dependencies: Vec<Dependency>,
        partitioner: Partitioner,
    ) -> Rdd {
        let layout = Layout::Fixed(partitioner.partitions());
        self.rdd(Recipe { class, op, dependencies, partitioner: Some(partitioner), layout })
    }

    pub(super) fn shuffled(&self, parent: &Rdd, op: Op, partitioner: Partitioner, combiner: Option<Combiner>) -> Rdd {
        self.placed("ShuffledRDD", op, vec![self.shuffle(parent, &partitioner, combiner)], partitioner)
    }

    /// A job on every partition.
    pub(super) fn job<'j>(&'j self, rdd: &'j Rdd, action: Action) -> Result<Job<'j>> {
        Ok(Job::new(rdd, 0..rdd.partitions()?, action, &self.origin))
    }

    /// Runs a job, and then those that the checkpoints in its lineage were waiting for.
    pub(super) fn submit(&self, job: Job) -> Result<Vec<Owned>> {
        let rdd = job.rdd;
        let results = self.sc.run(job)?;
        rdd.due_checkpoints().iter().try_for_each(|due| self.write_checkpoint(due))?;
        Ok(results)
    }

    /// The action's result for each partition.
    pub(super) fn run(&self, rdd: &Rdd, action: Action) -> Result<Vec<Owned>> {
        self.submit(self.job(rdd, action)?)
    }

    /// Like [`Call::run`], for the actions that Spark runs on an RDD of their own. Each result is in an array.
    pub(super) fn summarise(&self, rdd: &Rdd, action: Action, label: Option<&str>) -> Result<Vec<Owned>> {
        let summaries = self.mapped(rdd, Op::Summary(action), false);
        self.submit(Job { label: label.map(str::to_owned), ..self.job(&summaries, Action::Collect)? })
    }

    /// Folds values on the driver, left to right.
    pub(super) fn merge<'v>(&self, merge: &Merge, values: impl Iterator<Item = Value<'v>>) -> Result<Option<Owned>> {
        executor::merge(&self.sc.0.runtime, merge, &self.origin, values)
    }

    /// The error of an action that needs a record.
    pub(super) fn empty(&self) -> ScriptError {
        ScriptError::new(format!("{} needs at least one record, and the RDD is empty", self.origin.method))
            .help("test with isEmpty first, or use take(1) or fold(zero, f), which work on none")
    }
}

/// The items of some arrays, one array after another.
pub(super) fn items(arrays: &[Owned]) -> impl Iterator<Item = Value<'_>> {
    arrays.iter().flat_map(|array| array.items().iter().copied())
}

/// The items of an array, each sharing its memory.
pub(super) fn parts(array: &Owned) -> impl Iterator<Item = Owned> {
    (0..array.items().len()).map(|at| array.part(|array| item(array, at)))
}

/// An item of an array that a task made.
pub(super) fn item(array: Value, at: usize) -> Value {
    array.as_array().and_then(|items| items.get(at).copied()).unwrap_or(Value::UNIT)
}
