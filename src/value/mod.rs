//! The one type of records and of scripts' values: its layout, memory, equality, order, hashes and bytes.
//!
//! A [`Value`] is two words and borrows its contents, so a record costs no allocation of its own and
//! nothing to drop. Whatever keeps a record copies it: into [`Rows`], an [`Owned`] or a [`Packed`].

mod arena;
mod chars;
mod counts;
mod edit;
mod gc;
mod json;
mod key;
mod object;
mod owned;
mod packed;
mod range;
mod repr;
mod shape;
pub mod sort;
mod strings;
mod text;
mod time;
mod walk;
mod warm;
pub mod wire;

pub use arena::Arena;
pub(crate) use counts::{CAPACITY_OFFSET, COUNT_OFFSET, COUNTED, HEADER_BYTES};
pub(crate) use edit::Editor;
pub(crate) use gc::Region;
pub use key::{compare_int_float, exact_int, float_word};
pub use object::Object;
pub use owned::{Owned, Rows};
pub use packed::{Packed, Reader};
pub use range::{IntRange, RangeKind};
pub(crate) use repr::{LEN_SHIFT, SHAPE_OFFSET};
pub use repr::{MAX_LEN, Tag, Value, View};
pub use shape::{Fields, Shape};
pub use time::{Date, Timestamp};
pub use walk::{Abandoned, cancellable};
pub(crate) use walk::{advance, deeper};
pub use warm::warm;

/// How deeply the arrays and maps of a record may nest.
pub const MAX_DEPTH: usize = 512;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ValueError {
    #[error("cannot order {0} against {1}; sort by numbers, text, times, or arrays of them, of one type")]
    Unsortable(String, String),
    #[error("{0} is not plain data; a record is (), a bool, a number, a char, text, a time, a blob, an array or a map")]
    NotPlain(String),
    #[error("a value is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("a value holds more than {MAX_LEN} bytes or items")]
    TooLong,
}
