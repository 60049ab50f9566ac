//! The commands about the session, piped in.

use crate::common::{Run, shell, typed, without_times};
use crate::modes::folder;

fn typed_in(dir: &tempfile::TempDir, lines: &str) -> Run {
    shell(&["--master", "local[2]"]).dir(dir).stdin(lines).run()
}

#[test]
fn any_unambiguous_prefix_names_a_command() {
    assert_eq!(typed(":ty 1.5\n:q\n2").ok(), "f64\n");
    assert!(typed(":s").failed().contains("`:s` could be :save or :silent or :sh"));
    assert!(typed(":laod x").failed().contains("did you mean `:load`?"));
    assert!(typed("1\n:load").failed().contains("<console>:2"));
}

#[test]
fn help_fits_a_screen_and_explains_names() {
    let overview = typed(":help").ok();
    assert!(overview.lines().count() < 45 && overview.lines().all(|line| line.len() <= 80), "{overview}");
    for (topic, expected) in [
        ("join", "rhai> "),
        ("join", "array.join([separator])"),
        ("sc.range", "sc.range("),
        ("rdd", "Actions"),
        ("sc", "textFile"),
        ("string", "to_upper"),
        ("functions", "parse_int"),
        (":sa", ":save [-f] FILE"),
        ("explain", ":explain RDD"),
        ("rhai", "lambda"),
        ("editing", "Ctrl-R"),
        ("keys", "map.keys()"),
    ] {
        assert!(typed(&format!(":help {topic}")).ok().contains(expected), "{topic}");
    }
    assert!(typed(":help reduce_by_key").failed().contains(":help reduceByKey"));
}

#[test]
fn load_echoes_and_keeps_what_the_file_defined() {
    let dir =
        folder(&[("my file.rhai", "let a = twice(2)\n[a]\n  .len()\nfn twice(x) { x * 2 }"), ("self", ":load self")]);
    let expected = "a: i64 = 4\nres0: i64 = 1\ndefined fn twice(x)\nres1: i64 = 8\n";
    assert_eq!(typed_in(&dir, ":load my file.rhai\ntwice(a)").ok(), expected);
    assert!(typed_in(&dir, ":load self").failed().contains("loads itself"));
}

#[test]
fn save_spells_out_results_and_leading_dots() {
    let dir = folder(&[]);
    typed_in(&dir, "// Why.\n[3, 1];\n.len()\nfn f() { 1 }\nres0.sort()\n:time res1 + f()\n:jobs\n:save s.rhai").ok();
    let expected =
        "// Why.\nlet res0 = [3, 1];\nlet res1 = res0.len();\nfn f() { 1 }\nres0.sort();\nlet res2 = res1 + f();\n";
    assert_eq!(std::fs::read_to_string(dir.path().join("s.rhai")).unwrap(), expected);
}

#[test]
fn save_replaces_only_its_own_file_unless_forced() {
    let dir = folder(&[("work.rhai", "// precious")]);
    let work = || std::fs::read_to_string(dir.path().join("work.rhai")).unwrap();
    assert!(typed_in(&dir, "1\n:save work.rhai").failed().contains(":save -f work.rhai"));
    assert_eq!(work(), "// precious");
    typed_in(&dir, "1\n:save -f work.rhai\n2\n:save work.rhai").ok();
    assert_eq!(work(), "let res0 = 1;\nlet res1 = 2;\n");
}

#[test]
fn reset_forgets_and_replay_runs_again() {
    let run = typed("let a = sc.range(0, 2); 1\n:reset\nsc.parallelize([1])\na");
    assert!(run.stdout.ends_with("res0: RDD = ParallelCollectionRDD[0] at parallelize at <console>:3\n"), "{run:?}");
    assert!(run.failed().contains("<console>:4"));
    let expected = "res0: i64 = 1\nrhai> let res0 = 1\nres0: i64 = 1\nres1: i64 = 2\n";
    assert_eq!(typed("1\n:replay\nres0 + 1").ok(), expected);
}

#[test]
fn silent_still_binds() {
    assert!(typed(":silent\n1\n:silent\nres0 + 1").ok().ends_with("again.\nResults are shown.\nres1: i64 = 2\n"));
}

#[test]
fn type_binds_nothing() {
    assert_eq!(typed(":type sc.range(0, 1)\n1").ok(), "RDD\nres0: i64 = 1\n");
}

#[test]
fn time_times_one_statement_or_all() {
    let expected =
        "res0: i64 = 3\ntime: TIME\nEvery statement is timed. :time stops that.\nres1: i64 = 4\ntime: TIME\n";
    assert_eq!(without_times(&typed(":time (1 +\n2)\n:time\n4").ok()), expected);
}

#[test]
fn sh_keeps_order_and_leaves_the_input_alone() {
    assert_eq!(typed("println(1)\n:sh cat; echo \"it's\" 2\nprintln(3)").ok(), "1\nit's 2\n3\n");
    assert!(typed(":sh exit 3").failed().contains("exit status: 3"));
}

#[test]
fn history_numbers_and_searches_entries() {
    let listed = typed(":silent\n[1,\n2]\n3\n:history 3\n:history 1,").ok();
    let expected = "    2  [1,\n       2]\n    3  3\n    4  :history 3\n    2  [1,\n       2]\n";
    assert!(listed.ends_with(expected), "{listed}");
}

#[test]
fn edit_runs_what_the_editor_leaves() {
    let edit = |editor, lines| shell(&[]).env("VISUAL", "").env("EDITOR", editor).stdin(lines).run();
    let change = "change() { text=$(sed s/1/40/ \"$1\"); echo \"$text\" > \"$1\"; }; change";
    assert_eq!(edit(change, "1 + 2\n:edit").ok(), "res0: i64 = 3\nrhai> 40 + 2\nres1: i64 = 42\n");
    assert!(edit("false", "1\n:edit").failed().contains("nothing was run"));
}

#[test]
fn a_lesson_leaves_the_session_as_it_was() {
    let lessons = std::fs::read_dir(crate::common::root().join("scripts/lessons")).unwrap();
    let first = lessons.map(|entry| entry.unwrap().path()).min().unwrap();
    let name = first.file_stem().unwrap().to_str().unwrap().trim_start_matches(|c: char| !c.is_alphabetic());
    let output = typed(&format!("let mine = 5\n:lessons {name}\n[mine, sc.jobs().len()]")).ok();
    assert!(output.contains("rhai> ") && output.ends_with("res0: array = [5, 0]\n"), "{output}");
}
