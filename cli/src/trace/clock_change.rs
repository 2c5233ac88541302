//! The end of daylight saving, which lays two hours of local times over each other.

use std::ops::RangeInclusive;

const MINUTE: i64 = 60_000_000_000;
const HOUR: i64 = 60 * MINUTE;
/// A log that is in order still has rows this far out of it, since tasks are logged as they end.
const JITTER: i64 = 5 * MINUTE;
/// An hour, less the gap between two rows.
const JUMP: RangeInclusive<i64> = 30 * MINUTE..=HOUR + JITTER;
/// Clocks go back at night. By day, a jump is where the logs of two servers were joined.
const DAY_HOURS: RangeInclusive<i64> = 5..=21;

/// Watches local times in the order of their rows.
#[derive(Default)]
pub struct ClockChange {
    previous: Option<i64>,
    steps: u64,
    /// The sum of the steps that are no jumps. It is negative if the newest row comes first.
    drift: i128,
    /// For a log with its oldest row first, and for one with its newest.
    disorder: [Disorder; 2],
}

/// The steps against one order.
#[derive(Default)]
struct Disorder {
    steps: u64,
    /// The line of a jump in the last step. It was only one long task if the next step undoes it.
    pending: Option<u64>,
    first_jump: Option<u64>,
}

impl ClockChange {
    pub fn add(&mut self, time: i64, line: u64) {
        let Some(previous) = self.previous.replace(time) else {
            return;
        };
        let step = time.saturating_sub(previous);
        self.steps += 1;
        if !JUMP.contains(&step.saturating_abs()) {
            self.drift += i128::from(step);
        }
        let is_night = !DAY_HOURS.contains(&time.min(previous).div_euclid(HOUR).rem_euclid(24));
        for (disorder, against) in self.disorder.iter_mut().zip([step.saturating_neg(), step]) {
            let lasting = disorder.pending.take().filter(|_| against > -JUMP.start());
            disorder.first_jump = disorder.first_jump.or(lasting);
            disorder.steps += u64::from(against > JITTER);
            disorder.pending = (is_night && JUMP.contains(&against)).then_some(line);
        }
    }

    /// Where the clock went back, if the log is otherwise in order.
    pub fn line(&self) -> Option<u64> {
        let disorder = &self.disorder[usize::from(self.drift < 0)];
        let is_in_order = self.drift != 0 && disorder.steps <= 1 + self.steps / 100;
        disorder.first_jump.filter(|_| is_in_order)
    }
}
