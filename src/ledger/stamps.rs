//! Which arrivals need a look at the clock.

use std::mem;
use std::num::NonZeroU32;

use crate::sync::Tick;
use crate::task::Stamp;

#[derive(Debug)]
#[repr(C)] // What every submission touches comes first.
pub(super) struct Stamps {
    /// How many more tasks may arrive before one needs a decision.
    unstamped: u32,
    /// How many tasks, beyond `unstamped`, come before the next one in the timing sample.
    until_sample: u32,
    sample_every: Option<NonZeroU32>,
    /// Whether the pool has a longest wait, or is being recorded.
    stamps_all: bool,
}

impl Stamps {
    pub(super) fn new(sample_every: Option<NonZeroU32>) -> Self {
        Self {
            unstamped: 0,
            until_sample: 0,
            sample_every,
            stamps_all: false,
        }
    }

    pub(super) fn set_stamps_all(&mut self, stamps_all: bool) {
        let unstamped = mem::take(&mut self.unstamped);
        self.until_sample = self.until_sample.saturating_add(unstamped);
        self.stamps_all = stamps_all;
    }

    /// Whether the next arrival is sure to need no stamp.
    #[inline]
    pub(super) fn can_skip(&self) -> bool {
        self.unstamped > 0
    }

    /// Counts an arrival, and stamps it if it needs that.
    #[inline(always)]
    pub(super) fn next(&mut self, now: impl FnOnce() -> Tick) -> Option<Stamp> {
        if self.can_skip() {
            self.unstamped -= 1;
            return None;
        }
        self.decide(now)
    }

    #[inline(never)]
    fn decide(&mut self, now: impl FnOnce() -> Tick) -> Option<Stamp> {
        let (sampled, following) = match (self.sample_every, self.until_sample.checked_sub(1)) {
            (None, _) => (false, u32::MAX),
            (Some(_), Some(left)) => (false, left),
            (Some(every), None) => (true, every.get() - 1),
        };
        (self.unstamped, self.until_sample) = if self.stamps_all {
            (0, following)
        } else {
            (following, 0)
        };
        if sampled {
            return Some(Stamp::new(now()).sampled());
        }
        self.stamps_all.then(|| Stamp::new(now()))
    }
}
