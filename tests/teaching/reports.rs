//! Job reports, the moving bar and the INFO log.

use insta::assert_snapshot;

use crate::common::{eval, shell, without_times};
use crate::terminal::{CTRL_C, Terminal};

const SUMS: &str =
    "let pairs = sc.parallelize(1 to 12, 4).map(|n| [n % 3, n]); let sums = pairs.reduceByKey(|a, b| a + b, 2);";

fn report(code: &str) -> String {
    let run = eval(code);
    assert_eq!(run.status, Some(0), "{}", run.stderr);
    assert!(run.stderr.is_ascii() && !run.stderr.contains(['\r', '\x1b']), "{:?}", run.stderr);
    without_times(&run.stderr)
}

#[test]
fn each_skip_says_why() {
    let later = "let later = sums.repartition(1); later.count(); later.count();";
    let cached = "sums.cache().count(); sums.count();";
    let empty = "sc.emptyRDD().repartition(2).count(); sc.emptyRDD().count();";
    assert_snapshot!(report(&format!("{SUMS} sums.count(); {later} {cached} {empty}")));
}

#[test]
fn partial_reruns_and_cache_hits_are_not_skips() {
    let losses = "sc.loseShuffle(0, 1); sums.count(); pairs.loseCache(2); pairs.count();";
    assert_snapshot!(report(&format!("{SUMS} pairs.cache(); sums.count(); {losses}")));
}

#[test]
fn extra_jobs_are_labelled() {
    assert_snapshot!(report(&format!("{SUMS} pairs.sortByKey(true, 2); pairs.filter(|k, n| n > 11).take(1);")));
}

#[test]
fn many_jobs_and_many_skips_fold() {
    let deep = "let deep = sums; for i in 0..30 { deep = deep.repartition(1) } deep.count(); deep.count();";
    assert_snapshot!(report(&format!("{SUMS} for i in 0..300 {{ sums.count() }} {deep}")));
}

#[test]
fn folded_jobs_still_count_failures_and_dropped_rows() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.json"), "1\n{\n2\n").unwrap();
    let code = r#"for i in 0..9 { try { sc.jsonFile("a.json", #{malformed: "skip"}).map(|n| n / (8 - i)).count() } catch { } }"#;
    let stderr = shell(&["--master", "local[1]", "-e", code]).dir(folder.path()).run().stderr;
    assert!(stderr.contains("; 1 malformed row dropped\n"), "{stderr}");
    assert!(stderr.ends_with("; 1 job did not succeed; 3 malformed rows dropped\n"), "{stderr}");
}

#[test]
fn a_failed_job_shows_which_stage_failed() {
    let code = "try { sc.parallelize(0..1, 1).map(|n| 1 / n).repartition(2).count() } catch { }";
    assert_snapshot!(report(code));
}

#[test]
fn the_info_log_uses_sparks_terms() {
    let code = r#"let r = sc.parallelize(1 to 4, 1).repartition(1); sc.setLogLevel("INFO"); r.count(); r.count(); sc.setLogLevel("WARN"); r.count()"#;
    let stderr = shell(&["--quiet", "-e", code]).run().stderr;
    let stamp = regex::Regex::new(r"(?m)^\d\d/\d\d/\d\d \d\d:\d\d:\d\d ").unwrap();
    assert_snapshot!(without_times(&stamp.replace_all(&stderr, "")));
}

#[test]
fn reports_can_be_turned_off() {
    for flags in [&["--quiet"][..], &["--conf", "spark.ui.showConsoleProgress=false"]] {
        let run = shell(&[flags, &["-e", "sc.parallelize(1 to 3).count()"]].concat()).run();
        assert_eq!((&*run.stdout, &*run.stderr), ("3\n", ""));
    }
}

#[test]
fn the_bar_moves_and_never_shares_a_line_with_a_print() {
    let home = tempfile::tempdir().unwrap();
    let mut terminal = Terminal::open(home.path());
    terminal.enter(":slow 150ms", "Each task first waits");
    terminal.enter("sc.parallelize(1 to 6, 6).foreach(|n| print(`seen ${n}`))", "6 records");
    assert!(terminal.raw().contains("(0 + 2) / 6]"), "{:?}", terminal.raw());
    let screen = terminal.text();
    assert_eq!(screen.lines().filter(|line| line.len() == 6 && line.starts_with("seen ")).count(), 6, "{screen}");
    assert_eq!((screen.matches("[Stage 0:").count(), screen.matches("Job 0").count()), (1, 1), "{screen}");
}

#[test]
fn the_bar_fits_a_narrow_terminal_and_says_cancelled() {
    let home = tempfile::tempdir().unwrap();
    let mut terminal = Terminal::start(home.path(), &[], &[], 40);
    terminal.wait_for_line("rhai>");
    terminal.enter(":slow 60s", "waits");
    terminal.press("sc.parallelize(1 to 6, 6).count()\r");
    terminal.wait_for("(0 + 2) / 6]");
    terminal.press(CTRL_C);
    terminal.wait_for_prompt_after("cancelled (0 + 0) / 6]");
    let screen = terminal.text();
    let bars: Vec<&str> = screen.lines().filter(|line| line.contains("[Stage")).collect();
    assert!(bars.len() == 1 && bars[0].len() < 40, "{screen}");
}
