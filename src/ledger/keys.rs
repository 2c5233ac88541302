//! Passing a key from one task to the next.
//!
//! A worker need not come to the main lock with a key that nobody waits for. It leaves the task in
//! the front as *returned*. The ledger counts it as running until it takes the key back, so the load
//! is only ever too high.

use std::mem;

use super::books::Ledger;
use super::groups::Change;
use super::outside::Outside;
use crate::key::Key;
use crate::task::{Header, Mark, Phase, TaskRef};

/// Submitters take keys back this often, so that the table of keys stays in their caches.
const ADMISSIONS_BETWEEN: u64 = 64;
/// A worker that has tasks to run leaves that to them, until this many have returned.
pub(super) const MOST_RETURNED: usize = 256;

impl<O: Outside> Ledger<O> {
    /// Whether a newcomer must wait for this key. If so, its holder's worker will bring it here.
    ///
    /// A worker settles its task, and then reads the mark under the front lock. So either it sees
    /// the mark, or this sees a settled task and finds it among the returned.
    #[inline]
    pub(super) fn follow(&mut self, key: &Key) -> bool {
        if self.last_admitted.0.is_multiple_of(ADMISSIONS_BETWEEN) {
            self.take_keys_back();
        }
        let follow = |holder: &TaskRef| holder.mark(Mark::Followed);
        match self.lanes.holder(key).map(follow) {
            Some(phase) if phase.is_settled() => {
                self.take_keys_back();
                self.lanes.holder(key).map(follow).is_some()
            }
            phase => phase.is_some(),
        }
    }

    /// If the task has its key, passes that on.
    #[inline]
    pub(super) fn release_key(&mut self, task: &Header) {
        if let Some(next) = task
            .meta()
            .key
            .as_ref()
            .and_then(|key| self.lanes.release(key, task))
        {
            let held = Change::RemoveHeld(self.order(&next));
            self.groups.apply(next.meta().group.as_ref(), held);
            next.shift(Phase::Held, Phase::Queued);
            self.make_ready(next);
        }
    }

    /// Ends the runs of the returned tasks. False if there were none.
    #[inline]
    pub(crate) fn take_keys_back(&mut self) -> bool {
        self.has_keys() && self.end_returned()
    }

    #[inline]
    pub(crate) fn has_keys(&self) -> bool {
        self.lanes.len() > 0
    }

    #[inline(never)]
    fn end_returned(&mut self) -> bool {
        let mut returned = mem::take(&mut self.returned);
        self.with_queue(|queue| queue.front.take_returned(&mut returned));
        self.outside.counters().completed.add(returned.len());
        let has_any = !returned.is_empty();
        returned.iter().for_each(|task| task.prefetch());
        for task in returned.drain(..) {
            self.occupancy.release();
            self.release_key(&task);
        }
        self.returned = returned;
        has_any
    }
}
