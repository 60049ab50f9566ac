//! A prompt for the fuzzer. It reads everything, and runs only what leaves files, processes and sockets alone.

use clap::Parser;

use super::cli::Cli;
use super::commands;
use super::editor::highlight;
use super::program::{Program, command_parts};
use super::shell::{Result, Results, Settings, Shell};
use super::signals::Signals;
use crate::ui::Terminal;

/// Gives the commands a job, a shuffle and a cache to look at.
const SESSION: &str = "let r = sc.parallelize(1 to 9, 2).keyBy(|x| x % 2).groupByKey().cache(); r.count()";

pub struct Prompt(Shell);

impl Prompt {
    pub fn new() -> Result<Self> {
        let conf = Cli::parse_from(["ferro-shell", "--master", "local[1]"]).conf()?;
        let settings = Settings { conf, args: Vec::new(), quiet: true };
        let mut shell = Shell::new(settings, Terminal::new(), Signals::default())?;
        shell.enter(SESSION)?;
        Ok(Self(shell))
    }

    /// Cuts `text` into statements and commands, and reports their mistakes.
    pub fn enter(&mut self, text: &str) {
        let shell = &mut self.0;
        highlight::code(text, Some(text.len()));
        for program in [Program::parse(text), Program::parse_for_replay(text)] {
            assert_eq!(program.code.len(), text.len());
            assert!(program.items.is_sorted_by(|a, b| a.span.end <= b.span.start));
            program.first_definitions();
            program.gap_before(program.items.len());
            let source = shell.console_source(&program.code);
            let mut errors = Vec::from_iter(shell.workspace.session.check(source).err());
            for (index, item) in program.items.iter().enumerate() {
                program.gap_before(index);
                if item.is_command && is_harmless(program.item_text(index)) {
                    errors.extend(shell.run_item(&program, source, index, Results::Echo).err());
                }
            }
            errors.iter().for_each(|error| shell.report(error));
        }
    }
}

fn is_harmless(command: &str) -> bool {
    let (name, arguments) = command_parts(command);
    match commands::find(name).map(commands::Command::name) {
        Err(_) | Ok("help" | "history" | "jobs" | "stages" | "storage" | "timeline" | "slow") => true,
        // These evaluate their arguments, which without punctuation can call nothing and name no file.
        Ok("explain" | "dag" | "lose" | "type") => {
            arguments.chars().all(|c| c.is_alphanumeric() || c == ' ') && !arguments.contains("import")
        }
        Ok(_) => false,
    }
}
