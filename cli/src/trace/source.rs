//! How a log was read, for the report.

use std::fmt;

use serde::Serialize;

use super::formats::Format;
use super::unit::Unit;
use crate::output::quote;

#[derive(Clone, Default, Serialize)]
pub struct Source {
    pub format: Format,
    pub time_column: String,
    /// If there is one, `duration_column` holds ends, and a duration is the difference.
    pub start_column: Option<String>,
    /// `None` if a flag gave the tasks their length.
    pub duration_column: Option<String>,
    #[serde(skip)]
    pub duration_unit: Option<Unit>,
    pub times_are_ends: bool,
    /// Whether a flag, the header or the format said what the times are.
    pub times_are_known: bool,
    pub blank_durations: usize,
    pub other_rows: usize,
    /// A column of durations that the flag overrode.
    #[serde(skip)]
    pub unread_durations: Option<String>,
    #[serde(skip)]
    pub has_whole_seconds: bool,
}

impl Source {
    /// How to get finer times than whole seconds.
    pub fn advice_on_precision(&self) -> &'static str {
        match self.format {
            Format::K6 => "run k6 with K6_CSV_TIME_FORMAT=unix_milli",
            Format::AccessLog => "put [$msec] in place of nginx's [$time_local]",
            _ => "log milliseconds if you can",
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Tasks of one length have the same gaps between their ends as between their arrivals.
        let is_in_doubt = !self.times_are_known && self.duration_column.is_some();
        let times = match (is_in_doubt, self.times_are_ends) {
            (true, _) => "Times",
            (false, true) => "Ends",
            (false, false) => "Arrivals",
        };
        let (format, column) = (self.format.describe(), quote(&self.time_column));
        write!(
            f,
            "Read as {format}. {times} are from {column}, and durations from "
        )?;
        match (&self.start_column, &self.duration_column) {
            (Some(start), Some(end)) => write!(f, "{} to {}", quote(start), quote(end))?,
            (_, Some(column)) => f.write_str(&quote(column))?,
            (_, None) => f.write_str("--task-time")?,
        }
        if let Some(unit) = self.duration_unit {
            write!(f, " in {}", unit.name())?;
        }
        if self.blank_durations > 0 {
            write!(f, " ({} blank, which get the mean)", self.blank_durations)?;
        }
        f.write_str(".")?;
        if self.other_rows > 0 {
            let others = self.format.describe_others();
            write!(f, " Rows {others} are left out: {}.", self.other_rows)?;
        }
        if is_in_doubt {
            f.write_str(" The times may be arrivals or ends, so the worse reading counts.")?;
        }
        Ok(())
    }
}
