//! The one error type for whatever goes wrong in a script, at the prompt or in a task.

use std::ops::{Deref, DerefMut};

use rhai::{Dynamic, EvalAltResult, Position};
use serde::{Deserialize, Serialize};

use super::Site;
use crate::value::{Owned, ValueError};

/// A failure with its place in the source. Boxed, so that results stay small.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{}", .0.message)]
pub struct ScriptError(Box<Failure>);

/// What a [`ScriptError`] holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub kind: ErrorKind,
    pub message: String,
    /// What would work.
    pub help: Option<String>,
    /// Where the caret goes.
    pub site: Option<Site>,
    /// The calls that led there, innermost first, and last the action that started a failed job.
    pub callers: Vec<Site>,
    /// The record that a task's closure was given, abbreviated.
    pub record: Option<String>,
    /// Further facts, such as a task's stage and partition.
    pub notes: Vec<String>,
}

/// The kinds of failure that callers treat in their own way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ErrorKind {
    Syntax,
    Runtime,
    UnknownVariable(String),
    /// No function of this name takes arguments of these types. A method's receiver comes first.
    UnknownFunction {
        name: String,
        arguments: Vec<String>,
    },
    /// A value of the type named `owner` has no such property. If it is a map, `fields` lists what it has.
    UnknownProperty {
        name: String,
        owner: String,
        fields: Vec<String>,
    },
    /// The script's own `throw`.
    Thrown(Owned),
    /// Ctrl-C, or a cancelled task. `catch` does not stop it.
    Interrupted,
    /// `exit(status)`, or a closed stdout. `catch` does not stop it.
    Exit(i32),
}

impl ScriptError {
    pub fn new(message: impl Into<String>) -> Self {
        Self::of(ErrorKind::Runtime, message)
    }

    pub fn of(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(Failure { kind, message, help: None, site: None, callers: vec![], record: None, notes: vec![] }))
    }

    pub fn interrupted() -> Self {
        Self::of(ErrorKind::Interrupted, "interrupted")
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    /// Places the error, unless it has a place.
    pub fn at(mut self, site: Site) -> Self {
        self.site.get_or_insert(site);
        self
    }

    /// Whether `try`/`catch` can stop it.
    pub fn is_catchable(&self) -> bool {
        !matches!(self.kind, ErrorKind::Interrupted | ErrorKind::Exit(_))
    }
}

impl Deref for ScriptError {
    type Target = Failure;

    fn deref(&self) -> &Failure {
        &self.0
    }
}

impl DerefMut for ScriptError {
    fn deref_mut(&mut self) -> &mut Failure {
        &mut self.0
    }
}

impl From<ValueError> for ScriptError {
    fn from(error: ValueError) -> Self {
        Self::new(error.to_string())
    }
}

/// Lets a function registered with Rhai use `?`. The error comes out of the evaluation whole.
impl From<ScriptError> for Box<EvalAltResult> {
    fn from(error: ScriptError) -> Self {
        let wrap = if error.is_catchable() { EvalAltResult::ErrorRuntime } else { EvalAltResult::ErrorTerminated };
        Box::new(wrap(Dynamic::from(error), Position::NONE))
    }
}
