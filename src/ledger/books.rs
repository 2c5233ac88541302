//! The ledger's parts together, and what can be read from them.

use std::num::NonZeroU32;

use super::agenda::Agenda;
use super::blocked::Blocked;
use super::effects::{Effect, Effects};
use super::groups::Groups;
use super::idle::IdleStack;
use super::lanes::Lanes;
use super::life_cycle::LifeCycle;
use super::line::Line;
use super::occupancy::Occupancy;
use super::outside::Outside;
use super::progress::Progress;
use super::series::Series;
use super::sizing::Sizing;
use super::stamps::Stamps;
use super::watchers::{Event, Watchers};
use super::workers::Workers;
use crate::controller::Reason;
use crate::key::Key;
use crate::queue::{Back, Whole};
use crate::settings::{Growth, KeepTimers, Settings};
use crate::state::State;
use crate::stats::GroupStats;
use crate::sync::{Tick, Unparker};
use crate::task::{TaskRef, Ticket};

/// The most tasks that one hold of the lock deals with, in a job that may have millions.
pub(crate) const SLICE: usize = 512;

/// What `reconcile` last worked out, kept so that the fast paths need not.
#[derive(Debug, Default)]
#[repr(C)]
pub(super) struct Derived {
    /// Below this load, a task goes into the queue with nothing else to decide.
    pub(super) fast_limit: usize,
    /// A copy of the searcher's hint, which saves touching the cache line that it spins on.
    pub(super) has_work: bool,
    /// A copy of the front's flag.
    pub(super) attention: bool,
    pub(super) is_calm: bool,
}

pub(super) enum ClockThread {
    Absent,
    /// Somebody is on the way to start it, or has failed to.
    Ordered,
    /// With the time at which it will next look. That is zero while it is awake.
    Running(Unparker, Tick),
}

#[repr(C)] // What every submission touches comes first, to share cache lines with the lock.
pub(crate) struct Ledger<O> {
    pub(super) derived: Derived,
    pub(super) stamps: Stamps,
    pub(super) occupancy: Occupancy,
    pub(super) idle: IdleStack,
    pub(super) back: Back,
    pub(super) outside: O,

    pub(super) life: LifeCycle,
    pub(super) workers: Workers,
    pub(super) line: Line,
    pub(super) blocked: Blocked,
    pub(super) watchers: Watchers,
    pub(super) effects: Effects,
    pub(super) clock: ClockThread,
    /// When the clock thread last did what was due.
    pub(super) last_look: Tick,
    pub(super) agenda: Agenda,
    /// No task that waits in the order of arrival has waited its longest before this.
    pub(super) head_deadline: Tick,
    /// When the newest of those arrived.
    pub(super) last_arrival: Tick,
    pub(super) progress: Progress,
    pub(super) lanes: Lanes,
    /// Empty, and kept for its memory.
    pub(super) returned: Vec<TaskRef>,
    pub(super) groups: Groups,
    /// Orders the tasks of a key or a group.
    pub(super) last_admitted: Ticket,
    /// Only in an adaptive pool.
    pub(super) sizing: Option<Box<Sizing>>,
    pub(super) series: Series,
    pub(super) settings: Settings,
    /// Whether the pool holds too much only because its capacity or max was lowered.
    pub(super) was_shrunk: bool,
    /// Counts the changes to `settings`.
    pub(super) version: u64,
}

impl<O: Outside> Ledger<O> {
    pub(crate) fn new(
        outside: O,
        settings: Settings,
        keep_timers: KeepTimers,
        sample_every: Option<NonZeroU32>,
    ) -> Self {
        let mut stamps = Stamps::new(sample_every);
        stamps.set_stamps_all(settings.max_queue_wait.is_some());
        Self {
            derived: Derived::default(),
            stamps,
            occupancy: Occupancy::default(),
            idle: IdleStack::default(),
            back: Back::new(settings.queue),
            outside,
            life: LifeCycle::new(keep_timers),
            workers: Workers::default(),
            line: Line::default(),
            blocked: Blocked::default(),
            watchers: Watchers::default(),
            effects: Effects::default(),
            clock: ClockThread::Absent,
            last_look: Tick(0),
            agenda: Agenda::default(),
            head_deadline: Tick::NEVER,
            last_arrival: Tick(0),
            progress: Progress::default(),
            lanes: Lanes::default(),
            returned: Vec::new(),
            groups: Groups::new(settings.max_running_per_group),
            last_admitted: Ticket::default(),
            sizing: (settings.growth == Growth::Adaptive)
                .then(|| Sizing::new(settings.core_threads)),
            series: Series::default(),
            settings,
            was_shrunk: false,
            version: 0,
        }
    }

    pub(crate) fn state(&self) -> State {
        self.life.state()
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.settings
    }

    pub(crate) fn version(&self) -> u64 {
        self.version
    }

    /// A slice of the named groups, in order of name.
    pub(crate) fn groups_after(&self, name: Option<&Key>) -> Vec<GroupStats> {
        self.groups.stats_after(name).take(SLICE).collect()
    }

    /// How long the oldest queued task has waited, at least.
    #[cfg(feature = "timing")]
    pub(crate) fn oldest_queued(&mut self) -> Option<std::time::Duration> {
        let now = self.outside.now();
        let in_queue = self.with_queue(|queue| queue.oldest(now));
        let date = |task: &crate::task::TaskRef| {
            let stamp = task.stamp().unwrap_or(crate::task::Stamp::new(now));
            task.set_stamp(Some(stamp));
            stamp.arrived()
        };
        Some(now.since(self.groups.heads().map(date).chain(in_queue).min()?))
    }

    /// Takes the front lock too, for as long as `edit` runs, and brings the load up to date.
    #[inline]
    pub(super) fn with_queue<R>(&mut self, edit: impl FnOnce(&mut Whole<'_>) -> R) -> R {
        let back = &mut self.back;
        self.outside.with_front(|front| {
            self.occupancy.note_ended(self.outside.ended());
            edit(&mut Whole { front, back })
        })
    }

    /// Tasks that wait for their key, their group's limit or their next attempt.
    #[inline]
    pub(super) fn held_back(&self) -> usize {
        self.lanes.waiting() + self.groups.held_back()
    }

    /// The part of the load that has a worker or wants one.
    #[inline]
    pub(super) fn runnable(&self) -> usize {
        self.occupancy.load() - self.held_back()
    }

    /// Tasks that workers have run, as of the last refresh.
    pub(crate) fn completed(&self) -> u64 {
        self.occupancy.seen_ended() + self.outside.counters().completed.get()
    }

    /// The most workers that may have a task: max, or an adaptive pool's limit.
    #[inline]
    pub(super) fn ceiling(&self) -> usize {
        let Settings {
            core_threads,
            max_threads,
            ..
        } = self.settings;
        let limit = self
            .sizing
            .as_ref()
            .map(|sizing| sizing.limit().max(core_threads));
        limit.map_or(max_threads, |limit| limit.min(max_threads))
    }

    /// Workers that have a task, or are about to look for one.
    #[inline]
    pub(super) fn awake(&self) -> usize {
        self.workers.count() - self.idle.len() - self.workers.warming()
    }

    /// Whether an adaptive pool has more workers awake than may have a task.
    #[inline]
    pub(super) fn is_above_limit(&self) -> bool {
        self.sizing.is_some() && self.awake() > self.ceiling()
    }

    #[inline]
    pub(super) fn is_idleness_awaited(&self) -> bool {
        self.watchers.has(Event::Idle) || self.life.is_draining()
    }

    /// Lets `change` move an adaptive pool's limit, and say why.
    pub(super) fn resize(&mut self, change: impl FnOnce(&mut Sizing) -> Option<Reason>) {
        let before = self.ceiling();
        let reason = self.sizing.as_deref_mut().and_then(change);
        if let Some(reason) = reason.filter(|_| self.ceiling() != before) {
            self.effects
                .push(Effect::ReportLimit(before, self.ceiling(), reason));
            if self.workers.overdue() > 0 {
                self.nudge_idle();
            }
        }
    }

    /// Lets the pool try again for a clock thread that was refused.
    pub(super) fn allow_clock_start(&mut self) {
        if matches!(self.clock, ClockThread::Ordered) {
            self.clock = ClockThread::Absent;
            self.agenda.note_news();
        }
    }

    #[inline]
    pub(super) fn set_has_work(&mut self, has_work: bool) {
        if self.derived.has_work != has_work {
            self.derived.has_work = has_work;
            self.outside.set_has_work(has_work);
        }
    }

    /// Lets every parked worker look at the settings and the state again.
    pub(super) fn nudge_idle(&mut self) {
        for unparker in self.idle.unparkers() {
            self.effects.push(Effect::Unpark(unparker));
        }
    }
}
