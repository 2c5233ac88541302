//! Copies of what the settings mean for each task, for those who do not hold the main lock.
//!
//! They change under that lock, and a task's way through the locks orders them.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use super::hooks::Hooks;
use crate::settings::{Queue, Settings};
use crate::sync::Tick;

#[derive(Default)]
struct Limit(AtomicU64);

impl Limit {
    fn set(&self, limit: Option<Duration>) {
        self.0.store(
            limit.map_or(Tick::NEVER, |limit| Tick(0).plus(limit)).0,
            Relaxed,
        );
    }

    #[inline]
    fn get(&self) -> Option<Duration> {
        let nanos = self.0.load(Relaxed);
        (nanos != Tick::NEVER.0).then(|| Duration::from_nanos(nanos))
    }
}

#[derive(Default)]
pub(super) struct Switches {
    max_queue_wait: Limit,
    max_run_time: Limit,
    needs_cells: AtomicBool,
    is_single: AtomicBool,
    watches_runs: AtomicBool,
    is_recording: AtomicBool,
    is_cancellable: AtomicBool,
}

impl Switches {
    pub(super) fn update(&self, settings: &Settings, hooks: &Hooks) {
        self.max_queue_wait.set(settings.max_queue_wait);
        self.max_run_time.set(settings.max_run_time);
        // Only a task with a cell can be found out of turn when it expires.
        let expires_out_of_turn =
            matches!(settings.queue, Queue::Priority(_)) && settings.max_queue_wait.is_some();
        let needs_cells = expires_out_of_turn || self.is_recording();
        self.needs_cells.store(needs_cells, Relaxed);
        self.is_single.store(settings.max_threads == 1, Relaxed);
        let has_timers = settings.max_run_time.is_some() || hooks.slow_task.is_some();
        self.watches_runs
            .store(has_timers || self.is_cancellable.load(Relaxed), Relaxed);
    }

    #[inline]
    pub(super) fn max_queue_wait(&self) -> Option<Duration> {
        self.max_queue_wait.get()
    }

    pub(super) fn max_run_time(&self) -> Option<Duration> {
        self.max_run_time.get()
    }

    /// Whether every task is made with a cell.
    #[inline]
    pub(super) fn needs_cells(&self) -> bool {
        self.needs_cells.load(Relaxed)
    }

    /// Whether the pool has one thread at most.
    #[inline]
    pub(super) fn is_single(&self) -> bool {
        self.is_single.load(Relaxed)
    }

    /// Whether every task has a cell while it runs, so that it can be interrupted or reported.
    #[inline]
    pub(super) fn watches_runs(&self) -> bool {
        self.watches_runs.load(Relaxed)
    }

    #[inline]
    pub(super) fn is_recording(&self) -> bool {
        self.is_recording.load(Relaxed)
    }

    /// An `update` must follow.
    #[cfg(feature = "inspect")]
    pub(super) fn set_recording(&self, is_recording: bool) {
        self.is_recording.store(is_recording, Relaxed);
    }

    /// An `update` must follow.
    #[cfg(feature = "inspect")]
    pub(super) fn make_cancellable(&self) {
        self.is_cancellable.store(true, Relaxed);
    }
}
