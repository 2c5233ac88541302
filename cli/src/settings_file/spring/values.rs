//! Text as Spring's binder reads it, which is stricter than a settings file.

use std::time::Duration;

/// The end of a sentence that begins with the key and its value.
type Cause = &'static str;

/// Java's `int`, in decimal or in hexadecimal.
pub fn integer(text: &str) -> Result<i32, Cause> {
    let text: String = text.split_whitespace().collect();
    let hexadecimal = ["0x", "0X", "#"]
        .iter()
        .find_map(|prefix| text.strip_prefix(prefix));
    hexadecimal
        .map_or_else(|| text.parse(), |digits| i32::from_str_radix(digits, 16))
        .map_err(|_| "must be a whole number, and for Spring at most 2147483647")
}

pub fn boolean(text: &str) -> Result<bool, Cause> {
    match &*text.trim().to_ascii_lowercase() {
        "true" | "on" | "yes" | "1" => Ok(true),
        "false" | "off" | "no" | "0" => Ok(false),
        _ => Err("must be true or false"),
    }
}

/// A whole number with one unit or none, or ISO 8601 as `java.time.Duration` takes it.
pub fn duration(text: &str) -> Result<Duration, Cause> {
    const CAUSE: Cause = "for Spring to start, must be a whole number that is not negative and one \
                          unit, with no space, such as 90s, or ISO 8601, such as PT1M30S";
    let text = text.strip_prefix('+').unwrap_or(text).to_ascii_lowercase();
    let unit = text.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let is_simple =
        unit.len() < text.len() && ["", "ns", "us", "ms", "s", "m", "h", "d"].contains(&unit);
    // Java has no weeks, and a fraction only in the seconds.
    let is_iso = text.starts_with('p')
        && !text.contains(['w', ' ', '\t'])
        && (!text.contains('.') || text.ends_with('s'));
    if !(is_simple || is_iso) {
        return Err(CAUSE);
    }
    let default_unit = if unit.is_empty() { "ms" } else { "" };
    corepool::parse_duration(&format!("{text}{default_unit}")).map_err(|_| CAUSE)
}
