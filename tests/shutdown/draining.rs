//! `drain` and `drain_blocking`.

use std::ops::ControlFlow::Continue;

use corepool::{KeepTimers, ShutdownReport};

use crate::fixtures::*;

#[track_caller]
fn assert_clean(report: ShutdownReport) {
    let left = report.unstarted.len() + report.interrupted + report.stuck;
    assert!(report.terminated && left == 0, "{report:?}");
}

#[test]
fn an_idle_pool_ends_at_once_and_can_be_drained_again() {
    on_every_pool(2, |builder| {
        let pool = builder.build().unwrap();
        call(&pool, || ());
        assert_clean(pool.drain_blocking(Duration::MAX));
        assert_eq!(pool.state(), State::Terminated);
        assert_clean(block_on(pool.drain(Duration::ZERO)));
    });
}

#[test]
fn outsiders_are_refused_before_the_future_is_polled() {
    on_every_pool(1, |builder| {
        let ((pool, gate), other) = (busy(builder), single());
        let drain = pool.drain(HOUR);
        assert_eq!(pool.state(), State::Shutdown);
        let executor = pool.executor();
        let refusals = [
            pool.execute(|| ()).unwrap_err().reason(),
            pool.schedule(MOMENT, || ()).unwrap_err().reason(),
            pool.try_reserve().unwrap_err(),
            call(&other, move || {
                executor.execute(|| ()).unwrap_err().reason()
            }),
        ];
        assert_eq!(refusals, [RejectReason::ShutDown; 4]);
        gate.open();
        assert_clean(block_on(drain));
    });
}

#[test]
fn a_queued_tasks_subtasks_all_run() {
    on_roomy_pools(2, |builder| {
        let ((pool, gate), ran) = (busy(builder), Tally::new());
        let (executor, child) = (pool.executor(), ran.task());
        let parent = move || (0..64).for_each(|_| executor.execute(child.clone()).unwrap());
        pool.execute(parent).unwrap();
        let drain = pool.drain(HOUR);
        gate.open();
        assert_clean(block_on(drain));
        assert_eq!(ran.get(), 64);
    });
}

#[test]
fn its_own_tasks_may_run_batches_and_scopes() {
    on_every_pool(2, |builder| {
        let (pool, gate) = (builder.build().unwrap(), Gate::new());
        let executor = pool.executor();
        let parent = start(&pool, &gate, move || {
            let mut set = executor.task_set();
            set.spawn(|| 1);
            [
                set.next().unwrap(),
                executor.map(0..64, |_| 1).sum(),
                Ok(executor
                    .invoke_all([|| 1; 8])
                    .unwrap()
                    .into_iter()
                    .flatten()
                    .sum()),
                executor.scope(|scope| scope.spawn(|| 1).join()).unwrap(),
            ]
        });
        let drain = pool.drain(HOUR);
        gate.open();
        assert_eq!(parent.join().unwrap().map(Result::unwrap), [1, 64, 8, 1]);
        assert_clean(block_on(drain));
    });
}

#[test]
fn a_child_gets_a_worker_of_its_own_and_a_tasks_permit_holds() {
    on_every_pool(2, |builder| {
        let (pool, gate) = (builder.build().unwrap(), Gate::new());
        let (executor, wait) = (pool.executor(), gate.task());
        let parent = pool.submit(move || {
            let (permit, (answer, answered)) = (executor.try_reserve(), mpsc::channel());
            wait();
            permit
                .unwrap()
                .execute(move || answer.send(7).unwrap())
                .unwrap();
            answered.recv_timeout(PATIENCE)
        });
        gate.await_arrivals(1);
        let drain = pool.drain(HOUR);
        gate.open();
        assert_eq!(parent.unwrap().join().unwrap(), Ok(7));
        assert_clean(block_on(drain));
    });
}

#[test]
fn retries_go_on() {
    on_every_pool(1, |builder| {
        let (pool, gate) = (builder.build().unwrap(), Gate::new());
        let (wait, mut results) = (gate.task(), [Err(1), Err(2), Ok(3)].into_iter());
        let attempt = move || {
            wait();
            results.next().unwrap()
        };
        let handle = pool.task().submit_retrying([MOMENT; 2], attempt).unwrap();
        let drain = pool.drain(HOUR);
        gate.open();
        assert_clean(block_on(drain));
        assert_eq!(handle.join().unwrap(), Ok(3));
    });
}

#[test]
fn series_end_and_timers_that_are_due_after_the_grace_are_handed_back() {
    on_every_pool(1, |builder| {
        let (pool, gate) = (
            builder.keep_timers(KeepTimers::All).build().unwrap(),
            Gate::new(),
        );
        let wait = gate.task();
        let running = pool.schedule_with(Duration::ZERO, move || {
            wait();
            Continue::<(), _>(MOMENT)
        });
        gate.await_arrivals(1);
        let resting = pool.schedule_with(HOUR, || Continue(HOUR));
        let distant = pool.schedule(HOUR * 2, || ());
        let due = pool.schedule(Duration::ZERO, || 7).unwrap();
        await_stats(&pool, |stats| stats.queued + stats.waiting == 1);
        let drain = pool.drain(HOUR);
        gate.open();
        let report = block_on(drain);
        assert!(report.terminated && !report.is_complete());
        assert_eq!((report.unstarted.len(), report.interrupted), (1, 0));
        assert_is!(distant.unwrap().join(), Err(TaskError::Stopped));
        for ended in [running.unwrap(), resting.unwrap()] {
            assert_is!(ended.join(), Err(TaskError::Cancelled));
        }
        assert_eq!((due.join().unwrap(), gate.arrived()), (7, 1));
    });
}

#[test]
fn a_timer_that_a_task_sets_does_not_hold_it_up() {
    bounded(|| {
        let (pool, gate) = (single(), Gate::new());
        let executor = pool.executor();
        let parent = start(&pool, &gate, move || executor.schedule(HOUR, || ()).ok());
        let drain = pool.drain(HOUR);
        gate.open();
        assert_clean(block_on(drain));
        let timer = parent.join().unwrap().map(TaskHandle::join);
        assert_is!(timer, None | Some(Err(TaskError::Cancelled)));
    });
}

#[test]
fn outsiders_permits_and_waits_are_void() {
    on_limited_pools(Policy::Block, 2, |builder| {
        let pool = builder.build().unwrap();
        let gate = occupy(&pool, 1);
        let permits: Vec<_> = std::iter::from_fn(|| pool.try_reserve().ok()).collect();
        let (reserve, run) = (pending(pool.reserve()), pending(pool.run(|| ())));
        let executor = pool.executor();
        let blocked = thread::spawn(move || executor.execute(|| ()).unwrap_err().reason());
        await_stats(&pool, |stats| stats.waiting == 3);
        let drain = pool.drain(HOUR);
        assert_is!(block_on(reserve), Err(RejectReason::ShutDown));
        assert_is!(
            block_on(run),
            Err(RunError::Rejected(RejectReason::ShutDown))
        );
        assert_eq!(blocked.join().unwrap(), RejectReason::ShutDown);
        let mut permits = permits.into_iter();
        let refused = permits.next().unwrap().execute(|| ()).unwrap_err();
        assert_eq!(refused.reason(), RejectReason::ShutDown);
        gate.open();
        assert_clean(block_on(drain));
    });
}

#[test]
fn at_the_end_of_its_grace_it_interrupts_and_hands_back() {
    on_roomy_pools(1, |builder| {
        let pool = builder.build().unwrap();
        let running = start_endless(&pool);
        let queued = [1, 2].map(|n| pool.task().label(n.to_string()).submit(move || n).unwrap());
        let start = Instant::now();
        let report = pool.drain_blocking(MOMENT);
        assert!(start.elapsed() >= MOMENT);
        assert_eq!(report.interrupted, 1);
        assert_is!(running.join(), Ok(Err(_)));
        let labels: Vec<_> = report.unstarted.iter().map(|job| job.label()).collect();
        assert_eq!(labels, [Some("1"), Some("2")]);
        report.unstarted.into_iter().for_each(|job| job.run());
        assert_eq!(queued.map(|handle| handle.join().unwrap()), [1, 2]);
    });
}

#[test]
fn a_stuck_task_is_named_and_the_drop_does_not_wait_for_it() {
    for on_drop in [corepool::OnDrop::Wait, corepool::OnDrop::Stop] {
        bounded(move || {
            let builder = ThreadPool::single().name("db").on_drop(on_drop);
            let (pool, gate) = (
                builder.on_slow_task(HOUR, |_| ()).build().unwrap(),
                Gate::new(),
            );
            pool.task().label("vacuum").execute(gate.task()).unwrap();
            gate.await_arrivals(1);
            let report = block_on(pool.drain(Duration::ZERO));
            assert_eq!(
                (report.terminated, report.interrupted, report.stuck),
                (false, 1, 1)
            );
            let [stuck] = &report.stuck_tasks[..] else {
                panic!("{report:?}");
            };
            assert_eq!(
                (stuck.label.as_deref(), &*stuck.thread),
                (Some("vacuum"), "db-1")
            );
            assert_eq!(stuck.location.unwrap().file(), file!());
            assert!(stuck.age >= Duration::from_millis(250), "{stuck:?}");
            let executor = pool.executor();
            drop(pool);
            gate.open();
            eventually("it ends", || executor.state() == State::Terminated);
        });
    }
}

#[test]
fn it_goes_on_if_its_future_is_dropped() {
    bounded(|| {
        let pool = single();
        start_endless(&pool);
        let queued = pool.submit(|| ()).unwrap();
        drop(pool.drain(MOMENT));
        assert_is!(queued.join(), Err(TaskError::Stopped));
        assert!(pool.await_termination(PATIENCE));
    });
}

#[test]
fn its_future_outlives_the_pool() {
    bounded(|| {
        let (pool, gate) = (single(), Gate::new());
        let executor = pool.executor();
        let parent = start(&pool, &gate, move || call(&executor, || 7));
        let drain = pool.drain(HOUR);
        pool.detach();
        gate.open();
        assert_clean(block_on(drain));
        assert_eq!(parent.join().unwrap(), 7);
    });
}

#[test]
fn a_drop_that_is_already_waiting_gives_up_with_the_drain() {
    bounded(|| {
        let (pool, _gate) = busy(ThreadPool::single());
        let drain = pool.drain(MOMENT);
        drop(pool);
        assert_eq!(block_on(drain).stuck, 1);
    });
}

#[test]
fn a_task_can_begin_it_and_does_not_wait() {
    bounded(|| {
        let pool = Arc::new(single());
        let own = pool.clone();
        assert!(!call(&pool, move || own.drain_blocking(HOUR).terminated));
        assert!(pool.await_termination(PATIENCE));
    });
}
