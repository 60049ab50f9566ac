//! Ctrl-C and requests to terminate. Both stop the work in an orderly way, so that temporary files go.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::{self, Handle};

use crate::lang::Interrupt;

/// How long a process that must end waits for the driver to clean up.
const GRACE: Duration = Duration::from_secs(1);

/// The exit status after Ctrl-C.
pub const INTERRUPTED: u8 = 128 + SIGINT as u8;

/// The driver's view of the signals.
#[derive(Clone, Default)]
pub struct Signals {
    pub interrupt: Interrupt,
    attended: Arc<AtomicBool>,
    ending: Arc<AtomicBool>,
}

impl Signals {
    /// Somebody is at the keyboard: from now on Ctrl-C stops a statement and never the process.
    pub fn attend(&self) {
        self.attended.store(true, SeqCst);
    }

    /// Whether a signal has asked the running statement to stop.
    pub fn interrupted(&self) -> bool {
        self.interrupt.load(SeqCst)
    }

    /// Forgets a Ctrl-C that has had its effect.
    pub fn resume(&self) {
        self.interrupt.store(self.ending(), SeqCst);
    }

    /// Whether the process is on its way out.
    pub fn ending(&self) -> bool {
        self.ending.load(SeqCst)
    }
}

/// Receives the signals on the main thread.
pub struct Watcher {
    incoming: iterator::Signals,
    signals: Signals,
}

/// Ends [`Watcher::watch`] when dropped.
pub struct FinishGuard(Handle);

impl Drop for FinishGuard {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl Watcher {
    pub fn new() -> io::Result<Self> {
        let signals = Signals::default();
        // Set in the handler itself, so that the flag is up before a child that got the same Ctrl-C is seen to die.
        signal_hook::flag::register(SIGINT, signals.interrupt.clone())?;
        Ok(Self { incoming: iterator::Signals::new([SIGINT, SIGTERM])?, signals })
    }

    pub fn signals(&self) -> Signals {
        self.signals.clone()
    }

    pub fn finish_guard(&self) -> FinishGuard {
        FinishGuard(self.incoming.handle())
    }

    /// Waits for the driver, or for a signal that ends the process. Gives the exit status.
    pub fn watch(mut self, driver: JoinHandle<u8>) -> u8 {
        let fatal = |signal: &i32| *signal != SIGINT || !self.signals.attended.load(SeqCst);
        let Some(signal) = self.incoming.forever().find(fatal) else {
            return driver.join().unwrap_or(super::FAILED);
        };
        self.signals.ending.store(true, SeqCst);
        self.signals.interrupt.store(true, SeqCst);
        let deadline = Instant::now() + GRACE;
        while !driver.is_finished() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(2));
        }
        128 + signal as u8
    }
}
