// Times every operator on a small and a large cached input, to find the slow ones.
//
//     ferro-shell --quiet --master 'local[2]' benches/operators.rhai [RECORDS [NAME [FOLDER]]]
//
// RECORDS is the size of the large input. Only operators whose name contains NAME run. Files go under FOLDER.
// A transformation's time includes a `count` behind a filter, so that each record has to be made.

let large = parse_int(args.get(0) ?? "2000000");
let only = args.get(1) ?? "";
let folder = args.get(2) ?? "target/bench-operators";

fn inputs(n, folder) {
    let keys = max(n / 10, 1);
    let ints = sc.range(0, n, 1, 4).map(|i| i * 7919 % n).cache();
    let d = #{
        n: n,
        folder: `${folder}/${n}`,
        array: ints.collect(),
        ints: ints,
        floats: ints.map(|i| i * 0.37).cache(),
        words: ints.map(|i| `word-${i % keys}`).cache(),
        pairs: ints.map(|i| [i % keys, i]).cache(),
        named: ints.map(|i| [`word-${i % keys}`, i]).cache(),
        rows: ints.map(|i| #{ id: i, name: `word-${i % keys}`, price: i * 0.25 }).cache(),
        table: sc.range(0, keys, 2, 4).map(|k| [k, -k]).cache(),
        side: sc.range(0, n.to_float().sqrt().to_int(), 1, 2),
    };
    for rdd in [d.floats, d.words, d.pairs, d.named, d.rows, d.table] {
        rdd.count();
    }
    d.words.saveAsTextFile(`${d.folder}/text`, #{ overwrite: true });
    d.rows.saveAsCsvFile(`${d.folder}/csv`, ["id", "name", "price"], #{ overwrite: true });
    d.rows.saveAsJsonFile(`${d.folder}/json`, #{ overwrite: true });
    d.rows.saveAsObjectFile(`${d.folder}/objects`, #{ overwrite: true });
    sc.setCheckpointDir(`${d.folder}/checkpoints`);
    d
}

fn twice(rdd) {
    rdd.count();
    rdd.count();
    rdd.unpersist();
    ()
}

let operators = [
    ["parallelize", |d| sc.parallelize(d.array, 4)],
    ["range", |d| sc.range(0, d.n, 1, 4)],
    ["textFile", |d| sc.textFile(`${d.folder}/text`)],
    ["wholeTextFiles", |d| sc.wholeTextFiles(`${d.folder}/text`)],
    ["csvFile", |d| sc.csvFile(`${d.folder}/csv`)],
    ["jsonFile", |d| sc.jsonFile(`${d.folder}/json`)],
    ["objectFile", |d| sc.objectFile(`${d.folder}/objects`)],
    ["broadcast", |d| { let all = sc.broadcast(d.array); d.ints.map(|i| all.value[i]) }],
    ["longAccumulator", |d| { let total = sc.longAccumulator(); d.ints.foreach(|i| total.add(i)) }],
    ["doubleAccumulator", |d| { let total = sc.doubleAccumulator(); d.floats.foreach(|x| total.add(x)) }],
    ["collectionAccumulator", |d| { let all = sc.collectionAccumulator(); d.ints.foreach(|i| all.add(i)) }],

    ["map", |d| d.ints.map(|i| i + 1)],
    ["flatMap", |d| d.words.flatMap(|word| word.split("-"))],
    ["filter", |d| d.rows.filter(|row| row.price > 10.0)],
    ["mapPartitions", |d| d.ints.mapPartitions(|all| all.map(|i| i + 1))],
    ["mapPartitionsWithIndex", |d| d.ints.mapPartitionsWithIndex(|p, all| all.map(|i| i + p))],
    ["glom", |d| d.words.glom()],
    ["keyBy", |d| d.rows.keyBy(|row| row.name)],
    ["union", |d| d.ints.union(d.ints)],
    ["distinct (ints)", |d| d.ints.distinct()],
    ["distinct (text)", |d| d.words.distinct()],
    ["intersection", |d| d.ints.intersection(d.table.keys())],
    ["subtract", |d| d.ints.subtract(d.table.keys())],
    ["cartesian", |d| d.side.cartesian(d.side)],
    ["zip", |d| d.ints.zip(d.words)],
    ["zipPartitions", |d| d.ints.zipPartitions(d.floats, |a, b| a + b)],
    ["zipWithIndex", |d| d.words.zipWithIndex()],
    ["zipWithUniqueId", |d| d.words.zipWithUniqueId()],
    ["coalesce", |d| d.words.coalesce(2)],
    ["repartition", |d| d.rows.repartition(6)],
    ["sample", |d| d.ints.sample(false, 0.5, 1)],
    ["randomSplit", |d| d.ints.randomSplit([0.5, 0.5], 1)[0]],
    ["groupBy", |d| d.rows.groupBy(|row| row.name)],
    ["sortBy (floats)", |d| d.floats.sortBy(|x| x)],
    ["sortBy (rows)", |d| d.rows.sortBy(|row| [row.name, -row.id])],
    ["pipe", |d| d.words.pipe("cat")],

    ["keys", |d| d.pairs.keys()],
    ["values", |d| d.pairs.values()],
    ["mapValues", |d| d.named.mapValues(|v| v + 1)],
    ["flatMapValues", |d| d.named.flatMapValues(|v| [v, v])],
    ["reduceByKey (ints)", |d| d.pairs.reduceByKey(|a, b| a + b)],
    ["reduceByKey (text)", |d| d.named.reduceByKey(|a, b| a + b)],
    ["foldByKey", |d| d.pairs.foldByKey(0, |a, b| a + b)],
    ["aggregateByKey", |d| d.pairs.aggregateByKey([0, 0], |a, v| [a[0] + v, a[1] + 1], |a, b| [a[0] + b[0], a[1] + b[1]])],
    ["combineByKey", |d| d.pairs.combineByKey(|v| [v], |all, v| { all.push(v); all }, |a, b| a + b)],
    ["groupByKey", |d| d.pairs.groupByKey()],
    ["cogroup", |d| d.pairs.cogroup(d.table)],
    ["join", |d| d.pairs.join(d.table)],
    ["leftOuterJoin", |d| d.pairs.leftOuterJoin(d.table)],
    ["rightOuterJoin", |d| d.pairs.rightOuterJoin(d.table)],
    ["fullOuterJoin", |d| d.pairs.fullOuterJoin(d.table)],
    ["subtractByKey", |d| d.pairs.subtractByKey(d.table)],
    ["partitionBy (hash)", |d| d.named.partitionBy(6)],
    ["partitionBy (closure)", |d| d.pairs.partitionBy(6, |key| key % 6)],
    ["sortByKey (ints)", |d| d.pairs.sortByKey()],
    ["sortByKey (text)", |d| d.named.sortByKey()],
    ["repartitionAndSortWithinPartitions", |d| d.pairs.repartitionAndSortWithinPartitions(HashPartitioner(4))],
    ["sampleByKey", |d| d.ints.keyBy(|i| if i % 2 == 0 { "a" } else { "b" }).sampleByKey(false, #{ a: 0.1, b: 0.9 }, 1)],
    ["countByKey", |d| d.named.countByKey()],
    ["collectAsMap", |d| d.pairs.collectAsMap()],
    ["reduceByKeyLocally", |d| d.pairs.reduceByKeyLocally(|a, b| a + b)],
    ["lookup", |d| d.pairs.lookup(3)],

    ["count", |d| d.rows.count()],
    ["collect (ints)", |d| d.ints.collect()],
    ["collect (rows)", |d| d.rows.collect()],
    ["first", |d| d.rows.first()],
    ["take", |d| d.words.take(d.n / 2)],
    ["top", |d| d.words.top(10)],
    ["takeOrdered", |d| d.rows.takeOrdered(10, |row| -row.price)],
    ["takeSample", |d| d.words.takeSample(false, 10, 1)],
    ["isEmpty", |d| d.rows.isEmpty()],
    ["reduce", |d| d.ints.reduce(|a, b| a + b)],
    ["fold", |d| d.floats.fold(0.0, |a, b| a + b)],
    ["aggregate", |d| d.words.aggregate(0, |n, word| n + word.len(), |a, b| a + b)],
    ["treeReduce", |d| d.ints.treeReduce(|a, b| a + b)],
    ["treeAggregate", |d| d.words.treeAggregate(0, |n, word| n + word.len(), |a, b| a + b)],
    ["foreach", |d| d.ints.foreach(|i| i + 1)],
    ["foreachPartition", |d| d.ints.foreachPartition(|all| all.len())],
    ["countByValue", |d| d.words.countByValue()],
    ["countApproxDistinct", |d| d.words.countApproxDistinct()],
    ["toLocalIterator", |d| { for i in d.ints.toLocalIterator() {} }],
    ["min", |d| d.words.min()],
    ["max", |d| d.floats.max()],
    ["sum", |d| d.ints.sum()],
    ["mean", |d| d.floats.mean()],
    ["stdev", |d| d.floats.stdev()],
    ["variance", |d| d.floats.variance()],
    ["stats", |d| d.floats.stats()],
    ["histogram", |d| d.floats.histogram(20)],
    ["saveAsTextFile", |d| d.named.saveAsTextFile(`${d.folder}/saved`, #{ overwrite: true })],
    ["saveAsCsvFile", |d| d.rows.saveAsCsvFile(`${d.folder}/saved.csv`, ["id", "name", "price"], #{ overwrite: true })],
    ["saveAsJsonFile", |d| d.rows.saveAsJsonFile(`${d.folder}/saved`, #{ overwrite: true })],
    ["saveAsObjectFile", |d| d.rows.saveAsObjectFile(`${d.folder}/saved`, #{ overwrite: true })],

    ["cache", |d| twice(d.rows.map(|row| row).cache())],
    ["persist (disk)", |d| twice(d.rows.map(|row| row).persist(StorageLevel.DISK_ONLY))],
    ["checkpoint", |d| { let rdd = d.rows.map(|row| row); rdd.checkpoint(); twice(rdd) }],
    ["localCheckpoint", |d| { let rdd = d.rows.map(|row| row); rdd.localCheckpoint(); twice(rdd) }],
];

// The shortest of `runs` times, in seconds.
fn best(operator, d, runs) {
    let times = [];
    for run in 0..runs {
        let start = timestamp();
        let result = operator.call(d);
        if type_of(result) == "RDD" {
            result.filter(|record| record != ()).count();
        }
        times.push(start.elapsed);
    }
    times.min()
}

fn show(name, cells) {
    let line = name.pad(36, ' ');
    for cell in cells {
        line += "".pad(16 - cell.len(), ' ') + cell;
    }
    print(line);
}

// The driver copies an array whenever it is passed, so only the operators that need it get it.
fn given(d, name) {
    if name != "parallelize" && name != "broadcast" {
        d.remove("array");
    }
    d
}

let few = inputs(100, folder);
let many = inputs(large, folder);
show("operator", ["100 records, us", "large, ms", "ns per record"]);
for entry in operators.filter(|entry| entry[0].contains(only)) {
    let small = best(entry[1], given(few, entry[0]), 5);
    let big = best(entry[1], given(many, entry[0]), 2);
    show(entry[0], [to_fixed(small * 1e6, 0), to_fixed(big * 1e3, 1), to_fixed(big * 1e9 / large, 1)]);
}
