//! Cutting text into rows and fields without copying it.
//!
//! The csv crate copies each field, takes a quote after a space for text, and lets a quote that never closes
//! swallow the rest of the file. So the rules are here: spaces around a field are not part of it, a quote
//! opens only at the start of a field, and `""` within quotes is one quote.

use std::borrow::Cow;

use crate::io::IoError;

/// The most fields in one row.
pub(super) const MAX_COLUMNS: usize = 65_536;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Quoting {
    Bare,
    Quoted,
    /// Quoted, with doubled quotes inside.
    Escaped,
}

#[derive(Clone, Copy)]
pub(super) struct Field<'a> {
    /// Without the spaces or quotes around it.
    pub text: &'a str,
    pub quoting: Quoting,
}

impl<'a> Field<'a> {
    pub fn unescaped(self) -> Cow<'a, str> {
        if self.quoting == Quoting::Escaped { self.text.replace("\"\"", "\"").into() } else { self.text.into() }
    }
}

/// Whether a row is an empty line, or the separators that a spreadsheet writes for one.
#[inline]
pub(super) fn is_blank(row: &[Field]) -> bool {
    row.iter().all(|field| field.text.is_empty() && field.quoting == Quoting::Bare)
}

/// The number of fields up to the last that is not empty.
pub(super) fn filled_width(row: &[Field]) -> usize {
    row.iter().rposition(|field| !field.text.is_empty()).map_or(0, |last| last + 1)
}

/// What is wrong with a row, whatever its columns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flaw {
    Unclosed,
    AfterQuote,
    TooWide,
}

impl Flaw {
    pub fn error(self, row: &str) -> IoError {
        let row = crate::value::Value::str(row).brief();
        let doubled = r#"within quotes, a quote is written twice, as in "5"" disk""#;
        match self {
            Self::Unclosed => {
                IoError::new(format!("a quote is never closed in the row {row}")).help(format!("close it; {doubled}"))
            }
            Self::AfterQuote => IoError::new(format!("text follows a closing quote in the row {row}"))
                .help(format!(r#"{doubled}; to drop such rows, pass #{{malformed: "skip"}}"#)),
            Self::TooWide => IoError::new(format!("the row has more than the limit of {MAX_COLUMNS} columns"))
                .help("read the file with sc.textFile and split its lines"),
        }
    }
}

/// The whole rows at the start of a text.
pub(super) struct Rows<'a> {
    text: &'a str,
    separator: u8,
    is_last: bool,
    /// Where the next row starts.
    pub done: usize,
}

impl<'a> Rows<'a> {
    pub fn new(text: &'a str, separator: u8, is_last: bool) -> Self {
        // A final CR may be half of a CRLF.
        let text = text.strip_suffix('\r').filter(|_| !is_last).unwrap_or(text);
        Self { text, separator, is_last, done: 0 }
    }

    /// Puts the next row's fields in `row`. `None` if no whole row is left.
    #[inline]
    pub fn next(&mut self, row: &mut Vec<Field<'a>>) -> Option<Result<(), Flaw>> {
        let bytes = self.text.as_bytes();
        let (mut at, mut flaw) = (self.done, None);
        if at == bytes.len() {
            return None;
        }
        row.clear();
        loop {
            while bytes.get(at).is_some_and(|byte| is_padding(*byte, self.separator)) {
                at += 1;
            }
            let (field, end) = if bytes.get(at) == Some(&b'"') {
                self.quoted(at + 1, &mut flaw)
            } else {
                let end = field_end(bytes, at, self.separator);
                (Field { text: self.text[at..end].trim_ascii_end(), quoting: Quoting::Bare }, end)
            };
            if row.len() < MAX_COLUMNS {
                row.push(field);
            } else {
                flaw = Some(Flaw::TooWide);
            }
            at = end + 1;
            self.done = match bytes.get(end) {
                Some(byte) if *byte == self.separator => continue,
                Some(b'\r') if bytes.get(at) == Some(&b'\n') => at + 1,
                Some(_) => at,
                None if self.is_last => end,
                None => return None,
            };
            return Some(flaw.map_or(Ok(()), Err));
        }
    }

    /// The field whose text starts at `start`, and where the separator or line break after it is.
    #[inline]
    fn quoted(&self, start: usize, flaw: &mut Option<Flaw>) -> (Field<'a>, usize) {
        let bytes = self.text.as_bytes();
        let Some((close, quoting)) = closing_quote(bytes, start) else {
            *flaw = Some(Flaw::Unclosed);
            return (Field { text: &self.text[start..], quoting: Quoting::Quoted }, bytes.len());
        };
        let end = field_end(bytes, close + 1, self.separator);
        if !bytes[close + 1..end].trim_ascii().is_empty() {
            *flaw = Some(Flaw::AfterQuote);
        }
        (Field { text: &self.text[start..close], quoting }, end)
    }

    /// The text of the row that `next` has just read from `start`.
    pub fn since(&self, start: usize) -> &'a str {
        self.text[start..self.done].trim_end_matches(['\r', '\n'])
    }
}

#[inline]
pub(super) fn is_padding(byte: u8, separator: u8) -> bool {
    (byte == b' ' || byte == b'\t') && byte != separator
}

/// Where the quotes close around text that begins at `start`.
#[inline]
pub(super) fn closing_quote(bytes: &[u8], mut start: usize) -> Option<(usize, Quoting)> {
    let mut quoting = Quoting::Quoted;
    loop {
        let close = start + memchr::memchr(b'"', &bytes[start..])?;
        if bytes.get(close + 1) != Some(&b'"') {
            return Some((close, quoting));
        }
        (start, quoting) = (close + 2, Quoting::Escaped);
    }
}

/// The first separator or line break from `at` on, or the end. Fields are too short for `memchr` to pay.
#[inline]
fn field_end(bytes: &[u8], mut at: usize, separator: u8) -> usize {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    while let Some(word) = bytes[at..].first_chunk().copied().map(u64::from_le_bytes) {
        // The lowest byte that equals `byte` is the lowest whose top bit this sets.
        let equal = |byte: u8| {
            let difference = word ^ (ONES * u64::from(byte));
            difference.wrapping_sub(ONES) & !difference
        };
        let found = (equal(separator) | equal(b'\n') | equal(b'\r')) & (ONES << 7);
        if found != 0 {
            return at + found.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    memchr::memchr3(separator, b'\n', b'\r', &bytes[at..]).map_or(bytes.len(), |found| at + found)
}
