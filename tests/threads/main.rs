//! How threads start, stay and leave, through the public API.

#![cfg(not(corepool_loom))]

#[path = "../support/fixtures.rs"]
mod fixtures;
#[path = "../support/mod.rs"]
mod support;

mod adaptive;
mod asking_again;
#[cfg(unix)]
mod fork;
mod keep_alive;
mod leaving;
#[cfg(target_os = "linux")]
mod linux;
mod refused_threads;
mod worker_local;
