//! The operators that bring each key's values together. Keys come out in the order they first appeared.

mod combine;
mod dense;
mod group;
mod join;
mod signature;
mod spill;
mod table;

pub use join::{in_all, join, only_left};
