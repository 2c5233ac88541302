//! The handle of a scoped task.

use std::fmt;

use super::roster::Roster;
use crate::api::RunError;
use crate::task::{Help, Mark, TaskError, TaskHandle};

/// The result of a [scoped task](crate::Scope::spawn). If it is dropped, the task still runs, and
/// the scope reports a panic, an expiry or a time-out.
///
/// ```
/// let pool = corepool::ThreadPool::single().build()?;
/// pool.scope(|scope| {
///     let endless = scope.spawn(|| corepool::sleep(std::time::Duration::MAX));
///     assert!(endless.cancel() && endless.is_finished());
///     assert!(endless.join().is_err());
/// })?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// The compiler warns of a handle that is ignored, since the task's own error would go with it:
///
/// ```compile_fail
/// #![deny(unused_must_use)]
/// let pool = corepool::ThreadPool::single().build().unwrap();
/// _ = pool.scope(|scope| {
///     scope.spawn(|| std::fs::write("report.txt", "done"));
/// });
/// ```
#[must_use = "join it to see the task's result, or use `Scope::execute` for a task that has none"]
pub struct ScopedHandle<'scope, T> {
    pub(super) roster: &'scope Roster,
    pub(crate) handle: TaskHandle<T>,
}

impl<T> ScopedHandle<'_, T> {
    /// Blocks until the task has settled, and gives its result. On a worker of the pool, this runs
    /// the task if it is still queued.
    ///
    /// # Errors
    ///
    /// If the task was refused, panicked, was interrupted or never ran.
    #[inline]
    pub fn join(mut self) -> Result<T, RunError> {
        self.handle.join_as(Help::Always).map_err(|error| {
            self.handle.header().mark(Mark::Joined);
            let error = RunError::from(error);
            if matches!(error, RunError::Task(TaskError::Stopped)) {
                self.roster.fail(TaskError::Stopped.into());
            }
            error
        })
    }

    /// Whether the task has settled, so that [`join`](Self::join) would return at once.
    pub fn is_finished(&self) -> bool {
        self.handle.is_finished()
    }

    /// As [`TaskHandle::cancel`]. The scope still waits for a task that has started.
    pub fn cancel(&self) -> bool {
        self.handle.cancel()
    }
}

impl<T> fmt::Debug for ScopedHandle<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScopedHandle")
            .field("finished", &self.is_finished())
            .finish_non_exhaustive()
    }
}
