//! `Canceller`, and interrupt callbacks that block.

use corepool::on_interrupt_blocking;

use crate::fixtures::*;

#[test]
fn a_canceller_interrupts_a_task_whose_handle_is_being_joined() {
    fn shared<T: Clone + Send + Sync + 'static>(value: T) -> T {
        value
    }
    on_every_pool(1, |builder| {
        let pool = builder.build().unwrap();
        let handle = start_endless(&pool);
        let canceller = shared(handle.canceller());
        let joiner = thread::spawn(move || handle.join());
        assert!(canceller.clone().cancel());
        assert_is!(joiner.join().unwrap(), Err(TaskError::Interrupted));
        assert!(!canceller.cancel());
        assert!(!on_worker(&pool, is_interrupted));
    });
}

#[test]
fn a_canceller_frees_a_queued_tasks_room_and_captures_though_the_handle_is_gone() {
    on_roomy_pools(1, |builder| {
        let ((pool, _gate), dropped) = (busy(builder), Tally::new());
        let canceller = pool.submit(holding(dropped.on_drop())).unwrap().canceller();
        assert!(canceller.cancel());
        let stats = pool.stats();
        assert_eq!((stats.queued, stats.dropped_by.cancelled), (0, 1));
        assert_eq!(dropped.get(), 1);
    });
}

#[test]
fn a_late_canceller_changes_nothing_and_keeps_no_result_alive() {
    let (pool, dropped) = (single(), Tally::new());
    let result = dropped.on_drop();
    let handle = pool.submit(|| result).unwrap();
    let canceller = handle.canceller();
    assert!(handle.wait_timeout(PATIENCE) && !canceller.cancel());
    drop((handle, pool));
    assert_eq!(dropped.get(), 1);
    assert!(!canceller.cancel());
}

#[test]
fn a_run_can_be_cancelled_before_it_is_polled_and_while_it_waits_for_room() {
    on_limited_pools(Policy::Abort, 1, |builder| {
        let ((pool, _gate), ran) = (full(builder), Tally::new());
        for run in [pool.run(ran.task()), pending(pool.run(ran.task()))] {
            assert!(run.canceller().cancel());
            assert_is!(block_on(run), Err(RunError::Task(TaskError::Cancelled)));
        }
        assert_eq!((pool.stats().waiting, ran.get()), (0, 0));
    });
}

#[test]
fn a_blocking_callback_holds_up_its_guard_and_not_the_interrupter() {
    let interrupts: [fn(&ThreadPool, &TaskHandle<()>); 2] = [
        |_, handle| assert!(handle.cancel()),
        |pool, _| drop(pool.shutdown_now()),
    ];
    for interrupt in interrupts {
        bounded(move || {
            let (pool, log, callback) = (single(), Log::new(), Gate::new());
            let (wait, own) = (callback.task(), log.clone());
            let task = move || {
                let (done, (begin, began)) = (own.task("callback done"), mpsc::channel());
                let guard = on_interrupt_blocking(move || {
                    begin.send(()).unwrap();
                    wait();
                    done()
                });
                own.push("armed");
                endless().unwrap_err();
                // A guard that is dropped first keeps its callback from starting.
                began.recv().unwrap();
                drop(guard);
                own.push("guard dropped");
            };
            let handle = pool.submit(task).unwrap();
            eventually("it is armed", || log.get() == ["armed"]);
            interrupt(&pool, &handle);
            callback.await_arrivals(1);
            stays("the guard waits", || log.get() == ["armed"]);
            callback.open();
            finish(&pool);
            assert_eq!(log.get(), ["armed", "callback done", "guard dropped"]);
        });
    }
}

#[test]
fn a_blocking_callback_ends_a_wait_at_a_time_out_or_if_it_comes_late() {
    for is_late in [false, true] {
        bounded(move || {
            let (pool, (report, reported)) = (single(), mpsc::channel());
            let task = move || {
                _ = is_late.then(endless);
                let (cancel, query) = mpsc::sync_channel(0);
                let _guard = on_interrupt_blocking(move || cancel.send("cancelled").unwrap());
                report.send(query.recv()).unwrap();
            };
            pool.task().max_run_time(MOMENT).execute(task).unwrap();
            assert_eq!(reported.recv(), Ok(Ok("cancelled")));
        });
    }
}

#[test]
fn a_blocking_callback_never_runs_once_its_guard_is_gone() {
    bounded(|| {
        let (pool, late) = (single(), Tally::new());
        for step in 0..300 {
            let (late, (armed, is_armed)) = (late.clone(), mpsc::channel());
            let task = move || {
                let released = Tally::new();
                let seen = released.clone();
                let guard = on_interrupt_blocking(move || _ = (seen.get() > 0).then(late.task()));
                armed.send(()).unwrap();
                thread::sleep(Duration::from_micros(step));
                drop(guard);
                released.bump();
            };
            let handle = pool.submit(task).unwrap();
            is_armed.recv().unwrap();
            handle.cancel();
        }
        finish(&pool);
        stays("none was late", || late.get() == 0);
    });
}

#[test]
fn a_blocking_callback_that_is_not_set_off_is_dropped() {
    let (pool, ran, dropped) = (single(), Tally::new(), Tally::new());
    let (run, capture) = (ran.task(), dropped.on_drop());
    call(&pool, || {
        drop(on_interrupt_blocking(move || {
            run();
            drop(capture);
        }))
    });
    drop(on_interrupt_blocking(ran.task()));
    pool.shutdown_now();
    assert_eq!((ran.get(), dropped.get()), (0, 1));
}

#[test]
fn a_panic_in_a_blocking_callback_is_counted() {
    bounded(|| {
        let pool = single();
        let task = || {
            endless().unwrap_err();
            drop(on_interrupt_blocking(|| quiet_panic("no server")));
        };
        pool.task().max_run_time(MOMENT).execute(task).unwrap();
        assert_eq!(finish(&pool).panicked, 1);
    });
}
