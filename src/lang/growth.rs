//! How much memory each step of the interpreter takes. A step cannot be stopped, and `a = [a, a]` doubles in one.

use std::cell::Cell;
use std::sync::OnceLock;

/// Smaller steps are not reported.
pub const LARGE: usize = 16 << 20;

static LISTENER: OnceLock<fn(usize)> = OnceLock::new();

thread_local! {
    /// What this thread has allocated since its last step, less what it has freed.
    static GROWTH: Cell<isize> = const { Cell::new(0) };
}

/// Has `listener` told the size of each large step, before the next one begins.
pub fn listen(listener: fn(usize)) {
    LISTENER.get_or_init(|| listener);
}

/// For the allocator to call.
#[inline(always)]
pub fn add(bytes: isize) {
    GROWTH.set(GROWTH.get().wrapping_add(bytes));
}

/// Leaves what the step has taken so far uncounted.
pub fn forget() {
    GROWTH.set(0);
}

/// The interpreter has come to its step `number`. What came before the first was not its work.
#[inline]
pub(super) fn step(number: u64) {
    let bytes = GROWTH.replace(0);
    if bytes >= LARGE as isize && number > 1 {
        LISTENER.get().iter().for_each(|listener| listener(bytes as usize));
    }
}
