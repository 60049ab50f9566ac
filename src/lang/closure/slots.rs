//! The running values of folds, which compiled code changes where they are.

#![allow(unsafe_code, reason = "keeps values beside the arena that they borrow")]

use std::sync::Arc;

use super::{Callable, Closure};
use crate::lang::ScriptError;
use crate::lang::compiler::Work;
use crate::lang::evaluator::Held;
use crate::value::{Arena, Region, Value};

/// Garbage is collected once there may be as much of it as of values in use, plus this.
const SLACK: usize = 1 << 20;

/// Values that are each replaced again and again, in an arena that frees its own garbage.
#[derive(Default)]
pub struct Slots {
    /// Each counts as a holder of its value.
    values: Vec<Value<'static>>,
    arena: Arena,
    /// The size of what the arena is known to hold that is not garbage.
    live: usize,
    /// What the values may point into besides the arena.
    borrowed: Vec<Arc<Closure>>,
}

impl Slots {
    pub fn new() -> Self {
        Self::default()
    }

    #[inline]
    fn copy(&self, value: Value) -> Value<'static> {
        // SAFETY: the copy is in our arena, whose collections have every slot for a root.
        unsafe { self.arena.copy(value).detach() }
    }

    /// Adds a slot with a copy of `value`.
    #[inline]
    pub fn push(&mut self, value: Value) -> u32 {
        let level = self.arena.level();
        self.values.push(self.copy(value));
        self.live += self.arena.level() - level;
        self.values.len() as u32 - 1
    }

    #[inline]
    pub fn set(&mut self, slot: u32, value: Value) {
        self.values[slot as usize] = self.copy(value);
        self.collect_if_due();
    }

    /// Adds one int to another in a slot, if both are ints and the sum is one. It says whether it has.
    #[inline(always)]
    pub fn add_int(&mut self, slot: u32, value: Value) -> bool {
        let total = &mut self.values[slot as usize];
        let sum = total.as_int().zip(value.as_int()).and_then(|(total, n)| total.checked_add(n));
        sum.map(|sum| *total = Value::int(sum)).is_some()
    }

    #[inline]
    pub fn get(&self, slot: u32) -> Value<'_> {
        self.values[slot as usize]
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// The memory held.
    pub fn bytes(&self) -> usize {
        self.arena.bytes() + self.values.capacity() * size_of::<Value>()
    }

    #[inline]
    fn collect_if_due(&mut self) {
        if self.arena.level() > 2 * self.live + SLACK + self.values.len() * size_of::<Value>() {
            self.collect();
        }
    }

    #[cold]
    fn collect(&mut self) {
        let roots = self.values.iter_mut().map(|value| std::ptr::from_mut(value).cast());
        // SAFETY: no code is running, and nothing borrows from us.
        unsafe { self.arena.collect_garbage(Region::default(), roots) };
        self.live = self.arena.level();
    }

    /// Calls `run`, which may stop early to let us collect garbage, until all of `work` is done.
    #[inline]
    fn drive<T>(
        &mut self,
        f: &Callable,
        mut work: &[T],
        run: impl Fn(&Arena, &mut [Value<'static>], &[T]) -> Result<usize, ScriptError>,
    ) -> Result<(), ScriptError> {
        if !self.borrowed.iter().any(|known| Arc::ptr_eq(known, &f.closure)) {
            self.borrowed.push(f.closure.clone());
        }
        while !work.is_empty() {
            work = &work[run(&self.arena, &mut self.values, work)?..];
            self.collect_if_due();
        }
        Ok(())
    }

    /// `slot = f(slot, value)` for each piece of work, in order.
    pub fn fold_each(&mut self, f: &Callable, work: &[Work]) -> Result<(), ScriptError> {
        let instance = work.first().and_then(|_| f.for_keyed_folds());
        // SAFETY: the kernel is for this purpose, slots are counted, and `drive` keeps the closure.
        self.drive(f, work, |arena, slots, work| unsafe {
            match instance {
                Some(instance) => instance.fold_each(arena, slots, work),
                None => interpret(f, arena, &mut slots[work[0].0 as usize], work[0].1),
            }
        })
    }

    /// `slot = f(slot, value)` for each value, in order.
    pub fn fold_all(&mut self, f: &Callable, slot: u32, values: &[Value]) -> Result<(), ScriptError> {
        let instance = values.first().and_then(|_| f.for_whole_folds());
        // SAFETY: as in `fold_each`.
        self.drive(f, values, |arena, slots, values| unsafe {
            match instance {
                Some(instance) => instance.fold_all(arena, &mut slots[slot as usize], values),
                None => interpret(f, arena, &mut slots[slot as usize], values[0]),
            }
        })
    }
}

/// Folds one value, and so gives 1.
///
/// # Safety
/// The slot must count as a holder, and may come to point into `arena` and into the closure.
unsafe fn interpret(
    f: &Callable,
    arena: &Arena,
    slot: &mut Value<'static>,
    value: Value,
) -> Result<usize, ScriptError> {
    // SAFETY: as promised by the caller. The result comes counted.
    unsafe {
        let running = Held::new(std::mem::replace(slot, Value::UNIT).hand_over());
        *slot = f.interpreted.fold(arena, running, arena.copy(value))?.detach();
    }
    Ok(1)
}
