//! Shows a script as if it were being typed.

use owo_colors::OwoColorize;

use super::editor::highlight;
use super::input::{CONTINUATION, Entry, Input, PROMPT, Prompt};
use super::program::{Program, ScriptFile};
use super::shell::{Result, Results, Shell};
use crate::lang::{Outcome, Stream};
use crate::ui::escape;

const STEP: Prompt =
    Prompt { text: "step> ", placeholder: "Enter runs it; or type your own; Ctrl-D leaves", raw: false };
/// Moves up a line and clears it.
const ERASE_PREVIOUS_LINE: &str = "\x1b[A\x1b[2K";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    Run,
    /// Wait for Enter before each statement.
    Step,
}

/// What the presenter wants done with the statement on show.
enum Answer {
    Run,
    RunAll,
    Leave,
}

/// Shows and runs each statement and command of `file`. Stepping on a terminal goes on after an error.
pub fn run(shell: &mut Shell, file: &ScriptFile, mut pace: Pace) -> Result {
    let program = Program::parse_for_replay(&file.text);
    shell.inside_file(file, &program, |shell, source| {
        shell.declare_functions(&program, source);
        for index in 0..program.items.len() {
            show_comments(shell, &program, index)?;
            let (remark, _) = program.gap_before(index + 1);
            let shown = after_prompt(shell, format!("{}  {remark}", program.item_text(index)).trim_end());
            shell.print(&shown)?;
            if pace == Pace::Step {
                match ask(shell, &shown)? {
                    Answer::Run => {}
                    Answer::RunAll => pace = Pace::Run,
                    Answer::Leave => return Ok(()),
                }
            }
            match shell.run_item(&program, source, index, Results::Echo) {
                Ok(Outcome::Returned) => return Ok(()),
                result if pace == Pace::Step && Input::is_attended(shell) => shell.recover(result.map(drop))?,
                result => drop(result?),
            }
        }
        show_comments(shell, &program, program.items.len())
    })
}

/// Waits for Enter, and runs whatever else is entered meanwhile.
fn ask(shell: &mut Shell, shown: &str) -> Result<Answer> {
    let attended = Input::is_attended(shell);
    loop {
        match Input::entry(shell, STEP)? {
            Entry::Text(text) if text.trim().is_empty() => {
                if matches!(shell.input, Some(Input::Editor(_))) && shell.terminal.is_terminal(Stream::Out) {
                    // What stays on the screen reads as an ordinary session.
                    drop(std::io::Write::write_all(&mut std::io::stderr(), ERASE_PREVIOUS_LINE.as_bytes()));
                }
                return Ok(Answer::Run);
            }
            Entry::Text(text) => {
                let result = shell.enter(&text);
                if attended { shell.recover(result) } else { result }?;
                shell.print(shown)?;
            }
            Entry::End if !attended => return Ok(Answer::RunAll),
            Entry::End | Entry::Cancelled => return Ok(Answer::Leave),
        }
    }
}

/// Shows the comments and blank lines above item `index`.
fn show_comments(shell: &Shell, program: &Program, index: usize) -> Result {
    let (_, lines) = program.gap_before(index);
    let lines = match index {
        0 => lines.trim_start(),
        _ if index == program.items.len() => lines.trim_end(),
        _ => lines,
    };
    let colour = shell.terminal.colour(Stream::Out);
    lines.lines().try_for_each(|line| {
        let line = printable(line.trim_end());
        shell.print(&if colour { line.cyan().to_string() } else { line })
    })
}

/// `text` as it would look if typed.
pub fn after_prompt(shell: &Shell, text: &str) -> String {
    let text = text.lines().map(printable).collect::<Vec<_>>().join("\n");
    let (prompt, text) = match shell.terminal.colour(Stream::Out) {
        true => (highlight::prompt(PROMPT.text), highlight::code(&text, None)),
        false => (PROMPT.text.to_owned(), text),
    };
    format!("{prompt}{}", text.replace('\n', &format!("\n{CONTINUATION}")))
}

/// One line of source, safe to put on a terminal.
pub fn printable(line: &str) -> String {
    escape(&line.replace('\t', "    ")).into_owned()
}
