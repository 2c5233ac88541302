//! Threads that run user code for those who must not: the clock thread, and a worker between tasks.
//!
//! A callback thread starts when an effect finds none free, and leaves after a second without one. So a
//! destructor or a callback that blocks holds up no other effect, until many do at once.

use std::time::Duration;

use super::act::act;
use super::deferred::{Call, is_slow};
use super::lock::{lock_raw, unlock_unchanged};
use super::shared::Shared;
use super::threads::spawn_auxiliary;
use crate::ledger::Effect;
use crate::sync::{Parker, Tick};

const KEEP_ALIVE: Duration = Duration::from_secs(1);

pub(super) fn delegate(shared: &Shared, effect: Effect) {
    shared.deferred.lock().push(effect);
    if !call_thread(shared) {
        // With no thread to be had, a late effect is better than a handle that waits forever.
        serve(shared, Duration::ZERO);
    }
}

/// Sees that a callback thread comes for the next effect. False if the system refused one.
fn call_thread(shared: &Shared) -> bool {
    let call = shared.deferred.lock().call_thread();
    match call {
        Call::Nobody => return true,
        Call::Idle(thread) => {
            thread.unpark();
            return true;
        }
        Call::New => {}
    }
    // The caller is one of the pool's threads, so the pool cannot end meanwhile.
    let mut ledger = lock_raw(shared);
    let spawned = spawn_auxiliary(shared, "callback", move |shared| serve(shared, KEEP_ALIVE));
    if spawned.is_ok() {
        ledger.add_auxiliary();
    }
    unlock_unchanged(ledger);
    spawned
        .inspect_err(|error| shared.note_failed_start(error))
        .is_ok()
}

fn serve(shared: &Shared, keep_alive: Duration) {
    let parker = Parker::new();
    let mut deferred = shared.deferred.lock();
    deferred.arrive();
    let mut leaves_at = None;
    loop {
        if let Some(effect) = deferred.take() {
            let is_slow = is_slow(&effect);
            drop(deferred);
            if !keep_alive.is_zero() && !call_thread(shared) {
                shared.deferred.lock().call_off();
            }
            let left_over = act(shared, effect);
            deferred = shared.deferred.lock();
            deferred.finish(is_slow, left_over);
            leaves_at = None;
            continue;
        }
        let until: Tick = *leaves_at.get_or_insert_with(|| shared.clock.after(keep_alive));
        if deferred.is_dismissed() || shared.clock.has_reached(until) {
            return deferred.leave();
        }
        let ticket = deferred.rest(parker.unparker().clone());
        drop(deferred);
        shared.clock.park_until(&parker, until);
        deferred = shared.deferred.lock();
        deferred.end_rest(ticket);
    }
}
