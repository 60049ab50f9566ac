//! The running values of folds, which compiled code changes where they are.

#![allow(unsafe_code, reason = "keeps values beside the arena that they borrow")]

use std::sync::Arc;

use super::boundary::{Instance, Resources, Work};
use crate::closure::Callable;
use crate::lang::ScriptError;
use crate::value::{Arena, Value};

/// The arena is compacted once it has grown to twice what it then held, plus this.
const SLACK: usize = 1 << 20;

/// Values that are each replaced again and again, in an arena that compacts itself.
#[derive(Default)]
pub struct Slots {
    values: Vec<Value<'static>>,
    arena: Arena,
    /// The size of what the arena is known to hold that is not garbage.
    live: usize,
    /// What the values may point into besides the arena.
    borrowed: Vec<Arc<Resources>>,
}

impl Slots {
    pub fn new() -> Self {
        Self::default()
    }

    #[inline]
    fn copy(&self, value: Value) -> Value<'static> {
        // SAFETY: the copy is in our arena, and `compact` moves every value before it drops that.
        unsafe { self.arena.copy(value).detach() }
    }

    /// Adds a slot with a copy of `value`.
    #[inline]
    pub fn push(&mut self, value: Value) -> u32 {
        let filled = self.arena.filled_bytes();
        self.values.push(self.copy(value));
        self.live += self.arena.filled_bytes() - filled;
        self.values.len() as u32 - 1
    }

    #[inline]
    pub fn set(&mut self, slot: u32, value: Value) {
        self.values[slot as usize] = self.copy(value);
        self.compact_if_due();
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
        self.values[slot as usize].shared()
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
    fn compact_if_due(&mut self) {
        if self.arena.filled_bytes() > 2 * self.live + SLACK + self.values.len() * size_of::<Value>() {
            self.compact();
        }
    }

    #[cold]
    fn compact(&mut self) {
        let arena = Arena::new();
        // SAFETY: each slot is the only holder of its value's room, and takes the copy; the new arena becomes ours.
        self.values.iter_mut().for_each(|value| *value = unsafe { arena.relocate(*value).detach() });
        (self.live, self.arena) = (arena.filled_bytes(), arena);
        self.borrowed.clear();
    }

    /// Runs a kernel, which may stop early to let us compact, until all of `work` is done.
    #[inline]
    fn drive<T>(
        &mut self,
        instance: &Instance,
        mut work: &[T],
        run: impl Fn(&Arena, &mut [Value<'static>], &[T]) -> Result<usize, ScriptError>,
    ) -> Result<(), ScriptError> {
        while !work.is_empty() {
            if !self.borrowed.iter().any(|known| Arc::ptr_eq(known, &instance.resources)) {
                self.borrowed.push(instance.resources.clone());
            }
            work = &work[run(&self.arena, &mut self.values, work)?..];
            self.compact_if_due();
        }
        Ok(())
    }

    fn interpret(&mut self, f: &Callable, slot: u32, value: Value) -> Result<(), ScriptError> {
        let arena = Arena::new();
        let result = f.interpreted.call(&arena, &[self.get(slot), value])?;
        self.set(slot, result);
        Ok(())
    }

    /// `slot = f(slot, value)` for each piece of work, in order.
    pub fn fold_each(&mut self, f: &Callable, work: &[Work]) -> Result<(), ScriptError> {
        match work.first().and_then(|_| f.for_keyed_folds()) {
            Some(instance) => self.drive(instance, work, |arena, slots, work| {
                // SAFETY: slots hold deep copies and results, and `drive` keeps the instance's resources.
                unsafe { instance.fold_each(arena, slots, work) }
            }),
            None => work.iter().try_for_each(|(slot, value)| self.interpret(f, *slot, *value)),
        }
    }

    /// `slot = f(slot, value)` for each value, in order.
    pub fn fold_all(&mut self, f: &Callable, slot: u32, values: &[Value]) -> Result<(), ScriptError> {
        match values.first().and_then(|_| f.for_whole_folds()) {
            Some(instance) => self.drive(instance, values, |arena, slots, values| {
                // SAFETY: as in `fold_each`.
                unsafe { instance.fold_all(arena, &mut slots[slot as usize], values) }
            }),
            None => values.iter().try_for_each(|value| self.interpret(f, slot, *value)),
        }
    }
}
