//! The service as a child process, and a client of it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, ExitStatus};
use std::thread::{self, JoinHandle};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use ureq::RequestBuilder;

use crate::waiting::{PATIENCE, eventually};

type Sent = Result<ureq::http::Response<ureq::Body>, ureq::Error>;

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub body: String,
}

#[derive(Clone)]
pub struct Client {
    agent: ureq::Agent,
    url: String,
    timeout_ms: Option<String>,
}

impl Client {
    fn answer(sent: Sent) -> Option<Answer> {
        let mut response = sent.ok()?;
        Some(Answer {
            status: response.status().as_u16(),
            body: response.body_mut().read_to_string().ok()?,
        })
    }

    pub fn with_timeout_ms(&self, timeout: impl ToString) -> Self {
        let timeout_ms = Some(timeout.to_string());
        Self {
            timeout_ms,
            ..self.clone()
        }
    }

    pub fn get(&self, path: &str) -> Answer {
        Self::answer(self.begin_get(path)).unwrap()
    }

    /// Leaves the body unread.
    pub fn begin_get(&self, path: &str) -> Sent {
        self.limit(self.agent.get(format!("{}{path}", self.url)))
            .call()
    }

    fn limit<B>(&self, request: RequestBuilder<B>) -> RequestBuilder<B> {
        match &self.timeout_ms {
            Some(timeout) => request.header("Timeout-Ms", timeout),
            None => request,
        }
    }

    /// `None` if the connection failed.
    pub fn try_post(&self, path: &str, body: &str) -> Option<Answer> {
        let request = self.limit(self.agent.post(format!("{}{path}", self.url)));
        Self::answer(request.send(body))
    }

    pub fn post(&self, path: &str, body: &str) -> Answer {
        self.try_post(path, body).expect("an answer")
    }

    pub fn post_aside(&self, path: &'static str, body: &str) -> JoinHandle<Answer> {
        let (client, body) = (self.clone(), body.to_owned());
        thread::spawn(move || client.post(path, &body))
    }

    pub fn status_has(&self, line: &str) -> bool {
        self.get("/status").body.lines().any(|own| own == line)
    }

    #[track_caller]
    pub fn await_status(&self, line: &str) {
        eventually(line, || self.status_has(line));
    }
}

pub struct Service {
    process: Child,
    folder: TempDir,
}

impl Service {
    pub fn start(database: &str, threads: usize) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let output = File::create(folder.path().join("output")).unwrap();
        let process = Command::new(env!("CARGO_BIN_EXE_postgres-service"))
            .args(["--listen", "127.0.0.1:0", "--database", database])
            .args(["--threads", &threads.to_string(), "--inspect", "pool.sock"])
            .current_dir(&folder)
            .stdout(output.try_clone().unwrap())
            .stderr(output)
            .spawn()
            .unwrap();
        Self { process, folder }
    }

    pub fn output(&self) -> String {
        fs::read_to_string(self.folder.path().join("output")).unwrap()
    }

    pub fn client(&self) -> Client {
        eventually("it listens", || self.output().ends_with('\n'));
        let output = self.output();
        let url = output.trim().strip_prefix("listening on ").unwrap();
        let config = ureq::Agent::config_builder()
            .proxy(None)
            .http_status_as_error(false)
            .timeout_global(Some(PATIENCE * 2));
        Client {
            agent: config.build().into(),
            url: url.into(),
            timeout_ms: None,
        }
    }

    /// What its socket says of the pool, as JSON.
    pub fn dump(&self) -> String {
        let mut socket = UnixStream::connect(self.folder.path().join("pool.sock")).unwrap();
        writeln!(socket, r#"{{"version": 1, "command": "dump"}}"#).unwrap();
        io::read_to_string(socket).unwrap()
    }

    pub fn terminate(&self) {
        kill_process(Pid::from_child(&self.process), Signal::TERM).unwrap();
        eventually("it drains", || self.output().contains("draining"));
    }

    #[track_caller]
    pub fn await_exit(&mut self) -> ExitStatus {
        eventually("it exits", || self.process.try_wait().unwrap().is_some());
        self.process.wait().unwrap()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
        if thread::panicking() {
            eprintln!("the service's output:\n{}", self.output());
        }
    }
}
