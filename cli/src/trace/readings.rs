//! The traffic that a log may stand for. A bare `time` may be an arrival or an end.

use std::time::Duration;

use super::replay::Replay;
use super::search::smallest_pool;
use super::source::Source;
use super::traffic::{Task, Trace};
use crate::model::{Goal, Places, Pool, Targets};
use crate::output::{percent, time};

const CHOOSE: &str = "say which they are with --times arrivals or --times ends";

/// One trace, or two: with the times as arrivals, and as ends.
pub struct Readings(Vec<Trace>);

/// A trace, and a warning if another reading of its log gave another answer.
pub struct Chosen<T> {
    pub trace: T,
    pub warning: Option<String>,
}

impl Readings {
    /// `tasks` have their times as the log has them, and at least one has a length.
    pub(super) fn new(tasks: Vec<Task>, source: Source) -> Self {
        let is_uniform = tasks.iter().all(|task| task.length == tasks[0].length);
        if source.times_are_known || is_uniform {
            return Self(vec![Trace::new(tasks, source)]);
        }
        let as_ends = Source {
            times_are_ends: true,
            ..source.clone()
        };
        Self(vec![
            Trace::new(tasks.clone(), source),
            Trace::new(tasks, as_ends),
        ])
    }

    pub fn all(&self) -> &[Trace] {
        &self.0
    }

    /// Keeps the tasks that arrive within `duration`, which is above zero.
    pub fn truncate(&mut self, duration: Duration) {
        for trace in &mut self.0 {
            trace.truncate(duration);
        }
    }

    pub fn replays(&self, pool: Pool, targets: Targets) -> Vec<Replay<'_>> {
        let replay = |trace| Replay::new(trace, pool, targets);
        self.0.iter().map(replay).collect()
    }

    /// The reading under which `pool` does worse.
    pub fn worse_for(mut self, pool: Pool, targets: Targets) -> Chosen<Trace> {
        let (index, warning) = match &self.0[..] {
            [_] => (0, None),
            _ => compare(&self.replays(pool, targets)),
        };
        Chosen {
            trace: self.0.swap_remove(index),
            warning,
        }
    }

    /// The smallest pool that meets `goal` under each reading, and the reading that needs more.
    /// `None` past the limit on threads.
    pub fn smallest_pool(&self, goal: &Goal) -> Option<((u32, u32), Chosen<&Trace>)> {
        let alone = |index: usize| smallest_pool(&self.0[index..=index], goal, 1);
        let chosen = |index: usize, warning| Chosen {
            trace: &self.0[index],
            warning,
        };
        if self.0.len() == 1 {
            return Some((alone(0)?, chosen(0, None)));
        }
        let (arrivals, ends) = (alone(0)?, alone(1)?);
        let (threads, places) = arrivals.max(ends);
        let pool = Pool {
            threads,
            places: Places::Limited(places),
        };
        let both = if (self.replays(pool, goal.targets).iter()).all(|replay| replay.meets(goal)) {
            (threads, places)
        } else {
            smallest_pool(&self.0, goal, threads)?
        };
        let warning = (arrivals != ends).then(|| {
            let describe = |(threads, places)| format!("{threads} and {places}");
            format!(
                "the threads and the queue are {} if the times are arrivals, and {} if they are \
                 ends, so the recommended pool serves both; {CHOOSE}",
                describe(arrivals),
                describe(ends)
            )
        });
        Some((both, chosen(usize::from(ends > arrivals), warning)))
    }
}

/// For a log in whole seconds, says how many of `threads` may be due to that alone.
pub fn threads_if_spread(trace: &Trace, goal: &Goal, threads: u32) -> Option<String> {
    let spread = trace
        .summary()
        .overstates_bursts()
        .then(|| trace.spread())?;
    let (fewer, _) = smallest_pool(&[spread], goal, 1)?;
    (fewer < threads).then(|| {
        format!("if the tasks come at random within each second, {fewer} threads would do in place of {threads}")
    })
}

/// The index of the worse of two replays, and a warning if the figures that are shown differ.
fn compare(replays: &[Replay<'_>]) -> (usize, Option<String>) {
    let describe = |replay: &Replay<'_>| {
        format!(
            "rejects {} with a mean wait of {}",
            percent(replay.rejection_probability()),
            time(replay.mean_wait_seconds())
        )
    };
    let index = usize::from(replays[1].harm() > replays[0].harm());
    let (arrivals, ends) = (describe(&replays[0]), describe(&replays[1]));
    let warning = (arrivals != ends).then(|| {
        format!(
            "this pool {arrivals} if the times are arrivals, and {ends} if they are ends, so they \
             are read as {}; {CHOOSE}",
            ["arrivals", "ends"][index]
        )
    });
    (index, warning)
}
