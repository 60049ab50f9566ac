//! The SparkContext, transformations and actions as a plain Rust API.
//!
//! Each method is composed from the RDD classes that Spark composes it from, so ids, lineage and stages match.

mod actions;
mod call;
mod conf;
mod context;
mod keyed;
mod narrow;
mod numbers;
mod persist;
mod sort;
mod sources;

pub use actions::Entries;
pub use call::Call;
pub use conf::{Conf, ConfError, MAX_THREADS, Master};
pub use context::SparkContext;
pub use numbers::Stats;
pub use sources::Items;

pub use crate::scheduler::{CacheState, ShuffleState, StorageState};

type Result<T> = std::result::Result<T, crate::lang::ScriptError>;
