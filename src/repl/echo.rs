//! Results as the prompt shows them: short, and safe to put on a terminal.

use rhai::Dynamic;
use unicode_width::UnicodeWidthStr;

use crate::lang::Session;
use crate::ui::{count, escape};
use crate::value::Dict;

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
pub fn binding(session: &Session, name: &str, value: &Dynamic, columns: Option<usize>) -> String {
    let head = format!("{name}: {} =", session.type_name(value));
    if let Some(text) = value.read_lock::<rhai::ImmutableString>()
        && text.len() > ONE_LINE
        && text.trim_end().contains('\n')
    {
        return format!("{head}{}", line_by_line(&text));
    }
    let mut writer = Writer { session, out: String::new(), cut: false, depth: 0 };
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

/// All of a value, as `print` shows it.
pub fn whole(session: &Session, value: &Dynamic) -> String {
    if value.is_string() || value.is_char() { value.to_string() } else { session.debug_text(value) }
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

fn size(value: &Dynamic) -> Option<String> {
    let of = |length: Option<usize>, unit| Some(count(length?, unit));
    of(value.read_lock::<rhai::Array>().map(|array| array.len()), "item")
        .or_else(|| of(value.read_lock::<rhai::Map>().map(|map| map.len()), "field"))
        .or_else(|| of(value.read_lock::<rhai::Blob>().map(|blob| blob.len()), "byte"))
        .or_else(|| of(value.read_lock::<Dict>().map(|dict| dict.0.len()), "key"))
        .or_else(|| of(value.read_lock::<rhai::ImmutableString>().map(|text| text.chars().count()), "character"))
}

fn start_of(text: &str, chars: usize) -> &str {
    text.char_indices().nth(chars).map_or(text, |(end, _)| &text[..end])
}

/// Writes what `to_debug` would, but stops when the budget is spent, so a huge value costs no more than a small one.
struct Writer<'a> {
    session: &'a Session,
    out: String,
    cut: bool,
    /// How many collections are open.
    depth: usize,
}

impl Writer<'_> {
    fn value(&mut self, value: &Dynamic) {
        if let Some(array) = value.read_lock::<rhai::Array>() {
            self.list("[", array.iter(), "]", Self::value);
        } else if let Some(map) = value.read_lock::<rhai::Map>() {
            self.list("#{", map.iter(), "}", |writer, (key, value)| {
                writer.text(key);
                writer.out += ": ";
                writer.value(value);
            });
        } else if let Some(text) = value.read_lock::<rhai::ImmutableString>() {
            self.text(&text);
        } else if value.read_lock::<rhai::FnPtr>().is_some_and(|function| function.is_anonymous()) {
            // Its name is a hash.
            self.out += "<closure>";
        } else if let Ok(letter) = value.as_char() {
            self.out += &format!("{letter:?}");
        } else {
            let text = self.session.debug_text(value);
            let shown = self.fitting(&text);
            self.out += &escape(shown);
            self.mark_if(shown.len() < text.len());
        }
    }

    fn list<T>(
        &mut self,
        open: &str,
        items: impl ExactSizeIterator<Item = T>,
        close: &str,
        write: impl Fn(&mut Self, T),
    ) {
        self.out += open;
        self.depth += 1;
        let length = items.len();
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
