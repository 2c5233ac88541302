//! What lets a pool that was built before a fork publish in the child.
//!
//! The child has none of its parent's other threads, and a lock that one of them held stays locked.

// A refresh adds to `REFRESHES` and then reads `FORKS`, and a fork does the reverse. With `SeqCst`,
// at least one of them sees the other.
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use crate::sync::os;

/// How long a fork waits for a refresh. The recorder may be waiting for the thread that forks.
const PATIENCE: Duration = Duration::from_secs(1);

/// How many of each are under way.
static REFRESHES: AtomicUsize = AtomicUsize::new(0);
static FORKS: AtomicUsize = AtomicUsize::new(0);

/// A value of which a forked child makes its own, and never touches its parent's.
pub(super) struct PerProcess<T>(OnceLock<Box<Generation<T>>>);

struct Generation<T> {
    forks: u32,
    value: T,
    later: PerProcess<T>,
}

impl<T> PerProcess<T> {
    pub(super) const fn new() -> Self {
        Self(OnceLock::new())
    }

    pub(super) fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        let mut place = self;
        while let Some(earlier) = place.0.get().filter(|it| it.forks != os::forks()) {
            place = &earlier.later;
        }
        let own = place.0.get_or_init(|| {
            watch_forks();
            Box::new(Generation {
                forks: os::forks(),
                value: make(),
                later: Self::new(),
            })
        });
        &own.value
    }
}

/// Keeps forks off while `refresh` holds the locks of the pool and of the recorder, which a child
/// will need. It is skipped if a fork is under way.
pub(super) fn between_forks(refresh: impl FnOnce()) {
    REFRESHES.fetch_add(1, SeqCst);
    if FORKS.load(SeqCst) == 0 {
        refresh();
    }
    REFRESHES.fetch_sub(1, SeqCst);
}

fn watch_forks() {
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    extern "C" fn before() {
        FORKS.fetch_add(1, SeqCst);
        let start = Instant::now();
        while REFRESHES.load(SeqCst) > 0 && start.elapsed() < PATIENCE {
            thread::sleep(Duration::from_micros(100));
        }
    }
    extern "C" fn in_parent() {
        FORKS.fetch_sub(1, SeqCst);
    }
    extern "C" fn in_child() {
        FORKS.store(0, SeqCst);
        REFRESHES.store(0, SeqCst);
    }
    os::watch_forks();
    if !IS_WATCHING.swap(true, SeqCst) {
        os::around_forks(before, in_parent, in_child);
    }
}
