//! A task on its way in, and the limits on its time.

use std::time::Duration;

use crate::sync::Tick;
use crate::task::{Header, Meta, Stamp, TaskRef, Work};

/// Who submits a task or asks for a permit. A drain admits no outsider.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sender {
    Outsider,
    OwnTask,
    /// The task was spawned into the line, and its sender has gone on. So it counts as accepted.
    Gone,
}

/// A task that has no place yet.
pub(crate) struct Request {
    pub(crate) work: Work,
    /// A bare closure has no options, so its priority travels here.
    pub(crate) priority: i32,
    pub(crate) stamp: Option<Stamp>,
}

impl Request {
    #[inline]
    pub(crate) fn of(task: TaskRef, stamp: Option<Stamp>) -> Self {
        Self {
            priority: task.meta().priority,
            work: Work::Cell(task),
            stamp,
        }
    }

    #[inline]
    pub(crate) fn meta(&self) -> &Meta {
        self.work.meta()
    }
}

/// When the pool's longest wait began for a task. Timers and later attempts are exempt from it.
#[inline]
pub(super) fn waits_since(task: Option<&Header>, stamp: Option<Stamp>) -> Option<Tick> {
    let applies = task.is_none_or(|task| task.is_untried() && !task.kind().is_scheduled());
    stamp.filter(|_| applies).map(Stamp::arrived)
}

#[inline]
fn after(start: Option<Tick>, wait: Option<Duration>) -> Tick {
    start
        .zip(wait)
        .map_or(Tick::NEVER, |(start, wait)| start.plus(wait))
}

/// When a task's time budget ends.
#[inline]
pub(crate) fn budget_end(meta: &Meta, stamp: Option<Stamp>) -> Tick {
    let arrived = stamp.map(Stamp::arrived);
    meta.finish_by.min(after(arrived, meta.timeout))
}

/// The moment after which a task must not start. `longest` is the pool's longest wait.
#[inline]
pub(crate) fn deadline_of(
    task: Option<&Header>,
    stamp: Option<Stamp>,
    longest: Option<Duration>,
) -> Tick {
    let mut deadline = after(waits_since(task, stamp), longest);
    if let Some(task) = task.filter(|task| task.meta().has_deadline()) {
        let meta = task.meta();
        deadline = deadline.min(budget_end(meta, stamp));
        // The other limits cover only the wait for the first attempt.
        if task.is_untried() {
            let own_wait = after(stamp.map(Stamp::arrived), meta.max_queue_wait);
            deadline = deadline.min(meta.deadline).min(own_wait);
        }
    }
    deadline
}

/// Whether a task has spent a quarter of its time budget waiting, which is the sign of an overload.
pub(super) fn is_overdue(meta: &Meta, stamp: Option<Stamp>, now: impl FnOnce() -> Tick) -> bool {
    let end = budget_end(meta, stamp);
    let arrived = stamp.filter(|_| end != Tick::NEVER).map(Stamp::arrived);
    arrived.is_some_and(|arrived| now().since(arrived) >= end.since(arrived) / 4)
}

/// How many tasks without a budget the search for the newest one with a budget looks past.
pub(super) const MOST_WITHOUT_BUDGET: usize = 8;
