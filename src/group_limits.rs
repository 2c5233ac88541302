//! One group's own limits.

use std::time::Duration;

/// The share and the limits of one [group](crate::TaskBuilder::group), for
/// [`set_group`](crate::Executor::set_group).
///
/// ```
/// use corepool::{GroupLimits, ThreadPool};
/// use std::time::Duration;
///
/// let pool = ThreadPool::fixed(8).build()?;
/// pool.set_group("sms", GroupLimits::new().max_running(2).rate(20, Duration::from_secs(1)));
/// pool.set_group("paying", GroupLimits::new().weight(3));
/// pool.set_group("sms", GroupLimits::new()); // Takes its limits away.
/// # Ok::<(), corepool::SettingsError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct GroupLimits {
    weight: u32,
    max_running: Option<usize>,
    rate: Option<(u32, Duration)>,
}

impl GroupLimits {
    /// What every group begins with: a weight of 1, and no limit of its own.
    pub const fn new() -> Self {
        Self {
            weight: 1,
            max_running: None,
            rate: None,
        }
    }

    /// Groups that have work share the workers' time in proportion to their weights.
    ///
    /// # Panics
    ///
    /// If `weight` is 0.
    #[track_caller]
    pub const fn weight(mut self, weight: u32) -> Self {
        assert!(weight > 0, "a group's weight must be at least 1");
        self.weight = weight;
        self
    }

    /// How many of the group's tasks may run at once. For this group, it takes the place of the
    /// pool's [`max_running_per_group`](crate::Builder::max_running_per_group).
    ///
    /// # Panics
    ///
    /// If `limit` is 0.
    #[track_caller]
    pub const fn max_running(mut self, limit: usize) -> Self {
        assert!(limit > 0, "a group's max_running must be at least 1");
        self.max_running = Some(limit);
        self
    }

    /// At most `starts` of the group's tasks start in any `period`. Each attempt is a start.
    ///
    /// A task that waits for the rate holds no worker, and takes a place in the queue.
    ///
    /// # Panics
    ///
    /// If `starts` or `period` is zero.
    #[track_caller]
    pub const fn rate(mut self, starts: u32, period: Duration) -> Self {
        assert!(starts > 0, "a group's rate must allow at least 1 start");
        assert!(!period.is_zero(), "a rate's period must be above zero");
        self.rate = Some((starts, period));
        self
    }

    /// The [weight](Self::weight).
    pub const fn get_weight(&self) -> u32 {
        self.weight
    }

    /// The [limit on running tasks](Self::max_running), if the group has its own.
    pub const fn get_max_running(&self) -> Option<usize> {
        self.max_running
    }

    /// The starts and the period of the [rate](Self::rate), if the group has one.
    pub const fn get_rate(&self) -> Option<(u32, Duration)> {
        self.rate
    }
}

impl Default for GroupLimits {
    fn default() -> Self {
        Self::new()
    }
}
