//! The errands that wait for a [helper](super::helpers), and the count of helpers. Storage alone.

use std::collections::{BTreeMap, VecDeque};
use std::mem;

use crate::ledger::Effect;
use crate::sync::Unparker;
use crate::task::{TaskRef, Ticket};

const MOST_HELPERS: usize = 64;
/// The rest are kept for wake-ups and interrupts.
const MOST_ON_SLOW_ERRANDS: usize = 16;

/// Whether nobody waits for it but the pool's end.
pub(super) fn is_slow(errand: &Effect) -> bool {
    match errand {
        Effect::Finish(task) => task.has_notified(),
        Effect::JoinDeparted
        | Effect::ReportSlow(_)
        | Effect::ReportFailedRun(..)
        | Effect::ReportLimit(..) => true,
        _ => false,
    }
}

/// Whom to call for the next errand.
pub(super) enum Call {
    Nobody,
    Idle(Unparker),
    New,
}

#[derive(Default)]
pub(super) struct Errands {
    urgent: VecDeque<Effect>,
    slow: VecDeque<Effect>,
    helpers: usize,
    on_slow_errands: usize,
    /// Whether a helper has been called, and has yet to look.
    is_one_coming: bool,
    idle: BTreeMap<Ticket, Unparker>,
    last_ticket: Ticket,
    is_dismissed: bool,
}

impl Errands {
    pub(super) fn push(&mut self, errand: Effect) {
        if is_slow(&errand) {
            self.slow.push_back(errand);
        } else {
            self.urgent.push_back(errand);
        }
    }

    /// The dropped tasks whose watchers are still to be told.
    pub(super) fn untold(&self) -> Vec<TaskRef> {
        let tasks = self.urgent.iter().filter_map(|errand| match errand {
            Effect::Finish(dropped) => Some(dropped.task().clone()),
            _ => None,
        });
        tasks.collect()
    }

    fn can_take_slow(&self) -> bool {
        !self.slow.is_empty() && self.on_slow_errands < MOST_ON_SLOW_ERRANDS
    }

    pub(super) fn take(&mut self) -> Option<Effect> {
        if !self.urgent.is_empty() || !self.can_take_slow() {
            return self.urgent.pop_front();
        }
        self.on_slow_errands += 1;
        self.slow.pop_front()
    }

    pub(super) fn finish(&mut self, was_slow: bool, left_over: Option<Effect>) {
        self.on_slow_errands -= usize::from(was_slow);
        self.slow.extend(left_over);
    }

    pub(super) fn call_helper(&mut self) -> Call {
        if self.is_one_coming || self.urgent.is_empty() && !self.can_take_slow() {
            return Call::Nobody;
        }
        let call = match self.idle.pop_last() {
            Some((_, helper)) => Call::Idle(helper),
            None if self.helpers < MOST_HELPERS => Call::New,
            None => return Call::Nobody,
        };
        self.is_one_coming = true;
        call
    }

    /// The helper that was called could not be started.
    pub(super) fn call_off(&mut self) {
        self.is_one_coming = false;
    }

    pub(super) fn arrive(&mut self) {
        self.helpers += 1;
        self.is_one_coming = false;
    }

    pub(super) fn leave(&mut self) {
        self.helpers -= 1;
        self.urgent.shrink_to_fit();
        self.slow.shrink_to_fit();
    }

    pub(super) fn rest(&mut self, helper: Unparker) -> Ticket {
        self.idle.insert(self.last_ticket.advance(), helper);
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

    /// Gives the helpers to wake.
    pub(super) fn dismiss(&mut self) -> Vec<Unparker> {
        self.is_dismissed = true;
        mem::take(&mut self.idle).into_values().collect()
    }
}
