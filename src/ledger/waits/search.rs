//! Whether a wait can end.
//!
//! A thread *goes on* if it does not wait, or if what it waits for will come. What it waits for may
//! need other threads to go on first: the one that has a key, those that hold a group's slots, or
//! any one worker. The search begins at one wait, and marks the threads that go on until nothing
//! changes. Those that are left depend only on each other.
//!
//! The search counts on time to bring timers, attempts and rates, and on the user to end a pause.
//! It does not count on a cancel, on an expiry, or on a thread that is awake to run any further
//! task. It takes a permit for a task that is yet to come.

use std::collections::BTreeMap;

use super::scene::Scene;
use super::subjects::Subject;
use super::threads::{Help, Join};
use crate::ledger::capacity::KeyUse;
use crate::ledger::catch_up::Outside;
use crate::task::{Header, Meta, OtherEnd, Phase, Runner, TaskRef, Ticket};

/// How many of the tasks that wait for a key a search looks at. It comes to the others as they move up.
const LOOK_AHEAD: usize = 64;

/// What a search has found.
pub(super) struct Finding {
    /// The threads that the wait depends on and that cannot go on, its own among them. Empty if it
    /// can end.
    pub(super) stuck: Vec<Runner>,
    /// Whether it has counted on what a joiner would do for its own sake. That joiner may give up, or
    /// another waiter may get the place that it frees, and neither change leads back to this wait.
    pub(super) is_provisional: bool,
}

/// Whether a search takes a wait with a time-out for one that goes on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TimeOuts {
    Ignored,
    Awaited,
}

pub(super) struct Search<'s, 'a, O> {
    scene: &'s Scene<'a, O>,
    time_outs: TimeOuts,
    /// The waiting threads that the search has met, and whether each is known to go on.
    goes_on: BTreeMap<Runner, bool>,
    /// Those that are not.
    unsettled: Vec<Runner>,
    /// Whether every worker has been looked at since a thread was last found to go on.
    lacks_worker: bool,
    /// This too is kept only until another thread is found to go on.
    freed_by_joiners: Option<Vec<&'a TaskRef>>,
    is_provisional: bool,
}

impl<'s, 'a, O: Outside> Search<'s, 'a, O> {
    fn new(scene: &'s Scene<'a, O>, time_outs: TimeOuts) -> Self {
        Self {
            scene,
            time_outs,
            goes_on: BTreeMap::new(),
            unsettled: Vec::new(),
            lacks_worker: false,
            freed_by_joiners: None,
            is_provisional: false,
        }
    }

    pub(super) fn run(scene: &'s Scene<'a, O>, start: Runner, time_outs: TimeOuts) -> Finding {
        let mut search = Self::new(scene, time_outs);
        let can_end = search.goes_on(start) || search.settle(Some(start));
        Finding {
            stuck: if can_end {
                Vec::new()
            } else {
                search.unsettled
            },
            is_provisional: search.is_provisional,
        }
    }

    /// Those of the `stuck` threads that could not go on even if the `freed` ones did.
    pub(super) fn still_stuck(
        scene: &'s Scene<'a, O>,
        mut stuck: Vec<Runner>,
        freed: &[Runner],
        time_outs: TimeOuts,
    ) -> Vec<Runner> {
        let mut search = Self::new(scene, time_outs);
        search.goes_on.extend(freed.iter().map(|it| (*it, true)));
        stuck.retain(|runner| !search.goes_on(*runner));
        search.settle(None);
        stuck.retain(|runner| !search.goes_on(*runner));
        stuck
    }

    /// Marks the threads that go on, until no more do. It stops early, with true, once the `goal` does.
    fn settle(&mut self, goal: Option<Runner>) -> bool {
        loop {
            let (mut index, mut has_found_one) = (0, false);
            while let Some(&runner) = self.unsettled.get(index) {
                index += 1;
                if self.can_end(runner) {
                    self.goes_on.insert(runner, true);
                    (self.lacks_worker, self.freed_by_joiners) = (false, None);
                    // The first thread that goes on is usually all that the goal needs.
                    if goal
                        .is_some_and(|goal| runner == goal || !has_found_one && self.can_end(goal))
                    {
                        return true;
                    }
                    has_found_one = true;
                }
            }
            if !has_found_one {
                return false;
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
        let Some(wait) = self.scene.threads.asleep(runner) else {
            return true;
        };
        let Some(Join { awaited, help, .. }) = &wait.join else {
            return wait.room.iter().any(|&ticket| self.leaves_line(ticket));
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
    /// is the joiner whose wait is in question, if it would run the task itself.
    fn can_return(&mut self, task: &Header, helper: Option<Runner>) -> bool {
        let phase = task.phase();
        if !phase.is_waiting() {
            return task.runner().is_none_or(|runner| self.goes_on(runner));
        }
        if let Some(ahead) = self.scene.ahead_in_key(task) {
            let mut earlier = self.scene.waiting_before(task).take(self.look_ahead());
            if !self.can_return(ahead, helper) || !earlier.all(|it| self.gets_thread(it, helper)) {
                return false;
            }
        }
        self.gets_thread(task, helper)
    }

    /// Tasks of one key differ only in their groups. With none, what can run one can run them all.
    fn look_ahead(&self) -> usize {
        LOOK_AHEAD * usize::from(self.scene.backlog.has_groups())
    }

    /// Whether a task would start once it has its key.
    fn gets_thread(&mut self, task: &Header, helper: Option<Runner>) -> bool {
        let has_slot = self.gets_slot(task.meta(), helper);
        has_slot
            && (helper.is_some()
                || self.gets_worker()
                    && (task.phase() != Phase::InLine || self.gets_room(task.meta())))
            || self.has_other_joiner(task, has_slot)
    }

    /// Whether some joiner would run the task. If it gets no slot, that joiner must have one to lend.
    fn has_other_joiner(&mut self, task: &Header, has_slot: bool) -> bool {
        let (scene, meta) = (self.scene, task.meta());
        let would_run = |joiner| scene.would_run(joiner, task);
        let has_one = if let Some(group) = meta.group.as_ref().filter(|_| !has_slot) {
            scene.backlog.slot_holders(group).0.any(would_run)
        } else {
            let subject = (meta.key.clone()).map_or(Subject::task(task), Subject::Key);
            scene.subjects.helpers(subject).any(would_run)
        };
        self.is_provisional |= has_one;
        has_one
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

    /// Whether a waiter gets room, after those of its key have left the line. A joiner may also run a
    /// task straight from the line.
    fn leaves_line(&mut self, ticket: Ticket) -> bool {
        let (scene, meta) = (self.scene, self.scene.line.meta(ticket));
        let of_key = meta.key.iter().flat_map(|key| scene.line.of_key(key));
        let mut earlier = (of_key.take_while(|it| it.ticket() < ticket)).take(self.look_ahead());
        earlier.all(|it| self.gets_room(it.meta()) || self.can_return(it, None))
            && self.gets_room(meta)
            || (scene.line.cell(ticket)).is_some_and(|task| self.can_return(task, None))
    }

    /// Whether a waiter would fit once every task that can return has done so.
    fn gets_room(&mut self, meta: &Meta) -> bool {
        let Scene {
            backlog, capacity, ..
        } = *self.scene;
        let key = meta.key.as_ref();
        let holder = key.and_then(|key| backlog.holder(key));
        let gets_key = holder.is_none_or(|holder| self.can_return(holder, None));
        if !gets_key && key.is_some_and(|key| backlog.key_use(key, 0) == KeyUse::Full) {
            return false;
        }
        let group = meta.group.as_ref();
        if self.gets_worker() {
            // What is in the queue or between attempts needs only a worker. So the places that stay
            // taken are among those of the lingering tasks.
            let could_start = gets_key && self.gets_slot(meta, None);
            let taken = backlog.count_lingering(group);
            return self.comes_to_fit(meta, could_start, taken, backlog.lingering());
        }
        let tasks = self.freed_by_joiners();
        let taken = (
            capacity.taken_places(),
            backlog.standing_in(group, 0).group_places,
        );
        // So many may be only the first of a key's tasks. The wait is searched again as they go.
        let fits =
            tasks.len() >= LOOK_AHEAD || self.comes_to_fit(meta, false, taken, tasks.into_iter());
        self.is_provisional |= fits;
        fits
    }

    /// With every worker stuck, a place comes free only if a joiner runs its task.
    fn freed_by_joiners(&mut self) -> Vec<&'a TaskRef> {
        if let Some(tasks) = &self.freed_by_joiners {
            return tasks.clone();
        }
        let scene = self.scene;
        let with_earlier = |task: &'a TaskRef| {
            let earlier = scene.waiting_before(task).take(LOOK_AHEAD);
            earlier.chain(scene.ahead_in_key(task)).chain([task])
        };
        let awaited = scene.threads.runners().flat_map(|it| scene.helped_by(it));
        let joined = awaited
            .filter(|it| it.phase() < Phase::Running)
            .flat_map(with_earlier);
        let placed = joined.filter(|task| matches!(task.phase(), Phase::Held | Phase::Queued));
        let placed = BTreeMap::from_iter(placed.map(|task| (task.ticket(), task)));
        let tasks = placed.into_values().chain(scene.backlog.joined_retries());
        let tasks = Vec::from_iter(tasks.filter(|task| self.can_return(task, None)));
        self.freed_by_joiners.insert(tasks).clone()
    }

    /// Whether a waiter fits once some of the `tasks` have given up their places. The counts are of the
    /// places that are taken: in all, and by its named group.
    fn comes_to_fit(
        &mut self,
        meta: &Meta,
        could_start: bool,
        (mut places, mut own_places): (usize, usize),
        mut tasks: impl Iterator<Item = &'a TaskRef>,
    ) -> bool {
        loop {
            let has_place = own_places < self.scene.capacity.places().saturating_sub(places);
            if has_place || could_start && self.is_within_bound(places) {
                return true;
            }
            let Some(task) = tasks.find(|task| self.can_return(task, None)) else {
                return false;
            };
            places = places.saturating_sub(1);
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
