//! The main lock. Releasing it reconciles the ledger, and then carries out the effects.
//!
//! Effects start threads and run user code, and both take the lock again. So this file and `effects`
//! depend on each other, which is the one circle in the crate.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use super::effects::carry_out;
use super::shared::{Duty, MainLock, Shared};
use super::worker_side::WorkerSide;
use crate::ledger::{Effects, Ledger};
use crate::queue::halves;
use crate::settings::KeepTimers;
use crate::sync::{Backoff, Mutex, MutexGuard};

pub(super) type Guard<'a> = MutexGuard<'a, Ledger<Arc<WorkerSide>>>;

pub(super) struct Locked<'a> {
    shared: &'a Shared,
    duty: Duty,
    /// `None` only while this is dropped.
    guard: Option<Guard<'a>>,
}

#[inline]
pub(super) fn lock(shared: &Shared) -> Locked<'_> {
    Locked::new(shared, lock_raw(shared))
}

/// For the fast path, which knows when there is nothing to reconcile.
#[inline(always)]
pub(super) fn lock_raw(shared: &Shared) -> Guard<'_> {
    let main = if shared.is_forked() {
        after_fork(shared)
    } else {
        &shared.main
    };
    main.lock_hot(&shared.contention)
}

/// A terminated ledger, so that every call in a forked child is refused or returns at once.
#[cold]
fn after_fork(shared: &Shared) -> &MainLock {
    shared.after_fork.get_or_init(|| {
        let settings = shared
            .main
            .try_lock()
            .map(|ledger| ledger.settings().clone());
        let settings = settings.unwrap_or_default();
        let (back, front) = halves(settings.queue);
        let side = WorkerSide::new(shared.clock.clone(), Backoff::None, front);
        let mut ledger = Ledger::new(side, back, settings, KeepTimers::None, None);
        ledger.terminate();
        ledger.reconcile();
        Box::new(Mutex::new(ledger))
    })
}

/// Gives what is left to do.
#[inline]
pub(super) fn unlock(mut guard: Guard<'_>) -> Option<Effects> {
    let effects = guard.reconcile();
    unlock_unchanged(guard);
    effects
}

#[inline(always)]
pub(super) fn unlock_unchanged(guard: Guard<'_>) {
    if cfg!(debug_assertions) {
        guard.check();
    }
}

impl<'a> Locked<'a> {
    #[inline]
    pub(super) fn new(shared: &'a Shared, guard: Guard<'a>) -> Self {
        let (guard, duty) = (Some(guard), Duty::None);
        Self {
            shared,
            duty,
            guard,
        }
    }

    #[inline]
    pub(super) fn on_duty(mut self, duty: Duty) -> Self {
        self.duty = duty;
        self
    }

    #[inline]
    pub(super) fn shared(&self) -> &'a Shared {
        self.shared
    }

    /// Runs `work` with the lock released.
    #[inline]
    pub(super) fn unlocked<R>(&mut self, work: impl FnOnce() -> R) -> R {
        self.release();
        let result = work();
        self.guard = Some(lock_raw(self.shared));
        result
    }

    /// Lets others have the lock, between two slices of a long job.
    pub(super) fn give_way(&mut self) {
        let shared = self.shared;
        self.unlocked(|| shared.contention.give_way());
    }

    /// A quicker drop, if only tasks or timers have come and gone in this hold of the lock.
    #[inline]
    pub(super) fn end_flow(mut self) {
        let mut guard = self.guard.take().expect("the lock is held");
        let effects = guard.reconcile_flow();
        unlock_unchanged(guard);
        if let Some(effects) = effects {
            carry_out(self.shared, effects, self.duty);
        }
    }

    fn release(&mut self) {
        if let Some(effects) = self.guard.take().and_then(unlock) {
            carry_out(self.shared, effects, self.duty);
        }
    }
}

impl Drop for Locked<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.guard.is_some() {
            self.release();
        }
    }
}

impl Deref for Locked<'_> {
    type Target = Ledger<Arc<WorkerSide>>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        self.guard.as_ref().expect("the lock is held")
    }
}

impl DerefMut for Locked<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.guard.as_mut().expect("the lock is held")
    }
}
