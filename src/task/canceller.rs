//! Cancelling a task and seeing whether it is over, which take no right to its result.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};

use super::cell::TaskRef;
use super::error::TaskError;
use super::header::Header;
use super::interrupt::{InterruptGuard, is_in_task, on_interrupt};
use super::meta::Kind;
use super::phase::{Mark, Phase};
use super::report::Report;
use super::scheduler::PoolRef;
use super::unnest::unnest;
use crate::stats::DropCause;

/// Cancels one task from anywhere, while its handle is joined or awaited elsewhere.
///
/// ```
/// use corepool::{TaskError, ThreadPool};
///
/// let pool = ThreadPool::single().build()?;
/// let handle = pool.submit(|| corepool::sleep(std::time::Duration::MAX))?;
/// let canceller = handle.canceller();
/// std::thread::spawn(move || canceller.cancel());
/// assert!(matches!(handle.join(), Err(TaskError::Interrupted)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Canceller {
    pub(crate) task: TaskRef,
    pub(crate) pool: PoolRef,
}

impl Canceller {
    /// As [`TaskHandle::cancel`](crate::TaskHandle::cancel). It also cancels a job that is in a
    /// [`ShutdownReport`](crate::ShutdownReport), whose handle has had its answer.
    pub fn cancel(&self) -> bool {
        cancel(&self.task, &self.pool)
    }
}

/// Cancels a task if the calling task is interrupted while the guard lives. `None` outside a task.
pub(crate) fn cancel_on_interrupt(task: Canceller) -> Option<InterruptGuard> {
    is_in_task().then(|| on_interrupt(move || _ = task.cancel()))
}

// It sees its task only through atomic changes of phase, which no panic leaves half made.
impl UnwindSafe for Canceller {}
impl RefUnwindSafe for Canceller {}

impl fmt::Debug for Canceller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Canceller").finish_non_exhaustive()
    }
}

/// Why the calling thread must not wait for a task that has not settled.
#[inline]
pub(super) fn is_hopeless(task: &Header, pool: &PoolRef) -> Option<TaskError> {
    let state = task.state();
    let is_handed_back = state.has(Mark::HandedBack) && state.phase() == Phase::Loose;
    if state.has(Mark::Deadlocked) {
        Some(TaskError::WouldDeadlock)
    } else if state.has(Mark::LeftUndone)
        || is_handed_back && pool.is_own_task()
        || pool.is_forked()
    {
        Some(TaskError::Stopped)
    } else {
        None
    }
}

#[inline]
pub(super) fn is_over(task: &Header, pool: &PoolRef) -> bool {
    task.phase().is_settled() || is_hopeless(task, pool).is_some()
}

pub(super) fn cancel(task: &TaskRef, pool: &PoolRef) -> bool {
    // A series can go back from running to waiting between the two attempts.
    while !task.phase().is_settled() && !pool.is_forked() {
        if cancel_unstarted(task, pool) {
            return true;
        }
        if let Some(notice) = task.interrupt(Phase::Interrupted) {
            in_chain(task.kind(), notice, pool, |notice, report| {
                notice.deliver(report)
            });
            return true;
        }
    }
    false
}

pub(super) fn cancel_unstarted(task: &TaskRef, link: &PoolRef) -> bool {
    let pool = link.get();
    while !link.is_forked() {
        let cancelled = match (task.phase(), &pool) {
            (phase, _) if phase >= Phase::Running => break,
            (phase, Some(pool)) if phase != Phase::Loose => pool.withdraw(task),
            (phase, _) => task.abort(phase, DropCause::Cancelled, link),
        };
        if let Some(cancelled) = cancelled {
            in_chain(task.kind(), cancelled, link, |task, report| {
                task.finish(report)
            });
            return true;
        }
    }
    false
}

/// For a step that runs user code, which may cancel or drop another task in turn.
#[inline]
pub(super) fn in_chain<T: 'static>(kind: Kind, value: T, pool: &PoolRef, step: fn(T, &dyn Report)) {
    if kind == Kind::Scoped {
        // Its scope may end before a step that is put off has run.
        return step(value, pool);
    }
    let later = |value| -> Box<dyn FnOnce()> {
        let pool = pool.clone();
        Box::new(move || step(value, &pool))
    };
    unnest(value, |value| step(value, pool), later);
}
