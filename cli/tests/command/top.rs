//! `corepool top`, in a real terminal. These need tmux.

use std::path::PathBuf;
use std::process::Command;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use corepool::{GroupLimits, Inspector, ThreadPool};
use serde_json::json;

use crate::inspect::{Program, UNRULY, UNRULY_SHOWN};
use crate::{Folder, PATIENCE, assert_has, wait_until};

/// A tmux server of the test's own, with one window.
struct Terminal(PathBuf);

impl Terminal {
    fn open(folder: &Folder, args: &str) -> Self {
        let terminal = Self(folder.0.path().to_owned());
        // The shell stays, to show the status and the screen that `top` leaves behind.
        let script = format!("echo before; \"$0\" {args}; echo status $?; read line");
        let command = ["sh", "-c", &script, env!("CARGO_BIN_EXE_corepool")];
        terminal.tmux(
            &[
                &["new-session", "-d", "-x", "140", "-y", "30"][..],
                &command,
            ]
            .concat(),
        );
        terminal
    }

    fn command(&self) -> Command {
        let mut command = Command::new("tmux");
        command
            .args(["-u", "-f", "/dev/null", "-S"])
            .arg(self.0.join("tmux"));
        command.current_dir(&self.0).env_remove("TMUX");
        command
    }

    fn tmux(&self, args: &[&str]) -> String {
        let output = self
            .command()
            .args(args)
            .output()
            .expect("tmux is installed");
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn resize(&self, width: u16, height: u16) {
        self.tmux(&[
            "resize-window",
            "-x",
            &width.to_string(),
            "-y",
            &height.to_string(),
        ]);
    }

    #[track_caller]
    fn wait_for(&self, words: &[&str]) -> String {
        let (start, mut screen) = (Instant::now(), String::new());
        wait_until(|| {
            screen = self.tmux(&["capture-pane", "-p"]);
            assert!(start.elapsed() < PATIENCE / 2, "no {words:?} in:\n{screen}");
            words.iter().all(|word| screen.contains(word))
        });
        screen
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.command().arg("kill-server").output();
    }
}

#[test]
fn it_follows_the_pools_and_leaves_the_terminal_as_it_was() {
    let program = Program::start();
    let plain = ThreadPool::single().name("plain").build().unwrap();
    program.inspector.add(&plain);
    let terminal = Terminal::open(
        &program.folder,
        "top pools.sock --interval 250ms --stuck-after 1s",
    );
    terminal.wait_for(&[
        "db",
        "plain",
        "ok",
        "throughput",
        "rejections",
        "running tasks: 0",
    ]);

    program.saturate(UNRULY);
    terminal.wait_for(&[
        "saturated: ",
        "stuck task: ",
        UNRULY_SHOWN,
        "groups: 1",
        "acme",
        "█",
    ]);
    plain.pause();
    terminal.tmux(&["send-keys", "Tab"]);
    terminal.wait_for(&["paused: ", ".timing("]);

    terminal.tmux(&["send-keys", "Tab", "End"]);
    terminal.resize(12, 3);
    terminal.wait_for(&["corepool top"]);
    terminal.resize(80, 24);
    terminal.wait_for(&["saturated: ", "acme 1+0", "os id", "inspect.rs:"]);

    terminal.tmux(&["send-keys", "q"]);
    let screen = terminal.wait_for(&["before", "status 0"]);
    assert!(!screen.contains("saturated"), "{screen}");
}

#[test]
fn it_shows_time_outs_and_a_task_that_ignores_one() {
    let program = Program::start();
    let terminal = Terminal::open(&program.folder, "top pools.sock --interval 250ms");
    let (_release, released) = mpsc::channel::<()>();
    let task = program.pool.task().max_run_time(Duration::from_millis(1));
    task.execute(move || _ = released.recv()).unwrap();
    terminal.wait_for(&["timing out: 1 ", "timed out 1, now", " interrupted  db-1"]);
}

#[test]
fn it_shows_a_groups_limits_as_dump_does() {
    const SHOWN: &str = "weight 3, 2 at once, 20 per 1 s";
    let program = Program::start();
    let limits = GroupLimits::new().weight(3).max_running(2);
    program
        .pool
        .set_group("acme", limits.rate(20, Duration::from_secs(1)));
    program.saturate("long");
    assert_has(&program.folder.text("dump pools.sock"), &["limits", SHOWN]);
    assert_eq!(
        program.folder.json("dump pools.sock")["pools"][0]["groups"][0]["limits"],
        json!({ "weight": 3, "max_running": 2, "rate": { "starts": 20, "period_seconds": 1.0 } })
    );

    let terminal = Terminal::open(&program.folder, "top pools.sock");
    terminal.wait_for(&["groups: 1", SHOWN]);
    terminal.resize(80, 24);
    terminal.wait_for(&[&format!("acme 1+0 ({SHOWN})")]);
}

#[test]
fn it_outlasts_a_restart_of_the_program() {
    let folder = Folder::new();
    let serve = |name| {
        let pool = ThreadPool::single().name(name).build().unwrap();
        let socket = folder.0.path().join("s");
        (
            Inspector::builder().pool(&pool).serve(socket).unwrap(),
            pool,
        )
    };
    let first = serve("first");
    let terminal = Terminal::open(&folder, "top s");
    terminal.wait_for(&["first", "read-only"]);
    drop(first);
    terminal.wait_for(&["Out of date"]);
    let _second = serve("second");
    terminal.wait_for(&["second", "read-only"]);
    terminal.tmux(&["send-keys", "C-c"]);
    terminal.wait_for(&["status 0"]);
}

#[test]
fn it_points_to_dump_where_there_is_no_terminal() {
    let program = Program::start();
    for args in ["top pools.sock", "top pools.sock --json"] {
        program.folder.assert_refused(args, &["corepool dump"]);
    }
}
