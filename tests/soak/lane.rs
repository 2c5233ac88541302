//! One actor's key, and the check that its tasks run one at a time and in order.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use crate::books::is_in_job;

static KEYS: AtomicU64 = AtomicU64::new(0);

#[derive(Default)]
struct Seen {
    is_running: AtomicBool,
    latest: AtomicU64,
}

pub struct Lane {
    key: u64,
    turns: u64,
    seen: Arc<Seen>,
}

/// A task's place in its lane.
pub struct Turn(u64, Arc<Seen>);

impl Lane {
    pub fn new() -> Self {
        Self {
            key: KEYS.fetch_add(1, SeqCst),
            turns: 0,
            seen: Arc::default(),
        }
    }

    /// Gives the key too.
    pub fn next_turn(&mut self) -> (u64, Turn) {
        self.turns += 1;
        (self.key, Turn(self.turns, Arc::clone(&self.seen)))
    }
}

impl Turn {
    pub fn take<T>(&self, task: impl FnOnce() -> T) -> T {
        if is_in_job() {
            return task();
        }
        let Self(turn, seen) = self;
        assert!(
            !seen.is_running.swap(true, SeqCst),
            "two tasks of one key run at once"
        );
        let _running = Running(seen);
        let latest = seen.latest.swap(*turn, SeqCst);
        assert!(
            latest <= *turn,
            "task {turn} of a key runs after task {latest}"
        );
        task()
    }
}

/// Ends a run that panics too.
struct Running<'a>(&'a Seen);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.is_running.store(false, SeqCst);
    }
}
