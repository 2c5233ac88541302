//! Many tasks in one call: a map, and a scope.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::job;
use super::stopwatch::Stopwatch;
use super::tally::{self, Tally};
use crate::metric::Sample;
use crate::pools::{MapPool, ScopePool, Task};

pub fn map<const WORDS: usize>(pool: &impl MapPool, items: u64) -> Result<Sample> {
    time_map(pool, items, tally::task::<WORDS>)
}

pub fn slow_map<const WORDS: usize>(
    pool: &impl MapPool,
    items: u64,
    length: Duration,
) -> Result<Sample> {
    time_map(pool, items, move |id| {
        let count = tally::task::<WORDS>(id);
        move || {
            job::keep_cpu(length);
            count()
        }
    })
}

fn time_map<T: Task<u64>>(
    pool: &impl MapPool,
    items: u64,
    item: impl Fn(u64) -> T + Send + 'static,
) -> Result<Sample> {
    let tally = Tally::start();
    let stopwatch = Stopwatch::start()?;
    let sum = pool.map((0..items).map(item));
    let sample = stopwatch.per_task(items)?;
    ensure!(
        sum == tally::expected_sum(items),
        "a result is wrong or missing"
    );
    tally.check(items)?;
    Ok(sample)
}

pub fn scope<const WORDS: usize>(pool: &impl ScopePool, tasks: u64) -> Result<Sample> {
    let ids: Vec<u64> = (0..tasks).collect();
    let tally = Tally::start();
    let stopwatch = Stopwatch::start()?;
    pool.scope(ids.iter().map(tally::borrowing_task::<WORDS>));
    let sample = stopwatch.per_task(tasks)?;
    tally.check(tasks)?;
    Ok(sample)
}
