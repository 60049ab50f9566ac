//! Apache Spark's `spark-shell` as one native binary, with Rhai as its language.
//!
//! `docs/architecture.md` maps the modules and says which may use which.

pub mod api;
pub mod cluster;
pub mod executor;
pub mod io;
pub mod lang;
pub mod rdd;
pub mod repl;
pub mod scheduler;
pub mod script;
pub mod storage;
pub mod ui;
pub mod value;
