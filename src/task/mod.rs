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
mod meta;
mod panic;
mod phase;
mod report;
mod role;
mod running;
mod scheduler;
mod stamp;
mod unnest;
mod watchers;
mod work;
mod wrappers;

pub(crate) use arena::{Arena, Pooled};
pub use canceller::Canceller;
pub(crate) use cell::{
    Aborted, Body, Borrower, Called, Claimed, Finished, Notice, Setup, Step, TaskRef,
};
pub use decorator::TaskRun;
#[cfg(feature = "tracing")]
pub(crate) use decorator::Wrap;
pub use error::TaskError;
pub use handle::TaskHandle;
pub(crate) use header::{Abandon, Extras, Header, Note, Ticket, WorkerId};
pub(crate) use inline::{Call, InlineFn};
pub(crate) use interrupt::StopSignal;
pub use interrupt::{
    InterruptGuard, Interrupted, is_interrupted, on_interrupt, on_interrupt_blocking, sleep,
};
pub use job::Job;
pub(crate) use meta::{Kind, Meta};
pub use panic::Panic;
pub(crate) use phase::{Mark, Phase};
pub(crate) use report::{FailedRun, Report, Uncounted, contain, dispose};
pub(crate) use role::{PoolId, Role, is_any_worker};
pub(crate) use running::is_within;
pub(crate) use scheduler::{Help, PoolRef, Scheduler};
pub(crate) use stamp::Stamp;
pub(crate) use work::{Ready, Work};
pub(crate) use wrappers::{Decorate, Wrapper, Wrappers};
