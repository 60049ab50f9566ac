//! A partition that is read to its end before it is used: as much as fits as it is, and the rest in blocks.

use std::cell::{Cell, RefCell};
use std::mem::take;

use super::pipeline::Task;
use super::stream::{Flow, Sink, Source, Stop};
use crate::lang::closure::{Origin, Pieces};
use crate::storage::{Block, BlockWriter, Keep, Lease};
use crate::value::{Arena, Rows, Value};

enum Piece {
    Rows(Rows),
    Block(Block),
}

pub struct Held {
    /// Each with the position of its first record.
    pieces: Vec<(usize, Piece)>,
    len: usize,
    /// The memory of the pieces that are not blocks.
    bytes: usize,
    lease: Lease,
    /// The records of the block that was read last, with the position of the first.
    loaded: RefCell<(Option<usize>, Rows)>,
    /// Why compiled code could not have a record.
    failure: Cell<Option<Stop>>,
}

impl Held {
    fn add_rows(&mut self, rows: Rows) {
        if !rows.is_empty() {
            self.bytes += rows.bytes();
            self.add(rows.len(), Piece::Rows(rows));
        }
    }

    fn add_blocks(&mut self, blocks: Vec<Block>) {
        blocks.into_iter().for_each(|block| self.add(block.records(), Piece::Block(block)));
    }

    fn add(&mut self, records: usize, piece: Piece) {
        self.pieces.push((self.len, piece));
        self.len += records;
    }

    pub fn is_in_one_piece(&self) -> bool {
        self.pieces.len() <= 1
    }

    /// Passes on the records from `position` to the end of their piece, and gives their number.
    pub fn read_from(&self, position: usize, out: &mut Sink) -> Flow<usize> {
        let (start, piece) = &self.pieces[self.pieces.partition_point(|(start, _)| *start <= position) - 1];
        let (loaded_start, loaded) = &mut *self.loaded.borrow_mut();
        let rows = match piece {
            Piece::Rows(rows) => rows,
            Piece::Block(_) if *loaded_start == Some(*start) => loaded,
            Piece::Block(block) => {
                *loaded_start = None;
                loaded.clear();
                block.read(false, &mut Arena::new(), &mut |batch| {
                    loaded.extend(batch);
                    Flow::Ok(())
                })?;
                *loaded_start = Some(*start);
                loaded
            }
        };
        let records = &rows.as_slice()[position - start..];
        out(records).map(|()| records.len())
    }

    pub fn read_all(&self, out: &mut Sink) -> Flow {
        self.pieces.iter().try_for_each(|(start, _)| self.read_from(*start, out).map(drop))
    }

    /// Fails if [`Pieces::get`] has.
    pub fn check(&self) -> Flow {
        self.failure.take().map_or(Ok(()), Err)
    }
}

impl Pieces for Held {
    fn count(&self) -> usize {
        self.len
    }

    fn first_piece(&self) -> &[Value<'_>] {
        if let Some((_, Piece::Rows(rows))) = self.pieces.first() { rows.as_slice() } else { &[] }
    }

    fn get<'a>(&'a self, position: usize, arena: &'a Arena) -> Option<Value<'a>> {
        let mut record = self.first_piece().get(position).copied();
        if record.is_none() {
            let read = self.read_from(position, &mut |records| {
                record = Some(arena.copy(records[0]));
                Ok(())
            });
            self.failure.set(read.err());
        }
        record
    }
}

impl Task<'_> {
    /// Reads all of `source`. Unless it `may_spill`, it stays in one piece, and fails if that does not fit.
    pub fn read_ahead(&self, origin: &Origin, may_spill: &dyn Fn() -> bool, source: &mut Source) -> Flow<Held> {
        let (memory, (pieces, len, bytes, loaded, failure)) = (&self.memory, Default::default());
        let mut held = Held { pieces, len, bytes, lease: memory.lease(), loaded, failure };
        let (mut rows, mut writer, mut is_full) = (Rows::new(), None, false);
        let blocks_of = |writer: Option<BlockWriter>| writer.map_or(Ok(Vec::new()), |writer| writer.finish(memory));
        source(&mut |batch| {
            // Packing would make an array of a range, and refuse a regex.
            if is_full && batch.iter().all(|record| record.is_plain()) {
                held.add_rows(take(&mut rows));
                let writer = writer.get_or_insert_with(|| BlockWriter::new(Keep::Scratch));
                return Ok(batch.iter().try_for_each(|record| writer.push(memory, *record))?);
            }
            held.add_blocks(blocks_of(writer.take())?);
            rows.extend(batch);
            let bytes = held.bytes + rows.bytes();
            if memory.grow(&mut held.lease, bytes)? {
                return Ok(());
            }
            if !is_full && may_spill() {
                is_full = true;
                return Ok(());
            }
            let help = match may_spill() {
                true => "records spill only if they are plain data, without ranges",
                false => "make partitions smaller with `repartition(n)`, or only loop over them, with `for` or `map`",
            };
            self.hold(&mut held.lease, bytes, origin, "a whole partition", help)
        })?;
        held.add_rows(rows);
        held.add_blocks(blocks_of(writer)?);
        Ok(held)
    }
}
