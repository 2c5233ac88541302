//! Whether any task has ended since a given task arrived.
//!
//! Workers end tasks without reading the clock, so the time is noted by the arrivals.

use crate::sync::Tick;

#[derive(Debug, Default)]
pub(super) struct Progress {
    ended: u64,
    /// The first arrival that found that many tasks ended.
    since: Tick,
}

impl Progress {
    pub(super) fn note(&mut self, ended: u64, now: Tick) {
        if self.ended != ended {
            *self = Self { ended, since: now };
        }
    }

    /// Whether no task has ended since an arrival that was noted.
    pub(super) fn is_none_since(&self, ended: u64, arrived: Tick) -> bool {
        self.ended == ended && self.since <= arrived
    }
}
