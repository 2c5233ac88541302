//! The combined access log, with the request's time after it:
//! `host - user [time] "request" status bytes "referrer" "agent" 0.250`.

use std::borrow::Cow;
use std::io::Read;

use anyhow::{Context, Result};
use memchr::memchr2;

use super::lines::{self, Lines};
use super::{Format, Header, Row, Rows};
use crate::output::quote;
use crate::trace::args::Times;
use crate::trace::cells::is_nginx_seconds;
use crate::trace::columns::Column;
use crate::trace::unit::Unit;

/// What follows the combined format's own fields.
#[derive(Clone, Copy)]
pub enum Tail {
    /// `$request_time`, perhaps among the upstream's times and other fields.
    Nginx,
    /// A last number, such as `%D`, whose unit differs from one server to the next.
    Number,
    Nothing,
}

/// `None` unless the first line is of an access log.
pub fn header(head: &str) -> Option<(Header, Tail)> {
    let (first, line) = lines::contents(head).next()?;
    split(first)?;
    let tails = || lines::contents(head).filter_map(|(line, _)| Some(split(line)?.1));
    let is_number = |field: &str| field.parse::<f64>().is_ok();
    let tail = if tails().any(|tail| request_time(tail).is_some()) {
        Tail::Nginx
    } else if tails().filter_map(last_field).any(is_number) {
        Tail::Number
    } else {
        Tail::Nothing
    };
    let columns = match tail {
        // nginx writes a line, with the time of day, once it has sent the response.
        Tail::Nginx => vec![
            Column::new(0, "$time_local").holding(Times::Ends),
            Column::new(1, "$request_time").in_unit(Unit::SECOND),
        ],
        Tail::Number => vec![Column::new(0, "[time]"), Column::new(1, "last field")],
        Tail::Nothing => vec![Column::new(0, "[time]")],
    };
    let header = Header {
        format: Format::AccessLog,
        line,
        separator: None,
        fixed: (columns.len() == 2).then_some((0, 1)),
        columns,
    };
    Some((header, tail))
}

pub struct AccessRows<R> {
    lines: Lines<R>,
    tail: Tail,
    cells: [String; 2],
}

impl<R: Read> AccessRows<R> {
    pub fn new(text: R, tail: Tail) -> Self {
        Self {
            lines: Lines::new(text),
            tail,
            cells: Default::default(),
        }
    }
}

impl<R: Read> Rows for AccessRows<R> {
    fn advance(&mut self) -> Result<Option<Row>> {
        if !self.lines.advance()? {
            return Ok(None);
        }
        let Some(text) = self.lines.content() else {
            return Ok(Some(Row::Filler));
        };
        let fault = |cause| format!("line {}: {} {cause}", self.lines.number, quote(text));
        let (time, tail) = split(text).with_context(|| fault("is no line of an access log"))?;
        let duration = match self.tail {
            Tail::Nginx => {
                request_time(tail).or_else(|| last_field(tail).filter(|&last| last == "-"))
            }
            Tail::Number => last_field(tail),
            Tail::Nothing => Some(""),
        };
        let duration = duration.with_context(|| fault("does not end in the request's time"))?;
        time.clone_into(&mut self.cells[0]);
        duration.clone_into(&mut self.cells[1]);
        Ok(Some(Row::Task))
    }

    fn line(&self) -> u64 {
        self.lines.number
    }

    fn cell(&self, index: usize) -> Option<Cow<'_, str>> {
        self.cells.get(index).map(Cow::from)
    }
}

/// The time, and what follows the user agent. The common format, which has none, will do too.
fn split(line: &str) -> Option<(&str, &str)> {
    let (_, rest) = line.split_once('[')?;
    let (time, rest) = rest.split_once(']')?;
    let (status, rest) = after_quoted(rest)?.trim_start().split_once(' ')?;
    if status.len() != 3 || !status.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let after_size = rest.split_once(' ').map_or("", |(_, rest)| rest);
    let after_agent = after_quoted(after_size).and_then(after_quoted);
    Some((time, after_agent.unwrap_or(after_size)))
}

/// What follows the quoted field that `text` starts with.
fn after_quoted(text: &str) -> Option<&str> {
    let text = text.trim_start().strip_prefix('"')?;
    let mut at = 0;
    loop {
        at += memchr2(b'"', b'\\', text.as_bytes().get(at..)?)?;
        if text.as_bytes()[at] == b'"' {
            return Some(&text[at + 1..]);
        }
        at += 2;
    }
}

/// The values of `0.250`, `"0.250"` and `rt=0.250` are the same.
fn fields(tail: &str) -> impl DoubleEndedIterator<Item = &str> {
    tail.split_ascii_whitespace().map(|field| {
        let value = field.rsplit_once('=').map_or(field, |(_, value)| value);
        value.trim_matches(['"', ','])
    })
}

fn last_field(tail: &str) -> Option<&str> {
    fields(tail).next_back()
}

/// Each of the upstream's times is a part of the request's, which is therefore the longest.
fn request_time(tail: &str) -> Option<&str> {
    let times = fields(tail).filter(|field| is_nginx_seconds(field));
    times.max_by_key(|&time| (time.len(), time))
}
