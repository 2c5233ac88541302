//! What a task's handle needs from its pool.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use crossbeam_utils::CachePadded;

use super::cell::{Aborted, TaskRef};
use super::header::Header;
use super::meta::Meta;
use super::panic::Panic;
use super::phase::{Mark, Phase};
use super::report::Report;
use super::role::PoolId;
use super::stamp::Stamp;
use super::wrappers::Decorate;
use crate::stats::DropCause;
use crate::sync::{Budget, Sleeper, Spinner, Spinning, Streak, Tick, local, os};

local! {
    static SPINNER: Spinner = Spinner::new(Spinning::Joining);
}

/// What must become of a task for a wait to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Until {
    /// Its handle has its answer.
    Settled,
    /// The pool has done with all that it borrows, for which even an interrupted task must return.
    Released,
}

impl Until {
    /// A task that was found to deadlock ends the wait too, unless it runs and must be waited for.
    pub(crate) fn ends_wait_for(self, task: &Header) -> bool {
        let state = task.state();
        let is_deadlocked = state.has(Mark::Deadlocked);
        match self {
            Self::Settled => state.phase().is_settled() || is_deadlocked,
            Self::Released => {
                state.is_released() || is_deadlocked && state.phase() < Phase::Running
            }
        }
    }
}

/// The kind of call that waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Way {
    /// A handle's own, which `run_on_join(false)` keeps from running the task.
    Join,
    /// That of a batch or a scope.
    Batch,
    /// A stream's. Its reader can never run the task, which would fill the stream and block.
    Stream,
}

/// What could end a wait, beside its tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OtherEnd {
    None,
    TimeOut,
    /// It also waits for tasks of another pool.
    OtherPool,
}

/// What an interrupt of the task that waits does to the wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Interrupts {
    EndWait,
    Ignored,
}

/// The tasks that would end a wait too, and that it has not named. Each name costs the pool some work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LeftOut {
    Nothing,
    Unknown,
    /// Each is held back by the same things as one of the first so many named tasks, while that waits.
    AlikeFirst(usize),
}

/// How a thread's sleep in its own pool has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Slept {
    Over,
    /// The tasks that it has named are stuck, and those that it has left out may not be.
    NamedTooFew,
}

/// What a task waits for, in its own pool.
pub(crate) struct Awaited {
    /// Any one of these ends the wait.
    pub(crate) tasks: Vec<TaskRef>,
    pub(crate) left_out: LeftOut,
    pub(crate) until: Until,
    pub(crate) way: Way,
    pub(crate) other_end: OtherEnd,
}

impl Awaited {
    /// Whether the wait can end only if one of the named tasks can.
    pub(crate) fn is_complete(&self) -> bool {
        match self.left_out {
            LeftOut::Nothing => true,
            LeftOut::Unknown => false,
            LeftOut::AlikeFirst(count) => {
                (self.tasks[..count].iter()).all(|it| it.phase().is_waiting())
            }
        }
    }
}

pub(crate) trait Scheduler: Decorate + Report + Send + Sync {
    /// Cancels a task that waits in the pool, and frees its place. `None` if it has moved on.
    fn withdraw(&self, task: &TaskRef) -> Option<Aborted>;

    /// Runs one of the tasks on the calling thread, or a task that must run before them, if no worker
    /// is free for it. False if nothing was run.
    fn help(&self, awaited: &Awaited, interrupts: Interrupts) -> bool;

    /// Sleeps, and counts the calling thread as waiting meanwhile. It runs a task if the pool wakes
    /// it with one.
    fn block(
        &self,
        awaited: Awaited,
        interrupts: Interrupts,
        sleeper: &Sleeper,
        until: Tick,
    ) -> Slept;

    /// Lets the pool ask again for its clock thread.
    fn retry_clock(&self);
}

#[derive(Debug)]
struct Link {
    pool: Weak<dyn Scheduler>,
    id: PoolId,
    may_spin: bool,
    budget: Budget,
    /// [`os::forks`] when the pool started its first thread. Threads' starts order it.
    started_after_forks: AtomicU32,
    /// A hint that the system has refused the pool its clock thread.
    lacks_clock: AtomicBool,
    /// A hint that somebody waits for a result, and so will submit no more until it comes.
    is_awaited: CachePadded<AtomicBool>,
    searches: CachePadded<Streak>,
}

/// A link to a pool that keeps nothing of it alive. One word, since every handle has one.
#[derive(Clone, Debug)]
pub(crate) struct PoolRef(Arc<CachePadded<Link>>);

impl PoolRef {
    pub(crate) fn new(
        pool: Weak<dyn Scheduler>,
        id: PoolId,
        may_spin: bool,
        budget: Budget,
    ) -> Self {
        let started_after_forks = u32::MAX.into();
        let link = Link {
            pool,
            id,
            may_spin,
            budget,
            started_after_forks,
            lacks_clock: AtomicBool::new(false),
            is_awaited: CachePadded::default(),
            searches: CachePadded::default(),
        };
        Self(Arc::new(link.into()))
    }

    #[inline]
    pub(crate) fn get(&self) -> Option<Arc<dyn Scheduler>> {
        self.0.pool.upgrade()
    }

    /// The pool, if the calling thread is in one of its tasks.
    #[inline]
    pub(crate) fn as_own(&self) -> Option<Arc<dyn Scheduler>> {
        self.is_own_task().then(|| self.get())?
    }

    #[inline]
    pub(crate) fn is(&self, other: &Self) -> bool {
        self.0.id == other.0.id
    }

    pub(crate) fn lacks_clock(&self) -> bool {
        self.0.lacks_clock.load(Relaxed)
    }

    pub(crate) fn set_lacks_clock(&self, lacks_clock: bool) {
        self.0.lacks_clock.store(lacks_clock, Relaxed);
    }

    #[inline]
    pub(crate) fn is_own_task(&self) -> bool {
        self.0.id.is_own_task()
    }

    /// Spins until `ready`, if and while that pays. False if it gave up, or did not try.
    #[inline]
    pub(crate) fn spin_until(&self, ready: impl FnMut() -> bool) -> bool {
        self.set_awaited(true);
        self.may_spin()
            && SPINNER
                .try_with(|spinner| spinner.spin(ready))
                .unwrap_or(false)
    }

    /// The streak of the workers' waits for a task.
    #[inline]
    pub(crate) fn searches(&self) -> &Streak {
        &self.0.searches
    }

    #[inline]
    pub(crate) fn is_awaited(&self) -> bool {
        self.0.is_awaited.load(Relaxed)
    }

    /// Writes only a change, so that the cache line is mostly shared.
    #[inline]
    pub(crate) fn set_awaited(&self, is_awaited: bool) {
        if self.is_awaited() != is_awaited {
            self.0.is_awaited.store(is_awaited, Relaxed);
        }
    }

    #[inline]
    pub(crate) fn may_spin(&self) -> bool {
        self.0.may_spin
    }

    #[inline]
    pub(crate) fn budget(&self) -> Budget {
        self.0.budget
    }

    /// Before the pool starts any thread.
    pub(crate) fn note_thread(&self) {
        os::watch_forks();
        self.0.started_after_forks.fetch_min(os::forks(), Relaxed);
    }

    /// Whether this is a forked child, in which the pool's threads are gone.
    #[inline]
    pub(crate) fn is_forked(&self) -> bool {
        let forks = os::forks();
        forks > 0 && self.0.started_after_forks.load(Relaxed) < forks
    }
}

impl Report for PoolRef {
    fn panicked(&self, panic: &Panic) {
        if let Some(pool) = self.get() {
            pool.panicked(panic);
        }
    }

    fn dropped(&self, cause: DropCause) {
        if let Some(pool) = self.get() {
            pool.dropped(cause);
        }
    }

    fn never_ran(&self, meta: &Meta, stamp: Option<Stamp>) {
        if let Some(pool) = self.get().filter(|_| stamp.is_some()) {
            pool.never_ran(meta, stamp);
        }
    }
}
