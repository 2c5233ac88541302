//! A short way from the submitters to the front, with no lock that both sides take.
//!
//! With few tasks in flight, a worker would take the main lock for nearly every task, and the
//! submitter would then miss the cache on all that the lock guards. Here the two share two lines.
//!
//! # Safety rules
//!
//! - **Q1.** A ring has one [`Inlet`], which alone writes `tail`, and one [`Outlet`], which alone
//!   writes `head`. Both counts only rise, and wrap.
//! - **Q2.** The slots from `head` up to `tail` each hold a task, and are the outlet's. The others
//!   hold none, and are the inlet's.
//! - **Q3.** The `Release` store of a count hands slots over. Its partner is the other end's
//!   `Acquire` load of that count.

#![allow(unsafe_code)]

use std::mem::{self, MaybeUninit};
use std::sync::Arc;

use crossbeam_utils::CachePadded;

use crate::sync::UnsafeCell;
use crate::sync::atomic::AtomicUsize;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::task::TaskRef;

/// This is a power of two, so that a count which wraps goes on to the next slot. A model can fill
/// its smaller ring.
pub(super) const SLOTS: usize = if cfg!(all(test, corepool_loom)) {
    2
} else {
    64
};

type Slot = UnsafeCell<MaybeUninit<TaskRef>>;

pub(crate) struct Ring {
    tail: CachePadded<AtomicUsize>,
    head: CachePadded<AtomicUsize>,
    slots: [Slot; SLOTS],
}

// SAFETY: Q2 and Q3 give each slot to one thread at a time, and a task is `Send`.
unsafe impl Sync for Ring {}

impl Ring {
    pub(super) fn ends() -> (Inlet, Outlet) {
        let ring = Arc::new(Self {
            tail: CachePadded::default(),
            head: CachePadded::default(),
            slots: std::array::from_fn(|_| UnsafeCell::new(MaybeUninit::uninit())),
        });
        let end = |ring| End {
            ring,
            head: 0,
            tail: 0,
        };
        (Inlet(end(Arc::clone(&ring))), Outlet(end(ring)))
    }

    /// This is a hint for a worker that spins, so it needs no ordering.
    #[inline]
    pub(crate) fn has_tasks(&self) -> bool {
        self.tail.load(Relaxed) != self.head.load(Relaxed)
    }
}

/// One end's own count, and the other's as it last read that. The copies save cache misses.
struct End {
    ring: Arc<Ring>,
    head: usize,
    tail: usize,
}

impl End {
    #[inline]
    fn len(&self) -> usize {
        self.tail.wrapping_sub(self.head)
    }

    /// The slot that comes this many after the head.
    #[inline]
    fn slot(&self, index: usize) -> &Slot {
        &self.ring.slots[self.head.wrapping_add(index) % SLOTS]
    }
}

pub(crate) struct Inlet(End);

impl Inlet {
    #[inline]
    pub(super) fn has_room(&mut self) -> bool {
        let end = &mut self.0;
        if end.len() == SLOTS {
            end.head = end.ring.head.load(Acquire);
        }
        end.len() < SLOTS
    }

    /// Panics unless [`Self::has_room`] has said that there is room.
    #[inline]
    pub(super) fn push(&mut self, task: TaskRef) {
        let end = &mut self.0;
        assert!(end.len() < SLOTS);
        // SAFETY: Q2. The ring is not full, so this slot is not among the outlet's.
        (end.slot(end.len())).with_mut(|slot| _ = unsafe { (*slot).write(task) });
        end.tail = end.tail.wrapping_add(1);
        end.ring.tail.store(end.tail, Release);
    }
}

pub(super) struct Outlet(End);

impl Outlet {
    pub(super) fn ring(&self) -> Arc<Ring> {
        Arc::clone(&self.0.ring)
    }

    /// Learns of the tasks that have come since the last look, and says how many that is.
    #[inline]
    pub(super) fn look(&mut self) -> usize {
        let tail = self.0.ring.tail.load(Acquire);
        tail.wrapping_sub(mem::replace(&mut self.0.tail, tail))
    }

    /// Whether the inlet has pushed a task that is still in the ring. This reads no shared memory.
    #[inline]
    pub(super) fn is_behind(&self, inlet: &Inlet) -> bool {
        self.0.head != inlet.0.tail
    }

    /// One of the tasks that it has learnt of, counted from the oldest.
    #[inline]
    pub(super) fn get(&self, index: usize) -> Option<&TaskRef> {
        // SAFETY: Q2. The slot stays the outlet's until `pop`, which takes `&mut self`.
        let task = |slot: *const MaybeUninit<TaskRef>| unsafe { (*slot).assume_init_ref() };
        (index < self.0.len()).then(|| self.0.slot(index).with(task))
    }

    /// Takes the oldest of the tasks that it has learnt of.
    #[inline]
    pub(super) fn pop(&mut self) -> Option<TaskRef> {
        let task = std::ptr::from_ref(self.get(0)?);
        // SAFETY: Q2. The slot counts as empty from the next line on.
        let task = self.0.slot(0).with(|_| unsafe { task.read() });
        self.0.head = self.0.head.wrapping_add(1);
        self.0.ring.head.store(self.0.head, Release);
        Some(task)
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // Both ends are gone, and the `Arc` has ordered all that they did.
        let (mut head, tail) = (self.head.load(Relaxed), self.tail.load(Relaxed));
        while head != tail {
            // SAFETY: Q2.
            self.slots[head % SLOTS].with_mut(|slot| unsafe { (*slot).assume_init_drop() });
            head = head.wrapping_add(1);
        }
    }
}
