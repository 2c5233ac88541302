//! A limit on a wait or a run races with what it limits, and the task still has one fate.

use std::sync::Arc;
use std::time::Duration;

use super::props::Gate;
use super::rig::{check_within, come_to_rest, set_up};
use crate::{TaskError, ThreadPool};

const LIMIT: Duration = Duration::from_secs(1);

/// At the deadline only the worker looks. Later, the clock thread races with it.
///
/// Checks that the task is dropped once, by either, and that its key passes on.
#[test]
fn a_worker_against_the_clock_for_an_expired_task() {
    for waited in [LIMIT, 2 * LIMIT] {
        check_within(2, ThreadPool::single(), move |pool| {
            let (busy, probe) = (pool.occupy_worker(), pool.probe());
            let task = pool.task().key(0).max_queue_wait(LIMIT);
            let late = set_up(|| task.submit(probe.task()).unwrap());
            let next = set_up(|| pool.task().key(0).submit(|| ()).unwrap());
            pool.clock.advance(waited);
            busy.open();
            next.join().unwrap();
            assert!(matches!(late.join(), Err(TaskError::Expired)));
            assert_eq!((probe.ran(), pool.stats().dropped), (false, 1));
        });
    }
}

/// The wait is on the system's clock, and so short that it is over at its first look.
///
/// Checks that a waiter which gives up leaves the other one's waker in place.
#[test]
fn an_expiring_wait_against_completion() {
    check_within(2, ThreadPool::single(), |pool| {
        let busy = pool.occupy_worker();
        let handle = Arc::new(set_up(|| pool.submit(|| ()).unwrap()));
        let shared = Arc::clone(&handle);
        let patient = set_up(|| pool.spawn(move |_| shared.wait_timeout(Duration::MAX)));
        assert!(!handle.wait_timeout(Duration::from_nanos(1)));
        busy.open();
        assert!(!handle.wait_timeout(Duration::from_nanos(1)) || handle.is_finished());
        assert!(patient.join().unwrap());
    });
}

/// Checks that the handle and the count agree, and that the interrupt stays with its task.
#[test]
fn a_time_out_against_the_tasks_return() {
    check_within(2, ThreadPool::single(), |pool| {
        let (finish, result) = (Gate::default(), pool.probe());
        let (wait, value) = (finish.waiter(), result.value());
        let task = pool.task().max_run_time(LIMIT);
        let limited = set_up(|| task.submit(move || (wait(), value)).unwrap());
        let next = set_up(|| pool.submit(crate::is_interrupted).unwrap());
        pool.clock.advance(LIMIT);
        finish.open();
        assert!(!next.join().unwrap(), "the interrupt reached the next task");
        let error = limited.join().err();
        assert!(matches!(error, None | Some(TaskError::TimedOut)));
        assert_eq!(pool.stats().timed_out, u64::from(error.is_some()));
    });
}

/// Checks that the time-out of one attempt neither ends the task nor interrupts the next attempt.
#[test]
fn an_overrun_against_its_return_and_the_next_attempt() {
    check_within(2, ThreadPool::single(), |pool| {
        let finish = Gate::default();
        let mut first = Some(finish.waiter());
        let attempt = move || match first.take() {
            Some(wait) => {
                wait();
                Err(())
            }
            None => Ok(crate::is_interrupted()),
        };
        let task = pool.task().max_run_time(LIMIT);
        let retrying = set_up(|| task.submit_retrying([Duration::ZERO], attempt).unwrap());
        pool.clock.advance(LIMIT);
        finish.open();
        assert_eq!(retrying.join().unwrap(), Ok(false));
        assert!(pool.stats().timed_out <= 1);
    });
}

/// Checks that the budget ends an endless task, on whichever side of its start it runs out.
#[test]
fn a_time_budget_against_the_tasks_start() {
    check_within(2, ThreadPool::single(), |pool| {
        let (busy, probe) = (pool.occupy_worker(), pool.probe());
        let start = probe.task();
        let endless = move || (start(), crate::sleep(Duration::MAX));
        let limited = set_up(|| pool.task().timeout(LIMIT).submit(endless).unwrap());
        busy.open();
        pool.clock.advance(2 * LIMIT);
        let error = limited.join().unwrap_err();
        assert!(pool.wait_idle(Duration::MAX));
        match error {
            TaskError::Expired => assert!(!probe.ran()),
            TaskError::TimedOut => assert!(probe.ran()),
            error => panic!("the handle gave {error:?}"),
        }
    });
}

/// A later task's limit comes while the first starts, runs or ends, and so lists that one too.
///
/// Catches: a worker that misses the mark, and so leaves its task without a timer or its timer behind.
#[test]
fn a_listing_of_limits_against_a_tasks_start_and_end() {
    for length in [Duration::ZERO, Duration::MAX] {
        check_within(2, ThreadPool::single(), move |pool| {
            let busy = pool.occupy_worker();
            let task = pool.task().timeout(100 * LIMIT);
            let run = move || length.is_zero() || crate::sleep(length).is_ok();
            let limited = set_up(|| task.submit(run).unwrap());
            let later = set_up(|| pool.task().timeout(LIMIT).submit(|| ()).unwrap());
            busy.open();
            pool.clock.advance(2 * LIMIT);
            _ = later.join();
            come_to_rest();
            assert!(!limited.is_finished() || !limited.header().has_slot());
            set_up(|| pool.clock.advance(100 * LIMIT));
            match limited.join() {
                Ok(_) => assert!(length.is_zero()),
                Err(error) => assert!(matches!(error, TaskError::TimedOut) && !length.is_zero()),
            }
        });
    }
}
