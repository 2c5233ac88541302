//! A key has one task at a time and is never stranded, and a group keeps to its limit.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use super::props::{Gate, Turns};
use super::rig::{check, check_within, set_up};
use crate::{Policy, Queue, TaskError, ThreadPool};

const DELAY: Duration = Duration::from_secs(1);

/// Checks that the key gets past a task which is cancelled just as its turn comes.
#[test]
fn a_key_passing_on_against_a_cancel() {
    check(ThreadPool::single(), |pool| {
        let (finish, probe) = (Gate::default(), pool.probe());
        let (second, third) = set_up(|| {
            pool.task().key(0).execute(finish.waiter()).unwrap();
            let second = pool.task().key(0).submit(probe.task()).unwrap();
            (second, pool.task().key(0).submit(|| ()).unwrap())
        });
        finish.open();
        let is_cancelled = second.cancel_if_queued();
        third.join().unwrap();
        assert_eq!(probe.ran(), !is_cancelled);
    });
}

/// Checks that the key is free only when its task has returned, though its handle settles before.
#[test]
fn a_keys_next_task_against_an_interrupted_one() {
    check_within(2, ThreadPool::fixed(2), |pool| {
        pool.park_workers();
        let (finish, turns) = (Gate::default(), Turns::default());
        let (wait, turn) = (finish.waiter(), turns.take(0));
        let first = set_up(|| pool.task().key(0).submit(|| (wait(), turn())).unwrap());
        assert!(first.cancel());
        let second = pool.task().key(0).submit(turns.take(1)).unwrap();
        finish.open();
        second.join().unwrap();
    });
}

/// The worker goes from the key's holder straight on to a long task.
///
/// Checks that the newcomer has the key by then, and so runs before a later task.
#[test]
fn a_keys_next_task_against_a_return_in_the_front() {
    for keeps_handle in [false, true] {
        check(ThreadPool::single(), move |pool| {
            let [finish, long_began, long_ends] = [(); 3].map(|()| Gate::default());
            let (began, wait) = (long_began.clone(), long_ends.waiter());
            let turns = Turns::default();
            let _holder = set_up(|| {
                pool.pause();
                let holder = pool.task().key(0).submit(finish.waiter()).unwrap();
                pool.execute(move || _ = (began.open(), wait())).unwrap();
                pool.resume();
                keeps_handle.then_some(holder)
            });
            finish.open();
            pool.task().key(0).execute(turns.take(0)).unwrap();
            long_began.wait();
            let later = pool.submit(turns.take(1)).unwrap();
            long_ends.open();
            later.join().unwrap();
        });
    }
}

/// Checks that a caller runs a keyed task only after the one before it, and holds the key.
#[test]
fn caller_runs_against_a_key_coming_free() {
    let builder = ThreadPool::single().queue(Queue::Handoff);
    check(builder.when_full(Policy::CallerRuns), |pool| {
        let (finish, turns) = (Gate::default(), Turns::default());
        let (wait, turn) = (finish.waiter(), turns.take(0));
        set_up(|| pool.task().key(0).submit(|| (wait(), turn())).unwrap());
        finish.open();
        pool.task()
            .key(0)
            .submit(turns.take(1))
            .unwrap()
            .join()
            .unwrap();
    });
}

/// Checks that the second task starts after the first, and only then, with a worker to spare.
#[test]
fn a_groups_limit_against_a_task_ending() {
    check_within(2, ThreadPool::fixed(2).max_running_per_group(1), |pool| {
        pool.park_workers();
        let (finish, turns) = (Gate::default(), Turns::default());
        let (wait, turn) = (finish.waiter(), turns.take(0));
        set_up(|| pool.task().group(0).submit(|| (wait(), turn())).unwrap());
        finish.open();
        pool.task()
            .group(0)
            .submit(turns.take(1))
            .unwrap()
            .join()
            .unwrap();
        assert!(pool.groups().is_empty());
    });
}

/// The stop may find the task in its first attempt, between two, queued again or in its second.
///
/// Checks that its handle gives the last error, and that it is never handed back.
#[test]
fn a_retry_against_shutdown_now() {
    check_within(2, ThreadPool::single(), |pool| {
        let (finish, attempts) = (Gate::default(), Arc::new(AtomicUsize::new(0)));
        let (gate, count) = (finish.clone(), Arc::clone(&attempts));
        let attempt = move || {
            gate.wait();
            Err::<(), _>(count.fetch_add(1, Relaxed) + 1)
        };
        let delays = [Duration::ZERO, DELAY];
        let retry = set_up(|| pool.task().submit_retrying(delays, attempt).unwrap());
        finish.open();
        assert!(pool.shutdown_now().is_empty());
        assert_eq!(retry.join().unwrap(), Err(attempts.load(Relaxed)));
    });
}

/// Checks that a cancel ends a retrying task wherever it finds it, and frees its key.
#[test]
fn a_retry_against_cancel() {
    check_within(2, ThreadPool::single(), |pool| {
        let finish = Gate::default();
        let gate = finish.clone();
        let attempt = move || {
            gate.wait();
            Err::<(), ()>(())
        };
        let retry = set_up(|| {
            pool.task()
                .key(0)
                .submit_retrying([DELAY], attempt)
                .unwrap()
        });
        let next = set_up(|| pool.task().key(0).submit(|| ()).unwrap());
        finish.open();
        assert!(retry.cancel());
        next.join().unwrap();
        assert!(matches!(
            retry.join(),
            Err(TaskError::Cancelled | TaskError::Interrupted)
        ));
    });
}
