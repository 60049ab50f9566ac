//! The operators that need no shuffle and are not steps of a chain.

use std::sync::Arc;

use super::pipeline::{Part, Task};
use super::stream::{Flow, Sink, Source, emit, emit_pairs, failure, pair};
use crate::closure::{Origin, items};
use crate::lang::Closure;
use crate::storage::{BATCH, Block, BlockWriter, Keep, Lease};
use crate::value::{Arena, Rows, Value};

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

/// A partition that was read ahead: as much as fits as it is, and the rest in blocks.
struct Side {
    rows: Rows,
    rest: Vec<Block>,
    _lease: Lease,
}

impl Side {
    fn len(&self) -> usize {
        self.rows.len() + self.rest.iter().map(Block::records).sum::<usize>()
    }
}

impl<'t> Task<'t> {
    /// Calls `f` with each input's partition as an array, and passes on the items that it gives.
    pub fn map_partitions(&self, part: Part<'t>, f: &Arc<Closure>, with_index: bool, out: &mut Sink) -> Flow {
        let origin = &part.node.origin;
        let mut inputs = Vec::new();
        for input in 0..part.node.inputs.len() {
            let mut lease = self.memory.lease();
            let rows =
                self.whole_partition(origin, &mut lease, &mut |out| self.read_input(part.whole(), input, out))?;
            inputs.push((rows, lease));
        }
        let (callable, arena) = (self.callable(f, origin, part.index), Arena::new());
        let index = with_index.then_some(Value::int(part.index as i64));
        let args: Vec<_> =
            index.into_iter().chain(inputs.iter().map(|(rows, _)| Value::array(rows.as_slice()))).collect();
        let returned = callable.call(&arena, &args)?;
        items(&arena, returned, origin)?.chunks(BATCH).try_for_each(out)
    }

    /// All of `source` in memory, for a closure that takes it as one array.
    pub fn whole_partition(&self, origin: &Origin, lease: &mut Lease, source: &mut Source) -> Flow<Rows> {
        let mut rows = Rows::new();
        source(&mut |batch| {
            rows.extend(batch);
            self.hold(lease, rows.bytes(), origin, "a whole partition", "make partitions smaller with `repartition(n)`")
        })?;
        Ok(rows)
    }

    fn read_ahead(&self, part: Part<'t>, parent: (usize, usize)) -> Flow<Side> {
        let (mut rows, mut lease, mut rest) = (Rows::new(), self.memory.lease(), None);
        self.read_parent(part.whole(), parent, &mut |batch| {
            match &mut rest {
                None => {
                    rows.extend(batch);
                    if !self.memory.grow(&mut lease, rows.bytes())? {
                        rest = Some(BlockWriter::new(Keep::Scratch));
                    }
                }
                Some(writer) => batch.iter().try_for_each(|record| writer.push(&self.memory, *record))?,
            }
            Ok(())
        })?;
        let rest = rest.map(|writer| writer.finish(&self.memory)).transpose()?.unwrap_or_default();
        Ok(Side { rows, rest, _lease: lease })
    }

    pub fn cartesian(&self, part: Part<'t>, out: &mut Sink) -> Flow {
        let [left, right] = self.parents(part)[..] else { return Ok(()) };
        let right = self.read_ahead(part, right)?;
        let mut arena = Arena::new();
        self.read_parent(part, left, &mut |batch| {
            batch.iter().try_for_each(|x| {
                let with_each = &mut |ys: &[Value]| emit_pairs(ys.iter().map(|y| [*x, *y]), out);
                with_each(right.rows.as_slice())?;
                right.rest.iter().try_for_each(|block| block.read(false, &mut arena, with_each))
            })
        })
    }

    pub fn zip(&self, part: Part<'t>, out: &mut Sink) -> Flow {
        let right = self.read_ahead(part, (1, part.index))?;
        let expected = right.len();
        let Side { mut rows, rest, _lease } = right;
        let (mut rest, mut used, mut seen, mut arena) = (rest.into_iter(), 0, 0, Arena::new());
        self.read_input(part, 0, &mut |mut batch| {
            seen += batch.len();
            while !batch.is_empty() {
                if used == rows.len() {
                    // What is left over is only counted, for the error.
                    let Some(block) = rest.next() else { break };
                    rows.clear();
                    used = 0;
                    block.read(false, &mut arena, &mut |records| {
                        rows.extend(records);
                        Flow::Ok(())
                    })?;
                }
                let (now, later) = batch.split_at(batch.len().min(rows.len() - used));
                emit_pairs(now.iter().zip(&rows.as_slice()[used..]).map(|(x, y)| [*x, *y]), out)?;
                used += now.len();
                batch = later;
            }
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
