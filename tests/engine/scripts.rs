//! What scripts see of the executor: the order of effects, and the errors.

use crate::common::{eval, shell};

fn on_one_thread(code: &str) -> String {
    shell(&["--master", "local[1]", "--driver-memory", "1m", "-e", code]).run().ok().replace('\n', " ")
}

#[test]
fn each_record_passes_every_operator_before_the_next_is_made() {
    let code = r#"sc.parallelize(1 to 3, 1).map(|x| { print(`m${x}`); x }).zipWithUniqueId().map(|x, i| [x % 2, x])
        .combineByKey(|x| { print(`c${x}`); x }, |a, x| { print(`a${x}`); a + x }, |a, b| a + b).count()"#;
    assert_eq!(on_one_thread(code), "m1 c1 m2 c2 m3 a3 2 ");
}

#[test]
fn take_runs_no_closure_past_its_last_record() {
    let code = "sc.parallelize([1, 2, 0], 1).map(|x| 6 / x).zipWithUniqueId().keys().coalesce(1).take(2)";
    assert_eq!(on_one_thread(code), "[6, 3] ");
}

#[test]
fn a_cached_partition_is_finished_first_even_if_it_does_not_fit() {
    let code = r#"sc.range(0, 40, 1, 1).map(|x| { if x % 39 == 0 { print(`m${x}`) } [x, blob(100000)] }).cache()
        .foreach(|p| if p[0] % 39 == 0 { print(`f${p[0]}`) })"#;
    assert_eq!(on_one_thread(code), "m0 m39 f0 f39 ");
}

#[test]
fn a_command_may_write_more_than_a_pipe_holds_or_stop_reading() {
    let lines = "sc.range(0, 100000, 1, 1)";
    assert_eq!(eval(&format!(r#"{lines}.pipe("cat").count()"#)).ok(), "100000\n");
    assert_eq!(eval(&format!(r#"{lines}.pipe("head -n 2").collect()"#)).ok(), "[\"0\", \"1\"]\n");
    assert_eq!(eval(&format!(r#"{lines}.pipe("yes").take(1)"#)).ok(), "[\"y\"]\n");
    let run = eval(r#"sc.range(0, 1, 1, 1).pipe(["sh", "-c", "printf 'a\\r\\n\\nb'; echo careful >&2"]).collect()"#);
    assert!(run.stderr.contains("careful\n"));
    assert_eq!(run.ok(), "[\"a\", \"\", \"b\"]\n");
}

#[test]
fn keys_that_can_never_match_are_found_in_any_partitions() {
    for partitions in 1..6 {
        let code = format!(r#"sc.parallelize([["1", 0]]).join(sc.parallelize([[1, 0]]), {partitions}).count()"#);
        let expected = r#"join can never match text keys, such as "1" (string), with number keys, such as 1 (i64)"#;
        assert!(eval(&code).failed().contains(expected));
        let code =
            format!(r#"sc.parallelize([["a", 0], [1, 0]]).join(sc.parallelize([[1, 0], [2, 0]]), {partitions})"#);
        assert_eq!(eval(&format!("{code}.count()")).ok(), "1\n");
    }
}

#[test]
fn errors_name_the_method_and_show_the_value() {
    for (code, message) in [
        ("[1].groupByKey().count()", "groupByKey needs [key, value] pairs, not 1 (i64)"),
        ("[1].reduceByKey(|a, b| a).count()", "reduceByKey needs [key, value] pairs, not 1 (i64)"),
        ("[1].repartition(2).keys().count()", "keys needs [key, value] pairs, not 1 (i64)"),
        (r#"["7"].sum()"#, r#"sum needs numbers, not "7" (string)"#),
        ("[1, ()].mean()", "mean needs numbers, not ()"),
        ("[9223372036854775807, 1].sum()", "sum overflows a 64-bit int at 9223372036854775807 + 1"),
        (r#"[1, "a"].max()"#, r#"max cannot order "a" (string) against 1 (i64)"#),
        (r#"[1, "a"].sortBy(|x| x).count()"#, r#"sortBy cannot order 1 (i64) against "a" (string)"#),
        ("[[5, 0]].partitionBy(2, |k| k).count()", "needs a partition from 0 to 1, but got 5 (i64) for the key 5"),
        ("[1, 2].zip(sc.parallelize([1], 1)).count()", "partition 0 has 2 on the left and 1 on the right"),
        (r#"[["b", 0]].sampleByKey(false, #{ a: 1.0 }).count()"#, r#"has no fraction for the key "b" (string)"#),
        (r#"[1].pipe("no-such-program").count()"#, "pipe cannot run `no-such-program`"),
        (r#"[1].pipe("false").count()"#, "pipe ran `false`, which failed (exit status: 1)"),
        (r#"[1].pipe(["printf", "\\377"]).count()"#, "pipe got a line that is not UTF-8"),
    ] {
        let stderr = eval(&format!("sc.parallelize({}", code.replacen("].", "], 1).", 1))).failed();
        assert!(stderr.contains(message), "{code}\n{stderr}");
    }
}
