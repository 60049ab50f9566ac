//! Evaluates one statement or expression, wherever its text came from.

use std::ops::Range;

use super::shell::{CONSOLE, Result, write_failed};
use crate::lang::{Outcome, ScriptError, Session, Site, SourceId, Sources, split};
use crate::rdd::Rdd;
use crate::ui::{Host, Terminal};
use crate::value::Value;

/// A line of a file or of the console, for text that is run or shown apart from its source.
pub struct Place {
    sources: Sources,
    name: String,
    line: usize,
}

impl Place {
    /// The line of `offset` in `source`.
    pub fn new(sources: &Sources, source: SourceId, offset: usize) -> Self {
        let (name, line) =
            sources.get(source).map(|source| (source.name.clone(), source.line(offset))).unwrap_or_default();
        Self { sources: sources.clone(), name, line }
    }

    /// Registers `text` as standing here.
    pub fn source(&self, text: &str) -> SourceId {
        self.sources.add(&self.name, self.line, text)
    }

    /// The start of `text`, which stands here.
    pub fn site(&self, text: &str) -> Site {
        Site::new(self.source(text), 0)
    }

    pub fn is_console(&self) -> bool {
        self.name == CONSOLE
    }
}

/// Evaluates the arguments of a command, with no echo and no `resN`.
pub struct Evaluator<'a> {
    pub session: &'a mut Session,
    pub terminal: &'a Terminal,
    pub place: &'a Place,
}

impl Host for Evaluator<'_> {
    fn eval(&mut self, expression: &str) -> Result<Value<'_>> {
        let source = self.place.source(expression);
        let is_declaration = ["let ", "const ", "fn "].iter().any(|word| expression.starts_with(word));
        let outcome = match &split(expression).spans[..] {
            [span] if !is_declaration => Some(evaluate(self.session, self.terminal, source, span.clone())?),
            _ => None,
        };
        match outcome {
            Some(Outcome::Value) => Ok(self.session.result()),
            _ => Err(ScriptError::new("this command takes one expression").at(Site::new(source, 0))),
        }
    }

    fn rdds(&self) -> Vec<(String, Rdd)> {
        let rdd = |(name, value): (&str, Value)| Some((name.to_owned(), value.as_object::<Rdd>()?.clone()));
        self.session.variables().into_iter().filter_map(rdd).collect()
    }
}

/// Evaluates one statement, and finishes its job reports before anything else is shown.
pub fn evaluate(session: &mut Session, terminal: &Terminal, source: SourceId, span: Range<usize>) -> Result<Outcome> {
    terminal.begin_statement();
    let outcome = session.eval(source, span);
    let flushed = terminal.end_statement();
    let outcome = outcome?;
    flushed.map_err(write_failed)?;
    Ok(outcome)
}
