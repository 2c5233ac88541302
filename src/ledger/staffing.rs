//! A worker's life, as the ledger sees it: it starts, takes tasks, rests and retires.

use std::time::Duration;

use super::books::{Ledger, SLICE};
use super::effects::Effect;
use super::keys::MOST_RETURNED;
use super::outside::Outside;
use super::sizing::Sizing;
use super::starting::{Run, Starter};
use crate::queue::{Found, Taken};
use crate::settings::{Growth, Queue, Settings};
use crate::state::State;
use crate::stats::DropCause;
use crate::sync::{Tick, Unparker};
use crate::task::{Ready, Ticket, WorkerId};

/// How long after a refusal the pool asks for a thread again by itself.
const RETRY_AFTER: Duration = Duration::from_millis(100);

/// What a worker without a task must do.
pub(crate) enum Next {
    /// With the size of the batch that came with the task, if a larger one could have gathered.
    Run(Taken, usize),
    /// Release the lock, and ask again.
    Again,
    /// Search, or rest.
    Idle,
    /// It is counted out, and must depart.
    Retired,
}

/// A worker's place on the idle stack.
pub(crate) struct Rest {
    ticket: Ticket,
    is_overdue: bool,
}

impl<O: Outside> Ledger<O> {
    /// How many threads a prestart would add.
    pub(crate) fn missing_core_threads(&self) -> usize {
        match self.life.state() {
            State::Running => self
                .settings
                .core_threads
                .saturating_sub(self.workers.hired()),
            _ => 0,
        }
    }

    /// For whoever carries out [`Effect::Grow`]: whether to start a thread now.
    pub(crate) fn take_thread_order(&mut self) -> bool {
        self.serve_line();
        let is_paused = self.workers.retry_at().is_some();
        if !is_paused {
            self.workers.resume_hiring();
        }
        !is_paused && self.owes_thread()
    }

    /// Must be followed by `finish_start` or `fail_start`.
    pub(crate) fn begin_start(&mut self) -> WorkerId {
        self.workers.begin_start()
    }

    /// The worker is warming until it is given a task or asks for one.
    pub(crate) fn finish_start(&mut self) {
        self.workers.finish_start();
        self.allow_clock_start();
        if !self.is_below_ceiling() {
            self.workers.want_none();
        }
    }

    pub(crate) fn fail_start(&mut self) {
        self.workers
            .fail_start(self.outside.now().plus(RETRY_AFTER));
    }

    /// For an awake worker without a task, which takes none until [`Self::warm_up`].
    pub(crate) fn begin_warming(&mut self) {
        self.workers.begin_warming();
    }

    pub(crate) fn warm_up(&mut self) {
        self.workers.warm_up();
    }

    /// Counts out a worker whose body was dropped before it began.
    pub(crate) fn lose_worker(&mut self, first_task: Option<Taken>) {
        match first_task {
            Some(first) => {
                let task = match &first.task {
                    Ready::Cell(task) => Some(task.task().clone()),
                    Ready::Inline(_) => None,
                };
                let (seat, starter) = (first.seat, Starter::Worker);
                self.end_run(&Run {
                    task,
                    seat,
                    starter,
                });
                self.effects
                    .push(Effect::Discard(first.task, DropCause::Stopped));
            }
            None => self.workers.warm_up(),
        }
        self.workers.retire();
        self.workers.release_aside();
        // As after a refusal, or such a factory would be called without end.
        self.workers.begin_start();
        self.fail_start();
    }

    /// The last act of a thread of the pool.
    pub(crate) fn depart(&mut self) {
        match self.workers.note_departure() && self.life.state() == State::Running {
            true => self.effects.push(Effect::JoinDeparted),
            false => self.workers.release_aside(),
        }
    }

    /// Holds the pool open, for a helper that is about to start.
    pub(crate) fn add_aside(&mut self) {
        self.workers.add_aside();
    }

    pub(crate) fn release_aside(&mut self) {
        self.workers.release_aside();
    }

    /// `idle_since` is when the worker was first idle while idle workers could time out.
    pub(crate) fn next_for_worker(&mut self, idle_since: &mut Option<Tick>) -> Next {
        if self.derived.attention {
            self.refresh();
            if self.has_surplus() {
                self.workers.retire();
                return Next::Retired;
            }
            self.serve_line();
        }
        let next = self.take_task();
        if let Some(next) = next.or_else(|| self.take_keys_back().then(|| self.take_task())?) {
            *idle_since = None;
            return next;
        }
        if self.effects.runs_user_code() {
            // Wakers must not keep the searcher or a parked worker.
            Next::Again
        } else if self.is_closed() || self.has_timed_out(idle_since) && self.can_spare_worker() {
            self.workers.retire();
            Next::Retired
        } else {
            Next::Idle
        }
    }

    #[inline]
    fn take_task(&mut self) -> Option<Next> {
        if self.may_start(None, Starter::Worker).is_err() || self.is_above_limit() {
            self.refresh();
            self.set_has_work(false);
            let task = self
                .joined_in_pause()
                .filter(|_| !self.is_above_limit())?
                .clone();
            return Some(Next::Run(self.start_waiting(&task, Starter::Worker)?, 0));
        }
        if self.groups.are_in_use() {
            let unnamed_is_ready = self.with_queue(|queue| queue.len()) > 0;
            if let Some(task) = self.groups.next(unnamed_is_ready) {
                let taken = self.start_waiting(&task, Starter::Worker)?;
                self.set_has_work(unnamed_is_ready || self.groups.startable() > 0);
                return Some(Next::Run(taken, 0));
            }
        }
        let (found, batch, left, returned) = self.with_queue(|queue| {
            let found = queue.pop();
            (
                found,
                queue.front.len(),
                queue.len(),
                queue.front.returned(),
            )
        });
        self.set_has_work(left + self.groups.startable() > 0);
        let can_gather = batch == left && batch < self.settings.queue.capacity() / 2;
        match found {
            Found::Task(entry) => {
                let mut taken = self.claim(entry);
                taken.seat = self.take_seat(taken.task.meta(), Starter::Worker);
                if returned >= MOST_RETURNED {
                    self.take_keys_back();
                }
                Some(Next::Run(taken, if can_gather { batch } else { 0 }))
            }
            Found::NotYet => Some(Next::Again),
            Found::Nothing => None,
        }
    }

    /// Whether the tasks and permits could do with one worker fewer. The last one stays for those
    /// that are held back, in line, or due and not yet sent.
    fn has_free_worker(&self) -> bool {
        let count = self.workers.count();
        let is_above_limit = self.sizing.is_some() && count > self.ceiling();
        let is_empty = || self.occupancy.load() + self.line.len() == 0 && !self.has_due_timer();
        (self.runnable() < count || is_above_limit) && (count > 1 || is_empty())
    }

    /// Whether a worker must go because max was lowered. A hand-off has no queue in which to leave
    /// a task that was promised to it.
    fn has_surplus(&self) -> bool {
        self.is_above_max() && (self.settings.queue != Queue::Handoff || self.has_free_worker())
    }

    pub(super) fn can_spare_worker(&mut self) -> bool {
        self.refresh();
        self.has_surplus() || self.has_free_worker()
    }

    fn has_timed_out(&self, idle_since: &mut Option<Tick>) -> bool {
        let deadline = self.idle_deadline(idle_since);
        deadline != Tick::NEVER && deadline <= self.outside.now()
    }

    fn idle_deadline(&self, idle_since: &mut Option<Tick>) -> Tick {
        let settings = &self.settings;
        if !settings.allow_core_timeout && self.workers.count() <= settings.core_threads {
            *idle_since = None;
            return Tick::NEVER;
        }
        let since = *idle_since.get_or_insert_with(|| self.outside.now());
        since.plus(settings.keep_alive)
    }

    pub(crate) fn begin_rest(&mut self, unparker: Unparker) -> Rest {
        Rest {
            ticket: self.idle.push(unparker),
            is_overdue: false,
        }
    }

    /// Until when a resting worker is to park. `None` ends the rest. A worker that was only nudged
    /// keeps its place in the stack.
    pub(crate) fn plan_rest(
        &mut self,
        rest: &mut Rest,
        idle_since: &mut Option<Tick>,
    ) -> Option<Tick> {
        if std::mem::take(&mut rest.is_overdue) {
            self.workers.end_overdue();
        }
        if !self.idle.was_woken(rest.ticket) && !self.is_closed() {
            if !self.is_above_max() && !self.has_timed_out(idle_since) {
                return Some(self.idle_deadline(idle_since));
            }
            if !self.can_spare_worker() {
                // A permit needs it. It is nudged when that changes.
                self.workers.begin_overdue();
                rest.is_overdue = true;
                return Some(Tick::NEVER);
            }
        }
        self.idle.leave(rest.ticket);
        None
    }

    /// Ends a rest that [`Self::plan_rest`] would have gone on with.
    pub(crate) fn end_rest(&mut self, rest: Rest) {
        if rest.is_overdue {
            self.workers.end_overdue();
        }
        self.idle.leave(rest.ticket);
    }

    /// True while some groups have yet to get a new limit. The lock may be released between calls.
    pub(crate) fn spread_group_limit(&mut self) -> bool {
        self.groups.spread_limit(SLICE)
    }

    /// Puts valid settings in force. The caller must then finish [`Self::spread_group_limit`].
    pub(crate) fn reconfigure(&mut self, settings: Settings) {
        self.groups.set_limit(settings.max_running_per_group);
        self.spread_group_limit();
        if settings.max_queue_wait != self.settings.max_queue_wait {
            self.head_deadline = Tick(0);
        }
        // A pool that turns adaptive begins at the size that it has.
        let size = settings.core_threads.max(self.workers.count());
        let sizing = (settings.growth == Growth::Adaptive)
            .then(|| self.sizing.take().unwrap_or_else(|| Sizing::new(size)));
        self.sizing = sizing;
        self.settings = settings;
        self.version += 1;
        self.refresh();
        self.was_shrunk = self.is_overfull();
        self.workers.resume_hiring();
        self.workers.want_none();
        self.nudge_idle();
        if self.sizing.is_some() {
            self.adapt(self.outside.now());
        }
    }

    /// Whether every task is to have a stamp.
    pub(crate) fn set_stamps_all(&mut self, stamps_all: bool) {
        self.stamps.set_stamps_all(stamps_all);
    }
}
