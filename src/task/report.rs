//! Counting panics and drops, and keeping the panics of user code from spreading.

use super::meta::Meta;
use super::panic::Panic;
use super::stamp::Stamp;
use crate::stats::{Counters, DropCause};

/// Why one run of a series failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FailedRun {
    Panicked,
    TimedOut,
    Expired,
}

/// Where panics and drops are counted.
pub(crate) trait Report {
    fn panicked(&self, panic: &Panic);
    /// One run of a series has failed, beside being counted by its cause. No lock is held.
    fn run_failed(&self, _series: &Meta, _cause: FailedRun) {}
    /// Runs no user code.
    fn dropped(&self, cause: DropCause);
    /// A retrying task was ended between two attempts.
    fn completed(&self) {}
    /// For a recording: a task with a cell is being dropped unrun. No lock is held.
    fn never_ran(&self, _meta: &Meta, _stamp: Option<Stamp>) {}
}

impl Report for Counters {
    fn panicked(&self, _: &Panic) {
        self.panicked.bump();
    }

    fn dropped(&self, cause: DropCause) {
        Self::dropped(self, cause).bump();
    }
}

/// Runs user code. A panic is counted and goes no further.
#[inline]
pub(crate) fn contain<R>(report: &dyn Report, work: impl FnOnce() -> R) -> Option<R> {
    Panic::catch(work)
        .map_err(|panic| {
            report.panicked(&panic);
            dispose(report, panic);
        })
        .ok()
}

/// Drops a panic's payload, whose destructor may panic in turn.
#[cold]
pub(crate) fn dispose(report: &dyn Report, mut panic: Panic) {
    const MOST_NESTED: usize = 8;
    for _ in 0..MOST_NESTED {
        let Err(next) = Panic::catch(move || drop(panic)) else {
            return;
        };
        report.panicked(&next);
        panic = next;
    }
    // Payloads that raise each other without end would hold this thread forever.
    std::mem::forget(panic);
}

/// For a caller that does the counting itself.
pub(crate) struct Uncounted;

impl Report for Uncounted {
    fn panicked(&self, _: &Panic) {}
    fn dropped(&self, _: DropCause) {}
}
