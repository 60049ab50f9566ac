//! The executor and its storage.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../common/mod.rs"]
mod common;

mod backend;
mod harness;
mod memory;
mod operators;
mod scripts;
