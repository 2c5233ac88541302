//! Running one task: its deadline, its time limit, its hooks and its timing.

use std::collections::VecDeque;

use super::activity::Monitor;
use super::hooks::TaskInfo;
use super::lock::{Locked, lock};
use super::observer::Fate;
use super::shared::Shared;
use super::submitted;
use crate::ledger::{Halt, Run, Starter, budget_end, deadline_of, must_watch_run};
use crate::queue::Taken;
use crate::stats::DropCause;
use crate::sync::{Tick, stack};
use crate::task::{
    Called, Claimed, Finished, Header, Kind, Mark, Notice, Panic, Ready, Report, Stamp, contain,
    dispose,
};

/// What is left to do after [`perform`].
pub(super) enum Outcome {
    Ran,
    Result(Finished),
    Again(Claimed, Tick),
    Expired(Ready),
}

/// `None` if the ledger is sure to need no word of the task's end.
#[inline]
fn run_of(taken: &Taken, starter: Starter, is_watched: bool) -> Option<Run> {
    let meta = taken.task.meta();
    let may_return = matches!(meta.kind, Kind::Series | Kind::Retrying);
    let is_known = meta.key.is_some() || taken.started.is_some() || may_return;
    let is_known = is_known || is_watched || meta.has_budget();
    (is_known || starter.is_caller()).then(|| Run {
        task: taken.task.cell().cloned(),
        started: taken.started,
        starter,
    })
}

/// Sets the timers of a task that is about to run. Gives its start, if it has any timer now.
#[inline(never)]
fn watch_run(shared: &Shared, taken: &mut Taken, starter: Starter, is_late: bool) -> Option<Tick> {
    let meta = taken.task.meta();
    let limit = (meta
        .max_run_time
        .into_iter()
        .chain(shared.switches.max_run_time()))
    .min();
    let slow = shared.hooks.slow_task.as_ref().map(|(limit, _)| *limit);
    let slow = slow.filter(|_| starter.is_worker());
    let budget_end = budget_end(meta, taken.stamp);
    let is_watched = limit.is_some() || slow.is_some() || meta.has_budget();

    let task = taken.task.give_cell(&shared.arena, taken.stamp);
    if !is_watched && !task.has_slot() && !task.state().has(Mark::Followed) {
        return None;
    }
    let now = shared.clock.now();
    let after = |time: Option<_>| time.map_or(Tick::NEVER, |time| now.plus(time));
    let (time_out, slow) = if is_late {
        (Tick::NEVER, Tick::NEVER)
    } else {
        (after(limit).min(budget_end), after(slow))
    };
    let mut pool = lock(shared);
    pool.watch_run(task, now, time_out, slow);
    pool.end_flow();
    if time_out != Tick::NEVER {
        task.set_time_limit(time_out);
    }
    is_watched.then_some(now)
}

#[inline]
fn is_timed(shared: &Shared, stamp: Stamp) -> bool {
    stamp.is_sampled() || shared.switches.is_recording()
}

/// Whether a bare closure's stamp calls for [`perform`].
#[inline]
pub(super) fn is_timed_or_late(shared: &Shared, stamp: Stamp) -> bool {
    let deadline = deadline_of(None, Some(stamp), shared.switches.max_queue_wait());
    is_timed(shared, stamp) || shared.clock.has_reached(deadline)
}

/// Runs a task. If this gives a [`Run`], the caller must [`finish`] it.
#[inline]
pub(super) fn perform(
    shared: &Shared,
    mut taken: Taken,
    starter: Starter,
    monitor: Option<&Monitor>,
) -> (Outcome, Option<Run>) {
    let header = taken.task.header();
    let deadline = deadline_of(header, taken.stamp, shared.switches.max_queue_wait());
    let now = (deadline != Tick::NEVER).then(|| shared.clock.now());
    let is_late = now.is_some_and(|now| now >= deadline);
    if let Some(task) = header.filter(|task| !is_late && task.state().has(Mark::Overran)) {
        task.clear_overrun();
    }
    let has_timers = |task: &Header| must_watch_run(task, taken.stamp, now.filter(|_| !is_late));
    let is_watched = shared.switches.watches_runs() || header.is_some_and(has_timers);
    let watched_since = is_watched.then(|| watch_run(shared, &mut taken, starter, is_late));
    let watched_since = watched_since.flatten();
    let run = run_of(&taken, starter, watched_since.is_some());
    if is_late {
        return (Outcome::Expired(taken.task), run);
    }
    let Taken { task, stamp, .. } = taken;
    if let Some(task) = task.header() {
        task.set_runner(Some(starter.runner()));
    }
    let is_observed = monitor.is_some()
        || shared.hooks.watch_tasks()
        || stamp.is_some_and(|stamp| is_timed(shared, stamp))
        || starter.is_caller();
    let outcome = if is_observed {
        call_observed(shared, task, stamp, starter, monitor, watched_since)
    } else {
        call(shared, task, &mut |_| {})
    };
    (outcome, run)
}

#[inline]
fn call(shared: &Shared, task: Ready, after: &mut dyn FnMut(Option<&Panic>)) -> Outcome {
    match task {
        Ready::Inline(work) => {
            let panic = Panic::catch(|| work.call_apart()).err();
            if let Some(panic) = &panic {
                shared.panicked(panic);
            }
            after(panic.as_ref());
            if let Some(panic) = panic {
                dispose(shared, panic);
            }
            Outcome::Ran
        }
        Ready::Cell(task) => match task.call(shared, after) {
            Called::Done(result) => Outcome::Result(result),
            Called::Again(task, due) => Outcome::Again(task, due),
        },
    }
}

/// The hooks and the timing are for workers, and not for a task that its caller runs.
#[inline(never)]
fn call_observed(
    shared: &Shared,
    task: Ready,
    stamp: Option<Stamp>,
    starter: Starter,
    monitor: Option<&Monitor>,
    started: Option<Tick>,
) -> Outcome {
    let is_worker = !starter.is_caller();
    let (label, hooks) = (task.meta().label.as_ref(), &shared.hooks);
    let is_sampled = is_worker && stamp.is_some_and(Stamp::is_sampled);
    let is_recorded = shared.switches.is_recording() && stamp.is_some();
    let is_dated = is_sampled || is_recorded || monitor.is_some() && label.is_some();
    let started = started.or_else(|| is_dated.then(|| shared.clock.now()));
    let monitor = monitor.filter(|_| task.cell().is_some() || started.is_some());
    if let Some(monitor) = monitor {
        monitor.describe(task.cell().cloned(), started);
    }
    let has_hooks = is_worker && hooks.watch_tasks();
    let info = TaskInfo::new(label.filter(|_| has_hooks || is_recorded));
    if let Some(hook) = hooks.before_task.as_ref().filter(|_| has_hooks) {
        contain(shared, || hook(&info));
    }
    if !is_worker {
        shared.counters().caller_ran.bump();
    }
    let outcome = call(shared, task, &mut |panic| {
        if let Some((stamp, started)) = stamp.zip(started).filter(|_| is_sampled || is_recorded) {
            let (wait, run) = (
                started.since(stamp.arrived()),
                shared.clock.now().since(started),
            );
            if is_sampled {
                shared.observe(|observer| observer.task_timed(wait, run));
            }
            shared.record(info.label.as_ref(), Some(stamp), Fate::Ran(run));
        }
        if let Some(hook) = hooks.after_task.as_ref().filter(|_| has_hooks) {
            contain(shared, || hook(&info, panic));
        }
    });
    if let Some(monitor) = monitor {
        monitor.describe(None, None);
    }
    outcome
}

/// Drops a result that nobody wants. That is user code, so it comes before the lock.
#[inline]
pub(super) fn drop_if_unwanted(shared: &Shared, outcome: Outcome) -> Outcome {
    match outcome {
        Outcome::Result(result) if !result.is_wanted() => {
            result.publish(shared);
            Outcome::Ran
        }
        outcome => outcome,
    }
}

/// Ends a run. Its result shows in the same hold of the lock that frees its room and its key.
pub(super) fn finish(pool: &mut Locked<'_>, run: &Run, outcome: Outcome) -> Option<Notice> {
    let shared = pool.shared();
    let count = || {
        if !run.starter.is_caller() {
            shared.counters().completed.bump();
        }
    };
    let result = match outcome {
        Outcome::Ran => None,
        Outcome::Result(result) => Some(result),
        Outcome::Again(task, due) => match (task.kind(), pool.suspend(run, task, due)) {
            (kind, Ok(())) => {
                // A series counts each run, and a retrying task is one task.
                (kind == Kind::Series).then(count);
                return None;
            }
            (_, Err(Halt::Interrupted(result))) => Some(result),
            (_, Err(Halt::NoMoreAttempts(task))) => Some(pool.unlocked(|| task.conclude(shared))),
        },
        Outcome::Expired(Ready::Cell(mut series)) if series.outlives_expiry(shared.clock.now()) => {
            let due = pool.skip_run(&mut series, shared.clock.now());
            // A cancel that finds the series claimed for this moment interrupts it. No run is counted.
            if let Err(Halt::Interrupted(result)) = pool.suspend(run, series, due) {
                pool.unlocked(|| result.publish(shared));
                pool.end_run(run);
            }
            return None;
        }
        Outcome::Expired(Ready::Cell(retry)) if !retry.is_untried() => {
            Some(pool.unlocked(|| retry.conclude(shared)))
        }
        Outcome::Expired(task) => {
            pool.unlocked(|| {
                task.discard_then(DropCause::Expired, shared, || lock(shared).end_run(run))
            });
            return None;
        }
    };
    let published = result.map(Finished::try_publish).transpose();
    let notice = published.unwrap_or_else(|unwanted| {
        pool.unlocked(|| unwanted.publish(shared));
        None
    });
    count();
    pool.end_run(run);
    notice
}

/// Runs a task from within another, or on the thread that submitted it.
#[inline(never)]
pub(super) fn perform_nested(shared: &Shared, task: Taken, starter: Starter) {
    let level = stack::Level::enter();
    let outer_submitted = submitted::replace(VecDeque::new());
    let (outcome, run) = perform(shared, task, starter, None);
    submitted::replace(outer_submitted);
    drop(level);
    end_nested(shared, outcome, run);
}

/// Apart from `perform_nested`, whose frame stays on the stack for each level.
#[inline(never)]
fn end_nested(shared: &Shared, outcome: Outcome, run: Option<Run>) {
    match (outcome, run) {
        (outcome, Some(run)) => {
            let outcome = drop_if_unwanted(shared, outcome);
            let notice = finish(&mut lock(shared), &run, outcome);
            notice.into_iter().for_each(|notice| notice.deliver(shared));
        }
        (Outcome::Expired(task), None) => task.discard(DropCause::Expired, shared),
        (Outcome::Result(result), None) => {
            shared.counters().completed.bump();
            result.publish(shared);
        }
        (Outcome::Ran | Outcome::Again(..), None) => unreachable!("such a task has a `Run`"),
    }
}
