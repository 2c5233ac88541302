//! What becomes of a task that finds no place: the policies, and the user's handler.

use super::hooks::{Refusal, RefusedTask};
use super::lock::{Locked, lock};
use super::perform::perform_nested;
use super::room::{place, wait_for_room};
use super::shared::Shared;
use crate::ledger::{Eviction, Request, Starter};
use crate::reason::RejectReason;
use crate::settings::Policy;
use crate::stats::DropCause;
use crate::sync::stack;
use crate::task::{Job, Work, contain};

/// A loose task that the pool gives back. It has been counted as rejected.
pub(crate) struct Refused {
    pub(crate) work: Work,
    pub(crate) reason: RejectReason,
}

impl Refused {
    pub(crate) fn new(work: Work, reason: RejectReason) -> Self {
        Self { work, reason }
    }
}

pub(super) const UNPLACED: &str = "a task that has no place is still here";

/// For a task that found the pool full. It is left in `task` on an error.
pub(super) fn apply_policy(
    mut pool: Locked<'_>,
    task: &mut Option<Request>,
) -> Result<(), RejectReason> {
    let shared = pool.shared();
    loop {
        match pool.settings().when_full {
            Policy::Abort => return Err(RejectReason::Full),
            Policy::Block => return block(pool, task),
            Policy::CallerRuns => {
                return run_on_caller(pool, task, || {
                    _ = shared.count_rejection(RejectReason::Full)
                });
            }
            Policy::Discard => break,
            Policy::DiscardOldest => match pool.evict_for(task.as_ref().expect(UNPLACED)) {
                Eviction::Made => {
                    pool.enqueue(task.take().expect(UNPLACED));
                    break;
                }
                Eviction::NothingToEvict => break,
                Eviction::Again => pool.unlocked(|| ()),
            },
        }
        match place(&mut pool, task) {
            Err(RejectReason::Full) => {}
            placed => return placed,
        }
    }
    shared.count_rejection(RejectReason::Full);
    drop(pool);
    discard(shared, task, DropCause::Discarded);
    Ok(())
}

pub(super) fn discard(shared: &Shared, task: &mut Option<Request>, cause: DropCause) {
    if let Some(Request { work, stamp, .. }) = task.take() {
        if let Some(task) = work.header() {
            task.set_stamp(stamp);
        }
        work.discard(cause, shared);
    }
}

fn block(pool: Locked<'_>, task: &mut Option<Request>) -> Result<(), RejectReason> {
    let (shared, deadline) = (pool.shared(), pool.deadline(task.as_ref().expect(UNPLACED)));
    match wait_for_room(pool, task, deadline) {
        Err(RejectReason::Full) => discard(shared, task, DropCause::Expired),
        waited => waited?,
    }
    Ok(())
}

/// Calls `runs` first, if the task does run here.
fn run_on_caller(
    mut pool: Locked<'_>,
    task: &mut Option<Request>,
    runs: impl FnOnce(),
) -> Result<(), RejectReason> {
    let (shared, request) = (pool.shared(), task.as_ref().expect(UNPLACED));
    let starter = Starter::Caller(shared.id.runner());
    pool.catch_up();
    if !pool.may_start(request.work.header(), starter) {
        // A handler comes with a new hold of the lock, in which there may be room.
        return match place(&mut pool, task) {
            Err(RejectReason::Full) => block(pool, task),
            placed => placed,
        };
    }
    if !stack::has_room() {
        return Err(RejectReason::WouldDeadlock);
    }
    runs();
    let started = pool.start(task.take().expect(UNPLACED), starter);
    drop(pool);
    if let Some(task) = started {
        shared.id.call(|| {
            shared
                .hooks
                .in_context(|| perform_nested(shared, task, starter))
        });
    }
    Ok(())
}

/// The handler may take the task.
pub(super) fn ask_handler(shared: &Shared, task: &mut Option<Request>, reason: RejectReason) {
    struct Lent<'a>(&'a Shared, &'a mut Option<Request>);

    impl Refusal for Lent<'_> {
        fn run(&mut self) {
            _ = run_on_caller(lock(self.0), self.1, || {});
        }

        fn take(&mut self) -> Job {
            let work = self.1.take().expect(UNPLACED).work;
            Job::new(work, self.0.pool_ref(), DropCause::Discarded)
        }
    }

    // In a forked child, a thread that is gone may hold the lock.
    let slot = match reason {
        RejectReason::Forked => shared.handler.try_lock(),
        _ => Some(shared.handler.lock()),
    };
    if let Some(handler) = slot.and_then(|handler| handler.clone()) {
        let task = &mut Lent(shared, task);
        contain(shared, move || handler(RefusedTask { task, reason }));
    }
}
