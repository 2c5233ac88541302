//! Single tasks.

use std::sync::Arc;

use corepool::TaskError;
use futures::FutureExt;
use futures::executor::block_on;

use super::{Actor, vary};
use crate::books::{Bomb, Told};

impl Actor {
    pub(super) fn execute(&mut self) {
        // This one is small enough to be queued without a cell.
        let (task, record) = self.plain_task();
        let task = || _ = task();
        let sent = match self.rng.bool() {
            true => self.pool.execute(task),
            false => vary(self.pool.task(), &mut self.rng).execute(task),
        };
        record.tell(sent.map_or(Told::Rejected, |()| Told::Accepted));
    }

    pub(super) fn submit(&mut self) {
        let (task, record) = self.task();
        let sent = match self.rng.bool() {
            true => self.pool.submit(task),
            false => vary(self.pool.task(), &mut self.rng).submit(task),
        };
        self.keep(sent, record);
    }

    pub(super) fn cancel(&mut self) {
        self.submit();
        self.dally();
        if self.unjoined.is_empty() {
            return;
        }
        let (handle, record) = self
            .unjoined
            .swap_remove(self.rng.usize(..self.unjoined.len()));
        let interrupts = self.rng.bool();
        let settled_it = if interrupts {
            handle.cancel()
        } else {
            handle.cancel_if_queued()
        };
        let freed = record.is_gone();
        assert!(
            handle.is_finished() || !interrupts,
            "a cancel left a handle pending"
        );
        let result = handle.join();
        match result {
            Err(TaskError::Cancelled) => assert!(freed || !settled_it, "a cancel kept a closure"),
            Err(TaskError::Interrupted) => assert!(interrupts || !settled_it),
            _ => assert!(!settled_it, "a cancelled task gave {result:?}"),
        }
        record.settle(result);
    }

    pub(super) fn drop_result(&mut self) {
        let (token, record) = self.books.token();
        let sent = self.pool.submit(move || {
            token.note_only_run();
            Bomb(Arc::clone(&token.books))
        });
        self.dally();
        record.tell(sent.map_or(Told::Rejected, |_| Told::Accepted));
    }

    pub(super) fn use_permit(&mut self) {
        let Some(permit) = self.permit() else { return };
        self.dally();
        if self.rng.u8(..4) > 0 {
            let (task, record) = self.task();
            let sent = vary(permit.task(), &mut self.rng).submit(task);
            let is_running = self.pool.state() == corepool::State::Running;
            assert!(sent.is_ok() || !is_running, "a permit was refused");
            self.keep(sent, record);
        }
    }

    /// Through a permit, so that no policy runs the endless task on this thread.
    pub(super) fn interrupt(&mut self) {
        let Some(permit) = self.permit() else { return };
        let (task, record) = self.endless_task();
        let sent = permit.submit(task);
        self.dally();
        self.keep(sent.inspect(|handle| _ = handle.cancel()), record);
    }

    pub(super) fn run(&mut self) {
        let (task, record) = self.task();
        let options = vary(self.pool.task(), &mut self.rng);
        let future = if self.rng.bool() {
            options.run(task)
        } else {
            options.try_run(task)
        };
        record.settle(block_on(future));
    }

    pub(super) fn drop_run(&mut self) {
        let (task, record) = self.task();
        let mut future = vary(self.pool.task(), &mut self.rng).run(task);
        if self.rng.bool() {
            future = future.interrupt_on_drop();
        }
        match (&mut future).now_or_never() {
            Some(result) => record.settle(result),
            None => self.dally(),
        }
    }
}
