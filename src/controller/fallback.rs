//! Remembers the size from before an outage, and checks whether the pool can go back to it.
//!
//! In an outage more threads end more calls, so the pool may grow, and then keep the downstream
//! from recovering. From that size, a service that is down looks like one that the pool crushes.
//! Only a **check** tells them apart: the pool drains to the old size, and tries it briefly.

use std::time::Duration;

use super::observation::{Interval, Observation};
use super::search::Search;
use super::task_time::TaskTime;

/// Task times or sizes within this factor are the same, and task times past `SHARP` have changed.
const SAME: f64 = 1.5;
const SHARP: f64 = 3.0;
/// A collapse costs a fifth of the throughput when home has grown by this factor.
const GROWN: f64 = 1.2;
/// The usual task time rests on this many times as many tasks as the recent one.
const MEMORY: f64 = 8.0;
/// No judgement rests on fewer tasks.
const FEWEST_TASKS: f64 = 24.0;
const ROUND_SECONDS: f64 = 0.5;
/// The time between two checks, which is most of the time that a recovery takes.
const PERIOD: Duration = Duration::from_secs(4);
/// Calls that time out or crowd each other all end within this many of their mean times.
const LONGEST_DRAIN: f64 = 2.0;

/// What has become of the task time.
#[derive(Clone, Copy, Debug)]
pub(super) enum Change {
    Slowed,
    /// Tasks are fast at this size, and the search had this threshold before they slowed.
    Restored {
        size: usize,
        threshold: usize,
        /// `None` after a time in which tasks were too fast to tell anything of the downstream.
        usual: Option<Duration>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Steady,
    Slow {
        check_at: Duration,
    },
    /// More tasks still run than the size that is to be tried.
    Draining {
        size: usize,
        first_end: Option<Duration>,
    },
    Trying {
        size: usize,
    },
}

/// The last size at which tasks took their usual time.
#[derive(Debug)]
pub(super) struct Fallback {
    size: usize,
    threshold: usize,
    state: State,
    /// Only an upper bound, until it is measured.
    usual_seconds: f64,
    is_measured: bool,
    /// Whether tasks have sped up since the size was taken, perhaps because they fail at once.
    sped_up: bool,
    /// For each task that succeeded. While tasks are slow, it starts anew with each round.
    recent: TaskTime,
    round_seconds: f64,
    /// The task time of the last round that was slow.
    slow_seconds: f64,
}

impl Fallback {
    pub(super) fn new(size: usize) -> Self {
        Self {
            size,
            threshold: usize::MAX,
            state: State::Steady,
            usual_seconds: f64::INFINITY,
            is_measured: false,
            sped_up: false,
            recent: TaskTime::default(),
            round_seconds: 0.0,
            slow_seconds: 0.0,
        }
    }

    /// The size that is being checked.
    pub(super) fn checking(&self) -> Option<usize> {
        match self.state {
            State::Draining { size, .. } | State::Trying { size } => Some(size),
            State::Steady | State::Slow { .. } => None,
        }
    }

    /// Whether to keep looking though nothing waits, as the running tasks may be too many.
    pub(super) fn is_wary(&self, running: usize) -> bool {
        self.state != State::Steady && running > self.size
    }

    /// Whether a check holds back tasks that could end, while it waits for some that do not.
    pub(super) fn is_in_the_way(&self) -> bool {
        matches!(
            self.state,
            State::Draining {
                first_end: Some(_),
                ..
            }
        )
    }

    pub(super) fn end_check(&mut self, now: Duration) {
        if self.checking().is_some() {
            // Long tasks must have time to show the search something in between.
            let check_at = now + PERIOD.max(Duration::from_secs_f64(4.0 * self.usual_seconds));
            self.begin_round(State::Slow { check_at });
        }
    }

    /// Learns from a time in which nobody looked. That all tasks fitted in `limit` bounds their time.
    pub(super) fn skip(&mut self, interval: &Interval, limit: usize) {
        let tasks = interval.succeeded() as f64;
        if !self.is_measured && tasks > FEWEST_TASKS + limit as f64 {
            let most = limit as f64 * interval.seconds / tasks;
            self.usual_seconds = self.usual_seconds.min(most);
        }
    }

    pub(super) fn record(
        &mut self,
        interval: &Interval,
        seen: &Observation,
        search: &Search,
    ) -> Option<Change> {
        let home = search.home();
        self.recent
            .add(interval.running, interval.seconds, interval.succeeded());
        self.round_seconds += interval.seconds;
        let has_grown =
            home as f64 > GROWN * self.size as f64 || seen.running as f64 > SAME * self.size as f64;
        let fits = seen.waiting == 0 && interval.refused == 0 && seen.running <= self.size;
        let all_fail = interval.failed > 0 && self.recent.tasks() == 0.0;
        match self.state {
            State::Steady if !self.has_slowed(interval.running) => self.follow(interval, search),
            State::Steady if self.sped_up && !has_grown => return Some(self.restore()),
            State::Steady => {
                self.begin_round(State::Slow { check_at: seen.now });
                return Some(Change::Slowed);
            }
            _ if has_grown && fits => return Some(self.restore()),
            State::Slow { check_at } if seen.now >= check_at && (has_grown || all_fail) => {
                // The service may come back weaker. If nothing is to be lost, try the fewest
                // threads that can show in a second that it is back.
                let fewest = (FEWEST_TASKS * self.usual_seconds).ceil() as usize;
                let size = if all_fail {
                    fewest.max(*seen.bounds().start()).min(self.size)
                } else {
                    self.size
                };
                self.state = State::Draining {
                    size,
                    first_end: None,
                };
            }
            State::Slow { .. } => return self.end_slow_round(seen, home),
            State::Draining { size, first_end } => {
                let first_end = first_end.or((interval.ended > 0).then_some(seen.now));
                self.drain(size, first_end, seen, home);
            }
            State::Trying { size } => return self.judge(size, seen.now, home),
        }
        None
    }

    fn has_slowed(&self, running: f64) -> bool {
        let tasks = self.recent.tasks().max(FEWEST_TASKS + running);
        self.recent.thread_seconds() > SHARP * self.usual_seconds * tasks
    }

    fn follow(&mut self, interval: &Interval, search: &Search) {
        let (tasks, recent) = (interval.succeeded() as f64, self.recent.so_far());
        if !self.has_tasks(0) || recent > SAME * self.usual_seconds {
            return;
        }
        if self.is_measured {
            let weight = tasks / (tasks + MEMORY * self.recent.tasks());
            self.usual_seconds += weight * (recent - self.usual_seconds);
        } else if self.round_seconds > ROUND_SECONDS / 10.0 {
            (self.usual_seconds, self.is_measured) = (recent, true);
        }
        self.sped_up |= self.is_measured && recent * SHARP < self.usual_seconds;
        if !self.sped_up {
            (self.size, self.threshold) = (search.home(), search.threshold());
        }
    }

    fn end_slow_round(&mut self, seen: &Observation, home: usize) -> Option<Change> {
        if !self.has_tasks(seen.running) || self.round_seconds < ROUND_SECONDS {
            return None;
        }
        if self.recent.so_far() > SAME * self.usual_seconds {
            self.slow_seconds = self.recent.so_far();
            self.begin_round(self.state);
            return None;
        }
        // A search that has found relief by itself is best left to go on.
        let is_news = home >= self.size || self.sped_up;
        let change = self.restore();
        is_news.then_some(change)
    }

    fn drain(&mut self, size: usize, first_end: Option<Duration>, seen: &Observation, home: usize) {
        let seconds = first_end.map_or(0.0, |end| seen.now.saturating_sub(end).as_secs_f64());
        // In a drain, the mean time that a task has left is half of the whole.
        let task_seconds = if self.slow_seconds > 0.0 {
            self.slow_seconds.max(self.recent.so_far() / SAME)
        } else {
            2.0 * self.recent.so_far()
        };
        if seen.running <= size {
            let least = self.recent.thread_seconds() / (self.recent.tasks() + size as f64);
            self.slow_seconds = self.slow_seconds.max(least);
            self.begin_round(State::Trying { size });
        } else if seconds > LONGEST_DRAIN * task_seconds {
            // Some tasks are simply long, so their time is the usual one from now on.
            *self = Self::new(home);
        } else {
            self.state = State::Draining { size, first_end };
        }
    }

    /// Goes on trying `size` while its tasks look faster, until enough of them have ended.
    fn judge(&mut self, size: usize, now: Duration, home: usize) -> Option<Change> {
        // Tasks that are this much faster make up for the threads, or show a collapse.
        let relief = (0.85 * home as f64 / size as f64).clamp(1.7, SHARP);
        let patience = (6.0 * self.usual_seconds).max(ROUND_SECONDS);
        if self.recent.tasks() > 0.0 && self.recent.so_far() * relief < self.slow_seconds {
            // The first task that ends on each thread is from before the check.
            if self.has_tasks(size.saturating_mul(2)) {
                self.size = size;
                return Some(self.restore());
            }
        } else if self.round_seconds > patience.min(self.slow_seconds / 2.0) {
            self.end_check(now);
        }
        None
    }

    fn has_tasks(&self, beyond: usize) -> bool {
        self.recent.tasks() > FEWEST_TASKS + beyond as f64
    }

    fn begin_round(&mut self, state: State) {
        (self.state, self.round_seconds) = (state, 0.0);
        self.recent = TaskTime::default();
    }

    fn restore(&mut self) -> Change {
        let (size, threshold) = (self.size, self.threshold);
        let usual = (!self.sped_up).then(|| Duration::from_secs_f64(self.usual_seconds));
        if self.sped_up {
            *self = Self {
                threshold,
                ..Self::new(size)
            };
        }
        self.begin_round(State::Steady);
        self.slow_seconds = 0.0;
        Change::Restored {
            size,
            threshold,
            usual,
        }
    }
}
