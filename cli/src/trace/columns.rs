//! Which columns of a header hold the times and the durations.

use anyhow::{Result, bail};

use super::args::Times;
use super::cells::is_nginx_seconds;
use super::unit::Unit;
use crate::output::{list, quote};

/// Tests for the usual headers. An earlier one wins over a later one.
pub type Names = [fn(&Column) -> bool];

// These are without case, punctuation and unit.
const ARRIVAL: &str = "arrival arrivaltime arrivaltimestamp arrived arrivedat submitted submittedat \
                       submittime enqueued enqueuedat queuedat received receivedat";
const START: &str = "start starttime starttimestamp startts startdate startdatetime startat started \
                     startedat begin begintime";
const END: &str = "end endtime endtimestamp endts enddate enddatetime endat ended endedat finish \
                   finishtime finished finishedat completed completedat completiontime stop stoptime";
/// nginx's variables for the time at which it wrote the line.
const NGINX_TIME: &str = "msec timeiso8601 timelocal";
/// nginx's and AWS's names for a backend's time, which both give in seconds.
const UPSTREAM: &str = "upstreamresponsetime targetprocessingtime backendprocessingtime";

pub const TIMES: &Names = &[
    |column| column.is(ARRIVAL),
    |column| column.is(START) || column.is("timestamp ts datetime"),
    |column| {
        column.is("time epoch unixtime created createdat eventtime")
            || column.stem.ends_with("timestamp")
    },
    |column| column.is(END),
    |column| column.is("date t"),
    |column| column.is("msec"),
    |column| column.is(NGINX_TIME),
    |column| column.ends_in(START),
];
pub const STARTS: &Names = &[|column| column.is(START), |column| column.ends_in(START)];
pub const ENDS: &Names = &[|column| column.is(END), |column| column.ends_in(END)];
pub const DURATIONS: &Names = &[
    |column| {
        column.is("duration tasktime servicetime runtime exectime executiontime processingtime")
    },
    |column| {
        column.is("elapsed elapsedtime took timetaken dur") || column.stem.ends_with("duration")
    },
    |column| column.is("latency responsetime requesttime") || column.stem.ends_with("latency"),
    |column| column.is(UPSTREAM),
];

pub struct Column {
    pub index: usize,
    pub header: String,
    /// The unit of its durations, if the header or the format tells.
    pub unit: Option<Unit>,
    /// What its times are, if the header or the format tells.
    pub times: Option<Times>,
    /// Few rows have it, so only a flag can choose it.
    pub is_rare: bool,
    /// What is left of the header without the unit, as words and in one piece.
    words: Vec<String>,
    stem: String,
}

impl Column {
    pub fn new(index: usize, header: &str) -> Self {
        let mut words = words(header);
        let unit = words.last().and_then(|word| word.parse().ok());
        if unit.is_some() && words.len() > 1 {
            words.pop();
            words.pop_if(|word| word == "in");
        }
        while words.len() > 1
            && words
                .pop_if(|word| ["utc", "epoch", "unix"].contains(&&**word))
                .is_some()
        {}
        let column = Self {
            index,
            header: header.to_owned(),
            unit,
            times: None,
            is_rare: false,
            stem: words.concat(),
            words,
        };
        if column.is(ARRIVAL) || column.ends_in(START) {
            column.holding(Times::Arrivals)
        } else if column.ends_in(END) || column.is(NGINX_TIME) {
            column.holding(Times::Ends)
        } else if column.is(UPSTREAM) {
            column.in_unit(unit.unwrap_or(Unit::SECOND))
        } else {
            column
        }
    }

    pub fn holding(self, times: Times) -> Self {
        Self {
            times: Some(times),
            ..self
        }
    }

    pub fn in_unit(self, unit: Unit) -> Self {
        Self {
            unit: Some(unit),
            ..self
        }
    }

    /// nginx's `$msec` is in seconds, which the size of its numbers shows.
    pub fn time_unit(&self) -> Option<Unit> {
        self.unit.filter(|_| !self.is("msec"))
    }

    /// Many programs log a `request_time`, so it is seconds only if it looks like nginx's.
    pub fn duration_unit(&self, cell: &str) -> Option<Unit> {
        let is_nginxs = || self.stem == "requesttime" && is_nginx_seconds(cell);
        self.unit.or_else(|| is_nginxs().then_some(Unit::SECOND))
    }

    pub fn is_usual(&self, names: &Names) -> bool {
        names.iter().any(|test| test(self))
    }

    /// `names` has spaces between them.
    pub fn is(&self, names: &str) -> bool {
        names.split(' ').any(|name| name == self.stem)
    }

    /// By whole words, so `job_end` ends in `end`, and `backend` does not.
    fn ends_in(&self, names: &str) -> bool {
        let endings = (0..self.words.len()).rev().take(3);
        let mut endings = endings.map(|from| self.words[from..].concat());
        endings.any(|ending| names.split(' ').any(|name| name == ending))
    }
}

/// `durationMs` and `Duration (ms)` are both `duration` and `ms`.
fn words(header: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lower_case = false;
    for letter in header.chars() {
        if after_lower_case && letter.is_uppercase() {
            spaced.push(' ');
        }
        after_lower_case = letter.is_lowercase();
        spaced.extend(letter.to_lowercase());
    }
    spaced
        .split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}

/// The columns that have the name which a flag gave, or else those with the best of the usual names.
pub fn matching<'a>(columns: &'a [Column], given: Option<&str>, usual: &Names) -> Vec<&'a Column> {
    let all = |test: &dyn Fn(&Column) -> bool| {
        let found: Vec<_> = columns.iter().filter(|column| test(column)).collect();
        (!found.is_empty()).then_some(found)
    };
    let found = match given {
        Some(name) => {
            let loose = words(name).concat();
            all(&|column| column.header == name)
                .or_else(|| all(&|column| words(&column.header).concat() == loose))
                .or_else(|| all(&|column| column.stem == loose))
        }
        None => usual
            .iter()
            .find_map(|test| all(&|column| !column.is_rare && test(column))),
    };
    found.unwrap_or_default()
}

/// The one column among `found`, which `flag` can choose.
pub fn only<'a>(found: &[&'a Column], flag: &str) -> Result<Option<&'a Column>> {
    if found.len() > 1 {
        let headers = list(found.iter().map(|column| quote(&column.header)));
        bail!("the columns {headers} are ambiguous; choose one with {flag}");
    }
    Ok(found.first().copied())
}
