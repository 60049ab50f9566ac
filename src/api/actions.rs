//! Actions that count, fetch or fold records.

use std::sync::Arc;

use indexmap::IndexMap;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};

use super::call::{item, items, parts};
use super::{Call, Result};
use crate::lang::closure::{Step, StepKind, not_a_pair};
use crate::lang::{Closure, ScriptError};
use crate::rdd::{Action, Combiner, Merge, Op, Partitioner, Rdd, Start};
use crate::scheduler::Job;
use crate::value::{Owned, Rows, Value};

/// Each scan of `take` reads at most this many times the partitions of those before it.
const TAKE_GROWTH: usize = 4;

/// Arrays of `[key, value]` pairs.
pub type Entries = Vec<Owned>;

impl Call<'_> {
    pub fn count(&self, rdd: &Rdd) -> Result<i64> {
        self.total(&self.run(rdd, Action::Count)?)
    }

    fn total(&self, counts: &[Owned]) -> Result<i64> {
        let total = counts.iter().try_fold(0, |total: i64, count| total.checked_add(count.get().as_int()?));
        total.ok_or_else(|| ScriptError::new("the number of records does not fit in an int"))
    }

    /// An array for each partition.
    pub fn collect(&self, rdd: &Rdd) -> Result<Vec<Owned>> {
        self.run(rdd, Action::Collect)
    }

    /// One partition as an array, from a job of its own.
    pub fn collect_partition(&self, rdd: &Rdd, partition: usize) -> Result<Vec<Owned>> {
        let job = Job::new(rdd, [partition], Action::Collect, &self.origin);
        self.submit(job.labelled(format!("fetching partition {partition}")))
    }

    /// Scans one partition, then as many more as the records found so far suggest.
    pub fn take(&self, rdd: &Rdd, n: usize) -> Result<Vec<Owned>> {
        let (mut found, mut scanned) = (Vec::new(), 0);
        while found.len() < n && scanned < rdd.partitions()? {
            let left = n - found.len();
            let estimate = (1.5 * left as f64 * scanned as f64 / found.len() as f64).ceil() as usize;
            let width = if scanned == 0 { 1 } else { estimate.min(scanned * TAKE_GROWTH) };
            let end = rdd.partitions()?.min(scanned + width);
            let mut job = Job::new(rdd, scanned..end, Action::Take(left), &self.origin);
            if scanned > 0 {
                let more = if end - scanned == 1 {
                    "1 more partition".into()
                } else {
                    format!("{} more partitions", end - scanned)
                };
                job = job.labelled(format!("{} of {n} found, so scanning {more}", found.len()));
            }
            found.extend(self.submit(job)?.iter().flat_map(parts).take(left));
            scanned = end;
        }
        Ok(found)
    }

    pub fn first(&self, rdd: &Rdd) -> Result<Owned> {
        self.take(rdd, 1)?.pop().ok_or_else(|| self.empty())
    }

    /// Counts the records, then samples with a margin until it has `n`.
    pub fn take_sample(&self, rdd: &Rdd, with_replacement: bool, n: usize, seed: u64) -> Result<Owned> {
        let count = match n {
            0 => 0,
            _ => self
                .total(&self.submit(self.job(rdd, Action::Count)?.labelled("counting records to size the sample"))?)?,
        };
        let mut chance = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut drawn = Vec::new();
        if count > 0 && !with_replacement && n as i64 >= count {
            drawn = self.collect(rdd)?;
        } else if count > 0 {
            let fraction = sure_fraction(n as f64, count as f64, with_replacement);
            for attempt in 1.. {
                drawn = self.collect(&self.sample(rdd, with_replacement, fraction, chance.next_u64()))?;
                if items(&drawn).count() >= n {
                    break;
                } else if attempt == 10 {
                    return Err(ScriptError::new(format!(
                        "takeSample counted {count} records, but no longer finds {n}"
                    ))
                    .help("cache an RDD whose records change from job to job"));
                }
            }
        }
        let mut records: Vec<_> = items(&drawn).collect();
        records.shuffle(&mut chance);
        Ok(records.into_iter().take(n).collect::<Rows>().into_owned())
    }

    /// Folds each partition with `within`, then their results with `across`. A zero starts every one of these folds.
    pub fn aggregate(&self, rdd: &Rdd, zero: Option<Owned>, within: Merge, across: &Merge) -> Result<Owned> {
        let folded = self.run(rdd, Action::Fold { zero: zero.clone(), merge: within })?;
        self.merge(across, zero.iter().map(Owned::get).chain(items(&folded)))?.ok_or_else(|| self.empty())
    }

    /// `reduce`, or with a zero `fold`.
    pub fn fold(&self, rdd: &Rdd, zero: Option<Owned>, merge: Merge) -> Result<Owned> {
        self.aggregate(rdd, zero, merge.clone(), &merge)
    }

    pub fn tree_reduce(&self, rdd: &Rdd, merge: Merge, depth: usize) -> Result<Owned> {
        let reduced = self.mapped(rdd, Op::Summary(Action::Fold { zero: None, merge: merge.clone() }), false);
        self.tree_aggregate(&reduced, None, merge.clone(), merge, depth)
    }

    /// Like [`Call::aggregate`], but shuffles merge the partitions' results for as long as that saves the driver work.
    pub fn tree_aggregate(
        &self,
        rdd: &Rdd,
        zero: Option<Owned>,
        within: Merge,
        across: Merge,
        depth: usize,
    ) -> Result<Owned> {
        let mut partitions = rdd.partitions()?;
        if partitions == 0 {
            return zero.ok_or_else(|| self.empty());
        }
        let mut partial = self.mapped(rdd, Op::Summary(Action::Fold { zero: zero.clone(), merge: within }), false);
        let fan_in = ((partitions as f64).powf(1.0 / depth as f64).ceil() as usize).max(2);
        while partitions > fan_in + partitions.div_ceil(fan_in) {
            partitions /= fan_in;
            let keyed = self.mapped(&partial, Op::KeyByPartition { modulus: partitions }, false);
            let start = zero.clone().map_or(Start::Value, Start::Zero);
            let merged = self.fold_by_key(&keyed, start, across.clone(), Some(Partitioner::Hash(partitions)))?;
            partial = self.step(&merged, StepKind::Values);
        }
        self.fold(&partial, zero, across)
    }

    pub fn foreach(&self, rdd: &Rdd, f: Arc<Closure>) -> Result<()> {
        self.run(rdd, Action::Foreach(Step { kind: StepKind::Foreach(f), origin: self.origin.clone() })).map(drop)
    }

    pub fn foreach_partition(&self, rdd: &Rdd, f: Arc<Closure>) -> Result<()> {
        self.run(rdd, Action::ForeachPartition(f)).map(drop)
    }

    /// The last value of a key wins.
    pub fn collect_as_map(&self, rdd: &Rdd) -> Result<Entries> {
        let arrays = self.collect(rdd)?;
        let misfit =
            items(&arrays).find(|record| record.as_pair().is_none()).map(|record| not_a_pair(record, &self.origin));
        misfit.map_or(Ok(arrays), Err)
    }

    pub fn count_by_key(&self, rdd: &Rdd) -> Result<Entries> {
        self.collect_as_map(&self.fold_by_key(&self.step(rdd, StepKind::OnePerKey), Start::Value, Merge::Sum, None)?)
    }

    pub fn count_by_value(&self, rdd: &Rdd) -> Result<Entries> {
        self.count_by_key(&self.step(rdd, StepKind::AsKey))
    }

    /// Folds each partition's keys in its task, and the rest on the driver.
    pub fn reduce_by_key_locally(&self, rdd: &Rdd, merge: Merge) -> Result<Entries> {
        let combiner = Combiner { start: Start::Value, add_value: merge.clone(), add_combined: merge.clone() };
        let partial = self.collect(&self.mapped(rdd, Op::Combine { combiner, merging: false }, false))?;
        let mut groups: IndexMap<Value, Vec<Value>, foldhash::fast::RandomState> = IndexMap::default();
        items(&partial).for_each(|pair| groups.entry(item(pair, 0)).or_default().push(item(pair, 1)));
        let total = |values: Vec<Value>| self.merge(&merge, values.into_iter())?.ok_or_else(|| self.empty());
        let mut pairs = Rows::new();
        for (key, values) in groups {
            pairs.push(Value::array(&[key, total(values)?.get()]));
        }
        Ok(vec![pairs.into_owned()])
    }

    /// The values of one key. With a partitioner, only the partition that can hold it is computed.
    pub fn lookup(&self, rdd: &Rdd, key: Owned) -> Result<Vec<Owned>> {
        let Some(partitioner) = rdd.partitioner().filter(|known| known.partitions() > 0) else {
            return self.collect(&self.step(&self.mapped(rdd, Op::WithKey(key), true), StepKind::Values));
        };
        let job = Job::new(rdd, [self.partition_of(partitioner, key.get())?], Action::Collect, &self.origin);
        let pairs = self.submit(Job { filter: Some(Op::WithKey(key)), ..job })?;
        Ok(vec![items(&pairs).map(|pair| item(pair, 1)).collect::<Rows>().into_owned()])
    }
}

/// A sampling rate that gives at least `n` of `count` records about 9,999 times in 10,000.
fn sure_fraction(n: f64, count: f64, with_replacement: bool) -> f64 {
    // The lower tail of either distribution is within exp(-(mean - n)^2 / (2 * mean)).
    let margin = 10_000_f64.ln();
    let fraction = (n + margin + (margin * margin + 2.0 * margin * n).sqrt()) / count;
    if with_replacement { fraction } else { fraction.min(1.0) }
}
