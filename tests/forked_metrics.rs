//! Metrics across a fork. It is one test, since another's thread could hold a lock of the recorder
//! at the fork.

#![cfg(all(feature = "metrics", unix, not(corepool_loom)))]

mod support;

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use corepool::{Sampling, ThreadPool};
use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, Recorder, SharedString, Unit};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusRecorder};
use support::fork::in_child;
use support::{Tally, eventually};

/// A recorder with a lock, which a pool's own thread holds for long enough to fork meanwhile.
struct Locking {
    exporter: PrometheusRecorder,
    lock: Mutex<()>,
    refreshes: Arc<Tally>,
}

impl Recorder for Locking {
    fn describe_counter(&self, name: KeyName, _: Option<Unit>, _: SharedString) {
        let _held = self.lock.lock().unwrap();
        if name.as_str() == "executor_panics_total"
            && thread::current().name() == Some("unused-metrics")
        {
            self.refreshes.bump();
            thread::sleep(Duration::from_millis(50));
        }
    }

    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, about: &Metadata<'_>) -> Counter {
        self.exporter.register_counter(key, about)
    }

    fn register_gauge(&self, key: &Key, about: &Metadata<'_>) -> Gauge {
        self.exporter.register_gauge(key, about)
    }

    fn register_histogram(&self, key: &Key, about: &Metadata<'_>) -> Histogram {
        self.exporter.register_histogram(key, about)
    }
}

#[test]
fn pools_that_were_built_before_a_fork_publish_in_the_child() {
    let (exporter, refreshes) = (
        PrometheusBuilder::new().build_recorder(),
        Arc::new(Tally::new()),
    );
    let scrapes = exporter.handle();
    let recorder = Locking {
        exporter,
        lock: Mutex::default(),
        refreshes: Arc::clone(&refreshes),
    };
    assert!(metrics::set_global_recorder(recorder).is_ok());
    let shows = |line: &str| scrapes.render().lines().any(|shown| shown == line);
    let build = |name| {
        let builder = ThreadPool::single().name(name).metrics();
        builder.timing(Sampling::Every).build().unwrap()
    };
    let (unused, used) = (build("unused"), build("used"));
    used.submit(|| ()).unwrap().join().unwrap();
    used.refresh_metrics();

    eventually("a refresh is under way", || refreshes.get() > 0);
    let unused = in_child(unused, |pool| {
        pool.submit(|| ()).unwrap().join().unwrap();
        eventually("the child refreshes", || {
            shows(r#"executor_completed_tasks_total{name="unused"} 1"#)
        });
        pool.execute(|| ()).unwrap();
        let executor = pool.executor();
        drop(pool);
        assert!(shows(r#"executor_completed_tasks_total{name="unused"} 2"#));
        assert_eq!(executor.stats().panicked, 0);
    });

    let unused = in_child(unused, |untouched| {
        let executor = untouched.executor();
        drop(untouched);
        assert_eq!(executor.stats().panicked, 0);
    });

    // This one has lost its threads. A new pool takes over its name.
    let _used = in_child(used, |lost| {
        let new = build("used");
        new.submit(|| ()).unwrap().join().unwrap();
        lost.execute(|| ()).unwrap_err();
        lost.refresh_metrics();
        assert!(shows(
            r#"executor_rejected_tasks_total{name="used",reason="forked"} 1"#
        ));
        assert!(shows(r#"executor_completed_tasks_total{name="used"} 2"#));
        assert!(shows(r#"executor_pool_max_threads{name="used"} 1"#));
    });

    unused.resize(1, 7).unwrap();
    eventually("the parent goes on", || {
        shows(r#"executor_pool_max_threads{name="unused"} 7"#)
    });
}
