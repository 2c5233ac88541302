//! The pool's state, its pause and its drain, and what a shutdown has still to do.

use std::mem;

use super::request::Sender;
use crate::settings::KeepTimers;
use crate::state::State;
use crate::sync::Tick;
use crate::task::{Kind, Ticket};

/// What is special about a state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mode {
    Usual,
    /// This is only for a pool that is running.
    Paused,
    /// The pool is shut down, but admits its own tasks until it is idle.
    Draining,
}

#[derive(Debug)]
pub(super) struct LifeCycle {
    state: State,
    mode: Mode,
    keep_timers: KeepTimers,
    /// The end of a drain's grace period. Nothing waits for a timer or an attempt that is due later.
    horizon: Tick,
    /// Where the waiters begin whom the state may no longer admit.
    unswept: Option<Ticket>,
    /// The calls of `shutdown_now` that are still collecting tasks.
    collectors: usize,
    /// The retrying tasks that had attempts left, and were ended by a drain or a stop.
    retries_given_up: usize,
    /// Whether the idle workers have been told that no more work will come.
    was_closed: bool,
    has_dismissed_callback_threads: bool,
    has_given_up: bool,
}

impl LifeCycle {
    pub(super) fn new(keep_timers: KeepTimers) -> Self {
        Self {
            state: State::Running,
            mode: Mode::Usual,
            keep_timers,
            horizon: Tick::NEVER,
            unswept: None,
            collectors: 0,
            retries_given_up: 0,
            was_closed: false,
            has_dismissed_callback_threads: false,
            has_given_up: false,
        }
    }

    #[inline]
    pub(super) fn state(&self) -> State {
        self.state
    }

    #[inline]
    pub(super) fn is_paused(&self) -> bool {
        self.mode == Mode::Paused
    }

    #[inline]
    pub(super) fn is_draining(&self) -> bool {
        self.mode == Mode::Draining
    }

    pub(super) fn has_given_up(&self) -> bool {
        self.has_given_up
    }

    pub(super) fn is_collecting(&self) -> bool {
        self.collectors > 0
    }

    pub(super) fn retries_given_up(&self) -> usize {
        self.retries_given_up
    }

    /// Whether the line may hold somebody whom the state no longer admits.
    #[inline]
    pub(super) fn is_clearing_line(&self) -> bool {
        self.unswept.is_some() || self.state >= State::Stop
    }

    pub(super) fn unswept(&self) -> Option<Ticket> {
        self.unswept
    }

    /// Whether the state lets in a task of this kind. A one-shot timer that is due always runs.
    pub(super) fn admits(&self, kind: Kind, sender: Sender) -> bool {
        match (self.state, kind) {
            (State::Running, _) | (State::Shutdown, Kind::Timer) => true,
            (_, Kind::Series) => self.keeps(kind),
            // Nobody would hear of this refusal. A task set has its owner to tell.
            (State::Shutdown, Kind::Plain) if sender == Sender::Gone => true,
            _ => self.is_draining() && sender != Sender::Outsider,
        }
    }

    /// Whether a timer or a series may go on waiting until it is due.
    pub(super) fn keeps(&self, kind: Kind) -> bool {
        match self.state {
            State::Running => true,
            State::Shutdown => kind.is_kept_by(self.keep_timers),
            _ => false,
        }
    }

    /// Whether the pool will still be there for a timer or an attempt that is due then.
    pub(super) fn waits_for(&self, due: Tick) -> bool {
        self.state <= State::Shutdown && due <= self.horizon
    }

    /// Does nothing after a shutdown.
    pub(super) fn set_paused(&mut self, paused: bool) {
        if self.state == State::Running {
            self.mode = if paused { Mode::Paused } else { Mode::Usual };
        }
    }

    /// False if the pool is in that state or beyond it already.
    pub(super) fn advance(&mut self, state: State) -> bool {
        let advances = self.state < state;
        if advances {
            (self.state, self.mode) = (state, Mode::Usual);
            self.sweep_again();
        }
        advances
    }

    /// Begins a drain that keeps these timers until the `horizon`. False if the pool was shut down
    /// already, in which case only its timers and retries are affected.
    pub(super) fn drain(&mut self, keep: KeepTimers, horizon: Tick) -> bool {
        self.horizon = self.horizon.min(horizon);
        // A drain that is under way has promised to run its timers.
        if !self.is_draining() {
            self.set_keep_timers(keep);
        }
        let begins = self.advance(State::Shutdown);
        if begins {
            self.mode = Mode::Draining;
        }
        begins
    }

    pub(super) fn end_drain(&mut self) {
        self.mode = Mode::Usual;
        self.sweep_again();
    }

    /// A drain can be made to keep fewer timers, but not more.
    pub(super) fn set_keep_timers(&mut self, keep: KeepTimers) {
        if !self.is_draining() || keep == KeepTimers::None {
            self.keep_timers = keep;
            self.sweep_again();
        }
    }

    fn sweep_again(&mut self) {
        let is_ending = matches!(self.state, State::Shutdown | State::Stop);
        self.unswept = is_ending.then(Ticket::default);
    }

    /// The sweep of the line has come to this waiter, or to the end.
    pub(super) fn sweep_to(&mut self, next: Option<Ticket>) {
        self.unswept = next;
    }

    pub(super) fn give_up_retry(&mut self) {
        self.retries_given_up += 1;
    }

    /// From now on the pool's drop does not wait.
    pub(super) fn give_up(&mut self) {
        self.has_given_up = true;
    }

    pub(super) fn begin_collecting(&mut self) {
        self.collectors += 1;
    }

    pub(super) fn end_collecting(&mut self) {
        self.collectors -= 1;
    }

    /// True if the pool has just closed. A retry can open it again.
    pub(super) fn note_closed(&mut self, is_closed: bool) -> bool {
        !mem::replace(&mut self.was_closed, is_closed) && is_closed
    }

    /// True the first time.
    pub(super) fn dismiss_callback_threads(&mut self) -> bool {
        !mem::replace(&mut self.has_dismissed_callback_threads, true)
    }
}
