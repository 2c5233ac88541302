//! The only reading of what workers did without the main lock.
//!
//! Workers pop tasks from the front of the queue, count those that end, and leave their keys there.
//! The ledger sees all this as a snapshot, which it renews whenever it takes the front lock. Every
//! question is answered from the snapshot, so the answers in one hold of the main lock agree.

use std::mem;

use super::searchers::Searchers;
use crate::queue::{Back, Front, Vacancy, Whole};
use crate::stats::Counters;
use crate::sync::Tick;
use crate::task::TaskRef;

/// What the ledger needs of the world beyond the main lock.
pub(crate) trait Outside: Clone {
    fn counters(&self) -> &Counters;

    fn now(&self) -> Tick;

    /// How many tasks have ended on workers. Within `with_front` it is exact, and elsewhere it may
    /// lag a moment behind a result that already shows.
    fn ended(&self) -> u64;

    fn with_front<R>(&self, edit: impl FnOnce(&mut Front) -> R) -> R;

    fn searchers(&self) -> &Searchers;
}

/// The queue, whose front the ledger shares with the workers.
#[repr(C)] // What every submission touches comes first.
pub(super) struct SharedQueue<O> {
    /// The tasks that had ended on workers at the last look.
    ended: u64,
    /// The front's entries at the last look and the ring's since, less the dead entries of both halves.
    in_front: isize,
    outside: O,
    /// A copy of the searchers' hint, which saves touching the cache line that they spin on.
    has_work: bool,
    /// A copy of the front's flag.
    attention: bool,
    back: Back,
    /// An empty list, which is traded for the front's so that a steady flow allocates nothing.
    spare: Vec<TaskRef>,
}

impl<O: Outside> SharedQueue<O> {
    pub(super) fn new(outside: O, back: Back) -> Self {
        Self {
            ended: 0,
            has_work: false,
            attention: false,
            back,
            outside,
            in_front: 0,
            spare: Vec::new(),
        }
    }

    #[inline]
    pub(super) fn outside(&self) -> &O {
        &self.outside
    }

    #[inline]
    pub(super) fn ended(&self) -> u64 {
        self.ended
    }

    /// The live entries of both halves.
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.back.len().saturating_add_signed(self.in_front)
    }

    #[inline]
    pub(super) fn back(&self) -> &Back {
        &self.back
    }

    /// Gives the place for a new entry, which must be filled at once. Only a task with a cell
    /// `may_pass` the back.
    #[inline(always)]
    pub(super) fn vacancy(&mut self, priority: i32, may_pass: bool) -> Vacancy<'_> {
        let passes = may_pass && self.back.can_pass();
        if passes {
            self.in_front += 1;
        } else {
            self.set_has_work(true);
        }
        self.back.vacancy(priority, passes)
    }

    /// Renews only the count of ended tasks, which takes no lock.
    #[inline]
    pub(super) fn glance(&mut self) {
        self.ended = self.outside.ended();
    }

    /// Takes the front lock for as long as `edit` runs, and renews the snapshot.
    #[inline]
    pub(super) fn edit<R>(&mut self, edit: impl FnOnce(&mut Whole<'_>) -> R) -> R {
        let back = &mut self.back;
        let (result, is_ring_emptied) = self.outside.with_front(|front| {
            let mut queue = Whole { front, back };
            let is_ring_emptied = queue.empty_ring();
            let result = edit(&mut queue);
            queue.open_or_close_ring();
            self.ended = self.outside.ended();
            self.in_front = queue.len() as isize - queue.back.len() as isize;
            (result, is_ring_emptied)
        });
        // Searchers look at the ring, and not at the front.
        if is_ring_emptied && self.len() > 0 {
            self.set_has_work(true);
        }
        result
    }

    /// Renews the snapshot, and gives the tasks that have ended and left their keys in the front.
    #[inline]
    pub(super) fn catch_up(&mut self) -> Vec<TaskRef> {
        let mut returned = mem::take(&mut self.spare);
        self.edit(|queue| queue.front.take_returned(&mut returned));
        returned
    }

    /// Takes back the list that [`Self::catch_up`] gave, once it is empty.
    #[inline]
    pub(super) fn recycle(&mut self, list: Vec<TaskRef>) {
        self.spare = list;
    }

    #[inline]
    pub(super) fn has_attention(&self) -> bool {
        self.attention
    }

    pub(super) fn set_attention(&mut self, attention: bool) {
        self.attention = attention;
        self.edit(|queue| queue.front.set_attention(attention));
    }

    #[inline]
    pub(super) fn set_has_work(&mut self, has_work: bool) {
        if self.has_work != has_work {
            self.has_work = has_work;
            self.outside.searchers().set_has_backlog(has_work);
        }
    }
}
