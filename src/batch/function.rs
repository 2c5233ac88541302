//! A map's function, as its tasks call it.

use std::sync::{Arc, OnceLock};

use super::first_failure::FirstFailure;
use super::handback::Handback;
use crate::api::RunError;
use crate::task::{InterruptGuard, Panic, PoolRef, Report, TaskError, on_interrupt};

pub(super) type Function<'scope, Item, T> =
    Arc<Mapper<T, dyn Fn(Item) -> T + Send + Sync + 'scope>>;

/// What a map shares with its tasks.
pub(super) struct Mapper<T, F: ?Sized> {
    /// Where panics are counted.
    pool: PoolRef,
    stop: OnceLock<StopOnError<T>>,
    pub(super) handback: Handback,
    function: F,
}

struct StopOnError<T> {
    is_error: fn(&T) -> bool,
    first: FirstFailure,
}

impl<T, F> Mapper<T, F> {
    pub(super) fn new(pool: PoolRef, function: F) -> Arc<Self> {
        Arc::new(Self {
            pool,
            stop: OnceLock::new(),
            handback: Handback::default(),
            function,
        })
    }
}

impl<T, F: ?Sized> Mapper<T, F> {
    /// From now on, a failure keeps other items from starting.
    pub(super) fn stop_on_error(&self, is_error: fn(&T) -> bool, first: FirstFailure) {
        self.stop.get_or_init(|| StopOnError { is_error, first });
    }

    #[inline]
    pub(super) fn bars(&self, index: u64) -> bool {
        self.stop.get().is_some_and(|stop| stop.first.bars(index))
    }

    pub(super) fn note_failure(&self, index: u64) {
        if let Some(stop) = self.stop.get() {
            stop.first.note(index);
        }
    }

    /// A task that times out has failed at that moment, though it may not return for long.
    #[inline]
    pub(super) fn fail_on_interrupt(&self, index: u64) -> Option<InterruptGuard> {
        let first = self.stop.get()?.first.clone();
        Some(on_interrupt(move || first.note(index)))
    }

    /// `None` for an item that another's failure bars.
    #[inline]
    pub(super) fn call<Item>(&self, index: u64, item: Item) -> Option<T>
    where
        F: Fn(Item) -> T,
    {
        let Some(stop) = self.stop.get() else {
            return Some((self.function)(item));
        };
        if stop.first.bars(index) {
            return None;
        }
        let value = (self.function)(item);
        if (stop.is_error)(&value) {
            stop.first.note(index);
        }
        Some(value)
    }

    /// This is for an item that shares its task, and so must not end it with a panic.
    #[cold]
    pub(super) fn note_panic(&self, index: u64, panic: Panic) -> RunError {
        self.note_failure(index);
        self.pool.panicked(&panic);
        RunError::Task(TaskError::Panicked(panic))
    }
}

/// The result of an item that another's failure bars.
#[inline]
pub(super) fn barred() -> RunError {
    RunError::Task(TaskError::Cancelled)
}
