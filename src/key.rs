//! The names of keys and groups.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::sync::{Arc, LazyLock};

/// Names a task's [key](crate::TaskBuilder::key) or [group](crate::TaskBuilder::group): an integer,
/// text, bytes, or a pair or triple of such names.
///
/// Keys are compared by value. So `7_u8` and `7_i64` are one key, and so are text and the same bytes.
/// A number and its digits as text are two.
///
/// ```
/// use corepool::Key;
///
/// assert_eq!(Key::from(7_u8), Key::from(7_i64));
/// assert_eq!(Key::from("acme"), Key::from(b"acme".to_vec()));
/// assert_ne!(Key::from(7), Key::from("7"));
/// assert_eq!(Key::from(b"a\n").to_string(), "a\\n");
/// assert_eq!(Key::from(("acme", 7)).to_string(), "(acme, 7)");
/// ```
#[derive(Clone)]
pub struct Key {
    value: Value,
    /// Worked out before any lock is taken, with a secret seed, since keys come from outside.
    hash: u64,
}

/// A number is in two halves, the high one first, so that a key needs no wider alignment.
#[derive(Clone)]
enum Value {
    /// In two's complement.
    Negative([u64; 2]),
    Natural([u64; 2]),
    Text(Arc<str>),
    Bytes(Arc<[u8]>),
    Tuple(Arc<[Key]>),
}

/// A value as it is compared and hashed. Text differs from bytes only in how it is shown.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Identity<'a> {
    Negative(&'a [u64; 2]),
    Natural(&'a [u64; 2]),
    Bytes(&'a [u8]),
    Tuple(&'a [Key]),
}

impl Value {
    #[inline(never)]
    fn is_same(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }

    #[inline(never)]
    fn order(&self, other: &Self) -> Ordering {
        self.identity().cmp(&other.identity())
    }

    #[inline]
    fn identity(&self) -> Identity<'_> {
        match self {
            Self::Negative(halves) => Identity::Negative(halves),
            Self::Natural(halves) => Identity::Natural(halves),
            Self::Text(text) => Identity::Bytes(text.as_bytes()),
            Self::Bytes(bytes) => Identity::Bytes(bytes),
            Self::Tuple(parts) => Identity::Tuple(parts),
        }
    }
}

#[inline]
fn split(number: u128) -> [u64; 2] {
    [(number >> 64) as u64, number as u64]
}

#[inline]
fn join([high, low]: [u64; 2]) -> u128 {
    u128::from(high) << 64 | u128::from(low)
}

impl Key {
    #[inline]
    fn new(value: Value) -> Self {
        static SEED: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        let hash = match &value {
            Value::Natural([0, low]) => SEED.hash_one(low),
            value => match value.identity() {
                Identity::Bytes(bytes) => SEED.hash_one(bytes),
                other => SEED.hash_one(other),
            },
        };
        Self { value, hash }
    }

    pub(crate) fn hash_code(&self) -> u64 {
        self.hash
    }
}

impl PartialEq for Key {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.hash == other.hash
            && match (&self.value, &other.value) {
                // The usual case needs no call, which the comparison of tuples would force on it.
                (Value::Natural(own), Value::Natural(other)) => own == other,
                (own, other) => own.is_same(other),
            }
    }
}

impl Eq for Key {}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Key {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (&self.value, &other.value) {
            (Value::Natural(own), Value::Natural(other)) => join(*own).cmp(&join(*other)),
            (own, other) => own.order(other),
        }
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
from!(i8, i16, i32, i64, i128, isize => |number| if number < 0 {
    Value::Negative(split(number as u128))
} else {
    Value::Natural(split(number as u128))
});
from!(&str, String, Box<str>, Cow<'_, str> => |text| Value::Text(text.into()));
from!(Arc<str> => |text| Value::Text(text));
from!(&String => |text| Value::Text(text.as_str().into()));
from!(&[u8], Vec<u8>, Box<[u8]> => |bytes| Value::Bytes(bytes.into()));
from!(Arc<[u8]> => |bytes| Value::Bytes(bytes));
from!(&Vec<u8> => |bytes| Value::Bytes(bytes.as_slice().into()));

impl<A: Into<Self>, B: Into<Self>> From<(A, B)> for Key {
    fn from((a, b): (A, B)) -> Self {
        Self::new(Value::Tuple(Arc::new([a.into(), b.into()])))
    }
}

impl<A: Into<Self>, B: Into<Self>, C: Into<Self>> From<(A, B, C)> for Key {
    fn from((a, b, c): (A, B, C)) -> Self {
        Self::new(Value::Tuple(Arc::new([a.into(), b.into(), c.into()])))
    }
}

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
            Value::Tuple(parts) => {
                let parts: Vec<_> = parts.iter().map(Self::to_string).collect();
                format!("({})", parts.join(", ")).fmt(f)
            }
        }
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.value {
            Value::Negative(_) | Value::Natural(_) => write!(f, "{self}"),
            Value::Text(text) => write!(f, "{text:?}"),
            Value::Bytes(_) => write!(f, "b\"{self}\""),
            Value::Tuple(parts) => {
                let mut tuple = f.debug_tuple("");
                for part in parts.iter() {
                    tuple.field(part);
                }
                tuple.finish()
            }
        }
    }
}
