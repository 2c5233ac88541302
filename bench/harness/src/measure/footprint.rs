//! What a pool takes from its process: memory, and CPU time while idle.

use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};

use super::stopwatch::OthersCpu;
use super::tally::{self, Tally};
use super::{Occupied, latency, throughput};
use crate::metric::{Metric, Sample};
use crate::pools::Pool;

/// Time for workers to stop spinning, tidy up and sleep.
pub const SETTLE: Duration = Duration::from_millis(100);
/// A pool may wake once more after a burst, to free its buffers.
const WIND_DOWN: Duration = Duration::from_millis(500);
const IDLE_WATCH: Duration = Duration::from_millis(200);

pub fn memory<const WORDS: usize>(pool: &impl Pool, workers: usize, tasks: u64) -> Result<Sample> {
    let tally = Tally::start();
    let occupied = Occupied::all(pool, workers);
    let before = resident_bytes()?;
    for id in 0..tasks {
        pool.execute(tally::unit_task::<WORDS>(id));
    }
    let queued = resident_bytes();
    occupied.release();
    tally.wait_for(tasks)?;
    thread::sleep(SETTLE);
    Ok(Sample::from([
        (Metric::BytesQueued, bytes_each(before, queued?, tasks)),
        (
            Metric::BytesKept,
            bytes_each(before, resident_bytes()?, tasks),
        ),
    ]))
}

pub fn idle<const WORDS: usize>(pool: &impl Pool, tasks: u64) -> Result<Sample> {
    throughput::burst::<WORDS>(pool, 1, tasks)?;
    thread::sleep(WIND_DOWN);
    let cpu = OthersCpu::start()?;
    thread::sleep(IDLE_WATCH);
    let rate = latency::micros(cpu.elapsed()?) / IDLE_WATCH.as_secs_f64();
    Ok(Sample::from([(Metric::CpuMicrosPerSecond, rate)]))
}

pub fn bytes_each(before: usize, after: usize, tasks: u64) -> f64 {
    after.saturating_sub(before) as f64 / tasks as f64
}

/// Resident memory leaves out spare capacity that was never touched, takes in the allocator's
/// overhead, and needs no counting allocator, which would slow every other workload.
pub fn resident_bytes() -> Result<usize> {
    // glibc holds on to small freed blocks, which would count against a pool that did free them.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[allow(unsafe_code)]
    // SAFETY: `malloc_trim` has no precondition, is thread-safe, and releases only free pages.
    unsafe {
        libc::malloc_trim(0);
    }
    let stats = memory_stats::memory_stats().context("this system reports no resident memory")?;
    Ok(stats.physical_mem)
}
