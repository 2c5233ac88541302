//! The pool's threads: who is starting, idle and leaving, and how many there may be.

mod idle;
mod progress;
mod sizing;

use std::collections::BTreeMap;
use std::mem;
use std::time::Duration;

use self::idle::IdleStack;
use self::progress::Progress;
use self::sizing::Sizing;
use super::capacity::Headcount;
use super::effects::{Effect, Effects};
use super::searchers::Searchers;
use super::timers::RETRY_AFTER;
use crate::controller::{Observation, Reason};
use crate::settings::{Growth, Settings};
use crate::sync::{Tick, Unparker};
use crate::task::{Ticket, WorkerId};

/// Whether the pool may start the threads that its tasks call for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Starts {
    #[default]
    Allowed,
    /// Somebody is on the way to start them.
    Ordered,
    /// One was refused, and the pool asks again at this time.
    Refused(Tick),
}

/// A parked worker's place on the idle stack.
pub(crate) struct Rest(Ticket);

#[derive(Default)]
#[repr(C)] // What every submission touches comes first.
pub(super) struct Workers {
    idle: IdleStack,
    count: usize,
    /// Threads that were asked for and may yet be refused.
    starting: usize,
    /// Workers without a task that run user code: the start hook, or stale locals' destructors.
    warming: usize,
    core: usize,
    max: usize,
    /// How long a worker stays idle before it leaves.
    keep_alive: Duration,
    allow_core_timeout: bool,
    /// This is set only in an adaptive pool.
    sizing: Option<Box<Sizing>>,
    /// Threads to start although the queue is not full, since the pool seems stuck.
    wanted: usize,
    starts: Starts,
    /// The parked workers that would leave, but that a permit needs.
    overdue: BTreeMap<Ticket, Unparker>,
    /// Whether one of those has been woken, and has yet to look.
    is_overdue_woken: bool,
    /// Threads that are no workers, but that the pool's end waits for.
    auxiliary: usize,
    /// Threads that have left since the last were joined.
    departed: usize,
    largest: usize,
    last_id: WorkerId,
    progress: Progress,
}

impl Workers {
    pub(super) fn new(settings: &Settings) -> Self {
        let mut workers = Self::default();
        workers.reconfigure(settings);
        workers
    }

    #[inline]
    pub(super) fn count(&self) -> usize {
        self.count
    }

    /// The workers, and the threads that were asked for.
    #[inline]
    pub(super) fn threads(&self) -> usize {
        self.count + self.starting
    }

    /// The most workers that may have a task: max, or an adaptive pool's limit.
    #[inline]
    pub(super) fn ceiling(&self) -> usize {
        let limit = |sizing: &Sizing| sizing.limit().max(self.core).min(self.max);
        self.sizing.as_deref().map_or(self.max, limit)
    }

    #[inline]
    pub(super) fn is_below_ceiling(&self) -> bool {
        self.threads() < self.ceiling()
    }

    #[inline]
    pub(super) fn headcount(&self) -> Headcount {
        Headcount {
            workers: self.count,
            starting: self.starting,
            ceiling: self.ceiling(),
            is_one_wanted: self.wanted > 0,
            is_refused: self.retry_at().is_some(),
        }
    }

    /// The workers that have a task, or are about to look for one.
    #[inline]
    pub(super) fn awake(&self) -> usize {
        self.count - self.idle.len() - self.warming
    }

    /// Whether there is a worker to wake, and no other is still on its way or relied on.
    #[inline]
    pub(super) fn can_wake(&self) -> bool {
        self.idle.can_wake()
    }

    #[inline]
    pub(super) fn is_adaptive(&self) -> bool {
        self.sizing.is_some()
    }

    /// Whether an adaptive pool's controller sleeps until tasks wait.
    #[inline]
    pub(super) fn is_dormant(&self) -> bool {
        self.sizing.as_deref().is_some_and(Sizing::is_dormant)
    }

    /// When an adaptive pool's controller is to take its next step.
    #[inline]
    pub(super) fn next_step(&self) -> Tick {
        self.sizing.as_deref().map_or(Tick::NEVER, Sizing::due)
    }

    #[inline]
    pub(super) fn is_above_max(&self) -> bool {
        self.count > self.max
    }

    /// Whether an adaptive pool has more workers awake than may have a task.
    #[inline]
    pub(super) fn is_above_limit(&self) -> bool {
        self.is_adaptive() && self.awake() > self.ceiling()
    }

    /// Whether the limit lets one more worker be awake.
    #[inline]
    pub(super) fn may_wake(&self) -> bool {
        !self.is_adaptive() || self.awake() < self.ceiling()
    }

    /// Whether each worker must come to the main lock after its task, since it may have to stop.
    #[inline]
    pub(super) fn need_attention(&self) -> bool {
        self.is_above_max() || self.is_above_limit() || !self.overdue.is_empty()
    }

    pub(super) fn is_starting(&self) -> bool {
        self.starting > 0
    }

    pub(super) fn is_one_wanted(&self) -> bool {
        self.wanted > 0
    }

    pub(super) fn has_auxiliary(&self) -> bool {
        self.auxiliary > 0
    }

    pub(super) fn are_all_gone(&self) -> bool {
        self.threads() + self.auxiliary == 0
    }

    pub(super) fn largest(&self) -> usize {
        self.largest
    }

    /// When the pool asks for a thread again, if one was refused.
    #[inline]
    pub(super) fn retry_at(&self) -> Option<Tick> {
        match self.starts {
            Starts::Refused(at) => Some(at),
            Starts::Allowed | Starts::Ordered => None,
        }
    }

    /// When a worker that has no task is to leave. `idle_since` is the worker's own note of when it
    /// was first idle while idle workers could time out.
    pub(super) fn idle_deadline(
        &self,
        idle_since: &mut Option<Tick>,
        now: impl Fn() -> Tick,
    ) -> Tick {
        if !self.allow_core_timeout && self.count <= self.core {
            *idle_since = None;
            return Tick::NEVER;
        }
        idle_since.get_or_insert_with(now).plus(self.keep_alive)
    }

    pub(super) fn was_woken(&self, rest: &Rest) -> bool {
        self.idle.was_woken(rest.0)
    }

    pub(super) fn check(&self) {
        assert!(self.idle.len() + self.warming <= self.count);
        assert!(self.overdue.len() <= self.count && self.count <= self.largest);
    }
}

/// Transitions.
impl Workers {
    pub(super) fn reconfigure(&mut self, settings: &Settings) {
        (self.core, self.max) = (settings.core_threads, settings.max_threads);
        self.keep_alive = settings.keep_alive;
        self.allow_core_timeout = settings.allow_core_timeout;
        // A pool that turns adaptive begins at the size that it has.
        let (earlier, size) = (self.sizing.take(), self.core.max(self.count));
        self.sizing = (settings.growth == Growth::Adaptive)
            .then(|| earlier.unwrap_or_else(|| Sizing::new(size)));
        self.starts = Starts::Allowed;
        self.wanted = 0;
    }

    /// Sends for the threads that the tasks call for, unless that is done or one was just refused.
    pub(super) fn order_threads(&mut self, effects: &mut Effects) {
        if self.starts == Starts::Allowed {
            self.starts = Starts::Ordered;
            effects.push(Effect::Grow);
        }
    }

    /// False if no thread may be started, since one was just refused.
    pub(super) fn take_order(&mut self) -> bool {
        if self.starts == Starts::Ordered {
            self.starts = Starts::Allowed;
        }
        self.starts == Starts::Allowed
    }

    /// Allows starts again, if the wait after a refusal is over.
    pub(super) fn retry_starts(&mut self, now: Tick) {
        if self.retry_at().is_some_and(|at| at <= now) {
            self.starts = Starts::Allowed;
        }
    }

    pub(super) fn begin_start(&mut self) -> WorkerId {
        self.starting += 1;
        self.last_id.0 += 1;
        self.last_id
    }

    /// The new worker is warming until [`Self::warm_up`].
    pub(super) fn finish_start(&mut self) {
        self.starting -= 1;
        self.count += 1;
        self.warming += 1;
        self.largest = self.largest.max(self.count);
        self.starts = Starts::Allowed;
        self.wanted = self.wanted.saturating_sub(1) * usize::from(self.is_below_ceiling());
    }

    pub(super) fn fail_start(&mut self, now: Tick) {
        self.starting -= 1;
        self.starts = Starts::Refused(now.plus(RETRY_AFTER));
    }

    /// Counts out a worker whose thread never ran. That is a refusal, or a thread factory that does
    /// this would be called without end.
    pub(super) fn lose(&mut self, now: Tick) {
        self.count -= 1;
        self.starts = Starts::Refused(now.plus(RETRY_AFTER));
    }

    pub(super) fn begin_warming(&mut self) {
        self.warming += 1;
    }

    pub(super) fn warm_up(&mut self) {
        self.warming -= 1;
    }

    pub(super) fn begin_rest(&mut self, unparker: Unparker) -> Rest {
        Rest(self.idle.push(unparker))
    }

    /// The worker is past its keep-alive, and is to be woken when the pool can spare it.
    pub(super) fn rest_overdue(&mut self, rest: &Rest) {
        self.overdue.insert(rest.0, self.idle.unparker(rest.0));
    }

    /// The worker is awake and looks at the pool, but keeps its place on the idle stack.
    pub(super) fn interrupt_rest(&mut self, rest: &Rest) {
        if self.overdue.remove(&rest.0).is_some() {
            self.is_overdue_woken = false;
        }
    }

    pub(super) fn end_rest(&mut self, rest: &Rest) {
        self.interrupt_rest(rest);
        self.idle.leave(rest.0);
    }

    /// Finds a worker for a task: one that searches, or else the one that went idle last.
    #[inline]
    pub(super) fn wake_one(&mut self, searchers: &Searchers, effects: &mut Effects) {
        if searchers.rely_on() {
            self.idle.set_relies_on_search(true);
        } else if let Some(worker) = self.idle.wake() {
            effects.push(Effect::Unpark(worker));
        }
    }

    #[inline]
    pub(super) fn end_search(&mut self, searchers: &Searchers) {
        searchers.end();
        self.idle.set_relies_on_search(false);
    }

    /// Lets one overdue worker see that it can leave. The next is woken when that one has looked.
    pub(super) fn wake_overdue(&mut self, effects: &mut Effects) {
        if let Some(worker) = self.overdue.values().next()
            && !mem::replace(&mut self.is_overdue_woken, true)
        {
            effects.push(Effect::Unpark(worker.clone()));
        }
    }

    /// Lets every parked worker look at the settings and the state again.
    pub(super) fn wake_all(&self, effects: &mut Effects) {
        for worker in self.idle.unparkers() {
            effects.push(Effect::Unpark(worker));
        }
    }

    /// The thread stays auxiliary until it departs.
    pub(super) fn retire(&mut self) {
        self.count -= 1;
        self.auxiliary += 1;
    }

    pub(super) fn add_auxiliary(&mut self) {
        self.auxiliary += 1;
    }

    pub(super) fn release_auxiliary(&mut self) {
        self.auxiliary -= 1;
    }

    /// True for every few threads, which are then to be joined together.
    pub(super) fn note_departure(&mut self) -> bool {
        const TOGETHER: usize = 8;
        self.departed = (self.departed + 1) % TOGETHER;
        self.departed == 0
    }

    /// A task has arrived, and found that `ended` tasks had ended.
    pub(super) fn note_arrival(&mut self, ended: u64, now: Tick) {
        self.progress.note(ended, now);
    }

    /// A task has expired for lack of a worker. A pool that grows only when its queue is full would
    /// never do so if tasks expire first, so it grows if nothing has ended while that task waited.
    pub(super) fn note_expiry(&mut self, ended: u64, arrived: Tick) {
        self.note_refusal();
        if self.is_below_ceiling() && self.progress.is_none_since(ended, arrived) {
            self.wanted += 1;
        }
    }

    /// The pool has turned away a task that another thread could have started.
    pub(super) fn note_refusal(&mut self) {
        if let Some(sizing) = &mut self.sizing {
            sizing.note_refusal();
        }
    }

    pub(super) fn wake_controller(&mut self) {
        if let Some(sizing) = &mut self.sizing {
            sizing.step_soon();
        }
    }

    /// Lets an adaptive pool's controller take a step.
    pub(super) fn adapt(&mut self, seen: Observation, effects: &mut Effects) {
        self.move_limit(effects, |sizing| sizing.step(seen));
    }

    /// Raises an adaptive pool's limit, since its tasks would deadlock below it.
    pub(super) fn raise_limit(&mut self, limit: usize, effects: &mut Effects) {
        self.move_limit(effects, |sizing| {
            sizing.raise_to(limit);
            Some(Reason::Deadlock)
        });
    }

    fn move_limit(
        &mut self,
        effects: &mut Effects,
        change: impl FnOnce(&mut Sizing) -> Option<Reason>,
    ) {
        let before = self.ceiling();
        let reason = self.sizing.as_deref_mut().and_then(change);
        if let Some(reason) = reason.filter(|_| self.ceiling() != before) {
            effects.push(Effect::ReportLimit(before, self.ceiling(), reason));
        }
    }
}
