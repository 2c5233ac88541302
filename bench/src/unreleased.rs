//! The workloads that the last release cannot run.

use anyhow::{Result, bail};
use corepool::{Builder, ThreadPool};
use harness::pools::{AsyncPool, Pool, Shape, StreamPool, Task, with_reply};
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
        (Work::Calls(calls), Some(Extra::Callback)) => {
            measure::calls(CallingBack(build()?), calls, workload)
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

struct CallingBack(ThreadPool);

impl CallingBack {
    fn call_back(&self, callback: impl FnOnce() + Send + 'static) {
        self.0.spawn(|| ()).on_complete(|result| {
            result.expect("the task failed");
            callback();
        });
    }
}

impl Pool for CallingBack {
    fn execute(&self, task: impl Task<()>) {
        self.call_back(task);
    }

    fn submit(&self, task: impl Task<u64>) -> impl FnOnce() -> u64 {
        let (task, join) = with_reply(task);
        self.call_back(task);
        join
    }

    /// A callback must not block, so none is used to start the threads.
    fn core_threads(&self, _: Shape) -> usize {
        0
    }
}
