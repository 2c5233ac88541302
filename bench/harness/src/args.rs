//! The command line.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum};
use wildmatch::WildMatch;

use crate::build::{Build, Feature};
use crate::contestant::{Contestant, Family};
use crate::workload::{Calls, Capture, WORKLOADS, Work, Workload};

/// Measures corepool beside other Rust thread pools and the JDK.
///
/// Markdown tables go to standard output, and progress to standard error. The exit status is 1 if
/// any pool failed or hung. Build with `--features mimalloc` to give every Rust pool that
/// allocator, with `--features timing` to add the pool `corepool-timed`, and with
/// `--features watched` to add the workload `watched`.
#[derive(Debug, Parser)]
#[command(name = "corepool-bench", args_conflicts_with_subcommands = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub run: Run,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// List the workloads and the pools
    List,
    /// Take one sample in this process and print it as JSON, for use under a profiler
    Sample(OneSample),
}

#[derive(Debug, Args)]
pub struct Run {
    /// Workloads to run: names, patterns such as 'burst-*', `steady` for all its rates, or `main`
    /// for the main table
    #[arg(
        short,
        long,
        value_name = "LIST",
        value_delimiter = ',',
        default_value = "*"
    )]
    workloads: Vec<String>,
    /// Pools to run: names, patterns such as 'jdk-*', or `peers` for the other Rust pools
    #[arg(
        short,
        long,
        value_name = "LIST",
        value_delimiter = ',',
        default_value = "*"
    )]
    pools: Vec<String>,
    /// Samples of each pool; peers that are far behind get fewer [default: 7, or 3 if quick]
    #[arg(short, long, value_name = "N")]
    pub samples: Option<NonZeroUsize>,
    #[command(flatten)]
    pub size: Size,
    /// Bytes that each task captures; several sizes run each workload at each
    #[arg(
        long,
        value_name = "BYTES",
        value_delimiter = ',',
        default_value = "64"
    )]
    capture: Vec<Capture>,
    /// This benchmark's binary from another commit: its corepool runs too, as the pool `baseline`
    #[arg(long, value_name = "PATH")]
    pub baseline: Option<PathBuf>,
    /// Also draw the main workloads
    #[arg(long, value_name = "FILE.svg")]
    pub chart: Option<PathBuf>,
    /// How long one sample may take before its pool counts as hung
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = seconds)]
    pub timeout: Duration,
}

#[derive(Debug, Args)]
pub struct OneSample {
    #[arg(value_parser = workload_by_name())]
    pub workload: Workload,
    pub pool: Contestant,
    #[command(flatten)]
    pub size: Size,
    /// Bytes that each task captures
    #[arg(long, value_name = "BYTES", default_value = "64")]
    pub capture: Capture,
    /// Take this many, each on a new pool, to give the profiler more to see
    #[arg(long, value_name = "N", default_value = "1")]
    pub repeat: NonZeroUsize,
}

#[derive(Clone, Copy, Debug, Args)]
pub struct Size {
    /// Run a tenth of the tasks: enough to see that all works, too few to quote
    #[arg(long)]
    pub quick: bool,
}

impl Size {
    pub fn apply(self, workload: Workload, capture: Capture) -> Workload {
        let workload = Workload {
            capture,
            ..workload
        };
        if self.quick {
            workload.shortened()
        } else {
            workload
        }
    }
}

impl Run {
    /// Each size once, the smallest first.
    pub fn captures(&self) -> impl Iterator<Item = Capture> {
        BTreeSet::from_iter(self.capture.iter().copied()).into_iter()
    }

    /// Each chosen workload at each capture.
    pub fn workloads(&self, build: Build) -> Result<Vec<Workload>> {
        let matches = |pattern: &str, workload: &Workload| match pattern {
            "main" => workload.is_main(),
            "steady" => matches!(workload.work, Work::Calls(Calls::Steady { .. })),
            _ => WildMatch::new(pattern).matches(workload.name),
        };
        let lacks = |workload: &Workload| build.lacks_for_workload(workload);
        let at_each_capture = |workload: Workload| {
            let sizes = if workload.has_capture() {
                usize::MAX
            } else {
                1
            };
            self.captures()
                .take(sizes)
                .map(move |capture| self.size.apply(workload, capture))
        };
        let chosen = choose("workload", &self.workloads, &WORKLOADS, matches, lacks)?;
        Ok(chosen.into_iter().flat_map(at_each_capture).collect())
    }

    pub fn pools(&self, build: Build) -> Result<Vec<Contestant>> {
        let matches = |pattern: &str, pool: &Contestant| match pattern {
            "peers" => pool.family() == Family::RustPeer,
            _ => WildMatch::new(pattern).matches(&pool.to_string()),
        };
        let lacks = |pool: &Contestant| build.lacks_for_pool(*pool);
        choose(
            "pool",
            &self.pools,
            Contestant::value_variants(),
            matches,
            lacks,
        )
    }
}

/// Those of `all` that any pattern matches, and that this build has. A pattern that matches none of
/// them is a mistake.
fn choose<T: Copy>(
    noun: &str,
    patterns: &[String],
    all: &[T],
    matches: impl Fn(&str, &T) -> bool,
    lacks: impl Fn(&T) -> Option<Feature>,
) -> Result<Vec<T>> {
    let patterns = || patterns.iter().map(|pattern| pattern.trim());
    for pattern in patterns() {
        let matched = || all.iter().filter(|item| matches(pattern, item));
        if matched().any(|item| lacks(item).is_none()) {
            continue;
        }
        match matched().find_map(&lacks) {
            Some(feature) => bail!(
                "the {noun} {pattern:?} needs `--features {}`",
                feature.name()
            ),
            None => bail!("no {noun} matches {pattern:?}; the command `list` shows them all"),
        }
    }
    let is_chosen =
        |item: &T| lacks(item).is_none() && patterns().any(|pattern| matches(pattern, item));
    Ok(all.iter().copied().filter(is_chosen).collect())
}

fn workload_by_name() -> impl TypedValueParser<Value = Workload> {
    PossibleValuesParser::new(WORKLOADS.iter().map(|workload| workload.name)).map(|name| {
        let workload = WORKLOADS.iter().find(|workload| workload.name == name);
        *workload.expect("the parser accepts only these names")
    })
}

fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(features: &'static [Feature], options: &str) -> Result<Vec<String>> {
        let build = Build {
            features,
            sample_corepool: |_, _| bail!("choosing takes no sample"),
        };
        let cli = Cli::try_parse_from(["bench"].into_iter().chain(options.split(' ')))?;
        Ok(cli
            .run
            .workloads(build)?
            .iter()
            .map(Workload::title)
            .collect())
    }

    #[test]
    fn each_workload_runs_once_at_each_capture() {
        assert_eq!(chosen(&[], "-w map").unwrap(), ["map (64 bytes)"]);
        assert_eq!(
            chosen(&[], "-w map,timers-lateness --capture 256,16,256").unwrap(),
            ["map (16 bytes)", "map (256 bytes)", "timers-lateness"]
        );
    }

    #[test]
    fn main_and_steady_name_groups() {
        assert_eq!(chosen(&[], "-w main").unwrap().len(), 10);
        assert_eq!(chosen(&[], "-w steady").unwrap().len(), 5);
    }

    #[test]
    fn a_workload_that_the_build_lacks_names_its_feature() {
        assert_eq!(
            chosen(&[], "-w watched").unwrap_err().to_string(),
            "the workload \"watched\" needs `--features watched`"
        );
        let count = |features| chosen(features, "-w *").unwrap().len();
        assert_eq!(count(&[Feature::Watched]), count(&[]) + 1);
    }
}
