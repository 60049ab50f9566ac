//! The text that users wrote, and places in it.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::RwLock;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SourceId(pub u32);

/// A place in a source: the byte at which a token starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    pub source: SourceId,
    pub offset: u32,
    /// From 1, for `catch` to tell in a task, which has no sources. 0 if they were not worked out.
    pub line: u32,
    pub column: u32,
}

impl Site {
    pub fn new(source: SourceId, offset: usize) -> Self {
        Self { source, offset: offset as u32, line: 0, column: 0 }
    }

    /// False for the library's own code, whose errors belong to its caller.
    pub fn is_in_source(self) -> bool {
        self.source != SourceId::default()
    }
}

/// A file, or one entry at the prompt.
#[derive(Debug)]
pub struct Source {
    pub name: String,
    /// The number of the text's first line: at the prompt, lines count on from entry to entry.
    pub first_line: usize,
    pub text: String,
    /// The file that it was read from.
    pub path: Option<PathBuf>,
    line_starts: Vec<usize>,
    is_ascii: bool,
}

impl Source {
    /// The number of the line that holds `offset`.
    pub fn line(&self, offset: usize) -> usize {
        self.first_line + self.line_starts.partition_point(|start| *start <= offset) - 1
    }

    pub(super) fn site(&self, id: SourceId, offset: usize) -> Site {
        let line = self.line(offset);
        let start = self.line_starts[line - self.first_line];
        let column = if self.is_ascii {
            offset - start
        } else {
            self.text.get(start..offset).map_or(0, |before| before.chars().count())
        };
        Site { line: line as u32, column: column as u32 + 1, ..Site::new(id, offset) }
    }
}

/// Every source of a session. Clones share the list.
#[derive(Clone, Default)]
pub struct Sources(Arc<RwLock<Vec<Arc<Source>>>>);

impl Sources {
    pub fn add(&self, name: &str, first_line: usize, text: &str) -> SourceId {
        self.add_file(name, first_line, text, None)
    }

    pub fn add_file(&self, name: &str, first_line: usize, text: &str, path: Option<PathBuf>) -> SourceId {
        let breaks = memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1);
        let line_starts = std::iter::once(0).chain(breaks).collect();
        let mut sources = self.0.write();
        let (name, is_ascii) = (name.to_owned(), text.is_ascii());
        sources.push(Arc::new(Source { name, first_line, text: text.to_owned(), path, line_starts, is_ascii }));
        // Ids start at 1, which leaves the default site for code that no user wrote.
        SourceId(sources.len() as u32)
    }

    pub fn get(&self, id: SourceId) -> Option<Arc<Source>> {
        self.0.read().get((id.0 as usize).checked_sub(1)?).cloned()
    }

    /// `name:line`, as in Spark's call sites.
    pub fn describe(&self, site: Site) -> String {
        match self.get(site.source) {
            Some(source) => format!("{}:{}", source.name, source.line(site.offset as usize)),
            None => "<unknown>:0".to_owned(),
        }
    }
}
