//! Putting a task where it waits, and taking it out again: the line, its key's lane, its group, or
//! the queue. Each function keeps the load, the keys and the agenda right.

use super::agenda::Alarm;
use super::books::Ledger;
use super::effects::Effect;
use super::groups::Change;
use super::line::{Answer, Waiter};
use super::outside::Outside;
use super::request::{Request, deadline_of, waits_since};
use crate::queue::{Entry, Found, Taken};
use crate::stats::DropCause;
use crate::sync::Tick;
use crate::task::{Aborted, Mark, Phase, TaskRef, Ticket, Uncounted, Work};

impl<O: Outside> Ledger<O> {
    /// Admits a loose task, unless it has been cancelled. There must be room for it.
    #[inline]
    pub(crate) fn enqueue(&mut self, task: Request) {
        self.enqueue_from(Phase::Loose, task);
    }

    #[inline]
    pub(super) fn enqueue_from(&mut self, from: Phase, task: Request) {
        let Request {
            work,
            priority,
            stamp,
        } = task;
        let mut is_newest = true;
        if let Some((arrived, wait)) =
            waits_since(work.header(), stamp).zip(self.settings.max_queue_wait)
        {
            if arrived.plus(wait) < self.head_deadline {
                self.head_deadline = arrived.plus(wait);
                self.agenda.note_news();
            }
            // Its submitter may have been overtaken while it started a thread, or spun for room.
            is_newest = self.last_arrival <= arrived;
            self.last_arrival = self.last_arrival.max(arrived);
        }
        let Work::Cell(task) = work else {
            self.occupancy.admit();
            return self.vacancy(priority).fill(work, stamp);
        };
        let meta = task.meta();
        let is_held = meta.key.as_ref().is_some_and(|key| self.follow(key));
        task.set_stamp(stamp);
        if !task.shift(from, if is_held { Phase::Held } else { Phase::Queued }) {
            return;
        }
        self.occupancy.admit();
        let is_in_order =
            from == Phase::Loose && !is_held && meta.group.is_none() && !self.has_priorities();
        self.watch_deadline(&task, is_in_order && is_newest);
        if meta.can_be_held() {
            task.set_ticket(self.last_admitted.advance());
        }
        match &meta.key {
            Some(key) if is_held => {
                self.lanes.wait(key, task.clone());
                let held = Change::AddHeld(self.order(&task), task.clone(), self.back.pushes());
                return self.groups.apply(meta.group.as_ref(), held);
            }
            Some(key) => self.lanes.take(key, task.clone()),
            None => {}
        }
        self.make_ready(task);
    }

    /// The head of a FIFO queue stands for all the tasks that are `in_order` of arrival behind it.
    #[inline]
    fn watch_deadline(&mut self, task: &TaskRef, in_order: bool) {
        let own = deadline_of(Some(task), task.stamp(), None);
        if own != Tick::NEVER {
            let was_late = task.stamp().is_some_and(|stamp| own <= stamp.arrived());
            let is_stale = was_late && task.state().has(Mark::Detached);
            self.agenda.add(
                if is_stale {
                    Alarm::Stale
                } else {
                    Alarm::Deadline
                },
                task,
                own,
            );
        }
        if !in_order
            && self.settings.max_queue_wait.is_some()
            && let Some(arrived) = waits_since(Some(task), task.stamp())
        {
            self.agenda.add(Alarm::Arrival, task, arrived);
        }
    }

    /// `None` if the task has been cancelled.
    pub(super) fn join_line_from(&mut self, from: Phase, waiter: Waiter) -> Option<Ticket> {
        if let Some(Request {
            work: Work::Cell(task),
            stamp,
            ..
        }) = &waiter.task
        {
            task.set_stamp(*stamp);
            task.shift(from, Phase::InLine).then_some(())?;
            // A caller that waits keeps the time itself.
            if waiter.caller.is_none() {
                self.watch_deadline(task, false);
            }
        }
        Some(self.line.join(waiter))
    }

    /// Takes a task out of the line, and tells its caller, if it has one, that the wait is over.
    pub(super) fn dismiss(&mut self, ticket: Ticket) -> Option<Request> {
        let Waiter { task, caller, .. } = self.line.remove(ticket)?;
        if let Some(caller) = caller {
            self.line.answer(ticket, Answer::Done);
            self.effects.push(Effect::Wake(caller));
        }
        task
    }

    /// Takes a task from wherever it waits, if `move_on` changes its phase. It is then no part of the
    /// load, but still has its key if it had.
    pub(super) fn extract<R>(
        &mut self,
        task: &TaskRef,
        move_on: impl FnOnce(Phase) -> Option<R>,
    ) -> Option<R> {
        let (from, meta) = (task.phase(), task.meta());
        let (group, order) = (meta.group.as_ref(), self.order(task));
        let moved = match from {
            Phase::Queued if group.is_none() => {
                self.with_queue(|queue| move_on(from).inspect(|_| queue.note_dead()))?
            }
            Phase::Timed | Phase::InLine | Phase::Held | Phase::Queued => move_on(from)?,
            _ => return None,
        };
        self.agenda.clear(task);
        match from {
            Phase::Timed if meta.kind.is_scheduled() => return Some(moved),
            Phase::InLine => return self.dismiss(task.ticket()).and(Some(moved)),
            Phase::Timed => self.groups.apply(group, Change::EndRest),
            Phase::Held => {
                self.lanes.stop_waiting(meta.key.as_ref()?, task);
                self.groups.apply(group, Change::RemoveHeld(order));
            }
            _ if group.is_some() => self.groups.apply(group, Change::RemoveReady(order)),
            _ => {}
        }
        self.occupancy.release();
        Some(moved)
    }

    /// Settles a task that waits, and frees its place and its key. `None` if it has moved on.
    pub(crate) fn withdraw(&mut self, task: &TaskRef, cause: DropCause) -> Option<Aborted> {
        let aborted = self.extract(task, |from| task.abort(from, cause, &Uncounted))?;
        self.outside.counters().dropped(cause).bump();
        self.release_key(task);
        Some(aborted)
    }

    /// As `withdraw`, for a caller that cannot finish the task itself.
    pub(super) fn abort(&mut self, task: &TaskRef, cause: DropCause) {
        if let Some(aborted) = self.withdraw(task, cause) {
            self.effects.push(Effect::Finish(aborted));
        }
    }

    /// Claims an entry that has just left the queue. It stays in the load.
    #[inline]
    pub(super) fn claim(&mut self, entry: Entry) -> Taken {
        entry.work.header().inspect(|task| self.agenda.clear(task));
        entry
            .claim()
            .expect("a task leaves the queue under this lock")
    }

    /// Takes an entry that has just left the queue off the load, and frees its key.
    pub(super) fn forget(&mut self, entry: &Entry) {
        self.occupancy.release();
        if let Some(task) = entry.work.header() {
            self.agenda.clear(task);
            self.release_key(task);
        }
    }

    /// Drops an entry that has just left the queue.
    pub(super) fn drop_entry(&mut self, entry: Entry, cause: DropCause) {
        self.forget(&entry);
        let effect = match entry.work {
            Work::Cell(task) => task
                .abort(Phase::Queued, cause, self.outside.counters())
                .map(Effect::Finish),
            bare => bare
                .claim(Phase::Queued)
                .map(|bare| Effect::Discard(bare, cause)),
        };
        self.effects
            .push(effect.expect("a task leaves the queue under this lock"));
    }

    /// Takes out any task of the load that waits, and leaves it loose. Those of one key come in
    /// order. `Err` if there is none, or if the search must be resumed.
    pub(super) fn pop_any(&mut self) -> Result<Work, Found> {
        let task = match self.with_queue(|queue| queue.pop()) {
            Found::Task(entry) => {
                self.forget(&entry);
                entry.work.shift(Phase::Queued, Phase::Loose);
                return Ok(entry.work);
            }
            Found::NotYet => return Err(Found::NotYet),
            Found::Nothing => (self.groups.any_ready())
                .or_else(|| Some(self.agenda.of(Alarm::Attempt).get(0)?.1.clone()))
                .or_else(|| self.lanes.any_waiting()),
        };
        Ok(self.loosen(task.ok_or(Found::Nothing)?))
    }

    /// Takes out a task that waits, and leaves it loose.
    pub(super) fn loosen(&mut self, task: TaskRef) -> Work {
        self.extract(&task, |from| task.shift(from, Phase::Loose).then_some(()));
        self.release_key(&task);
        Work::Cell(task)
    }
}
