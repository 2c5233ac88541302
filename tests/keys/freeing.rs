//! Nothing strands a key.

use std::io;

use crate::fixtures::*;

/// A task of the key `k`, with a group and without, since they wait in different places.
const OPTIONS: [fn(&Executor) -> TaskBuilder<'_>; 2] = [
    |pool| pool.task().key("k"),
    |pool| pool.task().key("k").group("g"),
];

/// Queues three tasks of one key on a busy pool, and has `end` end each of them in turn: the one
/// that has the key, one in the middle and the last. The other two must run.
fn the_others_run(limit: Duration, end: fn(TaskHandle<()>)) {
    for (task, ended) in OPTIONS.into_iter().flat_map(|o| [(o, 0), (o, 1), (o, 2)]) {
        across(1, STORING_QUEUES, move |builder| {
            let ((pool, gate), log) = (busy(builder), Log::new());
            let submit = |n| {
                let task = task(&pool).max_queue_wait(if n == ended { limit } else { HOUR });
                task.submit(log.task(n)).unwrap()
            };
            end(Vec::from([0, 1, 2].map(submit)).remove(ended));
            await_stats(&pool, |stats| stats.queued == 2);
            gate.open();
            assert_is_free(&pool, "k");
            assert_eq!(log.get(), Vec::from_iter((0..3).filter(|&n| n != ended)));
            finish(&pool);
            assert_eq!(pool.groups(), []);
        });
    }
}

#[test]
fn not_a_cancel() {
    the_others_run(HOUR, |handle| {
        assert!(handle.cancel());
        assert_is!(handle.join(), Err(TaskError::Cancelled));
    });
}

#[test]
fn not_an_expiry() {
    the_others_run(MOMENT, |handle| {
        assert_is!(handle.join(), Err(TaskError::Expired));
    });
}

#[test]
fn not_the_pools_longest_wait() {
    for task in OPTIONS {
        across(2, STORING_QUEUES, move |builder| {
            let pool = builder.build().unwrap();
            let (_, gate) = hold(task(&pool));
            let set = |limit| pool.reconfigure(|now| now.max_queue_wait = limit).unwrap();
            let before = task(&pool).submit(|| ()).unwrap();
            set(Some(MOMENT));
            let after = task(&pool).submit(|| ()).unwrap();
            assert_is!(after.join(), Err(TaskError::Expired));
            set(None);
            gate.open();
            assert_is_free(&pool, "k");
            assert!(before.is_finished());
        });
    }
}

#[test]
fn not_a_panic_in_the_task_its_hook_or_its_result() {
    for task in OPTIONS {
        across(2, STORING_QUEUES, move |builder| {
            let builder = builder.before_task(|task| {
                if task.label().is_some() {
                    quiet_panic("in a hook");
                }
            });
            let pool = builder.build().unwrap();
            let (_, gate) = hold(task(&pool));
            task(&pool).execute(|| quiet_panic("in a task")).unwrap();
            task(&pool).label("bad").execute(|| ()).unwrap();
            drop(task(&pool).submit(|| PanicOnDrop).unwrap());
            gate.open();
            assert_is_free(&pool, "k");
            assert_eq!(finish(&pool).panicked, 3);
        });
    }
}

#[test]
fn not_a_panic_on_the_caller() {
    across(1, LIMITED_QUEUES, |builder| {
        let (pool, gate) = full(builder.when_full(Policy::CallerRuns));
        let handle = pool.task().key("k").submit(|| quiet_panic("on the caller"));
        assert_is!(handle.unwrap().join(), Err::<(), _>(TaskError::Panicked(_)));
        gate.open();
        assert_is_free(&pool, "k");
    });
}

#[test]
fn not_an_eviction() {
    for task in OPTIONS {
        across(1, [Queue::Bounded(4)], move |builder| {
            let (pool, gate) = busy(builder.when_full(Policy::DiscardOldest));
            let log = Log::new();
            for n in 0..10 {
                task(&pool).execute(log.task(n)).unwrap();
            }
            let kept = pool.stats().queued;
            assert_eq!(kept, if pool.groups().is_empty() { 4 } else { 2 });
            gate.open();
            assert_is_free(&pool, "k");
            assert_eq!(log.get(), Vec::from_iter(10 - kept..10));
        });
    }
}

#[test]
fn not_a_refusal_or_a_discard() {
    for policy in [Policy::Abort, Policy::Discard] {
        across(1, LIMITED_QUEUES, move |builder| {
            let (pool, gate) = full(builder.when_full(policy));
            _ = pool.task().key("k").group("g").execute(|| ());
            assert_eq!((pool.stats().rejected, pool.groups()), (1, vec![]));
            gate.open();
            assert_is_free(&pool, "k");
        });
    }
}

#[test]
fn not_a_waiter_that_leaves_the_line() {
    across(1, LIMITED_QUEUES, |builder| {
        let (pool, gate) = full(builder);
        let [first, second] = [1, 2].map(|n| pending(pool.task().key("k").run(move || n)));
        drop(first);
        gate.open();
        assert_eq!(block_on(second).unwrap(), 2);
    });
}

#[test]
fn not_a_refused_thread() {
    for task in OPTIONS {
        across(2, ALL_QUEUES, move |builder| {
            let builder = builder.thread_factory(|_, _| Err(io::Error::other("no")));
            let pool = builder.build().unwrap();
            let refused = task(&pool).execute(|| ()).unwrap_err();
            assert_eq!(refused.reason(), RejectReason::NoThread);
            assert_eq!(pool.groups(), []);
            pool.set_thread_factory(|thread, body| thread.spawn(body));
            assert_is_free(&pool, "k");
        });
    }
}

#[test]
fn not_a_resize_that_retires_the_holders_worker() {
    for task in OPTIONS {
        across(3, STORING_QUEUES, move |builder| {
            let pool = builder.build().unwrap();
            let (_, gate) = hold(task(&pool));
            let other = occupy(&pool, 1);
            let next = task(&pool).submit(|| ()).unwrap();
            pool.resize(0, 1).unwrap();
            gate.open();
            await_stats(&pool, |stats| stats.threads == 1);
            other.open();
            next.join().unwrap();
        });
    }
}

#[test]
fn not_a_shutdown_a_drain_or_a_pause() {
    let endings: [fn(&ThreadPool, &Gate); 3] = [
        |pool, gate| {
            pool.shutdown();
            gate.open();
        },
        |pool, gate| {
            let drained = pending(Box::pin(pool.drain(HOUR)));
            gate.open();
            assert!(block_on(drained).terminated);
        },
        |pool, gate| {
            pool.pause();
            gate.open();
            assert!(pool.wait_idle(PATIENCE));
            assert_eq!(pool.stats().queued, 5);
            pool.resume();
            assert!(pool.wait_idle(PATIENCE));
        },
    ];
    for (task, end) in OPTIONS.into_iter().flat_map(|o| endings.map(|e| (o, e))) {
        across(3, STORING_QUEUES, move |builder| {
            let (pool, log) = (builder.build().unwrap(), Log::new());
            let (_, gate) = hold(task(&pool));
            (0..5).for_each(|n| task(&pool).execute(log.task(n)).unwrap());
            end(&pool, &gate);
            finish(&pool);
            assert_eq!(log.get(), [0, 1, 2, 3, 4]);
        });
    }
}

/// Ends a task of the key `k` on a worker that goes straight on to a long one, past the main lock.
fn after_a_return_in_the_front(test: fn(&ThreadPool, Gate)) {
    across(1, queues_of(4), move |builder| {
        let (pool, gate) = (builder.build().unwrap(), Gate::new());
        pool.pause();
        let keyed = pool.task().key("k").submit(|| ()).unwrap();
        pool.execute(gate.task()).unwrap();
        pool.resume();
        gate.await_arrivals(1);
        keyed.join().unwrap();
        test(&pool, gate);
    });
}

#[test]
fn a_task_counts_as_ended_though_its_worker_stays_busy() {
    after_a_return_in_the_front(|pool, _gate| {
        let stats = pool.stats();
        assert_eq!((stats.active, stats.queued, stats.completed), (1, 0, 1));
    });
}

#[test]
fn its_room_is_free_though_its_worker_stays_busy() {
    after_a_return_in_the_front(|pool, _gate| assert_eq!(fill(|| pool.task()), 4));
}

#[test]
fn its_key_is_free_though_its_worker_stays_busy() {
    after_a_return_in_the_front(|pool, gate| {
        let log = Log::new();
        pool.task().key("k").execute(log.task(0)).unwrap();
        pool.execute(log.task(1)).unwrap();
        gate.open();
        finish(pool);
        assert_eq!(log.get(), [0, 1]);
    });
}

#[test]
fn a_handler_finds_a_key_free_that_came_back_after_the_refusal() {
    across(1, queues_of(4), |builder| {
        let (pool, log) = (builder.build().unwrap(), Log::new());
        let (holder, long) = (Arc::new(Gate::new()), Arc::new(Gate::new()));
        pool.pause();
        pool.task().key("k").execute(holder.task()).unwrap();
        pool.execute(long.task()).unwrap();
        pool.shutdown();
        holder.await_arrivals(1);
        let gates = (Arc::clone(&holder), Arc::clone(&long));
        pool.set_rejection_handler(move |task| {
            gates.0.open();
            gates.1.await_arrivals(1);
            task.run();
        });
        let refused = pool.task().key("k").execute(log.task("refused"));
        long.open();
        assert!(refused.is_ok());
        assert_eq!(log.get(), ["refused"]);
    });
}
