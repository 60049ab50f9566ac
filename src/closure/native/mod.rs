//! The Rust side of compiled code: the frame that it runs in, and the functions that it calls.

mod boundary;
mod containers;
pub(super) mod helpers;
mod library;
mod operators;
mod slots;

pub(super) use boundary::{FAILED, Frame, Instance, Kernel, Work};
pub(super) use containers::{FieldCache, Lookup, Reading};
pub(super) use library::{CallSite, Change};
pub use slots::Slots;
