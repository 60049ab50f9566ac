//! A saved session gives the same results when replayed or run.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::common::shell;
use crate::modes::folder;

const START: &str = "let n = 1\nlet xs = [3, 1, 2]\nlet r = sc.parallelize(xs, 2)\nfn f(x) { x }\n10\n";

/// Entries that can follow one another in any order. `N` stands for a small number.
const ENTRIES: &[&str] = &[
    "n + N",
    "n += N",
    "let n = f(n) % 97;",
    "res0 + N",
    "res0 = N",
    "let res7 = N",
    "xs.push(N)",
    "xs.sort()",
    "xs.push(N); xs.pop()",
    "xs;\n.len()",
    "[n, N]\n  // a chain\n  .map(|x| x + 1)\n  .sum()",
    "let ys = xs + [N];\n.len();\n.to_string()",
    "-N",
    "(n)",
    "fn f(x) { x + N }",
    "if n > N { \"big\" }\nelse { \"small\" }",
    "try { throw N } catch (e) { e }",
    "switch n { 1 => \"one\", _ => () }",
    "{ let hidden = N; hidden * 2 }",
    "for i in 0..N { n += i } // a loop",
    "`line\n:quit ${n}`",
    "println(`n is ${n}`) /* and\n more */",
    "//:reset\nN",
    "r = r.map(|x| f(x) + n)",
    "r.map(|x| [x % 2, N]).reduceByKey(|a, b| a + b);\n.collect",
    "r.sum",
    ":type xs.push(N)",
    ":time xs.len() + N",
    ":load part.rhai",
    ":jobs",
];

/// The echoes and prints, without call sites.
fn results(transcript: &str) -> Vec<&str> {
    let result = regex::Regex::new(r"^(\w+: \w+ = |n is )").unwrap();
    transcript
        .lines()
        .filter(|line| result.is_match(line))
        .map(|line| line.rsplit_once(" at ").map_or(line, |(value, _)| value))
        .collect()
}

proptest! {
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_saved_session_gives_the_same_results(entries in prop::collection::vec((prop::sample::select(ENTRIES), 0..9u8), 5..30)) {
        let dir = folder(&[("part.rhai", "f(n)\nlet n = n + 1\nfn f(x) { x * 2 }")]);
        let run = |args: &[&str], input: &str| shell(&[&["--master", "local[2]"], args].concat()).dir(&dir).stdin(input).run().ok();
        let lines: String = entries.iter().map(|(entry, n)| format!("{entry}\n").replace('N', &n.to_string())).collect();
        let session = run(&[], &format!("{START}{lines}println(`n is ${{[n, xs, res0, r.collect()]}}`)\n:save s.rhai"));
        let typed = results(&session);
        prop_assert!(typed.len() > 5);

        let replay = run(&["--replay", "s.rhai"], "");
        prop_assert_eq!(&results(&replay), &typed);
        let script = run(&["s.rhai"], "");
        let prints: Vec<&str> = typed.into_iter().filter(|line| line.starts_with("n is ")).collect();
        prop_assert_eq!(results(&script), prints);
    }
}

#[test]
fn a_save_never_drops_what_an_earlier_one_wrote() {
    for after in ["", "let b = 2\n"] {
        let dir = folder(&[]);
        let session = format!("let a = 1\n:save s.rhai\na += 1\n:replay\n:save s.rhai\n:reset\n{after}:save s.rhai\n");
        assert!(shell(&[]).dir(&dir).stdin(session).run().failed().contains(":save -f s.rhai"));
        assert_eq!(std::fs::read_to_string(dir.path().join("s.rhai")).unwrap(), "let a = 1;\na += 1;\n");
    }
}
