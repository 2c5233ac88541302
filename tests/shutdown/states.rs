//! The five states, and the ways to end a pool.

use std::cell::RefCell;

use crate::fixtures::*;

/// Gives each worker a thread-local whose destructor is slow, and then adds one.
fn with_slow_local(builder: Builder, drops: &Tally) -> Builder {
    thread_local!(static LOCAL: RefCell<Option<Box<dyn Send>>> = const { RefCell::new(None) });
    let drops = drops.clone();
    builder.on_thread_start(move || {
        let drops = drops.clone();
        LOCAL.set(Some(Box::new(OnDrop(move || {
            thread::sleep(MOMENT);
            drops.bump();
        }))));
    })
}

#[test]
fn rule_10_a_submission_that_races_a_shutdown_has_one_fate() {
    bounded(|| {
        for queue in ALL_QUEUES {
            for (round, policy) in POLICIES.repeat(4).into_iter().enumerate() {
                let pool = sized(1, 3, queue).when_full(policy).build().unwrap();
                let (offered, ran, drops) = (Tally::new(), Tally::new(), Tally::new());
                let returned = Tally::new();
                let submit = || {
                    for _ in 0..300 {
                        let (count, capture) = (ran.task(), drops.on_drop());
                        offered.bump();
                        if pool
                            .execute(move || {
                                count();
                                drop(capture)
                            })
                            .is_err()
                        {
                            returned.bump();
                        }
                    }
                };
                thread::scope(|scope| {
                    scope.spawn(submit);
                    scope.spawn(submit);
                    while offered.get() < round {
                        thread::yield_now();
                    }
                    match round % 2 {
                        0 => pool.shutdown(),
                        _ => drop(pool.shutdown_now()),
                    }
                });
                let stats = finish(&pool);
                assert_eq!(ran.get() as u64, stats.completed + stats.caller_ran);
                assert_eq!(
                    ran.get() + returned.get() + stats.dropped as usize,
                    600,
                    "{stats:?}"
                );
                assert_eq!(drops.get(), 600);
            }
        }
    });
}

#[test]
fn rule_52_rule_59_states_only_advance() {
    bounded(|| {
        let tidying = Gate::new();
        let (pool, gate) = busy(ThreadPool::single().on_terminated(tidying.task()));
        assert_eq!(pool.state(), State::Running);
        pool.shutdown();
        assert_eq!(pool.state(), State::Shutdown);
        let stays_at = |state| {
            pool.shutdown_now();
            pool.shutdown();
            assert_eq!(pool.state(), state);
        };
        stays_at(State::Stop);
        gate.open();
        tidying.await_arrivals(1);
        stays_at(State::Tidying);
        assert!(!pool.await_termination(MOMENT));
        tidying.open();
        finish(&pool);
        stays_at(State::Terminated);
    });
}

#[test]
fn rule_53_shutdown_drains_interrupts_nothing_and_refuses_even_its_own_tasks() {
    bounded(|| {
        let pool = single();
        let (gate, executor) = (Gate::new(), pool.executor());
        let running = start(&pool, &gate, move || {
            (is_interrupted(), executor.execute(|| ()).is_err())
        });
        let queued = pool.submit(is_interrupted).unwrap();
        pool.shutdown();
        gate.open();
        assert_is!(running.join(), Ok((false, true)));
        assert_is!(queued.join(), Ok(false));
    });
}

#[test]
fn rule_54_shutdown_now_hands_back_runnable_jobs_in_run_order() {
    bounded(|| {
        for (queue, expected) in [
            (Queue::Unbounded, [0, 1, 3, 4]),
            (Queue::Priority(9), [4, 3, 1, 0]),
        ] {
            let (pool, _gate) = busy(sized(1, 1, queue));
            let log = Log::new();
            let handles = [0, 1, 2, 3, 4].map(|n| {
                pool.task()
                    .priority(n)
                    .label(n.to_string())
                    .submit(log.task(n))
                    .unwrap()
            });
            assert!(handles[2].cancel());
            pool.shutdown();
            let jobs = pool.shutdown_now();
            assert!(pool.shutdown_now().is_empty());
            assert_eq!(
                handles.iter().filter(|handle| handle.is_finished()).count(),
                1
            );
            let labels = Vec::from_iter(jobs.iter().map(|job| job.label().unwrap()));
            assert_eq!(labels, expected.map(|n| n.to_string()));
            jobs.into_iter().for_each(|job| job.run());
            assert_eq!(log.get(), expected);
            assert_eq!(
                handles.map(|handle| handle.join().is_ok()),
                [true, true, false, true, true]
            );
        }
    });
}

#[test]
fn shutdown_now_hands_back_a_backlog_that_is_being_drained() {
    bounded(|| {
        let (pool, first) = busy(ThreadPool::single());
        let (second, log) = (Gate::new(), Log::new());
        pool.execute(second.task()).unwrap();
        (0..1500).for_each(|n| pool.execute(log.task(n)).unwrap());
        first.open();
        second.await_arrivals(1);
        (1500..3000).for_each(|n| pool.execute(log.task(n)).unwrap());
        pool.shutdown_now().into_iter().for_each(|job| job.run());
        assert_eq!(log.get(), Vec::from_iter(0..3000));
    });
}

#[test]
fn trap_01_a_job_settles_its_handle_even_after_the_pool_is_gone() {
    bounded(|| {
        let (pool, gate) = busy(ThreadPool::single());
        let [run, dropped] = [(); 2].map(|()| pool.submit(is_interrupted).unwrap());
        let mut jobs = pool.shutdown_now();
        drop((gate, pool));
        jobs.remove(0).run();
        drop(jobs);
        assert_is!(run.join(), Ok(false));
        assert_is!(dropped.join(), Err(TaskError::Stopped));
    });
}

#[test]
fn rule_56_a_task_that_ignores_the_interrupt_delays_the_end_and_gives_its_result() {
    bounded(|| {
        let pool = single();
        let gate = Gate::new();
        let handle = start(&pool, &gate, || 42);
        pool.shutdown_now();
        assert!(!pool.await_termination(MOMENT));
        gate.open();
        assert_is!(handle.join(), Ok(42));
        finish(&pool);
    });
}

#[test]
fn rule_57_the_pool_ends_when_its_last_queued_task_is_cancelled() {
    bounded(|| {
        let unused = single();
        unused.shutdown();
        assert_eq!(unused.state(), State::Terminated);

        let (pool, gate) = busy(ThreadPool::single());
        let queued = pool.submit(|| ()).unwrap();
        pool.shutdown();
        assert!(queued.cancel());
        gate.open();
        eventually("it terminates unwatched", || {
            pool.state() == State::Terminated
        });
    });
}

#[test]
fn rule_58_await_termination_begins_no_shutdown_and_is_false_on_a_worker() {
    bounded(|| {
        let pool = Arc::new(single());
        let began = Instant::now();
        assert!(!pool.await_termination(MOMENT));
        assert!(began.elapsed() >= MOMENT);
        assert_eq!(pool.state(), State::Running);
        let own = Arc::clone(&pool);
        assert!(!call(&pool, move || {
            own.shutdown();
            own.await_termination(Duration::MAX)
        }));
        assert!(pool.await_termination(Duration::MAX));
        assert!(pool.await_termination(Duration::ZERO));
    });
}

#[test]
fn a_worker_of_another_pool_waits_like_anyone_else() {
    bounded(|| {
        let (other, ran) = (single(), Tally::new());
        let count = ran.task();
        call(&other, move || {
            let pool = single();
            pool.execute(move || {
                thread::sleep(MOMENT);
                count()
            })
            .unwrap();
        });
        assert_eq!(ran.get(), 1);
    });
}

#[test]
fn rule_60_trap_15_the_drop_drains_and_joins_though_executors_remain() {
    bounded(|| {
        let (locals, ran) = (Tally::new(), Tally::new());
        let pool = with_slow_local(ThreadPool::fixed(3), &locals)
            .build()
            .unwrap();
        let executor = pool.executor();
        drop(executor.clone());
        (0..100).for_each(|_| executor.execute(ran.task()).unwrap());
        drop(pool);
        assert_eq!(
            (ran.get(), locals.get(), executor.state()),
            (100, 3, State::Terminated)
        );
        assert_eq!(
            executor.execute(|| ()).unwrap_err().reason(),
            RejectReason::ShutDown
        );
    });
}

#[test]
fn every_waiter_sees_every_thread_joined_retired_ones_too() {
    bounded(|| {
        let locals = Tally::new();
        let builder = sized(1, 6, Queue::Handoff).keep_alive(Duration::ZERO);
        let pool = with_slow_local(builder, &locals).build().unwrap();
        occupy(&pool, 6).open();
        await_stats(&pool, |stats| stats.threads == 1);
        thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| {
                    assert!(pool.await_termination(Duration::MAX));
                    assert_eq!(locals.get(), 6);
                });
            }
            pool.shutdown();
        });
    });
}

#[test]
fn trap_15_the_last_owner_may_be_dropped_inside_a_task() {
    bounded(|| {
        let ended = Tally::new();
        let pool = ThreadPool::single()
            .on_terminated(ended.task())
            .build()
            .unwrap();
        let (gate, executor) = (Gate::new(), pool.executor());
        let dropper = start(&executor, &gate, holding(pool));
        let queued = executor.submit(|| 42).unwrap();
        gate.open();
        dropper.join().unwrap();
        assert_is!(queued.join(), Ok(42));
        eventually("it terminates", || executor.state() == State::Terminated);
        assert_eq!(ended.get(), 1);
    });
}

#[test]
fn the_last_owner_may_be_a_result_that_nobody_wants() {
    bounded(|| {
        let pool = single();
        let (gate, executor) = (Gate::new(), pool.executor());
        drop(start(&executor, &gate, move || pool));
        gate.open();
        eventually("it terminates", || executor.state() == State::Terminated);
    });
}

#[test]
fn the_last_owner_may_be_a_workers_thread_local() {
    bounded(|| {
        thread_local!(static OWNER: RefCell<Option<ThreadPool>> = const { RefCell::new(None) });
        let pool = sized(0, 1, Queue::Unbounded)
            .keep_alive(MOMENT)
            .build()
            .unwrap();
        let executor = pool.executor();
        call(&executor, move || OWNER.set(Some(pool)));
        eventually("it terminates", || executor.state() == State::Terminated);
    });
}

#[test]
fn detach_returns_at_once_and_the_queue_drains() {
    bounded(|| {
        let (pool, gate) = busy(ThreadPool::single());
        let (queued, executor) = (pool.submit(|| 42).unwrap(), pool.executor());
        pool.detach();
        assert_eq!(executor.state(), State::Shutdown);
        gate.open();
        assert_is!(queued.join(), Ok(42));
        eventually("it terminates", || executor.state() == State::Terminated);
    });
}

#[test]
fn the_terminated_future_wakes_every_waiter() {
    bounded(|| {
        let (pool, gate) = busy(ThreadPool::single());
        let woken = Tally::new();
        let mut futures = [(); 3].map(|()| pool.terminated());
        for future in &mut futures {
            assert!(poll(future, &waker(woken.task())).is_pending());
        }
        let [mut kept, also_kept, dropped] = futures;
        drop(dropped);
        pool.shutdown();
        assert_eq!(woken.get(), 0);
        gate.open();
        finish(&pool);
        assert_eq!(woken.get(), 2);
        assert!(poll_once(&mut kept).is_ready());
        block_on(also_kept);
    });
}

#[test]
fn a_graceful_shutdown_that_drains_in_time_reports_nothing_left() {
    bounded(|| {
        let pool = ThreadPool::fixed(2).build().unwrap();
        let log = Log::new();
        (0..50).for_each(|_| pool.execute(log.probe(is_interrupted)).unwrap());
        let report = pool.shutdown_gracefully(Duration::MAX);
        assert!(report.terminated && report.unstarted.is_empty());
        assert_eq!(
            (report.interrupted, report.stuck, log.get()),
            (0, 0, vec![false; 50])
        );
    });
}

#[test]
fn a_graceful_shutdown_stops_the_pool_after_the_grace_period() {
    bounded(|| {
        let pool = single();
        let sleeper = pool.submit(|| corepool::sleep(Duration::MAX)).unwrap();
        let queued = pool.submit(|| ()).unwrap();
        let began = Instant::now();
        let report = pool.shutdown_gracefully(MOMENT);
        assert!(began.elapsed() >= MOMENT);
        assert_eq!((report.interrupted, report.unstarted.len()), (1, 1));
        assert_is!(sleeper.join(), Ok(Err(_)));
        drop(report);
        assert_is!(queued.join(), Err(TaskError::Stopped));
    });
}

#[test]
fn a_task_that_never_ends_is_reported_and_the_drop_no_longer_waits() {
    bounded(|| {
        let (pool, never) = busy(ThreadPool::single());
        let report = pool.shutdown_gracefully(Duration::ZERO);
        assert_eq!(
            (report.terminated, report.interrupted, report.stuck),
            (false, 1, 1)
        );
        let executor = pool.executor();
        drop(pool);
        assert_eq!(executor.state(), State::Stop);
        never.open();
        eventually("it terminates", || executor.state() == State::Terminated);
    });
}

#[test]
fn a_graceful_shutdown_from_a_worker_interrupts_nothing() {
    bounded(|| {
        let pool = std::sync::Arc::new(ThreadPool::single().build().unwrap());
        let own = std::sync::Arc::clone(&pool);
        let task = move || (own.shutdown_gracefully(HOUR).terminated, own.state());
        let seen = pool.submit(task).unwrap().join().unwrap();
        assert_eq!(seen, (false, State::Shutdown));
    });
}
