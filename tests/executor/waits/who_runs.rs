//! A task that is waited for goes to a worker if one is free or can start, and else to its waiter.

use std::thread::ThreadId;

use crate::fixtures::*;

fn here() -> ThreadId {
    thread::current().id()
}

/// Each way to wait for a task. Gives the thread that ran it.
const WAITS: [fn(&Executor) -> ThreadId; 8] = [
    |pool| pool.spawn(here).join().unwrap(),
    |pool| {
        pool.scope(|scope| scope.spawn(here).join())
            .unwrap()
            .unwrap()
    },
    |pool| pool.invoke_all([here]).unwrap().remove(0).unwrap(),
    |pool| {
        pool.invoke_all_timeout([here], HOUR)
            .unwrap()
            .remove(0)
            .unwrap()
    },
    |pool| pool.invoke_any([|| Ok::<_, ()>(here())]).unwrap(),
    |pool| pool.map([()], |()| here()).next().unwrap().unwrap(),
    |pool| {
        let mut set = pool.task_set();
        set.spawn(here);
        set.next_timeout(HOUR).unwrap().unwrap()
    },
    |pool| {
        let task = pool.spawn(here);
        while !task.wait_timeout(MOMENT) {}
        task.join().unwrap()
    },
];

#[test]
fn every_wait_leaves_its_task_to_a_free_worker() {
    in_every_place(3, LIMITED_QUEUES, |builder, place| {
        let parent = |pool: Executor| WAITS.map(|wait| wait(&pool) == here());
        let ran_here = place.run(&builder.build().unwrap(), |task| task, parent);
        assert_eq!(ran_here.unwrap(), [false; 8]);
    });
}

#[test]
fn every_wait_starts_a_worker_below_max() {
    on_every_pool(1, |builder| {
        // An adaptive pool's own limit takes the place of max.
        for (growth, wait) in GROWTHS
            .into_iter()
            .flat_map(|it| WAITS.map(|wait| (it, wait)))
        {
            let pool = builder
                .clone()
                .growth(growth)
                .max_threads(2)
                .build()
                .unwrap();
            let same = pool.executor();
            assert!(on_worker(&pool, move || wait(&same) != here()));
        }
    });
}

#[test]
fn every_wait_runs_its_task_on_the_only_worker() {
    on_all(&ALL_QUEUES, 1, |builder| {
        let pool = builder.build().unwrap();
        let same = pool.executor();
        let ran_here = on_worker(&pool, move || WAITS.map(|wait| wait(&same) == here()));
        assert_eq!(ran_here, [true; 8]);
    });
}

#[test]
fn while_the_workers_are_busy_a_join_runs_its_task_and_a_timed_wait_does_not() {
    in_every_place(2, LIMITED_QUEUES, |builder, place| {
        let pool = builder.build().unwrap();
        let _gate = occupy(&pool, if place == Place::Caller { 2 } else { 1 });
        let parent = |pool: Executor| {
            let child = pool.spawn(here);
            (child.wait_timeout(MOMENT), child.join().unwrap() == here())
        };
        assert_is!(place.run(&pool, |task| task, parent), Ok((false, true)));
    });
}

#[test]
fn timed_waits_by_every_worker_do_not_stop_the_pool() {
    on_all(&ALL_QUEUES, 2, |builder| {
        let (pool, gate) = (builder.build().unwrap(), Gate::new());
        let parents = [pool.executor(), pool.executor()].map(|same| {
            start(&pool, &gate, move || {
                let child = same.spawn(|| 42);
                while !child.wait_timeout(MOMENT) {}
                child.join()
            })
        });
        gate.open();
        for parent in parents {
            assert_is!(parent.join(), Ok(Ok(42)));
        }
    });
}

#[test]
fn on_one_thread_a_join_first_runs_what_the_joiner_submitted_earlier_and_nothing_else() {
    on_all(&STORING_QUEUES, 1, |builder| {
        let (pool, gate, log) = (builder.build().unwrap(), Gate::new(), Log::new());
        let (same, own) = (pool.executor(), log.clone());
        let parent = start(&pool, &gate, move || {
            same.execute(own.task("executed")).unwrap();
            same.spawn(own.task("spawned"));
            same.task().key("k").execute(own.task("keyed")).unwrap();
            let read = same.submit(own.task("read")).unwrap();
            same.execute(own.task("later")).unwrap();
            read.join().map(|()| own.get())
        });
        pool.execute(log.task("another's")).unwrap();
        gate.open();
        assert_eq!(
            parent.join().unwrap().unwrap(),
            ["executed", "spawned", "keyed", "read"]
        );
    });
}
