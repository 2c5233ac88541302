//! Why a pool turns work away.

use std::error::Error;
use std::fmt;

/// Why a pool turned a task or a request for room away.
///
/// ```
/// use corepool::{RejectReason, ThreadPool};
///
/// let pool = ThreadPool::single().build()?;
/// pool.shutdown();
/// assert_eq!(pool.execute(|| ()).unwrap_err().reason(), RejectReason::ShutDown);
/// # Ok::<(), corepool::SettingsError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RejectReason {
    /// The queue is full and the pool is at its max. After a timed wait: it still is.
    Full,
    /// The pool is shut down.
    ShutDown,
    /// The caller is one of the pool's own tasks, and room could come only after it returns. Or the
    /// task was to run on its caller, whose stack is nearly used up.
    WouldDeadlock,
    /// A thread was needed, and the system or the thread factory refused it.
    /// [`Executor::thread_error`](crate::Executor::thread_error) says why.
    NoThread,
    /// The process was forked after the pool had started a thread, and this is the child.
    Forked,
    /// A timer was scheduled through a [`Permit`](crate::Permit), whose room it cannot keep until it
    /// is due. This is a mistake in the program, and no count of rejections includes it.
    PermitForTimer,
}

impl fmt::Display for RejectReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Full => "the pool is full",
            Self::ShutDown => "the pool is shut down",
            Self::WouldDeadlock => {
                "the task would deadlock: room can come only after its caller returns, or the \
                 caller's stack is too full to run it"
            }
            Self::NoThread => "the pool could not start a thread",
            Self::Forked => {
                "the pool's threads did not survive a fork; build a new pool in the child"
            }
            Self::PermitForTimer => {
                "a timer cannot use a permit, since it takes its room only when it is due; schedule \
                 it on the pool, or keep the room between attempts with submit_retrying"
            }
        })
    }
}

impl Error for RejectReason {}
