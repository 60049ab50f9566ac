//! The shell: flags, input, commands, completion, echo and error reports. One evaluator serves every mode.

mod advice;
mod catalog;
mod cli;
mod commands;
mod echo;
mod editor;
mod evaluate;
#[cfg(fuzzing)]
mod fuzzing;
mod help;
mod input;
mod journal;
mod memory;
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
#[cfg(fuzzing)]
pub use fuzzing::Prompt;
pub use memory::Allocator;
use signals::Signals;

/// The exit status after an error in a script.
const FAILED: u8 = 1;
/// The exit status after a mistake on the command line.
const USAGE: u8 = 2;

/// Does what the process's command line asks.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    if let Some(served) = cli.serve_cluster() {
        return served.map_err(|error| eprintln!("error: {error}")).map_or(FAILED.into(), |()| ExitCode::SUCCESS);
    }
    ExitCode::from(match Signals::watch() {
        Ok(signals) => {
            // The driver needs a deep stack, yet must stay on the main thread: that is where the system sends
            // SIGWINCH, and the line editor learns of a resize only by having its read interrupted.
            let status = stacker::grow(STACK_BYTES, || modes::run(cli, signals.clone()));
            signals.exit_status().unwrap_or(status)
        }
        Err(error) => {
            eprintln!("error: cannot handle signals: {error}");
            FAILED
        }
    })
}
