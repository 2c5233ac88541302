//! What a service needs around its tasks and around its pool, through the public API.

#![cfg(not(corepool_loom))]

#[path = "../executor/fixtures.rs"]
#[allow(dead_code, unused_imports, reason = "shared with the executor's tests")]
mod fixtures;
#[path = "../support/mod.rs"]
mod support;

mod cancelling;
mod chunks;
mod completion;
mod draining;
mod dropping;
mod errors;
mod idling;
mod options;
mod pausing;
mod polling;
mod series;
mod shapes;
mod slow_tasks;
mod spawning;
#[cfg(feature = "stream")]
mod stream;
mod task_streams;
mod time_outs;
#[cfg(feature = "tokio")]
mod with_tokio;
mod worker_local;
