//! What the pool shows the controller, and what follows from two looks at it.

use std::ops::RangeInclusive;
use std::time::Duration;

/// The pool at one moment.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Observation {
    /// The time since any fixed origin.
    pub(crate) now: Duration,
    /// All tasks that have run and ended so far.
    pub(crate) ended: u64,
    /// All tasks that have timed out or panicked so far. A time-out counts before its task ends.
    pub(crate) failed: u64,
    /// All tasks that were refused, or that expired, for lack of room so far.
    pub(crate) refused: u64,
    pub(crate) running: usize,
    /// The tasks that would start now if the limit were higher.
    pub(crate) waiting: usize,
    pub(crate) core: usize,
    pub(crate) max: usize,
}

impl Observation {
    /// The limits that the settings allow. There is always at least one.
    pub(super) fn bounds(&self) -> RangeInclusive<usize> {
        let max = self.max.max(1);
        self.core.clamp(1, max)..=max
    }

    /// The share of `limit` that is in use.
    fn fill(&self, limit: usize) -> f64 {
        if self.waiting > 0 {
            1.0
        } else {
            self.running.min(limit) as f64 / limit as f64
        }
    }
}

/// What happened between two observations.
#[derive(Debug)]
pub(super) struct Interval {
    pub(super) seconds: f64,
    pub(super) ended: u64,
    pub(super) failed: u64,
    pub(super) refused: u64,
    /// The mean number of running tasks.
    pub(super) running: f64,
    /// The mean share of the limit that was in use.
    pub(super) fill: f64,
    /// The tasks that ran or waited at the end.
    pub(super) demand: usize,
    /// Whether it began with more tasks running than a lowered limit allows.
    pub(super) over_limit: bool,
}

impl Interval {
    pub(super) fn succeeded(&self) -> u64 {
        self.ended.saturating_sub(self.failed)
    }

    pub(super) fn between(start: &Observation, end: &Observation, limit: usize) -> Self {
        Self {
            seconds: end.now.saturating_sub(start.now).as_secs_f64(),
            ended: end.ended.saturating_sub(start.ended),
            failed: end.failed.saturating_sub(start.failed),
            refused: end.refused.saturating_sub(start.refused),
            running: (start.running + end.running) as f64 / 2.0,
            fill: (start.fill(limit) + end.fill(limit)) / 2.0,
            demand: end.running + end.waiting,
            over_limit: start.running > limit,
        }
    }
}
