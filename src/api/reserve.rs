//! Waiting for a permit.

use std::fmt;
use std::future::Future;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use super::executor::Executor;
use super::permit::Permit;
use crate::engine::{self, Reservation, Shared};
use crate::reason::RejectReason;

/// The future of [`Executor::reserve`]. It joins the line when it is first polled, and dropping it
/// gives its place to the next.
#[must_use = "futures do nothing unless they are awaited"]
pub struct Reserve {
    shared: Arc<Shared>,
    /// `None` once it has given its result.
    reservation: Option<Reservation>,
}

impl Reserve {
    /// Pending only for want of room, and never to make the caller yield.
    pub(crate) fn poll_room(&mut self, waker: &Waker) -> Poll<Result<Permit, RejectReason>> {
        let waiting = self.reservation.as_mut();
        let waiting = waiting.expect("`Reserve` was polled after it gave its result");
        let room = ready!(waiting.poll(&self.shared, waker));
        self.reservation = None;
        Poll::Ready(room.map(|room| Permit::new(&self.shared, room)))
    }
}

impl Future for Reserve {
    type Output = Result<Permit, RejectReason>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let budget = self.shared.budget();
        budget.poll(cx, |cx| self.poll_room(cx.waker()))
    }
}

impl Drop for Reserve {
    fn drop(&mut self) {
        if let Some(reservation) = &mut self.reservation {
            reservation.cancel(&self.shared);
        }
    }
}

impl fmt::Debug for Reserve {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reserve").finish_non_exhaustive()
    }
}

/// Waiting for room. Waiters are served in order, and nothing overtakes them. None of these uses
/// the pool's policy or its rejection handler.
impl Executor {
    /// Waits for room without blocking the thread, on any async runtime.
    ///
    /// # Errors
    ///
    /// If the pool is shut down, forked or can get no thread, or if the caller is one of its tasks and
    /// the wait could never end.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses only its place in line.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// let pool = corepool::ThreadPool::single().build()?;
    /// let handle = pool.reserve().await?.submit(|| 42)?;
    /// assert_eq!(handle.await?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    pub fn reserve(&self) -> Reserve {
        Reserve {
            shared: Arc::clone(&self.shared),
            reservation: Some(Reservation::default()),
        }
    }

    /// Takes room if there is some now.
    ///
    /// # Errors
    ///
    /// If the pool is full, shut down or forked, or can get no thread.
    ///
    /// ```
    /// use corepool::{Queue, RejectReason, ThreadPool};
    ///
    /// let pool = ThreadPool::single().queue(Queue::Handoff).build()?;
    /// let _holds_the_worker = pool.try_reserve()?;
    /// assert_eq!(pool.try_reserve().unwrap_err(), RejectReason::Full);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn try_reserve(&self) -> Result<Permit, RejectReason> {
        self.reserve_timeout(Duration::ZERO)
    }

    /// Blocks until there is room.
    ///
    /// # Errors
    ///
    /// If the pool is shut down, forked or can get no thread, or if the caller is one of its tasks and
    /// the wait could never end.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::single().queue(corepool::Queue::Bounded(1)).build()?;
    /// for line in 0..100 {
    ///     pool.reserve_blocking()?.execute(move || println!("{line}"))?;
    /// }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn reserve_blocking(&self) -> Result<Permit, RejectReason> {
        self.reserve_timeout(Duration::MAX)
    }

    /// Blocks until there is room, or the time is up.
    ///
    /// # Errors
    ///
    /// [`Full`](RejectReason::Full) when the time is up, and those of [`reserve`](Self::reserve).
    ///
    /// ```
    /// use corepool::{Queue, RejectReason, ThreadPool};
    /// use std::time::Duration;
    ///
    /// let pool = ThreadPool::single().queue(Queue::Handoff).build()?;
    /// let _holds_the_worker = pool.try_reserve()?;
    /// let waited = pool.reserve_timeout(Duration::from_millis(1));
    /// assert_eq!(waited.unwrap_err(), RejectReason::Full);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn reserve_timeout(&self, timeout: Duration) -> Result<Permit, RejectReason> {
        engine::reserve(&self.shared, timeout).map(|room| Permit::new(&self.shared, room))
    }
}
