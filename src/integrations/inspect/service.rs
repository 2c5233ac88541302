//! What an inspector's threads share: its pools, what clients may do, and whether it is closing.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::history::History;
use super::pool::{self, WeakPool};
use super::protocol::{Failure, excerpt};
use crate::api::Executor;
use crate::stats::Stats;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Access {
    ReadOnly,
    Changes,
}

pub(super) struct Service {
    pub(super) access: Access,
    pools: Mutex<Vec<(WeakPool, History)>>,
    is_closed: Mutex<bool>,
    closed: Condvar,
}

/// The inspector is being dropped.
pub(super) struct Closed;

/// No code that could panic runs under the inspector's locks.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Service {
    pub(super) fn new(access: Access, pools: Vec<WeakPool>) -> Self {
        let service = Self {
            access,
            pools: Mutex::default(),
            is_closed: Mutex::new(false),
            closed: Condvar::new(),
        };
        pools.into_iter().for_each(|pool| service.insert(pool));
        service
    }

    /// A step of its own, so that an inspector that fails to start leaves the pools as they were.
    pub(super) fn prepare_pools(&self) {
        self.pools().iter().for_each(|pool| self.prepare(pool));
    }

    pub(super) fn add(&self, pool: WeakPool) {
        if let Some(pool) = pool.upgrade() {
            self.prepare(&pool);
        }
        self.insert(pool);
    }

    fn prepare(&self, pool: &Executor) {
        if self.access == Access::Changes {
            pool::make_cancellable(pool);
        }
    }

    fn insert(&self, pool: WeakPool) {
        let Some(live) = pool.upgrade() else { return };
        let mut history = History::default();
        history.note(Instant::now(), live.stats());
        let mut pools = lock(&self.pools);
        pools.retain(|(pool, _)| !pool.is_freed());
        if pools.iter().all(|(other, _)| *other != pool) {
            pools.push((pool, history));
        }
    }

    pub(super) fn pools(&self) -> Vec<Executor> {
        // Copied, since letting go of a pool may run the destructors of its hooks.
        let pools: Vec<_> = (lock(&self.pools).iter())
            .map(|(pool, _)| pool.clone())
            .collect();
        pools.iter().filter_map(WeakPool::upgrade).collect()
    }

    pub(super) fn note_counts(&self) {
        for pool in self.pools() {
            let stats = pool.stats();
            self.with_history(&WeakPool::new(&pool), |history| {
                history.note(Instant::now(), stats)
            });
        }
    }

    pub(super) fn a_minute_ago(&self, pool: &WeakPool) -> Option<(Instant, Stats)> {
        self.with_history(pool, |history| history.a_minute_ago())?
    }

    fn with_history<R>(&self, pool: &WeakPool, work: impl FnOnce(&mut History) -> R) -> Option<R> {
        let mut pools = lock(&self.pools);
        let found = pools.iter_mut().find(|(other, _)| other == pool);
        found.map(|(_, history)| work(history))
    }

    pub(super) fn find(&self, name: &str) -> Result<Executor, Failure> {
        let pools = self.pools();
        let mut found = pools.iter().filter(|pool| pool.name() == name);
        let name = excerpt(name);
        Err(Failure::Refused(match (found.next(), found.next()) {
            (Some(pool), None) => return Ok(pool.clone()),
            (Some(_), Some(_)) => format!(
                "several pools are named `{name}`; the program must give each a name of its own"
            ),
            _ if pools.is_empty() => format!("no pool is named `{name}`; the program serves none"),
            _ => {
                let names: Vec<_> = pools.iter().map(|pool| excerpt(pool.name())).collect();
                let names = names.join("`, `");
                format!("no pool is named `{name}`; the program serves `{names}`")
            }
        }))
    }

    pub(super) fn close(&self) {
        *lock(&self.is_closed) = true;
        self.closed.notify_all();
    }

    pub(super) fn sleep(&self, time: Duration) -> Result<(), Closed> {
        let is_closed = lock(&self.is_closed);
        let wait = self.closed.wait_timeout_while(is_closed, time, |is| !*is);
        let (is_closed, _) = wait.unwrap_or_else(PoisonError::into_inner);
        if *is_closed { Err(Closed) } else { Ok(()) }
    }
}
