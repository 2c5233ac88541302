//! An [`Outside`] with no threads, and the means to see who has been woken.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::task::Wake;
use std::time::Duration;

use crate::ledger::{Outside, Searchers};
use crate::queue::Front;
use crate::stats::Counters;
use crate::sync::{Parker, Tick, Unparker};

pub(super) fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub(super) struct World {
    pub(super) counters: Counters,
    pub(super) time: Cell<Tick>,
    pub(super) endings: Cell<u64>,
    pub(super) front: RefCell<Front>,
    pub(super) searchers: Searchers,
}

impl World {
    pub(super) fn new(front: Front) -> Self {
        Self {
            counters: Counters::default(),
            time: Cell::default(),
            endings: Cell::default(),
            searchers: Searchers::new(front.ring()),
            front: RefCell::new(front),
        }
    }
}

impl Outside for Rc<World> {
    fn counters(&self) -> &Counters {
        &self.counters
    }

    fn now(&self) -> Tick {
        self.time.get()
    }

    fn ended(&self) -> u64 {
        self.endings.get()
    }

    fn with_front<R>(&self, edit: impl FnOnce(&mut Front) -> R) -> R {
        edit(&mut self.front.borrow_mut())
    }

    fn searchers(&self) -> &Searchers {
        &self.searchers
    }
}

/// The clock thread's number. Workers and callers have those below it.
pub(super) const CLOCK: usize = 19;

static UNPARKERS: LazyLock<[Unparker; CLOCK + 1]> =
    LazyLock::new(|| std::array::from_fn(|_| Parker::new().unparker().clone()));

pub(super) fn unparker(thread: usize) -> Unparker {
    UNPARKERS[thread].clone()
}

#[allow(
    unsafe_code,
    reason = "an unparker has no other way to show which it is"
)]
fn address_of(unparker: Unparker) -> *const () {
    let address = Unparker::into_raw(unparker);
    // SAFETY: the contract of `from_raw`: it came from `into_raw`, and is turned back once.
    drop(unsafe { Unparker::from_raw(address) });
    address
}

pub(super) fn thread_of(woken: Unparker) -> Option<usize> {
    let address = address_of(woken);
    (0..=CLOCK).find(|thread| address_of(unparker(*thread)) == address)
}

/// A waker that remembers.
#[derive(Default)]
pub(super) struct Flag(AtomicBool);

impl Flag {
    pub(super) fn is_raised(&self) -> bool {
        self.0.load(Relaxed)
    }
}

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}
