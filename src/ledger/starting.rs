//! The way out: whether a task may start, and its run from start to end.

use super::agenda::Alarm;
use super::books::Ledger;
use super::effects::Effect;
use super::groups::Change;
use super::outside::Outside;
use super::request::Request;
use crate::key::Key;
use crate::queue::Taken;
use crate::state::State;
use crate::stats::DropCause;
use crate::sync::Tick;
use crate::task::{
    Claimed, Finished, Header, Kind, Mark, Meta, Phase, Ready, Stamp, TaskRef, Work,
};

/// Who would start a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Starter {
    /// A worker that has no task.
    Worker,
    /// A worker that waits for this task, or for room for it.
    Joiner(Nesting),
    /// The thread that submits it.
    Caller(Nesting),
}

/// What matters of a thread that is in another task already.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Nesting {
    pub(crate) has_stack: bool,
    /// Whether it is in a task of this task's group, whose seat it can lend.
    pub(crate) is_in_group: bool,
}

/// Why a task may not start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hindrance {
    Stopped,
    Paused,
    Key,
    Group,
    /// Its later attempts need room in the pool.
    Retries,
    Stack,
}

/// A task that has started, and whose end the ledger must hear of.
pub(crate) struct Run {
    /// `None` for a bare closure.
    pub(crate) task: Option<TaskRef>,
    pub(crate) seat: Option<Stamp>,
    pub(crate) starter: Starter,
}

impl Run {
    /// Whether its end frees only its room, and a key that nobody waits for.
    #[inline]
    pub(crate) fn can_end_in_front(&self) -> bool {
        let is_simple = |task: &TaskRef| {
            task.meta().key.is_some() && !task.has_slot() && !task.state().has(Mark::Followed)
        };
        self.seat.is_none() && self.task.as_ref().is_some_and(is_simple)
    }
}

/// Why a task that asked to run again will not.
pub(crate) enum Halt {
    Interrupted(Finished),
    /// It is to end with the result of its last attempt.
    NoMoreAttempts(Claimed),
}

impl<O: Outside> Ledger<O> {
    /// The one rule for every start. `task` is `None` for a bare closure or the head of the queue.
    #[inline]
    pub(crate) fn may_start(
        &self,
        task: Option<&Header>,
        starter: Starter,
    ) -> Result<(), Hindrance> {
        let (is_joined, nesting) = match starter {
            Starter::Worker => (false, None),
            Starter::Joiner(nesting) => (true, Some(nesting)),
            Starter::Caller(nesting) => (false, Some(nesting)),
        };
        let is_caller = matches!(starter, Starter::Caller(_));
        let meta = task.map_or(Meta::of(Kind::Plain), Header::meta);
        let has_seat = |group: &Key| {
            is_joined && nesting.is_some_and(|it| it.is_in_group)
                || self.groups.has_seat(group, !is_joined)
        };
        let lacks_room =
            || task.is_some_and(|task| task.phase() == Phase::InLine) && !self.is_within_bound();
        Err(if self.life.state() >= State::Stop && !is_caller {
            Hindrance::Stopped
        } else if self.life.is_paused() && !is_joined {
            Hindrance::Paused
        } else if task.is_some_and(|task| self.ahead_in_key(task).is_some()) {
            Hindrance::Key
        } else if !meta.group.as_ref().is_none_or(has_seat) {
            Hindrance::Group
        } else if meta.kind == Kind::Retrying && (is_caller || lacks_room()) {
            Hindrance::Retries
        } else if nesting.is_some_and(|it| !it.has_stack) {
            Hindrance::Stack
        } else {
            return Ok(());
        })
    }

    /// The task that has this one's key, or else will have it first.
    pub(super) fn ahead_in_key(&self, task: &Header) -> Option<&TaskRef> {
        let key = task.meta().key.as_ref()?;
        let first = self
            .lanes
            .holder(key)
            .or_else(|| self.line.first_of_key(key));
        first.filter(|first| !first.is(task))
    }

    /// Starts a loose task that [may start](Self::may_start). `None` if it has been cancelled.
    pub(crate) fn start(&mut self, task: Request, starter: Starter) -> Option<Taken> {
        let Request { work, stamp, .. } = task;
        work.header().inspect(|task| task.set_stamp(stamp));
        let task = work.claim(Phase::Loose)?;
        Some(self.begin(
            Taken {
                task,
                stamp,
                seat: None,
            },
            starter,
        ))
    }

    /// Takes a task that may start from where it waits. `None` if a worker has just done so.
    pub(super) fn start_waiting(&mut self, task: &TaskRef, starter: Starter) -> Option<Taken> {
        let claimed = self.extract(task, |from| task.clone().claim(from))?;
        let (task, stamp) = (Ready::Cell(claimed), task.stamp());
        Some(self.begin(
            Taken {
                task,
                stamp,
                seat: None,
            },
            starter,
        ))
    }

    fn begin(&mut self, mut taken: Taken, starter: Starter) -> Taken {
        let meta = taken.task.meta();
        match starter {
            Starter::Worker => self.occupancy.admit(),
            Starter::Caller(_) => self.occupancy.begin_on_caller(),
            // It keeps its room, since it may need it for another attempt.
            Starter::Joiner(_) if meta.kind == Kind::Retrying => {
                self.occupancy.admit();
                self.groups.apply(meta.group.as_ref(), Change::BeginRest);
            }
            Starter::Joiner(_) => {}
        }
        if let (Ready::Cell(task), Some(key)) = (&taken.task, &meta.key)
            && self.lanes.holder(key).is_none()
        {
            self.lanes.take(key, task.task().clone());
        }
        taken.seat = self.take_seat(meta, starter);
        taken
    }

    /// Tasks with no group are counted only while some task has one.
    #[inline]
    pub(super) fn take_seat(&mut self, meta: &Meta, starter: Starter) -> Option<Stamp> {
        let needs_seat = match starter {
            Starter::Worker => meta.group.is_some() || self.groups.are_in_use(),
            Starter::Joiner(nesting) => meta.group.is_some() && !nesting.is_in_group,
            Starter::Caller(_) => meta.group.is_some(),
        };
        needs_seat.then(|| {
            self.groups.apply(meta.group.as_ref(), Change::Start);
            Stamp::new(self.outside.now())
        })
    }

    /// Replaces the alarms of a task that has just started.
    pub(crate) fn watch_run(&mut self, task: &TaskRef, time_out: Tick, slow: Tick) {
        self.agenda.clear(task);
        for (alarm, at) in [(Alarm::TimeOut, time_out), (Alarm::Slow, slow)] {
            if at != Tick::NEVER {
                self.agenda.add(alarm, task, at);
                self.allow_clock_start();
            }
        }
    }

    /// The task has really returned, or been dropped. That frees its room, its seat and its key.
    pub(crate) fn end_run(&mut self, run: &Run) {
        self.vacate(run);
        run.task.as_ref().inspect(|task| self.release_key(task));
    }

    fn vacate(&mut self, run: &Run) {
        let meta = run
            .task
            .as_ref()
            .map_or(Meta::of(Kind::Plain), |task| task.meta());
        if let Some(task) = &run.task {
            self.agenda.clear(task);
            task.set_runner(None);
        }
        if let Some(seat) = run.seat {
            let time = self.outside.now().since(seat.arrived());
            self.groups.apply(meta.group.as_ref(), Change::End(time));
        }
        match run.starter {
            Starter::Worker => self.occupancy.release(),
            Starter::Caller(_) => self.occupancy.end_on_caller(),
            Starter::Joiner(_) if meta.kind == Kind::Retrying => {
                self.occupancy.release();
                self.groups.apply(meta.group.as_ref(), Change::EndRest);
            }
            Starter::Joiner(_) => {}
        }
    }

    /// Ends a run, and keeps its task until `due`. On an error the run has not ended.
    pub(crate) fn suspend(&mut self, run: &Run, task: Claimed, due: Tick) -> Result<(), Halt> {
        let is_retry = task.kind() == Kind::Retrying;
        if is_retry && !self.life.allows_retries() {
            return Err(Halt::NoMoreAttempts(task));
        }
        let task = task.suspend().map_err(Halt::Interrupted)?;
        if is_retry {
            self.vacate(run);
            task.mark(Mark::Attempted);
            self.occupancy.admit();
            self.groups
                .apply(task.meta().group.as_ref(), Change::BeginRest);
            self.agenda.add(Alarm::Attempt, &task, due);
        } else {
            self.end_run(run);
            self.agenda.add(Alarm::Timer, &task, due);
            if !self.life.keeps(Kind::Series) {
                self.drop_timer(Work::Cell(task));
            }
        }
        Ok(())
    }

    /// Drops a timer that can no longer run: as cancelled, if a shutdown is why.
    pub(super) fn drop_timer(&mut self, timer: Work) {
        let is_cancelled =
            self.life.state() == State::Shutdown && !self.life.keeps(timer.meta().kind);
        let cause = if is_cancelled {
            DropCause::Cancelled
        } else {
            DropCause::Stopped
        };
        if let Work::Cell(task) = &timer {
            self.extract(task, |from| task.shift(from, Phase::Loose).then_some(()));
        }
        if let Some(task) = timer.claim(Phase::Loose) {
            self.effects.push(Effect::Discard(task, cause));
        }
    }
}
