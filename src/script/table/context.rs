//! The methods of `sc`.

use super::on_sc;
use crate::lang::AccumulatorKind;
use crate::rdd::Rdd;
use crate::script::Method;
use crate::script::args::{Args, cast};
use crate::script::convert::{Given, dictionary, give};
use crate::script::types::SparkConf;
use crate::value::{Owned, Value};

pub const METHODS: &[Method] = &[
    on_sc(&["parallelize(items [, n])"])
        .says("Makes an RDD of an array or a range, cut into `n` even runs. `n` defaults to `sc.defaultParallelism`.")
        .example("sc.parallelize(1 to 5, 2).glom().collect()", "[[1, 2], [3, 4, 5]]")
        .runs(parallelize),
    on_sc(&["makeRDD(items [, n])"])
        .says("Another name for `parallelize`.")
        .example(r#"sc.makeRDD(["a", "b"]).count()"#, "2")
        .runs(parallelize),
    on_sc(&["range(start, end [, step [, n]])"])
        .says("Makes an RDD of the ints from `start` to just before `end`.")
        .example("sc.range(0, 10, 3).collect()", "[0, 3, 6, 9]")
        .runs(|a| {
            let step = a.optional(2, Args::int)?.unwrap_or(1);
            give(a.call.range(a.int(0)?, a.int(1)?, step, a.optional(3, Args::partitions)?)?)
        }),
    on_sc(&["emptyRDD()"])
        .says("Makes an RDD with no partitions.")
        .example("sc.emptyRDD.getNumPartitions", "0")
        .runs(|a| give(a.call.empty_rdd())),
    on_sc(&["union(rdds)", "union(a, b [, c [, d [, e]]])"])
        .says("Joins RDDs end to end in one step.")
        .example("let r = sc.parallelize(1 to 2); sc.union([r, r, r]).count()", "6")
        .runs(|a| {
            let rdds = match a.values.len() {
                1 => a.list(0, "an array of RDDs", cast::<Rdd>)?,
                count => (0..count).map(|at| a.other(at)).collect::<Result<_, _>>()?,
            };
            give(a.call.union(&rdds)?)
        }),
    on_sc(&["broadcast(value)"])
        .says("Wraps a value that all tasks share without a copy. They read it as `.value`.")
        .example(
            r#"let b = sc.broadcast(["even", "odd"]); sc.parallelize([7]).map(|x| b.value[x % 2]).first()"#,
            r#""odd""#,
        )
        .runs(|a| give(a.sc.broadcast(a.plain(0)?))),
    on_sc(&["longAccumulator([name])"])
        .says("Makes an int total that tasks `add` to and the driver reads as `.value`. A failed attempt adds nothing.")
        .example("let total = sc.longAccumulator; sc.parallelize(1 to 4).foreach(|x| total.add(x)); total.value", "10")
        .runs(|a| accumulator(a, AccumulatorKind::Long)),
    on_sc(&["doubleAccumulator([name])"])
        .says("Like `longAccumulator`, for floats.")
        .example(
            "let total = sc.doubleAccumulator; sc.parallelize([0.5, 1.0]).foreach(|x| total.add(x)); total.value",
            "1.5",
        )
        .runs(|a| accumulator(a, AccumulatorKind::Double)),
    on_sc(&["collectionAccumulator([name])"])
        .says("Makes an array that tasks `add` items to. They come in the order of the partitions.")
        .example(
            "let seen = sc.collectionAccumulator; sc.parallelize(1 to 3).foreach(|x| seen.add(x)); seen.value",
            "[1, 2, 3]",
        )
        .runs(|a| accumulator(a, AccumulatorKind::Collection)),
    on_sc(&["defaultParallelism()"])
        .says("`spark.default.parallelism` if it is set, and otherwise the number of threads.")
        .example("sc.parallelize(1 to 9).getNumPartitions == sc.defaultParallelism", "true")
        .runs(|a| give(a.sc.default_parallelism())),
    on_sc(&["master()"])
        .says("Where tasks run, as `--master` gave it.")
        .example(r#"sc.master.starts_with("local")"#, "true")
        .runs(|a| give(a.sc.master().to_owned())),
    on_sc(&["appName()"])
        .says("The name from `--name`.")
        .example("sc.appName", r#""ferro-shell""#)
        .runs(|a| give(a.sc.conf().app_name.clone())),
    on_sc(&["applicationId()"])
        .says("The id that the banner shows.")
        .example(r#"sc.applicationId.starts_with("local-")"#, "true")
        .runs(|a| give(a.sc.app_id().to_owned())),
    on_sc(&["version()"])
        .says("The version of ferro-shell.")
        .example("sc.version", "")
        .runs(|_| give(env!("CARGO_PKG_VERSION").to_owned())),
    on_sc(&["getConf()"])
        .says("The settings that the shell was started with.")
        .example(r#"sc.getConf.get("spark.app.name")"#, r#""ferro-shell""#)
        .runs(|_| give(SparkConf)),
    on_sc(&["setCheckpointDir(path)"])
        .says(
            "Chooses where `checkpoint` writes. Each context makes a folder of its own there, which stays after exit.",
        )
        .example(r#"sc.setCheckpointDir("checkpoints")"#, "")
        .runs(|a| give(a.call.set_checkpoint_dir(&a.text(0)?)?)),
    on_sc(&["getCheckpointDir()"])
        .says("The folder that checkpoints go to, or `()`.")
        .example("sc.getCheckpointDir == ()", "true")
        .runs(|a| give(a.call.checkpoint_dir())),
    on_sc(&["getPersistentRDDs()"])
        .says("A dictionary of the persisted RDDs by id. Of those that no variable reaches, it keeps the last 100.")
        .example("let r = sc.parallelize(1 to 4).cache(); r.id in sc.getPersistentRDDs", "true")
        .runs(|a| {
            let rdds = a.sc.persistent_rdds().into_iter();
            dictionary(vec![Owned::build(|arena| {
                arena.collect(rdds.map(|rdd| arena.pair(Value::int(rdd.id() as i64), arena.object(rdd))))
            })])
        }),
];

fn parallelize(a: &Args) -> Given {
    give(a.call.parallelize(a.items(0)?, a.optional(1, Args::partitions)?))
}

fn accumulator(a: &Args, kind: AccumulatorKind) -> Given {
    give(a.sc.accumulator(kind, a.optional(0, Args::text)?))
}
