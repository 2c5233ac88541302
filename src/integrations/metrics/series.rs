//! Every series that a pool publishes: its name, its help and where its value comes from.

use std::time::Duration;

use crate::settings::Settings;
use crate::stats::Stats;

/// What a Java pool reports for no limit, and so what dashboards expect.
const NO_LIMIT: usize = i32::MAX as usize;

/// A pool at one moment.
pub(super) struct Reading {
    pub(super) stats: Stats,
    /// A count that only the metrics have.
    pub(super) denied_permits: u64,
    pub(super) settings: Settings,
    pub(super) times: Times,
}

#[derive(Default)]
pub(super) struct Times {
    pub(super) longest_wait: Duration,
    pub(super) longest_run: Duration,
    pub(super) oldest_queued: Duration,
    pub(super) oldest_running: Duration,
}

pub(super) struct Metric {
    pub(super) name: &'static str,
    pub(super) help: &'static str,
}

/// A counter's series.
pub(super) struct Count {
    pub(super) metric: Metric,
    pub(super) reason: Option<&'static str>,
    pub(super) total: fn(&Reading) -> u64,
}

/// A gauge's series.
pub(super) struct Level {
    pub(super) metric: Metric,
    value: Value,
}

/// A gauge's value for one pool, and how those of several pools of one name become one.
enum Value {
    Sum(fn(&Reading) -> usize),
    Max(fn(&Reading) -> f64),
}

impl Level {
    pub(super) fn of(&self, pools: &[Reading]) -> f64 {
        match self.value {
            Value::Sum(of) => pools
                .iter()
                .map(of)
                .fold(0, usize::saturating_add)
                .min(NO_LIMIT) as f64,
            Value::Max(of) => pools.iter().map(of).fold(0.0, f64::max),
        }
    }
}

pub(super) const QUEUE_WAIT: Metric = Metric {
    name: "executor_idle_seconds",
    help: "How long sampled tasks waited to start",
};

pub(super) const RUN_TIME: Metric = Metric {
    name: "executor_seconds",
    help: "How long sampled tasks ran",
};

pub(super) const GROUP_RUNNING: Metric = Metric {
    name: "executor_group_running_tasks",
    help: "A group's tasks that are running",
};

pub(super) const GROUP_QUEUED: Metric = Metric {
    name: "executor_group_queued_tasks",
    help: "A group's tasks that wait for a worker, their key or their next attempt",
};

pub(super) static COUNTERS: &[Count] = &[
    count(
        "executor_completed_tasks_total",
        "Tasks that a worker ran, those that panicked too",
        |now| now.stats.completed,
    ),
    rejected("full", |now| now.stats.rejected_by.full),
    rejected("shut_down", |now| now.stats.rejected_by.shut_down),
    rejected("would_deadlock", |now| now.stats.rejected_by.would_deadlock),
    rejected("no_thread", |now| now.stats.rejected_by.no_thread),
    rejected("forked", |now| now.stats.rejected_by.forked),
    count(
        "executor_denied_permits_total",
        "Those of the rejections as full that only asked for a permit",
        |now| now.denied_permits,
    ),
    count(
        "executor_timed_out_tasks_total",
        "Tasks that were interrupted at their longest run",
        |now| now.stats.timed_out,
    ),
    count(
        "executor_failed_runs_total",
        "Runs of repeating tasks that panicked, timed out or expired",
        |now| now.stats.failed_runs,
    ),
    dropped("expired", |now| now.stats.dropped_by.expired),
    dropped("cancelled", |now| now.stats.dropped_by.cancelled),
    dropped("discarded", |now| now.stats.dropped_by.discarded),
    dropped("stopped", |now| now.stats.dropped_by.stopped),
    count(
        "executor_caller_ran_tasks_total",
        "Rejected tasks that ran on the submitting thread",
        |now| now.stats.caller_ran,
    ),
    count(
        "executor_panics_total",
        "Panics in tasks, hooks, wakers and destructors",
        |now| now.stats.panicked,
    ),
    count(
        "executor_failed_thread_starts_total",
        "Threads that the system or the thread factory refused",
        |now| now.stats.failed_starts,
    ),
];

pub(super) static GAUGES: &[Level] = &[
    sum(
        "executor_active_threads",
        "Workers that have a task",
        |now| now.stats.active,
    ),
    sum("executor_pool_size_threads", "Workers", |now| {
        now.stats.threads
    }),
    sum("executor_pool_core_threads", "The core size", |now| {
        now.settings.core_threads
    }),
    sum("executor_pool_max_threads", "The max size", |now| {
        now.settings.max_threads
    }),
    sum(
        "executor_queued_tasks",
        "Tasks that wait for a worker, their key, their group or their next attempt",
        |now| now.stats.queued,
    ),
    sum(
        "executor_queue_remaining_tasks",
        "Free places in the queue",
        free_places,
    ),
    sum(
        "executor_waiting_tasks",
        "Callers and due timers that wait for room",
        |now| now.stats.waiting,
    ),
    sum(
        "executor_pool_limit_threads",
        "The size that an adaptive pool has chosen, and 0 for any other",
        |now| now.stats.limit,
    ),
    max("executor_paused", "1 while the pool is paused", |now| {
        f64::from(now.stats.paused)
    }),
];

/// Published only by a pool that times its tasks.
pub(super) static TIMED_GAUGES: &[Level] = &[
    max(
        "executor_idle_seconds_max",
        "The longest recent wait in the sample",
        |now| now.times.longest_wait.as_secs_f64(),
    ),
    max(
        "executor_seconds_max",
        "The longest recent run in the sample",
        |now| now.times.longest_run.as_secs_f64(),
    ),
    max(
        "executor_oldest_queued_seconds",
        "The age of the oldest queued task",
        |now| now.times.oldest_queued.as_secs_f64(),
    ),
    max(
        "executor_oldest_running_seconds",
        "The age of the oldest running task",
        |now| now.times.oldest_running.as_secs_f64(),
    ),
];

const fn count(name: &'static str, help: &'static str, total: fn(&Reading) -> u64) -> Count {
    Count {
        metric: Metric { name, help },
        reason: None,
        total,
    }
}

const fn rejected(reason: &'static str, total: fn(&Reading) -> u64) -> Count {
    let help = "Refusals, and uses of a discarding or caller-runs policy";
    Count {
        reason: Some(reason),
        ..count("executor_rejected_tasks_total", help, total)
    }
}

const fn dropped(reason: &'static str, total: fn(&Reading) -> u64) -> Count {
    let help = "Tasks that were dropped without running";
    Count {
        reason: Some(reason),
        ..count("executor_dropped_tasks_total", help, total)
    }
}

const fn sum(name: &'static str, help: &'static str, value: fn(&Reading) -> usize) -> Level {
    Level {
        metric: Metric { name, help },
        value: Value::Sum(value),
    }
}

const fn max(name: &'static str, help: &'static str, value: fn(&Reading) -> f64) -> Level {
    Level {
        metric: Metric { name, help },
        value: Value::Max(value),
    }
}

fn free_places(
    Reading {
        stats, settings, ..
    }: &Reading,
) -> usize {
    let held = (stats.tasks - stats.completed) as usize + stats.permits;
    let capacity = settings.queue.capacity().min(NO_LIMIT);
    capacity.saturating_sub(held.saturating_sub(stats.threads).max(stats.queued))
}
