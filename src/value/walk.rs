//! Keeps a walk through a value from overflowing the stack, and from outlasting Ctrl-C.
//!
//! Values share their parts, so 60 rounds of `a = [a, a]` make one that no copy or comparison
//! would finish. Walks have no errors to return, so a cancelled one is ended by unwinding.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The work between two looks at the flag, in bytes: a millisecond or so.
const STRETCH: usize = 4 << 20;
/// What a step into a container counts as.
const STEP: usize = 64;

/// What a walk unwinds with.
#[derive(Debug)]
pub enum Abandoned {
    Cancelled,
    /// The system refused this many bytes.
    OutOfMemory(usize),
}

impl Abandoned {
    pub(super) fn unwind(self) -> ! {
        std::panic::resume_unwind(Box::new(self))
    }
}

thread_local! {
    static WORK: Cell<usize> = const { Cell::new(0) };
    /// The flag that stops this thread's work, and whether it was set at the last look.
    static CANCEL: RefCell<Option<(Arc<AtomicBool>, bool)>> = const { RefCell::new(None) };
}

/// Runs `work`, which catches all panics. Once `cancel` is set, a long walk unwinds.
pub fn cancellable<R>(cancel: &Arc<AtomicBool>, work: impl FnOnce() -> R) -> R {
    let outer = CANCEL.replace(Some((cancel.clone(), false)));
    let result = work();
    CANCEL.set(outer);
    result
}

/// Notes that a walk has dealt with so many bytes.
#[inline]
pub(crate) fn advance(bytes: usize) {
    WORK.set(WORK.get() + bytes);
    if WORK.get() > STRETCH {
        look();
    }
}

#[cold]
fn look() {
    WORK.set(0);
    // Ordinary work gets a whole stretch in which to stop by itself.
    let is_overdue = CANCEL.with_borrow_mut(|task| {
        task.as_mut().is_some_and(|(cancel, was_set)| std::mem::replace(was_set, cancel.load(Relaxed)))
    });
    if is_overdue {
        Abandoned::Cancelled.unwind();
    }
}

/// Unwinds at once if the flag is set, as it is when the last allocation has alarmed the memory guard.
pub(super) fn stop_if_cancelled() {
    if CANCEL.with_borrow(|work| work.as_ref().is_some_and(|(cancel, _)| cancel.load(Relaxed))) {
        Abandoned::Cancelled.unwind();
    }
}

/// Steps into a nested value. A loop can nest values past any stack before a limit sees them.
#[inline]
pub(crate) fn deeper<R>(step: impl FnOnce() -> R) -> R {
    advance(STEP);
    stacker::maybe_grow(64 << 10, 1 << 20, step)
}
