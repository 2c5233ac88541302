//! Whether a wait can end, and what is to be done if it cannot.
//!
//! A thread *goes on* if it does not wait, or if what it waits for will come. What it waits for may
//! need other threads to go on first: the one that has a key, those that hold a group's slots, or
//! any one worker. The search begins at one wait, and marks the threads that go on until nothing
//! changes. Those that are left depend only on each other.
//!
//! The search counts on time to bring timers, attempts and rates, and on the user to end a pause.
//! It does not count on a cancel or an expiry, and takes a permit for a task that is yet to come.

use std::collections::BTreeMap;

use super::line::Line;
use super::threads::{Help, Join, Threads};
use crate::ledger::backlog::Backlog;
use crate::ledger::capacity::{Capacity, KeyUse};
use crate::ledger::catch_up::Outside;
use crate::task::{Header, Meta, OtherEnd, Phase, Runner, TaskRef, Ticket, Until};

/// What the ledger must do about a wait.
pub(in crate::ledger) enum Action {
    /// Start this task on the thread that waits.
    Help(Runner, TaskRef),
    /// Raise an adaptive pool's limit to this.
    RaiseLimit(usize),
    /// End this wait for room with `WouldDeadlock`.
    Refuse(Ticket),
    /// End this thread's wait for this task with `WouldDeadlock`.
    Fail(Runner, TaskRef),
    /// As `Fail`, and cancel the task, so that an endless recursion ends.
    Cancel(Runner, TaskRef),
}

/// Who could start the task that must run next for a join to end.
pub(in crate::ledger) enum Prospect<'a> {
    Joiner(&'a TaskRef),
    Worker(&'a TaskRef),
    /// It runs already, or must wait for a key, a slot, room or a time.
    Nobody,
}

/// All that decides whether a wait can end.
pub(in crate::ledger) struct Scene<'a, O> {
    pub(super) threads: &'a Threads,
    pub(super) line: &'a Line,
    pub(super) backlog: &'a Backlog<O>,
    pub(super) capacity: Capacity,
}

impl<'a, O: Outside> Scene<'a, O> {
    /// The task that has this one's key, or else will have it first.
    pub(in crate::ledger) fn ahead_in_key(&self, task: &Header) -> Option<&'a TaskRef> {
        let key = task.meta().key.as_ref()?;
        let first = (self.backlog.holder(key)).or_else(|| self.line.first_of_key(key));
        first.filter(|first| !first.is(task))
    }

    /// The task that must return before anything happens to this one. It may be the same.
    pub(super) fn next_for(&self, task: &'a TaskRef) -> &'a TaskRef {
        let ahead = task.phase().is_waiting().then(|| self.ahead_in_key(task));
        ahead.flatten().unwrap_or(task)
    }

    /// Whether a worker is free for a task that is waited for, or can be started for it.
    pub(super) fn has_worker(&self) -> bool {
        let waiting = self.threads.count_workers();
        self.capacity.has_worker_for_wait(waiting) || self.capacity.can_add_worker()
    }

    /// Whether no worker will come for a task unless one of the waits ends.
    pub(super) fn all_workers_wait(&self) -> bool {
        self.threads.count_workers() >= self.capacity.active() && !self.has_worker()
    }

    /// The one rule for helping: a wait leaves its task to a worker if one is free or can start.
    pub(in crate::ledger) fn prospect(
        &self,
        tasks: &'a [TaskRef],
        joiner: Runner,
        help: Help,
    ) -> Prospect<'a> {
        let next = tasks.iter().map(|task| self.next_for(task));
        for task in next.filter(|next| next.phase().is_waiting() && !self.capacity.is_stopped()) {
            let group = task.meta().group.as_ref();
            // A free worker would have made room for a task that is in line, but for a pause.
            let has_room = task.phase() == Phase::Queued
                || self.capacity.is_paused() && self.capacity.is_within_bound();
            let suits_worker = has_room && self.backlog.has_slot(group, None);
            let suits_joiner = help == Help::WhenBusy && self.backlog.has_slot(group, Some(joiner));
            if suits_joiner && !(suits_worker && self.has_worker()) {
                return Prospect::Joiner(task);
            } else if suits_worker {
                return Prospect::Worker(task);
            }
        }
        Prospect::Nobody
    }

    /// The waiting threads that hold a task back, through its key or its group.
    pub(super) fn holding_back(&self, task: &'a TaskRef) -> impl Iterator<Item = Runner> {
        let next = self.next_for(task);
        let in_group = [task, next].map(|task| {
            let (mut holders, missing) = self.backlog.slot_holders(task.meta().group.as_ref()?);
            holders.next().filter(|_| missing > 0)
        });
        let runners = in_group.into_iter().chain([next.runner()]).flatten();
        runners.filter(|runner| self.threads.asleep(*runner).is_some())
    }

    /// The threads that this one's wait depends on and that cannot go on, itself among them. Empty if
    /// it can go on.
    fn stuck_with(&self, start: Runner, time_outs: TimeOuts) -> Vec<Runner> {
        let mut search = Search {
            scene: self,
            time_outs,
            goes_on: BTreeMap::new(),
            unsettled: Vec::new(),
            lacks_worker: false,
        };
        search.run(start)
    }

    /// What must be done for a thread's wait to be able to end, if anything.
    pub(super) fn resolve(&self, runner: Runner) -> Option<Action> {
        if let Some(join) = self.threads.join(runner)
            && let Prospect::Joiner(task) = self.prospect(&join.awaited.tasks, runner, join.help)
        {
            return Some(Action::Help(runner, task.clone()));
        }
        let stuck = self.stuck_with(runner, TimeOuts::Ignored);
        if stuck.is_empty() {
            return None;
        }
        // A recursion that has used up a stack fails at once, and not at its outer levels' time-outs.
        let too_deep = || {
            let (runner, task) =
                self.newest_with_unstarted(&stuck, |help| help == Help::NoStack)?;
            Some(Action::Cancel(runner, task))
        };
        (self.higher_limit(runner))
            .or_else(|| self.last_resort(&stuck))
            .or_else(|| self.victim(&self.stuck_with(runner, TimeOuts::Awaited)))
            .or_else(too_deep)
    }

    fn higher_limit(&self, runner: Runner) -> Option<Action> {
        let capacity = self.capacity.with_higher_ceiling()?;
        let stuck = Self { capacity, ..*self }.stuck_with(runner, TimeOuts::Ignored);
        (stuck.is_empty()).then(|| Action::RaiseLimit(capacity.ceiling()))
    }

    fn last_resort(&self, stuck: &[Runner]) -> Option<Action> {
        stuck.iter().find_map(|&runner| {
            let join = self.threads.join(runner)?;
            let tasks = &join.awaited.tasks;
            match (join.help, self.prospect(tasks, runner, Help::WhenBusy)) {
                (Help::LastResort, Prospect::Joiner(task)) => {
                    Some(Action::Help(runner, task.clone()))
                }
                _ => None,
            }
        })
    }

    /// Chooses the wait that fails. A wait for room loses least, since its task comes back. A wait for
    /// a task that runs is at fault only if nothing else is.
    fn victim(&self, stuck: &[Runner]) -> Option<Action> {
        let waits = stuck.iter().filter_map(|it| self.threads.asleep(*it));
        let for_room = waits.filter(|wait| wait.join.is_none());
        if let Some(&ticket) = for_room.filter_map(|wait| wait.room.last()).max() {
            return Some(Action::Refuse(ticket));
        }
        if let Some((runner, task)) = self.newest_with_unstarted(stuck, |it| it == Help::NoStack) {
            return Some(Action::Cancel(runner, task));
        }
        let for_running = || {
            stuck.iter().find_map(|&runner| {
                let awaited = &self.threads.join(runner)?.awaited;
                // A scope cannot end before its running tasks have.
                (awaited.until == Until::Settled).then(|| (runner, awaited.tasks[0].clone()))
            })
        };
        let unstarted = self.newest_with_unstarted(stuck, |_| true);
        let (runner, task) = unstarted.or_else(for_running)?;
        Some(Action::Fail(runner, task))
    }

    fn newest_with_unstarted(
        &self,
        stuck: &[Runner],
        counts: impl Fn(Help) -> bool,
    ) -> Option<(Runner, TaskRef)> {
        let joins = stuck.iter().filter_map(|&runner| {
            let wait = self.threads.asleep(runner)?;
            let join = wait.join.as_ref().filter(|join| counts(join.help))?;
            let task = (join.awaited.tasks.iter()).find(|task| task.phase().is_waiting())?;
            Some((wait.began, runner, task))
        });
        let (_, runner, task) = joins.max_by_key(|(began, ..)| *began)?;
        Some((runner, task.clone()))
    }
}

/// Whether a search takes a wait with a time-out for one that goes on.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TimeOuts {
    Ignored,
    Awaited,
}

struct Search<'s, 'a, O> {
    scene: &'s Scene<'a, O>,
    time_outs: TimeOuts,
    /// The waiting threads that the search has met, and whether each is known to go on.
    goes_on: BTreeMap<Runner, bool>,
    /// Those that are not.
    unsettled: Vec<Runner>,
    /// Whether every worker has been looked at since a thread was last found to go on.
    lacks_worker: bool,
}

impl<'a, O: Outside> Search<'_, 'a, O> {
    fn run(&mut self, start: Runner) -> Vec<Runner> {
        if self.goes_on(start) {
            return Vec::new();
        }
        loop {
            let (mut index, mut has_found_one) = (0, false);
            while let Some(&runner) = self.unsettled.get(index) {
                index += 1;
                if self.can_end(runner) {
                    self.goes_on.insert(runner, true);
                    self.lacks_worker = false;
                    // The first thread that goes on is usually all that the start needs.
                    if runner == start || !has_found_one && self.can_end(start) {
                        return Vec::new();
                    }
                    has_found_one = true;
                }
            }
            if !has_found_one {
                return std::mem::take(&mut self.unsettled);
            }
            self.unsettled.retain(|runner| !self.goes_on[runner]);
            // A chain is met from its first wait on, and is settled from its last.
            self.unsettled.reverse();
        }
    }

    /// Whether a thread is known to go on. One that waits is added to the search.
    fn goes_on(&mut self, runner: Runner) -> bool {
        if self.scene.threads.asleep(runner).is_none() {
            return true;
        }
        *self.goes_on.entry(runner).or_insert_with(|| {
            self.unsettled.push(runner);
            false
        })
    }

    fn can_end(&mut self, runner: Runner) -> bool {
        let Scene { threads, line, .. } = *self.scene;
        let Some(wait) = threads.asleep(runner) else {
            return true;
        };
        let Some(Join { awaited, help, .. }) = &wait.join else {
            return (wait.room.iter()).any(|ticket| self.gets_room(line.meta(*ticket), *ticket));
        };
        let helper = (*help == Help::WhenBusy).then_some(runner);
        match awaited.other_end {
            OtherEnd::OtherPool => true,
            OtherEnd::TimeOut if self.time_outs == TimeOuts::Awaited => true,
            _ => (awaited.tasks.iter())
                .any(|task| awaited.until.ends_wait_for(task) || self.can_return(task, helper)),
        }
    }

    /// The one place that says which threads must go on before a task has run and returned. `helper`
    /// is a joiner that would run the task itself.
    fn can_return(&mut self, task: &Header, helper: Option<Runner>) -> bool {
        let phase = task.phase();
        if !phase.is_waiting() {
            return task.runner().is_none_or(|runner| self.goes_on(runner));
        }
        let ahead = self.scene.ahead_in_key(task);
        ahead.is_none_or(|ahead| self.can_return(ahead, helper))
            && self.gets_slot(task.meta(), helper)
            && (helper.is_some()
                || phase == Phase::InLine && self.gets_room(task.meta(), task.ticket())
                || phase != Phase::InLine && self.gets_worker())
    }

    fn gets_slot(&mut self, meta: &Meta, helper: Option<Runner>) -> bool {
        let Some(group) = &meta.group else {
            return true;
        };
        let (mut holders, mut missing) = self.scene.backlog.slot_holders(group);
        while missing > 0 {
            match holders.next() {
                None => return false,
                holder if holder == helper => return true,
                Some(holder) => missing -= usize::from(self.goes_on(holder)),
            }
        }
        true
    }

    fn gets_worker(&mut self) -> bool {
        let scene = self.scene;
        if scene.all_workers_wait() && !self.lacks_worker {
            self.lacks_worker = !scene.threads.workers().any(|worker| self.goes_on(worker));
        }
        !self.lacks_worker
    }

    /// Whether a waiter would fit once every task that can return has done so.
    fn gets_room(&mut self, meta: &Meta, ticket: Ticket) -> bool {
        let Scene {
            line,
            backlog,
            capacity,
            ..
        } = *self.scene;
        // A waiter that fits now has been served, and only a worker makes more room.
        if !self.gets_worker() {
            return false;
        }
        let key = meta.key.as_ref();
        let earlier = key.and_then(|key| line.first_of_key(key));
        if let Some(earlier) = earlier.filter(|first| first.ticket() != ticket)
            && !self.gets_room(earlier.meta(), earlier.ticket())
        {
            return false;
        }
        let holder = key.and_then(|key| backlog.holder(key));
        let gets_key = holder.is_none_or(|holder| self.can_return(holder, None));
        if !gets_key && key.is_some_and(|key| backlog.key_use(key, 0) == KeyUse::Full) {
            return false;
        }
        let could_start = gets_key && self.gets_slot(meta, None);

        // What is in the queue or between attempts needs only a worker. So the places that stay taken
        // are among those of the lingering tasks.
        let (mut places, mut own_places) = backlog.count_lingering(meta.group.as_ref());
        let mut lingering = backlog.lingering();
        loop {
            let has_place = own_places < capacity.places().saturating_sub(places);
            if has_place || could_start && self.is_within_bound(places) {
                return true;
            }
            let Some(task) = lingering.find(|task| self.can_return(task, None)) else {
                return false;
            };
            places -= 1;
            own_places -= usize::from(meta.group.is_some() && task.meta().group == meta.group);
        }
    }

    /// Whether the tasks in these places and the stuck workers' tasks leave the load below its bound.
    fn is_within_bound(&mut self, places: usize) -> bool {
        let scene = self.scene;
        if places <= scene.capacity.places() {
            return true;
        }
        let stuck = scene.threads.workers().filter(|it| !self.goes_on(*it));
        places + stuck.count() < scene.capacity.bound()
    }
}
