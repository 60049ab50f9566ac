//! Functions on ranges. Any other function that takes an array takes a range too: see `runtime/dispatch.rs`.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Type::{self, Any, Bool, Float, Int, Range};
use super::{Argument, Native, count, gives, truth, window};
use crate::lang::{ErrorKind, ScriptError};
use crate::value::{IntRange, Object, RangeKind, Value, View, exact_int};

pub const ALL: &[Native] = &[
    gives("range", &[Int, Int], Range, |arena, a| Ok(arena.range(IntRange::new(a[0].whole(), a[1].whole(), false)))),
    gives("range", &[Int, Int, Int], Range, |arena, a| {
        Ok(arena.range(stepped(a[0].whole(), a[1].whole(), a[2].whole())?))
    }),
    gives("range", &[Range, Int], Range, |arena, a| {
        Ok(arena.range(stepped(of(a[0]).start, of(a[0]).end, a[1].whole())?))
    }),
    gives("range", &[Float, Float, Float], Type::FloatRange, |arena, a| {
        let [start, end, step] = [0, 1, 2].map(|at| a[at].number());
        if start + step == start { Err(no_step()) } else { Ok(arena.object(FloatRange { start, end, step })) }
    }),
    gives("len", &[Range], Int, |_, a| count(of(a[0]).len().min(i64::MAX as usize))).property(),
    gives("is_empty", &[Range], Bool, |_, a| truth(of(a[0]).is_empty())).property(),
    gives("start", &[Range], Int, |_, a| Ok(Value::int(of(a[0]).start))).property(),
    gives("end", &[Range], Int, |_, a| Ok(Value::int(of(a[0]).end))).property(),
    gives("is_inclusive", &[Range], Bool, |_, a| truth(of(a[0]).kind == RangeKind::Inclusive)).property(),
    gives("is_exclusive", &[Range], Bool, |_, a| truth(of(a[0]).kind != RangeKind::Inclusive)).property(),
    gives("contains", &[Range, Any], Bool, |_, a| {
        let number = if let View::Float(x) = a[1].view() { exact_int(x) } else { a[1].as_int() };
        truth(number.is_some_and(|n| of(a[0]).contains(n)))
    }),
    gives("__positions", &[Type::Array, Int], Range, |arena, a| {
        let positions = window(a[0].items().len(), a[1].whole(), i64::MAX);
        Ok(arena.range(IntRange::new(positions.start as i64, positions.end as i64, false)))
    }),
];

fn of(range: Value) -> IntRange {
    range.as_range().unwrap_or(IntRange::new(0, 0, false))
}

fn no_step() -> ScriptError {
    ScriptError::of(ErrorKind::Arithmetic, "step value cannot be zero")
}

fn stepped(start: i64, end: i64, step: i64) -> Result<IntRange, ScriptError> {
    if step == 0 { Err(no_step()) } else { Ok(IntRange { start, end, step, kind: RangeKind::Stepped }) }
}

/// `range(start, end, step)` of floats. As in Rhai, each number is the last plus the step.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct FloatRange {
    start: f64,
    end: f64,
    step: f64,
}

impl FloatRange {
    pub fn estimated_len(&self) -> usize {
        ((self.end - self.start) / self.step) as usize
    }

    /// `cursor` starts at 0, and holds the bits in which the next number differs from the first.
    pub fn next(&self, cursor: &mut usize) -> Option<f64> {
        let x = f64::from_bits(*cursor as u64 ^ self.start.to_bits());
        *cursor = ((x + self.step).to_bits() ^ self.start.to_bits()) as usize;
        (x + self.step != x && if self.step > 0.0 { x < self.end } else { x > self.end }).then_some(x)
    }
}

impl Object for FloatRange {
    fn type_name(&self) -> &'static str {
        "range"
    }

    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "range({:?}, {:?}, {:?})", self.start, self.end, self.step)
    }

    fn equals(&self, other: &dyn Object) -> bool {
        other.downcast() == Some(self)
    }
}
