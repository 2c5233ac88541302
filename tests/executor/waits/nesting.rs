//! Tasks that wait for their own pool.

use crate::fixtures::*;

fn fibonacci(pool: Executor, n: u32) -> u32 {
    if n < 2 {
        return n;
    }
    let halves = [n - 1, n - 2].map(|n| {
        let inner = pool.clone();
        pool.submit(move || fibonacci(inner, n)).unwrap()
    });
    halves.into_iter().map(|half| half.join().unwrap()).sum()
}

#[test]
fn trap_14_a_tree_of_joins_completes_on_a_full_pool() {
    bounded(|| {
        for queue in [
            Queue::Unbounded,
            Queue::Bounded(1000),
            Queue::Priority(1000),
        ] {
            for threads in [1, 3] {
                let pool = sized(threads, threads, queue).build().unwrap();
                let executor = pool.executor();
                assert_eq!(call(&pool, || fibonacci(executor, 14)), 377);
                assert_eq!(finish(&pool).completed, 1219);
            }
        }
    });
}

#[test]
fn a_join_on_one_thread_runs_the_joiners_earlier_tasks_and_no_others() {
    bounded(|| {
        for queue in [Queue::Bounded(4), Queue::Priority(4)] {
            let (pool, log) = (sized(1, 1, queue).build().unwrap(), Log::new());
            let (executor, inner, gate) = (pool.executor(), log.clone(), Gate::new());
            let outer = start(&pool, &gate, move || {
                let [_, joined, _] = ["first", "joined", "last"]
                    .map(|name| executor.submit(inner.task(name)).unwrap());
                joined.join().unwrap();
                executor.execute(inner.task("in the freed slot")).unwrap();
                inner.push("outer");
            });
            pool.execute(log.task("another's")).unwrap();
            gate.open();
            outer.join().unwrap();
            finish(&pool);
            let order = "first, joined, outer, another's, last, in the freed slot";
            assert_eq!(log.get().join(", "), order);
        }
    });
}

#[test]
fn a_task_run_in_a_wait_has_its_own_interrupt_flag() {
    bounded(|| {
        let (pool, gate, log) = (single(), Gate::new(), Log::new());
        let (executor, note) = (pool.executor(), log.probe(is_interrupted));
        let outer = start(&pool, &gate, move || {
            note();
            executor.scope(|scope| scope.execute(note.clone())).unwrap();
            note();
        });
        assert!(outer.cancel());
        gate.open();
        eventually("both end", || log.get().len() == 3);
        assert_eq!(log.get(), [true, false, true]);
    });
}

#[test]
fn a_task_run_in_a_join_has_its_own_hooks_panic_and_counts() {
    bounded(|| {
        let log = Log::new();
        let seen = log.clone();
        let builder = ThreadPool::single().after_task(move |task, panic| {
            seen.push((task.label().map(str::to_owned), panic.is_some()))
        });
        let pool = builder.build().unwrap();
        let executor = pool.executor();
        let inner = call(&pool, move || {
            executor
                .task()
                .label("inner")
                .submit(|| quiet_panic("inner"))
                .unwrap()
                .join()
        });
        assert_is!(inner, Err(TaskError::Panicked(_)));
        assert_eq!(log.get(), [(Some("inner".into()), true), (None, false)]);
        let stats = pool.stats();
        assert_eq!(
            (stats.completed, stats.panicked, stats.active, stats.queued),
            (2, 1, 0, 0)
        );
    });
}

#[test]
fn a_timed_wait_and_an_await_leave_the_task_while_another_worker_goes_on() {
    bounded(|| {
        let pool = ThreadPool::fixed(2).build().unwrap();
        let other = occupy(&pool, 1);
        let executor = pool.executor();
        let handle = call(&pool, move || {
            let handle = pending(executor.submit(|| 42).unwrap());
            assert!(!handle.wait_timeout(MOMENT));
            handle
        });
        assert_is!(handle.join(), Ok(42));
        other.open();
    });
}

#[test]
fn with_run_on_join_off_a_join_waits_while_another_worker_goes_on() {
    bounded(|| {
        let builder = ThreadPool::fixed(2).name("w").run_on_join(false);
        let pool = builder.build().unwrap();
        let other = occupy(&pool, 1);
        let executor = pool.executor();
        let outer = pool.submit(move || call(&executor, thread_name)).unwrap();
        await_stats(&pool, |stats| stats.queued == 1);
        stays("the join waits", || !outer.is_finished());
        other.open();
        assert_eq!(outer.join().unwrap(), "w-1");
    });
}

#[test]
fn with_run_on_join_off_a_join_on_the_only_worker_would_deadlock() {
    bounded(|| {
        let pool = ThreadPool::single().run_on_join(false).build().unwrap();
        let (executor, ran) = (pool.executor(), Tally::new());
        let inner = ran.task();
        let joined = call(&pool, move || executor.submit(inner).unwrap().join());
        assert_is!(joined, Err(TaskError::WouldDeadlock));
        finish(&pool);
        assert_eq!(ran.get(), 1);
    });
}

#[test]
fn a_task_reads_a_stream_of_its_own_pool_or_hears_that_it_cannot() {
    bounded(|| {
        let read = |threads| {
            let pool = ThreadPool::fixed(threads).build().unwrap();
            let executor = pool.executor();
            let stream = move || executor.stream(1, |out| (0..9).try_for_each(|n| out.send(n)));
            call(&pool, move || stream().sum::<Result<u32, _>>())
        };
        assert_is!(read(2), Ok(36));
        assert_is!(
            read(1),
            Err(corepool::BatchError::Run(RunError::Task(
                TaskError::WouldDeadlock
            )))
        );
    });
}

#[test]
fn only_the_pools_own_workers_run_a_task_in_a_join() {
    bounded(|| {
        let other = single();
        let (pool, gate) = busy(ThreadPool::single().name("w"));
        let handle = pool.submit(thread_name).unwrap();
        let joiner = other.submit(|| handle.join().unwrap()).unwrap();
        stays("the join waits", || !joiner.is_finished());
        gate.open();
        assert_eq!(joiner.join().unwrap(), "w-1");
    });
}

#[test]
fn a_join_still_runs_its_task_after_a_shutdown() {
    bounded(|| {
        let pool = Arc::new(single());
        let own = Arc::clone(&pool);
        let inner = call(&pool, move || {
            let handle = own.submit(|| 42).unwrap();
            own.shutdown();
            handle.join()
        });
        assert_is!(inner, Ok(42));
    });
}

#[test]
fn the_only_worker_may_not_wait_for_room() {
    bounded(|| {
        for queue in LIMITED_QUEUES {
            let pool = sized(1, 1, queue).when_full(Policy::Block).build().unwrap();
            let own = pool.executor();
            let reasons = call(&pool, move || {
                (0..queue.capacity()).for_each(|_| own.execute(|| ()).unwrap());
                assert_is!(
                    block_on(own.run(|| ())),
                    Err(RunError::Rejected(RejectReason::WouldDeadlock))
                );
                [
                    own.execute(|| ()).unwrap_err().reason(),
                    own.reserve_blocking().unwrap_err(),
                    block_on(own.reserve()).unwrap_err(),
                ]
            });
            assert_eq!(reasons, [RejectReason::WouldDeadlock; 3]);
            assert_eq!(pool.stats().rejected_by.would_deadlock, 4);
        }
    });
}

#[test]
fn a_worker_gets_a_new_thread_rather_than_the_would_deadlock_error() {
    bounded(|| {
        let pool = sized(1, 2, Queue::Handoff)
            .when_full(Policy::Block)
            .build()
            .unwrap();
        let own = pool.executor();
        assert_eq!(call(&pool, move || call(&own, || 42)), 42);
    });
}

#[test]
fn only_the_last_worker_to_wait_for_room_is_refused() {
    bounded(|| {
        for queue in LIMITED_QUEUES {
            let pool = sized(3, 3, queue).when_full(Policy::Block).build().unwrap();
            let gates = [(); 3].map(|()| Gate::new());
            let handles = gates.each_ref().map(|gate| {
                let own = pool.executor();
                start(&pool, gate, move || {
                    own.execute(|| ()).map_err(|rejected| rejected.reason())
                })
            });
            (0..queue.capacity()).for_each(|_| pool.execute(|| ()).unwrap());
            for (waiting, gate) in gates.iter().enumerate() {
                await_stats(&pool, |stats| stats.waiting == waiting);
                gate.open();
            }
            let results = handles.map(|handle| handle.join().unwrap());
            assert_eq!(results, [Ok(()), Ok(()), Err(RejectReason::WouldDeadlock)]);
        }
    });
}

#[test]
fn a_worker_that_waits_twice_over_counts_once() {
    bounded(|| {
        let (pool, other) = busy(sized(1, 2, Queue::Handoff));
        let own = pool.executor();
        let outer = pool
            .submit(move || block_on(futures::future::join(own.run(|| 1), own.run(|| 2))))
            .unwrap();
        await_stats(&pool, |stats| stats.waiting == 2);
        other.open();
        assert_is!(outer.join(), Ok((Ok(1), Ok(2))));
    });
}

#[test]
fn a_waiting_worker_is_refused_when_the_only_other_one_retires() {
    bounded(|| {
        for queue in LIMITED_QUEUES {
            let (pool, other) = busy(sized(1, 2, queue).growth(Growth::ThreadsFirst));
            let (gate, own) = (Gate::new(), pool.executor());
            let waiter = start(&pool, &gate, move || own.reserve_blocking().map(drop));
            (0..queue.capacity()).for_each(|_| pool.execute(|| ()).unwrap());
            gate.open();
            await_stats(&pool, |stats| stats.waiting == 1);
            pool.resize(1, 1).unwrap();
            other.open();
            assert_is!(waiter.join(), Ok(Err(RejectReason::WouldDeadlock)));
        }
    });
}
