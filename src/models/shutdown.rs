//! A task that races a shutdown has one fate, and terminated means gone.

use std::sync::Arc;
use std::time::Duration;

use super::props::Gate;
use super::rig::{Rig, check, set_up};
use crate::sync::atomic::{AtomicBool, Ordering::Relaxed};
use crate::{Interrupted, Queue, RejectReason, TaskError, ThreadPool};

/// Catches: a worker that retires after a shutdown without emptying the queue.
#[test]
fn submit_against_shutdown() {
    check(ThreadPool::single(), |pool| {
        pool.occupy_worker().open();
        let closer = pool.spawn(|pool| pool.shutdown());
        let probe = pool.probe();
        let sent = pool.execute(probe.task()).map_err(|error| error.reason());
        pool.await_end();
        assert!(matches!(sent, Ok(()) | Err(RejectReason::ShutDown)));
        assert_eq!(probe.ran(), sent.is_ok());
        closer.join().unwrap();
    });
}

/// Catches: a stop that lets go of the lock between emptying the queue and changing the state.
#[test]
fn submit_against_shutdown_now() {
    check(ThreadPool::single(), |pool| {
        let busy = pool.occupy_worker();
        let stopper = pool.spawn(|pool| pool.shutdown_now());
        let probe = pool.probe();
        let sent = pool.submit(probe.task());
        let unstarted = stopper.join().unwrap();
        busy.open();
        pool.await_end();
        assert_eq!(unstarted.len(), usize::from(sent.is_ok()));
        drop(unstarted);
        assert!(!probe.ran());
        if let Ok(handle) = sent {
            assert!(matches!(handle.join(), Err(TaskError::Stopped)));
        }
    });
}

/// Catches: a stop that interrupts before it has emptied the queue.
#[test]
fn shutdown_now_against_a_worker_taking_tasks() {
    check(ThreadPool::single(), |pool| {
        let busy = pool.occupy_worker();
        let sleeper = pool.submit(|| crate::sleep(Duration::MAX)).unwrap();
        let behind = pool.submit(|| ()).unwrap();
        busy.open();
        let unstarted = pool.shutdown_now().len();
        match sleeper.join() {
            Ok(slept) => assert_eq!((slept, unstarted), (Err(Interrupted), 1)),
            Err(error) => assert!(matches!((error, unstarted), (TaskError::Stopped, 2))),
        }
        assert!(matches!(behind.join(), Err(TaskError::Stopped)));
    });
}

/// Catches: a callback that is registered just after a stop, and never called.
#[test]
fn shutdown_now_reaches_a_task_whose_worker_is_starting() {
    check(ThreadPool::single(), |pool| {
        let waiter = pool.submit(|| {
            let gate = Gate::default();
            let _guard = crate::on_interrupt(gate.opener());
            gate.wait();
        });
        assert!(pool.shutdown_now().is_empty());
        waiter.unwrap().join().unwrap();
    });
}

/// Checks that the drain does not take the pool for idle as the task goes from the line to a worker.
#[test]
fn a_drain_against_a_spawned_task_leaving_the_line() {
    check(ThreadPool::single().queue(Queue::Handoff), |pool| {
        let (busy, probe) = (pool.occupy_worker(), pool.probe());
        let spawned = set_up(|| pool.executor().spawn(probe.task()));
        assert_eq!(pool.stats().waiting, 1);
        busy.open();
        assert!(pool.drain_blocking(Duration::MAX).is_complete());
        assert!(probe.ran() && spawned.join().is_ok());
    });
}

/// Starts a worker whose thread sets the flag as its very last act. The flag is relaxed, so a
/// reader is sure to see it only if the thread was joined.
fn start_watched_thread(pool: &Rig) -> Arc<AtomicBool> {
    let ended = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&ended);
    pool.set_thread_factory(move |builder, body| {
        let flag = Arc::clone(&flag);
        builder.spawn(move || {
            body();
            flag.store(true, Relaxed);
        })
    });
    assert!(set_up(|| pool.prestart_core_thread().unwrap()));
    ended
}

/// Catches: a thread that leaves without joining the one before it.
#[test]
fn termination_joins_every_thread() {
    check(ThreadPool::fixed(2), |pool| {
        let threads = [start_watched_thread(pool), start_watched_thread(pool)];
        pool.shutdown();
        pool.await_end();
        assert!(threads.iter().all(|ended| ended.load(Relaxed)));
    });
}

/// Catches: a second awaiter that returns while the first still joins the threads.
#[test]
fn two_awaiters_both_wait_for_the_join() {
    check(ThreadPool::single(), |pool| {
        let ended = start_watched_thread(pool);
        let await_end = move |pool: &Rig| {
            pool.await_end();
            assert!(ended.load(Relaxed));
        };
        pool.shutdown();
        let other = pool.spawn(await_end.clone());
        await_end(pool);
        other.join().unwrap();
    });
}
