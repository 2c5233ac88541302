//! The tiny task, and the proof that each one ran.
//!
//! A task adds its capture to counters that belong to its thread, so that tasks share no cache
//! line. A run compares the totals with what its tasks must add up to.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use crossbeam_utils::CachePadded;

use crate::pools::Task;

/// A poll takes a CPU from the workers, so polls come this fraction of the run apart: seldom, but
/// with an error well below 1%.
const POLLS_PER_RUN: u32 = 200;
/// With no task finishing for this long, the rest are taken as lost.
pub const STALL: Duration = Duration::from_secs(5);

#[derive(Default)]
struct Counters {
    count: AtomicU64,
    sum: AtomicU64,
}

static ALL: Mutex<Vec<&'static Counters>> = Mutex::new(Vec::new());

thread_local! {
    static MINE: &'static Counters = {
        let counters: &CachePadded<Counters> = Box::leak(Box::default());
        ALL.lock().unwrap().push(counters);
        counters
    };
}

/// Counts one task on this thread.
#[inline]
pub fn record(value: u64) {
    MINE.with(|mine| {
        // One writer, so no read-modify-write. The Release pairs with the Acquire in `totals`.
        mine.sum
            .store(mine.sum.load(Ordering::Relaxed) + value, Ordering::Relaxed);
        mine.count
            .store(mine.count.load(Ordering::Relaxed) + 1, Ordering::Release);
    });
}

fn totals() -> (u64, u64) {
    ALL.lock()
        .unwrap()
        .iter()
        .fold((0, 0), |(count, sum), counters| {
            // The Acquire pairs with the Release in `record`, so the sum covers the tasks counted.
            let count = count + counters.count.load(Ordering::Acquire);
            (count, sum + counters.sum.load(Ordering::Relaxed))
        })
}

/// Task number `id` of a run. It captures `WORDS` words, reads them all, and returns `id`.
#[inline]
pub fn task<const WORDS: usize>(id: u64) -> impl Task<u64> {
    let capture = [id; WORDS];
    move || {
        let id = capture.iter().sum::<u64>() / WORDS as u64;
        record(id);
        id
    }
}

/// The same task with no result.
#[inline]
pub fn unit_task<const WORDS: usize>(id: u64) -> impl Task<()> {
    let task = task::<WORDS>(id);
    move || {
        task();
    }
}

/// The same task on a borrowed `id`: it captures `WORDS` references, and reads through them all.
#[inline]
pub fn borrowing_task<const WORDS: usize>(id: &u64) -> impl FnOnce() + Send {
    let capture = [id; WORDS];
    move || record(capture.into_iter().sum::<u64>() / WORDS as u64)
}

/// What the tasks `0..tasks` add up to.
pub fn expected_sum(tasks: u64) -> u64 {
    tasks * tasks.saturating_sub(1) / 2
}

/// The tasks that have run since it was made. A process has one run at a time.
pub struct Tally {
    count: u64,
    sum: u64,
    start: Instant,
}

impl Tally {
    pub fn start() -> Self {
        let (count, sum) = totals();
        Self {
            count,
            sum,
            start: Instant::now(),
        }
    }

    /// Fails unless the tasks `0..tasks` have each run once by now.
    pub fn check(&self, tasks: u64) -> Result<()> {
        self.check_runs(&[tasks])
    }

    /// The same for several runs, each of which has its own tasks `0..length`.
    pub fn check_runs(&self, lengths: &[u64]) -> Result<()> {
        let (count, sum) = totals();
        let (count, sum) = (count - self.count, sum - self.sum);
        let tasks: u64 = lengths.iter().sum();
        ensure!(count == tasks, "{count} tasks ran, not {tasks}");
        ensure!(
            sum == lengths.iter().copied().map(expected_sum).sum::<u64>(),
            "one task ran in place of another"
        );
        Ok(())
    }

    /// Waits until the tasks `0..tasks` have run, and fails unless each ran once.
    pub fn wait_for(&self, tasks: u64) -> Result<()> {
        let mut progress = (0, Instant::now());
        loop {
            let count = totals().0 - self.count;
            if count >= tasks {
                return self.check(tasks);
            }
            if count > progress.0 {
                progress = (count, Instant::now());
            }
            ensure!(
                progress.1.elapsed() < STALL,
                "only {count} of {tasks} tasks ran"
            );
            thread::sleep(self.start.elapsed() / POLLS_PER_RUN);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tasks_capture_what_the_report_says() {
        assert_eq!(size_of_val(&unit_task::<2>(0)), 16);
        assert_eq!(size_of_val(&unit_task::<16>(0)), 128);
    }

    #[test]
    fn a_borrowing_task_captures_as_much() {
        assert_eq!(
            size_of_val(&borrowing_task::<8>(&0)),
            size_of::<[usize; 8]>()
        );
    }

    // One test, because the counters belong to the process.
    #[test]
    fn only_each_task_once_passes() {
        let check = |ids: &[u64]| {
            let tally = Tally::start();
            thread::scope(|scope| {
                for &id in ids {
                    scope.spawn(task::<16>(id));
                }
            });
            tally.wait_for(3).map_err(|error| error.to_string())
        };
        assert_eq!(check(&[2, 0, 1]), Ok(()));
        assert_eq!(check(&[0, 0, 1, 2]).unwrap_err(), "4 tasks ran, not 3");
        assert_eq!(
            check(&[0, 1, 1]).unwrap_err(),
            "one task ran in place of another"
        );
    }
}
