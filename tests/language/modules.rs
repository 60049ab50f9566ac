//! `import`, with real files.

use crate::common::{Run, shell};

/// Writes the files into a fresh folder, and runs `jobs/main.rhai` from there.
fn run(files: &[(&str, &str)]) -> Run {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("jobs")).unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    shell(&["--quiet", "jobs/main.rhai"]).dir(folder.path()).run()
}

const TIDY: &str =
    "const FILLER = \"b\"\nprivate fn swap(s) { let t = s.replace(\"a\", FILLER); t }\nfn tidy(s) { swap(s) }";

#[test]
fn a_module_has_the_same_rules_and_works_in_tasks() {
    let main = r#"import "lib" as lib; fn swap(s) { "hidden" } const FILLER = "?";
        print([lib::tidy("aa"), lib::FILLER, sc.parallelize(["ca"]).map(lib::tidy).first()])"#;
    for place in ["jobs/lib.rhai", "lib.rhai"] {
        assert_eq!(run(&[("jobs/main.rhai", main), (place, TIDY)]).ok(), "[\"bb\", \"b\", \"cb\"]\n");
    }
}

#[test]
fn a_module_imports_what_is_beside_it_and_runs_once() {
    let main = r#"import "outer" as a; import "outer" as b; print(sc.range(0, 1).map(|n| a::f() + b::f()).first())"#;
    let outer = r#"import "lib" as lib; print("loading"); fn f() { lib::tidy("a") }"#;
    let files = [("jobs/main.rhai", main), ("jobs/outer.rhai", outer), ("jobs/lib.rhai", TIDY)];
    assert_eq!(run(&files).ok(), "loading\nbb\n");
}

#[test]
fn what_cannot_be_imported_says_why() {
    let main = ("jobs/main.rhai", r#"import "lib" as lib; lib::swap("a")"#);
    for (files, words) in [
        (&[main][..], "there is no jobs/lib.rhai and no lib.rhai"),
        (&[main, ("jobs/lib.rhai", TIDY), ("lib.rhai", "")], "could mean jobs/lib.rhai or lib.rhai"),
        (&[main, ("lib.rhai", r#"import "lib" as me"#)], "imports itself"),
        (&[main, ("lib.rhai", "\nlet x = 1 / 0")], "lib.rhai:2"),
        (&[main, ("lib.rhai", TIDY)], "lib::swap"),
    ] {
        let error = run(files).failed();
        assert!(error.contains(words), "{error}");
    }
}
