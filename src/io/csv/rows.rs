//! Cutting text into rows and fields without copying it.
//!
//! The csv crate copies each field, takes a quote after a space for text, and lets a quote that never closes
//! swallow the rest of the file. So the rules are here: spaces around a field are not part of it, a quote
//! opens only at the start of a field, and `""` within quotes is one quote.

use std::borrow::Cow;

use crate::io::IoError;
use crate::io::marks::Marks;

/// The most fields in one row.
pub(super) const MAX_COLUMNS: usize = 65_536;

/// A whole word, so that a field has no padding to copy byte by byte.
#[repr(usize)]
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
    pub const BLANK: Self = Self { text: "", quoting: Quoting::Bare };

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
        let spans_lines = row.contains(['\n', '\r']);
        let row = crate::value::Value::str(row).brief();
        let doubled = r#"within quotes, a quote is written twice, as in "5"" disk""#;
        match self {
            Self::Unclosed => {
                IoError::new(format!("a quote is never closed in the row {row}")).help(format!("close it; {doubled}"))
            }
            // Skipping such a row could drop many good ones.
            Self::AfterQuote if spans_lines => {
                IoError::new(format!("a quote takes in the lines after it, and text follows its end, in the row {row}"))
                    .help(format!("close or remove the quote on this line; {doubled}"))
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
    marks: Marks<'a, 4>,
    separator: u8,
    is_last: bool,
    /// Where the next row starts.
    pub done: usize,
}

impl<'a> Rows<'a> {
    pub fn new(text: &'a str, separator: u8, is_last: bool) -> Self {
        // A final CR may be half of a CRLF.
        let text = text.strip_suffix('\r').filter(|_| !is_last).unwrap_or(text);
        Self { text, marks: Marks::new(text.as_bytes(), [separator, b'"', b'\n', b'\r']), separator, is_last, done: 0 }
    }

    /// Puts the next row's fields in `row`. `None` if no whole row is left, which ends the reading.
    #[inline(always)]
    pub fn next(&mut self, row: &mut Vec<Field<'a>>) -> Option<Result<(), Flaw>> {
        let (text, bytes) = (self.text, self.text.as_bytes());
        let (mut at, mut flaw) = (self.done, None);
        if at == bytes.len() {
            return None;
        }
        row.clear();
        loop {
            let mut end = self.marks.next().unwrap_or(bytes.len());
            let field = match bytes.get(end) {
                Some(b'"') => self.field_with_quote(at, &mut end, &mut flaw),
                _ => bare(&text[at..end]),
            };
            if row.len() < MAX_COLUMNS {
                row.push(field);
            } else {
                flaw = Some(Flaw::TooWide);
            }
            at = end + 1;
            self.done = match bytes.get(end) {
                Some(byte) if *byte == self.separator => continue,
                Some(b'\r') if bytes.get(at) == Some(&b'\n') => self.marks.next()? + 1,
                Some(_) => at,
                None if self.is_last => end,
                None => return None,
            };
            return Some(flaw.map_or(Ok(()), Err));
        }
    }

    /// The field from `start`, which has a quote at `mark`. Moves `mark` on to the separator or break after it.
    #[inline(always)]
    fn field_with_quote(&mut self, start: usize, mark: &mut usize, flaw: &mut Option<Flaw>) -> Field<'a> {
        let (bytes, quote) = (self.text.as_bytes(), *mark);
        let field_end = |marks: &mut Marks<4>| marks.find(|at| bytes[*at] != b'"').unwrap_or(bytes.len());
        if !opens_field(bytes, quote, self.separator) {
            *mark = field_end(&mut self.marks);
            return bare(&self.text[start..*mark]);
        }
        let closed = closing_quote(bytes, &mut self.marks);
        *mark = field_end(&mut self.marks);
        let (close, quoting) = closed.unwrap_or((*mark, Quoting::Quoted));
        if closed.is_none() {
            *flaw = Some(Flaw::Unclosed);
        } else if !bytes[close + 1..*mark].iter().all(|byte| is_padding(*byte)) {
            *flaw = Some(Flaw::AfterQuote);
        }
        Field { text: &self.text[quote + 1..close], quoting }
    }

    /// The text of the row that `next` has just read from `start`.
    pub fn since(&self, start: usize) -> &'a str {
        self.text[start..self.done].trim_end_matches(['\r', '\n'])
    }
}

#[inline(always)]
fn bare(text: &str) -> Field<'_> {
    Field { text: text.trim_ascii(), quoting: Quoting::Bare }
}

fn is_padding(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}

/// Whether the quote at `quote`, which is not within quotes, has only spaces before it in its field.
#[inline(always)]
pub(super) fn opens_field(bytes: &[u8], quote: usize, separator: u8) -> bool {
    let before = bytes[..quote].iter().rfind(|byte| **byte == separator || !is_padding(**byte));
    before.is_none_or(|byte| [separator, b'\n', b'\r'].contains(byte))
}

/// Takes the marks after an opening quote, up to the quote that closes it.
#[inline(always)]
pub(super) fn closing_quote(bytes: &[u8], marks: &mut impl Iterator<Item = usize>) -> Option<(usize, Quoting)> {
    let mut quoting = Quoting::Quoted;
    loop {
        let close = marks.find(|at| bytes[*at] == b'"')?;
        if bytes.get(close + 1) != Some(&b'"') {
            return Some((close, quoting));
        }
        marks.next();
        quoting = Quoting::Escaped;
    }
}
