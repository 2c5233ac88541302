//! The handle through which work is submitted.

use std::borrow::Cow;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::{fmt, io};

use super::destination::Destination;
use super::rejected::Rejected;
use super::run::{Patience, Run};
use super::submit::{execute, submit};
use super::task_builder::TaskBuilder;
use crate::engine::{self, Shared, WhenFull};
use crate::settings::Settings;
use crate::state::State;
use crate::stats::Stats;
use crate::task::{Kind, Meta, TaskHandle};

/// Every way to submit to a pool and to look at it. A [`ThreadPool`](crate::ThreadPool) derefs to
/// one.
///
/// It is cheap to clone, and does not keep the pool running: once the `ThreadPool` is dropped, it
/// rejects every task.
///
/// ```
/// let pool = corepool::ThreadPool::fixed(2).build()?;
/// let executor = pool.executor();
/// std::thread::spawn(move || executor.execute(|| println!("hello"))).join().unwrap()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Executor {
    pub(crate) shared: Arc<Shared>,
}

impl Executor {
    /// Runs a task whose result nobody needs.
    ///
    /// If the pool is full, its [`Policy`](crate::Policy) decides.
    ///
    /// # Errors
    ///
    /// If the pool is shut down, if it is full and its policy is `Abort`, or if it needs a thread
    /// and cannot start one. The error holds the closure.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::fixed(2).build()?;
    /// pool.execute(|| println!("on {:?}", std::thread::current().name()))?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    #[track_caller]
    pub fn execute<F: FnOnce() + Send + 'static>(&self, task: F) -> Result<(), Rejected<F>> {
        execute(&self.shared, task, Meta::of(Kind::Plain), WhenFull::Policy)
    }

    /// As [`execute`](Self::execute), with a handle to the result.
    ///
    /// # Errors
    ///
    /// If the pool is shut down, if it is full and its policy is `Abort`, or if it needs a thread
    /// and cannot start one. The error holds the closure.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::fixed(2).build()?;
    /// let handle = pool.submit(|| 6 * 7)?;
    /// assert_eq!(handle.join()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    #[track_caller]
    pub fn submit<F, T>(&self, task: F) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let shared = &*self.shared;
        submit(shared, task, Meta::of(Kind::Plain), |task| {
            engine::admit(shared, task, WhenFull::Policy)
        })
    }

    /// Begins a task with options: a priority, a label, a deadline, a time limit, a key or a group.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::fixed(2).build()?;
    /// let handle = pool.task().label("answer").priority(3).submit(|| 42)?;
    /// assert_eq!(handle.join()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn task(&self) -> TaskBuilder<'_> {
        TaskBuilder::new(self.destination())
    }

    #[inline]
    fn destination(&self) -> Destination<'_> {
        Destination::new(Cow::Borrowed(&self.shared), None)
    }

    /// Waits for room, runs the task, and gives its result, on any async runtime.
    ///
    /// Whatever the policy, it neither blocks the polling thread nor runs the task on it. Nothing
    /// is submitted until the future is polled, and dropping it cancels a task that has not
    /// started. Once queued it is an ordinary task, which `DiscardOldest` may evict.
    ///
    /// # Errors
    ///
    /// If the pool refuses the task, or the task gives no result. See [`RunError`](crate::RunError).
    ///
    /// # Cancel safety
    ///
    /// A task that has started runs to its end even if the future is dropped, and its result is lost.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// let pool = corepool::ThreadPool::fixed(2).build()?;
    /// let exists = pool.run(|| std::path::Path::new(".").exists()).await?;
    /// assert!(exists);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    #[inline]
    #[track_caller]
    pub fn run<F, T>(&self, task: F) -> Run<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        Run::new(
            self.destination(),
            task,
            Meta::of(Kind::Plain),
            Patience::Wait,
        )
    }

    /// As [`run`](Self::run), but a full pool refuses at once.
    ///
    /// # Errors
    ///
    /// If the pool is full or refuses the task for another reason, or the task gives no result.
    ///
    /// ```
    /// use corepool::{Queue, RejectReason, RunError, ThreadPool};
    ///
    /// # futures::executor::block_on(async {
    /// let pool = ThreadPool::single().queue(Queue::Handoff).build()?;
    /// let _holds_the_worker = pool.try_reserve()?;
    /// let refused = pool.try_run(|| 42).await;
    /// assert!(matches!(refused, Err(RunError::Rejected(RejectReason::Full))));
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    #[inline]
    #[track_caller]
    pub fn try_run<F, T>(&self, task: F) -> Run<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        Run::new(
            self.destination(),
            task,
            Meta::of(Kind::Plain),
            Patience::Refuse,
        )
    }

    /// The pool's numbers. Takes its locks for a moment.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::fixed(2).build()?;
    /// assert_eq!(pool.stats().threads, 0);
    /// # Ok::<(), corepool::SettingsError>(())
    /// ```
    pub fn stats(&self) -> Stats {
        engine::stats(&self.shared)
    }

    /// Why the system or the thread factory last refused a thread, if either ever has.
    ///
    /// It is a copy, with the system's error number if there was one, and else the kind and the text.
    pub fn thread_error(&self) -> Option<io::Error> {
        self.shared.thread_error()
    }

    /// Where the pool is in its life.
    ///
    /// ```
    /// let executor = corepool::ThreadPool::single().build()?.executor();
    /// assert_eq!(executor.state(), corepool::State::Terminated);
    /// # Ok::<(), corepool::SettingsError>(())
    /// ```
    pub fn state(&self) -> State {
        engine::state(&self.shared)
    }

    /// The settings in force.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::builder().core_threads(3).build()?;
    /// assert_eq!(pool.settings().max_threads, 3);
    /// # Ok::<(), corepool::SettingsError>(())
    /// ```
    pub fn settings(&self) -> Settings {
        engine::settings(&self.shared)
    }

    /// The pool's name, or `pool-N` if it was given none.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::single().name("db").build()?;
    /// assert_eq!(pool.name(), "db");
    /// # Ok::<(), corepool::SettingsError>(())
    /// ```
    pub fn name(&self) -> &str {
        self.shared.name()
    }
}

// No user code runs while the pool's state is half changed.
impl UnwindSafe for Executor {}
impl RefUnwindSafe for Executor {}

impl fmt::Debug for Executor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Executor")
            .field("name", &self.name())
            .field("state", &self.state())
            .finish_non_exhaustive()
    }
}
