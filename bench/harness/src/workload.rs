//! The workloads, as plain values. `measure` runs them.

use std::sync::LazyLock;
use std::time::Duration;

use clap::ValueEnum;

/// The queue's capacity in the `bounded` workloads.
pub const BOUNDED_CAPACITY: usize = 1024;
/// The pause before each task of `cold-wake`.
pub const COLD_PAUSE: Duration = Duration::from_millis(1);
/// The length of a task of `work-10us`.
pub const TASK_LENGTH: Duration = Duration::from_micros(10);
/// The length of a job that sleeps, and the most workers that a pool has for such jobs.
pub const SLEEP_LENGTH: Duration = Duration::from_millis(1);
const MOST_SLEEPERS: u64 = 64;
/// The pause between two probes of a runtime that awaits calls.
pub const PROBE_PAUSE: Duration = Duration::from_micros(500);
/// The items in each task of `map-chunked`.
pub const CHUNK_SIZE: usize = 1024;
/// How many keys `slow-key` has besides the slow one.
pub const QUICK_KEYS: u64 = 1000;
/// The time between two of its tasks.
pub const KEY_SPACING: Duration = Duration::from_micros(200);
/// One task in this many is the slow key's, which keeps that key busy half of the time.
pub const SLOW_KEY_EVERY: u64 = 100;
pub const SLOW_KEY_TASK: Duration = Duration::from_millis(10);
/// The queue's capacity in the `flood` workloads.
pub const FLOOD_CAPACITY: usize = 64;
/// A quiet group sends one task for this many of the flood's.
pub const QUIET_EVERY: u64 = 13;
/// The lengths of groups' tasks.
pub const LONG_TASK: Duration = Duration::from_millis(50);
pub const SHORT_TASK: Duration = Duration::from_millis(5);
/// The longest wait in the queue, where tasks have one. No task comes near it.
pub const QUEUE_WAIT: Duration = Duration::from_secs(10);
/// How many priorities tasks take in turn, where they have one.
pub const PRIORITIES: i32 = 8;
/// Round trips that have outlasted `trips_time` stop once there are this many.
pub const MIN_TRIPS: u64 = 200;

/// The time allowed for round trips. The slowest pool takes thousands of times as long as the
/// quickest, so no count suits all.
pub fn trips_time(trips: u64) -> Duration {
    Duration::from_nanos(1500 * trips)
}

#[derive(Clone, Copy, Debug)]
pub struct Workload {
    pub name: &'static str,
    pub work: Work,
    pub workers: usize,
    pub tasks: u64,
    pub capture: Capture,
    pub condition: Condition,
    pub extra: Option<Extra>,
}

/// What is asked of the pool, by the kind of interface that it takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    Calls(Calls),
    Awaited(Awaited),
    Streams {
        capacity: usize,
        length: u64,
    },
    /// Each item keeps its CPU for this long.
    Map(Duration),
    BuildAndDrop,
    Crowd(Crowd),
    ChunkedMap,
    Scope,
    Keys(Keys),
    Groups(Groups),
    Timers(Timers),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Calls {
    Burst { producers: u64 },
    Bounded { producers: u64 },
    Handles,
    Window { open: usize },
    Steady { per_second: u64 },
    RoundTrip,
    ColdWake,
    LongTasks,
    Tenfold,
    Memory,
    Idle,
}

/// Callers on a tokio runtime, each of which awaits one call after another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Awaited {
    pub job: Job,
    pub in_flight: u64,
    pub flavor: Flavor,
    pub callers: Callers,
    /// What is timed on the same runtime, in place of the calls.
    pub probe: Option<Probe>,
}

/// What an awaited task does, besides counting itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Job {
    Empty,
    Pread,
    Stat,
    Sqlite,
    Sleep,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    CurrentThread,
    MultiThread,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callers {
    OwnTasks,
    /// In one `join_all`, which keeps more than 30 futures in a `FuturesUnordered`.
    Joined,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Probe {
    Timer,
    Echo,
}

/// What a pool holds very many of, while one step is timed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Crowd {
    Tenants,
    Keys,
    Waiters,
    Retries,
    BlockedWorkers,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keys {
    Bounded { keys: u64 },
    OneSlow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Groups {
    FloodAndQuiet,
    FloodAlone,
    Shares,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timers {
    Cancel,
    Lateness,
}

/// What else goes on while the pool works.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Quiet,
    /// One spinning thread for each CPU competes with the pool.
    Busy,
    /// The whole process is pinned to one CPU.
    Pinned,
}

/// What corepool does besides the work. A peer that has no such thing does the work alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extra {
    Deadline,
    Priority,
    Watched,
    /// It takes its tasks through `spawn`.
    Spawn,
    /// The work is done in a callback, when an empty task has completed.
    Callback,
    /// Each call has a time budget.
    Timeout,
    /// The calls are of several groups, each with a weight and a rate.
    Limits,
}

/// How many bytes each task's closure holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Capture {
    #[value(name = "16")]
    Bytes16 = 16,
    #[value(name = "32")]
    Bytes32 = 32,
    #[value(name = "64")]
    Bytes64 = 64,
    #[value(name = "128")]
    Bytes128 = 128,
    #[value(name = "256")]
    Bytes256 = 256,
}

impl Capture {
    pub fn bytes(self) -> usize {
        self as usize
    }
}

const MILLION: u64 = 1_000_000;

/// Every workload, in the order of the report.
pub static WORKLOADS: LazyLock<Vec<Workload>> =
    LazyLock::new(|| [NAMED, &awaited_workloads()].concat());

#[rustfmt::skip]
const NAMED: &[Workload] = {
    use {Calls::*, Condition::*};
    &[
        calls("burst-1x1", Burst { producers: 1 }, 1, MILLION),
        calls("burst-1x2", Burst { producers: 1 }, 2, MILLION),
        calls("burst-4x4", Burst { producers: 4 }, 4, MILLION),
        calls("burst-8x65", Burst { producers: 8 }, 65, MILLION),
        calls("handles", Handles, 2, 200_000),
        calls("bounded-1x2", Bounded { producers: 1 }, 2, MILLION),
        calls("bounded-4x4", Bounded { producers: 4 }, 4, MILLION),
        calls("round-trip", RoundTrip, 2, 100_000),
        calls("cold-wake", ColdWake, 2, 200),
        calls("work-10us", LongTasks, 2, 20_000),
        calls("window-8", Window { open: 8 }, 2, 100_000),
        calls("window-64", Window { open: 64 }, 2, 200_000),
        calls("window-512", Window { open: 512 }, 2, 200_000),
        workload("map", Work::Map(Duration::ZERO), 2, 100_000),
        workload("map-1us", Work::Map(Duration::from_micros(1)), 2, 100_000),
        workload("map-10us", Work::Map(Duration::from_micros(10)), 2, 20_000),
        workload("map-chunked", Work::ChunkedMap, 2, MILLION),
        workload("scope", Work::Scope, 2, 200_000),
        workload("build-and-drop", Work::BuildAndDrop, 2, 1000),
        calls("spawn-burst", Burst { producers: 1 }, 2, 200_000).with(Extra::Spawn),
        calls("on-complete-burst", Burst { producers: 1 }, 2, 200_000).with(Extra::Callback),
        calls("on-complete-trip", RoundTrip, 2, 100_000).with(Extra::Callback),
        workload("stream-short", Work::Streams { capacity: 16, length: 4 }, 2, 20_000),
        workload("stream-16", Work::Streams { capacity: 16, length: MILLION }, 2, 100_000),
        workload("stream-1024", Work::Streams { capacity: 1024, length: MILLION }, 2, MILLION),
        calls("deadline", Bounded { producers: 1 }, 2, MILLION).with(Extra::Deadline),
        calls("priority", Bounded { producers: 1 }, 2, MILLION).with(Extra::Priority),
        calls("watched", Bounded { producers: 1 }, 2, MILLION).with(Extra::Watched),
        steady("steady-1k", 1_000),
        steady("steady-3k", 3_000),
        steady("steady-10k", 10_000),
        steady("steady-30k", 30_000),
        steady("steady-100k", 100_000),
        workload("keyed-1k", Work::Keys(Keys::Bounded { keys: 1000 }), 2, MILLION),
        workload("keyed-1m", Work::Keys(Keys::Bounded { keys: MILLION }), 2, MILLION),
        workload("slow-key", Work::Keys(Keys::OneSlow), 4, 5000),
        workload("flood", Work::Groups(Groups::FloodAndQuiet), 8, 1300),
        workload("flood-alone", Work::Groups(Groups::FloodAlone), 8, 1300),
        workload("shares", Work::Groups(Groups::Shares), 8, 3000),
        calls("round-trip-busy", RoundTrip, 2, 100_000).under(Busy),
        calls("round-trip-pinned", RoundTrip, 2, 100_000).under(Pinned),
        calls("bounded-1x2-busy", Bounded { producers: 1 }, 2, MILLION).under(Busy),
        calls("bounded-1x2-pinned", Bounded { producers: 1 }, 2, MILLION).under(Pinned),
        calls("tenfold", Tenfold, 2, MILLION),
        workload("tenfold-tenants", Work::Crowd(Crowd::Tenants), 2, 10_000),
        workload("tenfold-keys", Work::Crowd(Crowd::Keys), 2, 10_000),
        workload("tenfold-waiters", Work::Crowd(Crowd::Waiters), 2, 10_000),
        workload("tenfold-retries", Work::Crowd(Crowd::Retries), 2, 10_000),
        workload("tenfold-workers", Work::Crowd(Crowd::BlockedWorkers), 1, 200),
        calls("memory", Memory, 2, MILLION),
        calls("idle", Idle, 2, 10_000),
        workload("timers-cancel", Work::Timers(Timers::Cancel), 2, MILLION),
        workload("timers-lateness", Work::Timers(Timers::Lateness), 2, 500),
    ]
};

/// These are named `kind-job-in_flight-runtime`, such as `await-pread-8-mt`.
fn awaited_workloads() -> Vec<Workload> {
    use Job::{Empty, Pread, Sleep, Sqlite, Stat};

    let plain = [Empty, Pread, Stat, Sqlite, Sleep];
    let mut all = awaited("await", &plain, &[1, 8, 64, 512], Callers::OwnTasks, None);
    let extras = [
        ("spawn", Extra::Spawn),
        ("timeout", Extra::Timeout),
        ("limits", Extra::Limits),
    ];
    for (kind, extra) in extras {
        let rows = awaited(kind, &[Empty, Pread], &[1, 8, 512], Callers::OwnTasks, None);
        all.extend(rows.into_iter().map(|row| row.with(extra)));
    }
    all.extend(awaited(
        "join",
        &[Pread],
        &[8, 10_000],
        Callers::Joined,
        None,
    ));
    for (kind, probe) in [("timer", Some(Probe::Timer)), ("echo", Some(Probe::Echo))] {
        let (beside, joined) = (format!("beside-{kind}"), format!("beside-{kind}-join"));
        all.extend(awaited(
            &beside,
            &[Pread],
            &[1, 8, 64],
            Callers::OwnTasks,
            probe,
        ));
        all.extend(awaited(
            &joined,
            &[Pread],
            &[10_000],
            Callers::Joined,
            probe,
        ));
    }
    all
}

/// Each job with each count in flight, on both runtimes.
fn awaited(
    kind: &str,
    jobs: &[Job],
    counts: &[u64],
    callers: Callers,
    probe: Option<Probe>,
) -> Vec<Workload> {
    let mut all = Vec::new();
    for &job in jobs {
        for &in_flight in counts {
            for (runtime, flavor) in [("ct", Flavor::CurrentThread), ("mt", Flavor::MultiThread)] {
                let name = format!("{kind}-{job:?}-{in_flight}-{runtime}").to_lowercase();
                let work = Work::Awaited(Awaited {
                    job,
                    in_flight,
                    flavor,
                    callers,
                    probe,
                });
                let workers = match job {
                    Job::Sleep => in_flight.clamp(2, MOST_SLEEPERS) as usize,
                    _ => 2,
                };
                // A p99 needs several hundred probes.
                let millis = if probe.is_some() { 800 } else { 100 };
                all.push(workload(name.leak(), work, workers, millis));
            }
        }
    }
    all
}

const fn workload(name: &'static str, work: Work, workers: usize, tasks: u64) -> Workload {
    Workload {
        name,
        work,
        workers,
        tasks,
        capture: Capture::Bytes64,
        condition: Condition::Quiet,
        extra: None,
    }
}

const fn calls(name: &'static str, calls: Calls, workers: usize, tasks: u64) -> Workload {
    workload(name, Work::Calls(calls), workers, tasks)
}

/// Half a second of arrivals.
const fn steady(name: &'static str, per_second: u64) -> Workload {
    calls(name, Calls::Steady { per_second }, 2, per_second / 2)
}

impl Workload {
    const fn with(self, extra: Extra) -> Self {
        Self {
            extra: Some(extra),
            ..self
        }
    }

    const fn under(self, condition: Condition) -> Self {
        Self { condition, ..self }
    }

    /// The same with a tenth of the tasks.
    pub fn shortened(self) -> Self {
        Self {
            tasks: self.tasks / 10,
            ..self
        }
    }

    /// Whether it belongs to the main table, which the JDK runs too and the chart shows.
    pub fn is_main(&self) -> bool {
        use Calls::{Bounded, Burst, ColdWake, Handles, LongTasks, RoundTrip};

        self.condition == Condition::Quiet
            && self.extra.is_none()
            && matches!(
                self.work,
                Work::Calls(
                    Burst { .. } | Bounded { .. } | Handles | RoundTrip | ColdWake | LongTasks
                )
            )
    }

    /// Awaited calls go on for a time, since no count suits all pools. Then `tasks` is milliseconds.
    pub fn awaiting_time(&self) -> Duration {
        Duration::from_millis(self.tasks)
    }

    /// Whether the last release lacks its calls, or would take minutes for it.
    pub fn is_unreleased(&self) -> bool {
        matches!(self.work, Work::Streams { .. } | Work::Crowd(_))
            || matches!(
                self.extra,
                Some(Extra::Spawn | Extra::Callback | Extra::Timeout | Extra::Limits)
            )
    }

    /// Whether its figures barely vary between runs, so that one sample is enough by default.
    pub fn barely_varies(&self) -> bool {
        matches!(
            self.work,
            Work::Calls(Calls::Memory | Calls::Idle) | Work::Groups(_)
        )
    }

    /// Whether its tasks are of the size that `capture` says.
    pub fn has_capture(&self) -> bool {
        !matches!(
            self.work,
            Work::Keys(Keys::OneSlow)
                | Work::Groups(_)
                | Work::Timers(Timers::Lateness)
                | Work::Crowd(_)
        )
    }

    /// Its name and capture, which tell it from the others of a run.
    pub fn title(&self) -> String {
        if self.has_capture() {
            format!("{} ({} bytes)", self.name, self.capture.bytes())
        } else {
            self.name.to_owned()
        }
    }
}
