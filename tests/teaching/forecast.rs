//! `:explain` says what the next job then does, whatever was cached, run or lost before.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use regex::Regex;

use crate::common::shell;

/// Statements that add to the array `rdds`, or act on it. `A` and `B` are two of its RDDs, and `N` is from 1 to 4.
const MOVES: &[&str] = &[
    "rdds.push(A.map(|k, v| [(k + 1) % 5, v]))",
    "rdds.push(A.mapValues(|v| v % 7))",
    "rdds.push(A.filter(|k, v| k != N))",
    "rdds.push(A.reduceByKey(|a, b| a + b, N))",
    "rdds.push(A.groupByKey(N).mapValues(|vs| vs.len()))",
    "rdds.push(A.partitionBy(N))",
    "rdds.push(A.repartition(N))",
    "rdds.push(A.coalesce(N))",
    "rdds.push(A.distinct(N))",
    "rdds.push(A.sortByKey(true, N))",
    "rdds.push(A.union(B))",
    "rdds.push(A.union(sc.emptyRDD()))",
    "rdds.push(A.cogroup(B, N).mapValues(|sides| sides[0].len()))",
    "rdds.push(A.subtractByKey(B, N))",
    "A.cache()",
    "A.cache().count()",
    "A.unpersist()",
    "A.take(N)",
    "A.count()",
    "try { A.loseCache() } catch { }",
    "try { A.loseCache(N - 1) } catch { }",
    "try { sc.loseShuffle(S) } catch { }",
    "try { sc.loseShuffle(S, N - 1) } catch { }",
];

const PRELUDE: &str = r#"
let rdds = [sc.parallelize(0..12, 3).map(|n| [n % 5, n]), sc.parallelize([[1, 1], [2, 2]], 2)]
fn recorded() { for s in sc.jobs()[-1].stages { print(`recorded ${s.id} ${s.status} ${s.tasks}`) } }
"#;

fn program(moves: &[(usize, usize, usize, usize, bool)]) -> String {
    let placeholder = Regex::new(r"\b[ABNS]\b").unwrap();
    let mut program = PRELUDE.to_owned();
    for (kind, a, b, n, checked) in moves {
        // Counting from the end makes deep lineages likely.
        let recent = |back: &usize| format!("rdds[-1 - {back} % rdds.len()]");
        program += &placeholder.replace_all(MOVES[*kind], |found: &regex::Captures| match &found[0] {
            "A" => recent(a),
            "B" => recent(b),
            "N" => n.to_string(),
            _ => b.to_string(),
        });
        program += "\n";
        if *checked {
            program += &format!("print(\"check\")\n:explain {0}\n{0}.count()\nrecorded()\n", recent(&(a / 2)));
            // Whatever shape the graph has, it can be drawn.
            program += ":dag job\n:dag job > last.svg\n";
        }
    }
    program
}

proptest! {
    #![proptest_config(Config { cases: 40, rng_seed: RngSeed::Fixed(6), failure_persistence: None, max_shrink_iters: 100, ..Config::default() })]

    #[test]
    fn the_forecast_is_what_the_job_records(
        moves in prop::collection::vec((0..MOVES.len(), 0..4usize, 0..6usize, 1..5usize, prop::bool::weighted(0.4)), 20..36)
    ) {
        let program = program(&moves);
        let folder = tempfile::tempdir().unwrap();
        let stdout = shell(&["--master", "local[2]"]).dir(folder.path()).stdin(program.as_str()).run().ok();
        let forecast_line = Regex::new(r"(?m)^Stage (\d+) would (?:be skipped|run (\d+))").unwrap();
        let checks: Vec<&str> = stdout.split("check\n").skip(1).collect();
        prop_assert_eq!(checks.len(), moves.iter().filter(|step| step.4).count());
        for check in checks {
            let mut forecast: Vec<String> = forecast_line
                .captures_iter(check)
                .map(|line| match line.get(2) {
                    Some(tasks) => format!("recorded {} ran {}", &line[1], tasks.as_str()),
                    None => format!("recorded {} skipped 0", &line[1]),
                })
                .collect();
            let mut recorded: Vec<&str> = check.lines().filter(|line| line.starts_with("recorded ")).collect();
            forecast.sort();
            recorded.sort_unstable();
            prop_assert!(!recorded.is_empty());
            prop_assert_eq!(forecast, recorded, "{}\n{}", program, check);
        }
    }
}
