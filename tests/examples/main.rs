//! The example scripts, the snippets in the docs on files and Spark, and saves, all through the binary.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../common/mod.rs"]
mod common;
mod docs;
mod saves;

use std::fs;

use common::{root, shell};

/// What an example prints, which must not depend on the threads or on the compiler.
fn transcript(name: &str, args: &[&str]) -> String {
    let script = format!("scripts/examples/{name}.rhai");
    let run = |master, compile| {
        shell(&[&["--master", master, "-c", compile, "-c", "ferro.seed=1", &script], args].concat()).run().ok()
    };
    let printed = run("local[2]", "ferro.compile=true");
    assert_eq!(run("local[7]", "ferro.compile=false"), printed);
    printed
}

#[test]
fn word_count() {
    insta::assert_snapshot!(transcript("word_count", &[]));
}

#[test]
fn web_log() {
    insta::assert_snapshot!(transcript("web_log", &[]));
}

#[test]
fn csv_join() {
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("revenue.csv");
    let run = || shell(&["scripts/examples/csv_join.rhai", output.to_str().unwrap()]).run();
    let printed = run().ok();
    let saved = fs::read_to_string(&output).unwrap();
    insta::assert_snapshot!(format!("{printed}\n{}", saved.strip_prefix('\u{feff}').unwrap()));
    assert!(run().failed().contains("already exists"));
}

#[test]
fn json_events() {
    insta::assert_snapshot!(transcript("json_events", &[]));
}

#[test]
fn inverted_index() {
    insta::assert_snapshot!(transcript("inverted_index", &[]));
}

#[test]
fn pagerank() {
    insta::assert_snapshot!(transcript("pagerank", &[]));
}

#[test]
fn kmeans() {
    insta::assert_snapshot!(transcript("kmeans", &[]));
}

#[test]
fn pi_is_within_four_standard_errors() {
    let printed = transcript("pi", &["20000"]);
    let numbers: Vec<f64> = printed.split([' ', ',', '\n']).filter_map(|word| word.parse().ok()).collect();
    assert!((numbers[0] - std::f64::consts::PI).abs() < 4.0 * numbers[1] && numbers[1] < 0.012, "{printed}");
}

#[test]
fn the_operator_timings_run() {
    let folder = tempfile::tempdir().unwrap();
    let script = root().join("benches/operators.rhai");
    let printed = shell(&["--quiet", script.to_str().unwrap(), "200"]).dir(&folder).run().ok();
    assert!(printed.lines().last().unwrap().starts_with("localCheckpoint"), "{printed}");
}
