//! Code on the driver: the evaluator against hot code, and against a task.

use super::generate::Generator;
use super::{Driver, assert_none, difference, in_task, load, on_a_script_stack, seeds};
use crate::lang::closure::{Origin, Runtime};
use crate::lang::{ScriptError, split};
use crate::value::Arena;

/// `hot_after` is the number of turns or calls after which code is compiled, if it ever is.
fn driver(hot_after: Option<usize>) -> Driver {
    let mut driver = Driver::new();
    hot_after.into_iter().for_each(|turns| driver.session.compile_after(turns));
    driver
}

/// Runs each statement, and shows all the variables after it. As in a script, a failure may be final.
fn run_program(script: &str, hot_after: Option<usize>, is_failure_final: bool) -> Vec<String> {
    let Driver { mut session, sources, log, .. } = driver(hot_after);
    let source = sources.add("test", 1, script);
    session.is_failure_final = is_failure_final;
    for span in split(script).spans {
        if let Err(error) = session.eval(source, span) {
            log.error(&error);
            if is_failure_final {
                break;
            }
        }
        session.variables().iter().filter(|(name, _)| name.ends_with('1')).for_each(|(_, value)| log.value(*value));
    }
    log.take()
}

#[test]
fn hot_loops_leave_variables_as_the_evaluator_does() {
    let trial = |seed| {
        let (script, is_final) = (Generator::new(seed, &[]).program(), seed % 3 == 0);
        let mut want = run_program(&script, None, false);
        if let Some(failed) = want.iter().position(|line| is_final && line.starts_with("error")) {
            want.truncate(failed + 1);
        }
        let got = run_program(&script, Some(1 + seed as usize % 2), is_final);
        difference(seed, &script, ("hot", &got), ("evaluated", &want))
    };
    on_a_script_stack(move || assert_none(seeds(150).filter_map(trial).collect()));
}

fn without_record(mut error: ScriptError) -> ScriptError {
    error.record = None;
    error
}

#[test]
fn a_closure_does_on_the_driver_what_it_does_in_a_task() {
    let trial = |seed| {
        let script = Generator::new(seed, &[]).function();
        let (closures, records) = load(&script).ok()?;
        let want = in_task(|log| {
            let f = Runtime::new(seed % 2 == 0).callable(&closures[0], &Origin::default(), 0);
            for record in records.items() {
                let shown = f.call(&Arena::new(), &[*record]).map(|value| log.value(value));
                shown.unwrap_or_else(|error| log.error(&without_record(error)));
            }
        });
        [None, Some(1)].into_iter().find_map(|hot_after| {
            let mut driver = driver(hot_after);
            let log = driver.log.clone();
            driver.run(&script).unwrap();
            for at in 0..records.items().len() {
                driver
                    .run(&format!("f.call(records[{at}])"))
                    .map_or_else(|error| log.error(&error), |value| log.value(value));
            }
            difference(seed, &script, (&format!("driver, hot after {hot_after:?}"), &log.take()), ("task", &want))
        })
    };
    on_a_script_stack(move || assert_none(seeds(150).filter_map(trial).collect()));
}
