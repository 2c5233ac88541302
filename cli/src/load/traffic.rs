//! The tasks of a run: drawn from a plan, or played from a trace.

use std::fmt;
use std::time::Duration;

use corepool::Settings;

use super::expectation::reachable_threads;
use super::plan::{Plan, PlannedTask, Work};
use crate::model::{MAX_THREADS, Places, Pool, Targets};
use crate::trace::{Chosen, Readings, Summary, Trace};

pub enum Traffic {
    Planned(Plan),
    Recorded(Box<Recording>),
}

pub struct Recording {
    pub trace: Trace,
    pub summary: Summary,
    pub warnings: Vec<String>,
    duration: Duration,
    work: Work,
}

impl Traffic {
    /// The first `duration` of the log, or all of it, in the reading that is worse for this pool.
    pub fn recorded(
        mut readings: Readings,
        settings: &Settings,
        duration: Option<Duration>,
        work: Work,
    ) -> Self {
        if let Some(duration) = duration {
            readings.truncate(duration);
        }
        let pool = Pool {
            threads: reachable_threads(settings).min(MAX_THREADS as usize) as u32,
            places: u32::try_from(settings.queue.capacity())
                .map_or(Places::Unlimited, Places::Limited),
        };
        let Chosen { trace, warning } = readings.worse_for(pool, Targets::NONE);
        let summary = trace.summary();
        Self::Recorded(Box::new(Recording {
            warnings: summary.warnings().into_iter().chain(warning).collect(),
            summary,
            duration: trace.end().min(duration.unwrap_or(Duration::MAX)),
            trace,
            work,
        }))
    }

    pub fn tasks(&self) -> Box<dyn Iterator<Item = PlannedTask> + '_> {
        match self {
            Self::Planned(plan) => Box::new(plan.tasks()),
            Self::Recorded(recording) => {
                Box::new(recording.trace.tasks().iter().map(|task| PlannedTask {
                    arrival: Duration::from_nanos(task.arrival as u64),
                    length: Duration::from_nanos(task.length as u64),
                }))
            }
        }
    }

    /// For how long tasks arrive.
    pub fn duration(&self) -> Duration {
        match self {
            Self::Planned(plan) => plan.duration,
            Self::Recorded(recording) => recording.duration,
        }
    }

    /// The time over which rates are measured. A trace's runs to its last task's end, as a replay's does.
    pub fn rate_window(&self) -> Duration {
        match self {
            Self::Planned(plan) => plan.duration,
            Self::Recorded(_) => Duration::MAX,
        }
    }

    pub fn work(&self) -> Work {
        match self {
            Self::Planned(plan) => plan.work,
            Self::Recorded(recording) => recording.work,
        }
    }

    pub fn mean_task_seconds(&self) -> f64 {
        match self {
            Self::Planned(plan) => plan.workload.task_seconds,
            Self::Recorded(recording) => recording.summary.mean_task_seconds,
        }
    }
}

impl fmt::Display for Traffic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Planned(plan) => plan.fmt(f),
            Self::Recorded(recording) => recording.summary.fmt(f),
        }
    }
}
