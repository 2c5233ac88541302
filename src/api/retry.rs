//! A task that tries again after a failure.

use std::time::Duration;

use super::rejected::Rejected;
use super::submit::submit_body;
use super::task_builder::TaskBuilder;
use crate::engine::{self, WhenFull};
use crate::sync::Clock;
use crate::task::{Body, Kind, Step, TaskHandle, has_overrun, note_last_attempt};

struct Retrying<F, I, E> {
    attempt: Box<F>,
    delays: I,
    last_error: Option<E>,
    clock: Clock,
}

impl<F, I, T, E> Body for Retrying<F, I, E>
where
    F: FnMut() -> Result<T, E> + Send + 'static,
    I: Iterator<Item = Duration> + Send + 'static,
    T: Send + 'static,
    E: Send + 'static,
{
    type Output = Result<T, E>;

    fn step(mut self) -> Step<Self> {
        self.last_error = None;
        if self.delays.size_hint().1 == Some(0) {
            note_last_attempt();
        }
        let result = (self.attempt)();
        // An attempt that was interrupted may have done only part of its work, whatever it returns.
        let has_timed_out = has_overrun();
        let has_failed = result.is_err() || has_timed_out;
        if let Some(delay) = has_failed.then(|| self.delays.next()).flatten() {
            self.last_error = result.err();
            let due = self.clock.after(delay);
            return Step::Again(self, due, None);
        }
        // The captures go first: if their destructors panic, `result` is not leaked.
        drop(self);
        if has_timed_out {
            Step::TimedOut
        } else {
            Step::Done(Ok(result))
        }
    }

    fn conclude(mut self) -> Result<T, E> {
        let error = self.last_error.take().expect("an attempt has failed");
        drop(self);
        Err(error)
    }
}

impl TaskBuilder<'_> {
    /// Submits a task that is tried again after each `Err`, once for each of the `delays`. Its handle
    /// gives the first `Ok`, or the last `Err`.
    ///
    /// Between attempts the task keeps its room and its [key](Self::key), but no worker. So a retry
    /// never waits for room, and no later task of its key passes it.
    ///
    /// A [`timeout`](Self::timeout) covers all the attempts, and [`max_run_time`](Self::max_run_time)
    /// each one. An attempt that passes `max_run_time` has failed, whatever it returns, and is retried
    /// once it has returned. If it is the last, the handle gives
    /// [`TimedOut`](crate::TaskError::TimedOut).
    ///
    /// A panic or a cancel ends the task. A shutdown and the pool's drop let it finish. A stop ends the
    /// retries, and so does a drain if the next is due after its grace. The handle then gives the last
    /// `Err`.
    ///
    /// # Errors
    ///
    /// If the pool refuses the task, or the thread that keeps the time cannot start. The error holds
    /// the closure.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = corepool::ThreadPool::single().build()?;
    /// let mut replies = ["busy", "busy", "42"].into_iter();
    /// let delays = [1, 2, 4].map(Duration::from_millis);
    /// let handle = pool.task().submit_retrying(delays, move || replies.next().unwrap().parse::<u32>())?;
    /// assert_eq!(handle.join()??, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn submit_retrying<D, F, T, E>(
        self,
        delays: D,
        attempt: F,
    ) -> Result<TaskHandle<Result<T, E>>, Rejected<F>>
    where
        D: IntoIterator<Item = Duration, IntoIter: Send + 'static>,
        F: FnMut() -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: Send + 'static,
    {
        let (mut destination, mut meta) = self.into_parts();
        meta.kind = Kind::Retrying;
        let shared = destination.shared.arc();
        let body = Retrying {
            attempt: Box::new(attempt),
            delays: delays.into_iter(),
            last_error: None,
            clock: shared.clock().clone(),
        };
        submit_body(
            &shared,
            body,
            &meta,
            |body| *body.attempt,
            |task| {
                let task = engine::require_clock(&shared, task)?;
                engine::admit(&shared, task, destination.when_full(WhenFull::Policy))
            },
        )
    }
}
