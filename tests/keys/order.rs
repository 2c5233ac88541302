//! The tasks of one key run one at a time, in the order of admission.

use corepool::Key;

use crate::fixtures::*;

#[test]
fn every_way_of_submitting_keeps_the_order() {
    across(3, STORING_QUEUES, |builder| {
        let (pool, log) = (builder.build().unwrap(), Log::new());
        let task = || pool.task().key("k").group("g");
        let (_, gate) = hold(task());
        task().execute(log.task(1)).unwrap();
        task().submit(log.task(2)).unwrap();
        let _run = pending(task().run(log.task(3)));
        let _try_run = pending(task().try_run(log.task(4)));
        let permit = pool.try_reserve().unwrap();
        pool.task().key("k").execute(log.task(5)).unwrap();
        permit.task().key("k").execute(log.task(6)).unwrap();
        assert_eq!((pool.stats().queued, pool.stats().active), (6, 1));
        assert_eq!(groups(&pool), ["g 1+4"]);
        gate.open();
        finish(&pool);
        assert_eq!(log.get(), [1, 2, 3, 4, 5, 6]);
    });
}

#[test]
fn a_key_is_compared_by_value_and_holds_up_no_other() {
    across(2, [Queue::Unbounded], |builder| {
        let pool = builder.build().unwrap();
        let (_, _gate) = hold(pool.task().key(7_u8));
        let same = pool.task().key(7_i64).submit(|| ()).unwrap();
        let lookalikes = [Key::from("7"), Key::from(b"7"), Key::from(-7)];
        let others = lookalikes.into_iter().chain((8..600).map(Key::from));
        let others = others.map(|key| pool.task().key(key).submit(|| ()).unwrap());
        for other in others.collect::<Vec<_>>() {
            other.join().unwrap();
        }
        assert!(!same.is_finished());
    });
}

#[test]
fn a_keys_order_comes_before_priority() {
    across(1, [Queue::Priority(10)], |builder| {
        let ((pool, gate), log) = (busy(builder), Log::new());
        for (key, priority) in [("a", 1), ("a", 9), ("b", 5), ("c", 0)] {
            let task = pool.task().key(key).priority(priority);
            task.execute(log.task((key, priority))).unwrap();
        }
        gate.open();
        finish(&pool);
        assert_eq!(log.get(), [("b", 5), ("a", 1), ("a", 9), ("c", 0)]);
    });
}

#[test]
fn the_line_keeps_a_keys_order_and_lets_other_keys_pass() {
    across(2, LIMITED_QUEUES, |builder| {
        let (pool, log) = (builder.build().unwrap(), Log::new());
        let task = || pool.task().key("k");
        let (_, gate) = hold(task());
        fill(task);
        let in_line = [1, 2, 3].map(|n| pending(task().priority(n).run(log.task(n))));
        assert_eq!(pool.stats().waiting, 3);
        block_on(pool.task().key("other").run(log.task(0))).unwrap();
        gate.open();
        for run in in_line.into_iter().rev() {
            block_on(run).unwrap();
        }
        assert_eq!(log.get(), [0, 1, 2, 3]);
    });
}

#[test]
fn a_later_task_does_not_pass_one_of_its_key_that_its_group_keeps_in_line() {
    across(1, queues_of(4), |builder| {
        let ((pool, gate), log) = (busy(builder), Log::new());
        assert_eq!(fill(|| pool.task().group("flood")), 2);
        let first = pending(pool.task().key("k").group("flood").run(log.task(1)));
        let second = pending(pool.task().key("k").run(log.task(2)));
        assert_eq!(fill(|| pool.task().key("k")), 0);
        gate.open();
        block_on(second).unwrap();
        block_on(first).unwrap();
        assert_eq!(log.get(), [1, 2]);
    });
}

#[test]
fn a_key_is_taken_until_its_task_has_really_returned() {
    for times_out in [false, true] {
        across(2, STORING_QUEUES, move |builder| {
            let pool = builder.build().unwrap();
            let limit = if times_out { MOMENT } else { HOUR };
            let (holder, gate) = hold(pool.task().key("k").max_run_time(limit));
            let next = pool.task().key("k").submit(|| ()).unwrap();
            if times_out {
                assert_is!(holder.join(), Err(TaskError::TimedOut));
            } else {
                assert!(holder.cancel());
                assert_is!(holder.join(), Err(TaskError::Interrupted));
            }
            stays("the next task waits", || !next.is_finished());
            gate.open();
            next.join().unwrap();
        });
    }
}

#[test]
fn a_task_that_runs_on_its_caller_holds_its_key() {
    across(1, LIMITED_QUEUES, |builder| {
        let (pool, workers) = full(builder.when_full(Policy::CallerRuns));
        thread::scope(|scope| {
            let caller = Gate::new();
            let (pool, wait) = (&pool, caller.task());
            scope.spawn(move || pool.task().key("k").execute(wait).unwrap());
            caller.await_arrivals(1);
            workers.open();
            let permit = pool.reserve_blocking().unwrap();
            let next = permit.task().key("k").submit(|| ()).unwrap();
            stays("the next task waits", || !next.is_finished());
            caller.open();
            next.join().unwrap();
        });
        assert_eq!(pool.stats().caller_ran, 1);
    });
}

#[test]
fn a_caller_whose_key_is_taken_waits_for_room() {
    across(1, LIMITED_QUEUES, |builder| {
        let builder = builder.name("w").when_full(Policy::CallerRuns);
        let pool = builder.build().unwrap();
        thread::scope(|scope| {
            let (_, gate) = hold(pool.task().key("k"));
            for _ in 0..pool.settings().queue.capacity() {
                pool.execute(|| ()).unwrap();
            }
            let caller = scope.spawn(|| pool.task().key("k").submit(thread_name).unwrap());
            await_stats(&pool, |stats| stats.waiting == 1);
            gate.open();
            assert_eq!(caller.join().unwrap().join().unwrap(), "w-1");
        });
        assert_eq!(pool.stats().caller_ran, 0);
    });
}

#[test]
fn a_stop_hands_a_keys_tasks_back_in_order() {
    across(1, STORING_QUEUES, |builder| {
        let (pool, log) = (builder.build().unwrap(), Log::new());
        let (_, gate) = hold(pool.task().key(0));
        for n in 0..30 {
            let task = pool.task().key(n % 3).priority(n);
            let task = match n % 4 {
                0 => task,
                group => task.group(-group),
            };
            task.execute(log.task(n)).unwrap();
        }
        let jobs = pool.shutdown_now();
        gate.open();
        assert!(pool.await_termination(PATIENCE));
        assert_eq!((jobs.len(), log.get().len()), (30, 0));
        jobs.into_iter().for_each(|job| job.run());
        for key in 0..3 {
            let of_key = log.get().into_iter().filter(|n| n % 3 == key);
            assert!(of_key.eq((key..30).step_by(3)), "{:?}", log.get());
        }
    });
}

#[test]
fn the_tasks_of_a_scope_with_a_key_run_in_order() {
    across(3, LIMITED_QUEUES, |builder| {
        let (pool, log) = (builder.build().unwrap(), Log::new());
        let scope = pool.task().key("k").scope(|scope| {
            for n in 0..20 {
                scope.execute(log.task(n));
            }
        });
        scope.unwrap();
        assert_eq!(log.get(), Vec::from_iter(0..20));
    });
}
