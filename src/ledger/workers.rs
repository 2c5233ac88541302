//! The pool's threads, counted by where they are in their lives.

use crate::sync::Tick;
use crate::task::WorkerId;

/// Whether the pool may start the threads that it owes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Hiring {
    #[default]
    Open,
    /// Somebody is on the way to start them.
    Ordered,
    /// One was refused.
    PausedUntil(Tick),
}

#[derive(Debug, Default)]
pub(super) struct Workers {
    count: usize,
    /// Threads that were asked for and may yet be refused. They count against max, but are no room.
    starting: usize,
    /// Workers without a task that run user code: the start hook, or stale locals' destructors.
    warming: usize,
    /// Parked workers that would retire, but for a permit.
    overdue: usize,
    /// Whether they have been nudged since one of them last looked.
    are_overdue_nudged: bool,
    /// Threads that are no workers, but that the pool's end waits for.
    aside: usize,
    /// Threads that have left since the last were joined.
    departed: usize,
    /// Threads to start though the queue is not full, since the pool seems stuck.
    wanted: usize,
    largest: usize,
    last_id: WorkerId,
    hiring: Hiring,
}

impl Workers {
    #[inline]
    pub(super) fn count(&self) -> usize {
        self.count
    }

    /// Workers, and threads that were asked for.
    #[inline]
    pub(super) fn hired(&self) -> usize {
        self.count + self.starting
    }

    pub(super) fn warming(&self) -> usize {
        self.warming
    }

    pub(super) fn overdue(&self) -> usize {
        self.overdue
    }

    pub(super) fn largest(&self) -> usize {
        self.largest
    }

    pub(super) fn is_starting(&self) -> bool {
        self.starting > 0
    }

    pub(super) fn are_all_gone(&self) -> bool {
        self.hired() + self.aside == 0
    }

    pub(super) fn begin_start(&mut self) -> WorkerId {
        self.starting += 1;
        self.last_id.0 += 1;
        self.last_id
    }

    /// The new worker is warming until [`Self::warm_up`].
    pub(super) fn finish_start(&mut self) {
        self.starting -= 1;
        self.count += 1;
        self.warming += 1;
        self.wanted = self.wanted.saturating_sub(1);
        self.largest = self.largest.max(self.count);
        self.resume_hiring();
    }

    pub(super) fn fail_start(&mut self, retry_at: Tick) {
        self.starting -= 1;
        self.hiring = Hiring::PausedUntil(retry_at);
    }

    pub(super) fn begin_warming(&mut self) {
        self.warming += 1;
    }

    pub(super) fn warm_up(&mut self) {
        self.warming -= 1;
    }

    pub(super) fn begin_overdue(&mut self) {
        self.overdue += 1;
    }

    pub(super) fn end_overdue(&mut self) {
        self.overdue -= 1;
        self.are_overdue_nudged = false;
    }

    /// False if that has been done, and they are on their way.
    pub(super) fn nudge_overdue(&mut self) -> bool {
        !std::mem::replace(&mut self.are_overdue_nudged, true)
    }

    /// The thread stays aside until it departs.
    pub(super) fn retire(&mut self) {
        self.count -= 1;
        self.aside += 1;
    }

    pub(super) fn add_aside(&mut self) {
        self.aside += 1;
    }

    pub(super) fn release_aside(&mut self) {
        self.aside -= 1;
    }

    pub(super) fn has_aside(&self) -> bool {
        self.aside > 0
    }

    /// True for every few threads, which are then to be joined together.
    pub(super) fn note_departure(&mut self) -> bool {
        const TOGETHER: usize = 8;
        self.departed = (self.departed + 1) % TOGETHER;
        self.departed == 0
    }

    #[inline]
    pub(super) fn is_one_wanted(&self) -> bool {
        self.wanted > 0
    }

    pub(super) fn want_one(&mut self) {
        self.wanted += 1;
    }

    pub(super) fn want_none(&mut self) {
        self.wanted = 0;
    }

    /// False if threads are ordered already, or if a refusal was too recent.
    pub(super) fn order_threads(&mut self) -> bool {
        let open = self.hiring == Hiring::Open;
        if open {
            self.hiring = Hiring::Ordered;
        }
        open
    }

    pub(super) fn resume_hiring(&mut self) {
        self.hiring = Hiring::Open;
    }

    /// When the pause after a refusal ends, if there is one.
    pub(super) fn retry_at(&self) -> Option<Tick> {
        match self.hiring {
            Hiring::PausedUntil(tick) => Some(tick),
            Hiring::Open | Hiring::Ordered => None,
        }
    }
}
