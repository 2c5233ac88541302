//! The permits that the pool has given out.

use std::mem;

use crate::ledger::request::Sender;

/// One unit of the load, held for a task to come.
#[derive(Debug)]
#[must_use]
pub(crate) struct Room {
    sender: Sender,
    generation: u8,
}

/// Those of outsiders and of the pool's own tasks are counted apart, since a drain voids only the first.
#[derive(Debug, Default)]
pub(super) struct Permits {
    counts: [usize; 2],
    /// Rooms of earlier generations are void.
    generations: [u8; 2],
}

impl Permits {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.counts.iter().sum()
    }

    pub(super) fn give_out(&mut self, sender: Sender) -> Room {
        self.counts[sender as usize] += 1;
        let generation = self.generations[sender as usize];
        Room { sender, generation }
    }

    /// False if the room was void.
    pub(super) fn take_back(&mut self, room: Room) -> bool {
        let kind = room.sender as usize;
        // A forked child's new ledger meets rooms that it never gave out.
        let is_valid = room.generation == self.generations[kind] && self.counts[kind] > 0;
        self.counts[kind] -= usize::from(is_valid);
        is_valid
    }

    /// Says how many permits that was.
    pub(super) fn void(&mut self, sender: Sender) -> usize {
        self.generations[sender as usize] += 1;
        mem::take(&mut self.counts[sender as usize])
    }
}
