//! A server and consumers of the test's own.

use std::fs::{self, File};
use std::net::TcpListener;
use std::ops::Range;
use std::process::{Child, Command};
use std::thread;
use std::time::{Duration, Instant};

use redis::streams::StreamId;
use redis::{Client, Connection, InfoDict, TypedCommands};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::{NamedTempFile, TempDir};

/// The consumer's prefetch limit.
pub const LIMIT: usize = 16;
pub const KEYS: usize = 50;
/// A key's messages all go to one of these.
pub const STREAMS: [&str; 2] = ["orders:0", "orders:1"];

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed().as_secs() < 60, "never happened: {what}");
        thread::sleep(Duration::from_millis(1));
    }
}

pub fn free_port() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.local_addr().unwrap().port()
}

/// Dropping it sends SIGKILL.
pub struct Process {
    child: Child,
    log: NamedTempFile,
}

impl Process {
    fn start(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let output = || File::options().append(true).open(&log).unwrap();
        let child = command.stdout(output()).stderr(output()).spawn();
        let child = child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        Self { child, log }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn await_log(&mut self, text: &str) {
        eventually(text, || {
            let has_ended = self.child.try_wait().unwrap().is_some();
            let is_there = self.log().contains(text);
            assert!(is_there || !has_ended, "{}", self.log());
            is_there
        });
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn terminate(&mut self) {
        self.signal(Signal::TERM);
        self.await_log("draining");
    }

    #[track_caller]
    pub fn await_exit(&mut self, code: i32) {
        eventually("it exits", || self.child.try_wait().unwrap().is_some());
        assert_eq!(self.child.wait().unwrap().code(), Some(code));
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
        if thread::panicking() {
            eprintln!("the log of process {}:\n{}", self.child.id(), self.log());
        }
    }
}

fn start_consumer(program: &str, port: u16, stream: &str, flags: &[&str]) -> Process {
    let mut command = Command::new(program);
    command.args(["--url", &format!("redis://127.0.0.1:{port}")]);
    command.args(["--stream", stream]);
    if !flags.contains(&"--time-limit") {
        // A short limit makes a short lease, which a test may have to wait out.
        command.args(["--time-limit", "2"]);
    }
    Process::start(command.args(flags))
}

pub fn consumer_at(port: u16, stream: &str, flags: &[&str]) -> Process {
    start_consumer(env!("CARGO_BIN_EXE_redis-consumer"), port, stream, flags)
}

pub fn faulty_consumer_at(port: u16, flags: &[&str]) -> Process {
    let program = env!("CARGO_BIN_EXE_faulty-consumer");
    start_consumer(program, port, STREAMS[0], flags)
}

pub struct Server {
    pub redis: Connection,
    pub port: u16,
    _process: Process,
    _folder: TempDir,
}

impl Server {
    pub fn start() -> Self {
        let (folder, port) = (TempDir::new().unwrap(), free_port());
        let mut command = Command::new("redis-server");
        command.args(["--bind", "127.0.0.1", "--port", &port.to_string()]);
        command.args(["--save", "", "--repl-diskless-sync-delay", "0"]);
        let mut process = Process::start(command.current_dir(&folder));
        // Only now is it certain that the port is this server's.
        process.await_log("Ready to accept connections");
        let url = format!("redis://127.0.0.1:{port}");
        Self {
            redis: Client::open(&*url).unwrap().get_connection().unwrap(),
            port,
            _process: process,
            _folder: folder,
        }
    }

    pub fn consumer(&self, stream: &str, flags: &[&str]) -> Process {
        consumer_at(self.port, stream, flags)
    }

    pub fn faulty_consumer(&self, flags: &[&str]) -> Process {
        faulty_consumer_at(self.port, flags)
    }

    pub fn start_replica(&mut self) -> Self {
        let mut replica = Self::start();
        replica.run(&format!("REPLICAOF 127.0.0.1 {}", self.port));
        self.await_copied(&mut replica);
        replica
    }

    /// Waits until the replica has all that this server has now.
    pub fn await_copied(&mut self, replica: &mut Self) {
        let mark = Some(self.redis.incr("mark", 1).unwrap());
        eventually("it is copied", || replica.redis.get_int("mark") == Ok(mark));
    }

    /// The id and the error of each dead letter, in the order of the ids.
    pub fn dead_letters(&mut self) -> Vec<[String; 2]> {
        let letters = self.redis.xrange_all("orders:0:dead").unwrap().ids;
        let read =
            |letter: &StreamId| ["dead-id", "dead-error"].map(|name| letter.get(name).unwrap());
        let mut letters: Vec<_> = letters.iter().map(read).collect();
        letters.sort();
        letters
    }

    pub fn run(&mut self, command: &str) {
        let words: Vec<_> = command.split(' ').collect();
        let sent = redis::cmd(words[0]).arg(&words[1..]).exec(&mut self.redis);
        sent.unwrap();
    }

    /// Message `n` has the body `n`, and the key `n % KEYS`.
    pub fn produce(&mut self, numbers: Range<usize>) {
        let mut pipe = redis::pipe();
        for n in numbers {
            let key = n % KEYS;
            pipe.xadd(STREAMS[key % 2], "*", &[("key", key), ("body", n)]);
        }
        pipe.exec(&mut self.redis).unwrap();
    }

    /// The server refuses the command that the handler needs, so every attempt fails.
    pub fn begin_outage(&mut self) {
        self.run("ACL SETUSER default -rpush");
    }

    pub fn end_outage(&mut self) {
        self.run("ACL SETUSER default +rpush");
    }

    /// Waits until the outage has failed this many more attempts.
    pub fn await_failures(&mut self, more: usize) {
        let goal = self.failures() + more;
        self.watch("attempts fail", |server| server.failures() >= goal);
    }

    fn failures(&mut self) -> usize {
        let info = redis::cmd("INFO").arg("errorstats").query(&mut self.redis);
        let info: InfoDict = info.unwrap();
        let count = info.get::<String>("errorstat_NOPERM");
        count.map_or(0, |count| count["count=".len()..].parse().unwrap())
    }

    /// The messages that have been read and not acknowledged.
    pub fn held(&mut self, stream: &str) -> usize {
        match self.redis.xpending(stream, "workers") {
            Err(error) if error.code() == Some("NOGROUP") => 0,
            pending => pending.unwrap().count(),
        }
    }

    /// Waits for a condition, and checks all the while that no consumer is past its limit.
    #[track_caller]
    pub fn watch(&mut self, what: &str, mut holds: impl FnMut(&mut Self) -> bool) {
        eventually(what, || {
            let held = STREAMS.map(|stream| self.held(stream));
            assert!(held.iter().all(|held| *held <= LIMIT), "{held:?}");
            holds(self)
        });
    }

    /// Each key's bodies as they were handled. A message that came twice in a row counts once.
    pub fn handled(&mut self) -> Vec<Vec<usize>> {
        let mut pipe = redis::pipe();
        for key in 0..KEYS {
            pipe.lrange(format!("handled:{key}"), 0, -1);
        }
        let mut lists: Vec<Vec<usize>> = pipe.query(&mut self.redis).unwrap();
        lists.iter_mut().for_each(Vec::dedup);
        lists
    }

    /// The bodies of key 0, with those that came twice.
    pub fn handled_for_key_0(&mut self) -> Vec<String> {
        self.redis.lrange("handled:0", 0, -1).unwrap()
    }

    pub fn count(&mut self) -> usize {
        self.handled().iter().map(Vec::len).sum()
    }

    #[track_caller]
    pub fn await_handled(&mut self, count: usize) {
        self.watch("messages are handled", |server| server.count() >= count);
    }

    #[track_caller]
    pub fn assert_all_in_order(&mut self, count: usize) {
        for (key, bodies) in self.handled().into_iter().enumerate() {
            assert_eq!(bodies, Vec::from_iter((key..count).step_by(KEYS)));
        }
    }
}
