//! The smallest pool for a trace, beside the rule of thumb and the formula. One replay judges all.

use std::fmt;

use anyhow::{Context, Result, bail};
use corepool::Settings;
use serde::Serialize;

use super::answer::Answer;
use super::args::Args;
use super::cpu::CpuDemand;
use super::demand::Demand;
use super::plot::Candidate;
use super::report::Report;
use super::{text, trace_plot};
use crate::chart::{BLUE, Chart, GREEN, ORANGE};
use crate::model::{Goal, MAX_THREADS, Targets};
use crate::output::{Table, number, percent, time};
use crate::trace::{Chosen, Readings, Summary, Trace, threads_if_spread};

const NAMES: [&str; 3] = ["rule of thumb", "formula", "recommended"];

#[derive(Serialize)]
pub struct TraceAdvice<'a> {
    #[serde(skip)]
    tasks: &'a Trace,
    trace: Summary,
    goal: Goal,
    rule_of_thumb: Judged,
    /// `None` if the formula has no answer.
    formula: Option<Judged>,
    recommended: Judged,
    difference: String,
    cpu_utilisation: Option<f64>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct Judged {
    #[serde(flatten)]
    answer: Answer,
    /// `None` past the limits of a replay.
    meets_goal: Option<bool>,
}

impl Judged {
    /// By the reading of the log under which it does worse.
    fn new(mut answer: Answer, readings: &Readings, goal: &Goal) -> Self {
        let replay = answer.pool().and_then(|pool| {
            let replays = readings.replays(pool, goal.targets).into_iter();
            replays.max_by_key(|replay| (!replay.meets(goal), replay.harm()))
        });
        let at = goal.targets.percentile.among_usual();
        answer.prediction = replay.as_ref().map(|replay| replay.predict(&at));
        Self {
            answer,
            meets_goal: replay.map(|replay| replay.meets(goal)),
        }
    }
}

impl<'a> TraceAdvice<'a> {
    pub fn new(args: &Args, readings: &'a Readings) -> Result<Self> {
        let goal = args.goal();
        ensure_reachable(&readings.all()[0], goal.targets)?;
        let ((threads, places), Chosen { trace, warning }) =
            readings.smallest_pool(&goal).with_context(|| {
                format!(
                    "--trace needs more than {MAX_THREADS} threads to meet the goal, which is past \
                 this command's limit"
                )
            })?;
        let summary = trace.summary();
        let demand = Demand::of_trace(&summary);
        let cpu = CpuDemand::new(args, demand)?;
        let judge = |answer| Judged::new(answer, readings, &goal);
        let formula = Answer::by_formula(demand, &goal).ok().map(judge);
        let target = args.main_target().unwrap_or_default();
        let mut warnings = summary.warnings();
        warnings.extend(threads_if_spread(trace, &goal, threads));
        warnings.extend(warning);
        warnings.extend(cpu.as_ref().and_then(CpuDemand::warning));
        Ok(Self {
            tasks: trace,
            trace: summary,
            goal,
            rule_of_thumb: judge(Answer::by_rule_of_thumb(demand, target)),
            difference: difference(demand, formula.as_ref()),
            formula,
            recommended: judge(Answer::fixed(threads, places.into())),
            cpu_utilisation: cpu.as_ref().map(CpuDemand::utilisation),
            warnings,
        })
    }

    /// In the order of `NAMES`.
    fn columns(&self) -> [Option<&Judged>; 3] {
        [
            Some(&self.rule_of_thumb),
            self.formula.as_ref(),
            Some(&self.recommended),
        ]
    }
}

/// A task that never waits still has to run.
fn ensure_reachable(trace: &Trace, targets: Targets) -> Result<()> {
    let floor = trace.task_seconds_at(targets.percentile);
    match targets.response_seconds {
        Some(target) if target < floor => bail!(
            "--response-time {} is impossible with any pool: the {} of the durations alone is {}; \
             set a target on the queue wait instead, with --queue-wait",
            time(target),
            targets.percentile,
            time(floor),
        ),
        _ => Ok(()),
    }
}

fn difference(demand: Demand, formula: Option<&Judged>) -> String {
    let verdict = match formula
        .and_then(|formula| formula.meets_goal.zip(formula.answer.prediction.as_ref()))
    {
        None => "The formula has no answer: it assumes exponential task times, and with those \
                 no pool within its limits meets this goal."
            .to_owned(),
        Some((true, _)) => "The formula's pool meets the goal on this traffic too.".to_owned(),
        Some((false, replayed)) => format!(
            "On this traffic the formula's pool misses the goal, and rejects {}.",
            percent(replayed.rejection_probability)
        ),
    };
    format!(
        "The rule of thumb and the formula see only the usual rate, {} a second, and the mean task \
         time. {verdict}",
        number(demand.rate)
    )
}

impl Report for TraceAdvice<'_> {
    fn load(&self) -> String {
        self.trace.to_string()
    }

    fn settings(&self) -> Settings {
        self.recommended.answer.settings()
    }

    fn chart(&self) -> Chart {
        let candidates: Vec<_> = (NAMES
            .into_iter()
            .zip([ORANGE, GREEN, BLUE])
            .zip(self.columns()))
        .filter_map(|((name, colour), judged)| {
            Some(Candidate {
                name,
                colour,
                pool: judged?.answer.pool()?,
            })
        })
        .collect();
        trace_plot::chart(self.tasks, &candidates, self.goal.targets)
    }
}

impl fmt::Display for TraceAdvice<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Load: {}.\n{}", self.trace, self.trace.reading())?;
        writeln!(f, "Goal: {}.\n", text::describe_goal(self.goal))?;
        let columns = self.columns();
        let cells = |cell: fn(&Judged) -> Option<String>| {
            columns.map(|judged| judged.and_then(cell).unwrap_or("-".to_owned()))
        };
        let mut table = Table::default();
        table.row("", NAMES);
        table.row(
            "threads",
            cells(|judged| Some(judged.answer.max_threads.to_string())),
        );
        table.row(
            "queue capacity",
            cells(|judged| Some(judged.answer.queue_capacity.to_string())),
        );
        table.row("", [""]);
        table.row("Replayed", [""]);
        let predictions = columns.map(|judged| judged?.answer.prediction.as_ref());
        text::add_predictions(&mut table, &predictions, self.goal.targets.percentile);
        table.row(
            "meets the goal",
            cells(|judged| Some(if judged.meets_goal? { "yes" } else { "no" }.to_owned())),
        );
        writeln!(f, "{table}\n{}", self.difference)?;
        text::write_cpu(f, self.cpu_utilisation, &self.warnings)
    }
}
