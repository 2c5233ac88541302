//! Waiting until a pool has nothing to do.

use std::future::{Future, poll_fn};
use std::task::Poll;
use std::time::Duration;

use super::executor::Executor;
use crate::engine::Watch;
use crate::ledger::Event;

/// A pool is idle when no task is queued, running, waiting for room or between two attempts, or, while
/// it is [paused](crate::ThreadPool::pause), when none is running. Permits, and timers that are not
/// yet due, do not count.
///
/// These calls never return early, and even a moment's idleness ends them. In one of the pool's own
/// tasks they give false at once, since the pool cannot be idle then.
impl Executor {
    /// Blocks until the pool is idle. False if the time ran out.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = corepool::ThreadPool::fixed(2).build()?;
    /// let executor = pool.executor();
    /// pool.execute(move || executor.execute(|| println!("child")).unwrap())?;
    /// assert!(pool.wait_idle(Duration::MAX));
    /// assert_eq!(pool.stats().completed, 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn wait_idle(&self, timeout: Duration) -> bool {
        let shared = &self.shared;
        !shared.is_own_task() && Watch::new(shared, Event::Idle).wait(shared.clock().after(timeout))
    }

    /// Resolves when the pool is idle, on any async runtime. It begins to watch when it is first polled.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future changes nothing.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::fixed(2).build()?;
    /// let handle = pool.submit(|| 42)?;
    /// assert!(futures::executor::block_on(pool.idle()) && handle.is_finished());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn idle(&self) -> impl Future<Output = bool> + Send + Unpin + use<> {
        let (shared, mut watch) = (self.shared.clone(), Watch::new(&self.shared, Event::Idle));
        poll_fn(move |cx| {
            if shared.is_own_task() {
                Poll::Ready(false)
            } else {
                watch.poll(cx).map(|()| true)
            }
        })
    }
}
