//! A repeating task. It is one cell that goes round from the timers to a worker and back, so its
//! runs cannot overlap or pile up.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;

use super::repeat::{OnPanic, Rules};
use crate::sync::{Clock, Tick};
use crate::task::{Body, Panic, Step, has_overrun};

/// How long a series that chooses its delays waits at least, after a run that has failed.
const AFTER_FAILURE: Duration = Duration::from_secs(1);

/// Says when a series runs next.
pub(super) trait Pace: Send + 'static {
    /// What a run returns to go on.
    type Word;

    /// `word` is `None` after a run that panicked, timed out or expired.
    fn next_due(&mut self, word: Option<Self::Word>, started: Tick, ended: Tick) -> Tick;

    fn on_panic(&self) -> OnPanic;
}

/// Fixed rules, and when the last run was due.
pub(super) struct Ruled(pub(super) Rules, pub(super) Tick);

impl Pace for Ruled {
    type Word = ();

    fn next_due(&mut self, _: Option<()>, started: Tick, ended: Tick) -> Tick {
        self.1 = self.0.next_due(self.1, started, ended);
        self.1
    }

    fn on_panic(&self) -> OnPanic {
        self.0.on_panic
    }
}

/// Each run names the next delay. This has the last one.
pub(super) struct Chosen(pub(super) Duration);

impl Pace for Chosen {
    type Word = Duration;

    fn next_due(&mut self, delay: Option<Duration>, _: Tick, ended: Tick) -> Tick {
        self.0 = delay.unwrap_or(self.0);
        ended.plus(delay.unwrap_or(self.0.max(AFTER_FAILURE)))
    }

    fn on_panic(&self) -> OnPanic {
        OnPanic::Continue
    }
}

pub(super) struct Series<F, P> {
    pub(super) task: Box<F>,
    pub(super) pace: P,
    pub(super) clock: Clock,
}

impl<F, P: Pace, T> Body for Series<F, P>
where
    F: FnMut() -> ControlFlow<T, P::Word> + Send + 'static,
    T: Send + 'static,
{
    type Output = T;

    fn step(mut self) -> Step<Self> {
        let started = self.clock.now();
        let next = match Panic::catch(&mut self.task) {
            Ok(Continue(word)) => Continue((Some(word).filter(|_| !has_overrun()), None)),
            Ok(Break(value)) => Break(Ok(value)),
            Err(panic) if self.pace.on_panic() == OnPanic::End => Break(Err(panic)),
            Err(panic) => Continue((None, Some(panic))),
        };
        match next {
            Continue((word, panic)) => {
                let due = self.pace.next_due(word, started, self.clock.now());
                Step::Again(self, due, panic)
            }
            Break(result) => {
                // The captures go first: if their destructors panic, `result` is not leaked.
                drop(self);
                Step::Done(result)
            }
        }
    }

    fn skip_run(&mut self, now: Tick) -> Tick {
        self.pace.next_due(None, now, now)
    }
}
