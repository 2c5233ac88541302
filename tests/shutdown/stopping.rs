//! Shutdowns that could hold what a task waits for.

use crate::fixtures::*;

type Wait = fn(&Executor) -> Result<(), RunError>;

/// Each submits a child and waits for it.
const WAITS: [(&str, Wait); 9] = [
    ("join", |pool| Ok(pool.submit(|| ())?.join()?)),
    ("await", |pool| Ok(block_on(pool.submit(|| ())?)?)),
    ("run", |pool| block_on(pool.run(|| ()))),
    ("wait_timeout", |pool| {
        let child = pool.submit(|| ())?;
        assert!(child.wait_timeout(HOUR));
        Ok(child.join()?)
    }),
    ("timer", |pool| Ok(pool.schedule(HOUR, || ())?.join()?)),
    ("key", |pool| {
        Ok(pool.task().key(1).submit(|| ())?.join()?)
    }),
    ("next_timeout", |pool| {
        set_of_one(pool).next_timeout(HOUR).unwrap()
    }),
    ("next_async", |pool| {
        block_on(set_of_one(pool).next_async()).unwrap()
    }),
    ("inserted timer", |pool| {
        let mut set = pool.task_set();
        set.insert(pool.schedule(HOUR, || ())?);
        set.next().unwrap()
    }),
];

fn set_of_one(pool: &Executor) -> corepool::TaskSet<()> {
    let mut set = pool.task_set();
    set.spawn(|| ());
    set
}

#[test]
fn a_task_that_waits_for_one_that_is_handed_back_gets_stopped() {
    bounded(|| {
        for (name, wait) in WAITS {
            for queue in STORING_QUEUES {
                let pool = sized(2, 2, queue).run_on_join(false).build().unwrap();
                pool.execute(|| _ = corepool::sleep(Duration::MAX)).unwrap();
                let (executor, (tell, told)) = (pool.executor(), mpsc::channel());
                pool.execute(move || tell.send(wait(&executor)).unwrap())
                    .unwrap();
                await_stats(&pool, |stats| {
                    stats.active == 2 && stats.queued + stats.scheduled == 1
                });
                let _kept = pool.shutdown_now();
                let result = told.recv_timeout(PATIENCE).expect(name);
                assert_is!((name, result), (_, Err(RunError::Task(TaskError::Stopped))));
                assert!(pool.await_termination(PATIENCE), "{name}");
            }
        }
    });
}

#[test]
fn a_wait_that_begins_after_the_stop_gets_stopped_too() {
    type Wait = fn(&Executor, TaskHandle<()>) -> Result<(), RunError>;
    let waits: [Wait; 4] = [
        |_, child| Ok(child.join()?),
        |_, child| Ok(block_on(child)?),
        |_, child| {
            assert!(child.wait_timeout(HOUR));
            Ok(child.join()?)
        },
        |pool, child| {
            let mut set = pool.task_set();
            set.insert(child);
            set.next().unwrap()
        },
    ];
    bounded(move || {
        for wait in waits {
            let (pool, gate) = (single(), Gate::new());
            let (executor, (tell, told), pass) = (pool.executor(), mpsc::channel(), gate.task());
            let parent = move || {
                let child = executor.submit(|| ()).unwrap();
                pass();
                tell.send(wait(&executor, child)).unwrap();
            };
            pool.execute(parent).unwrap();
            gate.await_arrivals(1);
            let kept = pool.shutdown_now();
            gate.open();
            let result = told.recv_timeout(PATIENCE);
            assert_is!(result, Ok(Err(RunError::Task(TaskError::Stopped))));
            assert!(kept.len() == 1 && pool.await_termination(PATIENCE));
        }
    });
}

#[test]
fn others_wait_for_a_task_that_is_handed_back() {
    bounded(|| {
        let ((pool, gate), other) = (busy(ThreadPool::single()), single());
        let [outside, elsewhere] = [1, 2].map(|n| pool.submit(move || n).unwrap());
        let elsewhere = other.submit(|| elsewhere.join()).unwrap();
        let kept = pool.shutdown_now();
        gate.open();
        stays("both wait", || {
            !outside.is_finished() && !elsewhere.is_finished()
        });
        kept.into_iter().for_each(corepool::Job::run);
        assert_is!((outside.join(), elsewhere.join()), (Ok(1), Ok(Ok(2))));
    });
}

#[test]
fn a_grace_period_ends_a_task_that_uses_a_batch() {
    fn endless() {
        _ = corepool::sleep(Duration::MAX);
    }
    let batches: [fn(&Executor); 4] = [
        |pool| pool.map(0..9, |_| endless()).for_each(drop),
        |pool| pool.map(0..9, |_| endless()).unordered().for_each(drop),
        |pool| drop(pool.invoke_all([endless; 9])),
        |pool| drop(pool.scope(|scope| (0..9).for_each(|_| _ = scope.spawn(endless)))),
    ];
    bounded(move || {
        for batch in batches {
            for end in [ThreadPool::shutdown_gracefully, ThreadPool::drain_blocking] {
                let pool = ThreadPool::fixed(2).build().unwrap();
                let executor = pool.executor();
                pool.execute(move || batch(&executor)).unwrap();
                await_stats(&pool, |stats| stats.active == 2 && stats.queued > 0);
                let _report = end(&pool, MOMENT);
                assert!(pool.await_termination(PATIENCE));
            }
        }
    });
}

#[test]
fn the_drop_still_waits_after_a_task_has_ended_its_own_pool() {
    bounded(|| {
        for end in [ThreadPool::shutdown_gracefully, ThreadPool::drain_blocking] {
            let (pool, first, second) = (Arc::new(single()), Gate::new(), Gate::new());
            let own = Arc::clone(&pool);
            let admin = start(&pool, &first, move || end(&own, HOUR).terminated);
            let last = pool.submit(second.task()).unwrap();
            first.open();
            assert!(!admin.join().unwrap());
            let dropper = thread::spawn(|| drop(Arc::into_inner(pool).unwrap()));
            stays("the drop waits", || !dropper.is_finished());
            second.open();
            dropper.join().unwrap();
            assert!(last.is_finished());
        }
    });
}

/// The join races the stop, which is still collecting a long queue.
#[test]
fn a_join_during_a_stop_gives_stopped() {
    for _ in 0..5 {
        bounded(|| {
            let (pool, ready) = (single(), Tally::new());
            let (same, announce) = (pool.executor(), ready.task());
            let parent = pool.spawn(move || {
                (0..50_000).for_each(|_| same.execute(|| ()).unwrap());
                let child = same.submit(|| ()).unwrap();
                announce();
                while !is_interrupted() {}
                child.join()
            });
            eventually("the queue is long", || ready.get() == 1);
            let _jobs = pool.shutdown_now();
            assert_is!(parent.join(), Ok(Err(TaskError::Stopped)));
        });
    }
}
