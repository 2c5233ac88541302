//! The text of one cell as a time or as a duration, in nanoseconds.

use jiff::SignedDuration;
use jiff::civil::DateTime;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

use super::marks::{Cell, Marks};
use super::number::Number;
use super::unit::Unit;
use crate::flags::MAX_DURATION;

/// Why a cell is wrong: the end of a sentence that begins with its text.
type Cause = &'static str;

pub const NO_UNIT: Cause =
    "has no unit, and nor has its header; give --duration-unit, such as ms or s";
const NO_TIME: Cause = "is not a time such as 2025-01-31 12:00:00.250, 2025-01-31T12:00:00Z, \
                        31/Jan/2025:12:00:00 +0000 or 1738324800.25";

/// Times of different kinds cannot be compared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clock {
    Number,
    Zoned,
    Local,
}

impl Clock {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Number => "a number",
            Self::Zoned => "a time with a zone",
            Self::Local => "a time with no zone",
        }
    }
}

pub fn time(cell: Cell<'_>, unit: Option<Unit>, marks: &mut Marks) -> Result<(i64, Clock), Cause> {
    const OUT_OF_RANGE: Cause = "is out of range: times run from the year 1678 to 2261";
    let is_dated = matches!(
        cell.text.as_bytes(),
        [_, _, _, _, b'-' | b'/', _, _, b'-' | b'/', ..]
    );
    let bare = cell.text.trim_start_matches('[').trim_end_matches(']');
    let names_month = matches!(bare.as_bytes(), [_, _, b'/', b'A'..=b'z', ..]);
    if !is_dated
        && !names_month
        && let Some((number, own_unit)) = number_and_unit(cell.text)
    {
        let unit = own_unit.or(unit).or_else(|| epoch_unit(number)).ok_or(
            "is no recent time since 1970, so its unit is unclear; give --time-unit, such as s or ms",
        )?;
        return Ok((
            marks.read(number, unit, cell).ok_or(OUT_OF_RANGE)?,
            Clock::Number,
        ));
    }
    let (local, offset) = if names_month {
        access_log_time(bare).ok_or(NO_TIME)?
    } else {
        rfc_3339(bare).or_else(|_| rfc_3339(&respell(bare)))?
    };
    let clock = offset.map_or(Clock::Local, |_| Clock::Zoned);
    let since_epoch = local.duration_since(jiff::civil::date(1970, 1, 1).into());
    let nanos =
        (since_epoch - offset.unwrap_or(Offset::UTC).duration_since(Offset::UTC)).as_nanos();
    Ok((nanos.try_into().map_err(|_| OUT_OF_RANGE)?, clock))
}

/// From 1973 to 2286, the count of digits tells an epoch's unit.
fn epoch_unit(number: Number) -> Option<Unit> {
    match number.whole_digits() {
        9 | 10 => Some(Unit::SECOND),
        12 | 13 => Some(Unit::MILLISECOND),
        15 | 16 => Some(Unit::MICROSECOND),
        18 | 19 => Some(Unit::NANOSECOND),
        _ => None,
    }
}

fn rfc_3339(text: &str) -> Result<(DateTime, Option<Offset>), Cause> {
    let pieces = Pieces::parse(text).map_err(|_| NO_TIME)?;
    let time = pieces.time().ok_or("has no time of day")?;
    Ok((pieces.date().to_datetime(time), pieces.to_numeric_offset()))
}

/// `31/Jan/2025:12:00:00 +0000`, perhaps with a fraction or with no zone.
fn access_log_time(text: &str) -> Option<(DateTime, Option<Offset>)> {
    let format = if text.contains(' ') {
        "%d/%b/%Y:%H:%M:%S%.f %z"
    } else {
        "%d/%b/%Y:%H:%M:%S%.f"
    };
    let time = BrokenDownTime::parse(format, text).ok()?;
    Some((time.to_datetime().ok()?, time.offset()))
}

/// Databases and loggers also write `2025/01/31 12:00:00 +0100` and `... UTC`.
fn respell(text: &str) -> String {
    let text = text
        .replacen('/', "-", 2)
        .replace(" +", "+")
        .replace(" -", "-");
    match text.strip_suffix(" UTC") {
        Some(rest) if rest.contains('+') => rest.to_owned(),
        Some(rest) => format!("{rest}Z"),
        None => text,
    }
}

pub fn length(cell: Cell<'_>, unit: Option<Unit>, marks: &mut Marks) -> Result<i64, Cause> {
    let nanos = match number_and_unit(cell.text) {
        Some((number, own_unit)) => {
            let unit = own_unit.or(unit).ok_or(NO_UNIT)?;
            marks.read(number, unit, cell).map(i128::from)
        }
        // As Go, Java and .NET log them: `1m30.5s`, `PT1.5S`, `00:00:01.5`.
        None => {
            let duration: SignedDuration = cell.text.parse().map_err(|_| {
                "is not a duration such as 12.5 or 12ms; leave it blank for a task that was refused"
            })?;
            Some(duration.as_nanos())
        }
    };
    within_limit(nanos.unwrap_or(i128::MAX))
}

pub fn within_limit(nanos: i128) -> Result<i64, Cause> {
    if nanos < 0 {
        Err("is negative")
    } else if nanos > MAX_DURATION.as_nanos() as i128 {
        Err("is over 24 hours, which is the limit for a task; is the unit right?")
    } else {
        Ok(nanos as i64)
    }
}

/// nginx writes `-`, and AWS `-1`, for a request that reached no backend.
pub fn is_blank(text: &str) -> bool {
    let is_zeros = |rest: &str| rest.bytes().all(|byte| byte == b'0');
    matches!(text, "" | "-" | "-1")
        || (text.strip_prefix("-1.").or(text.strip_prefix("-1,"))).is_some_and(is_zeros)
}

/// nginx writes a duration with exactly three decimals. So it does `$msec`, which is longer.
pub fn is_nginx_seconds(text: &str) -> bool {
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    text.split_once('.').is_some_and(|(whole, millis)| {
        (1..=8).contains(&whole.len()) && millis.len() == 3 && is_digits(whole) && is_digits(millis)
    })
}

/// `12.5`, `12.5ms` or `12,5 ms`.
fn number_and_unit(text: &str) -> Option<(Number, Option<Unit>)> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let unit = match &text[digits.len()..] {
        "" => None,
        name => Some(name.parse().ok()?),
    };
    Some((Number::parse(digits.trim_end())?, unit))
}
