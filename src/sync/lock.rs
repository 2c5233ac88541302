//! Locks without poisoning: no user code runs under the pool's locks, so no panic can leave their
//! data half changed.

use std::sync::PoisonError;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::primitives::{self, Blank, CAN_SPIN, MutexGuard};
use super::spin::pause;

/// How a thread that finds a hot lock taken leaves its cache line alone, before it sleeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Backoff {
    None,
    /// For a lock that each side needs seldom, or briefly.
    Short,
    /// For a lock that both sides need all the time. Each gets long turns with the data in its cache.
    Long,
}

impl Backoff {
    fn pauses(self) -> impl Iterator<Item = Duration> {
        let nanos: &[u64] = match self {
            Self::None => &[],
            Self::Short => &[100, 100, 200, 400, 800, 1_200, 1_200],
            Self::Long => &[400, 6_000, 12_000, 12_000],
        };
        nanos.iter().copied().map(Duration::from_nanos)
    }
}

/// How threads compete for one hot lock.
#[derive(Debug)]
pub(crate) struct Contention {
    backoff: Backoff,
    /// A hint, so it needs no ordering.
    sleepers: CachePadded<AtomicUsize>,
}

impl Contention {
    pub(crate) fn new(backoff: Backoff) -> Self {
        let sleepers = CachePadded::default();
        Self { backoff, sleepers }
    }

    /// For a thread that has released the lock between two slices of a long job. The lock is not
    /// fair, so that thread would have it again before any sleeper woke.
    pub(crate) fn give_way(&self) {
        /// About as long as a wake-up takes.
        const TURN: Duration = Duration::from_micros(50);
        if self.sleepers.load(Relaxed) > 0 {
            std::thread::sleep(TURN);
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Mutex<T>(primitives::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(primitives::Mutex::new(value))
    }

    /// Copied from a constant, which is quicker than building it around its padding.
    #[inline(always)]
    pub(crate) fn blank() -> Self
    where
        T: Blank,
    {
        Self(primitives::blank_mutex())
    }

    #[inline]
    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline]
    pub(crate) fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        self.0.try_lock().ok()
    }

    /// For a lock that its holder may take again within nanoseconds. `lock` would poll it, which
    /// slows the holder, and then sleep, which costs the holder a system call.
    #[inline]
    pub(crate) fn lock_hot(&self, contention: &Contention) -> MutexGuard<'_, T> {
        if !CAN_SPIN {
            return self.lock();
        }
        self.try_lock().unwrap_or_else(|| self.back_off(contention))
    }

    #[cold]
    fn back_off(&self, contention: &Contention) -> MutexGuard<'_, T> {
        for duration in contention.backoff.pauses() {
            pause(duration);
            if let Some(guard) = self.try_lock() {
                return guard;
            }
        }
        contention.sleepers.fetch_add(1, Relaxed);
        let guard = self.lock();
        contention.sleepers.fetch_sub(1, Relaxed);
        guard
    }
}

#[derive(Debug, Default)]
pub(crate) struct Condvar(primitives::Condvar);

impl Condvar {
    pub(crate) fn wait<'a, T>(&self, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
        self.0.wait(guard).unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn notify_all(&self) {
        self.0.notify_all();
    }
}
