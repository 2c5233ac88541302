//! Batches and scopes.

use std::iter;
use std::sync::Arc;

use corepool::TaskError;

use super::{Actor, vary};
use crate::books::{Record, Told};

impl Actor {
    pub(super) fn invoke_all(&mut self) {
        let ((tasks, records), timeout) = (self.tasks(), self.timeout());
        let Ok(results) = self.pool.invoke_all_timeout(tasks, timeout) else {
            return;
        };
        assert_eq!(results.len(), records.len());
        for (record, result) in iter::zip(records, results) {
            match result {
                // It may never have been submitted.
                Err(TaskError::Cancelled) => assert_eq!(record.runs(), 0),
                result => record.settle(result),
            }
        }
    }

    pub(super) fn invoke_any(&mut self) {
        let ((tasks, records), timeout) = (self.tasks(), self.timeout());
        let entrants = tasks.into_iter().map(|task| {
            let succeeds = self.rng.bool();
            move || Some(task()).filter(|_| succeeds).ok_or(())
        });
        if let Ok(id) = self.pool.invoke_any_timeout(entrants, timeout) {
            find(&records, id).tell(Told::Ran);
        }
    }

    pub(super) fn task_set(&mut self) {
        let (tasks, records) = self.tasks();
        let mut set = vary(self.pool.task(), &mut self.rng).task_set();
        tasks.into_iter().for_each(|task| set.spawn(task));
        let wanted = self.rng.usize(..10);
        let results: Vec<_> = set.take(wanted).collect();
        assert_eq!(results.len(), wanted.min(records.len()));
        for id in results.into_iter().flatten() {
            find(&records, id).tell(Told::Ran);
        }
    }

    pub(super) fn map(&mut self) {
        let (tasks, records) = self.tasks();
        let map = self.pool.map(tasks, |task| task());
        let map = map
            .in_flight(self.rng.usize(1..4))
            .take(self.rng.usize(..10));
        iter::zip(records, map).for_each(|(record, result)| record.settle(result));
    }

    pub(super) fn scope(&mut self) {
        let (tasks, records) = self.tasks();
        let mut borrowed = vec![0; records.len()];
        let pool = self.pool.clone();
        // Any of its tasks may fail, and the audit sees to those.
        _ = vary(pool.task(), &mut self.rng).scope(|scope| {
            for ((task, record), runs) in iter::zip(tasks, &records).zip(&mut borrowed) {
                let handle = scope.spawn(move || {
                    *runs += 1;
                    task()
                });
                match self.rng.u8(..4) {
                    0 => record.settle(handle.join()),
                    1 => {
                        self.dally();
                        handle.cancel();
                    }
                    _ => {}
                }
            }
        });
        for (record, runs) in iter::zip(records, borrowed) {
            assert!(record.is_gone(), "a closure outlived its scope");
            assert_eq!(record.runs(), runs);
        }
    }
}

fn find(records: &[Arc<Record>], id: usize) -> &Record {
    let found = records.iter().find(|record| record.id() == id);
    found.expect("a result comes from its own batch")
}
