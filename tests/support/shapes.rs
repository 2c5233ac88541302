//! The kinds of pool that a test runs on, and tasks that several topics use.

use corepool::Interrupted;

use crate::fixtures::*;

fn on(
    queues: &[Queue],
    policies: &[Policy],
    threads: usize,
    test: impl Fn(Builder) + Copy + Send + 'static,
) {
    for &queue in queues {
        for &policy in policies {
            let builder = sized(threads, threads, queue).when_full(policy);
            if queue == Queue::Handoff && builder.clone().build().is_err() {
                assert_eq!(policy, Policy::DiscardOldest);
                continue;
            }
            println!("{queue:?}, {policy:?}");
            bounded(move || test(builder));
        }
    }
}

/// Every queue with every policy. A queue that can be full holds two tasks.
pub fn on_every_pool(threads: usize, test: fn(Builder)) {
    on(&ALL_QUEUES, &POLICIES, threads, test);
}

/// Every queue that holds tasks, with room for 100, and every policy.
pub fn on_roomy_pools(threads: usize, test: fn(Builder)) {
    on(&STORING_QUEUES, &POLICIES, threads, test);
}

/// Every queue that can be full, with one policy.
pub fn on_limited_pools(policy: Policy, threads: usize, test: fn(Builder)) {
    on(&LIMITED_QUEUES, &[policy], threads, test);
}

/// A task that only an interrupt ends.
pub fn endless() -> Result<(), Interrupted> {
    corepool::sleep(Duration::MAX)
}

/// Submits an [`endless`] task, and waits until it runs.
#[track_caller]
pub fn start_endless(pool: &Executor) -> TaskHandle<Result<(), Interrupted>> {
    let started = Tally::new();
    let announce = started.task();
    let handle = pool.submit(move || {
        announce();
        endless()
    });
    eventually("it runs", || started.get() == 1);
    handle.unwrap()
}

/// Runs a task on a worker, whatever the policy, and gives its result.
#[track_caller]
pub fn on_worker<T: Send + 'static>(
    pool: &Executor,
    task: impl FnOnce() -> T + Send + 'static,
) -> T {
    block_on(pool.run(task)).unwrap()
}

pub const EVERY_GROWTH: [Growth; 3] = [Growth::QueueFirst, Growth::ThreadsFirst, Growth::Adaptive];

/// Runs the test with each growth and each of the queues, on a builder with this many threads.
#[track_caller]
pub fn across<const N: usize>(
    threads: usize,
    queues: [Queue; N],
    test: impl Fn(Builder) + Send + 'static,
) {
    bounded(move || {
        for queue in queues {
            for growth in EVERY_GROWTH {
                println!("{queue:?}, {growth:?}");
                test(sized(threads, threads, queue).growth(growth));
            }
        }
    });
}

/// Both kinds of queue that have a capacity.
pub const fn queues_of(capacity: usize) -> [Queue; 2] {
    [Queue::Bounded(capacity), Queue::Priority(capacity)]
}

/// Starts a task with these options, which runs until the gate opens.
#[track_caller]
pub fn hold(task: TaskBuilder<'_>) -> (TaskHandle<()>, Gate) {
    let gate = Gate::new();
    let handle = task.submit(gate.task()).unwrap();
    gate.await_arrivals(1);
    (handle, gate)
}

/// Checks that a new task of this key runs.
#[track_caller]
pub fn assert_is_free(pool: &Executor, key: &str) {
    let next = pool.reserve_timeout(PATIENCE).unwrap().task().key(key);
    let next = next.submit(|| ()).unwrap();
    assert!(next.wait_timeout(PATIENCE), "{key} is stranded");
    next.join().unwrap();
}

/// Submits empty tasks until one is refused as full, and says how many were not.
#[track_caller]
pub fn fill<'a>(task: impl Fn() -> TaskBuilder<'a>) -> usize {
    for admitted in 0..1000 {
        if let Err(refused) = task().execute(|| ()) {
            assert_eq!(refused.reason(), RejectReason::Full);
            return admitted;
        }
    }
    panic!("the pool is never full");
}

/// Each live group's name, running tasks and queued tasks.
pub fn groups(pool: &Executor) -> Vec<String> {
    let groups = pool.groups().into_iter();
    groups
        .map(|group| format!("{} {}+{}", group.name, group.running, group.queued))
        .collect()
}

/// Each of these queues with every policy and every growth.
pub fn on_all(queues: &[Queue], threads: usize, test: impl Fn(Builder) + Copy + Send + 'static) {
    for growth in EVERY_GROWTH {
        println!("{growth:?}");
        on(queues, &POLICIES, threads, move |builder| {
            test(builder.growth(growth))
        });
    }
}

/// Which thread runs a task.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Worker,
    /// The test's own, under `CallerRuns`.
    Caller,
    /// A worker, under `CallerRuns` and within another task.
    WorkerAsCaller,
}

pub type Options = for<'a> fn(TaskBuilder<'a>) -> TaskBuilder<'a>;

impl Place {
    /// Runs a task here. No earlier task may be about to end, since that would make room.
    pub fn run<T: Send + 'static>(
        self,
        pool: &Executor,
        options: Options,
        task: impl FnOnce(Executor) -> T + Send + 'static,
    ) -> Result<T, TaskError> {
        let same = pool.clone();
        match self {
            Self::Worker => options(pool.task()).spawn(move || task(same)).join(),
            Self::WorkerAsCaller => on_worker(pool, move || Self::Caller.run(&same, options, task)),
            Self::Caller => {
                let all_the_room = Vec::from_iter(std::iter::from_fn(|| pool.try_reserve().ok()));
                let caller = thread::current().id();
                let handle = options(pool.task()).submit(move || {
                    assert_eq!(thread::current().id(), caller);
                    drop(all_the_room);
                    task(same)
                });
                handle.unwrap().join()
            }
        }
    }
}

/// Each of these queues with every growth and every place, under the policies that never refuse.
pub fn in_every_place<const N: usize>(
    threads: usize,
    queues: [Queue; N],
    test: fn(Builder, Place),
) {
    for (policy, place) in [
        (Policy::Block, Place::Worker),
        (Policy::CallerRuns, Place::Worker),
        (Policy::CallerRuns, Place::Caller),
        (Policy::CallerRuns, Place::WorkerAsCaller),
    ] {
        println!("{policy:?}, {place:?}");
        across(threads, queues, move |builder| {
            test(builder.when_full(policy), place)
        });
    }
}
