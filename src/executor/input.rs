//! Counts the records that a task takes from its sources.

use super::pipeline::{Part, Task};
use super::stream::{Flow, Sink};
use crate::value::Value;

/// A reader that may stop early gets pieces of this share of what it has had, so that few records are counted unread.
const PIECE_SHARE: u64 = 256;

impl Task<'_> {
    /// `out`, counting what goes into it as input.
    pub fn counting<'s>(&'s self, part: Part<'s>, out: &'s mut Sink) -> impl FnMut(&[Value]) -> Flow {
        move |batch| self.count_input(part, batch.len() as u64, |at, len| out(&batch[at as usize..][..len as usize]))
    }

    /// Has `push` pass on `count` records of a source in pieces, each given by its start and length.
    pub fn count_input(&self, part: Part, count: u64, mut push: impl FnMut(u64, u64) -> Flow) -> Flow {
        let mut done = 0;
        while done < count {
            let mut metrics = self.metrics.borrow_mut();
            let most = if part.lazy { (metrics.input_records / PIECE_SHARE).max(1) } else { count };
            let piece = most.min(count - done);
            metrics.input_records += piece;
            drop(metrics);
            push(done, piece)?;
            done += piece;
        }
        Ok(())
    }
}
