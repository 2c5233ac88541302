//! `wait_idle` and `idle`.

use crate::fixtures::*;

#[test]
fn a_pool_with_no_work_is_idle_whatever_its_permits_and_timers() {
    on_every_pool(1, |builder| {
        let pool = builder.build().unwrap();
        assert!(pool.wait_idle(Duration::ZERO));
        let _permit = pool.try_reserve().unwrap();
        pool.schedule(HOUR, || ()).unwrap();
        assert_eq!(poll_once(&mut pool.idle()), Poll::Ready(true));
        let executor = pool.executor();
        drop(pool);
        assert!(executor.wait_idle(Duration::ZERO));
    });
}

#[test]
fn a_running_task_keeps_it_busy_even_after_a_cancel() {
    on_every_pool(1, |builder| {
        let (pool, gate) = (builder.build().unwrap(), Gate::new());
        assert!(start(&pool, &gate, || ()).cancel());
        let idle = pending(pool.idle());
        assert!(!pool.wait_idle(MOMENT));
        gate.open();
        assert!(block_on(idle) && pool.wait_idle(Duration::MAX));
    });
}

fn descend(pool: Executor, generations: usize, ran: Tally) {
    if generations > 0 {
        let (executor, ran) = (pool.clone(), ran.clone());
        let child = move || descend(executor, generations - 1, ran);
        pool.execute(child).unwrap();
    }
    ran.bump();
}

#[test]
fn it_is_never_early_and_waits_for_children() {
    on_roomy_pools(2, |builder| {
        let (pool, ran) = (builder.build().unwrap(), Tally::new());
        for round in 1..=40 {
            descend(pool.executor(), 4, ran.clone());
            assert!(match round % 2 {
                0 => pool.wait_idle(PATIENCE),
                _ => block_on(pool.idle()),
            });
            assert_eq!(ran.get(), 5 * round);
            assert_eq!(pool.stats().completed, 4 * round as u64);
        }
    });
}

#[test]
fn a_moments_idleness_is_enough() {
    on_every_pool(1, |builder| {
        let ((pool, gate), woken) = (busy(builder), Tally::new());
        let mut idle = pool.idle();
        assert!(poll(&mut idle, &waker(woken.task())).is_pending());
        gate.open();
        eventually("it is woken", || woken.get() > 0);
        let next = Gate::new();
        pool.reserve_blocking()
            .unwrap()
            .execute(next.task())
            .unwrap();
        next.await_arrivals(1);
        assert_eq!(poll_once(&mut idle), Poll::Ready(true));
    });
}

#[test]
fn every_waiter_is_woken() {
    bounded(|| {
        let (pool, gate) = busy(ThreadPool::single());
        drop(pending(pool.idle()));
        let futures = [(); 3].map(|()| pending(pool.idle()));
        let threads = [(); 3].map(|()| pool.executor());
        let threads = threads.map(|pool| thread::spawn(move || pool.wait_idle(Duration::MAX)));
        gate.open();
        assert_eq!(futures.map(block_on), [true; 3]);
        assert_eq!(threads.map(|thread| thread.join().unwrap()), [true; 3]);
    });
}

#[test]
fn a_task_between_two_attempts_keeps_it_busy_until_it_is_cancelled() {
    on_every_pool(1, |builder| {
        let (pool, attempts) = (builder.build().unwrap(), Tally::new());
        let count = attempts.task();
        let retrying = pool.task().submit_retrying([HOUR], move || {
            count();
            Err::<(), _>("down")
        });
        await_stats(&pool, |stats| attempts.get() == 1 && stats.active == 0);
        let idle = pending(pool.idle());
        assert!(!pool.wait_idle(MOMENT));
        assert!(retrying.unwrap().cancel());
        assert!(block_on(idle));
    });
}

#[test]
fn a_stop_that_empties_the_pool_ends_the_wait() {
    on_roomy_pools(1, |builder| {
        let pool = builder.build().unwrap();
        start_endless(&pool);
        pool.execute(|| ()).unwrap();
        let idle = pending(pool.idle());
        assert_eq!(pool.shutdown_now().len(), 1);
        assert!(block_on(idle));
    });
}

#[test]
fn it_gives_false_at_once_on_its_own_worker_but_not_on_anothers() {
    on_every_pool(2, |builder| {
        let (pool, other) = (builder.build().unwrap(), single());
        let ask = |pool: Executor| move || (pool.wait_idle(Duration::MAX), block_on(pool.idle()));
        assert_eq!(call(&pool, ask(pool.executor())), (false, false));
        assert_eq!(call(&other, ask(pool.executor())), (true, true));
    });
}
