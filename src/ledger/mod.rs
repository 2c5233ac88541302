//! All that the main lock guards, and every decision that is made under it.
//!
//! Nothing here starts a thread, takes a lock or runs user code, so plain unit tests drive it. The
//! [`Ledger`] is made of small parts with private fields. It changes only by named transitions,
//! and [`Ledger::reconcile`] then does whatever those changes allow, and returns the [`Effects`]
//! that the engine must carry out. `docs/architecture.md` defines the words used here.

// The parts.
mod agenda;
mod blocked;
mod effects;
mod groups;
mod heap;
mod idle;
mod lanes;
mod life_cycle;
mod line;
mod occupancy;
mod outside;
mod progress;
mod request;
mod series;
mod sizing;
mod stamps;
mod watchers;
mod workers;

// The whole, and its transitions. Each file calls only those before it.
mod books;

mod ready;

mod keys;

mod census;

mod room;

mod events;

mod pages;
mod places;

mod starting;

mod waiting;

mod joining;

mod expiry;

mod admission;

mod alarms;

mod staffing;

mod ending;

mod reconcile;

mod invariants;

#[cfg(all(test, not(corepool_loom)))]
mod tests;

pub(crate) use admission::{Eviction, Placement, Threads};
pub(crate) use alarms::ClockStep;
pub(crate) use blocked::Joiner;
pub(crate) use books::{Ledger, SLICE};
pub(crate) use effects::{Effect, Effects};
pub(crate) use line::{Answer, Waiter};
pub(crate) use occupancy::Room;
pub(crate) use outside::Outside;
pub(crate) use request::{Request, Sender, deadline_of};
pub(crate) use staffing::Next;
pub(crate) use starting::{Halt, Hindrance, Nesting, Run, Starter};
pub(crate) use watchers::Event;
