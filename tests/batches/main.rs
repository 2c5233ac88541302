//! Batches and scopes. Numbers in the tests' names are the JDK's rules.

#![cfg(not(corepool_loom))]

#[path = "../support/fixtures.rs"]
mod fixtures;
#[path = "../support/mod.rs"]
mod support;

mod chunks;
mod invoke;
mod map;
mod scope;
#[cfg(feature = "stream")]
mod set_as_stream;
mod sized_chunks;
mod stop_on_error;
mod task_set;
mod task_streams;

use corepool::{Queue, ThreadPool};
use fixtures::{LIMITED_QUEUES, POLICIES};

/// Runs the test on a two-thread pool for each policy and each queue that a batch overflows.
fn on_each_small_pool(test: fn(&ThreadPool)) {
    for (policy, queue) in POLICIES
        .into_iter()
        .flat_map(|p| LIMITED_QUEUES.map(|q| (p, q)))
    {
        support::bounded(move || {
            let builder = ThreadPool::fixed(2).queue(queue).when_full(policy);
            let pool = builder.build().unwrap();
            test(&pool);
            let stats = pool.stats();
            assert_eq!(
                (stats.rejected, stats.dropped),
                (0, 0),
                "{policy:?} {queue:?}"
            );
        });
    }
}

/// Runs the test as a task on the only worker of a pool, for each kind of queue.
fn on_the_only_worker(test: fn(&corepool::Executor)) {
    for queue in LIMITED_QUEUES.into_iter().chain([Queue::Unbounded]) {
        support::bounded(move || {
            let builder = ThreadPool::single().queue(queue).run_on_join(false);
            let pool = builder.build().unwrap();
            let executor = pool.executor();
            let outer = pool.submit(move || test(&executor)).unwrap();
            outer.join().unwrap();
        });
    }
}

/// A task that only an interrupt ends.
fn until_interrupted() -> Result<(), corepool::Interrupted> {
    corepool::sleep(std::time::Duration::MAX)
}
