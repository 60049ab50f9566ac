//! Drives the binary through a pseudo-terminal, and reads the screen that a person would see.

use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use crate::common::BINARY;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(20);

pub const UP: &str = "\x1b[A";
pub const RIGHT: &str = "\x1b[C";
pub const CTRL_C: &str = "\x03";
pub const CTRL_D: &str = "\x04";
pub const CTRL_R: &str = "\x12";

pub struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    keyboard: Box<dyn Write + Send>,
    parser: Arc<Mutex<vt100::Parser>>,
    output: Arc<Mutex<Vec<u8>>>,
    master: Box<dyn MasterPty + Send>,
}

impl Terminal {
    /// A shell at its first prompt, with `home` as its home and working folder.
    pub fn open(home: &Path) -> Self {
        let terminal = Self::start(home, &[], &[], 100);
        terminal.wait_for_line("rhai>");
        terminal
    }

    pub fn start(home: &Path, args: &[&str], env: &[(&str, &str)], cols: u16) -> Self {
        let mut command = CommandBuilder::new(BINARY);
        command.args([&["--master", "local[2]"], args].concat());
        Self::run(command, home, env, cols)
    }

    pub fn run(mut command: CommandBuilder, home: &Path, env: &[(&str, &str)], cols: u16) -> Self {
        let rows = 60;
        let pty = native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        command.cwd(home);
        command.env("HOME", home);
        command.env("TERM", "xterm-256color");
        command.env_remove("XDG_STATE_HOME");
        command.env_remove("NO_COLOR");
        env.iter().for_each(|(key, value)| command.env(key, value));
        let child = pty.slave.spawn_command(command).unwrap();
        let parser = Arc::new(Mutex::new(vt100::Parser::new(rows.try_into().unwrap(), cols.try_into().unwrap(), 0)));
        let output = Arc::new(Mutex::new(Vec::new()));
        let (mut reader, screen, bytes) = (pty.master.try_clone_reader().unwrap(), parser.clone(), output.clone());
        std::thread::spawn(move || {
            let mut chunk = [0; 1 << 16];
            while let Ok(length @ 1..) = reader.read(&mut chunk) {
                bytes.lock().extend(&chunk[..length]);
                screen.lock().process(&chunk[..length]);
            }
        });
        Self { child, keyboard: pty.master.take_writer().unwrap(), parser, output, master: pty.master }
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    pub fn resize(&self, cols: u16) {
        let rows = self.parser.lock().screen().size().0;
        self.parser.lock().screen_mut().set_size(rows, cols.try_into().unwrap());
        self.master.resize(PtySize { rows: rows.into(), cols, ..PtySize::default() }).unwrap();
    }

    /// Pastes as a terminal does, and presses Enter.
    pub fn paste(&mut self, text: &str) {
        self.press(&format!("\x1b[200~{}\x1b[201~\r", text.replace('\n', "\r")));
    }

    /// Types an entry, and waits for `expected` and the next prompt.
    #[track_caller]
    pub fn enter(&mut self, entry: &str, expected: &str) {
        self.press(&format!("{entry}\r"));
        self.wait_for_prompt_after(expected);
    }

    #[track_caller]
    pub fn wait_for_prompt_after(&self, expected: &str) {
        self.wait(expected, |screen| screen.contents().contains(expected) && cursor_line(screen) == "rhai>");
    }

    pub fn text(&self) -> String {
        self.parser.lock().screen().contents()
    }

    /// Every byte that the shell has written.
    pub fn raw(&self) -> String {
        String::from_utf8_lossy(&self.output.lock()).into_owned()
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        self.wait(text, |screen| screen.contents().contains(text));
    }

    /// Waits until the cursor's row reads `line`.
    #[track_caller]
    pub fn wait_for_line(&self, line: &str) {
        self.wait(line, |screen| cursor_line(screen) == line);
    }

    /// A cell in the cursor's row.
    pub fn cell(&self, column: u16) -> vt100::Cell {
        let parser = self.parser.lock();
        parser.screen().cell(parser.screen().cursor_position().0, column).unwrap().clone()
    }

    #[track_caller]
    fn wait(&self, what: &str, done: impl Fn(&vt100::Screen) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !done(self.parser.lock().screen()) {
            assert!(Instant::now() < deadline, "waited for {what:?} on this screen:\n{}", self.text());
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    pub fn status(&mut self) -> u32 {
        self.child.wait().unwrap().exit_code()
    }
}

fn cursor_line(screen: &vt100::Screen) -> String {
    screen.rows(0, screen.size().1.into()).nth(screen.cursor_position().0.into()).unwrap().trim_end().to_owned()
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            drop(self.child.kill());
        }
    }
}
