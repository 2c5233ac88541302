//! One task's options.

use std::borrow::Cow;
use std::fmt;
use std::panic::Location;
use std::time::{Duration, Instant};

use super::destination::Destination;
use super::rejected::Rejected;
use super::run::{Patience, Run};
use super::submit::{execute, submit};
use crate::engine::{self, WhenFull};
use crate::key::Key;
use crate::sync::Tick;
use crate::task::{Kind, Meta, PoolRef, TaskHandle};

/// A task's options, and then a way to submit it. See [`Executor::task`](crate::Executor::task).
///
/// With a timer, a batch or a scope, the options apply to each of its tasks.
#[must_use = "nothing is submitted until `execute`, `submit` or `run` is called"]
pub struct TaskBuilder<'a> {
    destination: Destination<'a>,
    meta: Meta,
    /// The end of `meta.max_queue_wait`, for a single task, whose wait counts from that call.
    waits_until: Tick,
}

impl<'a> TaskBuilder<'a> {
    #[inline]
    pub(super) fn new(destination: Destination<'a>) -> Self {
        let meta = Meta::new(Kind::Plain);
        Self {
            destination,
            meta,
            waits_until: Tick::NEVER,
        }
    }

    pub(crate) fn pool_ref(&self) -> PoolRef {
        self.destination.shared.pool_ref()
    }

    /// For one task.
    #[inline]
    pub(super) fn into_parts(mut self) -> (Destination<'a>, Meta) {
        self.fix_deadline();
        (self.destination, self.meta)
    }

    /// For one task whose options stay in place, since moving them stalls the CPU.
    #[inline(always)]
    fn fix_deadline(&mut self) {
        self.meta.deadline = self.meta.deadline.min(self.waits_until);
        self.meta.max_queue_wait = None;
        if let Some(limit) = self.meta.timeout.take() {
            let end = self.destination.shared.clock().after(limit);
            self.meta.finish_by = self.meta.finish_by.min(end);
        }
    }

    /// For a timer, or the tasks of a batch or a scope.
    #[track_caller]
    #[inline]
    pub(crate) fn into_template(self, kind: Kind) -> (Destination<'a>, Meta) {
        let location = Some(Location::caller());
        (
            self.destination,
            Meta {
                kind,
                location,
                ..self.meta
            },
        )
    }

    /// Higher runs first, on a [priority queue](crate::Queue::Priority). Other queues, and the line
    /// for room, ignore it. Default: 0.
    ///
    /// ```
    /// use corepool::{Queue, ThreadPool};
    ///
    /// let pool = ThreadPool::single().queue(Queue::Priority(100)).build()?;
    /// pool.task().priority(-1).execute(|| println!("when there is nothing better to do"))?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn priority(mut self, priority: i32) -> Self {
        self.meta.priority = priority;
        self
    }

    /// Names the task for the hooks, for timing, and as a [`Job`](crate::Job).
    ///
    /// ```
    /// let builder = corepool::ThreadPool::single();
    /// let pool = builder.before_task(|task| println!("{:?}", task.label())).build()?;
    /// pool.task().label(format!("user {}", 7)).execute(|| ())?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn label(mut self, label: impl Into<Cow<'static, str>>) -> Self {
        self.meta.label = Some(label.into());
        self
    }

    /// Gives the task one time budget, which covers its wait for room, the queue, every attempt and
    /// the pauses between them. This is the limit to use for a request.
    ///
    /// When the time is up, the handle gives [`Expired`](crate::TaskError::Expired) if the task never
    /// started. If it is running, it is [interrupted](crate::is_interrupted), and the handle gives
    /// [`TimedOut`](crate::TaskError::TimedOut). A retry that cannot start in time ends with its last
    /// `Err`. The task can ask for its [`time_left`](crate::time_left).
    ///
    /// Under overload, workers spend their time on tasks that can still finish. Once tasks wait a quarter
    /// of their budget before they start, the newest one with a budget goes first. That keeps to the
    /// order of keys and priorities, and to the groups' shares.
    ///
    /// The budget counts from the submission. For a timer it counts from when each run is due.
    ///
    /// ```
    /// use corepool::{TaskError, ThreadPool};
    /// use std::time::Duration;
    ///
    /// let pool = ThreadPool::single().build()?;
    /// let endless = || corepool::sleep(Duration::MAX);
    /// let handle = pool.task().timeout(Duration::from_millis(5)).submit(endless)?;
    /// assert!(matches!(handle.join(), Err(TaskError::TimedOut | TaskError::Expired)));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.meta.timeout = self.meta.timeout.into_iter().chain([limit]).min();
        self
    }

    /// As [`timeout`](Self::timeout), with a budget that ends at this moment. Use it to give several
    /// tasks one budget.
    ///
    /// ```
    /// use std::time::{Duration, Instant};
    ///
    /// let pool = corepool::ThreadPool::fixed(2).build()?;
    /// let end = Instant::now() + Duration::from_secs(60);
    /// let user = pool.task().finish_by(end).submit(|| "ann")?.join()?;
    /// let orders = pool.task().finish_by(end).submit(move || user.len())?.join()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn finish_by(mut self, end: Instant) -> Self {
        self.meta.finish_by = self.meta.finish_by.min(Tick::at(end));
        self
    }

    /// The task never starts after this moment; its handle gives
    /// [`Expired`](crate::TaskError::Expired). Of several limits, the pool's among them, the
    /// earliest holds.
    ///
    /// The handle settles and the task's room is free within a few milliseconds of the deadline, even
    /// while every worker is busy.
    ///
    /// ```
    /// use corepool::{TaskError, ThreadPool};
    ///
    /// let pool = ThreadPool::single().build()?;
    /// let late = pool.task().deadline(std::time::Instant::now()).submit(|| ())?;
    /// assert!(matches!(late.join(), Err(TaskError::Expired)));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn deadline(mut self, deadline: Instant) -> Self {
        self.meta.deadline = self.meta.deadline.min(Tick::at(deadline));
        self
    }

    /// A [deadline](Self::deadline) this long from now. The wait for room counts too. For a timer
    /// it counts from when that is due, and in a batch or a scope from each task's own submission.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = corepool::ThreadPool::single().build()?;
    /// pool.task().max_queue_wait(Duration::from_millis(200)).execute(|| ())?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn max_queue_wait(mut self, limit: Duration) -> Self {
        self.waits_until = self
            .waits_until
            .min(self.destination.shared.clock().after(limit));
        self.meta.max_queue_wait = Some(
            self.meta
                .max_queue_wait
                .map_or(limit, |other| other.min(limit)),
        );
        self
    }

    /// [Interrupts](crate::is_interrupted) the task when it has run this long. Its handle then gives
    /// [`TimedOut`](crate::TaskError::TimedOut) at once, though the task keeps its worker until it
    /// returns. Of several limits, the pool's among them, the shortest holds.
    ///
    /// ```
    /// use corepool::{TaskError, ThreadPool};
    /// use std::time::Duration;
    ///
    /// let pool = ThreadPool::single().build()?;
    /// let endless = || corepool::sleep(Duration::MAX);
    /// let handle = pool.task().max_run_time(Duration::from_millis(5)).submit(endless)?;
    /// assert!(matches!(handle.join(), Err(TaskError::TimedOut)));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn max_run_time(mut self, limit: Duration) -> Self {
        self.meta.max_run_time = Some(
            self.meta
                .max_run_time
                .map_or(limit, |other| other.min(limit)),
        );
        self
    }

    /// The tasks of one key run one at a time, in the order in which they were admitted, whatever
    /// their priorities. Those of other keys run beside them.
    ///
    /// A task that waits for its key holds no worker, but counts against the queue's capacity. The key
    /// is free when its task has really returned, which may be after a cancel has settled its handle.
    ///
    /// ```
    /// use std::sync::mpsc;
    ///
    /// let pool = corepool::ThreadPool::fixed(4).build()?;
    /// let (statement, lines) = mpsc::channel();
    /// for amount in [10, -3, 5] {
    ///     let statement = statement.clone();
    ///     pool.task().key("account 7").execute(move || statement.send(amount).unwrap())?;
    /// }
    /// assert_eq!(lines.iter().take(3).collect::<Vec<_>>(), [10, -3, 5]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn key(mut self, key: impl Into<Key>) -> Self {
        self.meta.key = Some(key.into());
        self
    }

    /// Groups get equal shares of the workers' time, unless they have their own
    /// [limits](crate::Executor::set_group). None can fill the queue: a group takes a
    /// place only while it holds fewer than are free. The tasks with no group are one group, which
    /// may fill it.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::fixed(8).max_running_per_group(4).build()?;
    /// assert_eq!(pool.task().group("acme").submit(|| 42)?.join()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn group(mut self, group: impl Into<Key>) -> Self {
        self.meta.group = Some(group.into());
        self
    }

    /// As [`Executor::execute`](crate::Executor::execute).
    ///
    /// # Errors
    ///
    /// If the pool refuses the task. The error holds the closure.
    #[inline]
    #[track_caller]
    pub fn execute<F: FnOnce() + Send + 'static>(mut self, task: F) -> Result<(), Rejected<F>> {
        self.fix_deadline();
        let when_full = self.destination.when_full(WhenFull::Policy);
        execute(&self.destination.shared, task, &self.meta, when_full)
    }

    /// As [`Executor::submit`](crate::Executor::submit).
    ///
    /// # Errors
    ///
    /// If the pool refuses the task. The error holds the closure.
    #[inline]
    #[track_caller]
    pub fn submit<F, T>(mut self, task: F) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.fix_deadline();
        let when_full = self.destination.when_full(WhenFull::Policy);
        let shared = &**self.destination.shared;
        submit(shared, task, &self.meta, |task| {
            engine::admit(shared, task, when_full)
        })
    }

    /// As [`Executor::run`](crate::Executor::run).
    #[track_caller]
    pub fn run<F, T>(self, task: F) -> Run<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let (destination, meta) = self.into_parts();
        Run::new(destination, task, &meta, Patience::Wait)
    }

    /// As [`Executor::try_run`](crate::Executor::try_run).
    #[track_caller]
    pub fn try_run<F, T>(self, task: F) -> Run<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let (destination, meta) = self.into_parts();
        Run::new(destination, task, &meta, Patience::Refuse)
    }
}

impl fmt::Debug for TaskBuilder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskBuilder")
            .field("priority", &self.meta.priority)
            .field("label", &self.meta.label)
            .finish_non_exhaustive()
    }
}
