//! `corepool dump`: a program's pools, once.

use std::fmt::Write;

use anyhow::Result;
use corepool::__inspect::{Pool, Request, Snapshot, Times};
use unicode_width::UnicodeWidthStr;

pub use super::args::ViewArgs as Args;
use super::client::{Replies, understand};
use super::findings::{self, Finding};
use super::settings;
use super::tables::{self, Column, NO_POOLS, NO_TIMING};
use crate::output::{self, Format, time};

/// One long label must not push every other row as wide.
const MAX_PADDED_WIDTH: usize = 48;

pub fn run(args: &Args, format: Format) -> Result<()> {
    let mut reply = Replies::to(&Request::Dump, &args.socket)?.receive_json()?;
    let snapshot: Snapshot = understand(reply.clone())?;
    let mut text = format!("Pools of {}.\n", tables::source(&snapshot));
    for (index, pool) in snapshot.pools.iter().enumerate() {
        let findings = findings::about(pool, args.stuck_after);
        write_pool(&mut text, pool, &findings)?;
        reply["pools"][index]["findings"] = serde_json::to_value(findings)?;
    }
    if snapshot.pools.is_empty() {
        writeln!(text, "\n{NO_POOLS}")?;
    }
    match format {
        Format::Text => output::print(&text),
        Format::Json => format.print(&reply),
    }
}

fn write_pool(text: &mut String, pool: &Pool, findings: &[Finding]) -> Result<()> {
    let verdict = if findings.is_empty() { ": ok" } else { "" };
    writeln!(text, "\n{}{verdict}", pool.name)?;
    for finding in findings {
        writeln!(text, "  ! {finding}")?;
    }
    let (threads, queue) = (tables::threads(pool), tables::queue(pool));
    writeln!(text, "  threads     {threads}, {} busy", pool.stats.active)?;
    writeln!(text, "  queue       {queue}")?;
    for (label, total) in tables::totals(pool) {
        writeln!(text, "  {label:11} {total}")?;
    }
    if let Some(timing) = &pool.timing {
        for (label, times) in [("wait", timing.wait_seconds), ("run", timing.run_seconds)] {
            if let Some(Times { p50, p99, .. }) = times {
                let (p50, p99) = (time(p50), time(p99));
                writeln!(text, "  {label:11} p50 {p50}, p99 {p99}, since the start")?;
            }
        }
    }
    writeln!(text, "  settings    {}", settings::line(&pool.settings))?;

    if !pool.groups.is_empty() {
        write_table(text, &tables::groups(pool))?;
    }
    if let more @ 1.. = pool.group_count.saturating_sub(pool.groups.len()) {
        writeln!(text, "  and {more} more groups")?;
    }
    match (&pool.timing, &*pool.running) {
        (None, _) => writeln!(text, "\n  {NO_TIMING}")?,
        (_, []) => writeln!(text, "\n  No task is running.")?,
        _ => write_table(text, &tables::running(pool))?,
    }
    Ok(())
}

fn write_table(text: &mut String, columns: &[Column]) -> Result<()> {
    let mut lines = vec![String::new(); columns[0].cells.len() + 1];
    for column in columns {
        let width = column.width().min(MAX_PADDED_WIDTH);
        let cells = column.cells.iter().map(String::as_str);
        for (line, cell) in lines
            .iter_mut()
            .zip([column.header].into_iter().chain(cells))
        {
            let padding = width.saturating_sub(cell.width());
            write!(line, "  {cell}{:padding$}", "")?;
        }
    }
    writeln!(text)?;
    for line in lines {
        writeln!(text, "{}", line.trim_end())?;
    }
    Ok(())
}
