//! Deadlines while no worker comes to the queue.

use crate::fixtures::*;

type Options = for<'a> fn(corepool::TaskBuilder<'a>) -> corepool::TaskBuilder<'a>;

const OPTIONS: [Options; 4] = [
    |task| task,
    |task| task.priority(-1),
    |task| task.key("account"),
    |task| task.group("tenant"),
];

#[test]
fn a_task_expires_from_the_middle_of_any_queue() {
    bounded(|| {
        for queue in STORING_QUEUES {
            for options in OPTIONS {
                let ((pool, _gate), freed) = (busy(sized(1, 1, queue)), Tally::new());
                let submit = |wait| {
                    let task = options(pool.task()).max_queue_wait(wait);
                    task.submit(holding(freed.on_drop())).unwrap()
                };
                let [first, late, last] = [HOUR, MOMENT, Duration::MAX].map(submit);
                assert_is!(late.join(), Err(TaskError::Expired));
                let stats = pool.stats();
                assert_eq!((stats.queued, stats.dropped_by.expired), (2, 1));
                eventually("its captures are dropped", || freed.get() == 1);
                assert!(!first.is_finished() && !last.is_finished());
            }
        }
    });
}

#[test]
fn the_pools_limit_expires_tasks_with_and_without_a_handle() {
    bounded(|| {
        for queue in STORING_QUEUES {
            for options in OPTIONS {
                let ((pool, _gate), freed) = (busy(sized(1, 1, queue)), Tally::new());
                pool.reconfigure(|settings| settings.max_queue_wait = Some(MOMENT))
                    .unwrap();
                // A due timer is exempt, and stands ahead of them.
                pool.schedule(Duration::ZERO, || ()).unwrap();
                await_stats(&pool, |stats| stats.queued == 1);
                options(pool.task())
                    .execute(holding(freed.on_drop()))
                    .unwrap();
                let late = options(pool.task()).submit(|| ()).unwrap();
                assert_is!(block_on(late), Err(TaskError::Expired));
                eventually("the bare task is dropped", || freed.get() == 1);
                assert_eq!(pool.stats().queued, 1);
            }
        }
    });
}

#[test]
fn every_wait_in_line_ends_at_its_deadline() {
    bounded(|| {
        for queue in LIMITED_QUEUES {
            let (pool, _gate) = full(sized(1, 1, queue).when_full(Policy::Block));
            let _ahead = pending(pool.reserve());
            let task = || pool.task().max_queue_wait(MOMENT);
            let mut set = task().task_set();
            set.spawn(|| ());
            let results: [Result<(), RunError>; 7] = [
                set.next().unwrap(),
                block_on(task().run(|| ())),
                task().submit(|| ()).unwrap().join().map_err(Into::into),
                task()
                    .schedule(MOMENT, || ())
                    .unwrap()
                    .join()
                    .map_err(Into::into),
                task()
                    .invoke_all([|| ()])
                    .unwrap()
                    .remove(0)
                    .map_err(Into::into),
                task().map([()], drop).next().unwrap(),
                task().scope(|scope| _ = scope.spawn(|| ())),
            ];
            for result in results {
                assert_is!(result, Err(RunError::Task(TaskError::Expired)));
            }
            let stats = pool.stats();
            assert_eq!((stats.waiting, stats.dropped_by.expired), (1, 7));
        }
    });
}

#[test]
fn an_expired_tasks_room_goes_to_the_next_in_line() {
    bounded(|| {
        for queue in [Queue::Bounded(1), Queue::Priority(1)] {
            let (pool, _gate) = busy(sized(1, 1, queue));
            pool.task().max_queue_wait(MOMENT).execute(|| ()).unwrap();
            let _permit = pool.reserve_timeout(PATIENCE).unwrap();
            assert_eq!(pool.stats().dropped_by.expired, 1);
        }
    });
}

#[test]
fn a_stuck_pool_grows_to_its_max_as_tasks_expire() {
    bounded(|| {
        for queue in STORING_QUEUES {
            let (pool, gate) = busy(sized(1, 3, queue));
            let expire_one = || {
                let late = pool.task().max_queue_wait(MOMENT * 10).submit(|| ());
                assert_is!(late.unwrap().join(), Err(TaskError::Expired));
            };
            for threads in [2, 3] {
                expire_one();
                await_stats(&pool, |stats| stats.threads == threads);
                start(&pool, &gate, || ());
            }
            expire_one();
            stays("the pool is at its max", || pool.stats().threads == 3);
        }
    });
}

#[test]
fn a_paused_pool_expires_tasks_and_does_not_grow() {
    bounded(|| {
        let (pool, _gate) = busy(sized(1, 3, Queue::Bounded(9)));
        pool.pause();
        let late = pool.task().max_queue_wait(MOMENT).submit(|| ()).unwrap();
        assert_is!(late.join(), Err(TaskError::Expired));
        stays("the pool keeps its size", || pool.stats().threads == 1);
    });
}

#[test]
fn deadlines_still_run_after_a_shutdown() {
    bounded(|| {
        let (pool, _gate) = busy(ThreadPool::single());
        let late = pool
            .task()
            .max_queue_wait(MOMENT * 4)
            .submit(|| ())
            .unwrap();
        pool.shutdown();
        assert_is!(late.join(), Err(TaskError::Expired));
    });
}

#[test]
fn a_task_expires_behind_any_number_of_due_timers() {
    across(1, [Queue::Unbounded, Queue::Priority(9999)], |builder| {
        for due in [256, 257, 2000] {
            let (pool, _gate) = busy(builder.clone());
            pool.reconfigure(|now| now.max_queue_wait = Some(MOMENT))
                .unwrap();
            (0..due).for_each(|_| _ = pool.schedule(Duration::ZERO, || ()).unwrap());
            await_stats(&pool, |stats| stats.queued == due);
            assert_is!(pool.submit(|| ()).unwrap().join(), Err(TaskError::Expired));
        }
    });
}

#[test]
fn tasks_that_expire_behind_their_key_start_no_crowd_of_threads() {
    across(1, [Queue::Bounded(999), Queue::Priority(999)], |builder| {
        let pool = builder.max_threads(200).build().unwrap();
        let (_, _gate) = hold(pool.task().key("k"));
        let deadline = Instant::now() + MOMENT * 10;
        (0..200).for_each(|_| {
            pool.task()
                .key("k")
                .deadline(deadline)
                .execute(|| ())
                .unwrap()
        });
        await_stats(&pool, |stats| stats.dropped == 200);
        stays("the pool is small", || pool.stats().largest <= 2);
    });
}
