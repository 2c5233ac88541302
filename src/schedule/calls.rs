//! The ways to schedule a task.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use super::repeat::Repeat;
use crate::api::{Executor, Rejected};
use crate::task::TaskHandle;

/// Scheduling. A due task waits for room whatever the policy, and is never evicted. The
/// pool's longest wait does not apply to it. For a label, a priority or another option, begin with
/// [`task`](Self::task).
impl Executor {
    /// Runs a task once, no sooner than `delay` from now.
    ///
    /// # Errors
    ///
    /// After a shutdown, or if the thread that keeps the time cannot start.
    ///
    /// ```
    /// use std::time::{Duration, Instant};
    ///
    /// let pool = corepool::ThreadPool::single().build()?;
    /// let (start, delay) = (Instant::now(), Duration::from_millis(5));
    /// assert!(pool.schedule(delay, move || start.elapsed())?.join()? >= delay);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn schedule<F, T>(&self, delay: Duration, task: F) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.task().schedule(delay, task)
    }

    /// Runs a task once, no sooner than `at`. A moment in the past means now.
    ///
    /// # Errors
    ///
    /// After a shutdown, or if the thread that keeps the time cannot start.
    ///
    /// ```
    /// use std::time::{Duration, Instant};
    ///
    /// let pool = corepool::ThreadPool::single().build()?;
    /// let at = Instant::now() + Duration::from_millis(5);
    /// assert!(pool.schedule_at(at, Instant::now)?.join()? >= at);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn schedule_at<F, T>(&self, at: Instant, task: F) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.task().schedule_at(at, task)
    }

    /// Runs a task again and again, until it breaks. Its runs never overlap.
    ///
    /// A panic, a time-out or an expiry costs the series that run and no more, and is counted in
    /// [`Stats::failed_runs`](crate::Stats::failed_runs). With [`OnPanic::End`](crate::OnPanic::End),
    /// a panic ends it.
    ///
    /// The handle gives the value that the series broke with. It gives
    /// [`Cancelled`](crate::TaskError::Cancelled) or [`Interrupted`](crate::TaskError::Interrupted)
    /// after a cancel or a shutdown, and [`Stopped`](crate::TaskError::Stopped) after a stop.
    ///
    /// # Errors
    ///
    /// After a shutdown, or if the thread that keeps the time cannot start.
    ///
    /// ```
    /// use corepool::{Repeat, ThreadPool};
    /// use std::ops::ControlFlow::{Break, Continue};
    /// use std::time::Duration;
    ///
    /// let pool = ThreadPool::single().build()?;
    /// let mut polls = 0;
    /// let series = pool.schedule_repeating(Repeat::fixed_rate(Duration::from_millis(1))?, move || {
    ///     polls += 1;
    ///     if polls == 3 { Break("ready") } else { Continue(()) }
    /// })?;
    /// assert_eq!(series.join()?, "ready");
    ///
    /// // A series that never breaks has to name its result's type.
    /// let hourly = Repeat::fixed_delay(Duration::from_secs(3600))?;
    /// pool.schedule_repeating(hourly, || Continue::<()>(()))?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn schedule_repeating<F, T>(
        &self,
        repeat: Repeat,
        task: F,
    ) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnMut() -> ControlFlow<T> + Send + 'static,
        T: Send + 'static,
    {
        self.task().schedule_repeating(repeat, task)
    }

    /// As [`schedule_repeating`](Self::schedule_repeating), but each run says how long after its end
    /// the next is due. After a run that panics, times out or expires, the series waits its last
    /// delay again, and at least a second.
    ///
    /// # Errors
    ///
    /// After a shutdown, or if the thread that keeps the time cannot start.
    ///
    /// ```
    /// use std::ops::ControlFlow::{Break, Continue};
    /// use std::time::Duration;
    ///
    /// let pool = corepool::ThreadPool::single().build()?;
    /// let mut pause = Duration::from_millis(1);
    /// let polling = pool.schedule_with(Duration::ZERO, move || {
    ///     pause *= 2;
    ///     if pause > Duration::from_millis(4) { Break("gave up") } else { Continue(pause) }
    /// })?;
    /// assert_eq!(polling.join()?, "gave up");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn schedule_with<F, T>(
        &self,
        first_delay: Duration,
        task: F,
    ) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnMut() -> ControlFlow<T, Duration> + Send + 'static,
        T: Send + 'static,
    {
        self.task().schedule_with(first_delay, task)
    }
}
