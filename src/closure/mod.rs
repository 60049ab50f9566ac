//! Runs captured closures: compiled and fused where it can, in Rhai's interpreter where it cannot.

mod callable;
mod chain;
mod checks;
mod compiler;
mod interpreted;
mod native;
mod runtime;
mod step;
#[cfg(any(test, fuzzing))]
mod tests;

pub use callable::{Callable, Pieces};
pub use chain::{Batch, Chain};
pub use checks::{items, not_a_pair};
pub use native::Slots;
pub use runtime::Runtime;
pub use step::{Origin, Step, StepKind};
#[cfg(fuzzing)]
pub use tests::fuzz;
