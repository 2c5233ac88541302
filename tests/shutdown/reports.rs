//! What a drain does with the work that has not started, and what its report says of it.

use crate::fixtures::*;

#[test]
fn it_runs_the_tasks_that_spawn_and_a_set_left_waiting_for_room() {
    on_all(&ALL_QUEUES, 2, |builder| {
        let (pool, gate) = busy(builder);
        let mut set = pool.task_set();
        for n in 0..10 {
            set.spawn(|| ());
            set.insert(pool.task().key(n % 2).group(n % 3).spawn(|| ()));
        }
        let drained = pool.drain(HOUR);
        gate.open();
        assert!(block_on(drained).is_complete());
        assert_eq!(set.filter(Result::is_ok).count(), 20);
    });
}

#[test]
fn it_runs_a_timer_that_is_due_within_its_grace_and_hands_back_a_later_one() {
    on_all(&ALL_QUEUES, 1, |builder| {
        let (pool, ran) = (builder.build().unwrap(), Tally::new());
        let near = pool.schedule(MOMENT, || 42).unwrap();
        let far = pool.schedule(HOUR * 2, ran.task()).unwrap();
        let mut report = pool.drain_blocking(HOUR);
        assert_is!((near.join(), far.join()), (Ok(42), Err(TaskError::Stopped)));
        assert!(report.terminated && !report.is_complete());
        assert_eq!((report.unstarted.len(), ran.get()), (1, 0));
        report.unstarted.remove(0).run();
        assert_eq!(ran.get(), 1);
    });
}

#[test]
fn it_gives_up_a_retry_that_is_due_after_its_grace_whether_it_rests_or_runs() {
    on_all(&STORING_QUEUES, 1, |builder| {
        let (pool, gate) = (builder.build().unwrap(), Gate::new());
        let wait = gate.task();
        let resting = pool
            .task()
            .key("k")
            .submit_retrying([HOUR * 2], || Err::<(), _>("down"));
        let behind = pool.task().key("k").submit(|| 42).unwrap();
        let running = pool.task().submit_retrying([HOUR * 2], move || {
            wait();
            Err::<(), ()>(())
        });
        gate.await_arrivals(1);
        let drained = pool.drain(HOUR);
        gate.open();
        let report = block_on(drained);
        assert_is!(resting.unwrap().join(), Ok(Err("down")));
        assert_is!(
            (running.unwrap().join(), behind.join()),
            (Ok(Err(())), Ok(42))
        );
        assert_eq!((report.retries_given_up, report.unstarted.len()), (2, 0));
        assert!(report.terminated && !report.is_complete());
    });
}

#[test]
fn a_report_that_is_kept_hangs_no_handle() {
    let endings = [ThreadPool::drain_blocking, ThreadPool::shutdown_gracefully];
    for end in endings {
        across(1, STORING_QUEUES, move |builder| {
            let (pool, log) = (builder.build().unwrap(), Log::new());
            start_endless(&pool);
            let requests = [1, 2].map(|n| pool.task().key("k").submit(log.task(n)).unwrap());
            let report = end(&pool, MOMENT);
            assert_is!(
                requests.map(TaskHandle::join),
                [Err(TaskError::Stopped), Err(TaskError::Stopped)]
            );
            assert_eq!((report.interrupted, report.is_complete()), (1, false));
            report.unstarted.into_iter().for_each(corepool::Job::run);
            assert_eq!(log.get(), [1, 2]);
        });
    }
}

#[test]
fn it_accounts_for_the_tasks_that_still_wait_for_room_at_the_end_of_its_grace() {
    across(1, ALL_QUEUES, |builder| {
        let (pool, ran) = (builder.build().unwrap(), Tally::new());
        start_endless(&pool);
        let tasks = [(); 5].map(|()| pool.spawn(ran.task()));
        let report = pool.drain_blocking(MOMENT);
        for task in tasks {
            assert_is!(task.join(), Err(TaskError::Stopped));
        }
        report.unstarted.into_iter().for_each(corepool::Job::run);
        assert_eq!(ran.get(), 5);
    });
}

#[test]
fn it_keeps_to_a_groups_rate_and_hands_back_what_that_holds() {
    across(2, STORING_QUEUES, |builder| {
        let (pool, ran) = (builder.build().unwrap(), Tally::new());
        pool.set_group("g", corepool::GroupLimits::new().rate(1, HOUR));
        (0..3).for_each(|_| pool.task().group("g").execute(ran.task()).unwrap());
        eventually("the first runs", || ran.get() == 1);
        let report = pool.drain_blocking(MOMENT);
        assert_eq!((ran.get(), report.unstarted.len()), (1, 2));
    });
}
