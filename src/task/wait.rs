//! The one way to block until tasks are over. Joins, timed waits, scopes and batches all use it.
//!
//! A thread that is in one of the pool's own tasks lets the pool know what it waits for. The pool
//! may then have it run that task, and ends the wait if it could never end by itself.

use std::task::Waker;
use std::time::Duration;

use super::interrupt::{is_interrupted, wake_on_interrupt};
use super::scheduler::{Awaited, Interrupts, OtherEnd, PoolRef, Scheduler, Slept};
use crate::sync::{Clock, Sleeper, Tick};

/// How often a thread that waits asks again for a clock thread that the system has refused.
const CLOCK_RETRY: Duration = Duration::from_millis(100);

/// What a thread waits for.
pub(crate) trait Goal {
    /// The pool of the tasks. Of several, it is the one whose task this thread is in.
    fn pool(&self) -> Option<&PoolRef>;

    fn is_reached(&mut self) -> bool;

    /// Spins until the goal is reached, if and while that pays. False if it is not reached.
    fn spin(&mut self) -> bool {
        false
    }

    /// The task that a thread of the pool should try to run before it sleeps, if there is one.
    fn next_to_run(&mut self) -> Option<Awaited>;

    /// Sees that `waker` is woken when the goal may have been reached.
    fn watch(&mut self, waker: &Waker);

    /// The tasks that a thread of the pool sleeps for. The end of any one wakes it.
    fn awaited(&mut self, waker: &Waker) -> Awaited;

    /// Makes the next [`Self::awaited`] complete.
    fn name_more(&mut self) {}

    /// Until when that thread leaves the tasks to others, unless none can go on.
    fn patient_until(&mut self) -> Tick {
        Tick::NEVER
    }
}

/// How a wait has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Waited {
    Reached,
    TimedOut,
    Interrupted,
}

/// Blocks until the goal is reached, the deadline has passed, or an interrupt ends the wait.
#[inline]
pub(crate) fn wait(goal: &mut impl Goal, deadline: Tick, interrupts: Interrupts) -> Waited {
    loop {
        if goal.is_reached() {
            return Waited::Reached;
        } else if interrupts == Interrupts::EndWait && is_interrupted() {
            return Waited::Interrupted;
        } else if Clock::System.has_reached(deadline) {
            return Waited::TimedOut;
        }
        let own = goal.pool().and_then(PoolRef::as_own);
        let untimed = own.as_deref().filter(|_| deadline == Tick::NEVER);
        let help = |pool: &dyn Scheduler| {
            (goal.next_to_run()).is_some_and(|awaited| pool.help(&awaited, interrupts))
        };
        if !untimed.is_some_and(help) && !goal.spin() {
            sleep(goal, own.as_deref(), deadline, interrupts);
        }
    }
}

/// Sleeps once. This is apart from `wait`, whose frame stays on the stack while it helps.
#[inline(never)]
fn sleep(goal: &mut dyn Goal, own: Option<&dyn Scheduler>, deadline: Tick, interrupts: Interrupts) {
    let (sleeper, clock) = (Sleeper::new(), Clock::System);
    let is_interruptible = interrupts == Interrupts::EndWait;
    let _guard = is_interruptible.then(|| wake_on_interrupt(sleeper.waker()));
    goal.watch(sleeper.waker());
    let awaited = own.map(|_| goal.awaited(sleeper.waker()));
    if goal.is_reached() || is_interruptible && is_interrupted() {
        return;
    }
    // With no clock thread and every worker busy, nobody else would ask for that thread again.
    let clockless = goal.pool().filter(|pool| pool.lacks_clock()).cloned();
    let retry_at = (clockless.as_ref()).map_or(Tick::NEVER, |_| clock.after(CLOCK_RETRY));
    if let Some((pool, mut awaited)) = own.zip(awaited) {
        let until = deadline.min(goal.patient_until());
        if until != Tick::NEVER {
            awaited.other_end = OtherEnd::TimeOut;
        }
        if pool.block(awaited, interrupts, &sleeper, until.min(retry_at)) == Slept::NamedTooFew {
            goal.name_more();
        }
    } else {
        sleeper.sleep(&clock, deadline.min(retry_at));
    }
    if let Some(pool) = clockless.and_then(|pool| pool.get()) {
        pool.retry_clock();
    }
}
