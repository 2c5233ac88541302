//! A task's items, and a task set's results, as a `Stream`.

use std::pin::Pin;
use std::task::{Context, Poll};

use futures_core::{FusedStream, Stream};

use crate::api::RunError;
use crate::batch::{BatchError, TaskSet, TaskStream};

impl<T, E> Stream for TaskStream<T, E> {
    type Item = Result<T, BatchError<E>>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.get_mut().poll_item(cx)
    }
}

impl<T, E> FusedStream for TaskStream<T, E> {
    fn is_terminated(&self) -> bool {
        self.has_ended()
    }
}

impl<T> TaskSet<T> {
    /// The results as a [`Stream`], in the order in which they finish. Dropping it cancels the rest.
    ///
    /// ```
    /// use futures::TryStreamExt;
    ///
    /// # futures::executor::block_on(async {
    /// let pool = corepool::ThreadPool::fixed(2).build()?;
    /// let mut set = pool.task_set();
    /// (1..=3).for_each(|n| set.spawn(move || n * n));
    /// let squares: Vec<u32> = set.into_stream().try_collect().await?;
    /// assert_eq!(squares.iter().sum::<u32>(), 14);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    pub fn into_stream(self) -> impl FusedStream<Item = Result<T, RunError>> + Unpin {
        Results(self)
    }
}

struct Results<T>(TaskSet<T>);

impl<T> Unpin for Results<T> {}

impl<T> Stream for Results<T> {
    type Item = Result<T, RunError>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll_next(cx)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl<T> FusedStream for Results<T> {
    fn is_terminated(&self) -> bool {
        self.0.is_empty()
    }
}
