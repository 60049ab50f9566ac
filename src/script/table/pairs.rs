//! Transformations and actions on `[key, value]` records.

use super::{fractions, on_rdd};
use crate::lang::closure::StepKind;
use crate::rdd::{Combiner, Start};
use crate::script::Kind::{Action, Keyed, Narrow, Wide};
use crate::script::Method;
use crate::script::args::Args;
use crate::script::convert::{Given, concatenated, dictionary, give};
use crate::value::Value;

pub const METHODS: &[Method] = &[
    on_rdd(Narrow, &["keys()"])
        .says("The first item of each pair.")
        .example(r#"sc.parallelize([["a", 1], ["b", 2]]).keys.collect()"#, r#"["a", "b"]"#)
        .runs(|a| give(a.call.step(&a.rdd()?, StepKind::Keys))),
    on_rdd(Narrow, &["values()"])
        .says("The second item of each pair.")
        .example(r#"sc.parallelize([["a", 1], ["b", 2]]).values.collect()"#, "[1, 2]")
        .runs(|a| give(a.call.step(&a.rdd()?, StepKind::Values))),
    on_rdd(Narrow, &["mapValues(f)"])
        .says("Replaces each value with what `f` makes of it. Unlike `map`, it keeps the partitioner.")
        .example(r#"sc.parallelize([["a", 1]]).mapValues(|v| v + 1).collect()"#, r#"[["a", 2]]"#)
        .runs(|a| give(a.call.step(&a.rdd()?, StepKind::MapValues(a.of_record(0)?)))),
    on_rdd(Narrow, &["flatMapValues(f)"])
        .says("Pairs the key with each item that `f` gives for its value, and keeps the partitioner.")
        .example(r#"sc.parallelize([["a", 1]]).flatMapValues(|v| [v, -v]).collect()"#, r#"[["a", 1], ["a", -1]]"#)
        .runs(|a| give(a.call.step(&a.rdd()?, StepKind::FlatMapValues(a.of_record(0)?)))),
    on_rdd(Keyed, &["reduceByKey(f [, partitioner])"])
        .says("Merges each key's values with `f`: first within each partition, then across them.")
        .example(r#"sc.parallelize([["a", 1], ["a", 2]]).reduceByKey(|a, b| a + b).collect()"#, r#"[["a", 3]]"#)
        .runs(|a| give(a.call.fold_by_key(&a.rdd()?, Start::Value, a.merge(0)?, a.placement(1)?)?)),
    on_rdd(Keyed, &["foldByKey(zero, f [, partitioner])"])
        .says("Like `reduceByKey`, starting from `zero` once for each key in each input partition.")
        .example(r#"sc.parallelize([["a", 2], ["a", 3]]).foldByKey(1, |a, b| a * b).collect()"#, r#"[["a", 6]]"#)
        .runs(|a| give(a.call.fold_by_key(&a.rdd()?, Start::Zero(a.plain(0)?), a.merge(1)?, a.placement(2)?)?)),
    on_rdd(Keyed, &["aggregateByKey(zero, seq, comb [, partitioner])"])
        .says("Folds each key's values into `zero` with `seq`, and merges the partitions' results with `comb`.")
        .example(
            r#"sc.parallelize([[1, "ab"], [1, "c"]]).aggregateByKey(0, |n, s| n + s.len(), |a, b| a + b).collect()"#,
            "[[1, 3]]",
        )
        .runs(|a| combine(a, Start::Zero(a.plain(0)?))),
    on_rdd(Keyed, &["combineByKey(create, seq, comb [, partitioner])"])
        .says("Like `aggregateByKey`, but `create` makes the start from a key's first value in each partition.")
        .example(
            "sc.parallelize([[1, 5], [1, 6]]).combineByKey(|v| [v], |vs, v| vs + [v], |a, b| a + b).collect()",
            "[[1, [5, 6]]]",
        )
        .runs(|a| combine(a, Start::Create(a.of_record(0)?))),
    on_rdd(Keyed, &["groupByKey([partitioner])"])
        .says("Gathers each key's values into an array. Every record is shuffled, so `reduceByKey` often costs less.")
        .example(r#"sc.parallelize([["a", 1], ["a", 2]]).groupByKey().collect()"#, r#"[["a", [1, 2]]]"#)
        .runs(|a| give(a.call.group_by_key(&a.rdd()?, a.placement(0)?)?)),
    on_rdd(Keyed, &["cogroup(other [, partitioner])", "cogroup(b, c [, partitioner])", "cogroup(b, c, d [, partitioner])"])
        .says("Gives each key an array of its values from every RDD.")
        .example(r#"sc.parallelize([[1, "a"]]).cogroup(sc.parallelize([[1, 5], [1, 6]])).collect()"#, r#"[[1, [["a"], [5, 6]]]]"#)
        .runs(|a| {
            let is_placed = a.values.len() > 1 && a.other(a.values.len() - 1).is_err();
            let others = a.values.len() - usize::from(is_placed);
            give(a.call.cogroup(&a.all(others)?, a.placement(others)?)?)
        }),
    on_rdd(Keyed, &["join(other [, partitioner])"])
        .says("Makes `[key, [left, right]]` for every two pairs with equal keys.")
        .example(r#"sc.parallelize([[1, "a"], [2, "b"]]).join(sc.parallelize([[1, 5]])).collect()"#, r#"[[1, ["a", 5]]]"#)
        .runs(|a| join(a, [false, false])),
    on_rdd(Keyed, &["leftOuterJoin(other [, partitioner])"])
        .says("Like `join`, and a left pair without a match meets `()`.")
        .example(r#"sc.parallelize([[2, "b"]]).leftOuterJoin(sc.parallelize([[1, 5]])).collect()"#, r#"[[2, ["b", ()]]]"#)
        .runs(|a| join(a, [true, false])),
    on_rdd(Keyed, &["rightOuterJoin(other [, partitioner])"])
        .says("Like `join`, and a right pair without a match meets `()`.")
        .example(r#"sc.parallelize([[2, "b"]]).rightOuterJoin(sc.parallelize([[1, 5]])).collect()"#, "[[1, [(), 5]]]")
        .runs(|a| join(a, [false, true])),
    on_rdd(Keyed, &["fullOuterJoin(other [, partitioner])"])
        .says("Like `join`, and a pair of either side without a match meets `()`.")
        .example(
            r#"sc.parallelize([[2, "b"]]).fullOuterJoin(sc.parallelize([[1, 5]]), 1).collect()"#,
            r#"[[2, ["b", ()]], [1, [(), 5]]]"#,
        )
        .runs(|a| join(a, [true, true])),
    on_rdd(Keyed, &["subtractByKey(other [, partitioner])"])
        .says("The pairs whose key is not in `other`.")
        .example(r#"sc.parallelize([[1, "a"], [2, "b"]]).subtractByKey(sc.parallelize([[1, 5]])).collect()"#, r#"[[2, "b"]]"#)
        .runs(|a| give(a.call.subtract_by_key(&a.both()?, a.placement(1)?)?)),
    on_rdd(Keyed, &["partitionBy(partitioner)", "partitionBy(n, f)"])
        .says("Moves each pair to its key's partition, which spares later shuffles. `f` gives a key's partition, 0 to n - 1.")
        .example("sc.parallelize([[1, 0], [2, 0], [3, 0]]).partitionBy(2).keys.glom().collect()", "[[2], [1, 3]]")
        .runs(|a| give(a.call.partition_by(&a.rdd()?, a.any_partitioner()?))),
    on_rdd(Wide, &["sortByKey([ascending [, n]])"])
        .says("Sorts pairs by key; ties keep their order. For several partitions, it starts a job to sample keys.")
        .example(r#"sc.parallelize([["b", 1], ["a", 2]]).sortByKey().collect()"#, r#"[["a", 2], ["b", 1]]"#)
        .runs(|a| give(a.call.sort_by_key(&a.rdd()?, a.flag_or(0, true)?, a.optional(1, Args::partitions)?)?)),
    on_rdd(Keyed, &["repartitionAndSortWithinPartitions(partitioner)", "repartitionAndSortWithinPartitions(n, f)"])
        .says("Like `partitionBy`, and sorts each partition by key.")
        .example(
            "sc.parallelize([[3, 0], [2, 0], [1, 0]]).repartitionAndSortWithinPartitions(2).keys.glom().collect()",
            "[[2], [1, 3]]",
        )
        .runs(|a| give(a.call.repartition_and_sort(&a.rdd()?, a.any_partitioner()?))),
    on_rdd(Narrow, &["sampleByKey(withReplacement, fractions [, seed])"])
        .says("Like `sample`, with a fraction for each key from a map or a dictionary.")
        .example(r#"sc.parallelize([["a", 1], ["b", 2]]).sampleByKey(false, #{a: 1, b: 0}).collect()"#, r#"[["a", 1]]"#)
        .runs(|a| {
            let (with_replacement, by_key) = (a.flag(0)?, a.plain(1)?);
            let (range, words) = fractions(with_replacement);
            let fits = |(_, rate): (Value, Value)| rate.as_number().is_some_and(|rate| range.contains(&rate));
            if !by_key.get().as_fields().is_some_and(|fields| fields.iter().all(fits)) {
                return Err(a.wrong(1, &format!("a map or a dictionary of numbers {words}")));
            }
            give(a.call.sample_by_key(&a.rdd()?, with_replacement, by_key, a.seed(2)?))
        }),
    on_rdd(Action, &["countByKey()"])
        .says("A dictionary of how many pairs each key has.")
        .example(r#"sc.parallelize([["a", 5], ["a", 6]]).countByKey()["a"]"#, "2")
        .runs(|a| dictionary(a.call.count_by_key(&a.rdd()?)?)),
    on_rdd(Action, &["collectAsMap()"])
        .says("The pairs as a dictionary. The last value of a key wins.")
        .example(r#"sc.parallelize([[1, "a"], [1, "b"]]).collectAsMap()[1]"#, r#""b""#)
        .runs(|a| dictionary(a.call.collect_as_map(&a.rdd()?)?)),
    on_rdd(Action, &["reduceByKeyLocally(f)"])
        .says("Like `reduceByKey`, without a shuffle: the driver merges the partitions' results into a dictionary.")
        .example(r#"sc.parallelize([["a", 1], ["a", 2]]).reduceByKeyLocally(|a, b| a + b)["a"]"#, "3")
        .runs(|a| dictionary(a.call.reduce_by_key_locally(&a.rdd()?, a.merge(0)?)?)),
    on_rdd(Action, &["lookup(key)"])
        .says("The values of one key. With a partitioner, only one partition is read.")
        .example(r#"sc.parallelize([["a", 1], ["b", 2], ["a", 3]]).lookup("a")"#, "[1, 3]")
        .runs(|a| concatenated(a.call.lookup(&a.rdd()?, a.plain(0)?)?)),
];

fn combine(a: &Args, start: Start) -> Given {
    let combiner = Combiner { start, add_value: a.merge(1)?, add_combined: a.merge(2)? };
    give(a.call.combine_by_key(&a.rdd()?, combiner, a.placement(3)?)?)
}

fn join(a: &Args, keep_unmatched: [bool; 2]) -> Given {
    give(a.call.join(&a.both()?, keep_unmatched, a.placement(1)?)?)
}
