//! A file or an entry at the prompt, cut into statements and `:commands`.

use std::ops::Range;
use std::path::Path;

use indexmap::IndexMap;

use super::commands;
use crate::lang::{ScriptError, split};

/// A comment that a replay runs as a command, and that a plain run passes over.
const REPLAY_COMMAND: &str = "//:";

/// Text ready to run.
pub struct Program {
    /// The text as it was written.
    pub text: String,
    /// The same with the commands blanked out, which leaves Rhai with every offset unchanged.
    pub code: String,
    pub items: Vec<Item>,
    /// The last item needs more lines.
    pub incomplete: bool,
}

/// A statement without its `;`, or a command from its `:` on.
#[derive(Clone)]
pub struct Item {
    pub span: Range<usize>,
    pub is_command: bool,
}

/// The text of a script.
pub struct ScriptFile {
    /// What call sites show.
    pub name: String,
    /// What errors show.
    pub path: String,
    pub text: String,
}

impl ScriptFile {
    pub fn read(path: &Path) -> Result<Self, ScriptError> {
        let shown = path.display().to_string();
        let bytes = std::fs::read(path).map_err(|error| ScriptError::new(format!("cannot read {shown}: {error}")))?;
        let text = decode(bytes, &shown, 1)?;
        let name = path.file_name().map_or(shown.clone(), |name| name.to_string_lossy().into_owned());
        Ok(Self { name, path: shown, text })
    }

    /// A script that is in no file.
    pub fn named(name: &str, text: &str) -> Self {
        Self { name: name.to_owned(), path: name.to_owned(), text: text.to_owned() }
    }
}

/// Source text from whole lines of UTF-8, of which the first has the number `first_line`.
pub fn decode(bytes: Vec<u8>, name: &str, first_line: usize) -> Result<String, ScriptError> {
    match String::from_utf8(bytes) {
        Ok(text) => Ok(text.strip_prefix('\u{feff}').unwrap_or(&text).replace("\r\n", "\n")),
        Err(error) => {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let line = first_line + memchr::memchr_iter(b'\n', valid).count();
            Err(ScriptError::new(format!("{name}:{line} is not UTF-8 text")).help("save the script as UTF-8"))
        }
    }
}

impl Program {
    pub fn parse(text: &str) -> Self {
        Self::cut(text, false)
    }

    /// Like [`Program::parse`], but a line `//:dag g` is the command `:dag g`.
    pub fn parse_for_replay(text: &str) -> Self {
        Self::cut(text, true)
    }

    fn cut(text: &str, replay: bool) -> Self {
        let mut program = Self { text: text.to_owned(), code: text.to_owned(), items: Vec::new(), incomplete: false };
        // Where the code starts that is not yet cut into statements.
        let mut done = 0;
        if text.starts_with("#!") {
            done = line_end(text, 0);
            program.blank(0..done);
        }
        let mut at = done;
        while at < text.len() {
            let mut end = line_end(text, at);
            let mut line = text[at..end].trim_start();
            if replay && line.starts_with(REPLAY_COMMAND) {
                line = &line[2..];
            }
            // Inside brackets, a string or a comment, such a line is no command.
            if is_command(line) && program.take_statements(done..at, false) {
                let start = end - line.len();
                while needs_more(&text[start..end]) && end < text.len() {
                    end = line_end(text, end + 1);
                }
                program.incomplete = needs_more(&text[start..end]);
                program.items.push(Item { span: start..end, is_command: true });
                program.blank(at..end);
                done = end;
            }
            at = end + 1;
        }
        program.take_statements(done..text.len(), true);
        program
    }

    /// Adds the statements of `range`, if they are complete or the last ones.
    fn take_statements(&mut self, range: Range<usize>, last: bool) -> bool {
        let statements = split(&self.code[range.clone()]);
        if statements.incomplete && !last {
            return false;
        }
        self.incomplete |= statements.incomplete;
        let shifted = statements.spans.iter().map(|span| span.start + range.start..span.end + range.start);
        self.items.extend(shifted.map(|span| Item { span, is_command: false }));
        true
    }

    fn blank(&mut self, range: Range<usize>) {
        let blank: String =
            self.text[range.clone()].bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }).collect();
        self.code.replace_range(range, &blank);
    }

    pub fn item_text(&self, index: usize) -> &str {
        &self.text[self.items[index].span.clone()]
    }

    /// For each `fn`, by name and number of parameters: the item that first defines it.
    pub fn first_definitions(&self) -> IndexMap<(String, usize), usize> {
        let signature = |text: &str| {
            let (name, rest) = text.strip_prefix("fn ")?.split_once('(')?;
            let parameters = rest.split_once(')')?.0.split(',').filter(|name| !name.trim().is_empty());
            Some((name.trim().to_owned(), parameters.count()))
        };
        let mut first = IndexMap::new();
        for index in 0..self.items.len() {
            if let Some(signature) = signature(self.item_text(index)) {
                first.entry(signature).or_insert(index);
            }
        }
        first
    }

    /// What stands between item `index` (or the end) and the item before it: the rest of that item's line
    /// after its `;`, and the whole lines that follow, which are blank or comments.
    pub fn gap_before(&self, index: usize) -> (&str, &str) {
        let start = index.checked_sub(1).map_or(0, |previous| self.items[previous].span.end);
        let end = self.items.get(index).map_or(self.code.len(), |item| item.span.start);
        let gap = &self.code[start..end];
        let (rest_of_line, lines) = if index == 0 { ("", gap) } else { gap.split_once('\n').unwrap_or((gap, "")) };
        (rest_of_line.trim_start_matches([';', ' ', '\t']).trim_end(), lines.trim_end_matches([' ', '\t']))
    }
}

fn line_end(text: &str, from: usize) -> usize {
    text[from..].find('\n').map_or(text.len(), |length| from + length)
}

/// Whether `line`, at the start of a statement, is a command.
pub fn is_command(line: &str) -> bool {
    line.starts_with(':') && !line.starts_with("::")
}

/// A command's name without the colon, and its arguments.
pub fn command_parts(command: &str) -> (&str, &str) {
    let command = command.trim().trim_start_matches(':');
    let (name, arguments) = command.split_once(char::is_whitespace).unwrap_or((command, ""));
    (name, arguments.trim_start())
}

/// Whether this is a command that takes code, and the code goes on in the next line.
fn needs_more(command: &str) -> bool {
    let (name, arguments) = command_parts(command);
    commands::find(name).is_ok_and(|command| command.takes() == commands::Takes::Code) && split(arguments).incomplete
}

#[cfg(test)]
mod tests {
    use super::*;

    fn items(program: &Program) -> Vec<&str> {
        program.items.iter().map(|item| &program.text[item.span.clone()]).collect()
    }

    #[test]
    fn a_command_may_hold_unbalanced_quotes() {
        assert_eq!(items(&Program::parse("1\n:sh echo \"it's (\n2")), ["1", ":sh echo \"it's (", "2"]);
    }

    #[test]
    fn a_colon_inside_a_statement_starts_no_command() {
        assert_eq!(items(&Program::parse("#{a\n:quit}\n`\n:quit`")), ["#{a\n:quit}", "`\n:quit`"]);
    }

    #[test]
    fn a_command_that_takes_code_continues_like_code() {
        assert!(Program::parse(":time f(1,").incomplete);
        assert_eq!(items(&Program::parse(":time f(1,\n2)\n3")), [":time f(1,\n2)", "3"]);
    }

    #[test]
    fn only_a_replay_runs_commands_in_comments() {
        assert_eq!(items(&Program::parse("//:jobs\n1")), ["1"]);
        assert_eq!(items(&Program::parse_for_replay("//:jobs\n1")), [":jobs", "1"]);
    }
}
