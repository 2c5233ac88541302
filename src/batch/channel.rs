//! The bounded buffer between a stream's task and its reader.

use std::collections::VecDeque;
use std::mem;
// The flag only ends a spin, after which the sender looks under the lock.
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Waker;

use crate::sync::{Condvar, Mutex};
use crate::task::{Interrupted, PoolRef, is_interrupted};

/// Items are dropped, and wakers cloned, called and dropped, only outside the lock.
pub(super) struct Channel<T> {
    capacity: usize,
    state: Mutex<State<T>>,
    room: Condvar,
    /// Set by a sender that finds the buffer full, until an item is taken.
    is_full: AtomicBool,
    pool: PoolRef,
}

struct State<T> {
    items: VecDeque<T>,
    reader: Option<Waker>,
    /// Set by a sender that goes to sleep, so that the reader makes one system call for each sleep.
    has_sleepers: bool,
    is_closed: bool,
    has_lost_items: bool,
}

impl<T> Channel<T> {
    pub(super) fn new(capacity: usize, pool: PoolRef) -> Self {
        let state = Mutex::new(State {
            items: VecDeque::new(),
            reader: None,
            has_sleepers: false,
            is_closed: false,
            has_lost_items: false,
        });
        Self {
            capacity,
            state,
            room: Condvar::default(),
            is_full: AtomicBool::new(false),
            pool,
        }
    }

    /// Blocks while the buffer is full. Fails once it is closed or the calling task is interrupted.
    pub(super) fn send(&self, item: T) -> Result<(), Interrupted> {
        // The interrupt closes the channel too, but only after the task can see it.
        let is_interrupted = is_interrupted();
        let mut may_spin = self.pool.may_spin();
        let mut state = self.state.lock();
        loop {
            if is_interrupted || state.is_closed {
                state.has_lost_items = true;
                return Err(Interrupted);
            }
            if state.items.len() < self.capacity {
                break;
            }
            if mem::take(&mut may_spin) {
                self.is_full.store(true, Relaxed);
                drop(state);
                self.pool.spin_until(|| !self.is_full.load(Relaxed));
                state = self.state.lock();
            } else {
                state.has_sleepers = true;
                state = self.room.wait(state);
            }
        }
        state.items.push_back(item);
        let reader = state.reader.take();
        drop(state);
        if let Some(reader) = reader {
            reader.wake();
        }
        Ok(())
    }

    pub(super) fn pop(&self) -> Option<T> {
        let mut state = self.state.lock();
        let item = state.items.pop_front()?;
        let has_sleepers = mem::take(&mut state.has_sleepers);
        self.is_full.store(false, Relaxed);
        drop(state);
        if has_sleepers {
            self.room.notify_all();
        }
        Some(item)
    }

    /// Wakes `waker` at the next item. False if there is one already.
    pub(super) fn set_waker(&self, waker: &Waker) -> bool {
        // Declared before the guard, so that whichever waker is left here is dropped after it.
        let mut waker = Some(waker.clone());
        let mut state = self.state.lock();
        let is_empty = state.items.is_empty();
        if is_empty {
            mem::swap(&mut state.reader, &mut waker);
        }
        is_empty
    }

    /// Makes every `send` fail. What has been sent can still be read.
    pub(super) fn close(&self) {
        let mut state = self.state.lock();
        state.is_closed = true;
        if mem::take(&mut state.has_sleepers) {
            drop(state);
            self.room.notify_all();
        }
    }

    /// Whether a `send` has failed.
    pub(super) fn has_lost_items(&self) -> bool {
        self.state.lock().has_lost_items
    }
}
