//! What is wrong with a pool, in words.

use std::fmt;
use std::time::Duration;

use corepool::__inspect::{Pool, Task};
use corepool::State;
use serde::{Serialize, Serializer};

use super::{settings, tables};
use crate::output::{shorten, time};

/// Unless the user says otherwise, a task is stuck once it is past both of these.
const STUCK_SECONDS: f64 = 5.0;
const STUCK_MEDIANS: f64 = 10.0;

#[derive(Serialize)]
pub struct Finding {
    pub kind: Kind,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Paused,
    ShuttingDown,
    Saturated,
    StuckAtCore,
    StuckTask,
    Rejecting,
    Expiring,
    TimingOut,
    Panicking,
    FailingSeries,
    NoThreads,
}

impl Kind {
    pub fn words(self) -> &'static str {
        match self {
            Self::Paused => "paused",
            Self::ShuttingDown => "shutting down",
            Self::Saturated => "saturated",
            Self::StuckAtCore => "stuck at core",
            Self::StuckTask => "stuck task",
            Self::Rejecting => "rejecting",
            Self::Expiring => "expiring",
            Self::TimingOut => "timing out",
            Self::Panicking => "panicking",
            Self::FailingSeries => "failing series",
            Self::NoThreads => "no threads",
        }
    }
}

impl Serialize for Kind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.words().replace(' ', "_"))
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.kind.words(), self.detail)
    }
}

pub fn about(pool: &Pool, stuck_after: Option<Duration>) -> Vec<Finding> {
    let (stats, lately) = (
        &pool.stats,
        pool.last_minute.as_ref().unwrap_or(&pool.recent),
    );
    let counted = |count: u64, what: &str| {
        let (period, rate) = (
            time(lately.seconds),
            tables::rate(tables::per_second(lately, count)),
        );
        (count > 0).then(|| format!("{count} {what} in the last {period} ({rate})."))
    };
    let paused = stats.paused.then(|| {
        let queued = stats.queued;
        format!("no task starts until `corepool resume`; {queued} queued.")
    });
    let ending = (pool.state != State::Running).then(|| {
        let (active, queued) = (stats.active, stats.queued);
        format!("it takes no new task; {active} running, {queued} queued.")
    });
    let policy = settings::text(&pool.settings, "when_full");
    let rejecting = counted(
        lately.rejected,
        &format!("rejected under when_full={policy}"),
    );
    let expiring = counted(lately.expired, "dropped for waiting too long");
    let no_threads = counted(lately.failed_starts, "refused by the system")
        .map(|text| text + " Look at the limits on processes and memory.");
    [
        (Kind::Paused, paused),
        (Kind::ShuttingDown, ending),
        (Kind::Saturated, saturated(pool)),
        (Kind::StuckAtCore, stuck_at_core(pool)),
        (Kind::StuckTask, stuck_task(pool, stuck_after)),
        (Kind::Rejecting, rejecting),
        (Kind::Expiring, expiring),
        (
            Kind::TimingOut,
            counted(lately.timed_out, "interrupted at the time limit"),
        ),
        (
            Kind::Panicking,
            counted(lately.panicked, "contained by the pool"),
        ),
        (
            Kind::FailingSeries,
            counted(
                lately.failed_runs,
                "of their runs panicked, timed out or expired",
            ),
        ),
        (Kind::NoThreads, no_threads),
    ]
    .into_iter()
    .filter_map(|(kind, detail)| detail.map(|detail| Finding { kind, detail }))
    .collect()
}

fn saturated(pool: &Pool) -> Option<String> {
    let stats = &pool.stats;
    let is_wanted = stats.queued + stats.waiting > 0 || pool.recent.rejected > 0;
    (!stats.paused && stats.active >= settings::ceiling(pool)? && is_wanted).then(|| {
        let mut text = format!("every thread is busy ({})", stats.active);
        text += &match (stats.queued, settings::capacity(pool)) {
            (0, _) => String::new(),
            (queued, Some(capacity)) => format!("; the queue holds {queued} of {capacity}"),
            (queued, None) => format!("; the queue holds {queued}"),
        };
        let oldest = (pool.timing.as_ref()).and_then(|timing| timing.oldest_queued_seconds);
        if let Some(oldest) = oldest {
            text += &format!(", the oldest for {}", time(oldest));
        }
        if stats.waiting > 0 {
            text += &format!("; {} more waiting for room", stats.waiting);
        }
        text + "."
    })
}

fn stuck_at_core(pool: &Pool) -> Option<String> {
    let stats = &pool.stats;
    let core = settings::count(pool, "core_threads")?.max(1);
    let is_stuck = settings::text(&pool.settings, "growth") == "queue_first"
        && !stats.paused
        && (core..settings::ceiling(pool).unwrap_or(usize::MAX)).contains(&stats.threads)
        && stats.active == stats.threads
        && (1..settings::capacity(pool).unwrap_or(usize::MAX)).contains(&stats.queued);
    is_stuck.then(|| {
        format!(
            "{} queued, and only {} of {} threads started. More start only when the queue is \
             full; set growth=threads_first, or raise core_threads.",
            stats.queued,
            stats.threads,
            settings::text(&pool.settings, "max_threads")
        )
    })
}

/// Oldest first.
pub fn stuck_tasks(pool: &Pool, stuck_after: Option<Duration>) -> &[Task] {
    let usual = pool.timing.as_ref().and_then(|timing| timing.run_seconds);
    let default = STUCK_SECONDS.max(usual.map_or(0.0, |usual| usual.p50 * STUCK_MEDIANS));
    let limit = stuck_after.map_or(default, |limit| limit.as_secs_f64());
    let count = (pool.running).partition_point(|task| task.age_seconds >= limit);
    &pool.running[..count]
}

fn stuck_task(pool: &Pool, stuck_after: Option<Duration>) -> Option<String> {
    let (oldest, others) = stuck_tasks(pool, stuck_after).split_first()?;
    let mut text = format!("id {}", oldest.id);
    if let Some(label) = &oldest.label {
        text += &format!(" ({})", shorten(label));
    }
    if let Some(location) = &oldest.location {
        text += &format!(" from {location}");
    }
    text += &format!(" has run for {}", time(oldest.age_seconds));
    if oldest.interrupted {
        text += " and does not heed its interrupt";
    }
    if !others.is_empty() {
        text += &format!(", and is the oldest of {}", others.len() + 1);
    }
    Some(text + ".")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// What is found in a pool of core 2 and max 8 with two busy threads, after these changes.
    fn kinds(changes: &[(&str, Value)]) -> Vec<Kind> {
        let mut pool = json!({
            "name": "db", "state": "running", "group_count": 0, "groups": [],
            "settings": {
                "core_threads": 2, "max_threads": 8, "queue": "bounded", "queue_capacity": 10,
                "growth": "queue_first",
            },
            "stats": {
                "threads": 2, "active": 2, "limit": 0, "paused": false, "queued": 0, "waiting": 0,
                "completed": 0, "rejected": 0, "dropped": 0, "panicked": 0, "timed_out": 0,
            },
            "recent": { "seconds": 1, "completed": 0, "rejected": 0, "expired": 0, "failed_starts": 0 },
            "timing": { "run_seconds": { "count": 9, "p50": 0.01, "p99": 0.1, "max": 0.1 } },
            "running": [{ "id": 1, "thread": "db-1", "age_seconds": 0.2 }],
        });
        for (path, value) in changes {
            *pool.pointer_mut(path).unwrap() = value.clone();
        }
        let found = about(&serde_json::from_value(pool).unwrap(), None);
        found.iter().map(|finding| finding.kind).collect()
    }

    #[test]
    fn a_backlog_is_blamed_on_its_cause() {
        let with_backlog = |path, value| kinds(&[("/stats/queued", json!(5)), (path, value)]);
        assert_eq!(
            with_backlog("/settings/max_threads", json!("unlimited")),
            [Kind::StuckAtCore]
        );
        assert_eq!(
            with_backlog("/settings/max_threads", json!(2)),
            [Kind::Saturated]
        );
        assert_eq!(with_backlog("/stats/limit", json!(2)), [Kind::Saturated]);
        assert_eq!(with_backlog("/stats/paused", json!(true)), [Kind::Paused]);
        // With a worker idle, the tasks wait for their keys and not for a thread.
        assert_eq!(with_backlog("/stats/active", json!(1)), []);
    }

    #[test]
    fn a_pool_with_no_queue_is_saturated_only_if_it_turns_tasks_away() {
        let at_max = ("/settings/max_threads", json!(2));
        assert_eq!(kinds(std::slice::from_ref(&at_max)), []);
        assert_eq!(
            kinds(&[at_max, ("/recent/rejected", json!(3))]),
            [Kind::Saturated, Kind::Rejecting]
        );
    }

    #[test]
    fn a_task_is_stuck_only_if_it_is_long_for_its_pool() {
        let of = |age: f64, median: f64| {
            kinds(&[
                ("/running/0/age_seconds", json!(age)),
                ("/timing/run_seconds/p50", json!(median)),
            ])
        };
        assert_eq!(of(4.9, 0.01), []);
        assert_eq!(of(5.1, 0.01), [Kind::StuckTask]);
        assert_eq!(of(29.0, 3.0), []);
        assert_eq!(of(31.0, 3.0), [Kind::StuckTask]);
    }
}
