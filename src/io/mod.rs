//! Text, CSV, JSON and object files: splits in, committed output out.
//!
//! The driver calls [`plan`], and a task calls [`read`] on its [`Split`]. Records borrow from a small
//! buffer that is reused. To save, the driver holds a [`Staging`] while each task fills a [`PartWriter`].

mod abandoned;
mod compression;
mod csv;
mod error;
mod input;
mod json;
mod marks;
mod objects;
mod options;
mod part;
mod paths;
mod scratch;
mod split;
mod staging;
mod text;
mod transcode;
mod window;

pub use abandoned::{occupy, remove_abandoned};
pub use error::IoError;
pub use options::{Format, ReadOptions, WriteOptions};
pub use part::{PartWriter, WriteStats};
pub use scratch::scratch_folder;
pub use split::{ReadStats, Split, plan, plan_saved_objects, read};
pub use staging::{Staging, Target};

use crate::value::Value;

/// The most bytes in one line, CSV row or JSON record.
pub const MAX_RECORD_BYTES: usize = 256 << 20;
/// The most bytes in a file that is read as one record, and in one frame of an object file.
pub const MAX_WHOLE_BYTES: usize = 1 << 30;

/// Readers pass on this many records at a time.
const BATCH: usize = 256;

/// Takes a reader's records.
type Sink<'a> = &'a mut dyn FnMut(&[Value]) -> Result<(), Stop>;

/// Why a reader ends early.
enum Stop {
    /// The sink wants no more.
    Refused,
    Failed(IoError),
    /// A fault this many bytes into the text in view. The window works out its line.
    At(usize, IoError),
}

impl From<IoError> for Stop {
    fn from(error: IoError) -> Self {
        Self::Failed(error)
    }
}

/// Passes on the records, if there are any, and empties the batch.
fn flush(batch: &mut Vec<Value>, out: Sink) -> Result<(), Stop> {
    if !batch.is_empty() {
        out(batch)?;
        batch.clear();
    }
    Ok(())
}
