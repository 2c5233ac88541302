//! Thread creation that fails, and recovers.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::fixtures::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Error,
    Panic,
    DropsTheBody,
    RunsTheBodyItself,
}

const FAULTS: [Fault; 4] = [
    Fault::Error,
    Fault::Panic,
    Fault::DropsTheBody,
    Fault::RunsTheBodyItself,
];

/// A pool whose factory has the fault while the flag is set.
fn faulty(builder: Builder, fault: Fault) -> (ThreadPool, Arc<AtomicBool>) {
    let failing = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&failing);
    let builder = builder.thread_factory(move |thread, body| {
        if !flag.load(SeqCst) {
            return thread.spawn(body);
        }
        match fault {
            Fault::Error => return Err(io::Error::other("no threads today")),
            Fault::Panic => quiet_panic("factory"),
            Fault::DropsTheBody => drop(body),
            Fault::RunsTheBodyItself => body(),
        }
        thread.spawn(|| ())
    });
    (builder.build().unwrap(), failing)
}

#[test]
fn rule_26_trap_08_with_no_worker_the_task_comes_back_under_every_policy() {
    bounded(|| {
        for (fault, queue) in FAULTS
            .into_iter()
            .flat_map(|fault| ALL_QUEUES.map(|queue| (fault, queue)))
        {
            for (policy, core) in POLICIES.into_iter().zip([0, 1].into_iter().cycle()) {
                let (pool, failing) = faulty(sized(core, 2, queue).when_full(policy), fault);
                failing.store(true, SeqCst);
                let rejected = pool.submit(|| 42).unwrap_err();
                assert_eq!(rejected.reason(), RejectReason::NoThread);
                let stats = pool.stats();
                assert_eq!((stats.threads, stats.largest, stats.tasks), (0, 0, 0));
                assert_eq!((stats.failed_starts, stats.rejected_by.no_thread), (1, 1));
                assert_eq!(stats.panicked, u64::from(fault == Fault::Panic));
                failing.store(false, SeqCst);
                assert_eq!(call(&pool, rejected.into_task()), 42);
            }
        }
    });
}

#[test]
fn rule_26_with_a_worker_the_task_is_queued_while_there_is_room() {
    bounded(|| {
        for fault in FAULTS {
            for queue in LIMITED_QUEUES {
                for growth in GROWTHS {
                    let (pool, failing) = faulty(sized(2, 3, queue).growth(growth), fault);
                    let gate = occupy(&pool, 1);
                    failing.store(true, SeqCst);
                    (0..queue.capacity()).for_each(|_| pool.execute(gate.task()).unwrap());
                    assert_eq!(
                        pool.execute(|| ()).unwrap_err().reason(),
                        RejectReason::NoThread
                    );
                    assert_eq!(
                        (pool.stats().threads, pool.stats().queued),
                        (1, queue.capacity())
                    );
                    failing.store(false, SeqCst);
                    (0..2).for_each(|_| pool.execute(gate.task()).unwrap());
                    gate.await_arrivals(3);
                    gate.open();
                    assert_eq!(finish(&pool).completed, 3 + queue.capacity() as u64);
                }
            }
        }
    });
}

#[test]
fn rule_57_jdk_flaky_thread_factory_failed_starts_do_not_hold_up_termination() {
    bounded(|| {
        for fault in FAULTS {
            let (pool, failing) = faulty(ThreadPool::fixed(2), fault);
            failing.store(true, SeqCst);
            assert!(pool.execute(|| ()).is_err());
            pool.shutdown();
            assert_eq!(pool.state(), State::Terminated);
        }
    });
}

#[test]
fn nobody_waits_for_room_in_a_pool_that_can_get_no_thread() {
    bounded(|| {
        let (pool, failing) = faulty(ThreadPool::single(), Fault::Error);
        failing.store(true, SeqCst);
        assert_eq!(pool.reserve_blocking().unwrap_err(), RejectReason::NoThread);
        assert_eq!(
            block_on(pool.reserve()).unwrap_err(),
            RejectReason::NoThread
        );
        assert_is!(
            block_on(pool.run(|| ())),
            Err(RunError::Rejected(RejectReason::NoThread))
        );
        assert_eq!((pool.stats().permits, pool.stats().waiting), (0, 0));
    });
}

#[test]
fn a_prestart_gives_the_factorys_error_and_keeps_the_threads_it_has() {
    bounded(|| {
        let (pool, failing) = faulty(ThreadPool::fixed(3), Fault::Error);
        pool.prestart_core_thread().unwrap();
        failing.store(true, SeqCst);
        assert_eq!(
            pool.prestart_core_threads().unwrap_err().to_string(),
            "no threads today"
        );
        failing.store(false, SeqCst);
        assert_eq!(pool.prestart_core_threads().unwrap(), 2);
    });
}

#[test]
fn a_resize_holds_and_the_backlog_drains_though_no_thread_starts() {
    bounded(|| {
        let (pool, failing) = faulty(sized(1, 1, Queue::Bounded(1)), Fault::Error);
        let gate = occupy(&pool, 1);
        let runs = [(); 2].map(|()| pending(pool.run(|| 42)));
        failing.store(true, SeqCst);
        pool.resize(4, 4).unwrap();
        assert_eq!((pool.settings().core_threads, pool.stats().threads), (4, 1));
        gate.open();
        assert_is!(runs.map(block_on), [Ok(42), Ok(42)]);
    });
}

#[test]
fn a_thread_that_drops_its_body_late_leaves_no_handle_waiting() {
    bounded(|| {
        let late = Gate::new();
        let wait = late.task();
        let builder = ThreadPool::single().thread_factory(move |thread, body| {
            let wait = wait.clone();
            thread.spawn(move || {
                wait();
                drop(body);
            })
        });
        let pool = builder.build().unwrap();
        let handles = [(); 2].map(|()| pool.submit(|| ()).unwrap());
        late.open();
        assert_is!(
            handles.map(TaskHandle::join),
            [Err(TaskError::Stopped), Err(TaskError::Stopped)]
        );
        let stats = pool.stats();
        assert_eq!(
            (stats.threads, stats.failed_starts, stats.dropped),
            (0, 1, 2)
        );
        pool.set_thread_factory(|thread, body| thread.spawn(body));
        assert_eq!(call(&pool, || 42), 42);
        finish(&pool);
    });
}

#[test]
fn a_task_is_not_queued_on_the_hope_of_a_thread_that_is_then_refused() {
    bounded(|| {
        let slow = Gate::new();
        let wait = slow.task();
        let builder = ThreadPool::single().thread_factory(move |_, _| {
            wait();
            Err(io::Error::other("no threads today"))
        });
        let pool = builder.build().unwrap();
        thread::scope(|scope| {
            let submitters =
                [(); 3].map(|()| scope.spawn(|| pool.execute(|| ()).unwrap_err().reason()));
            slow.await_arrivals(1);
            stays("nothing is queued", || pool.stats().tasks == 0);
            slow.open();
            assert_eq!(
                submitters.map(|s| s.join().unwrap()),
                [RejectReason::NoThread; 3]
            );
        });
    });
}

#[test]
fn a_shutdown_during_a_start_returns_the_task_and_still_joins_the_thread() {
    bounded(|| {
        let (slow, stopped) = (Gate::new(), Tally::new());
        let wait = slow.task();
        let builder = ThreadPool::single().on_thread_stop(stopped.task());
        let pool = builder
            .thread_factory(move |thread, body| {
                wait();
                thread.spawn(body)
            })
            .build()
            .unwrap();
        let executor = pool.executor();
        let submitter = thread::spawn(move || executor.execute(|| ()).unwrap_err().reason());
        slow.await_arrivals(1);
        pool.shutdown();
        assert!(!pool.await_termination(MOMENT));
        slow.open();
        assert_eq!(submitter.join().unwrap(), RejectReason::ShutDown);
        assert_eq!((finish(&pool).completed, stopped.get()), (0, 1));
    });
}

#[test]
fn every_accepted_task_runs_while_starts_fail_on_and_off() {
    bounded(|| {
        for queue in ALL_QUEUES {
            let builder = sized(0, 3, queue)
                .keep_alive(Duration::ZERO)
                .growth(Growth::ThreadsFirst);
            let (pool, failing) = faulty(builder.when_full(Policy::Block), Fault::Error);
            thread::scope(|scope| {
                for _ in 0..3 {
                    scope.spawn(|| {
                        for n in 0..150 {
                            failing.fetch_not(SeqCst);
                            match pool.submit(move || n) {
                                Ok(handle) => assert_eq!(handle.join().unwrap(), n),
                                Err(rejected) => {
                                    assert_eq!(rejected.reason(), RejectReason::NoThread)
                                }
                            }
                        }
                    });
                }
            });
            let stats = finish(&pool);
            assert_eq!(stats.completed + stats.rejected, 450);
        }
    });
}

#[test]
fn a_refused_thread_is_an_error_and_not_a_full_pool_under_every_policy() {
    bounded(|| {
        for policy in POLICIES {
            let (pool, failing) = faulty(
                sized(1, 2, Queue::Bounded(1)).when_full(policy),
                Fault::Error,
            );
            let _gate = occupy(&pool, 1);
            pool.execute(|| ()).unwrap();
            failing.store(true, SeqCst);
            assert_eq!(
                pool.execute(|| ()).unwrap_err().reason(),
                RejectReason::NoThread
            );
        }
    });
}
