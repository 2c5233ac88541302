//! The formats of logs, and what their times mean.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{Folder, assert_has, number};

const EPOCH_MILLIS: i64 = 1_738_324_800_000;
/// Arrivals and lengths in milliseconds. Each ends on a whole second, as an access log needs.
const TASKS: [(i64, i64); 5] = [
    (500, 1500),
    (750, 250),
    (1875, 125),
    (1900, 1100),
    (4000, 1000),
];
const ONE_THREAD: &str = "size --trace log --threads 1 --queue 1";
const JMETER: &str = "timeStamp,elapsed,label,responseCode,responseMessage,threadName";

/// One task, with times in milliseconds since 1970.
#[derive(Clone, Copy)]
struct Task {
    start: i64,
    end: i64,
    millis: i64,
    seconds: f64,
}

fn log(header: &str, row: impl Fn(Task) -> String) -> String {
    let rows = TASKS.map(|(arrival, millis)| {
        row(Task {
            start: EPOCH_MILLIS + arrival,
            end: EPOCH_MILLIS + arrival + millis,
            millis,
            seconds: millis as f64 / 1e3,
        })
    });
    format!("{header}\n{}\n", rows.join("\n"))
}

fn date(millis: i64) -> Timestamp {
    Timestamp::from_millisecond(millis).unwrap()
}

fn clf(millis: i64) -> String {
    date(millis).strftime("%d/%b/%Y:%H:%M:%S +0000").to_string()
}

fn access(millis: i64, tail: &str) -> String {
    let time = clf(millis);
    format!(r#"::1 - bob [{time}] "GET /a?b=[1] HTTP/1.1" 200 512 "-" "say \"9.999\" 7.000"{tail}"#)
}

fn gzip(text: impl AsRef<[u8]>) -> Vec<u8> {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    gzip.write_all(text.as_ref()).unwrap();
    gzip.finish().unwrap()
}

fn with_log(contents: impl AsRef<[u8]>) -> Folder {
    let folder = Folder::new();
    folder.write("log", contents);
    folder
}

#[track_caller]
fn assert_has_the_tasks(contents: impl AsRef<[u8]>, flags: &str) -> Value {
    let mut report = with_log(&contents).json(&format!("{ONE_THREAD} {flags}"));
    // The second task waits 1.25 s, the next two find the pool full, and the last finds it idle.
    let (trace, prediction) = (&report["trace"], &report["prediction"]);
    assert_eq!(
        json!([
            trace["tasks"],
            trace["mean_task_seconds"],
            trace["span_seconds"],
            prediction["rejection_probability"],
            prediction["wait_seconds"]["p99"]
        ]),
        json!([5, 0.795, 3.5, 0.4, 1.25]),
        "{}",
        String::from_utf8_lossy(contents.as_ref())
    );
    report["trace"].take()
}

#[test]
fn each_format_is_read_with_no_flag_plain_or_compressed() {
    let csv = [
        log("start_time,end_time", |t| {
            format!("{},{}", date(t.start), date(t.end))
        }),
        log("backend,job_end,job_start", |t| {
            format!("a,{},{}", t.end, t.start)
        }),
        log("startTimeUnixNano,endTimeUnixNano", |t| {
            format!("{}000000,{}000000", t.start, t.end)
        }),
        log("timestamp,start,end", |t| {
            format!("{EPOCH_MILLIS},{},{}", t.start, t.end)
        }),
        log("time,start,end,duration", |t| {
            format!("0,{},{},{}", t.start, t.end, t.millis)
        }),
        log("submitted,started,finished", |t| {
            format!("{},{},{}", t.start, t.start + 7, t.end + 7)
        }),
        log("time_local,request_time", |t| {
            format!("[{}],{:.3}", clf(t.end), t.seconds)
        }),
        log("msec,upstream_response_time", |t| {
            format!("{}.000,{}", t.end / 1000, t.seconds)
        }),
    ];
    let json_lines = [
        log("", |t| {
            format!(
                r#"{{"start": "{}", "duration_ms": {}}}"#,
                date(t.start),
                t.millis
            )
        }),
        log("", |t| {
            format!(
                r#"{{"a":[{{}}],"span":{{"end":{}000000,"start":{}000000}}}}"#,
                t.end, t.start
            )
        }),
        log(r#"{"end":"soon","duration":3,"message":"started"}"#, |t| {
            let time = clf(t.end).replace('/', r"\/");
            format!(
                r#"{{"time_local":"{time}","request_time":"{:.3}"}}"#,
                t.seconds
            )
        }),
    ];
    let jmeter = [
        log(JMETER, |t| {
            format!("{},{},cart,200,OK,Users 1-1", t.start, t.millis)
        }),
        log(JMETER, |Task { start, millis, .. }| {
            format!(
                "{start},{millis},cart,200,OK,Users 1-1\n\
                 {start},20,cart-0,302,Found,Users 1-1\n\
                 {start},9,cart-1-0,200,OK,Users 1-1\n\
                 {start},{millis},buy,200,\"Number of samples in transaction : 1, number of \
                 failing samples : 0\",Users 1-1"
            )
        }),
    ];
    let k6 = [
        log("metric_name,timestamp,metric_value,method", |t| {
            let (end, millis) = (t.end / 1000, t.millis);
            format!("http_reqs,{end},1.000000,GET\nhttp_req_duration,{end},{millis}.000000,GET")
        }),
        log(
            r#"{"type":"Metric","data":{"type":"trend"},"metric":"http_req_duration"}"#,
            |t| {
                let data = format!(
                    r#""data":{{"time":"{}","value":{}}}"#,
                    date(t.end),
                    t.millis
                );
                format!(
                    "{{\"metric\":\"vus\",{data}}}\n{{\"metric\":\"http_req_duration\",{data}}}"
                )
            },
        ),
    ];
    let access_log = [
        log("", |t| access(t.end, &format!(" {:.3}", t.seconds))),
        log("", |t| {
            access(t.end, &format!(r#" "10.0.0.100" 0.001 {:.3}"#, t.seconds))
        }),
        log("", |t| {
            access(
                t.end,
                &format!(r#" rt={:.3} urt="0.001, 0.002" ."#, t.seconds),
            )
        }),
        log("", |t| {
            format!(r#"a - - [{}.000] "-" 400 0 {:.3}"#, t.end / 1000, t.seconds)
        }),
    ];
    for (format, logs) in [
        ("csv", &csv[..]),
        ("json_lines", &json_lines),
        ("jmeter", &jmeter),
        ("k6", &k6),
        ("access_log", &access_log),
    ] {
        for log in logs {
            let trace = assert_has_the_tasks(log, "");
            assert_eq!(
                (&trace["format"], &trace["times_are_known"]),
                (&format.into(), &true.into())
            );
        }
        // Rotated logs that were joined are several gzip members.
        let windows = format!("\u{feff}{}", logs[0].replace('\n', "\r\n"));
        let (first, second) = windows.split_at(windows.len() / 2);
        assert_has_the_tasks([gzip(first), gzip(second)].concat(), "");
    }
}

#[test]
fn the_report_says_what_was_read_and_what_was_left_out() {
    let k6 = log("metric_name,timestamp,metric_value", |t| {
        format!(
            "vus,{0},1\nhttp_req_duration,{0},{1}",
            t.end / 1000,
            t.millis
        )
    });
    assert_has(
        &with_log(k6).text(ONE_THREAD),
        &[
            "Read as k6's results. Ends are from `timestamp`",
            "`metric_value` in milliseconds",
            "http_req_duration are left out: 5",
            "K6_CSV_TIME_FORMAT",
        ],
    );
}

#[test]
fn whole_seconds_are_sized_for_as_bursts_beside_the_figure_for_steady_traffic() {
    let size = |length: &str, target: &str| {
        let lines = (0..600).map(|task| access(EPOCH_MILLIS + task * 10, length));
        let folder = with_log(Vec::from_iter(lines).join("\n"));
        folder.json(&format!("size --trace log --response-time {target}"))
    };
    let short = size(" 0.050", "300ms");
    // A hundred at once need 17 threads to end in six rounds. Spread out, they keep 5 busy.
    assert_eq!(short["recommended"]["max_threads"], 17);
    let warning = short["warnings"][1].as_str().unwrap();
    let fewer = |threads| warning.contains(&format!(", {threads} threads would do"));
    assert!((6..=8).any(fewer), "{warning}");
    assert_has(&size(" 1.500", "2s")["warnings"].to_string(), &["blurs"]);
}

#[test]
fn a_jmeter_sample_that_only_has_the_name_of_a_sub_sample_is_a_task() {
    let rows = "1738324800000,10,step,200,OK,a\n1738324800005,10,step-0,200,OK,b\n\
                1738324800010,10,step-1,200,OK,a";
    let report = with_log(format!("{JMETER}\n{rows}")).json(ONE_THREAD);
    assert_eq!(report["trace"]["tasks"], 3);
}

#[test]
fn a_unit_that_the_format_does_not_fix_is_never_guessed() {
    let apache = log("", |t| access(t.end, &format!(" {}", t.millis * 1000)));
    let generic = log("end,request_time", |t| {
        format!("{},{}", t.end, t.millis * 1000)
    });
    let not_jmeter = log("timestamp,elapsed,label", |t| {
        format!("{},{}000,a", t.end, t.millis)
    });
    for log in [apache, generic, not_jmeter] {
        with_log(&log).assert_refused(ONE_THREAD, &["line 2", "`1500000`", "--duration-unit"]);
        assert_has_the_tasks(log, "--duration-unit us --times ends");
    }
}

#[test]
fn a_dash_minus_one_null_and_a_missing_end_are_blank() {
    for log in [
        "time_s,upstream_response_time\n0,0.250\n1,-".to_owned(),
        "time_s,target_processing_time\n0,0.25\n1,-1".to_owned(),
        "time_s,duration_ms\n0,250\n1,-1.000".to_owned(),
        "start_s,end_s\n0,0.25\n1,".to_owned(),
        "{\"time_s\":0,\"duration_ms\":250}\n{\"time_s\":1,\"duration_ms\":null}".to_owned(),
        [" 0.250", " -"]
            .map(|tail| access(EPOCH_MILLIS, tail))
            .join("\n"),
    ] {
        let trace = &with_log(&log).json(ONE_THREAD)["trace"];
        let figures = json!([
            trace["tasks"],
            trace["blank_durations"],
            trace["mean_task_seconds"]
        ]);
        assert_eq!(figures, json!([2, 1, 0.25]), "{log}");
    }
}

/// Ten tasks of 1 to 10 s. Either they arrive together, or each arrives as the one before it ends.
fn ten_tasks(header: &str, time: impl Fn(i64) -> i64) -> Folder {
    let rows: String = (1..=10)
        .map(|length| format!("{},{length}\n", time(length)))
        .collect();
    with_log(format!("{header},duration_s\n{rows}"))
}

#[test]
fn a_bare_time_is_judged_by_its_worse_reading() {
    let size = "size --trace log --queue-wait 1ms";
    // As ends, the first arrive together. As arrivals, the second do.
    let times: [fn(i64) -> i64; 2] = [|length| length, |length| 100 + length / 10 * 100];
    for (time, worse, threads) in [(times[0], "ends", 10), (times[1], "arrivals", 9)] {
        let folder = ten_tasks("time_s", time);
        let report = folder.json(size);
        assert_eq!(report["recommended"]["max_threads"], threads);
        assert_eq!(report["trace"]["times_are_ends"], worse == "ends");
        let told = folder.json(&format!("{size} --times {worse}"));
        assert_eq!(
            report["recommended"]["max_threads"],
            told["recommended"]["max_threads"]
        );
        assert_eq!(told["warnings"], json!([]));
    }

    let folder = ten_tasks("time_s", times[0]);
    assert_has(
        &folder.text(size),
        &["worse reading", "if the times are arrivals", "--times"],
    );
    let five = format!("{size} --threads 5 --queue 0");
    assert_eq!(
        folder.json(&format!("{five} --times arrivals"))["prediction"]["rejection_probability"],
        0.0
    );
    let report = folder.json(&five);
    assert_eq!(report["prediction"]["rejection_probability"], 0.5);
    assert_has(
        &report["warnings"].to_string(),
        &["rejects 0% ", "rejects 50%", "read as ends"],
    );
    assert_eq!(
        ten_tasks("start_s", times[0]).json(size)["recommended"]["max_threads"],
        5
    );
}

#[test]
fn the_recommended_pool_meets_the_goal_under_both_readings() {
    for seed in 1..8_u64 {
        let mut state = seed;
        let mut draw = |below: u64| {
            state = state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1);
            (state >> 33) % below
        };
        let rows: String = (0..60)
            .map(|_| format!("{},{}\n", draw(3000), 1 + draw(900)))
            .collect();
        let folder = with_log(format!("time_ms,duration_ms\n{rows}"));
        let size = "size --trace log --queue-wait 200ms";
        let pool = folder.json(size)["recommended"].take();
        assert_eq!(pool["meets_goal"], true);
        for times in ["arrivals", "ends"] {
            let (threads, queue) = (&pool["max_threads"], &pool["queue_capacity"]);
            let report = folder.json(&format!(
                "{size} --threads {threads} --queue {queue} --times {times}"
            ));
            assert_eq!(report["meets_target"], true, "seed {seed}");
            assert_eq!(number(&report["prediction"]["rejection_probability"]), 0.0);
        }
    }
}

#[test]
fn load_plays_the_worse_reading() {
    let folder = with_log("time_ms,duration_ms\n10,10\n30,30");
    folder.write("pool.toml", "core_threads = 1");
    let report = folder.json("load pool.toml --trace log");
    assert!(number(&report["prediction"]["mean_wait_seconds"]) >= 0.005);
    assert_has(&report["notes"].to_string(), &["read as ends"]);
}

#[test]
fn local_time_that_jumps_back_an_hour_names_its_line() {
    let row = |hour: u32, minute: u32| format!("2025-10-26 {hour:02}:{minute:02}:00,1\n");
    let hour = |hour: u32| (0..60).map(move |minute| row(hour, minute));
    let rows = |hours: [u32; 4]| Vec::from_iter(hours.into_iter().flat_map(hour));
    let folder = |rows: &[String]| with_log(format!("arrival,duration_s\n{}", rows.concat()));

    let mut night = rows([1, 2, 2, 3]);
    folder(&night).assert_refused(ONE_THREAD, &["line 122", "daylight saving", "zone"]);
    night.reverse();
    folder(&night).assert_refused(ONE_THREAD, &["line 122", "daylight saving"]);

    let shuffled = Vec::from_iter((0..240).map(|index| night[index * 47 % 240].clone()));
    let zoned = Vec::from_iter(night.iter().map(|row| row.replace(',', "Z,")));
    let mut with_a_long_task = rows([1, 2, 3, 4]);
    with_a_long_task[100..150].rotate_left(1);
    let mut with_a_gap = rows([1, 2, 3, 4]);
    with_a_gap.drain(3..50);
    for rows in [
        shuffled,
        zoned,
        rows([11, 12, 12, 13]),
        with_a_long_task,
        with_a_gap,
    ] {
        assert_eq!(folder(&rows).json(ONE_THREAD)["trace"]["tasks"], rows.len());
    }
}

#[test]
fn another_format_gets_the_list_of_those_that_are_read() {
    for log in [
        &b"#Version: 1.0\n#Fields: date time time-taken\n2025-01-31 12:00:00 400"[..],
        b"<?xml version=\"1.0\"?>\n<testResults>\n<httpSample t=\"400\" ts=\"1738324800000\"/>",
        b"[\n{\"time\": 1738324800, \"duration_ms\": 4}\n]",
        b"Jan 31 12:00:00 host app: bad timestamp\nJan 31 12:00:01 host app: done",
        b"PK\x03\x04\x14\x00,\xff",
    ] {
        let folder = with_log(log);
        folder.assert_refused(
            ONE_THREAD,
            &["line 1", "JSON lines", "JMeter", "k6", "nginx"],
        );
        assert!(
            !folder
                .start(ONE_THREAD)
                .finish()
                .stderr
                .contains("--time-column")
        );
    }
}

#[test]
fn a_fault_in_any_format_names_its_line_and_cause() {
    let object = r#"{"time":1738324800,"duration_ms":4}"#;
    let request = access(EPOCH_MILLIS, " 0.004");
    for (log, words) in [
        (
            format!("{object}\n\n{}", &object[..20]),
            &["line 3", "cut short"][..],
        ),
        (
            format!("{object}\npanic!"),
            &["line 2", "not a JSON object"],
        ),
        (
            format!("{object}\n{{\"duration_ms\":4}}"),
            &["line 2", "no `time`"],
        ),
        (
            r#"{"when":1,"duration_ms":4}"#.into(),
            &["`when`", "--time-column"],
        ),
        (
            format!("{request}\nwhat"),
            &["line 2", "no line of an access log"],
        ),
        (
            format!("{request}\n{}", access(EPOCH_MILLIS, "")),
            &["line 2", "request's time"],
        ),
        (
            access(EPOCH_MILLIS, r#" "-""#),
            &["$request_time", "--task-time"],
        ),
        (request.replace("Jan", "Jam"), &["line 1", "not a time"]),
        (
            "metric_name,timestamp,metric_value\nvus,1738324800,1".into(),
            &["no tasks", "http_req_duration"],
        ),
        (
            "start_s,end_s\n1,2\n5,4".into(),
            &["line 3", "`start_s` to `end_s` is negative"],
        ),
        (
            "start_ms;end_ms\n0,5;1.200".into(),
            &["line 2", "--decimal-mark"],
        ),
    ] {
        with_log(log).assert_refused(ONE_THREAD, words);
    }
    with_log(format!("{}\n{object}", object.replace(":4", ":NaN")))
        .assert_refused(ONE_THREAD, &["line 1", "not a JSON object"]);
    let whole = gzip(format!("{object}\n").repeat(100));
    with_log(&whole[..whole.len() - 12]).assert_refused(ONE_THREAD, &["gzip", "cut short"]);
}

#[test]
fn a_line_or_a_row_without_end_is_refused_at_its_limit() {
    // 10 GB in all, which would outlast the test's patience.
    let endless = |piece: &str| gzip(piece.repeat(1 << 20)).repeat(10_000 / piece.len());
    let (one_line, many_lines) = (endless("x"), endless("x\n"));
    for start in [
        "time_s,duration_s\n".to_owned(),
        "{\"time_s\":1,\"duration_s\":1}\n".to_owned(),
        access(EPOCH_MILLIS, " 0.004\n"),
    ] {
        let log = [&gzip(start)[..], &one_line].concat();
        with_log(log).assert_refused(ONE_THREAD, &["line 2", "over 1 MiB"]);
    }
    let log = [gzip("time_s,duration_s\n1,1\n\""), many_lines].concat();
    with_log(log).assert_refused(ONE_THREAD, &["line 3", "2 MiB", "quote"]);
}
