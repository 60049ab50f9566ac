//! The shell: flags, input, commands, completion, echo and error reports. One evaluator serves every mode.

mod advice;
mod catalog;
mod cli;
mod commands;
mod echo;
mod editor;
mod evaluate;
mod help;
mod input;
mod journal;
mod modes;
mod program;
mod replay;
mod report;
mod shell;
mod signals;

use std::process::ExitCode;

use clap::Parser;

use crate::lang::STACK_BYTES;
use cli::Cli;
use signals::Watcher;

/// The exit status after an error in a script.
const FAILED: u8 = 1;
/// The exit status after a mistake on the command line.
const USAGE: u8 = 2;

/// Does what the process's command line asks.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let outcome = Watcher::new().and_then(|watcher| {
        // The driver needs a deeper stack than the main thread has, which leaves that one free to watch signals.
        let signals = watcher.signals();
        let driver = std::thread::Builder::new().name("driver".to_owned()).stack_size(STACK_BYTES);
        let finished = watcher.finish_guard();
        let driver = driver.spawn(move || {
            let _finished = finished;
            modes::run(cli, signals)
        })?;
        Ok(watcher.watch(driver))
    });
    ExitCode::from(outcome.unwrap_or_else(|error| {
        eprintln!("error: cannot start: {error}");
        FAILED
    }))
}
