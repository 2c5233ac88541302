//! Limits on time, timers and series, through the public API.

#![cfg(not(corepool_loom))]

#[path = "../support/fixtures.rs"]
mod fixtures;
#[path = "../support/mod.rs"]
mod support;

mod budgets;
mod deadlines;
mod expiry;
mod failed_runs;
mod series;
mod slow_tasks;
mod time_outs;
