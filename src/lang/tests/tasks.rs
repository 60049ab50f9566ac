//! Closures in tasks: compiled code against the evaluator.

use std::sync::Arc;

use super::generate::Generator;
use super::{assert_none, difference, in_task, load, on_a_script_stack, seeds};
use crate::lang::closure::{Batch, Origin, Pieces, Runtime, Slots, Step, StepKind};
use crate::lang::{Closure, ScriptError};
use crate::value::{Arena, Owned, Value};

fn run_steps(runtime: &Runtime, steps: &[Step], records: &[Value]) -> Vec<String> {
    in_task(|log| {
        let mut chain = runtime.chain(steps, 0, true);
        for record in records {
            let result = chain.push::<ScriptError>(Batch::Values(&[*record]), &mut |batch| {
                batch.iter().for_each(|value| log.value(*value));
                Ok(())
            });
            result.unwrap_or_else(|error| log.error(&error));
        }
    })
}

fn run_fold(runtime: &Runtime, f: &Arc<Closure>, records: &[Value]) -> Vec<String> {
    in_task(|log| {
        let (f, mut slots) = (runtime.callable(f, &Origin::default(), 0), Slots::new());
        let (whole, keyed) = (slots.push(records[0]), slots.push(records[0]));
        for record in records {
            // A copy that is gone after the fold, as a batch would be.
            let record = Owned::new(*record);
            let result =
                slots.fold_all(&f, whole, &[record.get()]).and_then(|()| slots.fold_each(&f, &[(keyed, record.get())]));
            drop(record);
            if let Err(mut error) = result {
                error.record = None;
                return log.error(&error);
            }
            [whole, keyed].into_iter().for_each(|slot| log.value(slots.get(slot)));
        }
    })
}

/// Runs closures on records, varied by a seed, and tells what was seen.
type Run = fn(&Runtime, &[Arc<Closure>], &[Value], u64) -> Vec<String>;

/// A kind of generated script, and how to run its closures on its records.
struct Subject {
    script: fn(&mut Generator) -> String,
    run: Run,
}

const STEPS: Subject = Subject {
    script: Generator::steps,
    run: |runtime, closures, records, seed| {
        let kind = |(i, f): (usize, &Arc<Closure>)| match (i, seed % 4) {
            (0, _) => StepKind::Map(f.clone()),
            (1, 0) => StepKind::Filter(f.clone()),
            (1, 1) => StepKind::FlatMap(f.clone()),
            (1, 2) => StepKind::KeyBy(f.clone()),
            _ => StepKind::MapValues(f.clone()),
        };
        let steps: Vec<_> =
            closures.iter().enumerate().map(|part| Step { kind: kind(part), origin: Origin::default() }).collect();
        run_steps(runtime, &steps, records)
    },
};

const FOLDS: Subject =
    Subject { script: Generator::fold, run: |runtime, closures, records, _| run_fold(runtime, &closures[0], records) };

/// An array whose first piece is one item.
struct Trickle<'r>(&'r [Value<'r>]);

impl Pieces for Trickle<'_> {
    fn count(&self) -> usize {
        self.0.len()
    }

    fn first_piece(&self) -> &[Value<'_>] {
        &self.0[..1]
    }

    fn get<'a>(&'a self, position: usize, arena: &'a Arena) -> Option<Value<'a>> {
        Some(arena.copy(self.0[position]))
    }
}

const PARTITIONS: Subject = Subject {
    script: Generator::partition,
    run: |runtime, closures, records, _| {
        in_task(|log| {
            let (f, arena, pieces) =
                (runtime.callable(&closures[0], &Origin::default(), 0), Arena::new(), Trickle(records));
            let result = match f.takes_pieces(0, 1) {
                true => f.call_with_pieces(&arena, &[Value::array(pieces.first_piece())], &[&pieces]),
                false => f.call(&arena, &[Value::array(records)]),
            };
            match result {
                Ok(value) => log.value(value),
                Err(mut error) => {
                    error.record = None;
                    log.error(&error);
                }
            }
        })
    },
};

/// One script, run both ways.
struct Trial {
    compiler: Runtime,
    interpreted: Vec<String>,
    difference: Option<String>,
}

impl Subject {
    /// `None` if the parser refuses the script, as it does some ill-typed literals.
    fn trial(&self, seed: u64, choices: &[u8]) -> Option<Trial> {
        let script = (self.script)(&mut Generator::new(seed, choices));
        let (closures, records) = load(&script).ok()?;
        // Code is refined after its first record, so that the others put its guesses to the test.
        let mut compiler = Runtime::new(true);
        compiler.hot = std::time::Duration::ZERO;
        let [got, want] =
            [&compiler, &Runtime::new(false)].map(|runtime| (self.run)(runtime, &closures, records.items(), seed));
        let difference = difference(seed, &script, ("compiled", &got), ("evaluated", &want));
        Some(Trial { compiler, interpreted: want, difference })
    }
}

/// How compiled and interpreted code differ on the script that `bytes` choose, if they do.
#[cfg(fuzzing)]
pub fn fuzz(bytes: &[u8]) -> Option<String> {
    let (seed, choices) = bytes.split_first()?;
    [FOLDS, PARTITIONS, STEPS, STEPS, STEPS][usize::from(seed % 5)].trial((*seed).into(), choices)?.difference
}

/// Checks the script of each seed, and that nearly all of them were compiled.
#[cfg(test)]
fn compare(seeds: std::ops::Range<u64>, subject: &Subject) {
    let (mut all, mut compiled, mut lines, mut errors, mut failures) = (0, 0, 0, 0, Vec::new());
    for trial in seeds.filter_map(|seed| subject.trial(seed, &[])) {
        failures.extend(trial.difference);
        all += 1;
        compiled += usize::from(trial.compiler.refusals().is_empty());
        lines += trial.interpreted.len();
        errors += trial.interpreted.iter().filter(|line| line.starts_with("error")).count();
    }
    assert_none(failures);
    assert!(compiled * 100 >= all * 80, "only {compiled} of {all} scripts were compiled");
    assert!(errors > 0 && errors * 2 < lines, "{errors} of {lines} results were errors");
}

#[test]
fn steps_match_the_evaluator() {
    on_a_script_stack(|| compare(seeds(400), &STEPS));
}

#[test]
fn folds_match_the_evaluator() {
    on_a_script_stack(|| compare(seeds(150), &FOLDS));
}

#[test]
fn partitions_in_pieces_match_the_evaluator() {
    on_a_script_stack(|| compare(seeds(150), &PARTITIONS));
}

#[test]
fn code_is_freed_with_its_closure() {
    let (mut closures, runtime) = (load("capture(|x| x + 1); capture(|x| x * 2);").unwrap().0, Runtime::new(true));
    assert!(closures.iter().all(|f| runtime.why_interpreted(f).is_none()));
    for left in [2, 1, 0] {
        closures.truncate(left);
        runtime.sweep();
        assert_eq!(runtime.kernels_kept(), left);
    }
}

#[test]
fn tables_of_closures_are_compiled() {
    let script = r#"
        let rules = [#{name: "even", holds: |n| n % 2 == 0}, #{name: "big", holds: |n| n > 2}];
        let steps = #{even: |n| n / 2, big: |n| -n};
        capture(|n| { let all = []; for rule in rules { if rule.holds.call(n) { all.push(steps[rule.name].call(n)) } } all });
    "#;
    let (closures, runtime) = (load(script).unwrap().0, Runtime::new(true));
    let steps = [Step { kind: StepKind::Map(closures[0].clone()), origin: Origin::default() }];
    let shown = run_steps(&runtime, &steps, &[1, 2, 3, 4].map(Value::int));
    assert_eq!(shown, ["[]: array", "[1]: array", "[-3]: array", "[2, -4]: array"]);
    assert!(runtime.refusals().is_empty());
}

#[test]
fn a_write_into_a_range_fails_where_it_does_in_the_evaluator() {
    let (closures, records) = load("capture(|x| { x[0] = 1; x });\n[1..3, 1..=3, \"a\", blob(1), 1.5]").unwrap();
    let steps = [Step { kind: StepKind::Map(closures[0].clone()), origin: Origin::default() }];
    let [got, want] = [true, false].map(|compile| run_steps(&Runtime::new(compile), &steps, records.items()));
    assert!(want[0].starts_with("error"), "{want:?}");
    assert_eq!(got, want);
}

/// These make far more garbage than a loop or a fold keeps, and change values that others still hold.
#[test]
fn values_survive_collection() {
    let script = r#"
        capture(|n| {
            let kept = #{};
            let text = "";
            let early = [];
            for i in 0..n {
                let junk = [].pad(60, `junk ${i}`);
                let key = "k" + (i % 100);
                if key in kept { kept[key].push(junk[0]) } else { kept[key] = [junk[1]] }
                if i == 150 { early = kept.k1 }
                text += i % 10;
            }
            [kept.len(), kept.k7.len(), kept.k99[-1], early, text.len(), text.sub_string(-3)]
        });
        capture(|all, x| { let junk = [].pad(200, x); all.push([junk[0], "n" + x]); all });
    "#;
    on_a_script_stack(move || {
        let (closures, runtime) = (load(script).unwrap().0, Runtime::new(true));
        let steps = [Step { kind: StepKind::Map(closures[0].clone()), origin: Origin::default() }];
        let want = r#"[100, 500, "junk 49999", ["junk 1", "junk 101"], 50000, "789"]: array"#;
        assert_eq!(run_steps(&runtime, &steps, &[Value::int(50_000)]), [want]);

        let (f, mut slots) = (runtime.callable(&closures[1], &Origin::default(), 0), Slots::new());
        let slot = slots.push(Value::array(&[]));
        slots.fold_all(&f, slot, &(0..20_000).map(Value::int).collect::<Vec<_>>()).unwrap();
        let all = slots.get(slot).as_array().unwrap();
        assert!(all.iter().enumerate().all(|(i, item)| item.to_string() == format!(r#"[{i}, "n{i}"]"#)));
        assert_eq!(all.len(), 20_000);
        assert!(slots.bytes() < 20 << 20, "{} bytes are held", slots.bytes());
        assert!(runtime.refusals().is_empty());
    });
}
