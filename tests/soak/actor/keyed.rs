//! Keys, retries and time-outs.

use std::sync::Arc;

use corepool::TaskError;

use super::{Actor, moment, vary};
use crate::books::{Count, Told};

impl Actor {
    pub(super) fn keyed(&mut self) {
        let (task, record) = self.task();
        let (key, turn) = self.lanes[self.rng.usize(..2)].next_turn();
        let options = vary(self.pool.task(), &mut self.rng).key(key);
        let task = move || turn.take(task);
        let sent = if self.rng.u8(..4) == 0 {
            record.may_wait_in_line();
            Ok(options.spawn(task))
        } else {
            options.submit(task)
        };
        if let Ok(handle) = &sent
            && self.rng.u8(..8) == 0
        {
            handle.cancel();
        }
        self.keep(sent, record);
    }

    pub(super) fn retry(&mut self) {
        let (token, record) = self.books.token();
        let (key, turn) = self.lanes[self.rng.usize(..2)].next_turn();
        let (mut rng, retries) = (self.rng.fork(), self.rng.u64(..4));
        let delays: Vec<_> = (0..retries).map(|_| moment(&mut rng) / 4).collect();
        let attempts = Arc::<Count>::default();
        let made = Arc::clone(&attempts);
        let mut attempt = move || {
            // The stats count it as one task.
            if made.get() == 0 {
                token.note_only_run();
            }
            made.bump();
            match rng.u8(..16) {
                0 => token.books.panic(),
                1..5 => Ok(made.get()),
                _ => Err(made.get()),
            }
        };
        let options = vary(self.pool.task(), &mut self.rng);
        let sent = options
            .key(key)
            .submit_retrying(delays, move || turn.take(&mut attempt));
        let Ok(handle) = sent else {
            return record.tell(Told::Rejected);
        };
        // A later task of its key must not pass it between two attempts.
        self.keyed();
        if self.rng.u8(..4) == 0 {
            self.dally();
            handle.cancel();
        }
        match handle.join() {
            Ok(Ok(last) | Err(last)) => {
                assert_eq!(last, attempts.get(), "not the last attempt's result");
                assert!(last <= retries + 1, "{last} attempts for {retries} delays");
                record.tell(Told::Ran);
            }
            Err(TaskError::Cancelled) if attempts.get() > 0 => record.tell(Told::CutShort),
            Err(error @ (TaskError::Discarded | TaskError::Expired | TaskError::Stopped)) => {
                let is_untried = attempts.get() == 0 || record.has_run_as_job();
                assert!(is_untried, "a retry lost its place: {error:?}");
                record.settle(Err(error));
            }
            // Only the join may have ended, and the task may go on to any of these fates.
            Err(TaskError::Interrupted | TaskError::WouldDeadlock) => {
                record.tell(Told::LeftRetrying)
            }
            Err(error) => record.settle(Err(error)),
        }
    }

    /// Through a permit or a spawn, so that no handler runs the endless task outside the pool.
    pub(super) fn time_out(&mut self) {
        let ((task, record), limit) = (self.endless_task(), moment(&mut self.rng));
        let sent = if self.rng.bool() {
            let Some(permit) = self.permit() else { return };
            permit.task().max_run_time(limit).submit(task)
        } else {
            record.may_wait_in_line();
            Ok(vary(self.pool.task(), &mut self.rng)
                .timeout(limit)
                .spawn(task))
        };
        self.keep(sent, record);
    }
}
