//! The flags of `corepool load`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use corepool::Settings;

use super::downstream::{Downstream, Overload};
use super::plan::{Arrivals, Plan, TaskTimes, Work};
use super::scenario::Scenario;
use super::traffic::Traffic;
use crate::flags::{self, count_in, number_in, rate_up_to};
use crate::model::{MAX_THREADS, Workload};
use crate::{settings_file, trace};

const DEFAULT_DURATION: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub file: settings_file::Args,
    /// Tasks a second, on average
    #[arg(long, value_parser = |text: &str| rate_up_to(text, 1e6))]
    #[arg(required_unless_present = "trace")]
    rate: Option<f64>,
    /// The mean time of a task, such as 100ms. With --trace, every task's time
    #[arg(required_unless_present = "trace")]
    #[arg(long, value_name = "TIME", value_parser = flags::duration)]
    task_time: Option<Duration>,
    /// For how long tasks arrive. The run ends when the last has finished [default: 10s, or the whole trace]
    #[arg(long, value_name = "TIME", value_parser = flags::duration)]
    duration: Option<Duration>,
    /// How tasks arrive
    #[arg(
        long,
        value_name = "KIND",
        default_value = "poisson",
        conflicts_with = "trace"
    )]
    arrivals: Arrivals,
    /// The tasks in each burst [default: one second's worth]
    #[arg(long, value_name = "N", value_parser = |text: &str| count_in(text, 1..=1_000_000))]
    burst_size: Option<u32>,
    /// How task times vary
    #[arg(
        long,
        value_name = "KIND",
        default_value = "exponential",
        conflicts_with = "trace"
    )]
    distribution: TaskTimes,
    /// The standard deviation of the logarithm of log-normal task times [default: 1]
    #[arg(long, value_parser = |text: &str| number_in(text, 0.0..=3.0))]
    sigma: Option<f64>,
    /// What a task does with its time
    #[arg(long, value_name = "KIND", default_value = "sleep")]
    work: Work,
    /// Tasks call a simulated service that is at its best with this many calls at once. Several, such as 8,32, each hold for a part of the run
    #[arg(long, value_name = "K", value_delimiter = ',', conflicts_with = "work")]
    #[arg(value_parser = |text: &str| count_in(text, 1..=MAX_THREADS))]
    knee: Vec<u32>,
    /// What that service does with more calls than its knee
    #[arg(
        long,
        value_name = "KIND",
        default_value = "queues",
        requires = "knee",
        conflicts_with = "work"
    )]
    downstream: Overload,
    /// The same seed plans the same arrivals and task times
    #[arg(long, value_name = "N", default_value = "1", conflicts_with = "trace")]
    seed: u64,
    /// Draw threads, throughput, queue length and latency over time
    #[arg(long, value_name = "FILE.svg", value_parser = flags::svg_path)]
    pub plot: Option<PathBuf>,
    /// Serve the pool on this socket, with changes allowed, for `corepool top` and the like
    #[arg(long, value_name = "SOCKET")]
    pub inspect: Option<PathBuf>,
    #[command(flatten)]
    trace: trace::Args,
}

impl Args {
    pub(super) fn scenario(&self, settings: &Settings) -> Result<Scenario> {
        ensure!(
            self.burst_size.is_none()
                || matches!(self.arrivals, Arrivals::Bursts | Arrivals::RandomBursts),
            "--burst-size needs --arrivals bursts or random-bursts"
        );
        ensure!(
            self.sigma.is_none() || self.distribution == TaskTimes::LogNormal,
            "--sigma needs --distribution log-normal"
        );
        let traffic = match &self.trace.trace {
            Some(path) => {
                let readings = trace::read(path, &self.trace, self.task_time)?;
                Traffic::recorded(readings, settings, self.duration, self.work)
            }
            None => Traffic::Planned(self.plan()),
        };
        let downstream = (!self.knee.is_empty()).then(|| Downstream {
            overload: self.downstream,
            knees: self.knee.clone(),
            duration: traffic.duration(),
        });
        Ok(Scenario {
            traffic,
            downstream,
        })
    }

    fn plan(&self) -> Plan {
        let (rate, task_time) = self.rate.zip(self.task_time).expect("clap requires both");
        Plan {
            workload: Workload {
                rate,
                task_seconds: task_time.as_secs_f64(),
            },
            duration: self.duration.unwrap_or(DEFAULT_DURATION),
            arrivals: self.arrivals,
            burst_size: self.burst_size.unwrap_or(rate.ceil() as u32),
            task_times: self.distribution,
            sigma: self.sigma.unwrap_or(1.0),
            work: self.work,
            seed: self.seed,
        }
    }
}
