//! Settings in TOML, JSON, YAML, a map of strings, and a format that does not describe itself.

#![cfg(all(feature = "serde", not(corepool_loom)))]

use std::collections::BTreeMap;
use std::sync::{Arc, RwLock, mpsc};
use std::time::Duration;

use corepool::{Growth, Policy, Queue, Settings, ThreadPool};
use serde::Deserialize;
use serde::de::value::{Error as ValueError, MapDeserializer};

fn with(change: impl FnOnce(&mut Settings)) -> Settings {
    let mut settings = Settings::default();
    change(&mut settings);
    settings
}

#[track_caller]
fn read(text: &str) -> Settings {
    toml::from_str(text).unwrap_or_else(|error| panic!("{text}: {error}"))
}

fn from_strings<'a>(
    pairs: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Result<Settings, ValueError> {
    Settings::deserialize(MapDeserializer::new(pairs.into_iter()))
}

/// Only the message counts: the error's display quotes the source, which always holds the key.
#[track_caller]
fn assert_refused(text: &str, words: &[&str]) {
    let error = toml::from_str::<Settings>(text).expect_err(text);
    let message = error.message();
    assert!(!message.contains('\n'), "{message}");
    for word in words {
        assert!(message.contains(word), "{text}: no {word:?} in: {message}");
    }
}

fn every_key() -> Settings {
    with(|s| {
        s.name = Some("db".into());
        s.thread_name_prefix = Some("db-worker-".into());
        (s.core_threads, s.max_threads) = (4, 16);
        s.queue = Queue::Priority(1000);
        s.keep_alive = Duration::from_secs(90);
        s.allow_core_timeout = true;
        s.when_full = Policy::CallerRuns;
        s.growth = Growth::ThreadsFirst;
        s.max_queue_wait = Some(Duration::from_millis(500));
    })
}

fn stored_as(stem: &str) -> Settings {
    match stem {
        "every_key" | "every_key_bom_crlf" => every_key(),
        "no_limits" => with(|s| {
            (s.core_threads, s.max_threads) = (0, usize::MAX);
            s.queue = Queue::Bounded(usize::MAX);
            s.keep_alive = Duration::MAX;
            s.max_queue_wait = Some(Duration::MAX);
        }),
        "spring_boot" => with(|s| {
            s.thread_name_prefix = Some("task-".into());
            (s.core_threads, s.max_threads) = (8, 2_147_483_647);
            s.queue = Queue::Bounded(2_147_483_647);
            s.allow_core_timeout = true;
        }),
        "spring_bean" => with(|s| {
            s.thread_name_prefix = Some("mail-".into());
            (s.core_threads, s.max_threads) = (2, 10);
            s.queue = Queue::Handoff;
            s.keep_alive = Duration::from_secs(300);
            s.when_full = Policy::DiscardOldest;
        }),
        "new_keys" => with(|s| {
            (s.core_threads, s.max_threads) = (2, 64);
            s.queue = Queue::Bounded(1000);
            s.growth = Growth::Adaptive;
            s.max_run_time = Some(Duration::from_secs(90));
            s.max_running_per_group = Some(4);
        }),
        "no_new_limits" => with(|s| {
            (s.core_threads, s.max_threads) = (1, 1);
            s.max_run_time = Some(Duration::MAX);
            s.max_running_per_group = Some(usize::MAX);
        }),
        "per_key" => with(|s| {
            (s.core_threads, s.max_threads) = (2, 64);
            s.queue = Queue::Bounded(1000);
            s.growth = Growth::ThreadsFirst;
            s.max_queued_per_key = Some(8);
        }),
        "no_limit_per_key" => with(|s| {
            (s.core_threads, s.max_threads) = (1, 1);
            s.max_queued_per_key = Some(usize::MAX);
        }),
        _ => panic!("no expected value for {stem}"),
    }
}

/// Checks each file of one version, and counts them.
fn open_stored(version: &str) -> usize {
    let folder = format!(
        "{}/tests/settings_files/{version}",
        env!("CARGO_MANIFEST_DIR")
    );
    let mut opened = 0;
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let bytes = std::fs::read(&path).unwrap();
        let text = || std::str::from_utf8(&bytes).unwrap();
        let name = path.file_name().unwrap().to_str().unwrap();
        let (stem, format) = name.split_once('.').unwrap();
        let settings: Settings = match format {
            "toml" => read(text()),
            "json" => serde_json::from_slice(&bytes).unwrap(),
            "yaml" => serde_norway::from_slice(&bytes).unwrap(),
            "postcard" => postcard::from_bytes(&bytes).unwrap(),
            "env" => from_strings(text().lines().map(|l| l.split_once('=').unwrap())).unwrap(),
            _ => panic!("no reader for {name}"),
        };
        assert_eq!(settings, stored_as(stem), "{name}");
        opened += 1;
    }
    opened
}

#[test]
fn stored_version_1_files_open() {
    assert_eq!(open_stored("v1"), 9);
}

#[test]
fn stored_version_2_files_open() {
    assert_eq!(open_stored("v2"), 6);
}

#[test]
fn stored_version_3_files_open() {
    assert_eq!(open_stored("v3"), 6);
}

#[test]
fn the_key_of_version_3_is_written_as_it_is_stored() {
    let settings = stored_as("per_key");
    assert_eq!(
        toml::to_string(&settings).unwrap(),
        include_str!("settings_files/v3/per_key.toml")
    );
    assert_eq!(
        postcard::to_allocvec(&settings).unwrap(),
        include_bytes!("settings_files/v3/per_key.postcard")
    );
}

#[test]
fn the_limit_of_version_3_may_be_null_but_not_wrong() {
    assert_eq!(
        serde_json::from_str::<Settings>(r#"{"maxQueuedPerKey": null}"#).unwrap(),
        Settings::default()
    );
    assert_refused(
        "max-queued-per-key = 0",
        &["`max-queued-per-key`", "at least 1"],
    );
    assert_refused("max_queued_per_key = -1", &["max_queued_per_key"]);
    let error = ThreadPool::single()
        .max_queued_per_key(0)
        .build()
        .unwrap_err();
    assert_eq!(error.setting(), "max_queued_per_key");
}

#[test]
fn the_keys_of_version_2_are_written_and_read_back() {
    let written = toml::to_string(&stored_as("new_keys")).unwrap();
    assert_eq!(written, include_str!("settings_files/v2/new_keys.toml"));
    for settings in ["new_keys", "no_new_limits"].map(stored_as) {
        let bytes = postcard::to_allocvec(&settings).unwrap();
        assert_eq!(postcard::from_bytes::<Settings>(&bytes).unwrap(), settings);
        assert_eq!(read(&toml::to_string(&settings).unwrap()), settings);
    }
}

#[test]
fn the_limits_of_version_2_may_be_null_but_not_wrong() {
    let nulls = r#"{"maxRunTime": null, "maxRunningPerGroup": null}"#;
    assert_eq!(
        serde_json::from_str::<Settings>(nulls).unwrap(),
        Settings::default()
    );
    assert_refused("max_run_time = 30", &["max_run_time", "needs a unit"]);
    assert_refused(
        "max_running_per_group = 0",
        &["max_running_per_group", "at least 1"],
    );
    assert_refused("max_running_per_group = -1", &["max_running_per_group"]);
    assert_refused("growth = 'adapt'", &["growth", "adaptive"]);
}

#[test]
fn a_live_pool_takes_the_keys_of_version_2_and_gives_them_up() {
    let pool = ThreadPool::single().build().unwrap();
    let mut loaded = stored_as("new_keys");
    loaded.max_run_time = Some(Duration::from_millis(1));
    pool.reconfigure(|settings| *settings = loaded.clone())
        .unwrap();
    assert!(pool.stats().limit >= 2);
    let endless = pool
        .submit(|| corepool::sleep(Duration::from_secs(10)))
        .unwrap();
    assert!(matches!(endless.join(), Err(corepool::TaskError::TimedOut)));

    pool.reconfigure(|settings| *settings = read("")).unwrap();
    assert_eq!(
        (pool.settings(), pool.stats().limit),
        (Settings::default(), 0)
    );
}

#[test]
fn what_is_written_is_version_1() {
    let written = |stem| toml::to_string(&stored_as(stem)).unwrap();
    assert_eq!(
        written("every_key"),
        include_str!("settings_files/v1/every_key.toml")
    );
    assert_eq!(
        written("no_limits"),
        include_str!("settings_files/v1/no_limits.toml")
    );
}

fn edge_cases() -> Vec<Settings> {
    let mut cases = vec![Settings::default(), every_key()];
    for count in [
        1,
        usize::MAX / 2,
        usize::MAX / 2 + 1,
        usize::MAX - 1,
        usize::MAX,
    ] {
        cases.push(with(|s| (s.core_threads, s.max_threads) = (count, count)));
        cases.push(with(|s| s.queue = Queue::Bounded(count)));
        cases.push(with(|s| s.queue = Queue::Priority(count)));
        cases.push(with(|s| s.max_queued_per_key = Some(count)));
    }
    cases.extend([Queue::Unbounded, Queue::Handoff].map(|queue| with(|s| s.queue = queue)));
    for policy in [Policy::Discard, Policy::DiscardOldest, Policy::Block] {
        cases.push(with(|s| s.when_full = policy));
    }
    for seconds in [0, 1, 86_400, 1 << 40, i64::MAX as u64 + 1, u64::MAX] {
        for nanos in [0, 1, 1_000, 999_999_998, 999_999_999] {
            let duration = Duration::new(seconds, nanos);
            cases.push(with(|s| {
                (s.keep_alive, s.max_queue_wait) = (duration, Some(duration))
            }));
        }
    }
    for name in [
        "",
        " padded ",
        "007",
        "true",
        "null",
        "~",
        "a\"b\n#: c",
        "数据库",
    ] {
        cases.push(with(|s| s.name = Some(name.into())));
    }
    cases
}

#[test]
fn everything_written_reads_back_equal() {
    for settings in edge_cases() {
        assert_eq!(read(&toml::to_string(&settings).unwrap()), settings);

        let json = serde_json::to_string(&settings).unwrap();
        assert_eq!(serde_json::from_str::<Settings>(&json).unwrap(), settings);

        let yaml = serde_norway::to_string(&settings).unwrap();
        assert_eq!(serde_norway::from_str::<Settings>(&yaml).unwrap(), settings);

        // The second value shows that the first is read to its end and no further.
        let pair = (settings, 7_u8);
        let bytes = postcard::to_allocvec(&pair).unwrap();
        assert_eq!(
            postcard::from_bytes::<(Settings, u8)>(&bytes).unwrap(),
            pair
        );
    }
}

#[test]
fn invalid_settings_are_not_written() {
    let error = serde_json::to_string(&with(|s| s.queue = Queue::Bounded(0))).unwrap_err();
    assert!(error.to_string().contains("capacity must be at least 1"));
}

#[test]
fn omitted_keys_take_the_defaults() {
    assert_eq!(read(""), Settings::default());
    assert_eq!(
        serde_norway::from_str::<Settings>("").unwrap(),
        Settings::default()
    );
    let threads = |text| (read(text).core_threads, read(text).max_threads);
    assert_eq!(threads("core_threads = 5000"), (5000, 5000));
    assert_eq!(threads("core_threads = 0"), (0, 1));
    assert_eq!(threads("max_threads = 1"), (1, 1));
    assert_eq!(
        threads("max_threads = 5000"),
        (Settings::default().core_threads, 5000)
    );
}

#[test]
fn a_max_above_core_grows_threads_first_unless_the_file_chooses() {
    for (choice, growth) in [
        ("", Growth::ThreadsFirst),
        ("when_full = 'block'", Growth::ThreadsFirst),
        ("queue = 'bounded'", Growth::QueueFirst),
        ("queue-capacity = 65536", Growth::QueueFirst),
        ("queue_capacity = 9", Growth::QueueFirst),
        ("growth = 'queue_first'", Growth::QueueFirst),
        ("growth = 'adaptive'", Growth::Adaptive),
    ] {
        for sizes in ["max_threads = 5000", "core-size = 1\nmaxPoolSize = 4"] {
            let text = format!("{sizes}\n{choice}");
            assert_eq!(pool_from(&text).settings().growth, growth, "{text}");
        }
        let resized = pool_from(&format!("core_threads = 1\n{choice}"));
        resized.resize(1, 4).unwrap();
        assert_eq!(resized.settings().growth, growth, "{choice}");
    }
}

#[test]
fn a_written_file_keeps_its_growth() {
    let queue_first = with(|s| (s.core_threads, s.max_threads) = (1, 64));
    let written = toml::to_string(&queue_first).unwrap();
    assert_eq!(pool_from(&written).settings().growth, Growth::QueueFirst);
    let pool = ThreadPool::builder().build().unwrap();
    reload(&pool, &written).unwrap();
    assert_eq!(pool.settings(), queue_first);
}

#[test]
fn null_is_only_for_settings_that_may_be_absent() {
    let json = r#"{"name": null, "thread_name_prefix": null, "max_queue_wait": null}"#;
    assert_eq!(
        serde_json::from_str::<Settings>(json).unwrap(),
        Settings::default()
    );
    for key in ["core_threads", "queue", "keep_alive", "allow_core_timeout"] {
        let error = serde_norway::from_str::<Settings>(&format!("{key}:")).unwrap_err();
        assert!(
            error.to_string().contains(&format!("`{key}` = null")),
            "{error}"
        );
    }
}

#[test]
fn settings_nest_in_a_larger_file() {
    let text = "[db]\ncore_threads = 3\n[mail]\nqueue = 'handoff'";
    let pools: BTreeMap<String, Settings> = toml::from_str(text).unwrap();
    assert_eq!(pools["db"].core_threads, 3);
    assert_eq!(pools["mail"].queue, Queue::Handoff);
}

#[test]
fn aliases_mean_what_their_key_means() {
    for (key, value, aliases) in [
        (
            "core_threads",
            "77",
            "core-threads coreThreads core-size corePoolSize CORESIZE",
        ),
        (
            "max_threads",
            "77",
            "max-size maxPoolSize maximumPoolSize MAX_SIZE",
        ),
        ("queue_capacity", "77", "queue-capacity queueCapacity"),
        ("keep_alive", "'7s'", "keep-alive keepAlive keepAliveTime"),
        (
            "allow_core_timeout",
            "true",
            "allow-core-thread-timeout allowCoreThreadTimeOut",
        ),
        (
            "when_full",
            "'block'",
            "when-full rejectedExecutionHandler rejection-policy",
        ),
        ("max_queue_wait", "'7s'", "max-queue-wait maxQueueWait"),
    ] {
        let expected = read(&format!("{key} = {value}"));
        assert_ne!(expected, Settings::default());
        for alias in aliases.split(' ') {
            assert_eq!(read(&format!("{alias} = {value}")), expected, "{alias}");
        }
    }
}

#[test]
fn words_match_in_any_style() {
    for (policy, words) in [
        (Policy::Abort, "abort AbortPolicy ABORT"),
        (
            Policy::CallerRuns,
            "caller-runs CallerRuns CallerRunsPolicy CALLER_RUNS",
        ),
        (Policy::Discard, "discard DiscardPolicy"),
        (
            Policy::DiscardOldest,
            "discard-oldest DiscardOldestPolicy DISCARD_OLDEST",
        ),
        (Policy::Block, "block Block"),
    ] {
        for word in words.split(' ') {
            assert_eq!(read(&format!("when_full = '{word}'")).when_full, policy);
        }
    }
    assert_eq!(read("queue = 'Hand-Off'").queue, Queue::Handoff);
    assert_eq!(read("growth = 'ThreadsFirst'").growth, Growth::ThreadsFirst);
    for (word, value) in [
        ("TRUE", true),
        ("yes", true),
        ("on", true),
        ("No", false),
        ("off", false),
    ] {
        let settings = from_strings([("allow_core_timeout", word)]).unwrap();
        assert_eq!(settings.allow_core_timeout, value);
    }
}

#[test]
fn kind_and_capacity_make_one_queue() {
    for (text, queue) in [
        ("queue_capacity = 0", Queue::Handoff),
        ("queue_capacity = 0\nqueue = 'bounded'", Queue::Handoff),
        ("queue_capacity = 0\nqueue = 'handoff'", Queue::Handoff),
        ("queue_capacity = ' 9 '", Queue::Bounded(9)),
        ("queue = 'bounded'", Queue::Bounded(65_536)),
        ("queue = 'priority'", Queue::Priority(65_536)),
        (
            "queue = 'unbounded'\nqueue_capacity = 'unlimited'",
            Queue::Unbounded,
        ),
    ] {
        assert_eq!(read(text).queue, queue, "{text}");
    }
    for (kind, capacity) in [
        ("unbounded", 10),
        ("unbounded", 0),
        ("handoff", 10),
        ("priority", 0),
    ] {
        let text = format!("queue = '{kind}'\nqueue-capacity = {capacity}");
        assert_refused(&text, &["`queue-capacity`", "contradicts `queue`", kind]);
    }
}

#[test]
fn durations_take_friendly_iso_and_spring_forms() {
    for (millis, forms) in [
        (
            500,
            &[
                "500ms",
                "500MS",
                "0.5s",
                "500000us",
                "500000µs",
                "PT0.5S",
                " +500ms ",
            ][..],
        ),
        (
            90_000,
            &[
                "1m 30s",
                "1m30s",
                "90 s",
                "90S",
                "1 minute, 30 seconds",
                "PT1M30S",
                "00:01:30",
            ],
        ),
        (60_000, &["1m", "1M", "PT1M", "pt1m"]),
        (86_400_000, &["1d", "24h", "P1D"]),
        (608_400_000, &["1w 1h", "P7DT1H"]),
    ] {
        for form in forms {
            let keep_alive = read(&format!("keep_alive = '{form}'")).keep_alive;
            assert_eq!(keep_alive, Duration::from_millis(millis), "{form}");
        }
    }
}

#[test]
fn only_keep_alive_seconds_takes_a_bare_number() {
    for (value, millis) in [("45", 45_000), ("'45'", 45_000), ("0.5", 500), ("0", 0)] {
        let keep_alive = read(&format!("keepAliveSeconds = {value}")).keep_alive;
        assert_eq!(keep_alive, Duration::from_millis(millis));
        for key in ["keep_alive", "keepAliveTime", "max-queue-wait"] {
            assert_refused(&format!("{key} = {value}"), &[key, "needs a unit"]);
        }
    }
    for value in ["-1", "nan", "inf", "'60s'", "true"] {
        let text = format!("keep-alive-seconds = {value}");
        assert_refused(&text, &["keep-alive-seconds", "number of seconds"]);
    }
}

#[test]
fn a_bad_value_names_its_key_and_the_cause() {
    for (key, value, cause) in [
        ("keep_alive", "'-5s'", "negative"),
        ("keep_alive", "'5s ago'", "must be a duration"),
        ("keep_alive", "'1,500ms'", "ambiguous"),
        ("keep_alive", "'P1M'", "to weeks"),
        ("keep_alive", "''", "must be a duration"),
        (
            "keep_alive",
            "'99999999999999999999h'",
            "must be a duration",
        ),
        ("keep_alive", "00:01:30", "expected text"),
        ("core-size", "2.5", "whole number"),
        ("core-size", "'1,000'", "whole number"),
        ("core-size", "[4]", "a number"),
        ("max_threads", "'99999999999999999999999'", "too large"),
        ("queue_capacity", "-1", "unlimited"),
        ("queue", "'lifo'", "bounded, unbounded, handoff, priority"),
        ("when_full", "'retry'", "caller_runs"),
        ("growth", "1", "threads_first"),
        ("allow_core_timeout", "'maybe'", "true, false"),
        ("name", "7", "quotes"),
    ] {
        assert_refused(&format!("{key} = {value}"), &[&format!("`{key}`"), cause]);
    }
}

#[test]
fn an_unknown_key_is_refused() {
    assert_refused(
        "core_thread = 4",
        &["unknown key `core_thread`", "core_threads"],
    );
    assert_refused("[pool]\ncore_threads = 4", &["unknown key `pool`"]);
    assert_refused(r#""a\nb" = 4"#, &[r"unknown key `a\nb`"]);
}

#[test]
fn a_key_given_twice_names_both_spellings() {
    assert_refused(
        "core-size = 4\ncorePoolSize = 4",
        &["twice", "`core-size`", "`corePoolSize`"],
    );
    assert_refused(
        "keep_alive = '1s'\nkeepAliveSeconds = 1",
        &["twice", "`keep_alive`", "`keepAliveSeconds`"],
    );
    let error = serde_json::from_str::<Settings>(r#"{"name": null, "name": "a"}"#).unwrap_err();
    assert!(error.to_string().contains("name is given twice"));
}

#[test]
fn invalid_settings_are_refused_in_the_words_of_the_source() {
    assert_refused(
        "core_threads = 8\nmax_threads = 4",
        &["core_threads is 8", "max_threads (4)"],
    );
    assert_refused(
        "corePoolSize = 8\nmax-size = 4",
        &["`corePoolSize`", "`max-size`"],
    );
    assert_refused("max_threads = 0", &["max_threads is 0"]);
    assert_refused(
        "keepAliveSeconds = 0\nallow_core_timeout = true",
        &["`keepAliveSeconds`", "above zero"],
    );
    assert_refused(r#"name = "a\u0000""#, &["name", "NUL"]);
}

#[test]
fn an_error_points_at_its_line() {
    for last_line in ["keep_alive = 60", "colour = 'red'"] {
        let error = toml::from_str::<Settings>(&format!("name = 'a'\n\n{last_line}")).unwrap_err();
        assert!(error.to_string().contains("line 3"), "{error}");
    }
}

fn pool_from(text: &str) -> ThreadPool {
    ThreadPool::builder().settings(read(text)).build().unwrap()
}

fn reload(pool: &ThreadPool, text: &str) -> Result<(), String> {
    let loaded = read(text);
    pool.reconfigure(|settings| *settings = loaded.clone())
        .map_err(|error| error.to_string())
}

#[test]
fn a_reload_gives_a_saturated_pool_more_threads() {
    let pool = pool_from("core_threads = 1\nqueue_capacity = 1");
    let gate = Arc::new(RwLock::new(()));
    // Declared after the pool, so that a failure opens the gate before the pool's drop waits.
    let _closed = gate.write().unwrap();
    let (started, starts) = mpsc::channel();
    let task = || {
        let (gate, started) = (Arc::clone(&gate), started.clone());
        move || {
            let _ = started.send(());
            drop(gate.read());
        }
    };
    let await_start = || starts.recv_timeout(Duration::from_secs(10)).unwrap();
    pool.execute(task()).unwrap();
    await_start();
    pool.execute(task()).unwrap();
    assert!(pool.execute(task()).is_err());

    reload(&pool, "corePoolSize = 2\nqueueCapacity = 2").unwrap();
    await_start();
    pool.execute(task()).unwrap();
    pool.execute(task()).unwrap();
    assert!(pool.execute(task()).is_err());
}

#[test]
fn a_reload_resets_the_keys_that_it_omits() {
    let pool = pool_from(include_str!("settings_files/v1/every_key.toml"));
    assert_eq!(pool.settings(), every_key());
    let fixed_keys = "name = 'db'\nthread_name_prefix = 'db-worker-'\nqueue = 'priority'";
    reload(&pool, fixed_keys).unwrap();
    assert_eq!(pool.settings(), read(fixed_keys));
}

#[test]
fn the_settings_of_a_live_pool_reload_as_they_are() {
    for builder in [
        ThreadPool::builder(),
        ThreadPool::fixed(3),
        ThreadPool::cached().name("io"),
    ] {
        let pool = builder.build().unwrap();
        let before = pool.settings();
        reload(&pool, &toml::to_string(&before).unwrap()).unwrap();
        assert_eq!(pool.settings(), before);
    }
}

#[test]
fn a_reload_that_a_live_pool_cannot_make_changes_nothing() {
    let pool = pool_from("name = 'db'\ncore_threads = 1");
    let before = pool.settings();
    for (text, key) in [
        ("", "name"),
        ("name = 'mail'", "name"),
        (
            "name = 'db'\nthread_name_prefix = 'x'",
            "thread_name_prefix",
        ),
        ("name = 'db'\nqueue = 'priority'", "queue"),
        ("name = 'db'\nqueue_capacity = 0", "queue"),
    ] {
        let error = reload(&pool, &format!("core_threads = 9\n{text}")).unwrap_err();
        assert!(error.starts_with(key) && error.contains("fixed"), "{error}");
        assert_eq!(pool.settings(), before);
    }
}

#[test]
fn an_error_quotes_at_most_a_line() {
    let long = "_".repeat(10_000);
    for text in [
        format!("queue = '{long}'"),
        format!("{long} = 1"),
        format!("queue{long} = 1"),
        format!("queue{long} = []"),
        format!("queue{long} = 'bounded'\nqueue{long}_ = 'bounded'"),
        format!("max{long}size = 0"),
    ] {
        let error = toml::from_str::<Settings>(&text).unwrap_err();
        let message = error.message();
        assert!(
            message.contains("___...") && !message.contains(&long[..81]),
            "{message}"
        );
    }
}

#[path = "settings_recipes/with_config.rs"]
mod with_config;
#[path = "settings_recipes/with_figment.rs"]
mod with_figment;

#[test]
fn the_manual_has_the_recipes_that_are_tested() {
    let manual = include_str!("../docs/settings.md");
    assert!(manual.contains(include_str!("settings_recipes/with_config.rs")));
    assert!(manual.contains(include_str!("settings_recipes/with_figment.rs")));
}

/// Runs again in a process of its own, which can be given an environment and a folder.
#[test]
fn the_recipes_let_the_environment_override_a_file() {
    const VARIABLE: &str = "APP__POOL__MAX_THREADS";
    if std::env::var_os(VARIABLE).is_some() {
        let expected = read("core_threads = 5000\nmax_threads = 7000\nkeep_alive = '5s'");
        assert_eq!(with_config::pool_settings().unwrap(), expected);
        assert_eq!(with_figment::pool_settings().unwrap(), expected);
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let file = "[pool]\ncore-threads = 5000\nmax-threads = 6000";
    std::fs::write(folder.path().join("app.toml"), file).unwrap();
    let child = std::process::Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "the_recipes_let_the_environment_override_a_file"])
        .envs([(VARIABLE, "7000"), ("APP__POOL__KEEP_ALIVE", "5s")])
        .current_dir(folder.path())
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&child.stdout);
    assert!(report.contains("ok. 1 passed"), "{report}");
}

#[test]
fn errors_from_layered_sources_say_what_to_do() {
    use figment::providers::{Format, Serialized, Toml};

    assert_refused("max-threads = 4\nMAX_THREADS = 8", &["spell them alike"]);
    for text in ["core_threads = 5000", "queue = 'unbounded'"] {
        let layers = figment::Figment::from(Serialized::defaults(Settings::default()));
        let error = layers
            .merge(Toml::string(text))
            .extract::<Settings>()
            .unwrap_err();
        assert!(
            error
                .to_string()
                .contains("`Serialized::defaults`, leave it out"),
            "{error}"
        );
    }
    let error = toml::from_str::<Settings>("core_threads = 5000\nmax_threads = 2").unwrap_err();
    assert!(!error.message().contains("figment"));
}
