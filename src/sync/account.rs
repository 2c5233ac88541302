//! What a thread's busy-waiting has saved, less what it has cost.

use std::cell::Cell;
use std::time::Duration;

/// About the CPU time that a sleep and a wake-up cost, and so what a spin that succeeds saves.
pub(super) const SLEEP: Duration = Duration::from_micros(4);

/// The savings that a thread begins with, and the most that it can have, in nanoseconds. They last
/// for as long as a scheduler takes to move a partner off the thread's CPU.
const FULL: i64 = 4_000_000;
/// One part in this many of the time that passes is a gift, and is all that long spins can waste.
const GIFT: i64 = 200;

/// Once it is empty, its thread saves: it makes only brief attempts until the account is full again.
#[derive(Debug)]
pub(super) struct Account {
    savings: Cell<i64>,
    is_saving: Cell<bool>,
}

#[inline]
fn nanos(duration: Duration) -> i64 {
    duration.as_nanos().try_into().unwrap_or(i64::MAX)
}

impl Account {
    pub(super) const fn new() -> Self {
        Self {
            savings: Cell::new(FULL),
            is_saving: Cell::new(false),
        }
    }

    #[inline]
    pub(super) fn is_saving(&self) -> bool {
        self.is_saving.get()
    }

    #[inline]
    pub(super) fn settle(&self, saved: Duration, spent: Duration) {
        self.add(nanos(saved) - nanos(spent));
    }

    #[inline]
    pub(super) fn pass_time(&self, passed: Duration) {
        self.add(nanos(passed) / GIFT);
    }

    /// Lets the thread spend what it has, though the account is not full.
    pub(super) fn stop_saving(&self) {
        self.is_saving.set(false);
    }

    #[inline]
    fn add(&self, amount: i64) {
        let savings = self.savings.get().saturating_add(amount).clamp(0, FULL);
        self.savings.set(savings);
        self.is_saving
            .set(savings == 0 || self.is_saving.get() && savings < FULL);
    }
}
