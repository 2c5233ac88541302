//! Time for each task, from the first submission until the last task has run.

use std::collections::VecDeque;
use std::sync::Barrier;
use std::thread;
use std::time::Instant;

use anyhow::{Result, ensure};

use super::job;
use super::stopwatch::Stopwatch;
use super::tally::{self, Tally};
use crate::metric::{Metric, Sample};
use crate::pools::Pool;
use crate::workload::TASK_LENGTH;

pub fn burst<const WORDS: usize>(pool: &impl Pool, producers: u64, tasks: u64) -> Result<Sample> {
    let tally = Tally::start();
    let ready = Barrier::new(usize::try_from(producers)?);
    let produce = |producer: u64| {
        ready.wait();
        let start = Instant::now();
        for id in tasks * producer / producers..tasks * (producer + 1) / producers {
            pool.execute(tally::unit_task::<WORDS>(id));
        }
        start
    };
    let stopwatch = Stopwatch::start()?;
    // The main thread is a producer: glibc grows its heap most cheaply, which helps pools that box.
    let start = thread::scope(|scope| {
        let others: Vec<_> = (1..producers)
            .map(|n| scope.spawn(move || produce(n)))
            .collect();
        let start = produce(0);
        let starts = others
            .into_iter()
            .map(|other| other.join().expect("a producer panicked"));
        starts.fold(start, Instant::min)
    });
    tally.wait_for(tasks)?;
    stopwatch.counting_from(start).per_task(tasks)
}

pub fn handles<const WORDS: usize>(pool: &impl Pool, tasks: u64) -> Result<Sample> {
    let tally = Tally::start();
    let stopwatch = Stopwatch::start()?;
    let joins: Vec<_> = (0..tasks)
        .map(|id| pool.submit(tally::task::<WORDS>(id)))
        .collect();
    for (id, join) in (0..).zip(joins) {
        ensure!(join() == id, "task {id} gave another task's result");
    }
    let sample = stopwatch.per_task(tasks)?;
    tally.check(tasks)?;
    Ok(sample)
}

pub fn window<const WORDS: usize>(pool: &impl Pool, open: usize, tasks: u64) -> Result<Sample> {
    let tally = Tally::start();
    let mut submissions = (0..tasks).map(|id| pool.submit(tally::task::<WORDS>(id)));
    let stopwatch = Stopwatch::start()?;
    let mut joins: VecDeque<_> = submissions.by_ref().take(open).collect();
    let mut id = 0;
    while let Some(join) = joins.pop_front() {
        ensure!(join() == id, "task {id} gave another task's result");
        id += 1;
        if let Some(next) = submissions.next() {
            joins.push_back(next);
        }
    }
    let sample = stopwatch.per_task(tasks)?;
    tally.check(tasks)?;
    Ok(sample)
}

pub fn long_tasks<const WORDS: usize>(
    pool: &impl Pool,
    workers: usize,
    tasks: u64,
) -> Result<Sample> {
    let parallelism = workers.min(thread::available_parallelism()?.get());
    let tally = Tally::start();
    let stopwatch = Stopwatch::start()?;
    for id in 0..tasks {
        let count = tally::unit_task::<WORDS>(id);
        pool.execute(move || {
            job::keep_cpu(TASK_LENGTH);
            count();
        });
    }
    tally.wait_for(tasks)?;
    let mut sample = stopwatch.per_task(tasks)?;
    let ideal = TASK_LENGTH.as_nanos() as f64 / parallelism as f64;
    sample.insert(
        Metric::EfficiencyPercent,
        100.0 * ideal / sample[&Metric::NsPerTask],
    );
    Ok(sample)
}
