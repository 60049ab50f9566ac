//! Rhai as we run it: line breaks, the rewrite of silent mistakes, the added library, and captures.

mod capture;
mod error;
mod source;
pub mod tree;

pub use capture::Closure;
pub use error::{ErrorKind, Failure, ScriptError};
pub use source::{Site, Source, SourceId, Sources};
