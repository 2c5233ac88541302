//! `invoke_all` and `invoke_any`.

use std::time::Duration;

use super::error::BatchError;
use crate::api::{Executor, RunError};
use crate::task::TaskError;

/// Batches that block until they are done. If the pool refuses a task, or the calling task is
/// interrupted, they cancel the rest and return that error.
///
/// On a worker of this pool they run their own tasks while they wait. `invoke_any` does so only if
/// no other worker is free. With a time-out they do so only if no other worker can go on, since such
/// a task may overrun it.
impl Executor {
    /// Runs all the tasks, and gives their results in the same order. One task's failure does not
    /// stop the others.
    ///
    /// # Errors
    ///
    /// If the pool refuses a task, or the calling task is interrupted.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::fixed(2).build()?;
    /// let results = pool.invoke_all((1..=3).map(|n| move || n * 10))?;
    /// assert_eq!(results.into_iter().collect::<Result<Vec<_>, _>>()?, [10, 20, 30]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn invoke_all<F, T>(
        &self,
        tasks: impl IntoIterator<Item = F>,
    ) -> Result<Vec<Result<T, TaskError>>, RunError>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.invoke_all_timeout(tasks, Duration::MAX)
    }

    /// As [`invoke_all`](Self::invoke_all), but when the time is up the unfinished tasks are
    /// cancelled or interrupted, and their results say so. A time-out of zero submits nothing.
    ///
    /// # Errors
    ///
    /// If the pool refuses a task, or the calling task is interrupted.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = corepool::ThreadPool::single().build()?;
    /// let endless = || corepool::sleep(Duration::MAX);
    /// let results = pool.invoke_all_timeout([endless, endless], Duration::from_millis(5))?;
    /// assert!(results.len() == 2 && results.iter().all(Result::is_err));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn invoke_all_timeout<F, T>(
        &self,
        tasks: impl IntoIterator<Item = F>,
        timeout: Duration,
    ) -> Result<Vec<Result<T, TaskError>>, RunError>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.task().invoke_all_timeout(tasks, timeout)
    }

    /// Gives the first `Ok` that any task returns, and cancels the rest; later ones may never be
    /// submitted.
    ///
    /// # Errors
    ///
    /// If every task returns an `Err` or panics, the last failure. Also if there are no tasks, the pool
    /// refuses one, or the calling task is interrupted.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::fixed(2).build()?;
    /// let mirrors = ["down", "42", "busy"].map(|reply| move || reply.parse::<u32>());
    /// assert_eq!(pool.invoke_any(mirrors)?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn invoke_any<F, T, E>(
        &self,
        tasks: impl IntoIterator<Item = F>,
    ) -> Result<T, BatchError<E>>
    where
        F: FnOnce() -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: Send + 'static,
    {
        self.invoke_any_timeout(tasks, Duration::MAX)
    }

    /// As [`invoke_any`](Self::invoke_any), but gives up when the time is up.
    ///
    /// # Errors
    ///
    /// If no task succeeds in time, the pool refuses one, or the calling task is interrupted.
    ///
    /// ```
    /// use corepool::{BatchError, ThreadPool};
    /// use std::time::Duration;
    ///
    /// let pool = ThreadPool::single().build()?;
    /// let endless = || corepool::sleep(Duration::MAX);
    /// let result = pool.invoke_any_timeout([endless], Duration::from_millis(5));
    /// assert!(matches!(result, Err(BatchError::TimedOut)));
    /// # Ok::<(), corepool::SettingsError>(())
    /// ```
    #[track_caller]
    pub fn invoke_any_timeout<F, T, E>(
        &self,
        tasks: impl IntoIterator<Item = F>,
        timeout: Duration,
    ) -> Result<T, BatchError<E>>
    where
        F: FnOnce() -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: Send + 'static,
    {
        self.task().invoke_any_timeout(tasks, timeout)
    }
}
