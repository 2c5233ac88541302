//! The formats of a log. Each only yields rows of text, under a header that names their cells.

mod access;
mod csv;
mod jmeter;
mod json;
mod k6;
mod lines;

use std::borrow::Cow;
use std::io::{Cursor, Read};

use anyhow::{Result, anyhow, bail};
use serde::Serialize;

use super::columns::Column;
use super::input::MAX_LINE_BYTES;
use crate::output::quote;

const FORMATS: &str = "CSV with a header, JSON lines, JMeter's CSV, k6's CSV, and nginx's \
                       combined access log with the request's time last, each plain or as .gz";

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    #[default]
    Csv,
    JsonLines,
    Jmeter,
    K6,
    AccessLog,
}

impl Format {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Csv => "CSV",
            Self::JsonLines => "JSON lines",
            Self::Jmeter => "JMeter's results",
            Self::K6 => "k6's results",
            Self::AccessLog => "an access log",
        }
    }

    /// What the rows that are no tasks are.
    pub fn describe_others(self) -> &'static str {
        match self {
            Self::Jmeter => "of transactions and sub-samples",
            Self::K6 => "of other metrics than http_req_duration",
            Self::Csv | Self::JsonLines | Self::AccessLog => "without those keys",
        }
    }
}

pub struct Header {
    pub format: Format,
    pub line: u64,
    /// `None` where no spreadsheet has respelled the numbers.
    pub separator: Option<u8>,
    pub columns: Vec<Column>,
    /// The columns of the times and of the durations, if the format fixes them.
    pub fixed: Option<(usize, usize)>,
}

impl Header {
    fn position(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.is(name))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Row {
    Task,
    /// A row about something else, such as another metric.
    Other,
    /// A blank line, a comment, or the header again.
    Filler,
}

pub trait Rows {
    /// Moves to the next row. `None` at the end.
    fn advance(&mut self) -> Result<Option<Row>>;
    /// Where the row starts.
    fn line(&self) -> u64;
    /// `None` if the row lacks this column.
    fn cell(&self, index: usize) -> Option<Cow<'_, str>>;
}

/// Tells the format by the start of `text`, and stops before the first row.
pub fn open<'a>(
    mut text: impl Read + 'a,
    time_column: Option<&str>,
) -> Result<(Header, Box<dyn Rows + 'a>)> {
    let mut bytes = Vec::new();
    (text.by_ref().take(MAX_LINE_BYTES as u64 + 1)).read_to_end(&mut bytes)?;
    let head = String::from_utf8_lossy(&bytes).into_owned();
    let text = Cursor::new(bytes).chain(text);
    let (mut header, rows): (_, Box<dyn Rows>) = if let Some(header) = json::header(&head) {
        let rows = json::JsonRows::new(text, &header);
        (header, Box::new(rows))
    } else if let Some((header, tail)) = access::header(&head) {
        (header, Box::new(access::AccessRows::new(text, tail)))
    } else if let Some((header, shape)) = csv::header(&head, time_column)? {
        let rows = csv::CsvRows::below(header.line, text, shape)?;
        (header, Box::new(rows))
    } else {
        bail!(unknown_format(&head, time_column));
    };
    let rows = jmeter::recognise(&mut header, rows);
    let rows = k6::recognise(&mut header, rows);
    Ok((header, rows))
}

fn unknown_format(head: &str, time_column: Option<&str>) -> anyhow::Error {
    let mut lines = head.lines().zip(1..);
    let Some((first, line)) = lines.find(|(line, _)| !line.trim().is_empty()) else {
        return anyhow!("the file is empty");
    };
    let advice = match time_column {
        Some(name) => format!("; no header has the --time-column {}", quote(name)),
        None if csv::may_be_row(first) => "; if this is CSV, no header names a time column, such \
                                           as arrival or timestamp, so add one or give --time-column"
            .to_owned(),
        None => String::new(),
    };
    anyhow!(
        "line {line}: {} starts none of the formats that are read, which are {FORMATS}{advice}",
        quote(first)
    )
}
