//! Runs captured closures: compiled and fused where it can, in Rhai's interpreter where it cannot.

mod step;

pub use step::{Origin, Step, StepKind};
