//! Callbacks and streams hear of their task's end, once.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::props::Gate;
use super::rig::{check, check_within};
use crate::{BatchError, RunError, TaskError, ThreadPool};

/// Checks that the callback gets the result, whether it or the result comes first.
#[test]
fn a_callback_against_completion() {
    check(ThreadPool::single(), |pool| {
        pool.park_workers();
        let (called, probe) = (Gate::default(), pool.probe());
        let (open, once) = (called.opener(), probe.task());
        pool.executor().spawn(|| 42).on_complete(move |result| {
            assert_eq!(result.unwrap(), 42);
            once();
            open();
        });
        called.wait();
    });
}

/// Checks that the callback tells the same story as the cancel, from whichever thread calls it.
#[test]
fn a_callback_against_a_cancel() {
    check_within(2, ThreadPool::single(), |pool| {
        pool.park_workers();
        let (called, has_failed) = (Gate::default(), Arc::new(AtomicBool::new(false)));
        let (handle, open, told) = (
            pool.executor().spawn(|| ()),
            called.opener(),
            has_failed.clone(),
        );
        let canceller = handle.canceller();
        let cancel = pool.spawn(move |_| canceller.cancel());
        handle.on_complete(move |result| {
            told.store(result.is_err(), Relaxed);
            open();
        });
        called.wait();
        assert_eq!(cancel.join().unwrap(), has_failed.load(Relaxed));
    });
}

/// Checks that no item and no wake-up is lost, with a sender that has to wait for room.
#[test]
fn a_streams_last_item_against_its_end() {
    check(ThreadPool::single(), |pool| {
        pool.park_workers();
        let stream = pool.stream(1, |out| out.send(1).and(out.send(2)));
        assert_eq!(stream.collect::<Result<Vec<_>, _>>().unwrap(), [1, 2]);
    });
}

/// Checks that the drop frees the worker, wherever in its `send` that is.
#[test]
fn a_dropped_stream_against_a_blocked_send() {
    check(ThreadPool::single(), |pool| {
        pool.park_workers();
        let items = [pool.probe().value(), pool.probe().value()];
        drop(pool.stream(1, |out| items.into_iter().try_for_each(|it| out.send(it))));
        pool.executor().spawn(|| ()).join().unwrap();
    });
}

/// Checks that a stop ends a blocked `send`, and that the stream does not then end cleanly.
#[test]
fn a_stop_against_a_blocked_send() {
    check(ThreadPool::single(), |pool| {
        pool.park_workers();
        let stream = pool.stream(1, |out| {
            _ = out.send(1).and(out.send(2));
            Ok::<_, ()>(())
        });
        drop(pool.shutdown_now());
        pool.await_end();
        let Some(Err(BatchError::Run(RunError::Task(error)))) = stream.last() else {
            panic!("the stream has ended cleanly");
        };
        assert!(matches!(error, TaskError::Interrupted | TaskError::Stopped));
    });
}
