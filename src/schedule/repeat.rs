//! How a series repeats.

use std::borrow::Cow;
use std::error::Error;
use std::time::Duration;
use std::{fmt, io};

use crate::sync::Tick;

/// A run that starts no later than this is on time. Otherwise the lateness of every wake-up would
/// add up under [`MissedTickBehavior::Delay`]. Windows ends a timed wait only at a tick of its clock,
/// which by default comes every 15.6 ms.
const ON_TIME: Duration = Duration::from_millis(if cfg!(windows) { 5 + 16 } else { 5 });

/// What a fixed-rate series does after it has fallen behind. The run that is overdue starts as
/// soon as it can in each case; they differ in the runs after it.
///
/// With a period of 50 ms and a first run that takes 170 ms, runs start at:
///
/// | | ms |
/// |---|---|
/// | `Burst` | 0, 170, 170, 170, 200 |
/// | `Delay` | 0, 170, 220, 270, 320 |
/// | `Skip` | 0, 170, 200, 250, 300 |
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MissedTickBehavior {
    /// Catch up: run back to back until every tick has had its run, as the JDK does.
    #[default]
    Burst,
    /// Count the period from the late run's start.
    Delay,
    /// Leave out the missed ticks, and keep to the original ones.
    Skip,
}

/// What a panic in one run does to a series. It is counted and reported either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OnPanic {
    /// The series ends, and its handle gives the panic.
    End,
    /// The series goes on.
    #[default]
    Continue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Rhythm {
    FixedRate,
    FixedDelay,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Rules {
    rhythm: Rhythm,
    period: Duration,
    missed: MissedTickBehavior,
    pub(super) on_panic: OnPanic,
}

impl Rules {
    /// When the next run is due, given the times of the last.
    pub(super) fn next_due(&self, due: Tick, started: Tick, ended: Tick) -> Tick {
        let late = started.since(due);
        let from = match (self.rhythm, self.missed) {
            (Rhythm::FixedDelay, _) => ended,
            (_, MissedTickBehavior::Delay) if late > ON_TIME.min(self.period) => started,
            (_, MissedTickBehavior::Skip) => {
                let period = Tick(0).plus(self.period).0;
                Tick(due.0 + started.0.saturating_sub(due.0) / period * period)
            }
            _ => due,
        };
        from.plus(self.period)
    }
}

/// The timing of a series, for [`schedule_repeating`](crate::Executor::schedule_repeating).
///
/// ```
/// use corepool::{MissedTickBehavior, OnPanic, Repeat};
/// use std::time::Duration;
///
/// let heartbeat = Repeat::fixed_rate(Duration::from_secs(10))?
///     .initial_delay(Duration::ZERO)
///     .missed_ticks(MissedTickBehavior::Skip)
///     .on_panic(OnPanic::End)
///     .label("heartbeat");
/// # Ok::<(), corepool::ZeroPeriod>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Repeat {
    pub(super) rules: Rules,
    pub(super) initial_delay: Duration,
    pub(super) label: Option<Cow<'static, str>>,
}

impl Repeat {
    /// Runs are due one period apart, however long they take.
    ///
    /// # Errors
    ///
    /// If the period is zero.
    ///
    /// ```
    /// assert!(corepool::Repeat::fixed_rate(std::time::Duration::ZERO).is_err());
    /// ```
    pub fn fixed_rate(period: Duration) -> Result<Self, ZeroPeriod> {
        Self::new(Rhythm::FixedRate, period)
    }

    /// Each run is due this long after the last one ended.
    ///
    /// # Errors
    ///
    /// If the delay is zero.
    ///
    /// ```
    /// let sweep = corepool::Repeat::fixed_delay(std::time::Duration::from_secs(60))?;
    /// # Ok::<(), corepool::ZeroPeriod>(())
    /// ```
    pub fn fixed_delay(delay: Duration) -> Result<Self, ZeroPeriod> {
        Self::new(Rhythm::FixedDelay, delay)
    }

    fn new(rhythm: Rhythm, period: Duration) -> Result<Self, ZeroPeriod> {
        if period.is_zero() {
            return Err(ZeroPeriod);
        }
        Ok(Self {
            rules: Rules {
                rhythm,
                period,
                missed: MissedTickBehavior::default(),
                on_panic: OnPanic::default(),
            },
            initial_delay: period,
            label: None,
        })
    }

    /// How long after scheduling the first run is due. Default: one period.
    pub fn initial_delay(mut self, delay: Duration) -> Self {
        self.initial_delay = delay;
        self
    }

    /// Default: `Burst`. A series with a fixed delay has no ticks to miss.
    pub fn missed_ticks(mut self, behavior: MissedTickBehavior) -> Self {
        self.rules.missed = behavior;
        self
    }

    /// Default: `Continue`.
    pub fn on_panic(mut self, on_panic: OnPanic) -> Self {
        self.rules.on_panic = on_panic;
        self
    }

    /// The [label](crate::TaskBuilder::label) of every run.
    pub fn label(mut self, label: impl Into<Cow<'static, str>>) -> Self {
        self.label = Some(label.into());
        self
    }
}

/// The error of a [`Repeat`] with a period of zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ZeroPeriod;

impl fmt::Display for ZeroPeriod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the period of a repeating task must be above zero")
    }
}

impl Error for ZeroPeriod {}

impl From<ZeroPeriod> for io::Error {
    fn from(error: ZeroPeriod) -> Self {
        Self::new(io::ErrorKind::InvalidInput, error)
    }
}
