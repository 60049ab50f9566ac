//! Sorting: the sample that chooses each partition's range of keys, and the first records in an order.

use std::cmp::Ordering;
use std::sync::Arc;

use super::call::{item, items};
use super::{Call, Result};
use crate::closure::StepKind;
use crate::lang::{Closure, ScriptError};
use crate::rdd::{Action, Op, Partitioner, Rdd};
use crate::scheduler::Job;
use crate::value::{Owned, Rows, Value};

/// The sample aims at this many keys for each partition to be made, and at no more than `MAX_SAMPLE` in all.
const SAMPLE_PER_PARTITION: f64 = 20.0;
const MAX_SAMPLE: f64 = 1e6;
/// Each input partition gives this many times its share, in case they are uneven.
const OVERSAMPLING: f64 = 3.0;
/// Fixed, so that the ranges depend on nothing but the records.
const SEED: u64 = 1;

impl Call<'_> {
    /// Starts a job to sample the keys, unless there is to be only one partition.
    pub fn sort_by_key(&self, rdd: &Rdd, ascending: bool, partitions: Option<usize>) -> Result<Rdd> {
        let partitions = partitions.map_or_else(|| rdd.partitions(), Ok)?;
        let partitioner = self.range_partitioner(rdd, ascending, partitions)?;
        Ok(self.shuffled(rdd, Op::Sort { ascending }, partitioner, None))
    }

    pub fn sort_by(&self, rdd: &Rdd, key: Arc<Closure>, ascending: bool, partitions: Option<usize>) -> Result<Rdd> {
        let sorted = self.sort_by_key(&self.step(rdd, StepKind::KeyBy(key)), ascending, partitions)?;
        Ok(self.step(&sorted, StepKind::Values))
    }

    pub fn repartition_and_sort(&self, rdd: &Rdd, partitioner: Partitioner) -> Rdd {
        self.within(rdd, Op::Sort { ascending: true }, partitioner)
    }

    /// Ranges that hold about as many of the RDD's keys as each other.
    pub fn range_partitioner(&self, rdd: &Rdd, ascending: bool, partitions: usize) -> Result<Partitioner> {
        let bounds = if partitions > 1 { self.sample_bounds(rdd, partitions)? } else { Rows::new() };
        Ok(Partitioner::Range { bounds: bounds.into_owned(), ascending })
    }

    fn sample_bounds(&self, rdd: &Rdd, partitions: usize) -> Result<Rows> {
        let wanted = (SAMPLE_PER_PARTITION * partitions as f64).min(MAX_SAMPLE);
        let size = (OVERSAMPLING * wanted / rdd.partitions()?.max(1) as f64).ceil() as usize;
        let label = "sampling keys to choose the ranges";
        let sketches =
            self.summarise(&self.mapped(rdd, Op::Same, false), Action::Sketch { size, seed: SEED }, Some(label))?;
        let count = |sketch| item(sketch, 0).as_number().unwrap_or(0.0);
        let fraction = (wanted / items(&sketches).map(count).sum::<f64>().max(1.0)).min(1.0);
        // Each sampled key is weighted by the number of records that it stands for.
        let (mut weighted, mut skewed) = (Vec::new(), Vec::new());
        for (partition, sketch) in items(&sketches).enumerate() {
            let keys = item(sketch, 1).as_array().unwrap_or_default();
            if fraction * count(sketch) > size as f64 {
                skewed.push(partition);
            } else {
                weighted.extend(keys.iter().map(|key| (*key, (count(sketch) / keys.len() as f64) as f32)));
            }
        }
        let mut resampled = Vec::new();
        if !skewed.is_empty() {
            let pruned = self.follow("PartitionPruningRDD", &self.step(rdd, StepKind::Keys), Op::Same, false);
            let sample = self.sample(&pruned, false, fraction, !SEED);
            let job = Job::new(&sample, skewed, Action::Collect, &self.origin);
            resampled = self.submit(job.labelled("sampling the largest partitions again"))?;
        }
        weighted.extend(items(&resampled).map(|key| (key, (1.0 / fraction) as f32)));
        let weighted = self.sorted(weighted, |(key, _)| *key, true)?;
        Ok(bounds(&weighted, partitions.min(weighted.len())))
    }

    /// The `n` records with the largest keys, or the smallest, best first.
    pub fn top(&self, rdd: &Rdd, n: usize, key: Option<Arc<Closure>>, largest: bool) -> Result<Owned> {
        if n == 0 || rdd.partitions()? == 0 {
            return Ok(Rows::new().into_owned());
        }
        let lists = self.summarise(rdd, Action::Top { n, key, largest }, None)?;
        let entries = items(&lists).flat_map(|list| list.as_array().unwrap_or_default().iter().copied());
        let best = self.sorted(entries.collect(), |entry| item(*entry, 0), !largest)?;
        Ok(best.into_iter().take(n).map(|entry| item(entry, 1)).collect::<Rows>().into_owned())
    }

    /// A stable merge sort. The standard library's may panic when a comparison fails.
    fn sorted<'v, T: Copy>(&self, mut from: Vec<T>, key: impl Fn(&T) -> Value<'v>, ascending: bool) -> Result<Vec<T>> {
        let out_of_order = if ascending { Ordering::Greater } else { Ordering::Less };
        let unsortable = |error| ScriptError::new(format!("{} {error}", self.origin.method));
        let (mut to, mut width) = (Vec::with_capacity(from.len()), 1);
        while width < from.len() {
            for both in from.chunks(2 * width) {
                let (mut left, mut right) = both.split_at(width.min(both.len()));
                while let (Some(a), Some(b)) = (left.first(), right.first()) {
                    let side = if key(a).compare(key(b)).map_err(unsortable)? == out_of_order {
                        &mut right
                    } else {
                        &mut left
                    };
                    to.extend(side.split_off_first());
                }
                to.extend(left.iter().chain(right));
            }
            std::mem::swap(&mut from, &mut to);
            to.clear();
            width *= 2;
        }
        Ok(from)
    }
}

/// The keys at which the running weight passes each equal share. A key is a bound only once.
fn bounds(sorted: &[(Value, f32)], partitions: usize) -> Rows {
    let share = sorted.iter().map(|(_, weight)| f64::from(*weight)).sum::<f64>() / partitions as f64;
    let (mut bounds, mut passed, mut target) = (Rows::new(), 0.0, share);
    for (key, weight) in sorted {
        passed += f64::from(*weight);
        if bounds.len() + 1 < partitions && passed >= target && bounds.as_slice().last() != Some(key) {
            bounds.push(*key);
            target += share;
        }
    }
    bounds
}
