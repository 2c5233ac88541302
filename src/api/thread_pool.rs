//! The pool's owner: it changes the pool, and ends it.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use super::ending::{self, ShutdownReport, Terminated};
use super::executor::Executor;
use crate::engine::{self, RefusedTask, Shared};
use crate::settings::{KeepTimers, OnDrop, Settings, SettingsError};
use crate::sync::thread;
use crate::task::Job;

/// A pool of threads for blocking work. It derefs to an [`Executor`], which has the ways to submit.
///
/// There is one for each pool, so it is not `Clone`: `pool.clone()` gives an [`Executor`], as
/// [`executor`](Self::executor) does.
///
/// Dropping it is a [drain](Self::drain_blocking) with no time limit: the pool finishes the work that
/// it has accepted, and joins every thread. Series end, and timers that are not yet due are cancelled.
/// On one of the pool's own threads, the drop does not wait.
/// [`Builder::on_drop`](crate::Builder::on_drop) chooses another way.
///
/// ```
/// use corepool::{Policy, Queue, ThreadPool};
///
/// let pool = ThreadPool::builder()
///     .name("db")
///     .core_threads(4)
///     .max_threads(16)
///     .queue(Queue::Bounded(1000))
///     .when_full(Policy::Block)
///     .build()?;
/// assert_eq!(pool.submit(|| 6 * 7)?.join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct ThreadPool {
    executor: Executor,
    on_drop: OnDrop,
}

impl ThreadPool {
    pub(super) fn new(shared: Arc<Shared>, on_drop: OnDrop) -> Self {
        Self {
            executor: Executor { shared },
            on_drop,
        }
    }

    /// A handle that submits to this pool, and does not keep it running.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::single().build()?;
    /// let executor = pool.executor();
    /// drop(pool);
    /// assert!(executor.execute(|| ()).is_err());
    /// # Ok::<(), corepool::SettingsError>(())
    /// ```
    pub fn executor(&self) -> Executor {
        self.executor.clone()
    }
}

/// Changing a live pool.
impl ThreadPool {
    /// Starts all the core threads now, and says how many that was: 0 after a shutdown.
    ///
    /// # Errors
    ///
    /// If the system or the thread factory refuses a thread. Those already started stay.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::fixed(3).build()?;
    /// assert_eq!(pool.prestart_core_threads()?, 3);
    /// assert_eq!(pool.prestart_core_threads()?, 0);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn prestart_core_threads(&self) -> io::Result<usize> {
        engine::prestart(&self.shared, usize::MAX)
    }

    /// Starts one core thread. False if they all run already, or after a shutdown.
    ///
    /// # Errors
    ///
    /// If the system or the thread factory refuses it.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::single().build()?;
    /// assert!(pool.prestart_core_thread()?);
    /// assert!(!pool.prestart_core_thread()?);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn prestart_core_thread(&self) -> io::Result<bool> {
        Ok(engine::prestart(&self.shared, 1)? == 1)
    }

    /// Sets core and max in one step.
    ///
    /// Workers above a lowered max end after their current task, and those above a lowered core
    /// after the keep-alive. No task is dropped or interrupted. With max above core, a pool for which
    /// no queue or growth was chosen grows threads first, as if it had been built with these sizes.
    ///
    /// # Errors
    ///
    /// If max is 0 or below core. Nothing has changed then.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::fixed(2).build()?;
    /// pool.resize(8, 32)?;
    /// assert!(pool.resize(8, 4).is_err());
    /// # Ok::<(), corepool::SettingsError>(())
    /// ```
    pub fn resize(&self, core_threads: usize, max_threads: usize) -> Result<(), SettingsError> {
        self.reconfigure(|settings| settings.set_threads(core_threads, max_threads))
    }

    /// Changes any settings in one step, all or nothing. The names and the kind of queue are fixed,
    /// though `Bounded` and `Unbounded` count as one kind.
    ///
    /// `edit` runs on a copy with no lock held, and runs again if another change came between. Other
    /// changes then wait up to 100 ms for it, so an edit that is quicker than that cannot starve.
    ///
    /// # Errors
    ///
    /// If the new settings are not [valid](Settings::validate), or change what is fixed.
    ///
    /// ```
    /// use corepool::{Policy, Queue, ThreadPool};
    ///
    /// let pool = ThreadPool::builder().build()?;
    /// pool.reconfigure(|settings| {
    ///     settings.queue = Queue::Bounded(100);
    ///     settings.when_full = Policy::Block;
    /// })?;
    /// # Ok::<(), corepool::SettingsError>(())
    /// ```
    pub fn reconfigure(&self, mut edit: impl FnMut(&mut Settings)) -> Result<(), SettingsError> {
        engine::reconfigure(&self.shared, &mut edit)
    }

    /// Starts no further task until [`resume`](Self::resume), but those that a running task joins.
    ///
    /// Running tasks go on: [`wait_idle`](Executor::wait_idle) waits for them. New tasks queue up to
    /// the capacity, and their deadlines run. Any shutdown ends the pause.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = corepool::ThreadPool::single().build()?;
    /// pool.pause();
    /// let handle = pool.submit(|| 42)?;
    /// assert!(pool.wait_idle(Duration::MAX) && !handle.is_finished());
    /// pool.resume();
    /// assert_eq!(handle.join()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn pause(&self) {
        engine::pause(&self.shared);
    }

    /// Ends a [`pause`](Self::pause), however often that was called.
    pub fn resume(&self) {
        engine::resume(&self.shared);
    }

    /// Replaces the [rejection handler](crate::Builder::rejection_handler).
    ///
    /// ```
    /// let pool = corepool::ThreadPool::single().build()?;
    /// pool.set_rejection_handler(|task| eprintln!("refused: {}", task.reason()));
    /// # Ok::<(), corepool::SettingsError>(())
    /// ```
    pub fn set_rejection_handler(&self, handler: impl Fn(RefusedTask<'_>) + Send + Sync + 'static) {
        self.shared.set_handler(Arc::new(handler));
    }

    /// Replaces the [thread factory](crate::Builder::thread_factory), for the workers still to start.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::single().build()?;
    /// pool.set_thread_factory(|thread, body| thread.stack_size(8 << 20).spawn(body));
    /// # Ok::<(), corepool::SettingsError>(())
    /// ```
    pub fn set_thread_factory<F>(&self, factory: F)
    where
        F: Fn(thread::Builder, Box<dyn FnOnce() + Send>) -> io::Result<thread::JoinHandle<()>>,
        F: Send + Sync + 'static,
    {
        self.shared.set_factory(Arc::new(factory));
    }

    /// Changes [which timers outlive a shutdown](crate::Builder::keep_timers), even after one.
    ///
    /// ```
    /// use corepool::{KeepTimers, ThreadPool};
    ///
    /// let pool = ThreadPool::single().build()?;
    /// pool.shutdown();
    /// pool.set_keep_timers(KeepTimers::None);
    /// # Ok::<(), corepool::SettingsError>(())
    /// ```
    pub fn set_keep_timers(&self, keep: KeepTimers) {
        engine::set_keep_timers(&self.shared, keep);
    }
}

/// Ending.
impl ThreadPool {
    /// Accepts no more tasks, and returns at once. Queued tasks still run.
    ///
    /// Permits are void, and those who wait for room get an error. By default a one-shot timer
    /// still runs when it is due, and the pool lives until then: see [`KeepTimers`].
    ///
    /// ```
    /// let pool = corepool::ThreadPool::single().build()?;
    /// let accepted = pool.submit(|| 42)?;
    /// pool.shutdown();
    /// assert!(pool.execute(|| ()).is_err());
    /// assert_eq!(accepted.join()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn shutdown(&self) {
        engine::shutdown(&self.shared);
    }

    /// Shuts down, [interrupts](crate::is_interrupted) the running tasks, and hands back the others
    /// in run order, timers last.
    ///
    /// A scope's tasks and repeating ones cannot be handed back, and are dropped as
    /// [`Stopped`](crate::TaskError::Stopped).
    ///
    /// ```
    /// let pool = corepool::ThreadPool::single().build()?;
    /// pool.execute(|| _ = corepool::sleep(std::time::Duration::MAX))?;
    /// pool.execute(|| println!("never started"))?;
    /// assert_eq!(pool.shutdown_now().len(), 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn shutdown_now(&self) -> Vec<Job> {
        engine::shutdown_now(&self.shared).0
    }

    /// The JDK's idiom: [`shutdown`](Self::shutdown), [`await_termination`](Self::await_termination)
    /// for `grace`, and then [`shutdown_now`](Self::shutdown_now). It is for code that is ported from
    /// Java. Prefer [`drain_blocking`](Self::drain_blocking), under which accepted tasks may submit.
    ///
    /// Interrupted tasks get one more second to end. If the pool has not terminated by then,
    /// dropping it no longer waits. On one of the pool's own threads, which cannot wait for it, this
    /// is a plain [`shutdown`](Self::shutdown). A distant timer that is [kept](KeepTimers) uses up
    /// the whole of `grace`.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = corepool::ThreadPool::single().build()?;
    /// pool.execute(|| _ = corepool::sleep(Duration::MAX))?;
    /// pool.execute(|| println!("never started"))?;
    /// let report = pool.shutdown_gracefully(Duration::from_millis(10));
    /// assert_eq!((report.interrupted, report.unstarted.len()), (1, 1));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn shutdown_gracefully(&self, grace: Duration) -> ShutdownReport {
        ending::shutdown_gracefully(&self.shared, grace)
    }

    /// Finishes the work that the pool has, for up to `grace`, and then stops it. This is the way to
    /// end a service's pool.
    ///
    /// Outsiders are refused at once, and their permits and their waits for room are void. The pool's
    /// own tasks may still submit, run batches and retry, and tasks that were spawned still run. Series
    /// end. Timers and attempts run if they are due within `grace`, and are not waited for otherwise.
    ///
    /// When the pool is idle it terminates. If `grace` runs out first, it [stops](Self::shutdown_now),
    /// and interrupted tasks get 250 ms more. The pool's drop does not wait for a task that is still
    /// stuck then. [`ShutdownReport::is_complete`] says whether all was done.
    ///
    /// One of the pool's own tasks cannot wait for this. There the drain goes on in the background,
    /// and the report is empty.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = corepool::ThreadPool::single().build()?;
    /// let executor = pool.executor();
    /// let parent = pool.submit(move || executor.map(1..=3, |n| n).sum::<Result<u32, _>>())?;
    /// assert!(pool.drain_blocking(Duration::from_secs(30)).is_complete());
    /// assert_eq!(parent.join()??, 6);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn drain_blocking(&self, grace: Duration) -> ShutdownReport {
        ending::drain_blocking(&self.shared, grace)
    }

    /// As [`drain_blocking`](Self::drain_blocking), on any async runtime. The drain begins with this
    /// call, and not when the future is first polled.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped the drain goes on, and the tasks that it hands back are dropped as
    /// [`Stopped`](crate::TaskError::Stopped).
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// let pool = corepool::ThreadPool::single().build()?;
    /// pool.execute(|| _ = corepool::sleep(std::time::Duration::MAX))?;
    /// let report = pool.drain(std::time::Duration::from_millis(10)).await;
    /// assert_eq!(report.interrupted, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    pub fn drain(
        &self,
        grace: Duration,
    ) -> impl Future<Output = ShutdownReport> + Send + Unpin + use<> {
        ending::drain(&self.shared, grace)
    }

    /// Blocks until the pool has terminated and its threads are joined. False if the time ran out,
    /// and at once on one of the pool's own threads. It does not begin a shutdown.
    ///
    /// The destructors of the threads' locals may overrun the time-out.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = corepool::ThreadPool::single().build()?;
    /// assert!(!pool.await_termination(Duration::ZERO));
    /// pool.shutdown();
    /// assert!(pool.await_termination(Duration::MAX));
    /// # Ok::<(), corepool::SettingsError>(())
    /// ```
    pub fn await_termination(&self, timeout: Duration) -> bool {
        engine::await_termination(&self.shared, timeout)
    }

    /// Resolves when the state is [`Terminated`](crate::State::Terminated). It joins no thread.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::single().build()?;
    /// pool.shutdown();
    /// futures::executor::block_on(pool.terminated());
    /// # Ok::<(), corepool::SettingsError>(())
    /// ```
    pub fn terminated(&self) -> Terminated {
        Terminated::new(&self.shared)
    }

    /// Drops the pool as [`OnDrop::Detach`] does: what is queued runs in the background.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::single().build()?;
    /// let handle = pool.submit(|| 42)?;
    /// pool.detach();
    /// assert_eq!(handle.join()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn detach(mut self) {
        self.on_drop = OnDrop::Detach;
    }
}

impl Deref for ThreadPool {
    type Target = Executor;

    #[inline]
    fn deref(&self) -> &Executor {
        &self.executor
    }
}

impl Drop for ThreadPool {
    fn drop(&mut self) {
        match self.on_drop {
            OnDrop::Stop => drop(self.shutdown_now()),
            OnDrop::Wait | OnDrop::Detach => engine::abandon(&self.shared),
        }
        if self.on_drop != OnDrop::Detach {
            engine::await_end(&self.shared);
        }
    }
}

impl fmt::Debug for ThreadPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadPool")
            .field("name", &self.name())
            .field("state", &self.state())
            .finish_non_exhaustive()
    }
}
