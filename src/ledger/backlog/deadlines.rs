//! When the tasks that wait will have waited too long.
//!
//! Under the pool's longest wait, the head of a FIFO queue stands for all the tasks behind it, so
//! those cost nothing here. A task that has its own deadline, or that waits out of the order of
//! arrival, is listed in a heap.

use std::mem;
use std::time::Duration;

use crate::ledger::heap::Heap;
use crate::ledger::request::{deadline_of, waits_since};
use crate::queue::MOST_PASSED;
use crate::sync::Tick;
use crate::task::{Header, Note, TaskRef};

pub(super) struct Deadlines {
    longest_wait: Option<Duration>,
    /// No task that waits in the order of arrival has waited its longest before this.
    head: Tick,
    /// When the newest of those tasks arrived.
    last_arrival: Tick,
    /// The queue has no more entries than this that are exempt from the longest wait.
    exempt: usize,
    by_deadline: Heap,
    /// This holds arrivals and not deadlines, since the pool's longest wait can change.
    by_arrival: Heap,
    /// Whether a deadline may be earlier than the clock thread knows.
    has_news: bool,
}

impl Deadlines {
    pub(super) fn new(longest_wait: Option<Duration>) -> Self {
        Self {
            longest_wait,
            head: Tick::NEVER,
            last_arrival: Tick(0),
            exempt: 0,
            by_deadline: Heap::new(Note::First),
            by_arrival: Heap::new(Note::Second),
            has_news: false,
        }
    }

    pub(super) fn set_longest_wait(&mut self, wait: Option<Duration>) {
        if mem::replace(&mut self.longest_wait, wait) != wait {
            self.head = Tick(0);
        }
    }

    /// No task expires before this.
    #[inline]
    pub(super) fn next(&self) -> Tick {
        let own = self.by_deadline.next();
        self.longest_wait.map_or(own, |wait| {
            own.min(self.head).min(self.by_arrival.next().plus(wait))
        })
    }

    /// This is for a time that the backlog keeps elsewhere.
    pub(super) fn note_news(&mut self) {
        self.has_news = true;
    }

    #[inline]
    pub(super) fn take_news(&mut self) -> bool {
        self.has_news && mem::take(&mut self.has_news)
    }

    /// Whether the clock thread will find a newcomer in the queue by the time that it expires.
    #[inline]
    pub(super) fn covers_newcomer(&self) -> bool {
        self.head != Tick::NEVER && !self.hides_newcomer()
    }

    /// Whether a newcomer would be behind more exempt entries than a scan of the queue passes.
    #[inline]
    pub(super) fn hides_newcomer(&self) -> bool {
        self.exempt >= MOST_PASSED && self.longest_wait.is_some()
    }

    /// Notes an arrival that [`Self::covers_newcomer`] has allowed.
    #[inline]
    pub(super) fn arrive_in_order(&mut self, arrived: Tick) {
        self.last_arrival = arrived;
    }

    /// Notes an arrival. False if a later one was admitted first, which happens when a submitter is
    /// overtaken while it starts a thread or spins for room.
    #[inline]
    pub(super) fn arrive(&mut self, arrived: Option<Tick>) -> bool {
        let Some((arrived, wait)) = arrived.zip(self.longest_wait) else {
            return true;
        };
        self.has_news |= arrived.plus(wait) < self.head;
        self.head = self.head.min(arrived.plus(wait));
        self.last_arrival = self.last_arrival.max(arrived);
        self.last_arrival == arrived
    }

    /// Notes an entry that the longest wait does not apply to, in a queue that now has `len`.
    pub(super) fn push_exempt(&mut self, len: usize) {
        self.exempt = (self.exempt + 1).min(len);
    }

    /// Lists a task's own deadline.
    #[inline]
    pub(super) fn watch(&mut self, task: &TaskRef) {
        let deadline = deadline_of(Some(task), task.stamp(), None);
        if deadline != Tick::NEVER {
            self.has_news |= deadline < self.by_deadline.next();
            self.by_deadline.push(task, deadline);
        }
    }

    /// Lists the arrival of a task that the head of the queue does not stand for.
    #[inline]
    pub(super) fn watch_out_of_order(&mut self, task: &TaskRef) {
        if self.longest_wait.is_some()
            && let Some(arrived) = waits_since(Some(task), task.stamp())
        {
            self.has_news |= arrived < self.by_arrival.next();
            self.by_arrival.push(task, arrived);
        }
    }

    #[inline]
    pub(super) fn forget(&mut self, task: &Header) {
        if task.has_slot() {
            self.by_deadline.remove(task);
            self.by_arrival.remove(task);
        }
    }

    /// A listed task whose time is up.
    pub(super) fn pop_listed(&mut self, now: Tick) -> Option<TaskRef> {
        let first_arrival = self.by_arrival.next();
        if (self.longest_wait).is_some_and(|wait| first_arrival.plus(wait) <= now) {
            return self.by_arrival.pop_due(now);
        }
        self.by_deadline.pop_due(now)
    }

    /// The longest wait, if the head of the queue may have waited that long.
    pub(super) fn due_at_head(&self, now: Tick) -> Option<Duration> {
        self.longest_wait.filter(|_| self.head <= now)
    }

    /// Notes what a scan of the queue has found: the next deadline, and how many entries are left.
    pub(super) fn scanned(&mut self, next: Tick, len: usize) {
        self.head = next;
        self.exempt = self.exempt.min(len);
    }
}
