//! The pools at one moment, and what they did since the look before.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use super::messages::{self, Group, Limits, Period, Pool, Rate, Snapshot, Task, Times, Timing};
use super::pool::{RunningTask, WeakPool};
use super::protocol::clipped;
use super::service::{Access, Service};
use crate::api::Executor;
use crate::histogram::Histogram;
use crate::settings::Settings;
use crate::stats::{GroupStats, Stats};

/// A pool may have a group for each of a million tenants.
const MAX_GROUPS: usize = 100;

pub(super) struct Watcher<'a> {
    service: &'a Service,
    last: Vec<Totals>,
}

struct Totals {
    pool: WeakPool,
    at: Instant,
    stats: Stats,
    waits: Option<Histogram>,
}

impl<'a> Watcher<'a> {
    pub(super) fn new(service: &'a Service) -> Self {
        let last = Vec::new();
        let mut watcher = Self { service, last };
        watcher.look();
        watcher
    }

    pub(super) fn look(&mut self) -> Snapshot {
        let pools = self.service.pools();
        let (pools, totals) = pools.iter().map(|pool| self.look_at(pool)).unzip();
        self.last = totals;
        Snapshot {
            pid: std::process::id(),
            changes_allowed: self.service.access == Access::Changes,
            pools,
        }
    }

    fn look_at(&self, pool: &Executor) -> (Pool, Totals) {
        let timing = pool.timing();
        let now = Totals {
            pool: WeakPool::new(pool),
            at: Instant::now(),
            stats: pool.stats(),
            waits: timing.as_ref().map(|timing| timing.queue_wait.clone()),
        };
        let last = self.last.iter().find(|last| last.pool == now.pool);
        let last = last.unwrap_or(&now);
        let waits = now.waits.as_ref().zip(last.waits.as_ref());
        let recent = Period {
            wait_seconds: waits.and_then(|(now, last)| times(&now.since(last)?)),
            ..period(now.at - last.at, &last.stats, &now.stats)
        };
        let earlier = self.service.a_minute_ago(&now.pool);
        let running = timing.iter().flat_map(|timing| &timing.running);
        let mut groups = pool.groups();
        groups.sort_by_key(|group| Reverse(group.running + group.queued));
        let snapshot = Pool {
            name: pool.name().to_owned(),
            state: pool.state(),
            settings: written(&pool.settings()),
            stats: now.stats,
            recent,
            last_minute: earlier.map(|(at, stats)| period(now.at - at, &stats, &now.stats)),
            timing: timing.as_ref().map(|timing| Timing {
                wait_seconds: times(&timing.queue_wait),
                run_seconds: times(&timing.run_time),
                oldest_queued_seconds: timing.oldest_queued.map(|age| age.as_secs_f64()),
            }),
            group_count: groups.len(),
            groups: groups.iter().take(MAX_GROUPS).map(group).collect(),
            running: running.map(task).collect(),
        };
        (snapshot, now)
    }
}

/// The settings with the keys and values that a file would have.
pub(super) fn written(settings: &Settings) -> messages::Settings {
    let written = serde_json::to_value(settings).and_then(serde_json::from_value);
    written.expect("settings are written as a map")
}

fn period(length: Duration, before: &Stats, after: &Stats) -> Period {
    let rise = |count: fn(&Stats) -> u64| count(after).saturating_sub(count(before));
    Period {
        seconds: length.as_secs_f64(),
        completed: rise(|stats| stats.completed),
        rejected: rise(|stats| stats.rejected),
        dropped: rise(|stats| stats.dropped),
        expired: rise(|stats| stats.dropped_by.expired),
        timed_out: rise(|stats| stats.timed_out),
        panicked: rise(|stats| stats.panicked),
        failed_runs: rise(|stats| stats.failed_runs),
        failed_starts: rise(|stats| stats.failed_starts),
        wait_seconds: None,
    }
}

fn times(times: &Histogram) -> Option<Times> {
    Some(Times {
        count: times.count(),
        p50: times.percentile(50.0)?.as_secs_f64(),
        p99: times.percentile(99.0)?.as_secs_f64(),
        max: times.max()?.as_secs_f64(),
    })
}

fn group(group: &GroupStats) -> Group {
    Group {
        name: clipped(&group.name.to_string()),
        running: group.running,
        queued: group.queued,
        limits: (group.limits != Default::default()).then(|| Limits {
            weight: group.limits.get_weight(),
            max_running: group.limits.get_max_running(),
            rate: group.limits.get_rate().map(|(starts, period)| Rate {
                starts,
                period_seconds: period.as_secs_f64(),
            }),
        }),
    }
}

fn task(task: &RunningTask) -> Task {
    Task {
        id: task.id,
        label: task.label.as_deref().map(clipped),
        location: task.location.map(ToString::to_string),
        key: task.key.as_ref().map(|key| clipped(&key.to_string())),
        group: task.group.as_ref().map(|group| clipped(&group.to_string())),
        thread: task.thread.clone(),
        os_thread_id: task.os_thread_id,
        age_seconds: task.age.as_secs_f64(),
        interrupted: task.interrupted,
    }
}
