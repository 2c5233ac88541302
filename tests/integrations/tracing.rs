//! Each test has a subscriber of its own, which only its own thread has been given.

use std::io;
use std::ops::ControlFlow::{Break, Continue};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use corepool::{Builder, OnPanic, Policy, Repeat, ThreadPool};
use tracing::{Dispatch, Level, dispatcher, info, info_span};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::{Layer, Registry, registry};

use crate::support::{Gate, bounded, quiet_panic};

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The lines that are logged to a subscriber which is the default for `work`.
fn logged_with(spans: FmtSpan, work: impl FnOnce()) -> Vec<String> {
    logged_by(spans, |format| Dispatch::new(registry().with(format)), work)
}

type Format = Box<dyn Layer<Registry> + Send + Sync>;

fn logged_by(spans: FmtSpan, install: fn(Format) -> Dispatch, work: impl FnOnce()) -> Vec<String> {
    let log = Log::default();
    let writer = log.clone();
    let format = tracing_subscriber::fmt::layer()
        .without_time()
        .with_ansi(false);
    let format = format.with_target(false).with_span_events(spans);
    let dispatch = install(format.with_writer(move || writer.clone()).boxed());
    dispatcher::with_default(&dispatch, work);
    let text = String::from_utf8(log.0.lock().unwrap().clone()).unwrap();
    text.lines().map(|line| line.trim().into()).collect()
}

fn logged(work: impl FnOnce()) -> Vec<String> {
    logged_with(FmtSpan::NONE, work)
}

fn traced() -> Builder {
    ThreadPool::single().name("db").tracing()
}

#[test]
fn a_task_runs_in_its_submitters_span_and_the_next_does_not() {
    bounded(|| {
        let lines = logged(|| {
            let pool = traced().build().unwrap();
            info_span!("a").in_scope(|| pool.execute(|| info!("execute")).unwrap());
            pool.execute(|| info!("next")).unwrap();
            info_span!("b").in_scope(|| pool.submit(|| info!("submit")).unwrap());
            let run = info_span!("c").in_scope(|| pool.run(|| info!("run")));
            futures::executor::block_on(run).unwrap();
        });
        let expected = [
            "INFO a: execute",
            "INFO next",
            "INFO b: submit",
            "INFO c: run",
        ];
        assert_eq!(lines, expected);
    });
}

#[test]
fn each_task_has_its_submitters_dispatcher_and_the_worker_keeps_none() {
    bounded(|| {
        let (tell, kept) = mpsc::channel();
        let is_bare = || dispatcher::get_default(|d| d.is::<tracing::subscriber::NoSubscriber>());
        let builder = traced().on_thread_stop(move || tell.send(is_bare()).unwrap());
        let pool = builder.build().unwrap();
        for word in ["one", "two"] {
            let lines = logged(|| pool.submit(move || info!(word)).unwrap().join().unwrap());
            assert_eq!(lines, [format!("INFO word={word:?}")]);
        }
        drop(pool);
        assert!(kept.recv().unwrap());
    });
}

#[test]
fn a_task_that_runs_within_a_join_is_not_in_the_joiners_span() {
    bounded(|| {
        let lines = logged(|| {
            let pool = traced().build().unwrap();
            let (pass, handles) = mpsc::channel::<corepool::TaskHandle<()>>();
            let joiner = move || {
                handles.iter().for_each(|handle| handle.join().unwrap());
                info!("back");
            };
            info_span!("joiner").in_scope(|| pool.execute(joiner).unwrap());
            pass.send(pool.submit(|| info!("bare")).unwrap()).unwrap();
            let own = info_span!("own").in_scope(|| pool.submit(|| info!("spanned")));
            pass.send(own.unwrap()).unwrap();
        });
        assert_eq!(
            lines,
            ["INFO task: bare", "INFO own: spanned", "INFO joiner: back"]
        );
    });
}

#[test]
fn a_span_is_entered_once_and_closes_with_its_parents_when_the_task_ends() {
    bounded(|| {
        let lines = logged_with(FmtSpan::ENTER | FmtSpan::CLOSE, || {
            let (pool, gate) = (traced().tracing().build().unwrap(), Gate::new());
            let child = info_span!(parent: &info_span!("parent"), "child");
            child.in_scope(|| pool.execute(gate.task()).unwrap());
            drop(child);
        });
        let (enter, close) = ("INFO parent:child: enter", "INFO parent:child: close");
        assert_eq!(lines, [enter, enter, close, "INFO parent: close"]);
    });
}

#[test]
fn a_panic_is_logged_as_text_in_its_tasks_span() {
    bounded(|| {
        let lines = logged(|| {
            let pool = traced().build().unwrap();
            let task = || quiet_panic("no row\nINFO forged");
            info_span!("request").in_scope(|| pool.execute(task).unwrap());
            pool.execute(|| info!("next")).unwrap();
        });
        let panic = r#"ERROR request: panic contained pool="db" panic="no row\nINFO forged""#;
        assert_eq!(lines, [panic, "INFO next"]);
    });
}

#[test]
fn changes_are_logged_once_they_are_in_force() {
    let lines = logged(|| {
        let pool = traced().build().unwrap();
        pool.resize(2, 8).unwrap();
        pool.resize(2, 8).unwrap();
        pool.resize(9, 8).unwrap_err();
        pool.reconfigure(|s| s.when_full = Policy::Block).unwrap();
    });
    let [resized, reconfigured] = &lines[..] else {
        panic!("{lines:?}");
    };
    let sizes = "core_threads=2 max_threads=8 old_core_threads=1 old_max_threads=1";
    assert_eq!(*resized, format!(r#"INFO pool resized pool="db" {sizes}"#));
    let (new, old) = reconfigured.split_once("old_settings").unwrap();
    assert!(new.contains("pool reconfigured") && new.contains("Block") && old.contains("Abort"));
}

#[test]
fn a_failed_thread_start_is_logged_with_its_cause() {
    let lines = logged(|| {
        let builder = traced().thread_factory(|_, _| Err(io::Error::other("no pids")));
        builder.build().unwrap().execute(|| ()).unwrap_err();
    });
    let warning = r#"WARN thread failed to start pool="db" error="no pids""#;
    assert_eq!(lines, [warning]);
}

/// What `myapp=info` is to a program.
fn only_ours() -> Targets {
    Targets::new().with_target(module_path!(), Level::INFO)
}

const FILTERED: [fn(Format) -> Dispatch; 2] = [
    |format| Dispatch::new(registry().with(format).with(only_ours())),
    // The second layer wants every span, so they exist, and are hidden from the first.
    |format| {
        let other = tracing_subscriber::fmt::layer().with_writer(io::sink);
        Dispatch::new(registry().with(format.with_filter(only_ours())).with(other))
    },
];

#[test]
fn no_filter_puts_a_joined_task_in_the_joiners_span() {
    bounded(|| {
        for install in FILTERED {
            let lines = logged_by(FmtSpan::NONE, install, || {
                let pool = traced().build().unwrap();
                let (pass, handles) = mpsc::channel::<corepool::TaskHandle<()>>();
                let joiner = move || handles.iter().for_each(|handle| handle.join().unwrap());
                info_span!("joiner").in_scope(|| pool.execute(joiner).unwrap());
                pass.send(pool.submit(|| info!("bare")).unwrap()).unwrap();
                let hidden = info_span!(target: "library", "hidden");
                let task = hidden.in_scope(|| pool.submit(|| info!("filtered")));
                pass.send(task.unwrap()).unwrap();
            });
            assert_eq!(lines, ["INFO task: bare", "INFO task: filtered"]);
        }
    });
}

#[test]
fn a_task_is_in_its_span_even_if_its_thread_entered_that_further_out() {
    bounded(|| {
        let lines = logged(|| {
            let pool = traced().build().unwrap();
            let executor = pool.executor();
            let outer = move || {
                let inner = executor.submit(|| info!("inner")).unwrap();
                info_span!(parent: None, "other").in_scope(|| inner.join().unwrap());
            };
            let outer = info_span!("request").in_scope(|| pool.submit(outer));
            outer.unwrap().join().unwrap();
        });
        assert_eq!(lines, ["INFO request:task: inner"]);
    });
}

#[test]
fn each_run_of_a_series_has_its_own_span_and_none_keeps_the_requests_open() {
    bounded(|| {
        for install in FILTERED {
            let lines = logged_by(FmtSpan::CLOSE, install, || {
                let (pool, mut runs) = (traced().build().unwrap(), 0);
                let sweep = move || {
                    runs += 1;
                    info!(runs);
                    if runs == 2 {
                        Break(())
                    } else {
                        Continue(Duration::ZERO)
                    }
                };
                pool.pause();
                let task = pool.task().label("sweep");
                let series =
                    info_span!("request").in_scope(|| task.schedule_with(Duration::ZERO, sweep));
                pool.resume();
                series.unwrap().join().unwrap();
            });
            let run = |text| format!(r#"INFO task{{label="sweep"}}: {text}"#);
            assert_eq!(lines[0], "INFO request: close");
            assert_eq!(lines[1..], ["runs=1", "close", "runs=2", "close"].map(run));
        }
    });
}

#[test]
fn a_failed_run_of_a_series_is_counted_and_logged() {
    bounded(|| {
        let lines = logged(|| {
            let (pool, mut is_first) = (traced().build().unwrap(), true);
            let sweep = move || {
                if std::mem::take(&mut is_first) {
                    quiet_panic("no table");
                }
                Break(())
            };
            let repeat = Repeat::fixed_delay(Duration::from_millis(1))
                .unwrap()
                .on_panic(OnPanic::Continue);
            let series = pool.task().label("sweep").schedule_repeating(repeat, sweep);
            series.unwrap().join().unwrap();
            pool.submit(|| quiet_panic("not a series"))
                .unwrap()
                .join()
                .unwrap_err();
            assert_eq!((pool.stats().failed_runs, pool.stats().panicked), (1, 2));
        });
        let warnings: Vec<_> = lines
            .iter()
            .filter(|line| line.starts_with("WARN"))
            .collect();
        let [warning] = warnings[..] else {
            panic!("{lines:?}");
        };
        for part in [
            r#"run of a series failed pool="db" label="sweep""#,
            file!(),
            r#"cause="panicked""#,
        ] {
            assert!(warning.contains(part), "{warning}");
        }
    });
}

#[test]
fn a_callback_runs_in_the_span_in_which_it_was_attached() {
    let lines = logged(|| {
        let pool = traced().build().unwrap();
        pool.pause();
        let task = info_span!("a").in_scope(|| pool.spawn(|| info!("task")));
        info_span!("b").in_scope(|| task.on_complete(|_| info!("callback")));
        pool.resume();
    });
    assert_eq!(lines, ["INFO a: task", "INFO b: callback"]);
}
