//! Transformations on any records.

use super::{fraction, on_rdd};
use crate::lang::closure::StepKind;
use crate::script::Kind::{Keyed, Narrow, Wide};
use crate::script::Method;
use crate::script::args::{Args, number, text};
use crate::script::convert::give;

pub const METHODS: &[Method] = &[
    on_rdd(Narrow, &["map(f)"])
        .says("Replaces each record with what `f` makes of it.")
        .example("sc.parallelize(1 to 3).map(|x| x * x).collect()", "[1, 4, 9]")
        .runs(|a| give(a.call.step(&a.rdd()?, StepKind::Map(a.of_record(0)?)))),
    on_rdd(Narrow, &["flatMap(f)"])
        .says("Replaces each record with the items of the array that `f` gives, or with nothing for `()`.")
        .example(r#"sc.parallelize(["to be", "or"]).flatMap(|s| s.split(" ")).collect()"#, r#"["to", "be", "or"]"#)
        .runs(|a| give(a.call.step(&a.rdd()?, StepKind::FlatMap(a.of_record(0)?)))),
    on_rdd(Narrow, &["filter(f)"])
        .says("Keeps the records for which `f` is true.")
        .example("sc.parallelize(1 to 6).filter(|x| x % 2 == 0).collect()", "[2, 4, 6]")
        .runs(|a| give(a.call.step(&a.rdd()?, StepKind::Filter(a.of_record(0)?)))),
    on_rdd(Narrow, &["mapPartitions(f [, preservesPartitioning])"])
        .says("Gives `f` each partition as an array, and passes on the items that it returns.")
        .example("sc.parallelize(1 to 5, 2).mapPartitions(|xs| [xs.sum()]).collect()", "[3, 12]")
        .runs(|a| give(a.call.map_partitions(&a.rdd()?, a.function(0, 1)?, false, a.flag_or(1, false)?))),
    on_rdd(Narrow, &["mapPartitionsWithIndex(f [, preservesPartitioning])"])
        .says("Like `mapPartitions`, with the partition's number as the first argument.")
        .example("sc.parallelize(1 to 5, 2).mapPartitionsWithIndex(|i, xs| [[i, xs.len()]]).collect()", "[[0, 2], [1, 3]]")
        .runs(|a| give(a.call.map_partitions(&a.rdd()?, a.function(0, 2)?, true, a.flag_or(1, false)?))),
    on_rdd(Narrow, &["glom()"])
        .says("Turns each partition into one record, an array.")
        .example("sc.parallelize(1 to 4, 2).glom().collect()", "[[1, 2], [3, 4]]")
        .runs(|a| give(a.call.glom(&a.rdd()?))),
    on_rdd(Narrow, &["keyBy(key)"])
        .says("Turns each record `x` into the pair `[key(x), x]`.")
        .example(r#"sc.parallelize(["ant"]).keyBy(|w| w.len()).collect()"#, r#"[[3, "ant"]]"#)
        .runs(|a| give(a.call.step(&a.rdd()?, StepKind::KeyBy(a.of_record(0)?)))),
    on_rdd(Narrow, &["union(other)"])
        .says("The partitions of both RDDs, repeats included. Two that share a partitioner keep it.")
        .example("sc.parallelize([1, 2]).union(sc.parallelize([2, 3])).collect()", "[1, 2, 2, 3]")
        .runs(|a| give(a.call.union(&a.both()?)?)),
    on_rdd(Keyed, &["distinct([n])"])
        .says("Keeps one of each set of equal records.")
        .example("sc.parallelize([3, 1, 3, 1]).distinct(1).collect()", "[3, 1]")
        .runs(|a| give(a.call.distinct(&a.rdd()?, a.optional(0, Args::partitions)?)?)),
    on_rdd(Wide, &["intersection(other [, partitioner])"])
        .says("The records that are in both RDDs, each once.")
        .example("sc.parallelize([1, 2, 2]).intersection(sc.parallelize([2, 3])).collect()", "[2]")
        .runs(|a| give(a.call.intersection(&a.both()?, a.placement(1)?)?)),
    on_rdd(Wide, &["subtract(other [, partitioner])"])
        .says("The records that are not in `other`, repeats included.")
        .example("sc.parallelize([1, 1, 2]).subtract(sc.parallelize([2, 3])).collect()", "[1, 1]")
        .runs(|a| give(a.call.subtract(&a.both()?, a.placement(1)?)?)),
    on_rdd(Narrow, &["cartesian(other)"])
        .says("Pairs every record with every record of `other`. The numbers of partitions multiply.")
        .example(r#"sc.parallelize(1 to 2).cartesian(sc.parallelize(["a"])).collect()"#, r#"[[1, "a"], [2, "a"]]"#)
        .runs(|a| give(a.call.cartesian(&a.rdd()?, &a.other(0)?))),
    on_rdd(Narrow, &["zip(other)"])
        .says("Pairs records by position. Both RDDs need as many partitions, and as many records in each.")
        .example("let r = sc.parallelize(1 to 2); r.zip(r.map(|x| -x)).collect()", "[[1, -1], [2, -2]]")
        .runs(|a| give(a.call.zip(&a.both()?, None))),
    on_rdd(Narrow, &["zipPartitions(other, f)", "zipPartitions(b, c, f)", "zipPartitions(b, c, d, f)"])
        .says("Gives `f` the matching partition of each RDD as an array, and passes on the items that it returns.")
        .example("let r = sc.parallelize(1 to 3, 2); r.zipPartitions(r, |xs, ys| [xs.len() + ys.len()]).collect()", "[2, 4]")
        .runs(|a| {
            let last = a.values.len() - 1;
            give(a.call.zip(&a.all(last)?, Some(a.function(last, last + 1)?)))
        }),
    on_rdd(Narrow, &["zipWithIndex()"])
        .says("Pairs each record with its position. With more than one partition, it starts a job to count them.")
        .example(r#"sc.parallelize(["a", "b"]).zipWithIndex().collect()"#, r#"[["a", 0], ["b", 1]]"#)
        .runs(|a| give(a.call.zip_with_index(&a.rdd()?)?)),
    on_rdd(Narrow, &["zipWithUniqueId()"])
        .says("Pairs each record with an int of its own, without a job. The ids may have gaps.")
        .example("sc.parallelize(1 to 4, 2).zipWithUniqueId().values.collect()", "[0, 2, 1, 3]")
        .runs(|a| give(a.call.zip_with_unique_id(&a.rdd()?))),
    on_rdd(Narrow, &["coalesce(n [, shuffle])"])
        .says("Merges neighbouring partitions until there are at most `n`. With `shuffle` true, it is `repartition`.")
        .example("sc.parallelize(1 to 4, 4).coalesce(2).glom().collect()", "[[1, 2], [3, 4]]")
        .runs(|a| {
            let (rdd, n) = (a.rdd()?, a.partitions(0)?);
            give(if a.flag_or(1, false)? { a.call.repartition(&rdd, n) } else { a.call.coalesce(&rdd, n) })
        }),
    on_rdd(Wide, &["repartition(n)"])
        .says("Deals the records to `n` partitions: record i of partition p goes to (p + i + 1) mod n.")
        .example("sc.parallelize(1 to 4, 1).repartition(2).glom().collect()", "[[2, 4], [1, 3]]")
        .runs(|a| give(a.call.repartition(&a.rdd()?, a.partitions(0)?))),
    on_rdd(Narrow, &["sample(withReplacement, fraction [, seed])"])
        .says("Keeps each record with the chance `fraction`. With replacement, it repeats each that often on average.")
        .example("sc.parallelize(1 to 1000).sample(false, 0.1, 7).count() in 50..150", "true")
        .runs(|a| give(a.call.sample(&a.rdd()?, a.flag(0)?, fraction(a, 1, a.flag(0)?)?, a.seed(2)?))),
    on_rdd(Narrow, &["randomSplit(weights [, seed])"])
        .says("Deals the records at random to an array of RDDs, in proportion to the weights.")
        .example("let parts = sc.parallelize(1 to 100).randomSplit([3, 1]); parts[0].count() + parts[1].count()", "100")
        .runs(|a| {
            let wanted = "an array of numbers, none negative and not all 0,";
            let weights = a.list(0, wanted, |weight| number(weight).filter(|weight| *weight >= 0.0))?;
            if !weights.iter().sum::<f64>().is_normal() {
                return Err(a.wrong(0, wanted));
            }
            give(a.call.random_split(&a.rdd()?, &weights, a.seed(1)?))
        }),
    on_rdd(Wide, &["groupBy(key [, partitioner])"])
        .says("Makes one pair for each key: the key, and an array of the records that have it.")
        .example("sc.parallelize(1 to 4).groupBy(|x| x % 2, 1).collect()", "[[1, [1, 3]], [0, [2, 4]]]")
        .runs(|a| give(a.call.group_by(&a.rdd()?, a.of_record(0)?, a.placement(1)?)?)),
    on_rdd(Wide, &["sortBy(key [, ascending [, n]])"])
        .says("Sorts the records by `key`; ties keep their order. For several partitions, it starts a job to sample keys.")
        .example("sc.parallelize([3, 1, 2]).sortBy(|x| x, false).collect()", "[3, 2, 1]")
        .runs(|a| give(a.call.sort_by(&a.rdd()?, a.of_record(0)?, a.flag_or(1, true)?, a.optional(2, Args::partitions)?)?)),
    on_rdd(Narrow, &["pipe(command)"])
        .says(
            "Runs a program for each partition, with a line of input for each record, and passes on its lines. \
             No shell is involved: text is split at spaces, and an array gives each argument as it is.",
        )
        .example(r#"sc.parallelize(["one"]).pipe("tr a-z A-Z").collect()"#, r#"["ONE"]"#)
        .runs(|a| {
            let wanted = "a command, as text or an array of texts,";
            let command = match a.text(0) {
                Ok(line) => line.split_ascii_whitespace().map(str::to_owned).collect(),
                Err(_) => a.list(0, wanted, text)?,
            };
            if command.is_empty() {
                return Err(a.wrong(0, wanted));
            }
            give(a.call.pipe(&a.rdd()?, command))
        }),
];
