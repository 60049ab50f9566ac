//! Stops a statement that is about to use up the machine's memory, before the system stops the process.
//!
//! The budget covers what jobs hold. This covers the rest: variables, and what one call of a closure builds.

#![allow(unsafe_code, reason = "an allocator is an unsafe trait")]

use std::alloc::{GlobalAlloc, Layout};
use std::io;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use mimalloc::MiMalloc;

use super::signals::Signals;
use crate::storage::{ProcessSize, address_limit, available_memory, largest_lease, note_growth, process_size};

/// How often the size of the process is read.
const PERIOD: Duration = Duration::from_millis(50);
/// A task hears of the alarm only through the scheduler, and must not double its value again meanwhile.
const CANCELLING: Duration = Duration::from_millis(300);
/// What closures build has no lease, but comes in requests of this size or more.
const SIZABLE: usize = 1 << 20;
/// A smaller request never raises the alarm by itself.
const LARGE: usize = 16 << 20;
/// mimalloc serves requests up to this size from addresses that it has already reserved.
const RESERVED: u64 = 64 << 20;

static SIGNALS: OnceLock<Signals> = OnceLock::new();
/// The largest request after which there would be room for one twice its size, as a growing value makes next.
static SAFE_REQUEST: AtomicU64 = AtomicU64::new(u64::MAX);

/// Starts to watch the process. A statement that must stop learns so through `signals`.
pub fn watch(signals: &Signals) -> io::Result<()> {
    let signals = SIGNALS.get_or_init(|| signals.clone());
    let watcher = move || {
        let (total, addresses) = (available_memory(), address_limit().unwrap_or(u64::MAX));
        let ceiling = total / 8 * 7;
        let mut alarm = ceiling;
        while let Some(ProcessSize { resident: used, addresses: mapped }) = process_size() {
            let mappable = (addresses.saturating_sub(mapped) / 8).max(RESERVED);
            let safe = (ceiling.saturating_sub(used) / 2).min(total / 4);
            SAFE_REQUEST.store(safe.min(mappable), Relaxed);
            if used > alarm {
                signals.run_out_of_memory();
            }
            // A session that is already full may run whatever adds little, such as clearing a variable.
            if used > alarm || used < ceiling {
                alarm = ceiling.max(used + total / 64);
            }
            std::thread::sleep(PERIOD);
        }
    };
    std::thread::Builder::new().name("memory".to_owned()).spawn(watcher).map(drop)
}

/// mimalloc, with an eye on large requests: a value that doubles would outrun the readings.
pub struct Allocator;

/// A block of memory is about to change its size.
#[inline(always)]
fn request(from: usize, to: usize) {
    if to >= SIZABLE && to > from {
        note_growth(to);
        if to / 2 > largest_lease() {
            notice(to);
        }
    }
}

#[cold]
fn notice(bytes: usize) {
    if bytes >= LARGE
        && bytes as u64 > SAFE_REQUEST.load(Relaxed)
        && let Some(signals) = SIGNALS.get().filter(|signals| !signals.is_out_of_memory())
    {
        signals.run_out_of_memory();
        std::thread::sleep(CANCELLING);
    }
}

// SAFETY: every call goes to mimalloc unchanged, and `request` does not unwind.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        request(0, layout.size());
        // SAFETY: the caller's promises are passed on.
        unsafe { MiMalloc.alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        request(0, layout.size());
        // SAFETY: the caller's promises are passed on.
        unsafe { MiMalloc.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        request(layout.size(), bytes);
        // SAFETY: the caller's promises are passed on.
        unsafe { MiMalloc.realloc(block, layout, bytes) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are passed on.
        unsafe { MiMalloc.dealloc(block, layout) }
    }
}
