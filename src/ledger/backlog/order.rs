//! The order in which listed tasks run, and how an overload changes it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::ledger::request::{MOST_WITHOUT_BUDGET, is_overdue};
use crate::sync::Tick;
use crate::task::{Header, Phase, TaskRef, Ticket};

/// Tasks run by priority, which is 0 on a FIFO queue, and then by admission.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Order {
    priority: Reverse<i32>,
    ticket: Ticket,
}

pub(super) type InOrder = BTreeMap<Order, TaskRef>;

impl Order {
    pub(super) fn of(task: &Header, by_priority: bool) -> Self {
        Self {
            priority: Reverse(task.meta().priority * i32::from(by_priority)),
            ticket: task.ticket(),
        }
    }

    pub(super) fn ticket(self) -> Ticket {
        self.ticket
    }
}

/// The task to start in place of `first`, if that has waited a quarter of its time budget.
///
/// Under overload, taking tasks in their order would start each when it has almost no time
/// left. The newest task of the same priority has nearly all of it.
pub(super) fn newer_than(
    first: &Header,
    among: &InOrder,
    by_priority: bool,
    now: Tick,
) -> Option<TaskRef> {
    if !is_overdue(first.meta(), first.stamp(), || now) {
        return None;
    }
    let oldest = Order::of(first, by_priority);
    let newest = Order {
        ticket: Ticket(u64::MAX),
        ..oldest
    };
    let tasks = among.range(oldest..=newest).rev().map(|(_, task)| task);
    let is_fit = |task: &&TaskRef| task.meta().has_budget() && task.phase() == Phase::Queued;
    tasks.take(MOST_WITHOUT_BUDGET).find(is_fit).cloned()
}
