//! Starting a task from any thread, with no wait and no error to handle at the call.

use super::executor::Executor;
use super::permit::Permit;
use super::submit::new_task;
use super::task_builder::TaskBuilder;
use crate::engine::{self, Shared, Submitted, WhenFull};
use crate::task::{Kind, Meta, TaskHandle};

#[inline]
#[track_caller]
fn spawn<F, T>(shared: &Shared, task: F, meta: &Meta, when_full: WhenFull) -> TaskHandle<T>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    let (task, handle) = new_task(shared, task, meta, Submitted::Now);
    // A refusal settles the handle.
    _ = engine::send(shared, task, when_full);
    handle
}

impl Executor {
    /// Starts a task, as tokio's `spawn_blocking` does. It runs even if its handle is dropped.
    ///
    /// This never blocks, and never runs the task on the calling thread. If the pool is full, the
    /// task waits in line for room, whatever the policy. Nothing bounds that line but its callers,
    /// so to shed load use [`try_run`](Self::try_run), or spawn through a [`Permit`].
    ///
    /// If the pool refuses the task, as it does after a shutdown, the handle gives
    /// [`TaskError::Rejected`](crate::TaskError::Rejected). Once queued it is an ordinary task, which
    /// `DiscardOldest` may evict.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// let pool = corepool::ThreadPool::fixed(2).build()?;
    /// pool.spawn(|| println!("nobody waits for this"));
    /// assert_eq!(pool.spawn(|| 6 * 7).await?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    #[inline]
    #[track_caller]
    pub fn spawn<F, T>(&self, task: F) -> TaskHandle<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        spawn(&self.shared, task, Meta::of(Kind::Plain), WhenFull::Line)
    }
}

impl TaskBuilder<'_> {
    /// As [`Executor::spawn`], with these options.
    #[track_caller]
    pub fn spawn<F, T>(self, task: F) -> TaskHandle<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let (mut destination, meta) = self.into_parts();
        let when_full = destination.when_full(WhenFull::Line);
        spawn(&destination.shared, task, &meta, when_full)
    }
}

impl Permit {
    /// As [`Executor::spawn`], into this room.
    #[track_caller]
    pub fn spawn<F, T>(self, task: F) -> TaskHandle<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.task().spawn(task)
    }
}
