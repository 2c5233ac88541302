//! A map that ends at its first failure.

use std::fmt;
use std::iter::FusedIterator;

use super::error::BatchError;
use super::map::Map;
use crate::api::RunError;
use crate::task::TaskError;

impl<'scope, I: Iterator, T, E> Map<'scope, I, Result<T, E>> {
    /// Ends after the first `Err` or other failure, and cancels the tasks under way.
    ///
    /// As soon as any item has failed, no further one starts. In the input's order, the items before
    /// it still run, and their results come out first.
    ///
    /// ```
    /// use corepool::{BatchError, ThreadPool};
    ///
    /// let pool = ThreadPool::fixed(2).build()?;
    /// let mut numbers = pool.map(["1", "x", "3"], str::parse::<u8>).stop_on_error();
    /// assert_eq!(numbers.next().unwrap()?, 1);
    /// assert!(matches!(numbers.next(), Some(Err(BatchError::Failed(_)))));
    /// assert!(numbers.next().is_none());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn stop_on_error(self) -> TryMap<'scope, I, T, E> {
        self.bar_items_after(Result::is_err);
        TryMap(Some(self))
    }
}

/// The iterator of [`Map::stop_on_error`].
#[must_use = "nothing runs until the iterator is consumed"]
pub struct TryMap<'scope, I: Iterator, T, E>(Option<Map<'scope, I, Result<T, E>>>);

fn was_barred<T>(result: &Result<T, RunError>) -> bool {
    matches!(result, Err(RunError::Task(TaskError::Cancelled)))
}

impl<I: Iterator, T, E> Iterator for TryMap<'_, I, T, E> {
    type Item = Result<T, BatchError<E>>;

    fn next(&mut self) -> Option<Self::Item> {
        let map = self.0.as_mut()?;
        let mut result = map.next()?;
        if was_barred(&result) {
            // A barred item can come out before the failure that barred it.
            map.close_input();
            let cause = map.find(|other| !was_barred(other) && !matches!(other, Ok(Ok(_))));
            result = cause.unwrap_or(result);
        }
        let result = BatchError::flatten(result);
        self.0.take_if(|_| result.is_err());
        Some(result)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let (least, most) = self.0.as_ref().map_or((0, Some(0)), Map::size_hint);
        (least.min(1), most)
    }
}

impl<I: Iterator, T, E> FusedIterator for TryMap<'_, I, T, E> {}

impl<I: Iterator, T, E> fmt::Debug for TryMap<'_, I, T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TryMap").field(&self.0).finish()
    }
}
