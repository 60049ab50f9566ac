//! The grey text after the cursor: an earlier entry, a signature, or what is left to close.

use rustyline::Context;
use rustyline::hint::{Hinter, HistoryHinter};
use unicode_width::UnicodeWidthStr;

use super::infer::Code;
use crate::lang::TokenKind;
use crate::repl::catalog::{self, Names, RDD};
use crate::repl::commands;
use crate::repl::input::Prompt;
use crate::repl::program::{command_parts, is_command};
use crate::ui::{Look, cut, escape};

pub struct Hint {
    shown: String,
    /// What the right arrow adds to the entry.
    completion: Option<String>,
}

impl rustyline::hint::Hint for Hint {
    fn display(&self) -> &str {
        &self.shown
    }

    fn completion(&self) -> Option<&str> {
        self.completion.as_deref()
    }
}

pub struct Hints<'a> {
    pub names: &'a Names,
    pub prompt: Prompt,
    pub look: Look,
}

impl Hints<'_> {
    pub fn at(&self, text: &str, cursor: usize, context: &Context) -> Option<Hint> {
        // Without colour, an earlier entry could not be told from what was typed.
        let earlier = HistoryHinter::new().hint(text, cursor, context).filter(|_| self.look.colour);
        let (shown, completion) = match (self.remark(text, cursor), earlier) {
            // Just after the bracket, the signature says more than an earlier call does.
            (Some(remark), earlier) if earlier.is_none() || text.ends_with('(') => (format!("  // {remark}"), None),
            (_, earlier) => {
                let earlier = earlier?;
                let shown = earlier.split_once('\n').map_or(earlier.clone(), |(first, _)| format!("{first} ..."));
                (escape(&shown).into_owned(), Some(earlier))
            }
        };
        // A hint stays on the row that the entry ends in.
        let used = text.rsplit_once('\n').map_or(self.prompt.text.len() + text.width(), |(_, last)| last.width());
        let columns = self.look.width().max(1);
        let room = columns - used % columns - 1;
        (room >= 8).then(|| Hint { shown: cut(&shown, room).into_owned(), completion })
    }

    fn remark(&self, text: &str, cursor: usize) -> Option<String> {
        if text.is_empty() {
            return Some(self.prompt.placeholder.to_owned()).filter(|placeholder| !placeholder.is_empty());
        }
        let mut before = &text[..cursor];
        if is_command(text) {
            let (name, arguments) = command_parts(text);
            let command = commands::find(name).ok()?;
            if arguments.is_empty() || command.takes() != commands::Takes::Code {
                return (arguments.is_empty() && text.ends_with(' ')).then(|| command.manual()[0].to_owned());
            }
            before = before.split_once(' ')?.1;
        }
        let code = Code::new(before);
        if text.ends_with('\n') && cursor == text.len() {
            return Some(still_open(&code));
        }
        let call = code.open.iter().rev().find(|open| code.word(**open) == "(" && **open > 0)? - 1;
        (code.kind(call) == Some(TokenKind::Name)).then(|| self.signature(&code, call))?
    }

    /// The signatures of the function named at `index`.
    fn signature(&self, code: &Code, index: usize) -> Option<String> {
        let name = code.word(index);
        let signatures: Vec<String> = if code.follows_dot(index) {
            let receiver = code.receiver(index - 1, self.names);
            let fits =
                |function: &&catalog::Function| receiver.map_or(function.receiver != RDD, |of| function.applies_to(of));
            catalog::named(name).find(fits)?.signatures.iter().map(|signature| (*signature).to_owned()).collect()
        } else {
            let own = self.names.functions.iter().filter(|(own, _)| own == name);
            let built_in = catalog::named(name).filter(|function| function.is_plain());
            let built_in = built_in.flat_map(catalog::Function::plain_signatures);
            own.map(|(_, parameters)| format!("{name}({})", parameters.join(", "))).chain(built_in).collect()
        };
        (!signatures.is_empty()).then(|| signatures.join(" or "))
    }
}

fn still_open(code: &Code) -> String {
    let text = code.tokens.last().filter(|token| token.unclosed).map(|_| "the end of the text");
    let brackets: String = code.open.iter().rev().map(|open| code.closer(*open)).collect();
    let wanted = text.unwrap_or(if brackets.is_empty() { "the rest" } else { &brackets });
    format!("waiting for {wanted}; Ctrl-C drops the entry")
}
