//! The thread that accepts clients, and the threads that answer them.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io::{self, ErrorKind};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::{Arc, Weak, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{mem, process};

use rustix::event::{PollFd, PollFlags};

use super::answer::answer;
use super::history::STEP;
use super::protocol::{Client, Failure, PATIENCE};
use super::service::Service;
use super::socket::Socket;
use super::streams::{self, Caller, Progress};

/// Clients that have not yet sent a whole request. One more turns the oldest away.
const MAX_CALLERS: usize = 32;
/// Clients that are being answered, each by a thread.
const MAX_ANSWERS: usize = 32;
/// The pause when the system is short of something, such as file descriptors.
const BACK_OFF: Duration = Duration::from_millis(100);
/// How long the last replies may take.
const FAREWELL: Duration = Duration::from_secs(1);

pub(super) struct Server {
    stop: UnixStream,
    thread: Option<JoinHandle<()>>,
    process: u32,
}

impl Server {
    pub(super) fn start(path: &Path, service: Arc<Service>) -> io::Result<Self> {
        let socket = Socket::bind(path)?;
        let (stop, stopped) = UnixStream::pair()?;
        let thread = thread::Builder::new()
            .name("corepool-inspect".to_owned())
            .spawn(move || {
                let mut answers = Answers::new(service);
                accept_until(&stopped, &socket, &mut answers);
                drop(socket);
                answers.finish();
            })?;
        let thread = Some(thread);
        Ok(Self {
            stop,
            thread,
            process: process::id(),
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if process::id() != self.process {
            // This is a forked child. It has no such thread, and the socket is its parent's.
            return mem::forget(self.thread.take());
        }
        let _ = self.stop.shutdown(Shutdown::Both);
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

fn accept_until(stopped: &UnixStream, socket: &Socket, answers: &mut Answers) {
    let mut callers = VecDeque::<Caller>::new();
    let mut next_note = Instant::now() + STEP;
    loop {
        if next_note <= Instant::now() {
            answers.service.note_counts();
            next_note += STEP;
        }
        let mut sockets = vec![
            PollFd::new(stopped, PollFlags::IN),
            PollFd::new(&socket.listener, PollFlags::IN),
        ];
        sockets.extend((callers.iter()).map(|caller| PollFd::new(&caller.stream, PollFlags::IN)));
        let until = callers
            .front()
            .map_or(next_note, |caller| caller.deadline.min(next_note));
        let waited = streams::wait(&mut sockets, until);
        if !sockets[0].revents().is_empty() {
            return;
        }
        match waited.and_then(|()| Caller::new(socket.listener.accept()?.0)) {
            Ok(caller) => callers.push_back(caller),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(_) => thread::sleep(BACK_OFF),
        }
        for mut caller in mem::take(&mut callers) {
            match caller.listen() {
                Ok(Progress::Partial) => callers.push_back(caller),
                Ok(Progress::Whole) => answers.start(caller),
                Err(Failure::Refused(cause)) => turn_away(&caller.stream, &cause),
                Err(Failure::Lost) => {}
            }
        }
        for caller in callers.drain(..callers.len().saturating_sub(MAX_CALLERS)) {
            let cause = "too many clients have connected and sent no request";
            turn_away(&caller.stream, cause);
        }
    }
}

/// The accepting thread waits for no client.
fn turn_away(stream: &UnixStream, cause: &str) {
    stream.refuse(cause, Duration::ZERO);
}

struct Answers {
    service: Arc<Service>,
    streams: Vec<Weak<UnixStream>>,
    /// Each thread holds a sender, so the channel closes when the last has ended.
    at_work: mpsc::Sender<Infallible>,
    ended: mpsc::Receiver<Infallible>,
}

impl Answers {
    fn new(service: Arc<Service>) -> Self {
        let (at_work, ended) = mpsc::channel();
        Self {
            service,
            streams: Vec::new(),
            at_work,
            ended,
        }
    }

    fn start(&mut self, caller: Caller) {
        self.streams.retain(|stream| stream.strong_count() > 0);
        if self.streams.len() == MAX_ANSWERS {
            let cause = format!("the program already has {MAX_ANSWERS} clients; try again");
            return turn_away(&caller.stream, &cause);
        }
        let (stream, request) = (Arc::new(caller.stream), caller.request);
        let (service, client) = (Arc::clone(&self.service), Arc::clone(&stream));
        let at_work = self.at_work.clone();
        let started = thread::Builder::new()
            .name("corepool-answer".to_owned())
            .spawn(move || {
                let _at_work = at_work;
                if let Err(Failure::Refused(cause)) = answer(&service, &request, &*client) {
                    client.refuse(&cause, PATIENCE);
                }
            });
        match started {
            Ok(_) => self.streams.push(Arc::downgrade(&stream)),
            Err(error) => {
                let cause = format!("the program cannot start a thread to answer: {error}");
                turn_away(&stream, &cause);
            }
        }
    }

    /// The threads are not joined, since one may be in a task's interrupt callback for good.
    fn finish(self) {
        self.service.close();
        drop(self.at_work);
        let _ = self.ended.recv_timeout(FAREWELL);
        for stream in self.streams.iter().filter_map(Weak::upgrade) {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }
}
