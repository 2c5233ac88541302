//! The stack of parked workers.
//!
//! The last one in is woken first, so that a trickle of work leaves the others to time out.

use crate::sync::Unparker;
use crate::task::Ticket;

#[derive(Default)]
#[repr(C)] // What every submission touches comes first.
pub(super) struct IdleStack {
    /// Workers that were woken for a task, and have not yet come for the lock.
    waking: usize,
    /// A copy of the searchers' flag, which saves touching the cache line that they write.
    relies_on_search: bool,
    /// Tickets rise from the bottom to the top.
    parked: Vec<(Ticket, Unparker)>,
    last_ticket: Ticket,
}

impl IdleStack {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.parked.len()
    }

    /// Whether there is a worker to wake, and no other is still on its way or relied on.
    #[inline]
    pub(super) fn can_wake(&self) -> bool {
        self.waking == 0 && !self.relies_on_search && !self.parked.is_empty()
    }

    pub(super) fn set_relies_on_search(&mut self, relies: bool) {
        self.relies_on_search = relies;
    }

    pub(super) fn push(&mut self, unparker: Unparker) -> Ticket {
        self.parked.push((self.last_ticket.advance(), unparker));
        self.last_ticket
    }

    /// Takes the top worker off the stack, for the caller to unpark.
    pub(super) fn wake(&mut self) -> Option<Unparker> {
        let (_, unparker) = self.parked.pop()?;
        self.waking += 1;
        Some(unparker)
    }

    pub(super) fn was_woken(&self, ticket: Ticket) -> bool {
        self.find(ticket).is_none()
    }

    /// Ends a worker's idleness, whether or not it was woken for a task.
    pub(super) fn leave(&mut self, ticket: Ticket) {
        match self.find(ticket) {
            Some(index) => _ = self.parked.remove(index),
            None => self.waking -= 1,
        }
    }

    /// The worker must not have been woken.
    pub(super) fn unparker(&self, ticket: Ticket) -> Unparker {
        let index = self.find(ticket).expect("the worker is parked");
        self.parked[index].1.clone()
    }

    pub(super) fn unparkers(&self) -> impl Iterator<Item = Unparker> {
        self.parked.iter().map(|(_, unparker)| unparker.clone())
    }

    fn find(&self, ticket: Ticket) -> Option<usize> {
        let found = self.parked.binary_search_by_key(&ticket, |worker| worker.0);
        found.ok()
    }
}
