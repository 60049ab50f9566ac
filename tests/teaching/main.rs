//! What the shell shows of jobs and data: reports, tables, pictures, the page and the lessons.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../common/mod.rs"]
mod common;
#[allow(dead_code, reason = "the tests of the prompt use the rest")]
#[path = "../shell/terminal.rs"]
mod terminal;

mod forecast;
mod lessons;
mod page;
mod reports;
mod results;
mod views;

/// The seven RDDs of the classic picture, which make three stages.
const DIVISION: &str = r#"
let a = sc.parallelize([[1, "a"], [2, "b"], [1, "c"]], 3)
let b = a.groupByKey(3)
let c = sc.parallelize([1, 2], 2)
let d = c.map(|x| [x, x * 10])
let e = sc.parallelize([[2, 99], [3, 98]], 2)
let f = d.union(e)
let g = b.join(f, 3)
"#;

/// What the last of `lines` puts on stdout, after `setup`.
fn output_after(setup: &str, lines: &str) -> String {
    const MARK: &str = "-- mark --\n";
    let stdout = common::typed(&format!("{setup}\nprint({:?})\n{lines}\n", MARK.trim())).ok();
    stdout.rsplit_once(MARK).unwrap().1.to_owned()
}

/// `text` without times and sizes, the spacing of tables, which depends on them, or what the compiler takes on.
fn steady(text: &str) -> String {
    let replace = |text: &str, pattern: &str, with: &str| {
        regex::Regex::new(pattern).unwrap().replace_all(text, with).into_owned()
    };
    let text = replace(&common::without_times(text), r"\b\d+(\.\d+)? (Ki|Mi)?B\b", "SIZE");
    let text = replace(&text, r"\nClosures: .*\n(  .*\n)*", "");
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    let rules: Vec<usize> = (0..lines.len()).filter(|at| lines[*at].starts_with("──")).collect();
    for rule in rules {
        let is_row = |line: &&String| line.contains("  ");
        let first = rule - lines[..rule].iter().rev().take(2).take_while(is_row).count();
        let end = rule + 1 + lines[rule + 1..].iter().take_while(is_row).count();
        lines[first..end].iter_mut().for_each(|line| *line = replace(line.trim(), " {2,}", " | "));
        "---".clone_into(&mut lines[rule]);
    }
    lines.join("\n")
}
