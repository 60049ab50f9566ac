//! Turns an error caused by a habit from Scala, Python or JavaScript into one that shows the Rhai.

mod names;
mod syntax;

use super::catalog::Names;
use super::report::Excerpt;
use crate::lang::{ErrorKind, ScriptError};
pub use names::other_name;

/// Adds help to `error` where the right spelling can be told. The caret may move to the cause.
pub fn improve(error: &mut ScriptError, excerpt: Option<&mut Excerpt>, names: &Names) {
    let line = excerpt.as_ref().map_or("", |excerpt| excerpt.line()).to_owned();
    let before = excerpt.as_ref().map_or("", |excerpt| &line[..excerpt.mark.start]);
    let is_method = before.trim_end().ends_with('.');
    if let Some(excerpt) = excerpt
        && let Some(habit) = syntax::find(&line, error, &excerpt.mark)
    {
        let original = std::mem::replace(&mut error.message, habit.message);
        if !habit.is_certain {
            error.notes.push(format!("the parser stopped further on: {original}"));
        }
        error.help = Some(habit.help);
        excerpt.mark = habit.mark;
        return;
    }
    let mut message = None;
    let help = match &error.kind {
        ErrorKind::UnknownVariable(name) => names::variable(name, &line, before.len(), names),
        ErrorKind::UnknownFunction { name, arguments } => {
            message = names::call_message(name, arguments, is_method, names)
                .filter(|_| line[before.len()..].starts_with(name));
            names::function(name, arguments, is_method, names)
        }
        ErrorKind::UnknownProperty { name, owner, fields } => names::property(name, owner, fields),
        _ => None,
    };
    if let Some(message) = message {
        error.message = message;
    }
    error.help = help.or(error.help.take());
}
