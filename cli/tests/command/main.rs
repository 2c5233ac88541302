//! The `corepool` binary, run as a user runs it.

mod check;
mod configuration;
#[cfg(unix)]
mod inspect;
mod load;
mod logs;
mod size;
mod spring;
#[cfg(unix)]
mod top;
mod trace;

use std::fs;
use std::io::Read;
use std::process::{Child, Command, Stdio};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(20);

/// A scratch folder to run in.
struct Folder(TempDir);

struct Outcome {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

/// A child that ends with its test.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[track_caller]
fn wait_until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "timed out");
        thread::sleep(Duration::from_millis(2));
    }
}

fn collect(mut pipe: impl Read + Send + 'static) -> JoinHandle<String> {
    thread::spawn(move || {
        let mut text = String::new();
        pipe.read_to_string(&mut text).unwrap();
        text
    })
}

impl Running {
    fn finish(mut self) -> Outcome {
        let stdout = collect(self.0.stdout.take().unwrap());
        let stderr = collect(self.0.stderr.take().unwrap());
        wait_until(|| self.0.try_wait().unwrap().is_some());
        let status = self.0.wait().unwrap().code();
        Outcome {
            status,
            stdout: stdout.join().unwrap(),
            stderr: stderr.join().unwrap(),
        }
    }
}

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// A folder that holds `pool.toml`.
    fn with_settings(contents: impl AsRef<[u8]>) -> Self {
        let folder = Self::new();
        folder.write("pool.toml", contents);
        folder
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    fn start(&self, args: &str) -> Running {
        self.start_with(args, &[])
    }

    fn start_with(&self, args: &str, variables: &[(&str, &str)]) -> Running {
        let mut command = Command::new(env!("CARGO_BIN_EXE_corepool"));
        command
            .env_remove("SPRING_PROFILES_ACTIVE")
            .envs(variables.iter().copied());
        command
            .args(args.split_whitespace())
            .current_dir(self.0.path());
        Running(
            command
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()
                .unwrap(),
        )
    }

    #[track_caller]
    fn text(&self, args: &str) -> String {
        let outcome = self.start(args).finish();
        assert_eq!((outcome.status, &*outcome.stderr), (Some(0), ""), "{args}");
        outcome.stdout
    }

    #[track_caller]
    fn json(&self, args: &str) -> Value {
        serde_json::from_str(&self.text(&format!("{args} --json"))).unwrap()
    }

    #[track_caller]
    fn assert_refused(&self, args: &str, words: &[&str]) {
        let Outcome {
            status,
            stdout,
            stderr,
        } = self.start(args).finish();
        assert_eq!(
            (status, &*stdout, stderr.lines().count()),
            (Some(2), "", 1),
            "{args}: {stderr}"
        );
        assert_has(&stderr, words);
    }

    #[track_caller]
    fn assert_plot(&self, name: &str, words: &[&str]) {
        let svg = fs::read_to_string(self.0.path().join(name)).unwrap();
        assert!(svg.starts_with("<svg") && !svg.contains("NaN"));
        assert_has(&svg, words);
    }
}

#[track_caller]
fn assert_has(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "no {word:?} in: {text}");
    }
}

#[track_caller]
fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn help_is_not_an_error_but_an_unknown_command_is() {
    let folder = Folder::new();
    assert_has(&folder.text("--help"), &["size", "check", "load"]);
    assert_has(&folder.text("--version"), &[env!("CARGO_PKG_VERSION")]);
    folder.assert_refused("sise", &["'sise'", "'size'"]);
}

#[test]
fn an_error_quotes_at_most_a_line_of_a_flag() {
    let long = "x".repeat(5000);
    for args in [
        format!("size --rate {long}"),
        format!("size --{long}"),
        long.clone(),
    ] {
        let stderr = Folder::new().start(&args).finish().stderr;
        assert!(stderr.contains("xxx...") && stderr.len() < 250, "{stderr}");
    }
}

#[test]
fn a_broken_standard_error_does_not_change_the_exit_status() {
    for args in [&["check", "missing.toml"][..], &["sise"], &[]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = Command::new(env!("CARGO_BIN_EXE_corepool"));
        assert_eq!(
            command.args(args).stderr(writer).status().unwrap().code(),
            Some(2)
        );
    }
}
