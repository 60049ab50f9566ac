//! What wrong calls are told.

use crate::common;

const SETUP: &str = "let r = sc.parallelize(1 to 4, 2); let p = r.keyBy(|x| x % 2);";

/// Each call, and a part of its error.
const WRONG: &[(&str, &str)] = &[
    ("r.map", "map needs arguments"),
    ("r.map()", "call it as map(f), as in sc.parallelize(1 to 3).map(|x| x * x).collect()"),
    ("r.count(1)", "count cannot be called with 1 argument"),
    ("r.map(3)", "map needs a closure for `f`, not 3 (i64)"),
    ("r.map(|| 1)", "map passes 1 argument to this closure, which takes 0"),
    ("r.reduce(|x| x)", "reduce passes 2 arguments to this closure, which takes 1"),
    ("r.aggregate([], |xs, x| xs.push(x), |a, b| a + b)", "aggregate's closure ends in `push`"),
    ("r.take(-1)", "take needs an int of 0 or more for `n`, not -1 (i64)"),
    ("r.take(\"2\")", "not \"2\" (string)"),
    ("r.repartition(1000001)", "a number of partitions from 1 to 1000000 for `n`, not 1000001"),
    (
        "sc.parallelize([1], 2000).cartesian(sc.parallelize([1], 2000)).count()",
        "4000000 partitions, and the limit is 1000000",
    ),
    ("let u = r; for i in 0..40 { u = u.union(u) }", "union would make 1048576 partitions"),
    ("p.reduceByKey(2, |a, b| a + b)", "reduceByKey needs a closure for `f`, not 2"),
    ("p.groupByKey(0)", "a partitioner, or a number of partitions from 1 to 1000000, for `partitioner`, not 0"),
    ("p.join([[1, 2]])", "join needs an RDD for `other`, not [[1, 2]] (array)"),
    ("p.sortByKey(|k| k)", "sortByKey needs true or false for `ascending`, not a closure"),
    ("sc.parallelize(5)", "parallelize needs an array or a range for `items`, not 5"),
    ("sc.parallelize([r])", "parallelize needs plain data, but was given one that holds a value of type RDD"),
    ("sc.range(0, 4, 0)", "the step must not be 0"),
    ("r.sample(false, 1.5)", "sample needs a number from 0 to 1 for `fraction`, not 1.5"),
    ("r.randomSplit([0, 0])", "none negative and not all 0"),
    ("r.takeSample(true, 10000001)", "an int from 0 to 10000000 for `n`"),
    ("r.histogram([3, 1])", "two or more rising bounds"),
    ("r.persist(\"MEMORY_ONLY\")", "a level such as StorageLevel.MEMORY_AND_DISK"),
    ("r.pipe(\" \")", "pipe needs a command"),
    ("r.checkpoint()", "call sc.setCheckpointDir"),
    ("r.zip(r.coalesce(1)).count()", "zip needs RDDs with as many partitions as each other, not 2 and 1"),
    ("sc.emptyRDD.reduce(|a, b| a)", "reduce needs at least one record, and the RDD is empty"),
    ("r.collectAsMap()", "collectAsMap needs [key, value] pairs, not 1 (i64)"),
    ("r.sortByKey()", "sortByKey needs [key, value] pairs"),
    ("sc.parallelize([1, \"a\"], 2).top(1)", "top cannot order"),
    ("sc.parallelize([1, \"a\"], 2).sortBy(|x| x)", "sortBy cannot order"),
    ("sc.setLogLevel(\"LOUD\")", "\"INFO\", \"WARN\""),
    ("sc.loseShuffle(99)", "there is no shuffle 99"),
    ("r.loseCache()", "RDD 0 is not cached"),
    ("r.map(|x| x).cache().loseCache(2)", "its partitions are numbered 0 to 1"),
];

#[test]
fn errors_name_the_method_the_value_and_what_would_work() {
    use rayon::prelude::*;
    WRONG.par_iter().for_each(|(call, part)| {
        let error = common::eval(&format!("{SETUP}\n{call}")).failed();
        assert!(error.contains(part), "{call}\n{error}");
    });
}

/// Every method, with every kind of value in every position, gives a value or an error.
#[test]
fn no_argument_makes_a_method_panic() {
    const VALUES: [&str; 9] = ["()", "-1", "9223372036854775807", "0.0 / 0.0", "\"\"", "[[]]", "true", "r", "|a, b| a"];
    let mut script = format!("{SETUP} let calls = 0; let values = [{}];\n", VALUES.join(", "));
    for method in ferro_shell::script::methods().filter(|method| !["show", "plot", "range"].contains(&method.name)) {
        let receiver = match method.receiver {
            "SparkContext" => "sc",
            "RDD" => "p",
            _ => continue,
        };
        let attempt = |arguments| format!("try {{ calls += 1; {receiver}.{}({arguments}) }} catch {{ }}", method.name);
        script += &format!("for a in values {{ {}; for b in values {{ {} }} }}\n", attempt("a"), attempt("a, b"));
    }
    let scratch = tempfile::tempdir().unwrap();
    std::fs::write(scratch.path().join("all.rhai"), script + "print(calls > 9000)").unwrap();
    assert_eq!(common::shell(&["--quiet", "all.rhai"]).dir(&scratch).run().ok(), "true\n");
}
