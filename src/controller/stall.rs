//! Notices that no task ends, and keeps the threads that are lent for it.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::observation::Observation;

/// The least time without an ended task that counts as a stall.
const SHORTEST: Duration = Duration::from_millis(500);

/// A stall adds one thread, but the fifth in a row adds many, to free a whole batch of tasks that
/// wait for a queued one. It does so only once, since each thread may be one more hung call, and
/// not for long tasks, which may be slow because they are too many.
const LEAP_AT: u32 = 5;
const LEAP: usize = 28;

/// Whether the running tasks are stuck, perhaps because they wait for queued ones.
#[derive(Debug, Default)]
pub(super) struct StallWatch {
    /// Since when the pool has been full, with no task ending and no thread added.
    since: Duration,
    /// The stalls since a task last ended.
    in_a_row: u32,
    loan: Option<Loan>,
}

/// A higher limit that lasts for one more task on each thread.
#[derive(Clone, Copy, Debug)]
struct Loan {
    limit: usize,
    until_ended: u64,
}

impl StallWatch {
    /// A task has ended, or the pool had room.
    pub(super) fn saw_progress(&mut self, now: Duration) {
        self.since = now;
        self.in_a_row = 0;
    }

    /// When it is a stall, unless there is progress before.
    pub(super) fn due(&self, task_time: Duration) -> Duration {
        self.since + SHORTEST.max(task_time * 2)
    }

    /// The time since a thread was added, if no task has ended in it.
    pub(super) fn unresolved_for(&self, now: Duration) -> Option<Duration> {
        (self.in_a_row > 0).then(|| now.saturating_sub(self.since))
    }

    /// Answers a stall with a loan of threads beside those that are `taken`.
    pub(super) fn lend(&mut self, taken: usize, task_time: Duration, seen: &Observation) {
        self.since = seen.now;
        self.in_a_row = self.in_a_row.saturating_add(1);
        let more = if self.in_a_row == LEAP_AT && !may_be_chance(task_time) {
            LEAP
        } else {
            1
        };
        let limit = (taken + more).min(seen.max);
        self.loan = Some(Loan {
            limit,
            until_ended: seen.ended + limit as u64,
        });
    }

    /// The limit that is on loan, or 0.
    pub(super) fn lent(&self) -> usize {
        self.loan.map_or(0, |loan| loan.limit)
    }

    /// The same, but 0 once a task has ended or that many run.
    pub(super) fn lent_and_unused(&self, running: usize) -> usize {
        let unused = self.in_a_row > 0 && running < self.lent();
        if unused { self.lent() } else { 0 }
    }

    /// Ends a loan that max no longer allows. Says whether there was one.
    pub(super) fn keep_within(&mut self, bounds: &RangeInclusive<usize>) -> bool {
        self.loan
            .take_if(|loan| loan.limit > *bounds.end())
            .is_some()
    }

    pub(super) fn end_any_loan(&mut self) {
        self.loan = None;
    }

    /// Ends a loan that has run out. Says whether there was one.
    pub(super) fn end_loan(&mut self, seen: &Observation) -> bool {
        self.loan
            .take_if(|loan| seen.ended >= loan.until_ended)
            .is_some()
    }
}

/// Whether tasks of this length may stall by chance, when a few long ones run at once.
pub(super) fn may_be_chance(task_time: Duration) -> bool {
    task_time * 2 > SHORTEST
}
