//! Measures corepool beside other Rust thread pools and the JDK. `--help` lists the options.
//!
//! This crate is corepool's side alone. The workloads, the peers and the report are in `harness`,
//! which does not depend on corepool, so a change to the library compiles none of them again.

mod adapter;
#[cfg(feature = "unreleased")]
mod crowds;
#[cfg(feature = "unreleased")]
mod unreleased;
#[cfg(feature = "watched")]
mod watched;

use std::process::ExitCode;

use anyhow::{Result, bail};
use harness::workload::{Work, Workload};
use harness::{Build, Contestant, Sample, measure};

use crate::adapter::{Chunked, Corepool, Prioritized};

#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    harness::main(Build {
        features: &[
            #[cfg(feature = "mimalloc")]
            harness::Feature::Mimalloc,
            #[cfg(feature = "timing")]
            harness::Feature::Timing,
            #[cfg(feature = "unreleased")]
            harness::Feature::Unreleased,
            #[cfg(feature = "watched")]
            harness::Feature::Watched,
        ],
        sample_corepool,
    })
}

fn sample_corepool(contestant: Contestant, workload: &Workload) -> Result<Sample> {
    let builder = adapter::builder(contestant, workload)?;
    let pool = match workload.extra {
        #[cfg(feature = "watched")]
        Some(harness::workload::Extra::Watched) => return watched::sample(builder, workload),
        #[cfg(feature = "unreleased")]
        _ if workload.is_unreleased() => return unreleased::sample(builder, workload),
        _ if workload.work == Work::BuildAndDrop => {
            return measure::build_and_drop(|| Ok(Corepool(builder.clone().build()?)), workload);
        }
        _ => Corepool(builder.build()?),
    };
    match workload.work {
        Work::Calls(calls) if adapter::has_priorities(contestant, workload) => {
            measure::calls(Prioritized(pool), calls, workload)
        }
        Work::Calls(calls) => measure::calls(pool, calls, workload),
        Work::Awaited(awaited) => measure::awaited(pool, awaited, None, workload),
        Work::Map(_) => measure::map(pool, workload),
        Work::ChunkedMap => measure::map(Chunked(pool), workload),
        Work::Scope => measure::scope(pool, workload),
        Work::Keys(keys) => measure::keys(pool, keys, workload),
        Work::Groups(groups) => measure::groups(pool, groups, workload),
        Work::Timers(timers) => measure::timers(pool, timers, workload),
        Work::BuildAndDrop | Work::Streams { .. } | Work::Crowd(_) => {
            bail!("this build does not run {}", workload.name)
        }
    }
}
