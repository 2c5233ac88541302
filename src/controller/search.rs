//! Chooses which size to try next, and for how long.

use std::f64::consts::LN_2;
use std::ops::RangeInclusive;
use std::time::Duration;

use super::observation::Interval;
use super::price::Price;
use super::probe::{Finding, Noise, Probe, Verdict};
use super::reason::Reason;
use super::slow_start::SlowStart;
use super::window::{Measure, Window};

/// A trial differs from home by 6% to a factor of two, and by at least one thread.
const SHORTEST_STRIDE: f64 = 0.06;
const LONGEST_STRIDE: f64 = LN_2;
/// A longer stride may leap over the best size, so its failure says little about those between.
const LEAP: f64 = 0.3;
/// The share of throughput that failed probes may cost, counting the rest after them.
const PROBING_BUDGET: f64 = 0.025;
/// In windows. A longer rest would be slow to notice that the downstream can take more.
const LONGEST_REST: u32 = 10;
/// In task times.
const LONGEST_WINDOW: f64 = 16.0;
/// Task times have jumped when they are surely this many times what the last probe found.
const JUMP: f64 = 1.65;
/// A doubling that gains this much shows that the threshold no longer holds.
const FULL_GAIN: f64 = 0.6;
/// A backlog is a surge when it would fill twice the threads, with this many tasks to spare.
const SURGE: usize = 8;

/// A climb towards the best size, one probe at a time.
#[derive(Debug)]
pub(super) struct Search {
    home: usize,
    /// The logarithm of the next trial over home.
    stride: f64,
    probe: Option<Probe>,
    slow_start: Option<SlowStart>,
    /// The size past which more threads slowed the tasks. A slow start goes no further.
    threshold: usize,
    /// Whether the task time had jumped in the last window.
    was_slow: bool,
    /// The windows to spend at home before the next probe.
    rest: u32,
    noise: Noise,
    price: Price,
    /// The task time at home, as the last probe found it.
    known_task_seconds: Option<f64>,
}

impl Search {
    pub(super) fn new(home: usize) -> Self {
        Self {
            home,
            stride: LONGEST_STRIDE,
            probe: None,
            slow_start: None,
            threshold: usize::MAX,
            was_slow: false,
            rest: 0,
            noise: Noise::RANDOM,
            price: Price::new(),
            known_task_seconds: None,
        }
    }

    pub(super) fn home(&self) -> usize {
        self.home
    }

    /// Home, or the trial during its windows.
    pub(super) fn size(&self) -> usize {
        match (&self.slow_start, &self.probe) {
            (Some(slow_start), _) => slow_start.size(),
            (_, Some(probe)) if probe.is_at_trial() => probe.trial,
            _ => self.home,
        }
    }

    /// Whether a slow start has gone above home.
    pub(super) fn is_doubling(&self) -> bool {
        self.slow_start.is_some() && self.size() > self.home
    }

    /// Begins a slow start if the backlog calls for one. Says whether it did.
    pub(super) fn meet_surge(
        &mut self,
        interval: &Interval,
        bounds: &RangeInclusive<usize>,
    ) -> bool {
        let begins = self.slow_start.is_none()
            && self.home <= self.threshold.min(*bounds.end()) / 2
            && self.is_surge(interval.demand, interval.refused > 0);
        if begins {
            self.probe = None;
            self.slow_start = Some(SlowStart::new(self.home));
        }
        begins
    }

    /// Nothing has had to wait for a while.
    pub(super) fn note_lull(&mut self) {
        if let Some(slow_start) = &mut self.slow_start {
            slow_start.spans_lull = true;
        }
    }

    /// Tasks have slowed. If a lull lies between two rounds, that says nothing of their sizes.
    pub(super) fn drop_old_rounds(&mut self) {
        self.slow_start.take_if(|slow_start| slow_start.spans_lull);
    }

    /// The size up to which a slow start may go.
    pub(super) fn threshold(&self) -> usize {
        self.threshold.max(self.home)
    }

    /// Goes down to `size`, and up from there by a slow start. Drops what was being measured.
    pub(super) fn return_to(&mut self, size: usize, threshold: usize, task_time: Option<Duration>) {
        // The slow tasks may have been those of a doubling, which has then failed.
        let was_doubling = self.is_doubling();
        let slow_start = self
            .slow_start
            .take()
            .filter(|rounds| was_doubling && !rounds.spans_lull);
        self.threshold = if threshold == usize::MAX {
            self.threshold.max(size)
        } else {
            threshold
        };
        self.home = self.size().min(size);
        (self.probe, self.stride, self.rest) = (None, SHORTEST_STRIDE, 0);
        self.known_task_seconds = task_time.map(|time| time.as_secs_f64());
        if let Some(slow_start) = slow_start {
            self.back_off(&slow_start, size);
        } else if self.home < self.threshold {
            self.slow_start = Some(SlowStart::new(self.home));
        }
    }

    /// The next window, for tasks of this length. It first lets those of another size end.
    pub(super) fn window(&self, task_time: Duration, settling: Duration) -> Window {
        if let Some(slow_start) = &self.slow_start {
            return slow_start.window();
        }
        let home = self.home as f64;
        let stride = self
            .probe
            .as_ref()
            .map_or(self.stride.abs().max(1.0 / home), Probe::stride);
        // With this many tasks in each window, the error of a pair is 0.4 of the stride.
        let tasks = 12.0 * self.noise.0 / stride.powi(2);
        // New threads end their short tasks first. The more tasks differ, the longer that misleads.
        let least = 2.0 + 3.0 * self.noise.0;
        let task_times = (tasks / home).max(least).min(LONGEST_WINDOW);
        Window::new(task_time.mul_f64(task_times), self.size()).after(settling)
    }

    /// Takes in a finished window. Gives the reason for the limit that follows it.
    pub(super) fn advance(&mut self, measure: Measure, bounds: &RangeInclusive<usize>) -> Reason {
        if measure.all_failed {
            // No size does better than another in an outage.
            self.probe = None;
            self.slow_start = None;
            return Reason::MoreDidNotHelp;
        }
        if let Some(slow_start) = self.slow_start.take() {
            return self.end_round(slow_start, &measure, bounds);
        }
        let size = self.size();
        let is_slow = size <= self.home && self.has_jumped(size, &measure);
        let was_slow = std::mem::replace(&mut self.was_slow, is_slow);
        if is_slow && !was_slow {
            // One such window may hold a short outage, which says nothing of the size.
            self.probe = None;
            return Reason::Probe;
        }
        if is_slow {
            self.price.raise();
            self.known_task_seconds = None;
            self.probe = None;
            self.rest = 0;
            self.stride = -LONGEST_STRIDE;
            if size != self.home {
                return Reason::Probe;
            }
        }
        if let Some(probe) = &mut self.probe {
            if let Some(finding) = probe.record(measure, &mut self.noise, self.price.value()) {
                let is_surge = self.is_surge(measure.demand, measure.any_refused);
                if finding.verdict == Verdict::Better && is_surge {
                    if finding.stride < 0.0 {
                        self.threshold = finding.trial;
                    } else if finding.gain > FULL_GAIN {
                        self.threshold = usize::MAX;
                    }
                }
                return self.conclude(&finding);
            }
        } else if self.rest > 0 {
            self.rest -= 1;
        } else if let Some(trial) = self.choose_trial(&measure, bounds) {
            self.probe = Some(Probe::new(self.home, trial, measure));
        }
        Reason::Probe
    }

    /// Moves home into `bounds`, and ends a probe outside them. Says whether there was a need to.
    pub(super) fn keep_within(&mut self, bounds: &RangeInclusive<usize>) -> bool {
        let trial = self.probe.as_ref().map_or(self.size(), |probe| probe.trial);
        let outside = !bounds.contains(&self.home) || !bounds.contains(&trial);
        if outside {
            self.slow_start = None;
            self.probe = None;
            self.home = self.home.clamp(*bounds.start(), *bounds.end());
        }
        outside
    }

    /// Ends a probe that may have caused a refusal. Says whether there was one.
    pub(super) fn yield_to_refusal(&mut self) -> bool {
        let to_blame = self
            .probe
            .as_ref()
            .is_some_and(|probe| probe.trial < self.home && !probe.was_refusing);
        if to_blame {
            self.give_up_probe();
        }
        to_blame
    }

    /// Makes home at least `size`. No probe has shown the worth of that, so the price goes up.
    pub(super) fn raise_to(&mut self, size: usize) {
        self.give_up_probe();
        self.slow_start = None;
        self.home = self.home.max(size);
        self.price.raise();
    }

    fn is_surge(&self, demand: usize, any_refused: bool) -> bool {
        any_refused || demand.saturating_sub(SURGE) / 2 > self.home
    }

    fn end_round(
        &mut self,
        mut slow_start: SlowStart,
        round: &Measure,
        bounds: &RangeInclusive<usize>,
    ) -> Reason {
        if let Some(size) = slow_start.record(round) {
            // Across a lull, it may be the tasks that have changed.
            let size = if slow_start.spans_lull {
                size.max(self.home)
            } else {
                size
            };
            self.back_off(&slow_start, size.clamp(*bounds.start(), *bounds.end()));
            return Reason::MoreDidNotHelp;
        }
        (self.home, self.stride) = (slow_start.size(), SHORTEST_STRIDE);
        let most = self.threshold.min(*bounds.end());
        if self.home < most && self.is_surge(round.demand, round.any_refused) {
            slow_start.double(most);
            self.slow_start = Some(slow_start);
        }
        Reason::Surge
    }

    /// Answers a slow start whose tasks slowed. The second time, the probes take over.
    fn back_off(&mut self, slow_start: &SlowStart, size: usize) {
        self.home = size;
        self.slow_start = slow_start.repeat_from(size);
        if self.slow_start.is_some() {
            return;
        }
        (self.threshold, self.stride) = (size, LONGEST_STRIDE / 2.0);
        self.known_task_seconds = Some(slow_start.fast_seconds());
        self.price.note(slow_start.fast_seconds(), SlowStart::ERROR);
        if slow_start.is_unproven(size) {
            self.price.raise();
            self.stride = -LONGEST_STRIDE;
        }
    }

    /// Turns round, so that the same probe does not do the same harm again.
    fn give_up_probe(&mut self) {
        if let Some(probe) = self.probe.take() {
            self.set_stride(-probe.stride() / 2.0);
            self.rest = LONGEST_REST;
        }
    }

    fn has_jumped(&self, size: usize, measure: &Measure) -> bool {
        self.known_task_seconds.is_some_and(|known| {
            let slowdown = size as f64 / measure.throughput / known;
            let error = (self.noise.0 / (measure.ended * slowdown)).sqrt();
            (slowdown / JUMP).ln() > 3.0 * error
        })
    }

    fn choose_trial(&self, measure: &Measure, bounds: &RangeInclusive<usize>) -> Option<usize> {
        let scaled = |stride: f64| (self.home as f64 * stride.exp()).round() as usize;
        // A trial that leaves no task waiting would never be measured, and so never end.
        let ceiling = if measure.any_refused {
            usize::MAX
        } else {
            measure.demand.saturating_sub(1)
        };
        let above = scaled(self.stride.abs())
            .min(ceiling)
            .max(self.home.saturating_add(1));
        let below = scaled(-self.stride.abs()).min(self.home - 1);
        let choices = if self.stride > 0.0 {
            [above, below]
        } else {
            [below, above]
        };
        choices
            .into_iter()
            .map(|size| size.clamp(*bounds.start(), *bounds.end()))
            .find(|&size| size != self.home)
    }

    fn conclude(&mut self, finding: &Finding) -> Reason {
        self.probe = None;
        let was_crowded = self.price.is_raised();
        self.price.learn(finding);
        let better = finding.verdict == Verdict::Better;
        let mut task_seconds = finding.home_task_seconds;
        if better {
            self.home = finding.trial;
            task_seconds *= (finding.stride - finding.gain).exp();
        } else {
            let pairs = f64::from(finding.pairs);
            let windows_lost = -finding.gain * pairs;
            let rest = (windows_lost / PROBING_BUDGET - 2.0 * pairs).max(0.0);
            self.rest = LONGEST_REST.min(rest as u32);
        }
        self.known_task_seconds = Some(task_seconds);
        // A descent keeps the price that it began with.
        if !better || finding.stride > 0.0 {
            self.price.follow(self.home, task_seconds);
        }

        let stride = self
            .stride
            .abs()
            .max(finding.stride.abs())
            .copysign(finding.stride);
        let leapt = finding.stride > LEAP && finding.trial > self.home.saturating_add(1);
        self.set_stride(match finding.verdict {
            Verdict::Better => stride * 2.0,
            Verdict::Worse if leapt && !was_crowded && !self.price.is_raised() => stride / 2.0,
            Verdict::Worse => -stride / 2.0,
            Verdict::Promising if stride.abs() < LEAP => stride * 2.0,
            Verdict::Promising | Verdict::Doubtful => -stride.clamp(-LEAP, LEAP),
        });
        match (stride > 0.0, better) {
            (true, true) => Reason::MoreHelped,
            (true, false) => Reason::MoreDidNotHelp,
            (false, true) => Reason::FewerSufficed,
            (false, false) => Reason::FewerDidNotSuffice,
        }
    }

    fn set_stride(&mut self, stride: f64) {
        self.stride = stride
            .abs()
            .clamp(SHORTEST_STRIDE, LONGEST_STRIDE)
            .copysign(stride);
    }
}
