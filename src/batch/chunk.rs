//! The items that one task of a map works through, and their results.

use super::function::Function;
use crate::api::RunError;
use crate::task::{TaskError, is_interrupted};

pub(super) enum Items<Item> {
    One(Item),
    Many(Vec<Item>),
}

impl<Item> Items<Item> {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::One(_) => 1,
            Self::Many(items) => items.len(),
        }
    }
}

pub(super) enum Results<T> {
    One(Result<T, TaskError>),
    Many(Vec<Result<T, TaskError>>),
}

/// What a task gives back. The function comes with it, to be lent to a later task: a count of
/// references that changed on both sides would cost each a cache miss.
pub(super) type Mapped<'scope, Item, T> = (Results<T>, Function<'scope, Item, T>);

/// One task's work.
pub(super) struct Chunk<'scope, Item, T> {
    /// Dropped first, so that a failure is known before the items' destructors run.
    loan: Loan<'scope, Item, T>,
    items: Items<Item>,
}

/// The function, while a task has it. A task that drops it has failed: it has panicked, or the pool
/// has dropped it unrun.
struct Loan<'scope, Item, T> {
    function: Option<Function<'scope, Item, T>>,
    /// The place of the task's first item in the input.
    first: u64,
}

impl<Item, T> Drop for Loan<'_, Item, T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(function) = &self.function {
            function.note_failure(self.first);
        }
    }
}

impl<'scope, Item, T> Chunk<'scope, Item, T> {
    #[inline]
    pub(super) fn new(first: u64, items: Items<Item>, function: Function<'scope, Item, T>) -> Self {
        let function = Some(function);
        let loan = Loan { function, first };
        Self { loan, items }
    }

    #[inline]
    pub(super) fn run(self) -> Mapped<'scope, Item, T> {
        const LENT: &str = "a chunk has the function until it has run";
        let Self { items, mut loan } = self;
        let (function, first) = (loan.function.as_ref().expect(LENT), loan.first);
        let _guard = function.fail_on_interrupt(first);
        let results = match items {
            Items::One(item) => Results::One(function.call(first, item)),
            Items::Many(items) => {
                let mut is_cut_short = false;
                let map = |(index, item): (usize, Item)| {
                    is_cut_short |= index % 16 == 15 && is_interrupted();
                    if is_cut_short {
                        return Err(TaskError::Interrupted);
                    }
                    function.call_contained(first + index as u64, item)
                };
                Results::Many(items.into_iter().enumerate().map(map).collect())
            }
        };
        (results, loan.function.take().expect(LENT))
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
