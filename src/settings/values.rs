//! The settings themselves, and their defaults.

use std::time::Duration;

use crate::sync::available_cpus;

/// Where tasks wait for a worker. A capacity of `usize::MAX` means no limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Queue {
    /// First in, first out, with at most this many tasks waiting. Memory follows the tasks held,
    /// not the capacity.
    Bounded(usize),
    /// First in, first out, with no limit.
    Unbounded,
    /// No queue: a task is accepted only if a worker is free or a thread can start.
    Handoff,
    /// Higher priority first and ties in order, with at most this many tasks waiting.
    Priority(usize),
}

impl Queue {
    /// How many tasks may wait: 0 for a hand-off, `usize::MAX` for no limit.
    ///
    /// ```
    /// assert_eq!(corepool::Queue::Handoff.capacity(), 0);
    /// ```
    #[inline]
    pub const fn capacity(self) -> usize {
        match self {
            Self::Bounded(capacity) | Self::Priority(capacity) => capacity,
            Self::Unbounded => usize::MAX,
            Self::Handoff => 0,
        }
    }
}

/// What `execute` and `submit` do when the queue is full and no thread can start.
///
/// After a shutdown, every policy returns an error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Policy {
    /// Return the task in an error.
    #[default]
    Abort,
    /// Run the task on the submitting thread, without the hooks. If it may not start now, because of
    /// its key, its group or a pause, or if it is a retrying task, wait for room as `Block` does.
    CallerRuns,
    /// Drop the task and return `Ok`. Its handle says that it was discarded.
    Discard,
    /// Drop the oldest queued task and admit the new one. With nothing to evict, drop the new one.
    /// A priority queue drops the newest of its least urgent tasks, the new one included.
    ///
    /// The tasks of timers, batches and scopes are never evicted; it looks past at most 256 of them.
    /// Only a task of the newcomer's own [group](crate::TaskBuilder::group) is.
    DiscardOldest,
    /// Wait for room, in order of arrival.
    Block,
}

/// When a pool that has its core threads starts more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Growth {
    /// Only when the queue is full, as in the JDK.
    #[default]
    QueueFirst,
    /// Whenever no worker is free. Tasks queue only once the pool is at its max.
    ThreadsFirst,
    /// As `ThreadsFirst`, up to a limit between core and max that the pool finds by itself: the
    /// fewest threads that give about the most throughput. [`Stats::limit`](crate::Stats::limit)
    /// shows it.
    Adaptive,
}

/// What dropping a [`ThreadPool`](crate::ThreadPool) does. Each shuts it down.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OnDrop {
    /// Finish the accepted work, as a drain with no time limit does, and wait for the threads to end.
    #[default]
    Wait,
    /// Return at once. The accepted work is finished in the background, while the process lives.
    Detach,
    /// Drop what is queued, interrupt what runs, and wait for the threads to end.
    Stop,
}

/// Which timers go on after [`shutdown`](crate::ThreadPool::shutdown). The others are cancelled.
///
/// A one-shot task that is already due always runs. Dropping the pool keeps nothing else.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum KeepTimers {
    /// None.
    None,
    /// Those that run once, as in the JDK.
    #[default]
    OneShot,
    /// Those that repeat. The pool terminates only when they have all ended.
    Repeating,
    /// Both kinds.
    All,
}

/// The values that define a pool.
///
/// They can change while it runs, but for the names and the kind of queue. `Bounded` and
/// `Unbounded` are one kind.
///
/// ```
/// let mut settings = corepool::Settings::default();
/// settings.core_threads = 4;
/// settings.max_threads = 2;
/// assert_eq!(settings.validate().unwrap_err().setting(), "core_threads");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// Names the pool in metrics and logs, and its threads: `db` gives `db-1`, `db-2` and so on.
    /// Without one, the pool is `pool-N` and its threads are `pool-N-thread-M`.
    pub name: Option<String>,
    /// Overrides the threads' names: each is this text, verbatim, and a number.
    pub thread_name_prefix: Option<String>,
    /// Below this many threads, every task starts a new one. Default: the available parallelism.
    pub core_threads: usize,
    /// No thread starts past this many; `usize::MAX` means no limit. Default: `core_threads`.
    pub max_threads: usize,
    /// Default: `Bounded(65_536)`.
    pub queue: Queue,
    /// How long a thread above the core count stays idle before it ends. Default: 60 s.
    pub keep_alive: Duration,
    /// Whether `keep_alive` applies to core threads too. Default: false.
    pub allow_core_timeout: bool,
    /// Default: `Abort`.
    pub when_full: Policy,
    /// Default: `QueueFirst`. The builder, a file and [`resize`](crate::ThreadPool::resize) make it
    /// `ThreadsFirst` when they put max above core, unless a queue or a growth was chosen.
    pub growth: Growth,
    /// A task that has waited longer than this never starts. Default: no limit.
    pub max_queue_wait: Option<Duration>,
    /// A task that has run longer than this is interrupted. A change applies to the tasks that start
    /// after it. Default: no limit.
    pub max_run_time: Option<Duration>,
    /// How many tasks of one named [group](crate::TaskBuilder::group) may run at once. Default: no
    /// limit.
    pub max_running_per_group: Option<usize>,
    /// How many tasks of one [key](crate::TaskBuilder::key) may wait to start. Past that, the pool is
    /// full for that key. Default: no limit.
    pub max_queued_per_key: Option<usize>,
    pub(crate) growth_source: GrowthSource,
}

/// Where the growth comes from. The values alone cannot tell a default from the same value chosen.
#[derive(Clone, Copy, Debug, Eq)]
pub(crate) enum GrowthSource {
    /// Nobody has chosen a queue or a growth, so it follows the thread counts.
    Default,
    Chosen,
}

/// Settings are compared by their values, however they came by them.
impl PartialEq for GrowthSource {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Settings {
    pub(crate) const DEFAULT_CAPACITY: usize = 65_536;

    /// Core and max, where the default of one that is missing depends on the other.
    pub(crate) fn thread_counts(core: Option<usize>, max: Option<usize>) -> (usize, usize) {
        let core = core.unwrap_or_else(|| available_cpus().min(max.unwrap_or(usize::MAX)));
        (core, max.unwrap_or(core.max(1)))
    }

    /// Whether max allows more threads than any pool with this core would start.
    pub(super) fn can_grow(&self) -> bool {
        self.max_threads > self.core_threads.max(1)
    }

    /// Sets core and max. If that lets the pool grow, and nobody has said how, threads come first:
    /// the default queue is so long that waiting for it to fill would keep the pool at core.
    pub(crate) fn set_threads(&mut self, core: usize, max: usize) {
        // The fields are public, so a choice may also show only in them.
        let is_open = matches!(self.growth_source, GrowthSource::Default)
            && self.queue == Queue::Bounded(Self::DEFAULT_CAPACITY)
            && self.growth == Growth::default()
            && !self.can_grow();
        (self.core_threads, self.max_threads) = (core, max);
        if is_open && self.can_grow() {
            (self.growth, self.growth_source) = (Growth::ThreadsFirst, GrowthSource::Chosen);
        }
    }
}

impl Default for Settings {
    fn default() -> Self {
        let (core_threads, max_threads) = Self::thread_counts(None, None);
        Self {
            name: None,
            thread_name_prefix: None,
            core_threads,
            max_threads,
            queue: Queue::Bounded(Self::DEFAULT_CAPACITY),
            keep_alive: Duration::from_secs(60),
            allow_core_timeout: false,
            when_full: Policy::default(),
            growth: Growth::default(),
            max_queue_wait: None,
            max_run_time: None,
            max_running_per_group: None,
            max_queued_per_key: None,
            growth_source: GrowthSource::Default,
        }
    }
}
