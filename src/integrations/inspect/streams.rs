//! Reading a request and writing a reply, each within a time and without trusting the client.

use std::io::{self, ErrorKind, Read};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::event::{self, PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::net::{self, SendFlags};

use super::protocol::{Client, Failure, MAX_REQUEST_BYTES, PATIENCE};

/// A write to a client that has gone raises SIGPIPE, which ends a host that has not ignored it. The
/// standard library prevents that only since Rust 1.90. Apple's systems take an option on the listener
/// in place of this flag.
#[cfg(not(target_vendor = "apple"))]
const NO_SIGPIPE: SendFlags = SendFlags::NOSIGNAL;
#[cfg(target_vendor = "apple")]
const NO_SIGPIPE: SendFlags = SendFlags::empty();

/// A client whose request is on its way.
pub(super) struct Caller {
    /// It does not block.
    pub(super) stream: UnixStream,
    pub(super) request: Vec<u8>,
    pub(super) deadline: Instant,
}

pub(super) enum Progress {
    Partial,
    Whole,
}

impl Caller {
    pub(super) fn new(stream: UnixStream) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        Ok(Self {
            stream,
            request: Vec::new(),
            deadline: Instant::now() + PATIENCE,
        })
    }

    /// Takes what has come. A request ends with its line, or when the client stops writing.
    pub(super) fn listen(&mut self) -> Result<Progress, Failure> {
        let known = self.request.len();
        let room = MAX_REQUEST_BYTES + 1 - known;
        let read = (&self.stream)
            .take(room as u64)
            .read_to_end(&mut self.request);
        if let Some(end) = self.request[known..].iter().position(|byte| *byte == b'\n') {
            self.request.truncate(known + end);
            return Ok(Progress::Whole);
        }
        match read {
            _ if self.request.len() > MAX_REQUEST_BYTES => Err(Failure::Refused(format!(
                "the request is over {MAX_REQUEST_BYTES} bytes, which is the limit"
            ))),
            Ok(_) => Ok(Progress::Whole),
            Err(error) if error.kind() != ErrorKind::WouldBlock => Err(Failure::Lost),
            Err(_) if Instant::now() < self.deadline => Ok(Progress::Partial),
            Err(_) => Err(Failure::Refused(format!(
                "no whole request came within {PATIENCE:?}; a request is one line of JSON"
            ))),
        }
    }
}

impl Client for UnixStream {
    fn write(&self, mut bytes: &[u8], patience: Duration) -> io::Result<()> {
        let deadline = Instant::now() + patience;
        while !bytes.is_empty() {
            match net::send(self, bytes, NO_SIGPIPE).map_err(io::Error::from) {
                Ok(written) => bytes = &bytes[written..],
                Err(error)
                    if error.kind() == ErrorKind::WouldBlock && Instant::now() < deadline =>
                {
                    wait(&mut [PollFd::new(self, PollFlags::OUT)], deadline)?;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

/// Until one of the sockets is ready, the deadline passes, or a signal comes.
pub(super) fn wait(sockets: &mut [PollFd<'_>], deadline: Instant) -> io::Result<()> {
    let left = deadline.saturating_duration_since(Instant::now());
    let timeout = Timespec::try_from(left).ok();
    match event::poll(sockets, timeout.as_ref()) {
        Ok(_) | Err(Errno::INTR) => Ok(()),
        Err(error) => Err(error.into()),
    }
}
