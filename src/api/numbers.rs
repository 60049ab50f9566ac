//! Statistics: moments, histograms and the estimate of distinct records.

use super::call::{item, items};
use super::{Call, Result};
use crate::lang::ScriptError;
use crate::rdd::{Action, Rdd};
use crate::value::{Value, View};

/// What one pass over numbers tells.
#[derive(Clone, Copy, Debug)]
pub struct Stats {
    pub count: i64,
    pub mean: f64,
    /// The sum of the squared distances from the mean.
    squares: f64,
    pub min: f64,
    pub max: f64,
}

impl Stats {
    const EMPTY: Self = Self { count: 0, mean: 0.0, squares: 0.0, min: f64::INFINITY, max: f64::NEG_INFINITY };

    fn of_partition(summary: Value) -> Self {
        let [mean, squares, min, max] = [1, 2, 3, 4].map(|at| item(summary, at).as_number().unwrap_or(f64::NAN));
        Self { count: item(summary, 0).as_int().unwrap_or(0), mean, squares, min, max }
    }

    fn merge(self, other: Self) -> Self {
        if self.count == 0 || other.count == 0 {
            return if other.count == 0 { self } else { other };
        }
        let (n, m, gap) = (self.count as f64, other.count as f64, other.mean - self.mean);
        // Moving the mean of the far larger side loses the least precision.
        let mean = match () {
            () if m * 10.0 < n => self.mean + gap * m / (n + m),
            () if n * 10.0 < m => other.mean - gap * n / (n + m),
            () => (self.mean * n + other.mean * m) / (n + m),
        };
        let keep_nan =
            |a: f64, b: f64, pick: fn(f64, f64) -> f64| if a.is_nan() || b.is_nan() { f64::NAN } else { pick(a, b) };
        Self {
            count: self.count + other.count,
            mean,
            squares: self.squares + (other.squares + gap * gap * n * m / (n + m)),
            min: keep_nan(self.min, other.min, f64::min),
            max: keep_nan(self.max, other.max, f64::max),
        }
    }

    pub fn variance(self) -> f64 {
        self.squares / self.count as f64
    }

    /// The estimate for a population of which the records are a sample.
    pub fn sample_variance(self) -> f64 {
        if self.count > 1 { self.squares / (self.count - 1) as f64 } else { f64::NAN }
    }
}

impl Call<'_> {
    pub fn stats(&self, rdd: &Rdd) -> Result<Stats> {
        self.labelled_stats(rdd, None)
    }

    fn labelled_stats(&self, rdd: &Rdd, label: Option<&str>) -> Result<Stats> {
        let summaries = self.summarise(rdd, Action::Stats, label)?;
        if summaries.is_empty() {
            return Err(self.empty());
        }
        Ok(items(&summaries).map(Stats::of_partition).fold(Stats::EMPTY, Stats::merge))
    }

    /// The bounds of equal buckets from the least record to the greatest, and the count in each.
    pub fn histogram(&self, rdd: &Rdd, buckets: usize) -> Result<(Vec<f64>, Vec<i64>)> {
        let Stats { count, mean, min, max, .. } =
            self.labelled_stats(rdd, Some("finding the least and greatest value"))?;
        if count == 0 {
            return Err(self.empty());
        }
        if mean.is_nan() || !(max - min).is_finite() {
            let error = ScriptError::new(format!(
                "{} cannot make equal buckets for NaN or infinite values",
                self.origin.method
            ));
            return Err(error.help("filter them out, or give the bounds, as in histogram([0, 10, 20])"));
        }
        let buckets = if min == max { 1 } else { buckets };
        let bounds = (0..buckets).map(|at| min + at as f64 * (max - min) / buckets as f64).chain([max]).collect();
        let starts = (1..buckets).map(|bucket| first_in_bucket(bucket, buckets, min, max));
        Ok((bounds, self.histogram_within(rdd, [min].into_iter().chain(starts).chain([max]).collect())?))
    }

    /// The count between each bound and the next. The last bucket includes its upper bound.
    pub fn histogram_within(&self, rdd: &Rdd, bounds: Vec<f64>) -> Result<Vec<i64>> {
        let mut totals = vec![0; bounds.len().saturating_sub(1)];
        if rdd.partitions()? > 0 {
            for counts in items(&self.summarise(rdd, Action::Histogram { bounds }, None)?) {
                totals.iter_mut().enumerate().for_each(|(at, total)| *total += item(counts, at).as_int().unwrap_or(0));
            }
        }
        Ok(totals)
    }

    /// A HyperLogLog estimate whose relative standard deviation is at most `error`.
    pub fn count_approx_distinct(&self, rdd: &Rdd, error: f64) -> Result<i64> {
        let precision = ((2.0 * (1.054 / error).log2()).ceil() as u8).max(4);
        let mut registers = vec![0; 1 << precision];
        for partial in self.run(rdd, Action::Registers { precision })? {
            if let View::Blob(ranks) = partial.get().view() {
                registers.iter_mut().zip(ranks).for_each(|(register, rank)| *register = (*rank).max(*register));
            }
        }
        Ok(estimate(&registers).round() as i64)
    }
}

/// Spark finds an equal bucket by division, whose rounding can differ from that of the bounds it reports.
/// This is the least number that the division puts in `bucket` or a later one.
fn first_in_bucket(bucket: usize, buckets: usize, min: f64, max: f64) -> f64 {
    let (mut before, mut inside) = (min, max);
    loop {
        let middle = before.midpoint(inside);
        if middle <= before || middle >= inside {
            return inside;
        }
        let reaches = (middle - min) / (max - min) * buckets as f64 >= bucket as f64;
        *(if reaches { &mut inside } else { &mut before }) = middle;
    }
}

/// The harmonic mean of HyperLogLog, with the empty registers weighted so that it holds for small counts too.
fn estimate(registers: &[u8]) -> f64 {
    let size = registers.len() as f64;
    let mut empty = registers.iter().filter(|rank| **rank == 0).count() as f64 / size;
    if empty == 1.0 {
        return 0.0;
    }
    let (mut weight, mut scale) = (empty, 1.0);
    while empty > 0.0 {
        empty *= empty;
        weight += empty * scale;
        scale *= 2.0;
    }
    let filled: f64 = registers.iter().filter(|rank| **rank > 0).map(|rank| 0.5_f64.powi((*rank).into())).sum();
    size * size / (2.0 * std::f64::consts::LN_2 * (size * weight + filled))
}
