//! A set of tasks that gives results as they come.

use std::fmt;
use std::future::poll_fn;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::flight::{Flight, Needs};
use super::member::Member;
use crate::api::{Destination, Executor, RunError, TaskBuilder, new_task};
use crate::engine::{self, Submitted, WhenFull};
use crate::sync::{Clock, Tick};
use crate::task::{Interrupts, Kind, Meta, TaskHandle};

/// Tasks whose results come out in the order in which they finish, failures included. Dropping the
/// set cancels the rest, and interrupts those that run.
///
/// As an iterator it blocks; on a worker of the pool, it runs its own queued tasks meanwhile if no
/// other worker is free.
///
/// ```
/// let pool = corepool::ThreadPool::fixed(2).build()?;
/// let mut set = pool.task_set();
/// for n in 1..=10 {
///     set.spawn(move || n * n);
/// }
/// assert_eq!(set.sum::<Result<u32, _>>()?, 385);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "dropping a set cancels its tasks"]
pub struct TaskSet<T> {
    destination: Destination<'static>,
    meta: Meta,
    flight: Flight<'static, T>,
}

impl Executor {
    /// An empty [`TaskSet`] whose tasks run on this pool.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::single().build()?;
    /// assert!(pool.task_set::<u32>().is_empty());
    /// # Ok::<(), corepool::SettingsError>(())
    /// ```
    pub fn task_set<T>(&self) -> TaskSet<T> {
        self.task().task_set()
    }
}

impl TaskBuilder<'_> {
    /// As [`Executor::task_set`], with these options for each task that the set spawns.
    pub fn task_set<T>(self) -> TaskSet<T> {
        let (destination, meta) = self.into_template(Kind::Batch);
        let (meta, flight) = (
            Meta {
                location: None,
                ..meta
            },
            Flight::new(),
        );
        TaskSet {
            destination: destination.into_owned(),
            meta,
            flight,
        }
    }
}

impl<T: Send + 'static> TaskSet<T> {
    /// Adds a task. This never blocks: if the pool is full, the task waits in line for room. A
    /// refusal comes out as its result.
    ///
    /// Nothing bounds the set but its user. For an input of any length, see [`Executor::map`].
    #[track_caller]
    pub fn spawn(&mut self, task: impl FnOnce() -> T + Send + 'static) {
        let shared = &self.destination.shared;
        let (task, handle) = new_task(shared, task, &self.meta, Submitted::Now);
        self.flight.push(Member::Owned(handle), 0);
        let when_full = self.destination.when_full(WhenFull::Line);
        _ = engine::send(&self.destination.shared, task, when_full);
    }
}

impl<T> TaskSet<T> {
    /// Adds a task that was submitted or scheduled in another way, on any pool.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::single().build()?;
    /// let mut set = pool.task_set();
    /// set.insert(pool.task().priority(9).submit(|| "urgent")?);
    /// assert_eq!(set.next().unwrap()?, "urgent");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn insert(&mut self, handle: TaskHandle<T>) {
        self.flight.push(Member::Owned(handle), 0);
    }

    /// How many results are still to come out.
    pub fn len(&self) -> usize {
        self.flight.len()
    }

    /// Whether every result has come out.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Awaits the next result. `None` if the set is empty. Dropping the future loses nothing.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// let pool = corepool::ThreadPool::single().build()?;
    /// let mut set = pool.task_set();
    /// set.spawn(|| 42);
    /// while let Some(result) = set.next_async().await {
    ///     assert_eq!(result?, 42);
    /// }
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    pub async fn next_async(&mut self) -> Option<Result<T, RunError>> {
        poll_fn(|cx| self.poll_next(cx)).await
    }

    pub(crate) fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<T, RunError>>> {
        let landed = self
            .destination
            .shared
            .budget()
            .poll(cx, |cx| self.flight.poll(cx.waker()));
        landed.map(|landed| Some(landed?.1))
    }

    /// The next result, if one is ready.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::single().build()?;
    /// let mut set = pool.task_set();
    /// set.spawn(|| corepool::sleep(std::time::Duration::MAX));
    /// assert!(set.try_next().is_none());
    /// # Ok::<(), corepool::SettingsError>(())
    /// ```
    pub fn try_next(&mut self) -> Option<Result<T, RunError>> {
        match self.flight.poll(Waker::noop()) {
            Poll::Ready(landed) => Some(landed?.1),
            Poll::Pending => None,
        }
    }

    /// Blocks for the next result. `None` if the set is empty or the time is up.
    ///
    /// Within a task of the pool, it runs a task of the set only if no other worker can go on.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = corepool::ThreadPool::single().build()?;
    /// let mut set = pool.task_set();
    /// set.spawn(|| corepool::sleep(Duration::MAX));
    /// assert!(set.next_timeout(Duration::from_millis(1)).is_none());
    /// # Ok::<(), corepool::SettingsError>(())
    /// ```
    pub fn next_timeout(&mut self, timeout: Duration) -> Option<Result<T, RunError>> {
        let deadline = Clock::System.after(timeout);
        Some(
            self.flight
                .wait(Needs::First, deadline, Interrupts::Ignored)?
                .1,
        )
    }
}

impl<T> Iterator for TaskSet<T> {
    type Item = Result<T, RunError>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(
            self.flight
                .wait(Needs::First, Tick::NEVER, Interrupts::Ignored)?
                .1,
        )
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.len(), Some(self.len()))
    }
}

// No user code runs while the set or its pool is half changed.
impl<T> UnwindSafe for TaskSet<T> {}
impl<T> RefUnwindSafe for TaskSet<T> {}

impl<T> fmt::Debug for TaskSet<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskSet")
            .field("len", &self.len())
            .finish_non_exhaustive()
    }
}
