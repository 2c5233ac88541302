//! `on_drop`.

use corepool::OnDrop;

use crate::fixtures::*;

#[test]
fn wait_runs_the_backlog_before_it_returns() {
    on_roomy_pools(1, |builder| {
        let ((pool, gate), ran) = (busy(builder.on_drop(OnDrop::Wait)), Tally::new());
        pool.execute(ran.task()).unwrap();
        let (executor, owner) = (pool.executor(), thread::spawn(holding(pool)));
        eventually("it is shut down", || executor.state() == State::Shutdown);
        stays("the drop waits", || !owner.is_finished());
        gate.open();
        owner.join().unwrap();
        assert_eq!((ran.get(), executor.state()), (1, State::Terminated));
    });
}

#[test]
fn detach_returns_at_once_and_the_backlog_still_runs() {
    on_roomy_pools(1, |builder| {
        let (pool, gate) = busy(builder.on_drop(OnDrop::Detach));
        let (executor, queued) = (pool.executor(), pool.submit(is_interrupted).unwrap());
        let timer = pool.schedule(HOUR, || ()).unwrap();
        drop(pool);
        assert!(executor.execute(|| ()).is_err());
        assert_is!(timer.join(), Err(TaskError::Cancelled));
        gate.open();
        assert_is!(queued.join(), Ok(false));
        eventually("it ends", || executor.state() == State::Terminated);
    });
}

#[test]
fn with_stop_an_owner_that_panics_neither_runs_the_backlog_nor_hangs() {
    on_roomy_pools(1, |builder| {
        let (pool, ran) = (builder.on_drop(OnDrop::Stop).build().unwrap(), Tally::new());
        let (executor, running) = (pool.executor(), start_endless(&pool));
        pool.execute(ran.task()).unwrap();
        pool.execute(holding(PanicOnDrop)).unwrap();
        let queued = pool.submit(ran.task()).unwrap();
        let owner = thread::spawn(move || {
            let _pool = pool;
            quiet_panic("the owner fails");
        });
        assert!(owner.join().is_err());
        assert_eq!((ran.get(), executor.state()), (0, State::Terminated));
        assert_is!(running.join(), Ok(Err(_)));
        assert_is!(queued.join(), Err(TaskError::Stopped));
        assert_eq!(executor.stats().dropped_by.stopped, 3);
    });
}

#[test]
fn stop_does_not_run_a_paused_pools_backlog() {
    on_roomy_pools(2, |builder| {
        let pool = builder.on_drop(OnDrop::Stop).build().unwrap();
        pool.prestart_core_threads().unwrap();
        pool.pause();
        let queued = pool.submit(|| ()).unwrap();
        drop(pool);
        assert_is!(queued.join(), Err(TaskError::Stopped));
    });
}

#[test]
fn a_pools_own_task_can_drop_it() {
    for on_drop in [OnDrop::Wait, OnDrop::Detach, OnDrop::Stop] {
        bounded(move || {
            let pool = ThreadPool::single().on_drop(on_drop).build().unwrap();
            let executor = pool.executor();
            let interrupted = call(&executor, move || {
                drop(pool);
                is_interrupted()
            });
            assert_eq!(interrupted, on_drop == OnDrop::Stop);
            eventually("it ends", || executor.state() == State::Terminated);
        });
    }
}

#[test]
fn an_accepted_task_can_still_use_the_pool() {
    on_all(&ALL_QUEUES, 2, |builder| {
        let pool = builder.build().unwrap();
        let same = pool.executor();
        let sum = pool.spawn(move || {
            eventually("the drop begins", || same.state() != State::Running);
            same.map(1..=10, |n| n).sum::<Result<u32, _>>()
        });
        drop(pool);
        assert_is!(sum.join(), Ok(Ok(55)));
    });
}
