//! Numbered lines, for the formats that have a row on each.

use std::io::{self, BufRead, BufReader, Read};
use std::mem;

use crate::trace::input::BUFFER_BYTES;

pub struct Lines<R> {
    reader: BufReader<R>,
    pub text: String,
    pub number: u64,
}

impl<R: Read> Lines<R> {
    pub fn new(text: R) -> Self {
        Self {
            reader: BufReader::with_capacity(BUFFER_BYTES, text),
            text: String::new(),
            number: 0,
        }
    }

    /// False at the end.
    pub fn advance(&mut self) -> io::Result<bool> {
        let mut bytes = mem::take(&mut self.text).into_bytes();
        bytes.clear();
        let read = self.reader.read_until(b'\n', &mut bytes)?;
        // A client can put any bytes in a log, but not in its times.
        self.text = String::from_utf8(bytes)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
        self.number += 1;
        Ok(read > 0)
    }

    /// `None` for a blank line or a comment.
    pub fn content(&self) -> Option<&str> {
        content(&self.text)
    }
}

fn content(line: &str) -> Option<&str> {
    // Files that were joined end to end may each have a byte-order mark.
    let line = line.trim_start_matches('\u{feff}').trim();
    (!line.is_empty() && !line.starts_with('#')).then_some(line)
}

/// The lines of `head` that are neither blank nor comments, with their numbers.
pub fn contents(head: &str) -> impl Iterator<Item = (&str, u64)> {
    (head.lines().zip(1..)).filter_map(|(line, number)| Some((content(line)?, number)))
}
