//! A TCP relay on loopback that fails as a network does, for the tests of the examples.
//!
//! A server that is killed closes its connections, which is the easy case. A host that loses power
//! or its network says nothing, and its address may then move to another server.

use std::io::ErrorKind::{Interrupted, TimedOut, WouldBlock};
use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::thread;
use std::time::Duration;

/// How often a connection with no traffic looks at the relay's state.
const TICK: Duration = Duration::from_millis(25);

#[derive(Debug)]
pub struct Relay {
    port: u16,
    state: Arc<Mutex<State>>,
}

#[derive(Debug, Default)]
struct State {
    /// The port that new connections go to. With none, they are accepted and never answered.
    server: Option<u16>,
    /// Connections are numbered as they come, and those below this number are silent.
    silent_below: usize,
    accepted: usize,
    closed: usize,
}

impl Relay {
    /// Relays to a port on loopback.
    pub fn start(server: u16) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let relay = Self {
            port: listener.local_addr().unwrap().port(),
            state: Arc::default(),
        };
        relay.move_to(server);
        let state = Arc::downgrade(&relay.state);
        thread::spawn(move || {
            listener
                .incoming()
                .try_for_each(|client| accept(client.ok()?, &state))
        });
        relay
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Open connections pass nothing on, not even their end. New ones are held mute.
    pub fn fall_silent(&self) {
        let mut state = self.state();
        (state.server, state.silent_below) = (None, state.accepted);
    }

    /// New connections go to this port. The others stay as they are.
    pub fn move_to(&self, server: u16) {
        self.state().server = Some(server);
    }

    /// Silent connections go on, and deliver what was sent meanwhile.
    pub fn deliver_late(&self) {
        self.state().silent_below = 0;
    }

    /// How many connections have been made.
    pub fn accepted(&self) -> usize {
        self.state().accepted
    }

    /// How many of those their clients have not closed.
    pub fn open(&self) -> usize {
        let state = self.state();
        state.accepted - state.closed
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        // This wakes the thread that accepts, which then finds the state gone.
        self.state = Arc::default();
        _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port));
    }
}

/// Gives `None` once the relay is gone.
fn with<R>(state: &Weak<Mutex<State>>, work: impl FnOnce(&mut State) -> R) -> Option<R> {
    Some(work(&mut state.upgrade()?.lock().unwrap()))
}

fn accept(client: TcpStream, state: &Weak<Mutex<State>>) -> Option<()> {
    let (number, port) = with(state, |state| {
        state.accepted += 1;
        (state.accepted - 1, state.server)
    })?;
    let link = Link {
        number,
        state: state.clone(),
    };
    let server = port.map(|port| TcpStream::connect((Ipv4Addr::LOCALHOST, port)));
    thread::spawn(move || {
        let count_close = || _ = with(&link.state, |state| state.closed += 1);
        match server {
            Some(Ok(server)) => thread::scope(|threads| {
                threads.spawn(|| link.pump(&server, &client, || ()));
                link.pump(&client, &server, count_close);
            }),
            Some(Err(_)) => count_close(),
            None => {
                _ = std::io::copy(&mut &client, &mut std::io::sink());
                count_close();
            }
        }
    });
    Some(())
}

struct Link {
    number: usize,
    state: Weak<Mutex<State>>,
}

impl Link {
    /// Carries one direction. It reads while it is silent too, as a proxy would, so that no time-out
    /// of TCP's own comes to the sender's aid.
    fn pump(&self, mut from: &TcpStream, mut to: &TcpStream, on_close: impl FnOnce()) {
        _ = from.set_read_timeout(Some(TICK));
        _ = to.set_nodelay(true);
        let is_silent = || with(&self.state, |state| self.number < state.silent_below);
        let (mut held, mut buffer) = (Vec::new(), [0; 16 << 10]);
        loop {
            match from.read(&mut buffer) {
                Ok(count @ 1..) => held.extend_from_slice(&buffer[..count]),
                Err(error) if matches!(error.kind(), WouldBlock | TimedOut | Interrupted) => {}
                _ => break,
            }
            match is_silent() {
                Some(true) => {}
                Some(false) => _ = to.write_all(&std::mem::take(&mut held)),
                None => return,
            }
        }
        on_close();
        while is_silent() == Some(true) {
            thread::sleep(TICK);
        }
        _ = to.write_all(&held);
        _ = to.shutdown(Shutdown::Write);
    }
}
