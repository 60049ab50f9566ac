//! The RDDs that a lineage starts from, and their union.

use super::{Call, Result};
use crate::io::{Format, ReadOptions};
use crate::lang::ScriptError;
use crate::rdd::{Dependency, Layout, Op, Rdd};
use crate::value::Owned;

/// What `parallelize` slices.
pub enum Items {
    Array(Owned),
    /// Ints that are never all in memory.
    Range {
        start: i64,
        step: i64,
        count: u64,
    },
}

impl Items {
    /// From `start` up or down to just before `end`. `None` if there are too many to count, or the step is 0.
    pub fn range(start: i64, end: i128, step: i64) -> Option<Self> {
        let span = (end - i128::from(start)) * i128::from(step.signum());
        let count = (span + i128::from(step).abs() - 1).checked_div(i128::from(step).abs())?.max(0);
        Some(Self::Range { start, step, count: i64::try_from(count).ok()?.cast_unsigned() })
    }
}

impl Call<'_> {
    pub fn parallelize(&self, items: Items, partitions: Option<usize>) -> Rdd {
        let op = match items {
            Items::Array(records) => Op::Records(records),
            Items::Range { start, step, count } => Op::Range { start, step, count },
        };
        let partitions = partitions.unwrap_or_else(|| self.sc.default_parallelism());
        self.derive("ParallelCollectionRDD", op, &[], Layout::Fixed(partitions))
    }

    pub fn range(&self, start: i64, end: i64, step: i64, partitions: Option<usize>) -> Result<Rdd> {
        let items = Items::range(start, end.into(), step).ok_or_else(|| {
            ScriptError::new(format!("range cannot count from {start} to {end} in steps of {step}"))
                .help("the step must not be 0, and the number of records must fit in an int")
        })?;
        Ok(self.mapped(&self.parallelize(items, partitions), Op::Same, false))
    }

    pub fn empty_rdd(&self) -> Rdd {
        self.derive("EmptyRDD", Op::Union, &[], Layout::Fixed(0))
    }

    /// The records of some files. A path that matches none is an error only once the partitions are needed.
    pub fn read(&self, path: &str, options: ReadOptions, at_least: Option<usize>) -> Rdd {
        let format = options.format();
        let at_least = at_least.unwrap_or(match format {
            // These are cut by size alone, so that their partitions do not depend on the number of threads.
            Format::Csv | Format::Json => 1,
            _ => self.sc.default_parallelism().min(2),
        });
        let class = if format == Format::WholeText { "WholeTextFileRDD" } else { "HadoopRDD" };
        let layout = Layout::Files { path: path.to_owned(), options: Box::new(options), at_least };
        let files = self.derive(class, Op::Read(Vec::new()), &[], layout);
        if format != Format::WholeText {
            files.set_name(path);
        }
        if format == Format::Objects {
            return self.mapped(&files, Op::Same, false);
        }
        let records = self.one_for_one(&files, Op::Same);
        records.set_name(path);
        records
    }

    /// RDDs that share a partitioner are joined partition by partition, and keep it.
    pub fn union(&self, rdds: &[Rdd]) -> Result<Rdd> {
        let mut inputs = Vec::new();
        for rdd in rdds {
            if rdd.partitions()? > 0 {
                inputs.push(rdd.clone());
            }
        }
        let first = inputs.first().and_then(Rdd::partitioner);
        let union = match first.filter(|first| inputs.iter().all(|rdd| rdd.is_placed_by(first))) {
            Some(shared) => {
                let dependencies = inputs.iter().map(Dependency::narrow).collect();
                self.placed("PartitionerAwareUnionRDD", Op::AlignedUnion, dependencies, shared.clone())
            }
            None => self.derive("UnionRDD", Op::Union, &inputs, Layout::Sum),
        };
        union.partitions().map(|_| union)
    }
}
