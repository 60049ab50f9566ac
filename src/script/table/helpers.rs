//! The methods of the small types around RDDs.

use super::{CONF, ITERATOR, LEVEL, PARTITIONER};
use crate::lang::ScriptError;
use crate::rdd::{Partitioner, StorageLevel};
use crate::script::Kind::Other;
use crate::script::Method;
use crate::script::convert::give;
use crate::script::types::LocalIterator;
use crate::value::{Owned, Value};

pub const METHODS: &[Method] = &[
    Method::new("", Other, &["HashPartitioner(n)"])
        .says("Places each key by its hash, as Spark does for ints, text and pairs.")
        .example("sc.parallelize([[1, 2]]).partitionBy(HashPartitioner(3)).getNumPartitions", "3")
        .runs(|a| give(Partitioner::Hash(a.partitions(0)?))),
    Method::new("", Other, &["RangePartitioner(n, rdd [, ascending])"])
        .says("Places keys in up to `n` ranges, chosen by a job that samples the keys of `rdd`.")
        .example("RangePartitioner(2, sc.range(0, 10).keyBy(|x| x)).getPartition(7)", "1")
        .runs(|a| give(a.call.range_partitioner(&a.other(1)?, a.flag_or(2, true)?, a.partitions(0)?)?)),
    Method::new(PARTITIONER, Other, &["numPartitions()"])
        .says("How many partitions it makes.")
        .example("HashPartitioner(3).numPartitions", "3")
        .runs(|a| give(a.this::<Partitioner>()?.partitions())),
    Method::new(PARTITIONER, Other, &["getPartition(key)"])
        .says("The partition that a key goes to.")
        .example("HashPartitioner(3).getPartition(7)", "1")
        .runs(|a| give(a.call.partition_of(&a.this()?, a.plain(0)?.get())?)),
    Method::new(LEVEL, Other, &["description()"])
        .says("The level as `toDebugString` spells it.")
        .example("StorageLevel.MEMORY_ONLY.description", r#""Memory Deserialized 1x Replicated""#)
        .runs(|a| give(a.this::<StorageLevel>()?.description())),
    Method::new(LEVEL, Other, &["useMemory()"])
        .says("Whether partitions are kept in memory.")
        .example("StorageLevel.DISK_ONLY.useMemory", "false")
        .runs(|a| give(a.this::<StorageLevel>()?.memory)),
    Method::new(LEVEL, Other, &["useDisk()"])
        .says("Whether partitions may be kept on disk.")
        .example("StorageLevel.MEMORY_AND_DISK.useDisk", "true")
        .runs(|a| give(a.this::<StorageLevel>()?.disk)),
    Method::new(CONF, Other, &["get(key [, default])"])
        .says("A setting as text. One that was not given is an error, unless there is a default.")
        .example(r#"sc.getConf.get("spark.local.dir", "none")"#, r#""none""#)
        .runs(|a| {
            let key = a.text(0)?;
            let missing =
                || ScriptError::new(format!("{key:?} is not set")).help("give a default, as in get(key, default)");
            give(
                a.sc.conf()
                    .get(&key)
                    .map(Value::str)
                    .or(a.values.get(1).copied())
                    .map(Owned::new)
                    .ok_or_else(missing)?,
            )
        }),
    Method::new(CONF, Other, &["contains(key)"])
        .says("Whether a setting was given.")
        .example(r#"sc.getConf.contains("spark.master")"#, "true")
        .runs(|a| give(a.sc.conf().get(&a.text(0)?).is_some())),
    Method::new(CONF, Other, &["getAll()"])
        .says("Every setting as a pair, in the order of the keys.")
        .example(r#"["spark.app.name", "ferro-shell"] in sc.getConf.getAll"#, "true")
        .runs(|a| give(Vec::from_iter(a.sc.conf().all().map(|(key, value)| (key.to_owned(), value.to_owned()))))),
    Method::new(ITERATOR, Other, &["hasNext()"])
        .says("Whether a record is left.")
        .example("sc.emptyRDD.toLocalIterator.hasNext", "false")
        .runs(|a| give(a.this::<LocalIterator>()?.has_next(&a.call)?)),
    Method::new(ITERATOR, Other, &["next()"])
        .says("Takes the next record.")
        .example("let records = sc.parallelize(1 to 4).toLocalIterator; records.next(); records.next()", "2")
        .runs(|a| {
            let ended = || ScriptError::new("the iterator has no more records").help("test with hasNext first");
            give(a.this::<LocalIterator>()?.try_next(&a.call)?.ok_or_else(ended)?)
        }),
    Method::new(ITERATOR, Other, &["toArray()"])
        .says("Takes all the records that are left.")
        .example("sc.parallelize(1 to 3).toLocalIterator.toArray", "[1, 2, 3]")
        .runs(|a| {
            let records = a.this::<LocalIterator>()?;
            give(std::iter::from_fn(|| records.try_next(&a.call).transpose()).collect::<Result<Vec<_>, _>>()?)
        }),
];
