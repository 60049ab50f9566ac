//! The language: Rhai's syntax, with rules of our own, over our own values.
//!
//! Text goes through `syntax` to a tree, and through `rules`. The `evaluator` runs that tree, and the `compiler` turns
//! its hot parts and tasks' closures into machine code. Both call the `runtime` for what each operation means, and
//! that calls the `library`. A `session` holds the driver's variables, and `closure` is what tasks are given.

pub mod closure;
mod compiler;
mod error;
mod evaluator;
mod library;
mod rules;
mod runtime;
mod session;
mod source;
mod syntax;
#[cfg(any(test, fuzzing))]
mod tests;

pub use closure::Closure;
pub use error::{ErrorKind, Failure, MAX_CALL_DEPTH, ScriptError};
pub use library::{Entry, entries as library, parse_iso};
pub use runtime::{
    Accumulator, AccumulatorKind, AccumulatorUpdate, Broadcast, Caller, Console, Host, Interrupt, STACK_BYTES, Stream,
    TaskContext, TaskInfo, TaskScope, WeakAccumulator, WeakBroadcast, as_array, interrupt, print,
};
pub use session::{Outcome, Session};
pub use source::{Site, Source, SourceId, Sources};
pub use syntax::{KEYWORDS, Statements, Token, TokenKind, scan, split};
#[cfg(fuzzing)]
pub use tests::fuzz;
