//! Catching up with the tasks that have ended without the main lock, and counting the rest.

use super::agenda::Alarm;
use super::books::Ledger;
use super::outside::Outside;
use crate::stats::{Counters, Stats};

/// An exact division of the tasks in the load.
pub(super) struct Census {
    pub(super) active: usize,
    /// Those that a free worker could take, but for a pause. The rest are held back.
    pub(super) ready: usize,
}

impl<O: Outside> Ledger<O> {
    /// Brings the load nearly up to date. It takes the front lock only if keys are in use.
    #[inline]
    pub(super) fn refresh(&mut self) {
        self.take_keys_back();
        self.occupancy.note_ended(self.outside.ended());
    }

    pub(super) fn census(&mut self) -> Census {
        // This ends, since nobody can refill the front meanwhile.
        let in_queue = loop {
            match self.with_queue(|queue| (queue.len(), queue.front.returned())) {
                (len, 0) => break len,
                _ => _ = self.take_keys_back(),
            }
        };
        let ready = in_queue + self.groups.startable();
        let active = self.occupancy.tasks() - self.held_back() - ready;
        Census { active, ready }
    }

    pub(crate) fn stats(&mut self, counters: &Counters) -> Stats {
        let Census { active, ready } = self.census();
        let threads = self.workers.count();
        let takers = if self.life.is_paused() {
            0
        } else {
            self.sizing
                .as_ref()
                .map_or(threads, |_| threads.min(self.ceiling()))
        };
        let counted = counters.snapshot();
        let completed = counted.completed + self.occupancy.seen_ended();
        Stats {
            threads,
            active,
            largest: self.workers.largest(),
            queued: self.held_back() + ready.saturating_sub(takers.saturating_sub(active)),
            permits: self.occupancy.permits(),
            waiting: self.line.len(),
            scheduled: self.agenda.of(Alarm::Timer).len(),
            tasks: completed + self.occupancy.tasks() as u64,
            completed,
            paused: self.life.is_paused(),
            limit: self.sizing.as_ref().map_or(0, |_| self.ceiling()),
            ..counted
        }
    }
}
