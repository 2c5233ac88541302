//! The items that one task of a map works through, and their results.

use std::sync::Arc;

use crate::api::RunError;
use crate::task::{Panic, PoolRef, Report, TaskError, is_interrupted};

pub(super) type Function<'scope, Item, T> = Arc<dyn Fn(Item) -> T + Send + Sync + 'scope>;

pub(super) enum Items<Item> {
    One(Item),
    /// With where to count their panics.
    Many(Vec<Item>, PoolRef),
}

pub(super) enum Results<T> {
    One(T),
    Many(Vec<Result<T, TaskError>>),
}

/// What a task gives back. The function comes with it, to be lent to a later task: a count of
/// references that changed on both sides would cost each a cache miss.
pub(super) type Mapped<'scope, Item, T> = (Results<T>, Function<'scope, Item, T>);

impl<Item> Items<Item> {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::One(_) => 1,
            Self::Many(items, _) => items.len(),
        }
    }

    #[inline]
    pub(super) fn map<T>(self, function: Function<'_, Item, T>) -> Mapped<'_, Item, T> {
        let results = match self {
            Self::One(item) => Results::One(function(item)),
            Self::Many(items, pool) => {
                let mut is_cut_short = false;
                let map = |(index, item): (usize, Item)| {
                    is_cut_short |= index % 16 == 15 && is_interrupted();
                    match Panic::catch(|| (!is_cut_short).then(|| function(item))) {
                        Ok(value) => value.ok_or(TaskError::Interrupted),
                        Err(panic) => {
                            pool.panicked(&panic);
                            Err(TaskError::Panicked(panic))
                        }
                    }
                };
                Results::Many(items.into_iter().enumerate().map(map).collect())
            }
        };
        (results, function)
    }
}

/// The same error again, for another item of a task that failed as a whole.
pub(super) fn repeat(error: &RunError) -> RunError {
    RunError::Task(match error {
        RunError::Rejected(reason) | RunError::Task(TaskError::Rejected(reason)) => {
            return RunError::Rejected(*reason);
        }
        RunError::Task(TaskError::Cancelled) => TaskError::Cancelled,
        RunError::Task(TaskError::Discarded) => TaskError::Discarded,
        RunError::Task(TaskError::Expired) => TaskError::Expired,
        RunError::Task(TaskError::Stopped) => TaskError::Stopped,
        RunError::Task(TaskError::TimedOut) => TaskError::TimedOut,
        RunError::Task(TaskError::WouldDeadlock) => TaskError::WouldDeadlock,
        RunError::Task(TaskError::Interrupted | TaskError::Panicked(_)) => TaskError::Interrupted,
    })
}
