//! The other Rust pools, each with default settings but for sizes and queue.

use std::convert::Infallible;
use std::num::NonZeroUsize;
use std::time::Duration;
use std::{mem, thread};

use anyhow::Result;
use crossbeam_channel::{Receiver, Sender};
use crossbeam_utils::Backoff;
use futures_lite::future::block_on;
use pariter::IteratorExt;
use qubit_executor::service::{ExecutorService, SubmissionError};
use qubit_thread_pool::FixedThreadPool;
use rayon::iter::{ParallelBridge, ParallelIterator};
use scheduled_thread_pool::{JobHandle, OnPoolDropBehavior, ScheduledThreadPool};

use super::{
    AsyncPool, Backlog, CallbackPool, GroupPool, KeyPool, MapPool, Pool, ScopePool, Shape,
    StreamPool, Task, TimerPool, sum_in_order, with_reply,
};

/// tokio reads this variable as a runtime's builder is made. Unlike the builder's method for the
/// same, it works without `--cfg tokio_unstable`, which would change the plain tokio too.
pub const TOKIO_SHARDED_QUEUE: &str = "TOKIO_UNSTABLE_SHARDED_BLOCKING_QUEUE";

type BoxedTask = Box<dyn FnOnce() + Send>;

/// Plain threads that share a crossbeam channel.
pub struct Channel(Sender<BoxedTask>);

impl Channel {
    pub fn bounded(shape: Shape) -> Self {
        Self::start(shape, crossbeam_channel::bounded(shape.queue.capacity()))
    }

    pub fn unbounded(shape: Shape) -> Self {
        Self::start(shape, crossbeam_channel::unbounded())
    }

    fn start(shape: Shape, (sender, receiver): (Sender<BoxedTask>, Receiver<BoxedTask>)) -> Self {
        for _ in 0..shape.workers {
            let receiver = receiver.clone();
            thread::spawn(move || receiver.iter().for_each(|task| task()));
        }
        Self(sender)
    }

    fn send(&self, task: BoxedTask) {
        self.0.send(task).expect("the workers are gone");
    }
}

impl Pool for Channel {
    fn execute(&self, task: impl Task<()>) {
        self.send(Box::new(task));
    }

    fn submit(&self, task: impl Task<u64>) -> impl FnOnce() -> u64 {
        let (task, join) = with_reply(task);
        self.send(Box::new(task));
        join
    }
}

impl KeyPool for Channel {
    const KEEPS_ORDER: bool = false;

    fn execute_keyed(&self, _: u64, task: impl FnOnce() + Send + 'static) {
        self.send(Box::new(task));
    }
}

impl GroupPool for Channel {
    fn offer(&self, _: u64, task: impl FnOnce() + Send + 'static) -> bool {
        self.0.try_send(Box::new(task)).is_ok()
    }
}

/// The usual way to order by key: each thread has a channel of its own, and a key picks one.
pub struct Lanes(Vec<Channel>);

impl Lanes {
    pub fn new(shape: Shape) -> Self {
        let lane = Shape {
            workers: 1,
            queue: Backlog::Blocks(shape.queue.capacity() / shape.workers),
        };
        Self((0..shape.workers).map(|_| Channel::bounded(lane)).collect())
    }
}

impl KeyPool for Lanes {
    /// The keys are random numbers, so the remainder is as good as any hash.
    fn execute_keyed(&self, key: u64, task: impl FnOnce() + Send + 'static) {
        self.0[key as usize % self.0.len()].send(Box::new(task));
    }
}

pub struct Threadpool(threadpool::ThreadPool);

impl Threadpool {
    pub fn new(shape: Shape) -> Self {
        Self(threadpool::ThreadPool::new(shape.workers))
    }
}

impl Pool for Threadpool {
    fn execute(&self, task: impl Task<()>) {
        self.0.execute(task);
    }

    fn submit(&self, task: impl Task<u64>) -> impl FnOnce() -> u64 {
        let (task, join) = with_reply(task);
        self.0.execute(task);
        join
    }
}

pub struct Rayon(rayon::ThreadPool);

impl Rayon {
    pub fn new(shape: Shape) -> Result<Self> {
        Ok(Self(
            rayon::ThreadPoolBuilder::new()
                .num_threads(shape.workers)
                .build()?,
        ))
    }
}

impl Pool for Rayon {
    fn execute(&self, task: impl Task<()>) {
        self.0.spawn(task);
    }

    fn submit(&self, task: impl Task<u64>) -> impl FnOnce() -> u64 {
        let (task, join) = with_reply(task);
        self.0.spawn(task);
        join
    }
}

impl MapPool for Rayon {
    /// The results are added up on the workers, which is the least that rayon can do with them.
    fn map(&self, items: impl Iterator<Item: Task<u64>> + Send) -> u64 {
        self.0
            .install(|| items.par_bridge().map(|item| item()).sum())
    }
}

impl ScopePool for Rayon {
    fn scope(&self, tasks: impl Iterator<Item: FnOnce() + Send>) {
        self.0
            .in_place_scope(|scope| tasks.for_each(|task| scope.spawn(move |_| task())));
    }
}

/// It has no pool: each map starts its own threads. Its window is twice their number, as corepool's.
pub struct Pariter(pub Shape);

impl MapPool for Pariter {
    fn map(&self, items: impl Iterator<Item: Task<u64>> + Send) -> u64 {
        sum_in_order(items.parallel_map_custom(|map| map.threads(self.0.workers), |item| item()))
    }
}

pub struct Affinitypool(affinitypool::Threadpool);

impl Affinitypool {
    pub fn new(shape: Shape) -> Self {
        Self(affinitypool::Threadpool::new(shape.workers))
    }
}

impl Pool for Affinitypool {
    /// It leaks, since a drop would cancel the task. So it serves only to start the threads.
    fn execute(&self, task: impl Task<()>) {
        mem::forget(self.0.spawn(task));
    }

    fn submit(&self, task: impl Task<u64>) -> impl FnOnce() -> u64 {
        let handle = self.0.spawn(task);
        move || block_on(handle)
    }
}

impl AsyncPool for Affinitypool {
    fn call(&self, task: impl Task<u64>) -> impl Future<Output = u64> + Send {
        self.0.spawn(task)
    }
}

/// The blocking pool of a runtime of its own, for callers outside any runtime.
pub struct Tokio(tokio::runtime::Runtime);

impl Tokio {
    pub fn new(shape: Shape) -> Result<Self> {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        Ok(Self(builder.max_blocking_threads(shape.workers).build()?))
    }
}

impl Pool for Tokio {
    fn execute(&self, task: impl Task<()>) {
        self.0.spawn_blocking(task);
    }

    fn submit(&self, task: impl Task<u64>) -> impl FnOnce() -> u64 {
        let handle = self.0.spawn_blocking(task);
        move || block_on(handle).expect("the task failed")
    }
}

/// The blocking pool of the runtime that awaits the call.
pub struct SpawnBlocking;

impl AsyncPool for SpawnBlocking {
    async fn call(&self, task: impl Task<u64>) -> u64 {
        tokio::task::spawn_blocking(task)
            .await
            .expect("the task failed")
    }
}

impl StreamPool for SpawnBlocking {
    async fn stream<T: Send + 'static>(
        &self,
        capacity: usize,
        mut items: impl Iterator<Item = T> + Send + 'static,
        mut read: impl FnMut(T) + Send,
    ) {
        let (sender, mut receiver) = tokio::sync::mpsc::channel(capacity);
        let send_all = move || items.all(|item| sender.blocking_send(item).is_ok());
        let producer = tokio::task::spawn_blocking(send_all);
        while let Some(item) = receiver.recv().await {
            read(item);
        }
        // Only this tells a whole stream from one that broke off.
        assert!(producer.await.expect("the task failed"));
    }
}

/// tokio has no callbacks, so an async task awaits the blocking one and then makes the call.
pub struct TokioCallbacks(tokio::runtime::Runtime);

impl TokioCallbacks {
    pub fn new(shape: Shape) -> Result<Self> {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        Ok(Self(builder.max_blocking_threads(shape.workers).build()?))
    }
}

impl CallbackPool for TokioCallbacks {
    fn call_back(&self, callback: impl FnOnce() + Send + 'static) {
        let task = self.0.spawn_blocking(|| ());
        self.0.spawn(async move {
            task.await.expect("the task failed");
            callback();
        });
    }
}

/// The process's one pool of the `blocking` crate.
pub struct Blocking(());

impl Blocking {
    pub fn new(shape: Shape) -> Result<Self> {
        blocking::set_max_blocking_threads(NonZeroUsize::try_from(shape.workers)?);
        Ok(Self(()))
    }
}

impl Pool for Blocking {
    fn execute(&self, task: impl Task<()>) {
        blocking::unblock(task).detach();
    }

    fn submit(&self, task: impl Task<u64>) -> impl FnOnce() -> u64 {
        let handle = blocking::unblock(task);
        move || block_on(handle)
    }
}

impl AsyncPool for Blocking {
    fn call(&self, task: impl Task<u64>) -> impl Future<Output = u64> + Send {
        blocking::unblock(task)
    }
}

pub struct RustyPool(rusty_pool::ThreadPool);

impl RustyPool {
    pub fn new(shape: Shape) -> Self {
        Self(
            rusty_pool::Builder::new()
                .core_size(shape.workers)
                .max_size(shape.workers)
                .build(),
        )
    }
}

impl Pool for RustyPool {
    fn execute(&self, task: impl Task<()>) {
        self.0.execute(task);
    }

    fn submit(&self, task: impl Task<u64>) -> impl FnOnce() -> u64 {
        let handle = self.0.evaluate(task);
        move || handle.await_complete()
    }
}

pub struct Threadfin(threadfin::ThreadPool);

impl Threadfin {
    pub fn new(shape: Shape) -> Self {
        let builder = threadfin::builder().size(shape.workers);
        Self(match shape.queue {
            Backlog::Fits(_) => builder.build(),
            Backlog::Blocks(capacity) | Backlog::Refuses(capacity) => {
                builder.queue_limit(capacity).build()
            }
        })
    }
}

impl Pool for Threadfin {
    fn execute(&self, task: impl Task<()>) {
        self.0.execute(task);
    }

    fn submit(&self, task: impl Task<u64>) -> impl FnOnce() -> u64 {
        let handle = self.0.execute(task);
        move || handle.join()
    }
}

pub struct Qubit(FixedThreadPool);

impl Qubit {
    pub fn new(shape: Shape) -> Result<Self> {
        let builder = FixedThreadPool::builder().pool_size(shape.workers);
        let builder = match shape.queue {
            Backlog::Fits(_) => builder.unbounded_queue(),
            Backlog::Blocks(capacity) | Backlog::Refuses(capacity) => {
                builder.queue_capacity(capacity)
            }
        };
        Ok(Self(builder.build()?))
    }
}

impl Pool for Qubit {
    /// It cannot wait for room, and its docs advise a retry.
    fn execute(&self, task: impl Task<()>) {
        let task = move || {
            task();
            Ok::<(), Infallible>(())
        };
        let backoff = Backoff::new();
        loop {
            match self.0.submit(task) {
                Err(SubmissionError::Saturated) => backoff.snooze(),
                result => return result.expect("the pool refused a task"),
            }
        }
    }

    fn submit(&self, task: impl Task<u64>) -> impl FnOnce() -> u64 {
        let handle = self
            .0
            .submit_callable(move || Ok::<u64, Infallible>(task()));
        let handle = handle.expect("the pool refused a task");
        move || handle.get().expect("the task failed")
    }
}

pub struct Scheduled(ScheduledThreadPool);

impl Scheduled {
    pub fn new(shape: Shape) -> Self {
        let builder = ScheduledThreadPool::builder().num_threads(shape.workers);
        // As corepool's drop does. The default would keep timers for hours.
        Self(
            builder
                .on_drop_behavior(OnPoolDropBehavior::DiscardPendingScheduled)
                .build(),
        )
    }
}

impl TimerPool for Scheduled {
    type Timer = JobHandle;

    fn schedule(&self, delay: Duration, task: impl FnOnce() + Send + 'static) -> JobHandle {
        self.0.execute_after(delay, task)
    }

    fn cancel(&self, timer: JobHandle) {
        timer.cancel();
    }
}
