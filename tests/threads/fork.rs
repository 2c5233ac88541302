//! A forked child has the pool's memory, and none of its threads.

use crate::fixtures::*;
use crate::support::fork::{check_child, fork, in_child};

#[test]
fn every_way_in_is_refused_under_every_policy() {
    const FORKED: RejectReason = RejectReason::Forked;
    for policy in POLICIES {
        let pool = sized(1, 2, Queue::Bounded(2))
            .when_full(policy)
            .build()
            .unwrap();
        call(&pool, || ());
        let permit = pool.try_reserve().unwrap();
        let _permit = in_child(permit, |permit| {
            let mut set = pool.task_set();
            set.spawn(|| ());
            let results: [Result<(), RunError>; 11] = [
                pool.execute(|| ()).map_err(Into::into),
                pool.task()
                    .key(1)
                    .submit(|| ())
                    .map(drop)
                    .map_err(Into::into),
                pool.task()
                    .submit_retrying([HOUR], || Ok::<(), ()>(()))
                    .map(drop)
                    .map_err(Into::into),
                permit.execute(|| ()).map_err(Into::into),
                pool.reserve_blocking().map(drop).map_err(Into::into),
                pool.schedule(MOMENT, || ()).map(drop).map_err(Into::into),
                block_on(pool.run(|| ())),
                pool.invoke_all([|| ()]).map(drop),
                pool.map([()], drop).next().unwrap(),
                pool.scope(|scope| _ = scope.spawn(|| ())),
                set.next().unwrap(),
            ];
            for result in results {
                assert_is!(result, Err(RunError::Rejected(FORKED)));
            }
        });
        assert_eq!(call(&pool, || 1), 1);
    }
}

#[test]
fn no_wait_for_a_task_hangs() {
    let (pool, gate) = (sized(1, 1, Queue::Bounded(2)).build().unwrap(), Gate::new());
    let running = start(&pool, &gate, || ());
    let [joined, awaited] = [(); 2].map(|()| pool.submit(|| ()).unwrap());
    let timer = pool.schedule(HOUR, || ()).unwrap();
    let (in_line, room) = (pending(pool.run(|| ())), pending(pool.reserve()));
    let mut set = pool.task_set();
    set.spawn(|| ());
    let waits = (running, joined, awaited, timer, in_line, room, set);
    let (_, joined, ..) = in_child(waits, |waits| {
        let (running, joined, awaited, timer, in_line, room, mut set) = waits;
        assert!(timer.wait_timeout(HOUR));
        for result in [
            running.join(),
            joined.join(),
            block_on(awaited),
            timer.join(),
        ] {
            assert_is!(result, Err(TaskError::Stopped));
        }
        assert!(block_on(in_line).is_err() && set.next().unwrap().is_err());
        assert_is!(block_on(room), Err(RejectReason::Forked));
    });
    gate.open();
    joined.join().unwrap();
}

#[test]
fn a_scope_fails_in_the_child_only_if_the_fork_cut_a_task_short() {
    let (pool, gate) = (ThreadPool::single().build().unwrap(), Gate::new());
    let mut child = 0;
    let result = pool.scope(|scope| {
        _ = scope.spawn(gate.task());
        child = fork();
        if child != 0 {
            gate.open();
        }
    });
    let is_stopped = |result| assert_is!(result, Err(RunError::Task(TaskError::Stopped)));
    check_child(child, result, is_stopped).unwrap();

    let result = pool.scope(|scope| {
        scope.spawn(|| ()).join().unwrap();
        child = fork();
    });
    check_child(child, result, Result::unwrap).unwrap();
}

#[test]
fn a_scope_whose_task_was_spawning_at_the_fork_does_not_hang_the_child() {
    let pool = ThreadPool::fixed(2).build().unwrap();
    for _ in 0..10 {
        let (spawned, forked, mut child) = (Tally::new(), Tally::new(), 0);
        let result = pool.scope(|scope| {
            _ = scope.spawn(|| {
                while forked.get() == 0 {
                    _ = scope.spawn(|| ());
                    spawned.bump();
                }
            });
            eventually("the task spawns", || spawned.get() > 0);
            child = fork();
            forked.bump();
            _ = scope.spawn(|| ());
        });
        check_child(child, result, |result| assert!(result.is_err())).unwrap();
    }
}

#[test]
fn no_ending_hangs() {
    let endings: [fn(ThreadPool); 6] = [
        drop,
        |pool| drop(pool.shutdown_now()),
        |pool| drop(pool.shutdown_gracefully(HOUR)),
        |pool| drop(pool.drain_blocking(HOUR)),
        |pool| _ = pool.wait_idle(HOUR),
        |pool| {
            pool.shutdown();
            pool.await_termination(HOUR);
            block_on(pool.terminated());
        },
    ];
    for end in endings {
        let (pool, gate) = full(sized(2, 2, Queue::Bounded(2)));
        let pool = in_child(pool, end);
        gate.open();
        assert_eq!(finish(&pool).completed, 4);
    }
}

#[test]
fn a_lock_that_was_held_at_the_fork_does_not_hang_the_child() {
    let (pool, gate) = busy(ThreadPool::single());
    let executor = pool.executor();
    let locker = thread::spawn(move || while executor.stats().completed == 0 {});
    let check = |pool: &ThreadPool| {
        assert!(pool.execute(|| ()).is_err());
        assert_eq!(pool.stats().threads, 0);
    };
    (0..10).for_each(|_| _ = in_child(&pool, check));
    gate.open();
    locker.join().unwrap();
}
