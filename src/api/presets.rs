//! The ways to begin building a pool.

use std::time::Duration;

use super::builder::Builder;
use super::thread_pool::ThreadPool;
use crate::settings::Queue;

/// Building.
impl ThreadPool {
    /// A builder with the defaults of [`Settings`](crate::Settings).
    ///
    /// ```
    /// let pool = corepool::ThreadPool::builder().build()?;
    /// assert_eq!(pool.settings(), corepool::Settings::default());
    /// # Ok::<(), corepool::SettingsError>(())
    /// ```
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// The JDK's fixed pool: this many threads, and an unbounded queue.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::fixed(4).name("io").build()?;
    /// # Ok::<(), corepool::SettingsError>(())
    /// ```
    pub fn fixed(threads: usize) -> Builder {
        let builder = Self::builder().core_threads(threads).max_threads(threads);
        builder.keep_alive(Duration::ZERO).queue(Queue::Unbounded)
    }

    /// [`fixed(1)`](Self::fixed): tasks run one at a time, in order.
    ///
    /// A task that [joins](crate::TaskHandle::join) a later one runs it there and then, with the same
    /// thread-locals. It first runs what it has itself submitted before that one, but not the tasks of
    /// others. With [`run_on_join(false)`](Builder::run_on_join), such a join gives an error instead.
    ///
    /// ```
    /// let log_writer = corepool::ThreadPool::single().build()?;
    /// # Ok::<(), corepool::SettingsError>(())
    /// ```
    pub fn single() -> Builder {
        Self::fixed(1)
    }

    /// The JDK's cached pool: no queue, a new thread whenever none is free, and each ends after
    /// 60 idle seconds.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::cached().max_threads(512).build()?;
    /// # Ok::<(), corepool::SettingsError>(())
    /// ```
    pub fn cached() -> Builder {
        let builder = Self::builder().core_threads(0).max_threads(usize::MAX);
        builder.queue(Queue::Handoff)
    }
}
