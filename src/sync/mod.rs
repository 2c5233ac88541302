//! The seams: locks, atomics, parking, time, threads and the system.
//!
//! Everything else takes these from here, so that tests can swap in loom and a clock of their own.

mod account;
mod budget;
mod clock;
mod cpu;
mod cpu_count;
mod lock;
#[cfg(test)]
mod manual_clock;
pub(crate) mod os;
#[cfg_attr(all(test, corepool_loom), path = "loom.rs")]
#[cfg_attr(not(all(test, corepool_loom)), path = "real.rs")]
mod primitives;
mod repoll;
mod sleeper;
mod spin;
pub(crate) mod stack;
mod tick;
mod yielder;

pub(crate) use budget::Budget;
pub(crate) use clock::Clock;
pub(crate) use cpu::{CACHE_LINE, prefetch, prefetch_after};
pub(crate) use cpu_count::available_cpus;
pub(crate) use lock::{Backoff, Condvar, Contention, Mutex};
#[cfg(test)]
pub(crate) use manual_clock::ManualClock;
#[cfg(all(test, corepool_loom))]
pub(crate) use primitives::FINE_GRAINED;
pub(crate) use primitives::{
    Blank, Count, MutexGuard, Parker, Unparker, UnsafeCell, atomic, is_fine_grained, local, thread,
};
pub(crate) use repoll::Repoll;
pub(crate) use sleeper::{Signal, Sleeper, block_until};
pub(crate) use spin::{Spinner, Streak, pause, pause_until};
pub(crate) use tick::Tick;
pub(crate) use yielder::Spinning;
