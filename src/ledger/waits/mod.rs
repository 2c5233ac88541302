//! Those who wait: callers that wait for room, and tasks that wait for tasks.
//!
//! Each change to the backlog is matched with the waits that it matters to, and only those are
//! looked at. [`Waits::next_action`] then says what the ledger must do about them.

mod deadlock;
mod line;
mod scene;
mod search;
mod subjects;
mod threads;

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::task::{Poll, Waker};

pub(super) use self::deadlock::Action;
use self::deadlock::Verdict;
use self::line::Line;
pub(crate) use self::line::{Answer, Waiter};
pub(super) use self::scene::{Prospect, Scene};
use self::subjects::{Subject, Subjects};
use self::threads::Threads;
pub(crate) use self::threads::{Handed, Help, Join};
use super::backlog::{Backlog, Change};
use super::capacity::Capacity;
use super::catch_up::Outside;
use super::effects::{Effect, Effects};
use crate::reason::RejectReason;
use crate::task::{Phase, Runner, TaskRef, Ticket};

#[derive(Default)]
pub(super) struct Waits {
    line: Line,
    answers: BTreeMap<Ticket, Answer>,
    threads: Threads,
    subjects: Subjects,
    /// The threads whose waits may have become unable to end.
    unsearched: Vec<Runner>,
    /// The threads whose waits are searched again after any change.
    watched: BTreeSet<Runner>,
    /// Whether every worker waited at the last look.
    did_all_workers_wait: bool,
}

impl Waits {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.line.is_empty() && self.threads.is_empty()
    }

    /// Whether anybody waits, or did until a moment ago.
    #[inline]
    pub(super) fn has_work(&self) -> bool {
        !self.is_empty() || !self.unsearched.is_empty()
    }

    #[inline]
    pub(super) fn line(&self) -> &Line {
        &self.line
    }

    pub(super) fn scene<'a, O>(
        &'a self,
        backlog: &'a Backlog<O>,
        capacity: Capacity,
    ) -> Scene<'a, O> {
        Scene {
            threads: &self.threads,
            subjects: &self.subjects,
            line: &self.line,
            backlog,
            capacity,
        }
    }

    /// Whether a join waits for a worker to take its task.
    #[inline]
    pub(super) fn needs_worker(&self) -> bool {
        !self.threads.is_empty() && self.subjects.first(&Subject::Worker, None).is_some()
    }

    /// Whether a wait needs a worker that has yet to be started.
    pub(super) fn wants_thread(&self, capacity: &Capacity) -> bool {
        let waiting = self.threads.count_workers();
        // Only the tasks that are ready can make room, be it in the queue or behind a key.
        let is_line_blocked = !self.line.is_empty()
            && waiting >= capacity.active().max(1)
            && capacity.unserved_tasks() > 0;
        (is_line_blocked || self.needs_worker()) && !capacity.has_worker_for_wait(waiting)
    }

    /// The task that the first of those joins waits for.
    pub(super) fn left_to_worker<'a>(
        &'a self,
        backlog: &'a Backlog<impl Outside>,
        capacity: Capacity,
    ) -> Option<&'a TaskRef> {
        let (_, runner) = self.subjects.first(&Subject::Worker, None)?;
        let tasks = &self.threads.join(runner)?.awaited.tasks;
        match (self.scene(backlog, capacity)).prospect(tasks, runner, Help::Never) {
            Prospect::Worker(task) => Some(task),
            Prospect::Joiner(_) | Prospect::Nobody => None,
        }
    }

    /// Puts a waiter at the end of the line.
    pub(super) fn join_line(
        &mut self,
        waiter: Waiter,
        backlog: &mut Backlog<impl Outside>,
    ) -> Ticket {
        let ticket = backlog.next_ticket();
        backlog.keep_changes(true);
        if let Some(task) = waiter.cell() {
            task.set_ticket(ticket);
            backlog.note(task);
        }
        if let Some(runner) = waiter.runner {
            self.threads.edit(runner, |wait| wait.room.insert(ticket));
            self.unsearched.push(runner);
        }
        self.line.join(ticket, waiter, backlog);
        ticket
    }

    /// Takes a waiter out of the line. Its caller, if it has one, is still to get an answer.
    pub(super) fn leave_line(
        &mut self,
        ticket: Ticket,
        backlog: &mut Backlog<impl Outside>,
    ) -> Option<Waiter> {
        let waiter = self.line.remove(ticket, backlog)?;
        if let Some(runner) = waiter.runner {
            self.threads.edit(runner, |wait| wait.room.remove(&ticket));
            self.unsearched.push(runner);
        }
        let next_of_key = (waiter.meta().key.as_ref()).and_then(|key| self.line.first_of_key(key));
        for task in waiter.cell().into_iter().chain(next_of_key) {
            backlog.note(task);
        }
        Some(waiter)
    }

    pub(super) fn answer(&mut self, ticket: Ticket, answer: Answer) {
        self.answers.insert(ticket, answer);
    }

    /// Gives the answer, or else trades `waker` for the one that the waiter had.
    pub(super) fn poll_answer(&mut self, ticket: Ticket, waker: &mut Waker) -> Poll<Answer> {
        let Some(earlier) = self.line.caller_mut(ticket) else {
            return Poll::Ready(self.take_answer(ticket));
        };
        mem::swap(earlier, waker);
        Poll::Pending
    }

    /// A ticket has no answer only in a forked child, whose ledger is a new one.
    pub(super) fn take_answer(&mut self, ticket: Ticket) -> Answer {
        let answer = self.answers.remove(&ticket);
        answer.unwrap_or(Answer::Refused(RejectReason::Forked, None))
    }

    /// Records a thread's join. The thread must have no other.
    pub(super) fn begin_join(
        &mut self,
        runner: Runner,
        join: Join,
        backlog: &mut Backlog<impl Outside>,
        capacity: Capacity,
    ) {
        backlog.keep_changes(true);
        self.threads.edit(runner, |wait| wait.join = Some(join));
        self.look_at(runner, backlog, capacity);
    }

    /// Forgets a thread's join, if it has one. Gives what it was handed, if anything.
    pub(super) fn end_join(&mut self, runner: Runner) -> (Option<Join>, Option<Handed>) {
        self.subjects.file((Help::Never, runner), Vec::new());
        // A place in line may now stand for the thread.
        self.unsearched.push(runner);
        (self.threads).edit(runner, |wait| (wait.join.take(), wait.handed.take()))
    }

    pub(super) fn wake(&mut self, runner: Runner, handed: Option<Handed>, effects: &mut Effects) {
        self.subjects.file((Help::Never, runner), Vec::new());
        self.threads.edit(runner, |wait| {
            let join = wait.join.as_ref().expect("only a joiner is woken");
            effects.push(Effect::Unpark(join.signal.raise().clone()));
            wait.handed = handed;
        });
    }

    /// Brings the line up to date with a new limit for every key.
    pub(super) fn index_keys(&mut self, backlog: &Backlog<impl Outside>) {
        self.line.index_keys(backlog);
    }

    /// This is for a change that may matter to any wait: new settings, or a pause.
    pub(super) fn look_at_all(&mut self, backlog: &Backlog<impl Outside>, capacity: Capacity) {
        for runner in Vec::from_iter(self.threads.runners()) {
            self.look_at(runner, backlog, capacity);
        }
    }

    /// Matches the backlog's changes with the waits that they matter to.
    pub(super) fn absorb(&mut self, backlog: &mut Backlog<impl Outside>, capacity: Capacity) {
        while let Some(change) = backlog.take_change() {
            let group = match change {
                Change::Task(task) => {
                    self.absorb_task(&task, backlog, capacity);
                    task.meta().group.clone()
                }
                Change::Group(name) => {
                    // A lower limit may leave the group's slots to threads that wait for each other.
                    self.unsearched.extend(backlog.slot_holders(&name).0);
                    Some(name)
                }
            };
            if let Some(name) = &group {
                self.line.index_group(&group, backlog);
                self.subjects.note_change(Subject::Group(name.clone()));
            }
        }
    }

    fn absorb_task(&mut self, task: &TaskRef, backlog: &Backlog<impl Outside>, capacity: Capacity) {
        let phase = task.phase();
        if let Some(key) = &task.meta().key {
            self.line.index_key(key, backlog);
            if phase != Phase::Held {
                self.subjects.note_change(Subject::Key(key.clone()));
            }
        }
        self.subjects.note_change(Subject::task(task));
        if phase.is_waiting() && !self.threads.is_empty() {
            // The task may have taken the last place that those who hold it back could hope for.
            let holders = Vec::from_iter(self.scene(backlog, capacity).holding_back(task));
            self.unsearched.extend(holders);
        }
    }

    /// Files a join under what it waits on now, and lists it for a search. True if it waits for a
    /// worker.
    fn look_at(
        &mut self,
        runner: Runner,
        backlog: &Backlog<impl Outside>,
        capacity: Capacity,
    ) -> bool {
        self.unsearched.push(runner);
        let Some(Join { awaited, help, .. }) = self.threads.join(runner) else {
            self.subjects.file((Help::Never, runner), Vec::new());
            return false;
        };
        let (scene, mut subjects) = (self.scene(backlog, capacity), Vec::new());
        for task in &awaited.tasks {
            let next = scene.next_for(task);
            let key = task
                .meta()
                .key
                .as_ref()
                .filter(|_| task.phase() < Phase::Running);
            let group = (next.meta().group.as_ref()).filter(|_| next.phase().is_waiting());
            subjects.push(Subject::task(task));
            subjects.extend(key.cloned().map(Subject::Key));
            subjects.extend(group.cloned().map(Subject::Group));
        }
        let prospect = scene.prospect(&awaited.tasks, runner, *help);
        let needs_worker = matches!(prospect, Prospect::Worker(_));
        subjects.extend(needs_worker.then_some(Subject::Worker));
        self.subjects.file((*help, runner), subjects);
        needs_worker
    }

    /// The next thing that the ledger must do about a wait. The changes must have been absorbed, and
    /// the line served.
    pub(super) fn next_action(
        &mut self,
        backlog: &Backlog<impl Outside>,
        capacity: Capacity,
    ) -> Option<Action> {
        let all_workers_wait = self.scene(backlog, capacity).all_workers_wait();
        if !mem::replace(&mut self.did_all_workers_wait, all_workers_wait) && all_workers_wait {
            // If the workers are stuck now, all of them are. So a search from any one will show it.
            self.unsearched.extend(self.threads.workers().next());
        }
        self.unsearched.extend(mem::take(&mut self.watched));
        loop {
            if let Some(&runner) = self.unsearched.last() {
                match self.scene(backlog, capacity).resolve(runner) {
                    // The thread stays on the list, since one action may not be enough.
                    Verdict::Act(action) => return Some(action),
                    Verdict::Watch => _ = self.watched.insert(runner),
                    Verdict::Leave => {}
                }
                self.unsearched.pop();
            } else if let Some((subject, after)) = self.subjects.take_changed() {
                self.look_at_next(subject, after, backlog, capacity);
            } else {
                // A free worker may have taken another task, or this one.
                let (help, runner) = self.subjects.first(&Subject::Worker, None)?;
                let scene = self.scene(backlog, capacity);
                let prospect = |join: &Join| {
                    let prospect = scene.prospect(&join.awaited.tasks, runner, help);
                    matches!(prospect, Prospect::Worker(_))
                };
                if self.threads.join(runner).is_some_and(prospect) {
                    return None;
                }
                self.look_at(runner, backlog, capacity);
            }
        }
    }

    /// Looks at the next join under a subject that has changed.
    ///
    /// Many joins may wait on one key or one group, and only one task can have that at a time. So this
    /// stops once it is in use again, or one of the joins waits for a worker.
    fn look_at_next(
        &mut self,
        subject: Subject,
        after: Option<(Help, Runner)>,
        backlog: &Backlog<impl Outside>,
        capacity: Capacity,
    ) {
        let is_in_use = match &subject {
            Subject::Key(key) => (backlog.holder(key)).is_some_and(|it| !it.phase().is_waiting()),
            Subject::Group(group) => backlog.is_at_limit(group),
            Subject::Task(_) | Subject::Worker => false,
        };
        let Some(place) = self.subjects.first(&subject, after).filter(|_| !is_in_use) else {
            return;
        };
        if !self.look_at(place.1, backlog, capacity) || matches!(subject, Subject::Task(_)) {
            self.subjects.resume_after(subject, place);
        }
    }
}
