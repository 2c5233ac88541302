//! No user code runs under a lock of the pool: each kind of callback calls back into it.

use crate::fixtures::*;

/// A callback that takes the pool's locks, and counts the times that it got through.
fn reenter(own: &OwnPool, done: &Tally) -> impl Fn() + Clone + Send + Sync + use<> {
    let (own, done) = (own.clone(), done.clone());
    move || {
        let pool = own.get();
        pool.stats();
        pool.reconfigure(|s| s.keep_alive += MOMENT).unwrap();
        done.bump();
    }
}

/// A pool with its one worker held, and [`reenter`] for it.
fn held(
    builder: Builder,
) -> (
    Arc<ThreadPool>,
    Gate,
    Tally,
    impl Fn() + Clone + Send + Sync,
) {
    let (own, done) = (OwnPool::default(), Tally::new());
    let pool = own.build(builder);
    let (gate, callback) = (occupy(&pool, 1), reenter(&own, &done));
    (pool, gate, done, callback)
}

#[test]
fn from_every_hook_the_factory_the_handler_and_a_decorator() {
    bounded(|| {
        let (own, done) = (OwnPool::default(), Tally::new());
        let [start, stop, end, before, after, factory, handler, capture] =
            [(); 8].map(|()| reenter(&own, &done));
        let builder = ThreadPool::single()
            .on_thread_start(start)
            .on_thread_stop(stop)
            .on_terminated(end)
            .before_task(move |_| before())
            .after_task(move |_, _| after())
            .rejection_handler(move |_| handler())
            .thread_factory(move |thread, body| {
                factory();
                thread.spawn(body)
            })
            .decorator(move || {
                capture();
                let wrap = capture.clone();
                move |task: TaskRun<'_>| {
                    wrap();
                    task.run();
                }
            });
        let pool = own.build(builder);
        call(&pool, || ());
        assert_eq!(finish(&pool).panicked, 0);
        assert!(pool.execute(|| ()).is_err());
        assert_eq!(done.get(), 10, "both submissions capture");
    });
}

#[test]
fn from_the_destructor_of_a_capture_whatever_drops_it() {
    bounded(|| {
        for queue in [Queue::Bounded(1), Queue::Priority(1)] {
            let (pool, gate, done, callback) =
                held(sized(1, 1, queue).when_full(Policy::DiscardOldest));
            let task = || holding(OnDrop(callback.clone()));
            assert!(pool.submit(task()).unwrap().cancel());
            assert_eq!(done.get(), 1, "cancelled");
            pool.task()
                .deadline(Instant::now())
                .execute(task())
                .unwrap();
            pool.execute(task()).unwrap();
            // On a slow machine the clock thread comes first, and another thread drops the task.
            eventually("it has expired", || done.get() == 2);
            pool.task().priority(1).execute(task()).unwrap();
            assert_eq!(done.get(), 3, "evicted");
            pool.reconfigure(|s| s.when_full = Policy::Discard).unwrap();
            pool.execute(task()).unwrap();
            assert_eq!(done.get(), 4, "discarded");
            block_on(pool.try_run(task())).unwrap_err();
            assert_eq!(done.get(), 5, "refused");
            drop(pending(pool.run(task())));
            assert_eq!(done.get(), 6, "withdrawn from the line");
            let _waiting = pending(pool.run(task()));
            drop(pool.shutdown_now());
            assert_eq!(done.get(), 8, "turned away, and handed back");
            gate.open();
            finish(&pool);
        }
    });
}

#[test]
fn from_the_destructor_of_a_result_or_a_payload() {
    bounded(|| {
        let (pool, gate, done, callback) = held(ThreadPool::single());
        let [result, payload] = [(); 2].map(|()| OnDrop(callback.clone()));
        drop(pool.submit(|| result).unwrap());
        pool.execute(|| std::panic::resume_unwind(Box::new(payload)))
            .unwrap();
        gate.open();
        finish(&pool);
        assert_eq!(done.get(), 2);
    });
}

#[test]
fn from_a_task_that_its_caller_runs() {
    bounded(|| {
        let (pool, _gate, done, callback) =
            held(sized(1, 1, Queue::Handoff).when_full(Policy::CallerRuns));
        pool.execute(callback).unwrap();
        assert_eq!(done.get(), 1);
    });
}

#[test]
fn from_every_waker_as_it_is_woken() {
    bounded(|| {
        let (pool, gate, done, callback) = held(sized(1, 1, Queue::Bounded(1)));
        let waker = waker(callback);
        let mut handle = pool.submit(|| ()).unwrap();
        let (mut room, mut end) = (pool.reserve(), pool.terminated());
        assert!(poll(&mut handle, &waker).is_pending());
        assert!(poll(&mut room, &waker).is_pending());
        assert!(poll(&mut end, &waker).is_pending());
        gate.open();
        eventually("there is room, and a result", || done.get() == 2);
        finish(&pool);
        assert_eq!(done.get(), 3);
    });
}

#[test]
fn from_the_destructor_of_a_waker_that_is_replaced_or_given_up() {
    bounded(|| {
        fn twice<F: Future + Unpin>(mut future: F, waker: impl Fn() -> Waker) {
            assert!(poll(&mut future, &waker()).is_pending());
            assert!(poll(&mut future, &waker()).is_pending());
        }
        let (pool, gate, done, callback) = held(sized(1, 1, Queue::Bounded(1)));
        let waker = || {
            let held = OnDrop(callback.clone());
            waker(move || _ = &held)
        };
        twice(pool.submit(|| ()).unwrap(), waker);
        twice(pool.reserve(), waker);
        twice(pool.run(|| ()), waker);
        twice(pool.terminated(), waker);
        gate.open();
        finish(&pool);
        assert_eq!(done.get(), 8);
    });
}

#[test]
fn from_a_waker_that_polls_its_own_handle() {
    bounded(|| {
        let (pool, gate) = busy(ThreadPool::single());
        let handle = Arc::new(Mutex::new(pool.submit(|| 42).unwrap()));
        let (shared, (send, result)) = (Arc::clone(&handle), mpsc::channel());
        let waker = waker(move || send.send(poll_once(&mut *shared.lock().unwrap())).unwrap());
        assert!(poll(&mut *handle.lock().unwrap(), &waker).is_pending());
        gate.open();
        assert_is!(result.recv().unwrap(), Poll::Ready(Ok(42)));
    });
}

#[test]
fn from_a_handler_that_replaces_itself_and_from_its_destructor() {
    bounded(|| {
        let (pool, _gate, done, callback) = held(sized(1, 1, Queue::Handoff));
        let (own, held) = (Arc::downgrade(&pool), OnDrop(callback));
        pool.set_rejection_handler(move |_| {
            let _held = &held;
            own.upgrade()
                .unwrap()
                .set_rejection_handler(|task| task.run());
        });
        assert!(pool.execute(|| ()).is_err());
        assert_eq!((done.get(), call(&pool, || 42)), (1, 42));
    });
}

#[test]
fn a_factory_and_the_start_hook_may_submit() {
    bounded(|| {
        let (own, log) = (OwnPool::default(), Log::new());
        let submit = |who: &'static str| {
            let (own, log) = (own.clone(), log.clone());
            move || {
                log.push((
                    who,
                    own.get()
                        .execute(|| ())
                        .map_err(|rejected| rejected.reason()),
                ))
            }
        };
        let in_factory = submit("factory");
        let pool = own.build(
            ThreadPool::single()
                .on_thread_start(submit("hook"))
                .thread_factory(move |thread, body| {
                    in_factory();
                    thread.spawn(body)
                }),
        );
        call(&pool, || ());
        assert_eq!(finish(&pool).completed, 2);
        assert_eq!(
            log.get(),
            [("factory", Err(RejectReason::NoThread)), ("hook", Ok(()))]
        );
    });
}

/// Starts a task that waits at the gate with `callback` registered.
fn listening(
    pool: &Executor,
    gate: &Gate,
    callback: impl FnOnce() + Send + 'static,
) -> TaskHandle<()> {
    let wait = gate.task();
    let handle = pool.submit(move || {
        let _guard = on_interrupt(callback);
        wait();
    });
    gate.await_arrivals(1);
    handle.unwrap()
}

#[test]
fn from_an_interrupt_callback() {
    bounded(|| {
        let (own, done) = (OwnPool::default(), Tally::new());
        let pool = own.build(ThreadPool::single());
        let gate = Gate::new();
        listening(&pool, &gate, reenter(&own, &done));
        pool.shutdown_now();
        assert_eq!(done.get(), 1);
    });
}

#[test]
fn an_interrupt_callback_may_stop_the_pool() {
    bounded(|| {
        let pool = Arc::new(single());
        let (gate, own) = (Gate::new(), Arc::clone(&pool));
        let handle = listening(&pool, &gate, move || drop(own.shutdown_now()));
        assert!(handle.cancel());
        assert_eq!(pool.state(), State::Stop);
    });
}

#[test]
fn an_interrupt_callback_may_cancel_its_own_task() {
    bounded(|| {
        let (pool, gate) = (single(), Gate::new());
        let (send, own) = mpsc::channel::<Arc<TaskHandle<()>>>();
        let handle = Arc::new(listening(&pool, &gate, move || {
            assert!(own.recv().unwrap().cancel())
        }));
        send.send(Arc::clone(&handle)).unwrap();
        pool.shutdown_now();
        assert!(handle.is_finished());
    });
}

#[test]
fn a_second_interrupter_does_not_wait_for_the_first_ones_callback() {
    bounded(|| {
        let pool = single();
        let (gate, in_callback) = (Gate::new(), Gate::new());
        let handle = listening(&pool, &gate, in_callback.task());
        let canceller = thread::spawn(move || handle.cancel());
        in_callback.await_arrivals(1);
        pool.shutdown_now();
        in_callback.open();
        assert!(canceller.join().unwrap());
    });
}
