//! JSON lines, and JSON documents that span lines.

use std::ops::Range;

use serde::de::IgnoredAny;

use super::input::{END, Input};
use super::text::Lines;
use super::{BATCH, IoError, MAX_RECORD_BYTES, Sink, Stop, flush, window};
use crate::value::{Arena, Value};

const SKIP_HELP: &str = r#"fix the line, or drop bad lines with #{malformed: "skip"}"#;
const MULTI_LINE_HELP: &str =
    r#"if one document spans several lines, pass #{multiLine: true}; to drop bad lines, #{malformed: "skip"}"#;

/// Reads a record from each line that is not blank, and gives the number of bad lines that it skipped.
pub(super) fn read_lines(input: &Input, range: &Range<u64>, skip_bad: bool, out: Sink) -> Result<u64, Stop> {
    let (mut arena, mut skipped) = (Arena::new(), 0);
    window::scan(input, input.whole_lines(range)?, MAX_RECORD_BYTES, |text, is_last| {
        let mut lines = Lines::new(text, is_last);
        loop {
            arena.reset();
            let mut batch = Vec::with_capacity(BATCH);
            while batch.len() < BATCH {
                let start = lines.done;
                let Some(line) = lines.next() else { return flush(&mut batch, out).map(|()| start) };
                match arena.parse_json(line) {
                    Ok(record) => batch.push(record),
                    Err(_) if line.trim().is_empty() => {}
                    Err(_) if skip_bad => skipped += 1,
                    Err(error) => {
                        flush(&mut batch, out)?;
                        // A later split of a pretty-printed file starts in the middle of a document.
                        let is_fragment = error.is_eof() || line.starts_with([' ', '\t', '}', ']']);
                        let is_fragment = is_fragment || line.trim_end().ends_with(',');
                        let help = if is_fragment { MULTI_LINE_HELP } else { SKIP_HELP };
                        let problem = format!("{} at column {} of {}", cause(&error), error.column(), quoted(line));
                        return Err(Stop::At(start, IoError::new(problem).help(help)));
                    }
                }
            }
            flush(&mut batch, out)?;
        }
    })?;
    Ok(skipped)
}

/// What may come next in a file of documents.
#[derive(Clone, Copy, PartialEq)]
enum Next {
    Document,
    FirstElement,
    Element,
    Comma,
}

/// Reads each document of a file, or, where one is an array, its elements. Only one is in memory at a time.
pub(super) fn read_documents(input: &Input, out: Sink) -> Result<(), Stop> {
    let (mut arena, mut next) = (Arena::new(), Next::Document);
    window::scan(input, 0..END, MAX_RECORD_BYTES, |text, is_last| {
        arena.reset();
        let (mut batch, mut at) = (Vec::with_capacity(BATCH), 0);
        let end = loop {
            let rest = text[at..].trim_ascii_start();
            at = text.len() - rest.len();
            let fault = |problem: &str| Err(Stop::At(at, broken(format!("not valid JSON: {problem}"), rest)));
            (next, at) = match (next, rest.as_bytes().first()) {
                (_, None) if is_last && next != Next::Document => break fault("the array is never closed"),
                (_, None) => break Ok(at),
                (Next::Document, Some(b'[')) => (Next::FirstElement, at + 1),
                (Next::FirstElement | Next::Comma, Some(b']')) => (Next::Document, at + 1),
                (Next::Comma, Some(b',')) => (Next::Element, at + 1),
                (Next::Comma, _) => break fault("expected `,` or `]`"),
                _ => match first_value(&arena, rest, is_last) {
                    Ok(None) => break Ok(at),
                    Ok(Some((record, len))) => {
                        batch.push(record);
                        (if next == Next::Document { next } else { Next::Comma }, at + len)
                    }
                    Err(error) => {
                        let lines = rest.split_inclusive('\n').take(error.line().saturating_sub(1));
                        let line = lines.map(str::len).sum::<usize>();
                        break Err(Stop::At(at + line, broken(cause(&error), &rest[line..])));
                    }
                },
            };
            if batch.len() == BATCH {
                flush(&mut batch, out)?;
            }
        };
        flush(&mut batch, out)?;
        end
    })
}

/// The value that `text` starts with and its length, or `None` if more text could still change it.
fn first_value<'a>(arena: &'a Arena, text: &'a str, is_last: bool) -> serde_json::Result<Option<(Value<'a>, usize)>> {
    // A number that the window cuts looks whole, or wrong.
    let text = if is_last { text } else { text.trim_end_matches(|c: char| c.is_ascii_digit() || "+-.eE".contains(c)) };
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    match values.next() {
        None => Ok(None),
        Some(Err(error)) if error.is_eof() && !is_last => Ok(None),
        Some(Err(error)) => Err(error),
        Some(Ok(_)) => Ok(Some((arena.parse_json(&text[..values.byte_offset()])?, values.byte_offset()))),
    }
}

/// The parser's message, without its position, which counts from the start of the record.
fn cause(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
    format!("not valid JSON: {}", cause.replace("recursion limit exceeded", "nested more than 127 levels deep"))
}

fn quoted(text: &str) -> String {
    Value::str(text).brief()
}

fn broken(problem: String, from: &str) -> IoError {
    let place = from.lines().next().map_or(String::new(), |line| format!(", in {}", quoted(line.trim())));
    IoError::new(format!("{problem}{place}"))
        .help("fix the document; with multiLine, nothing after a fault can be read")
}
