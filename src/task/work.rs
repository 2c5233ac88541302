//! A task without its types, as the pool holds it.

use std::sync::Arc;

use super::arena::Arena;
use super::cell::{Called, Claimed, Finished, Setup, TaskRef, new_cell};
use super::header::Header;
use super::inline::InlineFn;
use super::meta::{Kind, Meta};
use super::phase::{Mark, Phase};
use super::report::{Report, contain};
use super::stamp::Stamp;
use crate::reason::RejectReason;
use crate::stats::DropCause;

/// A task that has not started. One with a cell can still be cancelled.
pub(crate) enum Work {
    Inline(InlineFn),
    Cell(TaskRef),
}

impl Work {
    #[inline]
    pub(crate) fn header(&self) -> Option<&Header> {
        match self {
            Self::Inline(_) => None,
            Self::Cell(task) => Some(task),
        }
    }

    /// A bare closure has no options, and its priority travels beside it.
    #[inline]
    pub(crate) fn meta(&self) -> &Meta {
        self.header().map_or(Meta::of(Kind::Plain), Header::meta)
    }

    /// Moves the task from one place to another. False if it is no longer at `from`.
    #[inline]
    pub(crate) fn shift(&self, from: Phase, to: Phase) -> bool {
        match self {
            Self::Inline(_) => true,
            Self::Cell(task) => task.shift(from, to),
        }
    }

    /// Moves a bare closure into a loose cell, so that it can be found.
    pub(crate) fn with_cell(self) -> Self {
        match self {
            Self::Inline(work) => Self::Cell(cell_for(work, None)),
            cell => cell,
        }
    }

    /// `None` if the task is no longer at `from`.
    #[inline]
    pub(crate) fn claim(self, from: Phase) -> Option<Ready> {
        match self {
            Self::Inline(work) => Some(Ready::Inline(work)),
            Self::Cell(task) => task.claim(from).map(Ready::Cell),
        }
    }

    /// Drops a loose task that was never admitted, and gives its handle the reason.
    pub(crate) fn refuse(self, reason: RejectReason, report: &dyn Report) {
        if let Some(Ready::Cell(task)) = self.claim(Phase::Loose) {
            task.refuse(reason, report);
        }
    }

    /// Ends a loose task: with its last attempt's result if it has made one, and else as stopped.
    pub(crate) fn stop(self, report: &dyn Report) {
        match self.claim(Phase::Loose) {
            Some(Ready::Cell(task)) if task.state().has(Mark::Attempted) => {
                let result = task.conclude(report);
                report.completed();
                result.publish(report);
            }
            Some(task) => task.discard(DropCause::Stopped, report),
            None => {}
        }
    }

    /// Drops a loose task unrun.
    pub(crate) fn discard(self, cause: DropCause, report: &dyn Report) {
        if let Some(task) = self.claim(Phase::Loose) {
            task.discard(cause, report);
        }
    }
}

fn cell_for(work: InlineFn, arena: Option<&Arc<Arena>>) -> TaskRef {
    let setup = Setup {
        arena,
        extras: None,
    };
    let (task, receiver) = new_cell(move || work.call(), Kind::Plain, setup);
    receiver.close();
    task
}

/// A task that this thread must run or drop.
#[must_use]
pub(crate) enum Ready {
    Inline(InlineFn),
    Cell(Claimed),
}

impl Ready {
    #[inline]
    pub(crate) fn header(&self) -> Option<&Header> {
        match self {
            Self::Inline(_) => None,
            Self::Cell(task) => Some(task),
        }
    }

    #[inline]
    pub(crate) fn meta(&self) -> &Meta {
        self.header().map_or(Meta::of(Kind::Plain), Header::meta)
    }

    #[inline]
    pub(crate) fn cell(&self) -> Option<&TaskRef> {
        match self {
            Self::Inline(_) => None,
            Self::Cell(task) => Some(task.task()),
        }
    }

    /// Moves a bare closure into a cell, so that it can be interrupted.
    pub(crate) fn give_cell(&mut self, arena: &Arc<Arena>, stamp: Option<Stamp>) -> &TaskRef {
        if let Self::Inline(work) = self {
            let work = std::mem::replace(work, InlineFn::new(|| ()));
            let task = cell_for(work, Some(arena));
            task.set_stamp(stamp);
            *self = Self::Cell(task.claim(Phase::Loose).expect("nobody else has the task"));
        }
        self.cell().expect("it has just been given one")
    }

    /// Runs the task on a thread that is not acting as a worker. A retrying task makes one attempt.
    pub(crate) fn run_on_caller(self, report: &dyn Report) -> Option<Finished> {
        match self {
            Self::Inline(work) => contain(report, || work.call_apart()).and(None),
            Self::Cell(task) => Some(match task.call(report, &mut |_| {}) {
                Called::Done(finished) => finished,
                Called::Again(task, _) => task.conclude(report),
            }),
        }
    }

    pub(crate) fn discard(self, cause: DropCause, report: &dyn Report) {
        self.discard_then(cause, report, || {});
    }

    /// Calls `dropped` when the captures are gone, and before a handle can tell.
    pub(crate) fn discard_then(
        self,
        cause: DropCause,
        report: &dyn Report,
        dropped: impl FnOnce(),
    ) {
        match self {
            Self::Inline(work) => {
                report.dropped(cause);
                contain(report, || drop(work));
                dropped();
            }
            Self::Cell(task) => task.discard(cause, report, dropped),
        }
    }
}
