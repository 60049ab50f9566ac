//! The language, through the binary: on the driver, in compiled tasks and in interpreted ones.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../common/mod.rs"]
mod common;

mod driver;
mod modules;

use common::{eval, shell};

/// The `fn`s that the cases use.
const FUNCTIONS: &str =
    r#"fn take(n) { "the fn" } fn double() { this * 2 } fn thrice(n) { n * 3 } fn tidy() { this.sort() }"#;

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.is_empty() && !line.starts_with("//"))
}

/// Runs every case within `wrapper`, in place of its `CODE`.
fn check_cases(wrapper: &str, compile: bool) {
    let cases: Vec<_> = lines(include_str!("cases.txt")).map(|line| line.rsplit_once(" => ").unwrap()).collect();
    let attempt = |(code, _): &(&str, &str)| {
        format!(
            "try {{ print(({}).to_debug()) }} catch (e) {{ print(`error: ${{e.message}}`) }}\n",
            wrapper.replace("CODE", code)
        )
    };
    let script = format!("{FUNCTIONS}\n{}", cases.iter().map(attempt).collect::<String>());
    let output = shell(&["--quiet", "--conf", &format!("ferro.compile={compile}"), "-e", &script]).run().ok();
    assert_eq!(output.lines().count(), cases.len(), "{output}");
    let holds = |want: &str, got: &str| match want.strip_prefix("error: ") {
        Some(words) => got.starts_with("error: ") && got.contains(words),
        None => got == want,
    };
    let wrong = cases.iter().zip(output.lines()).filter(|((_, want), got)| !holds(want, got));
    let wrong: String = wrong.map(|((code, _), got)| format!("{code}\n  gave {got}\n")).collect();
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn cases_hold_on_the_driver() {
    check_cases("{ CODE }", true);
}

#[test]
fn cases_hold_in_hot_loops() {
    check_cases("{ let found; for turn in 0..5000 { if turn == 4999 { found = { CODE } } } found }", true);
}

#[test]
fn cases_hold_in_compiled_tasks() {
    check_cases("sc.parallelize([0], 1).map(|record| { CODE }).first()", true);
}

#[test]
fn cases_hold_in_interpreted_tasks() {
    check_cases("sc.parallelize([0], 1).map(|record| { CODE }).first()", false);
}

#[test]
fn valid_rhai_keeps_its_meaning() {
    let mut stock = rhai::Engine::new();
    stock.set_max_expr_depths(0, 0);
    for program in lines(include_str!("stock.txt")) {
        let result: rhai::Dynamic = stock.eval(program).unwrap_or_else(|error| panic!("{program}\n{error}"));
        let want: String =
            stock.eval_with_scope(rhai::Scope::new().push("result", result), "result.to_string()").unwrap();
        assert_eq!(eval(program).ok().trim_end(), want, "{program}");
    }
}

#[test]
fn every_example_of_the_library_is_true() {
    let check =
        |entry: &ferro_shell::lang::Entry| format!("if !({}) {{ throw {:?} }}\n", entry.example, entry.signature);
    let script: String = ferro_shell::lang::library().iter().map(check).collect();
    assert_eq!(shell(&["--quiet", "-e", &script]).run().ok().trim(), "");
}

#[test]
fn line_breaks_end_statements_inside_blocks_too() {
    let script = "fn f(a) {\n let b = a\n [b]\n}\nlet n = 5\n  - 1\n-n\nf(n)\n  .map(|x| {\n let y = x\n (y + 1)\n })";
    assert_eq!(eval(script).ok(), "[5]\n");
}

#[test]
fn a_fn_is_seen_from_above_and_redefined_from_there_on() {
    let script = "print(f()); fn f() { 1 } fn g() { f() } let r = sc.parallelize([0]).map(|x| g()); fn f() { 2 } [g(), r.first()]";
    assert_eq!(eval(script).ok(), "1\n[2, 1]\n");
}

#[test]
fn arguments_are_evaluated_in_order_so_that_ids_are_sparks() {
    let script =
        "let p = sc.parallelize([[1, 2]]); p.keys.union(p.values).union(p.map(|x| x)).dependencies.map(|d| d.rdd.id)";
    assert_eq!(eval(script).ok(), "[3, 4]\n");
}

#[test]
fn tasks_refuse_what_cannot_work() {
    let refusals = [
        ("let total = 0; r.foreach(|x| total += x)", "a task cannot change `total`"),
        ("let seen = #{a: []}; r.foreach(|x| [x].foreach(|y| seen.a.push(y)))", "a task cannot change `seen`"),
        ("fn add(x) { this += x } let n = 0; r.foreach(|x| n.add(x))", "a task cannot change `n`"),
        ("let a = [1]; r.foreach(|x| a.for_each(|| this += 1))", "a task cannot change `a`"),
        ("let o = #{n: 0, bump: || this.n += 1}; r.foreach(|x| o.bump())", "a task cannot change `o`"),
        ("r.map(|x| { import \"tools\" as t; x }).count()", "a task cannot `import`"),
        ("r.map(|x| r.count())", "`r` cannot be used inside a task"),
        ("fn size() { sc.defaultParallelism } r.map(|x| size())", "`sc` cannot be used inside a task"),
        ("r.flatMap(|x| { let out = []; out.push(x) })", "flatMap's closure ends in `push`"),
        ("r.filter(|x| x % 2).count()", "filter's closure must give true or false, not 1 (i64)"),
        ("let n = sc.longAccumulator(); r.map(|x| n.value).count()", "a task can only `add`"),
    ];
    for (code, words) in refusals {
        let error = eval(&format!("let r = sc.parallelize([1]); {code}")).failed();
        assert!(error.contains(words), "{code}\n{error}");
    }
}

#[test]
fn a_closure_changes_only_its_own_copy_of_a_record() {
    let script = "let r = sc.parallelize([#{a: [1]}], 1).cache(); [r.map(|m| { m.a.push(2); m }).first(), r.first()]";
    assert_eq!(eval(script).ok(), "[#{\"a\": [1, 2]}, #{\"a\": [1]}]\n");
}

#[test]
fn a_recomputed_partition_draws_the_same_numbers() {
    let script = "let r = sc.parallelize(1 to 6, 2).map(|x| rand()); assert_eq(r.collect(), r.collect()); [r.distinct().count(), r.sum()]";
    let run = |compile: &str| shell(&["--conf", "ferro.seed=3", "--conf", compile, "-e", script]).run().ok();
    assert!(run("ferro.compile=true").starts_with("[6, "));
    assert_eq!(run("ferro.compile=true"), run("ferro.compile=false"));
}

#[test]
fn a_range_in_a_record_is_stored_as_an_array() {
    let script = "sc.parallelize([1 to 2, 3..3]).map(|r| [r.len(), 0..2]).groupByKey(1).collect()";
    assert_eq!(eval(script).ok(), "[[2, [[0, 1]]], [0, [[0, 1]]]]\n");
}

#[test]
fn folds_keep_what_they_take_from_a_record() {
    let pairs = "sc.range(0, 3000, 1, 2).map(|i| [i % 2, #{n: 1, names: [`n${i}`], last: `n${i}`}])";
    let fold = "|a, b| #{n: a.n + b.n, names: (a.names + b.names).take(2), last: b.last}";
    let totals = eval(&format!("{pairs}.reduceByKey({fold}, 1).values.map(|t| t.values()).collect()")).ok();
    assert_eq!(totals, "[[1500, [\"n0\", \"n2\"], \"n2998\"], [1500, [\"n1\", \"n3\"], \"n2999\"]]\n");
}
