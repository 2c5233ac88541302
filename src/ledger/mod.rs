//! All that the main lock guards, and every decision that is made under it.
//!
//! Nothing here starts a thread or runs user code, and the only lock that it takes is the front's,
//! through [`Outside`]. So plain unit tests can drive it.
//!
//! The [`Ledger`] is made of parts, each of which owns its state. A *question* takes `&self`, and a
//! *transition* takes `&mut self`. When the lock is released, [`Ledger::reconcile`] does whatever
//! the transitions have made possible, and returns the [`Effects`] that the engine must carry out.
//!
//! This file has what concerns the whole pool. `admission` has the way in, and `running` the way out.
//! `docs/architecture.md` defines the words.

mod admission;
mod backlog;
mod capacity;
mod catch_up;
mod effects;
mod heap;
mod life_cycle;
mod pages;
mod request;
mod run;
mod running;
mod searchers;
mod stamps;
mod timers;
mod waits;
mod watchers;
mod workers;

#[cfg(all(test, not(corepool_loom)))]
mod tests;

use std::mem;
use std::num::NonZeroU32;
use std::task::{Poll, Waker};

pub(crate) use self::admission::{ClockStep, Eviction, Placement, Threads};
use self::backlog::Backlog;
pub(crate) use self::backlog::Room;
use self::capacity::Capacity;
pub(crate) use self::catch_up::Outside;
pub(crate) use self::effects::{Effect, Effects};
use self::life_cycle::LifeCycle;
pub(crate) use self::request::{Request, Sender, budget_end, deadline_of};
pub(crate) use self::run::{Run, Starter, must_watch_run};
pub(crate) use self::running::{Halt, Next};
pub(crate) use self::searchers::Searchers;
use self::stamps::Stamps;
use self::timers::Timers;
use self::waits::Waits;
pub(crate) use self::waits::{Answer, Handed, Help, Join, Waiter};
pub(crate) use self::watchers::Event;
use self::watchers::Watchers;
use self::workers::Workers;
use crate::controller::Observation;
use crate::group_limits::GroupLimits;
use crate::key::Key;
use crate::queue::Back;
use crate::settings::{KeepTimers, Settings};
use crate::state::State;
use crate::stats::{Counters, GroupStats, Stats};
use crate::sync::Tick;
use crate::task::{Kind, TaskRef, Ticket};

/// The most tasks that one hold of the lock deals with, in a job that may have millions.
pub(crate) const SLICE: usize = 512;

/// How many idle groups a quick unlock may forget. That is more than its hold can have added.
const FLOW_SLICE: usize = 2;

#[repr(C)] // What every submission touches comes first, to share cache lines with the lock.
pub(crate) struct Ledger<O> {
    /// Below this load, a task goes into the queue with nothing else to decide.
    fast_limit: usize,
    /// Whether tasks can come and go with nothing to do but wake a worker or the clock thread.
    is_calm: bool,
    stamps: Stamps,
    backlog: Backlog<O>,
    workers: Workers,
    life: LifeCycle,
    timers: Timers,
    waits: Waits,
    watchers: Watchers,
    effects: Effects,
    settings: Settings,
    /// Counts the changes to `settings`.
    version: u64,
}

/// Questions. Their answers are as of the last [`catch_up`](Self::catch_up).
impl<O: Outside> Ledger<O> {
    pub(crate) fn state(&self) -> State {
        self.life.state()
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.settings
    }

    pub(crate) fn version(&self) -> u64 {
        self.version
    }

    /// The tasks that workers have run.
    pub(crate) fn completed(&self) -> u64 {
        self.backlog.completed()
    }

    pub(crate) fn has_keys(&self) -> bool {
        self.backlog.has_keys()
    }

    pub(crate) fn retries_given_up(&self) -> usize {
        self.life.retries_given_up()
    }

    pub(crate) fn stats(&self, counters: &Counters) -> Stats {
        let (capacity, counted) = (self.capacity(), counters.snapshot());
        let completed = self.completed().max(counted.completed);
        Stats {
            threads: self.workers.count(),
            active: capacity.active(),
            largest: self.workers.largest(),
            queued: capacity.queued(),
            permits: self.backlog.permits(),
            waiting: self.waits.line().len(),
            scheduled: self.timers.len(),
            tasks: completed + self.backlog.tasks() as u64,
            completed,
            paused: self.life.is_paused(),
            limit: capacity.ceiling() * usize::from(self.workers.is_adaptive()),
            ..counted
        }
    }

    /// Adds a slice of the named groups that have tasks, in order of name. Gives the name after which to
    /// go on.
    pub(crate) fn list_groups(
        &self,
        after: Option<&Key>,
        list: &mut Vec<GroupStats>,
    ) -> Option<Key> {
        self.backlog.list_groups(after, SLICE, list)
    }

    /// Every task of a group. The running ones come first.
    pub(crate) fn tasks_of(&self, group: &Key) -> Vec<TaskRef> {
        let in_line = self.waits.line().from(Ticket::default());
        let timed = self.timers.iter().chain(self.backlog.resting());
        let others = (timed.map(|(_, task)| task))
            .chain(in_line.filter_map(|(_, waiter)| waiter.cell()))
            .filter(|task| task.meta().group.as_ref() == Some(group));
        (self.backlog.tasks_of(group).chain(others).cloned()).collect()
    }

    /// The timers and the series that a pool which is shut down does not keep.
    pub(crate) fn unkept_timers(&self) -> Vec<TaskRef> {
        let now = self.now();
        let is_unkept = |(due, task): &(Tick, &TaskRef)| {
            !self.life.keeps(task.kind()) && (task.kind() == Kind::Series || *due > now)
        };
        let timers = self.timers.iter().filter(is_unkept);
        let timers = timers.filter(|_| self.state() == State::Shutdown);
        timers.map(|(_, task)| task.clone()).collect()
    }

    /// The one-shot timers and the attempts that a drain does not wait for, the earliest first.
    pub(crate) fn beyond_drain(&self) -> Vec<TaskRef> {
        let timed = self.timers.iter().chain(self.backlog.resting());
        let is_late = |(due, task): &(Tick, &TaskRef)| {
            task.kind() != Kind::Series && !self.life.waits_for(*due)
        };
        let mut late = Vec::from_iter(timed.filter(is_late));
        late.sort_by_key(|(due, _)| *due);
        late.into_iter().map(|(_, task)| task.clone()).collect()
    }

    #[inline]
    fn now(&self) -> Tick {
        self.backlog.outside().now()
    }

    #[inline]
    fn capacity(&self) -> Capacity {
        let (usage, staff) = (self.backlog.usage(), self.workers.headcount());
        let (state, is_paused) = (self.life.state(), self.life.is_paused());
        Capacity::new(usage, staff, &self.settings, state, is_paused)
    }

    /// Whether no further task can come to a worker.
    fn is_closed(&self) -> bool {
        match self.state() {
            State::Running => false,
            State::Shutdown => {
                let series_may_return = self.life.keeps(Kind::Series) && self.backlog.tasks() > 0;
                let waiting =
                    self.timers.len() + self.waits.line().len() + self.backlog.held_back();
                waiting == 0 && !series_may_return && !self.life.is_draining()
            }
            _ => true,
        }
    }

    fn is_closed_and_empty(&self) -> bool {
        self.is_closed() && self.backlog.tasks() == 0
    }

    /// Whether nothing runs, and nothing but a pause keeps anything from running.
    fn is_idle(&self) -> bool {
        let is_running = self.capacity().active() + self.backlog.on_callers() > 0;
        let timer = self.timers.next_due();
        let is_due = || timer != Tick::NEVER && timer <= self.now();
        let is_empty = || self.backlog.tasks() + self.waits.line().tasks() == 0 && !is_due();
        !is_running && (self.life.is_paused() || is_empty())
    }

    fn awaits_first_thread(&self) -> bool {
        self.workers.count() == 0 && self.workers.is_starting()
    }

    fn has_happened(&self, event: Event) -> bool {
        let is_terminated = self.state() == State::Terminated;
        match event {
            Event::StartDecided => !self.awaits_first_thread(),
            Event::Idle => self.is_idle(),
            Event::Terminated => is_terminated,
            Event::TerminatedOrGivenUp => is_terminated || self.life.has_given_up(),
        }
    }

    /// Whether what the pool already holds calls for another thread. A snapshot that is out of date
    /// can only make this say yes.
    #[inline]
    fn wants_thread(&self) -> bool {
        if !self.workers.is_below_ceiling() || self.workers.is_starting() {
            return false;
        }
        let capacity = self.capacity();
        !capacity.is_stopped()
            && (capacity.wants_thread()
                || self.workers.count() == 0 && self.timers.has_overdue()
                || self.workers.is_one_wanted() && !self.is_closed_and_empty()
                || self.waits.line().wants_thread(&capacity)
                || self.waits.wants_thread(&capacity))
    }

    /// The tasks that a higher limit would let start. Permits that are not used count for nothing.
    fn unserved_tasks(&self) -> usize {
        let (capacity, line) = (self.capacity(), self.waits.line());
        let holds_up_line = capacity.is_saturated() && line.wants_thread(&capacity);
        capacity.unserved_tasks() + line.len() * usize::from(holds_up_line)
    }

    /// Whether there are more tasks to run than workers that have one or are about to look for one.
    #[inline]
    fn is_short_handed(&self) -> bool {
        let capacity = self.capacity();
        let to_run = if capacity.may_start() {
            capacity.runnable_tasks()
        } else {
            // In a pause, only a task that is waited for may start.
            let may_start = capacity.is_paused() && capacity.active() < capacity.ceiling();
            capacity.active() + usize::from(may_start && self.waits.needs_worker())
        };
        to_run > self.workers.awake() && self.workers.may_wake()
    }

    #[inline]
    fn needs_waking(&self) -> bool {
        self.workers.can_wake() && self.is_short_handed()
    }

    /// Whether each worker must come to the main lock after its task, and not just take the next.
    #[inline]
    fn needs_attention(&self) -> bool {
        self.backlog.needs_choosing() || self.awaits_task_ends()
    }

    /// Whether the end of a task may call for more than the start of the next.
    #[inline]
    fn awaits_task_ends(&self) -> bool {
        !self.waits.line().is_empty()
            || self.waits.needs_worker()
            || self.workers.need_attention()
            || self.watchers.has(Event::Idle)
            || self.life.is_paused()
            || self.state() >= State::Stop
            // The worker that runs a drain's last task is then not left to spin for another.
            || self.life.is_draining() && self.backlog.in_back() == 0
    }

    /// The load below which admission has nothing to decide for a task with no key or group.
    fn work_out_fast_limit(&self) -> usize {
        let capacity = self.capacity();
        let is_special = self.state() != State::Running
            || self.life.is_paused()
            || !self.waits.line().is_empty()
            || self.watchers.has(Event::Idle)
            || self.timers.clock_retry_at().is_some()
            || self.workers.count() == 0
            || capacity.is_understaffed();
        let must_see_backlog =
            capacity.grows_first() && capacity.is_below_ceiling() || self.workers.is_dormant();
        if is_special {
            0
        } else if must_see_backlog {
            capacity.usable_workers()
        } else {
            capacity.places().saturating_add(capacity.usable_workers())
        }
    }

    /// What must hold whenever the main lock is free. Debug builds check it at each unlock. It takes
    /// no lock, so that a debug build has the same races as a release build.
    pub(crate) fn check(&self) {
        self.backlog.check();
        self.workers.check();
        assert_eq!(self.fast_limit, self.work_out_fast_limit());
        assert_eq!(self.backlog.has_attention(), self.needs_attention());
        assert!(self.effects.is_empty(), "an effect was left behind");
        assert!(self.timers.len() == 0 || self.has_clock() || self.life.is_collecting());
        if self.state() > State::Running && !self.life.is_draining() {
            assert_eq!(self.backlog.permits(), 0, "a permit outlived a shutdown");
        }
        if self.state() >= State::Tidying {
            assert!(self.workers.are_all_gone() && self.waits.line().is_empty());
            assert_eq!((self.backlog.load(), self.timers.len()), (0, 0));
            assert!(
                self.backlog.on_callers() > 0 || !self.has_keys() && !self.backlog.has_groups()
            );
        }
        assert!(!self.needs_waking(), "a wake-up was lost");
    }
}

/// Changing the whole pool.
impl<O: Outside> Ledger<O> {
    pub(crate) fn new(
        outside: O,
        back: Back,
        settings: Settings,
        keep_timers: KeepTimers,
        sample_every: Option<NonZeroU32>,
    ) -> Self {
        let mut stamps = Stamps::new(sample_every);
        stamps.set_stamps_all(settings.max_queue_wait.is_some());
        Self {
            fast_limit: 0,
            is_calm: false,
            stamps,
            backlog: Backlog::new(outside, back, &settings),
            workers: Workers::new(&settings),
            life: LifeCycle::new(keep_timers),
            timers: Timers::new(),
            waits: Waits::default(),
            watchers: Watchers::default(),
            effects: Effects::default(),
            settings,
            version: 0,
        }
    }

    /// Learns what workers have done without the main lock.
    #[inline]
    pub(crate) fn catch_up(&mut self) {
        self.backlog.catch_up();
    }

    /// Puts valid settings in force.
    pub(crate) fn reconfigure(&mut self, settings: Settings) {
        let before = mem::replace(&mut self.settings, settings);
        self.version += 1;
        self.catch_up();
        self.backlog.reconfigure(&self.settings);
        self.workers.reconfigure(&self.settings);
        self.backlog.set_shrunk(self.capacity().is_overfull());
        if before.max_queued_per_key != self.settings.max_queued_per_key {
            self.waits.index_keys(&self.backlog);
        }
        self.waits.look_at_all(&self.backlog, self.capacity());
        self.workers.wake_all(&mut self.effects);
        if self.workers.is_adaptive() {
            self.adapt(self.now());
        }
    }

    pub(crate) fn set_group(&mut self, name: Key, limits: GroupLimits) {
        self.backlog.set_group(name, limits);
    }

    /// Whether every task is to have a stamp.
    pub(crate) fn set_stamps_all(&mut self, stamps_all: bool) {
        self.stamps.set_stamps_all(stamps_all);
    }

    /// Says how long the oldest queued task has waited, at least. It stamps tasks that have no stamp.
    #[cfg(feature = "timing")]
    pub(crate) fn date_oldest_queued(&mut self) -> Option<std::time::Duration> {
        let now = self.now();
        Some(now.since(self.backlog.date_oldest(now)?))
    }

    fn adapt(&mut self, now: Tick) {
        let counters = self.backlog.outside().counters();
        let seen = Observation {
            now: now.since(Tick(0)),
            ended: self.completed(),
            failed: counters.timed_out.get() + counters.panicked.get(),
            running: self.capacity().active(),
            waiting: self.unserved_tasks(),
            core: self.settings.core_threads,
            max: self.settings.max_threads,
            ..Observation::default()
        };
        self.workers.adapt(seen, &mut self.effects);
    }

    /// Trades `waker` for the one that the watcher had. One that gives up calls [`Self::unwatch`].
    pub(crate) fn watch(
        &mut self,
        event: Event,
        ticket: &mut Option<Ticket>,
        waker: &mut Waker,
    ) -> Poll<()> {
        self.catch_up();
        if ticket.is_none() && !self.has_happened(event) {
            *ticket = Some(self.watchers.add(event, Waker::noop().clone()));
        }
        let earlier = ticket.and_then(|ticket| self.watchers.get_mut(event, ticket));
        earlier.map_or(Poll::Ready(()), |earlier| {
            mem::swap(earlier, waker);
            Poll::Pending
        })
    }

    pub(crate) fn unwatch(&mut self, event: Event, ticket: Ticket) -> Option<Waker> {
        self.watchers.remove(event, ticket)
    }

    /// Wakes the event's watchers, if it has happened.
    #[inline]
    fn announce(&mut self, event: Event) {
        if self.watchers.has(event) && self.has_happened(event) {
            for waker in self.watchers.take(event) {
                self.effects.push(Effect::Wake(waker));
            }
        }
    }

    /// This comes before a change that would hide a moment of idleness. The last task may have ended,
    /// and its worker not be here yet to say so.
    #[inline]
    fn announce_idleness(&mut self) {
        if self.watchers.has(Event::Idle) {
            self.catch_up();
            self.announce(Event::Idle);
        }
    }

    /// Does nothing after a shutdown.
    pub(crate) fn set_paused(&mut self, paused: bool) {
        self.announce_idleness();
        self.life.set_paused(paused);
        self.waits.look_at_all(&self.backlog, self.capacity());
    }

    /// Moves the state on, which voids every permit and ends a pause.
    fn advance(&mut self, state: State) {
        if self.life.advance(state) {
            self.backlog.void_permits(Sender::Outsider);
            self.backlog.void_permits(Sender::OwnTask);
        }
    }

    pub(crate) fn shut_down(&mut self) {
        self.advance(State::Shutdown);
    }

    /// As [`Self::shut_down`], but the pool's own tasks are admitted until it is idle. It keeps these
    /// timers, and waits for no timer or attempt that is due after the `horizon`.
    pub(crate) fn drain(&mut self, keep: KeepTimers, horizon: Tick) {
        if self.life.drain(keep, horizon) {
            self.backlog.void_permits(Sender::Outsider);
        }
    }

    pub(crate) fn set_keep_timers(&mut self, keep: KeepTimers) {
        self.life.set_keep_timers(keep);
    }

    /// Lets no further task start, and says how many have. The pool does not end until
    /// [`Self::collect`] has given all the others.
    pub(crate) fn stop(&mut self) -> usize {
        self.advance(State::Stop);
        self.life.begin_collecting();
        self.backlog.set_attention(true);
        self.capacity().active()
    }

    /// From now on the pool's drop does not wait.
    pub(crate) fn give_up(&mut self) {
        self.life.give_up();
    }

    /// This comes after the terminated hook. It also serves the ledger that stands in after a fork.
    pub(crate) fn terminate(&mut self) {
        self.advance(State::Terminated);
    }
}

/// The step at every unlock.
impl<O: Outside> Ledger<O> {
    /// Serves those who wait, wakes and starts threads, and ends the pool, each if it is due.
    pub(crate) fn reconcile(&mut self) -> Option<Effects> {
        self.catch_up();
        if !self.backlog.spread_limit(SLICE) {
            self.effects.leave_unfinished();
        }
        self.sweep_line();
        if self.workers.threads() == 0 && !self.life.is_collecting() {
            self.abandon_work();
        }
        // Setting the workers' flag renews the snapshot, which may show room or idleness. Once it is
        // set, every later end of a task brings its worker here.
        loop {
            self.see_to_waits();
            if self.backlog.needs_choosing() {
                self.list_limits_by(Tick::NEVER);
            }
            if !self.backlog.tidy(SLICE) {
                self.effects.leave_unfinished();
            }
            if self.life.is_draining() && self.timers.len() == 0 && self.is_idle() {
                self.life.end_drain();
                self.backlog.void_permits(Sender::OwnTask);
                self.sweep_line();
            }
            Event::ALL.into_iter().for_each(|it| self.announce(it));
            self.see_to_workers();
            if self.state() != State::Running {
                self.see_to_end();
            }
            let attention = self.needs_attention();
            if attention == self.backlog.has_attention() {
                break;
            }
            self.backlog.set_attention(attention);
        }
        self.alert_clock();
        self.fast_limit = self.work_out_fast_limit();
        self.is_calm = self.state() == State::Running
            && !self.awaits_task_ends()
            && !self.workers.is_adaptive()
            && self.waits.is_empty()
            && self.timers.clock_retry_at().is_none();
        self.take_effects()
    }

    /// As [`Self::reconcile`], and quicker, if only tasks or timers have come and gone since.
    #[inline]
    pub(crate) fn reconcile_flow(&mut self) -> Option<Effects> {
        let is_choosing = self.backlog.needs_choosing() || self.backlog.has_attention();
        // Workers begin or cease to choose their tasks under the main lock only in a full `reconcile`.
        let has_changed = is_choosing
            && !(self.backlog.has_attention()
                && self.backlog.tidy(FLOW_SLICE)
                && self.backlog.needs_choosing());
        if !self.is_calm || has_changed || self.wants_thread() {
            return self.reconcile();
        }
        if self.needs_waking() {
            // The load may be too high, and a wake-up costs more than a look.
            self.backlog.glance();
            self.wake_if_needed();
        }
        if self.timers.take_news() | self.backlog.take_news() | is_choosing {
            self.alert_clock();
        }
        self.take_effects()
    }

    #[inline]
    fn take_effects(&mut self) -> Option<Effects> {
        (!self.effects.is_empty()).then(|| mem::take(&mut self.effects))
    }

    /// The one rule by which workers are woken for work. A worker that is waking, or whose search is
    /// relied on, applies it again when it releases the lock.
    #[inline]
    fn wake_if_needed(&mut self) {
        if self.needs_waking() {
            let searchers = self.backlog.outside().searchers();
            self.workers.wake_one(searchers, &mut self.effects);
        }
    }

    fn see_to_workers(&mut self) {
        if self.workers.is_dormant() && self.unserved_tasks() > 0 {
            self.workers.wake_controller();
        }
        if !self.capacity().is_overfull() {
            self.backlog.set_shrunk(false);
        }
        if self.wants_thread() {
            self.workers.order_threads(&mut self.effects);
        }
        if self.workers.need_attention() && self.can_spare_worker() {
            self.workers.wake_overdue(&mut self.effects);
        }
        self.wake_if_needed();
    }

    #[inline(never)]
    fn see_to_end(&mut self) {
        let is_ending = matches!(self.state(), State::Shutdown | State::Stop);
        let is_done = self.is_closed_and_empty() && !self.life.is_collecting();
        if is_ending && is_done && self.workers.are_all_gone() {
            self.advance(State::Tidying);
            self.effects.push(Effect::Tidy);
        }
        if self.life.note_closed(self.is_closed()) {
            self.workers.wake_all(&mut self.effects);
        }
        if self.workers.has_auxiliary()
            && !self.can_use_clock()
            && self.life.dismiss_callback_threads()
        {
            self.effects.push(Effect::DismissCallbackThreads);
        }
    }
}
