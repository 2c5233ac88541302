use corepool::{BatchError, RejectReason, RunError, TaskError, ThreadPool};

use crate::support::{Gate, Tally, bounded, eventually, quiet_panic};
use crate::{on_each_small_pool, on_the_only_worker, until_interrupted};

fn maps_every_item(pool: &corepool::Executor) {
    let doubled = pool.map(0..100, |n| n * 2).in_flight(9);
    assert!(doubled.map(Result::unwrap).eq((0..200).step_by(2)));
    let sum: Result<u32, _> = pool.map(1..=100, |n| n).in_flight(9).unordered().sum();
    assert_eq!(sum.unwrap(), 5050);
    let (words, extra) = (["a", "bb", "ccc"].map(String::from), 1);
    let lengths = pool.scope(|scope| scope.map(&words, |word| word.len() + extra).collect());
    let lengths: Result<Vec<_>, _> = lengths.unwrap();
    assert_eq!(lengths.unwrap(), [2, 3, 4]);
}

#[test]
fn a_map_waits_for_room_under_every_policy() {
    on_each_small_pool(|pool| maps_every_item(pool));
}

#[test]
fn a_map_works_from_the_only_worker() {
    on_the_only_worker(maps_every_item);
}

#[test]
fn a_map_is_lazy_and_takes_no_more_input_than_its_window() {
    bounded(|| {
        for (builder, window) in [(ThreadPool::fixed(3), 6), (ThreadPool::cached(), 64)] {
            let (pool, taken) = (builder.build().unwrap(), Tally::new());
            let input = (0..).inspect(|_| taken.bump());
            let mut map = pool.map(input, |n| n).chunk_size(1);
            assert_eq!(taken.get(), 0);
            for n in 0..200 {
                assert_eq!(map.next().unwrap().unwrap(), n);
                assert_eq!(taken.get(), window + n);
            }
        }
    });
}

#[test]
fn an_unordered_map_passes_a_slow_item() {
    bounded(|| {
        let pool = ThreadPool::fixed(2).build().unwrap();
        let gate = Gate::new();
        let wait = gate.task();
        let slow_second = move |n| {
            if n == 1 {
                wait();
            }
            n
        };
        let mut map = pool.map(0..20, slow_second);
        assert_eq!(map.next().unwrap().unwrap(), 0);
        let mut map = map.unordered();
        assert_eq!(map.by_ref().take(18).flatten().sum::<u32>(), 189);
        gate.open();
        assert_eq!(map.flatten().collect::<Vec<_>>(), [1]);
    });
}

#[test]
fn a_panic_is_one_failed_item() {
    bounded(|| {
        let pool = ThreadPool::fixed(2).build().unwrap();
        let results: Vec<_> = pool
            .map(0..3, |n| if n == 1 { quiet_panic("one") } else { n })
            .collect();
        assert!(matches!(
            results[..],
            [Ok(0), Err(RunError::Task(TaskError::Panicked(_))), Ok(2)]
        ));
    });
}

#[test]
fn the_first_err_ends_a_try_map_and_cancels_the_rest() {
    bounded(|| {
        let pool = ThreadPool::fixed(2).build().unwrap();
        let step = |n| match n {
            0 => Ok(n),
            1 => Err("bad"),
            _ => until_interrupted().map(|()| n).or(Err("interrupted")),
        };
        let mut map = pool.map(0.., step).stop_on_error();
        assert!(matches!(map.next(), Some(Ok(0))));
        assert!(matches!(map.next(), Some(Err(BatchError::Failed("bad")))));
        eventually("the rest end", || pool.stats().active == 0);
        assert!(map.next().is_none());
    });
}

#[test]
fn a_refusal_ends_an_endless_map() {
    bounded(|| {
        let pool = ThreadPool::single().build().unwrap();
        let mut map = pool.map(0.., |n| n).in_flight(2);
        assert!(matches!(map.next(), Some(Ok(0))));
        pool.shutdown();
        let rest: Vec<_> = map.collect();
        assert!(matches!(
            rest[..],
            [Ok(1), Err(RunError::Rejected(RejectReason::ShutDown))]
        ));
    });
}
