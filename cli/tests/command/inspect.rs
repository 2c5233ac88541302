//! The commands that speak to a live pool. Most pools here are the test's own.

use std::io::{BufRead, BufReader, Write};
use std::ops::ControlFlow;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::Command;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use corepool::{Inspector, OnPanic, Queue, Repeat, Sampling, ThreadPool};
use serde_json::{Value, json};

use crate::{Folder, PATIENCE, Running, assert_has, wait_until};

/// A label that would clear the screen, start a line of its own, and turn the rest around.
pub const UNRULY: &str = "a\x1b[2J\nb\u{9b}\u{202e}";
pub const UNRULY_SHOWN: &str = r"a\u{1b}[2J\nb\u{9b}\u{202e}";

/// A pool `db` of one thread and one place, served with changes allowed on `pools.sock`.
pub struct Program {
    pub pool: ThreadPool,
    pub inspector: Inspector,
    pub folder: Folder,
}

impl Program {
    pub fn start() -> Self {
        let folder = Folder::new();
        let pool = ThreadPool::single().name("db").queue(Queue::Bounded(1));
        let pool = pool.timing(Sampling::Every).build().unwrap();
        let builder = Inspector::builder().pool(&pool).allow_changes();
        let inspector = builder.serve(folder.0.path().join("pools.sock")).unwrap();
        Self {
            pool,
            inspector,
            folder,
        }
    }

    /// Takes the thread with a task that runs until it is interrupted, and fills the queue.
    pub fn saturate(&self, label: &'static str) {
        let task = self.pool.task().label(label).group("acme");
        task.execute(|| _ = corepool::sleep(PATIENCE * 3)).unwrap();
        wait_until(|| self.pool.timing().unwrap().running.len() == 1);
        self.pool.execute(|| ()).unwrap();
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.pool.shutdown_now();
    }
}

/// Returns once the header has come, which shows that the recording has begun.
fn start_recording(folder: &Folder, args: &str) -> Running {
    let mut running = folder.start(args);
    let mut header = String::new();
    let mut bytewise = BufReader::with_capacity(1, running.0.stdout.as_mut().unwrap());
    bytewise.read_line(&mut header).unwrap();
    assert_eq!(header, "arrival,duration_ms,label,outcome\n");
    running
}

fn press_ctrl_c(running: &Running) {
    let script = format!("kill -INT {}", running.0.id());
    assert!(
        Command::new("sh")
            .args(["-c", &script])
            .status()
            .unwrap()
            .success()
    );
}

#[test]
fn dump_names_the_stuck_task_and_cancel_ends_it() {
    let program = Program::start();
    let folder = &program.folder;
    assert_has(
        &folder.text("dump pools.sock"),
        &["db: ok", "No task is running"],
    );
    program.saturate(UNRULY);

    let text = folder.text("dump pools.sock --stuck-after 100ms");
    assert_has(
        &text,
        &[
            "saturated",
            "1 of 1",
            "stuck task",
            UNRULY_SHOWN,
            "acme",
            file!(),
        ],
    );
    let json = folder.text("dump pools.sock --json");
    for output in [&text, &json] {
        assert!(
            !output.contains(['\x1b', '\u{9b}', '\u{202e}']),
            "{output:?}"
        );
    }
    let pool = &serde_json::from_str::<Value>(&json).unwrap()["pools"][0];
    assert_eq!(pool["findings"][0]["kind"], "saturated");
    assert_eq!(pool["running"][0]["label"], UNRULY);

    let cancel = format!("cancel pools.sock db {}", pool["running"][0]["id"]);
    assert_has(&folder.text(&cancel), &["is cancelled"]);
    wait_until(|| program.pool.stats().completed == 2);
    folder.assert_refused(&cancel, &["no task with the id"]);
}

#[test]
fn dump_finds_trouble_that_came_before_its_glance() {
    let program = Program::start();
    let (pool, moment) = (&program.pool, Duration::from_millis(1));
    for _ in 0..2 {
        let task = pool.task().max_run_time(moment);
        task.submit(|| corepool::sleep(PATIENCE))
            .unwrap()
            .join()
            .unwrap_err();
        assert!(pool.wait_idle(PATIENCE));
    }
    let (repeat, mut is_first) = (Repeat::fixed_delay(moment).unwrap(), true);
    let series = pool.schedule_repeating(repeat.on_panic(OnPanic::Continue), move || {
        assert!(!std::mem::take(&mut is_first), "this run fails");
        ControlFlow::Break(())
    });
    series.unwrap().join().unwrap();
    let late = pool.task().deadline(Instant::now()).submit(|| ());
    late.unwrap().join().unwrap_err();
    assert!(pool.wait_idle(PATIENCE));

    let (_release, released) = mpsc::channel::<()>();
    let deaf = pool.submit(move || _ = released.recv()).unwrap();
    wait_until(|| pool.timing().unwrap().running.len() == 1);
    assert!(pool.submit(|| ()).unwrap().cancel());
    assert!(
        !program
            .folder
            .text("dump pools.sock")
            .contains("  interrupted  ")
    );
    assert!(deaf.cancel());

    assert_has(
        &program.folder.text("dump pools.sock --stuck-after 1ms"),
        &[
            "! timing out: 2 ",
            "! panicking: 1 ",
            "! failing series: 1 ",
            "! expiring: 1 ",
            "does not heed its interrupt",
            "dropped     2 (1 expired, 1 cancelled), now 0/s",
            "timed out   2, now 0/s",
            "  interrupted  ",
        ],
    );
    let seen = &program.folder.json("dump pools.sock --stuck-after 1h")["pools"][0];
    let kinds = seen["findings"].as_array().unwrap().iter();
    let kinds: Vec<_> = kinds.map(|finding| &finding["kind"]).collect();
    assert_eq!(
        kinds,
        ["expiring", "timing_out", "panicking", "failing_series"]
    );
    assert_eq!(seen["running"][0]["interrupted"], true);
}

#[test]
fn dump_says_how_to_see_the_tasks_of_a_pool_without_timing() {
    let program = Program::start();
    let plain = ThreadPool::single().build().unwrap();
    program.inspector.add(&plain);
    assert_has(
        &program.folder.text("dump pools.sock"),
        &[".timing(Sampling::"],
    );
}

#[test]
fn set_changes_all_of_its_keys_or_none() {
    let program = Program::start();
    let (folder, before) = (&program.folder, program.pool.settings());
    for (changes, cause) in [
        ("max_threads=4 core_threads=5", "at most max_threads"),
        ("max_threads=4 keep_alive=5", "needs a unit"),
        ("max_threads=4 max_threads=5", "given twice"),
        ("max_threads=", "has no value"),
        ("max_threads 4", "as in max_threads=32"),
        ("", "KEY=VALUE"),
    ] {
        folder.assert_refused(&format!("set pools.sock db {changes}"), &[cause]);
        assert_eq!(program.pool.settings(), before);
    }
    let text = folder.text("set pools.sock db core-size=3 max_threads=4 max_queue_wait=\"2s\"");
    assert_has(
        &text,
        &[
            "core_threads: 1 -> 3",
            "max_queue_wait: none -> 2s",
            "warning: ",
        ],
    );
    assert_eq!(
        program.pool.settings().max_queue_wait,
        Some(Duration::from_secs(2))
    );
    let reply = folder.json("set pools.sock db max_queue_wait=none");
    assert_eq!(reply["settings"]["core_threads"], 3);
    assert_eq!(program.pool.settings().max_queue_wait, None);
}

#[test]
fn pause_holds_until_resume() {
    let program = Program::start();
    program.folder.text("pause pools.sock db");
    assert_has(&program.folder.text("dump pools.sock"), &["! paused"]);
    program.folder.text("resume pools.sock db");
    assert!(!program.pool.stats().paused);
}

#[test]
fn a_recording_is_a_trace_whose_labels_stay_text() {
    let program = Program::start();
    let recording = start_recording(&program.folder, "record pools.sock db --duration 1h");
    for label in ["=1+1", "a, \"b\"", UNRULY] {
        let task = program.pool.task().label(label);
        let task = task.submit(|| corepool::sleep(Duration::from_millis(2)));
        task.unwrap().join().unwrap().unwrap();
    }
    program.saturate("long");
    program.pool.execute(|| ()).unwrap_err();
    program.pool.shutdown_now();

    let outcome = recording.finish();
    assert_eq!(outcome.status, Some(0));
    assert_has(&outcome.stderr, &["the pool has terminated"]);
    let trace = format!("arrival,duration_ms,label,outcome\n{}", outcome.stdout);
    let mut reader = csv::Reader::from_reader(trace.as_bytes());
    let rows: Vec<_> = reader.records().map(Result::unwrap).collect();
    for (row, label) in rows.iter().zip(["'=1+1", "a, \"b\"", UNRULY_SHOWN]) {
        assert_eq!((&row[2], &row[3]), (label, "ran"));
        assert!(row[1].parse::<f64>().unwrap() >= 2.0);
        let age = jiff::Timestamp::now().duration_since(row[0].parse().unwrap());
        assert!((0..600).contains(&age.as_secs()), "{trace}");
    }
    assert_has(&trace, &["Z,,,refused\n"]);

    program.folder.write("trace.csv", &trace);
    let sized = program.folder.json("size --trace trace.csv --threads 2");
    assert_eq!(sized["trace"]["tasks"], rows.len());
}

#[test]
fn a_recording_ends_by_itself_or_at_ctrl_c() {
    let program = Program::start();
    let outcome = (program.folder.start("record pools.sock db --duration 50ms")).finish();
    assert_eq!(
        (outcome.status, outcome.stdout.lines().count()),
        (Some(0), 1)
    );
    assert_has(&outcome.stderr, &["no task arrived"]);

    let recording = start_recording(&program.folder, "record pools.sock db --duration 1h");
    press_ctrl_c(&recording);
    let outcome = recording.finish();
    assert_eq!(outcome.status, Some(0));
    assert_has(&outcome.stderr, &["interrupted"]);
}

#[test]
fn a_recording_says_how_many_rows_it_dropped() {
    let program = Program::start();
    program.saturate("long");
    let recording = start_recording(&program.folder, "record pools.sock db --duration 1h");
    // Nothing reads the command's output yet, so its pipe and then the program's buffer fill.
    (0..150_000).for_each(|_| assert!(program.pool.execute(|| ()).is_err()));
    program.pool.shutdown_now();
    let outcome = recording.finish();
    let dropped = 150_000 - outcome.stdout.lines().count();
    assert_has(
        &outcome.stderr,
        &[&format!("dropped {dropped} of 150000 rows")],
    );
}

#[test]
fn a_socket_that_is_missing_stale_or_anothers_is_named() {
    let folder = Folder::new();
    for command in ["dump s", "top s", "pause s db", "record s db"] {
        folder.assert_refused(command, &["cannot connect to s", "no such socket"]);
    }
    let listener = UnixListener::bind(folder.0.path().join("s")).unwrap();
    for (reply, cause) in [
        ("HTTP/1.1 400 Bad Request\r\n", "not a corepool socket"),
        ("{\"version\":2}\n", "speaks version 2"),
        ("{\"version\":1}\n", "not understood"),
        ("{\"version\":1,", "closed the connection"),
    ] {
        let running = folder.start("dump s");
        let (mut stream, _) = listener.accept().unwrap();
        stream.write_all(reply.as_bytes()).unwrap();
        drop(stream);
        let outcome = running.finish();
        assert_eq!(outcome.status, Some(2));
        assert_has(&outcome.stderr, &[cause]);
    }
    drop(listener);
    // A child that another test is starting holds the listener until it has started.
    wait_until(|| UnixStream::connect(folder.0.path().join("s")).is_err());
    folder.assert_refused("dump s", &["nothing is listening"]);
}

#[test]
fn load_serves_its_pool_and_removes_the_socket() {
    let folder = Folder::with_settings("name = 'demo'\nmax_threads = 1");
    let load = "load pool.toml --rate 100 --task-time 1h --distribution fixed --duration 1h";
    folder.assert_refused(&format!("{load} --inspect pool.toml"), &["not a socket"]);
    let running = folder.start(&format!("{load} --inspect s --json"));
    let socket = folder.0.path().join("s");
    wait_until(|| UnixStream::connect(&socket).is_ok());
    let oldest = || folder.json("dump s")["pools"][0]["running"][0]["id"].take();
    wait_until(|| oldest().is_u64());
    let first = oldest();
    folder.text("set s demo max_threads=2");
    folder.text(&format!("cancel s demo {first}"));
    wait_until(|| ![&first, &json!(null)].contains(&&oldest()));

    press_ctrl_c(&running);
    let report: Value = serde_json::from_str(&running.finish().stdout).unwrap();
    assert_has(
        &report["notes"].to_string(),
        &["changed during the run", "max_run_time: 1."],
    );
    assert!(!socket.exists());
}
