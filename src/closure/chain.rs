//! A run of steps, through which each record goes before the next is read.

use std::sync::atomic::Ordering;

use super::interpreted::InterpretedStep;
use crate::lang::{Interrupt, ScriptError};
use crate::value::{Arena, Value};

/// Records on their way into a [`Chain`].
#[derive(Clone, Copy)]
pub enum Batch<'a> {
    Values(&'a [Value<'a>]),
    Range { start: i64, step: i64, count: u64 },
}

pub struct Chain {
    pub(super) steps: Vec<InterpretedStep>,
    pub(super) interrupt: Interrupt,
}

impl Chain {
    /// Passes all that `input` becomes to `out`.
    pub fn push<E: From<ScriptError>>(
        &mut self,
        input: Batch,
        out: &mut dyn FnMut(&[Value]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut arena = Arena::new();
        let mut one = |record: Value| {
            if self.interrupt.load(Ordering::Relaxed) {
                return Err(ScriptError::interrupted().into());
            }
            arena.reset();
            through(&self.steps, &arena, record, out)
        };
        match input {
            Batch::Values(values) => values.iter().try_for_each(|value| one(*value)),
            Batch::Range { start, step, count } => {
                (0..count).try_for_each(|i| one(Value::int(start.wrapping_add(step.wrapping_mul(i as i64)))))
            }
        }
    }
}

fn through<'a, E: From<ScriptError>>(
    steps: &[InterpretedStep],
    arena: &'a Arena,
    mut record: Value<'a>,
    out: &mut dyn FnMut(&[Value]) -> Result<(), E>,
) -> Result<(), E> {
    for (i, step) in steps.iter().enumerate() {
        match step.apply(arena, record)? {
            [one] => record = *one,
            many => return many.iter().try_for_each(|item| through(&steps[i + 1..], &Arena::new(), *item, out)),
        }
    }
    out(&[record])
}
