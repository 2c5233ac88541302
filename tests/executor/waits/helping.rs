//! A worker that waits for a batch runs its tasks only when that cannot make the wait worse.

use crate::fixtures::*;

const ROUNDS: usize = 10;

/// Ends only when it is interrupted, if it is slow.
fn mirror(is_slow: bool) -> Result<&'static str, corepool::Interrupted> {
    match is_slow {
        true => corepool::sleep(Duration::MAX).map(|()| "slow"),
        false => Ok("quick"),
    }
}

fn stopping(threads: usize) -> Builder {
    ThreadPool::fixed(threads).on_drop(corepool::OnDrop::Stop)
}

#[test]
fn a_wait_for_the_first_result_leaves_the_tasks_to_free_workers() {
    let hedges: [fn(&Executor, [bool; 2]) -> &'static str; 3] = [
        |pool, mirrors| {
            let asks = mirrors.map(|is_slow| move || mirror(is_slow));
            pool.invoke_any(asks).unwrap()
        },
        |pool, mirrors| {
            let mut set = pool.task_set();
            for is_slow in mirrors {
                set.spawn(move || mirror(is_slow).unwrap_or_default());
            }
            set.next().unwrap().unwrap()
        },
        |pool, mirrors| {
            let first = pool.map(mirrors, mirror).unordered().next();
            first.unwrap().unwrap().unwrap()
        },
    ];
    bounded(move || {
        for (way, hedge) in hedges.into_iter().enumerate() {
            for round in 0..ROUNDS * 2 {
                let pool = stopping(3).build().unwrap();
                if round < ROUNDS {
                    pool.prestart_core_threads().unwrap();
                }
                let (executor, mirrors) = (pool.executor(), [round % 2 == 0, round % 2 == 1]);
                let caller = pool.submit(move || hedge(&executor, mirrors)).unwrap();
                assert!(caller.wait_timeout(PATIENCE), "way {way}, round {round}");
                assert_eq!(caller.join().unwrap(), "quick");
            }
        }
    });
}

#[test]
fn an_interrupt_reaches_through_nested_batches() {
    fn nest(pool: Executor, levels: usize, innermost: Tally) -> Result<(), ()> {
        if levels == 0 {
            innermost.bump();
            return corepool::sleep(Duration::MAX).map_err(drop);
        }
        let own = pool.clone();
        let child = move || nest(own, levels - 1, innermost);
        match levels % 3 {
            0 => pool.invoke_all([child]).map(drop).map_err(drop),
            1 => pool.invoke_any([child]).map_err(drop),
            _ => pool
                .invoke_all_timeout([child], HOUR)
                .map(drop)
                .map_err(drop),
        }
    }
    bounded(|| {
        for threads in [1, 2, 8] {
            for levels in 1..=4 {
                let (pool, innermost) = (stopping(threads).build().unwrap(), Tally::new());
                let (executor, tally) = (pool.executor(), innermost.clone());
                let caller = pool.submit(move || nest(executor, levels, tally)).unwrap();
                eventually("the innermost task starts", || innermost.get() == 1);
                assert!(caller.cancel());
                assert!(pool.wait_idle(PATIENCE), "{levels} on {threads} threads");
            }
        }
    });
}

#[test]
fn a_time_out_of_the_caller_reaches_the_task_that_it_helps() {
    bounded(|| {
        let pool = stopping(1).build().unwrap();
        let executor = pool.executor();
        let caller = pool.task().max_run_time(MOMENT);
        let caller = caller.submit(move || _ = executor.invoke_all([|| mirror(true)]));
        assert_is!(caller.unwrap().join(), Err(TaskError::TimedOut));
        assert!(pool.wait_idle(PATIENCE));
    });
}

#[test]
fn a_timed_batch_does_not_count_on_workers_that_wait_for_its_caller() {
    bounded(|| {
        for joins_first in [true, false] {
            let (pool, gate) = (stopping(3).build().unwrap(), Gate::new());
            let executor = pool.executor();
            let ask = move || executor.invoke_any_timeout([|| mirror(false)], HOUR);
            let (caller, joiners) = (start(&pool, &gate, ask), Gate::new());
            let middle = start(&pool, &joiners, || caller.join());
            let outer = start(&pool, &joiners, || middle.join());
            let (first, second) = match joins_first {
                true => (&joiners, &gate),
                false => (&gate, &joiners),
            };
            first.open();
            stays("nothing has ended", || !outer.is_finished());
            second.open();
            assert_is!(outer.join(), Ok(Ok(Ok(Ok("quick")))));
        }
    });
}
