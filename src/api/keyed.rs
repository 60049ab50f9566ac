//! Transformations that bring equal keys together. Each shuffles only the parents that are not already in place.

use std::sync::Arc;

use super::{Call, Result};
use crate::executor;
use crate::lang::Closure;
use crate::lang::closure::StepKind;
use crate::rdd::{Combiner, Dependency, Merge, Op, Partitioner, Rdd, Start};
use crate::value::Value;

impl Call<'_> {
    /// The partitioner that was asked for, or else Spark's choice for these parents:
    /// the largest that one of them has, unless another parent has ten times as many partitions.
    fn choose(&self, asked: Option<Partitioner>, parents: &[Rdd]) -> Result<Partitioner> {
        if let Some(asked) = asked {
            return Ok(asked);
        }
        let most = parents.iter().try_fold(0, |most, rdd| rdd.partitions().map(|count| count.max(most)))?;
        let default = self.sc.conf().default_parallelism.unwrap_or(most);
        let largest = parents.iter().rev().filter_map(Rdd::partitioner).max_by_key(|known| known.partitions());
        // At exactly ten times, rounding decides. The system's logarithm rounds otherwise than the JVM's.
        let is_near = |count: usize| libm::log10(most as f64) - libm::log10(count as f64) < 1.0;
        let is_enough = |count: usize| count > 0 && (is_near(count) || default <= count);
        Ok(largest.filter(|known| is_enough(known.partitions())).cloned().unwrap_or(Partitioner::Hash(default)))
    }

    /// What `subtract` and `subtractByKey` use unasked: the layout of the RDD that they take from.
    fn own_or_hash(&self, asked: Option<Partitioner>, rdd: &Rdd) -> Result<Partitioner> {
        asked.or_else(|| rdd.partitioner().cloned()).map_or_else(|| rdd.partitions().map(Partitioner::Hash), Ok)
    }

    /// An RDD that reads each parent through a shuffle, unless it is in place.
    fn gather(&self, class: &'static str, op: Op, parents: &[Rdd], partitioner: Partitioner) -> Rdd {
        let read = |rdd: &Rdd| match rdd.is_placed_by(&partitioner) {
            true => Dependency::narrow(rdd),
            false => self.shuffle(rdd, &partitioner, None),
        };
        let dependencies = parents.iter().map(read).collect();
        self.placed(class, op, dependencies, partitioner)
    }

    /// Applies `op` to the partitions that `partitioner` makes.
    pub(super) fn within(&self, rdd: &Rdd, op: Op, partitioner: Partitioner) -> Rdd {
        if rdd.is_placed_by(&partitioner) {
            self.mapped(rdd, op, true)
        } else {
            self.shuffled(rdd, op, partitioner, None)
        }
    }

    pub fn partition_by(&self, rdd: &Rdd, partitioner: Partitioner) -> Rdd {
        if rdd.is_placed_by(&partitioner) { rdd.clone() } else { self.shuffled(rdd, Op::Same, partitioner, None) }
    }

    /// The partition that a key belongs in.
    pub fn partition_of(&self, partitioner: &Partitioner, key: Value) -> Result<usize> {
        executor::partition_of(&self.sc.0.runtime, partitioner, &self.origin, key)
    }

    pub fn combine_by_key(&self, rdd: &Rdd, combiner: Combiner, partitioner: Option<Partitioner>) -> Result<Rdd> {
        let partitioner = self.choose(partitioner, std::slice::from_ref(rdd))?;
        Ok(if rdd.is_placed_by(&partitioner) {
            self.mapped(rdd, Op::Combine { combiner, merging: false }, true)
        } else {
            self.shuffled(rdd, Op::Combine { combiner: combiner.clone(), merging: true }, partitioner, Some(combiner))
        })
    }

    /// `reduceByKey` and `foldByKey`, which use one function on both sides of the shuffle.
    pub fn fold_by_key(&self, rdd: &Rdd, start: Start, merge: Merge, partitioner: Option<Partitioner>) -> Result<Rdd> {
        self.combine_by_key(rdd, Combiner { start, add_value: merge.clone(), add_combined: merge }, partitioner)
    }

    pub fn group_by_key(&self, rdd: &Rdd, partitioner: Option<Partitioner>) -> Result<Rdd> {
        Ok(self.within(rdd, Op::Group, self.choose(partitioner, std::slice::from_ref(rdd))?))
    }

    pub fn group_by(&self, rdd: &Rdd, key: Arc<Closure>, partitioner: Option<Partitioner>) -> Result<Rdd> {
        let partitioner = self.choose(partitioner, std::slice::from_ref(rdd))?;
        self.group_by_key(&self.step(rdd, StepKind::KeyBy(key)), Some(partitioner))
    }

    pub fn distinct(&self, rdd: &Rdd, partitions: Option<usize>) -> Result<Rdd> {
        let partitions = partitions.map_or_else(|| rdd.partitions(), Ok)?;
        if rdd.partitioner().is_some_and(|known| known.partitions() == partitions) {
            return Ok(self.mapped(rdd, Op::Distinct, true));
        }
        let keyed = self.step(rdd, StepKind::AsKey);
        let unique = self.fold_by_key(&keyed, Start::Value, Merge::First, Some(Partitioner::Hash(partitions)))?;
        Ok(self.step(&unique, StepKind::Keys))
    }

    pub fn cogroup(&self, rdds: &[Rdd], partitioner: Option<Partitioner>) -> Result<Rdd> {
        let grouped = self.gather("CoGroupedRDD", Op::CoGroup, rdds, self.choose(partitioner, rdds)?);
        Ok(self.mapped(&grouped, Op::Same, true))
    }

    /// An outer join keeps the unmatched pairs of the left side, the right, or both.
    pub fn join(
        &self,
        sides: &[Rdd; 2],
        [keep_left, keep_right]: [bool; 2],
        partitioner: Option<Partitioner>,
    ) -> Result<Rdd> {
        Ok(self.mapped(&self.cogroup(sides, partitioner)?, Op::Join { keep_left, keep_right }, true))
    }

    pub fn intersection(&self, sides: &[Rdd; 2], partitioner: Option<Partitioner>) -> Result<Rdd> {
        let grouped = self.cogroup(&sides.each_ref().map(|rdd| self.step(rdd, StepKind::AsKey)), partitioner)?;
        Ok(self.step(&self.mapped(&grouped, Op::InAll, true), StepKind::Keys))
    }

    pub fn subtract_by_key(&self, sides: &[Rdd; 2], partitioner: Option<Partitioner>) -> Result<Rdd> {
        Ok(self.gather("SubtractedRDD", Op::Subtract, sides, self.own_or_hash(partitioner, &sides[0])?))
    }

    pub fn subtract(&self, sides: &[Rdd; 2], partitioner: Option<Partitioner>) -> Result<Rdd> {
        let mut partitioner = self.own_or_hash(partitioner, &sides[0])?;
        if sides[0].is_placed_by(&partitioner) {
            // Whole pairs become the keys here, and each stays in the partition that its own key gave it.
            partitioner = Partitioner::OfKey(Box::new(partitioner));
        }
        let keyed = sides.each_ref().map(|rdd| self.step(rdd, StepKind::AsKey));
        Ok(self.step(&self.subtract_by_key(&keyed, Some(partitioner))?, StepKind::Keys))
    }
}
