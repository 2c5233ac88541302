//! Seeing, limiting and cancelling groups.

use super::executor::Executor;
use crate::engine;
use crate::group_limits::GroupLimits;
use crate::key::Key;
use crate::stats::GroupStats;

/// Groups.
impl Executor {
    /// The numbers of each named [group](crate::TaskBuilder::group) that has tasks, in order of name.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::single().build()?;
    /// pool.pause();
    /// pool.task().group("acme").execute(|| ())?;
    /// assert_eq!((pool.groups()[0].name.to_string(), pool.groups()[0].queued), ("acme".into(), 1));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn groups(&self) -> Vec<GroupStats> {
        engine::groups(&self.shared)
    }

    /// Gives a [group](crate::TaskBuilder::group) its own limits, in place of any that it had. They
    /// apply at once, to its queued tasks too, and stay while it has no task.
    ///
    /// [`GroupLimits::new`] takes the limits away, and frees their memory.
    ///
    /// ```
    /// use corepool::{GroupLimits, ThreadPool};
    /// use std::time::Duration;
    ///
    /// let pool = ThreadPool::fixed(8).build()?;
    /// pool.set_group("sms", GroupLimits::new().rate(20, Duration::from_secs(1)));
    /// pool.task().group("sms").execute(|| println!("one of 20 in this second"))?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn set_group(&self, group: impl Into<Key>, limits: GroupLimits) {
        engine::set_group(&self.shared, group.into(), limits);
    }

    /// [Cancels](crate::TaskHandle::cancel) every task that a group has now, its timers and its tasks
    /// that wait for room too. Says how many it cancelled or interrupted.
    ///
    /// The group keeps its limits, and may be given new tasks.
    ///
    /// ```
    /// use corepool::{TaskError, ThreadPool};
    ///
    /// let pool = ThreadPool::single().build()?;
    /// pool.pause();
    /// let export = pool.task().group("acme").submit(|| 42)?;
    /// assert_eq!(pool.cancel_group("acme"), 1);
    /// assert!(matches!(export.join(), Err(TaskError::Cancelled)));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn cancel_group(&self, group: impl Into<Key>) -> usize {
        engine::cancel_group(&self.shared, &group.into())
    }
}
