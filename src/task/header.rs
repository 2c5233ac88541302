//! The part of a task's cell that does not depend on its types: its state, and who watches it.

use std::sync::atomic::{AtomicU32, AtomicU64};
use std::task::Waker;
use std::{mem, ptr};

use super::arena::Pooled;
use super::callback::Callbacks;
use super::counted::RefCount;
use super::meta::{Kind, Meta};
use super::phase::{Mark, Phase, StateWord};
use super::report::{Report, contain};
use super::stamp::Stamp;
use super::watchers::Watchers;
use super::wrappers::Wrappers;
use crate::reason::RejectReason;
use crate::sync::atomic::AtomicU16;
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use crate::sync::{Mutex, Tick, prefetch};

/// A place in a line. Lower is earlier.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ticket(pub(crate) u64);

impl Ticket {
    /// Moves on to the next ticket, and gives it.
    pub(crate) fn advance(&mut self) -> Self {
        self.0 += 1;
        *self
    }
}

/// Counts from 1 within its pool, and ends the thread's name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct WorkerId(pub(crate) u64);

/// Which of its two notes a task keeps its slot in. Heaps that can hold it at once use different ones.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Note {
    First,
    Second,
}

/// A thread that runs a pool's tasks. Workers sort first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Runner {
    Worker(WorkerId),
    /// Any other thread that runs a task under `CallerRuns`, by a number of its own.
    Caller(u64),
}

impl Runner {
    pub(crate) fn worker(self) -> Option<WorkerId> {
        match self {
            Self::Worker(id) => Some(id),
            Self::Caller(_) => None,
        }
    }
}

// These mark a `place` that names a runner.
const WORKER: u64 = 1 << 63;
const CALLER: u64 = 1 << 62;

/// The callbacks of a run that has timed out, and whose task may run again.
pub(crate) struct Overrun(Callbacks);

impl Overrun {
    pub(crate) fn deliver(self, report: &dyn Report) {
        self.0.fire(report);
    }
}

/// What dropping a handle does to its task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Abandon {
    Detach,
    CancelIfQueued,
    Cancel,
}

/// What few tasks have.
pub(crate) struct Extras {
    meta: Meta,
    /// `None` if it never had any.
    wrappers: Option<Mutex<Wrappers>>,
}

impl Extras {
    #[inline]
    pub(crate) fn new(meta: Meta, wrappers: Wrappers) -> Self {
        let wrappers = (!wrappers.is_empty()).then(|| Mutex::new(wrappers));
        Self { meta, wrappers }
    }
}

#[repr(C)] // For R1 of `counted`.
pub(crate) struct Header {
    references: RefCount,
    /// Every change is an `AcqRel` read-modify-write, and every load `Acquire`. So each is the
    /// partner of all the changes before it, and the cell's contents pass along with the phase.
    state: AtomicU16,
    kind: Kind,
    /// The handle's [`Abandon`], in a byte that is spare here. Only the handle touches it.
    abandon: std::sync::atomic::AtomicU8,
    // The next three are notes that the pool keeps in the task. The main lock orders them, or else the state.
    /// Where the task is in the ledger's heaps, counted from 1.
    slots: [AtomicU32; 2],
    /// Its ticket while it waits, and its runner while it runs.
    place: AtomicU64,
    /// Its [`Stamp`], which is odd. While it runs under a time limit, this holds that, and is even.
    stamp: AtomicU64,
    extras: Option<Pooled<Extras>>,
    watchers: Mutex<Watchers>,
}

impl Header {
    #[inline(always)]
    pub(super) fn new(kind: Kind, extras: Option<Pooled<Extras>>) -> Self {
        Self {
            references: RefCount::default(),
            state: AtomicU16::new(Phase::Loose as u16),
            kind,
            abandon: (Abandon::Detach as u8).into(),
            slots: Default::default(),
            place: 0.into(),
            stamp: 0.into(),
            watchers: Mutex::blank(),
            extras,
        }
    }

    /// For a task whose state or notes are soon to be written.
    #[inline]
    pub(crate) fn prefetch(&self) {
        prefetch(ptr::from_ref(self).cast());
    }

    #[inline]
    pub(crate) fn kind(&self) -> Kind {
        self.kind
    }

    #[inline]
    pub(crate) fn meta(&self) -> &Meta {
        let own = self.extras.as_ref().map(|extras| &extras.meta);
        own.unwrap_or(Meta::of(self.kind))
    }

    /// False for a retrying task that has made an attempt.
    #[inline]
    pub(crate) fn is_untried(&self) -> bool {
        self.kind != Kind::Retrying || !self.state().has(Mark::Attempted)
    }

    /// Whether another run may follow the present one.
    pub(crate) fn may_run_again(&self) -> bool {
        self.kind == Kind::Series
            || self.kind == Kind::Retrying && !self.state().has(Mark::LastAttempt)
    }

    /// Whether an expiry costs it one run and no more. A fixed deadline would cost it every run.
    pub(crate) fn outlives_expiry(&self, now: Tick) -> bool {
        self.kind == Kind::Series && now < self.meta().deadline.min(self.meta().finish_by)
    }

    /// Whether it runs once, and has no option.
    #[inline]
    pub(crate) fn is_plain(&self) -> bool {
        self.extras.is_none() && !self.may_come_due()
    }

    /// Whether time can bring it to the queue.
    #[inline]
    pub(crate) fn may_come_due(&self) -> bool {
        matches!(self.kind, Kind::Timer | Kind::Series | Kind::Retrying)
    }

    pub(crate) fn can_be_evicted(&self) -> bool {
        matches!(self.kind, Kind::Plain | Kind::Retrying) && self.is_untried()
    }

    /// Lets the decorators see the thread that submits a task which was made earlier.
    #[inline]
    pub(crate) fn note_submitted(&self, report: &dyn Report) {
        if let Some(own) = self.wrappers() {
            let mut wrappers = mem::take(&mut *own.lock());
            wrappers.submitted(report);
            let mut slot = own.lock();
            // A cancel meanwhile has found none to drop.
            if !self.phase().is_settled() {
                mem::swap(&mut *slot, &mut wrappers);
            }
            drop(slot);
            wrappers.discard(report);
        }
    }

    #[inline]
    pub(super) fn wrappers(&self) -> Option<&Mutex<Wrappers>> {
        self.extras.as_ref()?.wrappers.as_ref()
    }

    #[inline]
    pub(super) fn abandon(&self) -> Abandon {
        match self.abandon.load(Relaxed) {
            0 => Abandon::Detach,
            1 => Abandon::CancelIfQueued,
            _ => Abandon::Cancel,
        }
    }

    /// Whether the task runs even if its handle is dropped.
    #[inline]
    pub(crate) fn outlives_handle(&self) -> bool {
        self.abandon() == Abandon::Detach
    }

    #[inline]
    pub(super) fn set_abandon(&self, abandon: Abandon) {
        self.abandon.store(abandon as u8, Relaxed);
    }

    #[inline]
    pub(crate) fn stamp(&self) -> Option<Stamp> {
        Stamp::from_bits(self.stamp.load(Relaxed))
    }

    #[inline]
    pub(crate) fn set_stamp(&self, stamp: Option<Stamp>) {
        self.stamp.store(stamp.map_or(0, Stamp::to_bits), Relaxed);
    }

    /// When the present run times out, if it has a limit.
    pub(crate) fn time_limit(&self) -> Option<Tick> {
        let bits = self.stamp.load(Relaxed);
        (bits != 0 && bits.is_multiple_of(2)).then_some(Tick(bits))
    }

    /// Only the thread that runs the task sets this.
    pub(crate) fn set_time_limit(&self, limit: Tick) {
        self.stamp.store((limit.0 & !1).max(2), Relaxed);
    }

    /// Sets the limit of a run that the ledger does not follow. False if it does, or has just begun to.
    #[inline]
    pub(crate) fn set_time_limit_unfollowed(&self, limit: Tick) -> bool {
        // While it is followed, the ledger may still be reading the stamp that the limit replaces.
        !self.state().has(Mark::Followed) && {
            self.set_time_limit(limit);
            // This is a change of the state, so that a mark which comes later sees the limit.
            !StateWord(self.state.fetch_or(0, AcqRel)).has(Mark::Followed)
        }
    }

    pub(crate) fn slot(&self, note: Note) -> Option<usize> {
        (self.slots[note as usize].load(Relaxed) as usize).checked_sub(1)
    }

    #[inline]
    pub(crate) fn set_slot(&self, note: Note, slot: Option<usize>) {
        let slot = slot.map_or(0, |slot| slot + 1).try_into();
        self.slots[note as usize].store(slot.expect("memory ends before slots do"), Relaxed);
    }

    /// Whether it is in any heap. Without the main lock, this may be true when it has just left.
    #[inline]
    pub(crate) fn has_slot(&self) -> bool {
        self.slots.iter().any(|slot| slot.load(Relaxed) != 0)
    }

    pub(crate) fn ticket(&self) -> Ticket {
        Ticket(self.place.load(Relaxed))
    }

    pub(crate) fn set_ticket(&self, ticket: Ticket) {
        self.place.store(ticket.0, Relaxed);
    }

    /// The thread that runs the task. It is sure to show only once that thread has taken the main
    /// lock from within the task.
    pub(crate) fn runner(&self) -> Option<Runner> {
        let place = self.place.load(Relaxed);
        if place & WORKER != 0 {
            Some(Runner::Worker(WorkerId(place & !WORKER)))
        } else {
            (place & CALLER != 0).then_some(Runner::Caller(place & !CALLER))
        }
    }

    #[inline]
    pub(crate) fn set_runner(&self, runner: Option<Runner>) {
        let place = match runner {
            Some(Runner::Worker(id)) => id.0 | WORKER,
            Some(Runner::Caller(number)) => number | CALLER,
            None => 0,
        };
        self.place.store(place, Relaxed);
    }

    /// Interrupts the present run, and leaves the task unsettled. `None` if it is not running.
    pub(crate) fn overrun(&self) -> Option<Overrun> {
        // A callback that is added later finds the mark, since it takes this lock too.
        let mut watchers = self.watchers.lock();
        (self.mark(Mark::Overran) == Phase::Running).then(|| {
            let callbacks = watchers
                .others()
                .map(|all| mem::take(&mut all.on_interrupt));
            Overrun(callbacks.unwrap_or_default())
        })
    }

    /// This comes before a run, so that the last one's time-out does not interrupt it.
    pub(crate) fn clear_overrun(&self) {
        self.state.fetch_and(!(Mark::Overran as u16), AcqRel);
    }

    /// Settles a task whose last run has timed out and returned.
    pub(super) fn settle_overrun(&self, report: &dyn Report) {
        if let Some(before) = self.change(Phase::Running, Phase::TimedOut) {
            self.notify(before, report);
        }
    }

    /// Why the pool turned the task away after it had waited for room.
    pub(super) fn refusal(&self) -> Option<RejectReason> {
        self.watchers.lock().others()?.refusal
    }

    pub(super) fn set_refusal(&self, reason: RejectReason) {
        self.watchers.lock().all().refusal = Some(reason);
    }

    #[inline]
    pub(crate) fn state(&self) -> StateWord {
        StateWord(self.state.load(Acquire))
    }

    #[inline]
    pub(crate) fn phase(&self) -> Phase {
        self.state().phase()
    }

    /// Changes the phase if it is `from`, and gives the state before.
    #[inline]
    pub(super) fn change(&self, from: Phase, to: Phase) -> Option<StateWord> {
        self.change_if(|seen| seen.phase() == from, StateWord(from as u16), to)
    }

    /// Whether somebody will look at the result: the handle, or else the scope.
    #[inline]
    pub(super) fn is_wanted(&self, state: StateWord) -> bool {
        !state.has(Mark::Detached) || self.kind == Kind::Scoped
    }

    /// Whether the result can show with no user code to run, and so under the pool's locks.
    #[inline]
    pub(super) fn can_finish_quietly(&self, state: StateWord) -> bool {
        self.is_wanted(state) && !state.has(Mark::HasCallback)
    }

    /// Tells a scope that its task, which is not `Finished`, borrows nothing any more.
    pub(super) fn release(&self, report: &dyn Report) {
        if self.kind == Kind::Scoped {
            self.mark(Mark::Released);
            self.wake_watchers(report);
        }
    }

    /// Goes from `Running` to `Finished`, unless that takes user code. Gives the state before.
    #[inline]
    pub(super) fn finish_if_wanted(&self) -> Option<StateWord> {
        let is_wanted =
            |seen: StateWord| seen.phase() == Phase::Running && self.can_finish_quietly(seen);
        self.change_if(is_wanted, self.state(), Phase::Finished)
    }

    /// Beginning with a guess saves fetching the cache line twice.
    #[inline]
    fn change_if(
        &self,
        may: impl Fn(StateWord) -> bool,
        guess: StateWord,
        to: Phase,
    ) -> Option<StateWord> {
        let mut seen = guess;
        while may(seen) {
            match (self.state).compare_exchange(seen.0, seen.with_phase(to).0, AcqRel, Acquire) {
                Ok(_) => return Some(seen),
                Err(actual) => seen = StateWord(actual),
            }
        }
        None
    }

    /// Notes that the handle is gone, and gives the phase at that moment.
    #[inline]
    pub(super) fn detach(&self) -> Phase {
        match self.phase() {
            phase if phase.is_settled() => phase,
            _ => StateWord(self.state.fetch_or(Mark::Detached as u16, AcqRel)).phase(),
        }
    }

    /// Edits the watchers unless the task is settled. Whoever settles it later sees the flag, and
    /// gets the lock only after the edit.
    fn watch<R>(&self, edit: impl FnOnce(&mut Watchers) -> R) -> Option<R> {
        let mut watchers = self.watchers.lock();
        let state = StateWord(self.state.fetch_or(Mark::Watched as u16, AcqRel));
        (!state.phase().is_settled()).then(|| edit(&mut watchers))
    }

    /// Makes this the waker of whoever holds the handle. False if the task is settled.
    pub(super) fn set_waker(&self, waker: &Waker) -> bool {
        // Cloning and dropping a waker run user code, so both happen outside the lock.
        let mut waker = Some(waker.clone());
        self.watch(|watchers| waker = watchers.replace_handle(waker.take()))
            .is_some()
    }

    /// Adds a blocked thread's waker. The thread must look at the state again before it sleeps.
    pub(crate) fn add_thread(&self, waker: &Waker) {
        let mut watchers = self.watchers.lock();
        self.mark(Mark::Watched);
        let threads = &mut watchers.all().threads;
        if threads.iter().all(|known| known.data() != waker.data()) {
            threads.push(waker.clone());
        }
    }

    pub(super) fn remove_thread(&self, waker: &Waker) {
        if let Some(others) = self.watchers.lock().others() {
            others.threads.retain(|known| known.data() != waker.data());
        }
    }

    /// Edits the interrupt callbacks. False if the task has been interrupted already.
    pub(super) fn edit_callbacks(&self, edit: impl FnOnce(&mut Callbacks)) -> bool {
        let edit = |watchers: &mut Watchers| {
            (!self.state().is_interrupted()).then(|| edit(&mut watchers.all().on_interrupt))
        };
        self.watch(edit).flatten().is_some()
    }

    /// Gives the phase at that moment.
    pub(crate) fn mark(&self, mark: Mark) -> Phase {
        StateWord(self.state.fetch_or(mark as u16, AcqRel)).phase()
    }

    /// Wakes those who wait, to look at a task that has a new mark.
    pub(crate) fn wake_watchers(&self, report: &dyn Report) {
        if self.state().has(Mark::Watched) {
            let mut watchers = self.watchers.lock();
            let threads = watchers.others().map(|all| mem::take(&mut all.threads));
            let wakers = watchers
                .replace_handle(None)
                .into_iter()
                .chain(threads.unwrap_or_default());
            drop(watchers);
            wakers.for_each(|waker| _ = contain(report, || waker.wake()));
        }
    }

    /// Tells the watchers that the task has settled. `before` is what the settling change gave.
    #[inline]
    pub(super) fn notify(&self, before: StateWord, report: &dyn Report) {
        if before.has(Mark::Watched) {
            self.notify_watchers(report);
        }
    }

    fn notify_watchers(&self, report: &dyn Report) {
        let mut watchers = self.watchers.lock();
        let mut handle = watchers.replace_handle(None);
        let others = watchers.others();
        let others = others.map(|all| {
            (
                mem::take(&mut all.threads),
                mem::take(&mut all.on_interrupt),
            )
        });
        drop(watchers);

        // A callback may take any time, so it must not hold up the interrupt.
        let callback = handle.take_if(|_| self.state().has(Mark::HasCallback));
        contain(report, || handle.map(Waker::wake));
        if let Some((threads, on_interrupt)) = others {
            threads.into_iter().for_each(Waker::wake);
            if self.phase().is_interrupted() {
                on_interrupt.fire(report);
            }
        }
        contain(report, || callback.map(Waker::wake));
    }
}
