//! A timer has one fate on its way from the heap to a worker, and holds its pool open no longer.

use std::ops::ControlFlow::{self, Continue};
use std::time::Duration;

use super::props::Gate;
use super::rig::{check, check_within, come_to_rest, set_up};
use crate::{Job, KeepTimers, Queue, Repeat, TaskError, ThreadPool};

const DELAY: Duration = Duration::from_secs(1);

/// A series that holds `capture`, and never ends by itself.
fn endless(capture: impl Send) -> impl FnMut() -> ControlFlow<()> + Send {
    move || {
        let _held = &capture;
        Continue(())
    }
}

/// Catches: a first timer that starts its thread after a shutdown.
#[test]
fn the_first_timer_against_shutdown() {
    check_within(
        2,
        ThreadPool::single().keep_timers(KeepTimers::None),
        |pool| {
            let closer = pool.spawn(|pool| pool.shutdown());
            let scheduled = pool.schedule(DELAY, pool.probe().task());
            pool.await_end();
            if let Ok(timer) = scheduled {
                assert!(matches!(timer.join(), Err(TaskError::Cancelled)));
            }
            closer.join().unwrap();
        },
    );
}

/// Catches: a nearer timer that does not wake the timer thread.
#[test]
fn a_nearer_timer_against_the_timer_thread_falling_asleep() {
    check_within(2, ThreadPool::single(), |pool| {
        pool.park_workers();
        pool.schedule(DELAY, pool.probe().task()).unwrap();
        let near = pool.schedule(Duration::ZERO, || ()).unwrap();
        near.join().unwrap();
    });
}

/// Catches: a timer thread that leaves without telling the parked workers.
#[test]
fn a_due_timer_against_shutdown() {
    check_within(2, ThreadPool::single(), |pool| {
        pool.park_workers();
        let timer = set_up(|| pool.schedule(DELAY, || ()).unwrap());
        pool.clock.advance(DELAY);
        pool.shutdown();
        pool.await_end();
        timer.join().unwrap();
    });
}

/// Catches: a timer that is lost when a stop finds it between the heap and the queue.
#[test]
fn a_due_timer_against_shutdown_now() {
    check(ThreadPool::single().queue(Queue::Handoff), |pool| {
        let busy = pool.occupy_worker();
        let probe = pool.probe();
        let timer = set_up(|| pool.schedule(DELAY, probe.task()).unwrap());
        pool.clock.advance(DELAY);
        pool.shutdown_now().into_iter().for_each(Job::run);
        match timer.join() {
            Ok(()) => assert!(probe.ran()),
            Err(error) => assert!(matches!(error, TaskError::Stopped) && !probe.ran()),
        }
        busy.open();
    });
}

/// Catches: queueing a timer that was cancelled just after it left the heap.
#[test]
fn a_due_timer_against_cancel() {
    check(ThreadPool::single(), |pool| {
        let busy = pool.occupy_worker();
        let probe = pool.probe();
        let timer = set_up(|| pool.schedule(DELAY, probe.task()).unwrap());
        pool.clock.advance(DELAY);
        assert!(timer.cancel_if_queued() && probe.is_dropped());
        assert!(matches!(timer.join(), Err(TaskError::Cancelled)));
        busy.open();
    });
}

/// Catches: a free worker that takes a timer while the timer thread has an earlier one in hand.
#[test]
fn a_free_worker_against_the_timer_thread() {
    check_within(2, ThreadPool::single(), |pool| {
        pool.park_workers();
        let first = pool.probe();
        let second = set_up(|| {
            pool.schedule(DELAY, first.task()).unwrap();
            pool.schedule(DELAY, move || first.ran()).unwrap()
        });
        pool.clock.advance(DELAY);
        assert!(second.join().unwrap(), "the second timer ran first");
    });
}

/// Catches: a free worker that takes a timer and leaves a queued task, for which it was counted on.
#[test]
fn a_due_timer_against_a_task_that_it_waits_for() {
    check_within(2, ThreadPool::fixed(2), |pool| {
        pool.park_workers();
        let gate = Gate::default();
        let timer = set_up(|| pool.schedule(DELAY, gate.waiter()).unwrap());
        pool.clock.advance(DELAY);
        pool.execute(gate.opener()).unwrap();
        timer.join().unwrap();
    });
}

/// Catches: a worker that takes a due timer although a permit holds it.
#[test]
fn a_due_timer_against_a_permit_for_the_only_worker() {
    check_within(2, ThreadPool::single().queue(Queue::Handoff), |pool| {
        pool.park_workers();
        let (probe, finish) = (pool.probe(), Gate::default());
        let (start, wait) = (probe.task(), finish.waiter());
        let task = move || (start(), wait());
        let timer = set_up(|| pool.schedule(DELAY, task).unwrap());
        pool.clock.advance(DELAY);
        if let Ok(_permit) = pool.try_reserve() {
            come_to_rest();
            assert!(!probe.ran(), "the worker was promised twice");
        }
        finish.open();
        timer.join().unwrap();
    });
}

/// Catches: a due timer that does not wake the worker which joins it.
#[test]
fn a_due_timer_against_the_only_worker_joining_it() {
    check_within(2, ThreadPool::single(), |pool| {
        let timer = set_up(|| pool.schedule(DELAY, || ()).unwrap());
        let joiner = pool.submit(|| timer.join().unwrap()).unwrap();
        pool.clock.advance(DELAY);
        joiner.join().unwrap();
    });
}

/// Catches: a series that goes back to the heap after a shutdown has cleared it.
#[test]
fn a_series_against_shutdown() {
    check_within(2, ThreadPool::single(), |pool| {
        pool.park_workers();
        let (repeat, run) = (Repeat::fixed_delay(DELAY), endless(pool.probe().value()));
        let series = set_up(|| pool.schedule_repeating(repeat.unwrap(), run).unwrap());
        pool.clock.advance(DELAY);
        pool.shutdown();
        pool.await_end();
        assert!(matches!(series.join(), Err(TaskError::Cancelled)));
    });
}

/// Catches: a cancel that gives up when the series has gone from running back to waiting.
#[test]
fn a_series_against_cancel() {
    check(ThreadPool::single(), |pool| {
        pool.park_workers();
        let finish = Gate::default();
        let (gate, mut rest) = (finish.clone(), endless(pool.probe().value()));
        let run = move || {
            gate.wait();
            rest()
        };
        let repeat = Repeat::fixed_delay(DELAY).unwrap();
        let repeat = repeat.initial_delay(Duration::ZERO);
        let series = set_up(|| pool.schedule_repeating(repeat, run).unwrap());
        finish.open();
        assert!(series.cancel());
        assert_eq!(pool.stats().scheduled, 0);
    });
}

/// At the deadline only the worker looks, and it claims the series for a moment to skip the run.
///
/// Catches: counting that run as completed when a cancel finds the series claimed.
#[test]
fn an_expired_run_against_cancel() {
    check_within(2, ThreadPool::single(), |pool| {
        let busy = pool.occupy_worker();
        let repeat = Repeat::fixed_delay(DELAY).unwrap();
        let repeat = repeat.initial_delay(Duration::ZERO);
        let task = pool.task().max_queue_wait(DELAY);
        let series = set_up(|| task.schedule_repeating(repeat, endless(())).unwrap());
        set_up(|| pool.clock.advance(DELAY));
        busy.open();
        assert!(series.cancel() && pool.wait_idle(Duration::MAX));
        assert_eq!(pool.stats().completed, 1, "only the busy task has run");
    });
}
