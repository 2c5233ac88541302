//! Where a log has its times and its durations, and what they mean.

use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::args::{Args, Times};
use super::columns::{self, Column, DURATIONS, ENDS, Names, STARTS, TIMES};
use super::formats::{Format, Header};
use crate::output::{list, quote};

#[derive(Clone, Copy)]
pub enum Lengths<'a> {
    Column(&'a Column),
    Between { start: &'a Column, end: &'a Column },
    Fixed(Duration),
}

pub struct Layout<'a> {
    pub time: &'a Column,
    pub lengths: Lengths<'a>,
    /// The start and the end, for durations that turn out to have no unit.
    pub fallback: Option<Lengths<'a>>,
    /// The log's own durations, if a flag replaces them.
    pub unread: Option<&'a Column>,
}

impl<'a> Layout<'a> {
    pub fn new(header: &'a Header, args: &Args, task_time: Option<Duration>) -> Result<Self> {
        let columns = &header.columns;
        let find = |given: Option<&str>, fixed: Option<usize>, usual: &Names| match (given, fixed) {
            (None, Some(index)) => vec![&columns[index]],
            _ => columns::matching(columns, given, usual),
        };
        let sole = |usual| {
            <[_; 1]>::try_from(find(None, None, usual))
                .ok()
                .map(|[column]| column)
        };
        let (fixed_time, fixed_duration) = header.fixed.unzip();
        let mut times = find(args.time_column.as_deref(), fixed_time, TIMES);
        let durations = find(args.duration_column.as_deref(), fixed_duration, DURATIONS);
        let (start, end) = (sole(STARTS), sole(ENDS));

        // Beside a start and an end, a bare timestamp only says when the row was written.
        if let Some((start, _)) = start.zip(end)
            && args.time_column.is_none()
            && (times.len() > 1 || (durations.is_empty() && task_time.is_none()))
            && !(times.iter())
                .any(|time| time.times == Some(Times::Arrivals) && time.index != start.index)
        {
            times = vec![start];
        }
        let Some(time) = columns::only(&times, "--time-column")? else {
            bail!(missing(
                header,
                "times",
                "--time-column",
                args.time_column.as_deref(),
                ""
            ));
        };
        let between = (end.map(|end| (start.unwrap_or(time), end)))
            .filter(|(start, end)| start.index != end.index && args.duration_column.is_none())
            .map(|(start, end)| Lengths::Between { start, end });

        let lengths = match (task_time, between) {
            (Some(length), _) => Lengths::Fixed(length),
            (None, Some(between)) if durations.len() != 1 => between,
            (None, _) => match columns::only(&durations, "--duration-column")? {
                Some(column) => Lengths::Column(column),
                None => bail!(no_durations(header, args)),
            },
        };
        ensure!(
            !matches!(lengths, Lengths::Column(column) if column.index == time.index),
            "{} cannot hold both the times and the durations; name the times with --time-column",
            quote(&time.header)
        );
        let own_durations = durations.last().copied().or(between.and(end));
        Ok(Self {
            time,
            lengths,
            fallback: between,
            unread: task_time.and(own_durations),
        })
    }

    /// `None` if they may be either.
    pub fn times(&self) -> Option<Times> {
        match self.lengths {
            Lengths::Between { start, .. } if start.index == self.time.index => {
                Some(Times::Arrivals)
            }
            _ => self.time.times,
        }
    }

    /// In JSON lines, a line without this key is about something other than a task.
    pub fn telling_column(&self) -> &'a Column {
        match self.lengths {
            Lengths::Column(column) => column,
            Lengths::Between { .. } => self.time,
            Lengths::Fixed(_) => self.unread.unwrap_or(self.time),
        }
    }
}

fn no_durations(header: &Header, args: &Args) -> String {
    const ADVICE: &str = ", or give every task one length with --task-time";
    if header.format == Format::AccessLog && args.duration_column.is_none() {
        return format!(
            "the access log has no request times; end nginx's log_format with $request_time{ADVICE}"
        );
    }
    missing(
        header,
        "durations",
        "--duration-column",
        args.duration_column.as_deref(),
        ADVICE,
    )
}

fn missing(header: &Header, what: &str, flag: &str, given: Option<&str>, advice: &str) -> String {
    let headers = list(header.columns.iter().map(|column| quote(&column.header)));
    match given {
        Some(name) => format!("{flag}: no {} among {headers}", quote(name)),
        None => format!("no {what} among {headers}; name their column with {flag}{advice}"),
    }
}
