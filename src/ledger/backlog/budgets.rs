//! The time limits of the tasks in the queue, and whether they show an overload.
//!
//! Nearly every task ends long before its limit. Listing the limit in a heap and taking it out again would
//! cost its worker two visits to the main lock. So a task with no other option is at first *unlisted*.
//! It only goes into a plain list, which it leaves by itself once it is settled. When the earliest limit
//! comes, the ledger lists the tasks that are left.
//!
//! A task with a budget has [`Mark::Followed`] unless it is unlisted. Its worker reads that mark after each
//! of its own changes to the phase. So either the worker comes to the main lock, or the ledger sees the
//! new phase.

use std::collections::VecDeque;

use super::order::{InOrder, Order, newer_than};
use crate::ledger::request::{deadline_of, is_overdue};
use crate::sync::Tick;
use crate::task::{Header, Kind, Mark, Phase, TaskRef};

/// This bounds the work of listing them all, and the cells that one slow task keeps alive.
const MOST_UNLISTED: usize = 1024;

pub(super) struct Budgets {
    /// In order of arrival.
    unlisted: VecDeque<TaskRef>,
    /// No unlisted limit comes before this. It is left as it is when tasks end, so that it seldom changes.
    due: Tick,
    /// The tasks in the queue that have a budget, and are listed.
    listed: InOrder,
    /// Whether one of those has waited so long that workers must choose under the main lock.
    is_overloaded: bool,
}

/// Makes sure that a task is not taken for an unlisted one. False if it has no budget.
#[inline]
pub(super) fn follow(task: &Header) -> bool {
    let has_budget = task.meta().has_budget();
    if has_budget {
        task.mark(Mark::Followed);
    }
    has_budget
}

impl Budgets {
    pub(super) fn new() -> Self {
        Self {
            unlisted: VecDeque::new(),
            due: Tick::NEVER,
            listed: InOrder::new(),
            is_overloaded: false,
        }
    }

    pub(super) fn has_unlisted(&self) -> bool {
        !self.unlisted.is_empty()
    }

    /// When the unlisted tasks must be listed.
    #[inline]
    pub(super) fn due(&self) -> Tick {
        self.due
    }

    #[inline]
    pub(super) fn is_overloaded(&self) -> bool {
        self.is_overloaded
    }

    /// False if the task must be listed at once. If that is for lack of room, the others are due at
    /// once too, which makes room again.
    #[inline]
    pub(super) fn leave_unlisted(&mut self, task: &TaskRef) -> bool {
        let meta = task.meta();
        if meta.kind != Kind::Plain || meta.can_be_held() || task.state().has(Mark::Followed) {
            return false;
        }
        self.drop_settled();
        if self.unlisted.len() == MOST_UNLISTED {
            self.due = Tick(0);
            return false;
        }
        self.unlisted.push_back(task.clone());
        self.due = self.due.min(deadline_of(Some(task), task.stamp(), None));
        true
    }

    /// Follows the next unlisted task that the ledger has not dealt with in some other way. It comes with
    /// the phase that it had then.
    pub(super) fn pop_unlisted(&mut self) -> Option<(Phase, TaskRef)> {
        self.due = Tick::NEVER;
        let mut tasks = std::iter::from_fn(|| self.unlisted.pop_front());
        let task = tasks.find(|task| !task.state().has(Mark::Followed))?;
        Some((task.mark(Mark::Followed), task))
    }

    /// Notes a task in the queue, if it has a budget and is not unlisted.
    pub(super) fn list(&mut self, order: Order, task: &TaskRef) {
        if task.meta().has_budget() && task.state().has(Mark::Followed) {
            self.listed.insert(order, task.clone());
        }
    }

    /// This is for a task that no longer waits.
    #[inline]
    pub(super) fn forget(&mut self, order: Order, task: &Header) {
        if follow(task) {
            self.listed.remove(&order);
        }
    }

    /// A worker has taken a task, perhaps without the main lock. If that was overdue, workers are to
    /// choose their next tasks under it.
    #[inline]
    pub(super) fn note_start(&mut self, task: &Header, now: Tick) {
        let has_others = !self.listed.is_empty() || self.has_unlisted();
        self.is_overloaded |= has_others && is_overdue(task.meta(), task.stamp(), || now);
    }

    /// The task to start in place of the queue's `head`. If there is none, the overload is over.
    pub(super) fn choose(
        &mut self,
        head: &Header,
        by_priority: bool,
        now: Tick,
    ) -> Option<TaskRef> {
        let newer = newer_than(head, &self.listed, by_priority, now);
        self.is_overloaded = newer.is_some();
        newer
    }

    #[inline]
    pub(super) fn tidy(&mut self) {
        self.drop_settled();
        self.is_overloaded &= !self.listed.is_empty();
    }

    #[inline]
    fn drop_settled(&mut self) {
        while (self.unlisted.front()).is_some_and(|task| task.phase().is_settled()) {
            self.unlisted.pop_front();
        }
    }
}
