//! `max_run_time`, for a task and as a setting.

use crate::fixtures::*;

#[test]
fn it_fires_on_a_full_pool_and_settles_the_handle_before_the_task_returns() {
    on_every_pool(1, |builder| {
        let (pool, gate) = (builder.build().unwrap(), Gate::new());
        let start = Instant::now();
        let stuck = pool.task().max_run_time(MOMENT).submit(gate.task());
        gate.await_arrivals(1);
        for _ in 0..pool.settings().queue.capacity().min(2) {
            pool.execute(|| ()).unwrap();
        }
        assert_is!(stuck.unwrap().join(), Err(TaskError::TimedOut));
        assert!(start.elapsed() >= MOMENT);
        let stats = pool.stats();
        assert_eq!((stats.timed_out, stats.active, stats.completed), (1, 1, 0));
        gate.open();
        assert_eq!(finish(&pool).timed_out, 1);
    });
}

#[test]
fn the_setting_covers_every_way_to_submit() {
    on_roomy_pools(1, |builder| {
        let pool = builder.max_run_time(MOMENT).build().unwrap();
        let timed_out = |result| assert_is!(result, Err(RunError::Task(TaskError::TimedOut)));
        pool.execute(|| _ = endless()).unwrap();
        timed_out(pool.submit(endless).unwrap().join().map_err(RunError::Task));
        timed_out(block_on(pool.run(endless)));
        timed_out(block_on(pool.try_run(endless)));
        let permit = pool.try_reserve().unwrap();
        timed_out(
            permit
                .submit(endless)
                .unwrap()
                .join()
                .map_err(RunError::Task),
        );
        let timer = pool.schedule(Duration::ZERO, endless).unwrap();
        timed_out(timer.join().map_err(RunError::Task));
        timed_out(pool.map([()], |()| endless()).next().unwrap());
        timed_out(pool.scope(|scope| scope.spawn(endless).join()).unwrap());
        assert_eq!(finish(&pool).timed_out, 8);
    });
}

#[test]
fn it_covers_a_task_that_its_caller_runs() {
    on_limited_pools(Policy::CallerRuns, 1, |builder| {
        let (pool, _gate) = full(builder);
        let handle = pool.task().max_run_time(MOMENT).submit(endless).unwrap();
        assert_is!(handle.join(), Err(TaskError::TimedOut));
        assert!(!is_interrupted());
    });
}

#[test]
fn the_shortest_limit_holds() {
    for (of_pool, of_task) in [
        (MOMENT, HOUR),
        (HOUR, MOMENT),
        (Duration::MAX, Duration::ZERO),
    ] {
        bounded(move || {
            let pool = ThreadPool::single().max_run_time(of_pool).build().unwrap();
            let handle = pool.task().max_run_time(of_task).submit(endless).unwrap();
            assert_is!(handle.join(), Err(TaskError::TimedOut));
        });
    }
}

#[test]
fn the_setting_changes_live() {
    on_roomy_pools(1, |builder| {
        let pool = builder.build().unwrap();
        let set = |limit| pool.reconfigure(|all| all.max_run_time = limit).unwrap();
        call(&pool, || ());
        set(Some(MOMENT));
        let limited = pool.submit(endless).unwrap();
        assert_is!(limited.join(), Err(TaskError::TimedOut));
        set(None);
        let free = start_endless(&pool);
        stays("it runs", || !free.is_finished());
        assert!(free.cancel());
    });
}

#[test]
fn a_new_setting_covers_the_tasks_that_are_queued() {
    on_roomy_pools(1, |builder| {
        let (pool, gate) = busy(builder.on_drop(corepool::OnDrop::Stop));
        pool.execute(|| _ = endless()).unwrap();
        let queued = pool.submit(endless).unwrap();
        pool.reconfigure(|all| all.max_run_time = Some(MOMENT))
            .unwrap();
        gate.open();
        assert!(queued.wait_timeout(PATIENCE));
        assert_is!(queued.join(), Err(TaskError::TimedOut));
    });
}

#[test]
fn the_wait_in_the_queue_does_not_count() {
    on_roomy_pools(1, |builder| {
        let (pool, gate) = busy(builder);
        let queued = pool.task().max_run_time(MOMENT).submit(endless).unwrap();
        stays("it waits", || !queued.is_finished());
        let opened = Instant::now();
        gate.open();
        assert_is!(queued.join(), Err(TaskError::TimedOut));
        assert!(opened.elapsed() >= MOMENT);
    });
}

#[test]
fn it_never_reaches_the_next_task() {
    bounded(|| {
        let (pool, limit) = (single(), Duration::from_micros(500));
        let mut timed_out = 0;
        for step in 0..300 {
            let about_as_long = move || thread::sleep(limit * step / 100);
            let first = pool.task().max_run_time(limit).submit(about_as_long);
            let next = pool.submit(move || corepool::sleep(limit));
            timed_out += u64::from(first.unwrap().join().is_err());
            assert_is!(next.unwrap().join(), Ok(Ok(())));
        }
        assert_eq!(finish(&pool).timed_out, timed_out);
    });
}

#[test]
fn a_joined_task_times_out_alone() {
    on_roomy_pools(1, |builder| {
        let pool = builder.build().unwrap();
        let executor = pool.executor();
        let parent = move || {
            let child = executor.task().max_run_time(MOMENT).submit(endless);
            (child.unwrap().join(), is_interrupted())
        };
        assert_is!(call(&pool, parent), (Err(TaskError::TimedOut), false));
    });
}

#[test]
fn it_fires_during_a_pause_a_shutdown_and_the_drop() {
    let ends: [fn(ThreadPool) -> Option<ThreadPool>; 4] = [
        |pool| {
            pool.pause();
            Some(pool)
        },
        |pool| {
            pool.shutdown();
            Some(pool)
        },
        |pool| {
            pool.detach();
            None
        },
        |pool| {
            drop(pool);
            None
        },
    ];
    for end in ends {
        bounded(move || {
            let (pool, started) = (single(), Tally::new());
            let announce = started.task();
            let limited = pool.task().max_run_time(MOMENT * 4);
            let handle = limited
                .submit(move || {
                    announce();
                    endless()
                })
                .unwrap();
            eventually("it runs", || started.get() == 1);
            let _pool = end(pool);
            assert_is!(handle.join(), Err(TaskError::TimedOut));
        });
    }
}

#[test]
fn it_fires_for_a_task_that_starts_after_the_shutdown() {
    on_roomy_pools(1, |builder| {
        let (pool, gate) = busy(builder);
        let queued = pool.task().max_run_time(MOMENT).submit(endless).unwrap();
        pool.shutdown();
        gate.open();
        assert_is!(queued.join(), Err(TaskError::TimedOut));
    });
}

#[test]
fn a_distant_limit_does_not_hold_up_termination() {
    bounded(|| {
        let pool = ThreadPool::single().max_run_time(HOUR).build().unwrap();
        assert_eq!(call(&pool, || 7), 7);
        assert_eq!(finish(&pool).timed_out, 0);
    });
}

#[test]
fn a_callback_that_blocks_holds_up_no_other_time_out() {
    bounded(|| {
        let pool = ThreadPool::fixed(2)
            .max_run_time(MOMENT * 4)
            .build()
            .unwrap();
        let gate = Gate::new();
        let wait = gate.task();
        pool.execute(move || {
            let _guard = on_interrupt(wait);
            _ = endless();
        })
        .unwrap();
        gate.await_arrivals(1);
        let (ended, other) = mpsc::channel();
        pool.execute(move || ended.send(endless()).unwrap())
            .unwrap();
        assert_is!(other.recv_timeout(PATIENCE), Ok(Err(_)));
    });
}
