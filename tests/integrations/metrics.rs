//! The tests share the global recorder, so each has a pool name of its own.

use std::io;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use corepool::{Builder, Growth, Key, Policy, Queue, Sampling, ThreadPool};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};

use crate::support::{Gate, Tally, bounded, eventually, quiet_panic};

static EXPORTER: LazyLock<PrometheusHandle> =
    LazyLock::new(|| PrometheusBuilder::new().install_recorder().unwrap());

fn named(name: &str) -> Builder {
    LazyLock::force(&EXPORTER);
    ThreadPool::single().name(name).metrics()
}

fn find(scrape: &str, series: &str) -> Option<f64> {
    let mut values = scrape.lines().filter_map(|line| line.strip_prefix(series));
    Some(values.next()?.trim().parse().unwrap())
}

fn read(pool: &str, metric: &str) -> Option<f64> {
    find(&EXPORTER.render(), &format!("{metric}{{name={pool:?}}}"))
}

fn read_by(pool: &str, metric: &str, reason: &str) -> Option<f64> {
    let series = format!("{metric}{{name={pool:?},reason={reason:?}}}");
    find(&EXPORTER.render(), &series)
}

/// The running and queued tasks under a group's label.
fn read_group(pool: &str, group: &str) -> Option<[f64; 2]> {
    let scrape = EXPORTER.render();
    let labels = format!("{{name={pool:?},group={group:?}}}");
    let read = |state| find(&scrape, &format!("executor_group_{state}_tasks{labels}"));
    Some([read("running")?, read("queued")?])
}

#[test]
fn micrometers_names_carry_the_pools_numbers() {
    bounded(|| {
        let builder = named("busy").core_threads(2).max_threads(9);
        let pool = builder.queue(Queue::Bounded(10)).build().unwrap();
        let gate = Gate::new();
        for _ in 0..7 {
            pool.submit(|| ()).unwrap().join().unwrap();
        }
        for _ in 0..5 {
            pool.execute(gate.task()).unwrap();
        }
        gate.await_arrivals(2);
        let _permit = pool.try_reserve().unwrap();
        pool.resize(1, 9).unwrap();
        pool.refresh_metrics();
        pool.refresh_metrics();
        for (metric, value) in [
            ("executor_completed_tasks_total", 7.0),
            ("executor_active_threads", 2.0),
            ("executor_queued_tasks", 3.0),
            ("executor_queue_remaining_tasks", 6.0),
            ("executor_pool_size_threads", 2.0),
            ("executor_pool_core_threads", 1.0),
            ("executor_pool_max_threads", 9.0),
        ] {
            assert_eq!(read("busy", metric), Some(value), "{metric}");
        }
        assert_eq!(read("busy", "executor_seconds_count"), None);
    });
}

#[test]
fn series_exist_from_the_start_and_no_limit_reads_as_in_java() {
    let builder = named("new").max_threads(usize::MAX);
    let _pool = builder.timing(Sampling::Every).build().unwrap();
    for metric in [
        "executor_pool_max_threads",
        "executor_queue_remaining_tasks",
    ] {
        assert_eq!(read("new", metric), Some(2_147_483_647.0), "{metric}");
    }
    for metric in ["executor_panics_total", "executor_seconds_count"] {
        assert_eq!(read("new", metric), Some(0.0), "{metric}");
    }
}

#[test]
fn trouble_is_counted_by_its_reason() {
    bounded(|| {
        let pool = named("trouble").queue(Queue::Bounded(1)).build().unwrap();
        let gate = Gate::new();
        pool.set_thread_factory(|_, _| Err(io::Error::other("no")));
        pool.execute(|| ()).unwrap_err();
        pool.set_thread_factory(|thread, body| thread.spawn(body));
        for _ in 0..3 {
            let late = pool.task().deadline(Instant::now()).submit(|| ());
            late.unwrap().join().unwrap_err();
            eventually("its room is free", || pool.stats().active == 0);
        }
        pool.execute(gate.task()).unwrap();
        gate.await_arrivals(1);
        assert!(pool.submit(|| ()).unwrap().cancel());
        pool.execute(|| quiet_panic("counted")).unwrap();
        for policy in [
            Policy::Discard,
            Policy::Discard,
            Policy::CallerRuns,
            Policy::Abort,
        ] {
            pool.reconfigure(|now| now.when_full = policy).unwrap();
            _ = pool.execute(|| ());
        }
        pool.shutdown();
        pool.execute(|| ()).unwrap_err();
        pool.execute(|| ()).unwrap_err();
        drop((gate, pool));

        let by = |metric, reasons: [_; 4]| reasons.map(|r| read_by("trouble", metric, r).unwrap());
        let reasons = ["full", "shut_down", "no_thread", "would_deadlock"];
        assert_eq!(
            by("executor_rejected_tasks_total", reasons),
            [4., 2., 1., 0.]
        );
        let reasons = ["expired", "discarded", "cancelled", "stopped"];
        assert_eq!(
            by("executor_dropped_tasks_total", reasons),
            [3., 2., 1., 0.]
        );
        for metric in [
            "executor_panics_total",
            "executor_caller_ran_tasks_total",
            "executor_failed_thread_starts_total",
        ] {
            assert_eq!(read("trouble", metric), Some(1.0), "{metric}");
        }
    });
}

#[test]
fn a_stuck_pool_stays_fresh_with_no_call_from_anyone() {
    bounded(|| {
        let builder = named("stuck").queue(Queue::Bounded(1));
        let builder = builder.when_full(Policy::Block).timing(Sampling::Every);
        let (pool, gate) = (builder.build().unwrap(), Gate::new());
        let (executor, task) = (pool.executor(), gate.task());
        std::thread::spawn(move || (0..3).try_for_each(|_| executor.execute(task.clone())));
        for metric in [
            "executor_waiting_tasks",
            "executor_oldest_queued_seconds",
            "executor_oldest_running_seconds",
        ] {
            eventually(metric, || read("stuck", metric) > Some(0.0));
        }
    });
}

#[test]
fn idle_is_the_queue_wait_and_the_plain_name_is_the_run_time() {
    bounded(|| {
        let pool = named("timed").timing(Sampling::OneIn(2)).build().unwrap();
        let gate = Gate::new();
        pool.submit(|| "sampled").unwrap().join().unwrap();
        pool.execute(gate.task()).unwrap();
        pool.execute(|| _ = "sampled").unwrap();
        std::thread::sleep(Duration::from_millis(5));
        gate.open();
        pool.shutdown();
        assert!(pool.await_termination(Duration::MAX));

        let timing = pool.timing().unwrap();
        assert!(timing.queue_wait.max() >= Some(Duration::from_millis(5)));
        for (metric, own) in [
            ("executor_idle_seconds", timing.queue_wait),
            ("executor_seconds", timing.run_time),
        ] {
            let read = |part| read("timed", &format!("{metric}_{part}")).unwrap();
            assert_eq!(read("count"), 2.0);
            for (found, own) in [(read("max"), own.max()), (read("sum") / 2.0, own.mean())] {
                let own = own.unwrap().as_secs_f64();
                assert!(
                    (found - own).abs() <= own / 100.0 + 1e-9,
                    "{metric}: {found}, {own}"
                );
            }
        }
    });
}

#[test]
fn a_pool_ends_with_its_last_values_and_leaves_nothing_behind() {
    bounded(|| {
        for pools in 1..=2 {
            let freed = Tally::new();
            let kept_by_the_pool = freed.on_drop();
            let builder = named("again").metrics();
            let builder = builder.on_terminated(move || _ = format!("{kept_by_the_pool:?}"));
            let pool = builder.build().unwrap();
            pool.submit(|| ()).unwrap().join().unwrap();
            pool.refresh_metrics();
            pool.execute(|| ()).unwrap();
            drop(pool);
            assert_eq!(freed.get(), 1);
            assert_eq!(read("again", "executor_pool_size_threads"), Some(0.0));
            let completed = read("again", "executor_completed_tasks_total");
            assert_eq!(completed, Some(f64::from(pools * 2)));
        }
    });
}

#[test]
fn a_recorder_that_comes_late_or_adds_suffixes_gets_the_same_names() {
    let pool = named("late").timing(Sampling::Every).build().unwrap();
    let late = PrometheusBuilder::new().with_recommended_naming(true);
    let late = late.build_recorder();
    metrics::with_local_recorder(&late, || pool.refresh_metrics());
    let series = |scrape: String| {
        let ours = scrape.lines().filter(|line| line.contains(r#""late""#));
        let mut lines: Vec<_> = ours.map(String::from).collect();
        lines.sort();
        lines
    };
    let found = series(late.handle().render());
    assert!(found.contains(&r#"executor_pool_max_threads{name="late"} 1"#.into()));
    assert_eq!(found, series(EXPORTER.render()));
}

#[test]
fn a_pools_name_stays_text() {
    let name = "a\"} 7\nb";
    let _pool = named(name).build().unwrap();
    assert_eq!(read(name, "executor_pool_max_threads"), Some(1.0));
}

#[test]
fn a_pool_without_metrics_publishes_none() {
    LazyLock::force(&EXPORTER);
    let pool = ThreadPool::single().name("private").build().unwrap();
    pool.refresh_metrics();
    assert!(!EXPORTER.render().contains("private"));
}

#[test]
fn every_metric_in_the_alert_rules_is_published() {
    let _pool = named("alerts").timing(Sampling::Every).build().unwrap();
    let scrape = EXPORTER.render();
    let words =
        include_str!("../../alerts/rules.yml").split(|c: char| c != '_' && !c.is_alphabetic());
    let metrics: Vec<_> = words.filter(|word| word.starts_with("executor_")).collect();
    assert!(!metrics.is_empty());
    for metric in metrics {
        let series = format!("\n{metric}{{name=\"alerts\"");
        assert!(scrape.contains(&series), "{metric}");
    }
}

#[test]
fn a_denied_permit_is_a_rejection_that_is_also_counted_apart() {
    let pool = named("denied").queue(Queue::Handoff).build().unwrap();
    let _permit = pool.try_reserve().unwrap();
    pool.try_reserve().unwrap_err();
    pool.reserve_timeout(Duration::from_millis(1)).unwrap_err();
    pool.execute(|| ()).unwrap_err();
    pool.shutdown();
    pool.try_reserve().unwrap_err();
    pool.refresh_metrics();
    let rejected = |reason| read_by("denied", "executor_rejected_tasks_total", reason).unwrap();
    assert_eq!(["full", "shut_down", "forked"].map(rejected), [3., 1., 0.]);
    assert_eq!(read("denied", "executor_denied_permits_total"), Some(2.0));
}

#[test]
fn time_outs_a_pause_and_an_adaptive_limit_show() {
    bounded(|| {
        let builder = named("modes").core_threads(2).max_threads(8);
        let pool = builder.growth(Growth::Adaptive).build().unwrap();
        let read_all = || {
            pool.refresh_metrics();
            let metrics = ["executor_timed_out_tasks_total", "executor_paused"];
            metrics.map(|metric| read("modes", metric).unwrap())
        };
        assert_eq!(read_all(), [0., 0.]);
        assert_eq!(read("modes", "executor_pool_limit_threads"), Some(2.0));
        let task = pool.task().max_run_time(Duration::from_millis(1));
        let endless = task.submit(|| corepool::sleep(Duration::MAX)).unwrap();
        endless.join().unwrap_err();
        pool.pause();
        assert_eq!(read_all(), [1., 1.]);
    });
}

#[test]
fn groups_have_no_series_unless_they_are_asked_for() {
    let pool = named("ungrouped").build().unwrap();
    pool.pause();
    pool.task().group("acme").execute(|| ()).unwrap();
    pool.refresh_metrics();
    assert!(!EXPORTER.render().contains(r#"name="ungrouped",group="#));
}

#[test]
fn groups_past_the_cap_are_added_up_and_one_that_is_gone_reads_zero() {
    bounded(|| {
        // A later call of `metrics` takes nothing back.
        let pool = named("capped").group_metrics(2).metrics().build().unwrap();
        let read_all = || {
            pool.refresh_metrics();
            ["a", "b", "c", "(other)"].map(|group| read_group("capped", group))
        };
        let gate = Gate::new();
        for group in ["b", "b", "a", "c", "d", "d"] {
            pool.task().group(group).execute(gate.task()).unwrap();
            gate.await_arrivals(1);
            pool.refresh_metrics();
        }
        let expected = [Some([0., 1.]), Some([1., 1.]), None, Some([0., 3.])];
        assert_eq!(read_all(), expected);

        gate.open();
        eventually("the groups are gone", || pool.groups().is_empty());
        pool.pause();
        pool.task().group("c").execute(|| ()).unwrap();
        let expected = [Some([0., 0.]), Some([0., 0.]), None, Some([0., 1.])];
        assert_eq!(read_all(), expected);
        drop(pool);
        assert_eq!(read_group("capped", "(other)"), Some([0., 0.]));
    });
}

#[test]
fn a_groups_name_stays_text_and_no_task_is_lost_to_a_name() {
    let pool = named("names").group_metrics(9).build().unwrap();
    pool.pause();
    let (odd, long) = ("a\"} 7\nb", "x".repeat(129));
    let texts = [odd, "7", "", "(other)", &long].map(Key::from);
    for group in texts.into_iter().chain([7.into(), b"\xff".into()]) {
        pool.task().group(group).execute(|| ()).unwrap();
    }
    pool.refresh_metrics();
    for (label, queued) in [(odd, 1.), ("7", 2.), ("\\xff", 1.), ("(other)", 3.)] {
        assert_eq!(read_group("names", label), Some([0., queued]), "{label}");
    }
}

#[test]
fn live_pools_of_one_name_are_added_up_and_one_that_ends_leaves_the_other() {
    bounded(|| {
        let twin = |threads| {
            let builder = named("twins").group_metrics(9).max_threads(threads);
            builder.core_threads(threads).build().unwrap()
        };
        let (old, new, gate) = (twin(2), twin(3), Gate::new());
        let read_all = || {
            let metrics = [
                "pool_max_threads",
                "active_threads",
                "completed_tasks_total",
            ];
            metrics.map(|metric| read("twins", &format!("executor_{metric}")).unwrap())
        };
        let old_gate = Gate::new();
        old.task().group("a").execute(old_gate.task()).unwrap();
        (0..2).for_each(|_| new.task().group("a").execute(gate.task()).unwrap());
        old_gate.await_arrivals(1);
        gate.await_arrivals(2);
        for pool in [&old, &new] {
            pool.pause();
            pool.refresh_metrics();
            assert_eq!(read_all(), [5., 3., 0.]);
            assert_eq!(read_group("twins", "a"), Some([3., 0.]));
            assert_eq!(read("twins", "executor_paused"), Some(1.0));
            // No limit and no limit are still no limit.
            assert_eq!(
                read("twins", "executor_queue_remaining_tasks"),
                Some(2_147_483_647.0)
            );
        }

        let ended = old.executor();
        drop((old_gate, old));
        assert_eq!(read_all(), [3., 2., 1.]);
        ended.refresh_metrics();
        assert_eq!(read_all(), [3., 2., 1.]);
        gate.open();
        eventually("the other stays fresh", || read_all() == [3., 0., 3.]);
    });
}
