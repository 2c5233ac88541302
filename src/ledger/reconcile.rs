//! The step at every unlock, which does all that the changes before it allow.

use std::mem;

use super::books::Ledger;
use super::effects::{Effect, Effects};
use super::outside::Outside;
use super::starting::Starter;
use super::watchers::Event;
use crate::state::State;

impl<O: Outside> Ledger<O> {
    /// Serves the line, wakes and starts threads, and ends the pool, each if it is due.
    #[inline]
    pub(crate) fn reconcile(&mut self) -> Option<Effects> {
        let is_ending = self.life.state() != State::Running;
        if is_ending {
            self.sweep();
        }
        if self.workers.hired() == 0 && !self.life.is_collecting() {
            self.abandon_work();
        }
        self.update_attention();
        if !self.line.is_empty() || self.blocked.len() > 0 {
            self.see_to_waiters();
        }
        if self
            .sizing
            .as_ref()
            .is_some_and(|sizing| sizing.is_dormant())
            && self.wanting_workers() > 0
            && let Some(sizing) = &mut self.sizing
        {
            sizing.step_soon();
        }
        self.was_shrunk = self.was_shrunk && self.is_overfull();
        if self.owes_thread() && self.workers.order_threads() {
            self.effects.push(Effect::Grow);
        }
        if is_ending {
            self.see_to_end();
        }
        if self.workers.overdue() > 0 && self.can_spare_worker() && self.workers.nudge_overdue() {
            self.nudge_idle();
        }
        self.wake_worker();
        self.alert_clock();
        for event in Event::ALL {
            self.announce(event);
        }
        self.update_attention();
        self.derived.fast_limit = self.fast_limit();
        self.derived.is_calm = self.is_calm();
        (!self.effects.is_empty()).then(|| mem::take(&mut self.effects))
    }

    /// As [`Self::reconcile`], and quicker, if only tasks or timers have come and gone since.
    #[inline]
    pub(crate) fn reconcile_flow(&mut self) -> Option<Effects> {
        if !self.derived.is_calm || self.groups.are_in_use() || self.owes_thread() {
            return self.reconcile();
        }
        self.wake_worker();
        if self.agenda.take_news() {
            self.alert_clock();
        }
        (!self.effects.is_empty()).then(|| mem::take(&mut self.effects))
    }

    /// Whether tasks can come and go with nothing to do but wake a worker or the clock thread.
    fn is_calm(&self) -> bool {
        self.life.state() == State::Running
            && !self.derived.attention
            && self.blocked.len() == 0
            && self.sizing.is_none()
    }

    #[inline(never)]
    fn see_to_waiters(&mut self) {
        self.serve_line();
        if self.blocked.has_early() {
            self.rouse_blocked(|_| false);
            self.staff_join_in_pause();
        }
        if self.line.workers() + self.blocked.len() > 0 {
            self.break_deadlock();
            self.serve_line();
        }
    }

    #[inline(never)]
    fn see_to_end(&mut self) {
        self.end_drain_if_idle();
        self.tidy_if_done();
        if self.life.note_closed(self.is_closed()) {
            self.nudge_idle();
        }
        if self.workers.has_aside() && !self.can_use_clock() && self.life.dismiss_helpers() {
            self.effects.push(Effect::DismissHelpers);
        }
    }

    /// Whether each worker must come here after its task, and not just take the next.
    #[inline]
    pub(super) fn needs_attention(&self) -> bool {
        !self.line.is_empty()
            || self.is_above_max()
            || self.is_above_limit()
            || self.workers.overdue() > 0
            || self.may_start(None, Starter::Worker).is_err()
            || self.groups.are_in_use()
            || self.blocked.has_early()
            || self.is_idleness_awaited()
    }

    /// A task that ends before the flag is set is counted here, and one that ends later brings its
    /// worker to the main lock.
    #[inline]
    fn update_attention(&mut self) {
        let attention = self.needs_attention();
        if self.derived.attention != attention {
            self.derived.attention = attention;
            self.with_queue(|queue| queue.front.set_attention(attention));
            if attention {
                self.take_keys_back();
            }
        }
    }

    /// The one rule by which workers are woken for work. A worker that is searching or waking
    /// applies it again when it releases the lock.
    #[inline]
    fn wake_worker(&mut self) {
        if self.idle.can_wake() && self.is_short_handed() && !self.outside.is_searching() {
            self.refresh();
            if let Some(worker) = self.is_short_handed().then(|| self.idle.wake()).flatten() {
                self.effects.push(Effect::Unpark(worker));
            }
        }
    }

    /// Whether there are more tasks to run than workers that have one or are about to look for one.
    pub(super) fn is_short_handed(&self) -> bool {
        let may_wake = self.sizing.is_none() || self.awake() < self.ceiling();
        self.runnable() - self.occupancy.permits() > self.awake()
            && may_wake
            && self.may_start(None, Starter::Worker).is_ok()
    }
}
