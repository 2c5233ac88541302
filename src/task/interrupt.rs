//! Interrupts: a task learns that it was cancelled or has timed out, or that its pool stopped.
//!
//! The flag belongs to the task's own cell or to the stopped pool, never to the thread. So there
//! is nothing to clear, and nothing that could reach the next task.

use std::cell::RefCell;
use std::error::Error;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;
use std::{fmt, mem};

use super::callback::{Callback, Callbacks};
use super::header::Header;
use super::phase::Mark;
use super::report::{Report, contain};
use super::running::{as_running, with_running};
use super::scheduler::PoolRef;
use crate::sync::atomic::AtomicBool;
use crate::sync::atomic::Ordering::{Acquire, Release};
use crate::sync::thread::{self, JoinHandle};
use crate::sync::{Clock, Mutex, block_until, local};

local! {
    /// The signal of the pool whose tasks this thread runs.
    static STOP: RefCell<Option<Arc<StopSignal>>> = RefCell::new(None);
}

/// Interrupts every task of one pool, for good.
pub(crate) struct StopSignal {
    pool: PoolRef,
    /// The `Release` store in `raise` pairs with the `Acquire` load in `is_raised`.
    raised: AtomicBool,
    callbacks: Mutex<Callbacks>,
}

impl StopSignal {
    pub(crate) fn new(pool: PoolRef) -> Arc<Self> {
        Arc::new(Self {
            pool,
            raised: AtomicBool::new(false),
            callbacks: Mutex::default(),
        })
    }

    /// Sets the flag. Runs no user code.
    pub(crate) fn raise(&self) {
        self.raised.store(true, Release);
    }

    /// Runs the callbacks, after `raise`.
    pub(crate) fn fire(&self, report: &dyn Report) {
        let callbacks = mem::take(&mut *self.callbacks.lock());
        callbacks.fire(report);
    }

    pub(crate) fn is_raised(&self) -> bool {
        self.raised.load(Acquire)
    }

    /// False if the signal is raised already.
    fn add(&self, callback: &Arc<Callback>) -> bool {
        let mut callbacks = self.callbacks.lock();
        callbacks.add(callback);
        !self.is_raised()
    }

    /// Runs `work` apart from any task that this thread is in, and subject to `signal` alone.
    pub(crate) fn govern<R>(signal: Option<&Arc<Self>>, work: impl FnOnce() -> R) -> R {
        struct Restore(Option<Arc<StopSignal>>);
        impl Drop for Restore {
            fn drop(&mut self) {
                _ = STOP.try_with(|stop| stop.replace(self.0.take()));
            }
        }
        let before = STOP.try_with(|stop| stop.replace(signal.cloned()));
        let _restore = Restore(before.ok().flatten());
        as_running(None, work)
    }
}

fn with_stop(look: impl FnOnce(&StopSignal) -> bool) -> bool {
    STOP.try_with(|stop| stop.borrow().as_deref().is_some_and(look))
        .unwrap_or(false)
}

/// Whether the calling task was cancelled or has timed out, or its pool stopped. False outside a task.
///
/// ```
/// let pool = corepool::ThreadPool::single().build()?;
/// let handle = pool.submit(|| {
///     while !corepool::is_interrupted() {
///         // One slice of a long job.
///     }
/// })?;
/// assert!(handle.cancel());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn is_interrupted() -> bool {
    with_running(|task| task.state().is_interrupted()) == Some(true)
        || with_stop(StopSignal::is_raised)
}

/// Sleeps, unless the calling task is interrupted first. Outside a task it is a plain sleep.
///
/// # Errors
///
/// If the task is interrupted before the time is up, or was already.
///
/// ```
/// use std::time::Duration;
///
/// let pool = corepool::ThreadPool::single().build()?;
/// let handle = pool.submit(|| corepool::sleep(Duration::MAX))?;
/// pool.shutdown_now();
/// assert!(handle.join()?.is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn sleep(duration: Duration) -> Result<(), Interrupted> {
    let clock = Clock::System;
    let mut guard = None;
    let interrupted = block_until(&clock, clock.after(duration), |waker| {
        guard.get_or_insert_with(|| wake_on_interrupt(waker));
        if is_interrupted() {
            Poll::Ready(Interrupted)
        } else {
            Poll::Pending
        }
    });
    interrupted.map_or(Ok(()), Err)
}

/// How long the calling task may still run before it is interrupted. `None` outside a task, and in
/// one that has neither a [time budget](crate::TaskBuilder::timeout) nor a
/// [`max_run_time`](crate::TaskBuilder::max_run_time).
///
/// Pass it on to whatever the task calls, such as a database's time-out for a statement. It is zero
/// once the time is up, and many such settings take zero to mean no limit.
///
/// ```
/// use std::time::Duration;
///
/// let pool = corepool::ThreadPool::single().build()?;
/// let budget = Duration::from_secs(60);
/// let left = pool.task().timeout(budget).submit(corepool::time_left)?.join()?;
/// assert!(left.is_some_and(|left| left <= budget));
/// assert_eq!(corepool::time_left(), None);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn time_left() -> Option<Duration> {
    let limit = with_running(Header::time_limit)??;
    Some(limit.since(Clock::System.now()))
}

/// Whether the present run of a series or of a retrying task has timed out.
pub(crate) fn has_overrun() -> bool {
    with_running(|task| task.state().has(Mark::Overran)) == Some(true)
}

/// Lets a time-out of the present attempt settle its task at once.
pub(crate) fn note_last_attempt() {
    with_running(|task| task.mark(Mark::LastAttempt));
}

/// Whether anything could interrupt the calling thread.
pub(super) fn is_in_task() -> bool {
    with_running(|_| ()).is_some() || with_stop(|_| true)
}

/// Whether the calling thread is a worker of this pool, and the pool has stopped.
pub(super) fn has_stopped(pool: &PoolRef) -> bool {
    with_stop(|stop| stop.pool.is(pool) && stop.is_raised())
}

/// `None` outside a task.
pub(super) fn wake_on_interrupt(waker: &Waker) -> Option<InterruptGuard> {
    is_in_task().then(|| {
        let waker = waker.clone();
        on_interrupt(|| waker.wake())
    })
}

/// Calls `callback` if the calling task is interrupted while the guard lives.
///
/// Use it to end a wait that cannot poll [`is_interrupted`]: shut a socket down, or kill a child
/// process. The callback runs at most once, on the thread that interrupts; if the task is
/// interrupted already, it runs here and now. Outside a task it never runs.
///
/// A time-out interrupts from one of the pool's callback threads. For a callback that blocks, use
/// [`on_interrupt_blocking`].
///
/// Dropping the guard waits for a callback that is running, so the callback must not wait for
/// the task.
///
/// ```
/// use std::sync::mpsc;
///
/// let pool = corepool::ThreadPool::single().build()?;
/// let handle = pool.submit(|| {
///     let (sender, receiver) = mpsc::channel();
///     let _guard = corepool::on_interrupt(move || sender.send("stop").unwrap());
///     receiver.recv().unwrap()
/// })?;
/// pool.shutdown_now();
/// assert_eq!(handle.join()?, "stop");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn on_interrupt(callback: impl FnOnce() + Send + 'static) -> InterruptGuard {
    let guard = InterruptGuard {
        callback: Callback::new(Box::new(callback)),
        thread: None,
    };
    let cancelled = with_running(|task| !task.edit_callbacks(|all| all.add(&guard.callback)));
    if cancelled == Some(true) || with_stop(|stop| !stop.add(&guard.callback)) {
        guard.callback.fire();
    }
    guard
}

/// As [`on_interrupt`], but the callback runs on a thread of its own, and so may block.
///
/// Use it to cancel a query, or for anything else that must not run on the thread that interrupts,
/// which may be an async runtime's. Dropping the guard waits for a callback that has been set off.
/// So once the guard is gone, the callback cannot hit the next use of a connection. If the system
/// refuses the thread, the callback runs on the thread that interrupts.
///
/// ```
/// use std::sync::mpsc;
///
/// let pool = corepool::ThreadPool::single().build()?;
/// let handle = pool.submit(|| {
///     let (cancel_query, query) = mpsc::sync_channel(0);
///     let _guard = corepool::on_interrupt_blocking(move || cancel_query.send("stop").unwrap());
///     query.recv().unwrap()
/// })?;
/// pool.shutdown_now();
/// assert_eq!(handle.join()?, "stop");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn on_interrupt_blocking(callback: impl FnOnce() + Send + 'static) -> InterruptGuard {
    let pool = STOP.try_with(|stop| stop.borrow().as_ref().map(|stop| stop.pool.clone()));
    let callback = Callback::new(Box::new(move || match pool.ok().flatten() {
        Some(pool) => _ = contain(&pool, callback),
        None => callback(),
    }));
    let thread = Arc::new(Mutex::new(None));
    let slot = Arc::clone(&thread);
    let mut guard = on_interrupt(move || {
        let (builder, own) = (thread::Builder::new(), Arc::clone(&callback));
        match builder.name("interrupt".into()).spawn(move || own.fire()) {
            Ok(thread) => *slot.lock() = Some(thread),
            Err(_) => callback.fire(),
        }
    });
    guard.thread = Some(thread);
    guard
}

/// Keeps a callback of [`on_interrupt`] or [`on_interrupt_blocking`] registered.
#[must_use = "the callback is removed when the guard is dropped"]
pub struct InterruptGuard {
    callback: Arc<Callback>,
    /// For a blocking callback: where its thread is left.
    thread: Option<Arc<Mutex<Option<JoinHandle<()>>>>>,
}

impl Drop for InterruptGuard {
    fn drop(&mut self) {
        self.callback.disarm();
        let thread = self.thread.take().and_then(|thread| thread.lock().take());
        let other = thread.filter(|thread| thread.thread().id() != thread::current().id());
        _ = other.map(JoinHandle::join);
    }
}

impl fmt::Debug for InterruptGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InterruptGuard").finish_non_exhaustive()
    }
}

/// The error of a [`sleep`] that an interrupt ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interrupted;

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the task was interrupted")
    }
}

impl Error for Interrupted {}
