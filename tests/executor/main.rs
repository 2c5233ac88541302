//! The executor, through its public API.
//!
//! A test's name starts with what it holds: `rule_N` is a behaviour of the JDK's executor, `trap_N`
//! a fault of it that corepool avoids, and `jdk_` one of its regression tests. `README.md` lists
//! the numbers, and `docs/guarantees.md` the tests of each guarantee.

#![cfg(not(corepool_loom))]

#[path = "../support/fixtures.rs"]
mod fixtures;
#[path = "../support/mod.rs"]
mod support;

mod admission;
mod blocking;
mod building;
mod cancellers;
mod cancelling;
mod chains;
mod closures;
mod completion;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod coroutines;
mod errors;
mod handles;
mod hooks;
mod idling;
mod interrupts;
mod large_closures;
#[cfg(feature = "tracing")]
mod late_subscriber;
mod options;
mod panics;
mod pausing;
mod permits;
mod polling;
mod question_mark;
mod reconfiguring;
mod reentry;
mod rejection;
mod run;
mod spawning;
mod stats;
mod waits;
