//! Actions on ints and floats.

use super::on_rdd;
use crate::rdd::Merge;
use crate::script::Kind::Action;
use crate::script::Method;
use crate::script::args::{Args, number};
use crate::script::convert::{Given, give};
use crate::value::{Owned, Value};

const MAX_BUCKETS: usize = 1_000_000;

pub const METHODS: &[Method] = &[
    on_rdd(Action, &["sum()"])
        .says("The total. That of ints is an int, and overflow is an error.")
        .example("sc.parallelize(1 to 4).sum()", "10")
        .runs(|a| give(a.call.fold(&a.rdd()?, Some(Owned::new(Value::int(0))), Merge::Sum)?)),
    on_rdd(Action, &["mean()"])
        .says("The average, as a float. As in Spark, that of no records is 0.0.")
        .example("sc.parallelize(1 to 4).mean()", "2.5")
        .runs(|a| give(a.call.stats(&a.rdd()?)?.mean)),
    on_rdd(Action, &["variance()"])
        .says("The mean squared distance from the mean.")
        .example("sc.parallelize([1, 5]).variance()", "4.0")
        .runs(|a| give(a.call.stats(&a.rdd()?)?.variance())),
    on_rdd(Action, &["stdev()"])
        .says("The square root of `variance`.")
        .example("sc.parallelize([1, 5]).stdev()", "2.0")
        .runs(|a| give(a.call.stats(&a.rdd()?)?.variance().sqrt())),
    on_rdd(Action, &["sampleVariance()"])
        .says("Like `variance`, divided by one less than the count.")
        .example("sc.parallelize([1, 5]).sampleVariance()", "8.0")
        .runs(|a| give(a.call.stats(&a.rdd()?)?.sample_variance())),
    on_rdd(Action, &["sampleStdev()"])
        .says("The square root of `sampleVariance`.")
        .example("sc.parallelize([1, 3, 5]).sampleStdev()", "2.0")
        .runs(|a| give(a.call.stats(&a.rdd()?)?.sample_variance().sqrt())),
    on_rdd(Action, &["stats()"])
        .says(
            "From one job, a map of `count`, `mean`, `sum`, `min`, `max`, `variance`, `stdev`, `sampleVariance`, \
             `sampleStdev`, `popVariance` and `popStdev`.",
        )
        .example("let s = sc.parallelize([1, 5]).stats(); [s.count, s.mean, s.max]", "[2, 3.0, 5.0]")
        .runs(|a| give(a.call.stats(&a.rdd()?)?)),
    on_rdd(Action, &["histogram(buckets)"])
        .says(
            "For a number of equal buckets, gives their bounds and their counts. For an array of rising bounds, \
             gives the counts. The last bucket includes its upper bound.",
        )
        .example("sc.parallelize([0, 1, 2, 10]).histogram(2)", "[[0.0, 5.0, 10.0], [3, 1]]")
        .runs(histogram),
];

fn histogram(a: &Args) -> Given {
    if a.int(0).is_ok() {
        return give(a.call.histogram(&a.rdd()?, a.int_within(0, 1..=MAX_BUCKETS)?)?);
    }
    let wanted = "a number of buckets, or an array of two or more rising bounds,";
    let bounds = a.list(0, wanted, number)?;
    if bounds.len() < 2 || !bounds.is_sorted() {
        return Err(a.wrong(0, wanted));
    }
    give(a.call.histogram_within(&a.rdd()?, bounds)?)
}
