//! Idle workers, and how the pool shrinks.

use crate::fixtures::*;

/// Brings a hand-off pool to this many workers, and lets them all go idle together.
fn burst(pool: &ThreadPool, workers: usize) {
    occupy(pool, workers).open();
}

#[test]
fn rule_22_a_worker_has_no_core_identity() {
    bounded(|| {
        let pool = sized(1, 2, Queue::Handoff)
            .name("w")
            .keep_alive(MOMENT)
            .build()
            .unwrap();
        let (first, second) = (occupy(&pool, 1), Gate::new());
        let extra = start(&pool, &second, || ());
        first.open();
        await_stats(&pool, |stats| stats.threads == 1);
        second.open();
        extra.join().unwrap();
        assert_eq!(call(&pool, thread_name), "w-2");
    });
}

#[test]
fn rule_23_jdk_time_out_shrink_workers_that_time_out_together_stop_at_core() {
    bounded(|| {
        for keep_alive in [Duration::ZERO, Duration::from_nanos(1), MOMENT] {
            let stopped = Tally::new();
            let builder = sized(4, 12, Queue::Handoff).keep_alive(keep_alive);
            let pool = builder.on_thread_stop(stopped.task()).build().unwrap();
            for round in 1..=3 {
                burst(&pool, 12);
                await_stats(&pool, |stats| stats.active == 0);
                eventually("the surplus retires", || stopped.get() >= 8 * round);
                stays("core is kept", || pool.stats().threads == 4);
            }
        }
    });
}

#[test]
fn rule_24_jdk_core_thread_time_out_all_expire_never_early_and_restart() {
    bounded(|| {
        let keep_alive = Duration::from_millis(40);
        let stops = Log::new();
        let builder = sized(4, 4, Queue::Bounded(4))
            .keep_alive(keep_alive)
            .allow_core_timeout(true);
        let pool = builder
            .on_thread_stop(stops.probe(Instant::now))
            .build()
            .unwrap();
        let gate = occupy(&pool, 4);
        thread::sleep(keep_alive);
        let idle_from = Instant::now();
        gate.open();
        eventually("all four stop", || stops.get().len() == 4);
        assert!(
            stops
                .get()
                .iter()
                .all(|&stop| stop >= idle_from + keep_alive)
        );
        assert_eq!((pool.stats().threads, pool.state()), (0, State::Running));
        assert_eq!(call(&pool, || 42), 42);
    });
}

#[test]
fn rule_25_no_task_is_stranded_by_the_last_worker_retiring() {
    bounded(|| {
        for queue in ALL_QUEUES {
            for keep_alive in [Duration::ZERO, Duration::from_micros(50)] {
                let pool = sized(0, 1, queue).keep_alive(keep_alive).build().unwrap();
                for round in 0..100 {
                    let handle = pool.submit(|| ()).unwrap();
                    assert!(
                        handle.wait_timeout(PATIENCE),
                        "{queue:?} {:?}",
                        pool.stats()
                    );
                    thread::sleep(Duration::from_micros(round % 4 * 20));
                }
            }
        }
    });
}

#[test]
fn trap_13_a_trickle_of_work_keeps_no_surplus_alive() {
    bounded(|| {
        for queue in ALL_QUEUES {
            let builder = sized(0, 4, queue).growth(Growth::ThreadsFirst).spin(false);
            let pool = builder
                .keep_alive(Duration::from_millis(100))
                .build()
                .unwrap();
            burst(&pool, 4);
            await_stats(&pool, |stats| stats.active == 0);
            eventually("one worker is left", || {
                call(&pool, || ());
                thread::sleep(MOMENT);
                pool.stats().threads <= 1
            });
        }
    });
}

#[test]
fn trap_13_a_trickle_of_timers_keeps_no_surplus_alive() {
    bounded(|| {
        let builder = sized(0, 8, Queue::Handoff).keep_alive(Duration::from_millis(200));
        let pool = builder.build().unwrap();
        let gate = occupy(&pool, 8);
        let period = Duration::from_millis(20);
        let series = [period / 2, period].map(|first| {
            let repeat = corepool::Repeat::fixed_rate(period)
                .unwrap()
                .initial_delay(first);
            let repeat = repeat.missed_ticks(corepool::MissedTickBehavior::Skip);
            let run = || {
                thread::sleep(Duration::from_micros(300));
                std::ops::ControlFlow::<()>::Continue(())
            };
            pool.schedule_repeating(repeat, run).unwrap()
        });
        gate.open();
        eventually("one worker is left", || pool.stats().threads <= 1);
        assert!(series.iter().all(|series| !series.is_finished()));
    });
}

#[test]
fn trap_13_reconfiguring_does_not_restart_idle_timers() {
    bounded(|| {
        let pool = sized(1, 4, Queue::Handoff)
            .keep_alive(Duration::from_millis(100))
            .build()
            .unwrap();
        burst(&pool, 4);
        let mut max = [4, 5].into_iter().cycle();
        eventually("the surplus retires", || {
            pool.resize(1, max.next().unwrap()).unwrap();
            pool.stats().threads == 1
        });
    });
}

#[test]
fn a_keep_alive_of_duration_max_is_forever() {
    bounded(|| {
        let builder = sized(1, 3, Queue::Handoff).keep_alive(Duration::MAX);
        let pool = builder.allow_core_timeout(true).build().unwrap();
        burst(&pool, 3);
        stays("all three live", || pool.stats().threads == 3);
    });
}

#[test]
fn jdk_gc_retention_an_idle_worker_holds_nothing_of_its_last_task() {
    bounded(|| {
        let pool = single();
        let drops = Tally::new();
        pool.execute(holding(drops.on_drop())).unwrap();
        eventually("the capture is dropped", || drops.get() == 1);
        let result = drops.on_drop();
        drop(pool.submit(move || result).unwrap());
        eventually("the result is dropped", || drops.get() == 2);
        let payload = drops.on_drop();
        pool.execute(move || std::panic::resume_unwind(Box::new(payload)))
            .unwrap();
        eventually("the payload is dropped", || drops.get() == 3);
    });
}

#[test]
fn a_thread_in_its_stop_hook_is_replaced_and_still_delays_termination() {
    bounded(|| {
        let stopping = Gate::new();
        let builder = sized(0, 1, Queue::Handoff).keep_alive(Duration::ZERO);
        let pool = builder.on_thread_stop(stopping.task()).build().unwrap();
        call(&pool, || ());
        stopping.await_arrivals(1);
        assert_eq!((call(&pool, || 42), pool.stats().largest), (42, 1));
        pool.shutdown();
        assert!(!pool.await_termination(MOMENT));
        stopping.open();
        finish(&pool);
    });
}
