//! What Spark leaves open or does otherwise, so that no recorded case can check it.

use crate::common;

#[track_caller]
fn check(code: &str, printed: &str) {
    assert_eq!(common::eval(code).ok().trim_end(), printed);
}

#[test]
fn a_closure_may_end_in_a_loop_that_it_leaves_with_a_value() {
    for leave in ["return a", "break a"] {
        let f = format!("|x| {{ let a = []; loop {{ if a.len() > 1 {{ {leave} }} a.push(x) }} }}");
        check(&format!("print(sc.range(0, 2).map({f}).collect())"), "[[0, 0], [1, 1]]");
    }
}

#[test]
fn lost_data_is_computed_again_and_nothing_else() {
    let code = "
        let seen = sc.longAccumulator
        let r = sc.parallelize(1 to 8, 4).map(|x| { seen.add(1); [x % 2, x] }).groupByKey(2).cache()
        r.count(); sc.loseShuffle(r.dependencies[0].shuffleId, 3); r.count(); r.loseCache(0); r.count()
        print([seen.value, sc.jobs().map(|job| job.stages.map(|stage| stage.tasks))])";
    check(code, "[10, [[4, 2], [0, 2], [1, 2]]]");
}

#[test]
fn a_job_record_has_its_fields() {
    check(
        "sc.parallelize(1 to 6, 2).countByValue(); print(sc.jobs()[0].stages[0])",
        r#"#{"id": 0, "rdd": 2, "status": "ran", "tasks": 2, "shuffleRecords": 6}"#,
    );
}

#[test]
fn a_job_whose_input_is_missing_is_not_recorded() {
    check(r#"try { sc.textFile("no such file").repartition(2).count() } catch { }; print(sc.jobs())"#, "[]");
}

#[test]
fn accumulators_add_in_the_order_of_partitions() {
    let code = "
        let seen = sc.collectionAccumulator
        sc.parallelize(0..6, 6).foreach(|x| { if x == 0 { for i in 0..100000 { } } seen.add(x) })
        print(seen.value)";
    check(code, "[0, 1, 2, 3, 4, 5]");
}

#[test]
fn a_seed_fixes_samples_that_were_given_none() {
    let code = "let r = sc.parallelize(1 to 99, 3); print([r.sample(false, 0.2).collect(), r.takeSample(true, 5)])";
    let sample = |seed| common::shell(&["--conf", seed, "-e", code]).run().ok();
    assert_eq!(sample("ferro.seed=1"), sample("ferro.seed=1"));
    assert_ne!(sample("ferro.seed=1"), sample("ferro.seed=2"));
}

#[test]
fn closures_can_capture_stats() {
    check(
        "let r = sc.parallelize([1, 5]); let s = r.stats(); print([r.map(|x| x - s.mean).collect(), s.max()])",
        "[[-2.0, 2.0], 5.0]",
    );
}

#[test]
fn the_default_parallelism_setting_sizes_shuffles() {
    let code = "let p = sc.parallelize(1 to 4, 2).keyBy(|x| x); print([p.groupByKey().getNumPartitions, sc.range(0, 9).getNumPartitions])";
    assert_eq!(common::shell(&["--conf", "spark.default.parallelism=5", "-e", code]).run().ok(), "[5, 5]\n");
}

#[test]
fn ranges_reach_the_ends_of_the_ints() {
    check(
        "print([sc.parallelize(9223372036854775806 to 9223372036854775807).collect(), sc.range(0, 9223372036854775807).take(1)])",
        "[[9223372036854775806, 9223372036854775807], [0]]",
    );
}

#[test]
fn the_estimate_of_distinct_records_is_near_at_every_size() {
    let code =
        "print([0, 1, 30, 3000, 30000, 200000].all(|n| abs(sc.range(0, n).countApproxDistinct(0.01) - n) * 25 <= n))";
    check(code, "true");
}

#[test]
fn long_lineages_run_on_real_tasks() {
    let code = "
        let r = sc.parallelize(1 to 4, 2)
        for i in 0..40 { r = r.union(r).distinct(2) }
        for i in 0..300 { r = r.repartition(2) }
        for i in 0..5000 { r = r.coalesce(2) }
        print(r.sum())";
    check(code, "10");
}
