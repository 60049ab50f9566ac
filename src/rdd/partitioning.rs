//! How many partitions an RDD has, and when two RDDs are partitioned alike.

use std::fmt;
use std::sync::Arc;

use super::{Op, Partitioner, Rdd};
use crate::io::{self, ReadOptions};
use crate::lang::ScriptError;

/// The most partitions that one RDD may have.
pub const MAX_PARTITIONS: usize = 1_000_000;

/// The rule that gives an RDD's number of partitions.
pub enum Layout {
    Fixed(usize),
    /// As many as each parent, which must all agree.
    Inherited,
    /// As many as the parent, each with one record for each of the parent's.
    OneForOne,
    /// As many as the parent, up to this number.
    AtMost(usize),
    Sum,
    Product,
    /// One for each split of the files. They are listed when the number is first needed.
    Files {
        path: String,
        options: Box<ReadOptions>,
        at_least: usize,
    },
}

impl Rdd {
    /// The number of partitions. It is an error if the files that it depends on cannot be listed.
    pub fn partitions(&self) -> Result<usize, ScriptError> {
        if let Some(count) = self.0.partitions.get() {
            return Ok(*count);
        }
        let mut count = 0;
        let inherits = !matches!(self.0.layout, Layout::Fixed(_));
        let unknown =
            self.ancestors(|parent| inherits && parent.shuffle.is_none() && parent.rdd.0.partitions.get().is_none());
        for rdd in unknown {
            let counted = rdd.count_partitions().map_err(|error| error.at(rdd.origin().site))?;
            count = *rdd.0.partitions.get_or_init(|| counted);
        }
        Ok(count)
    }

    /// Whether the keys are known to be where `partitioner` would put them.
    pub fn is_placed_by(&self, partitioner: &Partitioner) -> bool {
        self.partitioner().is_some_and(|own| own.agrees_with(partitioner))
    }

    /// The earliest RDD whose partitions are known to hold as many records as this one's, short of passing a cache.
    pub fn cheapest_to_count(&self) -> Self {
        let mut rdd = self.clone();
        while matches!(rdd.0.layout, Layout::OneForOne) && !rdd.storage().keeps() && !rdd.is_checkpointed() {
            let Some(parent) = rdd.dependencies().pop() else { break };
            rdd = parent.rdd;
        }
        rdd
    }

    /// Applies the layout, once the parents' numbers are known.
    fn count_partitions(&self) -> Result<usize, ScriptError> {
        let method = &self.origin().method;
        let parents = self.dependencies();
        let mut counts = parents.iter().map(|parent| parent.rdd.0.partitions.get().copied().unwrap_or(0));
        let count = match &self.0.layout {
            Layout::Fixed(count) => *count,
            Layout::AtMost(most) => counts.fold(*most, usize::min),
            Layout::Sum => counts.sum(),
            Layout::Product => counts.fold(1, usize::saturating_mul),
            Layout::Inherited | Layout::OneForOne => {
                let first = counts.next().unwrap_or(0);
                if let Some(other) = counts.find(|count| *count != first) {
                    let message =
                        format!("{method} needs RDDs with as many partitions as each other, not {first} and {other}");
                    return Err(ScriptError::new(message).help(
                        "make both with the same count, or number their records with zipWithIndex and join on that",
                    ));
                }
                first
            }
            Layout::Files { path, options, at_least } => {
                let splits = io::plan(path, options, *at_least)?;
                let count = splits.len();
                self.set_op(Op::Read(splits));
                count
            }
        };
        if count > MAX_PARTITIONS {
            let message = format!("{method} would make {count} partitions, and the limit is {MAX_PARTITIONS}");
            return Err(ScriptError::new(message).help("use fewer inputs, or coalesce them first"));
        }
        Ok(count)
    }
}

impl Partitioner {
    /// Whether both are known to put every key in the same partition, so that a shuffle can be left out.
    pub fn agrees_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Hash(a), Self::Hash(b)) => a == b,
            (Self::Range { bounds: a, ascending: up }, Self::Range { bounds: b, ascending }) => {
                up == ascending && a == b
            }
            (Self::Custom { partitions: a, f }, Self::Custom { partitions: b, f: g }) => a == b && Arc::ptr_eq(f, g),
            _ => false,
        }
    }
}

impl fmt::Display for Partitioner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let class = match self {
            Self::Hash(_) => "HashPartitioner",
            Self::Range { .. } => "RangePartitioner",
            _ => "Partitioner",
        };
        write!(f, "{class}({})", self.partitions())
    }
}
