//! The items that one task of a map works through, and their results.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use super::function::{Function, barred};
use super::outcomes::Outcomes;
use super::sizer::{Sample, Stopwatch};
use crate::api::RunError;
use crate::sync::Mutex;
use crate::task::{Panic, TaskError, is_interrupted};

/// Those that are timed belong to a map that sizes its own chunks.
pub(super) enum Items<Item, T> {
    One(Item),
    TimedOne(Item),
    Many(Box<Tray<Item, T>>),
    /// If they overrun, those that have not started come back in the tray.
    TimedMany(Box<Tray<Item, T>>),
}

pub(super) enum Results<Item, T> {
    One(T),
    TimedOne(T, Duration),
    /// Another's failure kept the one item from starting.
    Barred,
    Many(Box<Tray<Item, T>>),
}

/// Carries a chunk's items to its task, and the results back. Trays are used again, so that a steady
/// flow allocates nothing.
pub(super) struct Tray<Item, T> {
    pub(super) items: Vec<Item>,
    pub(super) results: Outcomes<T>,
    /// With their places in the input.
    pub(super) handed_back: Vec<(u64, Item)>,
    /// How long the items ran, if they were timed.
    pub(super) sample: Option<Sample>,
    feed: Option<Feed<Item>>,
}

impl<Item, T> Tray<Item, T> {
    pub(super) fn with_capacity(items: usize) -> Box<Self> {
        Box::new(Self {
            items: Vec::with_capacity(items),
            results: Outcomes::with_capacity(items),
            handed_back: Vec::new(),
            sample: None,
            feed: None,
        })
    }

    /// Lets more items be added after the tray has been sent, until its task starts.
    pub(super) fn open(&mut self) -> Feed<Item> {
        let feed = self.feed.get_or_insert_with(|| Feed(Arc::default()));
        *feed.0.lock() = Some(mem::take(&mut self.items));
        Feed(Arc::clone(&feed.0))
    }

    #[inline(never)]
    fn run_timed(&mut self, first: u64, function: &Function<'_, Item, T>) {
        if let Some(items) = self.feed.as_ref().and_then(|feed| feed.0.lock().take()) {
            self.items = items;
        }
        let items = self.items.len();
        let watch = Stopwatch::start(items);
        let hands_back = |done| watch.is_up(done) && done < items && function.handback.try_begin();
        self.run(first, function, hands_back);
        self.sample = Some(watch.stop(self.results.len()));
    }

    /// After each item, `hands_back` is told how many are done, and may end the run.
    #[inline(never)]
    fn run(
        &mut self,
        first: u64,
        function: &Function<'_, Item, T>,
        hands_back: impl Fn(usize) -> bool,
    ) {
        let (function, results) = (&**function, &mut self.results);
        let (mut items, mut done) = (self.items.drain(..), 0);
        // One catch for many items is quicker than one for each. It begins again after a panic.
        while let Err(panic) = Panic::catch(|| {
            while items.len() > 0 && !(done > 0 && hands_back(done)) {
                if done % 16 == 15 && is_interrupted() {
                    let interrupted = |_| results.push(Err(TaskError::Interrupted.into()));
                    return (0..items.len()).for_each(interrupted);
                }
                done += 1;
                let item = items.next().expect("one is left");
                results.push(
                    function
                        .call(first + done as u64 - 1, item)
                        .ok_or_else(barred),
                );
            }
        }) {
            results.push(Err(function.note_panic(first + done as u64 - 1, panic)));
        }
        results.seal();
        let unanswered = items.skip(results.len() - done);
        self.handed_back
            .extend((first + done as u64..).zip(unanswered));
    }
}

/// The items of an open tray. `None` once its task has taken them.
pub(super) struct Feed<Item>(Arc<Mutex<Option<Vec<Item>>>>);

impl<Item> Feed<Item> {
    /// Gives the item back if the task has started.
    #[inline]
    pub(super) fn add(&self, item: Item) -> Result<(), Item> {
        match &mut *self.0.lock() {
            Some(items) => items.push(item),
            None => return Err(item),
        }
        Ok(())
    }
}

/// What a task gives back.
pub(super) struct Mapped<'scope, Item, T> {
    pub(super) results: Results<Item, T>,
    /// To be lent to a later task: a count of references that changed on both sides would cost each
    /// a cache miss.
    pub(super) function: Function<'scope, Item, T>,
}

/// One task's work.
pub(super) struct Chunk<'scope, Item, T> {
    /// Dropped first, so that a failure is known before the items' destructors run.
    loan: Loan<'scope, Item, T>,
    items: Items<Item, T>,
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
    pub(super) fn new(
        first: u64,
        items: Items<Item, T>,
        function: Function<'scope, Item, T>,
    ) -> Self {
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
            Items::One(item) => (function.call(first, item)).map_or(Results::Barred, Results::One),
            Items::TimedOne(item) => {
                let watch = Stopwatch::start(1);
                let timed = |value| Results::TimedOne(value, watch.stop(1).took);
                function.call(first, item).map_or(Results::Barred, timed)
            }
            Items::Many(mut tray) => {
                tray.run(first, function, |_| false);
                Results::Many(tray)
            }
            Items::TimedMany(mut tray) => {
                tray.run_timed(first, function);
                Results::Many(tray)
            }
        };
        let function = loan.function.take().expect(LENT);
        Mapped { results, function }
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

#[cfg(all(test, not(corepool_loom)))]
mod tests {
    use std::thread;
    use std::time::Duration;

    use super::*;
    use crate::ThreadPool;
    use crate::batch::function::Mapper;

    fn slow(pool: &ThreadPool) -> Function<'static, u64, u64> {
        Mapper::new(pool.shared.pool_ref(), |n| {
            thread::sleep(Duration::from_micros(300));
            n
        })
    }

    fn tray(items: u64) -> Box<Tray<u64, u64>> {
        let mut tray = Tray::with_capacity(0);
        tray.items.extend(0..items);
        tray
    }

    fn run(tray: Box<Tray<u64, u64>>, function: &Function<'_, u64, u64>) -> Box<Tray<u64, u64>> {
        let chunk = Chunk::new(0, Items::TimedMany(tray), Arc::clone(function));
        let Results::Many(tray) = chunk.run().results else {
            panic!("the tray is lost");
        };
        tray
    }

    #[test]
    fn a_chunk_that_overruns_hands_the_rest_back_and_holds_up_the_input_until_then() {
        let function = slow(&ThreadPool::single().build().unwrap());
        for (items, done) in [(10, 1), (100, 4)] {
            let tray = run(tray(items), &function);
            assert_eq!(tray.results.len() as u64, done);
            assert!(
                tray.handed_back
                    .into_iter()
                    .eq((done..items).map(|n| (n, n)))
            );
            assert!(!function.handback.try_begin_reading(1));
            function.handback.end();
        }
        assert!(function.handback.try_begin_reading(1));
    }

    #[test]
    fn a_chunk_keeps_its_items_while_the_input_is_read() {
        let function = slow(&ThreadPool::single().build().unwrap());
        assert!(function.handback.try_begin_reading(1));
        assert_eq!(run(tray(10), &function).results.len(), 10);
    }

    #[test]
    fn an_open_tray_takes_items_until_its_task_starts() {
        let function = slow(&ThreadPool::single().build().unwrap());
        let mut tray = tray(1);
        let feed = tray.open();
        assert_eq!(feed.add(1), Ok(()));
        let tray = run(tray, &function);
        assert_eq!(feed.add(2), Err(2));
        assert_eq!((tray.results.len(), tray.handed_back), (1, vec![(1, 1)]));
    }
}
