//! Errors and warnings as they appear on stderr.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Renderer, Snippet};
use textwrap::{WordSeparator, WordSplitter};

use super::advice;
use super::catalog::Names;
use super::replay::printable;
use crate::lang::{Console, ErrorKind, ScriptError, Site, Source, SourceId, Sources, Stream, scan};
use crate::ui::Terminal;

/// How many of the calls that led to an error are shown, besides the outermost.
const MAX_CALLERS: usize = 3;
/// The most characters of one line of a message that are shown.
const MAX_MESSAGE: usize = 2000;
/// The room that `= note: ` takes, after a line number of four digits.
const NOTE_MARGIN: usize = 13;

/// What a report draws on besides the error.
pub struct Scene<'a> {
    pub sources: &'a Sources,
    /// For sources that are files: the path as it was given.
    pub paths: &'a HashMap<SourceId, String>,
    pub names: &'a Names,
}

/// One source line, with the part of it that a caret marks.
pub struct Excerpt {
    source: Arc<Source>,
    path: String,
    line: Range<usize>,
    /// Within the line.
    pub mark: Range<usize>,
}

impl Excerpt {
    fn at(site: Site, scene: &Scene) -> Option<Self> {
        let source = scene.sources.get(site.source)?;
        let text = &source.text;
        // An error at the end of the input belongs just after its last token.
        let offset = text.floor_char_boundary((site.offset as usize).min(text.trim_end().len()));
        // The parser may point at the space before a token.
        let offset = text.len() - text[offset..].trim_start_matches([' ', '\t']).len();
        let start = text[..offset].rfind('\n').map_or(0, |at| at + 1);
        let end = text[offset..].find('\n').map_or(text.len(), |length| offset + length);
        let token = scan(&text[offset..end]).into_iter().next().filter(|token| token.span.start == 0);
        let mark = offset - start..offset - start + token.map_or(0, |token| token.span.end);
        let path = scene.paths.get(&site.source).unwrap_or(&source.name).clone();
        Some(Self { source, path, line: start..end, mark })
    }

    pub fn line(&self) -> &str {
        &self.source.text[self.line.clone()]
    }

    fn number(&self) -> usize {
        self.source.line(self.line.start)
    }

    fn snippet(&self, kind: AnnotationKind, label: Option<&'static str>) -> Snippet<'static, Annotation<'static>> {
        let line = self.line();
        let before = printable(&line[..self.mark.start]);
        let marked = printable(&line[self.mark.clone()]);
        let span = before.len()..before.len() + marked.len();
        Snippet::source([before, marked, printable(&line[self.mark.end..])].concat())
            .line_start(self.number())
            .path(printable(&self.path))
            .annotation(kind.span(span).label(label))
    }
}

/// Shows `error` with its source line, the calls that led there, and advice.
pub fn print(terminal: &Terminal, error: &ScriptError, scene: Option<&Scene>) {
    let mut error = error.clone();
    let mut excerpt = scene.and_then(|scene| Excerpt::at(error.site?, scene));
    if let Some(scene) = scene {
        advice::improve(&mut error, excerpt.as_mut(), scene.names);
    }
    if error.kind == ErrorKind::Interrupted {
        // The terminal has echoed ^C at the start of this line.
        let wipe = if terminal.colour(Stream::Err) { "\r" } else { "" };
        let place = excerpt.map(|excerpt| format!(" at {}:{}", printable(&excerpt.path), excerpt.number()));
        return emit(terminal, &format!("{wipe}interrupted{}", place.unwrap_or_default()));
    }

    // Wrapped here, so that the terminal does not break a line within a word.
    let wrapped = |text: &str, margin: usize| match terminal.width(Stream::Err) {
        Some(columns) if columns >= 2 * margin => {
            let options = textwrap::Options::new(columns - margin).break_words(false);
            let options = options.word_separator(WordSeparator::AsciiSpace).word_splitter(WordSplitter::NoHyphenation);
            textwrap::fill(&safe(text), options.wrap_algorithm(textwrap::WrapAlgorithm::FirstFit))
        }
        _ => safe(text),
    };
    let mut group = Group::with_title(Level::ERROR.primary_title(wrapped(&error.message, "error: ".len())));
    group = group.elements(excerpt.as_ref().map(|excerpt| excerpt.snippet(AnnotationKind::Primary, None)));
    let callers = scene.map(|scene| callers(&error, excerpt.as_ref(), scene)).unwrap_or_default();
    group =
        group.elements(callers.iter().map(|caller| caller.snippet(AnnotationKind::Context, Some("called from here"))));
    let record = error.record.iter().map(|record| format!("the record was {record}"));
    group = group.elements(
        error.notes.iter().cloned().chain(record).map(|note| Level::NOTE.message(wrapped(&note, NOTE_MARGIN))),
    );
    group = group.elements(error.help.iter().map(|help| Level::HELP.message(wrapped(help, NOTE_MARGIN))));
    render(terminal, group);
}

/// Shows one line about something that the shell can do without.
pub fn warn(terminal: &Terminal, message: &str) {
    render(terminal, Group::with_title(Level::WARNING.primary_title(safe(message))));
}

/// The innermost and the outermost calls, each line once.
fn callers(error: &ScriptError, primary: Option<&Excerpt>, scene: &Scene) -> Vec<Excerpt> {
    let mut sites = error.callers.clone();
    sites.dedup();
    if sites.len() > MAX_CALLERS + 1 {
        sites.drain(MAX_CALLERS..sites.len() - 1);
    }
    let mut shown: Vec<Excerpt> = Vec::new();
    for caller in sites.into_iter().filter_map(|site| Excerpt::at(site, scene)) {
        if !primary
            .into_iter()
            .chain(&shown)
            .any(|other| other.path == caller.path && other.number() == caller.number())
        {
            shown.push(caller);
        }
    }
    shown
}

/// A message with the control characters of each line escaped, and overlong lines cut.
fn safe(message: &str) -> String {
    let line = |line: &str| match line.char_indices().nth(MAX_MESSAGE) {
        Some((end, _)) => printable(&line[..end]) + "...",
        None => printable(line),
    };
    message.split('\n').map(line).collect::<Vec<_>>().join("\n")
}

fn render(terminal: &Terminal, group: Group) {
    let mut renderer = if terminal.colour(Stream::Err) { Renderer::styled() } else { Renderer::plain() };
    if let Some(width) = terminal.width(Stream::Err) {
        renderer = renderer.term_width(width);
    }
    emit(terminal, &renderer.render(&[group]));
}

fn emit(terminal: &Terminal, text: &str) {
    // With stderr gone there is nowhere left to say so.
    drop(terminal.print(Stream::Err, text).and_then(|()| terminal.flush()));
}
