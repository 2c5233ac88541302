//! The simulation's tasks, and its own record of each.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use super::world::ms;
use crate::engine::Shared;
use crate::key::Key;
use crate::sync::{Budget, Tick};
use crate::task::{
    Body, Extras, Kind, Meta, Phase, PoolId, PoolRef, Pooled, Setup, Step, TaskHandle, TaskRef,
};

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
        now.plus(ms(5))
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
    /// When its first run would be too late.
    pub(super) deadline: Tick,
    pub(super) is_running: bool,
    /// Whether the ledger has started it for a joiner that has yet to wake.
    pub(super) is_handed: bool,
    /// Whether it has been seen in a place in the queue.
    pub(super) was_placed: bool,
    /// Whether it is a retrying task that a joiner has run straight from the line.
    pub(super) is_past_bound: bool,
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
        }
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
