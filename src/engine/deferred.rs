//! The effects that wait for a [callback thread](super::callback_threads), and the count of those threads.

use std::collections::{BTreeMap, VecDeque};
use std::mem;

use crate::ledger::Effect;
use crate::sync::Unparker;
use crate::task::{TaskRef, Ticket};

const MOST_THREADS: usize = 64;
/// The rest are kept for wake-ups and interrupts.
const MOST_ON_SLOW_EFFECTS: usize = 16;

/// Whether nobody waits for it but the pool's end.
pub(super) fn is_slow(effect: &Effect) -> bool {
    match effect {
        Effect::Finish(task) => task.has_notified(),
        Effect::JoinDeparted
        | Effect::ReportSlow(_)
        | Effect::ReportFailedRun(..)
        | Effect::ReportLimit(..) => true,
        _ => false,
    }
}

/// Whom to call for the next effect.
pub(super) enum Call {
    Nobody,
    Idle(Unparker),
    New,
}

#[derive(Default)]
pub(super) struct Deferred {
    urgent: VecDeque<Effect>,
    slow: VecDeque<Effect>,
    threads: usize,
    on_slow_effects: usize,
    /// Whether a callback thread has been called, and has yet to look.
    is_one_coming: bool,
    idle: BTreeMap<Ticket, Unparker>,
    last_ticket: Ticket,
    is_dismissed: bool,
}

impl Deferred {
    pub(super) fn push(&mut self, effect: Effect) {
        if is_slow(&effect) {
            self.slow.push_back(effect);
        } else {
            self.urgent.push_back(effect);
        }
    }

    /// The dropped tasks whose watchers are still to be told.
    pub(super) fn untold(&self) -> Vec<TaskRef> {
        let tasks = self.urgent.iter().filter_map(|effect| match effect {
            Effect::Finish(dropped) => Some(dropped.task().clone()),
            _ => None,
        });
        tasks.collect()
    }

    fn can_take_slow(&self) -> bool {
        !self.slow.is_empty() && self.on_slow_effects < MOST_ON_SLOW_EFFECTS
    }

    pub(super) fn take(&mut self) -> Option<Effect> {
        if !self.urgent.is_empty() || !self.can_take_slow() {
            return self.urgent.pop_front();
        }
        self.on_slow_effects += 1;
        self.slow.pop_front()
    }

    pub(super) fn finish(&mut self, was_slow: bool, left_over: Option<Effect>) {
        self.on_slow_effects -= usize::from(was_slow);
        self.slow.extend(left_over);
    }

    pub(super) fn call_thread(&mut self) -> Call {
        if self.is_one_coming || self.urgent.is_empty() && !self.can_take_slow() {
            return Call::Nobody;
        }
        let call = match self.idle.pop_last() {
            Some((_, thread)) => Call::Idle(thread),
            None if self.threads < MOST_THREADS => Call::New,
            None => return Call::Nobody,
        };
        self.is_one_coming = true;
        call
    }

    /// The thread that was called could not be started.
    pub(super) fn call_off(&mut self) {
        self.is_one_coming = false;
    }

    pub(super) fn arrive(&mut self) {
        self.threads += 1;
        self.is_one_coming = false;
    }

    pub(super) fn leave(&mut self) {
        self.threads -= 1;
        self.urgent.shrink_to_fit();
        self.slow.shrink_to_fit();
    }

    pub(super) fn rest(&mut self, thread: Unparker) -> Ticket {
        self.idle.insert(self.last_ticket.advance(), thread);
        self.last_ticket
    }

    pub(super) fn end_rest(&mut self, ticket: Ticket) {
        if self.idle.remove(&ticket).is_none() {
            self.is_one_coming = false;
        }
    }

    pub(super) fn is_dismissed(&self) -> bool {
        self.is_dismissed
    }

    /// Gives the callback threads to wake.
    pub(super) fn dismiss(&mut self) -> Vec<Unparker> {
        self.is_dismissed = true;
        mem::take(&mut self.idle).into_values().collect()
    }
}
