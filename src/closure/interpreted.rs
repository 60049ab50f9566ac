//! Closures and steps in Rhai's interpreter, which says what compiled code must do.

use std::cell::OnceCell;
use std::sync::Arc;

use rhai::FnPtr;

use super::checks::{arguments, blame, items, not_a_pair, not_a_verdict};
use super::{Origin, Step, StepKind};
use crate::lang::{Chance, Closure, Machine, ScriptError, interrupt};
use crate::value::{Arena, Value};

pub(super) struct Interpreted {
    closure: Arc<Closure>,
    origin: Origin,
    chance: Option<Chance>,
    /// Made at the first call, which an empty partition never gets to.
    instance: OnceCell<Box<Result<(Machine, FnPtr), ScriptError>>>,
}

impl Interpreted {
    pub fn new(closure: &Arc<Closure>, origin: &Origin, partition: usize) -> Self {
        let chance = closure.uses_chance().then(|| Chance::new(closure.seed, partition));
        Self { closure: closure.clone(), origin: origin.clone(), chance, instance: OnceCell::new() }
    }

    pub fn chance(&self) -> Option<Chance> {
        self.chance.clone()
    }

    pub fn call<'a>(&self, arena: &'a Arena, args: &[Value]) -> Result<Value<'a>, ScriptError> {
        let call = || {
            let instance = self.instance.get_or_init(|| Box::new(self.closure.instantiate(interrupt())));
            let (machine, pointer) = instance.as_ref().as_ref().map_err(Clone::clone)?;
            let args = arguments(&self.closure, &self.origin, args)?.iter().map(|arg| arg.to_dynamic());
            self.chance.iter().for_each(Chance::select);
            Ok(arena.import(&machine.call_pointer(pointer, args.collect::<Result<_, _>>()?)?)?)
        };
        call().map_err(|error| blame(error, &self.closure, args))
    }
}

pub(super) struct InterpretedStep {
    step: Step,
    closure: Option<Interpreted>,
}

impl InterpretedStep {
    pub fn new(step: &Step, partition: usize) -> Self {
        Self { step: step.clone(), closure: step.kind.closure().map(|f| Interpreted::new(f, &step.origin, partition)) }
    }

    /// The records that `record` becomes.
    pub fn apply<'a>(&self, arena: &'a Arena, record: Value<'a>) -> Result<&'a [Value<'a>], ScriptError> {
        let origin = &self.step.origin;
        let call = |arg: Value| self.closure.as_ref().map_or(Ok(Value::UNIT), |f| f.call(arena, &[arg]));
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
