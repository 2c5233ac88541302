//! What the pool promises its users, checked against the simulation's own records.

use std::sync::Arc;
use std::time::Duration;

use super::simulation::{Call, Doing, Frame, Simulation};
use super::tasks::Record;
use super::world::ms;
use crate::key::Key;
use crate::reason::RejectReason;
use crate::state::State;
use crate::stats::DropCause;
use crate::task::{Kind, Mark, Meta, Phase};

impl Simulation {
    fn is_paused(&self) -> bool {
        self.ledger.life.is_paused()
    }

    fn busy_workers(&self) -> usize {
        self.workers()
            .filter(|worker| !worker.frames.is_empty())
            .count()
    }

    fn group_is_at_limit(&self, meta: &Meta) -> bool {
        let slots = |group| self.threads().map(|it| it.slots_in(group)).sum::<usize>();
        (meta.group.as_ref()).is_some_and(|group| slots(group) >= self.max_running(group))
    }

    /// Whether the group has made all the starts that its rate allows, in its period and this `margin`.
    fn has_used_rate(&self, group: Option<&Key>, margin: Duration) -> bool {
        let Some(group) = group.and_then(|name| self.groups.get(name)) else {
            return false;
        };
        group.limits.get_rate().is_some_and(|(most, period)| {
            let recent = group
                .starts
                .iter()
                .filter(|it| it.plus(period + margin) > self.now());
            recent.count() >= most as usize
        })
    }

    fn is_held_by_group(&self, meta: &Meta) -> bool {
        self.group_is_at_limit(meta) || self.has_used_rate(meta.group.as_ref(), ms(1))
    }

    /// When a thread enters a task.
    pub(super) fn check_start(&mut self, frame: &Frame) {
        let Some(task) = frame.taken.task.header() else {
            assert!(!self.is_paused(), "a start in a pause");
            return assert!(self.ledger.state() < State::Stop, "a start after a stop");
        };
        let index = frame.task.unwrap();
        if !self.tasks[index].is_handed {
            self.check_claim(index);
        }
        let record = &self.tasks[index];
        let had_other_limit = record.is_handed && self.was_reconfigured;
        assert!(
            !frame.has_slot || had_other_limit || !self.group_is_at_limit(task.meta()),
            "a group passed its limit"
        );
        if !self.was_reconfigured {
            let (earliest, latest) = record.expiry();
            assert!(!frame.is_late || earliest <= self.now(), "an early expiry");
            assert!(frame.is_late || self.now() < latest, "a late start");
        }
    }

    /// When the pool lets a task start. A joiner that is handed the task enters it a little later.
    pub(super) fn check_claim(&mut self, index: usize) {
        let record = &self.tasks[index];
        let waits = self.frames().filter_map(|it| it.wait.as_ref());
        let scoped = self.frames().flat_map(|it| &it.scope);
        let is_needed = |it: &usize| *it == index || self.tasks[*it].shares_key(record);
        let is_joined = waits
            .flat_map(|wait| &wait.tasks)
            .chain(scoped)
            .any(is_needed);
        assert!(is_joined || !self.is_paused(), "a start in a pause");
        assert!(self.ledger.state() < State::Stop, "a start after a stop");
        assert!(
            !record.is_running && record.runs() < record.most_runs,
            "a task ran twice"
        );
        assert!(record.not_before <= self.now(), "an early start");
        for other in self.tasks.iter().filter(|other| other.shares_key(record)) {
            assert!(
                !other.is_running && !other.is_handed && !other.is_between_attempts(),
                "a key is held twice"
            );
            let is_passed = other.task.phase().is_waiting() && other.is_earlier_than(record);
            assert!(!is_passed, "a task passed an earlier one of its key");
        }
        let (name, now) = (record.task.meta().group.clone(), self.now());
        assert!(
            !self.has_used_rate(name.as_ref(), Duration::ZERO),
            "a group passed its rate"
        );
        let group = name.and_then(|name| self.groups.get_mut(&name));
        if let Some(group) = group.filter(|it| it.limits.get_rate().is_some()) {
            group.starts.push(now);
        }
    }

    /// Cell tasks in the load that are not running.
    fn placed(&self) -> usize {
        self.tasks
            .iter()
            .filter(|record| record.has_place())
            .count()
    }

    fn has_due_timer(&self) -> bool {
        let is_timed =
            |it: &&Record| it.task.phase() == Phase::Timed && it.task.kind().is_scheduled();
        self.tasks
            .iter()
            .filter(is_timed)
            .any(|timer| timer.not_before <= self.now())
    }

    /// Leaves out bare closures that wait, of which there is no record.
    pub(super) fn seems_idle(&self) -> bool {
        let waits = |it: &Record| it.task.phase().is_waiting() || it.is_between_attempts();
        self.frames().next().is_none()
            && (self.is_paused() || !self.tasks.iter().any(waits) && !self.has_due_timer())
    }

    /// After every step. `was_idle` is [`Self::seems_idle`] from before it.
    pub(super) fn check_step(&mut self, was_idle: bool) {
        for record in &mut self.tasks {
            record.was_placed |= record.has_place();
        }
        let settings = self.ledger.settings();
        if !self.was_reconfigured {
            let held = self.placed() + self.busy_workers() + self.ledger.backlog.permits();
            let bound = settings
                .queue
                .capacity()
                .saturating_add(settings.max_threads);
            let is_extra = |it: &&Record| it.is_past_bound && !it.is_destroyed();
            let bound = bound.saturating_add(self.tasks.iter().filter(is_extra).count());
            assert!(held <= bound, "{held} tasks and permits are past the bound");
            assert!(self.ledger.workers.threads() <= settings.max_threads);
            for record in self
                .tasks
                .iter()
                .filter(|it| it.task.phase() == Phase::Expired)
            {
                assert!(record.expiry().0 <= self.now(), "an early expiry");
            }
            if let Some(most) = settings.max_queued_per_key {
                let held = self
                    .tasks
                    .iter()
                    .filter(|it| it.task.phase() == Phase::Held);
                for record in held.clone() {
                    let others = held.clone().filter(|it| it.shares_key(record));
                    // A permit's task always gets in, and an eviction can pass its place on.
                    let had_permit = |it: &&Record| {
                        it.had_permit && it.task.meta().key == record.task.meta().key
                    };
                    let most = most + self.tasks.iter().filter(had_permit).count();
                    assert!(others.count() < most, "too many tasks wait for a key");
                }
            }
        }
        if self.idle_watcher.take_if(|flag| flag.is_raised()).is_some() {
            assert!(was_idle || self.seems_idle(), "early idleness");
        }
        if !self.has_refused_thread {
            assert!(
                !self.refusals.contains(&RejectReason::NoThread),
                "no thread was refused"
            );
            let stopped = self.world.counters.dropped(DropCause::Stopped).get();
            assert!(
                stopped == 0 || self.ledger.state() > State::Running,
                "a task was abandoned"
            );
        }
    }

    pub(super) fn check_stats(&mut self) {
        self.ledger.catch_up();
        let stats = self.ledger.stats(&self.world.counters);
        self.unlock();
        assert_eq!(stats.active, self.busy_workers());
        let stays = self
            .workers()
            .filter(|it| !matches!(it.doing, Doing::Departing));
        assert_eq!(stats.threads, stays.count());
        let mut groups = Vec::new();
        self.ledger.list_groups(None, &mut groups);
        assert!(groups.iter().all(|it| it.running + it.queued > 0));
        assert_eq!(self.ledger.backlog.has_groups(), !groups.is_empty());
    }

    /// When no thread can go on until time passes or a task returns.
    pub(super) fn check_rest(&self) {
        self.check_waits();
        // A pool ends without the tasks that their callers run, and then keeps no time for them.
        for frame in self.frames().filter(|_| self.ledger.can_use_clock()) {
            let state = frame.taken.task.header().map(|task| task.state());
            let is_due = frame.time_out <= self.now();
            assert!(
                !is_due || state.is_some_and(|it| it.is_interrupted()),
                "a run has passed its time limit"
            );
            let has_timed_out =
                state.is_some_and(|it| it.has(Mark::Overran) || it.phase() == Phase::TimedOut);
            assert!(is_due || !has_timed_out, "an early time-out");
        }
        let has_bare = Arc::strong_count(&self.bare) > 1;
        let is_missed = self.idle_watcher.is_some() && self.seems_idle();
        assert!(
            !is_missed || has_bare && !self.is_paused(),
            "missed idleness"
        );
        let has_free_worker = self.workers().any(|worker| worker.frames.is_empty());
        let can_serve = !self.is_paused() && self.busy_workers() < self.ledger.workers.ceiling();
        let is_served = can_serve && has_free_worker;
        for record in &self.tasks {
            let has_holder = || {
                let mut others = self.tasks.iter().filter(|other| other.shares_key(record));
                others.any(|it| it.is_running || it.has_place() && it.task.phase() != Phase::Held)
            };
            match record.task.phase() {
                Phase::Held => assert!(has_holder(), "a key is stranded"),
                Phase::Queued if is_served => {
                    assert!(
                        self.is_held_by_group(record.task.meta()),
                        "a task is stranded"
                    );
                }
                Phase::InLine
                    if is_served && self.placed() + self.ledger.backlog.permits() == 0 =>
                {
                    let mut others = self.tasks.iter().filter(|other| other.shares_key(record));
                    let is_behind =
                        others.any(|it| it.has_key() || it.task.phase() == Phase::InLine);
                    let is_retrying = |it: &Frame| {
                        it.starter.is_joiner() && it.taken.task.meta().kind == Kind::Retrying
                    };
                    assert!(
                        is_behind
                            || self.is_held_by_group(record.task.meta())
                            || self.frames().any(is_retrying),
                        "a task is stranded in line"
                    );
                }
                Phase::Timed if !self.has_refused_thread => {
                    assert!(record.not_before > self.now(), "a due task is stranded");
                }
                _ => {}
            }
            if record.task.phase() == Phase::Timed && record.task.kind() != Kind::Series {
                assert!(
                    record.not_before <= self.horizon,
                    "a drain waits past its grace period"
                );
            }
            if record.has_place() && !record.is_between_attempts() && !self.was_reconfigured {
                assert!(
                    record.expiry().1.plus(ms(2)) > self.now(),
                    "a late task keeps its place"
                );
            }
        }
        let waits = |call: &Call| matches!(call, Call::AwaitRoom(..));
        assert!(self.calls.iter().all(waits), "a submitter is stranded");
    }

    /// Each task has had one fate, and nothing of it is left.
    pub(super) fn check_fates(&self) {
        for record in &self.tasks {
            let (phase, runs) = (record.task.phase(), record.runs());
            assert!(
                phase.is_settled() && record.is_destroyed(),
                "a task is left {phase:?}"
            );
            let meta = record.task.meta();
            let is_cut_short = meta.kind == Kind::Retrying
                && (meta.has_budget() || !self.ledger.life.waits_for(record.not_before));
            let is_past_end = meta.finish_by <= self.now();
            match phase {
                Phase::Finished if is_cut_short || self.has_refused_thread => assert!(runs > 0),
                Phase::Finished => assert_eq!(runs, record.most_runs),
                Phase::TimedOut if is_cut_short || is_past_end || self.has_refused_thread => {}
                Phase::TimedOut => {
                    assert_eq!(runs, record.most_runs, "a time-out cost more than a run")
                }
                Phase::Expired if meta.kind == Kind::Series => {
                    assert!(is_past_end, "an expiry cost more than a run")
                }
                Phase::Expired | Phase::Discarded => assert_eq!(runs, 0),
                Phase::Cancelled | Phase::Stopped => assert!(runs < record.most_runs),
                _ => {}
            }
        }
        assert_eq!(Arc::strong_count(&self.bare), 1, "a bare closure is left");
        assert!(!self.ledger.has_keys() && !self.ledger.backlog.has_groups());
    }
}
