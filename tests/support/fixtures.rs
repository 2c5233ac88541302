//! Pools in a known state, and the names that every topic uses.

#![allow(
    dead_code,
    unused_imports,
    unused_macros,
    reason = "each test program uses its own part"
)]

mod shapes;

pub use std::sync::{Arc, Barrier, Mutex, mpsc};
pub use std::task::{Poll, Waker};
pub use std::thread;
pub use std::time::{Duration, Instant};

pub use corepool::{
    Builder, Executor, Growth, Policy, Queue, RejectReason, RunError, State, Stats, TaskBuilder,
    TaskError, TaskHandle, TaskRun, ThreadPool, is_interrupted, on_interrupt,
};
pub use futures::executor::block_on;

pub use crate::support::*;
pub use shapes::*;

use std::pin::Pin;
use std::sync::{OnceLock, Weak};
use std::task::{Context, Wake};

pub const MOMENT: Duration = Duration::from_millis(5);
pub const HOUR: Duration = Duration::from_secs(3600);

/// Every kind of queue that can be full.
pub const LIMITED_QUEUES: [Queue; 3] = [Queue::Bounded(2), Queue::Priority(2), Queue::Handoff];
/// Every kind of queue that holds tasks.
pub const STORING_QUEUES: [Queue; 3] =
    [Queue::Bounded(100), Queue::Priority(100), Queue::Unbounded];
pub const ALL_QUEUES: [Queue; 4] = [
    Queue::Bounded(2),
    Queue::Priority(2),
    Queue::Handoff,
    Queue::Unbounded,
];
pub const GROWTHS: [Growth; 2] = [Growth::QueueFirst, Growth::ThreadsFirst];
pub const POLICIES: [Policy; 5] = [
    Policy::Abort,
    Policy::CallerRuns,
    Policy::Discard,
    Policy::DiscardOldest,
    Policy::Block,
];

macro_rules! assert_is {
    ($value:expr, $pattern:pat $(if $guard:expr)?) => {
        match $value {
            $pattern $(if $guard)? => {}
            other => panic!("{other:?} is not {}", stringify!($pattern $(if $guard)?)),
        }
    };
}
pub(crate) use assert_is;

pub fn sized(core: usize, max: usize, queue: Queue) -> Builder {
    let builder = ThreadPool::builder().core_threads(core).max_threads(max);
    builder.queue(queue).keep_alive(HOUR)
}

pub fn single() -> ThreadPool {
    ThreadPool::single().build().unwrap()
}

/// Keeps this many workers busy until the gate opens.
#[track_caller]
pub fn occupy(pool: &Executor, workers: usize) -> Gate {
    let gate = Gate::new();
    for _ in 0..workers {
        pool.execute(gate.task()).unwrap();
    }
    gate.await_arrivals(workers);
    gate
}

/// A pool whose core threads are all busy until the gate opens.
#[track_caller]
pub fn busy(builder: Builder) -> (ThreadPool, Gate) {
    let pool = builder.build().unwrap();
    let gate = occupy(&pool, pool.settings().core_threads);
    (pool, gate)
}

/// A [`busy`] pool whose queue is full of empty tasks.
#[track_caller]
pub fn full(builder: Builder) -> (ThreadPool, Gate) {
    let (pool, gate) = busy(builder);
    for _ in 0..pool.settings().queue.capacity() {
        pool.execute(|| ()).unwrap();
    }
    (pool, gate)
}

/// Submits a task that waits at the gate and then calls `then`, and waits for it to get there.
#[track_caller]
pub fn start<T: Send + 'static>(
    pool: &Executor,
    gate: &Gate,
    then: impl FnOnce() -> T + Send + 'static,
) -> TaskHandle<T> {
    let (wait, before) = (gate.task(), gate.arrived());
    let handle = pool.submit(move || {
        wait();
        then()
    });
    gate.await_arrivals(before + 1);
    handle.unwrap()
}

/// Runs a task on the pool, and gives its result.
#[track_caller]
pub fn call<T: Send + 'static>(pool: &Executor, task: impl FnOnce() -> T + Send + 'static) -> T {
    pool.submit(task).unwrap().join().unwrap()
}

/// Shuts the pool down, waits for its end, and gives its final numbers.
#[track_caller]
pub fn finish(pool: &ThreadPool) -> Stats {
    pool.shutdown();
    assert!(pool.await_termination(PATIENCE), "{:?}", pool.stats());
    pool.stats()
}

#[track_caller]
pub fn await_stats(pool: &Executor, holds: impl Fn(Stats) -> bool) {
    let start = Instant::now();
    while !holds(pool.stats()) {
        assert!(start.elapsed() < PATIENCE, "stuck at {:?}", pool.stats());
        thread::sleep(Duration::from_micros(100));
    }
}

/// Watches for a while that nothing changes. A slow machine can only make this miss a fault.
#[track_caller]
pub fn stays(what: &str, mut holds: impl FnMut() -> bool) {
    for _ in 0..6 {
        thread::sleep(MOMENT);
        assert!(holds(), "no longer true: {what}");
    }
}

/// A task that only owns a value.
pub fn holding<T: Send + 'static>(value: T) -> impl FnOnce() + Send + 'static {
    move || drop(value)
}

pub fn thread_name() -> String {
    thread::current().name().unwrap_or_default().to_owned()
}

/// Events in the order in which they happened.
pub struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T: Clone + Send + Sync + 'static> Log<T> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    pub fn push(&self, event: T) {
        self.0.lock().unwrap().push(event);
    }

    pub fn get(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }

    /// A task that logs this event.
    pub fn task(&self, event: T) -> impl Fn() + Clone + Send + Sync + use<T> {
        let log = self.clone();
        move || log.push(event.clone())
    }

    /// A task that logs what `look` says on its thread.
    pub fn probe(&self, look: fn() -> T) -> impl Fn() + Clone + Send + Sync + use<T> {
        let log = self.clone();
        move || log.push(look())
    }
}

/// Lets a callback reach the pool that is built with it.
#[derive(Clone, Default)]
pub struct OwnPool(Arc<OnceLock<Weak<ThreadPool>>>);

impl OwnPool {
    pub fn build(&self, builder: Builder) -> Arc<ThreadPool> {
        let pool = Arc::new(builder.build().unwrap());
        self.0.set(Arc::downgrade(&pool)).unwrap();
        pool
    }

    pub fn get(&self) -> Arc<ThreadPool> {
        self.0.get().unwrap().upgrade().unwrap()
    }
}

/// Calls a closure when it is dropped.
pub struct OnDrop<F: Fn()>(pub F);

impl<F: Fn()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

pub fn waker(on_wake: impl Fn() + Send + Sync + 'static) -> Waker {
    struct Calls<F>(F);
    impl<F: Fn()> Wake for Calls<F> {
        fn wake(self: Arc<Self>) {
            self.0();
        }
    }
    Arc::new(Calls(on_wake)).into()
}

pub fn poll<F: Future + Unpin>(future: &mut F, waker: &Waker) -> Poll<F::Output> {
    Pin::new(future).poll(&mut Context::from_waker(waker))
}

pub fn poll_once<F: Future + Unpin>(future: &mut F) -> Poll<F::Output> {
    poll(future, Waker::noop())
}

/// A future that has been polled once, and has to wait.
#[track_caller]
pub fn pending<F: Future + Unpin>(mut future: F) -> F {
    assert!(poll_once(&mut future).is_pending());
    future
}

/// For a test whose set-up must fit in a time. It gives `None` if the machine was too slow for
/// that, and is then run again with twice the time.
#[track_caller]
pub fn with_enough_time<T>(mut time: Duration, mut test: impl FnMut(Duration) -> Option<T>) -> T {
    loop {
        if let Some(outcome) = test(time) {
            return outcome;
        }
        time *= 2;
        assert!(time < PATIENCE, "the set-up never came in time");
    }
}
