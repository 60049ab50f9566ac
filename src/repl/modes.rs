//! The five ways to start: a prompt, a script, `-e`, piped lines and a replay.

use std::io::{self, IsTerminal};
use std::path::Path;

use owo_colors::OwoColorize;

use super::cli::Cli;
use super::input::{Entry, Input, Lines, PROMPT};
use super::program::{Program, ScriptFile, decode};
use super::replay::{self, Pace};
use super::shell::{CONSOLE, Result, Results, Settings, Shell, write_failed};
use super::signals::{INTERRUPTED, Signals};
use super::{FAILED, USAGE, memory, report};
use crate::lang::{ErrorKind, ScriptError, Stream};
use crate::ui::Terminal;

const BANNER: &str = include_str!("../../assets/banner.txt");

enum Mode {
    Prompt,
    Script(ScriptFile),
    Eval(ScriptFile),
    Piped,
    Replay(ScriptFile, Pace),
}

/// A command line that has passed its checks.
struct Plan {
    mode: Mode,
    preloads: Vec<ScriptFile>,
    settings: Settings,
}

impl Plan {
    fn of(cli: &Cli) -> Result<Self> {
        let conf = cli.conf()?;
        let mut args = cli.words.clone();
        let mode = if let Some(path) = &cli.replay {
            Mode::Replay(ScriptFile::read(path)?, if cli.step { Pace::Step } else { Pace::Run })
        } else if !cli.eval.is_empty() {
            Mode::Eval(ScriptFile::named("<eval>", &cli.eval.join("\n")))
        } else if !args.is_empty() {
            Mode::Script(ScriptFile::read(Path::new(&args.remove(0)))?)
        } else if io::stdin().is_terminal() {
            Mode::Prompt
        } else {
            Mode::Piped
        };
        let preloads = cli.preload.iter().map(|path| ScriptFile::read(path)).collect::<Result<_>>()?;
        Ok(Self { mode, preloads, settings: Settings { conf, args, quiet: cli.quiet } })
    }
}

/// Runs the command line to its end, and gives the exit status.
pub fn run(cli: Cli, signals: Signals) -> u8 {
    let terminal = Terminal::new();
    let report_early = |error: &ScriptError| report::print(&terminal, error, None);
    if let Some(printed) = cli.print_document() {
        return status(printed.map_err(write_failed), report_early);
    }
    let started = Plan::of(&cli).and_then(|plan| {
        memory::watch(&signals).map_err(|error| ScriptError::new(format!("cannot start a thread: {error}")))?;
        Ok((Shell::new(plan.settings, terminal.clone(), signals)?, plan.mode, plan.preloads))
    });
    match started {
        Ok((mut shell, mode, preloads)) => {
            let result = run_mode(&mut shell, mode, &preloads).and_then(|()| terminal.flush().map_err(write_failed));
            status(result.map_err(|error| shell.signals.explain(error)), |error| shell.report(error))
        }
        Err(error) => {
            report_early(&error);
            USAGE
        }
    }
}

fn status(result: Result, report: impl Fn(&ScriptError)) -> u8 {
    let Err(error) = result else { return 0 };
    if let ErrorKind::Exit(status) = error.kind {
        return status as u8;
    }
    report(&error);
    if error.kind == ErrorKind::Interrupted { INTERRUPTED } else { FAILED }
}

fn run_mode(shell: &mut Shell, mode: Mode, preloads: &[ScriptFile]) -> Result {
    let preload =
        |shell: &mut Shell| preloads.iter().try_for_each(|file| shell.run_file(file, Results::Drop).map(drop));
    shell.workspace.session.is_failure_final = !matches!(mode, Mode::Prompt | Mode::Replay(_, Pace::Step));
    if !matches!(mode, Mode::Prompt) {
        preload(shell)?;
    }
    match mode {
        Mode::Prompt => {
            greet(shell)?;
            Input::open(shell)?;
            let preloaded = preload(shell);
            shell.recover(preloaded)?;
            prompt(shell)
        }
        Mode::Script(file) => shell.run_file(&file, Results::Drop).map(drop),
        Mode::Eval(code) => {
            let has_value = shell.run_file(&code, Results::Drop)?;
            let value = Some(shell.workspace.session.result()).filter(|value| has_value && !value.is_unit());
            value.map_or(Ok(()), |value| shell.print(&value.to_string()))
        }
        Mode::Piped => piped(shell),
        Mode::Replay(file, pace) => {
            if pace == Pace::Step {
                Input::open(shell)?;
            }
            replay::run(shell, &file, pace)
        }
    }
}

fn greet(shell: &Shell) -> Result {
    let version = env!("CARGO_PKG_VERSION");
    let width = BANNER.lines().map(str::len).max().unwrap_or(0) + " version ".len() + version.len();
    let fits = shell.terminal.width(Stream::Out).is_none_or(|columns| columns >= width);
    let title = if fits { BANNER.trim_end() } else { "ferro-shell" };
    let title = if shell.terminal.colour(Stream::Out) { title.yellow().to_string() } else { title.to_owned() };
    let sc = &shell.workspace.sc;
    shell.print(&format!(
        "{title} version {version}\n\n\
         Spark context available as 'sc' (master = {}, app id = {}).\n\
         Try sc.parallelize(1 to 10).map(|x| x * x).sum, or :help, or :lessons.\n",
        sc.master(),
        sc.app_id()
    ))
}

fn prompt(shell: &mut Shell) -> Result {
    loop {
        match Input::entry(shell, PROMPT)? {
            Entry::Text(text) => {
                let result = shell.enter(&text);
                shell.recover(result)?;
            }
            Entry::Cancelled => {}
            Entry::End => return Ok(()),
        }
    }
}

/// Runs stdin as it arrives. A statement waits for the next one to start, since a line with a leading `.`
/// or `else` may yet continue it.
fn piped(shell: &mut Shell) -> Result {
    let mut lines = Lines::new(shell.signals.clone());
    let mut pending = String::new();
    loop {
        let bytes = lines.available()?;
        let at_end = bytes.is_empty();
        pending += &decode(bytes, CONSOLE, shell.line + pending.lines().count())?;
        let ready = if at_end { pending.len() } else { settled(&Program::parse(&pending)) };
        if ready > 0 {
            let program = Program::parse(&pending[..ready]);
            let source = shell.console_source(&program.code);
            for index in 0..program.items.len() {
                shell.entries.push(program.item_text(index).to_owned());
                shell.run_item(&program, source, index, Results::Echo)?;
            }
            pending.drain(..ready);
        }
        if at_end {
            return Ok(());
        }
    }
}

/// The length of the whole lines at the start of `program` that no later line can change.
fn settled(program: &Program) -> usize {
    let text = &program.text;
    let Some(last) = program.items.last() else { return 0 };
    if !program.incomplete && (last.is_command || text[last.span.end..].trim_start().starts_with(';')) {
        return text.len();
    }
    // Back to an item that has only blank space between it and the line of the item before.
    let starts_line = |index: usize| {
        let before = text[..program.items[index].span.start].trim_end_matches([' ', '\t']);
        before.ends_with('\n').then_some(before.len())
    };
    (1..program.items.len()).rev().find_map(starts_line).unwrap_or(0)
}
