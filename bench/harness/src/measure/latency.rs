//! Time from submitting one task to having its result.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use cpu_time::ProcessTime;

use super::stopwatch::Stopwatch;
use super::tally::{self, Tally};
use crate::metric::{Metric, Sample};
use crate::pools::Pool;
use crate::workload::{COLD_PAUSE, MIN_TRIPS, trips_time};

pub fn round_trip<const WORDS: usize>(pool: &impl Pool, trips: u64) -> Result<Sample> {
    time_trips::<WORDS>(pool, trips, Duration::ZERO)
}

pub fn cold_wake<const WORDS: usize>(pool: &impl Pool, trips: u64) -> Result<Sample> {
    time_trips::<WORDS>(pool, trips, COLD_PAUSE)
}

fn time_trips<const WORDS: usize>(pool: &impl Pool, trips: u64, pause: Duration) -> Result<Sample> {
    let tally = Tally::start();
    let mut times = Vec::with_capacity(usize::try_from(trips)?);
    let deadline = Instant::now() + trips_time(trips);
    let cpu = ProcessTime::try_now()?;
    for id in 0..trips {
        if !pause.is_zero() {
            thread::sleep(pause);
        }
        let start = Instant::now();
        let result = pool.submit(tally::task::<WORDS>(id))();
        times.push(start.elapsed());
        ensure!(result == id, "task {id} gave another task's result");
        if pause.is_zero() && id >= MIN_TRIPS && start > deadline {
            break;
        }
    }
    let cpu = cpu.try_elapsed()?;
    let trips = times.len() as u64;
    tally.wait_for(trips)?;
    let mut sample = percentiles(times);
    sample.insert(Metric::CpuMicrosPerTask, micros(cpu) / trips as f64);
    Ok(sample)
}

pub fn one_call<const WORDS: usize>(pool: &impl Pool, id: u64) -> u64 {
    pool.submit(tally::task::<WORDS>(id))()
}

/// The mean time of `call`, which runs the task of that number and gives its result.
pub fn one_by_one(calls: u64, call: impl Fn(u64) -> Result<u64>) -> Result<Sample> {
    let (tally, stopwatch) = (Tally::start(), Stopwatch::start()?);
    for id in 0..calls {
        ensure!(call(id)? == id, "task {id} gave another task's result");
    }
    let sample = stopwatch.per_task(calls)?;
    tally.check(calls)?;
    Ok(sample)
}

/// The p50 and p99 of at least one time, by nearest rank.
pub fn percentiles(mut times: Vec<Duration>) -> Sample {
    times.sort_unstable();
    let at = |percent: usize| micros(times[(times.len() * percent).div_ceil(100) - 1]);
    Sample::from([(Metric::P50Micros, at(50)), (Metric::P99Micros, at(99))])
}

/// Keeps a pace without drifting: it returns at once if `moment` has passed.
pub fn sleep_until(moment: Instant) {
    thread::sleep(moment.saturating_duration_since(Instant::now()));
}

pub fn micros(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e3
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_by_nearest_rank() {
        let of = |count| percentiles((1..=count).rev().map(Duration::from_micros).collect());
        assert!(of(200).into_values().eq([100.0, 198.0]));
        assert!(of(1).into_values().eq([1.0, 1.0]));
    }
}
