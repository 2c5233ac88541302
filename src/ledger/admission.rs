//! The way in: a core thread, the queue, an extra thread, the line, or none of them. Timers come this
//! way when they are due, so the clock thread's work is here too.

use std::task::{Poll, Waker};
use std::time::Duration;

use super::backlog::{Pick, Room};
use super::capacity::{Capacity, KeyUse, Standing};
use super::catch_up::Outside;
use super::effects::Effect;
use super::request::{Request, Sender, deadline_of};
use super::timers::RunTimer;
use super::waits::{Answer, Waiter};
use super::{Ledger, SLICE};
use crate::queue::Vacancy;
use crate::reason::RejectReason;
use crate::state::State;
use crate::stats::DropCause;
use crate::sync::{Tick, Unparker};
use crate::task::{Meta, Phase, Stamp, TaskRef, Ticket};

/// The clock thread comes this long after a deadline, so that under overload it drops tasks in
/// batches. No task starts late meanwhile, since a worker looks at the time itself.
const EXPIRY_SLACK: Duration = Duration::from_millis(2);

/// What a newcomer has done about threads so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Threads {
    NotAsked,
    /// It has had one started, and wants another only if there is no room.
    Started,
    Refused,
    /// It comes from within the thread factory, which must not be called again.
    InFactory,
}

/// What a newcomer must do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Placement {
    /// Take the room that there is.
    Room,
    /// Start a thread, and be its first task.
    OwnThread,
    /// Start a thread for those ahead, and ask again.
    AnotherThread,
    /// Wait for `Event::StartDecided`. Nothing is queued until it is certain that a worker exists.
    AwaitThread,
    /// Release the lock, and ask again.
    Again,
    Full,
    Refused(RejectReason),
}

pub(crate) enum Eviction {
    /// The newcomer must take the place, even while others wait: it is one for one.
    Made,
    NothingToEvict,
    /// Release the lock, and ask for room again.
    Again,
}

/// What the clock thread must do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ClockStep {
    SleepUntil(Tick),
    Depart,
}

/// Submitting.
impl<O: Outside> Ledger<O> {
    /// The whole of admission, nearly always: a place for a task that has no option but a priority,
    /// and its stamp. `task` is `None` for a bare closure. [`Self::is_work_noticed`] follows.
    #[inline(always)]
    pub(crate) fn admit_fast(
        &mut self,
        task: Option<&TaskRef>,
        priority: i32,
    ) -> Option<(Vacancy<'_>, Option<Stamp>)> {
        // Below the ceiling, a task that expires may call for a thread, so its arrival must be noted.
        let only_needs_stamp =
            || self.backlog.watches_newcomer() && !self.workers.is_below_ceiling();
        if self.backlog.load() >= self.fast_limit || !(self.stamps.can_skip() || only_needs_stamp())
        {
            return None;
        }
        let stamp = |outside: &O| self.stamps.next(|| outside.now());
        self.backlog.enqueue_plain(task, priority, stamp)
    }

    /// Whether a task that came by [`Self::admit_fast`] is sure to need no wake-up. If not, the ledger
    /// must be reconciled.
    #[inline(always)]
    pub(crate) fn is_work_noticed(&self) -> bool {
        !self.workers.can_wake()
    }

    /// The tasks in the back of the queue, and those who wait for room. Unlike the load, this is never stale.
    #[inline(always)]
    pub(crate) fn backlog_depth(&self) -> usize {
        self.backlog.in_back() + self.waits.line().len()
    }

    /// Notes a task's arrival. Reads the clock only for a deadline or a sample.
    #[inline]
    pub(crate) fn arrive(&mut self, meta: &Meta) -> Option<Stamp> {
        self.announce_idleness();
        let now = || self.backlog.outside().now();
        let stamp = self.stamps.next(now);
        let stamp = stamp.or_else(|| meta.has_deadline().then(|| Stamp::new(now())))?;
        if self.workers.is_below_ceiling() {
            self.backlog.glance();
            self.workers.note_arrival(self.completed(), stamp.arrived());
        }
        Some(stamp)
    }

    pub(crate) fn deadline(&self, task: &Request) -> Tick {
        deadline_of(task.work.header(), task.stamp, self.settings.max_queue_wait)
    }

    pub(crate) fn admits(&self, meta: &Meta, sender: Sender) -> bool {
        self.life.admits(meta.kind, sender)
    }

    /// Admits a loose task, unless it has been cancelled. There must be room for it.
    #[inline]
    pub(crate) fn enqueue(&mut self, task: Request) {
        self.backlog.enqueue(Phase::Loose, task);
    }

    /// Admits a loose task if there is plainly room, and else gives it back. This must be the first
    /// change in its hold of the lock.
    #[inline]
    pub(crate) fn admit_plainly(&mut self, task: Request) -> Result<(), Request> {
        if self.backlog.load() >= self.fast_limit {
            self.backlog.glance();
        }
        // Without the front lock it is not known which workers are free, so none is counted on.
        let meta = task.meta();
        let fits = || self.capacity().fits(self.backlog.standing(meta, 0));
        let needs_look = meta.group.is_some() || meta.key.is_some() && self.is_tight_for_keys();
        if self.backlog.load() >= self.fast_limit || needs_look && !fits() {
            return Err(task);
        }
        self.enqueue(task);
        Ok(())
    }

    /// While few tasks are held back, the load alone says that there is a place for one more.
    #[inline]
    fn is_tight_for_keys(&self) -> bool {
        self.settings.max_queued_per_key.is_some()
            || self.backlog.held_back() + self.workers.count() >= self.settings.queue.capacity()
    }

    /// How a newcomer stands. It must not get room that a waiter was denied, nor pass one of its key.
    fn standing(&self, meta: &Meta, capacity: &Capacity) -> Standing {
        let line = self.waits.line();
        let free_workers = capacity.free_workers() * usize::from(line.is_empty());
        let mut standing = self.backlog.standing(meta, free_workers);
        if (meta.key.as_ref()).is_some_and(|key| line.first_of_key(key).is_some()) {
            standing.key = KeyUse::Full;
        }
        standing
    }

    /// Decides in the JDK's order: a core thread, the queue, an extra thread, full.
    pub(crate) fn place(&mut self, meta: &Meta, sender: Sender, threads: Threads) -> Placement {
        if !self.admits(meta, sender) {
            return Placement::Refused(RejectReason::ShutDown);
        }
        self.catch_up();
        if !self.serve_line() {
            return Placement::Again;
        }
        let capacity = self.capacity();
        let standing = self.standing(meta, &capacity);
        let could_start = standing.could_start() && capacity.may_start();
        let suits_thread = could_start && capacity.is_within_bound();
        let is_owed_thread = suits_thread
            && threads == Threads::NotAsked
            && capacity.is_below_ceiling()
            && capacity.prefers_thread();
        if !is_owed_thread && capacity.fits(standing) {
            return Placement::Room;
        }
        if !is_owed_thread && self.awaits_first_thread() && threads != Threads::InFactory {
            return Placement::AwaitThread;
        }

        // There is no room, unless a new thread makes some. It may take the newcomer, take a waiter
        // who came first, or take a queued task and so free a place.
        let is_for_waiter = self.waits.line().wants_thread(&capacity);
        let frees_a_place =
            standing.key != KeyUse::Full && capacity.may_start() && capacity.excess() > 0;
        let has_no_worker = self.workers.count() == 0;
        let thread_helps = suits_thread || is_for_waiter || frees_a_place || has_no_worker;
        let wants_thread = thread_helps && capacity.is_below_ceiling();
        if wants_thread && matches!(threads, Threads::NotAsked | Threads::Started) {
            return if suits_thread && !is_for_waiter {
                Placement::OwnThread
            } else {
                Placement::AnotherThread
            };
        }
        // A thread comes before an expiry, since a pool that sheds tasks below its max is too small.
        if self.backlog.next_expiry() != Tick::NEVER && self.expire_one(self.now()) {
            return Placement::Again;
        }
        if wants_thread || has_no_worker {
            return Placement::Refused(RejectReason::NoThread);
        }
        if (could_start || frees_a_place) && capacity.is_saturated() {
            self.workers.note_refusal();
        }
        Placement::Full
    }

    pub(crate) fn reserve(&mut self, sender: Sender) -> Room {
        self.backlog.reserve(sender)
    }

    /// Ends a permit. If this succeeds, a task may take its place.
    pub(crate) fn give_back(&mut self, room: Room) -> Result<(), RejectReason> {
        if !self.backlog.give_back(room) {
            Err(RejectReason::ShutDown)
        } else if self.workers.count() == 0 {
            Err(RejectReason::NoThread)
        } else {
            Ok(())
        }
    }

    /// `DiscardOldest`, for a pool that was just found full. The victim is of the newcomer's group.
    pub(crate) fn evict_for(&mut self, newcomer: &Request) -> Eviction {
        // The newcomer must not pass an earlier task of its key.
        let key = newcomer.meta().key.as_ref();
        if key.is_some_and(|key| self.waits.line().first_of_key(key).is_some()) {
            return Eviction::NothingToEvict;
        }
        match (self.backlog).next_to_evict(newcomer, self.capacity().free_workers()) {
            Pick::Popped(effect) => self.effects.push(effect),
            Pick::Listed(victim) => {
                if !self.abort(&victim, DropCause::Discarded) {
                    return Eviction::Again;
                }
            }
            Pick::NotYet => return Eviction::Again,
            Pick::Nothing => return Eviction::NothingToEvict,
        }
        Eviction::Made
    }
}

/// Waiting for room.
impl<O: Outside> Ledger<O> {
    pub(crate) fn is_line_empty(&self) -> bool {
        self.waits.line().is_empty()
    }

    /// Puts a loose task, or a request for a permit, at the end of the line. A waiter with a `caller`
    /// must be polled or must leave. `None` if the task has been cancelled.
    pub(crate) fn join_line(&mut self, waiter: Waiter) -> Option<Ticket> {
        self.join_line_from(Phase::Loose, waiter)
    }

    fn join_line_from(&mut self, from: Phase, waiter: Waiter) -> Option<Ticket> {
        if let Some(task) = waiter.cell() {
            task.set_stamp(waiter.task.as_ref()?.stamp);
            task.shift(from, Phase::InLine).then_some(())?;
            if waiter.caller.is_none() {
                self.backlog.watch_in_line(task);
            }
        }
        Some(self.waits.join_line(waiter, &mut self.backlog))
    }

    /// Gives the answer, or else trades `waker` for the one that the waiter had.
    pub(crate) fn poll_line(&mut self, ticket: Ticket, waker: &mut Waker) -> Poll<Answer> {
        self.waits.poll_answer(ticket, waker)
    }

    /// Gives the answer that came in the meantime, or refuses as `Full`.
    pub(crate) fn leave_line(&mut self, ticket: Ticket) -> Answer {
        if let Some(caller) = self.refuse_waiter(ticket, RejectReason::Full) {
            self.effects.push(Effect::DropWaker(caller));
        }
        self.waits.take_answer(ticket)
    }

    /// Gives the room that there is to those who have waited longest. False if that was cut short, or
    /// if a shutdown has yet to say which of them it admits.
    pub(super) fn serve_line(&mut self) -> bool {
        for _ in 0..SLICE {
            let capacity = self.capacity();
            self.waits.absorb(&mut self.backlog, capacity);
            if self.life.is_clearing_line() {
                return false;
            }
            let line = self.waits.line();
            let Some(ticket) = line.next_to_serve(&capacity, self.backlog.outside()) else {
                return true;
            };
            let waiter = self.waits.leave_line(ticket, &mut self.backlog);
            let waiter = waiter.expect("it is in line");
            let answer = match waiter.task {
                None => Answer::Room(self.backlog.reserve(waiter.sender)),
                Some(task) => {
                    self.backlog.enqueue(Phase::InLine, task);
                    Answer::Done
                }
            };
            self.answer(ticket, waiter.caller, answer);
        }
        self.effects.leave_unfinished();
        false
    }

    pub(super) fn answer(&mut self, ticket: Ticket, caller: Option<Waker>, answer: Answer) {
        if let Some(caller) = caller {
            self.waits.answer(ticket, answer);
            self.effects.push(Effect::Wake(caller));
        }
    }

    pub(super) fn turn_away(&mut self, ticket: Ticket, reason: RejectReason) {
        if let Some(caller) = self.refuse_waiter(ticket, reason) {
            self.effects.push(Effect::Wake(caller));
        }
    }

    /// Gives the waker of the waiter's caller, if it has one.
    fn refuse_waiter(&mut self, ticket: Ticket, reason: RejectReason) -> Option<Waker> {
        let (_, waiter) = (self.waits.line().from(ticket).next()).filter(|it| it.0 == ticket)?;
        if let Some(timer) = waiter.cell().filter(|task| task.kind().is_scheduled()) {
            self.drop_timer(&timer.clone());
            return None;
        }
        let waiter = self.waits.leave_line(ticket, &mut self.backlog)?;
        if let Some(task) = waiter.cell() {
            self.backlog.unwatch(task);
            task.shift(Phase::InLine, Phase::Loose);
        }
        if waiter.caller.is_some() {
            (self.waits).answer(ticket, Answer::Refused(reason, waiter.task));
        } else if let Some(task) = waiter.task {
            self.effects.push(Effect::Refuse(task.work, reason));
        }
        waiter.caller
    }

    /// Turns away a slice of the waiters that the state no longer admits.
    pub(super) fn sweep_line(&mut self) {
        for _ in 0..SLICE {
            let Some(start) = self.life.unswept() else {
                return;
            };
            let next = self.waits.line().from(start).next();
            let Some((mut ticket, waiter)) = next else {
                return self.life.sweep_to(None);
            };
            let kind = waiter.meta().kind;
            // A stop hands back the due timers and the spawned tasks, with the others that it collects.
            let is_accepted = kind.is_scheduled() || waiter.sender == Sender::Gone;
            let is_collected = self.state() >= State::Stop && is_accepted;
            if !self.life.admits(kind, waiter.sender) && !is_collected {
                self.turn_away(ticket, RejectReason::ShutDown);
            }
            self.life.sweep_to(Some(ticket.advance()));
        }
        self.effects.leave_unfinished();
    }
}

/// Keeping the time.
impl<O: Outside> Ledger<O> {
    pub(crate) fn has_clock(&self) -> bool {
        self.timers.has_clock()
    }

    /// Whether the pool needs its clock thread, and the system has refused it.
    pub(crate) fn lacks_clock(&self) -> bool {
        self.timers.clock_retry_at().is_some()
    }

    /// Whether the clock thread and the callback threads could have anything left to do.
    #[inline]
    pub(crate) fn can_use_clock(&self) -> bool {
        self.workers.threads() > 0 || !self.is_closed()
    }

    /// Whether the last tick left some of what was due.
    pub(crate) fn is_behind_time(&self) -> bool {
        self.timers.is_behind()
    }

    /// The thread holds the pool open until it departs.
    pub(crate) fn add_clock(&mut self, unparker: Unparker) {
        self.timers.clock_started(unparker);
        self.workers.add_auxiliary();
    }

    pub(crate) fn fail_clock(&mut self) {
        self.timers.clock_refused(self.now());
    }

    /// Takes a loose task until it is due. The pool must be running, and have its clock thread.
    pub(crate) fn schedule(&mut self, task: &TaskRef, due: Tick) {
        if task.shift(Phase::Loose, Phase::Timed) {
            self.timers.schedule(task, due);
        }
    }

    /// Does what is due, or a slice of it.
    pub(crate) fn tick(&mut self) -> ClockStep {
        let now = self.now();
        self.catch_up();
        self.timers.begin_tick(now);
        self.workers.retry_starts(now);
        self.list_limits_by(now);
        if self.backlog.next_expiry().plus(EXPIRY_SLACK) <= now {
            _ = (0..SLICE).all(|_| self.expire_one(now));
        }
        _ = (0..SLICE).all(|_| self.check_run(now));
        _ = (0..SLICE).all(|_| self.backlog.release_due(now) | self.admit_timer(now));
        if self.workers.next_step() <= now {
            self.adapt(now);
        }
        if !self.can_use_clock() {
            self.timers.clock_departs();
            return ClockStep::Depart;
        }
        let next = self.next_tick();
        self.timers.clock_sleeps(next);
        ClockStep::SleepUntil(next)
    }

    /// Lists the time limits that were left unlisted, if any of them may come by then.
    pub(super) fn list_limits_by(&mut self, time: Tick) {
        if self.backlog.next_listing() > time {
            return;
        }
        while let Some(task) = self.backlog.list_next() {
            // A worker that has yet to set the limit will find the mark, and list it itself.
            let time_out = task.time_limit().unwrap_or(Tick::NEVER);
            self.timers.watch_run(&task, time_out, Tick::NEVER);
        }
    }

    /// Drops one task that has waited too long. False if there is none.
    fn expire_one(&mut self, now: Tick) -> bool {
        self.list_limits_by(now);
        let (stamp, wanted_worker) = match self.backlog.next_expired(now) {
            Pick::Popped((effect, stamp)) => {
                self.effects.push(effect);
                (stamp, true)
            }
            Pick::Listed(task) if task.phase().is_waiting() => {
                let scene = self.waits.scene(&self.backlog, self.capacity());
                let could_start = scene.ahead_in_key(&task).is_none()
                    && self.backlog.has_slot(task.meta().group.as_ref(), None);
                let stamp = task.stamp();
                self.expire(&task, now);
                (stamp, could_start)
            }
            Pick::Listed(_) | Pick::NotYet => return true,
            Pick::Nothing => return false,
        };
        if let Some(stamp) = stamp.filter(|_| wanted_worker && self.capacity().is_saturated()) {
            self.workers.note_expiry(self.completed(), stamp.arrived());
        }
        true
    }

    /// Sees to one running task whose time has come. False if there is none.
    fn check_run(&mut self, now: Tick) -> bool {
        match self.timers.pop_due_run(now) {
            Some(RunTimer::Slow(task)) => self.effects.push(Effect::ReportSlow(task)),
            Some(RunTimer::TimeOut(task)) => self.time_out(task, now),
            None => return false,
        }
        true
    }

    /// A due task stands in line if the pool is full, so that the clock thread never waits. While
    /// there is no worker it stays where it is, and so keeps its turn. False if none was admitted.
    fn admit_timer(&mut self, now: Tick) -> bool {
        let is_due = self.timers.next_due() <= now && self.can_admit_timers();
        let Some(task) = self.timers.first().filter(|_| is_due).cloned() else {
            return false;
        };
        let sender = Sender::Outsider;
        if !self.admits(task.meta(), sender) {
            self.drop_timer(&task);
            return true;
        }
        // It arrives while it is still among the timers, or the pool would seem idle at that moment.
        let stamp = self.arrive(task.meta()).or(Some(Stamp::new(now)));
        self.timers.pop_due(now);
        let is_served = self.serve_line();
        let capacity = self.capacity();
        let fits = is_served && capacity.fits(self.standing(task.meta(), &capacity));
        let task = Request::of(task, stamp);
        if fits {
            self.backlog.enqueue(Phase::Timed, task);
        } else {
            let waiter = Waiter {
                task: Some(task),
                caller: None,
                runner: None,
                sender,
            };
            self.join_line_from(Phase::Timed, waiter);
        }
        true
    }

    fn can_admit_timers(&self) -> bool {
        self.workers.count() > 0 && self.state() <= State::Shutdown
    }

    /// When the clock thread next has something to do.
    #[inline]
    fn next_tick(&self) -> Tick {
        let retry = self.workers.retry_at().filter(|_| self.wants_thread());
        let waits_for_worker = self.timers.has_overdue() && !self.can_admit_timers();
        let timer = (!waits_for_worker).then(|| self.timers.next_due());
        let always = [
            self.backlog.next_expiry().plus(EXPIRY_SLACK),
            self.backlog.next_listing(),
            self.backlog.next_release(),
            self.timers.next_for_runs(),
            self.workers.next_step(),
        ];
        let times = always.into_iter().chain(retry).chain(timer);
        times.fold(Tick::NEVER, Tick::min)
    }

    /// Starts or wakes the clock thread, if it must act before it had planned to.
    #[inline]
    pub(super) fn alert_clock(&mut self) {
        let next = if self.can_use_clock() {
            self.next_tick()
        } else if self.has_clock() {
            Tick(0)
        } else {
            Tick::NEVER
        };
        let now = || self.backlog.outside().now();
        self.timers.alert_clock(next, now, &mut self.effects);
    }
}
