//! A lazy, parallel map with a bounded number of tasks under way.

use std::collections::VecDeque;
use std::fmt;
use std::iter::FusedIterator;
use std::sync::Arc;

use super::chunk::{Chunk, Items, Mapped, Results, repeat};
use super::first_failure::{FirstFailure, Order};
use super::flight::Flight;
use super::function::Function;
use super::member::Member;
use crate::api::RunError;
use crate::engine::{self, Shared};
use crate::sync::Tick;
use crate::task::{Help, Phase};

/// An elastic pool's max may be unlimited, so the default window counts at most this many workers
/// above core.
const MOST_ELASTIC_WORKERS: usize = 32;

type Task<'scope, Item, T> = Member<'scope, Mapped<'scope, Item, T>>;
type Spawn<'scope, Item, T> =
    Box<dyn FnMut(Chunk<'scope, Item, T>) -> Task<'scope, Item, T> + Send + 'scope>;

/// Cancels what is left when it is dropped, the newest first.
struct InOrder<'scope, T>(VecDeque<(Member<'scope, T>, usize)>);

impl<T> Drop for InOrder<'_, T> {
    fn drop(&mut self) {
        self.0
            .iter()
            .rev()
            .for_each(|(task, _)| _ = task.handle().cancel());
    }
}

/// The iterator of [`Executor::map`](crate::Executor::map) and [`Scope::map`](crate::Scope::map).
///
/// It takes input only as results are taken from it, so an endless input runs in constant memory.
/// It fills its window before it gives a result, so an input that blocks holds results back.
/// If the pool refuses a task, that is an `Err` item and no more input is taken. Dropping it
/// cancels the tasks under way.
#[must_use = "nothing runs until the iterator is consumed"]
pub struct Map<'scope, I: Iterator, T> {
    /// `None` once no more is to be taken.
    input: Option<I>,
    spawn: Spawn<'scope, I::Item, T>,
    function: Function<'scope, I::Item, T>,
    /// Copies of it that tasks have given back.
    spare_functions: Vec<Function<'scope, I::Item, T>>,
    /// The tasks under way, each with its number of items, are in one of these two, by the `order`.
    in_order: InOrder<'scope, Mapped<'scope, I::Item, T>>,
    in_any_order: Flight<'scope, Mapped<'scope, I::Item, T>>,
    /// The rest of a chunk's results.
    results: VecDeque<Result<T, RunError>>,
    /// How many items have been taken from the input, and how many results have been given.
    taken: u64,
    given: u64,
    window: usize,
    chunk_size: usize,
    order: Order,
}

impl<'scope, I: Iterator, T> Map<'scope, I, T> {
    pub(super) fn new(
        shared: &Shared,
        input: I,
        function: Function<'scope, I::Item, T>,
        spawn: Spawn<'scope, I::Item, T>,
    ) -> Self {
        let settings = engine::settings(shared);
        let workers = settings.core_threads.saturating_add(MOST_ELASTIC_WORKERS);
        Self {
            input: Some(input),
            spawn,
            function,
            spare_functions: Vec::new(),
            in_order: InOrder(VecDeque::new()),
            in_any_order: Flight::new(),
            results: VecDeque::new(),
            taken: 0,
            given: 0,
            chunk_size: 1,
            window: workers.min(settings.max_threads).saturating_mul(2),
            order: Order::OfInput,
        }
    }

    /// How many tasks may be under way, and so how many items, or [chunks](Self::chunk_size) of them,
    /// may be taken from the input before their results are. Default: twice the pool's max threads,
    /// counting at most 32 above core.
    ///
    /// # Panics
    ///
    /// If `limit` is 0.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::fixed(8).build()?;
    /// assert_eq!(pool.map(0..100, |n| n).in_flight(3).count(), 100);
    /// # Ok::<(), corepool::SettingsError>(())
    /// ```
    #[track_caller]
    pub fn in_flight(mut self, limit: usize) -> Self {
        assert!(limit > 0, "in_flight must be at least 1");
        self.window = limit;
        self
    }

    /// Gives results as they finish, so that one slow item does not hold the others up.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::fixed(2).build()?;
    /// assert_eq!(pool.map(1..=4, |n| n * n).unordered().sum::<Result<u32, _>>()?, 30);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn unordered(mut self) -> Self {
        if self.order == Order::OfInput {
            self.order = Order::OfFinishing;
            self.in_order
                .0
                .drain(..)
                .for_each(|(task, items)| self.in_any_order.push(task, items));
        }
        self
    }

    /// Gives each task this many items, which pays for items that take less than a few microseconds.
    /// There is still one result for each item, and a panic fails only its own. Default: 1.
    ///
    /// A task that is cancelled or out of time notices that within 16 items.
    ///
    /// # Panics
    ///
    /// If `items` is 0.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::fixed(2).build()?;
    /// let squares = pool.map(1..=10_000_u64, |n| n * n).chunk_size(1024);
    /// assert_eq!(squares.sum::<Result<u64, _>>()?, 333_383_335_000);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn chunk_size(mut self, items: usize) -> Self {
        assert!(items > 0, "chunk_size must be at least 1");
        self.chunk_size = items;
        self
    }

    /// Has a failure keep other items from starting. Those give `Cancelled`.
    pub(super) fn bar_items_after(&self, is_error: fn(&T) -> bool) {
        (self.function).stop_on_error(is_error, FirstFailure::new(self.order));
    }

    pub(super) fn close_input(&mut self) {
        self.input = None;
    }

    /// A failure stops the input only while it may yet come out of a task. An item that was
    /// interrupted can still succeed, and the map must not then end as if the input had.
    #[inline]
    fn wants_input(&self) -> bool {
        let tasks = self.tasks();
        tasks < self.window && (tasks == 0 || !self.function.bars(self.taken))
    }

    fn tasks(&self) -> usize {
        self.in_order.0.len() + self.in_any_order.len()
    }

    #[inline]
    fn take_items(&mut self) -> Option<Items<I::Item>> {
        let input = self.input.as_mut()?;
        let items = match self.chunk_size {
            1 => input.next().map(Items::One),
            most => Some(Items::Many(input.take(most).collect())),
        };
        let count = items.as_ref().map_or(0, Items::len);
        self.input.take_if(|_| count < self.chunk_size);
        items.filter(|_| count > 0)
    }

    #[inline]
    fn fill(&mut self) {
        while self.wants_input()
            && let Some(items) = self.take_items()
        {
            let (count, function) = (items.len(), self.spare_functions.pop());
            let function = function.unwrap_or_else(|| Arc::clone(&self.function));
            let task = (self.spawn)(Chunk::new(self.taken, items, function));
            self.taken += count as u64;
            self.input
                .take_if(|_| task.handle().header().phase() == Phase::Stopped);
            match self.order {
                Order::OfInput => self.in_order.0.push_back((task, count)),
                Order::OfFinishing => self.in_any_order.push(task, count),
            }
        }
    }

    /// Waits for the next task, and gives its first result.
    fn next_task(&mut self) -> Option<Result<T, RunError>> {
        self.fill();
        let (count, mapped) = match self.order {
            Order::OfInput => self
                .in_order
                .0
                .pop_front()
                .map(|(task, count)| (count, task.join()))?,
            Order::OfFinishing => {
                self.in_any_order
                    .wait(Some(Help::WhenBusy), Tick::NEVER, &mut ())?
            }
        };
        let results = mapped.map(|(results, function)| {
            self.spare_functions.push(function);
            results
        });
        match results {
            Ok(Results::One(result)) => Some(result.map_err(RunError::Task)),
            Ok(Results::Many(results)) => {
                self.results.extend(
                    results
                        .into_iter()
                        .map(|result| result.map_err(RunError::Task)),
                );
                self.results.pop_front()
            }
            Err(error) => {
                self.results.extend((1..count).map(|_| Err(repeat(&error))));
                Some(Err(error))
            }
        }
    }
}

impl<I: Iterator, T> Iterator for Map<'_, I, T> {
    type Item = Result<T, RunError>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let result = self.results.pop_front().or_else(|| self.next_task())?;
        self.given += 1;
        Some(result)
    }

    /// That of the input. A refusal ends the map sooner.
    fn size_hint(&self) -> (usize, Option<usize>) {
        let (least, most) = self
            .input
            .as_ref()
            .map_or((0, Some(0)), Iterator::size_hint);
        let ahead = (self.taken - self.given) as usize;
        (
            least.saturating_add(ahead),
            most.and_then(|most| most.checked_add(ahead)),
        )
    }
}

impl<I: Iterator, T> FusedIterator for Map<'_, I, T> {}

impl<I: Iterator, T> fmt::Debug for Map<'_, I, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Map")
            .field("in_flight", &self.tasks())
            .field("order", &self.order)
            .finish_non_exhaustive()
    }
}
