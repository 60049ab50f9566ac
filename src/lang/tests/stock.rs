//! Our language and library against Rhai's own, where the rules are the same.

use std::sync::Arc;

use rhai::{Dynamic, Engine, OptimizationLevel, Scope};

use super::generate::Generator;
use super::{Driver, Log, assert_none, difference, on_a_script_stack, seeds};
use crate::lang::library::natives;
use crate::lang::{Console, Stream};

/// What a script prints, and last whether it failed.
fn ours(script: &str) -> Vec<String> {
    let mut driver = Driver::new();
    let has_failed = driver.run(&format!("{{ {script} }}")).is_err();
    [driver.log.take(), vec![format!("failed: {has_failed}")]].concat()
}

struct Stock(Engine, Arc<Log>);

impl Stock {
    fn new() -> Self {
        let (mut engine, log) = (Engine::new(), Arc::new(Log::default()));
        let printed = log.clone();
        engine.set_max_expr_depths(0, 0).set_optimization_level(OptimizationLevel::None);
        engine.set_max_operations(100_000).set_max_string_size(1 << 16).set_max_array_size(1 << 16);
        engine.on_print(move |line| printed.print(Stream::Out, line).unwrap());
        Self(engine, log)
    }

    fn run(&self, script: &str) -> (Vec<String>, Option<String>) {
        let error = self.0.eval_with_scope::<Dynamic>(&mut Scope::new(), script).err().map(|error| error.to_string());
        ([self.1.take(), vec![format!("failed: {}", error.is_some())]].concat(), error)
    }
}

#[test]
fn programs_do_what_they_do_in_stock_rhai() {
    on_a_script_stack(|| {
        let (stock, mut finished) = (Stock::new(), 0);
        let trial = |seed| {
            let script = Generator::new(seed, &[]).stock_program().replace("return ", "throw ");
            let (want, error) = stock.run(&script);
            finished += usize::from(error.is_none());
            // Rhai locks a captured variable while a method runs on it, and we have given it limits.
            if error
                .as_ref()
                .is_some_and(|error| ["Data race", "Too many", "too large"].iter().any(|words| error.contains(words)))
            {
                return None;
            }
            let mut driver = Driver::new();
            let has_failed = driver.run(&script).is_err();
            let got = [driver.log.take(), vec![format!("failed: {has_failed}")]].concat();
            difference(seed, &script, ("ours", &got), (&format!("stock ({error:?})"), &want))
        };
        assert_none(seeds(400).filter_map(trial).collect());
        assert!(finished > 50, "only {finished} programs ran to their end");
    });
}

/// These give an array in place of an iterator, need a base, or might never come back in Rhai.
const OWN_RULES: &[&str] = &["chars", "bits", "range", "log", "pad", "sleep", "exit"];

#[test]
fn each_function_that_rhai_has_too_gives_what_it_gives_there() {
    let samples = [
        "()",
        "true",
        "0",
        "1",
        "2",
        "-1",
        "-3",
        "7",
        "16",
        "0.0",
        "2.5",
        "-2.5",
        "1e300",
        "'a'",
        "'é'",
        "' '",
        r#""""#,
        r#""a""#,
        r#"" a b ""#,
        r#""aba""#,
        r#""ß,É""#,
        r#""ΑΣ""#,
        r#""12""#,
        "[]",
        "[3, 1, 2]",
        r#"["b", "a", "a"]"#,
        "#{}",
        r#"#{"": 1}"#,
        "blob(2, 7)",
        "(1..3)",
    ];
    let samples = samples.map(|code| (code, Driver::new().run(code).unwrap().tag()));
    let (stock, mut differences) = (Stock::new(), Vec::new());
    for native in natives().filter(|native| !OWN_RULES.contains(&native.name) && !native.params.is_empty()) {
        let mut calls: Vec<Vec<&str>> = vec![Vec::new()];
        for param in native.params {
            let fitting = || samples.iter().filter(|(_, tag)| param.tag().is_none_or(|wanted| wanted == *tag));
            calls =
                calls.iter().flat_map(|args| fitting().map(move |(arg, _)| [&args[..], &[*arg]].concat())).collect();
        }
        let differs = |args: &Vec<&str>| {
            let call = format!("x.{}({})", native.name, args[1..].join(", "));
            let shown = if crate::lang::library::gives_changed_copy(native.name.into()) {
                call
            } else {
                format!("print([{call}])")
            };
            let script = format!("let x = {}; {shown}; print([x]);", args[0]);
            let (want, error) = stock.run(&script);
            error.is_none().then(|| difference(0, &script, ("ours", &ours(&script)), ("stock", &want)))?
        };
        differences.extend(calls.iter().find_map(differs));
    }
    assert_eq!(differences.join(""), "");
}
