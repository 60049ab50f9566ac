//! What an RDD tells of itself, and what is kept of it.

use super::on_rdd;
use crate::rdd::StorageLevel;
use crate::script::Kind::Other;
use crate::script::Method;
use crate::script::args::{Args, cast};
use crate::script::convert::{Given, give};

pub const METHODS: &[Method] = &[
    on_rdd(Other, &["id()"])
        .says("The RDD's number. RDDs are numbered as Spark numbers them, so some methods use up several.")
        .example("let r = sc.parallelize(1 to 4); r.distinct().id - r.id", "3")
        .runs(|a| give(a.rdd()?.id())),
    on_rdd(Other, &["name()"])
        .says("The name from `setName`, the path of a file, or `()`.")
        .example(r#"sc.textFile("notes.txt").name"#, r#""notes.txt""#)
        .runs(|a| give(a.rdd()?.name().map(|name| name.to_string()))),
    on_rdd(Other, &["setName(name)"])
        .says("Names the RDD in lineages and pictures, and gives it back.")
        .example(r#"sc.parallelize(1 to 4).setName("digits").name"#, r#""digits""#)
        .runs(|a| {
            a.rdd()?.set_name(&a.text(0)?);
            give(a.rdd()?)
        }),
    on_rdd(Other, &["getNumPartitions()"])
        .says("The number of partitions, and so of tasks in a stage that ends here.")
        .example("sc.parallelize(1 to 10, 4).getNumPartitions", "4")
        .runs(|a| give(a.rdd()?.partitions()?)),
    on_rdd(Other, &["partitions()"])
        .says("The numbers of the partitions, as an array.")
        .example("sc.parallelize(1 to 10, 3).partitions", "[0, 1, 2]")
        .runs(|a| give(Vec::from_iter(0..a.rdd()?.partitions()?))),
    on_rdd(Other, &["partitioner()"])
        .says("What placed the keys, or `()` if nothing is known of them.")
        .example("sc.parallelize([[1, 2]]).groupByKey(3).partitioner", "HashPartitioner(3)")
        .runs(|a| give(a.rdd()?.partitioner().cloned())),
    on_rdd(Other, &["dependencies()"])
        .says(
            "For each parent, a map of the parent as `rdd` and the `shuffleId`, which is `()` for a narrow dependency.",
        )
        .example("let r = sc.parallelize(1 to 4); r.map(|x| x).dependencies[0].rdd.id == r.id", "true")
        .runs(|a| give(a.rdd()?.dependencies())),
    on_rdd(Other, &["toDebugString()"])
        .says("The lineage as text, indented at each shuffle.")
        .example("println(sc.parallelize(1 to 4).distinct().toDebugString)", "")
        .runs(|a| give(a.sc.debug_string(&a.rdd()?)?)),
    on_rdd(Other, &["cache()"])
        .says("Keeps each partition in memory once a job has computed it, and gives the RDD back.")
        .example("sc.parallelize(1 to 4).cache().getStorageLevel", "StorageLevel.MEMORY_ONLY")
        .runs(persist),
    on_rdd(Other, &["persist([level])"])
        .says(
            "Like `cache`, at `StorageLevel.MEMORY_ONLY`, `MEMORY_AND_DISK`, `DISK_ONLY`, `MEMORY_ONLY_SER` or \
             `MEMORY_AND_DISK_SER`. Changing the level takes an `unpersist` first.",
        )
        .example("sc.parallelize(1 to 4).persist(StorageLevel.DISK_ONLY).count()", "4")
        .runs(persist),
    on_rdd(Other, &["unpersist([blocking])"])
        .says("Drops the RDD's cache at once, whatever `blocking` is, and gives the RDD back.")
        .example("sc.parallelize(1 to 4).cache().unpersist().getStorageLevel", "StorageLevel.NONE")
        .runs(|a| {
            a.flag_or(0, true)?;
            a.call.unpersist(&a.rdd()?);
            give(a.rdd()?)
        }),
    on_rdd(Other, &["getStorageLevel()"])
        .says("Where the RDD's partitions are kept.")
        .example("sc.parallelize(1 to 4).getStorageLevel == StorageLevel.NONE", "true")
        .runs(|a| give(a.rdd()?.storage())),
    on_rdd(Other, &["checkpoint()"])
        .says(
            "After the first job that uses the RDD, a second writes it to the checkpoint folder, and its lineage is \
             forgotten. Call it before that first job, and `cache` too, or everything is computed twice.",
        )
        .example(
            r#"sc.setCheckpointDir("saved"); let r = sc.range(0, 4); r.checkpoint(); r.count(); r.isCheckpointed"#,
            "true",
        )
        .runs(|a| give(a.call.checkpoint(&a.rdd()?)?)),
    on_rdd(Other, &["localCheckpoint()"])
        .says(
            "Like `checkpoint`, but relies on the cache, so a lost partition is gone for good. It gives the RDD back.",
        )
        .example("let r = sc.range(0, 4).localCheckpoint(); r.count(); r.isCheckpointed", "true")
        .runs(|a| {
            a.call.local_checkpoint(&a.rdd()?);
            give(a.rdd()?)
        }),
    on_rdd(Other, &["isCheckpointed()"])
        .says("Whether a checkpoint has replaced the lineage.")
        .example("sc.range(0, 4).localCheckpoint().isCheckpointed", "false")
        .runs(|a| give(a.rdd()?.is_checkpointed())),
    on_rdd(Other, &["loseCache([partition])"])
        .says("Drops one cached partition, or all, as a dead executor would. The next job computes it again.")
        .example("let r = sc.parallelize(1 to 8, 4).cache(); r.count(); r.loseCache(2); r.count()", "8")
        .runs(|a| give(a.sc.lose_cache(&a.rdd()?, a.optional(0, Args::count)?).map(drop)?)),
];

fn persist(a: &Args) -> Given {
    let level = a.optional(0, |a, at| a.get(at, "a level such as StorageLevel.MEMORY_AND_DISK", cast))?;
    a.call.persist(&a.rdd()?, level.unwrap_or(StorageLevel::MEMORY_ONLY))?;
    give(a.rdd()?)
}
