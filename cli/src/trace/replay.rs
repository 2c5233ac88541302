//! A trace on a simulated pool: a fixed number of threads, first in, first out, and a full pool
//! turns the new task away. A task that ends at the moment of an arrival makes room for it.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::traffic::{Task, Trace, seconds};
use crate::model::{Goal, Places, Pool, Prediction, Targets};
use crate::percentile::{Percentile, Percentiles};

const TASKS_BETWEEN_CHECKS: usize = 32;

pub struct SimulatedPool {
    /// When each thread will have ended the tasks admitted so far.
    free_at: BinaryHeap<Reverse<i64>>,
    /// When each queued task will start.
    queue: VecDeque<i64>,
    places: usize,
}

impl SimulatedPool {
    pub fn new(pool: Pool) -> Self {
        Self {
            free_at: vec![Reverse(0); pool.threads as usize].into(),
            queue: VecDeque::new(),
            places: match pool.places {
                Places::Limited(places) => places as usize,
                Places::Unlimited => usize::MAX,
            },
        }
    }

    /// The task's wait, or `None` if it is rejected. Tasks must come in order of arrival.
    pub fn offer(&mut self, task: Task) -> Option<i64> {
        while self
            .queue
            .front()
            .is_some_and(|&start| start <= task.arrival)
        {
            self.queue.pop_front();
        }
        let mut next_free = self.free_at.peek_mut().expect("a pool has a thread");
        let start = next_free.0.max(task.arrival);
        if start > task.arrival {
            if self.queue.len() >= self.places {
                return None;
            }
            self.queue.push_back(start);
        }
        *next_free = Reverse(start.saturating_add(task.length));
        Some(start - task.arrival)
    }
}

/// What one pool did with a trace, as counts.
pub struct Replay<'a> {
    trace: &'a Trace,
    pool: Pool,
    targets: Targets,
    admitted: usize,
    rejected: usize,
    /// Tasks past the target on the wait, and on the response.
    late: [usize; 2],
    work: i128,
    waited: i128,
    last_end: i64,
}

impl<'a> Replay<'a> {
    pub fn new(trace: &'a Trace, pool: Pool, targets: Targets) -> Self {
        Self::run(trace, pool, targets, |_| false)
    }

    /// May stop once the goal is out of reach. It goes on for as long again first, which is often
    /// enough to show a second way in which the pool fails.
    pub(super) fn until_lost(trace: &'a Trace, pool: Pool, goal: &Goal) -> Self {
        let mut lost_at = None;
        Self::run(trace, pool, goal.targets, |replay| {
            let seen = replay.admitted + replay.rejected;
            match (replay.rejects_too_many(goal), replay.has_too_many_late()) {
                (false, false) => false,
                (true, true) => true,
                _ => seen >= 2 * *lost_at.get_or_insert(seen),
            }
        })
    }

    fn run(
        trace: &'a Trace,
        pool: Pool,
        targets: Targets,
        mut may_stop: impl FnMut(&Self) -> bool,
    ) -> Self {
        let limit =
            |target: Option<f64>| target.map_or(i64::MAX, |seconds| (seconds * 1e9).round() as i64);
        let (max_wait, max_response) =
            (limit(targets.wait_seconds), limit(targets.response_seconds));
        let mut replay = Self {
            trace,
            pool,
            targets,
            admitted: 0,
            rejected: 0,
            late: [0; 2],
            work: 0,
            waited: 0,
            last_end: 1,
        };
        let mut pool = SimulatedPool::new(pool);
        for tasks in trace.tasks().chunks(TASKS_BETWEEN_CHECKS) {
            for &task in tasks {
                let Some(wait) = pool.offer(task) else {
                    replay.rejected += 1;
                    continue;
                };
                let response = wait.saturating_add(task.length);
                replay.admitted += 1;
                replay.late[0] += usize::from(wait > max_wait);
                replay.late[1] += usize::from(response > max_response);
                replay.waited += i128::from(wait);
                replay.work += i128::from(task.length);
                replay.last_end = replay.last_end.max(task.arrival.saturating_add(response));
            }
            if may_stop(&replay) {
                break;
            }
        }
        replay
    }

    /// Orders replays from better to worse.
    pub fn harm(&self) -> impl Ord + use<> {
        (!self.meets_targets(), self.rejected, self.waited)
    }

    pub(super) fn mean_wait_seconds(&self) -> f64 {
        self.waited as f64 / 1e9 / self.admitted as f64
    }

    pub(super) fn rejection_probability(&self) -> f64 {
        self.rejected as f64 / self.trace.tasks().len() as f64
    }

    pub(super) fn rejects_too_many(&self, goal: &Goal) -> bool {
        self.rejection_probability() > goal.max_rejection_probability
    }

    /// Even if every task were admitted.
    pub(super) fn has_too_many_late(&self) -> bool {
        !self.are_few_late_among(self.trace.tasks().len())
    }

    /// From the first arrival to the last end.
    fn utilisation(&self) -> f64 {
        self.work as f64 / self.last_end as f64 / f64::from(self.pool.threads)
    }

    pub fn meets_targets(&self) -> bool {
        self.are_few_late_among(self.admitted)
    }

    fn are_few_late_among(&self, tasks: usize) -> bool {
        let allowed = self.targets.percentile.count_above(tasks);
        self.late.iter().all(|&late| late <= allowed)
    }

    pub fn meets(&self, goal: &Goal) -> bool {
        self.meets_targets()
            && !self.rejects_too_many(goal)
            && self.utilisation() <= goal.max_utilisation
    }

    /// Replays the trace again, and keeps each task's times for exact percentiles.
    pub fn predict(&self, at: &[Percentile]) -> Prediction {
        let mut pool = SimulatedPool::new(self.pool);
        let times = |&task: &Task| {
            pool.offer(task)
                .map(|wait| (wait, wait.saturating_add(task.length)))
        };
        // The first task is always admitted, so neither is empty.
        let (mut waits, mut responses): (Vec<_>, Vec<_>) =
            self.trace.tasks().iter().filter_map(times).unzip();
        let count = self.admitted as f64;
        Prediction {
            throughput_per_second: count / seconds(self.last_end),
            utilisation: self.utilisation(),
            rejection_probability: self.rejection_probability(),
            wait_probability: waits.iter().filter(|&&wait| wait > 0).count() as f64 / count,
            mean_wait_seconds: self.mean_wait_seconds(),
            mean_response_seconds: (self.waited + self.work) as f64 / 1e9 / count,
            wait_seconds: Percentiles::new(at, |at| seconds(at.select(&mut waits))),
            response_seconds: Percentiles::new(at, |at| seconds(at.select(&mut responses))),
        }
    }
}
