//! The scheduler and the RDD API.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../common/mod.rs"]
mod common;

mod arguments;
mod behaviour;
mod chaos;
mod fake;
mod reference;
mod scheduler;
mod spilling;
