//! `on_complete`: one call for every fate, in the context in which it was attached.

use std::cell::Cell;

use crate::fixtures::*;

/// Waits for the callback, and checks that it is then gone.
fn told<T: Send + 'static>(handle: TaskHandle<T>) -> impl FnOnce() -> Result<T, TaskError> {
    let (sender, results) = mpsc::channel();
    handle.on_complete(move |result| _ = sender.send(result));
    move || {
        let result = results.recv_timeout(PATIENCE).expect("it is called");
        let again = results.recv_timeout(PATIENCE).err();
        assert_eq!(again, Some(mpsc::RecvTimeoutError::Disconnected));
        result
    }
}

#[test]
fn it_hears_of_a_value_a_panic_a_cancel_and_an_expiry() {
    on_every_pool(1, |builder| {
        let (pool, gate) = busy(builder);
        let value = told(pool.spawn(|| 42));
        let keyed = told(pool.task().key(1).group("a").spawn(|| 7));
        let panic = told::<()>(pool.spawn(|| quiet_panic("in a task")));
        let late = told(pool.task().max_queue_wait(MOMENT).spawn(|| ()));
        let unwanted = pool.spawn(|| ());
        let (canceller, unwanted) = (unwanted.canceller(), told(unwanted));
        assert!(canceller.cancel());
        assert_is!(unwanted(), Err(TaskError::Cancelled));
        assert_is!(late(), Err(TaskError::Expired));
        gate.open();
        assert_is!((value(), keyed()), (Ok(42), Ok(7)));
        assert_is!(panic(), Err(TaskError::Panicked(_)));
    });
}

#[test]
fn it_hears_of_an_interrupt_and_a_time_out() {
    let pool = single();
    let running = start_endless(&pool);
    let (canceller, running) = (running.canceller(), told(running));
    assert!(canceller.cancel());
    assert_is!(running(), Err(TaskError::Interrupted));
    let slow = told(pool.task().max_run_time(MOMENT).spawn(endless));
    assert_is!(slow(), Err(TaskError::TimedOut));
}

#[test]
fn it_hears_of_an_eviction_a_stop_and_a_refusal() {
    let builder = sized(1, 1, Queue::Bounded(1)).when_full(Policy::DiscardOldest);
    let (pool, _gate) = busy(builder);
    let evicted = told(pool.spawn(|| ()));
    let queued = told(pool.submit(|| ()).unwrap());
    assert_is!(evicted(), Err(TaskError::Discarded));
    drop(pool.shutdown_now());
    assert_is!(queued(), Err(TaskError::Stopped));
    assert_is!(told(pool.spawn(|| ()))(), Err(TaskError::Rejected(_)));
}

#[test]
fn it_waits_for_a_job_that_was_handed_back() {
    let (pool, _gate) = busy(ThreadPool::single());
    let result = told(pool.spawn(|| 42));
    pool.shutdown_now().into_iter().for_each(corepool::Job::run);
    assert_is!(result(), Ok(42));
}

#[test]
fn it_hears_of_a_timer_and_of_the_last_attempt() {
    let pool = single();
    assert_is!(told(pool.schedule(MOMENT, || 42).unwrap())(), Ok(42));
    let mut attempts = 0;
    let retrying = pool.task().submit_retrying([MOMENT; 2], move || {
        attempts += 1;
        Err::<(), _>(attempts)
    });
    assert_is!(told(retrying.unwrap())(), Ok(Err(3)));
}

#[test]
fn on_a_settled_task_it_runs_here_and_now() {
    let (pool, seen) = (single(), Log::new());
    let handle = pool.spawn(|| ());
    assert!(handle.wait_timeout(PATIENCE));
    drop(pool);
    let look = seen.probe(thread_name);
    handle.on_complete(move |_| look());
    assert_eq!(seen.get(), [thread_name()]);
}

#[test]
fn it_takes_over_from_a_poll() {
    let (pool, gate) = busy(ThreadPool::single());
    let result = told(pending(pool.spawn(|| 42)));
    gate.open();
    assert_is!(result(), Ok(42));
}

#[test]
fn it_may_use_the_pool_and_its_panic_is_counted() {
    let (pool, gate) = busy(ThreadPool::single());
    let (executor, ran) = (pool.executor(), Tally::new());
    let next = ran.task();
    pool.spawn(|| ()).on_complete(move |_| {
        executor.spawn(next).join().unwrap();
        quiet_panic("in a callback");
    });
    gate.open();
    eventually("the next task runs", || ran.get() == 1);
    assert_eq!(finish(&pool).panicked, 1);
}

#[test]
fn one_that_blocks_counts_as_busy_so_another_worker_takes_the_next_task() {
    for is_keyed in [false, true] {
        let pool = ThreadPool::fixed(2).build().unwrap();
        let (task, callback) = (Gate::new(), Gate::new());
        pool.prestart_core_threads().unwrap();
        let options = if is_keyed {
            pool.task().key(1)
        } else {
            pool.task()
        };
        let block = callback.task();
        options.spawn(task.task()).on_complete(move |_| block());
        task.open();
        callback.await_arrivals(1);
        assert_eq!(pool.stats().active, 1);
        assert!(pool.spawn(|| ()).wait_timeout(PATIENCE));
    }
}

#[test]
fn one_that_blocks_does_not_hold_up_the_interrupt() {
    let (pool, callback, ended) = (single(), Gate::new(), Tally::new());
    let (block, end) = (callback.task(), ended.task());
    pool.pause();
    let task = pool.task().max_run_time(MOMENT).spawn(move || {
        _ = endless();
        end();
    });
    task.on_complete(move |_| block());
    pool.resume();
    eventually("the task ends", || ended.get() == 1);
}

#[test]
fn those_of_one_key_run_in_order() {
    let (pool, order) = (ThreadPool::fixed(4).build().unwrap(), Log::new());
    pool.pause();
    for n in 0..200 {
        let order = order.clone();
        let task = pool.task().key(1).spawn(move || n);
        task.on_complete(move |n| order.push(n.unwrap()));
    }
    pool.resume();
    assert!(pool.wait_idle(PATIENCE));
    assert_eq!(order.get(), Vec::from_iter(0..200));
}

#[test]
fn it_has_the_context_of_the_call_that_attached_it() {
    thread_local!(static REQUEST: Cell<u32> = const { Cell::new(0) });
    let (pool, gate) = busy(ThreadPool::single().decorator(|| {
        let request = REQUEST.get();
        move |task: TaskRun<'_>| {
            let before = REQUEST.replace(request);
            task.run();
            REQUEST.set(before);
        }
    }));
    let (sender, seen) = mpsc::channel();
    REQUEST.set(1);
    let handle = pool.spawn(|| REQUEST.get());
    REQUEST.set(2);
    handle.on_complete(move |own| sender.send((own.unwrap(), REQUEST.get())).unwrap());
    REQUEST.set(3);
    gate.open();
    assert_eq!(seen.recv_timeout(PATIENCE), Ok((1, 2)));
}

#[test]
fn a_long_chain_on_settled_tasks_does_not_overflow_the_stack() {
    fn again(pool: Executor, calls: Tally) {
        pool.spawn(|| ()).on_complete(move |_| {
            calls.bump();
            if calls.get() < 50_000 {
                again(pool, calls);
            }
        });
    }
    let (closed, calls) = (single().executor(), Tally::new());
    again(closed, calls.clone());
    assert_eq!(calls.get(), 50_000);
}
