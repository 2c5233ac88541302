//! The optional features, each through the public API.

#![cfg(not(corepool_loom))]

#[path = "../support/fixtures.rs"]
mod fixtures;
#[path = "../support/mod.rs"]
mod support;

#[cfg(feature = "metrics")]
mod metrics;
#[cfg(feature = "metrics")]
mod recorders;
#[cfg(feature = "timing")]
mod timing;
#[cfg(feature = "tokio")]
mod tokio;
#[cfg(feature = "tower")]
mod tower;
#[cfg(feature = "tracing")]
mod tracing;
