//! Live pools on a Unix socket, as `docs/inspecting.md` describes it.
//!
//! One thread accepts clients, collects their requests, and notes the pools' counts. Each whole
//! request gets a thread of its own, which holds a pool only while it looks at it or changes
//! it, and never while it writes.

#![cfg_attr(not(unix), allow(dead_code, reason = "nothing can send a request"))]

mod answer;
mod history;
mod inspector;
pub mod messages;
mod overlay;
mod pool;
mod protocol;
mod recording;
#[cfg_attr(not(unix), path = "unsupported.rs")]
mod server;
mod service;
mod snapshot;
#[cfg(unix)]
mod socket;
#[cfg(unix)]
mod streams;
mod tap;

pub use inspector::{Inspector, InspectorBuilder};
