//! A result reaches its handle, or is dropped once.

use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use super::props::{block_on, poll_once};
use super::rig::{check, check_within};
use crate::ThreadPool;

/// Catches: a poll that keeps the waker of an earlier one.
#[test]
fn a_replaced_waker_against_completion() {
    check(ThreadPool::single(), |pool| {
        pool.park_workers();
        let mut handle = pool.submit(|| 42).unwrap();
        let result = match poll_once(&mut handle) {
            Poll::Ready(result) => result,
            Poll::Pending => block_on(handle),
        };
        assert_eq!(result.unwrap(), 42);
    });
}

/// Catches: a change of phase with relaxed ordering.
#[test]
fn a_result_is_visible_to_whoever_sees_it_finished() {
    check(ThreadPool::single(), |pool| {
        pool.park_workers();
        let mut handle = pool.submit(|| 42).unwrap();
        if let Poll::Ready(result) = poll_once(&mut handle) {
            assert_eq!(result.unwrap(), 42);
        }
    });
}

/// Catches: a worker that trusts its earlier look at whether the handle is still there.
#[test]
fn a_dropped_handle_against_completion() {
    check(ThreadPool::single(), |pool| {
        pool.park_workers();
        let result = pool.probe();
        let value = result.value();
        let handle = pool.submit(move || value).unwrap();
        // Keeps the cell alive, so that freeing it cannot stand in for dropping the result.
        let _cell = handle.canceller();
        drop(handle);
        pool.submit(|| ()).unwrap().join().unwrap();
        assert!(result.is_dropped());
    });
}

/// Catches: setting the watched flag before taking the watchers' lock.
#[test]
fn two_waiting_threads_against_completion() {
    check_within(2, ThreadPool::single(), |pool| {
        pool.park_workers();
        let handle = Arc::new(pool.submit(|| ()).unwrap());
        let shared = Arc::clone(&handle);
        let other = pool.spawn(move |_| shared.wait_timeout(Duration::MAX));
        assert!(handle.wait_timeout(Duration::MAX));
        assert!(other.join().unwrap());
    });
}

/// Checks that the payload is dropped once, by the handle or the worker, and that the key passes on.
#[test]
fn a_panic_against_a_dropped_handle() {
    check(ThreadPool::single(), |pool| {
        pool.park_workers();
        pool.expect_panic();
        let payload = pool.probe();
        let boxed = Box::new(payload.value());
        // This does not call the hook, which would end the model.
        let task = move || -> u8 { std::panic::resume_unwind(boxed) };
        let handle = pool.task().key(0).submit(task).unwrap();
        let _cell = handle.canceller();
        drop(handle);
        pool.task().key(0).submit(|| ()).unwrap().join().unwrap();
        assert!(payload.is_dropped());
    });
}

/// Checks that a call which has woken itself, and then moves to another waker, still hears of its
/// result.
#[test]
fn a_call_that_polls_again_against_completion() {
    check(ThreadPool::single(), |pool| {
        pool.park_workers();
        let mut run = pool.run(|| 7);
        let mut polls = [(); 2].into_iter().map(|()| poll_once(&mut run));
        let result = match polls.find(Poll::is_ready) {
            Some(Poll::Ready(result)) => result,
            _ => block_on(run),
        };
        assert_eq!(result.unwrap(), 7);
    });
}
