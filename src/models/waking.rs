//! No task waits while a worker is idle.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use super::props::{Gate, OnDrop, poll_once};
use super::rig::{check, check_within, come_to_rest, set_up};
use crate::{Growth, Queue, ThreadPool};

/// Catches: a searcher that parks without a last look at the queue.
#[test]
fn submit_against_a_worker_going_idle() {
    for queue in [Queue::Unbounded, Queue::Priority(2)] {
        check(ThreadPool::single().queue(queue), |pool| {
            pool.occupy_worker().open();
            for round in 0..2 {
                assert_eq!(pool.submit(move || round).unwrap().join().unwrap(), round);
            }
        });
    }
}

/// Catches: a worker that searches after its first look, and then parks without another.
#[test]
fn submit_against_a_prestarted_worker_going_idle() {
    check(ThreadPool::single(), |pool| {
        assert!(pool.prestart_core_thread().unwrap());
        pool.submit(|| ()).unwrap().join().unwrap();
    });
}

/// Catches: a claimed worker that still counts as on its way after it has woken.
#[test]
fn two_submitters_and_one_idle_worker() {
    check_within(2, ThreadPool::single(), |pool| {
        pool.park_workers();
        let other = pool.spawn(|pool| pool.submit(|| 1).unwrap().join().unwrap());
        let mine = pool.submit(|| 2).unwrap().join().unwrap();
        assert_eq!((other.join().unwrap(), mine), (1, 2));
    });
}

/// Catches: threads-first growth that takes one idle worker as room for two tasks.
#[test]
fn two_submitters_cannot_both_count_on_one_idle_worker() {
    let builder = ThreadPool::single().max_threads(2);
    let builder = builder.keep_alive(Duration::MAX);
    check_within(2, builder.growth(Growth::ThreadsFirst), |pool| {
        pool.park_workers();
        let gate = Gate::default();
        let opener = gate.opener();
        let other = pool.spawn(|pool| pool.execute(opener).unwrap());
        pool.submit(gate.waiter()).unwrap().join().unwrap();
        other.join().unwrap();
    });
}

/// Catches: a worker that takes a task, leaves another, and wakes no successor.
#[test]
fn two_tasks_reach_two_parked_workers() {
    check(ThreadPool::fixed(2), |pool| {
        pool.park_workers();
        let gate = Gate::default();
        let first = pool.submit(gate.waiter()).unwrap();
        pool.execute(gate.opener()).unwrap();
        first.join().unwrap();
    });
}

/// A task with a handle goes through the ring, and one without goes to the back.
///
/// Catches: a searcher that takes a task and still counts as searching, and one that is relied on and
/// stops without the main lock.
#[test]
fn two_tasks_reach_a_searcher_and_a_parked_worker() {
    for has_handle in [false, true] {
        check_within(2, ThreadPool::fixed(2), move |pool| {
            let busy = pool.occupy_worker();
            pool.park_workers();
            busy.open();
            let gate = Gate::default();
            let first = pool.submit(gate.waiter()).unwrap();
            if has_handle {
                pool.submit(gate.opener()).unwrap();
            } else {
                pool.execute(gate.opener()).unwrap();
            }
            first.join().unwrap();
        });
    }
}

/// Catches: a slot that is handed over with too weak an ordering, and a task that passes a full ring.
#[test]
fn tasks_keep_their_order_through_the_ring_and_the_back() {
    check_within(1, ThreadPool::single(), |pool| {
        pool.occupy_worker().open();
        let started = Arc::<AtomicUsize>::default();
        let submit = |turn| {
            let started = Arc::clone(&started);
            let task = move || assert_eq!(started.fetch_add(1, Relaxed), turn);
            pool.submit(task).unwrap()
        };
        let _handles = [0, 1, 2, 3].map(submit);
        come_to_rest();
    });
}

/// Earlier tasks have left the queue its buffers, so these go in by the shortest path.
///
/// Catches: a shortest path that queues a task and wakes nobody.
#[test]
fn plain_tasks_reach_the_workers_of_a_warm_pool() {
    check_within(2, ThreadPool::fixed(2), |pool| {
        pool.park_workers();
        for _ in 0..2 {
            set_up(|| pool.execute(|| ()).unwrap());
        }
        let (gate, passed) = (Gate::default(), Gate::default());
        let (wait, pass) = (gate.waiter(), passed.opener());
        pool.execute(|| {
            wait();
            pass();
        })
        .unwrap();
        pool.execute(gate.opener()).unwrap();
        passed.wait();
    });
}

/// Catches: publishing a result before its worker counts as free.
#[test]
fn a_joined_task_has_freed_its_worker() {
    check(ThreadPool::single().queue(Queue::Handoff), |pool| {
        pool.park_workers();
        for completed in 1..=2 {
            pool.submit(|| ()).unwrap().join().unwrap();
            assert_eq!(pool.stats().completed, completed);
        }
    });
}

/// The handle goes just as the result is handed over, so the worker must drop the result after it
/// has given up its room.
///
/// Catches: a worker that still counts as free while it runs that destructor.
#[test]
fn a_result_dropped_after_the_early_release_strands_nothing() {
    check_within(2, ThreadPool::fixed(2), |pool| {
        let (finish, second_ran) = (Gate::default(), Gate::default());
        let (wait, wait_for_second) = (finish.waiter(), second_ran.waiter());
        let first = set_up(|| {
            let task = move || {
                wait();
                let worker = loom::thread::current().id();
                OnDrop::new(move || {
                    if loom::thread::current().id() == worker {
                        wait_for_second();
                    }
                })
            };
            pool.submit(task).unwrap()
        });
        pool.park_workers();
        finish.open();
        drop(first);
        pool.execute(second_ran.opener()).unwrap();
        second_ran.wait();
    });
}

/// Catches: a worker that counts as free while it drops the captures of a task that expired in line.
#[test]
fn dropping_an_expired_task_strands_nothing() {
    check_within(2, ThreadPool::fixed(2).queue(Queue::Handoff), |pool| {
        let (first, second) = (pool.occupy_worker(), pool.occupy_worker());
        let next_ran = Gate::default();
        let capture = OnDrop::new(next_ran.waiter());
        let task = pool.task().max_queue_wait(Duration::from_secs(1));
        let mut expired = task.run(move || drop(capture));
        assert!(poll_once(&mut expired).is_pending());
        pool.clock.advance(Duration::from_secs(1));
        first.open();
        come_to_rest();
        second.open();
        let permit = pool.reserve_blocking().unwrap();
        permit.execute(next_ran.opener()).unwrap();
        next_ran.wait();
    });
}
