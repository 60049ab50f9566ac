//! Programs whose output was recorded from Spark. `README.md` in this folder describes them.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../common/mod.rs"]
mod common;

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use rayon::prelude::*;
use regex::Regex;

struct Case {
    name: String,
    master: String,
    rhai: String,
    expected: String,
}

fn folder() -> PathBuf {
    common::root().join("tests/conformance")
}

fn cases() -> Vec<Case> {
    let layout = Regex::new(r"(?s)^(\w+) (\S+)\n--- rhai\n(.*?)--- scala\n.*?--- expect\n(.*)$").unwrap();
    let dir = std::env::var_os("CASES").map_or_else(|| folder().join("cases"), PathBuf::from);
    let mut cases = Vec::new();
    for file in walkdir::WalkDir::new(dir).sort_by_file_name() {
        let path = file.unwrap().into_path();
        if path.extension().is_some_and(|extension| extension == "case") {
            for text in fs::read_to_string(&path).unwrap().split("\n=== ").skip(1) {
                let (_, [name, master, rhai, expected]) = layout.captures(text).expect(text).extract();
                let name = format!("{}/{name}", path.file_stem().unwrap().display());
                let expected = expected.trim_end_matches('\n').to_owned();
                cases.push(Case { name, master: master.to_owned(), rhai: rhai.to_owned(), expected });
            }
        }
    }
    assert!(!cases.is_empty());
    cases
}

/// What the program prints after the prelude, without call sites and sizes. If it fails, its error follows.
fn output(program: &str, master: &str, setting: &str) -> String {
    static SITE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r" at \S+\.rhai:\d+").unwrap());
    static SIZE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(MemorySize|DiskSize): [\d.]+ \w+").unwrap());
    let scratch = tempfile::tempdir().unwrap();
    for entry in walkdir::WalkDir::new(folder().join("data")).into_iter().filter(|_| program.contains("data/")) {
        let from = entry.unwrap().into_path();
        let to = scratch.path().join(from.strip_prefix(folder()).unwrap());
        if from.is_dir() { fs::create_dir(to) } else { fs::copy(from, to).map(drop) }.unwrap();
    }
    fs::write(scratch.path().join("case.rhai"), format!("{}\n{program}", include_str!("prelude.rhai"))).unwrap();
    let run = common::shell(&["--master", master, "--conf", setting, "--quiet", "case.rhai"]).dir(&scratch).run();
    let printed = if run.status == Some(0) { run.stdout } else { format!("{}FAILED\n{}", run.stdout, run.stderr) };
    SIZE.replace_all(&SITE.replace_all(&printed, " at SITE"), "$1: SIZE").trim_end_matches('\n').to_owned()
}

/// Fails with the first difference of each case whose two outputs differ.
fn compare(cases: &[Case], outputs: impl Fn(&Case) -> (String, String) + Sync) {
    let difference = |case: &Case| {
        let (wanted, got) = outputs(case);
        let same = wanted.lines().zip(got.lines()).take_while(|(a, b)| a == b).count();
        let rest = |text: &str| text.lines().skip(same).take(6).collect::<Vec<_>>().join("\n");
        (wanted != got).then(|| {
            format!("{}, line {}\n--- wanted\n{}\n--- got\n{}", case.name, same + 1, rest(&wanted), rest(&got))
        })
    };
    let differences: Vec<_> = cases.par_iter().filter_map(difference).collect();
    assert!(
        differences.is_empty(),
        "{} of {} cases differ\n\n{}",
        differences.len(),
        cases.len(),
        differences.join("\n\n")
    );
}

#[test]
fn compiled_closures_give_sparks_output() {
    compare(&cases(), |case| (case.expected.clone(), output(&case.rhai, &case.master, "ferro.compile=true")));
}

#[test]
fn interpreted_closures_give_sparks_output() {
    compare(&cases(), |case| (case.expected.clone(), output(&case.rhai, &case.master, "ferro.compile=false")));
}

#[test]
fn results_and_their_order_do_not_depend_on_threads() {
    // This replaces the prelude's function that hides the order.
    const IN_ORDER: &str = "fn braces(texts) { commas(texts) }";
    let depends_on_threads =
        |case: &Case| case.master.contains(',') || case.master == "local[1]" || case.rhai.contains("sc.master");
    let cases: Vec<_> = cases().into_iter().filter(|case| !depends_on_threads(case)).step_by(5).collect();
    compare(&cases, |case| {
        let on = |master| output(&format!("{IN_ORDER}\n{}", case.rhai), master, "spark.default.parallelism=2");
        let (one, two, seven) = (on("local[1]"), on("local[2]"), on("local[7]"));
        assert!(!one.contains("FAILED"), "{}: {one}", case.name);
        let other = if two == one { seven } else { two };
        (one, other)
    });
}
