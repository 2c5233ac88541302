//! The way out: who starts a task, and how it ends. Workers and joiners are the ones who start tasks,
//! so their lives and their waits are here too.

use std::time::Duration;

use super::backlog::Pick;
use super::catch_up::Outside;
use super::effects::Effect;
use super::request::Request;
use super::run::{Run, Starter};
use super::waits::{Action, Answer, Handed, Help, Join, Prospect};
use super::workers::Rest;
use super::{Ledger, SLICE};
use crate::key::Key;
use crate::queue::Taken;
use crate::reason::RejectReason;
use crate::settings::Queue;
use crate::state::State;
use crate::stats::DropCause;
use crate::sync::{Tick, Unparker};
use crate::task::{
    Aborted, Claimed, FailedRun, Finished, Header, Kind, Mark, Meta, Phase, Ready, Runner, TaskRef,
    Ticket, Uncounted, Work, WorkerId,
};

/// What a worker without a task must do.
pub(crate) enum Next {
    /// This comes with the size of the batch that came with the task, if a larger one could gather.
    Run(Taken, usize),
    /// Release the lock, and ask again.
    Again,
    /// Search, or rest.
    Idle,
    /// It is counted out, and must depart.
    Retired,
}

/// Why a task that asked to run again will not.
pub(crate) enum Halt {
    Interrupted(Finished),
    /// It is to end with the result of its last attempt.
    NoMoreAttempts(Claimed),
}

/// Starting a task.
impl<O: Outside> Ledger<O> {
    /// Whether a loose task may start without having waited. `task` is `None` for a bare closure.
    pub(crate) fn may_start(&self, task: Option<&Header>, starter: Starter) -> bool {
        let (capacity, meta) = (
            self.capacity(),
            task.map_or(Meta::of(Kind::Plain), Header::meta),
        );
        let scene = self.waits.scene(&self.backlog, capacity);
        let has_key = task.is_none_or(|task| scene.ahead_in_key(task).is_none());
        let group = meta.group.as_ref();
        let has_slot = || self.backlog.standing_in(group, 0).has_slot;
        has_key
            && match starter {
                Starter::Worker(_) => {
                    let is_within_limit =
                        !self.workers.is_adaptive() || capacity.free_workers() > 0;
                    capacity.may_start()
                        && capacity.is_within_bound()
                        && is_within_limit
                        && has_slot()
                }
                // A retrying task's later attempts would need room in the pool.
                Starter::Caller(_) => {
                    !capacity.is_paused() && meta.kind != Kind::Retrying && has_slot()
                }
                Starter::Joiner(joiner) => {
                    !capacity.is_stopped() && self.backlog.has_slot(group, Some(joiner))
                }
            }
    }

    /// Starts a loose task that [may start](Self::may_start). `None` if it has been cancelled.
    pub(crate) fn start(&mut self, task: Request, starter: Starter) -> Option<Taken> {
        let Request { work, stamp, .. } = task;
        if let Some(task) = work.header() {
            task.set_stamp(stamp);
        }
        let mut taken = Taken::new(work.claim(Phase::Loose)?, stamp);
        self.backlog.start(&mut taken, starter);
        Some(taken)
    }

    /// Starts a task from where it waits. `None` if a worker has just done so.
    fn start_waiting(&mut self, task: &TaskRef, starter: Starter) -> Option<Taken> {
        let claimed = self.take_out(task, |from| task.clone().claim(from))?;
        let mut taken = Taken::new(Ready::Cell(claimed), task.stamp());
        self.backlog.start(&mut taken, starter);
        Some(taken)
    }

    /// Replaces the deadlines of a task that has just started with the limits on its run.
    pub(crate) fn watch_run(&mut self, task: &TaskRef, now: Tick, time_out: Tick, slow: Tick) {
        self.backlog.note_start(task, now);
        self.timers.forget(task);
        self.timers.watch_run(task, time_out, slow);
    }
}

/// Ending a task.
impl<O: Outside> Ledger<O> {
    /// Takes a task from wherever it waits, if `move_on` changes its phase. It keeps its key.
    fn take_out<R>(
        &mut self,
        task: &TaskRef,
        move_on: impl FnOnce(Phase) -> Option<R>,
    ) -> Option<R> {
        let (from, ticket) = (task.phase(), task.ticket());
        let moved = match from {
            Phase::Timed if task.kind().is_scheduled() => move_on(from)?,
            Phase::InLine => {
                let moved = move_on(from)?;
                let waiter = self.waits.leave_line(ticket, &mut self.backlog)?;
                self.answer(ticket, waiter.caller, Answer::Done);
                moved
            }
            Phase::Timed | Phase::Held | Phase::Queued => {
                self.backlog.remove(task, from, || move_on(from))?
            }
            _ => return None,
        };
        self.backlog.unwatch(task);
        self.timers.forget(task);
        Some(moved)
    }

    /// The one way to end a task that waits: it frees its place, its timers and its key.
    fn end_waiting<R>(
        &mut self,
        task: &TaskRef,
        move_on: impl FnOnce(Phase) -> Option<R>,
    ) -> Option<R> {
        let moved = self.take_out(task, move_on)?;
        self.backlog.release_key(task);
        Some(moved)
    }

    /// Settles a task that waits. `None` if it has moved on.
    pub(crate) fn withdraw(&mut self, task: &TaskRef, cause: DropCause) -> Option<Aborted> {
        let aborted = self.end_waiting(task, |from| task.abort(from, cause, &Uncounted))?;
        self.backlog.outside().counters().dropped(cause).bump();
        Some(aborted)
    }

    /// As [`Self::withdraw`], and leaves the task's destructors to an effect.
    pub(super) fn abort(&mut self, task: &TaskRef, cause: DropCause) -> bool {
        let aborted = self.withdraw(task, cause);
        aborted.is_some_and(|task| {
            self.effects.push(Effect::Finish(task));
            true
        })
    }

    /// Takes out a task that waits, and leaves it loose. `None` if it has moved on.
    fn loosen(&mut self, task: &TaskRef) -> Option<Work> {
        self.end_waiting(task, |from| task.shift(from, Phase::Loose).then_some(()))?;
        Some(Work::Cell(task.clone()))
    }

    /// As [`Self::loosen`], for a drain or a stop that will not run the task.
    pub(crate) fn hand_back(&mut self, task: &TaskRef) -> Option<Work> {
        let work = self.loosen(task)?;
        Some(self.note_handed_back(work))
    }

    fn note_handed_back(&mut self, work: Work) -> Work {
        if work.header().is_some_and(|task| !task.is_untried()) {
            self.life.give_up_retry();
        }
        work
    }

    /// Drops a timer that can no longer run. It counts as cancelled if a shutdown is why.
    pub(super) fn drop_timer(&mut self, task: &TaskRef) {
        if self.state() == State::Shutdown && !self.life.keeps(task.kind()) {
            self.abort(task, DropCause::Cancelled);
        } else {
            self.abort(task, DropCause::Stopped);
        }
    }

    /// Ends a task that has waited too long. That costs a series one run, and a retrying task that
    /// has made an attempt ends with that attempt's result.
    pub(super) fn expire(&mut self, task: &TaskRef, now: Tick) {
        if task.outlives_expiry(now) {
            if let Some(mut series) = self.end_waiting(task, |from| task.clone().claim(from)) {
                let due = self.skip_run(&mut series, now);
                // A cancel that finds the series claimed for this moment interrupts it.
                match series.suspend() {
                    Ok(task) => self.reschedule(&task, due),
                    Err(interrupted) => self.effects.push(Effect::Publish(interrupted)),
                }
            }
        } else if task.is_untried() {
            self.abort(task, DropCause::Expired);
        } else if let Some(retry) = self.loosen(task) {
            self.effects.push(Effect::Stop(retry));
        }
    }

    /// Counts a run of a series as expired, and says when the next is due.
    pub(crate) fn skip_run(&mut self, series: &mut Claimed, now: Tick) -> Tick {
        let counters = self.backlog.outside().counters();
        counters.dropped(DropCause::Expired).bump();
        let report = Effect::ReportFailedRun(series.task().clone(), FailedRun::Expired);
        self.effects.push(report);
        series.skip_run(now)
    }

    /// Interrupts a run that has taken too long. That settles its task, unless it may run again.
    pub(super) fn time_out(&mut self, task: TaskRef, now: Tick) {
        let finish_by = task.meta().finish_by;
        let is_counted = task.state().has(Mark::Overran);
        let effect = if task.may_run_again() && now < finish_by {
            // The task may never return, and its budget must still end it.
            self.timers.watch_run(&task, finish_by, Tick::NEVER);
            task.overrun().map(Effect::Interrupt)
        } else {
            task.interrupt(Phase::TimedOut).map(Effect::Deliver)
        };
        let Some(effect) = effect else { return };
        self.effects.push(effect);
        if !is_counted {
            self.backlog.outside().counters().timed_out.bump();
            if task.kind() == Kind::Series {
                (self.effects).push(Effect::ReportFailedRun(task, FailedRun::TimedOut));
            }
        }
    }

    /// The task has really returned, or been dropped. That frees its room, its slot and its key.
    pub(crate) fn end_run(&mut self, run: &Run) {
        self.vacate(run);
        if let Some(task) = &run.task {
            self.backlog.release_key(task);
        }
    }

    /// This is for a run that ended without the main lock, just as the ledger began to follow it.
    pub(crate) fn notice_end(&mut self, task: &Header) {
        self.timers.forget(task);
        self.catch_up();
    }

    fn vacate(&mut self, run: &Run) {
        if let Some(task) = &run.task {
            self.timers.forget(task);
            task.set_runner(None);
        }
        self.backlog.end_run(run);
    }

    /// Ends a run, and keeps its task until `due`. On an error the run has not ended.
    pub(crate) fn suspend(&mut self, run: &Run, task: Claimed, due: Tick) -> Result<(), Halt> {
        let is_retry = task.kind() == Kind::Retrying;
        let finish_by = task.meta().finish_by;
        if is_retry && finish_by != Tick::NEVER && due >= finish_by {
            return Err(Halt::NoMoreAttempts(task));
        }
        if is_retry && !self.life.waits_for(due) {
            self.life.give_up_retry();
            return Err(Halt::NoMoreAttempts(task));
        }
        let task = task.suspend().map_err(Halt::Interrupted)?;
        if is_retry {
            self.vacate(run);
            task.mark(Mark::Attempted);
            self.backlog.rest(&task, due);
        } else {
            self.end_run(run);
            self.reschedule(&task, due);
        }
        Ok(())
    }

    fn reschedule(&mut self, series: &TaskRef, due: Tick) {
        self.timers.schedule(series, due);
        if !self.life.keeps(Kind::Series) {
            self.drop_timer(series);
        }
    }

    /// Takes out any task of the load that waits, and leaves it loose.
    fn next_to_hand_back(&mut self) -> Pick<Work> {
        match self.backlog.next_to_hand_back() {
            Pick::Popped(work) => {
                if let Some(task) = work.header() {
                    self.timers.forget(task);
                }
                Pick::Popped(self.note_handed_back(work))
            }
            Pick::Listed(task) => self.hand_back(&task).map_or(Pick::NotYet, Pick::Popped),
            other => other,
        }
    }

    /// After a stop, moves a slice of the unstarted tasks to `tasks`, loose and in run order. False
    /// once there are no more.
    pub(crate) fn collect(&mut self, tasks: &mut Vec<Work>) -> bool {
        for _ in 0..SLICE {
            match self.next_to_hand_back() {
                Pick::Popped(work) => tasks.push(work),
                // Only due timers and spawned tasks are left in line after the sweep.
                Pick::Nothing if self.life.unswept().is_none() => {
                    let in_line = self.waits.line().from(Ticket::default()).next();
                    let in_line = in_line.and_then(|(_, waiter)| waiter.cell());
                    let Some(timer) = in_line.or(self.timers.first()).cloned() else {
                        self.life.end_collecting();
                        return false;
                    };
                    tasks.extend(self.loosen(&timer));
                }
                _ => break,
            }
        }
        true
    }

    /// With no worker and none to come, nothing may wait. Tasks are left in that state only by a
    /// thread factory that dropped a worker's body unrun, or by a refusal after a shutdown.
    pub(super) fn abandon_work(&mut self) {
        let gives_up = self.state() > State::Running && self.workers.retry_at().is_some();
        for _ in 0..SLICE {
            let first_in_line = self.waits.line().from(Ticket::default()).next();
            if let Some(ticket) = first_in_line.map(|(ticket, _)| ticket) {
                self.turn_away(ticket, RejectReason::NoThread);
            } else if gives_up && self.timers.has_overdue() {
                let timer = self.timers.first().cloned().expect("one is overdue");
                self.abort(&timer, DropCause::Stopped);
            } else if self.backlog.tasks() == 0 {
                return;
            } else {
                match self.next_to_hand_back() {
                    Pick::Popped(work) => self.effects.push(Effect::Stop(work)),
                    Pick::Nothing => return,
                    Pick::Listed(_) | Pick::NotYet => {}
                }
            }
        }
        self.effects.leave_unfinished();
    }
}

/// A task's wait for other tasks of its pool.
impl<O: Outside> Ledger<O> {
    /// Starts one of the tasks on the thread that waits for them, or else the task that has its key,
    /// if the rule for helping says so.
    pub(crate) fn help(&mut self, tasks: &[TaskRef], joiner: Runner, help: Help) -> Option<Taken> {
        self.catch_up();
        let scene = self.waits.scene(&self.backlog, self.capacity());
        let Prospect::Joiner(task) = scene.prospect(tasks, joiner, help) else {
            return None;
        };
        self.start_waiting(&task.clone(), Starter::Joiner(joiner))
    }

    /// Counts a thread as waiting until [`Self::end_join`]. The join's signal is raised when the
    /// thread is handed something, or when its wait has failed.
    ///
    /// A thread carries out effects after this, and their user code may join in turn. The outer join
    /// then begins anew, and the inner one gets what the outer was handed.
    pub(crate) fn begin_join(&mut self, joiner: Runner, join: Join) -> Option<Handed> {
        let (outer, handed) = self.waits.end_join(joiner);
        if let Some(outer) = outer {
            (self.effects).push(Effect::Unpark(outer.signal.raise().clone()));
        }
        if handed.is_none() {
            self.catch_up();
            let capacity = self.capacity();
            (self.waits).begin_join(joiner, join, &mut self.backlog, capacity);
        }
        handed
    }

    /// Gives what the thread has been woken with, if anything.
    pub(crate) fn end_join(&mut self, joiner: Runner) -> Option<Handed> {
        self.waits.end_join(joiner).1
    }

    /// Serves the line, and then does what the joins and the deadlocks call for.
    #[inline]
    pub(super) fn see_to_waits(&mut self) {
        if self.waits.has_work() || self.backlog.keeps_changes() {
            self.act_on_waits();
        }
    }

    #[inline(never)]
    fn act_on_waits(&mut self) {
        // A stop serves nobody, but the tasks that it leaves running can still wait for each other.
        let has_stopped = self.state() >= State::Stop && !self.life.is_collecting();
        while self.waits.has_work() && (self.serve_line() || has_stopped) {
            match self.waits.next_action(&self.backlog, self.capacity()) {
                Some(Action::Help(joiner, task)) => {
                    if let Some(taken) = self.start_waiting(&task, Starter::Joiner(joiner)) {
                        self.waits
                            .wake(joiner, Some(Handed::Task(taken)), &mut self.effects);
                    }
                }
                Some(Action::CallForNames(joiner)) => {
                    self.waits
                        .wake(joiner, Some(Handed::CallForNames), &mut self.effects)
                }
                Some(Action::RaiseLimit(limit)) => {
                    self.workers.raise_limit(limit, &mut self.effects)
                }
                Some(Action::Refuse(ticket)) => self.turn_away(ticket, RejectReason::WouldDeadlock),
                Some(Action::Fail(joiner, task)) => {
                    self.fail_join(joiner, &task);
                    self.effects.push(Effect::WakeWatchers(task));
                }
                Some(Action::Cancel(joiner, task)) => {
                    self.fail_join(joiner, &task);
                    self.abort(&task, DropCause::Cancelled);
                }
                None => break,
            }
        }
        let capacity = self.capacity();
        self.waits.absorb(&mut self.backlog, capacity);
        self.backlog.keep_changes(!self.waits.is_empty());
    }

    fn fail_join(&mut self, joiner: Runner, task: &TaskRef) {
        task.mark(Mark::Deadlocked);
        self.waits.wake(joiner, None, &mut self.effects);
    }
}

/// A worker's life: it starts, takes tasks, rests and retires.
impl<O: Outside> Ledger<O> {
    /// How many threads a prestart would add.
    pub(crate) fn missing_core_threads(&self) -> usize {
        let missing = (self.settings.core_threads).saturating_sub(self.workers.threads());
        missing * usize::from(self.state() == State::Running)
    }

    /// For whoever carries out [`Effect::Grow`]: whether to start a thread now.
    pub(crate) fn take_thread_order(&mut self) -> bool {
        self.catch_up();
        self.see_to_waits();
        self.workers.take_order() && self.wants_thread()
    }

    /// `finish_start` or `fail_start` follows.
    pub(crate) fn begin_start(&mut self) -> WorkerId {
        self.workers.begin_start()
    }

    /// The worker is warming until it is given a task or asks for one.
    pub(crate) fn finish_start(&mut self) {
        self.catch_up();
        self.workers.finish_start();
        self.timers.retry_clock();
    }

    pub(crate) fn fail_start(&mut self) {
        self.workers.fail_start(self.now());
    }

    /// For an awake worker without a task, which takes none until [`Self::warm_up`].
    pub(crate) fn begin_warming(&mut self) {
        self.workers.begin_warming();
    }

    pub(crate) fn warm_up(&mut self) {
        self.workers.warm_up();
    }

    /// Counts out a worker whose body was dropped before it began.
    pub(crate) fn lose_worker(&mut self, id: WorkerId, first_task: Option<Taken>) {
        if let Some(Taken { task, started, .. }) = first_task {
            let run = Run {
                task: task.cell().cloned(),
                started,
                starter: Starter::Worker(Runner::Worker(id)),
            };
            if let Some(task) = &run.task {
                self.backlog.unwatch(task);
            }
            self.end_run(&run);
            self.effects.push(Effect::Discard(task, DropCause::Stopped));
        } else {
            self.workers.warm_up();
        }
        self.workers.lose(self.now());
    }

    /// The last act of a thread of the pool.
    pub(crate) fn depart(&mut self) {
        if self.workers.note_departure() && self.state() == State::Running {
            self.effects.push(Effect::JoinDeparted);
        } else {
            self.workers.release_auxiliary();
        }
    }

    /// Holds the pool open, for a callback thread that is about to start.
    pub(crate) fn add_auxiliary(&mut self) {
        self.workers.add_auxiliary();
    }

    pub(crate) fn release_auxiliary(&mut self) {
        self.workers.release_auxiliary();
    }

    /// Starts, ahead of its turn, a task that a join has left to the workers. That is for a thread
    /// that was started for the join, and for any free worker in a pause.
    pub(crate) fn start_joined(&mut self, worker: WorkerId) -> Option<Taken> {
        let capacity = self.capacity();
        let task = self.waits.left_to_worker(&self.backlog, capacity)?.clone();
        let starter = Starter::Worker(Runner::Worker(worker));
        (capacity.active() < capacity.ceiling()).then(|| self.start_waiting(&task, starter))?
    }

    /// How long a worker that has just ended a task of this group should wait for the group's next one.
    /// It need not if a worker would be left for that anyway.
    pub(crate) fn anticipated(&self, group: &Key) -> Option<Duration> {
        let until = self.backlog.anticipated(group)?;
        let is_needed = self.capacity().is_saturated() && self.state() == State::Running;
        Some(until.since(self.now())).filter(|wait| is_needed && !wait.is_zero())
    }

    /// `idle_since` is when the worker was first idle while idle workers could time out.
    pub(crate) fn next_for_worker(&mut self, id: WorkerId, idle_since: &mut Option<Tick>) -> Next {
        if self.backlog.has_attention() {
            self.catch_up();
            if self.has_surplus() {
                self.workers.retire();
                return Next::Retired;
            }
            if !self.is_line_empty() {
                self.serve_line();
            }
        }
        let mut next = self.take_task(id);
        if next.is_none() && self.has_keys() {
            self.catch_up();
            next = self.take_task(id);
        }
        if let Some(next) = next {
            *idle_since = None;
            next
        } else if self.effects.runs_user_code() {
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
    fn take_task(&mut self, id: WorkerId) -> Option<Next> {
        if self.life.is_paused() || self.state() >= State::Stop || self.workers.is_above_limit() {
            self.backlog.set_has_work(false);
            let joined = self.life.is_paused().then(|| self.start_joined(id))?;
            return Some(Next::Run(joined?, 0));
        }
        Some(match self.backlog.next() {
            Pick::Popped((taken, batch)) => {
                let can_gather = batch < self.settings.queue.capacity() / 2;
                Next::Run(taken, batch * usize::from(can_gather))
            }
            Pick::Listed(task) => self
                .start_waiting(&task, Starter::Worker(Runner::Worker(id)))
                .map_or(Next::Again, |taken| Next::Run(taken, 0)),
            Pick::NotYet => Next::Again,
            Pick::Nothing => return None,
        })
    }

    /// Whether the tasks and permits could do with one worker fewer. The last one stays for those
    /// that are held back, in line, or due and not yet admitted.
    fn has_free_worker(&self) -> bool {
        let (count, capacity) = (self.workers.count(), self.capacity());
        let is_above_limit = self.workers.is_adaptive() && count > capacity.ceiling();
        let is_empty =
            || self.backlog.load() + self.waits.line().len() == 0 && !self.timers.has_overdue();
        (capacity.runnable() < count || is_above_limit) && (count > 1 || is_empty())
    }

    /// Whether a worker must go because max was lowered. A hand-off has no queue in which to leave
    /// a task that was promised to it.
    fn has_surplus(&self) -> bool {
        self.workers.is_above_max()
            && (self.settings.queue != Queue::Handoff || self.has_free_worker())
    }

    pub(super) fn can_spare_worker(&self) -> bool {
        self.has_surplus() || self.has_free_worker()
    }

    fn has_timed_out(&self, idle_since: &mut Option<Tick>) -> bool {
        let deadline = self.workers.idle_deadline(idle_since, || self.now());
        deadline != Tick::NEVER && deadline <= self.now()
    }

    /// A worker that has searched has come to the main lock.
    #[inline]
    pub(crate) fn end_search(&mut self) {
        self.workers.end_search(self.backlog.outside().searchers());
    }

    pub(crate) fn begin_rest(&mut self, unparker: Unparker) -> Rest {
        self.workers.begin_rest(unparker)
    }

    /// Until when a resting worker is to park. `None` ends the rest. A worker that was not woken for
    /// a task keeps its place in the stack.
    pub(crate) fn plan_rest(&mut self, rest: &Rest, idle_since: &mut Option<Tick>) -> Option<Tick> {
        self.workers.interrupt_rest(rest);
        if !self.workers.was_woken(rest) && !self.is_closed() {
            // With no clock thread, an idle worker is the one to ask for it again.
            let clock_retry = self.timers.clock_retry_at().unwrap_or(Tick::NEVER);
            if !self.workers.is_above_max() && !self.has_timed_out(idle_since) {
                let deadline = self.workers.idle_deadline(idle_since, || self.now());
                return Some(deadline.min(clock_retry));
            }
            self.catch_up();
            if !self.can_spare_worker() {
                self.workers.rest_overdue(rest);
                return Some(clock_retry);
            }
        }
        self.end_rest(rest);
        None
    }

    /// Ends a rest, even one that [`Self::plan_rest`] would have gone on with.
    pub(crate) fn end_rest(&mut self, rest: &Rest) {
        self.workers.end_rest(rest);
    }
}
