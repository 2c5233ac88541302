//! What the ways to end a pool return.

use std::fmt;
use std::future::{Future, poll_fn};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use crate::engine::{self, RunningTask, Shared, Watch};
use crate::ledger::Event;
use crate::sync::{Mutex, thread};
use crate::task::Job;

/// How long interrupted tasks get to end, once a grace period is over.
const AFTER_INTERRUPT: Duration = Duration::from_secs(1);
const AFTER_DRAIN: Duration = Duration::from_millis(250);

/// What a [drain](crate::ThreadPool::drain_blocking) or a
/// [graceful shutdown](crate::ThreadPool::shutdown_gracefully) left undone.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct ShutdownReport {
    /// Whether the pool terminated and its threads were joined.
    pub terminated: bool,
    /// The tasks that had not started when the grace period ended, in run order, and then the timers
    /// that were due after it. Their handles give [`Stopped`](crate::TaskError::Stopped) at once, and
    /// you can still run or save the jobs.
    pub unstarted: Vec<Job>,
    /// How many retrying tasks had attempts left, and ended with their last error.
    pub retries_given_up: usize,
    /// How many tasks were running then, and were interrupted.
    pub interrupted: usize,
    /// How many of those had still not ended when the call returned.
    pub stuck: usize,
    /// Which they were, if the pool times its tasks or reports slow ones.
    pub stuck_tasks: Vec<RunningTask>,
    /// Whether the stop dropped tasks that cannot be handed back, such as a scope's.
    has_dropped_tasks: bool,
}

impl ShutdownReport {
    /// Whether the pool has ended with all its work done: nothing was handed back, given up, dropped
    /// or interrupted.
    pub fn is_complete(&self) -> bool {
        self.terminated
            && self.unstarted.is_empty()
            && self.retries_given_up + self.interrupted == 0
            && !self.has_dropped_tasks
    }
}

pub(super) fn shutdown_gracefully(shared: &Shared, grace: Duration) -> ShutdownReport {
    engine::shutdown(shared);
    if shared.waits_for_caller() {
        return ShutdownReport::default();
    }
    stop_after(shared, grace, AFTER_INTERRUPT, Vec::new())
}

/// Gives the timers that the drain does not wait for.
fn begin_drain(shared: &Shared, grace: Duration) -> Vec<Job> {
    let late = engine::begin_drain(shared, grace);
    late.iter().for_each(Job::leave_undone);
    late
}

/// For a pool that is shut down.
fn stop_after(
    shared: &Shared,
    grace: Duration,
    after_interrupt: Duration,
    late_timers: Vec<Job>,
) -> ShutdownReport {
    let mut report = ShutdownReport::default();
    report.terminated = engine::await_termination(shared, grace) || {
        let stopped = || engine::stats(shared).dropped_by.stopped;
        let stopped_before = stopped();
        (report.unstarted, report.interrupted) = engine::shutdown_now(shared);
        report.has_dropped_tasks = stopped() > stopped_before;
        report.unstarted.iter().for_each(Job::leave_undone);
        engine::await_termination(shared, after_interrupt)
    };
    report.unstarted.extend(late_timers);
    report.retries_given_up = engine::retries_given_up(shared);
    if !report.terminated {
        report.stuck = engine::stats(shared).active;
        report.stuck_tasks = shared
            .activities()
            .map(|all| all.running(shared.clock()))
            .unwrap_or_default();
        engine::give_up(shared);
    }
    report
}

pub(super) fn drain_blocking(shared: &Arc<Shared>, grace: Duration) -> ShutdownReport {
    if shared.waits_for_caller() || shared.is_own_task() {
        drop(drain(shared, grace));
        return ShutdownReport::default();
    }
    stop_after(shared, grace, AFTER_DRAIN, begin_drain(shared, grace))
}

/// The waiting is done by a thread of its own, since no runtime is known to keep the time.
pub(super) fn drain(
    shared: &Arc<Shared>,
    grace: Duration,
) -> impl Future<Output = ShutdownReport> + Send + Unpin + use<> {
    let late_timers = begin_drain(shared, grace);
    let (pool, can_wait) = (
        Arc::clone(shared),
        !shared.waits_for_caller() && !shared.is_own_task(),
    );
    let (task, mut report) = Job::apart(
        move || stop_after(&pool, grace, AFTER_DRAIN, late_timers),
        shared.pool_ref(),
    );
    let task = Arc::new(Mutex::new(Some(task)));
    let run = move || _ = { task.lock().take() }.map(Job::run);
    let builder = thread::Builder::new().name(format!("{}-drain", shared.name()));
    if builder.spawn(run.clone()).is_err() {
        // With no thread to be had, blocking is better than a drain that never ends.
        can_wait.then(&run);
    }
    poll_fn(move |cx| {
        if !can_wait {
            return Poll::Ready(ShutdownReport::default());
        }
        (Pin::new(&mut report).poll(cx)).map(Result::unwrap_or_default)
    })
}

/// The future of [`ThreadPool::terminated`](crate::ThreadPool::terminated).
#[must_use = "futures do nothing unless they are awaited"]
pub struct Terminated(Watch);

impl Terminated {
    pub(super) fn new(shared: &Shared) -> Self {
        Self(Watch::new(shared, Event::Terminated))
    }
}

impl Future for Terminated {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.0.poll(cx)
    }
}

impl fmt::Debug for Terminated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Terminated").finish_non_exhaustive()
    }
}
