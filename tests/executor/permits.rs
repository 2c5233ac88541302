//! Reserving room, and waiting for it.

use corepool::Permit;

use crate::fixtures::*;

/// All the room that the pool has.
fn reserve_all(pool: &Executor) -> Vec<Permit> {
    (0..).map_while(|_| pool.try_reserve().ok()).collect()
}

#[track_caller]
fn granted(future: &mut corepool::Reserve) -> Permit {
    match poll_once(future) {
        Poll::Ready(permit) => permit.unwrap(),
        Poll::Pending => panic!("still waits for room"),
    }
}

#[test]
fn every_way_to_reserve_works_with_every_queue() {
    bounded(|| {
        for queue in ALL_QUEUES {
            let pool = sized(0, 1, queue).build().unwrap();
            let use_it = |permit: Result<Permit, RejectReason>| {
                assert_eq!(pool.stats().permits, 1);
                assert_is!(permit.unwrap().submit(|| 42).unwrap().join(), Ok(42));
            };
            use_it(pool.try_reserve());
            use_it(pool.reserve_blocking());
            use_it(pool.reserve_timeout(Duration::ZERO));
            use_it(pool.reserve_timeout(Duration::MAX));
            use_it(block_on(pool.reserve()));
            assert_eq!(pool.stats().permits, 0);
        }
    });
}

#[test]
fn a_permit_counts_as_a_task_and_grows_the_pool_as_one_would() {
    bounded(|| {
        for queue in LIMITED_QUEUES {
            for growth in GROWTHS {
                let builder = sized(1, 3, queue).growth(growth);
                let (by_tasks, by_permits) =
                    (builder.clone().build().unwrap(), builder.build().unwrap());
                let (gate, mut permits) = (Gate::new(), Vec::new());
                while by_tasks.execute(gate.task()).is_ok() {
                    permits.push(by_permits.try_reserve().unwrap());
                    assert_eq!(
                        by_permits.stats().threads,
                        by_tasks.stats().threads,
                        "{queue:?} {growth:?}"
                    );
                }
                assert_eq!(by_permits.try_reserve().unwrap_err(), RejectReason::Full);
                assert_eq!(
                    by_permits.execute(|| ()).unwrap_err().reason(),
                    RejectReason::Full
                );
                let held = Gate::new();
                permits
                    .into_iter()
                    .for_each(|permit| permit.execute(held.task()).unwrap());
                held.await_arrivals(3);
            }
        }
    });
}

#[test]
fn a_permit_holds_its_worker_past_the_keep_alive_and_no_longer() {
    bounded(|| {
        for queue in ALL_QUEUES {
            let pool = sized(0, 1, queue)
                .keep_alive(Duration::ZERO)
                .build()
                .unwrap();
            let permit = pool.try_reserve().unwrap();
            stays("the worker is held", || pool.stats().threads == 1);
            assert_is!(permit.submit(|| 42).unwrap().join(), Ok(42));
            drop(pool.try_reserve().unwrap());
            await_stats(&pool, |stats| stats.threads == 0);
        }
    });
}

#[test]
fn lowered_limits_void_no_permit() {
    bounded(|| {
        let lowered = [Queue::Bounded(1), Queue::Priority(1), Queue::Handoff];
        for (queue, lowered) in LIMITED_QUEUES.into_iter().zip(lowered) {
            let pool = sized(3, 3, queue).build().unwrap();
            let permits = reserve_all(&pool);
            pool.reconfigure(|s| (s.core_threads, s.max_threads, s.queue) = (0, 1, lowered))
                .unwrap();
            stays("there is no room", || pool.try_reserve().is_err());
            let gate = Gate::new();
            let handles = Vec::from_iter(
                permits
                    .into_iter()
                    .map(|permit| permit.submit(gate.task()).unwrap()),
            );
            // A hand-off has no queue, so each permit has kept its worker.
            gate.await_arrivals(if queue == Queue::Handoff { 3 } else { 1 });
            gate.open();
            handles
                .into_iter()
                .for_each(|handle| handle.join().unwrap());
            await_stats(&pool, |stats| stats.threads == 1);
        }
    });
}

#[test]
fn a_shutdown_voids_permits_and_does_not_wait_for_them() {
    bounded(|| {
        for queue in ALL_QUEUES {
            let pool = sized(2, 2, queue).build().unwrap();
            let [used, unused] = [(); 2].map(|()| pool.try_reserve().unwrap());
            assert_eq!(finish(&pool).permits, 0);
            let rejected = used.submit(|| 42).unwrap_err();
            assert_eq!(rejected.reason(), RejectReason::ShutDown);
            assert_eq!(rejected.into_task()(), 42);
            assert_eq!(pool.reserve_blocking().unwrap_err(), RejectReason::ShutDown);
            drop(pool);
            drop(unused);
        }
    });
}

#[test]
fn a_wait_that_times_out_leaves_the_line() {
    bounded(|| {
        for queue in LIMITED_QUEUES {
            let (pool, gate) = full(sized(1, 1, queue));
            let began = Instant::now();
            assert_eq!(
                pool.reserve_timeout(MOMENT).unwrap_err(),
                RejectReason::Full
            );
            assert!(began.elapsed() >= MOMENT);
            assert_eq!(pool.stats().waiting, 0);
            gate.open();
            await_stats(&pool, |stats| stats.completed == stats.tasks);
            assert_eq!(reserve_all(&pool).len(), 1 + queue.capacity());
        }
    });
}

#[test]
fn waiters_are_served_in_order_and_never_overtaken() {
    bounded(|| {
        for queue in LIMITED_QUEUES {
            let pool = sized(1, 1, queue).build().unwrap();
            let mut permits = reserve_all(&pool);
            let mut line = Vec::from_iter((0..4).map(|_| pending(pool.reserve())));
            let mut permit = permits.pop().unwrap();
            while !line.is_empty() {
                assert_eq!(pool.stats().waiting, line.len());
                drop(permit);
                assert!(pool.execute(|| ()).is_err() && pool.try_reserve().is_err());
                assert!(
                    line[1..]
                        .iter_mut()
                        .rev()
                        .all(|later| poll_once(later).is_pending())
                );
                permit = granted(&mut line.remove(0));
            }
        }
    });
}

#[test]
fn a_dropped_wait_gives_its_place_to_the_next() {
    bounded(|| {
        for queue in LIMITED_QUEUES {
            let pool = sized(1, 1, queue).build().unwrap();
            let mut permits = reserve_all(&pool);
            let _never_polled = pool.reserve();
            let [before_its_turn, after_its_turn, mut next] =
                [(); 3].map(|()| pending(pool.reserve()));
            let woken = Tally::new();
            assert!(poll(&mut next, &waker(woken.task())).is_pending());
            drop(before_its_turn);
            permits.pop();
            assert_eq!(woken.get(), 0);
            drop(after_its_turn);
            assert_eq!(woken.get(), 1);
            drop(granted(&mut next));
            assert_eq!(reserve_all(&pool).len(), 1);
        }
    });
}

#[test]
fn a_slot_freed_by_a_cancel_or_a_finished_task_wakes_a_waiter() {
    bounded(|| {
        for queue in [Queue::Bounded(10), Queue::Priority(10)] {
            let (pool, first) = busy(sized(1, 1, queue));
            let (second, third) = (Gate::new(), Gate::new());
            pool.execute(second.task()).unwrap();
            first.open();
            second.await_arrivals(1);
            let queued = [(); 10].map(|()| pool.submit(third.task()).unwrap());
            let [mut one, two] = [(); 2].map(|()| pending(pool.reserve()));
            assert!(queued[5].cancel());
            let _permit = granted(&mut one);
            // The worker then has eight more tasks before it would look for new ones.
            second.open();
            drop(block_on(two).unwrap());
        }
    });
}

#[test]
fn a_shutdown_wakes_every_waiter_with_an_error() {
    bounded(|| {
        for queue in LIMITED_QUEUES {
            for stop in [ThreadPool::shutdown, |pool: &ThreadPool| {
                drop(pool.shutdown_now())
            }] {
                let (pool, _gate) = full(sized(1, 1, queue));
                thread::scope(|scope| {
                    let waiters = [
                        scope.spawn(|| pool.reserve_blocking()),
                        scope.spawn(|| pool.reserve_timeout(HOUR)),
                        scope.spawn(|| block_on(pool.reserve())),
                    ];
                    await_stats(&pool, |stats| stats.waiting == 3);
                    stop(&pool);
                    for waiter in waiters {
                        assert_eq!(waiter.join().unwrap().unwrap_err(), RejectReason::ShutDown);
                    }
                });
                assert_eq!(pool.stats().waiting, 0);
            }
        }
    });
}

#[test]
fn a_higher_max_wakes_those_that_now_fit() {
    bounded(|| {
        for queue in LIMITED_QUEUES {
            let pool = sized(1, 1, queue).build().unwrap();
            let _held = reserve_all(&pool);
            let mut line = [(); 3].map(|()| pending(pool.reserve()));
            pool.resize(1, 3).unwrap();
            let _permits = [granted(&mut line[0]), granted(&mut line[1])];
            assert!(poll_once(&mut line[2]).is_pending());
            assert_eq!(pool.stats().threads, 3);
        }
    });
}

#[test]
fn more_capacity_wakes_those_that_now_fit() {
    bounded(|| {
        for kind in [Queue::Bounded, Queue::Priority] {
            let (pool, _gate) = full(sized(1, 1, kind(1)));
            let mut line = [(); 3].map(|()| pending(pool.reserve()));
            pool.reconfigure(|s| s.queue = kind(3)).unwrap();
            let _permits = [granted(&mut line[0]), granted(&mut line[1])];
            assert!(poll_once(&mut line[2]).is_pending());
        }
    });
}

#[test]
fn reserving_uses_neither_the_policy_nor_the_handler() {
    bounded(|| {
        for policy in POLICIES {
            let asked = Tally::new();
            let count = asked.task();
            let (pool, _gate) = full(
                sized(1, 1, Queue::Bounded(1))
                    .when_full(policy)
                    .rejection_handler(move |_| count()),
            );
            assert_eq!(pool.try_reserve().unwrap_err(), RejectReason::Full);
            assert_eq!((asked.get(), pool.stats().dropped), (0, 0));
        }
    });
}

#[test]
fn a_permit_takes_a_tasks_options() {
    bounded(|| {
        let (pool, gate) = busy(sized(1, 1, Queue::Priority(2)));
        let log = Log::new();
        pool.execute(log.task("plain")).unwrap();
        pool.try_reserve()
            .unwrap()
            .task()
            .priority(1)
            .execute(log.task("urgent"))
            .unwrap();
        gate.open();
        finish(&pool);
        assert_eq!(log.get(), ["urgent", "plain"]);
    });
}

#[test]
fn no_room_is_lost_or_made_by_racing_waiters() {
    bounded(|| {
        for queue in LIMITED_QUEUES {
            let pool = sized(0, 2, queue)
                .keep_alive(Duration::ZERO)
                .build()
                .unwrap();
            thread::scope(|scope| {
                for _ in 0..4 {
                    scope.spawn(|| {
                        for round in 0..200 {
                            match round % 4 {
                                0 => pool.reserve_blocking().unwrap().execute(|| ()).unwrap(),
                                1 => drop(pool.reserve_timeout(Duration::from_micros(round))),
                                2 => drop(poll_once(&mut pool.reserve())),
                                _ => block_on(pool.run(|| ())).unwrap(),
                            }
                        }
                    });
                }
            });
            await_stats(&pool, |stats| stats.completed == 400);
            assert_eq!(reserve_all(&pool).len(), 2 + queue.capacity());
        }
    });
}

#[test]
fn a_worker_that_is_overdue_retires_when_its_permit_is_dropped() {
    bounded(|| {
        for queue in ALL_QUEUES {
            let builder = sized(0, 3, queue).growth(Growth::ThreadsFirst);
            let pool = builder.keep_alive(Duration::ZERO).build().unwrap();
            let mut permits = Vec::from_iter((0..3).map(|_| pool.try_reserve().unwrap()));
            while !permits.is_empty() {
                stays("each permit holds one", || {
                    pool.stats().threads == permits.len()
                });
                permits.pop();
                await_stats(&pool, |stats| stats.threads == permits.len());
            }
        }
    });
}

#[test]
fn a_worker_above_a_lowered_max_retires_when_its_permit_is_dropped() {
    bounded(|| {
        let pool = sized(3, 3, Queue::Handoff).build().unwrap();
        let permits = reserve_all(&pool);
        pool.resize(1, 1).unwrap();
        stays("each permit holds one", || pool.stats().threads == 3);
        drop(permits);
        await_stats(&pool, |stats| stats.threads == 1);
    });
}

#[test]
fn an_overdue_worker_retires_once_another_is_free_for_its_permit() {
    bounded(|| {
        for detached in [true, false] {
            let builder = sized(0, 2, Queue::Handoff).keep_alive(MOMENT);
            let (pool, gate) = (builder.build().unwrap(), Gate::new());
            let _handle = Some(start(&pool, &gate, || ())).filter(|_| !detached);
            let permit = pool.try_reserve().unwrap();
            stays("the permit holds one", || pool.stats().threads == 2);
            gate.open();
            await_stats(&pool, |stats| stats.threads == 1);
            drop(permit);
            await_stats(&pool, |stats| stats.threads == 0);
        }
    });
}

/// Each begins a batch of one task, and gives that task's result.
const BATCHES: [fn(corepool::TaskBuilder<'_>) -> Result<u32, RunError>; 6] = [
    |task| Ok(task.invoke_all([|| 42])?.remove(0)?),
    |task| match task.invoke_any([|| Ok::<_, std::convert::Infallible>(42)]) {
        Err(corepool::BatchError::Run(error)) => Err(error),
        other => Ok(other.unwrap()),
    },
    |task| task.map([42], |n| n).next().unwrap(),
    |task| {
        let mut set = task.task_set();
        set.spawn(|| 42);
        set.next().unwrap()
    },
    |task| task.scope(|scope| scope.spawn(|| 42).join())?,
    |task| task.scope(|scope| scope.map([42], |n| n).next().unwrap())?,
];

#[test]
fn a_batchs_first_task_goes_into_its_permits_room() {
    for queue in LIMITED_QUEUES {
        for batch in BATCHES {
            bounded(move || {
                let pool = sized(1, 1, queue).build().unwrap();
                let mut permits = reserve_all(&pool);
                // It would take the room if that were given back, and the batch would then hang.
                let mut next_in_line = pending(pool.reserve());
                assert_is!(batch(permits.pop().unwrap().task()), Ok(42));
                assert!(pool.wait_idle(PATIENCE));
                drop(granted(&mut next_in_line));
                assert_eq!(pool.stats().permits, permits.len());
            });
        }
    }
}

#[test]
fn a_batchs_later_tasks_wait_for_their_own_room() {
    let (pool, gate) = (sized(1, 1, Queue::Handoff).build().unwrap(), Gate::new());
    let mut set = pool.try_reserve().unwrap().task().task_set();
    assert_eq!(pool.stats().permits, 1);
    set.spawn(gate.task());
    set.spawn(gate.task());
    assert_eq!((pool.stats().permits, pool.stats().waiting), (0, 1));
    gate.open();
    assert_eq!(set.flatten().count(), 2);
}

#[test]
fn a_batch_without_tasks_gives_its_permits_room_back() {
    let pool = single();
    let task = || pool.try_reserve().unwrap().task();
    assert!(task().invoke_all(Vec::<fn()>::new()).unwrap().is_empty());
    assert_eq!(task().map(0..0, |n| n).count(), 0);
    drop(task().task_set::<()>());
    assert_is!(task().scope(|_| pool.stats().permits), Ok(1));
    assert_eq!(pool.stats().permits, 0);
}

#[test]
fn a_batch_is_refused_if_a_shutdown_has_voided_its_permit() {
    for batch in BATCHES {
        let pool = single();
        let permit = pool.try_reserve().unwrap();
        pool.shutdown();
        assert_is!(
            batch(permit.task()),
            Err(RunError::Rejected(RejectReason::ShutDown))
        );
    }
}

#[test]
fn a_timer_from_a_permit_is_refused_and_comes_back() {
    use std::ops::ControlFlow::Break;

    let pool = single();
    let task = || pool.try_reserve().unwrap().task();
    let repeat = corepool::Repeat::fixed_rate(HOUR).unwrap();
    let once = task().schedule(HOUR, || 42).unwrap_err();
    let reasons = [
        once.reason(),
        (task().schedule_at(Instant::now(), || ()).unwrap_err()).reason(),
        (task().schedule_repeating(repeat, || Break(())).unwrap_err()).reason(),
        (task().schedule_with(HOUR, || Break(())).unwrap_err()).reason(),
    ];
    assert_eq!(reasons, [RejectReason::PermitForTimer; 4]);
    assert!(once.to_string().contains("cannot use a permit"), "{once}");
    assert_eq!(once.into_task()(), 42);
    assert_eq!((pool.stats().permits, pool.stats().scheduled), (0, 0));
}
