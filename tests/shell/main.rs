//! The shell as its users meet it: the ways to start, the commands, error reports and the prompt.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../common/mod.rs"]
mod common;

mod commands;
mod mistakes;
mod modes;
mod prompt;
mod saved;
mod terminal;
