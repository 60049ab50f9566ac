//! From text to a tree. Rhai's parser does the work, on text in which our additions are spelled as it expects.

mod disguise;
mod lines;
mod name;
mod parse;
mod scan;
pub mod tree;

pub use lines::{Statements, split};
pub use name::{Constant, Name};
pub(super) use parse::{Parsed, Sites, parse};
pub use scan::{KEYWORDS, Token, TokenKind, scan};
