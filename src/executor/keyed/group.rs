//! Lists each key's values: `groupByKey` and `cogroup`.

use std::borrow::Cow;

use super::spill::{Accumulate, ByKey};
use crate::executor::Input;
use crate::executor::pipeline::{Part, Task};
use crate::executor::stream::{Flow, Sink, Source, emit_pairs, failure};
use crate::lang::closure::Origin;
use crate::storage::{BATCH, KeyKinds};
use crate::value::{Rows, Value};

/// One input's values as they came, each with its key's number. They are only brought together at the end.
#[derive(Default)]
struct Lane {
    ids: Vec<u32>,
    values: Rows,
}

/// One input's values, key after key.
struct Grouped<'a> {
    values: Cow<'a, [Value<'a>]>,
    /// Where each key's values start, and last where they all end.
    starts: Vec<u32>,
}

impl<'a> Grouped<'a> {
    /// A counting sort, which keeps each key's values in order.
    fn new(task: &Task, lane: &'a Lane, keys: usize) -> Flow<Self> {
        // Filling a key's places moves its entry on from the key's start to the next key's.
        let mut starts = vec![0u32; keys + 2];
        lane.ids.iter().for_each(|id| starts[*id as usize + 2] += 1);
        (2..starts.len()).for_each(|i| starts[i] += starts[i - 1]);
        if lane.ids.is_sorted() {
            starts.remove(0);
            return Ok(Self { values: lane.values.as_slice().into(), starts });
        }
        let mut values = vec![Value::UNIT; lane.ids.len()];
        for (ids, arrived) in lane.ids.chunks(1 << 16).zip(lane.values.as_slice().chunks(1 << 16)) {
            task.check_cancelled()?;
            for (id, value) in ids.iter().zip(arrived) {
                let place = &mut starts[*id as usize + 1];
                values[*place as usize] = *value;
                *place += 1;
            }
        }
        Ok(Self { values: values.into(), starts })
    }

    #[inline]
    fn of(&self, id: usize) -> Value<'_> {
        Value::array(&self.values[self.starts[id] as usize..self.starts[id + 1] as usize])
    }
}

struct Groups<'g> {
    task: &'g Task<'g>,
    lanes: Vec<Lane>,
    keys: usize,
    /// Whether a key gets an array of its lanes' arrays, rather than the one lane's array.
    nested: bool,
}

impl<'g> Groups<'g> {
    fn new(task: &'g Task, lanes: usize, nested: bool) -> Self {
        Self { task, lanes: (0..lanes).map(|_| Lane::default()).collect(), keys: 0, nested }
    }
}

impl Accumulate for Groups<'_> {
    fn fresh(&self) -> Self {
        Self::new(self.task, self.lanes.len(), self.nested)
    }

    fn add(&mut self, lane: usize, keys: usize, values: Vec<(u32, Value)>) -> Flow {
        let lane = &mut self.lanes[lane];
        lane.ids.extend(values.iter().map(|(id, _)| *id));
        values.iter().for_each(|(_, value)| lane.values.push(*value));
        self.keys = keys;
        Ok(())
    }

    fn bytes(&self) -> usize {
        let numbers = |lane: &Lane| (lane.ids.capacity() + self.keys) * size_of::<u32>();
        let sorted = |lane: &Lane| if self.keys > 1 { size_of_val(lane.values.as_slice()) } else { 0 };
        self.lanes.iter().map(|lane| lane.values.bytes() + numbers(lane) + sorted(lane)).sum()
    }

    fn unload(&self, each: &mut dyn FnMut(usize, u32, Value) -> Flow) -> Flow {
        self.lanes.iter().enumerate().try_for_each(|(number, lane)| {
            lane.ids.iter().zip(lane.values.as_slice()).try_for_each(|(id, value)| each(number, *id, *value))
        })
    }

    fn finish(self, keys: &[Value], out: &mut Sink) -> Flow {
        let lanes =
            self.lanes.iter().map(|lane| Grouped::new(self.task, lane, keys.len())).collect::<Flow<Vec<_>>>()?;
        let mut lists = Vec::new();
        for (batch, keys) in keys.chunks(BATCH).enumerate() {
            lists.clear();
            for id in batch * BATCH..batch * BATCH + keys.len() {
                lists.extend(lanes.iter().map(|lane| lane.of(id)));
            }
            let values =
                lists.chunks_exact(lanes.len()).map(|all| if self.nested { Value::array(all) } else { all[0] });
            emit_pairs(keys.iter().zip(values).map(|(key, values)| [*key, values]), out)?;
        }
        Ok(())
    }
}

impl<'t> Task<'t> {
    /// Passes on `[key, [values]]` for each key.
    pub fn group(&self, origin: &Origin, input: &mut Source, out: &mut Sink) -> Flow {
        let mut by_key = ByKey::new(self, origin, Groups::new(self, 1, false));
        input(&mut |batch| by_key.add(0, batch))?;
        by_key.finish(out)
    }

    /// Passes on `[key, [[values of input 0], ...]]` for each key. With `strict`, keys that can never match are an error.
    pub fn cogroup(&self, part: Part<'t>, strict: bool, out: &mut Sink) -> Flow {
        let (origin, inputs) = (&part.node.origin, part.node.inputs.len());
        let mut by_key = ByKey::new(self, origin, Groups::new(self, inputs, true));
        let (mut all_read, mut sides) = (self.keys_read.take(), Vec::new());
        for input in 0..inputs {
            let mut seen = KeyKinds::default();
            self.read_input(part, input, &mut |batch| {
                if let Input::Node(_) = part.node.inputs[input] {
                    batch.iter().filter_map(|record| record.as_pair()).for_each(|(key, _)| seen.note(key));
                }
                by_key.add(input, batch)
            })?;
            // Unlike keys need not meet in any partition, so the whole of a shuffle is what counts.
            let mut side = self.keys_read.take();
            side.absorb(&seen);
            all_read.absorb(&side);
            sides.push(side);
        }
        self.keys_read.replace(all_read);
        let mismatch = sides.iter().find_map(|side| sides.iter().find_map(|other| side.mismatch(other)));
        if let Some([(kind, key), (other_kind, other_key)]) = mismatch.filter(|_| strict) {
            let (key, other_key) = (key.described(), other_key.described());
            let message =
                format!("can never match {kind} keys, such as {key}, with {other_kind} keys, such as {other_key}");
            let conversion = match (kind, other_kind) {
                (_, "number") => "parse_int",
                ("date", _) | (_, "date") => "to_date",
                _ => "to_timestamp",
            };
            let help = format!("give both sides one type of key: `map(|k, v| [{conversion}(k), v])`");
            return Err(failure(origin, message).help(help).into());
        }
        by_key.finish(out)
    }
}
