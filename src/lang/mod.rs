//! Rhai as we run it: line breaks, the rewrite of silent mistakes, the added library, and captures.
//!
//! Text is parsed by Rhai, copied into a [`tree`], and rewritten. The interpreter gets that tree back as Rhai text,
//! and the closure compiler reads it directly.

mod access;
mod capture;
pub mod compare;
mod context;
mod emit;
mod error;
mod functions;
pub mod growth;
pub mod library;
mod lines;
mod machine;
mod parse;
mod rewrite;
mod scan;
mod session;
mod shared;
mod source;
mod translate;
pub mod tree;

pub use access::Link;
pub use capture::{Callback, Captured, Closure, Code};
pub use context::{Chance, Console, Interrupt, STACK_BYTES, Stream, TaskInfo, TaskScope, interrupt, print};
pub use error::{ErrorKind, Failure, ScriptError};
pub use functions::Functions;
pub use library::{Entry, as_array, entries as library};
pub use lines::{Statements, split};
pub use machine::{Machine, STACK_RESERVE};
pub use rewrite::{changes_receiver, names_a_position};
pub use scan::{KEYWORDS, Token, TokenKind, scan};
pub use session::{Bridge, Outcome, Session};
pub use shared::{
    Accumulator, AccumulatorKind, AccumulatorUpdate, Broadcast, TaskContext, WeakAccumulator, WeakBroadcast,
};
pub use source::{Site, Source, SourceId, Sources};
pub use translate::MAX_CALL_DEPTH;
