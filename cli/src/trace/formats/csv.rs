//! CSV, whatever its separator and whatever is above the header.

use std::borrow::Cow;
use std::io::{Chain, Read, Take};

use anyhow::{Result, ensure};
use csv::{ByteRecord, Position, ReaderBuilder};
use memchr::{memchr, memchr_iter};

use super::{Format, Header, Row, Rows};
use crate::trace::columns::{self, Column, TIMES};
use crate::trace::input::{BUFFER_BYTES, MAX_LINE_BYTES};

const HEAD_ROWS: usize = 100;
/// A file with one column takes the first, which leaves its decimal commas whole.
const SEPARATORS: [u8; 4] = [b'|', b',', b';', b'\t'];
/// Quotes let a row span lines, so one with no partner would take in the whole file.
const MAX_ROW_BYTES: u64 = 2 * MAX_LINE_BYTES as u64;

/// What a row of tasks looks like.
pub struct Shape {
    separator: u8,
    width: usize,
    time_index: usize,
    time_header: String,
}

/// The header is a row that names a time column. Of several, it is the first with a time below that
/// name, under the separator that gives it the most columns.
pub fn header(head: &str, time_column: Option<&str>) -> Result<Option<(Header, Shape)>> {
    let mut best = None;
    for separator in SEPARATORS {
        let mut records = Records::new(head.as_bytes(), separator);
        let mut has_row = records.skip_to_content()?;
        for _ in 0..HEAD_ROWS {
            if !has_row {
                break;
            }
            let (line, columns) = (records.line, records.as_columns());
            has_row = records.skip_to_content()?;
            let Some(time) = columns::matching(&columns, time_column, TIMES).pop() else {
                continue;
            };
            let is_above_time = records.cell(time.index).is_some_and(starts_with_digit);
            let score = (is_above_time, columns.len());
            if best.as_ref().is_none_or(|(best, _)| score > *best) {
                let shape = Shape {
                    separator,
                    width: columns.len(),
                    time_index: time.index,
                    time_header: time.header.clone(),
                };
                let header = Header {
                    format: Format::Csv,
                    line,
                    separator: Some(separator),
                    columns,
                    fixed: None,
                };
                best = Some((score, (header, shape)));
            }
            if is_above_time {
                break;
            }
        }
    }
    // Alone on its line and with no time below it, a name is likely the last word of a sentence.
    let is_header =
        |header: &Header, score| score != (false, 1) || !header.columns[0].header.contains(' ');
    let best = best.filter(|(score, (header, _))| is_header(header, *score));
    Ok(best.map(|(_, found)| found))
}

/// Whether `line` could be CSV, and not a piece of JSON, XML or a binary file.
pub fn may_be_row(line: &str) -> bool {
    let is_binary = line.contains(|letter: char| letter.is_control() && letter != '\t');
    let has_cells = line.bytes().any(|byte| SEPARATORS.contains(&byte)) || !line.contains(' ');
    has_cells && !is_binary && !line.starts_with(['{', '[', '<'])
}

fn starts_with_digit(cell: impl AsRef<str>) -> bool {
    (cell.as_ref().trim_start()).starts_with(|letter: char| letter.is_ascii_digit())
}

pub struct CsvRows<R> {
    records: Records<R>,
    shape: Shape,
}

impl<R: Read> CsvRows<R> {
    pub fn below(header_line: u64, text: R, shape: Shape) -> Result<Self> {
        let mut records = Records::new(text, shape.separator);
        while records.line < header_line && records.skip_to_content()? {}
        Ok(Self { records, shape })
    }

    fn is_filler(&self) -> bool {
        let (record, shape) = (&self.records.record, &self.shape);
        let time = || self.cell(shape.time_index).unwrap_or_default();
        let is_plainly_a_task =
            (record.get(shape.time_index).and_then(<[u8]>::first)).is_some_and(u8::is_ascii_digit);
        !is_plainly_a_task
            && (self.records.is_blank()
                || (record.as_slice().starts_with(b"#") && !starts_with_digit(time()))
                // Logs that were joined end to end repeat their header.
                || time().trim_start_matches('\u{feff}') == shape.time_header)
    }

    fn has_extra_cells(&self) -> bool {
        let (record, width) = (&self.records.record, self.shape.width);
        record.len() > width
            && (record.iter().skip(width)).any(|cell| !cell.trim_ascii().is_empty())
    }

    /// Whether a cell holds what looks like further rows, as it does after a quote with no partner.
    fn swallowed_rows(&self) -> bool {
        let (record, shape) = (&self.records.record, &self.shape);
        let is_row = |line: &str| {
            let cells: Vec<_> = line.split(char::from(shape.separator)).collect();
            cells.len() >= shape.width && starts_with_digit(cells[shape.time_index])
        };
        memchr(b'\n', record.as_slice()).is_some()
            && (record.iter()).any(|cell| String::from_utf8_lossy(cell).lines().skip(1).any(is_row))
    }
}

impl<R: Read> Rows for CsvRows<R> {
    fn advance(&mut self) -> Result<Option<Row>> {
        if !self.records.advance()? {
            return Ok(None);
        }
        let line = self.line();
        ensure!(
            !self.swallowed_rows(),
            "line {line}: a quote is not closed, so the rows after it are lost"
        );
        if self.is_filler() {
            return Ok(Some(Row::Filler));
        }
        ensure!(
            !self.has_extra_cells(),
            "line {line}: the row has more cells than the header; put quotes around a value that \
             holds {:?}",
            char::from(self.shape.separator)
        );
        Ok(Some(Row::Task))
    }

    fn line(&self) -> u64 {
        self.records.line
    }

    fn cell(&self, index: usize) -> Option<Cow<'_, str>> {
        self.records.cell(index)
    }
}

/// Numbered records, of which a header is one like any other.
struct Records<R> {
    reader: csv::Reader<Take<Chain<R, &'static [u8]>>>,
    record: ByteRecord,
    line: u64,
}

impl<R: Read> Records<R> {
    fn new(text: R, separator: u8) -> Self {
        // With a line end after the last row too, every row's line is counted in the same way.
        let reader = ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .buffer_capacity(BUFFER_BYTES)
            .from_reader(text.chain(&b"\n"[..]).take(0));
        Self {
            reader,
            record: ByteRecord::new(),
            line: 0,
        }
    }

    /// False at the end.
    fn advance(&mut self) -> Result<bool> {
        let earliest = Position::line(self.reader.position());
        self.reader.get_mut().set_limit(MAX_ROW_BYTES);
        let has_record = self.reader.read_byte_record(&mut self.record)?;
        ensure!(
            self.reader.get_ref().limit() > 0,
            "line {earliest}: no row ends within {} MiB, which is the limit; is a quote not closed?",
            MAX_ROW_BYTES >> 20
        );
        // The reader skips empty lines before a record, so count back from its end. Only a quote
        // that is never closed leaves it with no line end to count.
        let breaks = memchr_iter(b'\n', self.record.as_slice()).count() as u64;
        self.line = earliest.max(self.reader.position().line().saturating_sub(breaks + 1));
        Ok(has_record)
    }

    fn is_blank(&self) -> bool {
        self.record.as_slice().trim_ascii().is_empty()
    }

    /// False at the end.
    fn skip_to_content(&mut self) -> Result<bool> {
        while self.advance()? {
            if !self.is_blank() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn cell(&self, index: usize) -> Option<Cow<'_, str>> {
        // A quote that follows a space is left in place by the reader.
        let is_padding = |letter: char| letter.is_whitespace() || letter == '"';
        let bytes = self.record.get(index)?;
        Some(match str::from_utf8(bytes) {
            Ok(text) => text.trim_matches(is_padding).into(),
            Err(_) => String::from_utf8_lossy(bytes)
                .trim_matches(is_padding)
                .to_owned()
                .into(),
        })
    }

    fn as_columns(&self) -> Vec<Column> {
        (0..)
            .map_while(|index| Some(Column::new(index, &self.cell(index)?)))
            .collect()
    }
}
