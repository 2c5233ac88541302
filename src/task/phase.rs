//! Where a task is, and the word that holds that.

use crate::stats::DropCause;

/// Where a task is. It leaves the first five only as shown, and is settled for good after `Running`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Phase {
    /// On its way in, or handed back to the user. Whoever has it may move it on.
    Loose,
    /// Not yet due, or between two attempts. It leaves under the main lock.
    Timed,
    /// Waiting for room. It leaves under the main lock.
    InLine,
    /// Waiting for its key. It leaves under the main lock.
    Held,
    /// In the queue, which it leaves under the front lock, or in its group's, under the main lock.
    Queued,
    /// Claimed by one thread, to run or to drop. It goes back to `Timed` if it asks to run again.
    Running,
    Finished,
    Interrupted,
    TimedOut,
    Cancelled,
    Discarded,
    Expired,
    Stopped,
}

impl Phase {
    #[inline]
    pub(crate) fn is_settled(self) -> bool {
        self > Self::Running
    }

    /// Whether the task is settled, and yet may still be running.
    #[inline]
    pub(crate) fn is_interrupted(self) -> bool {
        matches!(self, Self::Interrupted | Self::TimedOut)
    }

    /// Whether the task is due, and waits in its pool.
    #[inline]
    pub(crate) fn is_waiting(self) -> bool {
        matches!(self, Self::InLine | Self::Held | Self::Queued)
    }
}

impl From<DropCause> for Phase {
    fn from(cause: DropCause) -> Self {
        match cause {
            DropCause::Cancelled => Self::Cancelled,
            DropCause::Discarded => Self::Discarded,
            DropCause::Expired => Self::Expired,
            DropCause::Stopped => Self::Stopped,
        }
    }
}

/// A fact about a task that, once true, stays true.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u16)]
pub(crate) enum Mark {
    /// The handle is gone.
    Detached = 1 << 4,
    /// Somebody may be waiting, so whoever settles the task must look.
    Watched = 1 << 5,
    /// It has made an attempt, and asked for another.
    Attempted = 1 << 6,
    /// A stop has given it to the user.
    HandedBack = 1 << 7,
    /// The wait for it could never end.
    Deadlocked = 1 << 8,
    /// It is scoped and not `Finished`, and its closure or result has been destroyed.
    Released = 1 << 9,
    /// It is scoped, and its handle has given its failure to somebody.
    Joined = 1 << 10,
    /// The ledger must hear of it at once. A later task waits for its key, or it has a time limit and is
    /// not, or no longer, among the unlisted tasks.
    Followed = 1 << 11,
    /// Its handle's waker calls the user's callback, which may take any time.
    HasCallback = 1 << 12,
    /// Its latest run has timed out, and it may run again. Unlike the others, the next run clears it.
    Overran = 1 << 13,
    /// It has begun an attempt after which it will make no other.
    LastAttempt = 1 << 14,
    /// A drain has left it undone, so nobody waits for the job that it was handed back as.
    LeftUndone = 1 << 15,
}

/// A [`Phase`] and the [`Mark`]s.
#[derive(Clone, Copy)]
pub(crate) struct StateWord(pub(super) u16);

const PHASE: u16 = 0b1111;

impl StateWord {
    #[inline]
    pub(crate) fn phase(self) -> Phase {
        match self.0 & PHASE {
            0 => Phase::Loose,
            1 => Phase::Timed,
            2 => Phase::InLine,
            3 => Phase::Held,
            4 => Phase::Queued,
            5 => Phase::Running,
            6 => Phase::Finished,
            7 => Phase::Interrupted,
            8 => Phase::TimedOut,
            9 => Phase::Cancelled,
            10 => Phase::Discarded,
            11 => Phase::Expired,
            _ => Phase::Stopped,
        }
    }

    #[inline]
    pub(super) fn with_phase(self, phase: Phase) -> Self {
        Self(self.0 & !PHASE | phase as u16)
    }

    /// Whether the pool has done with all that a scoped task borrows.
    #[inline]
    pub(crate) fn is_released(self) -> bool {
        self.phase() == Phase::Finished || self.has(Mark::Released)
    }

    /// Whether the task's run has been asked to end.
    #[inline]
    pub(crate) fn is_interrupted(self) -> bool {
        self.phase().is_interrupted() || self.has(Mark::Overran)
    }

    #[inline]
    pub(crate) fn has(self, mark: Mark) -> bool {
        self.0 & mark as u16 != 0
    }
}
