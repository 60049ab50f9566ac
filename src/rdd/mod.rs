//! Lineage as data: RDDs, their dependencies and their partitioners.

mod debug;
mod node;
mod op;
mod partitioning;
mod registry;

pub use debug::CacheUse;
pub use node::{Checkpoint, Dependency, Rdd, RddInfo, Recipe, WeakRdd};
pub use op::*;
pub use partitioning::{Layout, MAX_PARTITIONS};
pub use registry::{Registry, Unreachable};
