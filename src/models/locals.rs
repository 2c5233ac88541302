//! A worker drops a stale value of its own accord, and no task waits for that.

use super::props::Gate;
use super::rig::{check_within, set_up};
use crate::{ThreadPool, WorkerLocal};

/// Says that it is being closed, and then waits until it may finish.
struct Connection {
    closing: Gate,
    may_finish: Gate,
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.closing.open();
        self.may_finish.wait();
    }
}

/// Checks that a reset wakes the worker, and that a task which it was woken for goes to the other.
#[test]
fn a_reset_against_a_submit() {
    check_within(2, ThreadPool::fixed(2), |pool| {
        let (closing, may_finish) = (Gate::default(), Gate::default());
        let gates = (closing.clone(), may_finish.clone());
        let local = WorkerLocal::new(move || {
            let (closing, may_finish) = gates.clone();
            Ok::<_, ()>(Connection {
                closing,
                may_finish,
            })
        });
        pool.park_workers();
        let own = local.clone();
        set_up(|| pool.execute(move || own.with(|_| ()).unwrap()).unwrap());
        local.reset();
        pool.submit(|| ()).unwrap().join().unwrap();
        closing.wait();
        may_finish.open();
    });
}
