//! Real traffic: a log of arrivals and durations, read and then replayed on a simulated pool.

mod args;
mod cells;
mod clock_change;
mod columns;
mod formats;
mod input;
mod layout;
mod marks;
mod number;
mod read;
mod readings;
mod replay;
mod search;
mod source;
mod traffic;
mod unit;

pub use self::args::Args;
pub use self::read::read;
pub use self::readings::{Chosen, Readings, threads_if_spread};
pub use self::replay::{Replay, SimulatedPool};
pub use self::traffic::{Summary, Trace, seconds};
