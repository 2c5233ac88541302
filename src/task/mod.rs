//! One task: how it is stored, run, watched and interrupted. Nothing here knows of queues or
//! workers; a task reaches its pool through [`Scheduler`].

mod arena;
mod callback;
mod canceller;
mod cell;
mod completion;
mod counted;
mod decorator;
mod error;
mod handle;
mod header;
mod inline;
mod interrupt;
mod job;
mod join;
mod meta;
mod panic;
mod phase;
mod report;
mod role;
mod running;
mod scheduler;
mod stamp;
mod unnest;
mod wait;
mod watchers;
mod work;
mod wrappers;

pub(crate) use arena::{Arena, Pooled};
pub use canceller::Canceller;
pub(crate) use canceller::cancel_on_interrupt;
pub(crate) use cell::{
    Aborted, Body, Borrower, Called, Claimed, Finished, Notice, Setup, Step, TaskRef,
};
pub use decorator::TaskRun;
#[cfg(feature = "tracing")]
pub(crate) use decorator::Wrap;
pub use error::TaskError;
pub use handle::TaskHandle;
pub(crate) use header::{Abandon, Extras, Header, Note, Overrun, Runner, Ticket, WorkerId};
pub(crate) use inline::{Call, InlineFn};
pub use interrupt::{
    InterruptGuard, Interrupted, is_interrupted, on_interrupt, on_interrupt_blocking, sleep,
    time_left,
};
pub(crate) use interrupt::{StopSignal, has_overrun, note_last_attempt};
pub use job::Job;
pub(crate) use meta::{Kind, Meta};
pub use panic::Panic;
pub(crate) use phase::{Mark, Phase};
pub(crate) use report::{FailedRun, Report, Uncounted, contain, dispose};
pub(crate) use role::{PoolId, Role, is_in_any_pool};
pub(crate) use scheduler::{
    Awaited, Interrupts, LeftOut, OtherEnd, PoolRef, Scheduler, Slept, Until, Way,
};
pub(crate) use stamp::Stamp;
pub(crate) use unnest::unnest;
pub(crate) use wait::{Goal, wait};
pub(crate) use work::{Ready, Work};
pub(crate) use wrappers::{Decorate, Wrapper, Wrappers};
