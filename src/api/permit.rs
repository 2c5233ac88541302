//! Permits: room that is reserved before the task exists.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use super::destination::Destination;
use super::rejected::Rejected;
use super::task_builder::TaskBuilder;
use crate::engine::Shared;
use crate::ledger::Room;
use crate::task::TaskHandle;

/// Room for one task. Submitting through it never fails for lack of room, and never blocks.
///
/// It counts as a queued task until it is used or dropped. A shutdown voids it.
///
/// ```
/// let pool = corepool::ThreadPool::single().build()?;
/// let permit = pool.try_reserve()?;
/// let request = String::from("read only once there is room for it");
/// assert_eq!(permit.submit(move || request.len())?.join()?, 35);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "dropping a permit gives its room back"]
pub struct Permit(Destination<'static>);

impl Permit {
    pub(super) fn new(shared: &Arc<Shared>, room: Room) -> Self {
        Self(Destination::new(Cow::Owned(Arc::clone(shared)), Some(room)))
    }

    /// As [`Executor::execute`](crate::Executor::execute).
    ///
    /// # Errors
    ///
    /// Never for lack of room, but after a shutdown, in a forked child, or if the pool has lost its
    /// last worker and can start no thread.
    #[track_caller]
    pub fn execute<F: FnOnce() + Send + 'static>(self, task: F) -> Result<(), Rejected<F>> {
        self.task().execute(task)
    }

    /// As [`Executor::submit`](crate::Executor::submit).
    ///
    /// # Errors
    ///
    /// Never for lack of room, but after a shutdown, in a forked child, or if the pool has lost its
    /// last worker and can start no thread.
    #[track_caller]
    pub fn submit<F, T>(self, task: F) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.task().submit(task)
    }

    /// As [`Executor::task`](crate::Executor::task), for a task that goes into this room.
    ///
    /// A batch, a task set or a scope holds the room for its first task, and the others wait for their
    /// own. A timer is [refused](crate::RejectReason::PermitForTimer).
    ///
    /// ```
    /// let pool = corepool::ThreadPool::single().build()?;
    /// pool.try_reserve()?.task().label("flush").execute(|| ())?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn task(self) -> TaskBuilder<'static> {
        TaskBuilder::new(self.0)
    }
}

impl fmt::Debug for Permit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Permit").finish_non_exhaustive()
    }
}
