//! Carrying out what the ledger has decided, once the lock is released: here, or on a callback thread.

use super::act::act;
use super::callback_threads::delegate;
use super::lock::{lock_raw, unlock};
use super::shared::{Duty, Shared};
use crate::ledger::{Effect, Effects};
use crate::task::{Header, Kind, unnest};

pub(super) fn carry_out(shared: &Shared, effects: Effects, duty: Duty) {
    let mut next = Some(effects);
    while let Some(effects) = next {
        let is_unfinished = effects.is_unfinished();
        effects.for_each(|effect| {
            if !may_do(duty, &effect) {
                delegate(shared, effect);
            } else if may_chain(&effect) {
                unnest(
                    effect,
                    |effect| act_fully(shared, effect),
                    |effect| {
                        let shared = shared.arc();
                        Box::new(move || act_fully(&shared, effect))
                    },
                );
            } else {
                act_fully(shared, effect);
            }
        });
        next = None;
        if is_unfinished {
            shared.contention.give_way();
            next = unlock(lock_raw(shared));
        }
    }
}

fn may_do(duty: Duty, effect: &Effect) -> bool {
    match effect {
        Effect::Unpark(_) | Effect::StartClock | Effect::DismissCallbackThreads => true,
        Effect::JoinDeparted => false,
        Effect::Wake(_) => duty != Duty::Clock,
        _ => duty == Duty::None,
    }
}

/// Whether it drops a task, whose destructors may call into the pool and so have another dropped.
/// A scoped task is never put off, since its scope may be waiting further down this stack.
fn may_chain(effect: &Effect) -> bool {
    let task: Option<&Header> = match effect {
        Effect::Finish(task) => Some(task.task()),
        Effect::Discard(task, _) => task.header(),
        Effect::Stop(task) | Effect::Refuse(task, _) => task.header(),
        _ => return false,
    };
    task.is_none_or(|task| task.kind() != Kind::Scoped)
}

fn act_fully(shared: &Shared, effect: Effect) {
    if let Some(left_over) = act(shared, effect) {
        act(shared, left_over);
    }
}
