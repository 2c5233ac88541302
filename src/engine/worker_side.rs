//! What a worker touches between two tasks, without the main lock.

use std::sync::Arc;

use crossbeam_utils::CachePadded;

use crate::ledger::{Outside, Searchers};
use crate::queue::Front;
use crate::stats::Counters;
use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::sync::{Backoff, Clock, Contention, Mutex, MutexGuard, Tick};

struct Exit {
    /// Taken after the main lock, if both are.
    front: Mutex<Front>,
    /// Tasks that have ended. Written under the front lock, so that a plain store will do.
    /// Submitters read it, so it is kept off the lock's cache line.
    ended: CachePadded<AtomicU64>,
}

pub(super) struct WorkerSide {
    exit: CachePadded<Exit>,
    searchers: Searchers,
    counters: CachePadded<Counters>,
    clock: Clock,
    contention: Contention,
}

impl WorkerSide {
    pub(super) fn new(clock: Clock, backoff: Backoff, front: Front) -> Arc<Self> {
        Arc::new(Self {
            searchers: Searchers::new(front.ring()),
            exit: CachePadded::new(Exit {
                front: Mutex::new(front),
                ended: CachePadded::default(),
            }),
            counters: CachePadded::default(),
            clock,
            contention: Contention::new(backoff),
        })
    }

    #[inline]
    pub(super) fn lock_front(&self) -> MutexGuard<'_, Front> {
        self.exit.front.lock_hot(&self.contention)
    }

    #[inline]
    pub(super) fn end_task(&self) -> MutexGuard<'_, Front> {
        let front = self.lock_front();
        self.note_ending(&front);
        front
    }

    /// Takes the front as proof that its lock is held.
    #[inline]
    pub(super) fn note_ending(&self, _locked: &Front) {
        // Pairs with the `Acquire` load in `ended`.
        let ended = &self.exit.ended;
        ended.store(ended.load(Relaxed) + 1, Release);
    }
}

impl Outside for Arc<WorkerSide> {
    #[inline]
    fn counters(&self) -> &Counters {
        &self.counters
    }

    #[inline]
    fn now(&self) -> Tick {
        self.clock.now()
    }

    #[inline]
    fn ended(&self) -> u64 {
        // Pairs with the `Release` store in `note_ending`.
        self.exit.ended.load(Acquire)
    }

    #[inline]
    fn with_front<R>(&self, edit: impl FnOnce(&mut Front) -> R) -> R {
        edit(&mut self.lock_front())
    }

    #[inline]
    fn searchers(&self) -> &Searchers {
        &self.searchers
    }
}
