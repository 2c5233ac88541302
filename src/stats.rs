//! Counters, and the snapshot that users see.

// Nothing is ordered by a counter, so these are plain relaxed atomics, and loom need not see them.
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::group_limits::GroupLimits;
use crate::key::Key;
use crate::reason::RejectReason;

/// A pool's numbers at one moment. Counts are totals since it was built.
///
/// A task that an idle worker is about to take is neither `queued` nor `active`.
///
/// ```
/// let pool = corepool::ThreadPool::single().build()?;
/// pool.submit(|| ())?.join()?;
/// let stats = pool.stats();
/// assert_eq!((stats.threads, stats.completed, stats.rejected), (1, 1, 0));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(
    feature = "inspect",
    derive(serde::Serialize, serde::Deserialize),
    serde(default)
)]
#[non_exhaustive]
pub struct Stats {
    /// Workers.
    pub threads: usize,
    /// Workers that have a task, or are in one of its hooks.
    pub active: usize,
    /// The most workers there have been at once.
    pub largest: usize,
    /// Tasks that wait for a worker, for their key or group, or for their next attempt.
    pub queued: usize,
    /// Permits given out and not yet used. Each takes up room as a task does.
    pub permits: usize,
    /// Callers, spawned tasks and due timers that wait for room.
    pub waiting: usize,
    /// Timers that are not yet due.
    pub scheduled: usize,
    /// Tasks that are completed, running or in the queue.
    pub tasks: u64,
    /// Tasks that a worker ran, those that panicked too.
    pub completed: u64,
    /// Panics that the pool contained: in tasks, hooks, wakers and destructors.
    pub panicked: u64,
    /// Refusals, and uses of a discarding or caller-runs policy.
    pub rejected: u64,
    /// `rejected`, by reason.
    pub rejected_by: RejectedBy,
    /// Rejected tasks that ran on the submitting thread.
    pub caller_ran: u64,
    /// Tasks that were dropped without running.
    pub dropped: u64,
    /// `dropped`, by cause.
    pub dropped_by: DroppedBy,
    /// Threads that the system or the thread factory refused.
    pub failed_starts: u64,
    /// Tasks that were interrupted at their [`timeout`](crate::TaskBuilder::timeout) or
    /// [`max_run_time`](crate::TaskBuilder::max_run_time).
    pub timed_out: u64,
    /// Runs of repeating tasks that panicked, timed out or expired. Each also counts under its cause.
    pub failed_runs: u64,
    /// Whether the pool is [paused](crate::ThreadPool::pause).
    pub paused: bool,
    /// The size that an [adaptive](crate::Growth::Adaptive) pool has chosen. 0 for any other.
    pub limit: usize,
}

/// The numbers of one [group](crate::TaskBuilder::group) that has tasks.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GroupStats {
    /// The group.
    pub name: Key,
    /// Its tasks that are running.
    pub running: usize,
    /// Its tasks that wait for a worker, for their key, for its limits or for their next attempt.
    pub queued: usize,
    /// What [`set_group`](crate::Executor::set_group) has given it.
    pub limits: GroupLimits,
}

/// Rejections, by [reason](crate::RejectReason).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(
    feature = "inspect",
    derive(serde::Serialize, serde::Deserialize),
    serde(default)
)]
#[non_exhaustive]
pub struct RejectedBy {
    /// There was no room.
    pub full: u64,
    /// The pool was shut down.
    pub shut_down: u64,
    /// The wait for room could never have ended, or the caller's stack was nearly used up.
    pub would_deadlock: u64,
    /// A thread was needed, and could not be started.
    pub no_thread: u64,
    /// The pool was used in a forked child.
    pub forked: u64,
}

/// Tasks dropped without running, by [cause](crate::TaskError).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(
    feature = "inspect",
    derive(serde::Serialize, serde::Deserialize),
    serde(default)
)]
#[non_exhaustive]
pub struct DroppedBy {
    /// Cancelled before they started.
    pub cancelled: u64,
    /// Dropped by a policy or a rejection handler.
    pub discarded: u64,
    /// Waited past their deadline.
    pub expired: u64,
    /// Dropped because the pool stopped.
    pub stopped: u64,
}

/// Why a task was dropped without running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DropCause {
    Cancelled,
    Discarded,
    Expired,
    Stopped,
}

#[derive(Debug, Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    pub(crate) fn bump(&self) {
        self.0.fetch_add(1, Relaxed);
    }

    pub(crate) fn add(&self, count: usize) {
        self.0.fetch_add(count as u64, Relaxed);
    }

    pub(crate) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// The counts that are kept off the fast path.
#[derive(Debug, Default)]
pub(crate) struct Counters {
    /// Tasks that a worker ran, and whose end was not counted at the front of the queue.
    pub(crate) completed: Counter,
    pub(crate) panicked: Counter,
    pub(crate) caller_ran: Counter,
    pub(crate) failed_starts: Counter,
    pub(crate) timed_out: Counter,
    pub(crate) failed_runs: Counter,
    /// Those of the rejections as full that asked for a permit, and so turned no task away.
    pub(crate) denied_permits: Counter,
    rejected: [Counter; 6],
    dropped: [Counter; 4],
}

impl Counters {
    pub(crate) fn rejected(&self, reason: RejectReason) -> &Counter {
        &self.rejected[reason as usize]
    }

    pub(crate) fn dropped(&self, cause: DropCause) -> &Counter {
        &self.dropped[cause as usize]
    }

    pub(crate) fn snapshot(&self) -> Stats {
        let rejected = RejectedBy {
            full: self.rejected(RejectReason::Full).get(),
            shut_down: self.rejected(RejectReason::ShutDown).get(),
            would_deadlock: self.rejected(RejectReason::WouldDeadlock).get(),
            no_thread: self.rejected(RejectReason::NoThread).get(),
            forked: self.rejected(RejectReason::Forked).get(),
        };
        let dropped = DroppedBy {
            cancelled: self.dropped(DropCause::Cancelled).get(),
            discarded: self.dropped(DropCause::Discarded).get(),
            expired: self.dropped(DropCause::Expired).get(),
            stopped: self.dropped(DropCause::Stopped).get(),
        };
        Stats {
            completed: self.completed.get(),
            panicked: self.panicked.get(),
            rejected: rejected.full
                + rejected.shut_down
                + rejected.would_deadlock
                + rejected.no_thread
                + rejected.forked,
            rejected_by: rejected,
            caller_ran: self.caller_ran.get(),
            dropped: dropped.cancelled + dropped.discarded + dropped.expired + dropped.stopped,
            dropped_by: dropped,
            failed_starts: self.failed_starts.get(),
            timed_out: self.timed_out.get(),
            failed_runs: self.failed_runs.get(),
            ..Stats::default()
        }
    }
}
