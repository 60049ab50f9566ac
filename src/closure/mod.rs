//! Runs captured closures: compiled and fused where it can, in Rhai's interpreter where it cannot.

mod chain;
mod checks;
mod interpreted;
mod runtime;
mod step;

pub use chain::{Batch, Chain};
pub use checks::{items, not_a_pair};
pub use runtime::{Callable, Runtime, Slots};
pub use step::{Origin, Step, StepKind};
