//! Whether there is room, whether a task may start, and whether another thread is called for.
//!
//! A [`Capacity`] is a plain value, made from the snapshot, the settings and the state. It is good
//! until the next transition.

use crate::settings::{Growth, Settings};
use crate::state::State;

/// What the pool holds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Usage {
    /// The tasks that are admitted and have not ended, and the permits.
    pub(super) load: usize,
    pub(super) permits: usize,
    /// The tasks that wait for their key, their group or their next attempt.
    pub(super) held_back: usize,
    /// The tasks that a free worker could take, but for a pause.
    pub(super) ready: usize,
    /// Whether the pool holds too much only because its capacity or its max was lowered.
    pub(super) was_shrunk: bool,
}

/// The pool's workers.
#[derive(Clone, Copy, Debug)]
pub(super) struct Headcount {
    pub(super) workers: usize,
    /// Threads that were asked for and may yet be refused. They count against max, but are no room.
    pub(super) starting: usize,
    /// The most workers that may have a task: max, or an adaptive pool's limit.
    pub(super) ceiling: usize,
    /// Whether the pool seems stuck, and wants a thread although its queue is not full.
    pub(super) is_one_wanted: bool,
    /// Whether the system has just refused a thread.
    pub(super) is_refused: bool,
}

/// How a newcomer's key stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum KeyUse {
    /// This also stands for a task with no key.
    Free,
    Taken,
    /// As many tasks are queued for it as may be.
    Full,
}

/// What the tasks in the pool mean for one newcomer.
#[derive(Clone, Copy, Debug)]
pub(super) struct Standing {
    pub(super) key: KeyUse,
    /// The places in the queue that its named group holds.
    pub(super) group_places: usize,
    /// Whether its group's limits let it start, after those of the group that are ready.
    pub(super) has_slot: bool,
}

impl Standing {
    /// Whether a spare worker could take the newcomer.
    #[inline]
    pub(super) fn could_start(self) -> bool {
        self.key == KeyUse::Free && self.has_slot
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Capacity {
    usage: Usage,
    staff: Headcount,
    places: usize,
    core: usize,
    max: usize,
    growth: Growth,
    state: State,
    is_paused: bool,
}

impl Capacity {
    #[inline]
    pub(super) fn new(
        usage: Usage,
        staff: Headcount,
        settings: &Settings,
        state: State,
        is_paused: bool,
    ) -> Self {
        Self {
            usage,
            staff,
            places: settings.queue.capacity(),
            core: settings.core_threads,
            max: settings.max_threads,
            growth: settings.growth,
            state,
            is_paused,
        }
    }

    /// The same pool with a ceiling that lets one more task run, if its max allows that.
    pub(super) fn with_higher_ceiling(mut self) -> Option<Self> {
        self.staff.ceiling = self.active().max(self.staff.ceiling).checked_add(1)?;
        (self.staff.ceiling <= self.max).then_some(self)
    }

    #[inline]
    pub(super) fn ceiling(&self) -> usize {
        self.staff.ceiling
    }

    /// The queue's capacity.
    #[inline]
    pub(super) fn places(&self) -> usize {
        self.places
    }

    #[inline]
    pub(super) fn is_paused(&self) -> bool {
        self.is_paused
    }

    #[inline]
    pub(super) fn is_stopped(&self) -> bool {
        self.state >= State::Stop
    }

    /// Whether workers may start tasks in their turn.
    #[inline]
    pub(super) fn may_start(&self) -> bool {
        !self.is_paused && !self.is_stopped()
    }

    /// The part of the load that has a worker or wants one.
    #[inline]
    pub(super) fn runnable(&self) -> usize {
        self.usage.load - self.usage.held_back
    }

    /// As [`Self::runnable`], without the permits.
    #[inline]
    pub(super) fn runnable_tasks(&self) -> usize {
        self.runnable() - self.usage.permits
    }

    /// The tasks that workers are running. It may be too low until the ledger has caught up.
    #[inline]
    pub(super) fn active(&self) -> usize {
        self.runnable_tasks().saturating_sub(self.usage.ready)
    }

    /// How many workers may take tasks.
    #[inline]
    pub(super) fn usable_workers(&self) -> usize {
        if self.is_paused {
            return 0;
        }
        self.staff.workers.min(self.staff.ceiling)
    }

    /// Those of them that have no task just now.
    #[inline]
    pub(super) fn free_workers(&self) -> usize {
        self.usable_workers().saturating_sub(self.active())
    }

    /// The tasks that wait, without those that a free worker is about to take.
    pub(super) fn queued(&self) -> usize {
        self.usage.held_back + self.usage.ready.saturating_sub(self.free_workers())
    }

    /// The workers that count as room.
    #[inline]
    fn serving(&self) -> usize {
        let Headcount {
            workers, ceiling, ..
        } = self.staff;
        if self.is_paused {
            self.active()
        } else if workers > ceiling {
            // The surplus finish the tasks that they have, and take no more.
            self.active().max(ceiling)
        } else {
            workers
        }
    }

    /// The tasks and permits that want a worker, and have none.
    #[inline]
    pub(super) fn excess(&self) -> usize {
        self.runnable().saturating_sub(self.serving())
    }

    /// The tasks that another thread could start.
    pub(super) fn unserved_tasks(&self) -> usize {
        if self.is_paused {
            return 0;
        }
        self.runnable_tasks().saturating_sub(self.serving())
    }

    /// Whether every worker that may take a task has one, or is about to.
    pub(super) fn is_saturated(&self) -> bool {
        !self.is_paused && self.runnable_tasks() >= self.serving()
    }

    /// Whether there is a worker that no task or permit lays claim to.
    #[inline]
    pub(super) fn has_spare_worker(&self) -> bool {
        self.serving() > self.runnable() && self.is_within_bound()
    }

    /// The places in the queue that nothing takes up. With no worker, there are none.
    #[inline]
    pub(super) fn free_places(&self) -> usize {
        if self.staff.workers == 0 {
            return 0;
        }
        self.places.saturating_sub(self.taken_places())
    }

    #[inline]
    pub(super) fn taken_places(&self) -> usize {
        self.usage.held_back + self.excess()
    }

    /// The most tasks and permits that the pool holds.
    #[inline]
    pub(super) fn bound(&self) -> usize {
        self.places.saturating_add(self.max)
    }

    /// Tasks that cannot start may fill the queue and more, but never take the load past the bound.
    /// In a pool that has shrunk, a new thread is room however long the queue is, as in the JDK.
    #[inline]
    pub(super) fn is_within_bound(&self) -> bool {
        self.usage.load < self.bound() || self.usage.was_shrunk && self.usage.held_back == 0
    }

    /// Whether the load is more than the workers and the queue have room for.
    pub(super) fn is_overfull(&self) -> bool {
        self.usage.load > self.places.saturating_add(self.staff.workers.min(self.max))
    }

    /// The one check for room: a spare worker for a task that can start, or else a place. A named
    /// group takes a place only while it holds fewer than are free.
    #[inline]
    pub(super) fn fits(&self, newcomer: Standing) -> bool {
        newcomer.key != KeyUse::Full && newcomer.group_places < self.free_places()
            || newcomer.could_start() && self.has_spare_worker()
    }

    #[inline]
    fn threads(&self) -> usize {
        self.staff.workers + self.staff.starting
    }

    #[inline]
    pub(super) fn is_below_ceiling(&self) -> bool {
        self.threads() < self.staff.ceiling
    }

    #[inline]
    pub(super) fn grows_first(&self) -> bool {
        self.growth != Growth::QueueFirst
    }

    /// Whether any task that can start gets a thread of its own, even beside idle workers.
    #[inline]
    pub(super) fn is_understaffed(&self) -> bool {
        self.threads() < self.core.max(1) || self.staff.is_one_wanted && self.is_below_ceiling()
    }

    /// Whether a newcomer that could start gets a new thread even if the queue has room.
    #[inline]
    pub(super) fn prefers_thread(&self) -> bool {
        self.is_understaffed() || self.grows_first() && self.runnable() >= self.staff.workers
    }

    /// Whether the tasks that the pool already holds call for another thread.
    #[inline]
    pub(super) fn wants_thread(&self) -> bool {
        // Retries and permits' tasks can overfill the queue, with no newcomer to ask for a thread.
        let is_overfilled = || self.is_overfull() && !self.usage.was_shrunk;
        !self.is_paused
            && self.runnable() > self.staff.workers
            && (self.prefers_thread() || is_overfilled())
    }

    /// Whether a worker is free for a task that another waits for. A pause does not hold that back.
    /// `waiting` is the number of workers that wait, which they may also do outside a task.
    pub(super) fn has_worker_for_wait(&self, waiting: usize) -> bool {
        self.staff.workers.min(self.staff.ceiling) > self.active().max(waiting)
    }

    /// Whether a worker is on its way, or could be started.
    pub(super) fn can_add_worker(&self) -> bool {
        self.staff.starting > 0 || self.is_below_ceiling() && !self.staff.is_refused
    }
}
