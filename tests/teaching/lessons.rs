//! Each lesson against its transcript. `INSTA_UPDATE=always cargo test --test teaching` rewrites them.

use std::io::Read;
use std::process::Stdio;

use crate::common::{root, shell, typed};
use crate::steady;

fn names() -> Vec<String> {
    let list = typed(":lessons").ok();
    let rows = list.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    rows.filter(|words| words[0].parse::<usize>().is_ok()).map(|words| words[1].to_owned()).collect()
}

/// The lesson as a learner sees it, with job reports among the prints, from a folder that holds nothing.
fn transcript(name: &str, master: &str) -> String {
    let elsewhere = tempfile::tempdir().unwrap();
    let (mut output, writer) = std::io::pipe().unwrap();
    let (input, mut keyboard) = std::io::pipe().unwrap();
    std::io::Write::write_all(&mut keyboard, format!(":lessons {name}\n").as_bytes()).unwrap();
    drop(keyboard);
    let mut command = shell(&["--master", master]).dir(elsewhere.path()).into_command();
    let mut child =
        command.stdin(input).stdout(writer.try_clone().unwrap()).stderr(Stdio::from(writer)).spawn().unwrap();
    drop(command);
    let mut text = String::new();
    output.read_to_string(&mut text).unwrap();
    assert!(child.wait().unwrap().success(), "{text}");
    // A timeline's bars and its share of busy time differ from run to run.
    let varying = regex::Regex::new(r"(?m)^(thread \d+|stage \d+ +━| +0 ─).*\n|\d+%").unwrap();
    steady(&varying.replace_all(&text, ""))
}

#[test]
fn each_lesson_matches_its_transcript() {
    for name in names() {
        insta::assert_snapshot!(name.clone(), transcript(&name, "local[2]"));
    }
}

#[test]
fn every_lesson_file_is_built_in_and_asks_for_predictions() {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(root().join("scripts/lessons")).unwrap() {
        let path = entry.unwrap().path();
        let text = std::fs::read_to_string(&path).unwrap();
        assert!(text.matches("// Predict:").count() >= 3, "{path:?}");
        assert!(text.lines().all(|line| "rhai> ".len() + line.len() <= 80 || line.starts_with("//")), "{path:?}");
        files.push(path.file_stem().unwrap().to_str().unwrap().to_owned());
    }
    let mut listed = names();
    listed.sort();
    files.sort();
    assert_eq!(listed, files);
}

#[test]
fn lessons_run_as_scripts_and_print_the_same_on_any_number_of_threads() {
    for name in names() {
        let run = |master| shell(&["--master", master, &format!("scripts/lessons/{name}.rhai")]).run().ok();
        assert_eq!(run("local[1]"), run("local[8]"), "{name}");
    }
}

#[test]
fn a_lesson_leaves_the_session_as_it_was() {
    let stdout = typed("let numbers = 42\n:lessons 1\nprint([numbers, sc.jobs().len()])").ok();
    assert!(stdout.ends_with("[42, 0]\n"), "{stdout}");
}

#[test]
fn an_unknown_lesson_lists_those_that_exist() {
    for wanted in ["nope", "12", "sk"] {
        let error = typed(&format!(":lessons {wanted}")).failed();
        assert!(error.contains("laziness") && error.contains("hidden-jobs"), "{error}");
    }
}
