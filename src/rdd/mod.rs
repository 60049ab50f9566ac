//! Lineage as data: RDDs, their dependencies and their partitioners.

mod op;

pub use op::*;
