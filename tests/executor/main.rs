//! The executor, through its public API.
//!
//! A test's name starts with what it holds: `rule_N` is a behaviour of the JDK's executor, `trap_N`
//! a fault of it that corepool avoids, and `jdk_` one of its regression tests. `README.md` lists
//! the numbers, and `docs/guarantees.md` the tests of each guarantee.

#![cfg(not(corepool_loom))]

#[path = "../support/mod.rs"]
mod support;

mod admission;
mod building;
mod cancelling;
mod closures;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod coroutines;
mod deadlines;
mod errors;
mod fixtures;
mod handles;
mod hooks;
mod interrupts;
mod keep_alive;
#[cfg(target_os = "linux")]
mod linux;
mod nesting;
mod panics;
mod permits;
mod reconfiguring;
mod reentry;
mod refused_threads;
mod rejection;
mod run;
mod shutdown;
mod stats;
