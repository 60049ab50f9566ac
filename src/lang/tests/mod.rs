//! Generated programs, which must give the same values, errors and prints however they are run.
#![cfg_attr(not(test), allow(unused))]
#![allow(clippy::unwrap_used, clippy::expect_used)]

#[cfg(test)]
mod driver;
mod generate;
#[cfg(test)]
mod stock;
mod tasks;

use std::sync::Arc;

use parking_lot::Mutex;

use super::library::Outcome;
use super::{
    Caller, Closure, Console, Host, STACK_BYTES, ScriptError, Session, Sources, Stream, TaskInfo, TaskScope, split,
};
use crate::value::{Owned, Value};
#[cfg(fuzzing)]
pub use tasks::fuzz;

/// Everything that anyone could see, in order.
#[derive(Default)]
struct Log(Mutex<Vec<String>>);

impl Console for Log {
    fn print(&self, _: Stream, line: &str) -> std::io::Result<()> {
        self.0.lock().push(format!("print {line}"));
        Ok(())
    }
}

impl Log {
    fn take(&self) -> Vec<String> {
        std::mem::take(&mut *self.0.lock())
    }

    fn value(&self, value: Value) {
        self.0.lock().push(format!("{value:?}: {}", value.type_name()));
    }

    fn error(&self, error: &ScriptError) {
        self.0.lock().push(format!("error {:?} at {:?} for {:?}", error.message, error.site, error.record));
    }
}

/// Keeps the closures that a script passes to `capture`.
#[derive(Clone, Default)]
struct Captures(Arc<Mutex<Vec<Arc<Closure>>>>);

impl Host for Captures {
    fn call<'a>(&self, caller: &Caller<'a>, name: &str, args: &[Value<'a>], _: bool) -> Option<Outcome<'a>> {
        let ("capture", [f]) = (name, args) else { return None };
        Some(Closure::capture(caller, *f)?.map(|f| self.0.lock().push(f)).map(|()| Value::UNIT))
    }
}

/// A session, with what it has printed and captured.
struct Driver {
    session: Session,
    sources: Sources,
    log: Arc<Log>,
    captures: Captures,
}

impl Driver {
    /// It compiles nothing, unless it is told to.
    fn new() -> Self {
        let (sources, log, captures): (Sources, Arc<Log>, Captures) = Default::default();
        let mut session = Session::new(log.clone(), Arc::default(), 7, sources.clone(), false);
        session.add_host(captures.clone());
        Self { session, sources, log, captures }
    }

    /// Gives the value of the last statement.
    fn run(&mut self, script: &str) -> Outcome<'_> {
        let source = self.sources.add("test", 1, script);
        split(script).spans.into_iter().try_for_each(|span| self.session.eval(source, span).map(drop))?;
        Ok(self.session.result())
    }
}

/// Runs a script, and gives the closures that it passed to `capture` and the value of its last statement.
fn load(script: &str) -> Result<(Vec<Arc<Closure>>, Owned), ScriptError> {
    let mut driver = Driver::new();
    let last = Owned::new(driver.run(script)?);
    Ok((std::mem::take(&mut *driver.captures.0.lock()), last))
}

/// Where two named runs of a script first differ.
fn difference(seed: u64, script: &str, (a, got): (&str, &[String]), (b, want): (&str, &[String])) -> Option<String> {
    let at = (0..got.len().max(want.len())).find(|at| got.get(*at) != want.get(*at))?;
    let own =
        script.split_once("fn failing").and_then(|(_, rest)| rest.split_once('\n')).map_or(script, |(_, own)| own);
    Some(format!("seed {seed}, line {at}\n{own}\n{a}: {:?}\n{b}: {:?}\n", got.get(at), want.get(at)))
}

fn assert_none(mut differences: Vec<String>) {
    differences.sort_by_key(String::len);
    let (count, shortest) = (differences.len(), differences[..differences.len().min(3)].join("\n"));
    assert!(count == 0, "{count} differ; the shortest:\n{shortest}");
}

fn in_task(work: impl FnOnce(&Log)) -> Vec<String> {
    let log = Arc::new(Log::default());
    let scope = TaskScope::enter(TaskInfo { stage: 0, partition: 0, attempt: 0 }, log.clone(), Arc::default());
    work(&log);
    drop(scope);
    log.take()
}

fn on_a_script_stack(work: impl FnOnce() + Send + 'static) {
    if let Err(panic) = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work).unwrap().join() {
        std::panic::resume_unwind(panic);
    }
}

/// `FERRO_SEEDS=from..to` tries others.
fn seeds(usual: u64) -> std::ops::Range<u64> {
    let chosen = std::env::var("FERRO_SEEDS").ok().and_then(|range| {
        let (from, to) = range.split_once("..")?;
        Some(from.parse().ok()?..to.parse().ok()?)
    });
    chosen.unwrap_or(0..usual)
}
