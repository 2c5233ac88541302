//! Destructors, wakers and callbacks that block, and the tasks that must not wait for them.

use crate::fixtures::*;

#[test]
fn an_expired_tasks_destructor_holds_up_no_task_deadline_or_timer() {
    bounded(|| {
        for queue in ALL_QUEUES {
            let ((pool, gate), closing) = (busy(sized(1, 1, queue)), Gate::new());
            for count in 1..=3 {
                let capture = holding(OnDrop(closing.task()));
                let mut set = pool.task().max_queue_wait(MOMENT * 4).task_set();
                // On a slow machine, the task may expire on the thread that spawns it.
                let spawner = thread::spawn(move || {
                    set.spawn(capture);
                    set
                });
                closing.await_arrivals(count);
                drop(spawner);
            }
            let late = block_on(pool.task().max_queue_wait(MOMENT).run(|| ()));
            assert_is!(late, Err(RunError::Task(TaskError::Expired)));
            let next = pending(pool.run(|| 1));
            gate.open();
            assert_is!(block_on(next), Ok(1));
            assert_is!(pool.schedule(MOMENT, || 2).unwrap().join(), Ok(2));
        }
    });
}

#[test]
fn a_waker_that_blocks_at_a_time_out_holds_up_no_other() {
    bounded(|| {
        let (pool, waking) = (ThreadPool::fixed(3).build().unwrap(), Gate::new());
        let (gate, mut blocked) = (Gate::new(), Vec::new());
        pool.pause();
        for _ in 0..2 {
            let mut handle = pool
                .task()
                .max_run_time(MOMENT)
                .submit(gate.task())
                .unwrap();
            assert!(poll(&mut handle, &waker(waking.task())).is_pending());
            blocked.push(handle);
        }
        pool.resume();
        waking.await_arrivals(2);
        let third = pool.task().max_run_time(MOMENT).submit(gate.task());
        assert_is!(block_on(third.unwrap()), Err(TaskError::TimedOut));
    });
}

#[test]
fn an_interrupt_callback_that_blocks_holds_up_no_timer_or_deadline() {
    bounded(|| {
        let pool = ThreadPool::fixed(2).max_run_time(HOUR).build().unwrap();
        let (gate, calling) = (Gate::new(), Gate::new());
        let (wait, callback) = (gate.task(), calling.task());
        let task = move || {
            let _guard = on_interrupt(callback);
            wait();
        };
        let stuck = pool.task().max_run_time(MOMENT).submit(task).unwrap();
        calling.await_arrivals(1);
        assert_is!(stuck.join(), Err(TaskError::TimedOut));
        assert_is!(pool.schedule(MOMENT, || 1).unwrap().join(), Ok(1));
    });
}

#[test]
fn a_cancelled_tasks_destructor_holds_up_nobody_who_gets_its_room() {
    bounded(|| {
        let ((pool, gate), closing) = (busy(sized(1, 1, Queue::Bounded(1))), Gate::new());
        let queued = pool.submit(holding(OnDrop(closing.task()))).unwrap();
        let next = pending(pool.run(|| 1));
        let canceller = thread::spawn(move || queued.cancel());
        closing.await_arrivals(1);
        gate.open();
        assert_is!(block_on(next), Ok(1));
        closing.open();
        assert!(canceller.join().unwrap());
    });
}

#[test]
fn an_evicted_tasks_destructor_does_not_hold_up_the_newcomer() {
    bounded(|| {
        let builder = sized(1, 1, Queue::Bounded(1)).when_full(Policy::DiscardOldest);
        let ((pool, gate), closing, ran) = (busy(builder), Gate::new(), Tally::new());
        pool.execute(holding(OnDrop(closing.task()))).unwrap();
        let (executor, newcomer) = (pool.executor(), ran.task());
        let submitter = thread::spawn(move || executor.execute(newcomer).unwrap());
        closing.await_arrivals(1);
        gate.open();
        eventually("the newcomer runs", || ran.get() == 1);
        closing.open();
        submitter.join().unwrap();
    });
}
