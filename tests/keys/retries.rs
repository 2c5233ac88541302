//! A retrying task keeps its handle, its room and its key between attempts.

use std::iter;

use corepool::OnDrop;

use crate::fixtures::*;

type Retrying = TaskHandle<Result<usize, usize>>;

/// Gives the attempt's number, as an error until it is `good`.
fn attempts(good: usize) -> impl FnMut() -> Result<usize, usize> + Send + use<> {
    let mut attempt = 0;
    move || {
        attempt += 1;
        if attempt < good {
            Err(attempt)
        } else {
            Ok(attempt)
        }
    }
}

/// A task of the key `k` that has failed once, and is due again in an hour.
#[track_caller]
fn resting(pool: &Executor) -> Retrying {
    let (tried, mut attempt) = (Tally::new(), attempts(2));
    let (task, bump) = (pool.task().key("k").group("g"), tried.task());
    let handle = task.submit_retrying([HOUR], move || (bump(), attempt()).1);
    eventually("it has been tried", || tried.get() == 1);
    await_stats(pool, |stats| (stats.active, stats.queued) == (0, 1));
    handle.unwrap()
}

#[test]
fn the_handle_gives_the_first_ok_or_the_last_err() {
    across(1, ALL_QUEUES, |builder| {
        let pool = builder.when_full(Policy::Block).build().unwrap();
        for (delays, good, result) in [(0, 2, Err(1)), (2, 9, Err(3)), (5, 1, Ok(1)), (5, 3, Ok(3))]
        {
            let delays = iter::repeat_n(Duration::ZERO, delays);
            let handle = pool.task().submit_retrying(delays, attempts(good));
            assert_eq!(handle.unwrap().join().unwrap(), result);
        }
        let stats = finish(&pool);
        assert_eq!((stats.rejected, stats.dropped), (0, 0));
    });
}

#[test]
fn each_attempt_waits_for_its_own_delay() {
    across(1, [Queue::Unbounded], |builder| {
        let (pool, starts) = (builder.build().unwrap(), Log::new());
        let (delays, note) = ([MOMENT, MOMENT * 3], starts.probe(Instant::now));
        let handle = pool
            .task()
            .submit_retrying(delays, move || (note(), Err::<(), _>(())).1);
        handle.unwrap().join().unwrap().unwrap_err();
        let starts = starts.get();
        assert!(starts[1] - starts[0] >= delays[0] && starts[2] - starts[1] >= delays[1]);
    });
}

#[test]
fn between_attempts_it_has_its_room_and_its_key_but_no_worker() {
    across(1, queues_of(2), |builder| {
        let pool = builder.max_running_per_group(1).build().unwrap();
        let retrying = resting(&pool);
        assert_eq!(groups(&pool), ["g 0+1"]);
        assert!(!pool.wait_idle(Duration::ZERO));
        let next = pool.task().key("k").submit(|| ()).unwrap();
        assert_eq!(fill(|| pool.task().key("k")), 0);
        let (_, gate) = hold(pool.task().group("g"));
        assert!(!next.is_finished());
        gate.open();
        assert!(retrying.cancel());
        retrying.join().unwrap_err();
        next.join().unwrap();
    });
}

#[test]
fn a_retry_needs_no_room_even_if_permits_hold_all_the_rest() {
    across(2, LIMITED_QUEUES, |builder| {
        let pool = builder.build().unwrap();
        let mut permits = Vec::from_iter(iter::from_fn(|| pool.try_reserve().ok()));
        let task = permits.pop().unwrap().task().key("k");
        let handle = task.submit_retrying([MOMENT; 3], attempts(4)).unwrap();
        assert_eq!(handle.join().unwrap(), Ok(4));
    });
}

#[test]
fn a_retry_outlives_its_workers_keep_alive() {
    across(1, ALL_QUEUES, |builder| {
        let builder = builder.core_threads(0).keep_alive(Duration::from_nanos(1));
        let pool = builder.build().unwrap();
        let handle = pool
            .task()
            .key("k")
            .submit_retrying([MOMENT; 2], attempts(3));
        assert_eq!(handle.unwrap().join().unwrap(), Ok(3));
    });
}

#[test]
fn the_deadline_covers_only_the_wait_for_the_first_attempt() {
    across(1, [Queue::Bounded(9), Queue::Priority(9)], |builder| {
        let (pool, gate) = busy(builder);
        let late = pool.task().max_queue_wait(MOMENT);
        let late = late.submit_retrying([MOMENT], attempts(1)).unwrap();
        assert_is!(late.join(), Err(TaskError::Expired));
        gate.open();

        // On a slow machine the first attempt can miss its deadline.
        let limit = MOMENT * 4;
        pool.reconfigure(|now| now.max_queue_wait = Some(limit))
            .unwrap();
        eventually("a first attempt starts in time", || {
            let (tried, mut attempt) = (Tally::new(), attempts(2));
            let (task, bump) = (pool.task().max_queue_wait(limit), tried.task());
            let handle = task.submit_retrying([limit * 2], move || (bump(), attempt()).1);
            let result = handle.unwrap().join();
            assert_is!(
                (tried.get(), &result),
                (0, Err(TaskError::Expired)) | (2, Ok(Ok(2)))
            );
            result.is_ok()
        });
    });
}

#[test]
fn the_longest_run_covers_each_attempt_and_the_last_time_out_ends_the_task() {
    across(1, [Queue::Unbounded], |builder| {
        let (pool, tried) = (builder.build().unwrap(), Tally::new());
        let (task, seen) = (pool.task().key("k").max_run_time(MOMENT), tried.clone());
        let handle = task.submit_retrying([MOMENT; 2], move || {
            seen.bump();
            corepool::sleep(HOUR)
        });
        assert_is!(handle.unwrap().join(), Err(TaskError::TimedOut));
        assert_is_free(&pool, "k");
        assert_eq!((tried.get(), pool.stats().timed_out), (3, 3));
    });
}

#[test]
fn a_panic_ends_it_in_an_attempt_or_in_the_delays() {
    across(1, STORING_QUEUES, |builder| {
        let pool = builder.build().unwrap();
        let task = || pool.task().key("k");
        let mut attempt = attempts(2);
        let bad_attempt = move || attempt().map(|_| quiet_panic("second attempt"));
        let bad_delays = iter::from_fn(|| quiet_panic("no delay"));
        for handle in [
            task()
                .submit_retrying(iter::repeat(MOMENT), bad_attempt)
                .unwrap(),
            task().submit_retrying(bad_delays, attempts(9)).unwrap(),
        ] {
            assert_is!(handle.join(), Err(TaskError::Panicked(_)));
        }
        assert_is_free(&pool, "k");
        assert_eq!(finish(&pool).panicked, 2);
    });
}

#[test]
fn a_cancel_during_an_attempt_ends_it() {
    across(1, STORING_QUEUES, |builder| {
        let (pool, gate) = (builder.build().unwrap(), Gate::new());
        let (task, wait) = (pool.task().key("k"), gate.task());
        let handle = task.submit_retrying([MOMENT], move || (wait(), Err::<(), _>(())).1);
        let handle = handle.unwrap();
        gate.await_arrivals(1);
        assert!(handle.cancel());
        gate.open();
        assert_is_free(&pool, "k");
        assert_is!(handle.join(), Err(TaskError::Interrupted));
        assert_eq!(gate.arrived(), 1);
    });
}

#[test]
fn it_never_runs_on_its_caller() {
    across(1, LIMITED_QUEUES, |builder| {
        let (pool, gate) = full(builder.name("w").when_full(Policy::CallerRuns));
        thread::scope(|scope| {
            let gate = gate;
            let attempt = || Ok::<_, ()>(thread_name());
            let task = pool.task();
            let caller = scope.spawn(move || task.submit_retrying([], attempt).unwrap());
            await_stats(&pool, |stats| stats.waiting == 1);
            gate.open();
            assert_eq!(caller.join().unwrap().join().unwrap().unwrap(), "w-1");
        });
    });
}

#[test]
fn an_eviction_does_not_take_it_once_it_has_been_tried() {
    across(1, [Queue::Bounded(2)], |builder| {
        let pool = builder.when_full(Policy::DiscardOldest).build().unwrap();
        let retrying = resting(&pool);
        let _gate = occupy(&pool, 1);
        (0..3).for_each(|_| pool.task().group("g").execute(|| ()).unwrap());
        assert!(retrying.cancel(), "it had been evicted");
    });
}

#[test]
fn a_shutdown_or_a_drain_lets_it_finish() {
    let endings: [fn(&ThreadPool); 2] = [ThreadPool::shutdown, |pool| {
        assert!(pool.drain_blocking(HOUR).terminated);
    }];
    for end in endings {
        across(2, STORING_QUEUES, move |builder| {
            let pool = builder.build().unwrap();
            let retry = || {
                pool.task()
                    .key("k")
                    .submit_retrying([MOMENT; 2], attempts(3))
            };
            let handles = [retry().unwrap(), retry().unwrap()];
            end(&pool);
            assert_eq!(handles.map(|handle| handle.join().unwrap()), [Ok(3); 2]);
            assert!(pool.await_termination(PATIENCE));
        });
    }
}

#[test]
fn a_stop_ends_the_retries_with_the_last_error() {
    across(1, STORING_QUEUES, |builder| {
        let pool = builder.build().unwrap();
        let retrying = resting(&pool);
        pool.task().key("k").label("next").execute(|| ()).unwrap();
        let jobs = pool.shutdown_now();
        assert_eq!(
            Vec::from_iter(jobs.iter().map(|job| job.label())),
            [Some("next")]
        );
        assert_is!(retrying.join(), Ok(Err(1)));
        assert!(pool.await_termination(PATIENCE));
    });
}

#[test]
fn a_join_that_a_stop_ends_does_not_say_that_a_tried_task_never_ran() {
    across(1, STORING_QUEUES, |builder| {
        let (pool, gate) = (builder.build().unwrap(), Gate::new());
        let retrying = resting(&pool);
        // The stop runs this before it ends the retries, so the join finds the task still resting.
        let (pause_stop, (sender, joined)) = (gate.task(), std::sync::mpsc::channel());
        let (started, stopping) = (Tally::new(), Tally::new());
        let (start, stop, seen) = (started.task(), stopping.task(), stopping.clone());
        let joiner = move || {
            let _guard = corepool::on_interrupt(move || _ = (stop(), pause_stop()));
            start();
            eventually("the stop has begun", || seen.get() == 1);
            sender.send(retrying.join()).unwrap();
        };
        pool.execute(joiner).unwrap();
        eventually("the joiner has started", || started.get() == 1);
        std::thread::scope(|scope| {
            scope.spawn(|| pool.shutdown_now());
            let result = joined.recv().unwrap();
            gate.open();
            assert_is!(result, Err(TaskError::Interrupted));
        });
    });
}

#[test]
fn a_stop_during_an_attempt_makes_it_the_last() {
    across(1, STORING_QUEUES, |builder| {
        let (pool, gate) = (builder.build().unwrap(), Gate::new());
        let (wait, mut attempt) = (gate.task(), attempts(2));
        let handle = pool
            .task()
            .submit_retrying([MOMENT], move || (wait(), attempt()).1);
        gate.await_arrivals(1);
        assert!(pool.shutdown_now().is_empty());
        gate.open();
        assert_is!(handle.unwrap().join(), Ok(Err(1)));
    });
}

#[test]
fn a_drop_that_stops_ends_the_retries_with_the_last_error() {
    across(1, STORING_QUEUES, move |builder| {
        let pool = builder.on_drop(OnDrop::Stop).build().unwrap();
        let retrying = resting(&pool);
        let next = pool.task().key("k").submit_retrying([HOUR], attempts(2));
        drop(pool);
        assert_is!(retrying.join(), Ok(Err(1)));
        assert_is!(next.unwrap().join(), Err(TaskError::Stopped));
    });
}

#[test]
fn any_other_drop_lets_the_retries_finish() {
    for on_drop in [OnDrop::Wait, OnDrop::Detach] {
        across(1, STORING_QUEUES, move |builder| {
            let pool = builder.on_drop(on_drop).build().unwrap();
            let retry = || {
                pool.task()
                    .key("k")
                    .submit_retrying([MOMENT; 3], attempts(3))
            };
            let handles = [retry(), retry()].map(Result::unwrap);
            drop(pool);
            assert_is!(handles.map(TaskHandle::join), [Ok(Ok(3)), Ok(Ok(3))]);
        });
    }
}
