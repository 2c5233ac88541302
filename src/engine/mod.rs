//! The locks and threads around the [ledger](crate::ledger). It decides, and the engine acts.
//!
//! The rest of the crate uses only what is exported here.

mod act;
mod activity;
mod admission;
mod build;
mod callback_threads;
mod clock;
mod control;
mod deferred;
mod effects;
mod events;
mod hooks;
mod joining;
mod launch;
mod locals;
mod lock;
mod observer;
mod options;
mod perform;
mod policy;
mod room;
mod shared;
mod shutdown;
mod submitted;
mod switches;
mod threads;
mod worker;
mod worker_side;

pub(crate) use activity::Located;
pub use activity::RunningTask;
pub(crate) use admission::{Bare, WhenFull, admit, send};
pub(crate) use build::build;
#[cfg(all(test, not(corepool_loom)))]
pub(crate) use clock::has_clock_thread;
pub(crate) use clock::{require_clock, schedule};
#[cfg(feature = "timing")]
pub(crate) use control::oldest_queued;
pub(crate) use control::{
    cancel_group, groups, pause, reconfigure, resume, set_group, settings, state, stats,
};
pub(crate) use events::Watch;
pub(crate) use hooks::{Decorator, Submitted, Within};
pub use hooks::{RefusedTask, TaskInfo};
pub(crate) use launch::prestart;
pub(crate) use locals::{Local, Source};
#[cfg(any(feature = "timing", feature = "tower", feature = "tracing"))]
pub(crate) use observer::{Integration, Observer};
pub(crate) use options::Options;
pub(crate) use policy::Refused;
pub(crate) use room::{Reservation, give_back, reserve};
pub(crate) use shared::Shared;
pub(crate) use shutdown::{
    abandon, await_end, await_termination, begin_drain, give_up, retries_given_up, set_keep_timers,
    shutdown, shutdown_now,
};
#[cfg(feature = "inspect")]
pub(crate) use {
    control::{cancel_running, make_cancellable, set_recording},
    observer::Fate,
};
