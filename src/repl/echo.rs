//! Results as the prompt shows them: short, and safe to put on a terminal.

use unicode_width::UnicodeWidthStr;

use crate::ui::{count, escape};
use crate::value::{Value, View};

/// About how many bytes of a value are shown.
const BUDGET: usize = 800;
/// A string inside a collection gets at least this many, so that the last one shown can still be read.
const LEAST_TEXT: usize = 60;
/// Text with line breaks is shown line by line if it is longer than this.
const ONE_LINE: usize = 80;
/// How many lines of such text are shown, and how many characters of each.
const MAX_LINES: usize = 50;
const MAX_LINE: usize = 200;

/// Stand for the space after a comma until the lines are filled: between the outermost items, and within them.
/// The data's own control characters are escaped by then.
const OUTER_BREAK: char = '\n';
const INNER_BREAK: char = '\r';

/// `name: type = value`, in lines of at most `columns` where it can be broken between items.
pub fn binding(name: &str, value: Value, columns: Option<usize>) -> String {
    let head = format!("{name}: {} =", value.type_name());
    if let Some(text) = value.as_str()
        && text.len() > ONE_LINE
        && text.trim_end().contains('\n')
    {
        return format!("{head}{}", line_by_line(text));
    }
    let mut writer = Writer { out: String::new(), cut: false, depth: 0 };
    writer.value(value);
    let size = size(value).filter(|_| writer.cut).map(|size| format!("{OUTER_BREAK}({size})"));
    fill(&format!("{head} {}{}", writer.out, size.unwrap_or_default()), columns.unwrap_or(usize::MAX))
}

/// Turns each break into a space or a new line. An item is broken only if it would not fit a line of its own.
fn fill(text: &str, columns: usize) -> String {
    const INDENT: &str = "  ";
    let (mut out, mut used) = (String::new(), 0);
    for item in text.split(OUTER_BREAK) {
        let whole = item.replace(INNER_BREAK, " ");
        let pieces = if INDENT.len() + whole.width() <= columns { &whole } else { item };
        for (index, piece) in pieces.split(INNER_BREAK).enumerate() {
            let needed = if index == 0 { whole.width() } else { piece.width() };
            if used > 0 && used + 1 + needed > columns {
                let indent = INDENT.repeat(if index == 0 { 1 } else { 2 });
                out += &format!("\n{indent}");
                used = indent.len();
            } else if used > 0 {
                out.push(' ');
                used += 1;
            }
            out += piece;
            used += piece.width();
        }
    }
    out
}

fn line_by_line(text: &str) -> String {
    let mut out = String::new();
    let mut cut = text.lines().nth(MAX_LINES).is_some();
    for line in text.split_terminator('\n').take(MAX_LINES) {
        let shown = start_of(line, MAX_LINE);
        cut |= shown.len() < line.len();
        out += &format!("\n{}{}", escape(shown), if shown.len() < line.len() { "..." } else { "" });
    }
    if cut {
        out +=
            &format!("\n... ({}, {})", count(text.lines().count(), "line"), count(text.chars().count(), "character"));
    }
    out
}

fn size(value: Value) -> Option<String> {
    Some(match value.view() {
        View::Array(items) => count(items.len(), "item"),
        View::Map(fields) => count(fields.len(), "field"),
        View::Dict(entries) => count(entries.len(), "key"),
        View::Blob(bytes) => count(bytes.len(), "byte"),
        View::Str(text) => count(text.chars().count(), "character"),
        _ => return None,
    })
}

fn start_of(text: &str, chars: usize) -> &str {
    text.char_indices().nth(chars).map_or(text, |(end, _)| &text[..end])
}

/// Writes what `to_debug` would, but stops when the budget is spent, so a huge value costs no more than a small one.
struct Writer {
    out: String,
    cut: bool,
    /// How many collections are open.
    depth: usize,
}

impl Writer {
    fn value(&mut self, value: Value) {
        let entry = |writer: &mut Self, (key, value)| {
            writer.value(key);
            writer.out += ": ";
            writer.value(value);
        };
        match value.view() {
            View::Array(items) => self.list("[", items.len(), items.iter().copied(), "]", Self::value),
            View::Map(fields) => self.list("#{", fields.len(), fields.iter(), "}", entry),
            View::Dict(entries) => self.list("{", entries.len(), entries.iter(), "}", entry),
            View::Str(text) => self.text(text),
            _ => {
                let text = value.abbreviated(BUDGET + 1);
                let shown = self.fitting(&text);
                self.out += &escape(shown);
                self.mark_if(shown.len() < text.len());
            }
        }
    }

    fn list<T>(
        &mut self,
        open: &str,
        length: usize,
        items: impl Iterator<Item = T>,
        close: &str,
        write: impl Fn(&mut Self, T),
    ) {
        self.out += open;
        self.depth += 1;
        for (index, item) in items.enumerate() {
            if index > 0 {
                self.out.extend([',', if self.depth == 1 { OUTER_BREAK } else { INNER_BREAK }]);
            }
            if self.mark_if(self.out.len() >= BUDGET) {
                // The size of the outermost follows the echo.
                if self.depth > 1 {
                    self.out += &format!(" {} more", length - index);
                }
                break;
            }
            write(self, item);
        }
        self.depth -= 1;
        self.out += close;
    }

    fn text(&mut self, text: &str) {
        let shown = self.fitting(text);
        // Rust's own quoting would also escape the combining marks that many scripts are written with.
        self.out += &format!("\"{}\"", escape(&shown.replace('\\', "\\\\").replace('"', "\\\"")));
        self.mark_if(shown.len() < text.len());
    }

    fn fitting<'t>(&self, text: &'t str) -> &'t str {
        start_of(text, BUDGET.saturating_sub(self.out.len()).max(LEAST_TEXT))
    }

    fn mark_if(&mut self, cut: bool) -> bool {
        if cut {
            self.out += "...";
            self.cut = true;
        }
        cut
    }
}
