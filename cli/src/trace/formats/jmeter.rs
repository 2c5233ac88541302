//! JMeter's results, in which some rows repeat the time of others.

use std::borrow::Cow;
use std::collections::HashMap;
use std::hash::BuildHasher;
use std::iter;

use anyhow::Result;

use super::{Format, Header, Row, Rows};
use crate::trace::args::Times;
use crate::trace::unit::Unit;

/// How the message of a row that sums up a transaction starts. JMeter's own reports go by this.
const TRANSACTION: &str = "Number of samples in transaction";

/// Changes nothing unless `header` is JMeter's.
pub fn recognise<'a>(header: &mut Header, rows: Box<dyn Rows + 'a>) -> Box<dyn Rows + 'a> {
    let Some((time, elapsed)) = header.position("timestamp").zip(header.position("elapsed")) else {
        return rows;
    };
    let (message, thread) = (
        header.position("responsemessage"),
        header.position("threadname"),
    );
    // Any program may log a `timestamp` and an `elapsed`, in any unit.
    let is_jmeters = header.columns[time].header == "timeStamp" || message.and(thread).is_some();
    if !is_jmeters || header.format != Format::Csv {
        return rows;
    }
    header.format = Format::Jmeter;
    header.fixed = Some((time, elapsed));
    // As it is shipped, JMeter has `sampleresult.timestamp.start=true`.
    header.columns[time].times = Some(Times::Arrivals);
    header.columns[elapsed]
        .unit
        .get_or_insert(Unit::MILLISECOND);
    Box::new(Samples {
        rows,
        time,
        elapsed,
        message,
        label: header.position("label"),
        thread,
        latest: HashMap::new(),
    })
}

struct Samples<'a> {
    rows: Box<dyn Rows + 'a>,
    time: usize,
    elapsed: usize,
    message: Option<usize>,
    label: Option<usize>,
    thread: Option<usize>,
    /// Each thread's latest sample. Names are hashed, so that long ones take no more memory.
    latest: HashMap<u64, Sample>,
}

struct Sample {
    label: u64,
    /// `None` if the times are dates.
    end_millis: Option<u64>,
}

impl Samples<'_> {
    fn is_transaction(&self) -> bool {
        let message = self.message.and_then(|index| self.cell(index));
        message.is_some_and(|message| message.starts_with(TRANSACTION))
    }

    /// The redirects and embedded resources of `cart` follow it as `cart-0`, `cart-1` and so on,
    /// and start before it ends. Any other sample is remembered, as it may have such parts.
    fn is_sub_sample(&mut self) -> bool {
        let cell = |index: Option<usize>| self.rows.cell(index?);
        let Some((label, thread)) = cell(self.label).zip(cell(self.thread)) else {
            return false;
        };
        let millis = |index| self.rows.cell(index)?.parse::<u64>().ok();
        let hash = |text: &str| self.latest.hasher().hash_one(text);
        let (thread, start) = (hash(&thread), millis(self.time));
        let is_part = self.latest.get(&thread).is_some_and(|latest| {
            let mut parents = iter::successors(parent(&label), |label| parent(label)).take(8);
            parents.any(|label| hash(label) == latest.label)
                && (start.zip(latest.end_millis)).is_none_or(|(start, end)| start < end)
        });
        if !is_part {
            let sample = Sample {
                label: hash(&label),
                end_millis: start.and_then(|start| start.checked_add(millis(self.elapsed)?)),
            };
            self.latest.insert(thread, sample);
        }
        is_part
    }
}

fn parent(label: &str) -> Option<&str> {
    let (parent, number) = label.rsplit_once('-')?;
    number.parse::<u32>().is_ok().then_some(parent)
}

impl Rows for Samples<'_> {
    fn advance(&mut self) -> Result<Option<Row>> {
        let row = self.rows.advance()?;
        let is_repeat = row == Some(Row::Task) && (self.is_transaction() || self.is_sub_sample());
        Ok(if is_repeat { Some(Row::Other) } else { row })
    }

    fn line(&self) -> u64 {
        self.rows.line()
    }

    fn cell(&self, index: usize) -> Option<Cow<'_, str>> {
        self.rows.cell(index)
    }
}
