//! The time that a flow of tasks takes, by the clock and on the CPUs.

use std::time::{Duration, Instant};

use anyhow::Result;
use cpu_time::{ProcessTime, ThreadTime};

use crate::metric::{Metric, Sample};

/// The CPU time is the whole process's: the submitters' as well as the workers'.
pub struct Stopwatch {
    cpu: ProcessTime,
    start: Instant,
}

impl Stopwatch {
    pub fn start() -> Result<Self> {
        Ok(Self {
            cpu: ProcessTime::try_now()?,
            start: Instant::now(),
        })
    }

    /// Leaves the time before `start` off the clock.
    pub fn counting_from(self, start: Instant) -> Self {
        Self { start, ..self }
    }

    pub fn per_task(self, tasks: u64) -> Result<Sample> {
        Ok(Sample::from([
            (Metric::NsPerTask, nanos_each(self.start.elapsed(), tasks)),
            (
                Metric::CpuNsPerTask,
                nanos_each(self.cpu.try_elapsed()?, tasks),
            ),
        ]))
    }
}

/// The CPU time of every thread but the one that holds it.
pub struct OthersCpu {
    own: ThreadTime,
    all: ProcessTime,
}

impl OthersCpu {
    pub fn start() -> Result<Self> {
        Ok(Self {
            own: ThreadTime::try_now()?,
            all: ProcessTime::try_now()?,
        })
    }

    pub fn elapsed(&self) -> Result<Duration> {
        Ok(self
            .all
            .try_elapsed()?
            .saturating_sub(self.own.try_elapsed()?))
    }
}

/// The calling thread's CPU time for `work`, shared among its steps.
pub fn own_cpu_nanos_each(steps: u64, work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let cpu = ThreadTime::try_now()?;
    work()?;
    Ok(nanos_each(cpu.try_elapsed()?, steps))
}

pub fn nanos_each(time: Duration, tasks: u64) -> f64 {
    time.as_nanos() as f64 / tasks as f64
}
