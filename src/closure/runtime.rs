//! Makes closures ready to run.

use std::sync::Arc;

use super::interpreted::{Interpreted, InterpretedStep};
use super::{Chain, Origin, Step};
use crate::lang::{Closure, ScriptError, Site, interrupt};
use crate::value::{Arena, Owned, Value};

pub struct Runtime {
    compile: bool,
}

impl Runtime {
    pub fn new(compile: bool) -> Self {
        Self { compile }
    }

    pub fn chain(&self, steps: &[Step], partition: usize, _one_by_one: bool) -> Chain {
        Chain {
            steps: steps.iter().map(|step| InterpretedStep::new(step, partition)).collect(),
            interrupt: interrupt(),
        }
    }

    pub fn callable(&self, f: &Arc<Closure>, origin: &Origin, partition: usize) -> Callable {
        Callable(Interpreted::new(f, origin, partition))
    }

    pub fn why_interpreted(&self, f: &Arc<Closure>) -> Option<(Site, String)> {
        Some((f.site(), if self.compile { "there is no compiler" } else { "ferro.compile is false" }.to_owned()))
    }
}

pub struct Callable(Interpreted);

impl Callable {
    pub fn call<'a>(&'a self, arena: &'a Arena, args: &[Value<'a>]) -> Result<Value<'a>, ScriptError> {
        self.0.call(arena, args)
    }
}

#[derive(Default)]
pub struct Slots {
    values: Vec<Owned>,
    bytes: usize,
}

impl Slots {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn push(&mut self, value: Value) -> u32 {
        self.values.push(Owned::UNIT);
        let slot = self.values.len() as u32 - 1;
        self.set(slot, value);
        slot
    }

    pub fn set(&mut self, slot: u32, value: Value) {
        let old = std::mem::replace(&mut self.values[slot as usize], Owned::new(value));
        self.bytes = self.bytes - old.bytes() + self.values[slot as usize].bytes();
    }

    pub fn get(&self, slot: u32) -> Value<'_> {
        self.values[slot as usize].get()
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.bytes + self.values.capacity() * size_of::<Owned>()
    }

    pub fn fold_each(&mut self, f: &Callable, work: &[(u32, Value)]) -> Result<(), ScriptError> {
        work.iter().try_for_each(|(slot, value)| {
            let (arena, old) = (Arena::new(), self.values[*slot as usize].clone());
            self.set(*slot, f.call(&arena, &[old.get(), *value])?);
            Ok(())
        })
    }

    pub fn fold_all(&mut self, f: &Callable, slot: u32, values: &[Value]) -> Result<(), ScriptError> {
        values.iter().try_for_each(|value| self.fold_each(f, &[(slot, *value)]))
    }
}
