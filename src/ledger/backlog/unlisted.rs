//! The tasks whose time limits are not yet in any heap.
//!
//! Nearly every task ends long before its limit. Listing the limit and taking it out again would cost
//! its worker two visits to the main lock. So a task with no other option only goes into this list,
//! which it leaves by itself once it is settled. When the earliest limit comes, the ledger lists
//! the tasks that are left.
//!
//! Listing a task sets [`Mark::Followed`]. Its worker reads that mark after each of its own changes to
//! the phase. So either the worker comes to the main lock, or the ledger sees the new phase.

use std::collections::VecDeque;

use crate::sync::Tick;
use crate::task::{Mark, TaskRef};

/// This bounds the work of listing them all, and the cells that one slow task keeps alive.
const MOST: usize = 1024;

pub(super) struct Unlisted {
    /// In order of arrival.
    tasks: VecDeque<TaskRef>,
    /// No limit comes before this. It is left as it is when tasks end, so that it seldom changes.
    due: Tick,
}

impl Unlisted {
    pub(super) fn new() -> Self {
        Self {
            tasks: VecDeque::new(),
            due: Tick::NEVER,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    /// When the tasks must be listed.
    #[inline]
    pub(super) fn due(&self) -> Tick {
        self.due
    }

    /// False if there is no room. The tasks are then due at once, which makes room again.
    #[inline]
    pub(super) fn push(&mut self, task: &TaskRef, deadline: Tick) -> bool {
        self.drop_settled();
        let has_room = self.tasks.len() < MOST;
        self.tasks.extend(has_room.then(|| task.clone()));
        self.due = self.due.min(if has_room { deadline } else { Tick(0) });
        has_room
    }

    #[inline]
    pub(super) fn drop_settled(&mut self) {
        while (self.tasks.front()).is_some_and(|task| task.phase().is_settled()) {
            self.tasks.pop_front();
        }
    }

    /// Takes out the next task that the ledger has not dealt with in some other way.
    pub(super) fn pop(&mut self) -> Option<TaskRef> {
        self.due = Tick::NEVER;
        std::iter::from_fn(|| self.tasks.pop_front()).find(|it| !it.state().has(Mark::Followed))
    }
}
