//! `size --trace` and `load --trace`, and the logs that they read.

use corepool::{Queue, Settings};
use serde_json::{Value, json};

use crate::{Folder, assert_has, number};

/// On one thread with one place: the second task waits 1 s, the third is rejected, the fourth
/// arrives as the first ends and waits 0.25 s, and the fifth finds the pool idle.
const CLEAN: &str = "arrival,duration_ms
2025-01-31T12:00:00Z,1500
2025-01-31T12:00:00.5Z,250
2025-01-31T12:00:01Z,12.5
2025-01-31T12:00:01.5Z,250
2025-01-31T12:00:03Z,1000
";
const ONE_THREAD: &str = "size --trace log.csv --threads 1 --queue 1";

fn with_log(contents: impl AsRef<[u8]>) -> Folder {
    let folder = Folder::new();
    folder.write("log.csv", contents);
    folder
}

#[track_caller]
fn predict(log: impl AsRef<[u8]>, flags: &str) -> Value {
    with_log(log).json(&format!("{ONE_THREAD} {flags}"))["prediction"].take()
}

/// The tasks of `CLEAN` under another header, each row from its arrival and its length in seconds.
fn respelled(header: &str, row: impl Fn(f64, f64) -> String) -> String {
    let tasks = [
        (0.0, 1.5),
        (0.5, 0.25),
        (1.0, 0.0125),
        (1.5, 0.25),
        (3.0, 1.0),
    ];
    let rows = tasks.map(|(arrival, length)| row(arrival, length));
    format!("{header}\n{}\n", rows.join("\n"))
}

/// Ten tasks of a second at once, every ten seconds.
fn bursts() -> Folder {
    let rows: String = (0..200)
        .map(|task| format!("{},1\n", task / 10 * 10))
        .collect();
    with_log(format!("time_s,duration_s\n{rows}"))
}

#[test]
fn a_replay_is_exact() {
    let expected = json!({
        "throughput_per_second": 1.0,
        "utilisation": 0.75,
        "rejection_probability": 0.2,
        "wait_probability": 0.5,
        "mean_wait_seconds": 0.3125,
        "mean_response_seconds": 1.0625,
        "wait_seconds": {"p50": 0.0, "p90": 1.0, "p99": 1.0},
        "response_seconds": {"p50": 1.0, "p90": 1.5, "p99": 1.5},
    });
    assert_eq!(predict(CLEAN, ""), expected);
    for (target, is_met) in [("1s", true), ("999ms", false)] {
        let report = with_log(CLEAN).json(&format!("{ONE_THREAD} --queue-wait {target}"));
        assert_eq!(report["meets_target"], is_met);
    }
}

#[test]
fn a_log_as_people_save_it_reads_the_same() {
    let (header, rows) = CLEAN.split_once('\n').unwrap();
    let reversed: Vec<_> = rows.lines().rev().collect();
    let epoch = 1_738_324_800.0;
    let logs = [
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        CLEAN
            .replace(',', ";")
            .replace('.', ",")
            .replace("1500", "1.500"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', " , ").replace('\n', ",\n\n,,\n"),
        CLEAN.replace("1500", "\"1,500\""),
        CLEAN.replace('T', " ").replace('Z', ""),
        CLEAN.replace('-', "/").replace('Z', " UTC"),
        CLEAN.replace("12:00:03Z", "17:30:03 +0530"),
        format!("Orders, January\nStart time,2025-01-31\n\n# from the gateway\n{CLEAN}# end"),
        format!("{header}\n{}", reversed.join("\n")),
        CLEAN.replace("12.5\n", &format!("12.5\n{header}\n")),
        respelled("Label,Duration (s),TimeStamp", |at, length| {
            format!("\"a,\nb\",{length},{}", epoch + at)
        }),
        respelled("ts,elapsedMicros", |at, length| {
            format!("{},{}", (epoch + at) * 1e3, length * 1e6)
        }),
        respelled("time,latency", |at, length| {
            format!("{:.0}000000,{} ms", (epoch + at) * 1e3, length * 1e3)
        }),
        respelled("start_s,duration", |at, length| format!("{at},PT{length}S")),
        respelled("end_time_s,duration_s", |at, length| {
            format!("{},{length}", at + length)
        }),
    ];
    let expected = predict(CLEAN, "");
    for log in logs {
        assert_eq!(predict(&log, ""), expected, "{log}");
    }
    let utf_16: Vec<_> = format!("\u{feff}{CLEAN}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_eq!(predict(utf_16, ""), expected);
}

#[test]
fn flags_say_what_a_header_does_not() {
    let log = respelled("logged,rt,duration", |at, length| {
        format!("{},{length},x", (at + length) * 1e3)
    });
    let flags =
        "--time-column Logged --time-unit ms --times ends --duration-column rt --duration-unit s";
    assert_eq!(predict(log, flags), predict(CLEAN, ""));
    for (mark, seconds) in [("point", 1.5), ("comma", 0.0015)] {
        let prediction = predict(
            "time_s,duration_ms\n0,\"1,500\"",
            &format!("--decimal-mark {mark}"),
        );
        assert_eq!(prediction["mean_response_seconds"], seconds);
    }
}

#[test]
fn the_order_of_tasks_that_arrive_together_does_not_matter() {
    let log = |lengths: [u8; 3]| {
        format!(
            "time_s,duration_s\n{}",
            lengths.map(|length| format!("0,{length}\n")).concat()
        )
    };
    assert_eq!(predict(log([1, 2, 3]), ""), predict(log([3, 1, 2]), ""));
}

#[test]
fn a_blank_duration_gets_the_mean_and_task_time_gives_every_length() {
    let folder = with_log(
        "arrival,duration_ms,label,outcome
2025-01-31T12:00:00.000000001Z,100.000,time,completed
2025-01-31T12:00:01Z,,\"a,b\",rejected
2025-01-31T12:00:02Z,300.000,,completed
",
    );
    let report = folder.json(ONE_THREAD);
    assert_eq!(report["trace"]["blank_durations"], 1);
    assert_eq!(report["prediction"]["response_seconds"]["p50"], 0.2);
    let fixed = folder.json(&format!("{ONE_THREAD} --task-time 7ms"));
    assert_eq!(fixed["prediction"]["response_seconds"]["p99"], 0.007);
    assert_has(&fixed["warnings"].to_string(), &["replaces", "duration_ms"]);
    let coarse = with_log("timestamp\n1738324800\n1738324800")
        .json(&format!("{ONE_THREAD} --task-time 7ms"));
    assert_eq!(coarse["prediction"]["response_seconds"]["p99"], 0.014);
    assert_has(&coarse["warnings"].to_string(), &["whole seconds"]);
}

#[test]
fn what_is_wrong_or_ambiguous_names_its_line() {
    let third = "2025-01-31T12:00:01Z";
    for (log, words) in [
        (String::new(), &["log.csv", "empty"][..]),
        ("arrival,duration_ms\n".into(), &["no rows"]),
        ("a,b\n1,2".into(), &["`a,b`", "--time-column"]),
        (
            CLEAN.replace("_ms", ""),
            &["line 2", "`1500`", "--duration-unit"],
        ),
        (
            CLEAN.replace("duration_ms", "size"),
            &["line 1", "`size`", "--task-time"],
        ),
        (
            CLEAN.replace("arrival", "start,timestamp"),
            &["ambiguous", "--time-column"],
        ),
        (CLEAN.replace("12.5", "12,5"), &["line 4", "more cells"]),
        (CLEAN.replace(",12.5", ""), &["line 4", "ends before"]),
        (CLEAN.replace("12.5", "-2"), &["line 4", "negative"]),
        (CLEAN.replace("12.5", "1e9"), &["line 4", "24 hours"]),
        (
            CLEAN.replace("12.5", "NaN").replace('\n', "\r\n\r\n"),
            &["line 7", "`NaN`"],
        ),
        (
            CLEAN.replace("12.5", "\"12.5"),
            &["line 4", "quote is not closed"],
        ),
        (
            CLEAN.replace("12.5", "\"1,250\""),
            &["line 4", "`1,250`", "--decimal-mark"],
        ),
        (
            CLEAN.replace("12.5", "1.250").replace(',', ";"),
            &["line 4", "--decimal-mark"],
        ),
        (CLEAN.replace("01Z", "01"), &["line 4", "no zone", "line 2"]),
        (
            CLEAN.replace(third, "01/02/2025 12:00"),
            &["line 4", "not a time"],
        ),
        (
            CLEAN.replace(third, "2025-01-31"),
            &["line 4", "time of day"],
        ),
        (
            CLEAN.replace(third, "1970-01-01T00:00:00Z"),
            &["line 4", "over a year"],
        ),
        (
            "time,duration_s\n45000.5,1".into(),
            &["line 2", "--time-unit"],
        ),
        ("time_s,duration_s\n1,\n2,0".into(), &["blank or zero"]),
    ] {
        with_log(log).assert_refused(ONE_THREAD, words);
    }
    for flags in [
        "--rate 5",
        "--peak-rate 5",
        "--duration-unit parsec",
        "--duration-column x",
        "--time-column x",
    ] {
        let args = format!("size --trace log.csv --queue-wait 1s {flags}");
        with_log(CLEAN).assert_refused(&args, &[flags.split(' ').next().unwrap()]);
    }
    with_log(CLEAN).assert_refused(
        "size --trace log.csv --response-time 1s",
        &["impossible", "1.5 s"],
    );
}

#[test]
fn the_recommendation_is_the_fewest_threads_for_the_bursts() {
    let (folder, args) = (bursts(), "size --trace log.csv --queue-wait 1s");
    let report = folder.json(args);
    // A burst must start within a second, which is two rounds.
    assert_eq!(report["recommended"]["max_threads"], 5);
    assert_eq!(report["recommended"]["queue_capacity"], 5);
    for (answer, meets_goal) in [
        ("rule_of_thumb", false),
        ("formula", false),
        ("recommended", true),
    ] {
        let answer = &report[answer];
        assert_eq!(answer["meets_goal"], meets_goal);
        let pool = format!(
            "--threads {} --queue {}",
            answer["max_threads"], answer["queue_capacity"]
        );
        assert_eq!(
            folder.json(&format!("{args} {pool}"))["prediction"],
            answer["prediction"]
        );
    }
    let settings: Settings = toml::from_str(&folder.text(&format!("{args} --toml"))).unwrap();
    assert_eq!(
        (settings.core_threads, settings.queue),
        (5, Queue::Bounded(5))
    );
    assert_has(
        &folder.text(&format!("{args} --plot log.svg")),
        &["200 tasks", "misses the goal"],
    );
    folder.assert_plot(
        "log.svg",
        &["recommended: 5 threads", "formula", "longest wait"],
    );

    // Steady task times can meet a target that exponential ones cannot.
    let steady = folder.json("size --trace log.csv --response-time 2s");
    assert_eq!(
        (&steady["formula"], &steady["recommended"]["max_threads"]),
        (&Value::Null, &5.into())
    );
}

#[test]
fn load_plays_a_trace_beside_its_replay() {
    let folder = with_log("time_ms,duration_ms\n0,20\n0,20\n0,20\n30,10\n3600000,10");
    folder.write("pool.toml", "core_threads = 1\nqueue_capacity = 10");
    let args = "load pool.toml --trace log.csv --duration 50ms";
    let report = folder.json(&format!("{args} --plot run.svg"));
    assert_eq!(report["measured"]["completed"], 4);
    assert_eq!(report["prediction"]["mean_wait_seconds"], 0.0225);
    assert!(number(&report["measured"]["mean_wait_seconds"]) >= 0.0225);
    let [rate, seconds] =
        ["throughput_per_second", "elapsed_seconds"].map(|key| number(&report["measured"][key]));
    assert!((rate * seconds - 4.0).abs() < 1e-9);
    folder.assert_plot("run.svg", &["4 tasks"]);
    folder.assert_refused(&format!("{args} --arrivals constant"), &["--arrivals"]);
}
