//! The values that a worker keeps between tasks, for [`WorkerLocal`](crate::WorkerLocal).
//!
//! A value never leaves its thread, so only its worker can drop it. Whoever makes values stale
//! therefore alerts their workers, and each drops its own before it next looks for a task.

use std::any::Any;
use std::cell::RefCell;
use std::mem;
// Not loom's atomics: each model would branch on the alert whenever a worker looks for a task.
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Weak};

use crate::sync::{Mutex, Unparker, local};
use crate::task::{PoolRef, contain};

local! {
    /// `None` on a thread that is no worker.
    static STORE: RefCell<Option<Store>> = RefCell::new(None);
}

/// `edit` must drop no [`Local`], since a destructor may use the store.
fn with_store<R>(edit: impl FnOnce(&mut Store) -> R) -> Option<R> {
    STORE
        .try_with(|store| store.borrow_mut().as_mut().map(edit))
        .ok()?
}

/// What the clones of one `WorkerLocal` share.
#[derive(Default)]
pub(crate) struct Source {
    /// The alerts order a reset for idle workers, and whatever tells a task of it does for that task.
    resets: AtomicU64,
    /// The workers that have built a value. One that comes after a reset has taken this lock sees
    /// that reset.
    workers: Mutex<Vec<Weak<Alert>>>,
}

impl Source {
    /// Builds a value for the calling thread.
    pub(crate) fn build<S: 'static, E>(
        self: &Arc<Self>,
        build: impl FnOnce() -> Result<S, E>,
    ) -> Result<Local, E> {
        // Or one long task that uses many sources would pile their values up.
        drop_stale();
        // The version is read first, so that a reset during the build makes the value stale.
        let kept = with_store(|store| (store.pool.clone(), store.slot(self).version(self)));
        let (pool, version) = kept.unzip();
        Ok(Local {
            value: Box::new(build()?),
            version,
            pool,
        })
    }

    /// Takes a value that the calling worker has kept, and drops any stale ones before it.
    pub(crate) fn take(self: &Arc<Self>) -> Option<Local> {
        loop {
            let (local, version) = with_store(|store| {
                let slot = store.find(self)?;
                Some((slot.kept.pop()?, slot.version(self)))
            })??;
            if local.version == Some(version) {
                return Some(local);
            }
        }
    }

    /// Drops the value instead if it is stale, or if the calling thread is no worker.
    pub(crate) fn keep(self: &Arc<Self>, local: Local) {
        let mut local = Some(local);
        with_store(|store| {
            let slot = store.slot(self);
            let version = Some(slot.version(self));
            slot.kept
                .extend(local.take_if(|local| local.version == version));
        });
    }

    /// Makes the calling worker's values stale, and drops those that are not in use.
    pub(crate) fn discard(self: &Arc<Self>) {
        let kept = with_store(|store| {
            let slot = store.find(self)?;
            slot.discards += 1;
            Some(mem::take(&mut slot.kept))
        });
        drop(kept);
    }

    pub(crate) fn reset(&self) {
        self.resets.fetch_add(1, Relaxed);
        self.alert_workers();
    }

    fn add_worker(&self, alert: &Arc<Alert>) {
        let mut workers = self.workers.lock();
        workers.retain(|worker| worker.strong_count() > 0);
        workers.push(Arc::downgrade(alert));
    }

    fn alert_workers(&self) {
        for alert in self.workers.lock().iter().filter_map(Weak::upgrade) {
            alert.raise();
        }
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        self.alert_workers();
    }
}

/// A value is stale once either count has moved on.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Version {
    resets: u64,
    discards: u64,
}

/// One value. On a worker, a panic in its destructor is counted and fails no task.
pub(crate) struct Local {
    value: Box<dyn Any>,
    /// This and the pool are `None` on a thread that is no worker.
    version: Option<Version>,
    pool: Option<PoolRef>,
}

impl Local {
    pub(crate) fn value<S: 'static>(&mut self) -> &mut S {
        self.value.downcast_mut().expect("a source has one type")
    }
}

impl Drop for Local {
    fn drop(&mut self) {
        if let Some(pool) = &self.pool {
            let value = mem::replace(&mut self.value, Box::new(()));
            contain(pool, || drop(value));
        }
    }
}

/// Tells a worker that some of its values are stale.
pub(super) struct Alert {
    /// The `Release` store in `raise` pairs with the `Acquire` swap in `lower`.
    is_raised: AtomicBool,
    worker: Unparker,
}

impl Alert {
    fn raise(&self) {
        self.is_raised.store(true, Release);
        self.worker.unpark();
    }

    /// A worker that misses it here is unparked, and looks again.
    #[inline]
    pub(super) fn is_raised(&self) -> bool {
        self.is_raised.load(Relaxed)
    }

    /// False if it was not raised.
    fn lower(&self) -> bool {
        self.is_raised.swap(false, Acquire)
    }
}

/// All that one worker keeps.
struct Store {
    pool: PoolRef,
    alert: Arc<Alert>,
    slots: Vec<Slot>,
}

/// What one worker keeps for one source.
struct Slot {
    source: Weak<Source>,
    discards: u64,
    /// The values that are not in use. Nested uses leave more than one.
    kept: Vec<Local>,
}

impl Slot {
    fn version(&self, source: &Source) -> Version {
        Version {
            resets: source.resets.load(Relaxed),
            discards: self.discards,
        }
    }
}

impl Store {
    fn find(&mut self, source: &Arc<Source>) -> Option<&mut Slot> {
        let is_it = |slot: &&mut Slot| slot.source.as_ptr() == Arc::as_ptr(source);
        self.slots.iter_mut().find(is_it)
    }

    fn slot(&mut self, source: &Arc<Source>) -> &mut Slot {
        if self.find(source).is_none() {
            source.add_worker(&self.alert);
            self.slots.push(Slot {
                source: Arc::downgrade(source),
                discards: 0,
                kept: Vec::new(),
            });
        }
        self.find(source).expect("the slot is there")
    }

    fn take_stale(&mut self) -> Vec<Local> {
        let mut stale = Vec::new();
        if self.alert.lower() {
            self.slots.retain_mut(|slot| {
                let version = slot.source.upgrade().map(|source| slot.version(&source));
                stale.extend(slot.kept.extract_if(.., |local| local.version != version));
                version.is_some()
            });
        }
        stale
    }
}

/// Lets the calling thread keep values, until [`drop_locals`].
pub(super) fn keep_locals(pool: PoolRef, worker: Unparker) -> Arc<Alert> {
    let is_raised = AtomicBool::new(false);
    let alert = Arc::new(Alert { is_raised, worker });
    let store = Store {
        pool,
        alert: Arc::clone(&alert),
        slots: Vec::new(),
    };
    STORE.with(|own| own.replace(Some(store)));
    alert
}

/// Drops the values that the calling worker has been alerted to.
pub(super) fn drop_stale() {
    drop(with_store(Store::take_stale));
}

/// For a worker that has retired, so that its values are gone before its stop hook runs.
pub(super) fn drop_locals() {
    drop(STORE.with(RefCell::take));
}
