//! A scope ends only when nothing that borrows from it is left.

use loom::cell::Cell;

use super::props::{Gate, OnDrop};
use super::rig::{check, check_within, set_up};
use crate::{RejectReason, RunError, TaskError, ThreadPool};

/// A task that writes to `borrowed` as it is destroyed, run or not. loom fails a model in which
/// that write does not come before the owner's next read.
fn borrower(borrowed: &mut Cell<bool>) -> impl FnOnce() + Send {
    let capture = OnDrop::new(move || Cell::set(borrowed, true));
    move || drop(capture)
}

/// Catches: a last closure that goes without waking the scope's owner.
#[test]
fn a_scopes_end_against_its_task() {
    check(ThreadPool::single(), |pool| {
        pool.park_workers();
        let mut released = Cell::new(false);
        let task = borrower(&mut released);
        pool.scope(|scope| drop(scope.spawn(task))).unwrap();
        assert!(released.get());
    });
}

/// Catches: a scope that waits for its handles, and not for its closures.
#[test]
fn a_scopes_end_against_a_cancelled_task() {
    check(ThreadPool::single(), |pool| {
        pool.park_workers();
        let mut released = Cell::new(false);
        let task = borrower(&mut released);
        pool.scope(|scope| _ = scope.spawn(task).cancel()).unwrap();
        assert!(released.get());
    });
}

/// Catches: a stop that hands a scoped task back to the user.
#[test]
fn a_scopes_end_against_shutdown_now() {
    check(ThreadPool::single(), |pool| {
        let busy = pool.occupy_worker();
        let stopper = pool.spawn(|pool| pool.shutdown_now().len());
        let mut released = Cell::new(false);
        let task = borrower(&mut released);
        let ended = pool.scope(|scope| drop(scope.spawn(task)));
        assert!(released.get());
        assert!(matches!(
            ended,
            Err(RunError::Task(TaskError::Stopped) | RunError::Rejected(RejectReason::ShutDown))
        ));
        assert_eq!(stopper.join().unwrap(), 0);
        busy.open();
    });
}

/// Catches: a scope that leaves the result of a leaked handle alive.
#[test]
fn a_scopes_end_against_a_leaked_handle() {
    check(ThreadPool::single(), |pool| {
        pool.park_workers();
        let mut released = Cell::new(false);
        let result = borrower(&mut released);
        let leak = pool.scope(|scope| std::mem::forget(scope.spawn(|| result)));
        assert!(leak.is_ok() && released.get());
    });
}

/// The other worker spawns into the scope and then waits, so only the owner can run the new task.
///
/// Catches: a spawn that does not wake a worker which already waits at its scope's end.
#[test]
fn a_workers_scope_against_a_late_spawn() {
    check_within(2, ThreadPool::fixed(2), |pool| {
        pool.park_workers();
        let (executor, start) = (pool.executor(), Gate::default());
        let started = start.clone();
        let owner = move || {
            let late_ran = Gate::default();
            executor.scope(|scope| {
                scope.execute(|| {
                    started.wait();
                    scope.execute(late_ran.opener());
                    late_ran.wait();
                });
                started.wait();
            })
        };
        let owner = set_up(|| pool.submit(owner).unwrap());
        start.open();
        owner.join().unwrap().unwrap();
    });
}

/// Checks that what the task wrote is seen after its handle's join, before the scope's end.
#[test]
fn a_scoped_join_against_its_task() {
    check(ThreadPool::single(), |pool| {
        pool.park_workers();
        let mut borrowed = Cell::new(false);
        let cell = &mut borrowed;
        let task = move || {
            cell.set(true);
            cell
        };
        assert!(
            pool.scope(|scope| scope.spawn(task).join().unwrap().get())
                .unwrap()
        );
    });
}

/// Checks that the task runs once, on its joiner or on the other worker, and is counted once.
#[test]
fn a_scoped_tasks_inline_run_against_another_worker() {
    check_within(1, ThreadPool::fixed(2), |pool| {
        let (busy, start) = (pool.occupy_worker(), Gate::default());
        let (wait, executor) = (start.waiter(), pool.executor());
        let owner = move || {
            let mut released = Cell::new(false);
            let task = borrower(&mut released);
            let joined = executor.scope(|scope| {
                let handle = scope.spawn(task);
                wait();
                handle.join().is_ok()
            });
            joined.unwrap() && released.get()
        };
        let owner = set_up(|| pool.submit(owner).unwrap());
        busy.open();
        start.open();
        assert!(owner.join().unwrap());
        assert!(pool.wait_idle(std::time::Duration::MAX));
        assert_eq!(pool.stats().completed, 3);
    });
}
