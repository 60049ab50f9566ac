//! The commands that look inside jobs.

use insta::assert_snapshot;
use unicode_width::UnicodeWidthStr;

use crate::common::{shell, typed};
use crate::terminal::Terminal;
use crate::{DIVISION, output_after, steady};

const PAGE_RANK: &str = "
let links = sc.parallelize([[1, 2], [2, 3], [3, 1], [1, 3]], 2).groupByKey(4).cache()
let ranks = links.mapValues(|_targets| 1.0)
for round in 0..10 {
    ranks = links.join(ranks).values()
        .flatMap(|p| p[0].map(|target| [target, p[1] / p[0].len()]))
        .reduceByKey(|a, b| a + b, 4)
        .mapValues(|sum| 0.15 + 0.85 * sum)
}
";

#[test]
fn the_graph_before_and_after_a_job() {
    assert_snapshot!(output_after(DIVISION, ":dag g\nb.cache().count()\n:dag g\ng.count()\n:dag job 1"));
}

#[test]
fn a_long_graph_folds() {
    assert_snapshot!(output_after(PAGE_RANK, "links.count()\n:dag ranks"));
}

#[test]
fn ten_thousand_rdds_fold_to_a_screenful_or_two() {
    let folder = tempfile::tempdir().unwrap();
    let shapes = [
        "for i in 0..5000 { r = r.map(|x| x).filter(|x| true) }",
        "for i in 0..2500 { r = r.repartition(1) }",
        "r = sc.union((0..5000).map(|i| r.map(|x| x).filter(|x| true)))",
    ];
    for shape in shapes {
        let views = format!(":dag r\n:explain r\n:dag r > {}/r.svg", folder.path().display());
        let output = output_after(&format!("let r = sc.parallelize([1], 1)\n{shape}"), &views);
        assert!(output.contains(" more st") && output.lines().count() < 140, "{output}");
        assert!(folder.path().join("r.svg").metadata().unwrap().len() < 50_000);
    }
}

#[test]
fn saved_graphs_keep_names_as_text() {
    let folder = tempfile::tempdir().unwrap();
    let code = r#"let r = sc.parallelize([1]).setName("<b>&\"\\N\x07").filter(|x| x > 0)
:dag r.filter(|x| x > 1) > r.svg
:dag r > "r (1).dot""#;
    shell(&[]).dir(folder.path()).stdin(code).run().ok();
    let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    assert!(read("r.svg").contains(r#"parallelize (&lt;b&gt;&amp;"\N\u{7})"#), "{}", read("r.svg"));
    assert!(read("r (1).dot").contains(r#"parallelize (<b>&amp;\"\\N\\u{7})"#), "{}", read("r (1).dot"));
}

#[test]
fn explain_forecasts_without_running() {
    let lines = ":explain g\nprint(sc.jobs().len())\ng.count()\n:lose shuffle 1 2\n:explain g";
    assert_snapshot!(steady(&output_after(DIVISION, lines)));
}

#[test]
fn explain_names_the_line_that_keeps_a_closure_from_compiling() {
    let setup = r#"let r = sc.parallelize([1]).map(|x| x + 1).filter(|x| eval("true")).flatMap(|x| {
    let y = x * 2;
    [eval("y")]
})"#;
    let explained = output_after(setup, ":explain r");
    assert_snapshot!(explained[explained.find("Closures").unwrap()..]);
}

#[test]
fn explain_says_when_closures_are_interpreted() {
    let code = ":explain sc.parallelize([1]).map(|x| x + 1)";
    let stdout = shell(&["--conf", "ferro.compile=false"]).stdin(code).run().ok();
    assert!(stdout.contains("0 of 1 compiled") && stdout.contains("ferro.compile"), "{stdout}");
}

#[test]
fn tables_of_jobs_stages_and_storage() {
    let setup = format!("{DIVISION}\nb.cache()\ng.count()\ng.collect()");
    assert_snapshot!(steady(&output_after(&setup, ":jobs\n:stages\n:lose shuffle 1 0\n:lose cache b 2\n:storage")));
}

#[test]
fn peek_shows_records_move() {
    assert_snapshot!(output_after(DIVISION, ":peek g"));
}

#[test]
fn peek_leaves_nothing_behind() {
    let setup = r#"
let calls = sc.longAccumulator()
let pairs = sc.parallelize(1 to 4, 2).map(|n| { print("called"); calls.add(1); [n % 2, n] }).cache()
let sums = pairs.reduceByKey(|a, b| a + b)"#;
    let state = "print([calls.value, sc.jobs().len()])\n:storage\n:explain sums";
    let peeked = output_after(setup, &format!(":peek sums\n{state}"));
    assert!(peeked.contains("[1, 4]") && !peeked.contains("called\n"), "{peeked}");
    assert!(peeked.ends_with(&output_after(setup, state)), "{peeked}");
}

#[test]
fn the_timeline_has_each_task_on_a_thread() {
    let setup = "let r = sc.parallelize(1 to 4, 2).repartition(2)\n:slow 200ms\nr.count()";
    let timeline = output_after(setup, ":timeline");
    let threads: String = timeline.lines().filter(|line| line.starts_with("thread ")).collect();
    for task in ["[0.0=", "[0.1=", "[1.0=", "[1.1="] {
        assert_eq!(threads.matches(task).count(), 1, "{timeline}");
    }
}

#[test]
fn every_view_fits_80_columns() {
    for (setup, rdd) in [(DIVISION, "g"), (PAGE_RANK, "ranks")] {
        let views = format!(
            ":dag {rdd}\n:dag job 0\n:explain {rdd}\n:peek {rdd}\n:jobs\n:stages\n:storage\n:timeline 0\n:lessons"
        );
        let output = output_after(&format!("{setup}\n{rdd}.count()\n{rdd}.count()"), &views);
        assert!(output.lines().all(|line| line.width() <= 80), "{output}");
    }
}

#[test]
fn every_view_survives_a_tiny_terminal() {
    let home = tempfile::tempdir().unwrap();
    let views =
        "//:dag g\n//:explain g\n//:peek g\n//:jobs\n//:stages\n//:storage\n//:timeline\ng.show()\n[1, 2].plot()";
    std::fs::write(home.path().join("views.rhai"), format!("{DIVISION}g.count()\n{views}")).unwrap();
    for columns in [1, 7, 20] {
        let mut terminal = Terminal::start(home.path(), &["--replay", "views.rhai"], &[], columns);
        assert_eq!(terminal.status(), 0, "{}", terminal.raw());
    }
}

#[test]
fn what_does_not_exist_is_refused_with_what_does() {
    let cases = [
        (":dag nope", "g, f, e, d, c, b, a"),
        (":explain 99", "g, f, e, d, c, b, a"),
        (":peek 1 + 1", "is not an RDD"),
        (":explain", ":explain RDD"),
        (":dag job 7", "the jobs are 0"),
        (":timeline x", "the jobs are 0"),
        (":lose shuffle 9", "0, 1"),
        (":lose shuffle -1", "whole number"),
        (":lose", "shuffles: 0, 1"),
        (":slow 300", ":slow 300ms"),
        (":slow 5years", "up to a minute"),
        (":dag g > g.png", ".svg or .dot"),
        (":dag g > no/such/g.svg", "cannot write no/such/g.svg: its folder does not exist"),
        (":report notes.rhai", "ends in .html"),
    ];
    for (command, expected) in cases {
        let error = typed(&format!("{DIVISION}g.count()\n{command}")).failed();
        assert!(error.contains(expected), "{command}: {error}");
    }
}

#[test]
fn a_view_of_an_action_is_refused_before_it_runs() {
    for command in [":explain r.count", ":dag r.map(|x| [x].take(1)).collect().len()", ":peek r.foreach(|x| x)"] {
        let error = typed(&format!("let r = sc.parallelize([1])\n{command}")).failed();
        assert!(error.contains("is an action") && !error.contains("Job 0"), "{error}");
    }
    let united = output_after("let r = sc.parallelize([1], 1)", ":explain [r, r].reduce(|a, b| a.union(b))");
    assert!(united.contains("would run 2 tasks"), "{united}");
}

#[test]
fn a_report_replaces_only_an_earlier_one_unless_told() {
    let dir = tempfile::tempdir().unwrap();
    let page = dir.path().join("index.html");
    std::fs::write(&page, "mine").unwrap();
    let run = |lines: &str| crate::common::shell(&[]).dir(&dir).stdin(lines).run();
    assert!(run(":report index.html").failed().contains("not an earlier report"));
    assert_eq!(std::fs::read_to_string(&page).unwrap(), "mine");
    assert_eq!(run(":report > index.html\n:report index.html").ok(), "Wrote index.html\n".repeat(2));
}
