//! How much throughput a thread must add to be worth having.

use super::probe::Finding;

/// Low, so that throughput that bends gently is followed to over 90% of its most.
const LOWEST: f64 = 0.25;
/// Two equal pools on a full downstream each gain 0.5 by growing, all of it at the other's cost.
const HIGHEST: f64 = 0.65;
/// The price rises from the lowest to the highest between these multiples of the best task time.
const CROWDED: f64 = 1.4;
const VERY_CROWDED: f64 = 2.4;
/// Threads that surely gain more than this show that slow tasks are not the pool's doing.
const UNCROWDED_GAIN: f64 = 0.7;
/// Each probe that shows so raises the best task time by this factor.
const FORGETTING: f64 = 1.5;

/// The least relative gain in throughput for each relative step in size.
#[derive(Debug)]
pub(super) struct Price {
    value: f64,
    best_task_seconds: f64,
    /// The last size at which tasks were about that fast.
    uncrowded_size: usize,
}

impl Price {
    pub(super) fn new() -> Self {
        Self {
            value: LOWEST,
            best_task_seconds: f64::INFINITY,
            uncrowded_size: 1,
        }
    }

    pub(super) fn value(&self) -> f64 {
        self.value
    }

    pub(super) fn is_raised(&self) -> bool {
        self.value > LOWEST
    }

    /// Sets the highest price, until the next call of [`Self::follow`].
    pub(super) fn raise(&mut self) {
        self.value = HIGHEST;
    }

    /// Learns from a probe how fast tasks can be.
    pub(super) fn learn(&mut self, finding: &Finding) {
        let sure_gain = finding.gain / finding.stride - 3.0 * finding.error / finding.stride.abs();
        if sure_gain > UNCROWDED_GAIN {
            self.best_task_seconds *= FORGETTING;
        }
        self.note(finding.home_task_seconds, finding.error);
    }

    /// Learns that tasks were this fast, give or take a relative `error`.
    pub(super) fn note(&mut self, task_seconds: f64, error: f64) {
        // Adding the error keeps a lucky measure from passing for the best.
        let task_seconds = task_seconds * (1.0 + error);
        self.best_task_seconds = self.best_task_seconds.min(task_seconds);
    }

    /// Sets the price for a pool of this size, whose tasks take this long.
    pub(super) fn follow(&mut self, size: usize, task_seconds: f64) {
        let slowdown = task_seconds / self.best_task_seconds;
        if slowdown <= CROWDED {
            self.uncrowded_size = size;
        }
        // The pool can be blamed only for as much as it has grown since.
        let blame = slowdown.min(CROWDED * size as f64 / self.uncrowded_size as f64);
        let rise = (blame - CROWDED) / (VERY_CROWDED - CROWDED);
        self.value = LOWEST + (HIGHEST - LOWEST) * rise.clamp(0.0, 1.0);
    }
}
