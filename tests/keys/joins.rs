//! A worker that waits for a task which its key or its group holds back.

use corepool::GroupLimits;

use crate::fixtures::*;

#[test]
fn a_join_of_a_later_task_of_ones_own_key_would_deadlock_and_leaves_it_to_run() {
    for threads in [1, 3] {
        across(threads, STORING_QUEUES, |builder| {
            let (pool, log) = (builder.build().unwrap(), Log::new());
            let (own, later, end) = (pool.executor(), log.task("later"), log.task("joiner"));
            let joiner = pool.task().key("k").submit(move || {
                let joined = own.task().key("k").submit(later).unwrap().join();
                end();
                joined
            });
            assert_is!(joiner.unwrap().join(), Ok(Err(TaskError::WouldDeadlock)));
            finish(&pool);
            assert_eq!(log.get(), ["joiner", "later"]);
        });
    }
}

#[test]
fn so_would_one_from_a_task_that_the_keys_holder_joins() {
    for threads in [1, 3] {
        across(threads, STORING_QUEUES, |builder| {
            let pool = builder.build().unwrap();
            let (own, inner) = (pool.executor(), pool.executor());
            let middle = move || inner.task().key("k").submit(|| ()).unwrap().join();
            let outer = pool.task().key("k").submit(move || call(&own, middle));
            assert_is!(outer.unwrap().join(), Ok(Err(TaskError::WouldDeadlock)));
            assert_is_free(&pool, "k");
        });
    }
}

#[test]
fn the_wait_for_the_key_gives_way_even_if_it_began_first() {
    across(3, STORING_QUEUES, |builder| {
        let pool = builder.build().unwrap();
        let (own, inner) = (pool.executor(), pool.executor());
        let middle = move || inner.task().key("k").submit(|| ()).unwrap().join();
        let outer = pool.task().key("k").submit(move || {
            let middle = own.submit(middle).unwrap();
            await_stats(&own, |stats| stats.active == 2 && stats.queued == 1);
            // Either order must pass. This makes the other wait the first, nearly always.
            thread::sleep(MOMENT);
            middle.join()
        });
        assert_is!(outer.unwrap().join(), Ok(Ok(Err(TaskError::WouldDeadlock))));
        assert_is_free(&pool, "k");
    });
}

#[test]
fn so_would_one_from_a_task_that_runs_on_its_caller() {
    across(1, queues_of(1), |builder| {
        let (pool, gate) = full(builder.when_full(Policy::CallerRuns));
        let own = pool.executor();
        let joiner = pool.task().key("k").submit(move || {
            gate.open();
            let permit = own.reserve_blocking().unwrap();
            permit.task().key("k").submit(|| ()).unwrap().join()
        });
        assert_is!(joiner.unwrap().join(), Ok(Err(TaskError::WouldDeadlock)));
    });
}

#[test]
fn of_two_tasks_that_join_each_others_keys_one_gives_way() {
    across(3, STORING_QUEUES, |builder| {
        let (pool, both) = (builder.build().unwrap(), Arc::new(Barrier::new(2)));
        let joiners = [("a", "b"), ("b", "a")].map(|(mine, theirs)| {
            let (own, both) = (pool.executor(), Arc::clone(&both));
            let joiner = pool.task().key(mine).submit(move || {
                both.wait();
                own.task().key(theirs).submit(|| ()).unwrap().join()
            });
            joiner.unwrap()
        });
        assert_is!(
            joiners.map(|joiner| joiner.join().unwrap()),
            [Ok(()), Err(TaskError::WouldDeadlock)] | [Err(TaskError::WouldDeadlock), Ok(())]
        );
    });
}

#[test]
fn a_wait_for_room_in_a_queue_full_of_ones_own_key_would_deadlock() {
    for policy in [Policy::Block, Policy::CallerRuns] {
        for threads in [1, 3] {
            across(threads, LIMITED_QUEUES, move |builder| {
                let pool = builder.when_full(policy).build().unwrap();
                let own = pool.executor();
                let waiter = pool.task().key("k").submit(move || {
                    let mut tries = (0..).map(|n| (n, own.task().key("k").execute(|| ())));
                    tries.find_map(|(n, result)| Some((n, result.err()?.reason())))
                });
                let expected = (
                    pool.settings().queue.capacity(),
                    RejectReason::WouldDeadlock,
                );
                assert_eq!(waiter.unwrap().join().unwrap(), Some(expected));
            });
        }
    }
}

#[test]
fn that_wait_fails_even_while_another_worker_is_busy() {
    across(2, LIMITED_QUEUES, |builder| {
        let pool = builder.when_full(Policy::Block).build().unwrap();
        let (_busy, own) = (occupy(&pool, 1), pool.executor());
        let waiter = pool.task().key("k").submit(move || {
            let refused = (0..).find_map(|_| own.task().key("k").execute(|| ()).err());
            refused.map(|refused| refused.reason())
        });
        let waiter = waiter.unwrap();
        assert!(waiter.wait_timeout(PATIENCE));
        assert_eq!(waiter.join().unwrap(), Some(RejectReason::WouldDeadlock));
    });
}

#[test]
fn a_join_waits_for_a_key_that_another_worker_will_free() {
    across(2, STORING_QUEUES, |builder| {
        let pool = builder.build().unwrap();
        let ((_, gate), own) = (hold(pool.task().key("k")), pool.executor());
        let joiner = pool.submit(move || own.task().key("k").submit(|| 7).unwrap().join());
        let joiner = joiner.unwrap();
        stays("the join waits", || !joiner.is_finished());
        gate.open();
        assert_is!(joiner.join(), Ok(Ok(7)));
    });
}

#[test]
fn a_joined_task_uses_its_joiners_place_in_the_group() {
    for threads in [1, 3] {
        across(threads, STORING_QUEUES, |builder| {
            let pool = builder.max_running_per_group(1).build().unwrap();
            let own = pool.executor();
            let inner = move || own.task().group("g").submit(|| 7).unwrap().join();
            let outer = pool.task().group("g").submit(inner).unwrap();
            assert_is!(outer.join(), Ok(Ok(7)));
        });
    }
}

#[test]
fn a_joiner_from_outside_the_group_keeps_to_its_limit() {
    across(3, STORING_QUEUES, |builder| {
        let pool = builder.max_running_per_group(1).build().unwrap();
        let ((_, gate), own) = (hold(pool.task().group("g")), pool.executor());
        let joiner = pool.submit(move || own.task().group("g").submit(|| 7).unwrap().join());
        let joiner = joiner.unwrap();
        stays("the join waits", || !joiner.is_finished());
        gate.open();
        assert_is!(joiner.join(), Ok(Ok(7)));
    });
}

#[test]
fn a_join_on_the_last_worker_runs_the_earlier_tasks_of_that_key() {
    across(1, STORING_QUEUES, |builder| {
        let (pool, log) = (builder.build().unwrap(), Log::new());
        let own = pool.executor();
        let seen = call(&pool, move || {
            own.execute(log.task(0)).unwrap();
            own.task().key("k").execute(log.task(1)).unwrap();
            own.task().key("k").group("g").execute(log.task(2)).unwrap();
            let joined = own.task().key("k").submit(log.task(3)).unwrap();
            own.task().key("k").execute(log.task(4)).unwrap();
            joined.join().unwrap();
            log.get()
        });
        assert_eq!(seen, [0, 1, 2, 3]);
    });
}

#[test]
fn beside_a_busy_worker_it_runs_only_those_of_that_key() {
    across(2, STORING_QUEUES, |builder| {
        let (pool, log) = (builder.build().unwrap(), Log::new());
        let _other = occupy(&pool, 1);
        let own = pool.executor();
        let seen = call(&pool, move || {
            own.execute(log.task(0)).unwrap();
            own.task().key("k").execute(log.task(1)).unwrap();
            let joined = own.task().key("k").submit(log.task(2)).unwrap();
            joined.join().unwrap();
            log.get()
        });
        assert_eq!(seen, [1, 2]);
    });
}

#[test]
fn a_join_on_the_last_worker_runs_later_attempts_too() {
    across(1, STORING_QUEUES, |builder| {
        let (pool, attempts) = (builder.build().unwrap(), Tally::new());
        let (own, bump) = (pool.executor(), attempts.task());
        let joined = call(&pool, move || {
            let fail = move || {
                bump();
                Err::<(), _>("no")
            };
            let retry = || {
                own.task()
                    .key("k")
                    .submit_retrying([MOMENT; 2], fail.clone())
            };
            retry().unwrap();
            retry().unwrap().join()
        });
        assert_is!(joined, Ok(Err("no")));
        assert_eq!(attempts.get(), 6);
    });
}

#[test]
fn a_pool_below_its_max_grows_when_its_workers_wait_for_room_behind_a_queued_task() {
    type Options = fn(TaskBuilder<'_>) -> TaskBuilder<'_>;
    let crowds: [Options; 2] = [|task| task.key("k"), |task| task.group("g")];
    bounded(move || {
        for options in crowds {
            let builder = sized(1, 2, Queue::Bounded(4)).growth(Growth::QueueFirst);
            let builder = builder.max_queued_per_key(2).max_running_per_group(1);
            let pool = builder.when_full(Policy::Block).build().unwrap();
            let executor = pool.executor();
            let submitter = move || (0..8).all(|_| options(executor.task()).execute(|| ()).is_ok());
            assert!(pool.submit(submitter).unwrap().join().unwrap());
        }
    });
}

#[test]
fn a_set_gives_its_one_free_task_first_behind_any_number_that_wait_for_the_own_key() {
    across(1, [Queue::Unbounded], |builder| {
        let pool = builder.build().unwrap();
        let own = pool.executor();
        let first = pool.task().key("k").submit(move || {
            let mut set = own.task_set();
            (0..200).for_each(|_| set.insert(own.task().key("k").spawn(|| "held")));
            set.spawn(|| "free");
            [set.next().unwrap(), set.next().unwrap()]
        });
        assert_is!(
            first.unwrap().join(),
            Ok([Ok("free"), Err(RunError::Task(TaskError::WouldDeadlock))])
        );
    });
}

/// The other worker runs the key's tasks, on the way to one that needs the submitter's slot.
#[test]
fn a_wait_for_room_counts_on_any_number_of_tasks_that_a_joiner_will_run() {
    const LINE: usize = 200;
    bounded(|| {
        let builder = sized(2, 2, Queue::Bounded(2 * LINE + 4));
        let pool = builder.when_full(Policy::Block).build().unwrap();
        pool.set_group("one", GroupLimits::new().max_running(1));
        pool.set_group("slow", GroupLimits::new().rate(1, Duration::from_millis(1)));
        let (gate, own) = (Gate::new(), pool.executor());
        let (hand_over, handle) = mpsc::channel::<TaskHandle<()>>();
        let passage = gate.task();
        let submit = move || (passage(), own.task().group("slow").execute(|| ()).is_ok()).1;
        let submitter = pool.task().group("one").key("own").spawn(submit);
        let passage = gate.task();
        let joiner = pool.spawn(move || (passage(), handle.recv().unwrap().join()).1);
        gate.await_arrivals(2);

        (0..LINE).for_each(|_| drop(pool.task().key("k").group("slow").spawn(|| ())));
        let last = pool.task().key("k").group("one").spawn(|| ());
        hand_over.send(last).unwrap();
        (0..LINE + 3).for_each(|_| drop(pool.task().key("own").spawn(|| ())));
        gate.open();
        assert_is!((submitter.join(), joiner.join()), (Ok(true), Ok(Ok(()))));
    });
}

/// Of two tasks that wait for one rate, the set names only the first. That one then waits for the set's key.
#[test]
fn a_set_still_counts_on_a_task_that_it_has_not_named_when_the_named_one_gets_stuck() {
    bounded(|| {
        let pool = ThreadPool::fixed(3).build().unwrap();
        pool.set_group(
            "slow",
            GroupLimits::new().rate(1, Duration::from_millis(100)),
        );
        let (own, (report, joined)) = (pool.executor(), mpsc::channel());
        let first = pool.task().key("k").spawn(move || {
            let (mut set, slow) = (own.task_set(), || own.task().group("slow"));
            (0..40).for_each(|_| set.insert(own.task().key("k").spawn(|| "held")));
            slow().execute(|| ()).unwrap();
            let behind_key = own.task().key("k").spawn(|| ());
            set.insert(slow().spawn(move || (report.send(behind_key.join()), "stuck").1));
            set.insert(slow().spawn(|| "free"));
            set.next().unwrap()
        });
        assert_is!(first.join(), Ok(Ok("free")));
        assert_is!(joined.recv(), Ok(Ok(()) | Err(TaskError::Interrupted)));
    });
}
