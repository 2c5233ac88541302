//! Storage for tasks that wait. Nothing here sleeps, wakes or runs user code.
//!
//! The queue has two halves, so that submitters and workers seldom meet at a lock. Submitters push
//! to the [`Back`]. Workers pop from the [`Front`], and refill it from the back when it is empty.
//! While the back is empty, a few tasks with cells can take a shorter way, through the [`Ring`]. Tasks
//! run in the order of the front, the ring and the back.
//!
//! A task that is cancelled, or taken out of turn, leaves a dead entry. Pops skip those, and while
//! they are many beside the live ones, each new one pays for a step of compaction. No call here looks at
//! more than a few thousand entries, however long the queue is.

mod chunks;
mod entry;
mod fifo;
mod halves;
mod priority;
mod ring;
mod scan;

pub(crate) use entry::{Entry, Taken, Vacancy};
pub(crate) use halves::{Back, Front, Whole, halves};
pub(crate) use ring::Ring;
pub(crate) use scan::{Found, MOST_PASSED};
