//! A pool's counts over the last minute. One glance would miss trouble that comes every few seconds.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::stats::Stats;

/// How often the counts are noted.
pub(super) const STEP: Duration = Duration::from_secs(10);
const MINUTE: Duration = Duration::from_secs(60);

/// The oldest is first.
#[derive(Default)]
pub(super) struct History(VecDeque<(Instant, Stats)>);

impl History {
    pub(super) fn note(&mut self, now: Instant, stats: Stats) {
        self.0.push_back((now, stats));
        while self.0.get(1).is_some_and(|(at, _)| *at + MINUTE <= now) {
            self.0.pop_front();
        }
    }

    /// The latest counts that are a minute old, or else the first.
    pub(super) fn a_minute_ago(&self) -> Option<(Instant, Stats)> {
        self.0.front().copied()
    }
}

#[cfg(all(test, not(corepool_loom)))]
mod tests {
    use super::*;

    #[test]
    fn it_reaches_back_to_the_start_and_then_for_a_minute() {
        let (start, mut history) = (Instant::now(), History::default());
        let oldest = (0..10).map(|step| {
            history.note(start + STEP * step, Stats::default());
            (history.a_minute_ago().unwrap().0 - start).as_secs()
        });
        assert_eq!(Vec::from_iter(oldest), [0, 0, 0, 0, 0, 0, 0, 10, 20, 30]);
    }
}
