//! These assert counts and lower bounds, which hold however busy the machine is.

use serde_json::Value;

use crate::{Folder, assert_has, number};

/// Ten tasks of 30 ms, which all arrive at the start.
const BURST: &str = "load pool.toml --rate 10 --duration 50ms --arrivals bursts --task-time 30ms --distribution fixed";
const RANDOM: &str = "load pool.toml --rate 500 --task-time 2ms --duration 100ms";

/// Checks that every task is accounted for.
fn measure(settings: &str, args: &str) -> Value {
    let measured = Folder::with_settings(settings).json(args)["measured"].take();
    let settled: f64 = ["completed", "rejected", "expired"]
        .map(|key| number(&measured[key]))
        .iter()
        .sum();
    assert_eq!(settled, number(&measured["offered"]), "{measured}");
    measured
}

#[test]
fn a_blocked_submitter_hides_nothing() {
    let measured = measure(
        "max_threads = 1\nqueue = 'handoff'\nwhen_full = 'block'",
        BURST,
    );
    assert_eq!(
        (&measured["completed"], &measured["peak_threads"]),
        (&10.into(), &1.into())
    );
    // Task n cannot start before the n tasks ahead of it are done.
    assert!(number(&measured["mean_wait_seconds"]) >= 0.135);
    assert!(number(&measured["response_seconds"]["p99"]) >= 0.3);
}

#[test]
fn every_policy_accounts_for_a_flood() {
    let flood = "load pool.toml --rate 1000 --duration 10ms --arrivals bursts --task-time 2ms --distribution fixed";
    for policy in ["abort", "discard", "discard_oldest"] {
        let measured = measure(
            &format!("max_threads = 1\nqueue_capacity = 2\nwhen_full = '{policy}'"),
            flood,
        );
        assert_eq!(measured["offered"], 1000);
        let rejected = number(&measured["rejected"]);
        assert!(rejected > 0.0 && rejected <= 997.0, "{measured}");
        assert_eq!(measured["rejection_probability"], rejected / 1000.0);
    }
    let flood = flood.replace("1000", "100");
    let measured = measure(
        "max_threads = 1\nqueue_capacity = 2\nwhen_full = 'caller_runs'",
        &flood,
    );
    assert_eq!(measured["completed"], 100);
    assert!(number(&measured["caller_ran"]) > 0.0);
    assert!(number(&measure("max_threads = 1\nmax_queue_wait = '1ms'", &flood)["expired"]) > 0.0);
}

#[test]
fn constant_cpu_tasks_run_to_the_count() {
    let args =
        format!("{RANDOM} --arrivals constant --work cpu --distribution log-normal --sigma 0");
    let measured = measure("core_threads = 3", &args);
    assert_eq!(
        (&measured["completed"], &measured["peak_threads"]),
        (&50.into(), &3.into())
    );
    assert!(number(&measured["response_seconds"]["p50"]) >= 0.002);
}

#[test]
fn the_prediction_is_that_of_size() {
    for (settings, pool) in [
        (
            "core_threads = 2\nqueue_capacity = 3",
            "--threads 2 --queue 3",
        ),
        (
            "core_threads = 1\nmax_threads = 3\nqueue_capacity = 0",
            "--threads 3 --queue 0",
        ),
        (
            "core_threads = 1\nmax_threads = 3\nqueue_capacity = 4\ngrowth = 'threads_first'",
            "--threads 3 --queue 4",
        ),
        (
            "core_threads = 2\nmax_threads = 9\nqueue = 'unbounded'",
            "--threads 2",
        ),
    ] {
        let folder = Folder::with_settings(settings);
        let sized = folder.json(&format!("size --rate 500 --task-time 2ms {pool}"));
        assert_eq!(folder.json(RANDOM)["prediction"], sized["prediction"]);
    }
}

#[test]
fn there_is_no_prediction_where_the_model_does_not_apply() {
    for (settings, flags, reason) in [
        ("", "--arrivals constant", "Poisson"),
        ("", "--distribution fixed", "exponential"),
        ("core_threads = 5000", "--work cpu", "a core for each"),
        (
            "core_threads = 1\nmax_threads = 2\nqueue_capacity = 100",
            "",
            "queue-first",
        ),
        ("when_full = 'block'", "", "full pool"),
        ("max_queue_wait = '1s'", "", "max_queue_wait"),
        ("max_threads = 'unlimited'\nqueue = 'handoff'", "", "limit"),
        ("max_threads = 1\nqueue = 'unbounded'", "", "cannot keep up"),
    ] {
        let report = Folder::with_settings(settings).json(&format!("{RANDOM} {flags}"));
        assert!(report["prediction"].is_null());
        assert_has(&report["notes"].to_string(), &[reason]);
    }
}

#[test]
fn the_report_and_the_plot_survive_a_run_with_no_tasks() {
    let folder = Folder::with_settings("");
    let args = "load pool.toml --rate 0.0001 --task-time 1ms --duration 1ms";
    assert!(folder.json(args)["measured"]["mean_wait_seconds"].is_null());
    assert!(
        !folder
            .text(&format!("{args} --plot run.svg"))
            .contains("NaN")
    );
    folder.assert_plot("run.svg", &["threads", "queue length", "latency"]);
}

#[test]
fn bad_input_is_refused_before_the_run() {
    let args = "load pool.toml --rate 1 --task-time 1ms --duration 1h";
    let folder = Folder::with_settings("");
    for flags in [
        "--plot missing/run.svg",
        "--sigma 1",
        "--burst-size 5",
        "--arrivals random",
        "--seed -1",
    ] {
        folder.assert_refused(
            &format!("{args} {flags}"),
            &[flags.split(' ').next().unwrap()],
        );
    }
    Folder::with_settings("max_threads = 0").assert_refused(args, &["max_threads"]);
}

#[test]
fn random_bursts_arrive_whole() {
    let measured = measure(
        "",
        &format!("{RANDOM} --arrivals random-bursts --burst-size 7"),
    );
    let offered = measured["offered"].as_u64().unwrap();
    assert!(offered > 0 && offered.is_multiple_of(7), "{measured}");
}

#[test]
fn a_downstream_holds_up_the_tasks_past_its_knee() {
    let folder = Folder::with_settings("core_threads = 10");
    let report = folder.json(&format!("{BURST} --knee 2 --plot run.svg"));
    // Five rounds of two.
    assert!(number(&report["measured"]["response_seconds"]["p99"]) >= 0.15);
    folder.assert_plot("run.svg", &["knee", "throughput"]);
    let text = folder.text(&format!("{RANDOM} --downstream collapses --knee 4,16"));
    assert_has(&text, &["collapses past 4, then 16", "however many run"]);
    for flags in ["--downstream collapses", "--knee 0", "--knee 2 --work cpu"] {
        folder.assert_refused(&format!("{BURST} {flags}"), &["--knee"]);
    }
}

#[test]
fn a_backlog_at_core_is_pointed_out() {
    for (growth, is_stuck) in [("queue_first", true), ("threads_first", false)] {
        let folder = Folder::with_settings(format!(
            "core_threads = 1\nmax_threads = 2\ngrowth = '{growth}'"
        ));
        let notes = folder.json(&BURST.replace("30ms", "100ms"))["notes"].to_string();
        assert_eq!(notes.contains("sat at core"), is_stuck, "{notes}");
    }
}

#[test]
fn an_adaptive_pool_shows_its_limit() {
    for (growth, is_shown) in [("adaptive", true), ("threads_first", false)] {
        let folder = Folder::with_settings(format!(
            "core_threads = 1\nmax_threads = 8\ngrowth = '{growth}'"
        ));
        let text = folder.text(&format!("{BURST} --plot run.svg"));
        assert_eq!(text.contains("chose its own limit"), is_shown, "{text}");
        let plot = std::fs::read_to_string(folder.0.path().join("run.svg")).unwrap();
        assert_eq!(plot.contains("limit"), is_shown);
    }
}

#[test]
fn tasks_end_at_max_run_time() {
    let folder = Folder::with_settings("core_threads = 10\nmax_run_time = '20ms'");
    let text = folder.text(&BURST.replace("30ms", "1h"));
    assert_has(&text, &["passed max_run_time: 10"]);
}

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
#[test]
fn threads_that_the_system_refuses_are_pointed_out() {
    // A few stacks of 1 GiB fit in 8 GiB of address space, and ten do not.
    let script = format!("ulimit -v {}; exec \"$0\" {BURST}", 8 << 20);
    let folder = Folder::with_settings("core_threads = 10");
    let output = std::process::Command::new("sh")
        .args(["-c", &script, env!("CARGO_BIN_EXE_corepool")])
        .env("RUST_MIN_STACK", (1 << 30).to_string())
        .env("MALLOC_ARENA_MAX", "1")
        .current_dir(folder.0.path())
        .output();
    assert_has(
        &String::from_utf8(output.unwrap().stdout).unwrap(),
        &["refused to start a thread"],
    );
}

#[test]
fn a_run_that_would_exhaust_memory_is_refused() {
    let flood = "load pool.toml --rate 1000000 --task-time 1h --duration 24h";
    for settings in [
        "queue = 'unbounded'",
        "queue = 'handoff'\nmax_threads = 'unlimited'",
    ] {
        Folder::with_settings(settings).assert_refused(flood, &["GiB of memory", "queue_capacity"]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn ctrl_c_prints_the_report_without_waiting_for_tasks() {
    let folder = Folder::with_settings(
        "name = 'busy'\nmax_threads = 1\nqueue = 'handoff'\nwhen_full = 'block'",
    );
    let running = folder.start(&format!(
        "{} --json --plot run.svg",
        BURST.replace("30ms", "1h")
    ));
    let id = running.0.id();
    crate::wait_until(|| {
        let mut threads = std::fs::read_dir(format!("/proc/{id}/task"))
            .unwrap()
            .flatten();
        threads.any(|thread| {
            std::fs::read(thread.path().join("comm")).is_ok_and(|name| name == b"busy-1\n")
        })
    });
    let kill = std::process::Command::new("sh")
        .args(["-c", &format!("kill -INT {id}")])
        .status();
    assert!(kill.unwrap().success());

    let outcome = running.finish();
    assert_eq!(outcome.status, Some(0));
    let report: Value = serde_json::from_str(&outcome.stdout).unwrap();
    assert_eq!(report["interrupted"], true);
    assert_eq!(report["measured"]["unfinished"], 10);
    folder.assert_plot("run.svg", &["busy threads"]);
}
