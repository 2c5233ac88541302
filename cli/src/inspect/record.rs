//! `corepool record`: a live pool's traffic, as a trace.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use corepool::__inspect::{Batch, End, Request, Row};
use indicatif::ProgressBar;
use jiff::Timestamp;

use super::args::PoolArgs;
use super::client::Replies;
use crate::flags;
use crate::output::{self, Format, time};

/// Relaxed, since it guards no other data.
static INTERRUPTED: AtomicBool = AtomicBool::new(false);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: PoolArgs,
    /// For how long to record arrivals. Ctrl-C ends it sooner, and keeps the rows
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = flags::duration)]
    duration: Duration,
}

pub fn run(args: &Args, format: Format) -> Result<()> {
    ensure!(
        format == Format::Text,
        "record writes CSV, and has no --json"
    );
    let request = Request::Record {
        pool: args.target.pool.clone(),
        duration: args.duration,
    };
    let mut replies = Replies::to(&request, &args.target.socket)?;
    let first = replies.receive()?;
    ctrlc::set_handler(|| INTERRUPTED.store(true, Relaxed)).context("cannot watch for Ctrl-C")?;
    let mut recording = Recording {
        progress: progress(args.duration),
        started: Instant::now(),
        rows: 0,
        dropped_rows: 0,
    };
    let outcome = recording.copy(first, &mut replies);
    recording.progress.finish_and_clear();
    let (rows, dropped) = (recording.rows, recording.dropped_rows);
    if dropped > 0 {
        let message = format!(
            "dropped {dropped} of {} rows, because they came faster than they were written; the \
             trace understates the load",
            rows + dropped
        );
        output::alert("warning", &message);
    }
    match outcome {
        // The reader, such as `head`, has all that it wants.
        Err(error) if is_broken_pipe(&error) => Ok(()),
        Err(error) => Err(error.context(format!("the recording broke off after {rows} rows"))),
        Ok(end) => {
            warn_of(end, &recording);
            Ok(())
        }
    }
}

/// Rows that go to the terminal are their own sign of progress.
fn progress(duration: Duration) -> ProgressBar {
    if io::stdout().is_terminal() {
        return ProgressBar::hidden();
    }
    output::progress("recording {bar:30} {msg}", duration.as_millis() as u64)
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    let error = error.downcast_ref::<io::Error>();
    error.is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}

fn warn_of(end: Option<End>, recording: &Recording) {
    let after = time(recording.started.elapsed().as_secs_f64());
    let warn = |message: String| output::alert("warning", &message);
    let Some(end) = end else {
        return warn(format!(
            "interrupted after {after}; the tasks that had not finished have no rows"
        ));
    };
    if let Some(cause) = &end.cut_short {
        warn(format!("the recording ended after {after}: {cause}"));
    }
    if end.unfinished > 0 {
        let count = end.unfinished;
        warn(format!(
            "tasks that had not finished by the end have no row; there are up to {count}"
        ));
    } else if recording.rows == 0 {
        warn("no task arrived, so the trace is empty".to_owned());
    }
}

struct Recording {
    progress: ProgressBar,
    started: Instant,
    rows: usize,
    dropped_rows: usize,
}

impl Recording {
    /// `None` after Ctrl-C.
    fn copy(&mut self, mut batch: Batch, replies: &mut Replies) -> Result<Option<End>> {
        print(b"arrival,duration_ms,label,outcome\n")?;
        loop {
            self.dropped_rows = batch.dropped_rows;
            self.write(&batch.rows)?;
            if batch.end.is_some() || INTERRUPTED.load(Relaxed) {
                return Ok(batch.end);
            }
            batch = replies.receive()?;
        }
    }

    fn write(&mut self, rows: &[Row]) -> Result<()> {
        let mut csv = csv::Writer::from_writer(Vec::new());
        for row in rows {
            let arrival = Timestamp::from_microsecond(row.arrival_unix_micros)?;
            let millis = row.duration_nanos.map(|nanos| nanos as f64 / 1e6);
            csv.write_record([
                format!("{arrival:.6}"),
                millis.map(|millis| millis.to_string()).unwrap_or_default(),
                row.label.as_deref().map(cell).unwrap_or_default(),
                cell(&row.outcome),
            ])?;
        }
        print(&csv.into_inner()?)?;
        self.rows += rows.len();
        let elapsed = self.started.elapsed().as_millis() as u64;
        self.progress.set_position(elapsed);
        self.progress.set_message(format!("{} rows", self.rows));
        Ok(())
    }
}

fn print(bytes: &[u8]) -> Result<()> {
    io::stdout()
        .write_all(bytes)
        .context("cannot write the trace")
}

/// A spreadsheet would run a cell that looks like a formula, unless an apostrophe comes first.
fn cell(text: &str) -> String {
    if text.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{text}")
    } else {
        text.to_owned()
    }
}
