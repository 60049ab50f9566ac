//! Runs the Rhai in the docs: fenced blocks, table rows whose last two cells are code and what it gives, and the
//! README's transcript.

use super::common::{BINARY, eval, root, without_times};

fn script_of(page: &str) -> String {
    let (mut script, mut in_block, mut in_table) = (String::new(), false, false);
    for line in std::fs::read_to_string(root().join(page)).unwrap().lines() {
        in_block &= line != "```";
        in_table &= line.starts_with('|');
        if in_block {
            script.extend([line, "\n"]);
        } else if in_table && !line.starts_with("|-") {
            let code = |cell: &str| cell.trim_matches([' ', '|']).trim_matches('`').trim().replace("\\|", "|");
            let cells: Vec<_> = line.rsplit(" | ").map(code).collect();
            script.push_str(&format!("{}\n", checked(&cells[1], &cells[0])));
        }
        in_block |= line == "```rhai";
        in_table |= line.ends_with("| Rhai | Gives |");
    }
    script
}

/// A function must be defined at the top level, outside the block whose value is checked.
fn checked(code: &str, expected: &str) -> String {
    let (definition, rest) = code.split_at(if code.starts_with("fn ") { code.find('}').unwrap() + 1 } else { 0 });
    format!("{definition}\nassert_eq({{ {rest} }}, {expected});")
}

#[test]
fn the_snippets_give_what_the_pages_say() {
    for (page, checks) in [("docs/from-spark.md", 30), ("docs/files.md", 2), ("docs/language.md", 15)] {
        let script = script_of(page);
        assert!(script.matches("assert_eq").count() >= checks, "{script}");
        eval(&script).ok();
    }
}

#[test]
fn the_readme_opens_with_a_true_transcript() {
    let readme = std::fs::read_to_string(root().join("README.md")).unwrap();
    let transcript = readme.split("```").nth(1).unwrap().strip_prefix("console\n").unwrap();
    let (typed, shown): (Vec<_>, Vec<_>) =
        transcript.split_inclusive('\n').partition(|line| line.starts_with("rhai> "));
    // One pipe for both streams keeps results and reports in their order.
    let run = std::process::Command::new("sh")
        .args([
            "-c",
            r#"printf %s "$1" | "$0" --master 'local[2]' 2>&1"#,
            BINARY,
            &typed.concat().replace("rhai> ", ""),
        ])
        .output()
        .unwrap();
    assert!(transcript.contains("skipped"));
    assert_eq!(without_times(&String::from_utf8(run.stdout).unwrap()), without_times(&shown.concat()));
}
