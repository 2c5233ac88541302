//! The state of an imagined engine, its main lock and its clock thread.

use std::rc::Rc;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use super::tasks::Record;
use super::waiting::Wait;
use super::world::{CLOCK, Flag, World, thread_of, unparker};
use crate::ledger::workers::Rest;
use crate::ledger::{
    ClockStep, Effect, Effects, Event, Ledger, Request, Room, Sender, Starter, Threads,
};
use crate::queue::Taken;
use crate::reason::RejectReason;
use crate::settings::{KeepTimers, Settings};
use crate::stats::DropCause;
use crate::sync::{Sleeper, Tick};
use crate::task::{Header, Runner, TaskRef, Ticket, WorkerId};

/// A task that a thread is in.
pub(super) struct Frame {
    pub(super) taken: Taken,
    pub(super) starter: Starter,
    pub(super) is_late: bool,
    pub(super) is_watched: bool,
    /// Whether it counts against its group's limit.
    pub(super) has_slot: bool,
    pub(super) wait: Option<Wait>,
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
    AwaitingRoom(Ticket, Arc<Flag>),
    Departing,
}

/// A worker, or a caller that runs a task.
pub(super) struct Thread {
    pub(super) runner: Runner,
    pub(super) doing: Doing,
    pub(super) frames: Vec<Frame>,
    pub(super) idle_since: Option<Tick>,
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
    pub(super) last_turn: usize,
    pub(super) refuses_threads: bool,
    pub(super) has_refused_thread: bool,
    /// After that, tasks may outnumber the bound, and deadlines may have moved.
    pub(super) was_reconfigured: bool,
}

impl Simulation {
    pub(super) fn new(settings: Settings, keep: KeepTimers, seed: u64) -> Self {
        settings.validate().unwrap();
        let world = Rc::<World>::default();
        let mut new = Self {
            ledger: Ledger::new(Rc::clone(&world), settings, keep, None),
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
            if !it.is_destroyed() {
                let (kind, key, group) = (meta.kind, &meta.key, &meta.group);
                println!("{index}: {kind:?} {phase:?}, key {key:?}, group {group:?}");
            }
        }
        for thread in self.threads() {
            let doing = match thread.doing {
                Doing::Blocked(_) => "blocked".to_owned(),
                Doing::AwaitingRoom(ticket, _) => format!("in line with {ticket:?}"),
                _ => "not waiting".to_owned(),
            };
            println!("{:?} is {doing}", thread.runner);
            for frame in &thread.frames {
                let task = frame.taken.task.header().and_then(|it| self.index_of(it));
                println!("  in {task:?}, waits for {:?}", frame.wait);
            }
        }
    }

    /// Ends a hold of the main lock.
    pub(super) fn unlock(&mut self) {
        let effects = self.ledger.reconcile();
        self.release(effects);
    }

    /// As `unlock`, where the engine knows that only tasks or timers have come and gone.
    pub(super) fn end_flow(&mut self) {
        let effects = self.ledger.reconcile_flow();
        self.release(effects);
    }

    fn release(&mut self, effects: Option<Effects>) {
        self.ledger.check();
        self.note_handed_tasks();
        if let Some(effects) = effects {
            if effects.is_unfinished() {
                self.calls.push(Call::Resume(None));
            }
            effects.for_each(|effect| self.carry_out(effect));
        }
    }

    fn carry_out(&mut self, effect: Effect) {
        let report = &self.world.counters;
        match effect {
            // Any other is a joiner's, whose signal shows it.
            Effect::Unpark(woken) => _ = thread_of(woken).map(|it| self.is_unparked[it] = true),
            Effect::Wake(waker) => waker.wake(),
            Effect::Grow => self.calls.push(Call::Grow),
            Effect::Nudge(task) => task.nudge(report),
            Effect::Deliver(notice) => notice.deliver(report),
            Effect::Interrupt(overrun) => overrun.deliver(report),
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
            Some(Effect::JoinDeparted) => self.ledger.release_aside(),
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

    pub(super) fn set_paused(&mut self, paused: bool) {
        self.ledger.set_paused(paused);
        self.unlock();
    }
}
