//! The operators that need no shuffle and are not steps of a chain.

use std::sync::Arc;

use super::held::Held;
use super::pipeline::{Part, Task};
use super::stream::{Flow, Sink, Source, emit, emit_pairs, failure, pair};
use crate::lang::Closure;
use crate::lang::closure::{Callable, Origin, Pieces, items};
use crate::storage::BATCH;
use crate::value::{Arena, Value};

/// Pairs each record with a number: `first`, then `step` more each time.
pub fn number(first: i64, step: i64, input: &mut Source, out: &mut Sink) -> Flow {
    let mut next = first;
    input(&mut |batch| {
        let first = next;
        next += step * batch.len() as i64;
        emit_pairs(batch.iter().enumerate().map(|(i, record)| [*record, Value::int(first + step * i as i64)]), out)
    })
}

pub fn with_fixed_key(key: i64, input: &mut Source, out: &mut Sink) -> Flow {
    input(&mut |batch| emit_pairs(batch.iter().map(|record| [Value::int(key), *record]), out))
}

pub fn having_key(wanted: Value, origin: &Origin, input: &mut Source, out: &mut Sink) -> Flow {
    input(&mut |batch| {
        let mut found = Vec::new();
        for record in batch {
            if pair(*record, origin)?.0 == wanted {
                found.push(*record);
            }
        }
        emit(found.into_iter(), out)
    })
}

impl<'t> Task<'t> {
    /// Calls `f` with each input's partition as an array, and passes on the items that it gives.
    pub fn map_partitions(&self, part: Part<'t>, f: &Arc<Closure>, with_index: bool, out: &mut Sink) -> Flow {
        let origin = &part.node.origin;
        let index = with_index.then_some(Value::int(part.index as i64));
        let read = &mut |input, out: &mut Sink| self.read_input(part.whole(), input, out);
        let f = self.callable(f, origin, part.index);
        self.call_on_partitions(&f, origin, index.as_slice(), part.node.inputs.len(), read, |arena, returned| {
            items(arena, returned, origin)?.chunks(BATCH).try_for_each(out)
        })
    }

    /// Calls `f` with `leading` and then the records that `read` has for each of `inputs`, and hands its result to `then`.
    pub fn call_on_partitions(
        &self,
        f: &Callable,
        origin: &Origin,
        leading: &[Value],
        inputs: usize,
        read: &mut dyn FnMut(usize, &mut Sink) -> Flow,
        then: impl for<'a> FnOnce(&'a Arena, Value<'a>) -> Flow,
    ) -> Flow {
        let may_spill = || f.takes_pieces(leading.len(), inputs);
        let held = (0..inputs).map(|input| self.read_ahead(origin, &may_spill, &mut |out| read(input, out)));
        let (held, arena) = (held.collect::<Flow<Vec<_>>>()?, Arena::new());
        let in_pieces: Vec<&dyn Pieces> = if held.iter().all(Held::is_in_one_piece) {
            Vec::new()
        } else {
            held.iter().map(|held| held as _).collect()
        };
        let args: Vec<_> =
            leading.iter().copied().chain(held.iter().map(|held| Value::array(held.first_piece()))).collect();
        let returned = f.call_with_pieces(&arena, &args, &in_pieces);
        held.iter().try_for_each(Held::check)?;
        then(&arena, returned?)
    }

    fn right_side(&self, part: Part<'t>, parent: (usize, usize)) -> Flow<Held> {
        self.read_ahead(&part.node.origin, &|| true, &mut |out| self.read_parent(part.whole(), parent, out))
    }

    pub fn cartesian(&self, part: Part<'t>, out: &mut Sink) -> Flow {
        let [left, right] = self.parents(part)[..] else { return Ok(()) };
        let right = self.right_side(part, right)?;
        self.read_parent(part, left, &mut |batch| {
            batch.iter().try_for_each(|x| right.read_all(&mut |ys| emit_pairs(ys.iter().map(|y| [*x, *y]), out)))
        })
    }

    pub fn zip(&self, part: Part<'t>, out: &mut Sink) -> Flow {
        let right = self.right_side(part, (1, part.index))?;
        let (expected, mut seen) = (right.count(), 0);
        self.read_input(part, 0, &mut |batch| {
            let mut done = 0;
            // What is left over is only counted, for the error.
            while done < batch.len() && seen + done < expected {
                let xs = &batch[done..];
                done += right
                    .read_from(seen + done, &mut |ys| emit_pairs(xs.iter().zip(ys).map(|(x, y)| [*x, *y]), out))?;
            }
            seen += batch.len();
            Ok(())
        })?;
        if seen == expected {
            return Ok(());
        }
        let index = part.index;
        let message = format!(
            "needs as many records on both sides, but partition {index} has {seen} on the left and {expected} on the right"
        );
        let help = "to match records by position, number both sides with `zipWithIndex` and join on the number";
        Err(failure(&part.node.origin, message).help(help).into())
    }
}
