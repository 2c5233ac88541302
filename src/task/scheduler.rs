//! What a task's handle needs from its pool.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use crossbeam_utils::CachePadded;

use super::cell::{Aborted, TaskRef};
use super::meta::Meta;
use super::panic::Panic;
use super::report::Report;
use super::role::PoolId;
use super::stamp::Stamp;
use super::wrappers::Decorate;
use crate::stats::DropCause;
use crate::sync::{Budget, Signal, Spinner, Streak, local, os};

local! {
    static SPINNER: Spinner = Spinner::new();
}

/// When a worker that waits for a task of its own pool runs that task itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Help {
    /// Always, unless the pool was built with `run_on_join(false)`.
    Join,
    /// The wait ends only when this task has.
    Always,
    /// Only if no worker is free, since the wait may end with another task.
    WhenBusy,
    /// Only if no other worker can go on, since the wait has a time-out to keep.
    LastResort,
}

pub(crate) trait Scheduler: Decorate + Report + Send + Sync {
    /// Cancels a task that waits in the pool, and frees its place. `None` if it has moved on.
    fn withdraw(&self, task: &TaskRef) -> Option<Aborted>;

    /// Runs the task on the calling worker if it may, or else the task that has its key. False if
    /// nothing was run.
    fn help(&self, task: &TaskRef, help: Help) -> bool;

    /// Calls `sleep`, and counts the worker as blocked meanwhile. The pool raises the signal when
    /// the worker should try to help again, and does not call `sleep` if it should now.
    fn block(&self, task: &TaskRef, help: Help, signal: &Arc<Signal>, sleep: &mut dyn FnMut());
}

#[derive(Debug)]
struct Link {
    pool: Weak<dyn Scheduler>,
    id: PoolId,
    may_spin: bool,
    budget: Budget,
    /// [`os::forks`] when the pool started its first thread. Threads' starts order it.
    started_after_forks: AtomicU32,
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
            is_awaited: CachePadded::default(),
            searches: CachePadded::default(),
        };
        Self(Arc::new(link.into()))
    }

    #[inline]
    pub(crate) fn get(&self) -> Option<Arc<dyn Scheduler>> {
        self.0.pool.upgrade()
    }

    /// The pool, if the calling thread is one of its workers.
    #[inline]
    pub(crate) fn as_worker(&self) -> Option<Arc<dyn Scheduler>> {
        self.0.id.worker().and_then(|_| self.get())
    }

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

    pub(crate) fn is_worker(&self) -> bool {
        self.0.id.worker().is_some()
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
