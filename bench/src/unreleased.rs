//! The workloads that the last release cannot run.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Result, bail};
use corepool::{Builder, GroupLimits, ThreadPool};
use harness::pools::{AsyncPool, CallbackPool, Callbacks, Pool, StreamPool, Task};
use harness::workload::{Extra, Work, Workload};
use harness::{Sample, measure};

use crate::crowds;

pub fn sample(builder: Builder, workload: &Workload) -> Result<Sample> {
    let build = || builder.clone().build();
    match (workload.work, workload.extra) {
        (Work::Calls(calls), Some(Extra::Spawn)) => {
            measure::calls(Spawning(build()?), calls, workload)
        }
        (Work::Awaited(awaited), Some(Extra::Spawn)) => {
            measure::awaited(Spawning(build()?), awaited, None, workload)
        }
        (Work::Awaited(awaited), Some(Extra::Timeout)) => {
            measure::awaited(WithTimeout(build()?), awaited, None, workload)
        }
        (Work::Awaited(awaited), Some(Extra::Limits)) => {
            measure::awaited(WithLimits::new(build()?), awaited, None, workload)
        }
        (Work::Calls(calls), Some(Extra::Callback)) => {
            measure::calls(Callbacks(Spawning(build()?)), calls, workload)
        }
        (Work::Streams { capacity, length }, _) => {
            measure::streams(Spawning(build()?), capacity, length, workload)
        }
        (Work::Crowd(crowd), _) => measure::tenfold(workload.tasks, |size| {
            crowds::nanos_each(crowd, usize::try_from(size)?)
        }),
        _ => bail!("corepool does not run {}", workload.name),
    }
}

struct Spawning(ThreadPool);

impl Pool for Spawning {
    fn execute(&self, task: impl Task<()>) {
        self.0.spawn(task);
    }

    fn submit(&self, task: impl Task<u64>) -> impl FnOnce() -> u64 {
        let handle = self.0.spawn(task);
        move || handle.join().expect("the task failed")
    }
}

impl AsyncPool for Spawning {
    async fn call(&self, task: impl Task<u64>) -> u64 {
        self.0.spawn(task).await.expect("the task failed")
    }
}

impl StreamPool for Spawning {
    async fn stream<T: Send + 'static>(
        &self,
        capacity: usize,
        mut items: impl Iterator<Item = T> + Send + 'static,
        mut read: impl FnMut(T) + Send,
    ) {
        let mut stream =
            (self.0).stream(capacity, move |out| items.try_for_each(|it| out.send(it)));
        while let Some(item) = stream.next_async().await {
            read(item.expect("the stream failed"));
        }
    }
}

struct WithTimeout(ThreadPool);

impl AsyncPool for WithTimeout {
    async fn call(&self, task: impl Task<u64>) -> u64 {
        let options = self.0.task().timeout(Duration::from_secs(30));
        options.run(task).await.expect("the call failed")
    }
}

/// The groups take the calls in turn. Their rates are counted, and never reached.
struct WithLimits {
    pool: ThreadPool,
    calls: AtomicU32,
}

impl WithLimits {
    const GROUPS: u32 = 8;

    fn new(pool: ThreadPool) -> Self {
        for group in 0..Self::GROUPS {
            let limits = GroupLimits::new().weight(group + 1);
            pool.set_group(group, limits.rate(100_000, Duration::from_millis(10)));
        }
        let calls = AtomicU32::new(0);
        Self { pool, calls }
    }
}

impl AsyncPool for WithLimits {
    async fn call(&self, task: impl Task<u64>) -> u64 {
        let group = self.calls.fetch_add(1, Relaxed) % Self::GROUPS;
        let options = self.pool.task().group(group);
        options.run(task).await.expect("the call failed")
    }
}

impl CallbackPool for Spawning {
    fn call_back(&self, callback: impl FnOnce() + Send + 'static) {
        self.0.spawn(|| ()).on_complete(|result| {
            result.expect("the task failed");
            callback();
        });
    }
}
