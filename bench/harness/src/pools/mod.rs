//! The interfaces that the workloads drive, and the peers behind them.
//!
//! They are generic, so that a pool gets the task's own closure, as it would from a user. An
//! adapter panics if its pool refuses or loses a task, which fails the sample.

pub(crate) mod peers;

use std::time::Duration;

use anyhow::Result;

use crate::workload::{BOUNDED_CAPACITY, Calls, FLOOD_CAPACITY, Groups, Keys, Work, Workload};

/// A closure that every pool accepts. `Copy` lets an adapter retry where a refusal consumes it.
pub trait Task<T>: Fn() -> T + Copy + Send + 'static {}

impl<T, F: Fn() -> T + Copy + Send + 'static> Task<T> for F {}

/// The pool that a workload asks for.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub workers: usize,
    pub queue: Backlog,
}

impl Shape {
    pub fn of(workload: &Workload) -> Result<Self> {
        let tasks = usize::try_from(workload.tasks)?;
        let queue = match workload.work {
            Work::Calls(Calls::Bounded { .. }) | Work::Keys(Keys::Bounded { .. }) => {
                Backlog::Blocks(BOUNDED_CAPACITY)
            }
            Work::Calls(Calls::Tenfold) => Backlog::Fits(10 * tasks),
            Work::Calls(Calls::RoundTrip | Calls::ColdWake | Calls::Window { .. })
            | Work::Streams { .. }
            | Work::BuildAndDrop
            | Work::Map(_)
            | Work::ChunkedMap => Backlog::Fits(BOUNDED_CAPACITY),
            Work::Groups(Groups::FloodAndQuiet | Groups::FloodAlone) => {
                Backlog::Refuses(FLOOD_CAPACITY)
            }
            Work::Awaited(awaited) => Backlog::Fits(usize::try_from(awaited.in_flight)?),
            Work::Calls(_)
            | Work::Scope
            | Work::Crowd(_)
            | Work::Keys(Keys::OneSlow)
            | Work::Groups(Groups::Shares)
            | Work::Timers(_) => Backlog::Fits(tasks),
        };
        Ok(Self {
            workers: workload.workers,
            queue,
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Backlog {
    /// No more than this many tasks ever wait, so a pool need not have a limit.
    Fits(usize),
    /// The queue holds this many, and a submitter waits for room.
    Blocks(usize),
    /// The queue holds this many, and the rest are turned away.
    Refuses(usize),
}

impl Backlog {
    pub fn capacity(self) -> usize {
        match self {
            Self::Fits(capacity) | Self::Blocks(capacity) | Self::Refuses(capacity) => capacity,
        }
    }
}

pub trait Pool: Sync {
    fn execute(&self, task: impl Task<()>);

    /// Submits a task, and returns the call that waits for its result.
    fn submit(&self, task: impl Task<u64>) -> impl FnOnce() -> u64;

    /// How many tasks it runs at once when nothing makes it grow.
    fn core_threads(&self, shape: Shape) -> usize {
        shape.workers
    }
}

/// A handle for the pools that have none: the task sends its result over a oneshot channel.
pub fn with_reply<F: Task<u64>>(task: F) -> (impl FnOnce() + Send, impl FnOnce() -> u64) {
    let (sender, receiver) = oneshot::channel();
    (
        move || drop(sender.send(task())),
        move || receiver.recv().expect("the pool dropped a task"),
    )
}

pub trait AsyncPool: Send + Sync + 'static {
    /// Called and awaited on a tokio runtime.
    fn call(&self, task: impl Task<u64>) -> impl Future<Output = u64> + Send;
}

pub trait StreamPool: Send + Sync + 'static {
    /// Makes the items on the pool, and gives each to `read` on the tokio runtime that awaits this.
    fn stream<T: Send + 'static>(
        &self,
        capacity: usize,
        items: impl Iterator<Item = T> + Send + 'static,
        read: impl FnMut(T) + Send,
    ) -> impl Future<Output = ()> + Send;
}

pub trait MapPool {
    /// Calls each item on the pool, and adds up the results.
    fn map(&self, items: impl Iterator<Item: Task<u64>> + Send) -> u64;
}

/// The sum of a map that promises order, whose results must then count up from 0.
pub fn sum_in_order(results: impl Iterator<Item = u64>) -> u64 {
    let checked = |(id, result)| {
        assert_eq!(result, id, "a result is out of order");
        result
    };
    (0..).zip(results).map(checked).sum()
}

pub trait ScopePool {
    /// Spawns each task in one scope, from the calling thread, and returns when all have run.
    fn scope(&self, tasks: impl Iterator<Item: FnOnce() + Send>);
}

pub trait KeyPool {
    /// Whether a key's tasks run one at a time and in order, which is then checked.
    const KEEPS_ORDER: bool = true;

    fn execute_keyed(&self, key: u64, task: impl FnOnce() + Send + 'static);
}

pub trait GroupPool {
    /// Whether the pool took the task. It never waits for room.
    fn offer(&self, group: u64, task: impl FnOnce() + Send + 'static) -> bool;
}

pub trait TimerPool {
    type Timer;

    fn schedule(&self, delay: Duration, task: impl FnOnce() + Send + 'static) -> Self::Timer;

    fn cancel(&self, timer: Self::Timer);
}

pub trait CallbackPool: Sync {
    /// Runs an empty task, and calls back when it has ended.
    fn call_back(&self, callback: impl FnOnce() + Send + 'static);
}

/// Runs each task as a callback.
#[derive(Debug)]
pub struct Callbacks<P>(pub P);

impl<P: CallbackPool> Pool for Callbacks<P> {
    fn execute(&self, task: impl Task<()>) {
        self.0.call_back(task);
    }

    fn submit(&self, task: impl Task<u64>) -> impl FnOnce() -> u64 {
        let (task, join) = with_reply(task);
        self.0.call_back(task);
        join
    }

    /// A callback must not block, so none is used to start the threads.
    fn core_threads(&self, _: Shape) -> usize {
        0
    }
}
