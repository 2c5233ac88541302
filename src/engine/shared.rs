//! The state that a pool's handles and threads share.

use std::borrow::Cow;
use std::fmt::Display;
use std::io;
use std::panic::Location;
use std::sync::{Arc, OnceLock, Weak};

use crossbeam_utils::CachePadded;

use super::activity::Activities;
use super::deferred::Deferred;
use super::hooks::{Around, Factory, Handler, Hook, Hooks, Submitted};
use super::observer::{Fate, Integration, Observer, Observers};
use super::switches::Switches;
use super::worker_side::WorkerSide;
use crate::ledger::{Ledger, Outside};
use crate::reason::RejectReason;
use crate::stats::{Counters, DropCause};
use crate::sync::thread::JoinHandle;
use crate::sync::{Budget, Clock, Contention, Mutex, os};
use crate::task::{
    Arena, Body, Decorate, Extras, FailedRun, Kind, Meta, Panic, PoolId, PoolRef, Pooled, Report,
    Setup, Stamp, StopSignal, TaskHandle, TaskRef, Wrappers, contain,
};

/// What else the thread that releases the main lock has to do, and so which effects it may take on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Duty {
    None,
    /// It is a worker between two tasks. It calls wakers, and no other user code.
    Tasks,
    /// It runs no user code.
    Clock,
}

pub(super) type MainLock = Mutex<Ledger<Arc<WorkerSide>>>;

/// A thread that has left, with the system's number for it.
pub(super) type Departed = (Option<u64>, Option<JoinHandle<()>>);

pub(crate) struct Shared {
    pub(super) main: CachePadded<MainLock>,
    pub(super) contention: Contention,
    /// Stands in for `main` in a forked child, where a thread that is gone may hold that.
    pub(super) after_fork: OnceLock<Box<MainLock>>,
    pub(super) side: Arc<WorkerSide>,
    pub(super) arena: Arc<Arena>,
    pub(super) switches: Switches,
    /// Each edit of the settings that has had to run again holds a clone.
    pub(super) outrun_edits: Arc<()>,
    pub(super) deferred: Mutex<Deferred>,
    /// Until they have been joined.
    pub(super) departed: Mutex<Vec<Departed>>,
    /// Held while the threads are joined, so that a second awaiter waits for that too.
    pub(super) joining: Mutex<()>,
    pub(super) stop: Arc<StopSignal>,
    pub(super) handler: Mutex<Option<Handler>>,
    pub(super) factory: Mutex<Option<Factory>>,
    /// A copy of the last refusal of a thread.
    pub(super) thread_error: Mutex<Option<io::Error>>,
    pub(super) activities: Option<Activities>,

    pub(super) me: Weak<Self>,
    pub(super) pool_ref: PoolRef,
    pub(super) id: PoolId,
    pub(super) name: String,
    pub(super) thread_prefix: String,
    pub(super) stack_size: Option<usize>,
    pub(super) clock: Clock,
    pub(super) observers: Observers,
    pub(super) hooks: Hooks,
    pub(super) run_on_join: bool,
}

impl Shared {
    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn clock(&self) -> &Clock {
        &self.clock
    }

    #[inline]
    pub(crate) fn pool_ref(&self) -> PoolRef {
        self.pool_ref.clone()
    }

    pub(crate) fn arc(&self) -> Arc<Self> {
        self.me.upgrade().expect("a borrowed pool is alive")
    }

    /// Whether the pool's end waits for the calling thread, which therefore cannot wait for that.
    pub(crate) fn waits_for_caller(&self) -> bool {
        // On some systems a thread's role is gone before its other locals are.
        let has_departed = |id| {
            self.departed
                .lock()
                .iter()
                .any(|thread| thread.0 == Some(id))
        };
        !self.is_forked()
            && (self.id.waits_for_caller() || os::thread_id().is_some_and(has_departed))
    }

    /// Whether the calling thread is in one of the pool's tasks, or is one of its workers.
    pub(crate) fn is_own_task(&self) -> bool {
        self.id.is_own_task()
    }

    /// Whether the calling thread is the worker of a pool of one thread.
    #[inline]
    pub(super) fn keeps_order(&self) -> bool {
        self.switches.is_single() && self.id.worker().is_some()
    }

    #[inline]
    pub(crate) fn is_forked(&self) -> bool {
        self.pool_ref.is_forked()
    }

    pub(crate) fn budget(&self) -> Budget {
        self.pool_ref.budget()
    }

    #[inline]
    pub(super) fn counters(&self) -> &Counters {
        self.side.counters()
    }

    /// What is known of the running tasks, if the pool times them or reports slow ones.
    #[inline]
    pub(crate) fn activities(&self) -> Option<&Activities> {
        self.activities.as_ref().filter(|_| !self.is_forked())
    }

    #[cfg(feature = "metrics")]
    pub(crate) fn denied_permits(&self) -> u64 {
        self.counters().denied_permits.get()
    }

    #[inline]
    pub(super) fn record(
        &self,
        label: Option<&Cow<'static, str>>,
        stamp: Option<Stamp>,
        fate: Fate,
    ) {
        if self.switches.is_recording() && !self.is_forked() {
            let at = stamp
                .map_or_else(|| self.clock.now(), Stamp::arrived)
                .instant();
            self.observe(|observer| observer.task_ended(at, label, fate));
        }
    }

    pub(crate) fn thread_error(&self) -> Option<io::Error> {
        self.thread_error.lock().as_ref().map(copy_of)
    }

    pub(crate) fn set_handler(&self, handler: Handler) {
        let earlier = self.handler.lock().replace(handler);
        drop(earlier);
    }

    pub(crate) fn set_factory(&self, factory: Factory) {
        let earlier = self.factory.lock().replace(factory);
        drop(earlier);
    }

    /// Whether a task needs a cell even if nobody wants its result.
    #[inline]
    pub(crate) fn needs_cell(&self, meta: &Meta) -> bool {
        self.needs_extras(meta) || self.keeps_order()
    }

    #[inline]
    fn needs_extras(&self, meta: &Meta) -> bool {
        self.has_options(meta) || !self.hooks.decorators.is_empty()
    }

    #[inline]
    fn has_options(&self, meta: &Meta) -> bool {
        !meta.is_priority_alone() || self.switches.needs_cells()
    }

    /// The stand-in that spares a task its cell, if one decorator is all that it needs a cell for.
    #[inline]
    pub(crate) fn stand_in(&self, meta: &Meta) -> Option<Around> {
        match &self.hooks.decorators[..] {
            [only] if !self.has_options(meta) && !self.keeps_order() => {
                contain(self, only.stand_in).flatten()
            }
            _ => None,
        }
    }

    /// Makes a loose task, and runs the decorators' captures for it.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn new_task<B: Body + 'static>(
        &self,
        body: B,
        meta: &Meta,
        submitted: Submitted,
    ) -> (TaskRef, TaskHandle<B::Output>) {
        TaskHandle::pair(
            body,
            meta.kind,
            self.setup(meta, submitted),
            self.pool_ref(),
        )
    }

    #[inline]
    pub(crate) fn arena(&self) -> &Arc<Arena> {
        &self.arena
    }

    /// Where a new task's cell goes, and what it needs beyond its header.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn setup(&self, meta: &Meta, submitted: Submitted) -> Setup<'_> {
        let arena = self.arena.for_task(meta);
        let is_plain = meta.priority == 0 && !self.needs_extras(meta) && self.activities.is_none();
        let caller = Location::caller();
        let extras = (!is_plain).then(|| self.extras(arena, meta, submitted, caller));
        Setup { arena, extras }
    }

    fn extras(
        &self,
        arena: Option<&Arc<Arena>>,
        meta: &Meta,
        submitted: Submitted,
        caller: &'static Location<'static>,
    ) -> Pooled<Extras> {
        Arena::keep_records_together();
        let wrappers = self.hooks.capture(arena, meta, submitted, self);
        let (wrappers, location) = (wrappers.collect(), meta.location.or(Some(caller)));
        Pooled::new(arena, || {
            Extras::new(
                Meta {
                    location,
                    ..meta.clone()
                },
                wrappers,
            )
        })
    }

    pub(crate) fn observe(&self, tell: impl Fn(&dyn Observer)) {
        for observer in self.observers.iter().filter_map(OnceLock::get) {
            // An observer's own panic is only counted, or telling of it could go on forever.
            contain(self.counters(), || tell(&**observer));
        }
    }

    /// The pool's observer of this type, if it has one.
    #[cfg(any(feature = "timing", feature = "tower"))]
    pub(crate) fn observer<T: Observer>(&self) -> Option<&T> {
        let mut observers = self.observers.iter().filter_map(OnceLock::get);
        observers.find_map(|observer| (&**observer as &dyn std::any::Any).downcast_ref())
    }

    /// Does nothing if the pool has an observer for that integration.
    pub(crate) fn add_observer(&self, integration: Integration, observer: Box<dyn Observer>) {
        _ = self.observers[integration as usize].set(observer);
    }

    pub(crate) fn note_failed_start(&self, error: &io::Error) {
        let copy = contain(self, || copy_of(error));
        *self.thread_error.lock() = copy;
        self.counters().failed_starts.bump();
        self.observe(|observer| observer.thread_refused(&self.name, error));
    }

    /// Gives the reason as the caller is to hear it.
    pub(super) fn count_rejection(&self, reason: RejectReason) -> RejectReason {
        let reason = if self.is_forked() {
            RejectReason::Forked
        } else {
            reason
        };
        self.counters().rejected(reason).bump();
        reason
    }

    /// As `count_rejection`, for a task that will not run.
    pub(super) fn refuse(
        &self,
        meta: &Meta,
        stamp: Option<Stamp>,
        reason: RejectReason,
    ) -> RejectReason {
        self.record(meta.label.as_ref(), stamp, Fate::Refused);
        self.count_rejection(reason)
    }

    pub(super) fn call_hook(&self, hook: &Option<Hook>) {
        if let Some(hook) = hook {
            contain(self, || hook());
        }
    }

    pub(super) fn thread_name(&self, suffix: impl Display) -> String {
        format!("{}{suffix}", self.thread_prefix)
    }
}

/// The original may be of a factory's own type, whose destructor is user code.
fn copy_of(error: &io::Error) -> io::Error {
    let described = || io::Error::new(error.kind(), error.to_string());
    error
        .raw_os_error()
        .map_or_else(described, io::Error::from_raw_os_error)
}

impl Decorate for Shared {
    fn capture_context(&self) -> Wrappers {
        let (arena, meta) = (Some(&self.arena), Meta::of(Kind::Plain));
        let decorators = self.hooks.capture(arena, meta, Submitted::Now, self);
        let runtime = self.hooks.context_wrapper(&self.arena);
        runtime.into_iter().chain(decorators).collect()
    }
}

impl Report for Shared {
    fn panicked(&self, panic: &Panic) {
        self.counters().panicked.bump();
        self.observe(|observer| observer.panicked(&self.name, panic));
    }

    fn run_failed(&self, series: &Meta, cause: FailedRun) {
        self.counters().failed_runs.bump();
        self.observe(|observer| observer.run_failed(&self.name, series, cause));
    }

    fn dropped(&self, cause: DropCause) {
        self.counters().dropped(cause).bump();
    }

    fn completed(&self) {
        self.counters().completed.bump();
    }

    fn never_ran(&self, meta: &Meta, stamp: Option<Stamp>) {
        self.record(meta.label.as_ref(), stamp, Fate::Dropped);
    }
}
