//! The ways to end a pool, through the public API.

#![cfg(not(corepool_loom))]

#[path = "../support/fixtures.rs"]
mod fixtures;
#[path = "../support/mod.rs"]
mod support;

mod draining;
mod dropping;
mod reports;
mod states;
mod stopping;
