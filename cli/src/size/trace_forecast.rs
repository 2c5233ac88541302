//! How one given pool behaves on a trace.

use std::fmt;

use anyhow::Result;
use corepool::{Growth, Settings};
use serde::Serialize;

use super::args::Args;
use super::cpu::CpuDemand;
use super::demand::Demand;
use super::plot::Candidate;
use super::report::{self, Report};
use super::{text, trace_plot};
use crate::chart::{BLUE, Chart};
use crate::model::{Pool, Prediction, Targets};
use crate::trace::{Chosen, Readings, Replay, Summary, Trace};

#[derive(Serialize)]
pub struct TraceForecast {
    #[serde(skip)]
    tasks: Trace,
    #[serde(skip)]
    pool: Pool,
    #[serde(skip)]
    targets: Targets,
    trace: Summary,
    prediction: Prediction,
    /// `None` if no target was given.
    meets_target: Option<bool>,
    cpu_utilisation: Option<f64>,
    warnings: Vec<String>,
}

impl TraceForecast {
    pub fn new(args: &Args, readings: Readings, pool: Pool) -> Result<Self> {
        let Chosen { trace, warning } = readings.worse_for(pool, args.targets());
        let summary = trace.summary();
        let cpu = CpuDemand::new(args, Demand::of_trace(&summary))?;
        let replay = Replay::new(&trace, pool, args.targets());
        let mut warnings = summary.warnings();
        warnings.extend(warning);
        warnings.extend(cpu.as_ref().and_then(CpuDemand::warning));
        Ok(Self {
            pool,
            targets: args.targets(),
            trace: summary,
            prediction: replay.predict(&args.percentile.among_usual()),
            meets_target: args.main_target().map(|_| replay.meets_targets()),
            cpu_utilisation: cpu.as_ref().map(CpuDemand::utilisation),
            warnings,
            tasks: trace,
        })
    }
}

impl Report for TraceForecast {
    fn load(&self) -> String {
        self.trace.to_string()
    }

    fn settings(&self) -> Settings {
        report::settings(self.pool.threads, self.pool, Growth::QueueFirst)
    }

    fn chart(&self) -> Chart {
        let candidate = Candidate {
            name: "this pool",
            colour: BLUE,
            pool: self.pool,
        };
        trace_plot::chart(&self.tasks, &[candidate], self.targets)
    }
}

impl fmt::Display for TraceForecast {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Load: {}.\n{}", self.trace, self.trace.reading())?;
        text::write_forecast(
            f,
            self.pool,
            &self.prediction,
            self.targets,
            self.meets_target,
        )?;
        text::write_cpu(f, self.cpu_utilisation, &self.warnings)
    }
}
