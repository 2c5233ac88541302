//! `chunk_size`, and a map's `size_hint`.

use crate::fixtures::*;

#[test]
fn a_task_takes_a_chunk_and_each_item_gets_its_result_in_order() {
    on_every_pool(2, |builder| {
        for (items, size, tasks) in [(0, 4, 0), (8, 4, 2), (9, 4, 3), (3, usize::MAX, 1)] {
            let pool = builder.clone().build().unwrap();
            let doubled = pool.map(0..items, |n| n * 2).chunk_size(size);
            assert!(doubled.map(Result::unwrap).eq((0..items).map(|n| n * 2)));
            assert_eq!(finish(&pool).completed, tasks);
        }
    });
}

#[test]
fn the_size_hint_is_exact_at_every_step() {
    let pool = ThreadPool::fixed(2).build().unwrap();
    for size in [1, 3, 100] {
        let map = || pool.map(0..20, |n| n).chunk_size(size);
        for mut map in [map(), map().unordered()] {
            let mut seen = Vec::new();
            for left in (1..=20).rev() {
                assert_eq!(map.size_hint(), (left, Some(left)));
                seen.push(map.next().unwrap().unwrap());
            }
            assert!(map.size_hint() == (0, Some(0)) && map.next().is_none());
            seen.sort();
            assert!(seen.into_iter().eq(0..20));
        }
    }
}

#[test]
fn an_endless_input_is_taken_a_window_at_a_time() {
    let (pool, taken) = (single(), Tally::new());
    let input = (0u64..).inspect(|_| taken.bump());
    let mut map = pool.map(input, |n| n).chunk_size(10).in_flight(3);
    assert_eq!((map.next().unwrap().unwrap(), taken.get()), (0, 30));
    assert_eq!(map.size_hint(), (usize::MAX, None));
}

#[test]
fn a_panic_fails_only_its_own_item() {
    let pool = single();
    let picky = |n| if n == 2 { quiet_panic("two") } else { n };
    let results = pool.map(0..5, picky).chunk_size(4).map(Result::ok);
    assert!(results.eq([Some(0), Some(1), None, Some(3), Some(4)]));
    assert_eq!(finish(&pool).panicked, 1);
}

#[test]
fn a_chunk_that_times_out_fails_each_of_its_items_and_is_cut_short() {
    bounded(|| {
        let (pool, started) = (single(), Tally::new());
        let (announce, limited) = (started.task(), pool.task().max_run_time(MOMENT));
        let map = limited
            .map(0..100, move |_| {
                announce();
                endless()
            })
            .chunk_size(100);
        let timed_out = |result: &_| matches!(result, Err(RunError::Task(TaskError::TimedOut)));
        assert_eq!(map.filter(timed_out).count(), 100);
        finish(&pool);
        assert!(
            started.get() <= 16,
            "it looks for an interrupt every 16 items"
        );
    });
}

#[test]
fn chunks_can_borrow_and_stop_on_an_error() {
    let (pool, texts) = (single(), ["1", "2", "x", "4"].map(String::from));
    let numbers = pool.scope(|scope| {
        let map = scope.map(&texts, |text| text.parse::<u8>()).chunk_size(3);
        map.stop_on_error().map(Result::ok).collect::<Vec<_>>()
    });
    assert_eq!(numbers.unwrap(), [Some(1), Some(2), None]);
}

#[test]
#[should_panic = "chunk_size must be at least 1"]
fn a_chunk_cannot_be_empty() {
    _ = single().map(0..1, |n| n).chunk_size(0);
}
