//! What one step costs in a pool that holds very many of something. No peer has these features.

use std::future::Future;
use std::pin::Pin;
use std::sync::Arc;
// The count only tells when the pool is ready, and publishes nothing.
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Waker};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use corepool::{OnDrop, Queue, Run, TaskBuilder, ThreadPool};
use harness::measure::own_cpu_nanos_each;
use harness::workload::Crowd;

/// Few beside the crowd, so that they hardly add to it.
const STEPS: usize = 500;
const HOUR: Duration = Duration::from_secs(3600);
const PATIENCE: Duration = Duration::from_secs(20);

pub fn nanos_each(crowd: Crowd, size: usize) -> Result<f64> {
    match crowd {
        Crowd::Tenants => tenants(size),
        Crowd::Keys => keys(size),
        Crowd::Waiters => waiters(size),
        Crowd::Retries => retries(size),
        Crowd::BlockedWorkers => blocked_workers(size),
    }
}

/// One place in the queue is free, which no tenant in line may take.
fn tenants(tenants: usize) -> Result<f64> {
    let pool = busy_pool(tenants + 1)?;
    let call = |n: usize| started(pool.task().group(n % tenants));
    let mut calls: Vec<_> = (0..2 * tenants).map(call).collect();
    expect_waiting(&pool, tenants)?;
    calls.reserve(STEPS);
    time_steps(|n| calls.push(call(n)))
}

/// The retries fill the queue, and the workers are idle.
fn keys(keys: usize) -> Result<f64> {
    let pool = pool(2, keys)?;
    fail_once_each(&pool, keys, |task, name| task.key(name))?;
    let call = |n: usize| started(pool.task().key(n % keys));
    let mut calls: Vec<_> = (0..keys).map(call).collect();
    expect_waiting(&pool, keys)?;
    calls.reserve(STEPS);
    time_steps(|n| calls.push(call(n)))
}

fn waiters(waiters: usize) -> Result<f64> {
    let (pool, tenants) = (busy_pool(1)?, waiters.div_ceil(100));
    let call = |n: usize| started(pool.task().group(n % tenants));
    let _calls: Vec<_> = (0..=waiters).map(call).collect();
    expect_waiting(&pool, waiters)?;
    time_steps(|n| drop(call(n)))
}

fn retries(tenants: usize) -> Result<f64> {
    let pool = pool(2, 2 * tenants)?;
    fail_once_each(&pool, tenants, |task, name| task.group(name))?;
    own_cpu_nanos_each(tenants as u64, || {
        drop(pool.shutdown_now());
        Ok(())
    })
}

fn blocked_workers(workers: usize) -> Result<f64> {
    let pool = pool(workers + 1, 2 * workers + STEPS)?;
    pool.task().key("busy").execute(until_stopped)?;
    for _ in 0..workers {
        let same = pool.executor();
        pool.execute(move || _ = same.task().key("busy").spawn(|| ()).join())?;
    }
    wait_until(|| (pool.stats().active, pool.stats().queued) == (workers + 1, workers))?;
    // The last of them have queued their tasks, and have yet to fall asleep.
    thread::sleep(Duration::from_millis(100));
    time_steps(|_| _ = pool.task().key("other").spawn(|| ()))
}

fn pool(workers: usize, capacity: usize) -> Result<ThreadPool> {
    let builder = ThreadPool::fixed(workers).queue(Queue::Bounded(capacity));
    Ok(builder
        .stack_size(128 << 10)
        .on_drop(OnDrop::Stop)
        .build()?)
}

fn busy_pool(capacity: usize) -> Result<ThreadPool> {
    let pool = pool(2, capacity)?;
    (0..2).try_for_each(|_| pool.execute(until_stopped))?;
    wait_until(|| pool.stats().active == 2)?;
    Ok(pool)
}

fn until_stopped() {
    _ = corepool::sleep(Duration::MAX);
}

/// A call that has been polled once, and so is queued or in line.
fn started(task: TaskBuilder<'_>) -> Run<()> {
    let mut call = task.run(|| ());
    let polled = Pin::new(&mut call).poll(&mut Context::from_waker(Waker::noop()));
    assert!(polled.is_pending(), "the call has ended");
    call
}

/// Leaves that many tasks waiting an hour for their second attempts.
fn fail_once_each(
    pool: &ThreadPool,
    tasks: usize,
    options: fn(TaskBuilder<'_>, usize) -> TaskBuilder<'_>,
) -> Result<()> {
    let failures = Arc::new(AtomicUsize::new(0));
    for name in 0..tasks {
        let failures = Arc::clone(&failures);
        let attempt = move || Err::<(), _>(failures.fetch_add(1, Relaxed));
        options(pool.task(), name).submit_retrying([HOUR], attempt)?;
    }
    wait_until(|| failures.load(Relaxed) == tasks && pool.stats().active == 0)
}

fn expect_waiting(pool: &ThreadPool, calls: usize) -> Result<()> {
    let waiting = pool.stats().waiting;
    ensure!(waiting == calls, "{waiting} calls are in line, not {calls}");
    Ok(())
}

fn wait_until(is_ready: impl Fn() -> bool) -> Result<()> {
    let start = Instant::now();
    while !is_ready() {
        ensure!(start.elapsed() < PATIENCE, "the pool never got ready");
        thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}

fn time_steps(step: impl FnMut(usize)) -> Result<f64> {
    own_cpu_nanos_each(STEPS as u64, || {
        (0..STEPS).for_each(step);
        Ok(())
    })
}
