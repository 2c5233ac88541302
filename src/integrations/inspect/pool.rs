//! All that the inspector asks of the engine.

use std::sync::{Arc, Weak};

use crate::api::Executor;
use crate::engine::{self, Shared};
pub(super) use crate::engine::{Fate, RunningTask};
use crate::settings::{Settings, SettingsError};
use crate::state::State;

#[derive(Clone, Debug)]
pub(super) struct WeakPool(Weak<Shared>);

impl WeakPool {
    pub(super) fn new(pool: &Executor) -> Self {
        Self(Arc::downgrade(&pool.shared))
    }

    /// `None` once the pool has terminated, even if a handle to it lives on.
    pub(super) fn upgrade(&self) -> Option<Executor> {
        let shared = self.0.upgrade()?;
        (engine::state(&shared) != State::Terminated).then_some(Executor { shared })
    }

    pub(super) fn is_freed(&self) -> bool {
        self.0.strong_count() == 0
    }
}

impl PartialEq for WeakPool {
    fn eq(&self, other: &Self) -> bool {
        self.0.ptr_eq(&other.0)
    }
}

pub(super) fn reconfigure(
    pool: &Executor,
    mut edit: impl FnMut(&mut Settings),
) -> Result<(), SettingsError> {
    engine::reconfigure(&pool.shared, &mut edit)
}

pub(super) fn pause(pool: &Executor) {
    engine::pause(&pool.shared);
}

pub(super) fn resume(pool: &Executor) {
    engine::resume(&pool.shared);
}

pub(super) fn make_cancellable(pool: &Executor) {
    engine::make_cancellable(&pool.shared);
}

pub(super) fn cancel_running(pool: &Executor, id: u64) -> bool {
    engine::cancel_running(&pool.shared, id)
}
