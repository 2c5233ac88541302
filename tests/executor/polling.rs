//! An awaited call may ask to be polled again. That is bounded, and loses no wake-up.

use std::future::poll_fn;
use std::pin::Pin;

use futures::future::join_all;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::{runtime, time};

use crate::fixtures::*;

type Call = Pin<Box<dyn Future<Output = usize>>>;

fn has_several_cpus() -> bool {
    thread::available_parallelism().unwrap().get() > 1
}

/// Makes calls in quick succession on a pool whose workers are busy, and gives one that has woken
/// itself, if any does.
fn eager_call<F: Future + Unpin>(pool: &Executor, call: fn(&Executor) -> F) -> Option<F> {
    let wakes = Tally::new();
    let waker = waker(wakes.task());
    // A result tells the thread that its calls are not one large crowd.
    let cancelled = pool.spawn(|| ());
    assert!(cancelled.cancel() && block_on(cancelled).is_err());
    (0..100).find_map(|_| {
        let (mut call, before) = (call(pool), wakes.get());
        assert!(poll(&mut call, &waker).is_pending());
        (wakes.get() > before).then_some(call)
    })
}

fn wakes_itself_for_a_while_and_is_then_woken<F, E>(call: fn(&Executor) -> F)
where
    F: Future<Output = Result<u32, E>> + Unpin,
{
    let (pool, gate) = busy(sized(1, 1, Queue::Unbounded));
    let mut eager = None;
    eventually("a call wakes itself", || {
        eager = eager_call(&pool, call);
        eager.is_some()
    });
    let (mut call, wakes) = (eager.unwrap(), Tally::new());
    let (waker, mut polls) = (waker(wakes.task()), 0);
    while wakes.get() == polls {
        assert!(poll(&mut call, &waker).is_pending() && polls < 100_000);
        polls += 1;
    }
    gate.open();
    eventually("the worker wakes it", || wakes.get() == polls);
    assert!(matches!(poll_once(&mut call), Poll::Ready(Ok(42))));
}

#[test]
fn a_call_wakes_itself_for_a_while_and_is_then_woken() {
    if has_several_cpus() {
        wakes_itself_for_a_while_and_is_then_woken(|pool| pool.run(|| 42));
        wakes_itself_for_a_while_and_is_then_woken(|pool| pool.spawn(|| 42));
        wakes_itself_for_a_while_and_is_then_woken(|pool| pool.submit(|| 42).unwrap());
    }
}

fn assert_never_wakes_itself(builder: Builder) {
    let (pool, _gate) = busy(builder);
    for _ in 0..50 {
        assert!(eager_call(&pool, |pool| pool.run(|| ())).is_none());
    }
}

#[test]
fn not_with_spinning_off() {
    assert_never_wakes_itself(ThreadPool::single().spin(false));
}

#[cfg(target_os = "linux")]
fn keep_to_one_cpu() {
    use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};

    let mut one = CpuSet::new();
    one.set(sched_getcpu());
    sched_setaffinity(None, &one).unwrap();
}

#[cfg(target_os = "linux")]
#[test]
fn not_on_one_cpu_though_the_thread_had_more_a_moment_ago() {
    bounded(|| {
        drop(single());
        keep_to_one_cpu();
        assert_never_wakes_itself(ThreadPool::single());
    });
}

/// Polls a join of many calls until it sleeps, and then lets them run.
fn few_calls_are_polled_again_in<J: Future<Output = usize> + Unpin>(join: fn(Vec<Call>) -> J) {
    const CALLS: usize = 10_000;
    let ((pool, gate), polls) = (busy(sized(1, 1, Queue::Unbounded)), Tally::new());
    let call = |_| -> Call {
        let (mut run, polls) = (pool.run(|| 1), polls.clone());
        Box::pin(poll_fn(move |cx| {
            polls.bump();
            Pin::new(&mut run).poll(cx).map(Result::unwrap)
        }))
    };
    let (mut join, wakes) = (join((0..CALLS).map(call).collect()), Tally::new());
    let (waker, mut seen) = (waker(wakes.task()), None);
    while seen.replace(wakes.get()) != Some(wakes.get()) {
        assert!(poll(&mut join, &waker).is_pending());
    }
    assert!(polls.get() < CALLS + CALLS / 50, "{} polls", polls.get());
    gate.open();
    assert_eq!(block_on(join), CALLS);
}

#[test]
fn in_a_large_join_few_calls_are_polled_again() {
    few_calls_are_polled_again_in(|calls| join_all(calls).map(|ones| ones.iter().sum()));
    few_calls_are_polled_again_in(|calls| FuturesUnordered::from_iter(calls).count());
}

/// On one CPU, the worker that a call wakes often runs before the call's poll has returned.
#[cfg(target_os = "linux")]
#[test]
fn a_call_lets_other_tasks_run_even_if_its_worker_takes_the_cpu() {
    bounded(|| {
        keep_to_one_cpu();
        let pool = single();
        let ready_at_once = (0..2000).filter(|_| {
            let mut call = pool.run(|| ());
            let is_ready = poll_once(&mut call).is_ready();
            assert!(is_ready || block_on(call).is_ok());
            is_ready
        });
        // The end of a time slice can still come at just that moment.
        assert!(ready_at_once.count() < 20);
    });
}

#[test]
fn the_runtimes_other_tasks_and_timers_go_on() {
    bounded(|| {
        let mut multi_thread = runtime::Builder::new_multi_thread();
        multi_thread.worker_threads(1);
        for mut runtime in [runtime::Builder::new_current_thread(), multi_thread] {
            let (runtime, pool) = (runtime.enable_time().build().unwrap(), single());
            let (executor, calls) = (pool.executor(), Tally::new());
            let count = calls.task();
            runtime.spawn(async move { while executor.run(count.clone()).await.is_ok() {} });
            let timers = runtime.spawn(async move {
                while calls.get() < 2000 {
                    time::sleep(Duration::from_millis(1)).await;
                }
            });
            runtime.block_on(timers).unwrap();
        }
    });
}

#[test]
fn a_paused_clock_still_moves_on() {
    bounded(|| {
        let mut runtime = runtime::Builder::new_current_thread();
        let runtime = runtime.enable_time().start_paused(true).build().unwrap();
        let pool = single();
        runtime.block_on(async {
            for n in 0..500 {
                assert_eq!(pool.run(move || n).await.unwrap(), n);
            }
            let gate = Gate::new();
            assert!(time::timeout(HOUR, pool.run(gate.task())).await.is_err());
        });
    });
}
