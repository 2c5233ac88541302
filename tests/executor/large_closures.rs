//! An unoptimised build copies a closure at each call, so a large one must be boxed early.

use std::hint::black_box;
use std::ops::ControlFlow::{self, Break};

use corepool::Repeat;

use crate::fixtures::*;

fn large(ran: &Tally) -> impl Fn() + Send + Sync + use<> {
    let (ran, bytes) = (ran.clone(), [7_u8; 64 << 10]);
    move || {
        assert_eq!(black_box(&bytes).last(), Some(&7));
        ran.bump();
    }
}

fn fallible(ran: &Tally) -> impl Fn() -> Result<(), ()> + Send + use<> {
    let task = large(ran);
    move || {
        task();
        Ok(())
    }
}

fn series<C>(ran: &Tally) -> impl Fn() -> ControlFlow<(), C> + Send + use<C> {
    let task = large(ran);
    move || {
        task();
        Break(())
    }
}

fn mapper(ran: &Tally) -> impl Fn(()) + Send + Sync + use<> {
    let task = large(ran);
    move |()| task()
}

/// One test for each way to run a closure once, since an overflow ends the process. Threads have
/// the standard library's default stack.
macro_rules! ways {
    ($($name:ident: $way:expr;)*) => {$(
        #[test]
        fn $name() {
            bounded(|| {
                let way: fn(&ThreadPool, &Tally) = $way;
                let (pool, ran) = (single(), Tally::new());
                way(&pool, &ran);
                assert_eq!((finish(&pool).panicked, ran.get()), (0, 1));
            });
        }
    )*};
}

ways! {
    execute: |pool, ran| pool.execute(large(ran)).unwrap();
    submit: |pool, ran| pool.submit(large(ran)).unwrap().join().unwrap();
    run: |pool, ran| block_on(pool.run(large(ran))).unwrap();
    try_run: |pool, ran| block_on(pool.try_run(large(ran))).unwrap();
    execute_with_options: |pool, ran| pool.task().key(1).execute(large(ran)).unwrap();
    submit_with_options: |pool, ran| drop(pool.task().label("large").submit(large(ran)));
    run_with_options: |pool, ran| block_on(pool.task().group(1).run(large(ran))).unwrap();
    execute_with_a_permit: |pool, ran| pool.try_reserve().unwrap().execute(large(ran)).unwrap();
    submit_with_a_permit: |pool, ran| drop(pool.try_reserve().unwrap().submit(large(ran)));
    retrying: |pool, ran| drop(pool.task().submit_retrying([MOMENT], fallible(ran)));
    schedule: |pool, ran| drop(pool.schedule(MOMENT, large(ran)));
    schedule_at: |pool, ran| drop(pool.schedule_at(Instant::now(), large(ran)));
    schedule_with: |pool, ran| pool.schedule_with(MOMENT, series(ran)).unwrap().join().unwrap();
    schedule_repeating: |pool, ran| {
        let repeat = Repeat::fixed_rate(MOMENT).unwrap();
        pool.schedule_repeating(repeat, series(ran)).unwrap().join().unwrap();
    };
    invoke_all: |pool, ran| drop(pool.invoke_all([large(ran)]));
    invoke_all_timeout: |pool, ran| drop(pool.invoke_all_timeout([large(ran)], HOUR));
    invoke_any: |pool, ran| pool.invoke_any([fallible(ran)]).unwrap();
    invoke_any_timeout: |pool, ran| pool.invoke_any_timeout([fallible(ran)], HOUR).unwrap();
    task_set: |pool, ran| {
        let mut set = pool.task_set();
        set.spawn(large(ran));
        set.next().unwrap().unwrap();
    };
    map: |pool, ran| pool.map([()], mapper(ran)).next().unwrap().unwrap();
    scope: |pool, ran| pool.scope(|scope| _ = scope.spawn(large(ran))).unwrap();
    scope_execute: |pool, ran| pool.scope(|scope| scope.execute(large(ran))).unwrap();
    scoped_map: |pool, ran| pool.scope(|scope| _ = scope.map([()], mapper(ran)).next()).unwrap();
    joined_by_a_worker: |pool, ran| {
        let (executor, ran) = (pool.executor(), ran.clone());
        call(pool, move || executor.submit(large(&ran)).unwrap().join().unwrap());
    };
    rejected: |pool, ran| {
        pool.shutdown();
        pool.submit(large(ran)).unwrap_err().into_task()();
    };
    run_by_its_caller: |_, ran| {
        let (pool, _gate) = full(sized(1, 1, Queue::Handoff).when_full(Policy::CallerRuns));
        pool.submit(large(ran)).unwrap().join().unwrap();
    };
    handed_back: |pool, ran| {
        pool.pause();
        pool.execute(large(ran)).unwrap();
        pool.shutdown_now().remove(0).run();
    };
}
