//! An object on each line. Its keys are the columns, with dots between those that are nested.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::io::Read;

use anyhow::{Result, anyhow};
use serde::Deserialize;
use serde::de::{Deserializer, Error, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::lines::{self, Lines};
use super::{Format, Header, Row, Rows};
use crate::output::quote;
use crate::trace::columns::{Column, DURATIONS, TIMES};

/// An object that is nested deeper, or under a longer key, is taken for one value.
const MAX_DEPTH: usize = 4;
const MAX_PATH_BYTES: usize = 200;

/// The keys of the lines in `head`. `None` unless the first is an object.
pub fn header(head: &str) -> Option<Header> {
    let (first, line) = lines::contents(head).next()?;
    if !(first.starts_with('{') && first.ends_with('}')) {
        return None;
    }

    let (mut keys, mut indexes) = (Vec::new(), HashMap::new());
    for (text, _) in lines::contents(head) {
        // The last line may be cut short, and any other fault is found when the rows are read.
        let _ = each_value(text, &mut String::new(), 0, &mut |key, _| {
            let index = *indexes.entry(key.to_owned()).or_insert(keys.len());
            if index == keys.len() {
                keys.push((Column::new(index, key), 0_usize));
            }
            keys[index].1 += 1;
        });
    }
    // The `duration` of one line about the start-up must not outrank the `latency` of each request.
    for names in [TIMES, DURATIONS] {
        let rivals = keys.iter().filter(|(column, _)| column.is_usual(names));
        let most = rivals.map(|&(_, lines)| lines).max().unwrap_or(0);
        for (column, lines) in &mut keys {
            column.is_rare |= column.is_usual(names) && *lines * 4 < most;
        }
    }
    Some(Header {
        format: Format::JsonLines,
        line,
        separator: None,
        columns: keys.into_iter().map(|(column, _)| column).collect(),
        fixed: None,
    })
}

pub struct JsonRows<R> {
    lines: Lines<R>,
    indexes: HashMap<String, usize>,
    path: String,
    /// The row's values as JSON, end to end.
    values: String,
    /// Each value's column, start and end.
    cells: Vec<(usize, usize, usize)>,
}

impl<R: Read> JsonRows<R> {
    pub fn new(text: R, header: &Header) -> Self {
        let entry = |column: &Column| (column.header.clone(), column.index);
        Self {
            lines: Lines::new(text),
            indexes: header.columns.iter().map(entry).collect(),
            path: String::new(),
            values: String::new(),
            cells: Vec::new(),
        }
    }
}

impl<R: Read> Rows for JsonRows<R> {
    fn advance(&mut self) -> Result<Option<Row>> {
        if !self.lines.advance()? {
            return Ok(None);
        }
        let Some(text) = self.lines.content() else {
            return Ok(Some(Row::Filler));
        };
        self.values.clear();
        self.cells.clear();
        let mut keep = |key: &str, value: &str| {
            if let Some(&index) = self.indexes.get(key) {
                let start = self.values.len();
                self.values += value;
                self.cells.push((index, start, self.values.len()));
            }
        };
        each_value(text, &mut self.path, 0, &mut keep).map_err(|error| {
            let fault = if error.is_eof() {
                "is cut short"
            } else {
                "is not a JSON object"
            };
            anyhow!("line {}: {} {fault}", self.lines.number, quote(text))
        })?;
        Ok(Some(Row::Task))
    }

    fn line(&self) -> u64 {
        self.lines.number
    }

    fn cell(&self, index: usize) -> Option<Cow<'_, str>> {
        let &(_, start, end) = self.cells.iter().rfind(|cell| cell.0 == index)?;
        // A number stays text, since a float would round an epoch's nanoseconds.
        Some(match &self.values[start..end] {
            "null" => "".into(),
            json if json.starts_with('"') => {
                serde_json::from_str(json).map_or(json.into(), |Text(text)| text)
            }
            json => json.into(),
        })
    }
}

/// Borrowed, unless it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// Calls `found` with each key of `object`, after `path`, and with its value as JSON.
fn each_value(
    object: &str,
    path: &mut String,
    depth: usize,
    found: &mut dyn FnMut(&str, &str),
) -> serde_json::Result<()> {
    let mut json = serde_json::Deserializer::from_str(object);
    json.deserialize_map(Values { path, depth, found })?;
    json.end()
}

struct Values<'a> {
    path: &'a mut String,
    depth: usize,
    found: &'a mut dyn FnMut(&str, &str),
}

impl<'de> Visitor<'de> for Values<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let parent = self.path.len();
        while let Some((Text(key), value)) = map.next_entry::<Text<'_>, &RawValue>()? {
            self.path.push_str(&key);
            let is_within_limits = self.depth < MAX_DEPTH && self.path.len() <= MAX_PATH_BYTES;
            if value.get().starts_with('{') && is_within_limits {
                self.path.push('.');
                each_value(value.get(), self.path, self.depth + 1, self.found)
                    .map_err(Error::custom)?;
            } else {
                (self.found)(self.path, value.get());
            }
            self.path.truncate(parent);
        }
        Ok(())
    }
}
