//! What holds back a task that is waited for, and who would run it.

use super::line::Line;
use super::subjects::Subjects;
use super::threads::{Help, Threads};
use crate::ledger::backlog::Backlog;
use crate::ledger::capacity::Capacity;
use crate::ledger::catch_up::Outside;
use crate::task::{Header, Phase, Runner, TaskRef};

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
    pub(super) subjects: &'a Subjects,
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

    /// The earlier tasks that wait for this one's key, in the order in which they will have it.
    pub(super) fn waiting_before<'t>(
        &self,
        task: &'t Header,
    ) -> impl Iterator<Item = &'a TaskRef> + use<'a, 't, O> {
        let (backlog, line) = (self.backlog, self.line);
        let of_key = move |key| backlog.waiting_for(key).chain(line.of_key(key));
        let tasks = task.meta().key.iter().flat_map(of_key);
        tasks.take_while(move |it| !it.is(task))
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
        // If too few slots can come free, then among so many holders one is stuck.
        let groups = [task, next]
            .into_iter()
            .filter_map(|it| it.meta().group.as_ref());
        let in_group = groups.flat_map(|group| {
            let (holders, missing) = self.backlog.slot_holders(group);
            holders.take(missing)
        });
        let runners = in_group.chain(next.runner());
        runners.filter(|runner| self.threads.asleep(*runner).is_some())
    }

    /// The tasks that a joiner waits for, if it would run them should no worker do so.
    pub(super) fn helped_by(&self, joiner: Runner) -> &'a [TaskRef] {
        let join = self.threads.join(joiner);
        let join = join.filter(|join| join.help == Help::WhenBusy);
        join.map_or(&[], |join| &join.awaited.tasks)
    }

    /// A joiner also runs, each in its turn, the tasks that will have its task's key before it.
    pub(super) fn would_run(&self, joiner: Runner, task: &Header) -> bool {
        let place = |it: &Header| (it.phase() == Phase::InLine, it.ticket());
        let comes_later = |awaited: &TaskRef| match self.ahead_in_key(awaited) {
            Some(ahead) if ahead.meta().key == task.meta().key => match awaited.phase() {
                Phase::Held | Phase::InLine => ahead.is(task) || place(task) < place(awaited),
                // A timer will need its key once it is due.
                phase => phase == Phase::Timed,
            },
            _ => false,
        };
        (self.helped_by(joiner).iter()).any(|it| it.is(task) || comes_later(it))
    }
}
