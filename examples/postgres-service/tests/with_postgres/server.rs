//! A PostgreSQL server of the test's own, on loopback, with its files in a temporary folder.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::thread;

use postgres::{Client, NoTls};
use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

use crate::waiting::eventually;

/// The server refuses to run as root.
const NOBODY: u32 = 65534;

pub struct Server {
    process: Child,
    folder: TempDir,
    pub port: u16,
}

pub fn url(port: u16) -> String {
    format!("postgresql://test@127.0.0.1:{port}/postgres")
}

/// Debian keeps the server's programs off the `PATH`.
fn program(name: &str, folder: &Path) -> Command {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten();
    let paths = versions.map(|version| version.unwrap().path().join("bin").join(name));
    let path = paths.filter(|path| path.exists()).max();
    let mut command = Command::new(path.unwrap_or_else(|| PathBuf::from(name)));
    command.current_dir(folder).args(["-D", "data"]);
    if geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

fn launch(folder: &Path, port: u16) -> Child {
    let mut server = program("postgres", folder);
    server.args(["-h", "127.0.0.1", "-p", &port.to_string()]);
    server.args(["--unix_socket_directories=", "--fsync=off"]);
    let log = File::create(folder.join("log")).unwrap();
    server.stderr(log).spawn().unwrap()
}

impl Server {
    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        if geteuid().is_root() {
            chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let created = program("initdb", folder.path())
            .args(["--username=test", "--auth=trust", "--no-sync"])
            .args(["--encoding=UTF8", "--no-locale"])
            .output()
            .expect("PostgreSQL's initdb must be installed");
        assert!(created.status.success(), "{created:?}");
        let free = TcpListener::bind("127.0.0.1:0").and_then(|socket| socket.local_addr());
        let port = free.unwrap().port();
        let process = launch(folder.path(), port);
        let server = Self {
            process,
            folder,
            port,
        };
        server.await_ready();
        server
    }

    fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    fn await_ready(&self) {
        eventually("the server is up", || {
            self.log().contains("ready to accept")
        });
    }

    pub fn url(&self) -> String {
        url(self.port)
    }

    pub fn connect(&self) -> Client {
        Client::connect(&self.url(), NoTls).unwrap()
    }

    /// Ends every connection, and calls `meanwhile` while the server is down.
    pub fn restart(&mut self, meanwhile: impl FnOnce()) {
        kill_process(Pid::from_child(&self.process), Signal::INT).unwrap();
        assert!(self.process.wait().unwrap().success());
        meanwhile();
        self.process = launch(self.folder.path(), self.port);
        self.await_ready();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Ok(None) = self.process.try_wait() {
            _ = kill_process(Pid::from_child(&self.process), Signal::QUIT);
            _ = self.process.wait();
        }
        if thread::panicking() {
            eprintln!("the server's log:\n{}", self.log());
        }
    }
}
