//! The starts that count against a group's rate.

use std::collections::VecDeque;
use std::time::Duration;

use crate::sync::Tick;

/// A task begins a moment after the pool has let it start, and that moment varies. So a start counts
/// against the rate for longer than the period, by one part in this many.
const MARGIN: u32 = 50;

/// When each of the recent starts stops counting. The earliest is first.
#[derive(Default)]
pub(super) struct RecentStarts(VecDeque<Tick>);

impl RecentStarts {
    /// This is too high by the starts that have stopped counting since the last change.
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn first_end(&self) -> Option<Tick> {
        self.0.front().copied()
    }

    pub(super) fn add(&mut self, now: Tick, period: Duration) {
        self.forget_past(now);
        // An earlier rate may have had a longer period, and the list must stay in order.
        let end = now.plus(period).plus(period / MARGIN);
        let last = self.0.back().copied().unwrap_or_default();
        self.0.push_back(end.max(last));
    }

    pub(super) fn forget_past(&mut self, now: Tick) {
        while self.0.front().is_some_and(|end| *end <= now) {
            self.0.pop_front();
        }
    }
}
