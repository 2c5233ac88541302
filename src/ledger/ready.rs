//! Putting a task where a worker will find it.

use std::cmp::Reverse;

use super::books::Ledger;
use super::groups::{Change, Order};
use super::outside::Outside;
use crate::queue::Vacancy;
use crate::settings::Queue;
use crate::task::{Header, TaskRef, Work};

impl<O: Outside> Ledger<O> {
    pub(super) fn has_priorities(&self) -> bool {
        matches!(self.settings.queue, Queue::Priority(_))
    }

    pub(super) fn order(&self, task: &Header) -> Order {
        let priority = if self.has_priorities() {
            task.meta().priority
        } else {
            0
        };
        (Reverse(priority), task.ticket())
    }

    /// For a task that is `Queued`, in the load, and has its key.
    #[inline]
    pub(super) fn make_ready(&mut self, task: TaskRef) {
        if let Some(group) = &task.meta().group {
            let ready = Change::AddReady(self.order(&task), task.clone());
            self.groups.apply(Some(group), ready);
            return self.set_has_work(true);
        }
        let (stamp, priority) = (task.stamp(), task.meta().priority);
        self.vacancy(priority).fill(Work::Cell(task), stamp);
    }

    #[inline(always)]
    pub(super) fn vacancy(&mut self, priority: i32) -> Vacancy<'_> {
        if self.back.would_pass_front(priority) {
            self.with_queue(|queue| queue.take_front_back());
        }
        self.set_has_work(true);
        self.back.vacancy(priority)
    }
}
