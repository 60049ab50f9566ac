//! The record type: layout, equality, order, hashes, bytes, and conversion to and from Rhai.
//!
//! A [`Value`] is two words and borrows its contents, so a record costs no allocation of its own and
//! nothing to drop. Whatever keeps a record copies it: into [`Rows`], an [`Owned`] or a [`Packed`].

mod arena;
mod dynamic;
mod edit;
mod json;
mod key;
mod owned;
mod packed;
mod repr;
mod shape;
mod strings;
mod text;
mod walk;
pub mod wire;

pub use arena::Arena;
pub use dynamic::Dict;
pub(crate) use edit::{Editor, head_with_room};
pub use key::{compare_int_float, exact_int, float_word};
pub use owned::{Owned, Rows};
pub use packed::{Packed, Reader};
pub(crate) use repr::{LEN_SHIFT, ROOM_MASK, ROOM_SHIFT};
pub use repr::{MAX_LEN, Tag, Value, View};
pub use shape::{Fields, Shape};
pub use walk::cancellable;
pub(crate) use walk::deeper;

/// How deeply the arrays and maps of a record may nest.
pub const MAX_DEPTH: usize = 512;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ValueError {
    #[error("cannot order {0} against {1}; sort by numbers, text, or arrays of them, of one type")]
    Unsortable(String, String),
    #[error("{0} is not plain data; a record is (), a bool, a number, a char, text, a blob, an array or a map")]
    NotPlain(String),
    #[error("a value is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("a value holds more than {MAX_LEN} bytes or items")]
    TooLong,
}
