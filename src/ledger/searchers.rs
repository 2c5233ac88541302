//! The workers that spin for a task, and what they and the ledger tell each other.
//!
//! While a worker searches, the ledger need not wake another. It then *relies* on the search, and
//! the last searcher must come to the main lock when it stops, so that the ledger can think again.
//! Otherwise a searcher may stop without that lock. The count and the flag are one word, so a
//! searcher that stops and a ledger that begins to rely on it cannot both succeed.

use std::sync::Arc;

use crossbeam_utils::CachePadded;

use crate::queue::Ring;
// Nothing here publishes other memory. A worker takes a lock before it takes a task.
use crate::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

/// With only one, a second worker would park and be woken again for nearly every batch.
const MOST: u32 = 2;
/// It is set and cleared only under the main lock, and is never set with a count of zero.
const RELIED_ON: u32 = 1 << 8;

pub(crate) struct Searchers {
    count: CachePadded<AtomicU32>,
    /// A hint that a task waits somewhere other than in the ring.
    has_backlog: CachePadded<AtomicBool>,
    ring: Arc<Ring>,
}

impl Searchers {
    pub(crate) fn new(ring: Arc<Ring>) -> Self {
        Self {
            count: CachePadded::default(),
            has_backlog: CachePadded::default(),
            ring,
        }
    }

    #[inline]
    fn update(&self, change: impl FnMut(u32) -> Option<u32>) -> bool {
        self.count.fetch_update(Relaxed, Relaxed, change).is_ok()
    }

    /// False if enough workers search already.
    #[inline]
    pub(crate) fn begin(&self) -> bool {
        self.update(|word| (word & !RELIED_ON < MOST).then(|| word + 1))
    }

    /// Ends a search without the main lock. False if the searcher must take that to end it.
    #[inline]
    pub(crate) fn try_end(&self) -> bool {
        self.update(|word| (word != RELIED_ON + 1).then(|| word - 1))
    }

    /// This needs the main lock, whose release then decides anew whether to wake a worker.
    #[inline]
    pub(super) fn end(&self) {
        self.update(|word| Some((word & !RELIED_ON) - 1));
    }

    /// False if nobody searches.
    #[inline]
    pub(super) fn rely_on(&self) -> bool {
        self.update(|word| (word > 0).then_some(word | RELIED_ON))
    }

    #[inline]
    pub(super) fn set_has_backlog(&self, has_backlog: bool) {
        self.has_backlog.store(has_backlog, Relaxed);
    }

    /// A hint that ends a spin.
    #[inline]
    pub(crate) fn see_work(&self) -> bool {
        self.ring.has_tasks() || self.has_backlog.load(Relaxed)
    }

    /// A hint that the next task can be had without the main lock.
    #[inline]
    pub(crate) fn see_work_only_in_ring(&self) -> bool {
        self.ring.has_tasks() && !self.has_backlog.load(Relaxed)
    }
}
