//! What each operation on values means. The evaluator and compiled code both call this, so they cannot disagree.

pub(super) mod access;
pub(super) mod compare;
pub(super) mod context;
pub(super) mod dispatch;
mod environment;
pub(super) mod iterate;
pub(super) mod operators;
mod program;
mod shared;
pub(super) mod stock;

pub use context::{Console, Interrupt, STACK_BYTES, Stream, TaskInfo, TaskScope, interrupt, print};
pub(super) use environment::{Code, Environment, Functions, Mention, Pointer};
pub use iterate::as_array;
pub use program::{Caller, Host};
pub(super) use program::{Module, Program};
pub use shared::{
    Accumulator, AccumulatorKind, AccumulatorUpdate, Broadcast, TaskContext, WeakAccumulator, WeakBroadcast,
};
