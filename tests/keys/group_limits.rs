//! A group's own rate and `max_running`, and `cancel_group`.

use std::ops::ControlFlow;

use corepool::{GroupLimits, Repeat};

use crate::fixtures::*;

/// A pool whose group "g" has these limits, and whose drop does not wait for them.
fn limited(builder: Builder, limits: GroupLimits) -> ThreadPool {
    let pool = builder.on_drop(corepool::OnDrop::Stop).build().unwrap();
    pool.set_group("g", limits);
    pool
}

fn hourly(starts: u32) -> GroupLimits {
    GroupLimits::new().rate(starts, HOUR)
}

#[test]
fn a_rate_holds_every_way_to_submit_and_no_other_group_until_it_is_lifted() {
    on_all(&STORING_QUEUES, 2, |builder| {
        let (pool, ran) = (limited(builder, hourly(1)), Tally::new());
        let task = || pool.task().group("g");
        task().spawn(|| ()).join().unwrap();
        task().execute(ran.task()).unwrap();
        task().key("k").spawn(ran.task());
        task().schedule(Duration::ZERO, ran.task()).unwrap();
        pool.try_reserve()
            .unwrap()
            .task()
            .group("g")
            .execute(ran.task())
            .unwrap();
        // New limits with the same rate do not forget the starts so far.
        pool.set_group("g", hourly(1).weight(2));
        pool.task().group("other").spawn(|| ()).join().unwrap();
        pool.spawn(|| ()).join().unwrap();
        await_stats(&pool, |stats| (stats.queued, stats.active) == (4, 0));
        assert_eq!(ran.get(), 0);
        pool.set_group("g", GroupLimits::new());
        eventually("they all run", || ran.get() == 4);
    });
}

#[test]
fn each_attempt_and_each_run_of_a_series_is_a_start() {
    across(2, ALL_QUEUES, |builder| {
        let (pool, ran) = (limited(builder, hourly(1)), Tally::new());
        pool.set_group("h", hourly(1));
        let (attempt, run) = (ran.task(), ran.task());
        let retry = pool
            .task()
            .group("g")
            .submit_retrying([Duration::ZERO], move || {
                attempt();
                Err::<(), ()>(())
            });
        let often = Repeat::fixed_rate(MOMENT).unwrap();
        let series = pool.task().group("h").schedule_repeating(often, move || {
            run();
            ControlFlow::<()>::Continue(())
        });
        assert!(retry.is_ok() && series.is_ok());
        eventually("each has started once", || ran.get() == 2);
        stays("neither starts again", || ran.get() == 2);
    });
}

#[test]
fn neither_a_join_nor_a_caller_passes_the_rate_and_neither_is_a_deadlock() {
    in_every_place(2, LIMITED_QUEUES, |builder, place| {
        let pool = limited(builder, GroupLimits::new().rate(1, MOMENT));
        let before = Instant::now();
        let parent = |pool: Executor| {
            let task = || pool.task().group("g");
            let children = [(); 4].map(|()| task().submit(|| ()).unwrap());
            children.into_iter().for_each(|child| child.join().unwrap());
            task().spawn(Instant::now).join().unwrap()
        };
        let sixth = place.run(&pool, |task| task.group("g"), parent).unwrap();
        assert!(sixth - before >= MOMENT * 5);
    });
}

#[test]
fn no_window_has_more_starts_than_the_rate_after_a_lull_or_a_pause() {
    const STARTS: usize = 3;
    const PERIOD: Duration = Duration::from_millis(15);
    across(1, ALL_QUEUES, |builder| {
        let pool = limited(builder, GroupLimits::new().rate(STARTS as u32, PERIOD));
        // For each task, a moment before its start and one after it.
        let mut starts = Vec::<(Instant, Instant)>::new();
        for (tasks, pause) in [
            (1, PERIOD / 3),
            (2, PERIOD * 2 / 3),
            (4, Duration::ZERO),
            (7, PERIOD * 3),
        ] {
            pool.pause();
            let tasks =
                Vec::from_iter((0..tasks).map(|_| pool.task().group("g").spawn(Instant::now)));
            thread::sleep(pause);
            let mut before = Instant::now();
            pool.resume();
            for task in tasks {
                let after = task.join().unwrap();
                starts.push((before, after));
                before = after;
            }
        }
        for window in starts.windows(STARTS + 1) {
            assert!(window[STARTS].1 - window[0].0 >= PERIOD, "{window:?}");
        }
    });
}

#[test]
fn a_task_that_waits_for_the_rate_can_expire_or_be_cancelled() {
    on_all(&ALL_QUEUES, 1, |builder| {
        let pool = limited(builder, hourly(1));
        let task = || pool.task().group("g");
        task().spawn(|| ()).join().unwrap();
        assert!(task().spawn(|| ()).cancel());
        assert_is!(
            task().timeout(MOMENT).spawn(|| ()).join(),
            Err(TaskError::Expired)
        );
        finish(&pool);
    });
}

#[test]
fn a_groups_max_running_replaces_the_pools_and_changes_live() {
    on_all(&ALL_QUEUES, 6, |builder| {
        let most = |tasks| GroupLimits::new().max_running(tasks);
        let (pool, gate) = (
            limited(builder.max_running_per_group(2), most(3)),
            Gate::new(),
        );
        pool.set_group("h", most(1));
        for group in ["g", "g", "g", "g", "h", "h", "h"] {
            pool.task().group(group).spawn(gate.task());
        }
        let running = || Vec::from_iter(pool.groups().iter().map(|group| group.running));
        gate.await_arrivals(4);
        assert_eq!(running(), [3, 1]);
        assert_eq!(pool.groups()[0].limits, most(3));
        pool.set_group("h", GroupLimits::new());
        gate.await_arrivals(5);
        assert_eq!(running(), [3, 2]);
    });
}

#[test]
fn a_limit_of_zero_panics_and_says_which() {
    type Limit = fn(GroupLimits) -> GroupLimits;
    let zeros: [(Limit, &str); 4] = [
        (|limits| limits.weight(0), "weight"),
        (|limits| limits.max_running(0), "max_running"),
        (|limits| limits.rate(0, HOUR), "start"),
        (|limits| limits.rate(1, Duration::ZERO), "period"),
    ];
    for (zero, word) in zeros {
        let panic = std::panic::catch_unwind(|| zero(GroupLimits::new())).unwrap_err();
        assert!(panic.downcast_ref::<&str>().unwrap().contains(word));
    }
}

#[test]
fn cancel_group_reaches_its_tasks_wherever_they_are_and_no_others() {
    on_all(&ALL_QUEUES, 1, |builder| {
        let (pool, started) = (limited(builder, GroupLimits::new().weight(2)), Tally::new());
        let task = || pool.task().group("g");
        let announce = started.task();
        let running = task().spawn(move || (announce(), endless()).1);
        eventually("it runs", || started.get() == 1);
        let hourly = Repeat::fixed_rate(HOUR).unwrap().initial_delay(HOUR);
        let waiting = [
            task().spawn(|| ()),
            task().key("k").spawn(|| ()),
            task().key("k").spawn(|| ()),
            task().spawn(|| ()),
            task().schedule(HOUR, || ()).unwrap(),
            task()
                .schedule_repeating(hourly, || ControlFlow::Continue(()))
                .unwrap(),
        ];
        let others = [
            pool.task().group("h").key("k").spawn(|| ()),
            pool.spawn(|| ()),
        ];
        assert_eq!(pool.cancel_group("g"), 7);
        assert_is!(running.join(), Err(TaskError::Interrupted));
        for task in waiting {
            assert_is!(task.join(), Err(TaskError::Cancelled));
        }
        others.into_iter().for_each(|task| task.join().unwrap());
        assert_eq!(pool.cancel_group("g"), 0);
        let same = pool.executor();
        let later = task().spawn(move || same.groups().remove(0).limits.get_weight());
        assert_is!(later.join(), Ok(2));
    });
}

#[test]
fn cancel_group_reaches_a_resting_retry_and_tasks_with_no_handle() {
    across(1, STORING_QUEUES, |builder| {
        let (pool, started) = (limited(builder, GroupLimits::new()), Tally::new());
        let task = || pool.task().group("g");
        let retry = task()
            .key("k")
            .submit_retrying([HOUR], || Err::<(), ()>(()))
            .unwrap();
        let announce = started.task();
        task().execute(move || _ = (announce(), endless())).unwrap();
        eventually("it runs", || started.get() == 1);
        task().execute(started.task()).unwrap();
        assert_eq!(pool.cancel_group("g"), 3);
        assert_is!(
            retry.join(),
            Err(TaskError::Cancelled | TaskError::Interrupted)
        );
        assert_is_free(&pool, "k");
        finish(&pool);
        assert_eq!(started.get(), 1);
    });
}

#[test]
fn a_task_can_cancel_its_own_group() {
    in_every_place(2, LIMITED_QUEUES, |builder, place| {
        let (pool, (send, seen)) = (builder.build().unwrap(), mpsc::channel());
        let task = move |pool: Executor| {
            send.send((pool.cancel_group("g"), is_interrupted()))
                .unwrap()
        };
        assert_is!(
            place.run(&pool, |task| task.group("g"), task),
            Err(TaskError::Interrupted)
        );
        assert_eq!(seen.recv().unwrap(), (1, true));
    });
}

#[test]
fn a_rate_lets_its_whole_number_start_and_a_higher_one_acts_at_once() {
    across(2, ALL_QUEUES, |builder| {
        let (pool, ran) = (limited(builder, hourly(3)), Tally::new());
        (0..9).for_each(|_| _ = pool.task().group("g").spawn(ran.task()));
        for starts in [3, 5] {
            pool.set_group("g", hourly(starts));
            eventually("they start", || ran.get() >= starts as usize);
            stays("no more start", || ran.get() == starts as usize);
        }
    });
}

#[test]
fn the_drop_and_a_shutdown_wait_for_a_rate() {
    across(1, ALL_QUEUES, |builder| {
        for end in [ThreadPool::shutdown, |_: &ThreadPool| ()] {
            let (pool, ran) = (builder.clone().build().unwrap(), Tally::new());
            pool.set_group("g", GroupLimits::new().rate(1, MOMENT));
            let before = Instant::now();
            (0..4).for_each(|n| _ = pool.task().group("g").key(n % 2).spawn(ran.task()));
            end(&pool);
            drop(pool);
            assert_eq!(ran.get(), 4);
            assert!(before.elapsed() >= MOMENT * 3);
        }
    });
}

#[test]
fn a_retry_that_the_rate_holds_past_its_budget_ends_with_its_last_error() {
    across(1, ALL_QUEUES, |builder| {
        let ended = with_enough_time(MOMENT * 4, |time| {
            let pool = limited(builder.clone(), hourly(1));
            let task = pool.task().group("g").timeout(time);
            let task = task.submit_retrying([Duration::ZERO], || Err::<(), _>("down"));
            task.unwrap().join().ok()
        });
        assert_eq!(ended, Err("down"));
    });
}

#[test]
fn cancel_group_frees_a_blocked_submitter_an_awaited_call_and_a_scope() {
    across(1, LIMITED_QUEUES, |builder| {
        let (pool, _gate) = full(builder.when_full(Policy::Block));
        let task = || pool.task().group("g");
        let call = pending(task().run(|| ()));
        thread::scope(|scope| {
            let submitter = scope.spawn(|| task().submit(|| ()).unwrap().join());
            let owner = scope.spawn(|| task().scope(|scope| scope.spawn(|| ()).join()));
            let bare = scope.spawn(|| task().execute(|| ()).is_ok());
            await_stats(&pool, |stats| stats.waiting == 4);
            assert_eq!(pool.cancel_group("g"), 4);
            assert_is!(submitter.join().unwrap(), Err(TaskError::Cancelled));
            assert_is!(
                owner.join().unwrap(),
                Ok(Err(RunError::Task(TaskError::Cancelled)))
            );
            assert!(bare.join().unwrap());
        });
        assert_is!(block_on(call), Err(RunError::Task(TaskError::Cancelled)));
    });
}

#[test]
fn cancel_group_reaches_a_long_backlog_and_starts_none_of_it() {
    across(1, [Queue::Unbounded], |builder| {
        let (pool, ran) = (limited(builder, GroupLimits::new()), Tally::new());
        let (task, announce) = (|| pool.task().group("g"), ran.task());
        task().execute(move || _ = (announce(), endless())).unwrap();
        eventually("it runs", || ran.get() == 1);
        (0..5000).for_each(|n| task().key(n % 7).execute(ran.task()).unwrap());
        assert_eq!(pool.cancel_group("g"), 5001);
        finish(&pool);
        assert_eq!(ran.get(), 1);
    });
}
