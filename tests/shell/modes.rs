//! The five ways to start, the flags and the exit statuses.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::common::{BINARY, Run, eval, root, shell, typed};

/// A new folder that holds these files.
pub fn folder(files: &[(&str, &str)]) -> TempDir {
    let dir = TempDir::new().unwrap();
    for (name, text) in files {
        std::fs::write(dir.path().join(name), text).unwrap();
    }
    dir
}

fn run_script(name: &str) -> Run {
    let run = shell(&["--master", "local[1]", &format!("scripts/{name}.rhai")]).run();
    assert_eq!(run.status, Some(0), "{}", run.stderr);
    assert_eq!(run.stdout, std::fs::read_to_string(root().join(format!("tests/shell/expected/{name}.out"))).unwrap());
    run
}

#[test]
fn the_scripts_print_what_spark_does() {
    run_script("pipeline_take");
    run_script("stage_division");
    let reports = run_script("stage_skip").stderr;
    let last_job = reports.split("Job 1: count at stage_skip.rhai:17\n").nth(1).unwrap();
    assert!(last_job.starts_with("[Stage 0:-") && last_job.contains("skipped"), "{reports}");
}

#[test]
fn a_script_prints_only_what_it_prints_and_gets_all_later_words() {
    let dir = folder(&[("s.rhai", "let a = 1\na + 1\nprintln(later(args))\nfn later(x) { x }")]);
    let run = shell(&["s.rhai", "one", "--master", "--", "-e"]).dir(&dir).run();
    assert_eq!(run.ok(), "[\"one\", \"--master\", \"--\", \"-e\"]\n");
}

#[test]
fn a_script_with_a_syntax_error_does_not_start() {
    let dir = folder(&[("s.rhai", "println(1)\nlet = 2\n")]);
    let run = shell(&["./s.rhai"]).dir(&dir).run();
    assert_eq!(run.stdout, "");
    assert!(run.failed().contains("--> ./s.rhai:2:5"));
}

#[test]
fn a_script_may_have_a_shebang_a_byte_order_mark_or_crlf() {
    let dir = folder(&[("s", "#!/usr/bin/env ferro-shell\nprintln(args)"), ("w", "\u{feff}println(`a\r\nb`)\r\n")]);
    std::fs::set_permissions(dir.path().join("s"), PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}:/usr/bin:/bin", std::path::Path::new(BINARY).parent().unwrap().display());
    // Another test's child may hold the new file open for a moment, and then it cannot be executed.
    let retry = "for i in 1 2 3 4 5; do ./s x && break; sleep 1; done";
    let output = Command::new("sh").args(["-c", retry]).current_dir(&dir).env("PATH", path).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "[\"x\"]\n");
    assert_eq!(shell(&["w"]).dir(&dir).run().ok(), "a\nb\n");
}

#[test]
fn eval_prints_the_final_value_whole() {
    assert_eq!(eval("let a = 2; a; a * 3;").ok(), "6\n");
    assert_eq!(eval("\"a\\tb\"").ok(), "a\tb\n");
    assert_eq!(eval("-1").ok(), "-1\n");
    assert_eq!(eval("1; let a = 2").ok(), "");
    assert_eq!(eval("return 4; 5").ok(), "4\n");
    assert!(eval("(1 to 5000).map(|x| x)").ok().ends_with("4999, 5000]\n"));
    assert_eq!(shell(&["-e", "args", "a", "b"]).run().ok(), "[\"a\", \"b\"]\n");
}

#[test]
fn piped_lines_echo_and_read_ahead() {
    let lines = "let data = sc.parallelize(1 to 10)\ndata\n  // even ones\n\n  .filter(|x| x % 2 == 0)\n  .count\n\
                 if res0 > 1 { \"many\" }\nelse { \"few\" };\n.len()\nfn f(a, b) { a }\nres0 += 1;\n|x| x";
    let expected = "data: RDD = ParallelCollectionRDD[0] at parallelize at <console>:1\nres0: i64 = 5\n\
                    res1: string = \"many\"\nres2: i64 = 4\ndefined fn f(a, b)\nres0: i64 = 6\nres3: Fn = <closure>\n";
    assert_eq!(typed(lines).ok(), expected);
}

fn spawn(args: &[&str]) -> (Child, impl FnMut() -> String + use<>) {
    let mut command = shell(args).into_command();
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    (child, move || lines.next().unwrap().unwrap())
}

#[test]
fn piped_lines_run_as_they_arrive() {
    let (mut child, mut next_line) = spawn(&[]);
    let mut stdin = child.stdin.take().unwrap();
    stdin.write_all(b"1;\n").unwrap();
    assert_eq!(next_line(), "res0: i64 = 1");
    stdin.write_all(b"2\n[3]\n").unwrap();
    assert_eq!(next_line(), "res1: i64 = 2");
    stdin.write_all(b".len()\nsc.parallelize([1])").unwrap();
    drop(stdin);
    assert_eq!(next_line(), "res2: i64 = 1");
    assert!(next_line().ends_with("at <console>:5"));
    assert!(child.wait().unwrap().success());
}

#[test]
fn the_first_error_stops_a_run_and_names_its_line() {
    let run = typed("1\n\nnothing\n2\n");
    assert_eq!(run.stdout, "res0: i64 = 1\n");
    assert!(run.failed().contains("<console>:3:1"));
    assert!(typed("1\nf(1,\n").failed().contains("<console>:2"));
    assert!(shell(&[]).stdin(*b"1\n\xff\n").run().failed().contains("<console>:2 is not UTF-8"));
    assert_eq!(eval("println(1); exit(7); 2").status, Some(7));
}

#[test]
fn a_replay_shows_comments_statements_and_results() {
    let script = "// First.\nlet a = [1,\n  2]; // two\n\n//:type a\nf(a)\nfn f(x) { x.len() }\n// Last.\n";
    let run = shell(&["--replay", "r.rhai"]).dir(folder(&[("r.rhai", script)]).path()).run();
    let expected = "// First.\nrhai> let a = [1,\n    |   2]  // two\na: array = [1, 2]\n\nrhai> :type a\narray\n\
                    rhai> f(a)\nres0: i64 = 2\nrhai> fn f(x) { x.len() }\ndefined fn f(x)\n// Last.\n";
    assert_eq!(run.ok(), expected);
}

#[test]
fn step_takes_its_answers_from_a_pipe_too() {
    let dir = folder(&[("r.rhai", "1\nextra\n3")]);
    let expected =
        "rhai> 1\nres0: i64 = 1\nrhai> extra\nextra: i64 = 2\nrhai> extra\nres1: i64 = 2\nrhai> 3\nres2: i64 = 3\n";
    assert_eq!(shell(&["--replay", "r.rhai", "--step"]).dir(&dir).stdin("\nlet extra = 2\n").run().ok(), expected);
}

#[test]
fn a_preload_runs_first_in_every_mode() {
    let dir = folder(&[("a.rhai", "let a = 1; 99"), ("b.rhai", "let b = a + 1"), ("s.rhai", "println(b)")]);
    let with = |rest: &[&str]| shell(&[&["-i", "a.rhai", "-I", "b.rhai"], rest].concat()).dir(&dir);
    assert_eq!(with(&["s.rhai"]).run().ok(), "2\n");
    assert_eq!(with(&["-e", "b"]).run().ok(), "2\n");
    assert_eq!(with(&[]).stdin("b").run().ok(), "res0: i64 = 2\n");
    assert_eq!(with(&["--replay", "s.rhai"]).run().ok(), "rhai> println(b)\n2\n");
}

#[test]
fn flags_override_conf_which_overrides_the_properties_file() {
    let dir =
        folder(&[("p", "# defaults\nspark.master local[5]\nspark.app.name=größe\nspark.default.parallelism 7\n")]);
    let show = ["-e", "[sc.master, sc.appName, sc.defaultParallelism]", "--properties-file", "p"];
    let with = |rest: &[&str]| shell(&[&show[..], rest].concat()).dir(&dir).run().ok();
    assert_eq!(with(&[]), "[\"local[5]\", \"größe\", 7]\n");
    let flags =
        ["--master", "local[3]", "-c", "spark.master=local", "--conf", "spark.default.parallelism=9", "--name", "n"];
    assert_eq!(with(&flags), "[\"local[3]\", \"n\", 9]\n");
}

#[test]
fn quiet_leaves_out_job_reports() {
    assert!(eval("sc.range(0, 3).count").stderr.starts_with("Job 0: count at <eval>:1\n"));
    assert_eq!(shell(&["--quiet", "-e", "sc.range(0, 3).count"]).run().stderr, "");
}

#[test]
fn a_usage_error_has_status_2_and_names_its_cause() {
    for (args, cause) in [
        (&["--master", "local[0]"][..], "local[0]"),
        (&["--master", "locale"], "locale"),
        (&["--conf", "ferro.compil=false"], "ferro.compil"),
        (&["--conf", "nothing"], "KEY=VALUE"),
        (&["--driver-memory", "lots"], "lots"),
        (&["--properties-file", "absent.conf"], "absent.conf"),
        (&["--step"], "--replay"),
        (&["--colour"], "--colour"),
        (&["absent.rhai"], "absent.rhai"),
        (&["-i", "absent.rhai"], "absent.rhai"),
    ] {
        let run = shell(args).run();
        assert!(run.status == Some(2) && run.stderr.contains(cause), "{args:?}: {run:?}");
    }
}

#[test]
fn the_flags_document_themselves() {
    assert!(shell(&["--help"]).run().ok().contains("Examples:"));
    assert_eq!(shell(&["--version"]).run().ok(), format!("ferro-shell {}\n", env!("CARGO_PKG_VERSION")));
    assert!(shell(&["--man"]).run().ok().contains(r"\-\-driver\-memory"));
    for name in ["bash", "zsh", "fish"] {
        assert!(shell(&["--completions", name]).run().ok().contains("driver-memory"), "{name}");
    }
}

#[test]
fn a_signal_ends_a_run_with_the_usual_status() {
    let endless = ["loop {}", "sc.parallelize([1]).map(|x| { loop {} }).count", "try { loop {} } catch { loop {} }"];
    // The last has nothing to run, and waits for more input.
    for (code, signal, status) in endless
        .map(|code| (code, Signal::INT, 130))
        .into_iter()
        .chain([("loop {}", Signal::TERM, 143), ("", Signal::INT, 130)])
    {
        let (mut child, mut next_line) = spawn(&[]);
        let mut stdin = child.stdin.take().unwrap();
        writeln!(stdin, "1; {code};").unwrap();
        next_line();
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(status), "{code}");
    }
}

#[test]
fn a_closed_pipe_is_a_quiet_exit() {
    for code in ["loop { println(1) }", "sc.range(0, 1000000000).foreach(|x| println(x))"] {
        let (mut child, mut next_line) = spawn(&["-e", code]);
        next_line();
        drop(next_line);
        let mut errors = String::new();
        child.stderr.take().unwrap().read_to_string(&mut errors).unwrap();
        assert_eq!((child.wait().unwrap().code(), errors.as_str()), (Some(0), ""));
    }
}

#[test]
fn long_results_are_cut_short_with_their_size() {
    for (code, ending) in [
        ("(1 to 100000).map(|x| x)", ", ...] (100,000 items)\n"),
        ("\"é\".pad(5000, \"é\")", "é\"... (5,000 characters)\n"),
        ("[[\"a\".pad(5000, \"a\")], 1]", "a\"...], ...] (2 items)\n"),
        ("#{all: (1 to 1000).map(|x| 0)}", ", 0, ... 736 more]} (1 field)\n"),
        ("(1 to 2000).map(|x| [x, x]).to_dict()", ", ...} (2,000 keys)\n"),
        ("(1 to 500).join(\"\\n\")", "\n50\n... (500 lines, 1,891 characters)\n"),
    ] {
        let echo = typed(code).ok();
        assert!(echo.ends_with(ending) && echo.chars().count() < 1000, "{echo}");
    }
}

#[test]
fn control_characters_are_escaped_in_echoes_and_errors() {
    let echo = typed(r#"#{"\x1b": ["a\x1b[2J\n\"\u202e", '\x07', "हिन्दी"]}"#).ok();
    assert_eq!(echo, "res0: map = #{\"\\u{1b}\": [\"a\\u{1b}[2J\\n\\\"\\u{202e}\", '\\u{7}', \"हिन्दी\"]}\n");
    let report = typed("sc.parallelize([\"\\x1b[2J\"]).map(|x| { throw x }).count // \x1b[2J").failed();
    assert!(report.contains("\\u{1b}[2J") && !report.contains('\x1b'), "{report}");
}
