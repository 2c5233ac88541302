//! What a snapshot holds.

use corepool::{Inspector, Settings, ThreadPool};
use serde_json::json;

use crate::rig::{Served, assert_refused, db};
use crate::support::{Gate, Tally, eventually};

#[test]
fn it_has_the_settings_the_numbers_and_the_running_tasks() {
    let pool = db(ThreadPool::fixed(2));
    let (served, gate) = (Served::read_only(&pool), Gate::new());
    let report = pool.task().label("report").key(7).group("acme");
    let (submitted, line) = (report.execute(gate.task()), line!());
    submitted.unwrap();
    gate.await_arrivals(1);
    pool.execute(gate.task()).unwrap();
    gate.await_arrivals(2);
    pool.task().group("acme").execute(|| ()).unwrap();

    let seen = &served.pools()[0];
    let settings: Settings = serde_json::from_value(seen["settings"].clone()).unwrap();
    assert_eq!(settings, pool.settings());
    for (name, count) in [("threads", 2), ("active", 2), ("queued", 1)] {
        assert_eq!(seen["stats"][name], count, "{name}");
    }
    let acme = json!({ "name": "acme", "running": 1, "queued": 1, "limits": null });
    assert_eq!(seen["groups"], json!([acme]));
    let [oldest, other] = &seen["running"].as_array().unwrap()[..] else {
        panic!("{seen}");
    };
    for (name, text) in [("label", "report"), ("key", "7"), ("group", "acme")] {
        assert_eq!((&oldest[name], &other[name]), (&json!(text), &json!(null)));
    }
    let location = oldest["location"].as_str().unwrap();
    assert!(
        location.starts_with(&format!("{}:{line}:", file!())),
        "{location}"
    );
    assert_ne!(oldest["id"], other["id"]);
    assert!(other["age_seconds"].as_f64() >= Some(0.25));
    if cfg!(target_os = "linux") {
        let name =
            std::fs::read_to_string(format!("/proc/self/task/{}/comm", oldest["os_thread_id"]));
        assert_eq!(name.unwrap().trim(), oldest["thread"]);
    }
}

#[test]
fn a_watch_counts_each_task_in_one_interval() {
    let pool = db(ThreadPool::single());
    let served = Served::read_only(&pool);
    pool.submit(|| "before the watch").unwrap().join().unwrap();
    let mut watch = served.send(json!({ "command": "watch", "interval_seconds": 0.25 }));
    assert_eq!(watch.reply()["pools"][0]["recent"]["completed"], 0);
    (0..5).for_each(|_| pool.execute(|| ()).unwrap());
    let (mut completed, mut timed) = (0, 0);
    eventually("the pool is seen at rest", || {
        let pool = &watch.reply()["pools"][0];
        let count = pool["recent"]["completed"].as_u64().unwrap();
        completed += count;
        timed += pool["recent"]["wait_seconds"]["count"]
            .as_u64()
            .unwrap_or(0);
        pool["stats"]["completed"] == 6 && count == 0
    });
    assert_eq!((completed, timed), (5, 5));
}

#[test]
fn a_pool_without_timing_has_no_running_tasks() {
    let pool = ThreadPool::single().name("db").build().unwrap();
    let (served, gate) = (Served::changeable(&pool), Gate::new());
    pool.execute(gate.task()).unwrap();
    gate.await_arrivals(1);
    let seen = &served.pools()[0];
    assert_eq!(seen["stats"]["active"], 1);
    assert_eq!(
        (&seen["running"], &seen["timing"]),
        (&json!([]), &json!(null))
    );
    let cancel = json!({ "command": "cancel", "pool": "db", "id": 1 });
    assert_refused(&served.ask(cancel), "build it with `timing`");
}

#[test]
fn no_pool_is_kept_alive_even_while_it_is_watched_and_recorded() {
    let freed = Tally::new();
    let guard = freed.on_drop();
    let pool = db(ThreadPool::single().on_thread_start(move || _ = &guard));
    let served = Served::changeable(&pool);
    let mut watch = served.send(json!({ "command": "watch", "interval_seconds": 3600 }));
    let mut record =
        served.send(json!({ "command": "record", "pool": "db", "duration_seconds": 3600 }));
    watch.reply();
    record.reply();
    drop(pool);
    eventually("the pool is freed", || freed.get() == 1);
    assert_eq!(served.pools(), json!([]));
}

#[test]
fn a_name_finds_the_one_live_pool_that_has_it() {
    let first = db(ThreadPool::single());
    let served = Served::new(
        Inspector::builder()
            .pool(&first)
            .pool(&first)
            .allow_changes(),
    );
    let pause = |name| served.ask(json!({ "command": "pause", "pool": name }));
    assert_eq!(served.pools().as_array().unwrap().len(), 1);
    assert_refused(
        &pause("bd"),
        "no pool is named `bd`; the program serves `db`",
    );

    let second = db(ThreadPool::single());
    served.inspector.add(&second);
    assert_refused(&pause("db"), "several pools");
    let _handle_to_first = first.executor();
    drop(first);
    pause("db");
    assert!(second.stats().paused);
}
