//! Runs the `ferro-shell` binary for the integration tests.

// Each test target uses its own part of this module.
#![allow(dead_code)]

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

/// The binary under test.
pub const BINARY: &str = env!("CARGO_BIN_EXE_ferro-shell");

/// The top of the checkout.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// A run that has yet to start. It starts in [`root`], with an empty stdin.
pub struct Shell {
    command: Command,
    stdin: Vec<u8>,
}

/// A finished run.
#[derive(Debug)]
pub struct Run {
    /// `None` if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// `ferro-shell ARGS…`
pub fn shell(args: &[&str]) -> Shell {
    let mut command = Command::new(BINARY);
    command.args(args).current_dir(root());
    Shell { command, stdin: Vec::new() }
}

/// Runs `code` with `-e` on two threads.
pub fn eval(code: &str) -> Run {
    shell(&["--master", "local[2]", "-e", code]).run()
}

/// Pipes `lines` in on two threads, so that results echo and commands work.
pub fn typed(lines: &str) -> Run {
    shell(&["--master", "local[2]"]).stdin(lines).run()
}

impl Shell {
    pub fn dir(mut self, dir: impl AsRef<Path>) -> Self {
        self.command.current_dir(dir);
        self
    }

    pub fn env(mut self, key: &str, value: impl AsRef<std::ffi::OsStr>) -> Self {
        self.command.env(key, value);
        self
    }

    pub fn stdin(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.stdin = input.into();
        self
    }

    /// The command, for a test that talks to the process while it runs.
    pub fn into_command(self) -> Command {
        self.command
    }

    /// Runs to the end. A panic in the binary fails the test.
    pub fn run(mut self) -> Run {
        let piped = self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = piped.spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        // The shell may stop before it has read everything, so a failed write is no fault.
        let writer = std::thread::spawn(move || drop(stdin.write_all(&self.stdin)));
        let output = child.wait_with_output().unwrap();
        writer.join().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let run = Run { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) };
        assert!(!run.stderr.contains("panicked at"), "{}", run.stderr);
        run
    }
}

impl Run {
    /// The stdout of a run that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, Some(0), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self.stdout
    }

    /// The stderr of a run that must have stopped at an error in the script.
    #[track_caller]
    pub fn failed(self) -> String {
        assert_eq!(self.status, Some(1), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self.stderr
    }
}

/// `report` with each duration, such as `0.1 ms` or `2.3 s`, replaced by `TIME`.
pub fn without_times(report: &str) -> String {
    let duration = regex::Regex::new(r"\b\d+(\.\d+)? (µs|us|ms|s|min)\b").unwrap();
    duration.replace_all(report, "TIME").into_owned()
}
