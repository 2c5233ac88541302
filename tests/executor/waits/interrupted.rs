//! An interrupt ends a join, and no other wait.

use crate::fixtures::*;

#[test]
fn a_time_out_ends_a_join_and_the_joined_task_goes_on() {
    in_every_place(3, LIMITED_QUEUES, |builder, place| {
        let (pool, other) = (builder.build().unwrap(), single());
        let (gate, log) = (Gate::new(), Log::new());
        let joined = [&pool, &other].map(|pool| start(pool, &gate, log.probe(is_interrupted)));
        let (send, seen) = mpsc::channel();
        let joiner = move |_| send.send(joined.map(TaskHandle::join)).unwrap();
        let ended = place.run(&pool, |task| task.max_run_time(MOMENT), joiner);
        assert_is!(ended, Err(TaskError::TimedOut));
        assert_is!(
            seen.recv().unwrap(),
            [Err(TaskError::Interrupted), Err(TaskError::Interrupted)]
        );
        gate.open();
        eventually("both end", || log.get().len() == 2);
        assert_eq!(log.get(), [false, false]);
    });
}

#[test]
fn an_interrupt_reaches_the_task_that_the_join_is_running() {
    on_all(&ALL_QUEUES, 1, |builder| {
        let (pool, started) = (builder.build().unwrap(), Tally::new());
        let (same, announce) = (pool.executor(), started.task());
        let (send, seen) = mpsc::channel();
        let child = move || (announce(), endless()).1;
        let parent = pool.spawn(move || send.send(same.spawn(child).join()).unwrap());
        eventually("the child runs", || started.get() == 1);
        assert!(parent.cancel());
        assert_is!(seen.recv().unwrap(), Err(TaskError::Interrupted));
    });
}

#[test]
fn a_scoped_join_ends_and_its_scope_still_waits() {
    across(2, ALL_QUEUES, |builder| {
        let (pool, gate) = (builder.build().unwrap(), Gate::new());
        let (same, wait, left) = (pool.executor(), gate.task(), Tally::new());
        let (leave, (send, seen)) = (left.task(), mpsc::channel());
        let parent = pool.spawn(move || {
            _ = same.scope(|scope| send.send(scope.spawn(wait).join()).unwrap());
            leave();
        });
        gate.await_arrivals(1);
        parent.cancel();
        assert_is!(
            seen.recv().unwrap(),
            Err(RunError::Task(TaskError::Interrupted))
        );
        stays("the scope waits", || left.get() == 0);
        gate.open();
        eventually("the scope ends", || left.get() == 1);
    });
}

#[test]
fn an_interrupted_task_can_still_wait_for_its_cleanup() {
    on_all(&ALL_QUEUES, 1, |builder| {
        for threads in [1, 2] {
            let pool = builder.clone().max_threads(threads).build().unwrap();
            let (same, gate, (send, seen)) = (pool.executor(), Gate::new(), mpsc::channel());
            let task = start(&pool, &gate, move || {
                let cleanup = same.spawn(is_interrupted);
                cleanup.wait_timeout(Duration::MAX);
                send.send((is_interrupted(), cleanup.join())).unwrap();
            });
            task.cancel();
            gate.open();
            assert_is!(seen.recv().unwrap(), (true, Ok(false)));
        }
    });
}
