//! `pause` and `resume`.

use crate::fixtures::*;

#[test]
fn running_tasks_go_on_and_the_others_wait_in_order() {
    on_roomy_pools(1, |builder| {
        let ((pool, gate), log) = (busy(builder), Log::new());
        pool.execute(log.task(1)).unwrap();
        pool.pause();
        pool.pause();
        pool.execute(log.task(2)).unwrap();
        assert!(pool.stats().paused && !pool.wait_idle(MOMENT));
        gate.open();
        assert!(pool.wait_idle(PATIENCE));
        pool.execute(log.task(3)).unwrap();
        stays("nothing starts", || log.get().is_empty());
        assert_eq!((pool.stats().queued, pool.stats().completed), (3, 1));
        pool.resume();
        assert!(!pool.stats().paused && pool.wait_idle(PATIENCE));
        assert_eq!(log.get(), [1, 2, 3]);
    });
}

#[test]
fn no_way_to_submit_starts_a_task_and_a_resume_starts_them_all() {
    on_roomy_pools(4, |builder| {
        let (pool, ran) = (builder.build().unwrap(), Tally::new());
        let permit = pool.try_reserve().unwrap();
        pool.pause();
        permit.execute(ran.task()).unwrap();
        pool.execute(ran.task()).unwrap();
        pool.task().key(1).group(2).execute(ran.task()).unwrap();
        pool.schedule(Duration::ZERO, ran.task()).unwrap();
        let _run = pending(pool.run(ran.task()));
        thread::scope(|threads| {
            threads.spawn(|| pool.invoke_all([ran.task()]));
            threads.spawn(|| pool.scope(|scope| drop(scope.spawn(ran.task()))));
            await_stats(&pool, |stats| stats.queued == 7);
            pool.resize(6, 6).unwrap();
            pool.prestart_core_threads().unwrap();
            stays("nothing starts", || ran.get() == 0);
            pool.resume();
        });
        assert!(pool.wait_idle(PATIENCE));
        assert_eq!(ran.get(), 7);
    });
}

#[test]
fn a_resume_uses_all_the_core_threads() {
    on_roomy_pools(3, |builder| {
        let (pool, gate) = (builder.build().unwrap(), Gate::new());
        pool.pause();
        (0..3).for_each(|_| pool.execute(gate.task()).unwrap());
        pool.resume();
        gate.await_arrivals(3);
    });
}

/// A paused pool with idle workers and a full queue.
fn paused_and_full(builder: Builder, ran: &Tally) -> ThreadPool {
    let pool = builder.build().unwrap();
    pool.prestart_core_threads().unwrap();
    pool.pause();
    for _ in 0..pool.settings().queue.capacity() {
        pool.execute(ran.task()).unwrap();
    }
    pool
}

#[test]
fn an_idle_worker_is_no_room() {
    on_limited_pools(Policy::Abort, 2, |builder| {
        let pool = paused_and_full(builder, &Tally::new());
        assert_eq!(
            pool.execute(|| ()).unwrap_err().reason(),
            RejectReason::Full
        );
        assert_is!(pool.try_reserve(), Err(RejectReason::Full));
    });
    for policy in [Policy::Discard, Policy::DiscardOldest] {
        on_limited_pools(policy, 2, |builder| {
            let ran = Tally::new();
            let pool = paused_and_full(builder, &ran);
            pool.execute(ran.task()).unwrap();
            assert_eq!((pool.stats().dropped_by.discarded, ran.get()), (1, 0));
        });
    }
}

#[test]
fn caller_runs_waits_for_room_as_block_does() {
    for policy in [Policy::CallerRuns, Policy::Block] {
        on_limited_pools(policy, 2, |builder| {
            let ran = Tally::new();
            let pool = paused_and_full(builder, &ran);
            let (executor, task) = (pool.executor(), ran.task());
            let caller = thread::spawn(move || executor.execute(task).unwrap());
            await_stats(&pool, |stats| stats.waiting == 1);
            assert!(pool.wait_idle(PATIENCE) && ran.get() == 0);
            pool.resume();
            caller.join().unwrap();
            finish(&pool);
            assert_eq!(ran.get(), pool.settings().queue.capacity() + 1);
        });
    }
}

#[test]
fn it_is_not_idle_while_a_caller_runs_a_task() {
    on_limited_pools(Policy::CallerRuns, 1, |builder| {
        let ((pool, workers), own) = (full(builder), Gate::new());
        let (executor, task) = (pool.executor(), own.task());
        let caller = thread::spawn(move || executor.execute(task).unwrap());
        own.await_arrivals(1);
        pool.pause();
        workers.open();
        await_stats(&pool, |stats| stats.active == 0);
        assert!(!pool.wait_idle(MOMENT), "a task is still running");
        own.open();
        assert!(pool.wait_idle(PATIENCE));
        caller.join().unwrap();
    });
}

#[test]
fn deadlines_run_and_cancels_work() {
    on_roomy_pools(1, |builder| {
        let pool = builder.build().unwrap();
        pool.pause();
        let late = pool.task().max_queue_wait(MOMENT).submit(|| ()).unwrap();
        assert!(pool.submit(|| ()).unwrap().cancel());
        assert_is!(late.join(), Err(TaskError::Expired));
        assert_eq!(pool.stats().queued, 0);
    });
}

#[test]
fn what_a_running_task_joins_still_runs() {
    for run_on_join in [true, false] {
        for queue in STORING_QUEUES {
            bounded(move || {
                let builder = sized(2, 2, queue).run_on_join(run_on_join);
                let (pool, gate, ran) = (builder.build().unwrap(), Gate::new(), Tally::new());
                let (executor, unjoined) = (pool.executor(), ran.task());
                let parent = start(&pool, &gate, move || {
                    executor.execute(unjoined).unwrap();
                    let mapped: u32 = executor.map(1..=3, |n| n).map(Result::unwrap).sum();
                    let scoped = executor.scope(|scope| scope.spawn(|| 10).join());
                    mapped + scoped.unwrap().unwrap() + call(&executor, || 100)
                });
                pool.pause();
                gate.open();
                assert!(parent.wait_timeout(PATIENCE), "{queue:?}, {run_on_join}");
                assert_eq!(parent.join().unwrap(), 116);
                assert!(pool.wait_idle(PATIENCE) && ran.get() == 0);
            });
        }
    }
}

#[test]
fn a_running_tasks_batch_ends_though_the_queue_is_full() {
    on_every_pool(2, |builder| {
        let (pool, gate) = (builder.build().unwrap(), Gate::new());
        let executor = pool.executor();
        let sum = move || executor.map(1..=10, |n| n).map(Result::unwrap).sum::<u32>();
        let parent = start(&pool, &gate, sum);
        pool.pause();
        for _ in 0..pool.settings().queue.capacity().min(2) {
            pool.execute(|| ()).unwrap();
        }
        gate.open();
        assert!(parent.wait_timeout(PATIENCE), "{:?}", pool.stats());
        assert_eq!(parent.join().unwrap(), 55);
    });
}

#[test]
fn nothing_starts_once_a_busy_pool_is_paused_and_idle() {
    for queue in STORING_QUEUES {
        bounded(move || {
            let builder = sized(2, 2, queue).when_full(Policy::Block);
            let (pool, ran) = (builder.build().unwrap(), Tally::new());
            for _round in 0..100 {
                (0..40).for_each(|_| pool.execute(ran.task()).unwrap());
                pool.pause();
                assert!(pool.wait_idle(PATIENCE));
                let before = ran.get();
                thread::sleep(Duration::from_micros(200));
                assert_eq!(ran.get(), before);
                pool.resume();
            }
            assert_eq!(finish(&pool).completed, 4000);
        });
    }
}

#[test]
fn any_shutdown_ends_the_pause() {
    let ends: [fn(ThreadPool); 5] = [
        |pool| _ = finish(&pool),
        |pool| assert!(pool.shutdown_gracefully(HOUR).terminated),
        |pool| assert!(pool.drain_blocking(HOUR).terminated),
        ThreadPool::detach,
        drop,
    ];
    for end in ends {
        bounded(move || {
            let pool = single();
            pool.pause();
            let (executor, queued) = (pool.executor(), pool.submit(|| 7).unwrap());
            end(pool);
            assert_eq!(
                (queued.join().unwrap(), executor.stats().paused),
                (7, false)
            );
        });
    }
}

#[test]
fn a_pause_after_a_shutdown_does_nothing() {
    on_roomy_pools(1, |builder| {
        let (pool, gate) = busy(builder);
        pool.execute(|| ()).unwrap();
        pool.shutdown();
        pool.pause();
        gate.open();
        assert_eq!(finish(&pool).completed, 2);
    });
}
