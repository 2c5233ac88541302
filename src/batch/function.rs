//! A map's function, as its tasks call it.

use std::sync::{Arc, OnceLock};

use super::first_failure::FirstFailure;
use crate::task::{InterruptGuard, Panic, PoolRef, Report, TaskError, on_interrupt};

pub(super) type Function<'scope, Item, T> =
    Arc<Mapper<T, dyn Fn(Item) -> T + Send + Sync + 'scope>>;

/// What a map shares with its tasks.
pub(super) struct Mapper<T, F: ?Sized> {
    /// Where panics are counted.
    pool: PoolRef,
    stop: OnceLock<StopOnError<T>>,
    function: F,
}

struct StopOnError<T> {
    is_error: fn(&T) -> bool,
    first: FirstFailure,
}

impl<T, F> Mapper<T, F> {
    pub(super) fn new(pool: PoolRef, function: F) -> Arc<Self> {
        let stop = OnceLock::new();
        Arc::new(Self {
            pool,
            stop,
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

    /// Gives `Cancelled` for an item that another's failure bars.
    #[inline]
    pub(super) fn call<Item>(&self, index: u64, item: Item) -> Result<T, TaskError>
    where
        F: Fn(Item) -> T,
    {
        if self.bars(index) {
            return Err(TaskError::Cancelled);
        }
        let value = (self.function)(item);
        if self.stop.get().is_some_and(|stop| (stop.is_error)(&value)) {
            self.note_failure(index);
        }
        Ok(value)
    }

    /// As [`Self::call`], for an item that shares its task, and so must not end it with a panic.
    #[inline]
    pub(super) fn call_contained<Item>(&self, index: u64, item: Item) -> Result<T, TaskError>
    where
        F: Fn(Item) -> T,
    {
        Panic::catch(|| self.call(index, item)).unwrap_or_else(|panic| {
            self.note_failure(index);
            self.pool.panicked(&panic);
            Err(TaskError::Panicked(panic))
        })
    }
}
