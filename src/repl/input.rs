//! Where entries come from: the line editor, or plain lines for a terminal that cannot move its cursor.

use std::io::{self, IsTerminal, Read};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use super::editor::Editor;
use super::program::{Program, decode};
use super::shell::{CONSOLE, Result, Shell, write_failed};
use super::signals::Signals;
use crate::lang::{ErrorKind, ScriptError};

/// What asks for an entry.
#[derive(Clone, Copy)]
pub struct Prompt {
    pub text: &'static str,
    /// Shown until the first key.
    pub placeholder: &'static str,
    /// Take one line as it is, finished or not.
    pub raw: bool,
}

pub const PROMPT: Prompt = Prompt { text: "rhai> ", placeholder: "", raw: false };
/// What stands before the later lines of an entry, where the editor does not draw them.
pub const CONTINUATION: &str = "    | ";

pub enum Entry {
    Text(String),
    /// Ctrl-C.
    Cancelled,
    /// Ctrl-D, or the end of the input.
    End,
}

pub enum Input {
    Editor(Box<Editor>),
    Plain(Lines),
}

impl Input {
    /// Lets `shell` ask for entries.
    pub fn open(shell: &mut Shell) -> Result {
        let on_terminal = io::stdin().is_terminal();
        if on_terminal {
            shell.signals.attend();
        }
        shell.input = Some(if on_terminal && std::env::var_os("TERM").is_none_or(|term| term != "dumb") {
            let editor = Editor::new(&shell.terminal)?;
            shell.entries = editor.history();
            Self::Editor(Box::new(editor))
        } else {
            Self::Plain(Lines::new(shell.signals.clone()))
        });
        Ok(())
    }

    /// Whether a person is there to answer, and to see an error and go on.
    pub fn is_attended(shell: &Shell) -> bool {
        shell.input.is_some() && io::stdin().is_terminal()
    }

    /// Asks for one entry, and keeps it in the history.
    pub fn entry(shell: &mut Shell, prompt: Prompt) -> Result<Entry> {
        shell.terminal.flush().map_err(write_failed)?;
        let names = shell.names();
        let entry = match &mut shell.input {
            Some(Self::Editor(editor)) => editor.read(prompt, names),
            Some(Self::Plain(lines)) => lines.entry(prompt, shell.line),
            None => Ok(Entry::End),
        };
        shell.signals.resume();
        if shell.signals.ending() {
            return Err(ScriptError::interrupted());
        }
        if let Ok(Entry::Text(text)) = &entry
            && !prompt.raw
        {
            Self::remember(shell, text);
        }
        entry
    }

    /// Adds to the history.
    pub fn remember(shell: &mut Shell, text: &str) {
        if text.trim().is_empty() {
            return;
        }
        shell.entries.push(text.to_owned());
        if let Some(Self::Editor(editor)) = &mut shell.input {
            editor.remember(text);
        }
    }
}

/// Stdin, read on a thread of its own so that Ctrl-C can end the wait. The thread reads only when asked,
/// which leaves the terminal to `:sh` and `:edit` in between.
pub struct Lines {
    requests: Sender<()>,
    chunks: Receiver<io::Result<Vec<u8>>>,
    asked: bool,
    buffer: Vec<u8>,
    signals: Signals,
}

impl Lines {
    pub fn new(signals: Signals) -> Self {
        let (requests, wanted) = mpsc::channel();
        let (deliver, chunks) = mpsc::channel();
        std::thread::spawn(move || {
            let mut chunk = vec![0; 1 << 20];
            for () in wanted {
                let read = io::stdin().read(&mut chunk).map(|length| chunk[..length].to_vec());
                if deliver.send(read).is_err() {
                    break;
                }
            }
        });
        Self { requests, chunks, asked: false, buffer: Vec::new(), signals }
    }

    /// All the whole lines that have arrived, once there is one. Empty at the end.
    pub fn available(&mut self) -> Result<Vec<u8>> {
        self.take(|buffer| memchr::memrchr(b'\n', buffer))
    }

    fn take(&mut self, last_byte: impl Fn(&[u8]) -> Option<usize>) -> Result<Vec<u8>> {
        loop {
            if let Some(last) = last_byte(&self.buffer) {
                return Ok(self.buffer.drain(..=last).collect());
            }
            match self.chunk()? {
                chunk if chunk.is_empty() => return Ok(std::mem::take(&mut self.buffer)),
                chunk => self.buffer.extend(chunk),
            }
        }
    }

    fn chunk(&mut self) -> Result<Vec<u8>> {
        if !self.asked {
            self.asked = self.requests.send(()).is_ok();
        }
        while !self.signals.interrupted() {
            match self.chunks.recv_timeout(Duration::from_millis(25)) {
                Ok(chunk) => {
                    self.asked = false;
                    return chunk.map_err(|error| ScriptError::new(format!("cannot read the input: {error}")));
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Ok(Vec::new()),
            }
        }
        Err(ScriptError::interrupted())
    }

    fn entry(&mut self, prompt: Prompt, first_line: usize) -> Result<Entry> {
        let on_terminal = io::stdin().is_terminal();
        let show = |text: &str| {
            if on_terminal {
                // Stderr is unbuffered, and stays on the terminal when the results go to a file.
                drop(io::Write::write_all(&mut io::stderr(), text.as_bytes()));
            }
        };
        let mut text = String::new();
        loop {
            show(if text.is_empty() { prompt.text } else { CONTINUATION });
            let line = match self.take(|buffer| memchr::memchr(b'\n', buffer)) {
                Err(error) if error.kind == ErrorKind::Interrupted && on_terminal => {
                    show("\n");
                    return Ok(Entry::Cancelled);
                }
                line => line?,
            };
            if line.is_empty() {
                show("\n");
                return Ok(if text.is_empty() { Entry::End } else { Entry::Text(text) });
            }
            text += &if on_terminal {
                String::from_utf8_lossy(&line).into_owned()
            } else {
                decode(line, CONSOLE, first_line)?
            };
            let entry = text.strip_suffix('\n').unwrap_or(&text);
            if prompt.raw || !Program::parse(entry).incomplete {
                return Ok(Entry::Text(entry.to_owned()));
            }
        }
    }
}
