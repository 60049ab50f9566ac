//! The `:commands`: one table for running, listing and completing them.

use std::io::{self, IsTerminal, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{self, Stdio};
use std::time::Instant;

use signal_hook::consts::SIGINT;

use super::evaluate::{Evaluator, Place};
use super::input::{Entry, Input, Prompt};
use super::program::{Program, ScriptFile, command_parts};
use super::replay::{self, Pace, printable};
use super::shell::{Result, Results, Shell, exit, write_failed};
use super::{catalog, help};
use crate::lang::{ScriptError, split};
use crate::ui::{self, Host, Reply, count};

/// What a command's arguments are, for completion and for multi-line input.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Takes {
    Nothing,
    Text,
    Path,
    Code,
    Topic,
}

pub struct Own {
    name: &'static str,
    usage: &'static str,
    summary: &'static str,
    help: &'static str,
    takes: Takes,
    run: fn(&mut Shell, &Call) -> Result,
}

/// One use of a command.
struct Call<'a> {
    arguments: &'a str,
    usage: &'static str,
    place: &'a Place,
    results: Results,
}

#[derive(Clone, Copy)]
pub enum Command {
    /// About the session.
    Own(&'static Own),
    /// About jobs and RDDs.
    View(&'static ui::Command),
}

#[rustfmt::skip]
const OWN: &[Own] = &[
    Own { name: "help", usage: ":help [NAME]", summary: "List the commands, or explain one name", takes: Takes::Topic,
          help: "NAME is a command, a method, a function, a type, or `rhai` for the language.\n\n  :help join\n  :help RDD",
          run: |shell, call| shell.print(&help::page(call.arguments, shell.look(), &shell.names())?) },
    Own { name: "quit", usage: ":quit", summary: "Leave (also Ctrl-D)", takes: Takes::Nothing, help: "",
          run: |_, _| Err(exit(0)) },
    Own { name: "load", usage: ":load FILE", summary: "Run a script in this session", takes: Takes::Path,
          help: "Results echo as if typed. It stops at the first error.",
          run: |shell, call| shell.run_file(&ScriptFile::read(&call.path(call.arguments)?)?, call.results).map(drop) },
    Own { name: "save", usage: ":save [-f] FILE", summary: "Write the statements that succeeded as a script", takes: Takes::Path,
          help: "The script gives the same results when run or replayed. To replace a file that holds anything but this session's earlier statements, give -f.",
          run: save },
    Own { name: "replay", usage: ":replay [FILE]", summary: "Reset and run the session again, or show FILE running", takes: Takes::Path,
          help: "Without FILE it runs the statements that succeeded in a new session, which takes this one's place if they succeed again.",
          run: replay },
    Own { name: "reset", usage: ":reset", summary: "Forget all variables, functions, caches and jobs", takes: Takes::Nothing, help: "",
          run: |shell, _| shell.start_afresh().map(drop).and_then(|()| shell.print("This is a new session.")) },
    Own { name: "paste", usage: ":paste", summary: "Take lines until Ctrl-D, then run them together", takes: Takes::Nothing,
          help: "Needed only where the terminal does not mark pasted text as pasted.", run: paste },
    Own { name: "edit", usage: ":edit [N | FILE]", summary: "Open the last entry in $EDITOR, then run it", takes: Takes::Path,
          help: "N is a number from :history. FILE is edited in place, then loaded. $VISUAL comes before $EDITOR.", run: edit },
    Own { name: "history", usage: ":history [N | TEXT]", summary: "Show the last N entries, or those that contain TEXT", takes: Takes::Text,
          help: "N is 20 unless given. Ctrl-R searches as you type.", run: history },
    Own { name: "type", usage: ":type EXPR", summary: "Show the type of a value", takes: Takes::Code,
          help: "Types are known only from values, so EXPR is evaluated, and an action in it runs.", run: show_type },
    Own { name: "silent", usage: ":silent", summary: "Turn the echo of results off or on", takes: Takes::Nothing,
          help: "Results are still bound to res0, res1 and so on.", run: silent },
    Own { name: "sh", usage: ":sh COMMAND", summary: "Run a command of the system's shell", takes: Takes::Path,
          help: "  :sh head -3 data.csv", run: sh },
    Own { name: "time", usage: ":time [STATEMENT]", summary: "Time one statement, or turn timing of all on or off", takes: Takes::Code,
          help: "  :time sc.range(0, 1000000).sum", run: time },
];

impl Command {
    pub fn name(self) -> &'static str {
        match self {
            Self::Own(own) => own.name,
            Self::View(view) => view.name,
        }
    }

    /// The usage, the summary and the longer text.
    pub fn manual(self) -> [&'static str; 3] {
        match self {
            Self::Own(own) => [own.usage, own.summary, own.help],
            Self::View(view) => [view.usage, view.summary, view.help],
        }
    }

    pub fn takes(self) -> Takes {
        match self {
            Self::Own(own) => own.takes,
            Self::View(view) if view.usage.contains("RDD") => Takes::Code,
            Self::View(view) if view.usage.contains("FILE") => Takes::Path,
            Self::View(_) => Takes::Text,
        }
    }

    /// The fixed words among its arguments.
    pub fn words(self) -> Vec<&'static str> {
        match self {
            Self::Own(_) => Vec::new(),
            Self::View(view) => (view.words)(),
        }
    }
}

pub fn all() -> impl Iterator<Item = Command> {
    OWN.iter().map(Command::Own).chain(ui::commands().iter().map(Command::View))
}

/// The command with this name, or the only one that starts with it.
pub fn find(name: &str) -> Result<Command> {
    // `:h` is what people type for help everywhere, and nobody means :history by it.
    let name = if matches!(name, "" | "?" | "h") { "help" } else { name };
    let starting: Vec<Command> = all().filter(|command| command.name().starts_with(name)).collect();
    match (starting.iter().find(|command| command.name() == name), &starting[..]) {
        (Some(command), _) | (None, [command]) => Ok(*command),
        (None, []) => {
            let guess = if name == "exit" { Some("quit") } else { catalog::closest(name, all().map(Command::name)) };
            let help = guess.map_or(":help lists the commands".to_owned(), |guess| format!("did you mean `:{guess}`?"));
            Err(ScriptError::new(format!("there is no command `:{name}`")).help(help))
        }
        (None, several) => {
            let names: Vec<String> = several.iter().map(|command| format!(":{}", command.name())).collect();
            Err(ScriptError::new(format!("`:{name}` could be {}", names.join(" or "))).help("type more of the name"))
        }
    }
}

/// Runs the command `text`, which stands at `place`.
pub fn run(shell: &mut Shell, text: &str, place: &Place, results: Results) -> Result {
    let (name, arguments) = command_parts(text);
    let result = find(name).and_then(|command| match command {
        Command::Own(own) if own.takes == Takes::Nothing && !arguments.is_empty() => {
            Err(ScriptError::new(format!(":{} takes no arguments", own.name)))
        }
        Command::Own(own) => (own.run)(shell, &Call { arguments, usage: own.usage, place, results }),
        Command::View(view) => run_view(shell, view, arguments, place),
    });
    // At the prompt the command is still in sight. Elsewhere the error must say where it was.
    result.map_err(|error| match error.site {
        None if !Input::is_attended(shell) || !place.is_console() => error.at(place.site(text)),
        _ => error,
    })
}

fn run_view(shell: &mut Shell, view: &ui::Command, arguments: &str, place: &Place) -> Result {
    let workspace = &mut shell.workspace;
    let mut host = Evaluator { session: &mut workspace.session, terminal: &shell.terminal, place };
    match view.run(&mut workspace.ui, arguments, &mut host)? {
        Reply::Text(text) if text.is_empty() => Ok(()),
        Reply::Text(text) => shell.print(&text),
        Reply::Lesson { name, text } => {
            // A session of its own gives the lesson the ids that it speaks of, and costs nobody a variable.
            let pace = if Input::is_attended(shell) { Pace::Step } else { Pace::Run };
            let own = shell.start_afresh()?;
            let silent = std::mem::take(&mut shell.silent);
            let result = replay::run(shell, &ScriptFile::named(&name, text), pace);
            shell.silent = silent;
            shell.switch_to(own);
            result?;
            if pace == Pace::Step { shell.print("The lesson is over, and your own session is back.") } else { Ok(()) }
        }
    }
}

impl Call<'_> {
    fn required(&self) -> Result<&str> {
        match self.arguments {
            "" => Err(self.incomplete()),
            arguments => Ok(arguments),
        }
    }

    fn incomplete(&self) -> ScriptError {
        ScriptError::new("this command needs an argument").help(format!("write {}", self.usage))
    }

    /// A path as typed: spaces belong to it, and quotes around it do not.
    fn path(&self, text: &str) -> Result<PathBuf> {
        let unquoted = ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote));
        let text = unquoted.unwrap_or(text);
        match text.strip_prefix("~/").zip(dirs::home_dir()) {
            Some((rest, home)) => Ok(home.join(rest)),
            None if text.is_empty() => Err(self.incomplete()),
            None => Ok(text.into()),
        }
    }
}

fn cannot(action: &str, path: &Path) -> impl Fn(io::Error) -> ScriptError {
    move |error| ScriptError::new(format!("cannot {action} {}: {error}", path.display()))
}

fn save(shell: &mut Shell, call: &Call) -> Result {
    let forced = call.arguments.strip_prefix("-f").filter(|rest| rest.is_empty() || rest.starts_with(' '));
    let path = call.path(forced.map_or(call.arguments, str::trim_start))?;
    let script = shell.workspace.journal.script();
    // A file is only ever added to, unless the user insists.
    let kept = if forced.is_none() && path.is_file() { std::fs::read(&path) } else { Ok(Vec::new()) };
    let Some(rest) = kept.ok().and_then(|kept| script.as_bytes().strip_prefix(&kept[..])) else {
        let error = ScriptError::new(format!("{} exists, and holds lines that this session lacks", path.display()));
        return Err(error.help(format!("choose another name, or replace it with `:save -f {}`", call.arguments)));
    };
    let is_whole = rest.len() == script.len();
    let file = std::fs::File::options().create(true).write(true).truncate(is_whole).append(!is_whole).open(&path);
    file.and_then(|mut file| file.write_all(rest)).map_err(cannot("write", &path))?;
    let statements = count(shell.workspace.journal.statements(), "statement");
    shell.print(&format!("Saved {statements} to {}.", printable(&path.display().to_string())))
}

fn replay(shell: &mut Shell, call: &Call) -> Result {
    if !call.arguments.is_empty() {
        return replay::run(shell, &ScriptFile::read(&call.path(call.arguments)?)?, Pace::Run);
    }
    let script = ScriptFile::named("<replay>", &shell.workspace.journal.script());
    let old = shell.start_afresh()?;
    replay::run(shell, &script, Pace::Run).map_err(|error| {
        shell.switch_to(old);
        error.note("the session is as it was before :replay")
    })
}

fn paste(shell: &mut Shell, _: &Call) -> Result {
    // Lines from a file or a pipe are taken together anyway.
    if !Input::is_attended(shell) {
        return Ok(());
    }
    shell.print("// Paste now. Ctrl-D on an empty line runs it, and Ctrl-C drops it.")?;
    let mut lines = Vec::new();
    loop {
        match Input::entry(shell, Prompt { text: "", placeholder: "", raw: true })? {
            Entry::Text(line) => lines.push(line),
            Entry::Cancelled => return Ok(()),
            Entry::End => break,
        }
    }
    let text = lines.join("\n");
    Input::remember(shell, &text);
    shell.enter(&text)
}

fn edit(shell: &mut Shell, call: &Call) -> Result {
    let text = match call.arguments.parse::<usize>() {
        Ok(number) => number.checked_sub(1).and_then(|index| shell.entries.get(index)).cloned().ok_or_else(|| {
            ScriptError::new(format!("there is no entry {number}"))
                .help(":history shows the entries with their numbers")
        })?,
        Err(_) if call.arguments.is_empty() => {
            let is_code = |entry: &&String| Program::parse(entry).items.iter().any(|item| !item.is_command);
            shell.entries.iter().rfind(is_code).cloned().unwrap_or_default()
        }
        Err(_) => {
            let path = call.path(call.arguments)?;
            open_editor(shell, &path)?;
            return shell.run_file(&ScriptFile::read(&path)?, call.results).map(drop);
        }
    };
    let file = tempfile::Builder::new().prefix("ferro-").suffix(".rhai").tempfile();
    let path = file.map_err(cannot("make a file in", &std::env::temp_dir()))?.into_temp_path();
    std::fs::write(&path, text + "\n").map_err(cannot("write", &path))?;
    open_editor(shell, &path)?;
    let text = ScriptFile::read(&path)?.text;
    let text = text.trim();
    if text.is_empty() {
        return Ok(());
    }
    shell.print(&replay::after_prompt(shell, text))?;
    Input::remember(shell, text);
    shell.enter(text)
}

fn open_editor(shell: &Shell, path: &Path) -> Result {
    let chosen =
        ["VISUAL", "EDITOR"].into_iter().find_map(|key| std::env::var(key).ok().filter(|value| !value.is_empty()));
    let editor = chosen.unwrap_or_else(|| "vi".to_owned());
    // The variable may hold flags, so the system's shell reads it. The path stays one argument.
    let mut command = process::Command::new("sh");
    command.arg("-c").arg(format!("{editor} \"$1\"")).arg("sh").arg(Path::new(".").join(path));
    let result = run_child(shell, &mut command, &editor);
    if result.is_ok() {
        shell.signals.resume();
    }
    result.map_err(|error| error.note("nothing was run"))
}

fn sh(shell: &mut Shell, call: &Call) -> Result {
    run_child(shell, process::Command::new("sh").arg("-c").arg(call.required()?), call.arguments)
}

fn run_child(shell: &Shell, command: &mut process::Command, shown: &str) -> Result {
    shell.terminal.flush().map_err(write_failed)?;
    if !io::stdin().is_terminal() {
        // Those lines are the session's.
        command.stdin(Stdio::null());
    }
    match command.status().map_err(|error| ScriptError::new(format!("cannot run `{shown}`: {error}")))? {
        status if status.success() => Ok(()),
        status if shell.signals.interrupted() || status.signal() == Some(SIGINT) => Err(ScriptError::interrupted()),
        status => Err(ScriptError::new(format!("`{shown}` failed ({status})"))),
    }
}

fn history(shell: &mut Shell, call: &Call) -> Result {
    const USUAL: usize = 20;
    let (most, wanted) = match call.arguments.parse() {
        Ok(most) => (most, ""),
        Err(_) => (USUAL, call.arguments),
    };
    // The last entry is this command, which contains whatever it looks for.
    let searched = shell.entries.len().saturating_sub(usize::from(!wanted.is_empty()));
    let found: Vec<_> = shell.entries[..searched].iter().zip(1..).filter(|(entry, _)| entry.contains(wanted)).collect();
    found[found.len().saturating_sub(most)..].iter().try_for_each(|(entry, number)| {
        let lines: Vec<String> = entry.lines().map(printable).collect();
        shell.print(&format!("{number:>5}  {}", lines.join("\n       ")))
    })
}

fn show_type(shell: &mut Shell, call: &Call) -> Result {
    let expression = call.required()?;
    let workspace = &mut shell.workspace;
    let mut host = Evaluator { session: &mut workspace.session, terminal: &shell.terminal, place: call.place };
    let type_name = host.eval(expression)?.type_name();
    if expression.contains('(') {
        // A call may have changed something that later statements rely on.
        workspace.journal.add_unechoed(expression);
    }
    shell.print(type_name)
}

fn silent(shell: &mut Shell, _: &Call) -> Result {
    shell.silent = !shell.silent;
    shell.print(if shell.silent { "Results are not shown. :silent shows them again." } else { "Results are shown." })
}

fn time(shell: &mut Shell, call: &Call) -> Result {
    if call.arguments.is_empty() {
        shell.timed = !shell.timed;
        return shell.print(if shell.timed { "Every statement is timed. :time stops that." } else { "Timing is off." });
    }
    let started = Instant::now();
    let source = call.place.source(call.arguments);
    for span in split(call.arguments).spans {
        shell.statement(&call.arguments[span.clone()], source, span, call.results)?;
    }
    shell.print_time(started)
}
