//! Records as CSV rows that read back the same, and that a spreadsheet shows rather than runs.

use super::cells::plain_float;
use crate::io::part::push_text;
use crate::io::{IoError, WriteOptions};
use crate::value::{Fields, Shape, Value, View};

pub struct Writer {
    options: WriteOptions,
    /// For each byte, whether a cell that holds it needs quotes.
    needs_quotes: Box<[bool; 256]>,
    /// The last shared shape met, and where in it each column is.
    shape: Option<&'static Shape<'static>>,
    positions: Vec<usize>,
    pub escaped_cells: u64,
}

impl Writer {
    pub fn new(options: &WriteOptions) -> Self {
        // Every common separator is quoted, since a spreadsheet may split on another than ours.
        let special = [options.separator, b',', b';', b'\t', b'"', b'\n', b'\r'];
        let needs_quotes = Box::new(std::array::from_fn(|byte| special.contains(&(byte as u8))));
        Self { options: options.clone(), needs_quotes, shape: None, positions: Vec::new(), escaped_cells: 0 }
    }

    /// Appends the first line of the file.
    pub fn header(&mut self, out: &mut Vec<u8>) {
        if self.options.byte_order_mark {
            out.extend("\u{feff}".as_bytes());
        }
        let names = self.options.columns.clone();
        self.cells(names.iter().map(|name| Value::str(name)), out);
        out.push(b'\n');
    }

    /// Appends a map or an array, without a line break.
    pub fn row(&mut self, record: Value, out: &mut Vec<u8>) -> Result<(), IoError> {
        let width = self.options.columns.len();
        match record.view() {
            View::Array(items) if items.len() == width => self.cells(items.iter().copied(), out),
            View::Map(fields) | View::Dict(fields) => {
                let positions = self.take_positions(fields, record)?;
                self.cells(positions.iter().map(|position| *fields.at(*position)), out);
                self.positions = positions;
            }
            View::Array(items) => return Err(self.misfit(record, &format!("it has {} items", items.len()))),
            _ if width == 1 => self.cells([record].into_iter(), out),
            _ => return Err(self.misfit(record, "it is not a map or an array")),
        }
        Ok(())
    }

    fn take_positions(&mut self, fields: Fields, record: Value) -> Result<Vec<usize>, IoError> {
        let (shape, mut positions) = (fields.as_row().map(|(shape, _)| shape), std::mem::take(&mut self.positions));
        if !shape.zip(self.shape.take()).is_some_and(|(this, last)| std::ptr::eq(this, last)) {
            positions.clear();
            for name in &self.options.columns {
                let position = fields.position(Value::str(name));
                positions.push(position.ok_or_else(|| self.misfit(record, &format!("it has no field {name:?}")))?);
            }
        }
        self.shape = shape;
        Ok(positions)
    }

    fn misfit(&self, record: Value, why: &str) -> IoError {
        let columns = &self.options.columns;
        IoError::new(format!("saveAsCsvFile cannot write {} as a row: {why}", record.brief())).help(format!(
            "each record must be a map with the fields {columns:?}, or an array of {} values; () makes an empty cell",
            columns.len()
        ))
    }

    #[inline]
    fn cells<'a>(&mut self, cells: impl ExactSizeIterator<Item = Value<'a>>, out: &mut Vec<u8>) {
        let (start, count) = (out.len(), cells.len());
        for cell in cells {
            match cell.view() {
                View::Str(text) => self.text(text, out),
                View::Unit | View::Bool(_) | View::Int(_) | View::Float(_) if self.has_usual_separator() => {
                    push_text(cell, out);
                }
                _ => self.text(&cell.to_string(), out),
            }
            out.push(self.options.separator);
        }
        out.pop();
        // Bare separators would be read as a blank row, and skipped.
        if out.len() - start < count {
            out.splice(start..start, *b"\"\"");
        }
    }

    /// Whether the separator is one that no number or bool holds.
    fn has_usual_separator(&self) -> bool {
        matches!(self.options.separator, b',' | b';' | b'\t' | b'|')
    }

    #[inline]
    fn text(&mut self, text: &str, out: &mut Vec<u8>) {
        let bytes = text.as_bytes();
        let is_escaped = !self.options.keep_formulas && is_formula(text);
        let is_quoted = bytes.trim_ascii().len() < bytes.len()
            || bytes.iter().fold(false, |any, byte| any | self.needs_quotes[usize::from(*byte)]);
        if is_quoted {
            out.push(b'"');
        }
        if is_escaped {
            self.escaped_cells += 1;
            out.push(b'\'');
        }
        if is_quoted {
            let start = out.len();
            out.resize(start + bytes.len() * 2, 0);
            let (_, _, written) = csv_core::quote(bytes, &mut out[start..], b'"', b'"', true);
            out.truncate(start + written);
            out.push(b'"');
        } else {
            out.extend_from_slice(bytes);
        }
    }
}

/// Whether a spreadsheet could take the text for a formula. A negative number is just a number.
#[inline]
fn is_formula(text: &str) -> bool {
    match text.as_bytes().trim_ascii_start() {
        [b'-', ..] if plain_float(text).is_some() => false,
        [b'=' | b'+' | b'-' | b'@', ..] => true,
        _ => text.starts_with(['\t', '\r']),
    }
}
