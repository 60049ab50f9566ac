//! Closures and steps in the evaluator, which says what compiled code must do.

use std::cell::OnceCell;
use std::sync::Arc;

use super::checks::{arguments, blame, items, not_a_pair, not_a_verdict};
use super::{Closure, Origin, Runtime, Step, StepKind};
use crate::lang::evaluator::{Held, Operands, call_value};
use crate::lang::runtime::Program;
use crate::lang::runtime::context::Random;
use crate::lang::{Caller, ScriptError, Site, interrupt};
use crate::value::{Arena, Value};

pub(super) struct Interpreted {
    closure: Arc<Closure>,
    origin: Origin,
    pub random: Option<Random>,
    hot_after: Option<usize>,
    /// Made at the first call, which compiled code never gets to.
    program: OnceCell<Box<Program>>,
}

impl Interpreted {
    pub fn new(runtime: &Runtime, closure: &Arc<Closure>, origin: &Origin, partition: usize) -> Self {
        let (random, hot_after) = (closure.random(partition), runtime.hot_after());
        Self { closure: closure.clone(), origin: origin.clone(), random, hot_after, program: OnceCell::new() }
    }

    /// The result is counted as held, so nothing changes it unless the caller lets go of it.
    fn run<'a>(&'a self, arena: &'a Arena, args: Operands<'a>) -> Result<Value<'a>, ScriptError> {
        let (f, environment) = self.closure.revived();
        let program =
            self.program.get_or_init(|| Box::new(Program::new(environment.clone(), interrupt(), self.hot_after)));
        self.random.iter().for_each(Random::select);
        program.measure_stack();
        arena.forget_texts();
        call_value(&Caller { arena, site: Site::default(), program, depth: 0 }, f, None, args, true).map(Value::retain)
    }

    pub fn call<'a>(&'a self, arena: &'a Arena, args: &[Value<'a>]) -> Result<Value<'a>, ScriptError> {
        let result = arguments(&self.closure, &self.origin, args).and_then(|args| self.run(arena, Operands::of(args)));
        result.map_err(|error| blame(error, &self.closure, args))
    }

    /// Like `call`, where the closure may change the running value in place.
    pub fn fold<'a>(&'a self, arena: &'a Arena, running: Held<'a>, value: Value<'a>) -> Result<Value<'a>, ScriptError> {
        let args = [running.hand_over(), value];
        let result = arguments(&self.closure, &self.origin, &args).and_then(|args| self.run(arena, Operands::of(args)));
        // What may have been changed or freed since cannot be shown.
        result.map_err(|error| blame(error, &self.closure, &args[usize::from(args[0].is_counted())..]))
    }
}

pub(super) struct InterpretedStep {
    step: Step,
    closure: Option<Interpreted>,
}

impl InterpretedStep {
    pub fn new(runtime: &Runtime, step: &Step, partition: usize) -> Self {
        Self {
            step: step.clone(),
            closure: step.kind.closure().map(|f| Interpreted::new(runtime, f, &step.origin, partition)),
        }
    }

    /// The records that `record` becomes.
    pub fn apply<'a>(&'a self, arena: &'a Arena, record: Value<'a>) -> Result<&'a [Value<'a>], ScriptError> {
        let origin = &self.step.origin;
        let call = |arg: Value<'a>| self.closure.as_ref().map_or(Ok(Value::UNIT), |f| f.call(arena, &[arg]));
        let pair = || record.as_pair().ok_or_else(|| not_a_pair(record, origin));
        let one = match &self.step.kind {
            StepKind::Map(_) => call(record)?,
            StepKind::Filter(f) => {
                let verdict = call(record)?;
                let is_kept =
                    verdict.as_bool().ok_or_else(|| blame(not_a_verdict(verdict, origin, f), f, &[record]))?;
                return Ok(if is_kept { arena.slice(&[record]) } else { &[] });
            }
            StepKind::FlatMap(f) => {
                return items(arena, call(record)?, origin).map_err(|error| blame(error, f, &[record]));
            }
            StepKind::MapValues(_) => pair().and_then(|(key, value)| Ok(arena.pair(key, call(value)?)))?,
            StepKind::FlatMapValues(f) => {
                let (key, value) = pair()?;
                let values = items(arena, call(value)?, origin).map_err(|error| blame(error, f, &[value]))?;
                return Ok(arena
                    .collect(values.iter().map(|value| arena.pair(key, *value)))
                    .as_array()
                    .unwrap_or_default());
            }
            StepKind::KeyBy(_) => arena.pair(call(record)?, record),
            StepKind::Foreach(_) => return call(record).map(|_| &[][..]),
            StepKind::Keys => pair()?.0,
            StepKind::Values => pair()?.1,
            StepKind::AsKey => arena.pair(record, Value::UNIT),
            StepKind::OnePerKey => arena.pair(pair()?.0, Value::int(1)),
        };
        Ok(arena.slice(&[one]))
    }
}
