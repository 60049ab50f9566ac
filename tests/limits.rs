//! Past each limit comes a clear refusal, within a cap on memory and time, and the session goes on.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod common;
#[allow(dead_code, reason = "the tests of the prompt use the rest")]
#[path = "shell/terminal.rs"]
mod terminal;

use std::fs;

use portable_pty::CommandBuilder;
use tempfile::TempDir;
use terminal::{CTRL_C, Terminal};

/// Runs its arguments with `$0` KiB of addresses and a minute of processor time.
const CAPPED: &str = r#"ulimit -c 0; ulimit -v "$0"; ulimit -t 60; exec "$@""#;

const TOO_LONG: &str = "more than 2147483647 bytes or items";
const NO_MEMORY: &str = "out of memory";

/// A capped shell at its prompt.
struct Session {
    terminal: Terminal,
    home: TempDir,
    entries: usize,
}

impl Session {
    fn start(flags: &[&str]) -> Self {
        Self::with_cap("2500000", flags)
    }

    fn with_cap(kibibytes: &str, flags: &[&str]) -> Self {
        let (home, mut command) = (tempfile::tempdir().unwrap(), CommandBuilder::new("sh"));
        command.args(["-c", CAPPED, kibibytes, common::BINARY, "--master", "local[1]", "--quiet"].iter().chain(flags));
        let mut terminal = Terminal::run(command, home.path(), &[], 200);
        terminal.wait_for_line("rhai>");
        terminal.enter("let kept = 1000", "kept");
        Self { terminal, home, entries: 0 }
    }

    fn write(&self, name: &str, contents: &str) {
        fs::write(self.home.path().join(name), contents).unwrap();
    }

    /// Loads `code` on an empty screen.
    fn load(&mut self, code: &str) {
        self.write("entry.rhai", code);
        self.terminal.press("\x0c:load entry.rhai\r");
    }

    /// Waits for `message`, and checks that the session's variables are still there.
    #[track_caller]
    fn survives(&mut self, message: &str) {
        self.terminal.wait_for_prompt_after(message);
        self.entries += 1;
        self.terminal.enter(&format!("\x0ckept + {}", self.entries), &format!("= {}", 1000 + self.entries));
        assert!(!self.terminal.text().contains(message));
    }

    #[track_caller]
    fn refuses(&mut self, code: &str, message: &str) {
        self.load(code);
        self.survives(message);
    }
}

/// Gives `check` a session, and `body` as code for the driver, for a compiled task and for an interpreted one.
fn everywhere(body: &str, check: impl Fn(&mut Session, &str)) {
    let in_task = format!("sc.parallelize([1], 1).map(|x| {{ {body} }}).count()");
    for (compile, code) in [(true, &format!("{{ {body} }}")), (true, &in_task), (false, &in_task)] {
        let mut session = Session::start(&["--driver-memory", "64m", "--conf", &format!("ferro.compile={compile}")]);
        check(&mut session, &format!("fn endless(n) {{ endless(n + 1) + 1 }}\n{code}"));
    }
}

fn refused_everywhere(body: &str, message: &str) {
    everywhere(body, |session, code| session.refuses(code, message));
}

#[test]
fn code_nests_only_so_deep() {
    let mut session = Session::start(&[]);
    let nests = [("(", ")"), ("[", "]"), ("{", "}"), ("#{a: ", "}"), ("`${", "}`"), ("|x| ", ""), ("- ", "")];
    let chains = [("", " + 1"), ("", ".abs()"), ("", " ?? 1"), ("", " ** 1"), ("if false { 0 } else { ", "}")];
    for (before, after) in nests.into_iter().chain(chains) {
        session.refuses(&format!("{}1{}", before.repeat(5000), after.repeat(5000)), "code nests at most");
    }
    session.load(&format!("{}7{}{}", "(".repeat(500), ")".repeat(500), " + 1".repeat(500)));
    session.survives("= 507");
    session.refuses(":load entry.rhai", "more than 32 deep");
}

#[test]
fn recursion_ends() {
    refused_everywhere("endless(0)", "too much recursion");
    refused_everywhere("let f = |g| g.call(g); f.call(f)", "too much recursion");
    Session::start(&[]).refuses("let f; f = |x| f.call(x); sc.range(0, 1).map(f)", "captures itself");
}

#[test]
fn records_nest_only_so_deep() {
    let (nested, message) = ("let a = []; for i in 0..600 { a = [a] }", "more than 512 levels");
    for compile in ["ferro.compile=true", "ferro.compile=false"] {
        let mut session = Session::start(&["--conf", compile]);
        session.refuses(&format!("{{ {nested} sc.parallelize([a]) }}"), message);
        session.refuses(&format!("{{ {nested} sc.range(0, 1).map(|x| a) }}"), message);
        session.refuses(&format!("sc.range(0, 1).map(|x| {{ {nested} a }}).collect()"), message);
        session.refuses(&format!("sc.range(0, 1).map(|x| {{ {nested} [x, a] }}).groupByKey().count()"), message);
    }
}

#[test]
fn impossible_sizes_are_refused() {
    for (body, message) in [
        ("[].pad(10000000000, 0)", TOO_LONG),
        ("[].pad(2000000000, 0)", NO_MEMORY),
        (r#""".pad(10000000000, 'x')"#, TOO_LONG),
        (r#""".pad(9223372036854775807, "é")"#, TOO_LONG),
        ("blob(1000000000000)", TOO_LONG),
        ("blob(1).pad(1000000000000, 0)", TOO_LONG),
        (r#"let s = "".pad(100000, 'a'); s.replace("a", "" + s)"#, TOO_LONG),
        ("(0..10000000000).reverse()", "cannot be used as an array"),
        ("to_fixed(1.0, 101)", "from 0 to 100"),
        (r#"regex("(a{1000}){1000}")"#, "size limit"),
        (r#"parse_json("".pad(200, '['))"#, "recursion limit"),
    ] {
        refused_everywhere(body, message);
    }
}

#[test]
fn text_that_doubles_is_stopped() {
    refused_everywhere(r#"let s = "ab"; loop { s += s }"#, NO_MEMORY);
}

#[test]
fn an_array_that_doubles_is_stopped() {
    refused_everywhere("let a = [1]; loop { a += a }", NO_MEMORY);
}

#[test]
fn values_that_double_in_small_parts_are_stopped() {
    refused_everywhere("let a = [blob(99999)]; for i in 0..60 { a = [a, a] } throw a", NO_MEMORY);
    refused_everywhere("let a = [blob(99999)]; for i in 0..60 { a += a }", NO_MEMORY);
}

#[test]
fn a_value_whose_parts_are_shared_cannot_hold_up_its_task() {
    let shared = r#"sc.range(0, 1).map(|x| { let a = "".pad(9999, 'x'); for i in 0..60 { a = [a, a] } print("begun" + "!"); a })"#;
    let mut session = Session::start(&[]);
    for action in ["collect()", "repartition(2).count()"] {
        session.refuses(&format!("{shared}.{action}"), NO_MEMORY);
    }
    session.load(&format!("{shared}.filter(|a| a == a).count()"));
    session.terminal.wait_for("begun!");
    session.terminal.press(CTRL_C);
    session.survives("interrupted");
}

#[test]
fn steady_growth_is_stopped_and_can_be_freed() {
    let mut session = Session::start(&[]);
    session.refuses("let piece = blob(100000); let all = []; loop { all.push(piece) }", NO_MEMORY);
    session.load("all = (); sc.range(0, 100).sum");
    session.survives("= 4950");
}

#[test]
fn ctrl_c_ends_a_wait() {
    for wait in ["sleep(1000)", "sleep(1e300)", "loop {}"] {
        everywhere(&format!(r#"print("begun" + "!"); {wait}"#), |session, code| {
            session.load(code);
            session.terminal.wait_for("begun!");
            session.terminal.press(CTRL_C);
            session.survives("interrupted");
        });
    }
}

#[test]
fn results_must_fit_the_budget() {
    let mut session = Session::start(&["--driver-memory", "16m"]);
    for action in ["collect()", "take(9999999999)", "glom().count()"] {
        session.refuses(&format!("sc.range(0, 100000000000).{action}"), "--driver-memory");
    }
    session.refuses("sc.range(0, 3000000).aggregate([], |all, n| all + [#{n: n}], |a, b| a + b)", "--driver-memory");
}

#[test]
fn what_the_budget_allows_raises_no_alarm() {
    let mut session = Session::start(&["--driver-memory", "300m"]);
    session.load("sc.range(0, 20000000, 1, 1).cache().count()");
    session.survives("= 20000000");
}

#[test]
fn many_threads_start_where_addresses_are_limited() {
    let job = "print(sc.range(0, 64000, 1, 32).map(|n| [n % 1000, n]).groupByKey().count())";
    let args = ["-c", CAPPED, "3000000", common::BINARY, "--master", "local[32]", "--quiet", "-e", job];
    assert_eq!(std::process::Command::new("sh").args(args).output().unwrap().stdout, b"1000\n");
}

#[test]
fn counts_have_their_limits() {
    let mut session = Session::start(&[]);
    for (code, message) in [
        ("sc.parallelize([1], 1000001)", "from 1 to 1000000"),
        ("sc.range(0, 2).repartition(10000000000)", "from 1 to 1000000"),
        ("let wide = sc.parallelize([1], 2000); wide.cartesian(wide).count()", "the limit is 1000000"),
        ("let r = sc.range(0, 1); for i in 0..40 { r = r.union(r) } r.count()", "the limit is 1000000"),
        ("sc.range(0, 2).histogram(1000001)", "from 1 to 1000000"),
        ("sc.range(0, 2).takeSample(true, 10000001)", "from 0 to 10000000"),
        ("sc.range(0, 2).sample(true, 1e10)", "from 0 to 1000000000"),
        (":slow 61s", "up to a minute"),
    ] {
        session.refuses(code, message);
    }
    for master in ["local[1025]", "local[1,1001]"] {
        let run = common::shell(&["--master", master]).run();
        assert!(run.status == Some(2) && run.stderr.contains("1 to 1024 threads N and 1 to 1000 attempts"), "{run:?}");
    }
}

#[test]
fn records_in_files_have_their_limits() {
    let mut session = Session::with_cap("6000000", &[]);
    fs::File::create(session.home.path().join("zeros")).unwrap().set_len(2 << 30).unwrap();
    session.write("wide.csv", &"1,".repeat(70_000));
    session.write("deep.jsonl", &"[".repeat(200));
    for (read, message) in [
        (r#"textFile("zeros")"#, "256 MiB"),
        (r#"wholeTextFiles("zeros")"#, "1024 MiB"),
        (r#"csvFile("wide.csv")"#, "65536 columns"),
        (r#"jsonFile("deep.jsonl")"#, "more than 127 levels"),
        (&format!(r#"textFile("{}")"#, "{a/b,c/d}".repeat(20)), "more than 10000 patterns"),
    ] {
        session.refuses(&format!("sc.{read}.count()"), message);
    }
}
