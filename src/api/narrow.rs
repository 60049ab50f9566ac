//! Transformations that do not look at keys.

use std::sync::Arc;

use super::{Call, Result};
use crate::lang::Closure;
use crate::rdd::{Action, Layout, Op, Partitioner, Rdd, Recipe, Sampler};
use crate::scheduler::Job;
use crate::value::Owned;

impl Call<'_> {
    pub fn map_partitions(&self, rdd: &Rdd, f: Arc<Closure>, with_index: bool, keeps_keys: bool) -> Rdd {
        self.mapped(rdd, Op::Partitions { f, with_index }, keeps_keys)
    }

    pub fn glom(&self, rdd: &Rdd) -> Rdd {
        self.mapped(rdd, Op::Summary(Action::Collect), false)
    }

    pub fn cartesian(&self, left: &Rdd, right: &Rdd) -> Rdd {
        self.derive("CartesianRDD", Op::Cartesian, &[left.clone(), right.clone()], Layout::Product)
    }

    /// Pairs the records of two RDDs, or with `f` hands it the matching partitions of up to four.
    pub fn zip(&self, rdds: &[Rdd], f: Option<Arc<Closure>>) -> Rdd {
        let class = match rdds.len() {
            4 => "ZippedPartitionsRDD4",
            3 => "ZippedPartitionsRDD3",
            _ => "ZippedPartitionsRDD2",
        };
        self.derive(class, f.map_or(Op::Zip, Op::ZipPartitions), rdds, Layout::Inherited)
    }

    /// Starts a job, to count every partition but the last, unless an earlier `zipWithIndex` has.
    pub fn zip_with_index(&self, rdd: &Rdd) -> Result<Rdd> {
        // It takes its id before the job, which may make the RDD of a checkpoint.
        let zipped = self.follow("ZippedWithIndexRDD", rdd, Op::Same, false);
        let mut starts = vec![0];
        let same_sizes = rdd.cheapest_to_count();
        if let Op::WithIndex { starts: known } = &*same_sizes.op() {
            starts.clone_from(known);
        } else if let counted @ 1.. = rdd.partitions()?.saturating_sub(1) {
            let job = Job::new(&same_sizes, 0..counted, Action::Count, &self.origin);
            for count in self.submit(job.labelled("counting records to find each partition's first index"))? {
                starts.push(starts[starts.len() - 1] + count.get().as_int().unwrap_or(0));
            }
        }
        zipped.set_op(Op::WithIndex { starts });
        Ok(zipped)
    }

    pub fn zip_with_unique_id(&self, rdd: &Rdd) -> Rdd {
        self.mapped(rdd, Op::WithUniqueId, false)
    }

    pub fn coalesce(&self, rdd: &Rdd, partitions: usize) -> Rdd {
        self.derive("CoalescedRDD", Op::Coalesce, std::slice::from_ref(rdd), Layout::AtMost(partitions))
    }

    pub fn repartition(&self, rdd: &Rdd, partitions: usize) -> Rdd {
        let dependencies =
            vec![self.shuffle(&self.mapped(rdd, Op::Same, false), &Partitioner::RoundRobin(partitions), None)];
        let layout = Layout::Fixed(partitions);
        let dealt = self.rdd(Recipe { class: "ShuffledRDD", op: Op::Same, dependencies, partitioner: None, layout });
        self.one_for_one(&self.coalesce(&dealt, partitions), Op::Same)
    }

    pub fn sample(&self, rdd: &Rdd, with_replacement: bool, fraction: f64, seed: u64) -> Rdd {
        let sampler =
            if with_replacement { Sampler::Repeated(fraction) } else { Sampler::Between { low: 0.0, high: fraction } };
        self.follow("PartitionwiseSampledRDD", rdd, Op::Sample { sampler, seed }, true)
    }

    /// Every piece draws the same numbers and keeps its own share of them, so each record is in exactly one.
    pub fn random_split(&self, rdd: &Rdd, weights: &[f64], seed: u64) -> Vec<Rdd> {
        let total: f64 = weights.iter().sum();
        let mut before = 0.0;
        let piece = |weight: &f64| {
            let low = before / total;
            before += weight;
            self.mapped(rdd, Op::Sample { sampler: Sampler::Between { low, high: before / total }, seed }, true)
        };
        weights.iter().map(piece).collect()
    }

    pub fn sample_by_key(&self, rdd: &Rdd, with_replacement: bool, fractions: Owned, seed: u64) -> Rdd {
        self.mapped(rdd, Op::Sample { sampler: Sampler::ByKey { fractions, with_replacement }, seed }, true)
    }

    pub fn pipe(&self, rdd: &Rdd, command: Vec<String>) -> Rdd {
        self.follow("PipedRDD", rdd, Op::Pipe { command }, false)
    }
}
