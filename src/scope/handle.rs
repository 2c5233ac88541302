//! The handle of a scoped task.

use std::fmt;

use super::roster::Roster;
use crate::api::RunError;
use crate::task::{Interrupts, Mark, TaskError, TaskHandle, Way};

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
    /// Blocks until the task has settled, and gives its result, as [`TaskHandle::join`] does.
    ///
    /// # Errors
    ///
    /// If the task was refused, panicked, was interrupted or never ran, or if the task that calls this
    /// is interrupted.
    #[inline]
    pub fn join(self) -> Result<T, RunError> {
        self.join_as(Interrupts::EndWait)
    }

    #[inline]
    pub(crate) fn join_as(mut self, interrupts: Interrupts) -> Result<T, RunError> {
        self.handle
            .join_as(Way::Batch, interrupts)
            .map_err(|error| {
                // A failure that comes after an interrupted join is still the scope's to report.
                if self.handle.is_finished() {
                    self.handle.header().mark(Mark::Joined);
                }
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
