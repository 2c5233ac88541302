//! The Markdown tables.

use tabled::builder::Builder;
use tabled::settings::object::Columns;
use tabled::settings::{Alignment, Style};

use super::figure;
use crate::contestant::{Contestant, Family};
use crate::metric::Metric;
use crate::results::{Results, Spread};

/// One workload: each pool's median, range and ratio, and the reason for each failure.
pub fn details(results: &Results) -> String {
    let metrics = results.metrics();
    let mut table = Builder::new();
    let mut header = vec!["Pool", "Samples"];
    for metric in &metrics {
        header.push(metric.label());
        header.extend(metric.is_compared().then_some("÷ corepool"));
    }
    table.push_record(header);

    for entry in &results.entries {
        let count = entry
            .samples
            .as_ref()
            .map_or("failed".into(), |all| all.len().to_string());
        let mut row = vec![entry.pool.to_string(), count];
        for &metric in &metrics {
            let spread = entry.spread(metric);
            row.push(spread.map(with_range).unwrap_or_default());
            row.extend(metric.is_compared().then(|| ratio(results, spread, metric)));
        }
        table.push_record(row);
    }

    let workload = &results.workload;
    let mut text = format!(
        "## {}\n\n{}\n\n{}\n",
        workload.title(),
        workload.describe(),
        markdown(table)
    );
    for (pool, reason) in results.failures() {
        text += &format!("\n{pool} failed: `` {reason} ``\n");
    }
    text
}

const SUMMARY_COLUMNS: [&str; 11] = [
    "Workload",
    "Bytes",
    "Figure",
    "corepool",
    "Best Rust peer",
    "÷ corepool",
    "CPU ns/task, corepool / peer",
    "Best JDK queue",
    "÷ corepool",
    "Baseline",
    "÷ corepool",
];

type SummaryRow = [String; SUMMARY_COLUMNS.len()];

/// Every workload: corepool against the best of each family. Empty columns are left out.
pub fn summary(all: &[Results]) -> String {
    let mut rows: Vec<_> = all.iter().flat_map(summary_rows).collect();
    if all
        .windows(2)
        .all(|pair| pair[0].workload.capture == pair[1].workload.capture)
    {
        rows.iter_mut().for_each(|[_, bytes, ..]| bytes.clear());
    }
    let mut table = Builder::new();
    for (column, heading) in SUMMARY_COLUMNS.into_iter().enumerate() {
        let cells = || rows.iter().map(|row| row[column].as_str());
        if cells().any(|cell| !cell.is_empty()) {
            table.push_column([heading].into_iter().chain(cells()));
        }
    }
    format!(
        "## Summary\n\nMedians. Above 1x, corepool is ahead.\n\n{}\n",
        markdown(table)
    )
}

/// A row for each figure, and one more if the workload's rival is not the best peer.
fn summary_rows(results: &Results) -> Vec<SummaryRow> {
    let mut rows = Vec::new();
    for metric in results
        .metrics()
        .into_iter()
        .filter(|metric| metric.has_summary_row())
    {
        let best = results.best(Family::RustPeer, metric).map(|(pool, _)| pool);
        rows.push(summary_row(
            results,
            metric,
            metric.label().to_owned(),
            best,
        ));

        if let Some(rival) = Contestant::rival_in(&results.workload)
            && best != Some(rival)
            && results.spread(rival, metric).is_some()
        {
            let label = format!("{}, against {rival}", metric.label());
            rows.push(summary_row(results, metric, label, Some(rival)));
        }
    }
    rows
}

fn summary_row(
    results: &Results,
    metric: Metric,
    label: String,
    peer: Option<Contestant>,
) -> SummaryRow {
    let median = |pool, metric| Some(figure(results.spread(pool, metric)?.median));
    let plain = |pool| median(pool, metric).unwrap_or_default();
    let named = |pool: Option<_>| pool.map(|pool| format!("{} ({pool})", plain(pool)));
    let ratio_of = |pool: Option<_>| {
        ratio(
            results,
            pool.and_then(|pool| results.spread(pool, metric)),
            metric,
        )
    };
    let cpu: Vec<_> = [Some(Contestant::Corepool), peer]
        .into_iter()
        .filter_map(|pool| median(pool?, Metric::CpuNsPerTask))
        .collect();
    let jdk = results.best(Family::Jdk, metric).map(|(pool, _)| pool);
    let workload = &results.workload;
    let bytes = workload
        .has_capture()
        .then(|| workload.capture.bytes().to_string());
    [
        workload.name.to_owned(),
        bytes.unwrap_or_default(),
        label,
        plain(Contestant::Corepool),
        named(peer).unwrap_or_default(),
        ratio_of(peer),
        cpu.join(" / "),
        named(jdk).unwrap_or_default(),
        ratio_of(jdk),
        plain(Contestant::Baseline),
        ratio_of(Some(Contestant::Baseline)),
    ]
}

fn with_range(Spread { min, median, max }: Spread) -> String {
    if min == max {
        return figure(median);
    }
    format!("{} ({}–{})", figure(median), figure(min), figure(max))
}

fn ratio(results: &Results, spread: Option<Spread>, metric: Metric) -> String {
    let ratio = spread.and_then(|spread| results.ratio(spread, metric));
    ratio
        .map(|ratio| format!("{}x", figure(ratio)))
        .unwrap_or_default()
}

fn markdown(table: Builder) -> String {
    let mut table = table.build();
    table
        .with(Style::markdown())
        .modify(Columns::new(1..), Alignment::right())
        .to_string()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::metric::Sample;
    use crate::results::Entry;
    use crate::workload::{Capture, WORKLOADS, Work};

    fn results() -> Results {
        let entry = |pool, times: &[f64]| Entry {
            pool,
            samples: Ok(times
                .iter()
                .map(|&ns| Sample::from([(Metric::NsPerTask, ns)]))
                .collect()),
        };
        let entries = vec![
            entry(Contestant::Corepool, &[90.0, 20.0, 10.0]),
            entry(Contestant::CorepoolNoSpin, &[5.0]),
            entry(Contestant::Rayon, &[1.0, 300.0, 400.0]),
            entry(Contestant::Threadpool, &[60.0, 80.0]),
            Entry {
                pool: Contestant::Tokio,
                samples: Err("no result within 30s".into()),
            },
            entry(Contestant::JdkLinked, &[10.0]),
        ];
        Results {
            workload: WORKLOADS[0],
            entries,
        }
    }

    fn row<'a>(text: &'a str, first_cell: &str) -> Vec<&'a str> {
        let mut rows = text.lines().map(|line| {
            line.trim_matches('|')
                .split('|')
                .map(str::trim)
                .collect::<Vec<_>>()
        });
        rows.find(|row| row[0] == first_cell).unwrap().split_off(1)
    }

    #[test]
    fn details_give_medians_ranges_ratios_and_failures() {
        let text = details(&results());
        assert_eq!(row(&text, "corepool"), ["3", "20.0 (10.0–90.0)", "1.00x"]);
        assert_eq!(row(&text, "threadpool"), ["2", "70.0 (60.0–80.0)", "3.50x"]);
        assert_eq!(row(&text, "tokio"), ["failed", "", ""]);
        assert!(text.contains("tokio failed: `` no result within 30s ``"));
    }

    #[test]
    fn the_summary_takes_the_best_median_of_each_family() {
        assert_eq!(
            row(&summary(&[results()]), "burst-1x1"),
            [
                "ns/task",
                "20.0",
                "70.0 (threadpool)",
                "3.50x",
                "10.0 (jdk-linked)",
                "0.50x"
            ]
        );
    }

    #[test]
    fn the_summary_adds_cpu_the_baseline_and_a_slower_rival() {
        let entry = |pool, ns, cpu| Entry {
            pool,
            samples: Ok(vec![Sample::from([
                (Metric::NsPerTask, ns),
                (Metric::CpuNsPerTask, cpu),
            ])]),
        };
        let results = Results {
            workload: *WORKLOADS
                .iter()
                .find(|workload| matches!(workload.work, Work::Awaited(_)))
                .unwrap(),
            entries: vec![
                entry(Contestant::Corepool, 100.0, 150.0),
                entry(Contestant::Blocking, 200.0, 390.0),
                entry(Contestant::Tokio, 400.0, 380.0),
                entry(Contestant::Baseline, 900.0, 100.0),
            ],
        };
        let rows: Vec<_> = summary_rows(&results)
            .iter()
            .map(|row| row[2..].join("|"))
            .collect();
        assert_eq!(
            rows,
            [
                "ns/task|100|200 (blocking)|2.00x|150 / 390|||900|9.00x",
                "ns/task, against tokio|100|400 (tokio)|4.00x|150 / 380|||900|9.00x",
            ]
        );
    }

    #[test]
    fn the_summary_gives_the_capture_where_it_varies() {
        let mut small = results();
        small.workload.capture = Capture::Bytes16;
        let text = summary(&[small, results()]);
        assert_eq!(row(&text, "burst-1x1")[..2], ["16", "ns/task"]);
    }
}
