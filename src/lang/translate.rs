//! Rhai's errors as ours.

use rhai::{Dynamic, EvalAltResult, Position};

use super::{ErrorKind, ScriptError, Site};
use crate::value::Owned;

/// How deeply calls may nest.
pub const MAX_CALL_DEPTH: usize = 10_000;
/// The most callers that an error lists.
const LISTED_CALLERS: usize = 8;

impl ScriptError {
    pub fn too_much_recursion() -> Self {
        Self::new("too much recursion")
            .help(format!("calls nest at most {MAX_CALL_DEPTH} deep; is a base case missing?"))
    }

    /// What `throw` makes of a value.
    pub fn thrown(value: Owned) -> Self {
        let message = match value.get().as_str() {
            Some(text) => text.to_owned(),
            None => format!("thrown: {}", value.get().brief()),
        };
        Self::of(ErrorKind::Thrown(value), message)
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
}

/// With sites for the error and for the calls that led to it.
pub(super) fn located(error: &EvalAltResult, site_of: impl Fn(Position) -> Option<Site>) -> ScriptError {
    let (mut calls, mut inner) = (Vec::new(), error);
    while let EvalAltResult::ErrorInFunctionCall(name, source, cause, position) = inner {
        // Positions within `eval` and imported files are not ours to look up.
        if name == "eval" || !source.is_empty() {
            break;
        }
        calls.push(*position);
        inner = cause;
    }
    calls.push(inner.position());
    calls.into_iter().rev().filter_map(site_of).fold(plain(inner), ScriptError::called_from)
}

/// Without a site, unless it came with one.
pub(super) fn plain(error: &EvalAltResult) -> ScriptError {
    use EvalAltResult as Rhai;
    match error.unwrap_inner() {
        Rhai::ErrorRuntime(value, _) | Rhai::ErrorTerminated(value, _) => from_value(value),
        Rhai::ErrorStackOverflow(_) => ScriptError::too_much_recursion(),
        Rhai::Exit(..) => ScriptError::of(ErrorKind::Exit(0), "exit"),
        inner @ Rhai::ErrorVariableNotFound(name, _) => {
            ScriptError::of(ErrorKind::UnknownVariable(name.clone()), message(inner))
        }
        Rhai::ErrorFunctionNotFound(signature, _) => unknown_function(signature),
        Rhai::ErrorDataRace(..) => ScriptError::new("a closure uses a variable while a method is changing it")
            .help("copy the variable first, and let the closure use the copy"),
        inner @ Rhai::ErrorParsing(..) => ScriptError::of(ErrorKind::Syntax, message(inner)),
        inner => ScriptError::new(message(inner)),
    }
}

pub(super) fn from_value(value: &Dynamic) -> ScriptError {
    match value.read_lock::<ScriptError>() {
        Some(own) => own.clone(),
        None => Owned::import(value).map_or_else(ScriptError::from, ScriptError::thrown),
    }
}

/// Rhai's words, without the position that it appends.
fn message(error: &EvalAltResult) -> String {
    let text = error.to_string();
    text.strip_suffix(&format!(" ({})", error.position())).unwrap_or(&text).to_owned()
}

/// `signature` reads `name (type, type)`.
fn unknown_function(signature: &str) -> ScriptError {
    let signature = signature.replace("&str | ImmutableString | String", "string");
    let (name, types) = signature.split_once(" (").unwrap_or((&signature, ")"));
    let types = types.strip_suffix(')').unwrap_or(types);
    let arguments: Vec<String> = types.split(", ").filter(|name| !name.is_empty()).map(str::to_owned).collect();
    let message = match arguments.as_slice() {
        _ if name.starts_with("anon$") => "the closure was called with the wrong number of arguments".to_owned(),
        [left, right] if !name.starts_with(char::is_alphabetic) => {
            format!("there is no operator {left} {name} {right}")
        }
        _ => format!("Function not found: {name}({types})"),
    };
    let is_missing_value = arguments.iter().any(|name| name == "()");
    let error = ScriptError::of(ErrorKind::UnknownFunction { name: name.to_owned(), arguments }, message);
    if is_missing_value {
        error.help("() is a missing value: test it with `!= ()`, or give a default with `??`")
    } else {
        error
    }
}

/// The error that Rhai described in these words when it was caught.
pub(super) fn from_words(words: &str) -> ScriptError {
    // A position, and then the calls that led there, may follow.
    let words = words.split("\nin c").next().unwrap_or(words);
    let words =
        words.rsplit_once(" (line ").filter(|(_, rest)| rest.contains(", position ")).map_or(words, |(words, _)| words);
    words.strip_prefix("Function not found: ").map_or_else(|| ScriptError::new(words), unknown_function)
}
