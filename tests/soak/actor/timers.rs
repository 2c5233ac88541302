//! Timers and series.

use std::ops::ControlFlow::{Break, Continue};
use std::time::{Duration, Instant};

use corepool::{OnPanic, Repeat, RunError};

use super::{Actor, moment, pick, vary};
use crate::books::Told;

/// A series whose every run expires would otherwise never end.
const LONGEST_SERIES: Duration = Duration::from_millis(20);

impl Actor {
    pub(super) fn timer(&mut self) {
        let (task, record) = self.task();
        let delay = self.timeout();
        let sent = vary(self.pool.task(), &mut self.rng).schedule(delay, task);
        if let Ok(timer) = &sent
            && (delay == Duration::MAX || self.rng.bool())
        {
            self.dally();
            timer.cancel();
        }
        self.keep(sent, record);
    }

    pub(super) fn series(&mut self) {
        let (token, record) = self.books.token();
        let (mut rng, period) = (self.rng.fork(), moment(&mut self.rng));
        let repeat = match rng.bool() {
            true => Repeat::fixed_rate(period),
            false => Repeat::fixed_delay(period),
        };
        let repeat = repeat
            .unwrap()
            .on_panic(pick(&mut rng, &[OnPanic::End, OnPanic::Continue]));
        let options =
            vary(self.pool.task(), &mut self.rng).deadline(Instant::now() + LONGEST_SERIES);
        let sent = options.schedule_repeating(repeat, move || {
            token.note_run();
            match rng.u8(..8) {
                0 => token.books.panic(),
                1..4 => Break(token.record.id()),
                _ => Continue(()),
            }
        });
        let Ok(series) = sent else {
            return record.tell(Told::Rejected);
        };
        if self.rng.bool() {
            self.dally();
            series.cancel();
        }
        // A series that is cut short may have run any number of times, so there is little to tell.
        if self.rng.u8(..8) == 0
            && let Ok(id) = series.join()
        {
            record.settle(Ok::<_, RunError>(id));
        }
    }
}
