//! A value for each worker: when it is built, and when and where it is dropped.

use std::convert::Infallible;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::ThreadId;

use corepool::WorkerLocal;

use crate::fixtures::*;

/// It is not `Send`.
struct Connection {
    number: usize,
    home: Rc<ThreadId>,
    closed: Log<(usize, bool)>,
}

impl Drop for Connection {
    fn drop(&mut self) {
        let at_home = *self.home == thread::current().id();
        self.closed.push((self.number, at_home));
    }
}

#[derive(Clone)]
struct Database {
    local: WorkerLocal<Connection, Infallible>,
    closed: Log<(usize, bool)>,
}

impl Database {
    fn new() -> Self {
        let (opened, closed) = (AtomicUsize::new(0), Log::new());
        let log = closed.clone();
        let local = WorkerLocal::new(move || {
            Ok(Connection {
                number: opened.fetch_add(1, SeqCst),
                home: Rc::new(thread::current().id()),
                closed: log.clone(),
            })
        });
        Self { local, closed }
    }

    /// A task that gives the number of its connection.
    fn query(&self) -> impl Fn() -> usize + Send + use<> {
        let local = self.local.clone();
        move || local.with(|connection| connection.number).unwrap()
    }

    #[track_caller]
    fn closed(&self) -> Vec<usize> {
        let mut closed = self.closed.get();
        assert!(closed.iter().all(|&(_, at_home)| at_home), "{closed:?}");
        closed.sort();
        closed.into_iter().map(|(number, _)| number).collect()
    }
}

#[test]
fn it_can_be_shared_though_its_value_cannot() {
    fn shared<T: Clone + Send + Sync>(_: &T) {}
    shared(&Database::new().local);
}

#[test]
fn each_worker_builds_one_value_and_drops_it_when_it_ends() {
    on_every_pool(3, |builder| {
        let (pool, db) = (builder.build().unwrap(), Database::new());
        for _round in 0..3 {
            let together = Arc::new(Barrier::new(3));
            let mut set = pool.task_set();
            for _ in 0..3 {
                let (together, query) = (together.clone(), db.query());
                set.spawn(move || {
                    together.wait();
                    query()
                });
            }
            let mut numbers: Vec<_> = set.map(Result::unwrap).collect();
            numbers.sort();
            assert_eq!((numbers, db.closed()), (vec![0, 1, 2], vec![]));
        }
        drop(pool);
        assert_eq!(db.closed(), [0, 1, 2]);
    });
}

#[test]
fn a_worker_that_retires_drops_its_value() {
    let builder = sized(0, 1, Queue::Handoff).keep_alive(MOMENT);
    let (pool, db) = (builder.build().unwrap(), Database::new());
    assert_eq!(on_worker(&pool, db.query()), 0);
    eventually("it is closed", || db.closed() == [0]);
    assert_eq!(on_worker(&pool, db.query()), 1);
}

#[test]
fn a_drain_returns_only_when_the_values_are_dropped() {
    let (pool, db) = (single(), Database::new());
    call(&pool, db.query());
    assert!(block_on(pool.drain(HOUR)).terminated);
    assert_eq!(db.closed(), [0]);
}

#[test]
fn a_panic_drops_the_value_only_if_it_was_in_use() {
    let (pool, db) = (single(), Database::new());
    let query = db.query();
    let after = pool.submit(move || {
        query();
        quiet_panic("after the use")
    });
    assert_is!(after.unwrap().join(), Err(TaskError::Panicked(_)));
    assert_eq!(call(&pool, db.query()), 0);

    let local = db.local.clone();
    let during = pool.submit(move || local.with::<()>(|_| quiet_panic("half way")));
    assert_is!(during.unwrap().join(), Err(TaskError::Panicked(_)));
    assert_eq!(db.closed(), [0]);
    assert_eq!(call(&pool, db.query()), 1);
}

#[test]
fn a_cancel_or_a_time_out_during_a_use_drops_the_value() {
    let (pool, db, gate) = (single(), Database::new(), Gate::new());
    let (local, wait) = (db.local.clone(), gate.task());
    let cancelled = pool.submit(move || local.with(|_| wait())).unwrap();
    gate.await_arrivals(1);
    assert!(cancelled.cancel());
    gate.open();
    assert_eq!(call(&pool, db.query()), 1);

    let (local, limited) = (db.local.clone(), pool.task().max_run_time(MOMENT));
    let timed_out = limited.submit(move || local.with(|_| endless())).unwrap();
    assert_is!(timed_out.join(), Err(TaskError::TimedOut));
    assert_eq!((call(&pool, db.query()), db.closed()), (2, vec![0, 1]));
}

#[test]
fn a_reset_reaches_a_value_that_is_kept_and_one_that_is_in_use() {
    let (pool, db, gate) = (single(), Database::new(), Gate::new());
    assert_eq!(call(&pool, db.query()), 0);
    db.local.clone().reset();
    assert_eq!((call(&pool, db.query()), db.closed()), (1, vec![0]));

    let (local, wait) = (db.local.clone(), gate.task());
    pool.execute(move || local.with(|_| wait()).unwrap())
        .unwrap();
    gate.await_arrivals(1);
    db.local.reset();
    gate.open();
    assert_eq!((call(&pool, db.query()), db.closed()), (2, vec![0, 1]));
}

#[test]
fn a_value_that_fails_its_check_is_replaced() {
    let (pool, mut db) = (single(), Database::new());
    let broken = Arc::new(AtomicBool::new(false));
    let is_broken = broken.clone();
    db.local = db.local.valid_if(move |_| !is_broken.swap(false, SeqCst));
    assert_eq!([(); 2].map(|()| call(&pool, db.query())), [0, 0]);
    broken.store(true, SeqCst);
    assert_eq!([(); 2].map(|()| call(&pool, db.query())), [1, 1]);
    assert_eq!(db.closed(), [0]);
}

#[test]
fn a_failed_build_is_returned_and_tried_again() {
    let (pool, tries) = (single(), AtomicUsize::new(0));
    let local = WorkerLocal::new(move || match tries.fetch_add(1, SeqCst) {
        0 => Err("down"),
        tries => Ok(tries),
    });
    let uses = call(&pool, move || [(); 3].map(|()| local.with(|value| *value)));
    assert_eq!(uses, [Err("down"), Ok(1), Ok(1)]);
}

#[test]
fn a_nested_use_gets_a_second_value() {
    let (pool, db) = (single(), Database::new());
    for _round in 0..2 {
        let (local, executor, query) = (db.local.clone(), pool.executor(), db.query());
        let nested = move || local.with(|outer| (outer.number, call(&executor, query)));
        assert_eq!(call(&pool, nested), Ok((0, 1)));
    }
    drop(pool);
    assert_eq!(db.closed(), [0, 1]);
}

#[test]
fn two_of_one_type_keep_their_values_apart() {
    let pool = single();
    let locals = ["a", "b"].map(|name| WorkerLocal::new(move || Ok::<_, Infallible>(name)));
    let read = move || [0, 1, 0, 1].map(|which| locals[which].with(|name| *name).unwrap());
    assert_eq!(call(&pool, read), ["a", "b", "a", "b"]);
}

#[test]
fn a_thread_that_is_no_worker_keeps_no_value() {
    on_limited_pools(Policy::CallerRuns, 1, |builder| {
        let ((pool, _gate), db) = (full(builder), Database::new());
        assert_eq!((db.query()(), db.closed()), (0, vec![0]));
        assert_eq!((call(&pool, db.query()), db.closed()), (1, vec![0, 1]));
    });
}

#[test]
fn a_panic_in_a_destructor_is_contained_and_the_other_values_are_dropped() {
    let (pool, db) = (single(), Database::new());
    let bad = WorkerLocal::new(|| Ok::<_, Infallible>(PanicOnDrop));
    let (own, query) = (bad.clone(), db.query());
    call(&pool, query);
    call(&pool, move || own.with(|_| ()).unwrap());
    assert_eq!((finish(&pool).panicked, db.closed()), (1, vec![0]));
}

#[test]
fn a_value_that_a_threads_hooks_use_is_dropped_too() {
    let db = Database::new();
    let (first, last, used_last) = (db.local.clone(), db.query(), Log::new());
    let log = used_last.clone();
    let builder = ThreadPool::single()
        .on_thread_start(move || first.with(|_| ()).unwrap())
        .on_thread_stop(move || log.push(last()));
    let pool = builder.build().unwrap();
    assert_eq!(call(&pool, db.query()), 0, "a hook can warm it up");
    assert!(db.closed().is_empty());
    drop(pool);
    assert!(db.closed().into_iter().eq(0..=used_last.get()[0]));
}

/// Has each of the pool's workers run `task` once, and waits until they are idle again.
fn on_each_worker(pool: &ThreadPool, task: impl Fn() + Clone + Send + 'static) {
    let workers = pool.settings().max_threads;
    let together = Arc::new(Barrier::new(workers));
    for _ in 0..workers {
        let (together, task) = (together.clone(), task.clone());
        let task = move || {
            together.wait();
            task();
        };
        pool.execute(task).unwrap();
    }
    assert!(pool.wait_idle(PATIENCE));
}

fn connect_each_worker(pool: &ThreadPool, db: &Database) {
    let local = db.local.clone();
    on_each_worker(pool, move || local.with(|_| ()).unwrap());
}

#[test]
fn a_reset_closes_the_values_of_idle_workers_in_a_pause_too() {
    on_every_pool(3, |builder| {
        let (pool, db) = (builder.build().unwrap(), Database::new());
        connect_each_worker(&pool, &db);
        db.local.reset();
        eventually("they are closed", || db.closed() == [0, 1, 2]);

        connect_each_worker(&pool, &db);
        pool.pause();
        db.local.reset();
        eventually("they are closed", || db.closed().into_iter().eq(0..6));
        assert_eq!(pool.stats().threads, 3);
    });
}

#[test]
fn the_last_clones_drop_closes_its_values_in_every_pool_and_no_others() {
    let pools = [(); 2].map(|()| ThreadPool::fixed(2).build().unwrap());
    let (db, other) = (Database::new(), Database::new());
    for pool in &pools {
        connect_each_worker(pool, &db);
        connect_each_worker(pool, &other);
    }
    pools[1].pause();
    let Database { local, closed } = db;
    drop(local.clone());
    stays("they are open", || closed.get().is_empty());
    drop(local);
    eventually("they are closed", || closed.get().len() == 4);
    assert!(closed.get().iter().all(|&(_, at_home)| at_home));
    assert!(other.closed().is_empty());
}

#[test]
fn a_reset_reaches_a_worker_that_is_busy_with_something_else() {
    let (pool, db) = (single(), Database::new());
    call(&pool, db.query());
    let gate = occupy(&pool, 1);
    db.local.reset();
    gate.open();
    eventually("it is closed", || db.closed() == [0]);
}

#[test]
fn a_reset_reaches_a_worker_that_only_a_permit_keeps() {
    let builder = sized(0, 1, Queue::Handoff).keep_alive(MOMENT);
    let (pool, db) = (builder.build().unwrap(), Database::new());
    let (executor, query) = (pool.executor(), db.query());
    pool.execute(move || _ = query()).unwrap();
    let permit = block_on(executor.reserve()).unwrap();
    thread::sleep(MOMENT * 4);
    db.local.reset();
    eventually("it is closed", || db.closed() == [0]);
    drop(permit);
    await_stats(&pool, |stats| stats.threads == 0);
}

#[test]
fn a_worker_that_is_closing_a_value_holds_up_no_task() {
    on_every_pool(2, |builder| {
        let (pool, gate) = (builder.build().unwrap(), Gate::new());
        on_each_worker(&pool, || ());
        let close = gate.task();
        let local = WorkerLocal::new(move || Ok::<_, Infallible>(OnDrop(close.clone())));
        let own = local.clone();
        call(&pool, move || own.with(|_| ()).unwrap());
        local.reset();
        gate.await_arrivals(1);
        for number in 0..20 {
            assert_eq!(on_worker(&pool, move || number), number);
            thread::sleep(Duration::from_micros(300));
        }
    });
}

#[test]
fn a_long_task_does_not_pile_up_the_values_of_locals_that_are_gone() {
    let (pool, closed) = (single(), Tally::new());
    let closed_in_time = call(&pool, move || {
        for _ in 0..100 {
            let closed = closed.clone();
            let local = WorkerLocal::new(move || Ok::<_, Infallible>(closed.on_drop()));
            local.with(|_| ()).unwrap();
        }
        closed.get()
    });
    assert_eq!(closed_in_time, 99);
}

#[test]
fn a_discard_closes_the_callers_value_and_no_other_workers() {
    let (pool, db) = (ThreadPool::fixed(3).build().unwrap(), Database::new());
    connect_each_worker(&pool, &db);
    db.local.discard();
    let own = db.clone();
    let (before, closed, after) = call(&pool, move || {
        let before = own.query()();
        own.local.discard();
        (before, own.closed(), own.query()())
    });
    assert_eq!((closed, after), (vec![before], 3));
    connect_each_worker(&pool, &db);
    assert_eq!(db.closed(), [before]);
}

#[test]
fn a_discard_within_a_use_closes_the_value_when_the_use_ends() {
    let (pool, db) = (single(), Database::new());
    let own = db.clone();
    let closed_within = call(&pool, move || {
        own.local.with(|_| {
            own.local.discard();
            own.closed()
        })
    });
    assert_eq!((closed_within, db.closed()), (Ok(vec![]), vec![0]));
    assert_eq!([(); 2].map(|()| call(&pool, db.query())), [1, 1]);
}

#[test]
fn a_panic_in_a_destructor_fails_no_task_however_the_value_goes() {
    type Bad = WorkerLocal<PanicOnDrop, Infallible>;
    let ways: [fn(Bad) -> Option<Bad>; 5] = [
        |_| None,
        |bad| {
            bad.reset();
            Some(bad)
        },
        |bad| {
            bad.discard();
            Some(bad)
        },
        |bad| {
            bad.with(|_| bad.reset()).unwrap();
            Some(bad)
        },
        |bad| Some(bad.valid_if(|_| false)),
    ];
    for way in ways {
        let (pool, db) = (single(), Database::new());
        let (executor, query) = (pool.executor(), db.query());
        let panicked = call(&pool, move || {
            let bad = WorkerLocal::new(|| Ok(PanicOnDrop));
            bad.with(|_| ()).unwrap();
            let bad = way(bad);
            if let Some(bad) = &bad {
                bad.with(|_| ()).unwrap();
            }
            query();
            executor.stats().panicked
        });
        assert_eq!((panicked, call(&pool, db.query())), (1, 0));
    }
}

#[test]
fn an_idle_worker_outlives_a_panic_in_a_destructor() {
    let (pool, db) = (single(), Database::new());
    let bad = WorkerLocal::new(|| Ok::<_, Infallible>(PanicOnDrop));
    call(&pool, db.query());
    call(&pool, move || bad.with(|_| ()).unwrap());
    await_stats(&pool, |stats| stats.panicked == 1);
    assert_eq!(call(&pool, db.query()), 0);
}

#[test]
fn a_panic_in_the_check_and_another_in_the_destructor_fail_only_their_task() {
    let pool = single();
    let bad = WorkerLocal::new(|| Ok::<_, Infallible>(PanicOnDrop));
    let bad = bad.valid_if(|_| quiet_panic("in the check"));
    let uses = pool.submit(move || [(); 2].map(|()| bad.with(|_| ())));
    assert_is!(uses.unwrap().join(), Err(TaskError::Panicked(_)));
    assert_eq!(finish(&pool).panicked, 2);
}
