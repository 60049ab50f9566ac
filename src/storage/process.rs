//! The memory of the whole process: how much it may have, how much it has, and when it gives some back.

#![allow(unsafe_code, reason = "sets an option of the C library's allocator")]

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::lang::STACK_BYTES;

/// For a system that does not say how much memory it has.
const ASSUMED_MEMORY: u64 = 4 << 30;
/// What the process takes besides its data: code, stacks and buffers.
const PROGRAM_BYTES: usize = 40 << 20;
/// The least freed memory in one piece that is handed back.
const SMALLEST_GAP_KIB: std::ffi::c_long = 64;
/// How many addresses the allocator reserves at a time, where they are limited. It never gives any back.
const RESERVE_KIB: std::ffi::c_long = 128 << 10;
/// Room for the most deeply nested code that the parser takes.
const SMALLEST_STACK: usize = 32 << 20;
/// Huge pages are faster, but leave some 30 MiB half used, which a budget below this cannot spare.
#[cfg(target_os = "linux")]
const HUGE_PAGES_FROM: usize = 128 << 20;

/// The memory of the machine, or the limit of the container or of `ulimit` if that is lower.
pub fn available_memory() -> u64 {
    let machine = System::new().ok().map(|mut system| {
        system.refresh_memory();
        system.cgroup_limits().map_or(system.total_memory(), |container| container.total_memory)
    });
    // Stacks and the allocator reserve addresses that they never fill.
    let addresses = address_limit().map(|bytes| bytes / 2);
    let limits = [machine, addresses, getrlimit(Resource::Data).current];
    limits.into_iter().flatten().filter(|bytes| *bytes > 0).min().unwrap_or(ASSUMED_MEMORY)
}

/// What `ulimit -v` allows.
pub fn address_limit() -> Option<u64> {
    getrlimit(Resource::As).current
}

/// The stack for each of `threads` that run tasks. Together they leave most addresses to data.
pub fn task_stack_bytes(threads: usize) -> usize {
    let share = address_limit().and_then(|bytes| usize::try_from(bytes / 8).ok()).map(|bytes| bytes / threads.max(1));
    share.map_or(STACK_BYTES, |share| share.clamp(SMALLEST_STACK, STACK_BYTES))
}

/// The same as [`available_memory`], unless many threads' stacks take more than a quarter of the addresses.
pub(super) fn memory_for_data(threads: usize) -> u64 {
    let stacks = (threads * task_stack_bytes(threads) + STACK_BYTES) as u64;
    let left = address_limit().map_or(u64::MAX, |bytes| bytes.saturating_sub(stacks) / 3 * 2);
    available_memory().min(left)
}

/// In bytes.
pub struct ProcessSize {
    pub resident: u64,
    pub addresses: u64,
}

static SYSTEM: Mutex<Option<System>> = Mutex::new(None);

pub fn process_size() -> Option<ProcessSize> {
    size_in(&mut SYSTEM.lock())
}

fn size_in(system: &mut Option<System>) -> Option<ProcessSize> {
    *system = system.take().or_else(|| System::new().ok());
    let (system, pid) = (system.as_mut()?, Pid::from_u32(std::process::id()));
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, wanted);
    system.process(pid).map(|process| ProcessSize { resident: process.memory(), addresses: process.virtual_memory() })
}

/// The size past which the process should hold no freed memory.
static TOLERATED: AtomicUsize = AtomicUsize::new(usize::MAX);
/// The bytes taken since the process's size was last looked at.
static TAKEN: AtomicUsize = AtomicUsize::new(0);

/// Sets the process up to live within a budget of `limit` bytes.
pub(super) fn fit_to(limit: usize) {
    TOLERATED.store(limit.saturating_add(limit / 8 * 3).saturating_add(PROGRAM_BYTES), Relaxed);
    if address_limit().is_some() {
        mimalloc::option_set(mimalloc::sys::mi_option_arena_reserve, RESERVE_KIB);
        // Otherwise it reserves 64 MiB for each thread. SAFETY: the call takes two plain numbers.
        #[cfg(target_env = "gnu")]
        unsafe {
            libc::mallopt(libc::M_ARENA_MAX, 1)
        };
    }
    #[cfg(target_os = "linux")]
    if limit < HUGE_PAGES_FROM {
        // A kernel that refuses has no huge pages.
        let _ = rustix::thread::disable_transparent_huge_pages(true);
    }
}

/// The allocator keeps freed memory for a while, which is fast. It has to give it back when the budget is tight.
/// Every lease reports here what it takes, and the allocator its large requests.
pub fn note_growth(bytes: usize) {
    let tolerated = TOLERATED.load(Relaxed);
    if TAKEN.fetch_add(bytes, Relaxed) + bytes > (tolerated / 24).max(2 << 20) {
        TAKEN.store(0, Relaxed);
        // Reading the size allocates, so this may be called from within itself.
        let size = SYSTEM.try_lock().and_then(|mut system| size_in(&mut system));
        if size.is_some_and(|size| size.resident + bytes as u64 > tolerated as u64) {
            // Otherwise only whole huge pages go back, and a fifth of the process can be gaps between blocks.
            mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_min_size, SMALLEST_GAP_KIB);
            mimalloc::collect(true);
        }
    }
}
