//! One value as its source gave it, and its meaning as each type of setting.
//!
//! Every type can be read from text, since the environment and properties files have nothing else.

use std::borrow::Cow;
use std::fmt;
use std::num::IntErrorKind;
use std::time::Duration;

use super::duration;
use super::excerpt::excerpt;
use super::vocabulary::{UNLIMITED, Word};

/// Why a value is wrong: the end of a sentence that begins with its key and the value itself.
pub(super) type Cause = Cow<'static, str>;

#[derive(Clone, Copy)]
pub(super) enum Scalar<'a> {
    Null,
    Bool(bool),
    Integer(i128),
    Float(f64),
    Text(&'a str),
}

impl fmt::Display for Scalar<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(value) => value.fmt(f),
            Self::Integer(value) => value.fmt(f),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Text(text) => write!(f, "\"{}\"", excerpt(text)),
        }
    }
}

impl<'a> Scalar<'a> {
    /// For the settings that may be absent.
    pub(super) fn optional<T>(
        self,
        read: fn(Self) -> Result<T, Cause>,
    ) -> Result<Option<T>, Cause> {
        match self {
            Self::Null => Ok(None),
            value => read(value).map(Some),
        }
    }

    pub(super) fn text(self) -> Result<String, Cause> {
        match self {
            Self::Text(text) => Ok(text.to_owned()),
            _ => Err("must be text; put it in quotes".into()),
        }
    }

    pub(super) fn word<W: Word>(self) -> Result<W, Cause> {
        W::parse(&self.token()).ok_or_else(|| format!("must be one of {}", W::choices()).into())
    }

    pub(super) fn count(self) -> Result<usize, Cause> {
        let token = self.token();
        if token.eq_ignore_ascii_case(UNLIMITED) {
            return Ok(usize::MAX);
        }
        token.parse::<usize>().map_err(|error| match error.kind() {
            IntErrorKind::PosOverflow => "is too large; for no limit, write \"unlimited\"".into(),
            _ => "must be a whole number that is not negative, or \"unlimited\"".into(),
        })
    }

    pub(super) fn duration(self) -> Result<Duration, Cause> {
        duration::parse(&self.token()).map_err(|error| error.to_string().into())
    }

    pub(super) fn seconds(self) -> Result<Duration, Cause> {
        let token = self.token();
        let whole = token.parse().ok().map(Duration::from_secs);
        whole
            .or_else(|| Duration::try_from_secs_f64(token.parse().ok()?).ok())
            .ok_or(
                "must be a number of seconds that is not negative; for units, use keep_alive"
                    .into(),
            )
    }

    /// The value as text, so that `8` and `"8"` cannot come to mean different things.
    fn token(self) -> Cow<'a, str> {
        match self {
            Self::Text(text) => text.trim().into(),
            other => other.to_string().into(),
        }
    }
}
