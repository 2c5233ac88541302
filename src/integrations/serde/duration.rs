//! Durations as text. jiff does the reading and the writing.

use std::fmt;
use std::time::Duration;

use jiff::fmt::{friendly, temporal};
use jiff::{Span, SpanRelativeTo};

use super::vocabulary::FOREVER;

pub(super) fn print(duration: Duration) -> String {
    if duration == Duration::MAX {
        return FOREVER.to_owned();
    }
    friendly::SpanPrinter::new().unsigned_duration_to_string(&duration)
}

/// Why a text is no duration. It reads as the end of a sentence that begins with the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DurationError {
    /// As in `-5s`.
    Negative,
    /// As in `60`.
    NoUnit,
    /// As in `1,500ms`.
    Comma,
    /// Anything else.
    Unreadable,
}

impl fmt::Display for DurationError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Negative => "must not be negative; for no limit, write \"forever\"",
            Self::NoUnit => "needs a unit, as in \"500ms\" or \"60s\"",
            Self::Comma => "a comma in a number is ambiguous; write \"1500ms\" or \"1.5s\"",
            Self::Unreadable => {
                "must be a duration such as \"500ms\", \"1m 30s\", \"PT1M\" or \"forever\", \
                 in units from nanoseconds to weeks"
            }
        })
    }
}

/// Reads a duration as a settings file spells it.
pub fn parse(text: &str) -> Result<Duration, DurationError> {
    // Spring's units are case-insensitive, and jiff's are lower case.
    let text = text.trim().to_ascii_lowercase();
    if text == FOREVER {
        return Ok(Duration::MAX);
    }
    if text.starts_with('-') {
        return Err(DurationError::Negative);
    }
    if text.parse::<f64>().is_ok_and(f64::is_finite) {
        return Err(DurationError::NoUnit);
    }
    // jiff takes a comma as a decimal point, so `1,500ms` would be a thousandth of what it seems.
    if text.split(',').skip(1).any(|rest| !rest.starts_with(' ')) {
        return Err(DurationError::Comma);
    }
    clock_units(&text)
        .or_else(|| with_days(&text))
        .ok_or(DurationError::Unreadable)
}

/// Covers the whole range of `Duration`, but knows no unit above hours.
fn clock_units(text: &str) -> Option<Duration> {
    if text.starts_with('p') {
        temporal::SpanParser::new()
            .parse_unsigned_duration(text)
            .ok()
    } else {
        friendly::SpanParser::new()
            .parse_unsigned_duration(text)
            .ok()
    }
}

fn with_days(text: &str) -> Option<Duration> {
    let span: Span = text.parse().ok()?;
    let signed = span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
    signed.try_into().ok()
}
