//! Folds each key's values into one: `reduceByKey` and its kin, and `distinct`.

use super::spill::{Accumulate, ByKey};
use crate::executor::fold::Merger;
use crate::executor::pipeline::Task;
use crate::executor::stream::{Flow, Sink, Source, emit, emit_pairs};
use crate::lang::closure::{Callable, Origin, Slots};
use crate::rdd::{Combiner, Merge, Start};
use crate::value::warm;
use crate::value::{Arena, Value};

/// The lane of values to fold.
const VALUES: usize = 0;
/// The lane of running values that come back from a spill. Each is its key's first.
const RESUMED: usize = 1;

/// This many running values stay in the processor's cache.
const CACHED_SLOTS: usize = 1 << 13;

/// What is made of a key's first value.
enum Opening<'c> {
    Value,
    Zero(Value<'c>),
    Create(Box<Callable>),
}

struct Folds<'c> {
    opening: &'c Opening<'c>,
    merger: &'c Merger<'c>,
    /// By key number.
    slots: Slots,
    arena: Arena,
}

impl Accumulate for Folds<'_> {
    fn fresh(&self) -> Self {
        Self { opening: self.opening, merger: self.merger, slots: Slots::new(), arena: Arena::new() }
    }

    fn add(&mut self, lane: usize, keys: usize, mut values: Vec<(u32, Value)>) -> Flow {
        if self.slots.len() < keys {
            // New and known keys come in no pattern, so they are told apart without a branch.
            let mut firsts = vec![Value::UNIT; keys - self.slots.len() + 1];
            let opening = if lane == RESUMED { &Opening::Value } else { self.opening };
            let folds_firsts = matches!(opening, Opening::Zero(_));
            let (known, mut opened, mut kept) = (self.slots.len(), 0, 0);
            for i in 0..values.len() {
                let (id, value) = values[i];
                let is_first = id as usize == known + opened;
                (firsts[opened], values[kept]) = (value, (id, value));
                opened += usize::from(is_first);
                kept += usize::from(!is_first | folds_firsts);
            }
            values.truncate(kept);
            firsts[..opened].iter().try_for_each(|first| self.open(opening, *first))?;
        }
        if keys > CACHED_SLOTS {
            warm(values.iter().map(|(id, _)| self.slots.get(*id)));
        }
        Ok(self.merger.fold_each(&mut self.slots, &values)?)
    }

    fn bytes(&self) -> usize {
        self.slots.bytes()
    }

    fn unload(&self, each: &mut dyn FnMut(usize, u32, Value) -> Flow) -> Flow {
        (0..self.slots.len() as u32).try_for_each(|id| each(RESUMED, id, self.slots.get(id)))
    }

    fn finish(self, keys: &[Value], out: &mut Sink) -> Flow {
        emit_pairs(keys.iter().enumerate().map(|(id, key)| [*key, self.slots.get(id as u32)]), out)
    }
}

impl Folds<'_> {
    /// Makes the next key's slot.
    #[inline]
    fn open(&mut self, opening: &Opening, first: Value) -> Flow {
        match opening {
            Opening::Value => self.slots.push(first),
            Opening::Zero(zero) => self.slots.push(*zero),
            Opening::Create(f) => {
                self.arena.reset();
                self.slots.push(f.call(&self.arena, &[first])?)
            }
        };
        Ok(())
    }
}

impl Task<'_> {
    /// Passes on `[key, combined]` for each key. With `merging`, the values are already combined ones.
    pub fn combine(
        &self,
        combiner: &Combiner,
        merging: bool,
        origin: &Origin,
        partition: usize,
        input: &mut Source,
        out: &mut Sink,
    ) -> Flow {
        let opening = match &combiner.start {
            Start::Zero(zero) if !merging => Opening::Zero(zero.get()),
            Start::Create(f) if !merging => Opening::Create(Box::new(self.callable(f, origin, partition))),
            _ => Opening::Value,
        };
        let merge = if merging { &combiner.add_combined } else { &combiner.add_value };
        let merger = Merger::new(self.runtime, merge, origin, partition);
        let folds = Folds { opening: &opening, merger: &merger, slots: Slots::new(), arena: Arena::new() };
        let mut by_key = ByKey::new(self, origin, folds);
        input(&mut |batch| by_key.add(VALUES, batch))?;
        by_key.finish(out)
    }

    /// Passes on the first of equal records.
    pub fn distinct(&self, origin: &Origin, input: &mut Source, out: &mut Sink) -> Flow {
        let first = Combiner { start: Start::Value, add_value: Merge::First, add_combined: Merge::First };
        let as_keys =
            &mut |out: &mut Sink| input(&mut |batch| emit_pairs(batch.iter().map(|x| [*x, Value::UNIT]), out));
        self.combine(&first, false, origin, 0, as_keys, &mut |pairs| {
            emit(pairs.iter().filter_map(|pair| Some(pair.as_pair()?.0)), out)
        })
    }
}
