//! The commands: list what there is, take one sample, or run and report.

use std::env;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};

use crate::args::{Cli, Command, OneSample, Run};
use crate::build::{Build, Feature};
use crate::contestant::{Contestant, Family};
use crate::jdk::Jdk;
use crate::metric::Metric;
use crate::pools::peers;
use crate::report::{chart, tables};
use crate::runner::Runner;
use crate::workload::{Condition, WORKLOADS, Workload};
use crate::{baseline, measure, peer};

/// A workload, and the pools that run it.
type Case = (Workload, Vec<Contestant>);

/// The whole program. Call it before any thread starts.
pub fn main(build: Build) -> ExitCode {
    let cli = Cli::parse();
    let result = match cli.command {
        Some(Command::List) => list(build),
        Some(Command::Sample(args)) => {
            let lacking = build.lacks_for_workload(&args.workload);
            if let Some(feature) = lacking.or(build.lacks_for_pool(args.pool)) {
                eprintln!("error: this needs `--features {}`", feature.name());
                return baseline::USAGE_ERROR.into();
            }
            sample(&args, build)
        }
        None => run(&cli.run, build),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn list(build: Build) -> Result<()> {
    let needs = |lacking: Option<Feature>| {
        let note = lacking.map(|feature| format!(" (needs `--features {}`)", feature.name()));
        note.unwrap_or_default()
    };
    let mut out = io::stdout();
    writeln!(out, "Workloads (* in the main table):")?;
    for workload in WORKLOADS.iter() {
        let mark = if workload.is_main() { '*' } else { ' ' };
        let needs = needs(build.lacks_for_workload(workload));
        writeln!(
            out,
            "{mark} {:34}{}{needs}",
            workload.name,
            workload.describe()
        )?;
    }
    writeln!(out, "\nPools:")?;
    for &pool in Contestant::value_variants() {
        let help = pool
            .to_possible_value()
            .and_then(|value| value.get_help().cloned());
        let needs = needs(build.lacks_for_pool(pool));
        writeln!(out, "  {pool:34}{}{needs}", help.unwrap_or_default())?;
    }
    Ok(())
}

fn sample(args: &OneSample, build: Build) -> Result<()> {
    let pool = args.pool;
    let workload = args.size.apply(args.workload, args.capture);
    ensure!(
        pool.enters(&workload),
        "{pool} does not run {}",
        workload.name
    );
    #[allow(unsafe_code)]
    // SAFETY: `main` is called before any thread starts, and it has started none.
    unsafe {
        let is_sharded = u8::from(pool == Contestant::TokioSharded);
        env::set_var(peers::TOKIO_SHARDED_QUEUE, is_sharded.to_string());
    }
    measure::impose(workload.condition)?;

    let jdk = match pool.family() {
        Family::Jdk => Some(Jdk::find()?.context("`java` is not installed")?),
        _ => None,
    };
    let mut jvm = jdk
        .as_ref()
        .map(|jdk| jdk.start(pool, &workload))
        .transpose()?;
    for _ in 0..args.repeat.get() {
        let mut sample = match &mut jvm {
            Some(jvm) => jvm.sample(Duration::MAX)?,
            None if pool.family() == Family::RustPeer => peer::sample(pool, &workload)?,
            None => (build.sample_corepool)(pool, &workload)?,
        };
        if workload.condition == Condition::Busy {
            // It would be mostly that of the busy threads.
            sample.remove(&Metric::CpuMicrosPerTask);
            sample.remove(&Metric::CpuNsPerTask);
        }
        writeln!(io::stdout(), "{}", serde_json::to_string(&sample)?)?;
    }
    Ok(())
}

fn run(args: &Run, build: Build) -> Result<()> {
    let (workloads, mut pools) = (args.workloads(build)?, args.pools(build)?);
    let is_jdk = |pool: &Contestant| pool.family() == Family::Jdk;
    let mut jdk = None;
    if pools.iter().any(is_jdk) && workloads.iter().any(Workload::is_main) {
        jdk = Jdk::find()?;
        if jdk.is_none() {
            eprintln!("`java` is not installed, so the JDK is left out.");
            pools.retain(|pool| !is_jdk(pool));
        }
    }
    let mut cases = pair_up(workloads, &pools);
    ensure!(
        !cases.is_empty(),
        "none of these pools runs any of these workloads"
    );
    if let Some(path) = &args.chart {
        let has_main = cases.iter().any(|(workload, _)| workload.is_main());
        ensure!(
            has_main,
            "the chart shows the main workloads, and none is chosen"
        );
        // A bad path should show now, not after minutes of measuring.
        File::options()
            .append(true)
            .create(true)
            .open(path)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }

    if let Some(program) = &args.baseline {
        add_baseline(&mut cases, program, args.timeout)?;
    }

    let conditions = conditions(args, build, jdk.as_ref())?;
    let mut out = io::stdout();
    writeln!(
        out,
        "# corepool benchmark\n\n{conditions} Figures are medians, with ranges.\n"
    )?;
    let runner = Runner {
        args,
        jdk: jdk.as_ref(),
    };
    let mut all = Vec::new();
    for (number, (workload, pools)) in (1..).zip(&cases) {
        eprint!("[{number}/{}] {} ", cases.len(), workload.title());
        let start = Instant::now();
        let results = runner.run(*workload, pools);
        eprintln!(" {:.1} s", start.elapsed().as_secs_f64());
        writeln!(out, "{}", tables::details(&results))?;
        all.push(results);
    }
    write!(out, "{}", tables::summary(&all))?;

    if let Some(path) = &args.chart {
        fs::write(path, chart::draw(&all, &conditions)?)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    let failures: Vec<_> = all
        .iter()
        .flat_map(|results| {
            results
                .failures()
                .map(|(pool, _)| format!("{pool} in {}", results.workload.title()))
        })
        .collect();
    ensure!(failures.is_empty(), "these failed: {}", failures.join(", "));
    Ok(())
}

/// Each workload with the pools that run it, if any does.
fn pair_up(workloads: Vec<Workload>, pools: &[Contestant]) -> Vec<Case> {
    let entrants = |workload| {
        pools
            .iter()
            .copied()
            .filter(|pool| pool.enters(&workload))
            .collect::<Vec<_>>()
    };
    let cases = workloads
        .into_iter()
        .map(|workload| (workload, entrants(workload)));
    cases.filter(|(_, pools)| !pools.is_empty()).collect()
}

/// Enters the baseline in each case that it knows.
fn add_baseline(cases: &mut [Case], program: &Path, timeout: Duration) -> Result<()> {
    let mut unknown = Vec::new();
    for (workload, pools) in &mut *cases {
        if baseline::runs(program, workload, timeout)? {
            pools.push(Contestant::Baseline);
        } else {
            unknown.push(workload.title());
        }
    }
    ensure!(
        unknown.len() < cases.len(),
        "the baseline {} has none of these workloads at this capture; try `--capture 16`",
        program.display()
    );
    if !unknown.is_empty() {
        eprintln!(
            "The baseline lacks these, and sits them out: {}.",
            unknown.join(", ")
        );
    }
    Ok(())
}

/// What a reader must know to compare these figures with others.
fn conditions(args: &Run, build: Build, jdk: Option<&Jdk>) -> Result<String> {
    let allocator = if build.has(Feature::Mimalloc) {
        "mimalloc"
    } else {
        "system allocator"
    };
    let captures: Vec<_> = args
        .captures()
        .map(|capture| format!("{}-byte", capture.bytes()))
        .collect();
    let mut parts = vec![
        format!("CPUs: {}", thread::available_parallelism()?),
        allocator.to_owned(),
        format!("{} capture", captures.join(" or ")),
    ];
    parts.extend(jdk.map(|jdk| jdk.version.clone()));
    if build.has(Feature::Watched) {
        parts.push("corepool built with timing, metrics and tracing".to_owned());
    } else if build.has(Feature::Timing) {
        parts.push("corepool built with timing".to_owned());
    }
    parts.extend(args.size.quick.then(|| "quick run".to_owned()));
    parts.extend(cfg!(debug_assertions).then(|| "DEBUG BUILD".to_owned()));
    Ok(parts.join(", ") + ".")
}
