//! The one error type for whatever goes wrong in a script, at the prompt or in a task.

use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Serialize};

use super::Site;
use crate::value::{Abandoned, Owned, Value, ValueError};

/// How deeply calls may nest.
pub const MAX_CALL_DEPTH: usize = 10_000;
/// The most callers that an error lists.
const LISTED_CALLERS: usize = 8;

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
    Arithmetic,
    OutOfBounds,
    /// `catch` does not stop it, since there may be no stack left to run a handler on.
    TooMuchRecursion,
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
    /// A bare `throw`, on its way to the handler that it stands in.
    Rethrown,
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

    pub fn too_much_recursion() -> Self {
        Self::of(ErrorKind::TooMuchRecursion, "too much recursion")
            .help(format!("calls nest at most {MAX_CALL_DEPTH} deep; is a base case missing?"))
    }

    /// What `throw` makes of a value.
    pub fn thrown(value: Value) -> Self {
        let message = value.as_str().map_or_else(|| format!("thrown: {}", value.brief()), str::to_owned);
        Self::of(ErrorKind::Thrown(Owned::new(value)), message)
    }

    /// No function of this name takes these arguments.
    #[cold]
    pub fn unknown_function(name: &str, args: &[Value]) -> Self {
        let arguments: Vec<_> = args.iter().map(|arg| arg.type_name().to_owned()).collect();
        let message = match arguments.as_slice() {
            [left, right] if !name.starts_with(char::is_alphabetic) => {
                format!("there is no operator {left} {name} {right}")
            }
            _ => format!("Function not found: {name}({})", arguments.join(", ")),
        };
        let error = Self::of(ErrorKind::UnknownFunction { name: name.to_owned(), arguments }, message);
        if args.iter().any(|arg| arg.is_unit()) { error.about_a_missing_value() } else { error }
    }

    pub(super) fn about_a_missing_value(self) -> Self {
        self.help("() is a missing value: test it with `!= ()`, or give a default with `??`")
    }

    /// Notes that the failed code was called from `site`. The library's own code takes its caller's place.
    pub fn called_from(mut self, site: Site) -> Self {
        if !site.is_in_source() {
            return self;
        }
        match self.site {
            Some(own) if own.is_in_source() => {
                if own != site && self.callers.len() < LISTED_CALLERS && self.callers.last() != Some(&site) {
                    self.callers.push(site);
                }
            }
            _ => self.site = Some(site),
        }
        self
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

    /// Whether the script is at fault, rather than asked to stop.
    pub fn is_failure(&self) -> bool {
        !matches!(self.kind, ErrorKind::Interrupted | ErrorKind::Exit(_))
    }

    /// Whether `try`/`catch` can stop it. A job that recursed too deeply has failed like any other.
    pub fn is_catchable(&self) -> bool {
        match self.kind {
            ErrorKind::TooMuchRecursion => self.record.is_some(),
            ErrorKind::Rethrown => false,
            _ => self.is_failure(),
        }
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

impl From<&Abandoned> for ScriptError {
    fn from(cause: &Abandoned) -> Self {
        match cause {
            Abandoned::Cancelled => Self::interrupted(),
            Abandoned::OutOfMemory(bytes) => {
                Self::new(format!("out of memory: there is no room for {}", bytesize::ByteSize(*bytes as u64)))
                    .help("keep large data in an RDD, which can spill to disk")
            }
        }
    }
}
