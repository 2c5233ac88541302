//! Validation, defaults, presets, names and the thread factory.

use corepool::{Settings, Warning};

use crate::fixtures::*;

#[test]
fn rule_01_sizes_are_checked_and_the_error_says_what_is_valid() {
    let zero = sized(0, 0, Queue::Unbounded).build().unwrap_err();
    assert_eq!(zero.setting(), "max_threads");
    assert!(zero.to_string().contains("at least 1"), "{zero}");
    let crossed = sized(3, 2, Queue::Unbounded).build().unwrap_err();
    assert_eq!(crossed.setting(), "core_threads");
    assert!(crossed.to_string().contains("max_threads (2)"), "{crossed}");
    sized(0, 1, Queue::Unbounded)
        .keep_alive(Duration::ZERO)
        .build()
        .unwrap();
}

#[test]
fn rule_02_core_timeout_needs_a_keep_alive_whichever_is_set_second() {
    let zero = ThreadPool::builder().keep_alive(Duration::ZERO);
    let timing_out = ThreadPool::builder().allow_core_timeout(true);
    let errors = [
        zero.clone().allow_core_timeout(true).build().map(drop),
        timing_out
            .clone()
            .keep_alive(Duration::ZERO)
            .build()
            .map(drop),
        zero.build()
            .unwrap()
            .reconfigure(|s| s.allow_core_timeout = true),
        timing_out
            .build()
            .unwrap()
            .reconfigure(|s| s.keep_alive = Duration::ZERO),
    ];
    for error in errors {
        assert_eq!(error.unwrap_err().setting(), "keep_alive");
    }
}

#[test]
fn rule_03_threads_start_on_demand_or_by_prestart() {
    bounded(|| {
        let pool = sized(3, 5, Queue::Handoff).build().unwrap();
        assert_eq!(pool.stats(), Stats::default());
        assert!(pool.prestart_core_thread().unwrap());
        assert_eq!(pool.prestart_core_threads().unwrap(), 2);
        assert!(!pool.prestart_core_thread().unwrap());
        assert_eq!(pool.prestart_core_threads().unwrap(), 0);
        assert_eq!((pool.stats().threads, pool.stats().active), (3, 0));
    });
}

#[test]
fn nothing_is_prestarted_after_a_shutdown() {
    let pool = single();
    pool.shutdown();
    assert_eq!(pool.prestart_core_threads().unwrap(), 0);
    assert!(!pool.prestart_core_thread().unwrap());
}

#[test]
fn rule_04_defaults() {
    let cpus = thread::available_parallelism().unwrap().get();
    let settings = ThreadPool::builder().build().unwrap().settings();
    assert_eq!((settings.core_threads, settings.max_threads), (cpus, cpus));
    assert_eq!(settings.queue, Queue::Bounded(65_536));
    assert_eq!(settings.when_full, Policy::Abort);
    assert_eq!(settings.growth, Growth::QueueFirst);
    assert_eq!(settings.keep_alive, Duration::from_secs(60));
    assert!(!settings.allow_core_timeout);
    assert_eq!(settings.max_queue_wait, None);
}

#[test]
fn a_missing_size_follows_the_one_given() {
    let cpus = thread::available_parallelism().unwrap().get();
    let sizes = |builder: Builder| {
        let settings = builder.build().unwrap().settings();
        (settings.core_threads, settings.max_threads)
    };
    assert_eq!(sizes(ThreadPool::builder().max_threads(1)), (1, 1));
    assert_eq!(
        sizes(ThreadPool::builder().max_threads(cpus + 1)),
        (cpus, cpus + 1)
    );
    assert_eq!(sizes(ThreadPool::builder().core_threads(0)), (0, 1));
    assert_eq!(sizes(ThreadPool::builder().core_threads(7)), (7, 7));
}

#[test]
fn a_max_above_core_is_reached_when_nothing_else_is_chosen() {
    bounded(|| {
        let max = Settings::default().core_threads + 20;
        for builder in [
            ThreadPool::builder(),
            ThreadPool::builder().core_threads(0),
            ThreadPool::builder().settings(Settings::default()),
        ] {
            let pool = builder.clone().max_threads(max).build().unwrap();
            let _gate = occupy(&pool, max);
            assert!(pool.settings().warnings().is_empty());

            let resized = builder.build().unwrap();
            resized.resize(1, max).unwrap();
            let _gate = occupy(&resized, max);
        }
    });
}

#[test]
fn a_chosen_queue_or_growth_fills_the_queue_first_even_if_it_is_the_default() {
    bounded(|| {
        let mut assigned = Settings::default();
        assigned.queue = Queue::Bounded(9);
        for builder in [
            ThreadPool::builder().queue(Queue::Bounded(9)),
            ThreadPool::builder().queue(Settings::default().queue),
            ThreadPool::builder().growth(Growth::QueueFirst),
            ThreadPool::builder().settings(assigned),
            ThreadPool::single(),
        ] {
            let builder = builder.core_threads(1);
            let resized = builder.clone().max_threads(1).build().unwrap();
            resized.resize(1, 4).unwrap();
            for pool in [builder.max_threads(4).build().unwrap(), resized] {
                let _gate = occupy(&pool, 1);
                (0..9).for_each(|_| pool.execute(|| ()).unwrap());
                assert_eq!(pool.stats().threads, 1);
            }
        }
    });
}

#[test]
fn a_resize_keeps_a_growth_that_was_chosen_on_the_live_pool() {
    let builder = ThreadPool::builder().core_threads(1).max_threads(4);
    let pool = builder.build().unwrap();
    pool.reconfigure(|settings| settings.growth = Growth::QueueFirst)
        .unwrap();
    pool.resize(1, 1).unwrap();
    pool.resize(1, 8).unwrap();
    assert_eq!(pool.settings().growth, Growth::QueueFirst);
}

#[test]
fn assigned_fields_stay_as_they_are_and_a_max_behind_a_long_queue_is_flagged() {
    let mut settings = Settings::default();
    settings.max_threads += 8;
    let builder = ThreadPool::builder().settings(settings.clone());
    assert_eq!(builder.build().unwrap().settings(), settings);
    assert_eq!(settings.warnings(), [Warning::LongQueueDelaysGrowth]);
    settings.queue = Queue::Bounded(1000);
    assert!(settings.warnings().is_empty());
}

#[test]
fn rule_04_threads_are_named_and_count_from_one() {
    bounded(|| {
        let names = |builder: Builder| {
            let pool = builder.core_threads(2).build().unwrap();
            (
                pool.name().to_owned(),
                [call(&pool, thread_name), call(&pool, thread_name)],
            )
        };
        let (pool, threads) = names(ThreadPool::builder());
        assert!(pool.strip_prefix("pool-").unwrap().parse::<u64>().unwrap() >= 1);
        assert_eq!(threads, [1, 2].map(|n| format!("{pool}-thread-{n}")));
        assert_ne!(names(ThreadPool::builder()).0, pool);
        let named = ThreadPool::builder().name("db");
        assert_eq!(names(named.clone()).1, ["db-1", "db-2"]);
        assert_eq!(names(named.thread_name_prefix("é w")).1, ["é w1", "é w2"]);
    });
}

#[test]
fn a_name_that_no_thread_can_have_is_refused() {
    let error = ThreadPool::builder().name("a\0b").build().unwrap_err();
    assert_eq!(error.setting(), "name");
    let error = ThreadPool::builder()
        .thread_name_prefix("\0")
        .build()
        .unwrap_err();
    assert_eq!(error.setting(), "thread_name_prefix");
}

#[test]
fn rule_05_presets() {
    let values = |builder: Builder| {
        let s = builder.build().unwrap().settings();
        (
            s.core_threads,
            s.max_threads,
            s.keep_alive.as_secs(),
            s.queue,
        )
    };
    assert_eq!(values(ThreadPool::fixed(3)), (3, 3, 0, Queue::Unbounded));
    assert_eq!(values(ThreadPool::single()), (1, 1, 0, Queue::Unbounded));
    assert_eq!(
        values(ThreadPool::cached()),
        (0, usize::MAX, 60, Queue::Handoff)
    );
    // Unlike the JDK's, it is an ordinary `fixed(1)`.
    single().resize(2, 2).unwrap();
}

#[test]
fn rule_13_a_capacity_of_zero_points_to_handoff() {
    for queue in [Queue::Bounded(0), Queue::Priority(0)] {
        let error = sized(1, 1, queue).build().unwrap_err();
        assert_eq!(error.setting(), "queue");
        assert!(error.to_string().contains("Handoff"), "{error}");
    }
}

#[test]
fn trap_04_a_max_that_cannot_be_reached_is_flagged() {
    let flagged = |builder: Builder| {
        let warnings = builder.build().unwrap().settings().warnings();
        warnings.contains(&Warning::UnreachableMax)
    };
    assert!(flagged(sized(1, 4, Queue::Unbounded)));
    assert!(flagged(sized(1, 4, Queue::Priority(usize::MAX))));
    assert!(!flagged(
        sized(1, 4, Queue::Unbounded).growth(Growth::ThreadsFirst)
    ));
    assert!(!flagged(sized(1, 4, Queue::Bounded(10))));
    assert!(!flagged(sized(4, 4, Queue::Unbounded)));
}

#[test]
fn a_longest_wait_that_can_keep_the_pool_at_core_is_flagged() {
    let flagged = |builder: Builder, wait| {
        let pool = builder.max_queue_wait(wait).build().unwrap();
        pool.settings().warnings() == [Warning::ExpiryMayPreventGrowth]
    };
    let (elastic, second) = (|queue| sized(2, 8, queue), Duration::from_secs(1));
    assert!(flagged(elastic(Queue::Bounded(1000)), second));
    assert!(flagged(elastic(Queue::Priority(1000)), second));
    assert!(!flagged(elastic(Queue::Bounded(1000)), Duration::MAX));
    assert!(!flagged(elastic(Queue::Handoff), second));
    assert!(!flagged(
        elastic(Queue::Bounded(1000)).growth(Growth::ThreadsFirst),
        second
    ));
    assert!(!flagged(sized(8, 8, Queue::Bounded(1000)), second));
}

#[test]
fn trap_12_huge_limits_mean_what_they_say() {
    bounded(|| {
        for limit in [1 << 29, i32::MAX as usize, usize::MAX - 1, usize::MAX] {
            for queue in [
                Queue::Bounded(limit),
                Queue::Priority(limit),
                Queue::Handoff,
            ] {
                let pool = sized(0, limit, queue)
                    .growth(Growth::ThreadsFirst)
                    .build()
                    .unwrap();
                let _gate = occupy(&pool, 3);
                assert_eq!(call(&pool, || 42), 42);
            }
            let (pool, _gate) = busy(sized(2, 2, Queue::Bounded(limit)));
            pool.execute(|| ()).unwrap();
            assert_eq!(pool.stats().queued, 1);
        }
    });
}

#[test]
fn workers_get_the_stack_size_asked_for() {
    bounded(|| {
        let pool = ThreadPool::single().stack_size(64 << 20).build().unwrap();
        let beyond_the_default_stack =
            || std::hint::black_box(&[1_u8; 1].map(|n| [n; 4 << 20]))[0][9];
        assert_eq!(call(&pool, beyond_the_default_stack), 1);
    });
}

#[test]
fn the_factory_wraps_each_named_worker() {
    bounded(|| {
        let log = Log::new();
        let seen = log.clone();
        let builder = ThreadPool::single()
            .name("made")
            .thread_factory(move |thread, body| {
                let log = seen.clone();
                thread.spawn(move || {
                    log.push(thread_name());
                    body();
                    log.push("after".into());
                })
            });
        let pool = builder.build().unwrap();
        pool.execute(log.task("task".into())).unwrap();
        finish(&pool);
        assert_eq!(log.get(), ["made-1", "task", "after"]);
    });
}
