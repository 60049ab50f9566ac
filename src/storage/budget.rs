//! The one memory budget, and the leases that count against it.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::process::{memory_for_data, note_growth};

/// The default budget, as a percentage of the memory that the process may have.
const DEFAULT_PERCENT: u64 = 40;
/// Tables number their keys and values with 32 bits, which no lease of this size can exhaust.
const LARGEST_LEASE: u64 = 16 << 30;
/// With less, an operator could not hold one batch of small records.
const SMALLEST_SHARE: usize = 64 << 10;
/// Data that cannot spill may pass the budget by a quarter, or by this much if that is more.
const SMALLEST_OVERDRAFT: usize = 32 << 20;

thread_local! {
    pub(super) static LARGEST_HERE: Cell<usize> = const { Cell::new(0) };
}

/// The largest lease that this thread's task has had. A buffer within it may double before the budget is asked again.
pub fn largest_lease() -> usize {
    LARGEST_HERE.get()
}

/// How much memory is allowed and how much is leased.
#[derive(Debug)]
pub struct Budget {
    limit: usize,
    /// The most that one operator may hold.
    share: usize,
    used: AtomicUsize,
    /// The part of `used` that running operators hold, and that eviction cannot free.
    working: AtomicUsize,
}

impl Budget {
    /// A budget of `limit` bytes, or by default a share of the machine's or container's memory.
    pub fn new(limit: Option<u64>, threads: usize) -> Self {
        let limit = limit.unwrap_or_else(|| memory_for_data(threads) / 100 * DEFAULT_PERCENT);
        // A task often has a second operator at work, into which the first drains.
        let share = (limit / 4 * 3 / threads.max(1) as u64).min(LARGEST_LEASE);
        let [limit, share] = [limit, share].map(|bytes| usize::try_from(bytes).unwrap_or(usize::MAX));
        let (used, working) = Default::default();
        Self { limit, share: share.max(SMALLEST_SHARE), used, working }
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    /// The bytes leased now.
    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    pub(super) fn is_exceeded(&self) -> bool {
        self.used() > self.limit
    }

    /// Whether caches have eaten into the eighth that they leave to operators, which would soon evict them.
    pub(super) fn is_crowded(&self) -> bool {
        self.used() + (self.limit / 8).saturating_sub(self.working.load(Relaxed)) > self.limit
    }

    /// The size at which a block is closed: small enough that an operator can have many open.
    pub(super) fn block_bytes(&self) -> usize {
        (self.share / 256).clamp(2 << 10, 256 << 10)
    }

    /// Whether an operator that could spill may grow to `bytes`. A quarter of a share is never refused.
    pub(super) fn allows(&self, lease: &Lease, bytes: usize) -> bool {
        bytes <= self.share / 4 || (bytes <= self.share && self.working_with(lease, bytes) <= self.limit)
    }

    /// Whether data that cannot spill may grow to `bytes`.
    pub(super) fn tolerates(&self, lease: &Lease, bytes: usize) -> bool {
        let most = self.limit.saturating_add((self.limit / 4).max(SMALLEST_OVERDRAFT));
        bytes as u64 <= LARGEST_LEASE && self.working_with(lease, bytes) <= most
    }

    fn working_with(&self, lease: &Lease, bytes: usize) -> usize {
        self.working.load(Relaxed) - lease.bytes + bytes
    }
}

/// Some bytes of the budget, given back on drop.
#[derive(Debug)]
pub struct Lease {
    budget: Arc<Budget>,
    bytes: usize,
    working: bool,
}

impl Lease {
    pub(super) fn new(budget: &Arc<Budget>, working: bool) -> Self {
        Self { budget: Arc::clone(budget), bytes: 0, working }
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn set(&mut self, bytes: usize) {
        // Adding a wrapped difference subtracts.
        let change = bytes.wrapping_sub(self.bytes);
        self.budget.used.fetch_add(change, Relaxed);
        if self.working {
            self.budget.working.fetch_add(change, Relaxed);
        }
        if std::mem::replace(&mut self.bytes, bytes) < bytes {
            LARGEST_HERE.set(LARGEST_HERE.get().max(bytes));
            note_growth(change);
        }
    }

    /// Gives everything back.
    pub fn clear(&mut self) {
        self.set(0);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.clear();
    }
}
