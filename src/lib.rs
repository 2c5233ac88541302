//! A thread pool for blocking work, with the model of Java's `ThreadPoolExecutor`.
//!
//! ```
//! use corepool::{Policy, Queue, ThreadPool};
//!
//! let pool = ThreadPool::builder()
//!     .name("db")
//!     .core_threads(4)
//!     .max_threads(16)
//!     .queue(Queue::Bounded(1000))
//!     .when_full(Policy::Block)
//!     .build()?;
//! assert_eq!(pool.submit(|| 6 * 7)?.join()?, 42);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Here a task goes to a new core thread, else to the queue, else to a new thread up to max. If
//! there is none of those, the [`Policy`] decides. Every task is returned in an error, or run once,
//! or dropped with its handle settled and the drop counted.
//!
//! | To | Use |
//! |---|---|
//! | build a pool | [`ThreadPool::builder`], [`Settings`] |
//! | submit | [`Executor::execute`], [`Executor::submit`], [`Executor::task`] |
//! | call it from async code | [`Executor::try_run`], [`Executor::run`], [`Executor::spawn`] |
//! | get results as they come | [`TaskHandle::on_complete`], [`Executor::stream`] |
//! | wait for room | [`Executor::reserve`], [`Permit`] |
//! | run many tasks | [`Executor::map`], [`Executor::invoke_all`], [`TaskSet`] |
//! | borrow from the stack | [`Executor::scope`] |
//! | run later, or repeatedly | [`Executor::schedule`], [`Executor::schedule_repeating`] |
//! | keep tasks in order, or share a pool fairly | [`TaskBuilder::key`], [`TaskBuilder::group`] |
//! | give a group its own share or rate | [`Executor::set_group`], [`GroupLimits`] |
//! | limit a task's time | [`TaskBuilder::timeout`], [`time_left`] |
//! | try again after a failure | [`TaskBuilder::submit_retrying`] |
//! | keep a connection for each worker | [`WorkerLocal`] |
//! | end a task early | [`TaskHandle::cancel`], [`Executor::cancel_group`], [`is_interrupted`], [`on_interrupt`] |
//! | see and change a pool | [`Executor::stats`], [`ThreadPool::reconfigure`] |
//! | end it | [`ThreadPool::drain`], [`ThreadPool::drain_blocking`], or drop it |
//!
//! Cloning a [`ThreadPool`] gives an [`Executor`], which can submit but does not own the pool. The
//! [`manual`] has a page on each subject.
//!
//! # Cargo features
//!
//! None is on by default.
//!
//! | Feature | Adds |
//! |---|---|
//! | `serde` | Reading and writing [`Settings`] in any serde format |
//! | `timing` | `Builder::timing`: histograms of wait and run time, and the tasks now running |
//! | `metrics` | `Builder::metrics`: Micrometer's executor metrics through the `metrics` facade |
//! | `tracing` | `Builder::tracing`: the submitter's span in each task, and logs |
//! | `inspect` | `Inspector`: a Unix socket through which `corepool top` sees and changes live pools |
//! | `tower` | `Executor::service`: a `Service` whose readiness is room in the pool |
//! | `stream` | A [`TaskStream`] is a `Stream`, and `TaskSet::into_stream` gives one |
//! | `tokio` | `Builder::tokio`: a tokio runtime's context on the workers |

#![warn(missing_docs)]
#![cfg_attr(docsrs, feature(doc_cfg))]

mod api;
mod batch;
mod controller;
mod engine;
mod group_limits;
#[cfg(feature = "timing")]
mod histogram;
mod integrations;
mod key;
mod ledger;
#[cfg(any(doc, doctest))]
pub mod manual;
#[cfg(all(test, corepool_loom))]
mod models;
mod queue;
mod reason;
mod schedule;
mod scope;
mod settings;
mod state;
mod stats;
#[cfg(all(test, not(corepool_loom)))]
#[path = "../tests/support/mod.rs"]
mod support;
mod sync;
mod task;

pub use api::{
    Builder, Executor, Permit, Rejected, Reserve, Run, RunError, ShutdownReport, TaskBuilder,
    Terminated, ThreadPool, WorkerLocal,
};
pub use batch::{BatchError, Map, StreamSender, TaskSet, TaskStream, TryMap};
pub use engine::{RefusedTask, RunningTask, TaskInfo};
pub use group_limits::GroupLimits;
#[cfg(feature = "timing")]
pub use histogram::Histogram;
#[cfg(feature = "inspect")]
#[doc(hidden)]
pub use integrations::inspect::messages as __inspect;
#[cfg(feature = "inspect")]
pub use integrations::inspect::{Inspector, InspectorBuilder};
// For the command, whose flags spell a duration as a settings file does.
#[cfg(feature = "serde")]
#[doc(hidden)]
pub use integrations::serde::duration::{DurationError, parse as parse_duration};
#[cfg(feature = "timing")]
pub use integrations::timing::{Sampling, Timing};
#[cfg(feature = "tower")]
pub use integrations::tower::BlockingService;
pub use key::Key;
pub use reason::RejectReason;
pub use schedule::{MissedTickBehavior, OnPanic, Repeat, ZeroPeriod};
pub use scope::{Scope, ScopedHandle};
pub use settings::{Growth, KeepTimers, OnDrop, Policy, Queue, Settings, SettingsError, Warning};
pub use state::State;
pub use stats::{DroppedBy, GroupStats, RejectedBy, Stats};
pub use task::{
    Canceller, InterruptGuard, Interrupted, Job, Panic, TaskError, TaskHandle, TaskRun,
    is_interrupted, on_interrupt, on_interrupt_blocking, sleep, time_left,
};
