//! The smallest pool that meets a goal.

use std::ops::RangeInclusive;

use serde::Serialize;

use super::{MAX_PLACES, MAX_THREADS, Model, Places, Pool, Workload, erlang_b};
use crate::percentile::Percentile;

/// Limits on latency, at one percentile.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Targets {
    pub percentile: Percentile,
    pub response_seconds: Option<f64>,
    pub wait_seconds: Option<f64>,
}

impl Targets {
    pub const NONE: Self = Self {
        percentile: Percentile::USUAL[2],
        response_seconds: None,
        wait_seconds: None,
    };

    pub fn are_met_by(&self, model: &Model) -> bool {
        let tail = self.percentile.tail();
        self.response_seconds
            .is_none_or(|limit| model.response_exceeds(limit) <= tail)
            && self
                .wait_seconds
                .is_none_or(|limit| model.wait_exceeds(limit) <= tail)
    }

    /// The places that the threads empty within the targets' spare time. `slow_task_seconds` is the
    /// task time at the percentile, which a target on the response must leave room for.
    pub fn paid_places(&self, threads: u32, task_seconds: f64, slow_task_seconds: f64) -> u32 {
        let beside_run = self.response_seconds.map(|limit| limit - slow_task_seconds);
        let spare = beside_run
            .into_iter()
            .chain(self.wait_seconds)
            .reduce(f64::min);
        let places = f64::from(threads) * spare.unwrap_or(0.0) / task_seconds;
        // 95 x 0.3 / 0.1 is 285, not the float below it.
        ((places + 1e-6) as u32).min(MAX_PLACES)
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Goal {
    pub max_utilisation: f64,
    pub max_rejection_probability: f64,
    #[serde(flatten)]
    pub targets: Targets,
}

/// The fewest threads, and then the fewest places. `None` if that is past the model's limits.
///
/// A longer queue lowers rejections, and raises both latency and utilisation. So for each thread
/// count, only the shortest queue that rejects few enough can meet the goal. More threads improve
/// all three, so both searches can bisect.
pub fn smallest_pool(workload: Workload, goal: &Goal) -> Option<(u32, u32)> {
    let queue_that_serves = |threads| {
        let erlang_b = erlang_b(workload, threads);
        let model = |places| {
            Model::with_erlang_b(
                workload,
                Pool {
                    threads,
                    places: Places::Limited(places),
                },
                erlang_b,
            )
        };
        let rejects_few =
            |model: Model| model.rejection_probability <= goal.max_rejection_probability;
        let places = first_where(0..=MAX_PLACES, |places| {
            model(places).is_some_and(rejects_few)
        })?;
        let model = model(places)?;
        (model.utilisation() <= goal.max_utilisation && goal.targets.are_met_by(&model))
            .then_some(places)
    };
    let threads = first_where(1..=MAX_THREADS, |threads| {
        queue_that_serves(threads).is_some()
    })?;
    Some((threads, queue_that_serves(threads)?))
}

/// The queue that the targets' spare time pays for, and at least `shortest`. It is cut short in the
/// few cases where the model says that so long a queue would miss a target.
pub fn roomy_queue(workload: Workload, targets: &Targets, threads: u32, shortest: u32) -> u32 {
    let slow_task = workload.task_seconds_at(targets.percentile);
    let paid = targets
        .paid_places(threads, workload.task_seconds, slow_task)
        .max(shortest);
    let erlang_b = erlang_b(workload, threads);
    let misses = |places| {
        let pool = Pool {
            threads,
            places: Places::Limited(places),
        };
        Model::with_erlang_b(workload, pool, erlang_b)
            .is_none_or(|model| !targets.are_met_by(&model))
    };
    first_where(shortest..=paid, misses)
        .map_or(paid, |places| places.saturating_sub(1).max(shortest))
}

/// The first number for which `holds`, given that it holds for all after that too.
fn first_where(range: RangeInclusive<u32>, holds: impl Fn(u32) -> bool) -> Option<u32> {
    let (mut low, mut high) = range.into_inner();
    if !holds(high) {
        return None;
    }
    while low < high {
        let middle = low.midpoint(high);
        if holds(middle) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    Some(low)
}
