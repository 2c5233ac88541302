//! The names of keys and groups.

use std::borrow::Cow;
use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::sync::{Arc, LazyLock};

/// Names a task's [key](crate::TaskBuilder::key) or [group](crate::TaskBuilder::group): an integer,
/// text or bytes.
///
/// Keys are compared by value, so `7_u8` and `7_i64` are one key. A number, its digits as text and
/// that text as bytes are three.
///
/// ```
/// use corepool::Key;
///
/// assert_eq!(Key::from(7_u8), Key::from(7_i64));
/// assert_eq!(Key::from("acme"), Key::from(String::from("acme")));
/// assert_ne!(Key::from(7), Key::from("7"));
/// assert_eq!(Key::from(b"a\n").to_string(), "a\\n");
/// ```
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    value: Value,
    /// Worked out before any lock is taken, with a secret seed, since keys come from outside.
    hash: u64,
}

/// A number is in two halves, the high one first, so that a key needs no wider alignment.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Value {
    /// In two's complement.
    Negative([u64; 2]),
    Natural([u64; 2]),
    Text(Arc<str>),
    Bytes(Arc<[u8]>),
}

#[inline]
fn split(number: u128) -> [u64; 2] {
    [(number >> 64) as u64, number as u64]
}

fn join([high, low]: [u64; 2]) -> u128 {
    u128::from(high) << 64 | u128::from(low)
}

impl Key {
    #[inline]
    fn new(value: Value) -> Self {
        static SEED: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        let hash = match &value {
            Value::Natural([0, low]) => SEED.hash_one(low),
            value => SEED.hash_one(value),
        };
        Self { value, hash }
    }

    pub(crate) fn hash_code(&self) -> u64 {
        self.hash
    }
}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash);
    }
}

macro_rules! from {
    ($($type:ty),* => |$name:ident| $value:expr) => {$(
        impl From<$type> for Key {
            #[inline]
            fn from($name: $type) -> Self {
                Self::new($value)
            }
        }
    )*};
}

from!(u8, u16, u32, u64, u128, usize => |number| Value::Natural(split(number as u128)));
from!(i8, i16, i32, i64, i128, isize => |number| match number < 0 {
    true => Value::Negative(split(number as u128)),
    false => Value::Natural(split(number as u128)),
});
from!(&str, String, Box<str>, Cow<'_, str> => |text| Value::Text(text.into()));
from!(Arc<str> => |text| Value::Text(text));
from!(&String => |text| Value::Text(text.as_str().into()));
from!(&[u8], Vec<u8>, Box<[u8]> => |bytes| Value::Bytes(bytes.into()));
from!(Arc<[u8]> => |bytes| Value::Bytes(bytes));
from!(&Vec<u8> => |bytes| Value::Bytes(bytes.as_slice().into()));

impl<const N: usize> From<[u8; N]> for Key {
    fn from(bytes: [u8; N]) -> Self {
        bytes.as_slice().into()
    }
}

impl<const N: usize> From<&[u8; N]> for Key {
    fn from(bytes: &[u8; N]) -> Self {
        bytes.as_slice().into()
    }
}

impl From<&Self> for Key {
    fn from(key: &Self) -> Self {
        key.clone()
    }
}

/// Text is shown as it is, and bytes with escapes.
impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.value {
            Value::Negative(halves) => (join(*halves) as i128).fmt(f),
            Value::Natural(halves) => join(*halves).fmt(f),
            Value::Text(text) => text.fmt(f),
            Value::Bytes(bytes) => bytes.escape_ascii().fmt(f),
        }
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.value {
            Value::Text(text) => write!(f, "{text:?}"),
            Value::Bytes(_) => write!(f, "b\"{self}\""),
            Value::Negative(_) | Value::Natural(_) => write!(f, "{self}"),
        }
    }
}
