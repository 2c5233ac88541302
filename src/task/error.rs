//! Why a task gave no result.

use std::error::Error;
use std::fmt;

use super::panic::Panic;
use crate::reason::RejectReason;

/// Why a task gave no result.
///
/// ```
/// use corepool::{TaskError, ThreadPool};
///
/// let pool = ThreadPool::single().build()?;
/// let error = pool.submit(|| panic!("no such row"))?.join().unwrap_err();
/// assert!(matches!(&error, TaskError::Panicked(panic) if panic.message() == Some("no such row")));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub enum TaskError {
    /// It panicked.
    Panicked(Panic),
    /// It was cancelled before it started.
    Cancelled,
    /// It was cancelled after a worker took it, or the task that joined it was interrupted. Its effects
    /// may still happen.
    Interrupted,
    /// A policy or a rejection handler dropped it.
    Discarded,
    /// It waited past its deadline or used up its time budget, and never started.
    Expired,
    /// The pool stopped, and it was dropped without running.
    Stopped,
    /// It ran longer than it may or past its time budget, and was interrupted. Its effects may still happen.
    TimedOut,
    /// One of the pool's own tasks waited for it, and that wait could never end, or no stack had room
    /// to run it.
    ///
    /// If it waits for its key or its group, it still runs in its turn. If it lacked a stack, it is
    /// cancelled, so that an endless recursion ends.
    WouldDeadlock,
    /// The pool refused a task that already had its handle, as one of
    /// [`spawn`](crate::Executor::spawn) has.
    Rejected(RejectReason),
}

impl fmt::Display for TaskError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Panicked(panic) => return write!(f, "the task panicked: {panic}"),
            Self::Rejected(reason) => return write!(f, "task rejected: {reason}"),
            Self::Cancelled => "the task was cancelled before it started",
            Self::Interrupted => "the task was interrupted",
            Self::Discarded => "the task was discarded by the pool's rejection policy",
            Self::Expired => "the task waited past its deadline, and never started",
            Self::Stopped => "the pool stopped before the task started",
            Self::TimedOut => "the task ran longer than it may, and was interrupted",
            Self::WouldDeadlock => {
                "waiting for the task would deadlock, or no stack has room to run it"
            }
        })
    }
}

impl Error for TaskError {}
