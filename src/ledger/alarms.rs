//! All that happens at a set time, and the thread that keeps it.

use super::agenda::Alarm;
use super::books::{ClockThread, Ledger, SLICE};
use super::effects::Effect;
use super::groups::Change;
use super::line::Waiter;
use super::outside::Outside;
use super::request::{Request, Sender};
use crate::controller::Observation;
use crate::reason::RejectReason;
use crate::state::State;
use crate::stats::DropCause;
use crate::sync::{Tick, Unparker};
use crate::task::{Kind, Phase, Stamp, TaskRef, Work};

/// What the clock thread must do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ClockStep {
    SleepUntil(Tick),
    Depart,
}

impl<O: Outside> Ledger<O> {
    pub(crate) fn has_clock(&self) -> bool {
        matches!(self.clock, ClockThread::Running(..))
    }

    /// Whether the clock thread and the helpers could have anything left to do.
    #[inline]
    pub(crate) fn can_use_clock(&self) -> bool {
        self.workers.hired() > 0 || !self.is_closed()
    }

    /// The thread holds the pool open until it departs.
    pub(crate) fn add_clock(&mut self, unparker: Unparker) {
        self.clock = ClockThread::Running(unparker, Tick(0));
        self.workers.add_aside();
    }

    /// Takes a loose task until it is due. The pool must be running, and have its clock thread.
    pub(crate) fn schedule(&mut self, task: &TaskRef, due: Tick) {
        if task.kind() == Kind::Series {
            self.series.add(task.clone());
        }
        if task.shift(Phase::Loose, Phase::Timed) {
            self.agenda.add(Alarm::Timer, task, due);
        }
    }

    /// Does what is due, or a slice of it.
    pub(crate) fn tick(&mut self) -> ClockStep {
        let now = self.outside.now();
        self.last_look = now;
        if self.workers.retry_at().is_some_and(|at| at <= now) {
            self.workers.resume_hiring();
        }
        if self.time_to_expire() <= now {
            self.expire(now, SLICE);
        }
        self.check_runs(now);
        let sent = (0..SLICE).take_while(|_| self.send_attempt(now) | self.send_timer(now));
        if sent.count() > 0 {
            // A worker that waits for any of several timers has named only one.
            self.rouse_blocked(|awaited| awaited.may_come_due());
        }
        if self
            .sizing
            .as_ref()
            .is_some_and(|sizing| sizing.due() <= now)
        {
            self.adapt(now);
        }
        if !self.can_use_clock() {
            self.clock = ClockThread::Absent;
            return ClockStep::Depart;
        }
        let next = self.next_alarm();
        if let ClockThread::Running(_, looks_at) = &mut self.clock {
            *looks_at = next;
        }
        ClockStep::SleepUntil(next)
    }

    /// Whether the last tick left some of what was due.
    pub(crate) fn is_behind_time(&self) -> bool {
        matches!(self.clock, ClockThread::Running(_, next) if next < self.last_look)
    }

    fn check_runs(&mut self, now: Tick) {
        for _ in 0..SLICE {
            if let Some(task) = self.agenda.pop_due(Alarm::Slow, now) {
                self.effects.push(Effect::ReportSlow(task));
            } else if let Some(task) = self.agenda.pop_due(Alarm::TimeOut, now) {
                if let Some(notice) = task.interrupt(Phase::TimedOut) {
                    self.outside.counters().timed_out.bump();
                    self.effects.push(Effect::Deliver(notice));
                }
            } else {
                return;
            }
        }
    }

    /// A retry has kept its room and its key.
    fn send_attempt(&mut self, now: Tick) -> bool {
        let Some(task) = self.agenda.pop_due(Alarm::Attempt, now) else {
            return false;
        };
        self.groups
            .apply(task.meta().group.as_ref(), Change::EndRest);
        task.set_stamp(Some(Stamp::new(now)));
        task.set_ticket(self.last_admitted.advance());
        task.shift(Phase::Timed, Phase::Queued);
        self.make_ready(task);
        true
    }

    /// A due task stands in line if the pool is full, so that the clock thread never waits. While
    /// there is no worker it stays where it is, and so keeps its turn.
    fn send_timer(&mut self, now: Tick) -> bool {
        let first = self.agenda.of(Alarm::Timer).get(0);
        let due = first.filter(|(due, _)| *due <= now && self.can_send_timers());
        let Some(task) = due.map(|(_, task)| task.clone()) else {
            return false;
        };
        let sender = Sender::Outsider;
        if !self.life.admits(task.kind(), sender) {
            self.drop_timer(Work::Cell(task));
            return true;
        }
        let stamp = self.arrive(task.meta()).or(Some(Stamp::new(now)));
        // Only now, or the pool would have seemed idle at its arrival.
        self.agenda.clear(&task);
        let task = Request::of(task, stamp);
        self.refresh();
        if self.serve_line() && !self.life.is_clearing_line() && self.has_room(task.meta()) {
            self.enqueue_from(Phase::Timed, task);
        } else {
            let (task, caller, worker) = (Some(task), None, None);
            self.join_line_from(
                Phase::Timed,
                Waiter {
                    task,
                    caller,
                    worker,
                    sender,
                },
            );
        }
        true
    }

    fn can_send_timers(&self) -> bool {
        self.workers.count() > 0 && self.life.state() <= State::Shutdown
    }

    pub(super) fn adapt(&mut self, now: Tick) {
        let running = self.census().active;
        let counters = self.outside.counters();
        let refused = counters.rejected(RejectReason::Full).get()
            + counters.dropped(DropCause::Expired).get();
        let seen = Observation {
            now: now.since(Tick(0)),
            ended: self.completed(),
            failed: counters.timed_out.get() + counters.panicked.get(),
            refused,
            running,
            waiting: self.wanting_workers(),
            core: self.settings.core_threads,
            max: self.settings.max_threads,
        };
        self.resize(|sizing| sizing.step(seen));
    }

    /// Tasks and callers that a higher limit would let go on.
    pub(super) fn wanting_workers(&mut self) -> usize {
        match self.life.is_paused() {
            true => 0,
            false => {
                self.space().backlog
                    + if self.line_wants_thread() {
                        self.line.len()
                    } else {
                        0
                    }
            }
        }
    }

    #[inline]
    fn next_alarm(&mut self) -> Tick {
        let retry = self.workers.retry_at().filter(|_| self.owes_thread());
        let timer = (self.can_send_timers() || !self.has_due_timer())
            .then(|| self.agenda.of(Alarm::Timer).next());
        let sizing = self.sizing.as_ref().map(|sizing| sizing.due());
        let others =
            [Alarm::Attempt, Alarm::TimeOut, Alarm::Slow].map(|alarm| self.agenda.of(alarm).next());
        let times = [retry, timer, sizing].into_iter().flatten().chain(others);
        times.fold(self.time_to_expire(), Tick::min)
    }

    /// Starts or wakes the clock thread, if it must act before it had planned to.
    #[inline]
    pub(super) fn alert_clock(&mut self) {
        let next = match self.can_use_clock() {
            true => self.next_alarm(),
            false if self.has_clock() => Tick(0),
            false => return,
        };
        match &mut self.clock {
            ClockThread::Absent if next != Tick::NEVER => {
                self.clock = ClockThread::Ordered;
                self.effects.push(Effect::StartClock);
            }
            ClockThread::Running(unparker, looks_at) if next < *looks_at => {
                *looks_at = next;
                self.effects.push(Effect::Unpark(unparker.clone()));
            }
            _ => {}
        }
    }
}
