//! `pipe`: a partition goes to a command's input as lines, and the lines of its output are the records.

use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, SyncSender, channel, sync_channel};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

use super::pipeline::Task;
use super::stream::{Flow, Sink, Source, emit, failure};
use crate::lang::closure::Origin;
use crate::lang::{ScriptError, Stream};
use crate::storage::Lease;
use crate::value::Value;

const CHUNK_BYTES: usize = 64 << 10;
/// How long a task waits for its command before it looks whether it was cancelled.
const PATIENCE: Duration = Duration::from_millis(25);

/// What the threads at the command's three pipes tell the task.
enum Report {
    /// A chunk of input was written, or the command does not want it.
    Fed,
    Bytes(Stream, Vec<u8>),
}

/// A running command. If the task ends first, it is killed with all that it started.
struct Piped<'p> {
    task: &'p Task<'p>,
    origin: &'p Origin,
    name: String,
    child: Child,
    has_ended: bool,
    reports: Receiver<Report>,
    unfed_chunks: usize,
    /// The unfinished last line of stdout, and of stderr.
    partial: [Vec<u8>; 2],
    lease: Lease,
}

impl Drop for Piped<'_> {
    fn drop(&mut self) {
        if !self.has_ended {
            kill_process_group(Pid::from_child(&self.child), Signal::KILL).ok();
            self.child.wait().ok();
        }
    }
}

impl Task<'_> {
    pub fn pipe(&self, command: &[String], origin: &Origin, input: &mut Source, out: &mut Sink) -> Flow {
        let (mut piped, feed) = Piped::start(self, command, origin)?;
        let mut chunk = Vec::new();
        input(&mut |batch| {
            for record in batch {
                match record.as_str() {
                    Some(text) => chunk.extend_from_slice(text.as_bytes()),
                    None => drop(write!(chunk, "{record}")),
                }
                chunk.push(b'\n');
            }
            if chunk.len() >= CHUNK_BYTES {
                piped.unfed_chunks += usize::from(feed.send(std::mem::take(&mut chunk)).is_ok());
                while piped.unfed_chunks > 2 && piped.next_report(out)? {}
            }
            Ok(())
        })?;
        piped.unfed_chunks += usize::from(feed.send(chunk).is_ok());
        drop(feed);
        piped.finish(out)
    }
}

impl<'p> Piped<'p> {
    fn start(task: &'p Task, command: &[String], origin: &'p Origin) -> Flow<(Self, Sender<Vec<u8>>)> {
        let name = shell_words::join(command);
        let cannot_run = |cause: std::io::Error| {
            failure(origin, format_args!("cannot run `{name}`: {cause}"))
                .help("name a program on PATH; for a shell's features, pass [\"sh\", \"-c\", \"...\"]")
        };
        let (program, arguments) = command.split_first().ok_or_else(|| failure(origin, "needs a command"))?;
        let mut child = (Command::new(program).args(arguments))
            // Out of the reach of Ctrl-C, on which a command may end with status 0, as if its output were whole.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(cannot_run)?;
        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let ((report, reports), (feed, chunks)) = (sync_channel(4), channel::<Vec<u8>>());
        let lease = task.memory.lease();
        let piped = Self {
            task,
            origin,
            name: name.clone(),
            child,
            has_ended: false,
            reports,
            unfed_chunks: 0,
            partial: Default::default(),
            lease,
        };
        let (out_report, err_report) = (report.clone(), report.clone());
        let jobs: [Box<dyn FnOnce() + Send>; 3] = [
            Box::new(move || forward(stdout, Stream::Out, &out_report)),
            Box::new(move || forward(stderr, Stream::Err, &err_report)),
            Box::new(move || {
                let mut stdin = stdin;
                for chunk in chunks {
                    // A command may stop reading, as `head` does.
                    stdin.take_if(|pipe| pipe.write_all(&chunk).is_err());
                    report.send(Report::Fed).ok();
                }
            }),
        ];
        for job in jobs {
            std::thread::Builder::new().spawn(job).map_err(cannot_run)?;
        }
        Ok((piped, feed))
    }

    /// Waits a while for a report and acts on it. False once all the pipes are closed.
    fn next_report(&mut self, out: &mut Sink) -> Flow<bool> {
        self.task.check_cancelled()?;
        match self.reports.recv_timeout(PATIENCE) {
            Ok(Report::Fed) => self.unfed_chunks -= 1,
            Ok(Report::Bytes(stream, bytes)) => self.take_bytes(stream, &bytes, out)?,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return Ok(false),
        }
        Ok(true)
    }

    fn take_bytes(&mut self, stream: Stream, bytes: &[u8], out: &mut Sink) -> Flow {
        let partial = &mut self.partial[stream as usize];
        let Some(last_break) = memchr::memrchr(b'\n', bytes) else {
            partial.extend_from_slice(bytes);
            let help = "the command should end each record with a line break";
            return self.task.hold(&mut self.lease, partial.capacity(), self.origin, "one line of output", help);
        };
        let mut lines = std::mem::replace(partial, bytes[last_break + 1..].to_vec());
        lines.extend_from_slice(&bytes[..=last_break]);
        self.pass_on(stream, &lines, out)
    }

    fn pass_on(&self, stream: Stream, lines: &[u8], out: &mut Sink) -> Flow {
        if stream == Stream::Err {
            // A diagnostic that cannot be shown is no reason to fail.
            String::from_utf8_lossy(lines).lines().for_each(|line| drop(self.task.console.print(stream, line)));
            return Ok(());
        }
        let text = simdutf8::basic::from_utf8(lines).map_err(|_| self.not_text(lines))?;
        emit(text.lines().map(Value::str), out)
    }

    fn not_text(&self, lines: &[u8]) -> ScriptError {
        let bad = lines.split(|byte| *byte == b'\n').find(|line| str::from_utf8(line).is_err()).unwrap_or_default();
        let line = Value::str(&String::from_utf8_lossy(bad)).brief();
        failure(self.origin, format_args!("got a line that is not UTF-8 from `{}`: {line}", self.name))
            .help("convert the command's output, for example with `iconv -t utf-8`")
    }

    fn finish(mut self, out: &mut Sink) -> Flow {
        while self.next_report(out)? {}
        for stream in [Stream::Out, Stream::Err] {
            self.pass_on(stream, &self.partial[stream as usize], out)?;
        }
        let status = self.exit_status()?;
        if status.success() {
            return Ok(());
        }
        let error = failure(self.origin, format_args!("ran `{}`, which failed ({status})", self.name));
        Err(error.help("if that is fine, as when `grep` finds nothing, pass [\"sh\", \"-c\", \"... || true\"]").into())
    }

    /// A command nearly always ends as it closes its pipes, but one that lingers must not hold up a cancellation.
    fn exit_status(&mut self) -> Flow<ExitStatus> {
        let mut pause = Duration::from_micros(50);
        loop {
            self.task.check_cancelled()?;
            let status =
                self.child.try_wait().map_err(|e| failure(self.origin, format_args!("lost its command: {e}")))?;
            if let Some(status) = status {
                self.has_ended = true;
                return Ok(status);
            }
            std::thread::sleep(pause);
            pause = PATIENCE.min(pause * 2);
        }
    }
}

fn forward(pipe: Option<impl Read>, stream: Stream, report: &SyncSender<Report>) {
    let Some(mut pipe) = pipe else { return };
    let mut buffer = vec![0; CHUNK_BYTES];
    loop {
        match pipe.read(&mut buffer) {
            Err(error) if error.kind() == std::io::ErrorKind::Interrupted => {}
            Ok(len @ 1..) if report.send(Report::Bytes(stream, buffer[..len].to_vec())).is_ok() => {}
            _ => return,
        }
    }
}
