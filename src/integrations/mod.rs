//! Ties to other crates. Each is one cargo feature, and is not compiled while that is off.

#[cfg(feature = "inspect")]
pub(crate) mod inspect;
#[cfg(feature = "metrics")]
mod metrics;
#[cfg(feature = "serde")]
pub(crate) mod serde;
#[cfg(feature = "stream")]
mod stream;
#[cfg(feature = "timing")]
pub(crate) mod timing;
#[cfg(feature = "tokio")]
mod tokio;
#[cfg(feature = "tower")]
pub(crate) mod tower;
#[cfg(feature = "tracing")]
mod tracing;
