//! What each thread waits for, while it is in one of the pool's tasks.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::queue::Taken;
use crate::sync::Signal;
use crate::task::{Awaited, Runner, Ticket};

/// When a thread that waits for a task runs that task itself. The most willing comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Help {
    /// It does so if no worker is free, and none can start.
    WhenBusy,
    /// It has a time-out to keep, so it does so only if no other worker can go on.
    LastResort,
    /// It reads a stream, or the pool was built with `run_on_join(false)`.
    Never,
    /// Its stack is nearly used up.
    NoStack,
}

/// A thread's sleep until one of some tasks is over.
pub(crate) struct Join {
    pub(crate) awaited: Awaited,
    pub(crate) help: Help,
    pub(crate) signal: Arc<Signal>,
}

/// What the ledger wakes a joiner with.
pub(crate) enum Handed {
    /// This has been started for the joiner to run.
    Task(Taken),
    /// The tasks that it has named are stuck, so it must name the others.
    CallForNames,
}

/// What one thread waits for. Futures may leave it with several places in line, and with those
/// beside a join. The join then stands for the thread, since it sleeps there.
#[derive(Default)]
pub(super) struct Wait {
    pub(super) join: Option<Join>,
    pub(super) handed: Option<Handed>,
    pub(super) room: BTreeSet<Ticket>,
    /// Orders the waits by when they began.
    pub(super) began: Ticket,
}

#[derive(Default)]
pub(super) struct Threads {
    waits: BTreeMap<Runner, Wait>,
    workers: usize,
    last_ticket: Ticket,
}

impl Threads {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.waits.is_empty()
    }

    /// How many of the threads are workers.
    pub(super) fn count_workers(&self) -> usize {
        self.workers
    }

    pub(super) fn workers(&self) -> impl Iterator<Item = Runner> {
        self.runners().take(self.workers)
    }

    /// The workers come first.
    pub(super) fn runners(&self) -> impl Iterator<Item = Runner> {
        self.waits.keys().copied()
    }

    /// `None` for a thread that does not wait, or that has been woken.
    pub(super) fn asleep(&self, runner: Runner) -> Option<&Wait> {
        let is_woken = |join: &Join| join.signal.is_raised();
        (self.waits.get(&runner)).filter(|wait| !wait.join.as_ref().is_some_and(is_woken))
    }

    pub(super) fn join(&self, runner: Runner) -> Option<&Join> {
        self.asleep(runner)?.join.as_ref()
    }

    /// The one way to change a thread's wait. It forgets a thread that waits for nothing.
    pub(super) fn edit<R>(&mut self, runner: Runner, change: impl FnOnce(&mut Wait) -> R) -> R {
        let is_worker = usize::from(runner.worker().is_some());
        let wait = self.waits.entry(runner).or_insert_with(|| {
            self.workers += is_worker;
            let began = self.last_ticket.advance();
            Wait {
                began,
                ..Wait::default()
            }
        });
        let result = change(wait);
        if wait.join.is_none() && wait.room.is_empty() {
            self.waits.remove(&runner);
            self.workers -= is_worker;
        }
        result
    }
}
