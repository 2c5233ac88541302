//! One task in the queue.

use std::mem;

use super::ring::Inlet;
use crate::task::{InlineFn, Phase, Ready, Stamp, Work};

pub(crate) struct Entry {
    pub(crate) work: Work,
    pub(crate) stamp: Option<Stamp>,
}

const _: () = assert!(size_of::<Entry>() <= 40);

/// A task that has left the queue, and can no longer be cancelled without an interrupt.
pub(crate) struct Taken {
    pub(crate) task: Ready,
    pub(crate) stamp: Option<Stamp>,
    /// When it began, if its group is charged for its time.
    pub(crate) started: Option<Stamp>,
}

impl Taken {
    #[inline]
    pub(crate) fn new(task: Ready, stamp: Option<Stamp>) -> Self {
        Self {
            task,
            stamp,
            started: None,
        }
    }
}

/// The place in the queue that a task is to have.
#[must_use]
pub(crate) enum Vacancy<'a> {
    /// The entry is built in this [blank](Entry::blank). A copy of an entry that was just written
    /// stalls the CPU for longer than the rest of a push takes.
    Back(&'a mut Entry),
    /// This is only for a task with a cell, which keeps its stamp.
    Ring(&'a mut Inlet),
}

impl Vacancy<'_> {
    #[inline(always)]
    pub(crate) fn fill(self, work: Work, stamp: Option<Stamp>) {
        match (self, work) {
            // A blank owns nothing, so this saves a call.
            (Self::Back(blank), work) => mem::forget(mem::replace(blank, Entry { work, stamp })),
            (Self::Ring(inlet), Work::Cell(task)) => inlet.push(task),
            (Self::Ring(_), Work::Inline(_)) => unreachable!("a bare closure goes to the back"),
        }
    }
}

impl Entry {
    /// Holds a place for a task.
    #[inline(always)]
    pub(super) fn blank() -> Self {
        let (work, stamp) = (Work::Inline(InlineFn::new(|| ())), None);
        Self { work, stamp }
    }

    /// A task that runs again may be queued again while the dead entry of its last run is still there. The stamp
    /// tells the two apart.
    #[inline]
    pub(super) fn is_live(&self) -> bool {
        let header = self.work.header();
        header.is_none_or(|task| task.phase() == Phase::Queued && task.stamp() == self.stamp)
    }

    /// `None` for a dead entry.
    #[inline]
    pub(crate) fn claim(self) -> Option<Taken> {
        let stamp = self.stamp;
        if self.work.header().is_some_and(|task| task.stamp() != stamp) {
            return None;
        }
        Some(Taken::new(self.work.claim(Phase::Queued)?, stamp))
    }
}
