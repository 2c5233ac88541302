//! Building a pool.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use super::thread_pool::ThreadPool;
use crate::engine::{self, Decorator, Options, RefusedTask, RunningTask, TaskInfo};
use crate::settings::{
    Growth, GrowthSource, KeepTimers, OnDrop, Policy, Queue, Settings, SettingsError,
};
use crate::sync::thread;
use crate::task::{Panic, TaskRun, Wrapper};

/// Sets a pool up. See [`ThreadPool::builder`], and [`Settings`] for the defaults.
///
/// ```
/// use corepool::{Growth, Policy, Queue, ThreadPool};
/// use std::time::Duration;
///
/// let pool = ThreadPool::builder()
///     .name("db")
///     .core_threads(4)
///     .max_threads(16)
///     .queue(Queue::Bounded(1000))
///     .when_full(Policy::CallerRuns)
///     .growth(Growth::ThreadsFirst)
///     .keep_alive(Duration::from_secs(30))
///     .allow_core_timeout(true)
///     .max_queue_wait(Duration::from_secs(2))
///     .build()?;
/// # Ok::<(), corepool::SettingsError>(())
/// ```
#[derive(Clone, Default)]
#[must_use = "no pool exists until `build` is called"]
pub struct Builder {
    /// All but the thread counts, whose defaults depend on each other.
    settings: Settings,
    core_threads: Option<usize>,
    max_threads: Option<usize>,
    pub(crate) options: Options,
}

/// The [`Settings`].
impl Builder {
    /// Builds the pool. No thread starts until there is work.
    ///
    /// # Errors
    ///
    /// If the settings are not [valid](Settings::validate).
    ///
    /// ```
    /// let error = corepool::ThreadPool::builder().core_threads(8).max_threads(4).build();
    /// assert_eq!(
    ///     error.unwrap_err().to_string(),
    ///     "core_threads is 8, but must be at most max_threads (4)"
    /// );
    /// ```
    pub fn build(self) -> Result<ThreadPool, SettingsError> {
        let settings = self.resolved_settings();
        settings.validate()?;
        let on_drop = self.options.on_drop;
        Ok(ThreadPool::new(
            engine::build(settings, self.options),
            on_drop,
        ))
    }

    fn resolved_settings(&self) -> Settings {
        let (core, max) = Settings::thread_counts(self.core_threads, self.max_threads);
        let mut settings = self.settings.clone();
        settings.set_threads(core, max);
        settings
    }

    /// Replaces all the settings. Hooks, the handler and the other options stay.
    ///
    /// ```
    /// let mut settings = corepool::Settings::default();
    /// settings.name = Some("db".into());
    /// let pool = corepool::ThreadPool::builder().settings(settings.clone()).build()?;
    /// assert_eq!(pool.settings(), settings);
    /// # Ok::<(), corepool::SettingsError>(())
    /// ```
    pub fn settings(mut self, settings: Settings) -> Self {
        self.core_threads = Some(settings.core_threads);
        self.max_threads = Some(settings.max_threads);
        self.settings = settings;
        self
    }

    /// Names the pool, and its threads `name-1`, `name-2` and so on.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.settings.name = Some(name.into());
        self
    }

    /// Names each thread with this text, verbatim, and a number.
    pub fn thread_name_prefix(mut self, prefix: impl Into<String>) -> Self {
        self.settings.thread_name_prefix = Some(prefix.into());
        self
    }

    /// Below this many threads, every task starts a new one. Default: the available parallelism,
    /// or max if that is lower.
    pub fn core_threads(mut self, threads: usize) -> Self {
        self.core_threads = Some(threads);
        self
    }

    /// No thread starts past this many. Default: core, and at least 1.
    ///
    /// With max above core, a task that finds no free worker starts a thread. A pool that is given a
    /// [queue](Self::queue) fills that first, as in the JDK, unless its [growth](Self::growth) differs.
    pub fn max_threads(mut self, threads: usize) -> Self {
        self.max_threads = Some(threads);
        self
    }

    /// Where tasks wait. Default: `Bounded(65_536)`.
    pub fn queue(mut self, queue: Queue) -> Self {
        self.settings.queue = queue;
        self.settings.growth_source = GrowthSource::Chosen;
        self
    }

    /// What `execute` and `submit` do when there is no room. Default: `Abort`.
    pub fn when_full(mut self, policy: Policy) -> Self {
        self.settings.when_full = policy;
        self
    }

    /// When threads above core start. Default: `ThreadsFirst`, but `QueueFirst` for a pool that is
    /// given a [queue](Self::queue), as the presets are.
    pub fn growth(mut self, growth: Growth) -> Self {
        self.settings.growth = growth;
        self.settings.growth_source = GrowthSource::Chosen;
        self
    }

    /// How long a thread above core stays idle before it ends. Default: 60 s.
    pub fn keep_alive(mut self, keep_alive: Duration) -> Self {
        self.settings.keep_alive = keep_alive;
        self
    }

    /// Whether the keep-alive applies to core threads too. Default: false.
    pub fn allow_core_timeout(mut self, allow: bool) -> Self {
        self.settings.allow_core_timeout = allow;
        self
    }

    /// A task that has waited longer than this, for room and in the queue, never starts. Scheduled
    /// tasks are exempt. Default: no limit. See [`TaskBuilder::deadline`](crate::TaskBuilder::deadline).
    pub fn max_queue_wait(mut self, limit: Duration) -> Self {
        self.settings.max_queue_wait = Some(limit);
        self
    }

    /// A task that has run longer than this is interrupted. Default: no limit. See
    /// [`TaskBuilder::max_run_time`](crate::TaskBuilder::max_run_time).
    pub fn max_run_time(mut self, limit: Duration) -> Self {
        self.settings.max_run_time = Some(limit);
        self
    }

    /// How many tasks of one named [group](crate::TaskBuilder::group) may run at once. Default: no
    /// limit.
    pub fn max_running_per_group(mut self, limit: usize) -> Self {
        self.settings.max_running_per_group = Some(limit);
        self
    }

    /// How many tasks of one [key](crate::TaskBuilder::key) may wait to start. Past that, the pool is
    /// full for that key, so one stuck key cannot take all the room. Default: no limit.
    pub fn max_queued_per_key(mut self, limit: usize) -> Self {
        self.settings.max_queued_per_key = Some(limit);
        self
    }
}

/// Threads and waiting.
impl Builder {
    /// The workers' stack size in bytes. Default: that of [`std::thread`].
    ///
    /// The pool asks the system for up to twice as much. It stops nesting tasks when an eighth of
    /// the whole is left, so that the innermost task has room.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::single().stack_size(16 << 20).build()?;
    /// # Ok::<(), corepool::SettingsError>(())
    /// ```
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.options.stack_size = Some(bytes);
        self
    }

    /// Starts each worker's thread, given a builder with its name and stack size, and its body.
    ///
    /// The new thread must call the body. An error or a panic counts as a refused thread. The
    /// clock thread does not come from the factory.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::single()
    ///     .thread_factory(|thread, body| {
    ///         thread.spawn(|| {
    ///             // Set the thread's priority or affinity here.
    ///             body();
    ///         })
    ///     })
    ///     .build()?;
    /// assert_eq!(pool.submit(|| 42)?.join()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn thread_factory<F>(mut self, factory: F) -> Self
    where
        F: Fn(thread::Builder, Box<dyn FnOnce() + Send>) -> io::Result<thread::JoinHandle<()>>,
        F: Send + Sync + 'static,
    {
        self.options.factory = Some(Arc::new(factory));
        self
    }

    /// Whether a task that [joins](crate::TaskHandle::join) a queued task of this pool runs it, when no
    /// worker is free and none can start. Default: true.
    ///
    /// Turn it off if a task holds per-thread state, such as a borrowed connection, across a join. If
    /// every worker then waits, one join gives [`WouldDeadlock`](crate::TaskError::WouldDeadlock).
    /// Batches and scopes still run their own tasks.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::fixed(4).run_on_join(false).build()?;
    /// # Ok::<(), corepool::SettingsError>(())
    /// ```
    pub fn run_on_join(mut self, run: bool) -> Self {
        self.options.run_on_join = run;
        self
    }

    /// Whether threads may spin, and awaited calls ask to be polled again, for up to 100 µs before
    /// they sleep. Default: true, but never on one CPU. Such a thread keeps yielding its CPU to others,
    /// and stops spinning by itself while that costs more than it saves.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::fixed(4).spin(false).build()?;
    /// # Ok::<(), corepool::SettingsError>(())
    /// ```
    pub fn spin(mut self, spin: bool) -> Self {
        self.options.spin = spin;
        self
    }

    /// What dropping the pool does. Default: `Wait`.
    ///
    /// ```
    /// use corepool::{OnDrop, ThreadPool};
    ///
    /// let pool = ThreadPool::single().on_drop(OnDrop::Stop).build()?;
    /// pool.execute(|| _ = corepool::sleep(std::time::Duration::MAX))?;
    /// drop(pool); // Interrupts the sleep.
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn on_drop(mut self, on_drop: OnDrop) -> Self {
        self.options.on_drop = on_drop;
        self
    }

    /// Which timers go on after a shutdown. Default: those that run once.
    ///
    /// ```
    /// use corepool::{KeepTimers, ThreadPool};
    ///
    /// let pool = ThreadPool::single().keep_timers(KeepTimers::None).build()?;
    /// # Ok::<(), corepool::SettingsError>(())
    /// ```
    pub fn keep_timers(mut self, keep: KeepTimers) -> Self {
        self.options.keep_timers = keep;
        self
    }
}

/// Callbacks. None runs under a lock of the pool, and a panic in one is contained and counted.
/// Setting one again replaces it, but decorators add up.
impl Builder {
    /// Gets each task that `execute` or `submit` is about to return in an error, on the submitting
    /// thread. It may run the task, keep it, or leave it to the error.
    ///
    /// It comes after the [`Policy`]: under `Abort` it sees a full pool, and under every policy a
    /// shutdown or a refused thread.
    ///
    /// ```
    /// use corepool::{RejectReason, ThreadPool};
    /// use std::sync::mpsc;
    ///
    /// let (overflow, kept) = mpsc::channel();
    /// let pool = ThreadPool::single()
    ///     .rejection_handler(move |task| match task.reason() {
    ///         RejectReason::Full => task.run(),
    ///         RejectReason::ShutDown => overflow.send(task.into_job()).unwrap(),
    ///         _ => {}
    ///     })
    ///     .build()?;
    /// pool.shutdown();
    /// let handle = pool.submit(|| 42)?;
    /// kept.recv()?.run();
    /// assert_eq!(handle.join()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn rejection_handler(
        mut self,
        handler: impl Fn(RefusedTask<'_>) + Send + Sync + 'static,
    ) -> Self {
        self.options.handler = Some(Arc::new(handler));
        self
    }

    /// Runs on each worker before its first task.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::single().on_thread_start(|| println!("up")).build()?;
    /// # Ok::<(), corepool::SettingsError>(())
    /// ```
    pub fn on_thread_start(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.options.hooks.thread_start = Some(Arc::new(hook));
        self
    }

    /// Runs on each worker after its last task, when it no longer counts as one.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::single().on_thread_stop(|| println!("down")).build()?;
    /// # Ok::<(), corepool::SettingsError>(())
    /// ```
    pub fn on_thread_stop(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.options.hooks.thread_stop = Some(Arc::new(hook));
        self
    }

    /// Runs on the worker before each task. If it panics, the task still runs.
    ///
    /// A worker that [joins](crate::TaskHandle::join) a queued task runs it within its own, hooks and
    /// all. So the calls nest: before A, before B, after B, after A. A hook that sets a thread-local
    /// must put the earlier value back, and not just clear it.
    ///
    /// ```
    /// let builder = corepool::ThreadPool::single();
    /// let pool = builder.before_task(|task| println!("starting {:?}", task.label())).build()?;
    /// # Ok::<(), corepool::SettingsError>(())
    /// ```
    pub fn before_task(mut self, hook: impl Fn(&TaskInfo) + Send + Sync + 'static) -> Self {
        self.options.hooks.before_task = Some(Arc::new(hook));
        self
    }

    /// Runs on the worker after each task, with its panic, before its handle gets the result.
    /// The calls may nest: see [`before_task`](Self::before_task).
    ///
    /// ```
    /// let pool = corepool::ThreadPool::single()
    ///     .after_task(|task, panic| {
    ///         if let Some(panic) = panic {
    ///             eprintln!("{:?} panicked: {panic}", task.label());
    ///         }
    ///     })
    ///     .build()?;
    /// # Ok::<(), corepool::SettingsError>(())
    /// ```
    pub fn after_task(
        mut self,
        hook: impl Fn(&TaskInfo, Option<&Panic>) + Send + Sync + 'static,
    ) -> Self {
        self.options.hooks.after_task = Some(Arc::new(hook));
        self
    }

    /// Gets each task that is still running on a worker after `limit`, once. It runs on a callback
    /// thread, so it does so even if every worker is stuck.
    ///
    /// A task that runs within another's join counts as part of that one.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = corepool::ThreadPool::fixed(4)
    ///     .on_slow_task(Duration::from_secs(5), |task| {
    ///         eprintln!("{} is stuck in a task from {:?}", task.thread, task.location);
    ///     })
    ///     .build()?;
    /// # Ok::<(), corepool::SettingsError>(())
    /// ```
    pub fn on_slow_task(
        mut self,
        limit: Duration,
        report: impl Fn(&RunningTask) + Send + Sync + 'static,
    ) -> Self {
        self.options.hooks.slow_task = Some((limit, Arc::new(report)));
        self
    }

    /// Runs once, in the state `Tidying`: on the last thread out, or on the caller of the shutdown.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::single().on_terminated(|| println!("done")).build()?;
    /// # Ok::<(), corepool::SettingsError>(())
    /// ```
    pub fn on_terminated(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.options.hooks.terminated = Some(Arc::new(hook));
        self
    }

    /// Carries context into tasks. `capture` runs on the submitting thread, and the closure that it
    /// returns wraps the task's run. The decorator added first is outermost.
    ///
    /// ```
    /// use corepool::{TaskRun, ThreadPool};
    /// use std::cell::Cell;
    ///
    /// thread_local!(static REQUEST: Cell<u64> = const { Cell::new(0) });
    ///
    /// let pool = ThreadPool::single()
    ///     .decorator(|| {
    ///         let request = REQUEST.get();
    ///         move |task: TaskRun<'_>| {
    ///             let before = REQUEST.replace(request);
    ///             task.run();
    ///             REQUEST.set(before);
    ///         }
    ///     })
    ///     .build()?;
    /// REQUEST.set(7);
    /// assert_eq!(pool.submit(|| REQUEST.get())?.join()?, 7);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn decorator<W>(mut self, capture: impl Fn() -> W + Send + Sync + 'static) -> Self
    where
        W: FnMut(TaskRun<'_>) + Send + 'static,
    {
        self.options.hooks.decorators.push(Decorator {
            capture: Arc::new(move |arena, _, _| Some(Wrapper::wrapper(arena, capture()))),
            stand_in: || None,
        });
        self
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("settings", &self.resolved_settings())
            .finish_non_exhaustive()
    }
}
