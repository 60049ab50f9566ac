//! What tasks are given: closures cut loose from the session, compiled and fused where they can be, else evaluated.

mod cache;
mod callable;
mod capture;
mod captured;
mod chain;
pub(super) mod checks;
mod interpreted;
mod slots;
mod step;

pub(super) use cache::Profile;
pub use cache::Runtime;
pub use callable::{Callable, Pieces};
pub use captured::Closure;
pub use chain::{Batch, Chain};
pub use checks::{items, not_a_pair};
pub use slots::Slots;
pub use step::{Origin, Step, StepKind};
