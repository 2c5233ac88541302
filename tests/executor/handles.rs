//! Waiting for a result.

use crate::fixtures::*;

#[test]
fn rule_39_all_waiters_wake() {
    bounded(|| {
        let pool = single();
        let gate = Gate::new();
        let handle = start(&pool, &gate, || 42);
        thread::scope(|scope| {
            let waiters = [(); 6].map(|()| scope.spawn(|| handle.wait_timeout(Duration::MAX)));
            stays("all wait", || {
                waiters.iter().all(|waiter| !waiter.is_finished())
            });
            gate.open();
            assert!(waiters.into_iter().all(|waiter| waiter.join().unwrap()));
        });
        assert_is!(handle.join(), Ok(42));
    });
}

#[test]
fn rule_40_a_timed_wait_neither_cancels_nor_returns_early() {
    bounded(|| {
        let (pool, gate) = busy(ThreadPool::single());
        let handle = pool.submit(|| 42).unwrap();
        for timeout in [Duration::ZERO, Duration::from_nanos(1), MOMENT] {
            let began = Instant::now();
            assert!(!handle.wait_timeout(timeout));
            assert!(began.elapsed() >= timeout);
        }
        gate.open();
        assert!(handle.wait_timeout(Duration::MAX));
        assert!(handle.wait_timeout(Duration::ZERO));
        assert_is!(handle.join(), Ok(42));
    });
}

#[test]
fn jdk_done_means_done() {
    bounded(|| {
        let pool = ThreadPool::fixed(2).build().unwrap();
        for n in 0..500 {
            let mut handle = pool.submit(move || n).unwrap();
            while !handle.is_finished() {
                handle.wait_timeout(Duration::from_nanos(1));
            }
            assert!(handle.wait_timeout(Duration::ZERO));
            assert_is!(poll_once(&mut handle), Poll::Ready(Ok(result)) if result == n);
        }
    });
}

#[test]
fn only_the_latest_waker_is_woken() {
    bounded(|| {
        let pool = single();
        let (gate, stale, latest) = (Gate::new(), Tally::new(), Tally::new());
        let mut handle = start(&pool, &gate, || 42);
        assert!(poll(&mut handle, &waker(stale.task())).is_pending());
        assert!(poll(&mut handle, &waker(latest.task())).is_pending());
        assert!(
            !handle.wait_timeout(MOMENT),
            "and a timed wait does not displace it"
        );
        gate.open();
        finish(&pool);
        assert_eq!((stale.get(), latest.get()), (0, 1));
        assert_is!(poll_once(&mut handle), Poll::Ready(Ok(42)));
    });
}

#[test]
fn trap_01_every_way_to_drop_a_task_wakes_who_awaits_it() {
    bounded(|| {
        let (pool, _gate) = busy(sized(1, 1, Queue::Bounded(1)).when_full(Policy::DiscardOldest));
        let woken = Tally::new();
        let awaited = || {
            let mut handle = pool.submit(|| ()).unwrap();
            assert!(poll(&mut handle, &waker(woken.task())).is_pending());
            handle
        };
        let cancelled = awaited();
        cancelled.cancel();
        let (evicted, expired) = (awaited(), {
            pool.reconfigure(|s| s.max_queue_wait = Some(HOUR)).unwrap();
            awaited()
        });
        pool.reconfigure(|s| s.max_queue_wait = Some(Duration::from_nanos(1)))
            .unwrap();
        eventually("it expires", || woken.get() == 3);
        pool.reconfigure(|s| s.max_queue_wait = None).unwrap();
        let stopped = awaited();
        drop(pool.shutdown_now());
        assert_eq!(woken.get(), 4);
        assert_is!(cancelled.join(), Err(TaskError::Cancelled));
        assert_is!(evicted.join(), Err(TaskError::Discarded));
        assert_is!(expired.join(), Err(TaskError::Expired));
        assert_is!(stopped.join(), Err(TaskError::Stopped));
        assert_eq!(pool.stats().dropped, 4);
    });
}

#[test]
fn dropping_a_handle_detaches() {
    bounded(|| {
        let (pool, gate) = busy(ThreadPool::single());
        let log = Log::new();
        drop(pool.submit(log.probe(is_interrupted)).unwrap());
        gate.open();
        assert_eq!(finish(&pool).dropped, 0);
        assert_eq!(log.get(), [false]);
    });
}

#[test]
fn a_handle_outlives_its_pool() {
    bounded(|| {
        let handle = single().submit(|| 42).unwrap();
        assert!(!handle.cancel());
        assert_is!(handle.join(), Ok(42));
    });
}

#[test]
fn a_wait_leaves_the_threads_own_park_token_harmless() {
    bounded(|| {
        let (pool, gate) = busy(ThreadPool::single());
        let handle = pool.submit(|| ()).unwrap();
        thread::current().unpark();
        let began = Instant::now();
        assert!(!handle.wait_timeout(MOMENT));
        assert!(began.elapsed() >= MOMENT);
        gate.open();
    });
}
