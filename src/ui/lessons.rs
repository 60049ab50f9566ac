//! The lessons of `scripts/lessons/`, built into the binary.

use super::table::{Column, Table};
use super::text::{Look, Tone};
use crate::lang::ScriptError;

pub struct Lesson {
    pub name: &'static str,
    /// The script. Its first line is a comment that says what it teaches.
    pub text: &'static str,
}

macro_rules! lessons {
    ($($name:literal),*) => {
        &[$(Lesson { name: $name, text: include_str!(concat!("../../scripts/lessons/", $name, ".rhai")) }),*]
    };
}

/// In the order to take them.
const LESSONS: &[Lesson] = lessons![
    "laziness",
    "pipelining",
    "dependencies",
    "stages",
    "skipping",
    "caching",
    "recovery",
    "combining",
    "partitioners",
    "skew",
    "hidden-jobs"
];

pub fn names() -> Vec<&'static str> {
    LESSONS.iter().map(|lesson| lesson.name).collect()
}

/// The lesson with this number, or whose name alone starts this way.
pub fn find(wanted: &str) -> Result<&'static Lesson, ScriptError> {
    let numbered = LESSONS.iter().zip(1..);
    let mut matches =
        numbered.filter(|(lesson, number)| wanted.parse() == Ok(*number) || lesson.name.starts_with(wanted));
    match (matches.next(), matches.next()) {
        (Some((lesson, _)), None) => Ok(lesson),
        (first, _) => {
            let problem = if first.is_some() { "more than one lesson starts with" } else { "there is no lesson" };
            Err(ScriptError::new(format!("{problem} `{wanted}`"))
                .help(format!("the lessons are {}", names().join(", "))))
        }
    }
}

pub fn list(look: Look) -> Vec<String> {
    let row = |(lesson, number): (&Lesson, usize)| {
        let title = lesson.text.lines().next().unwrap_or_default().trim_start_matches("// ");
        vec![number.to_string(), lesson.name.to_owned(), title.to_owned()]
    };
    let columns = vec![Column::number(""), Column::text("lesson"), Column::text("what it shows")];
    let mut lines = Table { columns, rows: LESSONS.iter().zip(1..).map(row).collect() }.ruled(look);
    lines.extend(look.paragraph(
        Tone::Faint,
        0,
        "Each takes about five minutes. Start one with :lessons laziness, or :lessons 1.",
    ));
    lines
}
