//! What an RDD computes, as plain data.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::io::{Split, Target};
use crate::lang::Closure;
use crate::lang::closure::{Origin, Step};
use crate::value::Owned;

pub type RddId = usize;
pub type ShuffleId = usize;

/// How an RDD makes one partition from its inputs. An input is a parent RDD or a shuffle.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Op {
    /// An array, sliced as `parallelize` slices it.
    Records(Owned),
    /// `count` ints, sliced the same way.
    Range {
        start: i64,
        step: i64,
        count: u64,
    },
    /// One split for each partition.
    Read(Vec<Split>),
    /// Records that exist only in this RDD's cache: a local checkpoint.
    CacheOnly,
    /// In a task's plan, a wholly cached RDD whose lineage is left out.
    Covered,
    /// The input unchanged. It stands for RDDs that Spark has and we need no work for.
    Same,
    Step(Step),
    /// Calls `f` with the partition as an array, after its index if asked, and passes on the items it returns.
    Partitions {
        f: Arc<Closure>,
        with_index: bool,
    },
    /// The partition becomes one record: the action's result.
    Summary(Action),
    /// The inputs' partitions, one input after another.
    Union,
    /// Partition `p` of every input.
    AlignedUnion,
    /// Runs of neighbouring partitions.
    Coalesce,
    Cartesian,
    Zip,
    ZipPartitions(Arc<Closure>),
    /// `[x, n]`, where `n` counts on from the partition's start.
    WithIndex {
        starts: Vec<i64>,
    },
    WithUniqueId,
    /// `[partition % modulus, x]`, for tree aggregation.
    KeyByPartition {
        modulus: usize,
    },
    Sample {
        sampler: Sampler,
        seed: u64,
    },
    Pipe {
        command: Vec<String>,
    },
    /// One `[key, combined]` for each key. With `merging`, the values are already combined ones.
    Combine {
        combiner: Combiner,
        merging: bool,
    },
    /// One `[key, [values]]` for each key.
    Group,
    /// One `[key, [[values of input 0], [values of input 1], ...]]` for each key.
    /// Text keys on one side and number keys on another are an error.
    CoGroup,
    /// `[key, [left, right]]` for each match in a two-sided `CoGroup`; a side that is kept without a match meets `()`.
    Join {
        keep_left: bool,
        keep_right: bool,
    },
    /// The records of a `CoGroup` that have values on every side.
    InAll,
    /// The pairs of input 0 whose key is not in input 1.
    Subtract,
    /// The first of equal records.
    Distinct,
    /// The pairs with this key.
    WithKey(Owned),
    /// A stable sort of pairs by key.
    Sort {
        ascending: bool,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Sampler {
    /// Keeps a record whose draw from [0, 1) is in `low..high`.
    Between { low: f64, high: f64 },
    /// Repeats each record this many times on average.
    Repeated(f64),
    /// `fractions` is a map or a dictionary from key to fraction.
    ByKey { fractions: Owned, with_replacement: bool },
}

/// How the values of one key are folded.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Combiner {
    pub start: Start,
    pub add_value: Merge,
    pub add_combined: Merge,
}

/// What a fold makes of its first value.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Start {
    Value,
    /// The value is added to a copy of this.
    Zero(Owned),
    Create(Arc<Closure>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Merge {
    Call(Arc<Closure>),
    /// The sum of numbers; of ints it is an int, and overflow is an error.
    Sum,
    Min,
    Max,
    First,
}

/// What a task makes of a partition's records. Each gives one value.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Action {
    /// An int.
    Count,
    /// An array. As a `Summary`, this is `glom`.
    Collect,
    /// An array of the first records; no more are computed.
    Take(usize),
    /// `[folded]`, or `[]` if there is neither a zero nor a record. As a `Summary`, its items are passed on.
    Fold {
        zero: Option<Owned>,
        merge: Merge,
    },
    /// Runs the step for its effects, and gives `()`.
    Foreach(Step),
    ForeachPartition(Arc<Closure>),
    /// Up to `n` of `[sort key, record]`, best first, ties in their order.
    Top {
        n: usize,
        key: Option<Arc<Closure>>,
        largest: bool,
    },
    /// `[count, mean, sum of squared deviations, min, max]`, all but the count as floats.
    Stats,
    /// The count in each bucket. The last bucket includes its upper bound.
    Histogram {
        bounds: Vec<f64>,
    },
    /// `[count, [keys], [spaced]]`: the number of pairs, a uniform sample of up to `size` of their keys, and one key in
    /// every few thousand.
    Sketch {
        size: usize,
        seed: u64,
    },
    /// A blob of `2^precision` HyperLogLog registers.
    Registers {
        precision: u8,
    },
    /// Writes the partition's file, and gives `()`.
    Save(Target),
}

/// Which partition a record goes to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Partitioner {
    Hash(usize),
    /// `bounds` is a sorted array: each partition's largest key, but for the last.
    Range {
        bounds: Owned,
        ascending: bool,
    },
    Custom {
        partitions: usize,
        f: Arc<Closure>,
    },
    /// Deals records of any kind in turn, for `repartition`.
    RoundRobin(usize),
    /// The key is itself a pair, and goes where the inner partitioner puts its first item.
    OfKey(Box<Partitioner>),
}

/// A wide dependency: how one RDD's records are dealt to the partitions of another.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shuffle {
    pub id: ShuffleId,
    pub partitioner: Partitioner,
    /// Folds each key's values in the map task, before they are written.
    pub combiner: Option<Combiner>,
    /// For a large sort: finer ranges than the partitioner's, whose bounds include its own. A reducer gets its records
    /// section by section, and sorts each alone.
    pub sections: Option<Partitioner>,
    pub origin: Origin,
}

/// Where a persisted RDD's partitions are kept. With neither `memory` nor `disk`, nowhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StorageLevel {
    pub memory: bool,
    pub disk: bool,
    pub deserialized: bool,
}

/// The positions that part `part` of `parts` gets when `len` things are cut into even runs.
pub fn slice(len: u64, parts: usize, part: usize) -> Range<u64> {
    let edge = |part: usize| (u128::from(len) * part as u128 / parts.max(1) as u128) as u64;
    edge(part)..edge(part + 1)
}

impl Op {
    /// What one of this RDD's `partitions` reads, in order, as (input, partition of that input).
    /// `inputs` holds the number of partitions of each input.
    pub fn parent_partitions(&self, partition: usize, partitions: usize, inputs: &[usize]) -> Vec<(usize, usize)> {
        match (self, inputs) {
            (Self::Union, _) => {
                let mut rest = partition;
                for (input, count) in inputs.iter().enumerate() {
                    if rest < *count {
                        return vec![(input, rest)];
                    }
                    rest -= count;
                }
                Vec::new()
            }
            (Self::Coalesce, [count]) => slice(*count as u64, partitions, partition).map(|p| (0, p as usize)).collect(),
            (Self::Cartesian, [_, right @ (1..)]) => vec![(0, partition / right), (1, partition % right)],
            _ => (0..inputs.len()).map(|input| (input, partition)).collect(),
        }
    }

    /// The closures that it calls.
    pub fn closures(&self) -> Vec<&Arc<Closure>> {
        match self {
            Self::Step(step) => step.kind.closure().into_iter().collect(),
            Self::Partitions { f, .. } | Self::ZipPartitions(f) => vec![f],
            Self::Summary(action) => action.closures(),
            Self::Combine { combiner, .. } => combiner.closures(),
            _ => Vec::new(),
        }
    }
}

impl Combiner {
    /// The closures that it calls.
    pub fn closures(&self) -> Vec<&Arc<Closure>> {
        let create = if let Start::Create(f) = &self.start { Some(f) } else { None };
        [create, self.add_value.closure(), self.add_combined.closure()].into_iter().flatten().collect()
    }
}

impl Merge {
    pub fn closure(&self) -> Option<&Arc<Closure>> {
        if let Self::Call(f) = self { Some(f) } else { None }
    }
}

impl Action {
    /// The closures that it calls.
    pub fn closures(&self) -> Vec<&Arc<Closure>> {
        let closure = match self {
            Self::Fold { merge, .. } => merge.closure(),
            Self::Foreach(step) => step.kind.closure(),
            Self::ForeachPartition(f) => Some(f),
            Self::Top { key, .. } => key.as_ref(),
            _ => None,
        };
        closure.into_iter().collect()
    }
}

impl Partitioner {
    pub fn partitions(&self) -> usize {
        match self {
            Self::Hash(partitions) | Self::Custom { partitions, .. } | Self::RoundRobin(partitions) => *partitions,
            Self::Range { bounds, .. } => bounds.items().len() + 1,
            Self::OfKey(inner) => inner.partitions(),
        }
    }

    fn closure(&self) -> Option<&Arc<Closure>> {
        match self {
            Self::Custom { f, .. } => Some(f),
            Self::OfKey(inner) => inner.closure(),
            _ => None,
        }
    }
}

impl Shuffle {
    /// The closures that its map tasks call.
    pub fn closures(&self) -> Vec<&Arc<Closure>> {
        let mut closures = self.combiner.as_ref().map(Combiner::closures).unwrap_or_default();
        closures.extend(self.partitioner.closure());
        closures
    }
}
