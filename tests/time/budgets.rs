//! `timeout`, `finish_by` and `time_left`: one budget for the wait and the run.

use std::ops::ControlFlow;

use corepool::time_left;

use crate::fixtures::*;

/// Both ways to give a budget.
const BUDGETS: [fn(TaskBuilder<'_>, Duration) -> TaskBuilder<'_>; 2] = [
    |task, time| task.timeout(time),
    |task, time| task.finish_by(Instant::now() + time),
];

/// A moment at or before the end of the calling task's time, and one at or after it.
fn end_of_time() -> (Instant, Instant) {
    let (before, left) = (Instant::now(), time_left().unwrap());
    (before + left, Instant::now() + left)
}

#[test]
fn it_ends_the_wait_for_room_in_the_queue_and_for_a_key() {
    on_all(&ALL_QUEUES, 1, |builder| {
        let ((pool, _gate), ran) = (busy(builder), Tally::new());
        let tasks = Vec::from_iter((0..8).map(|n| {
            let task = BUDGETS[n % 2](pool.task(), MOMENT);
            if n % 4 < 2 { task } else { task.key("k") }.spawn(ran.task())
        }));
        for task in tasks {
            assert_is!(task.join(), Err(TaskError::Expired));
        }
        let stats = pool.stats();
        assert_eq!((ran.get(), stats.queued, stats.waiting), (0, 0, 0));
    });
}

#[test]
fn a_blocked_submitter_gives_up_when_it_ends() {
    across(1, LIMITED_QUEUES, |builder| {
        let (pool, _gate) = full(builder.when_full(Policy::Block));
        for budget in BUDGETS {
            let task = budget(pool.task(), MOMENT).submit(|| ());
            assert_is!(task.unwrap().join(), Err(TaskError::Expired));
        }
    });
}

#[test]
fn it_interrupts_a_running_task_which_then_has_no_time_left() {
    static BUDGET: Mutex<Duration> = Mutex::new(MOMENT);
    in_every_place(2, LIMITED_QUEUES, |builder, place| {
        let (ended, left) = with_enough_time(MOMENT, |time| {
            *BUDGET.lock().unwrap() = time;
            let (pool, (send, seen)) = (builder.clone().build().unwrap(), mpsc::channel());
            let task = move |_| send.send((endless(), time_left()).1).unwrap();
            let ended = place.run(&pool, |task| task.timeout(*BUDGET.lock().unwrap()), task);
            Some((ended, seen.recv().ok()?))
        });
        assert_is!(ended, Err(TaskError::TimedOut));
        assert_eq!(left, Some(Duration::ZERO));
    });
}

#[test]
fn the_wait_counts_against_it() {
    on_all(&ALL_QUEUES, 1, |builder| {
        let ((pool, gate), before) = (busy(builder), Instant::now());
        let tasks = [0, 1, 0, 1].map(|n| BUDGETS[n](pool.task(), HOUR).spawn(end_of_time));
        let after = Instant::now();
        thread::sleep(MOMENT);
        gate.open();
        for task in tasks {
            let (earliest, latest) = task.join().unwrap();
            assert!(before + HOUR <= latest && earliest <= after + HOUR);
        }
    });
}

#[test]
fn the_time_left_is_the_shortest_limit_of_the_task_that_asks() {
    let limits: [Options; 4] = [
        |task| task.timeout(HOUR).timeout(HOUR * 2),
        |task| task.timeout(HOUR).max_run_time(HOUR * 2),
        |task| task.timeout(Duration::MAX).max_run_time(HOUR),
        |task| task.finish_by(Instant::now() + HOUR).timeout(HOUR * 2),
    ];
    for (threads, place) in [
        (1, Place::Worker),
        (2, Place::Caller),
        (2, Place::WorkerAsCaller),
    ] {
        across(threads, LIMITED_QUEUES, move |builder| {
            for options in limits {
                let pool = builder
                    .clone()
                    .when_full(Policy::CallerRuns)
                    .build()
                    .unwrap();
                let parent = |pool: Executor| (pool.spawn(time_left).join().unwrap(), time_left());
                let (child, own) = place.run(&pool, options, parent).unwrap();
                assert_eq!(child, None);
                assert!((HOUR / 2..=HOUR).contains(&own.unwrap()), "{own:?}");
                assert_eq!(time_left(), None);
            }
        });
    }
}

#[test]
fn it_covers_all_attempts_and_one_that_would_come_too_late_is_not_waited_for() {
    on_all(&ALL_QUEUES, 1, |builder| {
        for budget in BUDGETS {
            let (pool, mut attempts) = (builder.clone().build().unwrap(), 0);
            let attempt = move || {
                attempts += 1;
                Err::<(), _>((attempts, time_left().unwrap()))
            };
            let task = budget(pool.task(), HOUR).submit_retrying([MOMENT, MOMENT, HOUR], attempt);
            assert_is!(task.unwrap().join(), Ok(Err((3, left))) if left <= HOUR - MOMENT * 2);
        }
    });
}

#[test]
fn a_retry_that_gets_no_worker_in_time_ends_with_its_last_error() {
    across(1, STORING_QUEUES, |builder| {
        let ended = with_enough_time(MOMENT * 4, |time| {
            let (pool, gate) = (builder.clone().build().unwrap(), Gate::new());
            let (same, block) = (pool.executor(), gate.task());
            // The attempt leaves a task that takes the only worker before the next is due.
            let attempt = move || same.execute(block.clone()).map_or(Ok(()), |()| Err("down"));
            let task = pool
                .task()
                .timeout(time)
                .submit_retrying([time / 4; 9], attempt);
            let ended = task.unwrap().join().ok();
            assert!(gate.arrived() <= 1);
            ended
        });
        assert_eq!(ended, Err("down"));
    });
}

#[test]
fn an_attempt_that_uses_it_up_is_the_last() {
    across(1, ALL_QUEUES, |builder| {
        with_enough_time(MOMENT, |time| {
            let (pool, attempts) = (builder.clone().build().unwrap(), Tally::new());
            let count = attempts.task();
            let attempt = move || (count(), endless()).1;
            let task = pool
                .task()
                .timeout(time)
                .submit_retrying([Duration::ZERO; 9], attempt);
            let ended = task.unwrap().join();
            finish(&pool);
            (attempts.get() > 0)
                .then(|| assert_is!((attempts.get(), ended), (1, Err(TaskError::TimedOut))))
        });
    });
}

#[test]
fn a_timers_counts_from_when_it_is_due_but_a_fixed_end_does_not_move() {
    on_all(&ALL_QUEUES, 1, |builder| {
        let (pool, before) = (builder.build().unwrap(), Instant::now());
        let timer = pool.task().timeout(HOUR).schedule(MOMENT, end_of_time);
        assert!(timer.unwrap().join().unwrap().1 >= before + MOMENT + HOUR);
        let late = pool
            .task()
            .finish_by(Instant::now())
            .schedule(MOMENT, || ());
        assert_is!(late.unwrap().join(), Err(TaskError::Expired));
    });
}

#[test]
fn it_ends_every_task_of_a_batch() {
    in_every_place(2, LIMITED_QUEUES, |builder, place| {
        let batches = |pool: Executor| {
            let task = || pool.task().timeout(MOMENT);
            let all = task().invoke_all([endless; 6]).unwrap().into_iter();
            let mut ends = Vec::from_iter(all.map(|end| end.map_err(RunError::Task)));
            ends.extend(task().map(0..3, |_| endless()));
            ends.push(task().scope(|scope| scope.spawn(endless).join()).unwrap());
            let mut set = task().task_set();
            (0..6).for_each(|_| set.spawn(endless));
            ends.extend(set);
            ends
        };
        let ends = place
            .run(&builder.build().unwrap(), |task| task, batches)
            .unwrap();
        assert_eq!(ends.len(), 16);
        for end in ends {
            assert_is!(
                end,
                Err(RunError::Task(TaskError::Expired | TaskError::TimedOut))
            );
        }
    });
}

/// The order in which tasks start, once they have all waited over a quarter of their budgets.
fn order_under_overload(builder: &Builder, tasks: &[Options]) -> Vec<usize> {
    with_enough_time(MOMENT * 12, |time| {
        let ((pool, gate), log) = (busy(builder.clone()), Log::new());
        let spawn =
            |(n, options): (_, &Options)| options(pool.task()).timeout(time).spawn(log.task(n));
        let tasks = Vec::from_iter(tasks.iter().enumerate().map(spawn));
        thread::sleep(time / 3);
        gate.open();
        tasks
            .into_iter()
            .all(|task| task.join().is_ok())
            .then(|| log.get())
    })
}

#[test]
fn under_overload_the_newest_goes_first_in_the_queue_and_in_the_line_for_room() {
    let queues = [
        Queue::Bounded(9),
        Queue::Priority(9),
        Queue::Unbounded,
        Queue::Handoff,
    ];
    across(1, queues, |builder| {
        let plain: Options = |task| task;
        let grouped: Options = |task| task.group("g");
        for options in [plain, grouped] {
            // The start of the oldest may be what shows the overload.
            let order = order_under_overload(&builder, &[options; 4]);
            assert_is!(&order[..], [3, 2, 1, 0] | [0, 3, 2, 1]);
        }
    });
}

#[test]
fn under_overload_each_key_keeps_its_order() {
    across(1, ALL_QUEUES, |builder| {
        let (even, odd): (Options, Options) = (|task| task.key(0), |task| task.key(1));
        let order = order_under_overload(&builder, &[even, odd, even, odd, even, odd]);
        let keys: (Vec<_>, Vec<_>) = order.into_iter().partition(|n: &usize| n.is_multiple_of(2));
        assert_eq!(keys, (vec![0, 2, 4], vec![1, 3, 5]));
    });
}

#[test]
fn under_overload_priority_still_comes_first() {
    across(1, [Queue::Priority(9)], |builder| {
        let (high, low): (Options, Options) = (|task| task.priority(1), |task| task);
        let order = order_under_overload(&builder, &[high, low, high, low, high]);
        assert_is!(&order[..], [4, 2, 0, 3, 1] | [0, 4, 2, 3, 1]);
    });
}

#[test]
fn without_overload_the_oldest_goes_first() {
    on_all(&ALL_QUEUES, 1, |builder| {
        let ((pool, gate), log) = (busy(builder), Log::new());
        let tasks = [0, 1, 2, 3].map(|n| pool.task().timeout(HOUR).spawn(log.task(n)));
        gate.open();
        tasks.into_iter().for_each(|task| task.join().unwrap());
        assert_eq!(log.get(), [0, 1, 2, 3]);
    });
}

#[test]
fn a_fixed_end_does_not_wait_for_a_timer_or_a_series_to_come_due() {
    let ends: [Options; 2] = [
        |task| task.finish_by(Instant::now() + MOMENT),
        |task| task.deadline(Instant::now() + MOMENT),
    ];
    across(1, ALL_QUEUES, move |builder| {
        for ends in ends {
            let pool = builder.clone().build().unwrap();
            let hourly = || ControlFlow::<(), _>::Continue(HOUR);
            let series = ends(pool.task()).schedule_with(Duration::ZERO, hourly);
            // Its first run may be under way at that moment.
            assert_is!(
                series.unwrap().join(),
                Err(TaskError::Expired | TaskError::TimedOut)
            );
            let idle = ends(pool.task()).schedule(HOUR, || ()).unwrap();
            assert_is!(idle.join(), Err(TaskError::Expired));
            let gate = Gate::new();
            pool.spawn(gate.task());
            gate.await_arrivals(1);
            let stuck = ends(pool.task()).schedule(HOUR, || ()).unwrap();
            assert_is!(stuck.join(), Err(TaskError::Expired));
        }
    });
}

#[test]
fn it_ends_an_awaited_call_and_a_task_that_a_pause_holds() {
    on_all(&ALL_QUEUES, 1, |builder| {
        let pool = builder.build().unwrap();
        pool.pause();
        let calls = [(); 4].map(|()| pool.task().timeout(MOMENT).run(|| ()));
        for ended in block_on(futures::future::join_all(calls)) {
            assert_is!(ended, Err(RunError::Task(TaskError::Expired)));
        }
    });
}

#[test]
fn an_attempt_that_timed_out_gives_no_result_when_no_other_can_follow() {
    across(1, ALL_QUEUES, |builder| {
        let pool = builder.build().unwrap();
        let task = || pool.task().max_run_time(MOMENT);
        let late = || Ok::<_, ()>(endless());
        let out_of_time = task().timeout(HOUR).submit_retrying([HOUR], late).unwrap();
        assert_is!(out_of_time.join(), Err(TaskError::TimedOut));
        assert!(pool.wait_idle(PATIENCE));
        let drained = task().submit_retrying([HOUR * 2], late).unwrap();
        assert_eq!(pool.drain_blocking(HOUR).retries_given_up, 1);
        assert_is!(drained.join(), Err(TaskError::TimedOut));
    });
}

#[test]
fn under_overload_a_task_with_no_budget_is_not_starved_by_newer_ones() {
    across(1, STORING_QUEUES, |builder| {
        let ((pool, gate), log) = (busy(builder), Log::new());
        let oldest = pool.spawn(log.task(0));
        (1..4).for_each(|n| _ = pool.task().timeout(MOMENT * 8).spawn(log.task(n)));
        thread::sleep(MOMENT * 3);
        gate.open();
        oldest.join().unwrap();
        assert_eq!(log.get()[0], 0);
    });
}

#[test]
fn it_ends_a_run_however_many_tasks_with_longer_budgets_come_before_and_after() {
    for others in [1, 5_000] {
        let pool = sized(2, 2, Queue::Unbounded).build().unwrap();
        let pass = || {
            let tasks = (0..others).map(|_| pool.task().timeout(HOUR).spawn(|| ()));
            Vec::from_iter(tasks)
                .into_iter()
                .for_each(|task| task.join().unwrap());
        };
        pass();
        let endless = pool.task().timeout(Duration::from_secs(1));
        let endless = endless.spawn(|| corepool::sleep(Duration::MAX));
        pass();
        assert!(endless.wait_timeout(PATIENCE));
        assert_is!(endless.join(), Err(TaskError::TimedOut));
        assert_eq!(pool.stats().timed_out, 1);
    }
}
