//! One task in the queue.

use std::mem;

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

/// A [blank](Entry::blank) in the queue, in which its entry is then built. A copy of an entry that
/// was just written stalls the CPU for longer than the rest of a push takes.
#[must_use]
pub(crate) struct Vacancy<'a>(pub(super) &'a mut Entry);

impl Vacancy<'_> {
    #[inline(always)]
    pub(crate) fn fill(self, work: Work, stamp: Option<Stamp>) {
        // A blank owns nothing, so this saves a call.
        mem::forget(mem::replace(self.0, Entry { work, stamp }));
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
