//! What a map still starts once an item has failed.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use corepool::{BatchError, Executor, Queue, RunError, TaskError, ThreadPool};

use crate::support::{Gate, Tally, bounded, eventually, quiet_panic};
use crate::until_interrupted;

type Step = Result<u32, &'static str>;
type Outcome = Result<u32, BatchError<&'static str>>;

/// Waits until the pool has nothing but this many running tasks, so all else has had its turn.
fn await_only_running(pool: &Executor, running: usize, tasks: u64) {
    eventually("the other tasks end", || {
        let stats = pool.stats();
        stats.tasks >= tasks && (stats.active, stats.queued) == (running, 0)
    });
}

/// Maps on two workers. The first item holds one until the other has nothing left to do, and the
/// second chunk's first item fails. Gives the results, and the items that started.
fn fail_behind_a_slow_item(chunk: u32, fail: fn() -> Step) -> (Vec<Outcome>, Vec<u32>) {
    let pool = ThreadPool::fixed(2).build().unwrap();
    let (executor, started) = (pool.executor(), Arc::new(Mutex::new(Vec::new())));
    let (log, submitted) = (started.clone(), Tally::new());
    let all_are_in = submitted.clone();
    let step = move |n| {
        log.lock().unwrap().push(n);
        if n == 0 {
            await_only_running(&executor, 1, 20);
        } else if n == chunk {
            eventually("the window fills", || {
                all_are_in.get() >= 20 * chunk as usize
            });
            return fail();
        }
        Ok(n)
    };
    let map = pool.map((0..).inspect(|_| submitted.bump()), step);
    let map = map.chunk_size(chunk as usize).in_flight(20);
    let results = map.stop_on_error().collect();
    drop(pool);
    assert_eq!(submitted.get(), 20 * chunk as usize, "it took more input");
    let mut started = started.lock().unwrap().clone();
    started.sort();
    (results, started)
}

#[test]
fn an_ordered_map_starts_nothing_after_an_err_or_a_panic_and_gives_all_before_it() {
    bounded(|| {
        for chunk in [1, 5] {
            let (mut results, started) = fail_behind_a_slow_item(chunk, || Err("bad"));
            assert!(matches!(
                results.pop(),
                Some(Err(BatchError::Failed("bad")))
            ));
            assert!(results.into_iter().map(Result::unwrap).eq(0..chunk));
            assert!(started.into_iter().eq(0..=chunk));

            let (mut results, started) = fail_behind_a_slow_item(chunk, || quiet_panic("bad"));
            assert!(matches!(
                results.pop(),
                Some(Err(BatchError::Run(RunError::Task(TaskError::Panicked(_)))))
            ));
            assert!(results.into_iter().map(Result::unwrap).eq(0..chunk));
            assert!(started.into_iter().eq(0..=chunk));
        }
    });
}

#[test]
fn nothing_starts_after_a_failure_while_the_reader_is_away() {
    for is_ordered in [true, false] {
        bounded(move || {
            let pool = ThreadPool::single().build().unwrap();
            let (gate, started) = (Gate::new(), Tally::new());
            let wait = gate.task();
            let step = |n| {
                started.bump();
                if n == 0 {
                    return Ok(n);
                }
                wait();
                Err(())
            };
            let rest = pool.scope(|scope| {
                let map = scope.map(0.., step).in_flight(50);
                let mut map = if is_ordered { map } else { map.unordered() }.stop_on_error();
                assert!(matches!(map.next(), Some(Ok(0))));
                gate.open();
                await_only_running(&pool, 0, 50);
                map.collect::<Vec<_>>()
            });
            assert!(matches!(rest.unwrap()[..], [Err(BatchError::Failed(()))]));
            assert_eq!(started.get(), 2);
        });
    }
}

#[test]
fn an_unordered_map_gives_the_failure_and_not_an_item_that_it_barred() {
    bounded(|| {
        let pool = ThreadPool::fixed(2).build().unwrap();
        let (executor, taken) = (pool.executor(), Tally::new());
        let all_are_in = taken.clone();
        // The failed chunk is held up by the drop of its second item, which is barred too.
        let slow_to_drop = Item(Some(Box::new(move || await_only_running(&executor, 1, 3))));
        let items = [Item(None), slow_to_drop, Item(None), Item(None), Item(None)];
        let has_failed = Tally::new();
        let step = move |(n, _item)| match n {
            0 => {
                eventually("the window fills", || all_are_in.get() == 5);
                has_failed.bump();
                Err("bad")
            }
            _ => {
                eventually("the first fails", || has_failed.get() == 1);
                thread::sleep(Duration::from_millis(5));
                Ok(n)
            }
        };
        let input = items.into_iter().enumerate().inspect(|_| taken.bump());
        let map = pool.map(input, step).chunk_size(2).unordered();
        let last = map.stop_on_error().last();
        assert!(matches!(last, Some(Err(BatchError::Failed("bad")))));
    });
}

/// Calls its closure when it is dropped.
struct Item(Option<Box<dyn FnOnce() + Send>>);

impl Drop for Item {
    fn drop(&mut self) {
        if let Some(on_drop) = self.0.take() {
            on_drop();
        }
    }
}

#[test]
fn a_time_out_bars_later_items_though_its_own_has_not_returned() {
    bounded(|| {
        let pool = ThreadPool::single().build().unwrap();
        let (gate, started) = (Gate::new(), Tally::new());
        let (wait, announce) = (gate.task(), started.task());
        let stuck = move |n: u32| {
            announce();
            // This wakes after the map's own callback, which was registered first.
            _ = until_interrupted();
            wait();
            Step::Ok(n)
        };
        // The reader is held in the input until a second worker has had every later item.
        let input = (0..).inspect(|&n| {
            if n == 9 {
                gate.await_arrivals(1);
                thread::sleep(Duration::from_millis(20));
                pool.resize(2, 2).unwrap();
                await_only_running(&pool, 1, 9);
            }
        });
        let limited = pool.task().max_run_time(Duration::from_millis(100));
        let results = Vec::from_iter(limited.map(input, stuck).in_flight(10).stop_on_error());
        assert!(matches!(
            results[..],
            [Err(BatchError::Run(RunError::Task(TaskError::TimedOut)))]
        ));
        assert_eq!(started.get(), 1);
    });
}

#[test]
fn an_expiry_bars_later_items() {
    bounded(|| {
        let pool = ThreadPool::single()
            .queue(Queue::Unbounded)
            .build()
            .unwrap();
        let (started, dropped) = (Tally::new(), Tally::new());
        let announce = started.task();
        pool.reconfigure(|settings| settings.max_queue_wait = Some(Duration::ZERO))
            .unwrap();
        let input = (0..10).map(|n| {
            if n == 1 {
                eventually("the first expires", || dropped.get() == 1);
                pool.reconfigure(|settings| settings.max_queue_wait = None)
                    .unwrap();
            } else if n == 9 {
                await_only_running(&pool, 0, 0);
            }
            dropped.on_drop()
        });
        let step = move |_| {
            announce();
            Step::Ok(0)
        };
        let results = Vec::from_iter(pool.map(input, step).in_flight(10).stop_on_error());
        assert!(matches!(
            results[..],
            [Err(BatchError::Run(RunError::Task(TaskError::Expired)))]
        ));
        drop(pool);
        assert_eq!(started.get(), 0);
    });
}

#[test]
fn a_stop_is_a_failure_even_if_the_interrupted_item_succeeds() {
    bounded(|| {
        let pool = Arc::new(ThreadPool::single().build().unwrap());
        let same = pool.clone();
        let step = move |n| {
            same.shutdown_now();
            Step::Ok(n)
        };
        let results = Vec::from_iter(pool.map(0..5, step).in_flight(1).stop_on_error());
        assert!(matches!(results[..], [Ok(0), Err(BatchError::Run(_))]));
    });
}
