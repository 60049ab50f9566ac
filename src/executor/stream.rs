//! What operators share: how records are passed on, and why a stream of them ends early.

use crate::io::IoError;
use crate::lang::ScriptError;
use crate::lang::closure::{Origin, not_a_pair};
use crate::storage::{BATCH, LostOutput, StorageError};
use crate::value::{Value, ValueError};

/// Why records stopped flowing.
#[derive(Debug)]
pub enum Stop {
    /// `take` has all that it wants.
    Enough,
    Failed(ScriptError),
    Lost(LostOutput),
    /// A partition that the plan counted on is not in the cache.
    Evicted,
    /// A block that the task can make again is damaged, so the task should start over.
    Damaged(ScriptError),
}

impl From<ScriptError> for Stop {
    fn from(error: ScriptError) -> Self {
        Self::Failed(error)
    }
}

impl From<IoError> for Stop {
    fn from(error: IoError) -> Self {
        Self::Failed(error.into())
    }
}

impl From<StorageError> for Stop {
    fn from(error: StorageError) -> Self {
        match error {
            StorageError::Damaged(_) => Self::Damaged(error.into()),
            _ => Self::Failed(error.into()),
        }
    }
}

pub type Flow<T = ()> = Result<T, Stop>;

/// Takes a batch of records, which last only for the call.
pub type Sink<'s> = dyn FnMut(&[Value]) -> Flow + 's;

/// Pushes all its records into a sink.
pub type Source<'s> = dyn FnMut(&mut Sink) -> Flow + 's;

/// An error that names the method at fault and points at its call.
#[cold]
pub fn failure(origin: &Origin, message: impl std::fmt::Display) -> ScriptError {
    ScriptError::new(format!("{} {message}", origin.method)).at(origin.site)
}

#[cold]
pub fn unsortable(origin: &Origin, error: ValueError) -> ScriptError {
    failure(origin, error)
}

#[inline]
pub fn pair<'a>(record: Value<'a>, origin: &Origin) -> Result<(Value<'a>, Value<'a>), ScriptError> {
    record.as_pair().ok_or_else(|| not_a_pair(record, origin))
}

/// Hands `items` to `flush` a batch at a time.
#[inline]
pub fn in_batches<T>(mut items: impl Iterator<Item = T>, mut flush: impl FnMut(&[T]) -> Flow) -> Flow {
    let mut batch = Vec::with_capacity(items.size_hint().0.min(BATCH));
    loop {
        batch.extend(items.by_ref().take(BATCH));
        if !batch.is_empty() {
            flush(&batch)?;
        }
        if batch.len() < BATCH {
            return Ok(());
        }
        batch.clear();
    }
}

pub fn emit<'a>(records: impl Iterator<Item = Value<'a>>, out: &mut Sink) -> Flow {
    in_batches(records, |batch| out(batch))
}

/// Passes on each item as a two-element array.
pub fn emit_pairs<'a>(pairs: impl Iterator<Item = [Value<'a>; 2]>, out: &mut Sink) -> Flow {
    in_batches(pairs, |batch| emit_batch_of_pairs(batch, out))
}

pub fn emit_batch_of_pairs(pairs: &[[Value; 2]], out: &mut Sink) -> Flow {
    out(&pairs.iter().map(|pair| Value::array(pair)).collect::<Vec<_>>())
}
