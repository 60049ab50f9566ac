//! Saves are all or nothing, whatever ends the job.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use super::common::{BINARY, Run, shell};

const OLD: &str = r#"sc.parallelize(["old"], 1).saveAsTextFile("out")"#;

fn run(folder: &Path, code: &str) -> Run {
    shell(&["--master", "local[2,2]", "-e", code]).dir(folder).run()
}

fn names(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    names.sort();
    names.into_iter().map(|name| name.into_string().unwrap()).collect()
}

fn with_old_output() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    run(folder.path(), OLD).ok();
    folder
}

#[track_caller]
fn assert_only_old_output(folder: &Path) {
    assert_eq!(names(folder), ["out"]);
    assert_eq!(names(&folder.join("out")), ["_SUCCESS", "part-00000"]);
    assert_eq!(fs::read_to_string(folder.join("out/part-00000")).unwrap(), "old\n");
}

#[test]
fn a_failed_task_changes_nothing() {
    let folder = with_old_output();
    let failing = "sc.range(0, 4000, 1, 4).map(|n| [n / (n - 3500)])";
    for save in [r#"saveAsTextFile("out", #{overwrite: true})"#, r#"saveAsCsvFile("new/out.csv", ["n"])"#] {
        assert!(run(folder.path(), &format!("{failing}.{save}")).failed().contains("zero"));
        assert_only_old_output(folder.path());
    }
}

#[test]
fn a_retried_task_writes_once() {
    let code = r#"sc.range(0, 2000, 1, 2)
        .map(|n| if n % 1000 == 900 && TaskContext.attemptNumber == 0 { throw "flaky" } else { n })
        .saveAsObjectFile("out");
        sc.objectFile("out").collect() == sc.range(0, 2000).collect()"#;
    assert_eq!(run(tempfile::tempdir().unwrap().path(), code).ok(), "true\n");
}

#[test]
fn a_job_may_overwrite_its_own_input() {
    let folder = with_old_output();
    let code = r#"for i in 0..2 { sc.textFile("out").map(|s| s + "er").saveAsTextFile("out", #{overwrite: true}) }
        sc.textFile("out").collect()"#;
    assert_eq!(run(folder.path(), code).ok(), "[\"olderer\"]\n");
    assert_eq!(names(folder.path()), ["out"]);
}

#[test]
fn a_signal_changes_nothing() {
    let stuck = r#"sc.range(0, 2, 1, 2).map(|n| { if n == 1 { eprintln("stuck"); loop {} } n })
        .saveAsTextFile("out", #{overwrite: true})"#;
    for signal in [Signal::INT, Signal::KILL] {
        let folder = with_old_output();
        let mut command = shell(&["--master", "local[1]", "-e", stuck]).dir(&folder).into_command();
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap() == "stuck"));
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert!(!child.wait().unwrap().success());
        if signal == Signal::KILL {
            // What a killed process leaves is hidden, and goes with the next save.
            assert!(names(folder.path())[0].starts_with(".ferro-save-"));
            run(folder.path(), r#"sc.range(0, 1).map(|n| 1 / n).saveAsTextFile("next")"#).failed();
        }
        assert_only_old_output(folder.path());
    }
}

/// A limit on the size of files makes a write fail part-way, as a full disk does.
#[test]
fn a_failed_write_changes_nothing() {
    let folder = with_old_output();
    let code = r#"sc.range(0, 100000, 1, 2).saveAsTextFile("out", #{overwrite: true})"#;
    let limited = ["-c", r#"trap "" XFSZ; ulimit -f 64; exec "$@""#, "sh", BINARY, "-e", code];
    let output = Command::new("sh").args(limited).current_dir(&folder).output().unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    assert!(errors.contains("cannot save out") && errors.contains("nothing was saved"), "{errors}");
    assert_only_old_output(folder.path());
}
