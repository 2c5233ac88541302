//! What is due when, and the clock thread that sees to it.

use std::mem;
use std::time::Duration;

use super::effects::{Effect, Effects};
use super::heap::Heap;
use crate::sync::{Tick, Unparker};
use crate::task::{Header, Kind, Note, TaskRef};

/// How long after a refusal the pool asks for a thread again.
pub(crate) const RETRY_AFTER: Duration = Duration::from_millis(100);

enum ClockThread {
    Absent,
    /// Somebody is on the way to start it.
    Ordered,
    /// The system refused it, and it is not asked for again before this time.
    Refused(Tick),
    /// It will next look at this time, which is zero while it is awake.
    Running(Unparker, Tick),
}

/// Something that has come due for a running task.
pub(super) enum RunTimer {
    TimeOut(TaskRef),
    Slow(TaskRef),
}

pub(super) struct Timers {
    /// Whether a time may be earlier than the clock thread knows.
    has_news: bool,
    /// The timers and the series that are not yet due.
    pending: Heap,
    /// The series that have come due and not yet started, so that a shutdown need not search for them.
    due_series: Heap,
    time_outs: Heap,
    slow: Heap,
    clock: ClockThread,
    /// When the clock thread last did what was due.
    last_tick: Tick,
}

impl Timers {
    /// A task is in at most one heap of each [`Note`] at a time, here and in the backlog.
    pub(super) fn new() -> Self {
        Self {
            has_news: false,
            pending: Heap::new(Note::First),
            due_series: Heap::new(Note::Second),
            time_outs: Heap::new(Note::First),
            slow: Heap::new(Note::Second),
            clock: ClockThread::Absent,
            last_tick: Tick(0),
        }
    }

    /// How many timers and series are not yet due.
    pub(super) fn len(&self) -> usize {
        self.pending.len()
    }

    pub(super) fn first(&self) -> Option<&TaskRef> {
        self.pending.first()
    }

    #[inline]
    pub(super) fn next_due(&self) -> Tick {
        self.pending.next()
    }

    /// Whether the clock thread has found a timer due, and had to leave it.
    #[inline]
    pub(super) fn has_overdue(&self) -> bool {
        self.next_due() <= self.last_tick
    }

    #[inline]
    pub(super) fn next_for_runs(&self) -> Tick {
        self.time_outs.next().min(self.slow.next())
    }

    /// Every timer and series that is not running, but for the one-shot timers that have come due.
    pub(super) fn iter(&self) -> impl Iterator<Item = (Tick, &TaskRef)> {
        self.pending.iter().chain(self.due_series.iter())
    }

    pub(super) fn schedule(&mut self, task: &TaskRef, due: Tick) {
        // A timer that would be too late comes due at its deadline, and so expires then.
        let due = due.min(task.meta().deadline).min(task.meta().finish_by);
        self.has_news |= due < self.pending.next();
        self.pending.push(task, due);
    }

    /// Takes out a timer that is due.
    pub(super) fn pop_due(&mut self, now: Tick) -> Option<TaskRef> {
        let task = self.pending.pop_due(now)?;
        if task.kind() == Kind::Series {
            self.due_series.push(&task, now);
        }
        Some(task)
    }

    pub(super) fn watch_run(&mut self, task: &TaskRef, time_out: Tick, slow: Tick) {
        for (heap, at) in [(&mut self.time_outs, time_out), (&mut self.slow, slow)] {
            if at != Tick::NEVER {
                self.has_news |= at < heap.next();
                heap.push(task, at);
            }
        }
    }

    pub(super) fn pop_due_run(&mut self, now: Tick) -> Option<RunTimer> {
        let slow = self.slow.pop_due(now).map(RunTimer::Slow);
        slow.or_else(|| self.time_outs.pop_due(now).map(RunTimer::TimeOut))
    }

    #[inline]
    pub(super) fn forget(&mut self, task: &Header) {
        if task.has_slot() {
            self.pending.remove(task);
            self.due_series.remove(task);
            self.time_outs.remove(task);
            self.slow.remove(task);
        }
    }

    #[inline]
    pub(super) fn take_news(&mut self) -> bool {
        self.has_news && mem::take(&mut self.has_news)
    }

    #[inline]
    pub(super) fn has_clock(&self) -> bool {
        matches!(self.clock, ClockThread::Running(..))
    }

    /// When to ask for the clock thread again, if the system has refused it.
    #[inline]
    pub(super) fn clock_retry_at(&self) -> Option<Tick> {
        match self.clock {
            ClockThread::Refused(at) => Some(at),
            _ => None,
        }
    }

    /// Whether the last tick left some of what was due.
    pub(super) fn is_behind(&self) -> bool {
        matches!(self.clock, ClockThread::Running(_, next) if next < self.last_tick)
    }

    pub(super) fn clock_started(&mut self, unparker: Unparker) {
        self.clock = ClockThread::Running(unparker, Tick(0));
    }

    pub(super) fn clock_refused(&mut self, now: Tick) {
        if !self.has_clock() {
            self.clock = ClockThread::Refused(now.plus(RETRY_AFTER));
        }
    }

    /// The system has given another thread, so it may give this one too.
    pub(super) fn retry_clock(&mut self) {
        if self.clock_retry_at().is_some() {
            self.clock = ClockThread::Absent;
        }
    }

    pub(super) fn begin_tick(&mut self, now: Tick) {
        self.last_tick = now;
    }

    pub(super) fn clock_sleeps(&mut self, until: Tick) {
        if let ClockThread::Running(_, looks_at) = &mut self.clock {
            *looks_at = until;
        }
    }

    pub(super) fn clock_departs(&mut self) {
        self.clock = ClockThread::Absent;
    }

    /// Starts or wakes the clock thread, unless it will look by `next` anyway.
    #[inline]
    pub(super) fn alert_clock(
        &mut self,
        next: Tick,
        now: impl Fn() -> Tick,
        effects: &mut Effects,
    ) {
        match &mut self.clock {
            ClockThread::Running(unparker, looks_at) if next < *looks_at => {
                *looks_at = next;
                effects.push(Effect::Unpark(unparker.clone()));
            }
            ClockThread::Running(..) | ClockThread::Ordered => {}
            _ if next == Tick::NEVER => self.clock = ClockThread::Absent,
            ClockThread::Refused(retry_at) if now() < *retry_at => {}
            ClockThread::Absent | ClockThread::Refused(_) => {
                self.clock = ClockThread::Ordered;
                effects.push(Effect::StartClock);
            }
        }
    }
}
