//! k6's results, which have a row for each metric of each request.

use std::borrow::Cow;

use anyhow::Result;

use super::{Format, Header, Row, Rows};
use crate::trace::args::Times;
use crate::trace::unit::Unit;

/// The metric's name, the time and the value, in `--out csv` and in `--out json`.
const COLUMNS: [[&str; 3]; 2] = [
    ["metricname", "timestamp", "metricvalue"],
    ["metric", "datatime", "datavalue"],
];
/// In milliseconds, and stamped with the request's end.
const REQUEST: &str = "http_req_duration";

/// Changes nothing unless `header` is k6's.
pub fn recognise<'a>(header: &mut Header, rows: Box<dyn Rows + 'a>) -> Box<dyn Rows + 'a> {
    let positions = |[metric, time, value]: [&str; 3]| {
        Some((
            header.position(metric)?,
            header.position(time)?,
            header.position(value)?,
        ))
    };
    let Some((metric, time, value)) = COLUMNS.into_iter().find_map(positions) else {
        return rows;
    };
    header.format = Format::K6;
    header.fixed = Some((time, value));
    header.columns[time].times = Some(Times::Ends);
    header.columns[value].unit = Some(Unit::MILLISECOND);
    Box::new(Requests { rows, metric, time })
}

struct Requests<'a> {
    rows: Box<dyn Rows + 'a>,
    metric: usize,
    time: usize,
}

impl Rows for Requests<'_> {
    fn advance(&mut self) -> Result<Option<Row>> {
        Ok(match self.rows.advance()? {
            // In JSON, a line with no time declares the metric.
            Some(Row::Task)
                if self.cell(self.metric).as_deref() != Some(REQUEST)
                    || self.cell(self.time).is_none() =>
            {
                Some(Row::Other)
            }
            row => row,
        })
    }

    fn line(&self) -> u64 {
        self.rows.line()
    }

    fn cell(&self, index: usize) -> Option<Cow<'_, str>> {
        self.rows.cell(index)
    }
}
