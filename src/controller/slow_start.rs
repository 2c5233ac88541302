//! Doubles the size for as long as the task time does not rise, as TCP's slow start does.

use std::time::Duration;

use super::window::{Measure, Window};

/// Tasks have slowed when they take this many times as long as at first, by `SURE` standard errors.
const SLOWER: f64 = 1.25;
const SURE: f64 = 2.25;
/// A round lasts two task times, and at least this long and for this many tasks.
const SHORTEST_ROUND: Duration = Duration::from_millis(100);
const FEWEST_TASKS: usize = 8;
/// A slowdown may be chance, so it must show again in rounds that are this many times as long.
const REPEAT: u32 = 3;
const SMALL: usize = 10;

/// The rounds so far, one window for each size.
#[derive(Debug)]
pub(super) struct SlowStart {
    size: usize,
    first_size: usize,
    /// In a repeat, the time that fast tasks took in the first try.
    first_try_seconds: Option<f64>,
    /// Whether the backlog has been gone for a while since the first round.
    pub(super) spans_lull: bool,
    best_throughput: f64,
    // Sums over the rounds in which tasks were fast.
    task_seconds: f64,
    tasks: f64,
}

impl SlowStart {
    /// The relative error of [`Self::fast_seconds`], about.
    pub(super) const ERROR: f64 = 0.3;

    pub(super) fn new(size: usize) -> Self {
        Self {
            size,
            first_size: size,
            first_try_seconds: None,
            spans_lull: false,
            best_throughput: 0.0,
            task_seconds: 0.0,
            tasks: 0.0,
        }
    }

    /// A second try from `size`, unless this was the second.
    pub(super) fn repeat_from(&self, size: usize) -> Option<Self> {
        self.first_try_seconds.is_none().then(|| Self {
            first_try_seconds: Some(self.fast_seconds()),
            first_size: self.first_size,
            spans_lull: self.spans_lull,
            ..Self::new(size)
        })
    }

    /// Whether `size` may be too large though no round showed it. The rounds of a small pool hold
    /// few tasks, and the first round has none to be compared with.
    pub(super) fn is_unproven(&self, size: usize) -> bool {
        size <= SMALL.max(self.first_size)
    }

    pub(super) fn size(&self) -> usize {
        self.size
    }

    pub(super) fn window(&self) -> Window {
        let length = if self.first_try_seconds.is_some() {
            REPEAT
        } else {
            1
        };
        let tasks = self
            .size
            .saturating_mul(2)
            .max(FEWEST_TASKS * length as usize);
        Window::new(SHORTEST_ROUND * length.min(2), tasks)
    }

    pub(super) fn double(&mut self, most: usize) {
        self.size = self.size.saturating_mul(2).min(most);
    }

    pub(super) fn fast_seconds(&self) -> f64 {
        // A repeat may have begun crowded, but a far shorter time was that of other tasks.
        let seconds = self.task_seconds / self.tasks;
        self.first_try_seconds
            .map_or(seconds, |first| seconds.min(first.max(seconds / 3.0)))
    }

    /// Takes in a round. If its tasks were slower, gives the size to go back to.
    pub(super) fn record(&mut self, round: &Measure) -> Option<usize> {
        let task_seconds = self.size as f64 / round.throughput;
        self.best_throughput = self.best_throughput.max(round.throughput);
        let excess = (task_seconds * self.tasks / self.task_seconds / SLOWER).ln();
        let is_known = self.tasks >= 2.0 * FEWEST_TASKS as f64;
        // The first few tasks may all have been short ones.
        let sure = if is_known { SURE } else { 1.75 * SURE };
        if self.tasks > 0.0 && excess > sure * (1.0 / round.ended + 1.0 / self.tasks).sqrt() {
            // So many fast tasks give the best throughput (Little's law).
            let enough = (self.best_throughput * self.fast_seconds()).round() as usize;
            return Some(enough);
        }
        if !is_known || excess < 0.0 {
            self.task_seconds += task_seconds * round.ended;
            self.tasks += round.ended;
        }
        None
    }
}
