//! A task that the pool has handed back.

use std::fmt;

use super::cell::Setup;
use super::handle::TaskHandle;
use super::interrupt::StopSignal;
use super::meta::Kind;
use super::phase::{Mark, Phase};
use super::scheduler::PoolRef;
use super::work::Work;
use crate::stats::DropCause;
use crate::sync::stack;

/// A task that the pool has handed back, to run or to drop.
///
/// Its handle, if it has one, settles when the job is run or dropped, or at once if the job is in a
/// [`ShutdownReport`](crate::ShutdownReport). A dropped job gives
/// [`Stopped`](crate::TaskError::Stopped) if it came from a shutdown, and
/// [`Discarded`](crate::TaskError::Discarded) if it came from a rejection handler.
///
/// ```
/// use std::time::Duration;
///
/// let pool = corepool::ThreadPool::single().build()?;
/// pool.execute(|| _ = corepool::sleep(Duration::MAX))?;
/// let handle = pool.submit(|| 6 * 7)?;
/// for job in pool.shutdown_now() {
///     job.run();
/// }
/// assert_eq!(handle.join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Job {
    work: Option<Work>,
    pool: PoolRef,
    if_dropped: DropCause,
}

impl Job {
    pub(crate) fn new(work: Work, pool: PoolRef, if_dropped: DropCause) -> Self {
        Self {
            work: Some(work),
            pool,
            if_dropped,
        }
    }

    /// A job that has never been in the pool, and its handle.
    pub(crate) fn apart<T: Send + 'static>(
        work: impl FnOnce() -> T + Send + 'static,
        pool: PoolRef,
    ) -> (Self, TaskHandle<T>) {
        let (task, handle) = TaskHandle::pair(work, Kind::Plain, Setup::default(), pool.clone());
        (
            Self::new(Work::Cell(task), pool, DropCause::Stopped),
            handle,
        )
    }

    /// Runs the task on this thread, without the hooks and whatever its deadline. Does nothing if
    /// it was cancelled. A panic is counted and goes to the task's handle, not to the caller.
    /// A retrying task makes one attempt.
    pub fn run(mut self) {
        if let Some(task) = self.work.take().and_then(|work| work.claim(Phase::Loose)) {
            let _level = stack::Level::enter();
            let result = StopSignal::govern(None, || task.run_on_caller(&self.pool));
            result
                .into_iter()
                .for_each(|result| result.publish(&self.pool));
        }
    }

    /// Lets the task's handle give `Stopped` now, however long the job is kept.
    pub(crate) fn leave_undone(&self) {
        if let Some(task) = self.work.as_ref().and_then(Work::header) {
            task.mark(Mark::LeftUndone);
            task.wake_watchers(&self.pool);
        }
    }

    /// The task's [label](crate::TaskBuilder::label).
    pub fn label(&self) -> Option<&str> {
        self.work.as_ref()?.meta().label.as_deref()
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if let Some(work) = self.work.take() {
            work.discard(self.if_dropped, &self.pool);
        }
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut job = f.debug_struct("Job");
        job.field("label", &self.label()).finish_non_exhaustive()
    }
}
