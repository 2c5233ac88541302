//! The type of a value without quotes. Spring has YAML 1.1, and Rust's parsers have 1.2.

use serde_json::Value;
use yaml_rust2::Yaml;

use crate::settings_file::Dialect;

pub fn typed(text: String, dialect: Dialect) -> Value {
    let value = match (&*text, dialect) {
        ("" | "~" | "null" | "Null" | "NULL", _) => Some(Value::Null),
        ("yes" | "Yes" | "YES" | "on" | "On" | "ON", Dialect::Spring) => Some(true.into()),
        ("no" | "No" | "NO" | "off" | "Off" | "OFF", Dialect::Spring) => Some(false.into()),
        _ => match (Yaml::from_str(&text), dialect) {
            (Yaml::Boolean(value), _) => Some(value.into()),
            (_, Dialect::Spring) => old_integer(&text).map(Value::from),
            (Yaml::Integer(value), Dialect::Corepool) => Some(value.into()),
            _ => None,
        },
    };
    value.unwrap_or_else(|| text.into())
}

/// In YAML 1.1, `10_000` is ten thousand, `0100` is 64, and `1:30` is 90.
fn old_integer(text: &str) -> Option<i64> {
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let text = text.strip_prefix(['-', '+']).unwrap_or(text);
    let number = |digits: &str, radix| {
        let is_unsigned = !digits.contains(['-', '+']);
        i64::from_str_radix(&digits.replace('_', ""), radix)
            .ok()
            .filter(|_| is_unsigned)
    };
    let magnitude = match text.as_bytes() {
        [b'0', b'b', ..] => number(&text[2..], 2),
        [b'0', b'x', ..] => number(&text[2..], 16),
        [b'0', _, ..] => number(&text[1..], 8),
        [b'0'..=b'9', ..] => {
            let mut parts = text.split(':');
            let first = number(parts.next()?, 10)?;
            parts.try_fold(first, |sum, part| {
                let sixtieths =
                    number(part, 10).filter(|&n| n < 60 && part.len() <= 2 && !part.contains('_'));
                sum.checked_mul(60)?.checked_add(sixtieths?)
            })
        }
        _ => None,
    };
    Some(sign * magnitude?)
}
