//! `corepool load`: a real pool under an open-loop load, beside what the model predicts.

mod args;
mod downstream;
mod driver;
mod expectation;
mod measured;
mod memory;
mod notes;
mod plan;
mod plot;
mod recorder;
mod report;
mod scenario;
mod timeline;
mod traffic;

use std::fs::File;

use anyhow::{Context, Result};

pub use self::args::Args;
use self::report::Report;
use crate::chart;
use crate::output::{self, Format};
use crate::settings_file::{self, PoolInFile};

pub fn run(args: &Args, format: Format) -> Result<()> {
    let PoolInFile {
        settings, notes, ..
    } = settings_file::read_one(&args.file)?;
    // The tasks borrow it, and after Ctrl-C some outlive this call.
    let scenario = &*Box::leak(Box::new(args.scenario(&settings)?));
    if let Some(warning) = memory::check(&settings, scenario)? {
        output::alert("warning", &warning);
    }
    if let Some(path) = &args.plot {
        // Find out now, and not after a long run. An earlier plot stays until there is a new one.
        let file = File::options().create(true).append(true).open(path);
        file.with_context(|| chart::cannot_write(path))?;
    }
    let run = driver::drive(&settings, scenario, args.inspect.as_deref())?;
    format.print(&Report::new(&settings, &notes, scenario, &run))?;
    match &args.plot {
        Some(path) => plot::chart(&settings, scenario, &run.timeline).save(path),
        None => Ok(()),
    }
}
