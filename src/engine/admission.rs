//! The one way in.

use super::lock::{Guard, Locked, lock, lock_raw, unlock_unchanged};
use super::observer::Fate;
use super::perform::perform_nested;
use super::policy::{Refused, UNPLACED, apply_policy, ask_handler, discard};
use super::room::{join_line, place, wait_for_room};
use super::shared::Shared;
use super::submitted;
use crate::ledger::{Request, Room, Sender, Starter};
use crate::queue::Taken;
use crate::reason::RejectReason;
use crate::stats::DropCause;
use crate::sync::{Tick, stack};
use crate::task::{Call, InlineFn, TaskRef, Work};

/// What a task does if the pool is full.
pub(crate) enum WhenFull {
    /// What the pool's policy says. The rejection handler sees any refusal.
    Policy,
    Refuse,
    /// It stands in line, and the call returns.
    Line,
    /// The call blocks, and cancels the task at the time-out. One of the pool's own tasks runs the
    /// task itself instead: at once, or, if it has a time-out to keep, only when the wait would
    /// deadlock. If it may not, it leaves the task in line.
    Wait(Tick),
    /// It cannot be, since a permit holds room for the task.
    Reserved(Room),
}

/// A loose task, in a form that has made its allocation, if it needs one, before any lock.
pub(crate) trait Offer {
    fn cell(&self) -> Option<&TaskRef>;
    fn priority(&self) -> i32;
    fn into_request(self) -> Request;
}

/// A closure that [fits](InlineFn::fits) in a queue entry, and its priority.
pub(crate) struct Bare<F>(pub(crate) F, pub(crate) i32);

impl<F: Call> Offer for Bare<F> {
    #[inline(always)]
    fn cell(&self) -> Option<&TaskRef> {
        None
    }

    #[inline(always)]
    fn priority(&self) -> i32 {
        self.1
    }

    #[inline(always)]
    fn into_request(self) -> Request {
        Request {
            work: Work::Inline(InlineFn::new(self.0)),
            priority: self.1,
            stamp: None,
        }
    }
}

impl Offer for TaskRef {
    #[inline(always)]
    fn cell(&self) -> Option<&TaskRef> {
        Some(self)
    }

    #[inline(always)]
    fn priority(&self) -> i32 {
        self.meta().priority
    }

    #[inline(always)]
    fn into_request(self) -> Request {
        Request::of(self, None)
    }
}

/// Gives a task to the pool.
#[inline(always)]
pub(crate) fn admit(shared: &Shared, task: impl Offer, when_full: WhenFull) -> Result<(), Refused> {
    if let Some(task) = task.cell().filter(|_| shared.keeps_order()) {
        submitted::note(task);
    }
    let mut ledger = lock_raw(shared);
    if task.cell().is_some() {
        shared.arena.note_waiting(ledger.backlog_depth());
    }
    if !matches!(when_full, WhenFull::Reserved(_))
        && let Some((vacancy, stamp)) = ledger.admit_fast(task.cell(), task.priority())
    {
        vacancy.fill(task.into_request().work, stamp);
        if ledger.is_work_noticed() {
            unlock_unchanged(ledger);
        } else {
            announce(shared, ledger);
        }
        return Ok(());
    }
    decide(Locked::new(shared, ledger), task.into_request(), when_full)
}

/// As [`admit`], for a task whose closure nobody wants back. A refusal goes to its handle too.
pub(crate) fn send(
    shared: &Shared,
    task: TaskRef,
    when_full: WhenFull,
) -> Result<(), RejectReason> {
    admit(shared, task, when_full).map_err(|Refused { work, reason }| {
        work.refuse(reason, shared);
        reason
    })
}

#[inline(never)]
fn announce(shared: &Shared, ledger: Guard<'_>) {
    Locked::new(shared, ledger).end_flow();
}

#[inline(never)]
fn decide(mut pool: Locked<'_>, mut task: Request, when_full: WhenFull) -> Result<(), Refused> {
    task.stamp = pool.arrive(task.meta());
    let admitted = match when_full {
        WhenFull::Reserved(_) => Err(task),
        _ => pool.admit_plainly(task),
    };
    match admitted {
        Ok(()) => pool.end_flow(),
        Err(task) => decide_slowly(pool, task, when_full)?,
    }
    Ok(())
}

#[inline(never)]
fn decide_slowly(pool: Locked<'_>, task: Request, when_full: WhenFull) -> Result<(), Refused> {
    let shared = pool.shared();
    let has_handler = matches!(when_full, WhenFull::Policy);
    let task = &mut Some(task);
    let Err(reason) = find_place(pool, task, when_full) else {
        return Ok(());
    };
    let reason = shared.count_rejection(reason);
    if has_handler {
        ask_handler(shared, task, reason);
    }
    let Some(Request { work, stamp, .. }) = task.take() else {
        return Ok(());
    };
    shared.record(work.meta().label.as_ref(), stamp, Fate::Refused);
    Err(Refused::new(work, reason))
}

/// The task is left where it is on an error.
#[inline]
fn find_place(
    mut pool: Locked<'_>,
    task: &mut Option<Request>,
    when_full: WhenFull,
) -> Result<(), RejectReason> {
    if let WhenFull::Reserved(room) = when_full {
        pool.give_back(room)?;
        pool.enqueue(task.take().expect(UNPLACED));
        return Ok(());
    }
    match (place(&mut pool, task), when_full) {
        (Err(RejectReason::Full), WhenFull::Policy) => apply_policy(pool, task),
        (Err(RejectReason::Full), WhenFull::Line) => {
            join_line(&mut pool, task, None);
            Ok(())
        }
        (Err(reason), WhenFull::Wait(until)) => wait_or_run(pool, task, reason, until),
        (placed, _) => placed,
    }
}

/// See [`WhenFull::Wait`].
fn wait_or_run(
    pool: Locked<'_>,
    task: &mut Option<Request>,
    reason: RejectReason,
    until: Tick,
) -> Result<(), RejectReason> {
    let shared = pool.shared();
    if let Some(task) = wait_or_start(pool, task, reason, until)? {
        perform_nested(shared, task, Starter::Joiner(shared.id.runner()));
    }
    Ok(())
}

/// This is apart from `wait_or_run`, whose frame stays on the stack while the task runs.
#[inline(never)]
fn wait_or_start(
    mut pool: Locked<'_>,
    task: &mut Option<Request>,
    mut reason: RejectReason,
    until: Tick,
) -> Result<Option<Taken>, RejectReason> {
    let shared = pool.shared();
    if reason == RejectReason::Full && !(shared.is_own_task() && until == Tick::NEVER) {
        let deadline = pool.deadline(task.as_ref().expect(UNPLACED));
        reason = match wait_for_room(pool, task, until.min(deadline)) {
            Ok(()) => return Ok(None),
            Err(RejectReason::Full) if shared.clock.has_reached(deadline) => {
                discard(shared, task, DropCause::Expired);
                return Ok(None);
            }
            Err(RejectReason::Full) => {
                discard(shared, task, DropCause::Cancelled);
                return Ok(None);
            }
            Err(refusal) => refusal,
        };
        pool = lock(shared);
        pool.catch_up();
    }
    if !shared.is_own_task() || reason == RejectReason::ShutDown {
        return Err(reason);
    }
    let (request, starter) = (
        task.as_ref().expect(UNPLACED),
        Starter::Joiner(shared.id.runner()),
    );
    if pool.may_start(request.work.header(), starter) && stack::has_room() {
        Ok(pool.start(task.take().expect(UNPLACED), starter))
    } else if pool.admits(request.meta(), Sender::OwnTask) {
        join_line(&mut pool, task, None);
        Ok(None)
    } else {
        Err(RejectReason::ShutDown)
    }
}
