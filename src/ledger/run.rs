//! A task that has started, and the thread that started it.

use super::request::{budget_end, is_overdue};
use crate::sync::Tick;
use crate::task::{Header, Kind, Mark, Meta, Runner, Stamp, TaskRef};

/// Who starts a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Starter {
    /// A worker that has no task.
    Worker(Runner),
    /// A thread in one of the pool's tasks, which waits for this task or for room for it.
    Joiner(Runner),
    /// The thread that submits it, under `CallerRuns`.
    Caller(Runner),
}

impl Starter {
    #[inline]
    pub(crate) fn runner(self) -> Runner {
        let (Self::Worker(runner) | Self::Joiner(runner) | Self::Caller(runner)) = self;
        runner
    }

    #[inline]
    pub(crate) fn is_worker(self) -> bool {
        matches!(self, Self::Worker(_))
    }

    #[inline]
    pub(crate) fn is_joiner(self) -> bool {
        matches!(self, Self::Joiner(_))
    }

    #[inline]
    pub(crate) fn is_caller(self) -> bool {
        matches!(self, Self::Caller(_))
    }
}

/// A task that has started, and whose end the ledger may have to hear of.
pub(crate) struct Run {
    /// `None` for a bare closure.
    pub(crate) task: Option<TaskRef>,
    /// When it began, if its group is charged for its time.
    pub(crate) started: Option<Stamp>,
    pub(crate) starter: Starter,
}

impl Run {
    #[inline]
    pub(crate) fn meta(&self) -> &Meta {
        (self.task.as_ref()).map_or(Meta::of(Kind::Plain), |task| task.meta())
    }

    /// Whether its end frees only its room, and perhaps a key that nobody waits for.
    #[inline]
    pub(crate) fn can_end_in_front(&self) -> bool {
        let is_simple = |task: &TaskRef| !task.has_slot() && !task.state().has(Mark::Followed);
        self.started.is_none() && self.task.as_ref().is_some_and(is_simple)
    }
}

/// Whether the ledger must hear that a task is about to run, to set or to clear its timers. If not,
/// and the task has a budget, this has set its time limit. `now` is `None` if it is too late to start.
#[inline]
pub(crate) fn must_watch_run(task: &Header, stamp: Option<Stamp>, now: Option<Tick>) -> bool {
    let meta = task.meta();
    if task.has_slot() || meta.max_run_time.is_some() {
        true
    } else if meta.has_budget() {
        now.is_none_or(|now| is_overdue(meta, stamp, || now))
            || !task.set_time_limit_unfollowed(budget_end(meta, stamp))
    } else {
        meta.has_deadline() && !meta.can_be_held() && task.state().has(Mark::Followed)
    }
}
