//! The table of methods: its examples, and the page that is written from it.

use std::fs;

use ferro_shell::script::{methods, reference};
use rayon::prelude::*;

use crate::common;

/// The files that the examples read.
const FILES: [(&str, &str); 3] = [
    ("notes.txt", "first line\nsecond line\n"),
    ("sales.csv", "item,price\nfig,3\npear,4\n"),
    ("events.jsonl", "{\"user\": \"a\"}\n{\"user\": \"b\"}\n"),
];

#[test]
fn every_example_runs_and_gives_its_result() {
    let check = |method: &ferro_shell::script::Method| {
        assert!(method.example.contains(method.name) && method.summary.ends_with('.'), "{}", method.name);
        let scratch = tempfile::tempdir().unwrap();
        FILES.iter().for_each(|(name, text)| fs::write(scratch.path().join(name), text).unwrap());
        let code = format!("let given = {{ {} }}; to_debug(given)", method.example);
        let run = common::shell(&["--master", "local[2]", "--quiet", "-e", &code]).dir(&scratch).run();
        let is_right = run.status == Some(0) && (method.result.is_empty() || run.stdout.trim_end() == method.result);
        (!is_right).then(|| format!("{}\n{}{}", method.example, run.stdout, run.stderr))
    };
    let wrong: Vec<_> = methods().collect::<Vec<_>>().into_par_iter().filter_map(check).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_page_is_current() {
    let path = common::root().join("docs/api.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, reference()).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == reference(), "run UPDATE_DOCS=1 cargo test --test api reference");
}
