//! What was decided under the main lock, and must be done once it is released.

use std::task::Waker;

use crate::controller::Reason;
use crate::reason::RejectReason;
use crate::stats::DropCause;
use crate::sync::Unparker;
use crate::task::{Aborted, FailedRun, Finished, Notice, Overrun, Ready, TaskRef, Work};

pub(crate) enum Effect {
    Unpark(Unparker),
    Wake(Waker),
    /// Start the threads that the tasks in the pool call for.
    Grow,
    StartClock,
    /// No more deferred effects will come.
    DismissCallbackThreads,
    /// Tell those who wait for a task that it has a new mark.
    WakeWatchers(TaskRef),
    Deliver(Notice),
    /// Interrupt one run of a series, or one attempt, without settling its task.
    Interrupt(Overrun),
    ReportFailedRun(TaskRef, FailedRun),
    ReportSlow(TaskRef),
    /// An adaptive pool's limit has gone from the first size to the second.
    ReportLimit(usize, usize, Reason),
    DropWaker(Waker),
    Finish(Aborted),
    /// Drop what is left of a task that was interrupted.
    Publish(Finished),
    Discard(Ready, DropCause),
    /// End a loose task: with its last attempt's result if it has made one, and else as stopped.
    Stop(Work),
    /// Turn away a loose task that had waited for room.
    Refuse(Work, RejectReason),
    /// Join the threads that have left, and then let the pool end.
    JoinDeparted,
    /// Run the terminated hook.
    Tidy,
}

/// The usual two have places of their own, so that a steady flow allocates nothing.
#[derive(Default)]
pub(crate) struct Effects {
    unpark: Option<Unparker>,
    wake: Option<Waker>,
    others: Vec<Effect>,
    unfinished: bool,
}

impl Effects {
    pub(super) fn push(&mut self, effect: Effect) {
        match effect {
            Effect::Unpark(unparker) if self.unpark.is_none() => self.unpark = Some(unparker),
            Effect::Wake(waker) if self.wake.is_none() => self.wake = Some(waker),
            other => self.others.push(other),
        }
    }

    /// Notes that a long job was cut short, so that others get a turn at the lock.
    pub(super) fn leave_unfinished(&mut self) {
        self.unfinished = true;
    }

    /// Whether the ledger must be reconciled again once these are done.
    pub(crate) fn is_unfinished(&self) -> bool {
        self.unfinished
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.unpark.is_none() && !self.runs_user_code() && !self.unfinished
    }

    /// May be true when they do not.
    #[inline]
    pub(crate) fn runs_user_code(&self) -> bool {
        self.wake.is_some() || !self.others.is_empty()
    }

    /// Wake-ups come first, so that no destructor holds up a task or a caller that has its room.
    pub(crate) fn for_each(mut self, mut carry_out: impl FnMut(Effect)) {
        let rank = |effect: &Effect| match effect {
            Effect::Unpark(_) | Effect::StartClock | Effect::DismissCallbackThreads => 0,
            Effect::Wake(_) | Effect::WakeWatchers(_) => 1,
            Effect::Grow => 2,
            Effect::Tidy => 4,
            _ => 3,
        };
        self.others.sort_by_key(rank);
        let mut others = self.others.into_iter().peekable();
        if let Some(thread) = self.unpark {
            carry_out(Effect::Unpark(thread));
        }
        while let Some(effect) = others.next_if(|effect| rank(effect) == 0) {
            carry_out(effect);
        }
        if let Some(waker) = self.wake {
            carry_out(Effect::Wake(waker));
        }
        others.for_each(carry_out);
    }
}
