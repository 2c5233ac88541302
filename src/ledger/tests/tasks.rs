//! The simulation's tasks, and its own record of each.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use crate::engine::Shared;
use crate::key::Key;
use crate::sync::{Budget, Tick};
use crate::task::{
    Body, Extras, Kind, Meta, Phase, PoolId, PoolRef, Pooled, Setup, Step, TaskHandle, TaskRef,
    Ticket,
};

/// How long a series waits after a run that has expired.
pub(super) const AFTER_SKIP: Duration = Duration::from_millis(5);

/// Asks to run again this many times. The simulation chooses when.
struct Script(usize, Arc<AtomicUsize>);

impl Body for Script {
    type Output = ();

    fn step(self) -> Step<Self> {
        self.1.fetch_add(1, Relaxed);
        match self.0.checked_sub(1) {
            Some(left) => Step::Again(Self(left, self.1), Tick::NEVER, None),
            None => Step::Done(Ok(())),
        }
    }

    fn conclude(self) {}

    fn skip_run(&mut self, now: Tick) -> Tick {
        now.plus(AFTER_SKIP)
    }
}

pub(super) struct Record {
    pub(super) task: TaskRef,
    _handle: TaskHandle<()>,
    /// The task's body has the other reference.
    runs: Arc<AtomicUsize>,
    pub(super) most_runs: usize,
    /// Its turn among all tasks, from when it was admitted or joined the line.
    pub(super) turn: Option<usize>,
    pub(super) not_before: Tick,
    /// When its first run would be too late, unless it is scheduled.
    pub(super) deadline: Tick,
    pub(super) is_running: bool,
    /// Whether the ledger has started it for a joiner that has yet to wake.
    pub(super) is_handed: bool,
    /// Whether it has been seen in a place in the queue.
    pub(super) was_placed: bool,
    /// Whether it is a retrying task that a joiner has run straight from the line.
    pub(super) is_past_bound: bool,
    pub(super) had_permit: bool,
    /// Whether the oracle has seen that a wait for it has failed.
    pub(super) was_deadlocked: bool,
    /// Where it was before the ledger was last reconciled, if any thread slept then.
    pub(super) last_place: (Phase, Ticket),
}

impl Record {
    pub(super) fn new(meta: Meta) -> Self {
        let kind = meta.kind;
        let again = match kind {
            Kind::Retrying | Kind::Series => 2,
            _ => 0,
        };
        let runs = Arc::<AtomicUsize>::default();
        let pool = PoolRef::new(
            Weak::<Shared>::new(),
            PoolId::new(),
            false,
            Budget::default(),
        );
        let extras = Some(Pooled::new(None, || Extras::new(meta, Default::default())));
        let setup = Setup {
            arena: None,
            extras,
        };
        let (task, handle) = TaskHandle::pair(Script(again, Arc::clone(&runs)), kind, setup, pool);
        Self {
            task,
            _handle: handle,
            runs,
            most_runs: again + 1,
            turn: None,
            not_before: Tick(0),
            deadline: Tick::NEVER,
            is_running: false,
            is_handed: false,
            was_placed: false,
            is_past_bound: false,
            had_permit: false,
            was_deadlocked: false,
            last_place: (Phase::Loose, Ticket::default()),
        }
    }

    /// A task that would be due too late comes due at the end of its budget, and expires.
    pub(super) fn set_due(&mut self, due: Tick) {
        self.not_before = due.min(self.task.meta().finish_by);
    }

    pub(super) fn runs(&self) -> usize {
        self.runs.load(Relaxed)
    }

    pub(super) fn is_destroyed(&self) -> bool {
        Arc::strong_count(&self.runs) == 1
    }

    pub(super) fn is_between_attempts(&self) -> bool {
        self.task.kind() == Kind::Retrying && self.task.phase() == Phase::Timed
    }

    /// Whether it is in the pool's load, and not running.
    pub(super) fn has_place(&self) -> bool {
        matches!(self.task.phase(), Phase::Held | Phase::Queued) || self.is_between_attempts()
    }

    pub(super) fn has_key(&self) -> bool {
        self.is_running
            || self.is_handed
            || self.task.phase() == Phase::Queued
            || self.is_between_attempts()
    }

    /// Its next run must not expire before the first time, and must not start after the second. A
    /// timer's or an attempt's wait counts from when the clock thread finds it due.
    pub(super) fn expiry(&self) -> (Tick, Tick) {
        let meta = self.task.meta();
        if self.runs() == 0 && !meta.kind.is_scheduled() {
            return (self.deadline, self.deadline);
        }
        let own_wait = meta.max_queue_wait.filter(|_| meta.kind.is_scheduled());
        let waits = own_wait.into_iter().chain(meta.timeout);
        let earliest = waits.map(|wait| self.not_before.plus(wait));
        (earliest.fold(meta.finish_by, Tick::min), meta.finish_by)
    }

    /// A timer has no turn, since the simulation does not see when it is admitted.
    pub(super) fn is_earlier_than(&self, other: &Self) -> bool {
        self.turn
            .zip(other.turn)
            .is_some_and(|(own, other)| own < other)
    }

    pub(super) fn shares_key(&self, other: &Self) -> bool {
        let key = &self.task.meta().key;
        key.is_some() && *key == other.task.meta().key && !self.task.is(&other.task)
    }
}

pub(super) fn meta(kind: Kind, key: Option<u8>, group: Option<u8>) -> Meta {
    Meta {
        key: key.map(Key::from),
        group: group.map(Key::from),
        ..Meta::new(kind)
    }
}

pub(super) fn plain() -> Meta {
    Meta::new(Kind::Plain)
}
