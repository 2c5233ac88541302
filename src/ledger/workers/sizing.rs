//! When to consult an adaptive pool's controller.

use std::mem;

use crate::controller::{Controller, Next, Observation, Reason};
use crate::sync::Tick;

pub(super) struct Sizing {
    controller: Controller,
    /// This is never while the controller has nothing to do until tasks wait.
    due: Tick,
    /// The tasks that were refused or expired, and that another thread could have started.
    refused: u64,
    refused_at_last_step: u64,
    was_refusing: bool,
}

impl Sizing {
    pub(super) fn new(limit: usize) -> Box<Self> {
        Box::new(Self {
            controller: Controller::new(limit),
            due: Tick::NEVER,
            refused: 0,
            refused_at_last_step: 0,
            was_refusing: false,
        })
    }

    pub(super) fn limit(&self) -> usize {
        self.controller.limit()
    }

    pub(super) fn due(&self) -> Tick {
        self.due
    }

    pub(super) fn is_dormant(&self) -> bool {
        self.due == Tick::NEVER
    }

    pub(super) fn step_soon(&mut self) {
        self.due = Tick(0);
    }

    /// The first refusal must end a probe at once. Later ones can wait for the next step.
    pub(super) fn note_refusal(&mut self) {
        self.refused += 1;
        if !mem::replace(&mut self.was_refusing, true) || self.is_dormant() {
            self.step_soon();
        }
    }

    /// Says why the limit moved, if it did. The count of refusals is this type's own.
    pub(super) fn step(&mut self, seen: Observation) -> Option<Reason> {
        let refused = self.refused;
        self.was_refusing = mem::replace(&mut self.refused_at_last_step, refused) != refused;
        let step = self.controller.step(Observation { refused, ..seen });
        self.due = match step.next {
            Next::At(time) => Tick(0).plus(time),
            Next::WhenTasksWait => Tick::NEVER,
        };
        step.reason
    }

    pub(super) fn raise_to(&mut self, limit: usize) {
        self.controller.raised_to(limit);
    }
}
