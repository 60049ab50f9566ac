//! Runs tasks on a Spark cluster. Spark places them and moves their shuffle blocks; our own executor runs inside them.
//!
//! The shell talks to a Java bridge (`bridge/`), which is a Spark application. Beside each of its executors runs this
//! binary again, as a worker. Plans, blocks and results cross the JVMs as bytes that only Rust reads.

mod application;
mod backend;
mod executors;
mod install;
mod launch;
mod link;
mod payload;
mod pieces;
mod worker;

pub use backend::ClusterBackend;
pub use launch::ClusterConfig;
pub use worker::serve;
