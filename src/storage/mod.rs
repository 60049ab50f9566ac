//! What tasks leave behind, and the memory they work in: shuffle blocks, the cache, the budget and spill files.

mod block;
mod budget;
mod cache;
mod disk;
mod key_kinds;
mod process;
mod shuffle;
mod store;

use std::path::PathBuf;

pub use block::{BATCH, Block, BlockWriter, Keep, unpack};
pub use budget::{Budget, Lease, largest_lease};
pub use cache::{Cache, Cached, CachedPartition, Claim, Lookup};
pub use key_kinds::KeyKinds;
pub use process::{ProcessSize, address_limit, available_memory, note_growth, process_size, task_stack_bytes};
pub use shuffle::{Fetched, LostOutput, MapOutput, Parcel, ShuffleBlocks, ShuffleSource, ShuffleStore};
pub use store::{Memory, Store};

use crate::lang::ScriptError;
use crate::value::ValueError;

#[derive(Debug, thiserror::Error)]
pub enum StorageError {
    #[error("cannot write spill files in {}: {cause}", .folder.display())]
    Write { folder: PathBuf, cause: std::io::Error },
    #[error("a spill file is damaged: {0}")]
    Damaged(String),
    #[error(transparent)]
    Value(#[from] ValueError),
}

impl From<StorageError> for ScriptError {
    fn from(error: StorageError) -> Self {
        let plain = Self::new(error.to_string());
        match error {
            StorageError::Value(_) => plain,
            _ => plain.help("choose a writable folder with free space: --conf spark.local.dir=FOLDER"),
        }
    }
}
