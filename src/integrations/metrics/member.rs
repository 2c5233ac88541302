//! One pool, as its publisher reads it.

// No other data depends on these atomics: a write that misses a change is followed by another.
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::series::{COUNTERS, Reading, Times};
use crate::api::Executor;
use crate::engine::Shared;

/// It has no lock, since a forked child goes on with it.
pub(super) struct Member {
    pool: Weak<Shared>,
    pub(super) is_timed: bool,
    pub(super) max_groups: Option<usize>,
    has_ended: AtomicBool,
    /// What each of the [`COUNTERS`] has been told so far.
    counted: Vec<AtomicU64>,
}

impl Member {
    pub(super) fn new(pool: &Arc<Shared>, max_groups: Option<usize>) -> Self {
        let shared = Arc::clone(pool);
        Self {
            pool: Arc::downgrade(pool),
            is_timed: Executor { shared }.timing().is_some(),
            max_groups,
            has_ended: AtomicBool::new(false),
            counted: COUNTERS.iter().map(|_| AtomicU64::new(0)).collect(),
        }
    }

    pub(super) fn pool(&self) -> Executor {
        let shared = self.pool.upgrade();
        Executor {
            shared: shared.expect("the caller or the publisher holds the pool"),
        }
    }

    pub(super) fn end(&self) {
        self.has_ended.store(true, Relaxed);
    }

    /// A pool that lost its threads in a fork never runs again.
    pub(super) fn is_live(&self) -> bool {
        !self.has_ended.load(Relaxed) && !self.pool().shared.is_forked()
    }

    pub(super) fn read(&self, (longest_wait, longest_run): (Duration, Duration)) -> Reading {
        let pool = self.pool();
        let times = pool.timing().map(|timing| Times {
            longest_wait,
            longest_run,
            oldest_queued: timing.oldest_queued.unwrap_or_default(),
            oldest_running: (timing.running.first()).map_or(Duration::ZERO, |task| task.age),
        });
        Reading {
            // First, so that it is never ahead of the count that it is part of.
            denied_permits: pool.shared.denied_permits(),
            stats: pool.stats(),
            settings: pool.settings(),
            times: times.unwrap_or_default(),
        }
    }

    /// How far one of the [`COUNTERS`] has risen since the last call. Differences let a pool that
    /// replaces another of its name count on from there.
    pub(super) fn rise(&self, counter: usize, now: &Reading) -> u64 {
        let total = (COUNTERS[counter].total)(now);
        total.saturating_sub(self.counted[counter].fetch_max(total, Relaxed))
    }
}
