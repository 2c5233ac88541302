//! The handle through which a task is awaited and cancelled.

use std::future::Future;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{fmt, mem};

use super::canceller::{Canceller, cancel, cancel_unstarted, in_chain, is_hopeless, is_over};
use super::cell::{Body, Borrower, Receiver, Setup, TaskRef, new_borrowing_cell, new_cell};
use super::error::TaskError;
use super::header::{Abandon, Header};
use super::interrupt::has_stopped;
use super::join::{join, wait_until};
use super::meta::Kind;
use super::phase::{Mark, Phase};
use super::scheduler::{Interrupts, PoolRef, Way};
use super::wait::Waited;
use crate::sync::{Clock, Repoll};

/// The result of a task, to be joined or awaited on any async runtime.
///
/// Dropping the handle detaches the task: it still runs, and its result is dropped.
///
/// ```
/// let pool = corepool::ThreadPool::fixed(2).build()?;
/// let joined = pool.submit(|| 6)?.join()?;
/// let awaited = futures::executor::block_on(pool.submit(|| 7)?)?;
/// assert_eq!(joined * awaited, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct TaskHandle<T> {
    /// `None` only while the handle is dropped.
    receiver: Option<Receiver<T>>,
    pool: PoolRef,
    repoll: Repoll,
}

impl<T> TaskHandle<T> {
    #[inline(always)]
    pub(crate) fn pair<B: Body<Output = T> + 'static>(
        body: B,
        kind: Kind,
        setup: Setup<'_>,
        pool: PoolRef,
    ) -> (TaskRef, Self) {
        let (task, receiver) = new_cell(body, kind, setup);
        let handle = Self {
            receiver: Some(receiver),
            pool,
            repoll: Repoll::default(),
        };
        (task, handle)
    }

    /// # Safety
    /// As [`new_borrowing_cell`].
    #[inline(always)]
    #[allow(unsafe_code, reason = "it passes its contract on")]
    pub(crate) unsafe fn borrowing<B: Body<Output = T>>(
        body: B,
        setup: Setup<'_>,
        pool: PoolRef,
    ) -> (TaskRef, Self, Borrower) {
        // SAFETY: C6 of `cell`, by this function's contract.
        let (task, receiver, borrower) = unsafe { new_borrowing_cell(body, setup) };
        let handle = Self {
            receiver: Some(receiver),
            pool,
            repoll: Repoll::default(),
        };
        (task, handle, borrower)
    }

    /// Blocks until the task has settled, and gives its result.
    ///
    /// A task may join another of its own pool. If no worker is free for that one and none can start,
    /// the join runs it, so a full pool cannot deadlock on it. It then goes ahead of its turn, and
    /// uses the joiner's stack and thread-locals. [`Builder::run_on_join`](crate::Builder::run_on_join)
    /// turns that off.
    ///
    /// # Errors
    ///
    /// If the task panicked, was interrupted, or never ran. The [`TaskError`] says which.
    ///
    /// Within a task, the join also gives [`WouldDeadlock`](TaskError::WouldDeadlock) if it could never
    /// end, and [`Interrupted`](TaskError::Interrupted) if that task is interrupted. The joined task
    /// then goes on by itself, unless the join is running it, in which case it is interrupted too.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::single().build()?;
    /// let executor = pool.executor();
    /// let outer = pool.submit(move || executor.submit(|| 42).unwrap().join().unwrap())?;
    /// assert_eq!(outer.join()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn join(mut self) -> Result<T, TaskError> {
        self.join_as(Way::Join, Interrupts::EndWait)
    }

    /// Takes the result, so it may be called only once.
    #[inline(always)]
    pub(crate) fn join_as(&mut self, way: Way, interrupts: Interrupts) -> Result<T, TaskError> {
        match self.receiver.as_mut().and_then(Receiver::take_if_finished) {
            Some(result) => result,
            None => self.wait_and_take(way, interrupts),
        }
    }

    fn wait_and_take(&mut self, way: Way, interrupts: Interrupts) -> Result<T, TaskError> {
        loop {
            if let Some(result) = self.try_take() {
                return result;
            }
            let wait = |task: &TaskRef| join(task, &self.pool, way, interrupts);
            if self.receiver().with_task(wait) == Waited::Interrupted {
                // A stop is about to hand the task back, and the pool's own tasks hear so at once.
                let task = self.header();
                let is_stopped =
                    has_stopped(&self.pool) && task.phase() < Phase::Running && task.is_untried();
                return Err(if is_stopped {
                    TaskError::Stopped
                } else {
                    TaskError::Interrupted
                });
            }
        }
    }

    /// Blocks until the task has settled or the time is up, and says if it has settled.
    ///
    /// Any number of threads may wait at once. Within a task of the same pool, this runs the task
    /// only if no other worker can go on, and may then take longer than `timeout`.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = corepool::ThreadPool::single().build()?;
    /// let handle = pool.submit(|| corepool::sleep(Duration::MAX))?;
    /// assert!(!handle.wait_timeout(Duration::from_millis(1)));
    /// handle.cancel();
    /// assert!(handle.wait_timeout(Duration::ZERO));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        if !timeout.is_zero() {
            let deadline = Clock::System.after(timeout);
            (self.receiver()).with_task(|task| wait_until(task, &self.pool, deadline));
        }
        self.is_finished()
    }

    /// Whether the task has settled, so that [`join`](Self::join) would return at once.
    #[inline]
    pub fn is_finished(&self) -> bool {
        is_over(self.header(), &self.pool)
    }

    /// Cancels the task, and says if this call is what settled it.
    ///
    /// A task that has not started never will: its place is free and its captures are dropped
    /// when this returns. One that a worker has taken is [interrupted](crate::is_interrupted); its
    /// handle settles at once, though it may run on.
    ///
    /// ```
    /// use corepool::{TaskError, ThreadPool};
    /// use std::time::Duration;
    ///
    /// let pool = ThreadPool::single().build()?;
    /// let running = pool.submit(|| corepool::sleep(Duration::MAX))?;
    /// let queued = pool.submit(|| ())?;
    /// assert!(queued.cancel() && running.cancel());
    /// assert!(matches!(queued.join(), Err(TaskError::Cancelled)));
    /// assert!(matches!(running.join(), Err(TaskError::Interrupted)));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn cancel(&self) -> bool {
        self.can_cancel() && self.receiver().with_task(|task| cancel(task, &self.pool))
    }

    /// As [`cancel`](Self::cancel), but leaves a task that has started alone.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = corepool::ThreadPool::single().build()?;
    /// let running = pool.submit(|| corepool::sleep(Duration::MAX))?;
    /// let queued = pool.submit(|| ())?;
    /// assert!(queued.cancel_if_queued());
    /// assert!(!running.cancel_if_queued());
    /// # pool.shutdown_now();
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn cancel_if_queued(&self) -> bool {
        self.can_cancel()
            && self
                .receiver()
                .with_task(|task| cancel_unstarted(task, &self.pool))
    }

    /// A task whose join would deadlock has its answer, and yet is still to run.
    fn can_cancel(&self) -> bool {
        !self.is_finished() || self.header().state().has(Mark::Deadlocked)
    }

    /// Makes dropping the handle [`cancel`](Self::cancel) the task.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = corepool::ThreadPool::single().build()?;
    /// let handle = pool.submit(|| corepool::sleep(Duration::MAX))?.cancel_on_drop();
    /// drop(handle);
    /// drop(pool); // Has nothing to wait for.
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use = "the task is cancelled as soon as the handle is dropped"]
    pub fn cancel_on_drop(mut self) -> Self {
        self.set_abandon(Abandon::Cancel);
        self
    }

    pub(crate) fn set_abandon(&mut self, abandon: Abandon) {
        self.header().set_abandon(abandon);
    }

    /// A way to [`cancel`](Self::cancel) the task that can be cloned, and sent elsewhere.
    pub fn canceller(&self) -> Canceller {
        Canceller {
            task: self.task(),
            pool: self.pool.clone(),
        }
    }

    pub(crate) fn task(&self) -> TaskRef {
        self.receiver().with_task(TaskRef::clone)
    }

    #[inline]
    pub(crate) fn try_take(&mut self) -> Option<Result<T, TaskError>> {
        let settled = self.receiver.as_mut()?.take();
        settled.or_else(|| is_hopeless(self.header(), &self.pool).map(Err))
    }

    /// Wakes `waker` when the wait may be over. False if it is.
    pub(crate) fn set_waker(&self, waker: &Waker) -> bool {
        self.header().set_waker(waker) && !self.is_finished()
    }

    /// Takes no part in the runtime's budget.
    #[inline]
    pub(crate) fn poll_result(&mut self, waker: &Waker) -> Poll<Result<T, TaskError>> {
        let result = self.try_take().or_else(|| {
            if self.polls_again(waker) {
                return None;
            }
            self.header().set_waker(waker);
            self.try_take()
        });
        let Some(result) = result else {
            return Poll::Pending;
        };
        self.end_wait();
        Poll::Ready(result)
    }

    /// For a poll that found nothing: wakes `waker` at once if that is likely to pay, and says so.
    pub(crate) fn polls_again(&mut self, waker: &Waker) -> bool {
        let is_near = matches!(self.header().phase(), Phase::Queued | Phase::Running);
        if !(self.pool.may_spin() && is_near) {
            self.repoll = Repoll::Over;
            return false;
        }
        let next = self.repoll.miss();
        if next.is_idle {
            self.pool.set_awaited(true);
        }
        if next.polls_again {
            waker.wake_by_ref();
        }
        next.polls_again
    }

    /// For the poll that found what it waited for.
    #[inline]
    pub(crate) fn end_wait(&mut self) {
        if self.pool.may_spin() {
            mem::take(&mut self.repoll).succeed();
        }
    }

    #[inline]
    pub(crate) fn pool(&self) -> &PoolRef {
        &self.pool
    }

    #[inline]
    fn receiver(&self) -> &Receiver<T> {
        self.receiver.as_ref().expect("the handle is not dropped")
    }

    #[inline]
    pub(crate) fn header(&self) -> &Header {
        self.receiver().header()
    }
}

impl<T> Future for TaskHandle<T> {
    type Output = Result<T, TaskError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.pool
            .budget()
            .poll(cx, |cx| self.poll_result(cx.waker()))
    }
}

impl<T> Drop for TaskHandle<T> {
    fn drop(&mut self) {
        match self.header().abandon() {
            Abandon::Detach => {}
            Abandon::CancelIfQueued => _ = self.cancel_if_queued(),
            Abandon::Cancel => _ = self.cancel(),
        }
        if let Some(result) = self.receiver.take().and_then(Receiver::close) {
            in_chain(result.kind(), result, &self.pool, |result, report| {
                result.discard(report)
            });
        }
    }
}

// A handle sees its task only through atomic changes of phase, which no panic leaves half made.
impl<T> UnwindSafe for TaskHandle<T> {}
impl<T> RefUnwindSafe for TaskHandle<T> {}

impl<T> fmt::Debug for TaskHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskHandle")
            .field("finished", &self.is_finished())
            .finish_non_exhaustive()
    }
}
