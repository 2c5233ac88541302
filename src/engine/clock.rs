//! The clock thread, which sleeps until something is due.

use super::lock::{Locked, lock};
use super::policy::Refused;
use super::shared::{Duty, Shared};
use super::threads::spawn_auxiliary;
use crate::ledger::ClockStep;
use crate::reason::RejectReason;
use crate::state::State;
use crate::sync::{Parker, Tick};
use crate::task::{TaskRef, Work};

/// Starts the clock thread, unless it runs. False if it was refused.
pub(super) fn start_clock(pool: &mut Locked<'_>) -> bool {
    if pool.has_clock() || !pool.can_use_clock() {
        return true;
    }
    let (shared, parker) = (pool.shared(), Parker::new());
    let unparker = parker.unparker().clone();
    let keep_time = move |shared: &Shared| {
        let mut pool = lock(shared).on_duty(Duty::Clock);
        while let ClockStep::SleepUntil(until) = pool.tick() {
            if pool.is_behind_time() {
                pool.give_way();
            } else {
                pool.unlocked(|| shared.clock.park_until(&parker, until));
            }
        }
    };
    match spawn_auxiliary(shared, "timer", keep_time) {
        Ok(()) => pool.add_clock(unparker),
        Err(error) => {
            pool.fail_clock();
            pool.unlocked(|| shared.note_failed_start(&error));
        }
    }
    note_clock(pool);
    pool.has_clock()
}

/// Tells those who wait for tasks whether they must ask for the clock thread again.
pub(super) fn note_clock(pool: &Locked<'_>) {
    pool.shared().pool_ref.set_lacks_clock(pool.lacks_clock());
}

/// Keeps a loose task until it is due.
pub(crate) fn schedule(shared: &Shared, task: TaskRef, due: Tick) -> Result<(), Refused> {
    let mut pool = lock(shared);
    let has_clock = pool.state() == State::Running && start_clock(&mut pool);
    let reason = match pool.state() {
        State::Running if has_clock => {
            pool.schedule(&task, due);
            pool.end_flow();
            return Ok(());
        }
        State::Running => RejectReason::NoThread,
        _ => RejectReason::ShutDown,
    };
    Err(Refused::new(
        Work::Cell(task),
        shared.count_rejection(reason),
    ))
}

/// For a retrying task, whose later attempts need the clock thread.
pub(crate) fn require_clock(shared: &Shared, task: TaskRef) -> Result<TaskRef, Refused> {
    if start_clock(&mut lock(shared)) {
        return Ok(task);
    }
    let reason = shared.count_rejection(RejectReason::NoThread);
    Err(Refused::new(Work::Cell(task), reason))
}

#[cfg(all(test, not(corepool_loom)))]
pub(crate) fn has_clock_thread(shared: &Shared) -> bool {
    lock(shared).has_clock()
}
