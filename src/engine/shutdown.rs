//! Ending a pool, gently or at once.

use std::time::Duration;

use super::events::Watch;
use super::lock::{Locked, lock};
use super::shared::Shared;
use super::threads::join_all;
use crate::ledger::{Event, SLICE};
use crate::settings::KeepTimers;
use crate::stats::DropCause;
use crate::sync::Tick;
use crate::task::{Job, Mark, TaskRef, Work};

pub(crate) fn shutdown(shared: &Shared) {
    let mut pool = lock(shared);
    pool.shut_down();
    cancel_timers(pool);
}

/// Refuses outsiders from now on, and the pool's own tasks once it is idle. Gives the timers that
/// are due after the `grace`.
pub(crate) fn begin_drain(shared: &Shared, grace: Duration) -> Vec<Job> {
    let mut pool = lock(shared);
    pool.drain(KeepTimers::OneShot, shared.clock.after(grace));
    let late = pool.beyond_drain();
    cancel_timers(pool);
    let take = |task: TaskRef| lock(shared).hand_back(&task);
    let late = late.into_iter().filter_map(take);
    late.filter_map(|work| hand_back(shared, work)).collect()
}

/// The end of a pool that is dropped: a drain with no time limit, which keeps no timer.
pub(crate) fn abandon(shared: &Shared) {
    let mut pool = lock(shared);
    pool.drain(KeepTimers::None, Tick::NEVER);
    cancel_timers(pool);
}

/// The retrying tasks that had attempts left, and were ended by a drain or a stop.
pub(crate) fn retries_given_up(shared: &Shared) -> usize {
    lock(shared).retries_given_up()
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
    let mut pool = lock(shared);
    pool.set_keep_timers(keep);
    cancel_timers(pool);
}

/// Cancels the timers that the pool no longer keeps. A series that is running ends when it returns.
fn cancel_timers(pool: Locked<'_>) {
    let (shared, timers) = (pool.shared(), pool.unkept_timers());
    drop(pool);
    for slice in timers.chunks(SLICE) {
        let mut pool = lock(shared);
        let withdraw = |task| pool.withdraw(task, DropCause::Cancelled);
        let cancelled = Vec::from_iter(slice.iter().filter_map(withdraw));
        drop(pool);
        cancelled.into_iter().for_each(|task| task.finish(shared));
    }
}

/// Makes a job of a loose task that the pool will not run. One that cannot be a job ends here.
fn hand_back(shared: &Shared, work: Work) -> Option<Job> {
    let task = work.header();
    if !work.meta().kind.can_be_handed_back() || task.is_some_and(|task| !task.is_untried()) {
        work.stop(shared);
        return None;
    }
    // The pool's own tasks must not wait for it, or the pool could not end.
    if let Some(task) = task {
        task.mark(Mark::HandedBack);
        task.wake_watchers(shared);
    }
    Some(Job::new(work, shared.pool_ref(), DropCause::Stopped))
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
    drop(pool);
    shared.stop.fire(shared);
    // Whoever awaits a task that has just expired need not wait for a callback thread to start.
    let untold = shared.deferred.lock().untold();
    untold.iter().for_each(|task| task.wake_watchers(shared));
    let jobs = (unstarted.into_iter().chain(slice)).filter_map(|work| hand_back(shared, work));
    (jobs.collect(), interrupted)
}

/// Runs once, on whichever thread took the pool to `Tidying`.
pub(super) fn tidy(shared: &Shared) {
    shared.id.visit(|| {
        shared.call_hook(&shared.hooks.terminated);
        shared.observe(|observer| observer.tidying());
    });
    shared.arena.close();
    lock(shared).terminate();
}

pub(crate) fn await_termination(shared: &Shared, timeout: Duration) -> bool {
    let wait = || Watch::new(shared, Event::Terminated).wait(shared.clock.after(timeout));
    let terminated = !shared.waits_for_caller() && wait();
    if terminated {
        join_all(shared);
    }
    terminated
}
