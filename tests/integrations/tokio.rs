//! A pool that belongs to a tokio runtime: its context, and its budget.

use std::convert::Infallible;

use corepool::{WorkerLocal, on_interrupt_blocking};
use tokio::runtime::{self, Handle};

use crate::fixtures::*;

/// Several times tokio's budget.
const ROUNDS: usize = 1000;

fn runtime() -> runtime::Runtime {
    runtime::Builder::new_current_thread().build().unwrap()
}

fn has_context() -> bool {
    Handle::try_current().is_ok()
}

#[test]
fn a_task_can_spawn_and_block_on_the_runtime() {
    on_every_pool(1, |builder| {
        let runtime = runtime();
        let pool = builder.tokio(runtime.handle().clone()).build().unwrap();
        let task = || Handle::current().block_on(tokio::spawn(async { 7 }));
        assert_eq!(runtime.block_on(pool.run(task)).unwrap().unwrap(), 7);
    });
}

#[test]
fn another_pool_has_no_context() {
    assert!(!runtime().block_on(async { single().run(has_context).await.unwrap() }));
}

#[test]
fn hooks_and_the_destructors_of_worker_locals_have_the_context() {
    let (runtime, seen) = (runtime(), Log::new());
    let probe = seen.probe(has_context);
    let builder = ThreadPool::single().tokio(runtime.handle().clone());
    let builder = builder
        .on_thread_start(probe.clone())
        .on_thread_stop(probe.clone());
    let pool = builder.build().unwrap();
    let local = WorkerLocal::new(move || Ok::<_, Infallible>(OnDrop(probe.clone())));
    call(&pool, move || local.with(|_| ()).unwrap());
    finish(&pool);
    assert_eq!(seen.get(), [true; 3]);
}

#[test]
fn a_task_that_its_caller_runs_has_the_context() {
    on_limited_pools(Policy::CallerRuns, 1, |builder| {
        let runtime = runtime();
        let (pool, _gate) = full(builder.tokio(runtime.handle().clone()));
        assert!(call(&pool, has_context) && !has_context());
    });
}

#[test]
fn a_blocking_callback_can_start_a_runtime_though_an_async_task_cancels() {
    bounded(|| {
        let (outer, gate, ran) = (runtime(), Gate::new(), Tally::new());
        let pool = ThreadPool::single()
            .tokio(outer.handle().clone())
            .build()
            .unwrap();
        let (wait, count) = (gate.task(), ran.task());
        let handle = pool.submit(move || {
            let _guard = on_interrupt_blocking(move || runtime().block_on(async { count() }));
            wait();
        });
        gate.await_arrivals(1);
        assert!(outer.block_on(async { handle.unwrap().cancel() }));
        gate.open();
        assert_eq!((finish(&pool).panicked, ran.get()), (0, 1));
    });
}

/// Whether another task of the runtime gets a turn during a loop of futures that are always ready.
fn yields(builder: fn(Handle) -> Builder, rounds: impl AsyncFn(&ThreadPool)) -> bool {
    let (runtime, other) = (runtime(), Tally::new());
    let pool = builder(runtime.handle().clone()).build().unwrap();
    runtime.block_on(async {
        let count = other.task();
        tokio::spawn(async move { count() });
        rounds(&pool).await;
        other.get() == 1
    })
}

#[track_caller]
fn assert_only_its_own_pool_yields(rounds: impl AsyncFn(&ThreadPool)) {
    assert!(yields(
        |runtime| ThreadPool::single().tokio(runtime),
        &rounds
    ));
    assert!(!yields(|_| ThreadPool::single(), &rounds));
}

#[test]
fn a_loop_that_always_finds_room_yields() {
    assert_only_its_own_pool_yields(async |pool| {
        for _ in 0..ROUNDS {
            drop(pool.reserve().await.unwrap());
        }
    });
}

#[test]
fn a_loop_over_finished_tasks_yields() {
    assert_only_its_own_pool_yields(async |pool| {
        let handles: Vec<_> = (0..ROUNDS).map(|_| pool.submit(|| ()).unwrap()).collect();
        finish(pool);
        for handle in handles {
            handle.await.unwrap();
        }
    });
    assert_only_its_own_pool_yields(async |pool| {
        let mut set = pool.task_set();
        (0..ROUNDS).for_each(|_| set.spawn(|| ()));
        finish(pool);
        while set.next_async().await.is_some() {}
    });
}

#[test]
fn a_loop_of_refusals_or_on_an_idle_pool_yields() {
    assert_only_its_own_pool_yields(async |pool| {
        for _ in 0..ROUNDS {
            assert!(pool.idle().await);
        }
    });
    assert_only_its_own_pool_yields(async |pool| {
        pool.shutdown();
        for _ in 0..ROUNDS {
            pool.try_run(|| ()).await.unwrap_err();
        }
    });
}

#[test]
fn blocking_calls_work_in_a_task_whose_budget_is_spent() {
    bounded(|| {
        let runtime = runtime();
        let pool = ThreadPool::single()
            .tokio(runtime.handle().clone())
            .build()
            .unwrap();
        runtime.block_on(async {
            while tokio::task::coop::has_budget_remaining() {
                tokio::task::coop::consume_budget().await;
            }
            assert_eq!(call(&pool, || 7), 7);
            assert!(pool.submit(|| ()).unwrap().wait_timeout(PATIENCE));
            drop(pool.reserve_blocking().unwrap());
            assert_eq!(pool.map(0..3, |n| n).count(), 3);
            assert!(pool.wait_idle(PATIENCE) && pool.drain_blocking(HOUR).terminated);
        });
    });
}

#[test]
fn a_callback_has_the_context_on_whichever_thread_it_runs() {
    let (runtime, seen) = (runtime(), Log::new());
    let (pool, _gate) = busy(ThreadPool::single().tokio(runtime.handle().clone()));
    let (late, look) = (pool.task().max_queue_wait(MOMENT), seen.probe(has_context));
    late.spawn(|| ()).on_complete(move |_| look());
    eventually("it has expired", || seen.get() == [true]);
}
