//! Sorting: the sample that chooses each partition's range of keys, and the first records in an order.

use std::cmp::Ordering;
use std::sync::Arc;

use super::call::{item, items};
use super::{Call, Result};
use crate::lang::closure::StepKind;
use crate::lang::{Closure, ScriptError};
use crate::rdd::{Action, Dependency, Op, Partitioner, Rdd, Shuffle};
use crate::scheduler::Job;
use crate::value::{Owned, Rows, Value};

/// The sample aims at this many keys for each partition to be made, and at no more than `MAX_SAMPLE` in all.
const SAMPLE_PER_PARTITION: f64 = 20.0;
const MAX_SAMPLE: f64 = 1e6;
/// Each input partition gives this many times its share, in case they are uneven.
const OVERSAMPLING: f64 = 3.0;
/// Fixed, so that the ranges depend on nothing but the records.
const SEED: u64 = 1;
/// A section of this many records is sorted within the processor's cache.
const SECTION_RECORDS: f64 = 65_536.0;
/// A map task fills a block for each section at once, and each block should get at least `BLOCK_RECORDS`.
const MAX_SECTIONS: f64 = 256.0;
const BLOCK_RECORDS: f64 = 1024.0;

impl Call<'_> {
    /// Starts a job to sample the keys, unless there is to be only one partition.
    pub fn sort_by_key(&self, rdd: &Rdd, ascending: bool, partitions: Option<usize>) -> Result<Rdd> {
        let partitions = partitions.map_or_else(|| rdd.partitions(), Ok)?;
        let (bounds, sketches) = self.sample_bounds(rdd, partitions)?;
        let sections = self.sections(&sketches, &bounds)?;
        let ranges = |bounds: Rows| Partitioner::Range { bounds: bounds.into_owned(), ascending };
        let partitioner = ranges(bounds);
        let shuffle = Shuffle { sections: sections.map(ranges), ..self.new_shuffle(&partitioner) };
        let dependency = Dependency { rdd: rdd.clone(), shuffle: Some(Arc::new(shuffle)) };
        Ok(self.placed("ShuffledRDD", Op::Sort { ascending }, vec![dependency], partitioner))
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
        Ok(Partitioner::Range { bounds: self.sample_bounds(rdd, partitions)?.0.into_owned(), ascending })
    }

    /// The bounds between the partitions, and the sketches that they were chosen from.
    fn sample_bounds(&self, rdd: &Rdd, partitions: usize) -> Result<(Rows, Vec<Owned>)> {
        if partitions <= 1 {
            return Ok(Default::default());
        }
        let wanted = (SAMPLE_PER_PARTITION * partitions as f64).min(MAX_SAMPLE);
        let size = (OVERSAMPLING * wanted / rdd.partitions()?.max(1) as f64).ceil() as usize;
        let label = "sampling keys to choose the ranges";
        let sketches =
            self.summarise(&self.mapped(rdd, Op::Same, false), Action::Sketch { size, seed: SEED }, Some(label))?;
        let fraction = (wanted / items(&sketches).map(count).sum::<f64>().max(1.0)).min(1.0);
        let (mut weighted, mut skewed) = (Vec::new(), Vec::new());
        for (partition, sketch) in items(&sketches).enumerate() {
            if fraction * count(sketch) > size as f64 {
                skewed.push(partition);
            } else {
                weighted.extend(weighted_keys(sketch, 1));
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
        Ok((bounds(&weighted, partitions.min(weighted.len())), sketches))
    }

    /// The bounds of `partitions` and more, unless the partitions are small enough as they are.
    fn sections(&self, sketches: &[Owned], partitions: &Rows) -> Result<Option<Rows>> {
        let (records, maps) = (items(sketches).map(count).sum::<f64>(), sketches.len() as f64);
        let wanted = (records / SECTION_RECORDS).min(records / maps / BLOCK_RECORDS).min(MAX_SECTIONS) as usize;
        if wanted <= partitions.len() + 1 {
            return Ok(None);
        }
        let spaced = items(sketches).flat_map(|sketch| weighted_keys(sketch, 2)).collect();
        let finer = bounds(&self.sorted(spaced, |(key, _)| *key, true)?, wanted);
        let mut all = self.sorted([finer.as_slice(), partitions.as_slice()].concat(), |key| *key, true)?;
        all.dedup();
        Ok(Some(all.into_iter().collect()))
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

/// The number of records in a sketch's partition.
fn count(sketch: Value) -> f64 {
    item(sketch, 0).as_number().unwrap_or(0.0)
}

/// One of a sketch's samples, each key with the number of records that it stands for.
fn weighted_keys(sketch: Value<'_>, sample: usize) -> impl Iterator<Item = (Value<'_>, f32)> {
    let keys = item(sketch, sample).as_array().unwrap_or_default();
    keys.iter().map(move |key| (*key, (count(sketch) / keys.len() as f64) as f32))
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
