//! Changing a live pool.

use crate::fixtures::*;

#[test]
fn rule_27_trap_05_a_change_is_one_step_and_all_or_nothing() {
    bounded(|| {
        let pool = sized(2, 4, Queue::Bounded(8)).build().unwrap();
        for (core, max) in [(8, 32), (0, 1), (3, 3)] {
            pool.resize(core, max).unwrap();
            assert_eq!(
                (pool.settings().core_threads, pool.settings().max_threads),
                (core, max)
            );
        }
        let before = pool.settings();
        assert_eq!(pool.resize(5, 4).unwrap_err().setting(), "core_threads");
        let half_valid = pool.reconfigure(|s| {
            s.max_threads = 9;
            s.queue = Queue::Bounded(0);
        });
        assert_eq!(half_valid.unwrap_err().setting(), "queue");
        assert_eq!(pool.settings(), before);
    });
}

#[test]
fn rule_28_raising_core_starts_as_many_as_are_queued_and_raising_max_none() {
    bounded(|| {
        let (pool, gate) = busy(sized(1, 1, Queue::Bounded(10)));
        (0..3).for_each(|_| pool.execute(gate.task()).unwrap());
        for (core, threads) in [(1, 1), (3, 3), (9, 4)] {
            pool.resize(core, 9).unwrap();
            assert_eq!(pool.stats().threads, threads);
            gate.await_arrivals(threads);
        }
    });
}

#[test]
fn under_threads_first_a_raised_max_serves_the_backlog() {
    bounded(|| {
        for queue in STORING_QUEUES {
            let (pool, gate) = busy(sized(1, 1, queue).growth(Growth::ThreadsFirst));
            (0..3).for_each(|_| pool.execute(gate.task()).unwrap());
            pool.resize(1, 9).unwrap();
            gate.await_arrivals(4);
            assert_eq!(pool.stats().threads, 4);
        }
    });
}

#[test]
fn switching_to_threads_first_serves_the_backlog() {
    bounded(|| {
        let (pool, gate) = busy(sized(1, 3, Queue::Unbounded));
        (0..5).for_each(|_| pool.execute(gate.task()).unwrap());
        pool.reconfigure(|s| s.growth = Growth::ThreadsFirst)
            .unwrap();
        gate.await_arrivals(3);
        assert_eq!((pool.stats().threads, pool.stats().queued), (3, 3));
    });
}

#[test]
fn rule_29_lowering_core_retires_workers_only_after_the_keep_alive() {
    bounded(|| {
        let keep_alive = Duration::from_millis(40);
        let pool = sized(3, 3, Queue::Unbounded)
            .keep_alive(keep_alive)
            .build()
            .unwrap();
        pool.prestart_core_threads().unwrap();
        let lowered = Instant::now();
        pool.resize(1, 3).unwrap();
        await_stats(&pool, |stats| stats.threads < 3);
        assert!(lowered.elapsed() >= keep_alive);
        await_stats(&pool, |stats| stats.threads == 1);
    });
}

#[test]
fn rule_30_lowering_max_retires_idle_workers_at_once() {
    bounded(|| {
        for queue in ALL_QUEUES {
            let pool = sized(4, 4, queue).build().unwrap();
            pool.prestart_core_threads().unwrap();
            pool.resize(1, 2).unwrap();
            await_stats(&pool, |stats| stats.threads == 2);
            stays("max is kept", || pool.stats().threads == 2);
        }
    });
}

#[test]
fn rule_30_lowering_max_takes_effect_under_a_backlog_and_drops_nothing() {
    bounded(|| {
        for queue in STORING_QUEUES {
            let (pool, first) = busy(sized(4, 4, queue));
            let second = Gate::new();
            (0..50).for_each(|_| pool.execute(second.task()).unwrap());
            pool.resize(1, 1).unwrap();
            first.open();
            await_stats(&pool, |stats| stats.threads == 1 && stats.queued == 49);
            second.open();
            assert_eq!(finish(&pool).completed, 54);
        }
    });
}

#[test]
fn lowering_the_capacity_drops_nothing_and_admits_only_below_it() {
    bounded(|| {
        for kind in [Queue::Bounded, Queue::Priority] {
            let (pool, _gate) = busy(sized(1, 1, kind(4)));
            let queued = [(); 4].map(|()| pool.submit(|| ()).unwrap());
            pool.reconfigure(|s| s.queue = kind(2)).unwrap();
            for handle in &queued[..3] {
                assert!(pool.execute(|| ()).is_err());
                assert!(handle.cancel());
            }
            pool.execute(|| ()).unwrap();
            assert!(pool.execute(|| ()).is_err());
            pool.reconfigure(|s| s.queue = kind(3)).unwrap();
            pool.execute(|| ()).unwrap();
            assert!(pool.execute(|| ()).is_err());
        }
    });
}

#[test]
fn rule_31_jdk_config_changes_reach_workers_that_are_already_idle() {
    bounded(|| {
        let pool = sized(2, 4, Queue::Handoff).build().unwrap();
        occupy(&pool, 4).open();
        await_stats(&pool, |stats| stats.active == 0);
        stays("all four live", || pool.stats().threads == 4);
        pool.reconfigure(|s| s.keep_alive = MOMENT).unwrap();
        await_stats(&pool, |stats| stats.threads == 2);
        pool.reconfigure(|s| s.allow_core_timeout = true).unwrap();
        await_stats(&pool, |stats| stats.threads == 0);
        pool.resize(3, 6).unwrap();
        let _gate = occupy(&pool, 6);
        assert_eq!(pool.stats().largest, 6);
    });
}

#[test]
fn rule_32_jdk_self_interrupt_no_change_interrupts_a_task() {
    bounded(|| {
        let pool = Arc::new(sized(2, 2, Queue::Unbounded).build().unwrap());
        let (gate, own) = (Gate::new(), Arc::clone(&pool));
        let bystander = start(&pool, &gate, is_interrupted);
        assert!(!call(&pool, move || {
            own.resize(0, 1).unwrap();
            own.reconfigure(|s| (s.keep_alive, s.allow_core_timeout) = (MOMENT, true))
                .unwrap();
            own.shutdown();
            is_interrupted()
        }));
        gate.open();
        assert!(!bystander.join().unwrap());
    });
}

#[test]
fn rule_32_the_policy_the_handler_and_the_factory_are_replaceable() {
    bounded(|| {
        let (pool, _gate) = full(sized(1, 1, Queue::Handoff));
        assert!(pool.execute(|| ()).is_err());
        pool.set_rejection_handler(|task| task.run());
        assert_eq!(call(&pool, || 42), 42);
        pool.reconfigure(|s| s.when_full = Policy::Discard).unwrap();
        assert_is!(
            pool.submit(|| ()).unwrap().join(),
            Err(TaskError::Discarded)
        );
        pool.set_thread_factory(|thread, body| thread.name("replaced".into()).spawn(body));
        pool.resize(2, 2).unwrap();
        assert_eq!(call(&pool, thread_name), "replaced");
    });
}

#[test]
fn rule_32_the_name_and_the_kind_of_queue_are_fixed() {
    let pool = sized(1, 1, Queue::Bounded(1)).build().unwrap();
    for queue in [Queue::Handoff, Queue::Priority(1)] {
        assert_eq!(
            pool.reconfigure(|s| s.queue = queue).unwrap_err().setting(),
            "queue"
        );
    }
    let renamed = pool.reconfigure(|s| s.name = Some("other".into()));
    assert_eq!(renamed.unwrap_err().setting(), "name");
}

#[test]
fn a_live_queue_can_gain_and_lose_its_limit() {
    bounded(|| {
        let (pool, _gate) = busy(ThreadPool::single());
        (0..3).for_each(|_| pool.execute(|| ()).unwrap());
        pool.reconfigure(|s| s.queue = Queue::Bounded(2)).unwrap();
        assert_eq!(pool.try_reserve().unwrap_err(), RejectReason::Full);
        let waiter = pending(pool.reserve());
        pool.reconfigure(|s| s.queue = Queue::Unbounded).unwrap();
        let _permit = block_on(waiter).unwrap();
        assert_eq!(pool.stats().queued, 3);
    });
}

#[test]
fn an_edit_runs_again_if_another_change_came_between() {
    bounded(|| {
        let pool = sized(1, 1, Queue::Bounded(1)).build().unwrap();
        let mut seen = Vec::new();
        let edited = pool.reconfigure(|s| {
            seen.push(s.max_threads);
            if seen.len() == 1 {
                pool.resize(1, 10).unwrap();
            }
            s.max_threads += 1;
        });
        edited.unwrap();
        assert_eq!((seen, pool.settings().max_threads), (vec![1, 10], 11));
    });
}

#[test]
fn quick_edits_do_not_starve_a_slow_one() {
    bounded(|| {
        let pool = sized(1, 1, Queue::Bounded(1)).build().unwrap();
        let (quick_edits, runs) = (Tally::new(), Tally::new());
        thread::scope(|scope| {
            let slow = scope.spawn(|| {
                // It ends only when a quick edit has passed it, or none comes for a while.
                pool.reconfigure(|s| {
                    runs.bump();
                    let (seen, start) = (quick_edits.get(), Instant::now());
                    let is_passed = || quick_edits.get() > seen + 1;
                    while !is_passed() && start.elapsed() < Duration::from_millis(50) {
                        thread::yield_now();
                    }
                    s.max_threads += 1;
                })
            });
            while !slow.is_finished() {
                let step = Duration::from_secs(1);
                pool.reconfigure(|s| s.keep_alive += step).unwrap();
                quick_edits.bump();
            }
        });
        assert_eq!(pool.settings().max_threads, 2);
        assert!(runs.get() < 10, "it ran {} times", runs.get());
    });
}

#[test]
fn racing_edits_lose_no_update() {
    bounded(|| {
        let pool = sized(1, 1, Queue::Bounded(1)).build().unwrap();
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    (0..500).for_each(|_| pool.reconfigure(|s| s.max_threads += 1).unwrap())
                });
            }
        });
        assert_eq!(pool.settings().max_threads, 2001);
    });
}
