//! Monotonic time that never overflows.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

/// A point in time, in nanoseconds since the process first read the clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Tick(pub(crate) u64);

impl Tick {
    /// Where every sum too large to hold ends up, some 584 years on.
    pub(crate) const NEVER: Self = Self(u64::MAX);

    #[inline]
    pub(crate) fn now() -> Self {
        let epoch = *EPOCH;
        Self(0).plus(epoch.elapsed())
    }

    pub(crate) fn at(instant: Instant) -> Self {
        Self(0).plus(instant.saturating_duration_since(*EPOCH))
    }

    #[inline]
    pub(crate) fn plus(self, duration: Duration) -> Self {
        let nanos = u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX);
        Self(self.0.saturating_add(nanos))
    }

    pub(crate) fn instant(self) -> Instant {
        *EPOCH + self.since(Self(0))
    }

    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}
