//! What the model or a replay predicts for a run, where either describes it.

use std::num::NonZeroUsize;
use std::thread;
use std::time::Duration;

use corepool::{Growth, Policy, Settings, Warning};

use super::plan::{Arrivals, Plan, TaskTimes, Work};
use super::scenario::Scenario;
use super::traffic::Traffic;
use crate::model::{MAX_PLACES, MAX_THREADS, Model, Places, Pool, Prediction, Targets};
use crate::percentile::Percentile;
use crate::trace::Replay;

pub struct Expectation {
    pub prediction: Prediction,
    /// How long an empty pool takes to behave so. A replay starts empty too, and needs no time.
    pub settling_seconds: f64,
}

pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, NonZeroUsize::get)
}

/// The most threads that the pool can come to have.
pub fn reachable_threads(settings: &Settings) -> usize {
    if settings.warnings().contains(&Warning::UnreachableMax) {
        settings.core_threads.max(1)
    } else {
        settings.max_threads
    }
}

/// The error is the reason why there is no prediction.
pub fn of(settings: &Settings, scenario: &Scenario) -> Result<Expectation, &'static str> {
    let at = &Percentile::USUAL;
    match &scenario.traffic {
        Traffic::Planned(Plan { arrivals, .. }) if *arrivals != Arrivals::Poisson => {
            Err("the model assumes Poisson arrivals")
        }
        Traffic::Planned(Plan { task_times, .. }) if *task_times != TaskTimes::Exponential => {
            Err("the model assumes exponential task times")
        }
        Traffic::Planned(plan) => {
            let model = Model::new(plan.workload, modelled_pool(settings, scenario)?)
                .ok_or("the threads cannot keep up, so the unbounded queue grows without end")?;
            Ok(Expectation {
                prediction: model.predict(at),
                settling_seconds: model.settling_seconds(),
            })
        }
        Traffic::Recorded(recording) => {
            let replay = Replay::new(
                &recording.trace,
                modelled_pool(settings, scenario)?,
                Targets::NONE,
            );
            Ok(Expectation {
                prediction: replay.predict(at),
                settling_seconds: 0.0,
            })
        }
    }
}

fn modelled_pool(settings: &Settings, scenario: &Scenario) -> Result<Pool, &'static str> {
    let (threads, capacity) = (reachable_threads(settings), settings.queue.capacity());
    let unbounded = settings.warnings().contains(&Warning::UnboundedQueue);
    let grows_late = settings.growth == Growth::QueueFirst
        && capacity > 0
        && threads > settings.core_threads.max(1);
    let drops_newcomer = matches!(settings.when_full, Policy::Abort | Policy::Discard);
    let obstacles = [
        (
            scenario.downstream.is_some(),
            "the model assumes that a task takes as long however many run",
        ),
        (
            scenario.traffic.work() == Work::Cpu && threads > cores(),
            "the model assumes a core for each thread that computes",
        ),
        (
            !matches!(settings.growth, Growth::QueueFirst | Growth::ThreadsFirst),
            "the model does not describe a pool that chooses its own size",
        ),
        (
            grows_late,
            "the model does not describe queue-first growth above the core count",
        ),
        (
            !unbounded && !drops_newcomer,
            "the model assumes that a full pool turns the new task away",
        ),
        (
            settings
                .max_queue_wait
                .is_some_and(|wait| wait != Duration::MAX),
            "the model does not describe max_queue_wait",
        ),
        (
            threads > MAX_THREADS as usize,
            "max_threads is past the model's limit",
        ),
        (
            !unbounded && capacity > MAX_PLACES as usize,
            "queue_capacity is past the model's limit",
        ),
    ];
    if let Some((_, reason)) = obstacles.into_iter().find(|(applies, _)| *applies) {
        return Err(reason);
    }
    let places = if unbounded {
        Places::Unlimited
    } else {
        Places::Limited(capacity as u32)
    };
    Ok(Pool {
        threads: threads as u32,
        places,
    })
}
