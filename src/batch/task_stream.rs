//! One task that gives many items, while it runs.

use std::fmt;
use std::future::poll_fn;
use std::iter::FusedIterator;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use super::channel::Channel;
use super::error::BatchError;
use crate::api::{Executor, Permit, RunError, TaskBuilder};
use crate::sync::Tick;
use crate::task::{
    Awaited, Goal, Interrupted, Interrupts, LeftOut, OtherEnd, PoolRef, TaskError, TaskHandle,
    Until, Way, on_interrupt, wait,
};

/// After this many items with no wait, an async reader lets its runtime's other tasks run. A task
/// that is quicker than its reader would otherwise keep the reader's thread until the stream ends.
const LONGEST_TURN: u32 = 128;

impl Executor {
    /// [Spawns](Self::spawn) a task that sends items to a reader, through a buffer of `capacity`.
    ///
    /// The task keeps its worker while it waits for the reader, so give it a
    /// [`max_run_time`](TaskBuilder::max_run_time) if the reader may stall.
    ///
    /// # Panics
    ///
    /// If `capacity` is 0.
    ///
    /// ```
    /// use std::io::{self, BufRead};
    ///
    /// let pool = corepool::ThreadPool::fixed(2).build()?;
    /// let lines = pool.stream(16, |out| {
    ///     for line in io::Cursor::new("one\ntwo").lines() {
    ///         out.send(line?)?;
    ///     }
    ///     io::Result::Ok(())
    /// });
    /// assert_eq!(lines.collect::<Result<Vec<_>, _>>()?, ["one", "two"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn stream<F, T, E>(&self, capacity: usize, producer: F) -> TaskStream<T, E>
    where
        F: FnOnce(&StreamSender<T>) -> Result<(), E> + Send + 'static,
        T: Send + 'static,
        E: Send + 'static,
    {
        self.task().stream(capacity, producer)
    }
}

impl TaskBuilder<'_> {
    /// As [`Executor::stream`], with these options.
    ///
    /// # Panics
    ///
    /// If `capacity` is 0.
    #[track_caller]
    pub fn stream<F, T, E>(self, capacity: usize, producer: F) -> TaskStream<T, E>
    where
        F: FnOnce(&StreamSender<T>) -> Result<(), E> + Send + 'static,
        T: Send + 'static,
        E: Send + 'static,
    {
        assert!(capacity > 0, "a stream's capacity must be at least 1");
        let channel = Arc::new(Channel::new(capacity, self.pool_ref()));
        let out = StreamSender(Arc::clone(&channel));
        let task = Some(self.spawn(move || {
            let channel = Arc::clone(&out.0);
            let _guard = on_interrupt(move || channel.close());
            producer(&out)
        }));
        TaskStream {
            channel,
            task,
            ready_in_a_row: 0,
        }
    }
}

impl Permit {
    /// As [`Executor::stream`], into this room.
    ///
    /// # Panics
    ///
    /// If `capacity` is 0.
    #[track_caller]
    pub fn stream<F, T, E>(self, capacity: usize, producer: F) -> TaskStream<T, E>
    where
        F: FnOnce(&StreamSender<T>) -> Result<(), E> + Send + 'static,
        T: Send + 'static,
        E: Send + 'static,
    {
        self.task().stream(capacity, producer)
    }
}

/// Where the task of a [`TaskStream`] sends its items.
pub struct StreamSender<T>(Arc<Channel<T>>);

impl<T> StreamSender<T> {
    /// Gives the reader an item, and blocks while the buffer is full.
    ///
    /// # Errors
    ///
    /// If the task is [interrupted](crate::is_interrupted): its stream was dropped, its time is up,
    /// or its pool stopped. The item is dropped, and the task should return.
    pub fn send(&self, item: T) -> Result<(), Interrupted> {
        self.0.send(item)
    }
}

impl<T> fmt::Debug for StreamSender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StreamSender").finish_non_exhaustive()
    }
}

/// The items of a task of [`Executor::stream`], in the order in which it sent them.
///
/// It ends cleanly only if every `send` succeeded and the task returned `Ok`. Otherwise its last
/// item says why: the task's own error, a refusal, an expiry, a time-out, an interrupt or a panic.
///
/// It is an [`Iterator`] that blocks, has [`next_async`](Self::next_async), and is a `Stream` with
/// the feature `stream`. Dropping it cancels the task, and interrupts it if it runs.
#[must_use = "dropping a stream cancels its task"]
pub struct TaskStream<T, E> {
    channel: Arc<Channel<T>>,
    /// `None` once the stream has ended.
    task: Option<TaskHandle<Result<(), E>>>,
    ready_in_a_row: u32,
}

impl<T, E> TaskStream<T, E> {
    /// Awaits the next item. `None` at the end. Dropping the future loses nothing.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// let pool = corepool::ThreadPool::single().build()?;
    /// let mut numbers = pool.stream(4, |out| (1..=3).try_for_each(|n| out.send(n)));
    /// while let Some(number) = numbers.next_async().await {
    ///     println!("{}", number?);
    /// }
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    pub async fn next_async(&mut self) -> Option<Result<T, BatchError<E>>> {
        poll_fn(|cx| self.poll_item(cx)).await
    }

    pub(crate) fn poll_item(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<T, BatchError<E>>>> {
        let Some(task) = &self.task else {
            return Poll::Ready(None);
        };
        let polled = if self.ready_in_a_row < LONGEST_TURN {
            (task.pool().budget()).poll(cx, |cx| self.look(cx.waker()))
        } else {
            cx.waker().wake_by_ref();
            Poll::Pending
        };
        self.ready_in_a_row = match polled {
            Poll::Ready(_) => self.ready_in_a_row + 1,
            Poll::Pending => 0,
        };
        polled
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.task.is_none()
    }

    fn look(&mut self, waker: &Waker) -> Poll<Option<Result<T, BatchError<E>>>> {
        while let Some(task) = &mut self.task {
            // In this order, since the task may send its last item and end between the two looks.
            let is_finished = task.is_finished();
            if let Some(item) = self.channel.pop() {
                task.end_wait();
                return Poll::Ready(Some(Ok(item)));
            }
            if is_finished {
                task.end_wait();
                return Poll::Ready(self.end().map(Err));
            }
            if task.polls_again(waker) || self.channel.set_waker(waker) && task.set_waker(waker) {
                return Poll::Pending;
            }
        }
        Poll::Ready(None)
    }

    /// Gives the failure of a task that has finished.
    fn end(&mut self) -> Option<BatchError<E>> {
        let result = self.task.take()?.cancel_on_drop().join();
        let failure = BatchError::flatten(result.map_err(RunError::from)).err();
        // A task may take a failed `send` as the sign to return `Ok`.
        let cut_short = || BatchError::Run(TaskError::Interrupted.into());
        failure.or_else(|| self.channel.has_lost_items().then(cut_short))
    }
}

impl<T, E> Iterator for TaskStream<T, E> {
    type Item = Result<T, BatchError<E>>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut goal = NextItem {
            stream: self,
            waker: Waker::noop().clone(),
            item: Poll::Pending,
        };
        wait(&mut goal, Tick::NEVER, Interrupts::Ignored);
        let Poll::Ready(item) = goal.item else {
            unreachable!("nothing else ends this wait");
        };
        item
    }
}

/// A blocking wait for a stream's next item.
struct NextItem<'a, T, E> {
    stream: &'a mut TaskStream<T, E>,
    waker: Waker,
    item: Poll<Option<Result<T, BatchError<E>>>>,
}

impl<T, E> Goal for NextItem<'_, T, E> {
    fn pool(&self) -> Option<&PoolRef> {
        self.stream.task.as_ref().map(TaskHandle::pool)
    }

    #[inline]
    fn is_reached(&mut self) -> bool {
        if self.item.is_pending() {
            self.item = self.stream.look(&self.waker);
        }
        self.item.is_ready()
    }

    fn next_to_run(&mut self) -> Option<Awaited> {
        None
    }

    fn watch(&mut self, waker: &Waker) {
        self.waker.clone_from(waker);
    }

    fn awaited(&mut self, _: &Waker) -> Awaited {
        Awaited {
            tasks: Vec::from_iter(self.stream.task.as_ref().map(TaskHandle::task)),
            left_out: LeftOut::Nothing,
            until: Until::Settled,
            way: Way::Stream,
            other_end: OtherEnd::None,
        }
    }
}

impl<T, E> FusedIterator for TaskStream<T, E> {}

impl<T, E> Drop for TaskStream<T, E> {
    fn drop(&mut self) {
        // The handle itself detaches, so that a drain treats the task as any that was spawned.
        if let Some(task) = &self.task {
            task.cancel();
        }
        // A drain may have handed the task back, and then no cancel reaches it.
        self.channel.close();
    }
}

// Nothing in it is ever pinned.
impl<T, E> Unpin for TaskStream<T, E> {}

// No user code runs while the stream or its pool is half changed.
impl<T, E> UnwindSafe for TaskStream<T, E> {}
impl<T, E> RefUnwindSafe for TaskStream<T, E> {}

impl<T, E> fmt::Debug for TaskStream<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskStream")
            .field("ended", &self.has_ended())
            .finish_non_exhaustive()
    }
}
