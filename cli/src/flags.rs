//! Parsers for the values of flags. clap puts the flag and the value before each message.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use corepool::DurationError;

pub const MAX_DURATION: Duration = Duration::from_secs(24 * 60 * 60);

pub fn number_in(text: &str, range: RangeInclusive<f64>) -> Result<f64, String> {
    let number = text
        .trim()
        .parse()
        .ok()
        .filter(|number| range.contains(number));
    number.ok_or_else(|| format!("must be a number from {} to {}", range.start(), range.end()))
}

pub fn count_in(text: &str, range: RangeInclusive<u32>) -> Result<u32, String> {
    let count = text
        .trim()
        .parse()
        .ok()
        .filter(|count| range.contains(count));
    count.ok_or_else(|| {
        format!(
            "must be a whole number from {} to {}",
            range.start(),
            range.end()
        )
    })
}

/// Tasks a second, as `800` or `800/s`.
pub fn rate_up_to(text: &str, max: f64) -> Result<f64, String> {
    number_in(text.strip_suffix("/s").unwrap_or(text), 1e-6..=max)
        .map_err(|message| message + " (tasks a second)")
}

/// A share of the whole, as `0.85` or `85%`.
pub fn share(text: &str) -> Result<f64, &'static str> {
    let share = match text.strip_suffix('%') {
        Some(percent) => percent.trim().parse::<f64>().map(|percent| percent / 100.0),
        None => text.trim().parse(),
    };
    let share = share.ok().filter(|share| *share > 0.0 && *share < 1.0);
    share.ok_or("must be above 0 and below 1, or a percentage such as 85% or 0.1%")
}

pub fn duration(text: &str) -> Result<Duration, String> {
    const RANGE: &str = "must be a duration above zero and at most 24h, such as 100ms, 1.5s or 2m";
    match corepool::parse_duration(text) {
        Ok(duration) if !duration.is_zero() && duration <= MAX_DURATION => Ok(duration),
        // The other causes suggest "forever", which a setting may be and a flag may not.
        Err(cause @ (DurationError::NoUnit | DurationError::Comma)) => Err(cause.to_string()),
        _ => Err(RANGE.to_owned()),
    }
}

pub fn svg_path(text: &str) -> Result<PathBuf, &'static str> {
    let path = PathBuf::from(text);
    match path.extension() {
        Some(extension) if extension.eq_ignore_ascii_case("svg") => Ok(path),
        _ => Err("the plot is SVG, so its name must end in .svg"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_spelled_as_in_settings() {
        for text in [
            "90s",
            " 90 S ",
            "+90s",
            "1.5m",
            "1m30s",
            "1 min 30 secs",
            "1 minute, 30 seconds",
            "0.025h",
            "90000ms",
            "90000000\u{b5}s",
            "90000000000ns",
            "PT1M30S",
            "pt1.5m",
            "+PT90S",
            "00:01:30",
        ] {
            assert_eq!(duration(text), Ok(Duration::from_secs(90)), "{text}");
        }
        for (text, cause) in [
            ("90", "needs a unit"),
            ("1,500ms", "a comma"),
            ("forever", "must be a duration above zero"),
            ("-5s", "must be a duration above zero"),
            ("a: b", "must be a duration above zero"),
        ] {
            assert!(duration(text).unwrap_err().starts_with(cause), "{text}");
        }
    }
}
