//! CSV files, as spreadsheets and programs write them.
//!
//! The driver reads each file's first rows to learn its [`layout`] and the types of its columns. Tasks then
//! read pieces side by side, each from a true start of a row, which [`cuts`] finds.

mod cells;
mod cuts;
mod layout;
mod reader;
mod rows;
mod sample;
mod writer;

pub(super) use reader::{Piece, plan};
pub(super) use writer::Writer;
