//! A run of steps, through which each record goes before the next is read.

#![allow(unsafe_code, reason = "calls kernels")]

use std::sync::atomic::Ordering;
use std::time::Instant;

use super::interpreted::InterpretedStep;
use super::{Runtime, Step};
use crate::lang::compiler::{Instance, Purpose};
use crate::lang::{Interrupt, ScriptError, interrupt};
use crate::value::{Arena, Value};

/// The most records that are handed on at once. What they point to then still fits the processor's cache.
const BATCH: usize = 256;
/// The most steps in one kernel, which bounds the time that compiling takes.
const MAX_FUSED: usize = 16;

/// Records on their way into a [`Chain`].
#[derive(Clone, Copy)]
pub enum Batch<'a> {
    Values(&'a [Value<'a>]),
    Range { start: i64, step: i64, count: u64 },
}

impl<'a> Batch<'a> {
    /// The same records, in batches of at most `size`.
    fn pieces(self, size: usize) -> impl Iterator<Item = Self> {
        let len = match self {
            Self::Values(values) => values.len() as u64,
            Self::Range { count, .. } => count,
        };
        (0..len).step_by(size).map(move |at| match (self, (len - at).min(size as u64)) {
            (Self::Values(values), count) => Self::Values(&values[at as usize..][..count as usize]),
            (Self::Range { start, step, .. }, count) => {
                Self::Range { start: start.wrapping_add(step.wrapping_mul(at as i64)), step, count }
            }
        })
    }

    fn first(self) -> Value<'a> {
        match self {
            Self::Values(values) => values.first().copied().unwrap_or(Value::UNIT),
            Self::Range { start, .. } => Value::int(start),
        }
    }
}

type Out<'o, E> = &'o mut dyn FnMut(&[Value]) -> Result<(), E>;

/// Some of a chain's steps, in one kernel.
struct Fused {
    steps: Vec<Step>,
    instance: Instance,
    arena: Arena,
    waiting: Vec<Value<'static>>,
}

enum Segment {
    Compiled(Box<Fused>),
    Interpreted(Vec<InterpretedStep>),
}

pub struct Chain {
    runtime: Runtime,
    steps: Vec<Step>,
    partition: usize,
    batch: usize,
    interrupt: Interrupt,
    /// Made for the first input, along with whether that was a range.
    plan: Option<(bool, Vec<Segment>)>,
}

impl Chain {
    pub(super) fn new(runtime: Runtime, steps: &[Step], partition: usize, one_by_one: bool) -> Self {
        let batch = if one_by_one { 1 } else { BATCH };
        Self { runtime, steps: steps.to_vec(), partition, batch, interrupt: interrupt(), plan: None }
    }

    /// Fuses as many steps at a time as will compile, and leaves those that will not to the evaluator.
    fn segments(&self, from_range: bool) -> Vec<Segment> {
        let (mut segments, mut rest, mut fused) = (Vec::new(), self.steps.as_slice(), MAX_FUSED);
        while let [first, others @ ..] = rest {
            let steps = &rest[..rest.len().min(fused)];
            let purpose = Purpose::Steps { steps, from_range: from_range && segments.is_empty() };
            match self.runtime.instance(purpose, steps.iter().map(|step| &step.origin), self.partition) {
                Ok(instance) => {
                    let fused_steps = Fused {
                        steps: steps.to_vec(),
                        instance,
                        arena: Arena::new(),
                        waiting: vec![Value::UNIT; self.batch],
                    };
                    segments.push(Segment::Compiled(Box::new(fused_steps)));
                    (rest, fused) = (&rest[steps.len()..], MAX_FUSED);
                }
                Err(refusal) if refusal.part > 0 => fused = refusal.part,
                Err(_) => {
                    let step = InterpretedStep::new(&self.runtime, first, self.partition);
                    match segments.last_mut() {
                        Some(Segment::Interpreted(steps)) => steps.push(step),
                        _ => segments.push(Segment::Interpreted(vec![step])),
                    }
                    (rest, fused) = (others, MAX_FUSED);
                }
            }
        }
        segments
    }

    /// Passes all that `input` becomes to `out`.
    pub fn push<E: From<ScriptError>>(&mut self, input: Batch, out: Out<E>) -> Result<(), E> {
        if input.pieces(1).next().is_none() {
            return Ok(());
        }
        let from_range = matches!(input, Batch::Range { .. });
        if self.plan.as_ref().is_none_or(|(planned, _)| *planned != from_range) {
            self.plan = Some((from_range, self.segments(from_range)));
        }
        let segments = self.plan.as_mut().map_or(&mut [][..], |(_, segments)| segments);
        through_segments(&self.runtime, segments, input, &self.interrupt, out)
    }
}

impl Fused {
    fn push<E: From<ScriptError>>(&mut self, runtime: &Runtime, input: Batch, out: Out<E>) -> Result<(), E> {
        let (started, mut stopped) = (self.instance.observing().map(|_| Instant::now()), None);
        self.arena.reset();
        let mut sink = |records: &[Value]| out(records).map_err(|error| stopped = Some(error)).is_ok();
        // SAFETY: the kernel is for steps. A chain plans again when its input changes kind, and only its first segment gets ranges.
        let result = unsafe { self.instance.push(&self.arena, input, &mut self.waiting, &mut sink) };
        if let Some(started) = started.filter(|_| result.is_ok()) {
            let purpose = Purpose::Steps { steps: &self.steps, from_range: matches!(input, Batch::Range { .. }) };
            // SAFETY: that is what the instance was made for.
            unsafe { runtime.warm(&mut self.instance, purpose, started.elapsed()) };
        }
        stopped.map_or_else(|| Ok(result?), Err)
    }
}

fn through_segments<E: From<ScriptError>>(
    runtime: &Runtime,
    segments: &mut [Segment],
    input: Batch,
    interrupt: &Interrupt,
    out: Out<E>,
) -> Result<(), E> {
    let Some((segment, rest)) = segments.split_first_mut() else {
        return match input {
            Batch::Values(values) => out(values),
            Batch::Range { .. } => input.pieces(1).try_for_each(|one| out(&[one.first()])),
        };
    };
    let mut next = |records: &[Value]| through_segments(runtime, rest, Batch::Values(records), interrupt, out);
    match segment {
        Segment::Compiled(fused) => input.pieces(BATCH).try_for_each(|piece| fused.push(runtime, piece, &mut next)),
        Segment::Interpreted(steps) => input.pieces(1).try_for_each(|one| {
            if interrupt.load(Ordering::Relaxed) {
                return Err(ScriptError::interrupted().into());
            }
            through_steps(steps, &Arena::new(), one.first(), &mut next)
        }),
    }
}

fn through_steps<'a, E: From<ScriptError>>(
    steps: &'a [InterpretedStep],
    arena: &'a Arena,
    mut record: Value<'a>,
    out: Out<E>,
) -> Result<(), E> {
    for (i, step) in steps.iter().enumerate() {
        match step.apply(arena, record)? {
            [one] => record = *one,
            many => return many.iter().try_for_each(|item| through_steps(&steps[i + 1..], &Arena::new(), *item, out)),
        }
    }
    out(&[record])
}
