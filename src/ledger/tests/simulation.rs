//! The state of an imagined engine, its main lock and its clock thread.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use super::oracle::Stuck;
use super::tasks::{AFTER_SKIP, Record};
use super::waiting::Wait;
use super::world::{CLOCK, Flag, World, thread_of, unparker};
use crate::group_limits::GroupLimits;
use crate::key::Key;
use crate::ledger::workers::Rest;
use crate::ledger::{
    Answer, ClockStep, Effect, Effects, Event, Ledger, Request, Room, Sender, Starter, Threads,
};
use crate::queue::{Taken, halves};
use crate::reason::RejectReason;
use crate::settings::{KeepTimers, Settings};
use crate::stats::DropCause;
use crate::sync::{Sleeper, Tick};
use crate::task::{FailedRun, Header, Runner, TaskRef, Ticket, WorkerId};

/// A task that a thread is in.
pub(super) struct Frame {
    pub(super) taken: Taken,
    /// Its record, unless it is a bare closure.
    pub(super) task: Option<usize>,
    pub(super) starter: Starter,
    pub(super) began: Tick,
    pub(super) time_out: Tick,
    pub(super) is_late: bool,
    pub(super) is_watched: bool,
    /// Whether it counts against its group's limit.
    pub(super) has_slot: bool,
    pub(super) wait: Option<Wait>,
    /// The scoped tasks that it must wait for before it returns.
    pub(super) scope: Vec<usize>,
}

pub(super) enum Doing {
    Warming,
    /// On its way to the main lock.
    Seeking,
    AtFront,
    Searching,
    Resting(Rest, Tick),
    Running,
    Blocked(Sleeper),
    /// These two have the task that needs room, unless it is a permit that does.
    AwaitingRoom(Ticket, Arc<Flag>, Option<usize>),
    Answered(Answer, Option<usize>),
    Departing,
}

/// A worker, or a caller that runs a task.
pub(super) struct Thread {
    pub(super) runner: Runner,
    pub(super) doing: Doing,
    pub(super) frames: Vec<Frame>,
    pub(super) idle_since: Option<Tick>,
}

impl Thread {
    pub(super) fn slots_in(&self, group: &Key) -> usize {
        let holders = self.frames.iter().filter(|it| it.has_slot);
        holders
            .filter(|it| it.taken.task.meta().group.as_ref() == Some(group))
            .count()
    }
}

#[derive(Default)]
pub(super) struct Group {
    pub(super) limits: GroupLimits,
    /// The starts since it was given a rate.
    pub(super) starts: Vec<Tick>,
}

/// A submission, or with no task a request for a permit, that has not found its place yet.
pub(super) struct Newcomer {
    pub(super) task: Option<Request>,
    pub(super) sender: Sender,
    pub(super) threads: Threads,
    /// Whether it stands in line at a full pool, whatever the policy.
    pub(super) lines_up: bool,
}

/// A thread outside the pool that is in the middle of a call.
pub(super) enum Call {
    Place(Newcomer),
    /// With the newcomer that asked for the thread, and whether it is to be its first task.
    Start(WorkerId, Option<(Newcomer, bool)>),
    AwaitStart(Newcomer, Arc<Flag>),
    AwaitRoom(Ticket, Arc<Flag>),
    Grow,
    Withdraw(TaskRef),
    /// Unlock again, or carry out an effect that takes the lock.
    Resume(Option<Effect>),
}

pub(super) struct Simulation {
    pub(super) ledger: Ledger<Rc<World>>,
    pub(super) world: Rc<World>,
    pub(super) rng: fastrand::Rng,
    pub(super) tasks: Vec<Record>,
    /// Each bare closure that has been neither run nor dropped has a reference.
    pub(super) bare: Arc<()>,
    pub(super) threads: [Option<Thread>; CLOCK],
    pub(super) is_unparked: [bool; CLOCK + 1],
    /// When the clock thread wakes by itself, if there is one.
    pub(super) clock: Option<Tick>,
    pub(super) calls: Vec<Call>,
    /// Tasks may still wake these, so no later wait must reuse one.
    pub(super) spent_sleepers: Vec<Sleeper>,
    pub(super) permits: Vec<Room>,
    pub(super) idle_watcher: Option<Arc<Flag>>,
    pub(super) refusals: Vec<RejectReason>,
    pub(super) groups: BTreeMap<Key, Group>,
    /// The end of a drain's grace period.
    pub(super) horizon: Tick,
    /// How many failed waits the oracle has agreed with.
    pub(super) deadlocks: usize,
    pub(super) last_turn: usize,
    pub(super) refuses_threads: bool,
    pub(super) has_refused_thread: bool,
    /// After that, tasks may outnumber the bound, and deadlines may have moved.
    pub(super) was_reconfigured: bool,
}

impl Simulation {
    pub(super) fn new(settings: Settings, keep: KeepTimers, seed: u64) -> Self {
        settings.validate().unwrap();
        let (back, front) = halves(settings.queue);
        let world = Rc::new(World::new(front));
        let mut new = Self {
            ledger: Ledger::new(Rc::clone(&world), back, settings, keep, None),
            world,
            rng: fastrand::Rng::with_seed(seed),
            tasks: Vec::new(),
            bare: Arc::default(),
            threads: Default::default(),
            is_unparked: Default::default(),
            clock: None,
            calls: Vec::new(),
            spent_sleepers: Vec::new(),
            permits: Vec::new(),
            idle_watcher: None,
            refusals: Vec::new(),
            groups: BTreeMap::new(),
            horizon: Tick::NEVER,
            deadlocks: 0,
            last_turn: 0,
            refuses_threads: false,
            has_refused_thread: false,
            was_reconfigured: false,
        };
        new.unlock();
        new
    }

    pub(super) fn now(&self) -> Tick {
        self.world.time.get()
    }

    pub(super) fn advance(&mut self, time: Duration) {
        self.world.time.set(self.now().plus(time));
    }

    pub(super) fn index_of(&self, task: &Header) -> Option<usize> {
        self.tasks.iter().position(|record| record.task.is(task))
    }

    pub(super) fn thread(&mut self, slot: usize) -> &mut Thread {
        self.threads[slot].as_mut().unwrap()
    }

    /// Gives its slot.
    pub(super) fn add_thread(&mut self, runner: Runner) -> usize {
        let slot = self.threads.iter().position(Option::is_none).unwrap();
        self.threads[slot] = Some(Thread {
            runner,
            doing: Doing::Warming,
            frames: Vec::new(),
            idle_since: None,
        });
        slot
    }

    pub(super) fn threads(&self) -> impl Iterator<Item = &Thread> {
        self.threads.iter().flatten()
    }

    pub(super) fn workers(&self) -> impl Iterator<Item = &Thread> {
        self.threads().filter(|it| it.runner.worker().is_some())
    }

    pub(super) fn frames(&self) -> impl Iterator<Item = &Frame> {
        self.threads().flat_map(|thread| &thread.frames)
    }

    /// Prints what is left in a pool that has broken a promise.
    pub(super) fn describe(&self) {
        for (index, it) in self.tasks.iter().enumerate() {
            let (meta, phase) = (it.task.meta(), it.task.phase());
            if !it.is_destroyed() || self.has_just_deadlocked(index) {
                let (kind, key, group) = (meta.kind, &meta.key, &meta.group);
                println!("{index}: {kind:?} {phase:?}, key {key:?}, group {group:?}");
            }
        }
        for (slot, thread) in self.threads.iter().enumerate() {
            let Some(thread) = thread else { continue };
            let doing = match thread.doing {
                Doing::Blocked(_) => "blocked".to_owned(),
                Doing::AwaitingRoom(.., task) => format!("in line with {task:?}"),
                Doing::Answered(_, task) => format!("answered for {task:?}"),
                _ => "not waiting".to_owned(),
            };
            println!("thread {slot}, {:?}, is {doing}", thread.runner);
            for frame in &thread.frames {
                println!("  in {:?}, waits for {:?}", frame.task, frame.wait);
            }
        }
    }

    /// Ends a hold of the main lock.
    pub(super) fn unlock(&mut self) {
        let stuck = self.foresee();
        let effects = self.ledger.reconcile();
        self.release(effects, stuck);
    }

    /// As `unlock`, where the engine knows that only tasks or timers have come and gone.
    pub(super) fn end_flow(&mut self) {
        let stuck = self.foresee();
        let effects = self.ledger.reconcile_flow();
        self.release(effects, stuck);
    }

    fn release(&mut self, effects: Option<Effects>, stuck: Option<Stuck>) {
        self.ledger.check();
        self.note_handed_tasks();
        if let Some(effects) = effects {
            if effects.is_unfinished() {
                self.calls.push(Call::Resume(None));
            }
            effects.for_each(|effect| self.carry_out(effect));
        }
        if let Some(stuck) = stuck {
            let answered = self.collect_answers();
            self.check_failures(&stuck, &answered);
        }
    }

    fn carry_out(&mut self, effect: Effect) {
        let report = &self.world.counters;
        match effect {
            // Any other is a joiner's, whose signal shows it.
            Effect::Unpark(woken) => _ = thread_of(woken).map(|it| self.is_unparked[it] = true),
            Effect::Wake(waker) => waker.wake(),
            Effect::Grow => self.calls.push(Call::Grow),
            Effect::WakeWatchers(task) => task.wake_watchers(report),
            Effect::Deliver(notice) => notice.deliver(report),
            Effect::Interrupt(overrun) => overrun.deliver(report),
            Effect::ReportFailedRun(series, FailedRun::Expired) => {
                let index = self.index_of(&series).unwrap();
                let due = self.now().plus(AFTER_SKIP);
                self.tasks[index].set_due(due);
            }
            Effect::Publish(task) => task.publish(report),
            Effect::Finish(task) => task.finish(report),
            Effect::Discard(task, cause) => task.discard(cause, report),
            Effect::Stop(task) => task.stop(report),
            Effect::Refuse(task, reason) => {
                self.refusals.push(reason);
                task.refuse(reason, report);
            }
            Effect::StartClock | Effect::JoinDeparted | Effect::Tidy => {
                self.calls.push(Call::Resume(Some(effect)));
            }
            _ => {}
        }
    }

    pub(super) fn resume(&mut self, effect: Option<Effect>) {
        match effect {
            Some(Effect::StartClock) => self.start_clock(),
            Some(Effect::JoinDeparted) => self.ledger.release_auxiliary(),
            Some(Effect::Tidy) => self.ledger.terminate(),
            _ => {}
        }
        self.unlock();
    }

    pub(super) fn start_clock(&mut self) {
        if !self.ledger.has_clock() && self.ledger.can_use_clock() {
            self.ledger.add_clock(unparker(CLOCK));
            self.clock = Some(Tick(0));
        }
    }

    pub(super) fn tick(&mut self) {
        self.is_unparked[CLOCK] = false;
        self.clock = match self.ledger.tick() {
            ClockStep::SleepUntil(time) => Some(time),
            ClockStep::Depart => {
                self.ledger.depart();
                None
            }
        };
        self.unlock();
    }

    /// The flag is raised when the event has happened.
    pub(super) fn watch(&mut self, event: Event) -> Arc<Flag> {
        let flag = Arc::<Flag>::default();
        let mut waker = Waker::from(Arc::clone(&flag));
        if self.ledger.watch(event, &mut None, &mut waker).is_ready() {
            waker.wake();
        }
        self.unlock();
        flag
    }

    pub(super) fn withdraw(&mut self, task: &TaskRef) {
        let aborted = self.ledger.withdraw(task, DropCause::Cancelled);
        self.end_flow();
        let report = &self.world.counters;
        aborted.into_iter().for_each(|task| task.finish(report));
    }

    /// Shuts the pool down or drains it, and cancels the timers that it does not keep.
    pub(super) fn end(&mut self, how: impl FnOnce(&mut Ledger<Rc<World>>)) {
        how(&mut self.ledger);
        let timers = self.ledger.unkept_timers();
        self.calls.extend(timers.into_iter().map(Call::Withdraw));
        self.unlock();
    }

    /// A drain that hands back the timers and the attempts that are due after the `grace`.
    pub(super) fn drain(&mut self, grace: Duration) {
        let horizon = self.now().plus(grace);
        self.horizon = self.horizon.min(horizon);
        self.end(|ledger| ledger.drain(KeepTimers::OneShot, horizon));
        for task in self.ledger.beyond_drain() {
            let due = self.tasks[self.index_of(&task).unwrap()].not_before;
            assert!(
                due > self.horizon,
                "a drain gave up a task that was due in time"
            );
            let work = self.ledger.hand_back(&task);
            self.unlock();
            work.into_iter()
                .for_each(|it| it.stop(&self.world.counters));
        }
    }

    pub(super) fn set_group(&mut self, name: Key, limits: GroupLimits) {
        let group = self.groups.entry(name.clone()).or_default();
        group.limits = limits;
        if limits.get_rate().is_none() {
            group.starts.clear();
        }
        self.ledger.set_group(name, limits);
        self.unlock();
    }

    pub(super) fn max_running(&self, group: &Key) -> usize {
        let own = self
            .groups
            .get(group)
            .and_then(|it| it.limits.get_max_running());
        (own.or(self.ledger.settings().max_running_per_group)).unwrap_or(usize::MAX)
    }

    /// Keeps a long life quick. No task may be waiting for another.
    pub(super) fn forget_ended_tasks(&mut self) {
        self.tasks.retain(|record| !record.is_destroyed());
        for frame in self
            .threads
            .iter_mut()
            .flatten()
            .flat_map(|it| &mut it.frames)
        {
            let task = frame.taken.task.header();
            frame.task = task.and_then(|task| self.tasks.iter().position(|it| it.task.is(task)));
        }
    }

    pub(super) fn set_paused(&mut self, paused: bool) {
        self.ledger.set_paused(paused);
        self.unlock();
    }
}
