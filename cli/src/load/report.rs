//! What a run measured, beside what the model predicts.

use std::fmt;

use corepool::{Queue, Settings};
use serde::Serialize;

use super::driver::Run;
use super::expectation;
use super::measured::Measured;
use super::notes;
use super::scenario::Scenario;
use super::traffic::Traffic;
use crate::model::Prediction;
use crate::output::{Table, number, percent, time};
use crate::percentile::{Percentile, Percentiles};

/// A run is mostly in the steady state once it is this many times as long as the way there.
const SETTLED: f64 = 10.0;

#[derive(Serialize)]
pub struct Report<'a> {
    #[serde(skip)]
    scenario: &'a Scenario,
    settings: &'a Settings,
    interrupted: bool,
    measured: Measured,
    prediction: Option<Prediction>,
    notes: Vec<String>,
}

impl<'a> Report<'a> {
    pub fn new(
        settings: &'a Settings,
        file_notes: &[String],
        scenario: &'a Scenario,
        run: &Run,
    ) -> Self {
        let traffic = &scenario.traffic;
        let measured = Measured::new(traffic, run, expectation::reachable_threads(settings));
        let expected = if run.changed || run.cut_short > 0 {
            Err("the model describes a pool that is left alone, and tasks that run to their end")
        } else {
            expectation::of(settings, scenario)
        };
        let mut notes = notes::about(settings, scenario, run, &measured);
        notes.extend(
            file_notes
                .iter()
                .map(|note| format!("About the settings: {note}.")),
        );
        if let Traffic::Recorded(recording) = traffic {
            let warnings = recording.warnings.iter();
            notes.extend(warnings.map(|warning| format!("About the trace: {warning}.")));
        }
        let window = traffic.duration().min(run.elapsed).as_secs_f64();
        match &expected {
            Err(reason) => notes.push(format!("No prediction: {reason}.")),
            Ok(expected) if window < SETTLED * expected.settling_seconds => notes.push(format!(
                "The prediction is of the steady state, which this pool takes roughly {} to \
                 reach from empty; run for at least {SETTLED} times that to compare.",
                time(expected.settling_seconds),
            )),
            Ok(_) => {}
        }
        let prediction = expected.ok().map(|expected| expected.prediction);
        Self {
            scenario,
            settings,
            interrupted: run.interrupted,
            measured,
            prediction,
            notes,
        }
    }

    fn table(&self) -> Table {
        let (measured, predicted) = (&self.measured, self.prediction.as_ref());
        let mut table = Table::default();
        table.row(
            "",
            ["measured"]
                .into_iter()
                .chain(predicted.map(|_| "predicted")),
        );
        table.row("tasks offered", [measured.offered]);
        table.row("  completed", [measured.completed]);
        if measured.caller_ran > 0 {
            table.row("    by the caller", [measured.caller_ran]);
        }
        table.row("  rejected", [measured.rejected]);
        for (label, count) in [
            ("  expired", measured.expired),
            ("  unfinished", measured.unfinished),
        ] {
            if count > 0 {
                table.row(label, [count]);
            }
        }
        table.row("peak threads", [measured.peak_threads]);

        let mut row =
            |label: &str, show: fn(f64) -> String, value: Option<f64>, expected: Option<f64>| {
                let value = value.map_or("-".to_owned(), show);
                table.row(label, [value].into_iter().chain(expected.map(show)));
            };
        row(
            "throughput",
            |rate| number(rate) + "/s",
            Some(measured.throughput_per_second),
            predicted.map(|p| p.throughput_per_second),
        );
        row(
            "utilisation",
            percent,
            Some(measured.utilisation),
            predicted.map(|p| p.utilisation),
        );
        row(
            "rejections",
            percent,
            measured.rejection_probability,
            predicted.map(|p| p.rejection_probability),
        );
        let waits = (
            measured.mean_wait_seconds,
            &measured.wait_seconds,
            predicted.map(|p| (p.mean_wait_seconds, &p.wait_seconds)),
        );
        let responses = (
            measured.mean_response_seconds,
            &measured.response_seconds,
            predicted.map(|p| (p.mean_response_seconds, &p.response_seconds)),
        );
        for (what, (mean, percentiles, expected)) in [("wait", waits), ("response", responses)] {
            let (expected_mean, expected_percentiles) = expected.unzip();
            row(&format!("{what}, mean"), time, mean, expected_mean);
            for at in Percentile::USUAL {
                let get = |percentiles: Option<&Percentiles>| percentiles?.get(at);
                row(
                    &format!("{what}, {at}"),
                    time,
                    get(percentiles.as_ref()),
                    get(expected_percentiles),
                );
            }
        }
        table
    }
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = |count| match count {
            usize::MAX => "unlimited".to_owned(),
            count => count.to_string(),
        };
        let settings = self.settings;
        let queue = match settings.queue {
            Queue::Handoff => "no queue".to_owned(),
            queue => format!("queue capacity {}", count(queue.capacity())),
        };
        match &self.scenario.traffic {
            Traffic::Planned(plan) => {
                let duration = time(plan.duration.as_secs_f64());
                writeln!(f, "Load: {plan}, over {duration}, seed {}.", plan.seed)?;
            }
            Traffic::Recorded(recording) => {
                writeln!(
                    f,
                    "Load: {}.\n{}",
                    recording.summary,
                    recording.summary.reading()
                )?;
            }
        }
        if let Some(downstream) = &self.scenario.downstream {
            writeln!(f, "Downstream: {downstream}.")?;
        }
        writeln!(
            f,
            "Pool: core {}, max {}, {queue}.\n",
            count(settings.core_threads),
            count(settings.max_threads)
        )?;
        write!(f, "{}", self.table())?;
        self.notes
            .iter()
            .try_for_each(|note| writeln!(f, "\n{note}"))
    }
}
