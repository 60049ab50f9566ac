//! A sliding view of a file: one reused buffer, which grows only for a record that does not fit.

use std::io::{self, Read};
use std::ops::Range;

use encoding_rs::UTF_8;

use super::input::{END, Input, too_long};
use super::{IoError, Stop};
use crate::value::Value;

/// Small enough to stay in the processor's cache beside the records made from it.
const FIRST_SIZE: u64 = 64 << 10;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Shows `consume` the text of a range, piece by piece, and whether each piece is the last.
///
/// It returns how many bytes it is done with, and sees the rest again at the start of the next piece.
/// Text before an invalid byte or a read error is shown before that fault is reported.
pub(super) fn scan(
    input: &Input,
    range: Range<u64>,
    limit: usize,
    mut consume: impl FnMut(&str, bool) -> Result<usize, Stop>,
) -> Result<(), Stop> {
    let mut window = Window::new(input, &range, input.utf8(range.clone())?, limit);
    let scanned = window.slide(|bytes, is_last| {
        let whole = if is_last { bytes } else { without_cut_character(bytes) };
        if let Ok(text) = simdutf8::basic::from_utf8(whole) {
            return consume(text, is_last);
        }
        let (valid, invalid) = whole.utf8_chunks().next().map_or(("", whole), |run| (run.valid(), run.invalid()));
        consume(valid, false)?;
        Err(Stop::At(valid.len(), invalid_text(input, valid, invalid)))
    });
    scanned.map_err(|stop| window.place(stop))
}

/// Like [`scan`], on the file's own bytes from `start`. `consume` is also told the offset of each piece.
pub(super) fn scan_bytes(
    input: &Input,
    start: u64,
    limit: usize,
    mut consume: impl FnMut(u64, &[u8], bool) -> Result<usize, Stop>,
) -> Result<(), Stop> {
    let mut window = Window::new(input, &(start..END), input.bytes(start..END)?, limit);
    window.keeps_mark = true;
    let mut offset = start;
    let scanned = window.slide(|bytes, is_last| consume(offset, bytes, is_last).inspect(|done| offset += *done as u64));
    scanned.map_err(|stop| window.place(stop))
}

struct Window<'a> {
    input: &'a Input,
    stream: Box<dyn Read>,
    /// Where in the file the stream starts.
    start: u64,
    keeps_mark: bool,
    limit: usize,
    buffer: Vec<u8>,
    filled: usize,
    /// How far into the stream the buffer starts.
    offset: u64,
}

impl<'a> Window<'a> {
    fn new(input: &'a Input, range: &Range<u64>, stream: Box<dyn Read>, limit: usize) -> Self {
        let size = range.end.min(input.len).saturating_sub(range.start).clamp(1 << 10, FIRST_SIZE);
        let buffer = vec![0; size as usize];
        Self { input, stream, start: range.start, keeps_mark: range.start > 0, limit, buffer, filled: 0, offset: 0 }
    }

    fn slide(&mut self, mut consume: impl FnMut(&[u8], bool) -> Result<usize, Stop>) -> Result<(), Stop> {
        loop {
            let filled = self.fill();
            if !self.keeps_mark && self.offset == 0 && self.buffer[..self.filled].starts_with(BYTE_ORDER_MARK) {
                self.discard(BYTE_ORDER_MARK.len());
            }
            let done = consume(&self.buffer[..self.filled], matches!(filled, Ok(true)))?;
            if filled.map_err(|error| self.input.failed(&error))? {
                return Ok(());
            }
            self.discard(done);
            // The largest buffer holds a record of the limit, with its line break and a look past it.
            let largest = self.limit + 8;
            if self.filled == largest {
                return Err(Stop::At(0, too_long(self.limit)));
            }
            if self.filled > self.buffer.len() / 2 && self.buffer.len() < largest {
                let size = if self.buffer.len() * 2 < self.limit { self.buffer.len() * 2 } else { largest };
                self.buffer.reserve_exact(size - self.buffer.len());
                self.buffer.resize(size, 0);
            }
        }
    }

    /// Reads until the buffer is full, and tells whether the stream ended first.
    fn fill(&mut self) -> io::Result<bool> {
        while self.filled < self.buffer.len() {
            match self.stream.read(&mut self.buffer[self.filled..]) {
                Ok(0) => return Ok(true),
                Ok(len) => self.filled += len,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(false)
    }

    fn discard(&mut self, len: usize) {
        self.buffer.copy_within(len..self.filled, 0);
        self.filled -= len;
        self.offset += len as u64;
    }

    /// Gives a fault in the buffer its file and line.
    fn place(&self, stop: Stop) -> Stop {
        let Stop::At(at, error) = stop else { return stop };
        Stop::Failed(match self.input.line_number(self.start, self.offset + at as u64) {
            Some(line) => error.at_line(&self.input.path, line),
            None => error.in_file(&self.input.path),
        })
    }
}

/// Leaves a last character of several bytes for the next piece, as it may not be whole.
fn without_cut_character(bytes: &[u8]) -> &[u8] {
    match bytes.iter().rev().take(3).position(|byte| !(0x80..0xc0).contains(byte)) {
        Some(back) if bytes[bytes.len() - 1 - back] >= 0xc0 => &bytes[..bytes.len() - 1 - back],
        _ => bytes,
    }
}

fn invalid_text(input: &Input, before: &str, invalid: &[u8]) -> IoError {
    let line = before.rsplit(['\n', '\r']).next().unwrap_or_default();
    let place = match &line[line.ceil_char_boundary(line.len().saturating_sub(30))..] {
        "" => "at the start of the line".to_owned(),
        context => format!("after {}", Value::str(context).brief()),
    };
    let encoding = input.encoding();
    let what = if encoding == UTF_8 { format!("the byte 0x{:02X}", invalid[0]) } else { "a byte".to_owned() };
    IoError::new(format!("the text is not valid {}: {what} {place}", encoding.name())).help(
        r#"name the file's encoding, as in #{encoding: "windows-1252"}, or pass #{invalid: "replace"} for U+FFFD"#,
    )
}
