//! Brief busy-waiting, for as long as it pays.

use std::cell::Cell;
use std::hint::spin_loop;
// A streak is only a hint, so it needs no ordering, and may lose an update.
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::time::Duration;

use super::account::{Account, SLEEP};
use super::primitives::CAN_SPIN;
use super::tick::Tick;
use super::yielder::{RealCpu, Spinning, Yielder};

/// The longest spin. It is more than a wake-up takes, even in a virtual machine, so that a partner
/// who has fallen asleep can get back in step.
pub(super) const LIMIT: Duration = Duration::from_micros(100);
/// The longest spin of a thread that mostly lends its CPU to others, by the wall clock.
const LIMIT_IN_TURNS: Duration = Duration::from_millis(1);
/// The spin of a thread that is saving. It is enough to find a partner that is spinning too.
const BRIEF: Duration = Duration::from_nanos(1200);

/// A thread spins only if its last wait began at most this long ago. Waits that come more seldom
/// have a partner that is asleep or slow.
const HOT: Duration = Duration::from_micros(400);

/// What each task of a batch earns, since a busy flow would need many wake-ups without spins.
const EARNED: Duration = Duration::from_nanos(200);
/// A batch of this many tasks shows a busy flow, however seldom its worker has had to wait.
const LARGE_BATCH: usize = 16;

/// Once this many spins have failed, a thread that is saving tries only one in `RETRY_EVERY`.
const MOST_FAILURES: u32 = 4;
const RETRY_EVERY: u32 = 16;

/// Counts the waits that came soon after the one before.
///
/// A partner that waits for each result keeps a streak going. Arrivals at random soon break it, and
/// a spin for the next of those would mostly be in vain.
#[derive(Debug, Default)]
pub(crate) struct Streak(AtomicU8);

impl Streak {
    /// The length from which a spin is worth trying.
    const LONG: u8 = 16;
    /// What a late wait takes off the length.
    const SETBACK: u8 = 8;

    /// Notes a wait that began this long after the last, and says whether to spin for it.
    #[inline]
    fn goes_on(&self, passed: Duration, follows_large_batch: bool) -> bool {
        let before = self.0.load(Relaxed);
        let length = if follows_large_batch {
            before.max(4 * Self::LONG)
        } else if passed < LIMIT {
            before.saturating_add(1)
        } else {
            before.saturating_sub(Self::SETBACK)
        };
        // A long streak stays at its most, so workers that share one do not write to it.
        if length != before {
            self.0.store(length, Relaxed);
        }
        length >= Self::LONG && passed <= HOT
    }
}

/// One thread's record of its spins, which decides whether and how long it spins next.
#[derive(Debug)]
pub(crate) struct Spinner {
    account: Account,
    yielder: Yielder,
    streak: Streak,
    last_wait: Cell<Option<Tick>>,
    follows_large_batch: Cell<bool>,
    /// Rises with each wait that no spin ended, and falls with each that one did.
    failures: Cell<u32>,
}

impl Spinner {
    pub(crate) const fn new(spinning: Spinning) -> Self {
        Self {
            account: Account::new(),
            yielder: Yielder::new(spinning),
            streak: Streak(AtomicU8::new(0)),
            last_wait: Cell::new(None),
            follows_large_batch: Cell::new(false),
            failures: Cell::new(0),
        }
    }

    #[inline]
    pub(crate) fn note_batch(&self, tasks: usize) {
        self.account.settle(EARNED * tasks as u32, Duration::ZERO);
        if tasks >= LARGE_BATCH {
            self.follows_large_batch.set(true);
        }
    }

    /// Spins until `ready`, for a short while. False if it gave up, or did not try.
    #[inline]
    pub(crate) fn spin(&self, ready: impl FnMut() -> bool) -> bool {
        self.spin_in(&self.streak, ready)
    }

    /// As [`spin`](Self::spin), for threads that take turns at one wait, and so share its streak.
    #[inline]
    pub(crate) fn spin_in(&self, streak: &Streak, mut ready: impl FnMut() -> bool) -> bool {
        if !CAN_SPIN {
            return ready();
        }
        if ready() {
            return true;
        }
        let start = Tick::now();
        let Some(limit) = self.begin_wait(streak, start) else {
            return false;
        };
        self.yielder.begin_wait(start);
        let (mut now, mut paid) = (start, false);
        while !paid && self.yielder.waited(now) < limit && now.since(start) < LIMIT_IN_TURNS {
            now = self.yielder.go_on_waiting(&RealCpu, now);
            paid = (0..8).any(|_| {
                spin_loop();
                ready()
            });
            if !paid {
                now = Tick::now();
            }
        }
        // Time in which the thread was off the CPU has cost nothing.
        self.end_spin(paid, limit.min(self.yielder.waited(now)));
        paid
    }

    /// This is for a thread that is kept busy by one who waits for it, and so gets to no spin.
    #[inline]
    pub(crate) fn take_turns(&self) {
        if CAN_SPIN {
            self.yielder.take_turns(&RealCpu, Tick::now());
        }
    }

    /// Gives the longest that this wait may spin, if it may.
    #[inline]
    fn begin_wait(&self, streak: &Streak, now: Tick) -> Option<Duration> {
        let last = self.last_wait.replace(Some(now));
        let passed = last.map_or(Duration::MAX, |last| now.since(last));
        self.account.pass_time(passed);
        if !streak.goes_on(passed, self.follows_large_batch.take()) {
            return None;
        }
        if !self.account.is_saving() {
            return Some(LIMIT);
        }
        let failures = self.failures.get();
        if failures >= MOST_FAILURES && !failures.is_multiple_of(RETRY_EVERY) {
            self.failures.set(failures.wrapping_add(1));
            return None;
        }
        Some(BRIEF)
    }

    #[inline]
    fn end_spin(&self, paid: bool, time: Duration) {
        let failures = self.failures.get();
        if paid {
            self.failures
                .set(failures.min(MOST_FAILURES).saturating_sub(1));
            self.account.settle(SLEEP, time);
            return;
        }
        self.failures.set(failures.wrapping_add(1));
        // Brief spins are not charged, or the account would never fill again.
        if !self.account.is_saving() {
            self.account.settle(Duration::ZERO, time);
        }
    }
}

/// Keeps the CPU for this long, touching no shared memory.
pub(crate) fn pause(duration: Duration) {
    pause_until(Tick::now().plus(duration), || false);
}

/// Keeps the CPU until then, unless `is_cut_short`.
pub(crate) fn pause_until(end: Tick, is_cut_short: impl Fn() -> bool) {
    while CAN_SPIN && !is_cut_short() && Tick::now() < end {
        spin_loop();
    }
}

#[cfg(all(test, not(corepool_loom)))]
mod tests {
    use super::*;

    /// The time that a thread spins for each wait, if work comes after these gaps.
    fn spun_for_each(spinner: &Spinner, gaps: impl ExactSizeIterator<Item = Duration>) -> Duration {
        let (mut now, mut spun, waits) = (Tick(0), Duration::ZERO, gaps.len());
        for gap in gaps {
            if let Some(limit) = spinner.begin_wait(&spinner.streak, now) {
                spinner.end_spin(gap <= limit, gap.min(limit));
                spun += gap.min(limit);
            }
            now = now.plus(gap);
        }
        spun / waits as u32
    }

    #[test]
    fn a_round_trip_keeps_its_spin() {
        let gap = Duration::from_micros(2);
        let spun = spun_for_each(&Spinner::new(Spinning::InFlow), (0..100_000).map(|_| gap));
        assert!(spun > gap * 99 / 100, "{spun:?}");
    }

    #[test]
    fn arrivals_at_random_waste_less_than_a_quarter_of_a_sleep_each() {
        let mut random = fastrand::Rng::with_seed(1);
        for per_second in [1_000, 3_000, 10_000, 30_000, 100_000] {
            let gap = |_| Duration::from_secs_f64(-(1.0 - random.f64()).ln() / per_second as f64);
            let spun = spun_for_each(
                &Spinner::new(Spinning::InFlow),
                (0..2 * per_second).map(gap),
            );
            assert!(spun < SLEEP / 4, "{spun:?} at {per_second} a second");
        }
    }

    #[test]
    fn a_worker_takes_over_the_streak_of_another() {
        let (streak, start) = (Streak::default(), Tick(0));
        let last_of = |waits: u32| {
            let worker = Spinner::new(Spinning::InFlow);
            let wait = |n| worker.begin_wait(&streak, start.plus(BRIEF * n));
            (0..waits).map(wait).fold(None, |_, limit| limit)
        };
        assert_eq!(last_of(2), None);
        assert_eq!(last_of(100), Some(LIMIT));
        assert_eq!(last_of(2), Some(LIMIT));
    }
}
