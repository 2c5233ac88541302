//! Which task `DiscardOldest` drops to make room for a newcomer.
//!
//! The tasks that wait are in two places: the pool's queue, and their group's lists. This chooses
//! among the listed ones, and says how that choice compares with the queue's.

use super::group::Group;
use super::keys::Keys;
use super::order::Order;
use crate::ledger::request::Request;
use crate::queue::{Found, MOST_PASSED, Whole};
use crate::task::{Phase, TaskRef};

/// A task from a group's lists that could be evicted.
pub(super) struct Candidate<'a> {
    order: Order,
    task: &'a TaskRef,
    /// For a task that waits for its key: how many entries the queue had been given before it.
    pushes_before: Option<u64>,
}

/// What a newcomer may evict.
#[derive(Clone, Copy)]
pub(super) struct Rule {
    pub(super) by_priority: bool,
    /// So many of the first ready tasks have a free worker on its way. They take up no place, and
    /// are not evicted.
    pub(super) spoken_for: usize,
}

/// The best victim outside the pool's queue.
pub(super) struct Listed {
    pub(super) task: TaskRef,
    pushes_before: Option<u64>,
}

impl Rule {
    /// The victim is of the newcomer's own `group`: the oldest, or the newest of the least urgent.
    pub(super) fn listed(self, newcomer: &Request, group: &Group, keys: &Keys) -> Option<Listed> {
        fn first<'a>(tasks: impl Iterator<Item = Candidate<'a>>) -> Option<Candidate<'a>> {
            tasks.take(MOST_PASSED).find(|it| it.task.can_be_evicted())
        }
        let ready = group.ready().iter().map(|(order, task)| Candidate {
            order: *order,
            task,
            pushes_before: None,
        });
        let held = group.held().iter().map(|(order, held)| Candidate {
            order: *order,
            task: &held.task,
            pushes_before: Some(held.pushes_before),
        });
        let spoken_for = self.spoken_for.min(group.startable());
        let victim = if self.by_priority {
            let unspoken = ready.rev().take(group.waiting() - spoken_for);
            let both = first(unspoken).into_iter().chain(first(held.rev()));
            let least_urgent = both.max_by_key(|victim| victim.order);
            least_urgent.filter(|victim| victim.task.meta().priority < newcomer.priority)?
        } else {
            let both = first(ready.skip(spoken_for)).into_iter().chain(first(held));
            both.min_by_key(|victim| victim.order)?
        };

        // A task that got its key late is at the back of the queue, but is older than those behind it.
        let is_older = |holder: &&TaskRef| {
            !self.by_priority
                && self.spoken_for == 0
                && holder.phase() == Phase::Queued
                && holder.can_be_evicted()
                && holder.meta().group == victim.task.meta().group
        };
        let holder = (victim.task.meta().key.as_ref()).and_then(|key| keys.holder(key));
        Some(Listed {
            task: holder.filter(is_older).unwrap_or(victim.task).clone(),
            pushes_before: victim.pushes_before,
        })
    }

    /// Takes the queue's victim, unless the `listed` one is the better choice.
    pub(super) fn queued(
        self,
        newcomer: &Request,
        listed: Option<&Listed>,
        queue: &mut Whole<'_>,
    ) -> Found {
        let Some(listed) = listed else {
            return queue.evict(self.spoken_for, newcomer.priority);
        };
        let popped = queue.back.pushes().saturating_sub(queue.len() as u64);
        let is_older = |before| before <= popped + self.spoken_for as u64;
        if !self.by_priority && listed.pushes_before.is_some_and(is_older) {
            return Found::Nothing;
        }
        queue.evict(self.spoken_for, listed.task.meta().priority)
    }

    /// For a newcomer whose key has as many tasks as it may: the oldest that waits for that key.
    pub(super) fn of_key(self, newcomer: &Request, keys: &Keys) -> Option<TaskRef> {
        let key = newcomer.meta().key.as_ref()?;
        let holder = keys.holder(key);
        let queued = holder.filter(|it| it.phase() == Phase::Queued && self.spoken_for == 0);
        let mut tasks = queued.into_iter().chain(keys.waiting_for(key).next());
        let is_own_group = |task: &TaskRef| task.meta().group == newcomer.meta().group;
        (tasks.find(|task| task.can_be_evicted() && is_own_group(task))).cloned()
    }
}
