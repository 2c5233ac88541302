//! Measures throughput at one limit.

use std::time::Duration;

use super::observation::Interval;

/// A shorter window would mostly measure the operating system's time slices.
const SHORTEST: Duration = Duration::from_millis(50);

/// What a finished window saw.
#[derive(Clone, Copy, Debug)]
pub(super) struct Measure {
    pub(super) ended: f64,
    /// Tasks that succeeded in a second, for a full pool. It is never quite zero.
    pub(super) throughput: f64,
    pub(super) all_failed: bool,
    pub(super) any_refused: bool,
    /// The most tasks that ran or waited at once.
    pub(super) demand: usize,
}

/// A stretch of time at one limit, in which the pool needs room. It may come in pieces.
#[derive(Debug, Default)]
pub(super) struct Window {
    settling_seconds: f64,
    least_seconds: f64,
    least_ended: u64,
    /// Time in which the pool was partly idle counts only in part.
    seconds: f64,
    ended: u64,
    failed: u64,
    any_refused: bool,
    demand: usize,
}

impl Window {
    /// A window that lasts for `length`, and until `tasks` have ended.
    pub(super) fn new(length: Duration, tasks: usize) -> Self {
        Self {
            least_seconds: length.max(SHORTEST).as_secs_f64(),
            least_ended: tasks as u64,
            ..Self::default()
        }
    }

    /// Starts to count only when the pool has been within its limit for `settling`.
    pub(super) fn after(self, settling: Duration) -> Self {
        Self {
            settling_seconds: settling.as_secs_f64(),
            ..self
        }
    }

    pub(super) fn record(&mut self, interval: &Interval) {
        if interval.over_limit {
            return;
        }
        if self.settling_seconds > 0.0 {
            self.settling_seconds -= interval.seconds;
            return;
        }
        self.seconds += interval.seconds * interval.fill;
        self.ended += interval.ended;
        self.failed += interval.failed;
        self.any_refused |= interval.refused > 0;
        self.demand = self.demand.max(interval.demand);
    }

    /// The result, once the window is over.
    pub(super) fn measure(&self) -> Option<Measure> {
        (self.seconds >= self.least_seconds && self.ended >= self.least_ended).then(|| Measure {
            ended: self.ended as f64,
            throughput: self.ended.saturating_sub(self.failed).max(1) as f64 / self.seconds,
            all_failed: self.failed >= self.ended,
            any_refused: self.any_refused,
            demand: self.demand,
        })
    }
}
