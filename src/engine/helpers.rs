//! Threads that run user code for those who must not: the clock thread, and a worker between tasks.
//!
//! A helper starts when an errand finds none free, and leaves after a second without one. So a
//! destructor or a callback that blocks holds up no other errand, until many do at once.

use std::time::Duration;

use super::act::act;
use super::errands::{Call, is_slow};
use super::lock::{lock_raw, unlock_unchanged};
use super::shared::Shared;
use super::threads::spawn_aside;
use crate::ledger::Effect;
use crate::sync::{Parker, Tick};

const KEEP_ALIVE: Duration = Duration::from_secs(1);

pub(super) fn delegate(shared: &Shared, errand: Effect) {
    shared.errands.lock().push(errand);
    if !summon(shared) {
        // With no thread to be had, a late errand is better than a handle that waits forever.
        help(shared, Duration::ZERO);
    }
}

/// Sees that a helper comes for the next errand. False if the system refused one.
fn summon(shared: &Shared) -> bool {
    let call = shared.errands.lock().call_helper();
    match call {
        Call::Nobody => return true,
        Call::Idle(helper) => {
            helper.unpark();
            return true;
        }
        Call::New => {}
    }
    // The caller is one of the pool's threads, so the pool cannot end meanwhile.
    let mut ledger = lock_raw(shared);
    let spawned = spawn_aside(shared, "helper", move |shared| help(shared, KEEP_ALIVE));
    if spawned.is_ok() {
        ledger.add_aside();
    }
    unlock_unchanged(ledger);
    spawned
        .inspect_err(|error| shared.note_failed_start(error))
        .is_ok()
}

fn help(shared: &Shared, keep_alive: Duration) {
    let parker = Parker::new();
    let mut errands = shared.errands.lock();
    errands.arrive();
    let mut leaves_at = None;
    loop {
        if let Some(errand) = errands.take() {
            let is_slow = is_slow(&errand);
            drop(errands);
            if !keep_alive.is_zero() && !summon(shared) {
                shared.errands.lock().call_off();
            }
            let left_over = act(shared, errand);
            errands = shared.errands.lock();
            errands.finish(is_slow, left_over);
            leaves_at = None;
            continue;
        }
        let until: Tick = *leaves_at.get_or_insert_with(|| shared.clock.after(keep_alive));
        if errands.is_dismissed() || shared.clock.has_reached(until) {
            return errands.leave();
        }
        let ticket = errands.rest(parker.unparker().clone());
        drop(errands);
        shared.clock.park_until(&parker, until);
        errands = shared.errands.lock();
        errands.end_rest(ticket);
    }
}
