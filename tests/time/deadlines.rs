//! Tasks that have waited too long. A sleep here lets a limit pass, and any longer one would do.

use futures::future::{MaybeDone, maybe_done};

use crate::fixtures::*;

#[test]
fn a_task_past_the_pools_longest_wait_never_starts() {
    bounded(|| {
        for queue in STORING_QUEUES {
            let (pool, gate) = busy(sized(1, 1, queue));
            pool.reconfigure(|s| s.max_queue_wait = Some(MOMENT))
                .unwrap();
            let ran = Tally::new();
            pool.execute(ran.task()).unwrap();
            let handle = pool.submit(ran.task()).unwrap();
            thread::sleep(MOMENT * 2);
            gate.open();
            assert_is!(handle.join(), Err(TaskError::Expired));
            let stats = finish(&pool);
            assert_eq!(
                (ran.get(), stats.completed, stats.dropped_by.expired),
                (0, 1, 2)
            );
        }
    });
}

#[test]
fn a_task_past_its_own_deadline_never_starts_and_its_neighbours_do() {
    bounded(|| {
        for queue in STORING_QUEUES {
            let (pool, gate) = busy(sized(1, 1, queue).max_queue_wait(HOUR));
            let (log, now) = (Log::new(), Instant::now());
            let tasks = [
                pool.task(),
                pool.task().max_queue_wait(MOMENT),
                pool.task().deadline(now + MOMENT),
                pool.task().deadline(now + MOMENT).max_queue_wait(HOUR),
                pool.task().max_queue_wait(MOMENT).deadline(now + HOUR),
                pool.task().deadline(now + HOUR),
            ];
            for (n, task) in tasks.into_iter().enumerate() {
                task.execute(log.task(n)).unwrap();
            }
            thread::sleep(MOMENT * 2);
            gate.open();
            assert_eq!(finish(&pool).dropped_by.expired, 4);
            assert_eq!(log.get(), [0, 5]);
        }
    });
}

#[test]
fn a_tasks_own_deadline_does_not_lift_the_pools() {
    bounded(|| {
        let (pool, gate) = busy(ThreadPool::single());
        pool.reconfigure(|s| s.max_queue_wait = Some(MOMENT))
            .unwrap();
        let handle = pool.task().max_queue_wait(HOUR).submit(|| ()).unwrap();
        thread::sleep(MOMENT * 2);
        gate.open();
        assert_is!(handle.join(), Err(TaskError::Expired));
    });
}

#[test]
fn a_deadline_does_not_touch_a_task_that_has_started() {
    bounded(|| {
        let pool = single();
        eventually("a task starts in time", || {
            let handle = pool
                .task()
                .max_queue_wait(MOMENT * 4)
                .submit(|| corepool::sleep(MOMENT * 5));
            match handle.unwrap().join() {
                Err(TaskError::Expired) => false,
                result => result.unwrap().map(|()| true).unwrap(),
            }
        });
    });
}

#[test]
fn expired_tasks_at_the_head_make_room_before_a_newcomer_is_refused() {
    bounded(|| {
        for queue in [Queue::Bounded(2), Queue::Priority(2)] {
            for policy in POLICIES {
                let (pool, _gate) = busy(sized(1, 1, queue).when_full(policy));
                let late =
                    [(); 2].map(|()| pool.task().max_queue_wait(MOMENT).submit(|| ()).unwrap());
                thread::sleep(MOMENT * 2);
                pool.execute(|| ()).unwrap();
                let _permit = pool.try_reserve().unwrap();
                assert_is!(
                    late.map(TaskHandle::join),
                    [Err(TaskError::Expired), Err(TaskError::Expired)]
                );
                assert_eq!(pool.stats().rejected, 0);
            }
        }
    });
}

#[test]
fn the_wait_for_room_counts_towards_a_runs_deadline() {
    bounded(|| {
        for queue in LIMITED_QUEUES {
            let (pool, gate) = full(sized(1, 1, queue));
            let mut own = maybe_done(pool.task().max_queue_wait(MOMENT).run(|| ()));
            _ = poll_once(&mut own);
            let patient = pending(pool.run(|| 42));
            thread::sleep(MOMENT * 2);
            gate.open();
            block_on(&mut own);
            assert_is!(
                own,
                MaybeDone::Done(Err(RunError::Task(TaskError::Expired)))
            );
            assert_is!(block_on(patient), Ok(42));
        }
    });
}

#[test]
fn the_wait_for_room_counts_towards_the_pools_longest_wait() {
    bounded(|| {
        for queue in LIMITED_QUEUES {
            let (pool, gate) = full(sized(1, 1, queue));
            pool.reconfigure(|s| s.max_queue_wait = Some(HOUR)).unwrap();
            let run = pending(pool.run(|| ()));
            thread::sleep(MOMENT * 4);
            pool.reconfigure(|s| s.max_queue_wait = Some(MOMENT * 3))
                .unwrap();
            gate.open();
            assert_is!(block_on(run), Err(RunError::Task(TaskError::Expired)));
        }
    });
}

#[test]
fn a_blocked_submitter_gives_up_at_the_deadline() {
    bounded(|| {
        for queue in LIMITED_QUEUES {
            let (pool, _gate) = full(sized(1, 1, queue).when_full(Policy::Block));
            let own = pool.task().max_queue_wait(MOMENT).submit(|| ()).unwrap();
            pool.reconfigure(|s| s.max_queue_wait = Some(MOMENT))
                .unwrap();
            let pools = pool.submit(|| ()).unwrap();
            assert_is!(own.join(), Err(TaskError::Expired));
            assert_is!(pools.join(), Err(TaskError::Expired));
            assert_eq!(pool.stats().waiting, 0);
        }
    });
}

#[test]
fn a_late_task_starts_neither_on_a_new_thread_nor_on_its_caller_nor_in_a_join() {
    bounded(|| {
        let late = |pool: &Executor| {
            pool.task()
                .deadline(Instant::now())
                .submit(|| ())
                .unwrap()
                .join()
        };
        let pool = sized(1, 1, Queue::Bounded(1)).build().unwrap();
        assert_is!(late(&pool), Err(TaskError::Expired));
        let executor = pool.executor();
        assert_is!(
            call(&pool, move || late(&executor)),
            Err(TaskError::Expired)
        );
        let (pool, _gate) = full(sized(1, 1, Queue::Handoff).when_full(Policy::CallerRuns));
        assert_is!(late(&pool), Err(TaskError::Expired));
        assert_eq!(pool.stats().caller_ran, 0);
    });
}

#[test]
fn any_duration_is_a_valid_limit() {
    bounded(|| {
        for limit in [
            Duration::MAX,
            Duration::from_secs(u64::MAX / 2),
            Duration::from_nanos(u64::MAX),
        ] {
            let pool = ThreadPool::single()
                .max_queue_wait(limit)
                .keep_alive(limit)
                .allow_core_timeout(true)
                .build()
                .unwrap();
            let handle = pool.task().max_queue_wait(limit).submit(|| 42).unwrap();
            assert!(handle.wait_timeout(limit));
            assert_is!(handle.join(), Ok(42));
            assert!(pool.shutdown_gracefully(limit).terminated);
        }
        let (pool, gate) = busy(ThreadPool::single());
        let handle = pool
            .task()
            .max_queue_wait(Duration::ZERO)
            .submit(|| ())
            .unwrap();
        gate.open();
        assert_is!(handle.join(), Err(TaskError::Expired));
    });
}

#[test]
fn trap_09_a_handoff_never_refuses_who_has_just_seen_its_task_expire() {
    bounded(|| {
        let pool = sized(1, 1, Queue::Handoff).build().unwrap();
        for _ in 0..2000 {
            let late = pool.task().deadline(Instant::now()).submit(|| ()).unwrap();
            assert_is!(late.join(), Err(TaskError::Expired));
        }
    });
}

#[test]
fn a_worker_is_no_room_while_it_drops_an_expired_task() {
    bounded(|| {
        let pool = sized(1, 1, Queue::Handoff).build().unwrap();
        let gate = Gate::new();
        let slow = holding(OnDrop(gate.task()));
        let late = pool.task().deadline(Instant::now()).submit(slow).unwrap();
        gate.await_arrivals(1);
        assert_eq!(
            pool.execute(|| ()).unwrap_err().reason(),
            RejectReason::Full
        );
        assert!(!late.is_finished());
    });
}

#[test]
fn a_full_pool_grows_before_it_sheds_an_expired_task() {
    bounded(|| {
        let (pool, gate) = busy(sized(1, 2, Queue::Bounded(1)));
        let late = pool.task().deadline(Instant::now());
        late.execute(|| ()).unwrap();
        pool.execute(gate.task()).unwrap();
        assert_eq!(pool.stats().threads, 2);
    });
}
