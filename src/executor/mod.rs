//! The local thread pool, and the pipeline that a task runs.

mod task;

pub use task::*;
