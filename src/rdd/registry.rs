//! What the RDDs of one context share: their numbering, and word of those that are gone.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};

use super::{Rdd, RddId, ShuffleId};
use crate::lang::Sources;

/// Numbers RDDs and shuffles.
pub struct Registry {
    rdds: AtomicUsize,
    shuffles: AtomicUsize,
    pub(super) sources: Sources,
    unreachable: Sender<Unreachable>,
}

/// Stored data that no variable reaches any more.
pub enum Unreachable {
    Shuffle(ShuffleId),
    /// A stand-in for a persisted RDD: its cache, without its lineage.
    Cache(Rdd),
}

impl Registry {
    /// The registry, and the queue on which it reports what became unreachable.
    pub fn new(sources: Sources) -> (Arc<Self>, Receiver<Unreachable>) {
        let (unreachable, queue) = channel();
        (Arc::new(Self { rdds: AtomicUsize::new(0), shuffles: AtomicUsize::new(0), sources, unreachable }), queue)
    }

    pub(super) fn next_rdd(&self) -> RddId {
        self.rdds.fetch_add(1, Ordering::Relaxed)
    }

    pub fn next_shuffle(&self) -> ShuffleId {
        self.shuffles.fetch_add(1, Ordering::Relaxed)
    }

    pub(super) fn report(&self, gone: Unreachable) {
        // Without a receiver the context is gone, and its blocks with it.
        let _ = self.unreachable.send(gone);
    }
}
