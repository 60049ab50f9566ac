//! Runs tasks: the `local[N]` pool, and the pipeline that takes a partition through a stage's operators.
//!
//! Records are pushed from a stage's sources to its output in batches that last only for the call.

mod actions;
mod caching;
mod fold;
mod held;
mod input;
mod keyed;
mod local;
mod narrow;
mod partition;
mod pipe;
mod pipeline;
mod sample;
mod sort;
mod statistics;
mod stream;
mod task;
mod worker;

pub use fold::merge;
pub use local::{LocalBackend, LocalConfig};
pub use partition::partition_of;
pub use task::*;
pub use worker::{Finished, Stage, Worker};

pub use crate::storage::CachedPartition;
