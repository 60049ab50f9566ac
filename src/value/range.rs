//! Ranges of ints as values.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Arena, Tag, Value, View};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IntRange {
    pub start: i64,
    pub end: i64,
    /// Never 0, and 1 unless the kind is `Stepped`.
    pub step: i64,
    pub kind: RangeKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum RangeKind {
    /// `start..end`
    Exclusive,
    /// `start..=end`
    Inclusive,
    /// `range(start, end, step)`, which stops before `end`.
    Stepped,
}

impl IntRange {
    pub fn new(start: i64, end: i64, inclusive: bool) -> Self {
        Self { start, end, step: 1, kind: if inclusive { RangeKind::Inclusive } else { RangeKind::Exclusive } }
    }

    /// How many numbers it has.
    #[inline]
    pub fn len(self) -> usize {
        let is_inclusive = self.kind == RangeKind::Inclusive;
        match self.start.abs_diff(self.end) {
            _ if if self.step > 0 { self.start > self.end } else { self.start < self.end } => 0,
            span if self.step == 1 => span.saturating_add(is_inclusive.into()) as usize,
            span => span.div_ceil(self.step.unsigned_abs()) as usize,
        }
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The number at `position`, which must be less than the length.
    #[inline]
    pub fn at(self, position: usize) -> i64 {
        self.start.wrapping_add(self.step.wrapping_mul(position as i64))
    }

    pub fn contains(self, n: i64) -> bool {
        let (offset, step) = (i128::from(n) - i128::from(self.start), i128::from(self.step));
        offset % step == 0 && (0..self.len() as i128).contains(&(offset / step))
    }

    pub fn iter(self) -> impl ExactSizeIterator<Item = i64> {
        (0..self.len()).map(move |position| self.at(position))
    }
}

impl fmt::Display for IntRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { start, end, step, kind } = self;
        match kind {
            RangeKind::Exclusive => write!(f, "{start}..{end}"),
            RangeKind::Inclusive => write!(f, "{start}..={end}"),
            RangeKind::Stepped => write!(f, "range({start}, {end}, {step})"),
        }
    }
}

impl Arena {
    pub fn range(&self, range: IntRange) -> Value<'_> {
        Value::pointing(Tag::Range, self.slice(&[range]).as_ptr(), 0)
    }
}

impl Value<'_> {
    #[inline]
    pub fn as_range(self) -> Option<IntRange> {
        if let View::Range(range) = self.view() { Some(*range) } else { None }
    }
}
