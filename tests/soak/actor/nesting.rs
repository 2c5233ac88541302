//! Tasks that use their own pool, on a worker or on their caller, and permits that lie unused meanwhile.

use corepool::Queue;

use super::{Action, Actor, moment, vary};

impl Actor {
    /// An actor for a task of this one's. `None` at the greatest depth.
    pub(super) fn inner(&mut self) -> Option<Box<Self>> {
        let (depth, rng) = (self.depth.checked_sub(1)?, self.rng.fork());
        let inner = Self::new(self.pool.clone(), &self.books, rng, &self.menu, depth);
        Some(Box::new(inner))
    }

    /// Does one action, and waits for its tasks.
    pub(super) fn take_turn(&mut self) {
        match self.choose() {
            // A pool does not see a task that blocks on a future, so that may rightly hang.
            Action::Run => self.act(Action::Join),
            action => self.act(action),
        }
        self.collect();
    }

    pub(super) fn nest(&mut self) {
        let inner = self.inner();
        let (task, record) = self.task_with(inner);
        let sent = vary(self.pool.task(), &mut self.rng).submit(task);
        self.keep(sent, record);
    }

    pub(super) fn hold_permit(&mut self) {
        let Some(_permit) = self.permit() else { return };
        if self.pool.settings().queue == Queue::Unbounded {
            self.nest();
            self.collect();
        } else {
            // The permit may have the last place, so a wait with no limit could rightly last for ever.
            let inner = self.inner();
            let (task, record) = self.task_with(inner);
            record.may_wait_in_line();
            let handle = vary(self.pool.task(), &mut self.rng).spawn(task);
            std::thread::sleep(moment(&mut self.rng));
            self.unjoined.push((handle, record));
        }
    }
}
