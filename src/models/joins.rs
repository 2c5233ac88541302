//! A worker's join ends, and the task that it waits for has one fate, whatever comes between.

use std::time::Duration;

use super::props::Gate;
use super::rig::{check, check_within, set_up};
use crate::{TaskError, ThreadPool};

const DELAY: Duration = Duration::from_secs(1);

/// The only worker sleeps in its join, so the timer is handed to it when it comes due.
///
/// Checks that the join tells the same story as the cancel.
#[test]
fn a_task_handed_to_a_joiner_against_a_cancel() {
    check_within(2, ThreadPool::single(), |pool| {
        let probe = pool.probe();
        let timer = set_up(|| pool.schedule(DELAY, probe.task()).unwrap());
        let canceller = timer.canceller();
        let joiner = set_up(|| pool.submit(|| timer.join()).unwrap());
        pool.clock.advance(DELAY);
        let has_cancelled = canceller.cancel();
        match joiner.join().unwrap() {
            Ok(()) => assert!(!has_cancelled && probe.ran()),
            Err(TaskError::Interrupted) => assert!(has_cancelled && probe.ran()),
            Err(TaskError::Cancelled) => assert!(has_cancelled && !probe.ran()),
            Err(error) => panic!("the join gave {error:?}"),
        }
    });
}

/// Checks that a joiner which wakes to its own time-out does not leave the task behind unrun.
#[test]
fn a_task_handed_to_a_joiner_against_its_time_out() {
    check_within(2, ThreadPool::single(), |pool| {
        let ran = Gate::default();
        let timer = set_up(|| pool.schedule(DELAY, ran.opener()).unwrap());
        let joiner = pool.task().max_run_time(DELAY);
        let joiner = set_up(|| joiner.submit(|| timer.join()).unwrap());
        pool.clock.advance(DELAY);
        ran.wait();
        let result = joiner.join();
        assert!(matches!(result, Ok(Ok(())) | Err(TaskError::TimedOut)));
    });
}

/// Checks that the interrupt ends the join wherever it finds it, and spares the joined task.
#[test]
fn a_join_that_sleeps_against_an_interrupt() {
    check_within(2, ThreadPool::fixed(2), |pool| {
        let (finish, start, ended) = (Gate::default(), Gate::default(), Gate::default());
        let (work, wait, end) = (finish.waiter(), start.waiter(), ended.opener());
        let joined = set_up(|| pool.submit(work).unwrap());
        let canceller = joined.canceller();
        let joiner = move || {
            wait();
            assert!(matches!(joined.join(), Err(TaskError::Interrupted)));
            end();
        };
        let joiner = set_up(|| pool.submit(joiner).unwrap());
        start.open();
        assert!(joiner.cancel());
        ended.wait();
        assert!(canceller.cancel(), "the joined task was settled");
        finish.open();
    });
}

/// Checks that the interrupt reaches an endless task which the join has begun to run.
#[test]
fn a_join_that_runs_its_task_against_an_interrupt() {
    check(ThreadPool::single(), |pool| {
        let (start, ended) = (Gate::default(), Gate::default());
        let (wait, end, executor) = (start.waiter(), ended.opener(), pool.executor());
        let joiner = move || {
            let endless = executor.spawn(|| crate::sleep(Duration::MAX));
            wait();
            let result = endless.cancel_on_drop().join();
            assert!(matches!(result, Err(TaskError::Interrupted)));
            end();
        };
        let joiner = set_up(|| pool.submit(joiner).unwrap());
        start.open();
        assert!(joiner.cancel());
        ended.wait();
    });
}
