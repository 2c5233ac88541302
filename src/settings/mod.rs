//! A pool's settings: plain values, and the rules that make them valid.

mod check;
mod values;

pub use check::{SettingsError, Warning};
pub(crate) use values::GrowthSource;
pub use values::{Growth, KeepTimers, OnDrop, Policy, Queue, Settings};
