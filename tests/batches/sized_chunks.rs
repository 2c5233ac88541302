//! A map that sizes its own chunks. No test says how large they get, which depends on the machine.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use corepool::{BatchError, Executor, Map, RejectReason, RunError, TaskError, ThreadPool};

use crate::support::{PATIENCE, Tally, bounded, quiet_panic};
use crate::{on_each_small_pool, on_the_only_worker};

/// Longer than a chunk may take.
const SLOW: Duration = Duration::from_micros(300);
const HOUR: Duration = Duration::from_secs(3600);

type Numbers = Box<dyn Iterator<Item = usize>>;

/// The numbers below `end`, from an input that says how many there are and from one that does not.
fn inputs(end: usize) -> [Numbers; 2] {
    [Box::new(0..end), Box::new((0..end).filter(|_| true))]
}

fn two_workers() -> ThreadPool {
    ThreadPool::fixed(2).build().unwrap()
}

/// Takes results until the map has read this far ahead, which only chunks can do. Gives their number.
fn take_until_ahead<I: Iterator, T>(map: &mut Map<'_, I, T>, taken: &Tally, ahead: usize) -> usize {
    let mut given = 0;
    while taken.get() < given + ahead {
        assert!(map.next().unwrap().is_ok());
        given += 1;
    }
    given
}

/// Stretches of slow items make chunks overrun, and hand items back.
fn maps_uneven_items(pool: &Executor) {
    const ITEMS: usize = 3000;
    let uneven = |n| {
        if n % 1000 >= 990 {
            thread::sleep(SLOW);
        }
        n
    };
    for input in inputs(ITEMS) {
        assert!(pool.map(input, uneven).map(Result::unwrap).eq(0..ITEMS));
    }
    for input in inputs(ITEMS) {
        let mut map = pool.map(input, uneven);
        let mut all = Vec::from_iter(map.by_ref().take(995).flatten());
        all.extend(map.unordered().flatten());
        all.sort();
        assert!(all.into_iter().eq(0..ITEMS));
    }
    for input in inputs(ITEMS) {
        let in_order = pool.scope(|scope| scope.map(input, &uneven).flatten().eq(0..ITEMS));
        assert!(in_order.unwrap());
    }
}

#[test]
fn each_item_gives_one_result_on_every_pool() {
    on_each_small_pool(|pool| maps_uneven_items(pool));
    on_the_only_worker(maps_uneven_items);
}

#[test]
fn quick_items_come_to_share_tasks() {
    bounded(|| {
        for input in inputs(usize::MAX) {
            let (pool, taken) = (two_workers(), Tally::new());
            let mut map = pool.map(input.inspect(|_| taken.bump()), |n| n);
            assert_eq!(taken.get(), 0);
            take_until_ahead(&mut map, &taken, 16);
        }
    });
}

#[test]
fn beyond_its_window_it_reads_no_more_than_it_has_given_and_at_most_512() {
    const ITEMS: usize = 5000;
    bounded(|| {
        for (builder, window) in [(ThreadPool::single(), 2), (ThreadPool::cached(), 64)] {
            let pool = builder.build().unwrap();
            for is_ordered in [true, false] {
                for input in inputs(ITEMS) {
                    let (taken, is_known) = (Tally::new(), input.size_hint().0 > 0);
                    let map = pool.map(input.inspect(|_| taken.bump()), |n| {
                        if n % 700 == 699 {
                            thread::sleep(SLOW);
                        }
                    });
                    let mut map = if is_ordered { map } else { map.unordered() };
                    for given in 0..ITEMS {
                        let left = ITEMS - given;
                        assert_eq!(map.size_hint().1, Some(left));
                        assert!(!is_known || map.size_hint().0 == left);
                        map.next().unwrap().unwrap();
                        assert!(taken.get() - given <= window + given.min(512));
                    }
                    assert!(map.next().is_none());
                }
            }
        }
    });
}

#[test]
fn items_that_are_slow_to_make_or_to_run_get_a_task_each() {
    bounded(|| {
        for input in inputs(100) {
            let pool = two_workers();
            assert_eq!(pool.map(input, |_| thread::sleep(SLOW)).count(), 100);
            assert_eq!(pool.stats().tasks, 100);
        }
        for input in inputs(100) {
            let (pool, input) = (two_workers(), input.inspect(|_| thread::sleep(SLOW)));
            assert_eq!(pool.map(input, |n| n).count(), 100);
            assert_eq!(pool.stats().tasks, 100);
        }
    });
}

#[test]
fn items_that_turn_slow_to_run_go_back_to_a_task_each() {
    bounded(|| {
        let (pool, taken, slow_from) = (two_workers(), Tally::new(), AtomicUsize::new(usize::MAX));
        let step = |n| {
            if n >= slow_from.load(SeqCst) {
                thread::sleep(SLOW);
            }
            n
        };
        let scoped = pool.scope(|scope| {
            let mut map = scope.map((0..).inspect(|_| taken.bump()), step);
            let given = take_until_ahead(&mut map, &taken, 32);
            slow_from.store(taken.get(), SeqCst);
            let end = taken.get() + 1100;
            assert!(map.by_ref().take(end - given).flatten().eq(given..end));
            assert!(taken.get() - end < 4);
        });
        scoped.unwrap();
    });
}

#[test]
fn an_input_that_turns_slow_is_read_at_most_four_items_to_a_task() {
    bounded(|| {
        for input in inputs(usize::MAX) {
            let (pool, taken, slow) = (two_workers(), Tally::new(), Tally::new());
            let is_slow = AtomicBool::new(false);
            let input = input.inspect(|_| {
                taken.bump();
                if is_slow.load(SeqCst) {
                    thread::sleep(SLOW);
                    slow.bump();
                }
            });
            let mut map = pool.map(input, |n| n);
            take_until_ahead(&mut map, &taken, 32);
            is_slow.store(true, SeqCst);
            while slow.get() == 0 {
                map.next().unwrap().unwrap();
            }
            // One chunk is cut short, and the rest of the window of four takes one item each.
            assert!(slow.get() <= 5 + 3, "{slow:?}");
        }
    });
}

/// The producer sends a burst, and nothing more until all of it has run.
#[test]
fn no_item_waits_with_an_input_that_blocks() {
    bounded(|| {
        let pool = two_workers();
        let ((requests, input), (reply, replies)) = (mpsc::channel(), mpsc::channel());
        let producer = thread::spawn(move || {
            for burst in 1..=30 {
                // The last items are slow in every other burst, so that chunks overrun.
                let items = 1000 + burst;
                (0..items).for_each(|n| requests.send(burst % 2 == 0 && n >= 990).unwrap());
                (0..items).for_each(|_| replies.recv_timeout(PATIENCE).unwrap());
            }
        });
        let serve = move |is_slow| {
            if is_slow {
                thread::sleep(SLOW);
            }
            reply.send(()).unwrap();
        };
        assert_eq!(pool.map(input, serve).flatten().count(), 30_465);
        producer.join().unwrap();
    });
}

#[test]
fn with_a_window_an_option_or_a_limit_on_time_each_item_has_its_own_task() {
    const ITEMS: usize = 2000;
    let maps: [fn(&ThreadPool) -> usize; 7] = [
        |pool| pool.map(0..ITEMS, drop).in_flight(4).count(),
        |pool| pool.map(0..ITEMS, drop).chunk_size(1).count(),
        |pool| pool.task().priority(1).map(0..ITEMS, drop).count(),
        |pool| pool.task().group("g").map(0..ITEMS, drop).count(),
        |pool| {
            let labelled = pool.task().label("l");
            (labelled.scope(|scope| scope.map(0..ITEMS, drop).count())).unwrap()
        },
        |pool| {
            pool.reconfigure(|it| it.max_run_time = Some(HOUR)).unwrap();
            pool.map(0..ITEMS, drop).count()
        },
        |pool| {
            (pool.reconfigure(|it| it.max_queue_wait = Some(HOUR))).unwrap();
            pool.map(0..ITEMS, drop).count()
        },
    ];
    for map in maps {
        let pool = two_workers();
        assert_eq!((map(&pool), pool.stats().tasks), (ITEMS, ITEMS as u64));
    }
}

#[test]
fn a_panic_fails_only_its_own_item_and_is_counted_once() {
    for input in inputs(5000) {
        let pool = two_workers();
        let picky = |n| if n % 500 == 7 { quiet_panic("no") } else { n };
        for (n, result) in pool.map(input, picky).enumerate() {
            match result {
                Err(RunError::Task(TaskError::Panicked(_))) => assert_eq!(n % 500, 7),
                other => assert_eq!(other.unwrap(), n),
            }
        }
        assert_eq!(pool.stats().panicked, 10);
    }
}

#[test]
fn a_failure_ends_the_map_after_all_the_results_before_it() {
    for input in inputs(usize::MAX) {
        let pool = two_workers();
        let step = |n| {
            if n % 1000 == 990 {
                thread::sleep(SLOW);
            }
            if n == 3000 { Err(n) } else { Ok(n) }
        };
        let mut results = Vec::from_iter(pool.map(input, step).stop_on_error());
        assert!(matches!(results.pop(), Some(Err(BatchError::Failed(3000)))));
        assert!(results.into_iter().map(Result::unwrap).eq(0..3000));
    }
}

#[test]
fn after_a_shutdown_each_item_that_was_taken_gives_a_result() {
    bounded(|| {
        for input in inputs(usize::MAX) {
            let (pool, taken) = (two_workers(), Tally::new());
            let mut map = pool.map(input.inspect(|_| taken.bump()), |n| n);
            let given = take_until_ahead(&mut map, &taken, 16);
            pool.shutdown();
            let (before_last, last) = map.enumerate().last().unwrap();
            assert_eq!(given + before_last + 1, taken.get());
            assert!(matches!(
                last,
                Err(RunError::Rejected(RejectReason::ShutDown))
            ));
        }
    });
}

#[test]
fn dropping_the_map_drops_every_item_that_it_took() {
    bounded(|| {
        for input in inputs(usize::MAX) {
            let (pool, taken, item) = (two_workers(), Tally::new(), Arc::new(()));
            let input = input.inspect(|_| taken.bump()).map(|_| item.clone());
            take_until_ahead(&mut pool.map(input, |item| item), &taken, 16);
            drop(pool);
            assert_eq!(Arc::strong_count(&item), 1);
        }
    });
}
