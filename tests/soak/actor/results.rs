//! Results that come by themselves: spawned tasks, callbacks and streams.

use std::sync::Arc;

use corepool::{BatchError, Interrupted};

use super::{Actor, vary};

impl Actor {
    pub(super) fn spawn(&mut self) {
        let (task, record) = self.task();
        record.may_wait_in_line();
        let handle = vary(self.pool.task(), &mut self.rng).spawn(task);
        if self.rng.bool() {
            self.unjoined.push((handle, record));
        }
    }

    pub(super) fn callback(&mut self) {
        self.spawn();
        self.dally();
        let Some((handle, record)) = self.unjoined.pop() else {
            return;
        };
        let (canceller, books) = (handle.canceller(), Arc::clone(&self.books));
        let mut next = self.inner().filter(|_| self.rng.bool());
        books.callbacks_given.bump();
        handle.on_complete(move |result| {
            record.settle(result);
            books.callbacks_called.bump();
            if let Some(next) = &mut next {
                next.spawn();
            }
        });
        if self.rng.u8(..4) == 0 {
            self.dally();
            canceller.cancel();
        }
    }

    pub(super) fn stream(&mut self) {
        let (token, record) = self.books.token();
        record.may_wait_in_line();
        let (length, wanted) = (self.rng.usize(..6), self.rng.usize(..12));
        let options = vary(self.pool.task(), &mut self.rng);
        let mut stream = options.stream(self.rng.usize(1..3), move |out| {
            token.note_only_run();
            (0..length).try_for_each(|item| out.send(item))
        });
        for count in 0..wanted {
            match stream.next() {
                Some(Ok(item)) => assert_eq!(item, count, "an item is out of order"),
                None => {
                    assert_eq!(count, length, "a stream that lost items ended cleanly");
                    return record.settle(Ok::<_, corepool::RunError>(record.id()));
                }
                Some(Err(BatchError::Run(error))) => return record.settle(Err(error)),
                Some(Err(BatchError::Failed(Interrupted))) => return,
                Some(Err(error)) => panic!("a stream gave {error:?}"),
            }
            self.dally();
        }
    }
}
