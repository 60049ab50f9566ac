//! Colours for code.

use owo_colors::{OwoColorize, Style};

use super::infer::Code;
use crate::lang::TokenKind;
use crate::repl::commands::{self, Takes};
use crate::repl::program::{command_parts, is_command};

pub fn prompt(text: &str) -> String {
    text.yellow().bold().to_string()
}

/// `text` in colour. A bracket at or just before `cursor` is marked together with its partner.
pub fn code(text: &str, cursor: Option<usize>) -> String {
    if !is_command(text) {
        return rhai(text, cursor);
    }
    let (name, rest) = text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()));
    match commands::find(command_parts(name).0).map(|command| command.takes()) {
        Ok(Takes::Code) => format!("{}{}", name.bold(), rhai(rest, cursor.and_then(|at| at.checked_sub(name.len())))),
        Ok(_) => name.bold().to_string() + rest,
        Err(_) => text.to_owned(),
    }
}

fn rhai(text: &str, cursor: Option<usize>) -> String {
    let code = Code::new(text);
    let touched = |at: usize| {
        let is_bracket = |index: &usize| code.partner(*index).is_some();
        let mut brackets = (0..code.tokens.len()).filter(is_bracket);
        brackets.find(|index| code.tokens[*index].span.end == at || code.tokens[*index].span.start == at)
    };
    let marked = cursor.and_then(touched).map(|index| [Some(index), code.partner(index)]).unwrap_or_default();
    let mut out = String::new();
    let mut done = 0;
    for (index, token) in code.tokens.iter().enumerate() {
        out += &between_tokens(&text[done..token.span.start]);
        let style = match token.kind {
            _ if marked.contains(&Some(index)) => Style::new().bold().underline(),
            TokenKind::Close if code.partner(index).is_none() => Style::new().red().bold(),
            TokenKind::Keyword => Style::new().magenta(),
            TokenKind::Number => Style::new().cyan(),
            TokenKind::Text => Style::new().green(),
            TokenKind::Name if code.follows_dot(index) || code.word(index + 1) == "(" => Style::new().blue(),
            _ => Style::new(),
        };
        out += &code.word(index).style(style).to_string();
        done = token.span.end;
    }
    out + between_tokens(&text[done..]).as_str()
}

/// Only comments and blank space stand between tokens.
fn between_tokens(gap: &str) -> String {
    if gap.trim().is_empty() { gap.to_owned() } else { gap.dimmed().to_string() }
}
