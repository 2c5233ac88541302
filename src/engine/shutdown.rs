//! Ending a pool, gently or at once.

use std::time::Duration;

use super::events::Watch;
use super::lock::lock;
use super::shared::Shared;
use super::threads::join_all;
use crate::ledger::{Event, SLICE};
use crate::settings::KeepTimers;
use crate::stats::DropCause;
use crate::sync::Tick;
use crate::task::{Job, Mark, TaskRef, Work};

pub(crate) fn shutdown(shared: &Shared) {
    let series = lock(shared).shut_down();
    cancel(shared, series);
}

/// Refuses outsiders from now on, and the pool's own tasks once it is idle.
pub(crate) fn begin_drain(shared: &Shared) {
    let series = lock(shared).drain();
    cancel(shared, series);
}

/// The shutdown of a pool that is dropped: it keeps no timer, and ends the retries.
pub(crate) fn abandon(shared: &Shared) {
    let mut pool = lock(shared);
    pool.end_retries();
    let series = pool
        .set_keep_timers(KeepTimers::None)
        .chain(pool.shut_down());
    drop(pool);
    cancel(shared, series);
}

/// From now on the pool's drop does not wait.
pub(crate) fn give_up(shared: &Shared) {
    lock(shared).give_up();
}

/// The wait of the pool's drop.
pub(crate) fn await_end(shared: &Shared) {
    if !shared.waits_for_caller() {
        Watch::new(shared, Event::TerminatedOrGivenUp).wait(Tick::NEVER);
        await_termination(shared, Duration::ZERO);
    }
}

pub(crate) fn set_keep_timers(shared: &Shared, keep: KeepTimers) {
    let series = lock(shared).set_keep_timers(keep);
    cancel(shared, series);
}

/// A series that is running ends when it comes back.
fn cancel(shared: &Shared, series: impl Iterator<Item = TaskRef>) {
    for task in series {
        let cancelled = lock(shared).withdraw(&task, DropCause::Cancelled);
        cancelled.into_iter().for_each(|task| task.finish(shared));
    }
}

/// Gives the tasks that have not started, and the number of those that have.
pub(crate) fn shutdown_now(shared: &Shared) -> (Vec<Job>, usize) {
    if shared.is_forked() {
        return Default::default();
    }
    // Allocated now, since that can take milliseconds after many frees.
    let (mut unstarted, mut slice) = (Vec::new(), Vec::with_capacity(SLICE));
    let mut pool = lock(shared);
    let interrupted = pool.stop();
    // Only now, or a task that this ends would let its worker take another.
    shared.stop.raise();
    while pool.collect(&mut slice) {
        pool.unlocked(|| {
            unstarted.append(&mut slice);
            shared.contention.give_way();
        });
    }
    let series = pool.take_series();
    drop(pool);
    shared.stop.fire(shared);
    drop(series);
    // Whoever awaits a task that has just expired need not wait for a helper to start.
    let untold = shared.errands.lock().untold();
    untold.iter().for_each(|task| task.nudge(shared));
    let hand_back = |work: Work| {
        let task = work.header();
        if !work.meta().kind.can_be_handed_back()
            || task.is_some_and(|task| task.state().has(Mark::Attempted))
        {
            work.stop(shared);
            return None;
        }
        // The pool's own tasks must not wait for it, or the pool could not end.
        if let Some(task) = task {
            task.mark(Mark::HandedBack);
            task.nudge(shared);
        }
        Some(Job::new(work, shared.pool_ref(), DropCause::Stopped))
    };
    let jobs = unstarted.into_iter().chain(slice).filter_map(hand_back);
    (jobs.collect(), interrupted)
}

/// Runs once, on whichever thread took the pool to `Tidying`.
pub(super) fn tidy(shared: &Shared) {
    shared.id.visit(|| {
        shared.call_hook(&shared.hooks.terminated);
        shared.observe(|observer| observer.tidying());
    });
    shared.arena.close();
    let mut pool = lock(shared);
    pool.terminate();
    let series = pool.take_series();
    drop((pool, series));
}

pub(crate) fn await_termination(shared: &Shared, timeout: Duration) -> bool {
    let wait = || Watch::new(shared, Event::Terminated).wait(shared.clock.after(timeout));
    let terminated = !shared.waits_for_caller() && wait();
    if terminated {
        join_all(shared);
    }
    terminated
}
