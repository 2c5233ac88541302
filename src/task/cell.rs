//! A task's closure and result, in one allocation that the pool and the handle share.
//!
//! # Safety rules
//!
//! The `stage` has no lock. The task's [`Phase`] says who alone may touch it:
//!
//! - **C1.** Nobody, while the phase is one of those before `Running`.
//! - **C2.** The thread that changed it from one of those to `Running`. It holds a [`Claimed`] or
//!   a [`Finished`] as proof, until it changes the phase again. An interrupt by
//!   another thread leaves the stage with it.
//! - **C3.** The thread that changed it from one of those to a settled phase. It holds an
//!   [`Aborted`].
//! - **C4.** Once it is `Finished`: the one [`Receiver`], through `&mut`; or, if that was dropped
//!   before the change, still the thread that made it.
//! - **C5.** Every `Erased` is a `TaskCell`, which is `repr(C)` and begins with its header.
//! - **C6.** A scoped task's stage may borrow. The pool has done with it once the task is
//!   [released](Borrower::is_released). A result or a panic may then be left in it, for the receiver
//!   or else for the scope's one [`Borrower`].
//!
//! Whoever has the stage last empties it, so freeing a cell never runs user code.

#![allow(unsafe_code)]

use std::any::TypeId;
use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::Arc;
use std::{mem, ptr};

use super::arena::{Arena, Pooled};
use super::counted::{Counted, Counts};
use super::error::TaskError;
use super::header::{Extras, Header};
use super::meta::Kind;
use super::panic::Panic;
use super::phase::{Mark, Phase, StateWord};
use super::report::{FailedRun, Report, contain, dispose};
use super::running::as_running;
use crate::reason::RejectReason;
use crate::stats::DropCause;
use crate::sync::{Tick, UnsafeCell};

/// What a task runs: a closure, or a series that asks to run again.
pub(crate) trait Body: Send + Sized {
    type Output: Send;
    fn step(self) -> Step<Self>;

    /// The result of a body that asked to run again, and may not.
    fn conclude(self) -> Self::Output {
        unreachable!("only a retrying task ends early with a result")
    }

    /// Leaves out the run that is due, and says when the next is. It must run no user code.
    fn skip_run(&mut self, _now: Tick) -> Tick {
        unreachable!("only a series has runs to leave out")
    }
}

pub(crate) enum Step<B: Body> {
    Done(Result<B::Output, Panic>),
    Again(B, Tick, Option<Panic>),
    /// The last attempt has timed out, and returned.
    TimedOut,
}

impl<F: FnOnce() -> T + Send, T: Send> Body for F {
    type Output = T;

    fn step(self) -> Step<Self> {
        Step::Done(Ok(self()))
    }
}

enum Stage<B: Body> {
    Waiting(B),
    Done(Result<B::Output, Panic>),
    Empty,
}

#[repr(C)]
struct TaskCell<B: Body, Name: 'static> {
    header: Header,
    stage: UnsafeCell<Stage<B>>,
    /// `B` itself, if that borrows nothing and so can be named at run time.
    name: PhantomData<fn() -> Name>,
}

// SAFETY: C1 to C4 give the stage to one thread at a time, and all that it holds is `Send`.
unsafe impl<B: Body, Name> Sync for TaskCell<B, Name> {}

// SAFETY: R1 of `counted`, by C5: the header begins with the count.
unsafe impl<B: Body, Name> Counts for TaskCell<B, Name> {}

/// Called as a run ends, with its panic.
type After<'a> = &'a mut dyn FnMut(Option<&Panic>);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Contents {
    Value,
    Panic,
    Other,
}

/// A cell without its types. The caller of an unsafe method must have the stage.
trait Erased: Counts {
    /// Runs the body. Gives the time of its next run, if it asks for one.
    unsafe fn call(&self, report: &dyn Report, after: After<'_>) -> Option<Tick>;
    /// Drops whatever user data is left.
    unsafe fn clear(&self, report: &dyn Report);
    unsafe fn conclude(&self, report: &dyn Report);
    unsafe fn skip_run(&self, now: Tick) -> Tick;
    unsafe fn contents(&self) -> Contents;
    /// Empties the stage of a task that has run, and gives its panic.
    unsafe fn take_panic(&self, report: &dyn Report) -> Option<Panic>;
    fn body_type(&self) -> TypeId;
}

trait Outcome<T>: Erased {
    unsafe fn take(&self) -> Option<Result<T, Panic>>;
}

impl<B: Body, Name> TaskCell<B, Name> {
    /// # Safety
    /// The caller must have the stage.
    unsafe fn swap(&self, stage: Stage<B>) -> Stage<B> {
        // SAFETY: the caller has the stage by one of C2 to C4.
        self.stage.with_mut(|slot| unsafe { slot.replace(stage) })
    }

    fn step(&self, body: B, report: &dyn Report) -> Step<B> {
        let run = |body: B| {
            let step = Panic::catch(|| body.step()).unwrap_or_else(|p| Step::Done(Err(p)));
            // Within the decorators, so that its log has the task's context.
            if let Step::Done(Err(panic)) | Step::Again(_, _, Some(panic)) = &step {
                report.panicked(panic);
                if self.header.kind() == Kind::Series {
                    report.run_failed(self.header.meta(), FailedRun::Panicked);
                }
            }
            step
        };
        let Some(own) = self.header.wrappers() else {
            return run(body);
        };
        let mut wrappers = mem::take(&mut *own.lock());
        let (mut body, mut step) = (Some(body), None);
        wrappers.run(report, &mut || step = body.take().map(run));
        *own.lock() = wrappers;
        step.expect("the wrappers call the task once")
    }

    fn clear_wrappers(&self, report: &dyn Report) {
        if let Some(own) = self.header.wrappers() {
            let wrappers = mem::take(&mut *own.lock());
            wrappers.discard(report);
        }
    }
}

impl<B: Body, Name> Erased for TaskCell<B, Name> {
    unsafe fn call(&self, report: &dyn Report, after: After<'_>) -> Option<Tick> {
        // SAFETY: C2, by this method's contract.
        let Stage::Waiting(body) = (unsafe { self.swap(Stage::Empty) }) else {
            unreachable!("a claimed task has its body");
        };
        let (stage, due) = match as_running(Some(&self.header), || self.step(body, report)) {
            Step::Done(result) => {
                after(result.as_ref().err());
                self.clear_wrappers(report);
                let header = &self.header;
                if header.kind() == Kind::Scoped
                    && result.is_ok()
                    && header.state().has(Mark::Detached)
                {
                    // C6: the pool may not drop it once the task is `Finished`.
                    contain(report, || drop(result));
                    return None;
                }
                (Stage::Done(result), None)
            }
            Step::TimedOut => {
                after(None);
                self.header.settle_overrun(report);
                return None;
            }
            Step::Again(body, due, panic) => {
                after(panic.as_ref());
                if let Some(panic) = panic {
                    dispose(report, panic);
                }
                (Stage::Waiting(body), Some(due))
            }
        };
        // SAFETY: C2, still.
        unsafe { self.swap(stage) };
        due
    }

    unsafe fn clear(&self, report: &dyn Report) {
        // SAFETY: one of C2 to C4, by this method's contract.
        match unsafe { self.swap(Stage::Empty) } {
            Stage::Empty => {}
            Stage::Done(Err(panic)) => dispose(report, panic),
            stage => _ = contain(report, || drop(stage)),
        }
        self.clear_wrappers(report);
    }

    unsafe fn skip_run(&self, now: Tick) -> Tick {
        // SAFETY: C2, by this method's contract.
        self.stage.with_mut(|stage| match unsafe { &mut *stage } {
            Stage::Waiting(body) => body.skip_run(now),
            _ => unreachable!("a claimed task has its body"),
        })
    }

    unsafe fn conclude(&self, report: &dyn Report) {
        // SAFETY: C2, by this method's contract.
        let Stage::Waiting(body) = (unsafe { self.swap(Stage::Empty) }) else {
            unreachable!("a claimed task has its body");
        };
        let result = Panic::catch(|| body.conclude()).inspect_err(|panic| report.panicked(panic));
        self.clear_wrappers(report);
        // SAFETY: C2, still.
        unsafe { self.swap(Stage::Done(result)) };
    }

    unsafe fn contents(&self) -> Contents {
        // SAFETY: the caller has the stage, by this method's contract.
        self.stage.with_mut(|stage| match unsafe { &*stage } {
            Stage::Done(Ok(_)) => Contents::Value,
            Stage::Done(Err(_)) => Contents::Panic,
            Stage::Waiting(_) | Stage::Empty => Contents::Other,
        })
    }

    unsafe fn take_panic(&self, report: &dyn Report) -> Option<Panic> {
        // SAFETY: C6, by this method's contract.
        match unsafe { self.swap(Stage::Empty) } {
            Stage::Done(Err(panic)) => Some(panic),
            stage => contain(report, || drop(stage)).and(None),
        }
    }

    fn body_type(&self) -> TypeId {
        TypeId::of::<Name>()
    }
}

impl<B: Body, Name> Outcome<B::Output> for TaskCell<B, Name> {
    unsafe fn take(&self) -> Option<Result<B::Output, Panic>> {
        // SAFETY: C4, by this method's contract.
        match unsafe { self.swap(Stage::Empty) } {
            Stage::Done(result) => Some(result),
            _ => None,
        }
    }
}

/// What a new cell is made with, beside its body.
#[derive(Default)]
pub(crate) struct Setup<'a> {
    pub(crate) arena: Option<&'a Arc<Arena>>,
    pub(crate) extras: Option<Pooled<Extras>>,
}

/// Makes a loose task.
#[inline(always)]
pub(super) fn new_cell<B: Body + 'static>(
    body: B,
    kind: Kind,
    setup: Setup<'_>,
) -> (TaskRef, Receiver<B::Output>) {
    // SAFETY: the body borrows nothing.
    unsafe { new_cell_named::<B, B>(body, kind, setup) }
}

/// Makes a loose, scoped task.
///
/// # Safety
/// What `body` and its result borrow must outlive the receiver, and last until the [`Borrower`] is
/// released and has been emptied.
#[inline(always)]
pub(super) unsafe fn new_borrowing_cell<B: Body>(
    body: B,
    setup: Setup<'_>,
) -> (TaskRef, Receiver<B::Output>, Borrower) {
    // SAFETY: C6, by this function's contract.
    let (task, receiver) = unsafe { new_cell_named::<B, Borrower>(body, Kind::Scoped, setup) };
    (task.clone(), receiver, Borrower(task, PhantomData))
}

/// # Safety
/// The stage must be empty before anything that `B` borrows ends.
#[inline(always)]
unsafe fn new_cell_named<B: Body, Name: 'static>(
    body: B,
    kind: Kind,
    setup: Setup<'_>,
) -> (TaskRef, Receiver<B::Output>) {
    let (task, receiver) = Counted::pair(setup.arena, || TaskCell::<B, Name> {
        header: Header::new(kind, setup.extras),
        stage: UnsafeCell::new(Stage::Waiting(body)),
        name: PhantomData,
    });
    // SAFETY: both closures only coerce, and forget a lifetime. An empty stage uses nothing borrowed.
    unsafe {
        let task = task
            .unsize(|cell| mem::transmute::<NonNull<dyn Erased + '_>, NonNull<dyn Erased>>(cell));
        let receiver = receiver.unsize(|cell| {
            mem::transmute::<NonNull<dyn Outcome<B::Output> + '_>, NonNull<dyn Outcome<B::Output>>>(
                cell,
            )
        });
        (TaskRef(task), Receiver(receiver))
    }
}

#[inline]
fn header_of<C: ?Sized + Erased>(cell: &Counted<C>) -> &Header {
    // SAFETY: C5, and the reference keeps the cell alive.
    unsafe { cell.as_ptr().cast().as_ref() }
}

/// A reference to a task, with no right to its stage.
#[derive(Clone)]
pub(crate) struct TaskRef(Counted<dyn Erased>);

impl Deref for TaskRef {
    type Target = Header;

    #[inline]
    fn deref(&self) -> &Header {
        header_of(&self.0)
    }
}

impl TaskRef {
    #[inline]
    fn leave(&self, from: Phase, to: Phase) -> Option<StateWord> {
        assert!(from < Phase::Running, "only its claimant moves a task on");
        self.change(from, to)
    }

    /// Moves a task that has not started from one place to another. False if it is not at `from`.
    #[inline]
    pub(crate) fn shift(&self, from: Phase, to: Phase) -> bool {
        assert!(to < Phase::Running);
        self.leave(from, to).is_some()
    }

    /// Takes the task, to run it or to drop it. `None` if it is not at `from`.
    #[inline]
    pub(crate) fn claim(self, from: Phase) -> Option<Claimed> {
        self.leave(from, Phase::Running).map(|_| Claimed(self))
    }

    /// Settles a task that has not started, and counts that. `None` if it is not at `from`.
    #[inline]
    pub(crate) fn abort(
        &self,
        from: Phase,
        cause: DropCause,
        report: &dyn Report,
    ) -> Option<Aborted> {
        let before = self.leave(from, cause.into())?;
        report.dropped(cause);
        Some(Aborted(self.clone(), Some(before)))
    }

    /// Takes the body back from a task that was refused. Panics unless it is a loose `B`.
    pub(crate) fn into_body<B: Body + 'static>(self, report: &dyn Report) -> B {
        assert_eq!(self.0.body_type(), TypeId::of::<B>());
        let task = self.claim(Phase::Loose).expect("a refused task is loose");
        // SAFETY: C5, with the type just asserted.
        let cell: &TaskCell<B, B> = unsafe { task.0.0.as_ptr().cast().as_ref() };
        cell.clear_wrappers(report);
        // SAFETY: C2.
        match unsafe { cell.swap(Stage::Empty) } {
            Stage::Waiting(body) => body,
            _ => unreachable!("a claimed task has its body"),
        }
    }

    pub(crate) fn is(&self, other: &Header) -> bool {
        ptr::eq::<Header>(&**self, other)
    }

    /// Settles a running task in one of the interrupted phases. `None` if it is not running.
    pub(crate) fn interrupt(&self, to: Phase) -> Option<Notice> {
        assert!(to.is_interrupted());
        let before = self.change(Phase::Running, to)?;
        Some(Notice(self.clone(), before))
    }
}

/// A task that was just settled unrun. [`finish`](Self::finish) does the part that runs user code.
#[must_use]
pub(crate) struct Aborted(TaskRef, Option<StateWord>);

impl Aborted {
    pub(crate) fn task(&self) -> &TaskRef {
        &self.0
    }

    pub(crate) fn has_notified(&self) -> bool {
        self.1.is_none_or(|before| !before.has(Mark::Watched))
    }

    /// Tells the watchers ahead of the destructors, which may take any time.
    pub(crate) fn notify(&mut self, report: &dyn Report) {
        if let Some(before) = self.1.take() {
            self.0.notify(before, report);
        }
    }

    #[inline]
    pub(crate) fn finish(mut self, report: &dyn Report) {
        report.never_ran(self.0.meta(), self.0.stamp());
        // SAFETY: C3.
        unsafe { self.0.0.clear(report) };
        self.notify(report);
        self.0.release(report);
    }
}

/// The right, and the duty, to run a task or drop it.
#[must_use]
pub(crate) struct Claimed(TaskRef);

pub(crate) enum Called {
    Done(Finished),
    Again(Claimed, Tick),
}

impl Deref for Claimed {
    type Target = Header;

    #[inline]
    fn deref(&self) -> &Header {
        &self.0
    }
}

impl Claimed {
    /// Runs the task, and counts its panic if it has one.
    #[inline]
    pub(crate) fn call(self, report: &dyn Report, after: After<'_>) -> Called {
        // SAFETY: C2.
        match unsafe { self.0.0.call(report, after) } {
            None => Called::Done(Finished(self.0)),
            Some(due) => Called::Again(self, due),
        }
    }

    /// Drops the task unrun and counts that, calls `dropped`, and then settles its handle.
    pub(crate) fn discard(self, cause: DropCause, report: &dyn Report, dropped: impl FnOnce()) {
        report.dropped(cause);
        report.never_ran(self.meta(), self.stamp());
        self.settle_unrun(cause, report, dropped);
    }

    /// Drops a task that was never admitted. It counts as rejected, not as dropped.
    pub(crate) fn refuse(self, reason: RejectReason, report: &dyn Report) {
        self.set_refusal(reason);
        self.settle_unrun(DropCause::Stopped, report, || {});
    }

    fn settle_unrun(self, cause: DropCause, report: &dyn Report, dropped: impl FnOnce()) {
        // SAFETY: C2.
        unsafe { self.0.0.clear(report) };
        let settle = || {
            if let Some(before) = self.change(Phase::Running, cause.into()) {
                self.notify(before, report);
            }
        };
        // A callback is user code, so the task keeps its worker for that.
        if self.state().has(Mark::HasCallback) {
            settle();
            dropped();
        } else {
            dropped();
            settle();
        }
        self.release(report);
    }

    /// Ends a retrying task with the result of its last attempt.
    pub(crate) fn conclude(self, report: &dyn Report) -> Finished {
        if self.state().has(Mark::Overran) {
            self.settle_overrun(report);
        } else {
            // SAFETY: C2.
            unsafe { self.0.0.conclude(report) };
        }
        Finished(self.0)
    }

    /// Leaves out a run of a series, and says when the next is due.
    pub(crate) fn skip_run(&mut self, now: Tick) -> Tick {
        // SAFETY: C2.
        unsafe { self.0.0.skip_run(now) }
    }

    pub(crate) fn task(&self) -> &TaskRef {
        &self.0
    }

    /// Lets go of a task between two runs, as `Timed`. Gives it back if it has been interrupted.
    pub(crate) fn suspend(self) -> Result<TaskRef, Finished> {
        match self.change(Phase::Running, Phase::Timed) {
            Some(_) => Ok(self.0),
            None => Err(Finished(self.0)),
        }
    }
}

/// A task that has run, and whose result nobody can see yet.
#[must_use]
pub(crate) struct Finished(TaskRef);

impl Finished {
    /// Whether a handle waits for the result. That may change at any moment. If none does, then
    /// [`publish`](Self::publish) runs user code: the result's destructor, or a callback.
    #[inline]
    pub(crate) fn is_wanted(&self) -> bool {
        self.0.can_finish_quietly(self.0.state())
    }

    /// Gives the result to the handle, and runs no user code. Fails if no handle wants it.
    #[inline]
    pub(crate) fn try_publish(self) -> Result<Notice, Self> {
        match self.0.finish_if_wanted() {
            Some(before) => Ok(Notice(self.0, before)),
            None => Err(self),
        }
    }

    /// Gives the result to the handle or its callback, or drops it.
    #[inline]
    pub(crate) fn publish(self, report: &dyn Report) {
        let before = self.0.change(Phase::Running, Phase::Finished);
        if before.is_none_or(|before| !self.0.is_wanted(before)) {
            // SAFETY: C2 if the task was interrupted, and C4 if its receiver is gone.
            unsafe { self.0.0.clear(report) };
            self.0.release(report);
        }
        if let Some(before) = before {
            self.0.notify(before, report);
        }
    }
}

/// A task that was just settled, and whose watchers have not been told.
#[must_use]
pub(crate) struct Notice(TaskRef, StateWord);

impl Notice {
    #[inline]
    pub(crate) fn is_awaited(&self) -> bool {
        self.1.has(Mark::Watched)
    }

    #[inline]
    pub(crate) fn deliver(self, report: &dyn Report) {
        self.0.notify(self.1, report);
    }
}

/// A result that its handle did not take.
pub(super) struct Unclaimed(TaskRef);

impl Unclaimed {
    pub(super) fn kind(&self) -> Kind {
        self.0.kind()
    }

    pub(super) fn discard(self, report: &dyn Report) {
        // SAFETY: C4. The phase changed before the receiver was gone, and it has left this its right.
        unsafe { self.0.0.clear(report) };
    }
}

/// The handle's side of a cell. There is one for each cell.
pub(super) struct Receiver<T>(Counted<dyn Outcome<T>>);

impl<T> Receiver<T> {
    #[inline]
    pub(super) fn header(&self) -> &Header {
        header_of(&self.0)
    }

    /// Lends the task, which is cheaper than counting another reference.
    #[inline]
    pub(super) fn with_task<R>(&self, borrow: impl FnOnce(&TaskRef) -> R) -> R {
        // SAFETY: R2 of `counted`: the copy is never dropped, and is gone before `self` is. The
        // closure only coerces.
        let task = unsafe { ptr::read(&self.0).unsize(|cell| cell as _) };
        borrow(&ManuallyDrop::new(TaskRef(task)))
    }

    /// Takes the result, if the task is settled.
    #[inline]
    pub(super) fn take(&mut self) -> Option<Result<T, TaskError>> {
        let state = self.header().state();
        if state.phase() != Phase::Finished {
            return failure(self.header(), state).map(Err);
        }
        self.take_if_finished()
    }

    /// The usual case of [`Self::take`], which is small enough for every join to inline.
    #[inline(always)]
    pub(super) fn take_if_finished(&mut self) -> Option<Result<T, TaskError>> {
        if self.header().phase() != Phase::Finished {
            return None;
        }
        // SAFETY: C4.
        Some(match unsafe { self.0.take() } {
            Some(result) => result.map_err(TaskError::Panicked),
            // A destructor has joined it while its scope destroys the results that are left.
            None if self.header().kind() == Kind::Scoped => Err(TaskError::Discarded),
            None => panic!("a task's handle was polled after it gave its result"),
        })
    }

    /// Gives up the result.
    #[inline]
    pub(super) fn close(self) -> Option<Unclaimed> {
        // SAFETY: C4.
        let contents =
            (self.header().detach() == Phase::Finished).then(|| unsafe { self.0.contents() });
        // A scope reports the panic of a task that nobody joined.
        let is_left = contents == Some(Contents::Value)
            || contents == Some(Contents::Panic) && self.header().kind() != Kind::Scoped;
        // SAFETY: the closure only coerces.
        is_left.then(|| Unclaimed(TaskRef(unsafe { self.0.unsize(|cell| cell as _) })))
    }
}

/// Why a task that is settled, but not `Finished`, has no result.
#[inline]
fn failure(task: &Header, state: StateWord) -> Option<TaskError> {
    Some(match state.phase() {
        Phase::Interrupted => TaskError::Interrupted,
        Phase::TimedOut => TaskError::TimedOut,
        Phase::Cancelled if state.has(Mark::Deadlocked) => TaskError::WouldDeadlock,
        Phase::Cancelled => TaskError::Cancelled,
        Phase::Discarded => TaskError::Discarded,
        Phase::Expired => TaskError::Expired,
        Phase::Stopped => task
            .refusal()
            .map_or(TaskError::Stopped, TaskError::Rejected),
        _ => return None,
    })
}

/// A scope's reference to one of its tasks. There is one for each scoped cell, and it is not `Sync`.
pub(crate) struct Borrower(TaskRef, PhantomData<Cell<()>>);

impl Deref for Borrower {
    type Target = Header;

    #[inline]
    fn deref(&self) -> &Header {
        &self.0
    }
}

impl Borrower {
    pub(crate) fn task(&self) -> &TaskRef {
        &self.0
    }

    /// Whether the pool has done with all that the task borrows.
    #[inline]
    pub(crate) fn is_released(&self) -> bool {
        self.state().is_released()
    }

    /// Whether it is released, and its handle is gone.
    #[inline]
    pub(crate) fn is_alone(&self) -> bool {
        self.0.0.is_unique() && self.is_released()
    }

    /// Whether it is alone, has succeeded, and has no result to drop.
    #[inline]
    pub(crate) fn has_left_nothing(&self) -> bool {
        // SAFETY: C6. Nobody else has the cell.
        self.is_alone()
            && self.phase() == Phase::Finished
            && unsafe { self.0.0.contents() } == Contents::Other
    }

    /// As [`Self::take`], if it is alone.
    pub(crate) fn take_if_alone(&self, report: &dyn Report) -> Option<TaskError> {
        // SAFETY: C6. Nobody else has the cell.
        self.is_alone()
            .then(|| unsafe { self.take(report) })
            .flatten()
    }

    /// Drops what is left, and gives the task's failure.
    ///
    /// # Safety
    /// It must be released, and no other thread may be using its receiver.
    pub(crate) unsafe fn take(&self, report: &dyn Report) -> Option<TaskError> {
        // SAFETY: C6, by this method's contract.
        failure(self, self.state())
            .or_else(|| unsafe { self.0.0.take_panic(report) }.map(TaskError::Panicked))
    }
}
