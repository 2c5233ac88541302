//! Takes one sample of a Rust pool, in this process.
//!
//! Building the pool, starting its threads and a short warm-up come before the clock starts.

mod awaiting;
mod batch;
mod condition;
mod footprint;
mod groups;
mod job;
mod keys;
mod latency;
mod probe;
mod steady;
mod stopwatch;
mod streaming;
mod tally;
mod throughput;
mod timers;

use std::sync::{Arc, Barrier};
use std::time::Duration;

use anyhow::Result;

pub(crate) use condition::impose;
pub use stopwatch::own_cpu_nanos_each;

use crate::metric::{Metric, Sample};
use crate::pools::{
    AsyncPool, GroupPool, KeyPool, MapPool, Pool, ScopePool, Shape, StreamPool, TimerPool,
};
use crate::workload::{Awaited, Calls, Capture, Flavor, Groups, Keys, Timers, Work, Workload};

/// Calls a function whose first generic argument is `WORDS`, which throughout this module is the
/// size of a task's capture in 8-byte words.
macro_rules! at_capture {
    ($workload:expr, $($function:ident)::+($($argument:expr),*)) => {
        match $workload.capture {
            Capture::Bytes16 => $($function)::+::<2>($($argument),*),
            Capture::Bytes32 => $($function)::+::<4>($($argument),*),
            Capture::Bytes64 => $($function)::+::<8>($($argument),*),
            Capture::Bytes128 => $($function)::+::<16>($($argument),*),
            Capture::Bytes256 => $($function)::+::<32>($($argument),*),
        }
    };
}

pub fn calls(pool: impl Pool, calls: Calls, workload: &Workload) -> Result<Sample> {
    let threads = pool.core_threads(Shape::of(workload)?);
    // Many pools start threads on demand.
    Occupied::all(&pool, threads).release();
    let run = |tasks| match calls {
        Calls::Burst { producers } | Calls::Bounded { producers } => {
            at_capture!(workload, throughput::burst(&pool, producers, tasks))
        }
        Calls::Handles => at_capture!(workload, throughput::handles(&pool, tasks)),
        Calls::Window { open } => at_capture!(workload, throughput::window(&pool, open, tasks)),
        Calls::Steady { per_second } => {
            at_capture!(workload, steady::arrivals(&pool, per_second, tasks))
        }
        Calls::LongTasks => {
            at_capture!(
                workload,
                throughput::long_tasks(&pool, workload.workers, tasks)
            )
        }
        Calls::Tenfold => tenfold(tasks, |tasks| {
            Ok(at_capture!(workload, throughput::burst(&pool, 1, tasks))?[&Metric::NsPerTask])
        }),
        Calls::RoundTrip => at_capture!(workload, latency::round_trip(&pool, tasks)),
        Calls::ColdWake => at_capture!(workload, latency::cold_wake(&pool, tasks)),
        Calls::Memory => at_capture!(workload, footprint::memory(&pool, threads, tasks)),
        Calls::Idle => at_capture!(workload, footprint::idle(&pool, tasks)),
    };
    match calls {
        Calls::Memory | Calls::Idle => run(workload.tasks),
        _ => warmed_up(workload.tasks, run),
    }
}

/// The runtime has tokio's defaults, but for a limit on its `blocking_threads` if one is given.
pub fn awaited(
    pool: impl AsyncPool,
    awaited: Awaited,
    blocking_threads: Option<usize>,
    workload: &Workload,
) -> Result<Sample> {
    let mut builder = match awaited.flavor {
        Flavor::CurrentThread => tokio::runtime::Builder::new_current_thread(),
        Flavor::MultiThread => tokio::runtime::Builder::new_multi_thread(),
    };
    if let Some(limit) = blocking_threads {
        builder.max_blocking_threads(limit);
    }
    let _files = job::prepare(awaited.job)?;
    let (runtime, pool) = (builder.enable_all().build()?, Arc::new(pool));
    let run = |time| at_capture!(workload, awaiting::calls(&pool, &runtime, awaited, time));
    // A hundredth would be too short to start the threads.
    run(workload.awaiting_time() / 5)?;
    run(workload.awaiting_time())
}

pub fn streams(
    pool: impl StreamPool,
    capacity: usize,
    length: u64,
    workload: &Workload,
) -> Result<Sample> {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.max_blocking_threads(workload.workers);
    let (runtime, pool) = (builder.enable_all().build()?, Arc::new(pool));
    warmed_up(workload.tasks, |items| {
        at_capture!(
            workload,
            streaming::items(&pool, &runtime, capacity, length, items)
        )
    })
}

pub fn build_and_drop<P: Pool>(
    build: impl Fn() -> Result<P>,
    workload: &Workload,
) -> Result<Sample> {
    let build_and_call = |id| {
        let pool = build()?;
        Ok(at_capture!(workload, latency::one_call(&pool, id)))
    };
    warmed_up(workload.tasks, |pools| {
        latency::one_by_one(pools, build_and_call)
    })
}

/// `nanos_each` gives the cost of one task or step, where there are that many of something.
pub fn tenfold(size: u64, nanos_each: impl Fn(u64) -> Result<f64>) -> Result<Sample> {
    let (small, large) = (nanos_each(size)?, nanos_each(10 * size)?);
    Ok(Sample::from([
        (Metric::NsPerTask, small),
        (Metric::NsPerTaskAtTenfold, large),
        (Metric::TenfoldRatio, large / small),
    ]))
}

pub fn map(pool: impl MapPool, workload: &Workload) -> Result<Sample> {
    warmed_up(workload.tasks, |items| match workload.work {
        Work::Map(length) if length > Duration::ZERO => {
            at_capture!(workload, batch::slow_map(&pool, items, length))
        }
        _ => at_capture!(workload, batch::map(&pool, items)),
    })
}

pub fn scope(pool: impl ScopePool, workload: &Workload) -> Result<Sample> {
    warmed_up(workload.tasks, |tasks| {
        at_capture!(workload, batch::scope(&pool, tasks))
    })
}

pub fn keys(pool: impl KeyPool, kind: Keys, workload: &Workload) -> Result<Sample> {
    match kind {
        Keys::Bounded { keys } => {
            let sample = warmed_up(workload.tasks, |tasks| {
                at_capture!(workload, keys::bounded(&pool, keys, tasks))
            })?;
            keys::check_order(&pool, workload.tasks / 10)?;
            Ok(sample)
        }
        Keys::OneSlow => warmed_up(workload.tasks, |tasks| keys::one_slow(&pool, tasks)),
    }
}

/// With tasks this long, there is nothing to warm up.
pub fn groups(pool: impl GroupPool, kind: Groups, workload: &Workload) -> Result<Sample> {
    let Workload { workers, tasks, .. } = *workload;
    let workers = u32::try_from(workers)?;
    match kind {
        Groups::FloodAndQuiet => groups::flood_and_quiet(&pool, workers, tasks),
        Groups::FloodAlone => groups::flood_alone(&pool, workers, tasks),
        Groups::Shares => groups::shares(&pool, workers, tasks),
    }
}

pub fn timers(pool: impl TimerPool, kind: Timers, workload: &Workload) -> Result<Sample> {
    match kind {
        Timers::Cancel => {
            // Timers that fire start the pool's threads.
            timers::lateness(&pool, 2)?;
            at_capture!(workload, timers::cancel(pool, workload.tasks))
        }
        Timers::Lateness => warmed_up(workload.tasks, |tasks| timers::lateness(&pool, tasks)),
    }
}

/// Runs a hundredth of the tasks unmeasured, and then all of them.
fn warmed_up(tasks: u64, run: impl Fn(u64) -> Result<Sample>) -> Result<Sample> {
    run(tasks.div_ceil(100))?;
    run(tasks)
}

/// Holds each of a pool's workers inside a task.
struct Occupied(&'static Barrier);

impl Occupied {
    fn all(pool: &impl Pool, workers: usize) -> Self {
        let barrier: &Barrier = Box::leak(Box::new(Barrier::new(workers + 1)));
        for _ in 0..workers {
            pool.execute(move || {
                barrier.wait();
                barrier.wait();
            });
        }
        barrier.wait();
        Self(barrier)
    }

    fn release(self) {
        self.0.wait();
    }
}
