//! Seeing and changing a live pool.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use super::lock::{Locked, lock};
use super::shared::Shared;
use crate::group_limits::GroupLimits;
use crate::key::Key;
use crate::settings::{Settings, SettingsError};
use crate::state::State;
use crate::stats::{GroupStats, Stats};
use crate::task::Canceller;

pub(crate) fn state(shared: &Shared) -> State {
    lock(shared).state()
}

pub(crate) fn stats(shared: &Shared) -> Stats {
    let mut pool = lock(shared);
    pool.catch_up();
    pool.stats(shared.counters())
}

pub(crate) fn groups(shared: &Shared) -> Vec<GroupStats> {
    let (mut groups, mut last) = (Vec::new(), None);
    loop {
        last = lock(shared).list_groups(last.as_ref(), &mut groups);
        if last.is_none() {
            return groups;
        }
        shared.contention.give_way();
    }
}

pub(crate) fn set_group(shared: &Shared, name: Key, limits: GroupLimits) {
    lock(shared).set_group(name, limits);
}

/// Says how many tasks this call has cancelled or interrupted.
pub(crate) fn cancel_group(shared: &Shared, name: &Key) -> usize {
    let tasks = lock(shared).tasks_of(name);
    // The running ones go last, so that a worker which that frees finds nothing of the group to start.
    let cancellers = tasks.into_iter().rev().map(|task| {
        let pool = shared.pool_ref();
        Canceller { task, pool }
    });
    cancellers.filter(Canceller::cancel).count()
}

pub(crate) fn pause(shared: &Shared) {
    lock(shared).set_paused(true);
}

pub(crate) fn resume(shared: &Shared) {
    lock(shared).set_paused(false);
}

pub(crate) fn settings(shared: &Shared) -> Settings {
    lock(shared).settings().clone()
}

/// How long the oldest queued task has waited, at least.
#[cfg(feature = "timing")]
pub(crate) fn oldest_queued(shared: &Shared) -> Option<Duration> {
    lock(shared).date_oldest_queued()
}

/// Without this, a stream of quick edits could outrun a slow one for ever. The wait has a limit, since
/// the slow edit may be waiting for this one.
fn let_outrun_edits_finish(shared: &Shared) {
    const PAUSE: Duration = Duration::from_millis(1);
    const MOST_PAUSES: usize = 100;
    (0..MOST_PAUSES)
        .take_while(|_| Arc::strong_count(&shared.outrun_edits) > 1)
        .for_each(|_| thread::sleep(PAUSE));
}

/// `edit` runs with no lock held, and again if another change came between.
pub(crate) fn reconfigure(
    shared: &Shared,
    edit: &mut dyn FnMut(&mut Settings),
) -> Result<(), SettingsError> {
    let_outrun_edits_finish(shared);
    let (mut pool, mut outrun) = (lock(shared), None);
    let (before, after) = loop {
        let (before, version) = (pool.settings().clone(), pool.version());
        let mut after = before.clone();
        pool.unlocked(|| edit(&mut after));
        if pool.version() == version {
            break (before, after);
        }
        outrun.get_or_insert_with(|| Arc::clone(&shared.outrun_edits));
    };
    drop(outrun);
    after.validate_change(&before)?;
    if after != before {
        pool.reconfigure(after.clone());
        update_switches(&mut pool);
        drop(pool);
        shared.observe(|observer| observer.reconfigured(&shared.name, &before, &after));
    }
    Ok(())
}

pub(super) fn update_switches(pool: &mut Locked<'_>) {
    let shared = pool.shared();
    shared.switches.update(pool.settings(), &shared.hooks);
    let stamps_all = pool.settings().max_queue_wait.is_some() || shared.switches.is_recording();
    pool.set_stamps_all(stamps_all);
}

/// Turns the observers' `task_ended` on or off.
#[cfg(feature = "inspect")]
pub(crate) fn set_recording(shared: &Shared, is_recording: bool) {
    let mut pool = lock(shared);
    shared.switches.set_recording(is_recording);
    update_switches(&mut pool);
}

/// From now on, [`cancel_running`] reaches tasks that have no handle too.
#[cfg(feature = "inspect")]
pub(crate) fn make_cancellable(shared: &Shared) {
    let mut pool = lock(shared);
    shared.switches.make_cancellable();
    update_switches(&mut pool);
}

/// Cancels the [`RunningTask`](crate::RunningTask) with this id. False if there is none that can be.
#[cfg(feature = "inspect")]
pub(crate) fn cancel_running(shared: &Shared, id: u64) -> bool {
    let task = shared.activities().and_then(|all| all.task_with_id(id));
    task.is_some_and(|task| {
        Canceller {
            task,
            pool: shared.pool_ref(),
        }
        .cancel()
    })
}
