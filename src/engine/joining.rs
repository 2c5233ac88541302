//! What a handle asks of its pool: to cancel its task, to run it out of turn, or to wait for it.

use std::slice;
use std::sync::Arc;

use super::clock::note_clock;
use super::lock::{Locked, lock};
use super::perform::perform_nested;
use super::shared::Shared;
use super::submitted;
use crate::ledger::{Handed, Help, Join, Starter};
use crate::queue::Taken;
use crate::stats::DropCause;
use crate::sync::{Clock, Sleeper, Tick, stack};
use crate::task::{
    Aborted, Awaited, Canceller, InterruptGuard, Interrupts, OtherEnd, Phase, Scheduler, Slept,
    TaskRef, Way, cancel_on_interrupt,
};

impl Scheduler for Shared {
    fn withdraw(&self, task: &TaskRef) -> Option<Aborted> {
        let mut pool = lock(self);
        let cancelled = pool.withdraw(task, DropCause::Cancelled);
        pool.end_flow();
        cancelled
    }

    fn help(&self, awaited: &Awaited, interrupts: Interrupts) -> bool {
        let Some(task) = start_now(self, awaited) else {
            return false;
        };
        run(self, task, &awaited.tasks, interrupts);
        true
    }

    fn block(
        &self,
        awaited: Awaited,
        interrupts: Interrupts,
        sleeper: &Sleeper,
        until: Tick,
    ) -> Slept {
        let tasks = awaited.tasks.clone();
        match sleep(self, awaited, sleeper, until) {
            Some(Handed::Task(task)) => run(self, task, &tasks, interrupts),
            Some(Handed::CallForNames) => return Slept::NamedTooFew,
            None => {}
        }
        Slept::Over
    }

    fn retry_clock(&self) {
        note_clock(&lock(self));
    }
}

fn willingness(shared: &Shared, awaited: &Awaited) -> Help {
    if awaited.way == Way::Stream || awaited.way == Way::Join && !shared.run_on_join {
        Help::Never
    } else if !stack::has_room() {
        Help::NoStack
    } else if awaited.other_end == OtherEnd::TimeOut {
        Help::LastResort
    } else {
        Help::WhenBusy
    }
}

/// On a pool of one thread, starts the first task that the joiner has submitted before the one that
/// it waits for.
fn start_earlier(pool: &mut Locked<'_>, awaited: &Awaited, help: Help) -> Option<Taken> {
    let is_unstarted = |task: &&TaskRef| help <= Help::LastResort && task.phase() < Phase::Running;
    let (task, shared) = (awaited.tasks.iter().find(is_unstarted)?, pool.shared());
    while let Some(earlier) = submitted::first_before(shared, task) {
        match pool.help(
            slice::from_ref(&earlier),
            shared.id.runner(),
            Help::WhenBusy,
        ) {
            Some(started) => return Some(started),
            // It waits for something that the joiner cannot bring about, such as the joiner's own key.
            None => submitted::forget_first(),
        }
    }
    None
}

/// This and `sleep` are apart from their callers, whose frames stay on the stack while a task runs.
#[inline(never)]
fn start_now(shared: &Shared, awaited: &Awaited) -> Option<Taken> {
    let help = Some(willingness(shared, awaited)).filter(|help| *help == Help::WhenBusy)?;
    let mut pool = lock(shared);
    let started = start_earlier(&mut pool, awaited, help)
        .or_else(|| pool.help(&awaited.tasks, shared.id.runner(), help));
    pool.end_flow();
    started
}

/// Gives what the pool has woken this thread with, if anything.
#[inline(never)]
fn sleep(shared: &Shared, awaited: Awaited, sleeper: &Sleeper, until: Tick) -> Option<Handed> {
    let (runner, help) = (shared.id.runner(), willingness(shared, &awaited));
    let mut pool = lock(shared);
    if let Some(earlier) = start_earlier(&mut pool, &awaited, help) {
        return Some(Handed::Task(earlier));
    }
    let join = Join {
        awaited,
        help,
        signal: Arc::clone(sleeper.signal()),
    };
    pool.begin_join(runner, join).or_else(|| {
        pool.unlocked(|| sleeper.sleep(&Clock::System, until));
        pool.end_join(runner)
    })
}

/// Runs a task within the one that waits.
#[inline(always)]
fn run(shared: &Shared, task: Taken, awaited: &[TaskRef], interrupts: Interrupts) {
    let _relay = relay_interrupt(shared, &task, awaited, interrupts);
    perform_nested(shared, task, Starter::Joiner(shared.id.runner()));
}

/// An interrupt that is to end a wait must reach the task that the wait runs, if it is an awaited one.
#[inline(never)]
fn relay_interrupt(
    shared: &Shared,
    task: &Taken,
    awaited: &[TaskRef],
    interrupts: Interrupts,
) -> Option<InterruptGuard> {
    let task = (task.task.cell()).filter(|_| interrupts == Interrupts::EndWait)?;
    let task = awaited.iter().find(|it| it.is(task))?.clone();
    let pool = shared.pool_ref();
    cancel_on_interrupt(Canceller { task, pool })
}
