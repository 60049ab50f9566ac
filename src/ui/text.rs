//! Numbers, times and users' text as they appear in every view.

use std::borrow::Cow;
use std::fmt::Display;
use std::time::Duration;

use owo_colors::{AnsiColors, OwoColorize, Style};
use unicode_truncate::{Alignment, UnicodeTruncateStr};
use unicode_width::UnicodeWidthStr;

/// The width of pictures that go to a file or a pipe.
const REDIRECTED_WIDTH: usize = 80;

/// Spells out the characters that would move the cursor, start an escape sequence or reorder a line.
pub fn escape(text: &str) -> Cow<'_, str> {
    let hidden = |c: char| {
        c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}'..='\u{ffff}')
    };
    if !text.contains(hidden) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::new();
    for c in text.chars() {
        if hidden(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    Cow::Owned(escaped)
}

/// What a piece of text means, which decides its colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Strong,
    Faint,
    Ran,
    Running,
    Skipped,
    Failed,
    Cached,
    Shuffle,
    /// One of a series of colours that only tell things apart.
    Series(usize),
}

/// The room and the colours that a view may use.
#[derive(Clone, Copy, Debug)]
pub struct Look {
    /// `None` when the output is redirected, so that lines need no cutting.
    pub columns: Option<usize>,
    pub colour: bool,
}

impl Look {
    /// The width for a picture, which needs one wherever it goes.
    pub fn width(self) -> usize {
        self.columns.unwrap_or(REDIRECTED_WIDTH)
    }

    pub fn paint(self, tone: Tone, text: impl Display) -> String {
        use AnsiColors::{Blue, Cyan, Green, Magenta, Yellow};
        let plain = Style::new();
        let style = match tone {
            _ if !self.colour => plain,
            Tone::Plain => plain,
            Tone::Strong => plain.bold(),
            Tone::Faint => plain.dimmed(),
            Tone::Ran => plain.green(),
            Tone::Running => plain.blue(),
            Tone::Skipped => plain.yellow(),
            Tone::Failed => plain.red(),
            Tone::Cached => plain.cyan(),
            Tone::Shuffle => plain.magenta(),
            Tone::Series(n) => plain.color([Blue, Green, Magenta, Cyan, Yellow][n % 5]),
        };
        text.style(style).to_string()
    }

    /// `text` as painted lines that fit, each after `indent` spaces.
    pub fn paragraph(self, tone: Tone, indent: usize, text: &str) -> Vec<String> {
        let room = self.width().saturating_sub(indent).max(1);
        let lines =
            textwrap::wrap(text, textwrap::Options::new(room).word_separator(textwrap::WordSeparator::AsciiSpace));
        lines.iter().map(|line| format!("{:indent$}{}", "", self.paint(tone, line))).collect()
    }
}

/// `text` in at most `width` columns, with an ellipsis if it had to be cut.
pub fn cut(text: &str, width: usize) -> Cow<'_, str> {
    match width {
        _ if text.width() <= width => Cow::Borrowed(text),
        0 => Cow::Borrowed(""),
        _ => Cow::Owned(format!("{}…", text.unicode_truncate(width - 1).0)),
    }
}

/// `text` in exactly `width` columns.
pub fn fit(text: &str, width: usize) -> String {
    cut(text, width).unicode_pad(width, Alignment::Left, true).into_owned()
}

/// A whole number with commas between its thousands.
pub fn number(n: impl Display) -> String {
    let mut text = n.to_string();
    let first_digit = usize::from(text.starts_with('-'));
    for at in (first_digit + 1..text.len().saturating_sub(2)).rev().step_by(3) {
        text.insert(at, ',');
    }
    text
}

/// "1 task", "1,200 tasks".
pub fn count(n: impl Display, noun: &str) -> String {
    let n = number(n);
    format!("{n} {noun}{}", if n == "1" { "" } else { "s" })
}

pub fn time(duration: Duration) -> String {
    match duration.as_secs_f64() {
        s if s < 0.0001 => format!("{:.2} ms", s * 1e3),
        s if s < 0.01 => format!("{:.1} ms", s * 1e3),
        s if s < 1.0 => format!("{:.0} ms", s * 1e3),
        s => format!("{s:.1} s"),
    }
}

pub fn bytes(n: u64) -> String {
    bytesize::ByteSize(n).to_string()
}

/// Ids in order, with runs shortened: "0-3, 7". A long list ends in "...".
pub fn ids(ids: impl IntoIterator<Item = usize>) -> String {
    const MOST_RUNS: usize = 8;
    let mut ids: Vec<usize> = ids.into_iter().collect();
    ids.sort_unstable();
    ids.dedup();
    let runs = ids.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, _, .., last] => format!("{first}-{last}"),
        _ => run.iter().map(usize::to_string).collect::<Vec<_>>().join(", "),
    });
    listed(runs, MOST_RUNS)
}

/// The first `most` items with commas between them, and "..." if there are more.
pub fn listed(items: impl IntoIterator<Item = String>, most: usize) -> String {
    let mut items: Vec<String> = items.into_iter().take(most + 1).collect();
    if let Some(extra) = items.get_mut(most) {
        "...".clone_into(extra);
    }
    items.join(", ")
}

/// The positions to leave out of a list of `len` so that at most `most` rows remain, one of them for the gap.
/// More of the end stays than of the start, because the end is what was asked about.
pub fn gap(len: usize, most: usize) -> std::ops::Range<usize> {
    if len <= most {
        return len..len;
    }
    let head = (most - 1) / 2;
    head..len - (most - 1 - head)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_get_commas() {
        let shown = [0, 999, 1000, -999, -1000, 1234567].map(number);
        assert_eq!(shown, ["0", "999", "1,000", "-999", "-1,000", "1,234,567"]);
    }

    #[test]
    fn ids_are_shortened_to_runs() {
        assert_eq!(ids([7, 0, 1, 2, 3, 8, 10]), "0-3, 7, 8, 10");
        assert_eq!(ids((0..40).step_by(2)), "0, 2, 4, 6, 8, 10, 12, 14, ...");
    }

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(escape("a\n\u{1b}[2J\u{9b}\u{202e}é"), r"a\n\u{1b}[2J\u{9b}\u{202e}é");
    }

    #[test]
    fn wide_characters_are_cut_by_width() {
        assert_eq!(fit("日本語です", 6), "日本… ");
    }
}
