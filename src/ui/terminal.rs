//! The one owner of stdout and stderr, so that prints, reports and the moving bar never mix.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::sync::Arc;

use parking_lot::Mutex;

use super::report::Folded;
use super::text::Look;
use crate::lang::{Console, Stream};
use crate::scheduler::JobRecord;

const BUFFER_BYTES: usize = 64 << 10;

/// The process's output. Clones share it.
#[derive(Clone)]
pub struct Terminal {
    out_is_terminal: bool,
    err_is_terminal: bool,
    understands_escapes: bool,
    wants_colour: bool,
    screen: Arc<Mutex<Screen>>,
}

struct Screen {
    out: BufWriter<io::Stdout>,
    /// How many lines of moving bars stand above the cursor.
    live_lines: usize,
    /// Whoever read stdout has gone, so the run is ending and should do so quietly.
    reader_left: bool,
    folded: Folded,
    shown_fields: Vec<String>,
}

impl Screen {
    /// Replaces the moving bars with `text` on stderr, after all that was printed before.
    fn write_err(&mut self, text: &str) -> io::Result<()> {
        // The text must get out even if stdout is closed. The buffer stays, so the next flush fails again.
        let _ = self.out.flush();
        match std::mem::take(&mut self.live_lines) {
            0 => io::stderr().write_all(text.as_bytes()),
            lines => io::stderr().write_all(format!("\r\x1b[{lines}A\x1b[J{text}").as_bytes()),
        }
    }
}

impl Default for Terminal {
    fn default() -> Self {
        Self::new()
    }
}

impl Terminal {
    pub fn new() -> Self {
        let out = BufWriter::with_capacity(BUFFER_BYTES, io::stdout());
        Self {
            out_is_terminal: io::stdout().is_terminal(),
            err_is_terminal: io::stderr().is_terminal(),
            understands_escapes: std::env::var_os("TERM").is_none_or(|term| term != "dumb"),
            wants_colour: std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()),
            screen: Arc::new(Mutex::new(Screen {
                out,
                live_lines: 0,
                reader_left: false,
                folded: Folded::default(),
                shown_fields: Vec::new(),
            })),
        }
    }

    /// Starts the count after which a statement's jobs fold into one line.
    pub fn begin_statement(&self) {
        self.screen.lock().folded = Folded::default();
    }

    /// Prints the line for the statement's folded jobs, and flushes.
    pub fn end_statement(&self) -> io::Result<()> {
        let folded = std::mem::take(&mut self.screen.lock().folded);
        if !folded.is_empty() {
            self.report(&folded.lines(self.look(Stream::Err)));
        }
        self.flush()
    }

    pub fn flush(&self) -> io::Result<()> {
        self.screen.lock().out.flush()
    }

    pub fn is_terminal(&self, stream: Stream) -> bool {
        match stream {
            Stream::Out => self.out_is_terminal,
            Stream::Err => self.err_is_terminal,
        }
    }

    pub fn colour(&self, stream: Stream) -> bool {
        self.is_terminal(stream) && self.understands_escapes && self.wants_colour
    }

    /// The number of columns, or `None` if the stream is redirected.
    pub fn width(&self, stream: Stream) -> Option<usize> {
        self.size(stream).map(|(columns, _)| columns)
    }

    fn size(&self, stream: Stream) -> Option<(usize, usize)> {
        let size = match stream {
            _ if !self.is_terminal(stream) => None,
            Stream::Out => terminal_size::terminal_size_of(io::stdout()),
            Stream::Err => terminal_size::terminal_size_of(io::stderr()),
        };
        size.map(|(columns, rows)| (columns.0.into(), rows.0.into()))
    }

    /// The room and the colours that the stream has.
    pub fn look(&self, stream: Stream) -> Look {
        Look { columns: self.width(stream), colour: self.colour(stream) }
    }

    /// The fields of the maps that `show` last printed, for the prompt to complete.
    pub fn shown_fields(&self) -> Vec<String> {
        self.screen.lock().shown_fields.clone()
    }

    pub(super) fn set_shown_fields(&self, fields: Vec<String>) {
        self.screen.lock().shown_fields = fields;
    }

    /// Whether lines on stderr can be redrawn.
    pub(super) fn can_animate(&self) -> bool {
        self.err_is_terminal && self.understands_escapes
    }

    /// Shows lines until the next output replaces them. Each must fit the width.
    pub(super) fn animate(&self, lines: &[String]) {
        // The cursor cannot go back up past the top of the screen.
        let rows = self.size(Stream::Err).map_or(0, |(_, rows)| rows.saturating_sub(1));
        let lines = &lines[lines.len().saturating_sub(rows)..];
        let mut screen = self.screen.lock();
        if screen.write_err(&joined(lines)).is_ok() {
            screen.live_lines = lines.len();
        }
    }

    /// Leaves lines on stderr. A job does not fail because its report cannot be written.
    pub(super) fn report(&self, lines: &[String]) {
        let mut screen = self.screen.lock();
        let text = if screen.reader_left { String::new() } else { joined(lines) };
        let _ = screen.write_err(&text);
    }

    /// Counts an ended job, and says whether it went into the statement's folded line.
    pub(super) fn folds(&self, job: &JobRecord) -> bool {
        let mut screen = self.screen.lock();
        let folded = screen.folded.take(job);
        if folded && screen.live_lines > 0 {
            let _ = screen.write_err("");
        }
        folded
    }
}

fn joined(lines: &[String]) -> String {
    lines.iter().flat_map(|line| [line, "\n"]).collect()
}

impl Console for Terminal {
    fn print(&self, stream: Stream, line: &str) -> io::Result<()> {
        let mut screen = self.screen.lock();
        if matches!(stream, Stream::Err) {
            return screen.write_err(&format!("{line}\n"));
        }
        if self.out_is_terminal && screen.live_lines > 0 {
            screen.write_err("")?;
        }
        let written = screen.out.write_all(line.as_bytes()).and_then(|()| screen.out.write_all(b"\n"));
        written.inspect_err(|error| screen.reader_left |= error.kind() == io::ErrorKind::BrokenPipe)?;
        if self.out_is_terminal { screen.out.flush() } else { Ok(()) }
    }
}
