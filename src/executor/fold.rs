//! Folding values into running totals, by a closure or by a built-in rule.

use std::cmp::Ordering;

use super::statistics::number;
use super::stream::{failure, unsortable};
use crate::lang::ScriptError;
use crate::lang::closure::{Callable, Origin, Runtime, Slots};
use crate::rdd::Merge;
use crate::value::{Owned, Value};

/// A [`Merge`] that is ready to run.
pub struct Merger<'m> {
    rule: Rule,
    origin: &'m Origin,
}

enum Rule {
    Call(Box<Callable>),
    Sum,
    /// Keeps a value that compares like this to the one so far.
    Best(Ordering),
    First,
}

impl<'m> Merger<'m> {
    pub fn new(runtime: &Runtime, merge: &Merge, origin: &'m Origin, partition: usize) -> Self {
        let rule = match merge {
            Merge::Call(f) => Rule::Call(Box::new(runtime.callable(f, origin, partition))),
            Merge::Sum => Rule::Sum,
            Merge::Min => Rule::Best(Ordering::Less),
            Merge::Max => Rule::Best(Ordering::Greater),
            Merge::First => Rule::First,
        };
        Self { rule, origin }
    }

    /// Folds each value into its slot, in order.
    pub fn fold_each(&self, slots: &mut Slots, work: &[(u32, Value)]) -> Result<(), ScriptError> {
        match &self.rule {
            Rule::Call(f) => slots.fold_each(f, work),
            Rule::First => Ok(()),
            rule => work.iter().try_for_each(|(slot, value)| match rule {
                Rule::Sum if slots.add_int(*slot, *value) => Ok(()),
                _ => self.fold_all(slots, *slot, std::slice::from_ref(value)),
            }),
        }
    }

    #[inline]
    fn fold_all(&self, slots: &mut Slots, slot: u32, values: &[Value]) -> Result<(), ScriptError> {
        match &self.rule {
            Rule::Call(f) => slots.fold_all(f, slot, values)?,
            Rule::Sum => slots.set(slot, self.sum(slots.get(slot), values)?),
            Rule::Best(wanted) => {
                let (mut best, mut winner) = (slots.get(slot), None);
                for (position, value) in values.iter().enumerate() {
                    if value.compare(best).map_err(|error| unsortable(self.origin, error))? == *wanted {
                        (best, winner) = (*value, Some(position));
                    }
                }
                if let Some(position) = winner {
                    slots.set(slot, values[position]);
                }
            }
            Rule::First => {}
        }
        Ok(())
    }

    /// Adds ints exactly until a float is met, and floats from then on.
    #[inline]
    fn sum(&self, start: Value, mut values: &[Value]) -> Result<Value<'static>, ScriptError> {
        let mut total = number(start, self.origin)?;
        if let Some(mut exact) = start.as_int() {
            while let [first, rest @ ..] = values
                && let Some(n) = first.as_int()
            {
                exact = exact.checked_add(n).ok_or_else(|| self.overflow(exact, n))?;
                values = rest;
            }
            if values.is_empty() {
                return Ok(Value::int(exact));
            }
            total = exact as f64;
        }
        for value in values {
            total += number(*value, self.origin)?;
        }
        Ok(Value::float(total))
    }

    #[cold]
    fn overflow(&self, total: i64, n: i64) -> ScriptError {
        failure(self.origin, format_args!("overflows a 64-bit int at {total} + {n}"))
            .help("add them as floats: `map(|x| x.to_float())` first")
    }
}

/// One running total.
pub struct Total<'m> {
    merger: Merger<'m>,
    slots: Slots,
}

impl<'m> Total<'m> {
    pub fn new(merger: Merger<'m>) -> Self {
        Self { merger, slots: Slots::new() }
    }

    /// Folds in `values`. The first value ever added is the start.
    pub fn add(&mut self, mut values: &[Value]) -> Result<(), ScriptError> {
        if self.slots.is_empty() {
            let Some(first) = values.split_off_first() else { return Ok(()) };
            self.slots.push(*first);
        }
        self.merger.fold_all(&mut self.slots, 0, values)
    }

    pub fn bytes(&self) -> usize {
        self.slots.bytes()
    }

    pub fn get(&self) -> Option<Value<'_>> {
        (!self.slots.is_empty()).then(|| self.slots.get(0))
    }
}

/// Folds `values` from left to right, starting from the first. `None` if there are none.
pub fn merge<'a>(
    runtime: &Runtime,
    merge: &Merge,
    origin: &Origin,
    values: impl Iterator<Item = Value<'a>>,
) -> Result<Option<Owned>, ScriptError> {
    let mut total = Total::new(Merger::new(runtime, merge, origin, 0));
    total.add(&values.collect::<Vec<_>>())?;
    Ok(total.get().map(Owned::new))
}
