//! Units of time, as flags, headers and cells name them.

use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unit {
    pub nanos: i64,
}

impl Unit {
    pub const NANOSECOND: Self = Self { nanos: 1 };
    pub const MICROSECOND: Self = Self { nanos: 1_000 };
    pub const MILLISECOND: Self = Self { nanos: 1_000_000 };
    pub const SECOND: Self = Self {
        nanos: 1_000_000_000,
    };
    const MINUTE: Self = Self {
        nanos: 60 * Self::SECOND.nanos,
    };
    const HOUR: Self = Self {
        nanos: 60 * Self::MINUTE.nanos,
    };

    pub fn name(self) -> &'static str {
        match self {
            Self::NANOSECOND => "nanoseconds",
            Self::MICROSECOND => "microseconds",
            Self::MILLISECOND => "milliseconds",
            Self::SECOND => "seconds",
            Self::MINUTE => "minutes",
            _ => "hours",
        }
    }
}

impl FromStr for Unit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(match &*text.to_lowercase() {
            "ns" | "nsec" | "nano" | "nanos" | "nanosecond" | "nanoseconds" => Self::NANOSECOND,
            // The micro sign and the Greek letter look the same.
            "us" | "\u{b5}s" | "\u{3bc}s" | "usec" | "micro" | "micros" | "microsecond"
            | "microseconds" => Self::MICROSECOND,
            "ms" | "msec" | "msecs" | "milli" | "millis" | "millisecond" | "milliseconds" => {
                Self::MILLISECOND
            }
            "s" | "sec" | "secs" | "second" | "seconds" => Self::SECOND,
            "min" | "mins" | "minute" | "minutes" => Self::MINUTE,
            "h" | "hour" | "hours" => Self::HOUR,
            _ => return Err("must be ns, us, ms, s, min or h"),
        })
    }
}
