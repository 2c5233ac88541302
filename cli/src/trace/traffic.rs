//! The tasks of a log in order of arrival, and the figures that describe them.

use std::fmt;
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde::Serialize;

use super::source::Source;
use crate::output::{number, quote, time};
use crate::percentile::Percentile;

const SECOND: i64 = 1_000_000_000;

pub fn seconds(nanos: i64) -> f64 {
    nanos as f64 / 1e9
}

/// In nanoseconds: a `Duration` would double the memory of a long log.
#[derive(Clone, Copy, Debug)]
pub struct Task {
    pub arrival: i64,
    pub length: i64,
}

impl Task {
    /// The length of a task whose duration is blank, until the mean is known.
    pub(super) const BLANK: i64 = -1;
}

/// At least one task. The first arrives at zero.
pub struct Trace {
    tasks: Vec<Task>,
    source: Source,
}

impl Trace {
    /// `tasks` have their times as the log has them, and at least one has a length.
    pub(super) fn new(mut tasks: Vec<Task>, source: Source) -> Self {
        let known =
            || (tasks.iter().map(|task| task.length)).filter(|&length| length != Task::BLANK);
        let mean = (known().map(i128::from).sum::<i128>() / known().count() as i128) as i64;
        for task in &mut tasks {
            if task.length == Task::BLANK {
                // A refused task ends as it arrives.
                task.length = mean;
            } else if source.times_are_ends {
                task.arrival = task.arrival.saturating_sub(task.length);
            }
        }
        // The order of the rows must not matter, and shortest first would flatter the waits. So a
        // hash orders the tasks that arrive together.
        let scatter = |task: &Task| (task.length as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        tasks.sort_unstable_by_key(|task| (task.arrival, scatter(task)));
        let start = tasks[0].arrival;
        for task in &mut tasks {
            task.arrival -= start;
        }
        Self { tasks, source }
    }

    /// The same tasks, each at a random moment of its second.
    pub(super) fn spread(&self) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        let mut tasks = self.tasks.clone();
        for task in &mut tasks {
            task.arrival += rng.random_range(0..SECOND);
        }
        Self::new(tasks, Source::default())
    }

    pub fn tasks(&self) -> &[Task] {
        &self.tasks
    }

    /// Keeps the tasks that arrive within `duration`, which is above zero.
    pub(super) fn truncate(&mut self, duration: Duration) {
        self.tasks
            .retain(|task| (task.arrival as u128) < duration.as_nanos());
    }

    /// When the last task would end if none had to wait.
    pub fn end(&self) -> Duration {
        let ends = self.tasks.iter().map(|task| task.arrival + task.length);
        Duration::from_nanos(ends.fold(1, i64::max) as u64)
    }

    pub fn task_seconds_at(&self, percentile: Percentile) -> f64 {
        let mut lengths: Vec<_> = self.tasks.iter().map(|task| task.length).collect();
        seconds(percentile.select(&mut lengths))
    }

    pub fn summary(&self) -> Summary {
        let tasks = self.tasks.len();
        let span = self.tasks[tasks - 1].arrival;
        let mut busy_seconds: Vec<_> = (self.tasks)
            .chunk_by(|a, b| a.arrival / SECOND == b.arrival / SECOND)
            .map(<[Task]>::len)
            .collect();
        busy_seconds.sort_unstable_by(|a, b| b.cmp(a));
        let all_seconds = (span / SECOND + 1) as usize;
        let mean_rate = tasks as f64 / seconds(span).max(1.0);
        let usual_rate = busy_seconds
            .get(all_seconds / 5)
            .map_or(0.0, |&count| count as f64);
        let work: i128 = self.tasks.iter().map(|task| i128::from(task.length)).sum();
        Summary {
            tasks,
            span_seconds: seconds(span),
            mean_rate,
            usual_rate: usual_rate.max(mean_rate),
            peak_rate: busy_seconds[0],
            mean_task_seconds: seconds(((work / tasks as i128) as i64).max(1)),
            has_fractions: self.tasks.iter().any(|task| task.length % SECOND != 0),
            source: self.source.clone(),
        }
    }
}

#[derive(Clone, Serialize)]
pub struct Summary {
    pub tasks: usize,
    /// From the first arrival to the last.
    pub span_seconds: f64,
    pub mean_rate: f64,
    /// The rate that 80% of seconds stay under, or the mean if that is higher.
    pub usual_rate: f64,
    /// The tasks of the busiest second.
    pub peak_rate: usize,
    pub mean_task_seconds: f64,
    /// Whether any task's length is not whole seconds.
    #[serde(skip)]
    has_fractions: bool,
    #[serde(flatten)]
    source: Source,
}

impl Summary {
    /// Sentences on where the tasks came from.
    pub fn reading(&self) -> String {
        self.source.to_string()
    }

    pub(super) fn overstates_bursts(&self) -> bool {
        self.source.has_whole_seconds && self.peak_rate > 1 && self.mean_task_seconds < 1.0
    }

    pub fn warnings(&self) -> Vec<String> {
        let unread = self.source.unread_durations.as_deref().map(|column| {
            format!(
                "--task-time replaces the durations in {}; leave it out to use them",
                quote(column)
            )
        });
        let effect = if self.overstates_bursts() {
            Some("so the tasks of each second come at once, which overstates the bursts")
        } else {
            // Arrivals that are worked out from such ends are each up to a second early.
            (self.source.has_whole_seconds && self.source.times_are_ends && self.has_fractions)
                .then_some("which blurs the bursts, so a pool may need a few threads more")
        };
        let coarse = effect.map(|effect| {
            let advice = self.source.advice_on_precision();
            format!("the times are whole seconds, {effect}; {advice}")
        });
        unread.into_iter().chain(coarse).collect()
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {} in {} ({} a second, {} at the peak), of {} on average",
            self.tasks,
            if self.tasks == 1 { "task" } else { "tasks" },
            time(self.span_seconds),
            number(self.mean_rate),
            self.peak_rate,
            time(self.mean_task_seconds),
        )
    }
}
