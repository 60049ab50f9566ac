//! Where the pieces of a file start. A line break may be inside quotes, which only the bytes before it can tell.
//!
//! So cuts are found in order, by a pass that stops only at quotes. It runs when a task first needs a cut:
//! `first()` on a huge file reads little, and later passes overlap earlier tasks.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::rows::{closing_quote, is_padding};
use crate::io::input::{END, Input};
use crate::io::{IoError, MAX_RECORD_BYTES, Stop, window};

/// One end of a piece: the offset of a line break between two rows, or an end of the file.
#[derive(Clone, Debug)]
pub(super) enum Cut {
    Known(u64),
    Pending(Arc<Cuts>, usize),
}

#[derive(Debug)]
pub(super) struct Cuts {
    pub input: Arc<Input>,
    pub separator: u8,
    /// Each cut is at the first break between rows from one of these offsets on.
    pub wanted: Vec<u64>,
    /// Where the rows start, and then the cuts found so far.
    pub found: Mutex<Vec<u64>>,
}

impl Cut {
    pub fn offset(&self) -> Result<u64, IoError> {
        let (cuts, position) = match self {
            Self::Known(offset) => return Ok(*offset),
            Self::Pending(cuts, position) => (cuts, *position),
        };
        loop {
            // Released after each step, for the tasks that wait on an earlier cut.
            let mut found = cuts.found.lock();
            if let Some(offset) = found.get(position + 1) {
                return Ok(*offset);
            }
            let next = cuts.find(found[found.len() - 1], cuts.wanted[found.len() - 1])?;
            found.push(next);
        }
    }
}

impl Cuts {
    /// The first break between rows at or after `wanted`. No quotes are open at `from`.
    fn find(&self, from: u64, wanted: u64) -> Result<u64, IoError> {
        let mut cut = END;
        if from == END {
            return Ok(cut);
        }
        let scanned = window::scan_bytes(&self.input, from, MAX_RECORD_BYTES, |offset, bytes, _| {
            let earliest = usize::try_from(wanted.saturating_sub(offset)).unwrap_or(usize::MAX);
            match row_break(bytes, earliest, self.separator) {
                Ok(at) => cut = offset + at as u64,
                Err(done) => return Ok(done),
            }
            Err(Stop::Refused)
        });
        match scanned {
            Err(Stop::Failed(error)) => Err(error),
            _ => Ok(cut),
        }
    }
}

/// The first line break outside quotes from `earliest` on, or else how many bytes are whole rows.
fn row_break(bytes: &[u8], earliest: usize, separator: u8) -> Result<usize, usize> {
    let is_break = |byte: &u8| matches!(byte, b'\n' | b'\r');
    let (mut at, mut whole) = (0, 0);
    loop {
        let quote = memchr::memchr(b'"', &bytes[at..]).map_or(bytes.len(), |found| at + found);
        let from = at.max(earliest);
        if let Some(found) = bytes.get(from..quote).and_then(|outside| outside.iter().position(is_break)) {
            return Ok(from + found);
        }
        whole = bytes[at..quote].iter().rposition(is_break).map_or(whole, |found| at + found + 1);
        if quote == bytes.len() {
            return Err(whole);
        }
        at = match bytes[..quote].iter().rfind(|byte| !is_padding(**byte, separator)) {
            Some(before) if *before != separator && !is_break(before) => quote + 1,
            _ => closing_quote(bytes, quote + 1).ok_or(whole)?.0 + 1,
        };
    }
}

/// Another machine gets the offset, so that it need not pass over the file again.
impl Serialize for Cut {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.offset().map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Cut {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        u64::deserialize(deserializer).map(Self::Known)
    }
}
