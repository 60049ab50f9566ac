//! Ctrl-C, a hang-up, a request to terminate, and want of memory. All stop the work in an orderly way, so that
//! temporary files go.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::SeqCst};
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator;

use crate::lang::{ErrorKind, Interrupt, ScriptError};

/// How long a process that must end waits for the driver to clean up.
const GRACE: Duration = Duration::from_secs(1);

/// The exit status after Ctrl-C.
pub const INTERRUPTED: u8 = 128 + SIGINT as u8;

/// The driver's view of the signals.
#[derive(Clone, Default)]
pub struct Signals {
    pub interrupt: Interrupt,
    attended: Arc<AtomicBool>,
    /// Want of memory, and not Ctrl-C, has set `interrupt`.
    out_of_memory: Arc<AtomicBool>,
    /// 0 until a signal ends the process.
    exit_status: Arc<AtomicU8>,
}

impl Signals {
    /// Starts to listen. If the driver does not finish soon after a signal that ends the process, it is cut off.
    pub fn watch() -> io::Result<Self> {
        let signals = Self::default();
        // Set in the handler itself, so that a Ctrl-C cannot arrive late and stop the next statement.
        signal_hook::flag::register(SIGINT, signals.interrupt.clone())?;
        let mut incoming = iterator::Signals::new([SIGINT, SIGTERM])?;
        // Under `nohup`, the run must outlast its terminal.
        if !is_ignored(SIGHUP) {
            incoming.add_signal(SIGHUP)?;
        }
        let shared = signals.clone();
        std::thread::Builder::new().name("signals".to_owned()).spawn(move || {
            if let Some(signal) = incoming.forever().find(|signal| *signal != SIGINT || !shared.attended.load(SeqCst)) {
                shared.exit_status.store(128 + signal as u8, SeqCst);
                shared.interrupt.store(true, SeqCst);
                std::thread::sleep(GRACE);
                std::process::exit(128 + signal);
            }
        })?;
        Ok(signals)
    }

    /// Somebody is at the keyboard: from now on Ctrl-C stops a statement and never the process.
    pub fn attend(&self) {
        self.attended.store(true, SeqCst);
    }

    /// Whether a signal has asked the running statement to stop.
    pub fn interrupted(&self) -> bool {
        self.interrupt.load(SeqCst)
    }

    /// Stops the running statement as Ctrl-C would. It allocates nothing.
    pub fn run_out_of_memory(&self) {
        self.out_of_memory.store(true, SeqCst);
        self.interrupt.store(true, SeqCst);
    }

    pub fn is_out_of_memory(&self) -> bool {
        self.out_of_memory.load(SeqCst)
    }

    /// Names the true cause of an interruption.
    pub fn explain(&self, mut error: ScriptError) -> ScriptError {
        if error.kind == ErrorKind::Interrupted && self.is_out_of_memory() {
            error.kind = ErrorKind::Runtime;
            error.message = "out of memory: the statement was stopped before it could take all there is".to_owned();
            return error.help(
                "look for a value that grows without end; keep large data in an RDD, and free a variable with `x = ()`",
            );
        }
        error
    }

    /// Forgets an interruption that has had its effect.
    pub fn resume(&self) {
        self.interrupt.store(self.ending(), SeqCst);
        self.out_of_memory.store(false, SeqCst);
    }

    /// Whether the process is on its way out.
    pub fn ending(&self) -> bool {
        self.exit_status().is_some()
    }

    /// The status that a signal has told the process to end with.
    pub fn exit_status(&self) -> Option<u8> {
        match self.exit_status.load(SeqCst) {
            // The listening thread may not have seen the Ctrl-C yet.
            0 => (self.interrupted() && !self.is_out_of_memory() && !self.attended.load(SeqCst)).then_some(INTERRUPTED),
            status => Some(status),
        }
    }
}

#[allow(unsafe_code, reason = "no safe call asks for a signal's action")]
fn is_ignored(signal: i32) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills in the old one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
