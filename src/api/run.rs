//! One call for async code: wait for room, run, and give the result.

use std::error::Error;
use std::fmt;
use std::future::Future;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::destination::Destination;
use super::rejected::Rejected;
use super::submit::new_task;
use crate::engine::{self, Submitted, WhenFull};
use crate::reason::RejectReason;
use crate::task::{Abandon, Canceller, Meta, Phase, TaskError, TaskHandle, TaskRef};

/// Why work that was given to the pool has no result.
///
/// ```
/// use corepool::{RejectReason, RunError, ThreadPool};
///
/// let pool = ThreadPool::single().build()?;
/// pool.shutdown();
/// let result = futures::executor::block_on(pool.run(|| 42));
/// assert!(matches!(result, Err(RunError::Rejected(RejectReason::ShutDown))));
/// # Ok::<(), corepool::SettingsError>(())
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub enum RunError {
    /// The pool did not accept it.
    Rejected(RejectReason),
    /// The pool accepted it, or let it wait for room, and it gave no result.
    Task(TaskError),
}

impl fmt::Display for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rejected(reason) => write!(f, "task rejected: {reason}"),
            Self::Task(error) => error.fmt(f),
        }
    }
}

impl Error for RunError {}

impl From<RejectReason> for RunError {
    fn from(reason: RejectReason) -> Self {
        Self::Rejected(reason)
    }
}

impl<F> From<Rejected<F>> for RunError {
    fn from(rejected: Rejected<F>) -> Self {
        Self::Rejected(rejected.reason())
    }
}

impl From<TaskError> for RunError {
    fn from(error: TaskError) -> Self {
        match error {
            TaskError::Rejected(reason) => Self::Rejected(reason),
            error => Self::Task(error),
        }
    }
}

/// Whether a task that finds the pool full stands in line.
#[derive(Clone, Copy)]
pub(super) enum Patience {
    Wait,
    Refuse,
}

/// A task that goes to the pool when its future is first polled.
struct Unsent {
    task: TaskRef,
    destination: Destination<'static>,
    patience: Patience,
}

impl Unsent {
    /// A refusal settles the task's handle.
    #[inline]
    fn send(mut self) {
        let when_full = self.destination.when_full(match self.patience {
            Patience::Wait => WhenFull::Line,
            Patience::Refuse => WhenFull::Refuse,
        });
        self.task.note_submitted(&**self.destination.shared);
        _ = engine::send(&self.destination.shared, self.task, when_full);
    }
}

/// The future of [`Executor::run`](crate::Executor::run) and
/// [`try_run`](crate::Executor::try_run).
///
/// Dropping it cancels the task if it has not started, and leaves it running if it has.
#[must_use = "futures do nothing unless they are awaited"]
pub struct Run<T> {
    handle: TaskHandle<T>,
    unsent: Option<Unsent>,
}

impl<T> Run<T> {
    #[inline]
    #[track_caller]
    pub(super) fn new<F>(
        destination: Destination<'_>,
        task: F,
        meta: &Meta,
        patience: Patience,
    ) -> Self
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let (task, mut handle) = new_task(&destination.shared, task, meta, Submitted::Later);
        handle.set_abandon(Abandon::CancelIfQueued);
        let unsent = Some(Unsent {
            task,
            destination: destination.into_owned(),
            patience,
        });
        Self { handle, unsent }
    }

    /// Makes dropping the future also [interrupt](crate::is_interrupted) a task that has started.
    ///
    /// ```
    /// use futures::FutureExt;
    /// use std::time::Duration;
    ///
    /// let pool = corepool::ThreadPool::single().build()?;
    /// let endless = pool.run(|| corepool::sleep(Duration::MAX)).interrupt_on_drop();
    /// assert!(endless.now_or_never().is_none());
    /// drop(pool); // Has nothing to wait for.
    /// # Ok::<(), corepool::SettingsError>(())
    /// ```
    pub fn interrupt_on_drop(mut self) -> Self {
        self.handle.set_abandon(Abandon::Cancel);
        self
    }

    /// As [`TaskHandle::canceller`].
    pub fn canceller(&self) -> Canceller {
        self.handle.canceller()
    }
}

impl<T> Future for Run<T> {
    type Output = Result<T, RunError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.handle.pool().budget().poll(cx, |cx| {
            if let Some(unsent) = self.unsent.take() {
                unsent.send();
                // A worker that takes this thread's CPU has ended the call by now. A loop of such
                // calls must still let the runtime's other tasks run.
                if self.handle.header().phase() == Phase::Finished {
                    cx.waker().wake_by_ref();
                    return Poll::Pending;
                }
            }
            let result = ready!(self.handle.poll_result(cx.waker()));
            Poll::Ready(result.map_err(RunError::from))
        })
    }
}

impl<T> fmt::Debug for Run<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").finish_non_exhaustive()
    }
}
