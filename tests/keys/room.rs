//! Tasks that cannot start share the pool's one capacity.

use crate::fixtures::*;

#[test]
fn a_task_that_waits_for_its_key_takes_a_place_and_no_worker() {
    across(3, LIMITED_QUEUES, |builder| {
        let pool = builder.build().unwrap();
        let capacity = pool.settings().queue.capacity();
        let (_, _gate) = hold(pool.task().key("k"));
        assert_eq!(fill(|| pool.task().key("k")), capacity);
        assert_eq!((pool.stats().queued, pool.stats().active), (capacity, 1));
    });
}

#[test]
fn an_idle_worker_is_room_however_full_the_queue_is_of_tasks_that_cannot_start() {
    for prestart in [false, true] {
        across(4, LIMITED_QUEUES, move |builder| {
            let pool = builder.build().unwrap();
            if prestart {
                pool.prestart_core_threads().unwrap();
            }
            let (_, _holder) = hold(pool.task().key("k"));
            fill(|| pool.task().key("k"));
            let others = [pool.task(), pool.task().key("j"), pool.task().group("g")];
            let _others = others.map(hold);
            assert_eq!(fill(|| pool.task()), 0);
        });
    }
}

#[test]
fn a_pool_grows_for_a_task_that_can_start_and_not_for_one_that_cannot() {
    bounded(|| {
        for growth in GROWTHS {
            let builder = sized(1, 4, Queue::Bounded(2)).growth(growth);
            let pool = builder.build().unwrap();
            let (_, _holder) = hold(pool.task().key("k"));
            assert_eq!(fill(|| pool.task().key("k")), 2);
            assert_eq!(pool.stats().threads, 1);
            let _other = hold(pool.task().key("j"));
            assert_eq!(pool.stats().threads, 2);
        }
    });
}

#[test]
fn permits_take_queued_past_the_capacity_but_never_the_total_past_its_bound() {
    across(3, LIMITED_QUEUES, |builder| {
        let pool = builder.build().unwrap();
        let bound = 3 + pool.settings().queue.capacity();
        let (_, gate) = hold(pool.task().key("k"));
        let permits = Vec::from_iter((0..100).map_while(|_| pool.try_reserve().ok()));
        assert_eq!(permits.len(), bound - 1);
        for permit in permits {
            permit.task().key("k").execute(|| ()).unwrap();
        }
        assert_eq!(pool.stats().queued, bound - 1);
        assert_eq!(pool.try_reserve().unwrap_err(), RejectReason::Full);
        assert_eq!(fill(|| pool.task()), 0);
        gate.open();
        assert_eq!(finish(&pool).completed, bound as u64);
    });
}

#[test]
fn a_cancel_gives_a_held_tasks_place_to_the_line() {
    across(2, queues_of(1), |builder| {
        let pool = builder.build().unwrap();
        let (_, _gate) = hold(pool.task().key("k"));
        let held = pool.task().key("k").submit(|| ()).unwrap();
        let _in_line = pending(pool.task().key("k").run(|| ()));
        assert_eq!(pool.stats().waiting, 1);
        assert!(held.cancel());
        assert_eq!((pool.stats().waiting, pool.stats().queued), (0, 1));
    });
}

#[test]
fn discard_oldest_takes_the_oldest_whether_or_not_it_waits_for_a_key() {
    for held_first in [false, true] {
        across(1, [Queue::Bounded(2)], move |builder| {
            let pool = builder.when_full(Policy::DiscardOldest).build().unwrap();
            let (_, _gate) = hold(pool.task().key("k"));
            let keys = if held_first { ["k", "j"] } else { ["j", "k"] };
            let [older, newer] = keys.map(|key| pool.task().key(key).submit(|| ()).unwrap());
            pool.execute(|| ()).unwrap();
            assert!(older.is_finished() && !newer.is_finished());
            assert_is!(older.join(), Err(TaskError::Discarded));
        });
    }
}

#[test]
fn discard_oldest_keeps_the_queue_within_its_capacity_when_the_victim_had_a_key() {
    across(2, [Queue::Bounded(2)], |builder| {
        let pool = builder.when_full(Policy::DiscardOldest).build().unwrap();
        pool.prestart_core_threads().unwrap();
        let (_, _gate) = hold(pool.task().key("k"));
        for _ in 0..10 {
            pool.task().key("k").execute(|| ()).unwrap();
        }
        let stats = pool.stats();
        assert_eq!((stats.queued, stats.dropped_by.discarded), (2, 8));
    });
}

#[test]
fn the_bound_holds_when_a_retry_comes_due_while_a_thread_starts() {
    bounded(|| {
        let pool = sized(2, 2, Queue::Handoff).build().unwrap();
        let (tasks, factory, first) = (Gate::new(), Gate::new(), Gate::new());
        let (mut waits, delay) = ([first.task(), tasks.task()].into_iter(), MOMENT * 10);
        let attempt = move || waits.next().map(|wait| wait()).map_or(Ok(()), Err);
        pool.task().submit_retrying([delay], attempt).unwrap();
        let wait = factory.task();
        pool.set_thread_factory(move |thread, body| (wait(), thread.spawn(body)).1);
        thread::scope(|scope| {
            let factory = factory;
            scope.spawn(|| _ = pool.execute(tasks.task()));
            factory.await_arrivals(1);
            first.open();
            // Another task takes the first worker between the attempts, unless the machine is slow.
            eventually("the first worker is taken", || {
                pool.execute(tasks.task()).is_ok() || tasks.arrived() > 0
            });
            thread::sleep(delay * 2);
            factory.open();
        });
        let stats = pool.stats();
        assert!(stats.active + stats.queued <= 2, "{stats:?}");
    });
}

#[test]
fn a_key_at_its_max_queued_meets_the_policy_and_holds_up_no_other() {
    on_all(&STORING_QUEUES, 1, |builder| {
        let (pool, log) = (builder.max_queued_per_key(2).build().unwrap(), Log::new());
        let send = |key, n| {
            pool.task()
                .key(key)
                .execute(log.task(n))
                .map_err(|no| no.reason())
        };
        let policy = pool.settings().when_full;
        thread::scope(|scope| {
            let (_, _gate) = hold(pool.task().key("k"));
            for (key, n) in [("other", 10), ("k", 1), ("k", 2)] {
                send(key, n).unwrap();
            }
            match policy {
                Policy::Abort => assert_eq!(send("k", 3), Err(RejectReason::Full)),
                Policy::Block | Policy::CallerRuns => {
                    scope.spawn(|| send("k", 3).unwrap());
                    await_stats(&pool, |stats| stats.waiting == 1);
                }
                _ => send("k", 3).unwrap(),
            }
            send("other", 11).unwrap();
            assert_eq!(pool.stats().queued, 4);
        });
        finish(&pool);
        let (own, other): (Vec<_>, Vec<_>) = log.get().into_iter().partition(|n| *n < 10);
        let expected: &[i32] = match policy {
            Policy::Abort | Policy::Discard => &[1, 2],
            Policy::DiscardOldest => &[2, 3],
            _ => &[1, 2, 3],
        };
        assert_eq!((&own[..], &other[..]), (expected, &[10, 11][..]));
    });
}

#[test]
fn a_permit_passes_a_keys_max_queued_and_a_new_limit_lets_the_line_in() {
    across(1, STORING_QUEUES, |builder| {
        let (pool, _gate) = busy(builder.max_queued_per_key(1));
        assert_eq!(fill(|| pool.task().key("k")), 1);
        pool.try_reserve()
            .unwrap()
            .task()
            .key("k")
            .execute(|| ())
            .unwrap();
        (0..3).for_each(|_| _ = pool.task().key("k").spawn(|| ()));
        let counts = || (pool.stats().queued, pool.stats().waiting);
        assert_eq!(counts(), (2, 3));
        pool.reconfigure(|now| now.max_queued_per_key = Some(4))
            .unwrap();
        assert_eq!(counts(), (4, 1));
    });
}

#[test]
fn a_task_that_waits_for_its_own_keys_max_queued_would_deadlock() {
    in_every_place(2, queues_of(9), |builder, place| {
        let pool = builder.max_queued_per_key(1).build().unwrap();
        let task = |pool: Executor| {
            [(); 2].map(|()| {
                pool.task()
                    .key("k")
                    .execute(|| ())
                    .map_err(|no| no.reason())
            })
        };
        let sent = place.run(&pool, |task| task.key("k"), task);
        assert_is!(sent, Ok([Ok(()), Err(RejectReason::WouldDeadlock)]));
    });
}

#[test]
fn a_batch_on_one_key_waits_for_its_max_queued() {
    in_every_place(2, LIMITED_QUEUES, |builder, place| {
        let pool = builder.max_queued_per_key(1).build().unwrap();
        let batch = |pool: Executor| {
            pool.task()
                .key("k")
                .map(0..20, |n| n)
                .sum::<Result<u32, _>>()
        };
        assert_is!(place.run(&pool, |task| task, batch), Ok(Ok(190)));
    });
}
