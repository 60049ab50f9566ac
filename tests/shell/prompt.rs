//! The prompt on a terminal.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use vt100::Color;

use crate::modes::folder;
use crate::terminal::{CTRL_C, CTRL_D, CTRL_R, RIGHT, Terminal, UP};

fn history_file(home: &Path) -> PathBuf {
    let state = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".local/state" };
    home.join(state).join("ferro-shell/history")
}

#[test]
fn a_first_session() {
    let home = folder(&[]);
    let mut shell = Terminal::open(home.path());
    shell.wait_for("Spark context available as 'sc' (master = local[2], app id = ");
    shell.enter(
        "let data = sc.parallelize(1 to 10)",
        "data: RDD = ParallelCollectionRDD[0] at parallelize at <console>:1",
    );
    shell.enter(".map(|x|\rx * 2)", "res0: RDD = MapPartitionsRDD[1] at map at <console>:2");
    shell.enter("res0.count;", "res1: i64 = 10");
    shell.wait_for("Job 0: count at <console>:4\n[Stage 0:===");
    shell.press(CTRL_D);
    assert_eq!(shell.status(), 0);
}

#[test]
fn an_error_costs_nothing_and_is_left_out_of_the_saved_script() {
    let home = folder(&[("broken.rhai", "let early = one()\nnothing\nfn one() { 1 }")]);
    let mut shell = Terminal::start(home.path(), &["-i", "broken.rhai"], &[], 100);
    shell.wait_for_prompt_after("--> broken.rhai:2:1");
    shell.enter("let early = 1 / 0", "1 | let early = 1 / 0\n  |               ^");
    shell.enter("sc.parallelize([early]).saveAsTextFile(\"out\")", "Job 0");
    shell.enter(":replay", "the session is as it was");
    shell.wait_for("early: i64 = 1");
    shell.enter("early", "res0: i64 = 1");
    shell.enter(":save s.rhai", "Saved 4 statements");
}

#[test]
fn input_is_highlighted_and_brackets_are_matched() {
    let home = folder(&[]);
    let mut shell = Terminal::open(home.path());
    shell.press("let a = (\")\" + 1)");
    shell.wait_for_line("rhai> let a = (\")\" + 1)");
    let colours = [6, 10, 15, 21].map(|column| shell.cell(column).fgcolor());
    assert_eq!(colours, [Color::Idx(5), Color::Default, Color::Idx(2), Color::Idx(6)]);
    assert_eq!([14, 16, 22].map(|column| shell.cell(column).underline()), [true, false, true]);
}

#[test]
fn tab_completes_without_running_anything() {
    let home = folder(&[("my data.txt", "a\n")]);
    let mut shell = Terminal::open(home.path());
    shell.press("sc.textF\t(");
    shell.wait_for("rhai> sc.textFile(  // textFile(path");
    shell.press("\"my\t).ma\t");
    shell.wait_for("mapPartitionsWithIndex");
    shell.wait_for_line("rhai> sc.textFile(\"my data.txt\").ma");
    assert!(!shell.text().contains("make_upper"));
    shell.press(CTRL_C);
    shell.wait_for_line("rhai>");
    shell.enter("let record = sc.parallelize([#{status: 200}]).first", "Job 0");
    shell.enter("reco\t.sta\t", "res0: i64 = 200");
    shell.enter(":ty\t sc.emptyR\t.id", "\ni64");
    shell.enter("sc.emptyRDD.id", "res1: i64 = 2");
    shell.enter("let rows = sc.parallelize([#{\"Unit Price\": 7}]); rows.show()", "Job 1");
    shell.enter("rows.map(|r| r.unit\t).sum", "res2: i64 = 7");
}

#[test]
fn history_comes_back_whole_in_a_later_session() {
    let home = folder(&[]);
    let mut first = Terminal::open(home.path());
    first.enter("[1,\r2].len()", "res0: i64 = 2");
    first.enter("\"needle\" + 1", "res1: string");
    drop(first);
    assert_eq!(std::fs::metadata(history_file(home.path())).unwrap().permissions().mode() & 0o777, 0o600);

    let mut second = Terminal::open(home.path());
    second.press(&UP.repeat(2));
    second.wait_for("rhai> [1,\n2].len()");
    second.enter("", "res0: i64 = 2");
    second.enter(&format!("{CTRL_R}eedl"), "res1: string = \"needle1\"");
    second.press("\"ne");
    second.wait_for_line("rhai> \"needle\" + 1");
    assert!(second.cell(10).dim());
    second.enter(&format!("{RIGHT}0"), "res2: string = \"needle10\"");
}

#[test]
fn two_shells_at_once_lose_no_history() {
    let home = folder(&[]);
    let mut shells = [Terminal::open(home.path()), Terminal::open(home.path())];
    for (shell, start) in shells.iter_mut().zip([100, 200]) {
        shell.press(&(start..start + 20).map(|n| format!("{n}\r")).collect::<String>());
    }
    shells.iter().for_each(|shell| shell.wait_for_prompt_after("res19"));
    let history = std::fs::read_to_string(history_file(home.path())).unwrap();
    let mut entries: Vec<i32> = history.lines().filter_map(|line| line.parse().ok()).collect();
    entries.sort_unstable();
    assert_eq!(entries, (100..120).chain(200..220).collect::<Vec<_>>());
}

#[test]
fn a_damaged_or_unusable_history_costs_one_warning() {
    let (damaged, unusable) = (folder(&[]), folder(&[]));
    std::fs::create_dir_all(history_file(damaged.path()).parent().unwrap()).unwrap();
    std::fs::write(history_file(damaged.path()), b"#V2\n\"kept\"\n\xff\xfe\n").unwrap();
    std::fs::create_dir_all(history_file(unusable.path())).unwrap();
    for home in [&damaged, &unusable] {
        let mut shell = Terminal::open(home.path());
        shell.enter("1", "res0");
        shell.enter(UP, "res1: i64 = 1");
        assert_eq!(shell.text().matches("warning").count(), 1, "{}", shell.text());
    }
    assert_eq!(std::fs::read_to_string(history_file(damaged.path())).unwrap(), "#V2\n\"kept\"\n1\n");
}

#[test]
fn ctrl_c_stops_the_work_and_keeps_the_session() {
    let home = folder(&[]);
    let mut shell = Terminal::open(home.path());
    shell.enter("let sums = sc.parallelize([[1, 2]], 1).reduceByKey(|a, b| a + b); sums.count", "res0");
    let endless = [
        "println(`go ${1}`); loop {}",
        "sums.map(|x| { println(`go ${2}`); loop {} }).count",
        ":sh echo go $((3)); exec sleep 600",
    ];
    for (code, number) in endless.into_iter().zip(1..) {
        shell.press(&format!("{code}\r"));
        shell.wait_for(&format!("go {number}"));
        shell.press(CTRL_C);
        shell.wait_for_line("rhai>");
        assert_eq!(shell.text().matches("interrupted").count(), number);
    }
    shell.press("f([`\r");
    shell.wait_for("waiting for the end of the text");
    shell.press(CTRL_C);
    shell.wait_for_line("rhai>");
    shell.enter("sums.count; sc.jobs()[-1].stages[0].status", "res2: string = \"skipped\"");
}

#[test]
fn a_pasted_program_runs_as_one() {
    let home = folder(&[]);
    let mut shell = Terminal::open(home.path());
    let program = "let n = [1, 2]\n\t.map(|x| twice(x))\n\t.sum()\n:type n\nfn twice(x) { x * 2 }";
    shell.paste(program);
    shell.wait_for_prompt_after("n: i64 = 6\ni64\ndefined fn twice(x)");
    shell.press(":paste\r");
    shell.wait_for("Paste now");
    shell.press("let m = [5]\r\t.sum()\r\r");
    shell.wait_for("[5]\n        .sum()");
    shell.wait_for_line("");
    shell.press(CTRL_D);
    shell.wait_for_prompt_after("m: i64 = 5");
}

#[test]
fn a_paste_of_a_megabyte_works() {
    let home = folder(&[]);
    let mut shell = Terminal::open(home.path());
    let line = format!("\"{}\",\n", "x".repeat(96));
    shell.paste(&format!("[\n{}].len()", line.repeat(10_500)));
    shell.wait_for_prompt_after("res0: i64 = 10500");
}

#[test]
fn step_waits_and_takes_other_statements() {
    let home = folder(&[("talk.rhai", "// Predict it.\nlet a = 6 * 7\nnothing\na + extra")]);
    let mut shell = Terminal::start(home.path(), &["--replay", "talk.rhai", "--step"], &[], 100);
    shell.wait_for("// Predict it.\nrhai> let a = 6 * 7\nstep>   // Enter runs it");
    shell.press("\r");
    shell.wait_for("rhai> let a = 6 * 7\na: i64 = 42\nrhai> nothing\nstep>");
    shell.press("let extra = 1\r");
    shell.wait_for("extra: i64 = 1\nrhai> nothing\nstep>");
    shell.press("\r");
    shell.wait_for("rhai> a + extra\nstep>");
    shell.press("\r");
    shell.wait_for("res0: i64 = 43");
    assert_eq!(shell.status(), 0);
}

#[test]
fn a_narrow_terminal_works() {
    let home = folder(&[]);
    let mut shell = Terminal::start(home.path(), &[], &[], 20);
    shell.wait_for_prompt_after("ferro-shell version");
    shell.enter("sc.parallelize(1 to 100).coun\t", "res0: i64 = 100");
    shell.enter("sc.parallelize(1 to 100).map(x => x)", "error");
    shell.enter(":help", ":help editing");
}

#[test]
fn a_dumb_terminal_gets_no_escapes() {
    let home = folder(&[]);
    let mut shell = Terminal::start(home.path(), &[], &[("TERM", "dumb")], 80);
    shell.wait_for_line("rhai>");
    shell.press("f(\r");
    shell.wait_for_line("    |");
    shell.press(CTRL_C);
    shell.wait_for_line("rhai>");
    shell.enter("nothing", "error");
    shell.enter("sc.range(0, 3).count", "res0: i64 = 3");
    assert!(!shell.raw().contains('\x1b'), "{:?}", shell.raw());
    shell.press(CTRL_D);
    assert_eq!(shell.status(), 0);
}

#[test]
fn no_color_turns_all_colour_off() {
    let home = folder(&[]);
    let mut shell = Terminal::start(home.path(), &[], &[("NO_COLOR", "1")], 80);
    shell.wait_for_line("rhai>");
    shell.enter("sc.range(0, 3).count; nothing", "error");
    shell.enter(":help join", "RDD.join");
    assert!(!regex::Regex::new(r"\x1b\[[\d;]*m").unwrap().is_match(&shell.raw()), "{:?}", shell.raw());
}

#[test]
fn a_table_fits_the_terminal() {
    let home = folder(&[]);
    let mut shell = Terminal::start(home.path(), &["--quiet"], &[], 40);
    shell.wait_for_line("rhai>");
    shell.enter("sc.parallelize([[\"日本\", \"x\".pad(90, \"x\")], [\"\\x1b[2J\", 1]]).show()", "\\u{1b}[2J");
    let rows = shell.text().lines().filter(|line| line.contains("xxx")).map(str::to_owned).collect::<Vec<_>>();
    assert!(rows.len() == 1 && rows[0].contains("日本") && rows[0].contains('…'), "{}", shell.text());
}

#[test]
fn an_echo_breaks_between_items() {
    let home = folder(&[]);
    let mut shell = Terminal::start(home.path(), &[], &[], 40);
    shell.wait_for_line("rhai>");
    let expected = "res0: array = [[\"a b\", 1000],\n  [\"a b\", 2000], [\"a b\", 3000]]";
    shell.enter("(1 to 3).map(|n| [\"a b\", n * 1000])", expected);
}

#[test]
fn the_editor_follows_a_resize() {
    let home = folder(&[]);
    let mut shell = Terminal::open(home.path());
    shell.press("[1, 2, 3, 4, 5, 6, 7");
    shell.wait_for_line("rhai> [1, 2, 3, 4, 5, 6, 7");
    // The editor notices a resize only while it waits for a key, which it may not be doing yet.
    for columns in [21, 20].repeat(100) {
        shell.resize(columns);
        std::thread::sleep(std::time::Duration::from_millis(50));
        if columns == 20 && shell.cell(0).contents() == "," {
            break;
        }
    }
    // The entry no longer fits one row, so it is drawn again.
    shell.wait_for_line(", 6, 7");
}
