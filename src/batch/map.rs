//! A lazy, parallel map with a bounded number of tasks under way.

use std::collections::VecDeque;
use std::iter::FusedIterator;
use std::{fmt, mem};

use super::chunk::{Mapped, Results, Tray, repeat};
use super::first_failure::{FirstFailure, Order};
use super::flight::{Flight, Needs};
use super::function::{Function, barred};
use super::intake::add_to_hint;
use super::member::Member;
use super::outcomes::Outcomes;
use super::sender::{Plan, Sender, Spawn};
use super::sizer::Sample;
use crate::api::RunError;
use crate::sync::Tick;
use crate::task::Interrupts;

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
///
/// Quick items share a task, in chunks of about 100 µs, and slow ones get a task each. For that it
/// reads beyond its window, by no more items than it has already given and at most 512. Each item has
/// its own task if the map is given [`in_flight`](Self::in_flight) or an option for its tasks, or if
/// the pool has a `max_run_time` or a `max_queue_wait`. Give `in_flight` if items wait for each other,
/// or if the input can block for items that its `size_hint` promises: a chunk's others wait with it.
#[must_use = "nothing runs until the iterator is consumed"]
pub struct Map<'scope, I: Iterator, T> {
    sender: Sender<'scope, I, T>,
    /// The tasks under way, each with its number of items, are in one of these two, by the `order`.
    in_order: InOrder<'scope, Mapped<'scope, I::Item, T>>,
    in_any_order: Flight<'scope, Mapped<'scope, I::Item, T>>,
    /// Items that a chunk has handed back, with their places in the input. Each gets its own task.
    handed_back: VecDeque<(u64, I::Item)>,
    /// How many tasks at the front of `in_order` are for such items.
    resent: usize,
    /// The rest of a chunk's results.
    results: Outcomes<T>,
    given: u64,
    order: Order,
}

impl<'scope, I: Iterator, T> Map<'scope, I, T> {
    pub(super) fn new(
        plan: Plan,
        input: I,
        function: Function<'scope, I::Item, T>,
        spawn: Spawn<'scope, I::Item, T>,
    ) -> Self {
        Self {
            sender: Sender::new(plan, input, function, spawn),
            in_order: InOrder(VecDeque::new()),
            in_any_order: Flight::new(),
            handed_back: VecDeque::new(),
            resent: 0,
            results: Outcomes::with_capacity(0),
            given: 0,
            order: Order::OfInput,
        }
    }

    /// How many tasks may be under way. Each then takes one item, or a [chunk](Self::chunk_size) of
    /// them, and no more are read ahead. Default: twice the pool's max threads, counting at most 32
    /// above core.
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
        self.sender.plan.window = limit;
        self.sender.plan.chunk_size.get_or_insert(1);
        self
    }

    /// Gives results as they finish, so that one slow item holds up no other task's.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::fixed(2).build()?;
    /// assert_eq!(pool.map(1..=4, |n| n * n).unordered().sum::<Result<u32, _>>()?, 30);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn unordered(mut self) -> Self {
        if self.order == Order::OfInput {
            (self.order, self.resent) = (Order::OfFinishing, 0);
            self.in_order
                .0
                .drain(..)
                .for_each(|(task, items)| self.in_any_order.push(task, items));
        }
        self
    }

    /// Gives each task this many items, in place of a number that the map chooses. There is still one
    /// result for each item, and a panic fails only its own.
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
        self.sender.plan.chunk_size = Some(items);
        self
    }

    /// Has a failure keep other items from starting. Those give `Cancelled`.
    pub(super) fn bar_items_after(&self, is_error: fn(&T) -> bool) {
        (self.sender.function).stop_on_error(is_error, FirstFailure::new(self.order));
    }

    pub(super) fn close_input(&mut self) {
        self.sender.intake.close();
    }

    fn tasks(&self) -> usize {
        self.in_order.0.len() + self.in_any_order.len()
    }

    /// A failure stops the input only while it may yet come out of a task. An item that was
    /// interrupted can still succeed, and the map must not then end as if the input had.
    #[inline]
    fn wants_input(&self) -> bool {
        let (tasks, sender) = (self.tasks(), &self.sender);
        let has_failed = || sender.function.bars(sender.intake.next_index());
        tasks < sender.plan.window && self.handed_back.is_empty() && (tasks == 0 || !has_failed())
    }

    #[inline]
    fn fill(&mut self) {
        if !self.handed_back.is_empty() {
            self.send_again();
        }
        // Only a chunk that the map has sized can hand items back.
        let is_sized = self.sender.plan.chunk_size.is_none();
        if is_sized
            && !self
                .sender
                .function
                .handback
                .try_begin_reading(self.tasks())
        {
            return;
        }
        while self.wants_input()
            && let Some((task, items)) = self.sender.send_next(self.given)
        {
            match self.order {
                Order::OfInput => self.in_order.0.push_back((task, items)),
                Order::OfFinishing => self.in_any_order.push(task, items),
            }
        }
        if is_sized {
            self.sender.function.handback.end_reading();
        }
    }

    /// In order, these items come before those of every other task, so they have a window of their own.
    #[cold]
    fn send_again(&mut self) {
        while self.resent + self.in_any_order.len() < self.sender.plan.window
            && let Some((index, item)) = self.handed_back.pop_front()
        {
            let task = self.sender.send_again(index, item);
            match self.order {
                Order::OfInput => {
                    self.in_order.0.insert(self.resent, (task, 1));
                    self.resent += 1;
                }
                Order::OfFinishing => self.in_any_order.push(task, 1),
            }
        }
    }

    #[inline(never)]
    fn next_result(&mut self) -> Option<Result<T, RunError>> {
        let result = self.results.pop().or_else(|| self.next_task())?;
        self.given += 1;
        Some(result)
    }

    /// Waits for the next task, and gives its first result.
    fn next_task(&mut self) -> Option<Result<T, RunError>> {
        self.fill();
        self.resent = self.resent.saturating_sub(1);
        let (count, mapped) = match self.order {
            Order::OfInput => self
                .in_order
                .0
                .pop_front()
                .map(|(task, count)| (count, task.join()))?,
            Order::OfFinishing => {
                self.in_any_order
                    .wait(Needs::First, Tick::NEVER, Interrupts::Ignored)?
            }
        };
        let results = mapped.map(|mapped| {
            self.sender.reuse_function(mapped.function);
            mapped.results
        });
        match results {
            Ok(Results::One(value)) => Some(Ok(value)),
            Ok(Results::TimedOne(value, took)) => {
                self.sender.note_run(Sample { items: 1, took });
                Some(Ok(value))
            }
            Ok(Results::Barred) => Some(Err(barred())),
            Ok(Results::Many(tray)) => {
                self.unload(tray);
                self.results.pop()
            }
            Err(error) => {
                (1..count).for_each(|_| self.results.push(Err(repeat(&error))));
                Some(Err(error))
            }
        }
    }

    #[inline(never)]
    fn unload(&mut self, mut tray: Box<Tray<I::Item, T>>) {
        if !tray.handed_back.is_empty() {
            self.handed_back.extend(tray.handed_back.drain(..));
            self.sender.function.handback.end();
        }
        mem::swap(&mut self.results, &mut tray.results);
        self.sender.reuse_tray(tray);
    }
}

impl<I: Iterator, T> Iterator for Map<'_, I, T> {
    type Item = Result<T, RunError>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        // A value has a way of its own, since a copy of a whole `Result` stalls the CPU.
        let Some(value) = self.results.pop_value() else {
            return self.next_result();
        };
        self.given += 1;
        Some(Ok(value))
    }

    /// That of the input. A refusal ends the map sooner.
    fn size_hint(&self) -> (usize, Option<usize>) {
        let intake = &self.sender.intake;
        add_to_hint(
            intake.size_hint(),
            (intake.next_index() - self.given) as usize,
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
