//! `spawn`: it starts at the call, never blocks, and tells every fate through its handle.

use std::io::{self, ErrorKind};

use crate::fixtures::*;

#[test]
fn it_runs_with_no_poll_and_no_handle() {
    on_every_pool(2, |builder| {
        let (pool, ran) = (builder.build().unwrap(), Tally::new());
        (0..100).for_each(|_| drop(pool.spawn(ran.task())));
        eventually("all have run", || ran.get() == 100);
        assert_eq!(block_on(pool.spawn(|| 42)).unwrap(), 42);
    });
}

#[test]
fn on_a_full_pool_it_waits_its_turn_whatever_the_policy() {
    on_every_pool(1, |builder| {
        let ((pool, gate), order) = (busy(builder), Log::new());
        let handles: Vec<_> = (0..20).map(|n| pool.spawn(order.task(n))).collect();
        assert!(order.get().is_empty());
        gate.open();
        handles.into_iter().for_each(|task| task.join().unwrap());
        assert_eq!(order.get(), Vec::from_iter(0..20));
        let stats = finish(&pool);
        assert_eq!((stats.rejected, stats.dropped, stats.caller_ran), (0, 0, 0));
    });
}

#[test]
fn a_task_can_spawn_more_than_its_own_pool_has_room_for() {
    on_every_pool(1, |builder| {
        let pool = builder.build().unwrap();
        let executor = pool.executor();
        let spawn =
            move || Vec::from_iter((0..20).map(|n| executor.task().key(1).spawn(move || n)));
        let handles = pool.task().key(1).spawn(spawn).join().unwrap();
        let results = handles.into_iter().map(|task| task.join().unwrap());
        assert_eq!(Vec::from_iter(results), Vec::from_iter(0..20));
    });
}

#[test]
fn a_task_can_join_what_it_has_spawned_into_the_line() {
    on_every_pool(1, |builder| {
        let pool = builder.build().unwrap();
        let executor = pool.executor();
        let sum = on_worker(&pool, move || {
            let handles = Vec::from_iter((1..=10).map(|n| executor.spawn(move || n)));
            handles.into_iter().rev().map(TaskHandle::join).sum()
        });
        assert_is!(sum, Ok::<u32, _>(55));
    });
}

#[test]
fn a_refusal_shows_as_what_it_is() {
    let (pool, dropped) = (single(), Tally::new());
    let permit = pool.try_reserve().unwrap();
    pool.shutdown();
    let refused = [
        pool.spawn(holding(dropped.on_drop())),
        pool.task().key(1).spawn(holding(dropped.on_drop())),
        permit.spawn(holding(dropped.on_drop())),
    ];
    assert_eq!((dropped.get(), pool.stats().rejected), (3, 3));
    for handle in refused {
        let error = block_on(handle).unwrap_err();
        assert_eq!(error.to_string(), "task rejected: the pool is shut down");
        assert_is!(&error, TaskError::Rejected(RejectReason::ShutDown));
        assert_is!(error.into(), RunError::Rejected(RejectReason::ShutDown));
    }
    let full = io::Error::from(TaskError::Rejected(RejectReason::Full));
    assert_eq!(full.kind(), ErrorKind::ResourceBusy);
}

#[test]
fn a_refused_thread_shows_on_the_handle() {
    let builder = ThreadPool::single().thread_factory(|_, _| Err(io::Error::other("no")));
    let result = builder.build().unwrap().spawn(|| ()).join();
    assert_is!(result, Err(TaskError::Rejected(RejectReason::NoThread)));
}

#[test]
fn in_line_it_can_expire_and_be_cancelled() {
    on_limited_pools(Policy::Abort, 1, |builder| {
        let (pool, _gate) = full(builder);
        let late = pool.task().max_queue_wait(MOMENT).spawn(|| ());
        let unwanted = pool.spawn(|| ());
        assert!(unwanted.cancel());
        assert_is!(late.join(), Err(TaskError::Expired));
        assert_is!(unwanted.join(), Err(TaskError::Cancelled));
        assert_eq!(pool.stats().waiting, 0);
    });
}

#[test]
fn a_key_keeps_its_order_through_the_line() {
    on_every_pool(3, |builder| {
        let (pool, logs) = (builder.build().unwrap(), [Log::new(), Log::new()]);
        let spawn = |n: usize| pool.task().key(n % 2).spawn(logs[n % 2].task(n / 2));
        let handles = Vec::from_iter((0..200).map(spawn));
        handles.into_iter().for_each(|task| task.join().unwrap());
        for log in logs {
            assert_eq!(log.get(), Vec::from_iter(0..100));
        }
    });
}

#[test]
fn a_pause_holds_it_back() {
    on_every_pool(1, |builder| {
        let (pool, ran) = (builder.build().unwrap(), Tally::new());
        pool.pause();
        (0..5).for_each(|_| drop(pool.spawn(ran.task())));
        stays("nothing runs", || ran.get() == 0);
        pool.resume();
        eventually("all have run", || ran.get() == 5);
    });
}

#[test]
fn through_a_permit_it_passes_the_line() {
    let ((pool, gate), order) = (busy(sized(1, 1, Queue::Bounded(1))), Log::new());
    let permit = pool.try_reserve().unwrap();
    let in_line = pool.spawn(order.task("in line"));
    permit.spawn(order.task("reserved"));
    gate.open();
    in_line.join().unwrap();
    assert_eq!(order.get(), ["reserved", "in line"]);
}
