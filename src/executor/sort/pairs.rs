//! Pairs that wait to be sorted or merged.

use crate::executor::pipeline::Task;
use crate::executor::stream::{Flow, unsortable};
use crate::lang::closure::Origin;
use crate::storage::BATCH;
use crate::value::sort::{Item, order};
use crate::value::warm;
use crate::value::{Rows, Value};

/// Takes a batch of keys with their values.
pub type PairSink<'s> = dyn FnMut(&[[Value; 2]]) -> Flow + 's;

#[derive(Default)]
pub struct Pairs {
    keys: Rows,
    /// Leaves out the leading pairs whose value is their key, which after `sortBy(|x| x)` is all of them.
    values: Rows,
}

impl Pairs {
    #[inline]
    pub fn push(&mut self, key: Value, value: Value) {
        self.keys.push(key);
        if !self.values.is_empty() || key.words() != value.words() {
            self.values.push(value);
        }
    }

    #[inline]
    pub fn get(&self, i: usize) -> [Value<'_>; 2] {
        let key = self.keys.as_slice()[i];
        [key, (i + self.values.len()).checked_sub(self.len()).map_or(key, |i| self.values.as_slice()[i])]
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    pub fn keys(&self) -> &[Value<'_>] {
        self.keys.as_slice()
    }

    pub fn clear(&mut self) {
        self.keys.clear();
        self.values.clear();
    }

    /// The memory held, and needed to sort.
    pub fn bytes(&self) -> usize {
        self.keys.bytes() + self.values.bytes() + self.len() * size_of::<Item>()
    }

    /// Passes on the pairs by key. Those with equal keys keep their order.
    pub fn sorted(&self, task: &Task, ascending: bool, origin: &Origin, out: &mut PairSink) -> Flow {
        let mut batch = Vec::new();
        for items in order(self.keys(), ascending).map_err(|error| unsortable(origin, error))?.chunks(BATCH) {
            task.check_cancelled()?;
            batch.clear();
            batch.extend(items.iter().map(|item| self.get(item.position())));
            warm(batch.iter().map(|[_, value]| *value));
            out(&batch)?;
        }
        Ok(())
    }
}
