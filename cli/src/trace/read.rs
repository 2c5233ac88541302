//! From the rows of a log, in any format, to its tasks.

use std::borrow::Cow;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::args::{Args, Times};
use super::cells::{self, Clock};
use super::clock_change::ClockChange;
use super::columns::Column;
use super::formats::{self, Format, Header, Row, Rows};
use super::input::{BUFFER_BYTES, Text};
use super::layout::{Layout, Lengths};
use super::marks::{Cell, Field, Marks};
use super::readings::Readings;
use super::source::Source;
use super::traffic::Task;
use super::unit::Unit;
use crate::output::{self, quote};

#[derive(Clone, Copy)]
struct Limits {
    tasks: usize,
    /// Rows that are no tasks, one after the other.
    idle_rows: usize,
    bytes: u64,
}

const LIMITS: Limits = Limits {
    tasks: 20_000_000,
    idle_rows: 1_000_000,
    bytes: 16 << 30,
};
/// A longer log more likely has one wrong time, which would spoil every rate.
const MAX_SPAN: Duration = Duration::from_secs(366 * 24 * 60 * 60);

/// `task_time`, if there is one, is every task's length.
pub fn read(path: &Path, args: &Args, task_time: Option<Duration>) -> Result<Readings> {
    let read = || {
        let file = File::open(path)?;
        let progress = output::progress(
            "reading {bar:30} {bytes}/{total_bytes}",
            file.metadata()?.len(),
        );
        let file = BufReader::with_capacity(BUFFER_BYTES, progress.wrap_read(file));
        parse(file, args, task_time, LIMITS)
    };
    read().with_context(|| path.display().to_string())
}

fn parse(
    file: impl BufRead,
    args: &Args,
    task_time: Option<Duration>,
    limits: Limits,
) -> Result<Readings> {
    let text = Text::new(file, limits.bytes)?;
    let (header, mut rows) = formats::open(text, args.time_column.as_deref())?;
    let layout =
        Layout::new(&header, args, task_time).with_context(|| format!("line {}", header.line))?;
    let mut log = Log::new(&header, layout, args);
    let mut idle_rows = 0;
    while let Some(row) = rows.advance()? {
        let at_line = || format!("line {}", rows.line());
        if row == Row::Task && !log.is_other_message(&*rows) {
            log.add(&*rows).with_context(at_line)?;
            idle_rows = 0;
        } else {
            log.other_rows += usize::from(row != Row::Filler);
            idle_rows += 1;
        }
        ensure!(
            log.tasks.len() <= limits.tasks,
            "over {} rows, which is the limit; keep the busiest hours",
            limits.tasks
        );
        ensure!(
            idle_rows <= limits.idle_rows,
            "{}: over {} rows on end are no tasks, which is the limit",
            at_line(),
            limits.idle_rows
        );
    }
    log.finish()
}

/// The tasks so far, with times as the log has them.
struct Log<'a> {
    args: &'a Args,
    header: &'a Header,
    layout: Layout<'a>,
    marks: Marks,
    tasks: Vec<Task>,
    other_rows: usize,
    /// The unit that a flag, the header or the format gave the durations.
    duration_unit: Option<Unit>,
    clock_change: ClockChange,
    /// These three come with their lines.
    first_clock: Option<(Clock, u64)>,
    earliest: (i64, u64),
    latest: (i64, u64),
}

impl<'a> Log<'a> {
    fn new(header: &'a Header, layout: Layout<'a>, args: &'a Args) -> Self {
        Self {
            args,
            header,
            layout,
            marks: Marks::new(args.decimal_mark),
            tasks: Vec::new(),
            other_rows: 0,
            duration_unit: None,
            clock_change: ClockChange::default(),
            first_clock: None,
            earliest: (i64::MAX, 0),
            latest: (i64::MIN, 0),
        }
    }

    /// A program's log has its other messages among those about tasks.
    fn is_other_message(&self, row: &dyn Rows) -> bool {
        self.header.format == Format::JsonLines
            && row.cell(self.layout.telling_column().index).is_none()
    }

    fn add(&mut self, row: &dyn Rows) -> Result<()> {
        let arrival = self.time(row, self.layout.time, Field::Arrival)?;
        let length = self.length(row, arrival)?;
        if let Some((Clock::Local, _)) = self.first_clock {
            self.clock_change.add(arrival, row.line());
        }
        self.earliest = self.earliest.min((arrival, row.line()));
        self.latest = self.latest.max((arrival, row.line()));
        self.tasks.push(Task { arrival, length });
        Ok(())
    }

    fn cell<'t>(&self, text: &'t str, row: &dyn Rows, field: Field) -> Cell<'t> {
        Cell {
            text,
            line: row.line(),
            task: self.tasks.len(),
            field,
        }
    }

    fn time(&mut self, row: &dyn Rows, column: &Column, field: Field) -> Result<i64> {
        let text = self.text(row, column)?;
        let unit = self.args.time_unit.or_else(|| column.time_unit());
        let (time, clock) = cells::time(self.cell(&text, row, field), unit, &mut self.marks)
            .map_err(|cause| fault(column, &text, cause))?;
        let (first_clock, first_line) = *self.first_clock.get_or_insert((clock, row.line()));
        ensure!(
            clock == first_clock,
            "{} is {}, but line {first_line} has {}, so their order is ambiguous",
            quote(&text),
            clock.describe(),
            first_clock.describe()
        );
        Ok(time)
    }

    fn length(&mut self, row: &dyn Rows, time: i64) -> Result<i64> {
        match self.layout.lengths {
            Lengths::Fixed(length) => Ok(length.as_nanos() as i64),
            Lengths::Between { start, end } => self.length_between(row, [start, end], time),
            Lengths::Column(column) => {
                let text = self.text(row, column)?;
                if cells::is_blank(&text) {
                    return Ok(Task::BLANK);
                }
                self.duration_unit =
                    (self.args.duration_unit).or_else(|| column.duration_unit(&text));
                let cell = self.cell(&text, row, Field::Length);
                let length = cells::length(cell, self.duration_unit, &mut self.marks);
                // Only the first duration can change how they are all read.
                match (length, self.layout.fallback.take()) {
                    (Err(cells::NO_UNIT), Some(between)) => {
                        self.layout.lengths = between;
                        self.length(row, time)
                    }
                    _ => length.map_err(|cause| fault(column, &text, cause)),
                }
            }
        }
    }

    fn length_between(&mut self, row: &dyn Rows, bounds: [&Column; 2], time: i64) -> Result<i64> {
        let mut times = [time; 2];
        for (column, time) in bounds.into_iter().zip(&mut times) {
            // A task that was refused, or has yet to end.
            if row
                .cell(column.index)
                .is_none_or(|text| cells::is_blank(&text))
            {
                return Ok(Task::BLANK);
            }
            if column.index != self.layout.time.index {
                *time = self.time(row, column, Field::Bound)?;
            }
        }
        cells::within_limit(i128::from(times[1]) - i128::from(times[0])).map_err(|cause| {
            let [start, end] = bounds.map(|column| quote(&column.header));
            anyhow!("the time from {start} to {end} {cause}")
        })
    }

    fn text<'r>(&self, row: &'r dyn Rows, column: &Column) -> Result<Cow<'r, str>> {
        row.cell(column.index)
            .with_context(|| match self.header.separator {
                Some(_) => format!("the row ends before the column {}", quote(&column.header)),
                None => format!("the line has no {}", quote(&column.header)),
            })
    }

    fn finish(self) -> Result<Readings> {
        let (mut tasks, format) = (self.tasks, self.header.format);
        if tasks.is_empty() {
            ensure!(
                self.other_rows > 0,
                "no rows below the header on line {}",
                self.header.line
            );
            bail!(
                "no tasks in {}, only rows {}",
                format.describe(),
                format.describe_others()
            );
        }
        ensure!(
            u128::from(self.latest.0.abs_diff(self.earliest.0)) <= MAX_SPAN.as_nanos(),
            "line {} is over a year after line {}, which is the limit; is one of their times wrong?",
            self.latest.1,
            self.earliest.1
        );
        if let Some(line) = self.clock_change.line() {
            bail!(
                "line {line}: local time jumps by an hour against the order of the log, as when \
                 daylight saving ends, so two hours would be read as one; export the times with \
                 their zone, or sort the rows if they are from several logs"
            );
        }
        self.marks.correct(self.header.separator, &mut tasks)?;
        ensure!(
            tasks.iter().any(|task| task.length > 0),
            "every duration is blank or zero; give the tasks a length with --task-time"
        );

        let name = |column: &Column| column.header.clone();
        let (start_column, duration_column) = match self.layout.lengths {
            Lengths::Column(column) => (None, Some(name(column))),
            Lengths::Between { start, end } => (Some(name(start)), Some(name(end))),
            Lengths::Fixed(_) => (None, None),
        };
        let times = self.args.times.or(self.layout.times());
        let source = Source {
            format,
            time_column: name(self.layout.time),
            start_column,
            duration_column,
            duration_unit: self.duration_unit,
            times_are_ends: times == Some(Times::Ends),
            times_are_known: times.is_some(),
            blank_durations: tasks
                .iter()
                .filter(|task| task.length == Task::BLANK)
                .count(),
            other_rows: self.other_rows,
            unread_durations: self.layout.unread.map(name),
            has_whole_seconds: tasks.iter().all(|task| task.arrival % 1_000_000_000 == 0),
        };
        Ok(Readings::new(tasks, source))
    }
}

fn fault(column: &Column, text: &str, cause: &str) -> anyhow::Error {
    anyhow!(
        "{} in the column {} {cause}",
        quote(text),
        quote(&column.header)
    )
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::Compression;
    use flate2::write::GzEncoder;

    use super::*;

    /// A header, a task, and a row that is none.
    const FORMATS: [[&str; 3]; 5] = [
        ["time_s,duration_s\n", "1,1\n", "# note\n"],
        ["", "{\"time_s\":1,\"duration_s\":1}\n", "{}\n"],
        ["timeStamp,elapsed\n", "1738324800000,1\n", ",\n"],
        [
            "metric_name,timestamp,metric_value\n",
            "http_req_duration,1738324800,1\n",
            "vus,1738324800,1\n",
        ],
        [
            "",
            "a - - [31/Jan/2025:12:00:00 +0000] \"-\" 200 1 0.001\n",
            "\n",
        ],
    ];

    #[test]
    fn each_limit_holds_in_each_format_after_decompression() {
        let limits = Limits {
            tasks: 3,
            idle_rows: 5,
            bytes: 2000,
        };
        for [header, task, other] in FORMATS {
            let outcome = |tasks: usize, rest: String| {
                let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
                write!(gzip, "{header}{}{rest}", task.repeat(tasks)).unwrap();
                match parse(&gzip.finish().unwrap()[..], &Args::default(), None, limits) {
                    Ok(readings) => format!("{} tasks", readings.all()[0].tasks().len()),
                    Err(error) => format!("{error:#}"),
                }
            };
            for (outcome, expected) in [
                (outcome(3, other.repeat(5)), "3 tasks"),
                (outcome(4, String::new()), "over 3 rows"),
                (outcome(1, other.repeat(6)), "over 5 rows on end"),
                (outcome(1, "#".repeat(2000)), "of text, which is the limit"),
            ] {
                assert!(outcome.contains(expected), "{task}: {outcome}");
            }
        }
    }
}
