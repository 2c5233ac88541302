//! Delayed tasks: what they cost, and how late they start.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::footprint::{SETTLE, bytes_each, resident_bytes};
use super::latency;
use super::stopwatch::nanos_each;
use super::tally::{self, Tally};
use crate::metric::{Metric, Sample};
use crate::pools::TimerPool;

/// The time between two timers of `lateness`. It is no multiple of a millisecond, so that they
/// fall all over the tick of a coarse clock.
const SPACING: Duration = Duration::from_micros(1037);
/// Keeps the first of them from falling due while the rest are being scheduled.
const LEAD: Duration = Duration::from_millis(10);

/// From one hour to a little over two, in an order that looks random.
fn distant_delay(id: u64) -> Duration {
    let scattered = id.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
    Duration::from_secs(3600) + Duration::from_micros(scattered)
}

/// Only a count, so it needs no ordering.
static FREED: AtomicU64 = AtomicU64::new(0);

/// A capture of no size, which shows when its task is dropped.
struct Witness;

impl Drop for Witness {
    fn drop(&mut self) {
        FREED.fetch_add(1, Relaxed);
    }
}

pub fn cancel<const WORDS: usize>(pool: impl TimerPool, tasks: u64) -> Result<Sample> {
    let tally = Tally::start();
    let all_freed = FREED.load(Relaxed) + tasks;
    let before = resident_bytes()?;

    let start = Instant::now();
    let schedule = |id| {
        let (task, witness) = (tally::unit_task::<WORDS>(id), Witness);
        pool.schedule(distant_delay(id), move || {
            drop(witness);
            task();
        })
    };
    let timers: Vec<_> = (0..tasks).map(schedule).collect();
    let scheduling = start.elapsed();
    let queued = resident_bytes()?;

    let start = Instant::now();
    timers.into_iter().for_each(|timer| pool.cancel(timer));
    let both = scheduling + start.elapsed();
    let mut sample = Sample::new();

    thread::sleep(SETTLE);
    tally.wait_for(0)?;
    sample.insert(Metric::BytesQueued, bytes_each(before, queued, tasks));
    sample.insert(
        Metric::BytesKept,
        bytes_each(before, resident_bytes()?, tasks),
    );

    // A pool that only marks a cancelled timer frees it when it is due, or here.
    let start = Instant::now();
    drop(pool);
    while FREED.load(Relaxed) < all_freed {
        thread::sleep(Duration::from_micros(200));
    }
    let until_freed = nanos_each(both + start.elapsed(), tasks);
    sample.insert(Metric::NsPerTaskUntilFreed, until_freed);
    Ok(sample)
}

pub fn lateness(pool: &impl TimerPool, tasks: u64) -> Result<Sample> {
    let tally = Tally::start();
    let starts: &[OnceLock<Instant>] = Vec::leak((0..tasks).map(|_| OnceLock::new()).collect());
    let mut due = Vec::with_capacity(starts.len());
    let mut delay = LEAD;
    for (id, start) in (0..).zip(starts) {
        delay += SPACING;
        due.push(Instant::now() + delay);
        pool.schedule(delay, move || {
            start.get_or_init(Instant::now);
            tally::record(id);
        });
    }
    // Polling meanwhile would keep a CPU awake, and wake-ups quicker than they are.
    thread::sleep(delay + SPACING);
    tally.wait_for(tasks)?;

    let late = starts.iter().zip(due).map(|(start, due)| {
        let start = start.get().context("a timer did not run")?;
        start
            .checked_duration_since(due)
            .context("a timer started early")
    });
    Ok(latency::percentiles(late.collect::<Result<_>>()?))
}
