//! What each worker is doing, so that a stuck task can be named.
//!
//! A worker reads the clock only for a task that is labelled, sampled or watched. For the others it
//! counts turns, and their age runs from the first look that saw them.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::panic::Location;
use std::sync::Arc;
// The turn and the ids publish no other data, so they need no ordering.
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crossbeam_utils::CachePadded;
use crossbeam_utils::atomic::AtomicCell;

use crate::key::Key;
use crate::sync::{Clock, Mutex, Tick, local, os};
use crate::task::{Call, Header, Kind, Meta, StopSignal, TaskRef, WorkerId};

/// A task that a worker was running when the pool was looked at.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunningTask {
    /// Names this run of the task among all that the pool has shown.
    pub id: u64,
    /// The name that the pool gave the worker's thread.
    pub thread: String,
    /// The system's number for that thread, as `top -H` and debuggers show it.
    pub os_thread_id: Option<u64>,
    /// The task's [label](crate::TaskBuilder::label).
    pub label: Option<String>,
    /// Where in the program it was submitted.
    pub location: Option<&'static Location<'static>>,
    /// Its [key](crate::TaskBuilder::key).
    pub key: Option<Key>,
    /// Its [group](crate::TaskBuilder::group).
    pub group: Option<Key>,
    /// How long it has run: exact if it is labelled or sampled, or the pool reports slow tasks, and
    /// otherwise a lower bound, from the first snapshot that saw it.
    pub age: Duration,
    /// Whether it was cancelled or has timed out, or its pool has stopped, and yet it runs on.
    pub interrupted: bool,
}

/// What a worker writes for every task.
#[derive(Default)]
struct Turn {
    /// Odd while the worker is in a task.
    count: AtomicU64,
    /// That of a bare closure.
    location: AtomicCell<Option<&'static Location<'static>>>,
}

struct Activity {
    thread: String,
    os_thread_id: Option<u64>,
    turn: CachePadded<Turn>,
    known: Mutex<Known>,
}

/// What is known of one turn.
#[derive(Default)]
struct Known {
    turn: u64,
    id: Option<u64>,
    since: Option<Tick>,
    task: Option<TaskRef>,
}

type Registry = Mutex<BTreeMap<WorkerId, Arc<Activity>>>;

pub(crate) struct Activities {
    workers: Arc<Registry>,
    last_id: AtomicU64,
    stop: Arc<StopSignal>,
}

local! {
    static OWN: RefCell<Option<Arc<Activity>>> = RefCell::new(None);
}

impl Activities {
    pub(super) fn new(stop: Arc<StopSignal>) -> Self {
        Self {
            workers: Arc::default(),
            last_id: AtomicU64::new(0),
            stop,
        }
    }

    /// For the calling worker.
    pub(super) fn monitor(&self, id: WorkerId, thread: String) -> Monitor {
        let activity = Arc::new(Activity {
            thread,
            os_thread_id: os::thread_id(),
            turn: CachePadded::default(),
            known: Mutex::default(),
        });
        OWN.with(|own| own.replace(Some(Arc::clone(&activity))));
        self.workers.lock().insert(id, Arc::clone(&activity));
        let workers = Arc::clone(&self.workers);
        Monitor {
            activity,
            workers,
            id,
        }
    }

    /// The oldest first.
    pub(crate) fn running(&self, clock: &Clock) -> Vec<RunningTask> {
        let look = |activity: &Arc<Activity>| self.look(activity, clock, |_| true);
        let mut running: Vec<_> = self.workers.lock().values().filter_map(look).collect();
        running.sort_by_key(|task| std::cmp::Reverse(task.age));
        running
    }

    pub(super) fn find(&self, task: &Header, clock: &Clock) -> Option<RunningTask> {
        let activity = Arc::clone(self.workers.lock().get(&task.runner()?.worker()?)?);
        self.look(&activity, clock, |known| {
            known.task.as_ref().is_some_and(|own| own.is(task))
        })
    }

    /// The cell of the running task that was shown with this id.
    #[cfg(feature = "inspect")]
    pub(super) fn task_with_id(&self, id: u64) -> Option<TaskRef> {
        self.workers.lock().values().find_map(|activity| {
            let known = activity.known.lock();
            known.task.clone().filter(|_| known.id == Some(id))
        })
    }

    fn look(
        &self,
        activity: &Activity,
        clock: &Clock,
        is_it: impl Fn(&Known) -> bool,
    ) -> Option<RunningTask> {
        let mut known = activity.known.lock();
        let turn = activity.turn.count.load(Relaxed);
        if turn.is_multiple_of(2) || !is_it(&known) {
            return None;
        }
        // Read after the turn, so that no task is dated before its start.
        let now = clock.now();
        if known.turn != turn {
            *known = Known {
                turn,
                ..Known::default()
            };
        }
        let Known {
            id, since, task, ..
        } = &mut *known;
        let meta = task
            .as_ref()
            .map_or(Meta::of(Kind::Plain), |task| task.meta());
        Some(RunningTask {
            id: *id.get_or_insert_with(|| self.last_id.fetch_add(1, Relaxed) + 1),
            thread: activity.thread.clone(),
            os_thread_id: activity.os_thread_id,
            label: meta.label.clone().map(Into::into),
            location: meta.location.or(activity.turn.location.load()),
            key: meta.key.clone(),
            group: meta.group.clone(),
            age: now.since(*since.get_or_insert(now)),
            interrupted: self.stop.is_raised()
                || task
                    .as_ref()
                    .is_some_and(|task| task.state().is_interrupted()),
        })
    }
}

/// A worker's side of its [`Activity`].
pub(super) struct Monitor {
    activity: Arc<Activity>,
    workers: Arc<Registry>,
    id: WorkerId,
}

impl Monitor {
    /// At the start and at the end of each task.
    #[inline]
    pub(super) fn next_turn(&self) {
        let Turn { count, location } = &*self.activity.turn;
        location.store(None);
        count.store(count.load(Relaxed) + 1, Relaxed);
    }

    /// Says more of this turn's task, or, with nothing, lets go of it.
    pub(super) fn describe(&self, task: Option<TaskRef>, since: Option<Tick>) {
        let turn = self.activity.turn.count.load(Relaxed);
        let mut known = self.activity.known.lock();
        let id = known.id.filter(|_| known.turn == turn);
        *known = Known {
            turn,
            id,
            since,
            task,
        };
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        self.workers.lock().remove(&self.id);
    }
}

/// A bare closure that tells its worker where it was submitted.
pub(crate) struct Located<F>(pub(crate) F, pub(crate) &'static Location<'static>);

impl<F: Call> Call for Located<F> {
    #[inline]
    fn call(self) {
        _ = OWN.try_with(|own| {
            let own = own.borrow();
            // One that runs within another task leaves that task's place as it is.
            let slot = own
                .as_ref()
                .map(|own| &own.turn.location)
                .filter(|slot| slot.load().is_none());
            if let Some(slot) = slot {
                slot.store(Some(self.1));
            }
        });
        self.0.call();
    }
}
