//! What can go wrong with a file, and what to do about it.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::lang::ScriptError;

/// A failure to read or write, with the file and line where they are known.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct IoError(Box<Details>);

#[derive(Debug)]
struct Details {
    problem: String,
    help: Option<String>,
    path: Option<PathBuf>,
    line: Option<u64>,
}

impl IoError {
    pub(super) fn new(problem: impl Into<String>) -> Self {
        Self(Box::new(Details { problem: problem.into(), help: None, path: None, line: None }))
    }

    /// The system's refusal to `verb` a file.
    pub(super) fn system(verb: &str, path: &Path, error: &std::io::Error) -> Self {
        Self::new(format!("cannot {verb} {}: {error}", shown(path)))
    }

    pub(super) fn help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    pub(super) fn in_file(mut self, path: &Path) -> Self {
        self.0.path = Some(path.to_owned());
        self
    }

    /// Lines count from 1.
    pub(super) fn at_line(mut self, path: &Path, line: u64) -> Self {
        self.0.line = Some(line);
        self.in_file(path)
    }
}

/// A path as the user would type it: relative, if it is under the working folder.
pub(super) fn shown(path: &Path) -> String {
    let relative = std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok());
    relative.filter(|rest| !rest.as_os_str().is_empty()).unwrap_or(path).display().to_string()
}

impl fmt::Display for Details {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.path, self.line) {
            (Some(path), Some(line)) => write!(f, "{}, line {line}: {}", shown(path), self.problem),
            (Some(path), None) => write!(f, "{}: {}", shown(path), self.problem),
            (None, _) => f.write_str(&self.problem),
        }
    }
}

impl From<IoError> for ScriptError {
    fn from(error: IoError) -> Self {
        let mut converted = Self::new(error.to_string());
        converted.help = error.0.help;
        converted
    }
}
