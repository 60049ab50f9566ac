//! Where the pieces of a file start. A line break may be inside quotes, which only the bytes before it can tell.
//!
//! So cuts are found in order, by a pass that looks only at quotes and breaks. It runs when a task first needs a cut:
//! `first()` on a huge file reads little, and later passes overlap earlier tasks.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::rows::{closing_quote, opens_field};
use crate::io::input::{END, Input};
use crate::io::marks::Marks;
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
    if earliest >= bytes.len() && memchr::memchr(b'"', bytes).is_none() {
        return Err(memchr::memrchr2(b'\n', b'\r', bytes).map_or(0, |last| last + 1));
    }
    let (mut marks, mut whole) = (Marks::new(bytes, *b"\"\n\r"), 0);
    while let Some(at) = marks.next() {
        match bytes[at] {
            b'"' if opens_field(bytes, at, separator) => _ = closing_quote(bytes, &mut marks),
            b'"' => {}
            _ if at >= earliest => return Ok(at),
            _ => whole = at + 1,
        }
    }
    Err(whole)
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
