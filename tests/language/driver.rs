//! Where the driver's values meet jobs.

use crate::common::{eval, shell};

#[test]
fn fields_keep_their_order_through_spills_and_files() {
    let folder = tempfile::tempdir().unwrap();
    let script = r#"let rows = sc.range(0, 40000, 1, 2).map(|n| #{z: n, m: #{y: 1, b: 2}, a: `${n}`}).sortBy(|r| -r.z)
        rows.saveAsObjectFile("objects"); rows.saveAsJsonFile("json")
        [sc.objectFile("objects"), sc.jsonFile("json")].map(|back| back.first().to_json()).dedup()[0]"#;
    let output = shell(&["--quiet", "--driver-memory", "1m", "-e", script]).dir(folder.path()).run().ok();
    assert_eq!(output, "{\"z\":39999,\"m\":{\"y\":1,\"b\":2},\"a\":\"39999\"}\n");
    assert_eq!(eval("sc.parallelize([#{z: 1, a: 2}, #{a: 2, z: 1}], 2).distinct(5).count()").ok(), "1\n");
}

#[test]
fn times_are_keys_and_are_stored() {
    let folder = tempfile::tempdir().unwrap();
    let script = r#"let times = sc.parallelize([90000.5, -0.25, 90000.25], 2).map(to_timestamp)
        times.map(|t| [to_date(t), t]).saveAsObjectFile("times")
        sc.objectFile("times").reduceByKey(min).sortByKey().collect()"#;
    let output = shell(&["--quiet", "-e", script]).dir(folder.path()).run().ok();
    assert_eq!(output, "[[1969-12-31, 1969-12-31T23:59:59.750Z], [1970-01-02, 1970-01-02T01:00:00.250Z]]\n");
}

#[test]
fn a_join_of_times_with_another_type_is_refused() {
    for (left, right, words) in [
        ("[d]", "[`${d}`]", "text keys, such as \"2024-03-01\" (string), with date keys"),
        ("[(), to_timestamp(d)]", "[`${d}`]", "with timestamp keys"),
        ("[d]", "[to_timestamp(d)]", "date keys, such as 2024-03-01 (date), with timestamp keys"),
        ("[[7, d]]", "[[7, `${d}`]]", "with date keys"),
    ] {
        let sides = [left, right].map(|keys| format!("sc.parallelize({keys}).map(|key| [key, 1])"));
        let error = eval(&format!("let d = to_date(\"2024-03-01\"); {}.join({}).count()", sides[0], sides[1])).failed();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn handles_equal_only_their_like() {
    let script = "let a = sc.range(0, 1); let b = sc.range(0, 1); [a == a, [a] == [b], a in [b], sc.broadcast(1) == sc.broadcast(1)]";
    assert_eq!(eval(script).ok(), "[true, false, false, false]\n");
    assert!(eval("assert_eq(sc.range(0, 1), sc.range(0, 2))").failed().contains("assert_eq failed"));
}

#[test]
fn a_loop_over_a_failed_job_stops() {
    assert!(eval("for x in sc.range(0, 1).map(|x| 1 / x).toLocalIterator() {}").failed().contains("Division by zero"));
}

#[test]
fn a_hot_loop_starts_jobs_and_keeps_its_variables_when_it_fails() {
    let script = "let total = 0; let seen = []
        try { for n in 0..20000 { total += n; if n % 5000 == 0 { seen.push(sc.range(0, 2).map(|x| x + n).sum()) } 1 / (n - 15001) } } catch { }
        [total, seen]";
    assert_eq!(eval(script).ok(), "[112522501, [1, 10001, 20001, 30001]]\n");
}

#[test]
fn a_collected_record_can_be_changed_without_changing_the_cache() {
    let script = "let r = sc.range(0, 50000).map(|n| #{n: [n]}).cache(); let rows = r.collect(); let kept = rows
        for i in 0..rows.len() { rows[i].n.push(0) }
        [rows[-1], kept[-1], r.collect()[-1]].map(|row| row.n)";
    assert_eq!(eval(script).ok(), "[[49999, 0], [49999], [49999]]\n");
}
