//! Actions on any records.

use super::on_rdd;
use crate::lang::ScriptError;
use crate::rdd::Merge;
use crate::script::Kind::Action;
use crate::script::Method;
use crate::script::args::{Args, number};
use crate::script::convert::{Given, concatenated, dictionary, give};
use crate::script::types::LocalIterator;

/// A sample with replacement can be larger than its RDD, so its size needs a limit of its own.
const MAX_DRAWS: usize = 10_000_000;

pub const METHODS: &[Method] = &[
    on_rdd(Action, &["count()"])
        .says("The number of records.")
        .example("sc.parallelize(1 to 10).count()", "10")
        .runs(|a| give(a.call.count(&a.rdd()?)?)),
    on_rdd(Action, &["collect()"])
        .says("All records as an array, in the order of the partitions.")
        .example("sc.parallelize(1 to 3).collect()", "[1, 2, 3]")
        .runs(|a| concatenated(a.call.collect(&a.rdd()?)?)),
    on_rdd(Action, &["first()"])
        .says("The first record. An empty RDD is an error.")
        .example("sc.parallelize(5 to 9).first()", "5")
        .runs(|a| give(a.call.first(&a.rdd()?)?)),
    on_rdd(Action, &["take(n)"])
        .says("The first `n` records. It reads one partition, then more in further jobs, and stops as soon as it can.")
        .example("sc.parallelize(1 to 1000).take(2)", "[1, 2]")
        .runs(|a| give(a.call.take(&a.rdd()?, a.count(0)?)?)),
    on_rdd(Action, &["top(n [, key])"])
        .says("The `n` largest records, or those with the largest keys, largest first.")
        .example(r#"sc.parallelize(["fig", "apple", "pear"]).top(2, |w| w.len())"#, r#"["apple", "pear"]"#)
        .runs(|a| top(a, true)),
    on_rdd(Action, &["takeOrdered(n [, key])"])
        .says("The `n` smallest records, or those with the smallest keys, smallest first.")
        .example("sc.parallelize([5, 1, 3]).takeOrdered(2)", "[1, 3]")
        .runs(|a| top(a, false)),
    on_rdd(Action, &["takeSample(withReplacement, n [, seed])"])
        .says("`n` records chosen at random; without replacement, all of them if there are fewer.")
        .example("sc.parallelize(1 to 100).takeSample(false, 3).len()", "3")
        .runs(|a| {
            let n = if a.flag(0)? { a.int_within(1, 0..=MAX_DRAWS)? } else { a.count(1)? };
            give(a.call.take_sample(&a.rdd()?, a.flag(0)?, n, a.seed(2)?)?)
        }),
    on_rdd(Action, &["isEmpty()"])
        .says("Whether there is no record. It stops at the first.")
        .example("sc.parallelize([]).isEmpty()", "true")
        .runs(|a| give(a.call.take(&a.rdd()?, 1)?.is_empty())),
    on_rdd(Action, &["reduce(f)"])
        .says("Merges all records with `f`: first within each partition, then across them. An empty RDD is an error.")
        .example("sc.parallelize(1 to 4).reduce(|a, b| a * b)", "24")
        .runs(|a| give(a.call.fold(&a.rdd()?, None, a.merge(0)?)?)),
    on_rdd(Action, &["fold(zero, f)"])
        .says("Like `reduce`, starting from `zero` in each partition and once more to merge them.")
        .example("sc.parallelize(1 to 4).fold(0, |a, b| a + b)", "10")
        .runs(|a| give(a.call.fold(&a.rdd()?, Some(a.plain(0)?), a.merge(1)?)?)),
    on_rdd(Action, &["aggregate(zero, seq, comb)"])
        .says("Folds each partition into `zero` with `seq`, then the results into `zero` with `comb`.")
        .example(r#"sc.parallelize(["ab", "c"]).aggregate(0, |n, s| n + s.len(), |a, b| a + b)"#, "3")
        .runs(|a| give(a.call.aggregate(&a.rdd()?, Some(a.plain(0)?), a.merge(1)?, &a.merge(2)?)?)),
    on_rdd(Action, &["treeReduce(f [, depth])"])
        .says("Like `reduce`, but shuffles merge many partitions' results in up to `depth` levels, 2 by default.")
        .example("sc.parallelize(1 to 100, 16).treeReduce(|a, b| a + b)", "5050")
        .runs(|a| give(a.call.tree_reduce(&a.rdd()?, a.merge(0)?, depth(a, 1)?)?)),
    on_rdd(Action, &["treeAggregate(zero, seq, comb [, depth])"])
        .says("Like `aggregate`, with the levels of `treeReduce`.")
        .example("sc.parallelize(1 to 100, 16).treeAggregate(0, |n, x| n + 1, |a, b| a + b)", "100")
        .runs(|a| give(a.call.tree_aggregate(&a.rdd()?, Some(a.plain(0)?), a.merge(1)?, a.merge(2)?, depth(a, 3)?)?)),
    on_rdd(Action, &["min()"])
        .says("The smallest record, in the order of `sortBy`.")
        .example(r#"sc.parallelize(["pear", "fig"]).min()"#, r#""fig""#)
        .runs(|a| give(a.call.fold(&a.rdd()?, None, Merge::Min)?)),
    on_rdd(Action, &["max()"])
        .says("The largest record, in the order of `sortBy`.")
        .example("sc.parallelize([3, 9, 4]).max()", "9")
        .runs(|a| give(a.call.fold(&a.rdd()?, None, Merge::Max)?)),
    on_rdd(Action, &["foreach(f)"])
        .says("Calls `f` on each record, in the tasks, to print or to add to an accumulator.")
        .example("sc.parallelize(1 to 3).foreach(|x| println(x))", "")
        .runs(|a| give(a.call.foreach(&a.rdd()?, a.closure(0, 1)?)?)),
    on_rdd(Action, &["foreachPartition(f)"])
        .says("Calls `f` on each partition as an array.")
        .example("sc.parallelize(1 to 4, 2).foreachPartition(|xs| println(xs))", "")
        .runs(|a| give(a.call.foreach_partition(&a.rdd()?, a.closure(0, 1)?)?)),
    on_rdd(Action, &["countByValue()"])
        .says("A dictionary of how often each record comes.")
        .example(r#"sc.parallelize(["a", "b", "a"]).countByValue()["a"]"#, "2")
        .runs(|a| dictionary(a.call.count_by_value(&a.rdd()?)?)),
    on_rdd(Action, &["countApproxDistinct([relativeSD])"])
        .says("Estimates the number of distinct records without a shuffle. The typical error defaults to 0.05 of it.")
        .example("sc.parallelize(1 to 9000).map(|x| x % 1000).countApproxDistinct(0.01) in 950..1050", "true")
        .runs(|a| {
            let read =
                |a: &Args, at| a.get(at, "a number of 0.001 or more", |value| number(value).filter(|sd| *sd >= 0.001));
            give(a.call.count_approx_distinct(&a.rdd()?, a.optional(0, read)?.unwrap_or(0.05))?)
        }),
    on_rdd(Action, &["toLocalIterator()"])
        .says("The records for a `for` loop, fetched with one job for each partition, so that only one is in memory.")
        .example("let total = 0; for x in sc.parallelize(1 to 4).toLocalIterator { total += x }; total", "10")
        .runs(|a| give(LocalIterator::new(a.caller.site, a.rdd()?)?)),
    on_rdd(Action, &["show([n])"])
        .says("Prints the first records as an aligned table.")
        .example(r#"sc.parallelize([#{name: "fig", price: 3}]).show()"#, ""),
    on_rdd(Action, &["plot()"])
        .says("Prints a bar chart of `[label, number]` pairs, or a histogram of numbers.")
        .example(r#"sc.parallelize([["a", 3], ["b", 1]]).plot()"#, ""),
];

fn top(a: &Args, largest: bool) -> Given {
    give(a.call.top(&a.rdd()?, a.count(0)?, a.optional(1, Args::of_record)?, largest)?)
}

fn depth(a: &Args, at: usize) -> Result<usize, ScriptError> {
    Ok(a.optional(at, |a, at| a.int_within(at, 1..=i32::MAX as usize))?.unwrap_or(2))
}
