//! Gates and conditions for tests, so that none depends on a sleep being long enough.

#![allow(dead_code, reason = "each test binary uses its own part")]

#[cfg(unix)]
pub mod fork;

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};
use std::{panic, thread};

/// How long anything may take before it counts as a hang.
pub const PATIENCE: Duration = Duration::from_secs(10);

/// Runs a test on a thread of its own, and fails if it hangs.
#[track_caller]
pub fn bounded(test: impl FnOnce() + Send + 'static) {
    let (alive, ended) = mpsc::channel::<()>();
    let runner = thread::spawn(move || {
        let _alive = alive;
        test();
    });
    let hung = ended.recv_timeout(PATIENCE * 2) == Err(RecvTimeoutError::Timeout);
    assert!(!hung, "the test hangs");
    runner.join().unwrap_or_else(|p| panic::resume_unwind(p));
}

/// Polls until the condition holds.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "never happened: {what}");
        thread::sleep(Duration::from_micros(100));
    }
}

/// Holds tasks until it is opened. Dropping it opens it, so a failed test does not hang in its
/// pool's drop: declare it after the pool.
#[derive(Default)]
pub struct Gate(Arc<GateState>);

#[derive(Default)]
struct GateState {
    open: Mutex<bool>,
    opened: Condvar,
    arrived: AtomicUsize,
}

impl Gate {
    pub fn new() -> Self {
        Self::default()
    }

    /// A task that waits at the gate, and ignores interrupts.
    pub fn task(&self) -> impl Fn() + Clone + Send + Sync + use<> {
        let gate = Arc::clone(&self.0);
        move || {
            gate.arrived.fetch_add(1, SeqCst);
            let open = gate.open.lock().unwrap();
            drop(gate.opened.wait_while(open, |open| !*open).unwrap());
        }
    }

    pub fn arrived(&self) -> usize {
        self.0.arrived.load(SeqCst)
    }

    #[track_caller]
    pub fn await_arrivals(&self, count: usize) {
        eventually("tasks reach the gate", || self.arrived() >= count);
    }

    pub fn open(&self) {
        *self.0.open.lock().unwrap() = true;
        self.0.opened.notify_all();
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.open();
    }
}

/// A count that tasks share with their test.
#[derive(Clone, Debug, Default)]
pub struct Tally(Arc<AtomicUsize>);

impl Tally {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn get(&self) -> usize {
        self.0.load(SeqCst)
    }

    pub fn bump(&self) {
        self.0.fetch_add(1, SeqCst);
    }

    /// A task that adds one.
    pub fn task(&self) -> impl Fn() + Clone + Send + Sync + use<> {
        let tally = self.clone();
        move || tally.bump()
    }

    /// A value that adds one when it is dropped.
    pub fn on_drop(&self) -> BumpOnDrop {
        BumpOnDrop(self.clone())
    }
}

#[derive(Debug)]
pub struct BumpOnDrop(Tally);

impl Drop for BumpOnDrop {
    fn drop(&mut self) {
        self.0.bump();
    }
}

/// Panics without the cost and noise of the panic hook.
pub fn quiet_panic(message: &'static str) -> ! {
    panic::resume_unwind(Box::new(message))
}

/// A value whose destructor panics.
#[derive(Debug)]
pub struct PanicOnDrop;

impl Drop for PanicOnDrop {
    fn drop(&mut self) {
        quiet_panic("in a destructor");
    }
}
