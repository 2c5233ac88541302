//! What is known of a task before it runs.

use std::borrow::Cow;
use std::panic::Location;
use std::time::Duration;

use crate::key::Key;
use crate::settings::KeepTimers;
use crate::sync::Tick;

/// Where a task came from, which decides what the pool may do with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Plain,
    Retrying,
    Batch,
    Scoped,
    Timer,
    Series,
}

impl Kind {
    pub(crate) fn is_scheduled(self) -> bool {
        matches!(self, Self::Timer | Self::Series)
    }

    /// A scoped task must not outlive its scope, and a series cannot run without its pool.
    pub(crate) fn can_be_handed_back(self) -> bool {
        !matches!(self, Self::Scoped | Self::Series)
    }

    /// Whether a task of this kind that is not yet due outlives a shutdown.
    pub(crate) fn is_kept_by(self, keep: KeepTimers) -> bool {
        match keep {
            KeepTimers::None => false,
            KeepTimers::OneShot => self == Self::Timer,
            KeepTimers::Repeating => self == Self::Series,
            KeepTimers::All => matches!(self, Self::Timer | Self::Series),
        }
    }
}

/// A task's kind, and the options that it was given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Meta {
    pub(crate) kind: Kind,
    pub(crate) priority: i32,
    pub(crate) deadline: Tick,
    /// Counts from the task's arrival, or from when a timer is due.
    pub(crate) max_queue_wait: Option<Duration>,
    pub(crate) max_run_time: Option<Duration>,
    /// The end of the time budget, which covers both waiting and running.
    pub(crate) finish_by: Tick,
    /// A time budget that counts as `max_queue_wait` does.
    pub(crate) timeout: Option<Duration>,
    pub(crate) label: Option<Cow<'static, str>>,
    pub(crate) key: Option<Key>,
    pub(crate) group: Option<Key>,
    /// Kept only by a pool that tracks its running tasks.
    pub(crate) location: Option<&'static Location<'static>>,
}

impl Meta {
    /// That of a task with no options, which therefore needs no copy of its own.
    #[inline]
    pub(crate) fn of(kind: Kind) -> &'static Self {
        const ALL: &[Meta; 6] = &[
            Meta::new(Kind::Plain),
            Meta::new(Kind::Retrying),
            Meta::new(Kind::Batch),
            Meta::new(Kind::Scoped),
            Meta::new(Kind::Timer),
            Meta::new(Kind::Series),
        ];
        &ALL[kind as usize]
    }

    #[inline]
    pub(crate) const fn new(kind: Kind) -> Self {
        Self {
            kind,
            priority: 0,
            deadline: Tick::NEVER,
            max_queue_wait: None,
            max_run_time: None,
            finish_by: Tick::NEVER,
            timeout: None,
            label: None,
            key: None,
            group: None,
            location: None,
        }
    }

    #[inline]
    pub(crate) fn has_deadline(&self) -> bool {
        self.deadline != Tick::NEVER || self.max_queue_wait.is_some() || self.has_budget()
    }

    #[inline]
    pub(crate) fn has_budget(&self) -> bool {
        self.finish_by != Tick::NEVER || self.timeout.is_some()
    }

    /// Whether other tasks can keep it from starting while a worker is free.
    #[inline]
    pub(crate) fn can_be_held(&self) -> bool {
        self.key.is_some() || self.group.is_some()
    }

    /// Whether there is no option that a bare closure could not carry.
    #[inline]
    pub(crate) fn is_priority_alone(&self) -> bool {
        !self.has_deadline()
            && !self.can_be_held()
            && self.label.is_none()
            && self.max_run_time.is_none()
    }
}
