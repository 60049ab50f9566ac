//! The line editor: highlighting, completion, hints and history.

mod complete;
pub mod highlight;
mod hint;
mod history;
mod infer;

use std::borrow::Cow;
use std::cell::Cell;
use std::io::{self, IsTerminal};

use owo_colors::OwoColorize;
use rustyline::completion::{Completer, Pair};
use rustyline::config::{Behavior, BellStyle};
use rustyline::error::ReadlineError;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::Hinter;
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{
    Cmd, ColorMode, CompletionType, ConditionalEventHandler, Config, Context, Event, EventContext, EventHandler,
    KeyCode, KeyEvent, Modifiers, RepeatCount,
};

use super::catalog::Names;
use super::input::{Entry, PROMPT, Prompt};
use super::program::Program;
use super::report;
use super::shell::Result;
use crate::lang::{ScriptError, Stream};
use crate::ui::Terminal;
use history::HistoryFile;

/// Longer entries get no highlighting, hints or completion, which would otherwise be redone at each key.
const MAX_ASSISTED: usize = 16 << 10;
const MAX_HISTORY: usize = 10_000;

pub struct Editor {
    inner: rustyline::Editor<Helper, FileHistory>,
    file: HistoryFile,
    terminal: Terminal,
}

impl Editor {
    pub fn new(terminal: &Terminal) -> Result<Self> {
        let colour = terminal.colour(Stream::Out);
        let config = Config::builder()
            .max_history_size(MAX_HISTORY)
            .map_err(broken)?
            .completion_type(CompletionType::List)
            .completion_show_all_if_ambiguous(true)
            .completion_prompt_limit(200)
            .bell_style(BellStyle::None)
            .color_mode(if colour { ColorMode::Enabled } else { ColorMode::Disabled })
            // With the results going to a file, editing still belongs on the screen.
            .behavior(if io::stdout().is_terminal() { Behavior::Stdio } else { Behavior::PreferTerm })
            .build();
        let mut inner = rustyline::Editor::with_config(config).map_err(broken)?;
        inner.bind_sequence(KeyEvent(KeyCode::Enter, Modifiers::ALT), Cmd::Newline);
        inner.bind_sequence(KeyEvent(KeyCode::Tab, Modifiers::NONE), EventHandler::Conditional(Box::new(Indent)));
        let mut file = HistoryFile::new();
        if let Err(warning) = file.load(inner.history_mut()) {
            report::warn(terminal, &warning);
        }
        Ok(Self { inner, file, terminal: terminal.clone() })
    }

    pub fn history(&self) -> Vec<String> {
        self.inner.history().iter().cloned().collect()
    }

    pub fn remember(&mut self, entry: &str) {
        if let Err(warning) = self.file.add(self.inner.history_mut(), entry) {
            report::warn(&self.terminal, &warning);
        }
    }

    pub fn read(&mut self, prompt: Prompt, names: Names) -> Result<Entry> {
        let terminal = self.terminal.clone();
        self.inner.set_helper(Some(Helper { names, prompt, terminal, editing: Cell::new(true) }));
        loop {
            return match self.inner.readline(prompt.text) {
                Ok(text) => Ok(Entry::Text(text)),
                Err(ReadlineError::Interrupted) => Ok(Entry::Cancelled),
                Err(ReadlineError::Eof) => Ok(Entry::End),
                Err(ReadlineError::Io(error)) if error.kind() == io::ErrorKind::InvalidData => {
                    report::warn(&self.terminal, "that entry was not UTF-8, and is dropped");
                    continue;
                }
                Err(error) => Err(broken(error)),
            };
        }
    }
}

fn broken(error: ReadlineError) -> ScriptError {
    ScriptError::new(format!("cannot use the terminal: {error}"))
}

/// Tab indents at the start of a continuation line.
struct Indent;

impl ConditionalEventHandler for Indent {
    fn handle(&self, _: &Event, _: RepeatCount, _: bool, context: &EventContext) -> Option<Cmd> {
        let (_, line) = context.line()[..context.pos()].rsplit_once('\n')?;
        line.trim().is_empty().then(|| Cmd::Insert(1, "    ".to_owned()))
    }
}

struct Helper {
    names: Names,
    prompt: Prompt,
    terminal: Terminal,
    /// False for the last drawing of an entry, which stays on the screen and so marks no brackets.
    editing: Cell<bool>,
}

impl rustyline::Helper for Helper {}

impl Validator for Helper {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let unfinished = !self.prompt.raw && Program::parse(context.input()).incomplete;
        Ok(if unfinished { ValidationResult::Incomplete } else { ValidationResult::Valid(None) })
    }
}

impl Completer for Helper {
    type Candidate = Pair;

    fn complete(&self, line: &str, cursor: usize, _: &Context) -> rustyline::Result<(usize, Vec<Pair>)> {
        if self.prompt.raw || line.len() > MAX_ASSISTED {
            // In pasted text a tab is a tab.
            return Ok((cursor, vec![Pair { display: String::new(), replacement: "\t".to_owned() }]));
        }
        Ok(complete::at_end_of(&line[..cursor], &self.names))
    }
}

impl Hinter for Helper {
    type Hint = hint::Hint;

    fn hint(&self, line: &str, cursor: usize, context: &Context) -> Option<hint::Hint> {
        if self.prompt.raw || line.len() > MAX_ASSISTED {
            return None;
        }
        let hints = hint::Hints { names: &self.names, prompt: self.prompt, look: self.terminal.look(Stream::Out) };
        hints.at(line, cursor, context)
    }
}

impl Highlighter for Helper {
    fn highlight<'l>(&self, line: &'l str, cursor: usize) -> Cow<'l, str> {
        if line.len() > MAX_ASSISTED {
            return Cow::Borrowed(line);
        }
        Cow::Owned(highlight::code(line, self.editing.get().then_some(cursor)))
    }

    fn highlight_prompt<'b, 's: 'b, 'p: 'b>(&'s self, prompt: &'p str, _: bool) -> Cow<'b, str> {
        Cow::Owned(if prompt == PROMPT.text { highlight::prompt(prompt) } else { prompt.dimmed().to_string() })
    }

    fn highlight_hint<'h>(&self, hint: &'h str) -> Cow<'h, str> {
        Cow::Owned(hint.dimmed().to_string())
    }

    fn highlight_char(&self, line: &str, _: usize, kind: CmdKind) -> bool {
        self.editing.set(kind != CmdKind::ForcedRefresh);
        self.editing.get() && line.len() <= MAX_ASSISTED
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::ui::Look;

    #[rustfmt::skip]
    const PIECES: &[&str] = &[
        "sc", "x", "let x = ", "map", "(", ")", "[", "]", "{", "}", "#{", "${", ".", "?.", ",", ";", "|", "\"", "'", "`", "\\", " ",
        "\n", "//", "/*", "*/", ":", ":time ", ":load ", "1", " to ", "é", "\u{a0}", "日", "#!", "fn ",
    ];

    proptest! {
        #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn any_text_can_be_edited(pieces in prop::collection::vec(prop::sample::select(PIECES), 0..12), cursor in 0..40usize) {
            let text = pieces.concat();
            let cursor = text.floor_char_boundary(cursor);
            let names = Names::default();

            let coloured = highlight::code(&text, Some(cursor));
            let plain: String = coloured.split('\x1b').enumerate().map(|(n, part)| if n == 0 { part } else { part.split_once('m').unwrap().1 }).collect();
            prop_assert_eq!(&plain, &text);
            prop_assert!(text.is_char_boundary(complete::at_end_of(&text[..cursor], &names).0));
            let hints = hint::Hints { names: &names, prompt: PROMPT, look: Look { columns: Some(40), colour: true } };
            let hint = hints.at(&text, cursor, &Context::new(&FileHistory::new()));
            prop_assert!(hint.is_none_or(|hint| !rustyline::hint::Hint::display(&hint).contains('\n')));

            let program = Program::parse_for_replay(&text);
            prop_assert_eq!(program.code.len(), text.len());
            for index in 0..=program.items.len() {
                prop_assert!(!program.gap_before(index).0.contains('\n'));
            }
        }
    }
}
