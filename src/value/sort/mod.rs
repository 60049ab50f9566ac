//! Sorting keys in memory, for arrays and for RDDs alike.

mod order;
mod words;

pub use order::{Item, order, sort_in_pieces};
pub use words::{Bounds, Ranked};
