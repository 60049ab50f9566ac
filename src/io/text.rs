//! Lines and whole files as text.

use std::ops::Range;

use super::input::{END, Input};
use super::marks::Marks;
use super::{BATCH, IoError, MAX_RECORD_BYTES, MAX_WHOLE_BYTES, Sink, Stop, flush, window};
use crate::value::Value;

/// The whole lines at the start of a text, which end at LF, CRLF or CR.
pub(super) struct Lines<'a> {
    text: &'a str,
    breaks: Marks<'a, 2>,
    is_last: bool,
    /// Where the next line starts.
    pub done: usize,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str, is_last: bool) -> Self {
        // A final CR may be half of a CRLF.
        let text = text.strip_suffix('\r').filter(|_| !is_last).unwrap_or(text);
        Self { text, breaks: Marks::new(text.as_bytes(), *b"\n\r"), is_last, done: 0 }
    }
}

impl<'a> Iterator for Lines<'a> {
    type Item = &'a str;

    #[inline(always)]
    fn next(&mut self) -> Option<&'a str> {
        let start = self.done;
        let Some(end) = self.breaks.next() else {
            return (self.is_last && start < self.text.len()).then(|| {
                self.done = self.text.len();
                &self.text[start..]
            });
        };
        self.done = end + 1;
        if self.text.as_bytes()[end..].starts_with(b"\r\n") {
            self.breaks.next();
            self.done += 1;
        }
        Some(&self.text[start..end])
    }
}

pub(super) fn read_lines(input: &Input, range: &Range<u64>, out: Sink) -> Result<(), Stop> {
    window::scan(input, input.whole_lines(range)?, MAX_RECORD_BYTES, |text, is_last| {
        let mut lines = Lines::new(text, is_last);
        let mut batch = Vec::with_capacity(BATCH);
        for line in &mut lines {
            batch.push(Value::str(line));
            if batch.len() == BATCH {
                flush(&mut batch, out)?;
            }
        }
        flush(&mut batch, out)?;
        Ok(lines.done)
    })
}

/// Passes on `[url, text]`.
pub(super) fn read_whole(input: &Input, out: Sink) -> Result<(), Stop> {
    if input.len > MAX_WHOLE_BYTES as u64 {
        let problem = format!("the file is larger than the limit of {} MiB for one record", MAX_WHOLE_BYTES >> 20);
        return Err(IoError::new(problem).help("read it line by line with sc.textFile").in_file(&input.path).into());
    }
    let url = format!("file:{}", input.path.display());
    window::scan(input, 0..END, MAX_WHOLE_BYTES, |text, is_last| {
        if is_last {
            out(&[Value::array(&[Value::str(&url), Value::str(text)])])?;
        }
        Ok(0)
    })
}
