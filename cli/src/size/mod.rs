//! `corepool size`: a pool for a load, or the behaviour of a given pool under it.

mod advice;
mod answer;
mod args;
mod cpu;
mod demand;
mod forecast;
mod plot;
mod report;
mod text;
mod trace_advice;
mod trace_forecast;
mod trace_plot;

use anyhow::{Result, ensure};

use self::advice::Advice;
pub use self::args::Args;
use self::demand::Demand;
use self::forecast::Forecast;
use self::report::Report;
use self::trace_advice::TraceAdvice;
use self::trace_forecast::TraceForecast;
use crate::output::{self, Format};
use crate::trace;

pub fn run(args: &Args, format: Format) -> Result<()> {
    // `--json` is global, and clap would miss the conflict when it comes before the subcommand.
    ensure!(
        !(args.toml && format == Format::Json),
        "--toml cannot be used with --json"
    );
    if let Some(path) = &args.trace.trace {
        let readings = trace::read(path, &args.trace, args.task_time)?;
        return match args.pool() {
            None => deliver(&TraceAdvice::new(args, &readings)?, args, format),
            Some(pool) => deliver(&TraceForecast::new(args, readings, pool)?, args, format),
        };
    }
    let (rate, task_time) = args.rate.zip(args.task_time).expect("clap requires both");
    let demand = Demand {
        rate,
        peak_rate: args.peak_rate,
        task_time,
    };
    match args.pool() {
        None => deliver(&Advice::new(args, demand)?, args, format),
        Some(pool) => deliver(&Forecast::new(args, demand, pool)?, args, format),
    }
}

fn deliver(report: &impl Report, args: &Args, format: Format) -> Result<()> {
    if let Some(path) = &args.plot {
        report.chart().save(path)?;
    }
    if !args.toml {
        return format.print(report);
    }
    let goal = match args.threads {
        None => format!("# Goal: {}.\n", text::describe_goal(args.goal())),
        Some(_) => String::new(),
    };
    output::print(&format!(
        "# For {}.\n{goal}{}",
        report.load(),
        toml::to_string(&report.settings())?
    ))
}
