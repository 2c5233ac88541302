//! The one way in which the integrations hear of what happens in a pool.

use std::any::Any;
use std::borrow::Cow;
use std::io;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::activity::RunningTask;
use crate::controller::Reason;
use crate::settings::Settings;
use crate::task::{FailedRun, Meta, Panic};

/// Called with no lock held. A panic is contained and counted.
pub(crate) trait Observer: Any + Send + Sync {
    /// Before anyone else has the pool.
    fn built(&self) {}
    /// On the worker's thread, before its first task.
    fn worker_started(&self) {}
    /// After the terminated hook, and before the state is `Terminated`.
    fn tidying(&self) {}
    fn reconfigured(&self, _pool: &str, _before: &Settings, _after: &Settings) {}
    fn thread_refused(&self, _pool: &str, _error: &io::Error) {}
    fn panicked(&self, _pool: &str, _panic: &Panic) {}
    fn run_failed(&self, _pool: &str, _series: &Meta, _cause: FailedRun) {}
    fn slow_task(&self, _pool: &str, _task: &RunningTask) {}
    fn limit_moved(&self, _pool: &str, _from: usize, _to: usize, _reason: Reason) {}
    /// For each task in the timing sample, before its result shows.
    fn task_timed(&self, _wait: Duration, _run: Duration) {}
    /// For every task while the pool is being recorded. It must not block.
    fn task_ended(&self, _arrived: Instant, _label: Option<&Cow<'static, str>>, _fate: Fate) {}
}

/// What became of a task.
#[cfg_attr(
    not(feature = "inspect"),
    allow(dead_code, reason = "only that feature records")
)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    Ran(Duration),
    Refused,
    Dropped,
}

/// Names an [`Observer`], so that asking for it twice gives one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[allow(dead_code, reason = "each is made by one cargo feature")]
pub(crate) enum Integration {
    Timing,
    Metrics,
    Tower,
    Tracing,
    Inspect,
}

/// A place for each [`Integration`]. One can be filled while the pool runs, and none is emptied, so
/// reading them takes no lock.
pub(super) type Observers = [OnceLock<Box<dyn Observer>>; Integration::Inspect as usize + 1];
