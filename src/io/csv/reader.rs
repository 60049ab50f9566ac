//! Planning the pieces of CSV files, and reading one as object maps that share their keys.

use std::ops::Range;
use std::sync::Arc;

use encoding_rs::UTF_8;
use serde::{Deserialize, Serialize};

use super::cells::Column;
use super::cuts::{Cut, Cuts};
use super::layout::Layout;
use super::rows::{Field, Flaw, Rows, is_blank};
use super::sample;
use crate::io::input::{END, Input};
use crate::io::{BATCH, IoError, MAX_RECORD_BYTES, ReadOptions, Sink, Stop, flush, window};
use crate::value::{Arena, Shape, Tag, Value};

/// A file, and all that a task must know to read any of its rows.
#[derive(Debug, Serialize, Deserialize)]
struct Table {
    input: Arc<Input>,
    layout: Layout,
    columns: Vec<Column>,
    decimal_comma: bool,
    skip_malformed: bool,
}

/// The rows of one partition.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Piece {
    table: Arc<Table>,
    start: Cut,
    end: Cut,
}

/// The pieces of all the files, cut near where `ranges` says.
pub fn plan(
    inputs: &[Arc<Input>],
    options: &ReadOptions,
    ranges: impl Fn(&Input) -> Vec<Range<u64>>,
) -> Result<Vec<Piece>, IoError> {
    let mut pieces = Vec::new();
    for (input, layout, columns) in sample::describe(inputs, options)? {
        let mut cuts = vec![Cut::Known(0)];
        if let Some(rows_start) = rows_start(&input, &layout)? {
            let wanted: Vec<u64> = ranges(&input).iter().skip(1).map(|range| range.start).collect();
            let (count, found) = (wanted.len(), vec![rows_start].into());
            let pending = Arc::new(Cuts { input: input.clone(), separator: layout.separator, wanted, found });
            cuts.extend((0..count).map(|position| Cut::Pending(pending.clone(), position)));
        }
        cuts.push(Cut::Known(END));
        let (decimal_comma, skip_malformed) = (options.decimal_comma, options.skip_malformed);
        let table = Arc::new(Table { input, layout, columns, decimal_comma, skip_malformed });
        pieces.extend(cuts.windows(2).map(|ends| Piece {
            table: table.clone(),
            start: ends[0].clone(),
            end: ends[1].clone(),
        }));
    }
    Ok(pieces)
}

/// The offset in the file of its first row of data, if the file can be cut.
fn rows_start(input: &Input, layout: &Layout) -> Result<Option<u64>, IoError> {
    // In other encodings, a byte within a character can look like a separator.
    let is_bytewise = input.encoding() == UTF_8 || input.encoding().is_single_byte();
    if !input.is_splittable() || !is_bytewise {
        return Ok(None);
    }
    // The preamble is decoded, so its length is not the file's; but it has as many lines.
    let mut start = input.mark_len;
    for _ in crate::io::text::Lines::new(&layout.preamble, true) {
        start = input.line_after(start)?;
    }
    Ok(Some(start))
}

impl Piece {
    /// Gives the number of bad rows that it skipped.
    pub(in crate::io) fn read(&self, out: Sink) -> Result<u64, Stop> {
        let Table { input, layout, columns, .. } = &*self.table;
        let range = input.whole_lines(&(self.start.offset()?..self.end.offset()?))?;
        let shape = Shape::shared(&columns.iter().map(|column| &column.name).collect::<Vec<_>>());
        let mut preamble = if range.start == 0 { layout.preamble.as_str() } else { "" };
        let (mut arena, mut skipped) = (Arena::new(), 0);
        window::scan(input, range, MAX_RECORD_BYTES, |text, is_last| {
            if text.len() < preamble.len() && !is_last {
                return Ok(0);
            }
            let data = text.strip_prefix(std::mem::take(&mut preamble)).ok_or_else(|| self.table.changed())?;
            let (skip, mut rows, mut row) =
                (text.len() - data.len(), Rows::new(data, layout.separator, is_last), vec![]);
            loop {
                arena.reset();
                let mut batch = Vec::with_capacity(BATCH);
                while batch.len() < BATCH {
                    let start = rows.done;
                    let Some(read) = rows.next(&mut row) else { return flush(&mut batch, out).map(|()| skip + start) };
                    if is_blank(&row) && read.is_ok() {
                        continue;
                    }
                    if layout.pads_short_rows && row.len() < layout.width {
                        row.resize(layout.width, Field::BLANK);
                    }
                    match read.ok().and_then(|()| self.table.record(&row, shape, &arena)) {
                        Some(record) => batch.push(record),
                        // Skipping a row whose quote never closes would drop all the rows after it as one.
                        None if self.table.skip_malformed && !swallows_rows(read, rows.since(start)) => skipped += 1,
                        None => {
                            flush(&mut batch, out)?;
                            return Err(Stop::At(skip + start, self.table.fault(read, &row, rows.since(start))));
                        }
                    }
                }
                flush(&mut batch, out)?;
            }
        })?;
        Ok(skipped)
    }
}

fn swallows_rows(read: Result<(), Flaw>, row: &str) -> bool {
    read.is_err() && row.contains(['\n', '\r'])
}

impl Table {
    /// The row as a map, if it fits the columns.
    #[inline(always)]
    fn record<'a>(&self, row: &[Field<'a>], shape: &'a Shape<'a>, arena: &'a Arena) -> Option<Value<'a>> {
        if !self.layout.fits(row) {
            return None;
        }
        let mut fits = true;
        let record = arena.fill_map(Tag::Map, shape, |slots| {
            for ((slot, column), field) in slots.iter_mut().zip(&self.columns).zip(row) {
                match column.value(*field, self.decimal_comma, arena) {
                    Some(value) => *slot = value,
                    None => fits = false,
                }
            }
        });
        fits.then_some(record)
    }

    /// Explains why a row gave no record.
    #[cold]
    fn fault(&self, read: Result<(), Flaw>, row: &[Field], text: &str) -> IoError {
        let arena = Arena::new();
        let misfits = |(column, field): &(&Column, &Field)| column.value(**field, self.decimal_comma, &arena).is_none();
        match (read, self.columns.iter().zip(row).find(misfits)) {
            (Err(flaw), _) => flaw.error(text),
            (_, Some((column, field))) if self.layout.fits(row) => column.misfit(*field, self.decimal_comma),
            _ => self.layout.wrong_width(row.len(), text),
        }
    }

    fn changed(&self) -> IoError {
        IoError::new("the header has changed since this RDD first read it")
            .help("call sc.csvFile again")
            .in_file(&self.input.path)
    }
}
