//! `WouldDeadlock` for each wait that could never end, and for no other.

use crate::fixtures::*;

#[test]
fn a_task_joins_one_of_its_own_group_at_the_limit() {
    in_every_place(2, LIMITED_QUEUES, |builder, place| {
        let pool = builder.max_running_per_group(1).build().unwrap();
        let parent = |pool: Executor| pool.task().group("g").spawn(|| 42).join();
        assert_is!(place.run(&pool, |task| task.group("g"), parent), Ok(Ok(42)));
    });
}

#[test]
fn a_scope_on_the_tasks_own_key_fails() {
    in_every_place(2, LIMITED_QUEUES, |builder, place| {
        let parent = |pool: Executor| pool.task().key("k").scope(|scope| _ = scope.spawn(|| ()));
        let ended = place.run(&builder.build().unwrap(), |task| task.key("k"), parent);
        assert_is!(
            ended,
            Ok(Err(RunError::Task(TaskError::WouldDeadlock)
                | RunError::Rejected(RejectReason::WouldDeadlock)))
        );
    });
}

#[test]
fn a_wait_for_room_behind_the_own_key_fails_beside_a_permit_or_another_task() {
    in_every_place(4, LIMITED_QUEUES, |builder, place| {
        let options: Options = |task| task.key("k").group("k");
        for (permits, tasks) in [(0, 0), (1, 0), (0, 1)] {
            let pool = builder.clone().build().unwrap();
            let _other = occupy(&pool, tasks);
            let _permits = Vec::from_iter((0..permits).map(|_| pool.try_reserve().unwrap()));
            let flood = move |pool: Executor| loop {
                if let Err(refused) = options(pool.task()).execute(|| ()) {
                    break refused.reason();
                }
            };
            assert_is!(
                place.run(&pool, options, flood),
                Ok(RejectReason::WouldDeadlock)
            );
        }
    });
}

#[test]
fn a_circle_through_a_groups_limit_ends_beside_a_permit() {
    in_every_place(4, LIMITED_QUEUES, |builder, place| {
        let pool = builder.max_running_per_group(1).build().unwrap();
        let _permit = pool.try_reserve().unwrap();
        let outer = |pool: Executor| {
            let (same, gate) = (pool.clone(), Gate::new());
            let plain = start(&pool, &gate, move || {
                same.task().group("g").spawn(|| 42).join()
            });
            gate.open();
            plain.join().and_then(|inner| inner)
        };
        let ended = place.run(&pool, |task| task.group("g"), outer).unwrap();
        assert_is!(ended, Ok(42) | Err(TaskError::WouldDeadlock));
    });
}

#[test]
fn a_scope_ends_though_its_interrupted_task_waits_for_room() {
    across(2, queues_of(1), |builder| {
        let pool = builder.when_full(Policy::Block).build().unwrap();
        let same = pool.executor();
        let refusal = call(&pool, move || {
            let (gate, mut refusal) = (Gate::new(), None);
            let scope = same.scope(|scope| {
                let task = scope.spawn(|| {
                    gate.task()();
                    same.execute(|| ()).unwrap();
                    refusal = same.execute(|| ()).err().map(|refused| refused.reason());
                });
                gate.await_arrivals(1);
                task.cancel();
                gate.open();
            });
            scope.map(|()| refusal)
        });
        assert_is!(refusal, Ok(Some(RejectReason::WouldDeadlock)));
    });
}

#[test]
fn a_circle_through_a_scope_and_its_owners_key_ends() {
    in_every_place(3, LIMITED_QUEUES, |builder, place| {
        let owner = |pool: Executor| {
            let mut later = None;
            let scope = pool.scope(|scope| {
                let gate = Gate::new();
                let (wait, pool, later) = (gate.task(), &pool, &mut later);
                scope.execute(move || {
                    wait();
                    *later = Some(pool.task().key("k").invoke_all([|| ()]));
                });
                gate.await_arrivals(1);
                gate.open();
                await_stats(pool, |stats| stats.queued + stats.waiting == 1);
                thread::sleep(MOMENT);
            });
            scope.map(|()| later.unwrap())
        };
        let later = place.run(&builder.build().unwrap(), |task| task.key("k"), owner);
        let later = later.unwrap().unwrap().map(|mut results| results.remove(0));
        assert_is!(
            later,
            Ok(Err(TaskError::WouldDeadlock))
                | Err(RunError::Rejected(RejectReason::WouldDeadlock))
        );
    });
}

#[test]
fn a_pool_with_no_max_finds_a_deadlock() {
    bounded(|| {
        let builder = ThreadPool::cached().when_full(Policy::Block);
        let pool = builder.max_running_per_group(1).build().unwrap();
        let parent = |pool: Executor| pool.task().group("g").execute(|| ()).unwrap_err().reason();
        let reason = Place::Worker.run(&pool, |task| task.group("g"), parent);
        assert_is!(reason, Ok(RejectReason::WouldDeadlock));
    });
}

/// The joiner races the start of the timer's thread.
#[test]
fn a_join_counts_on_a_thread_that_a_timer_will_start() {
    bounded(|| {
        for _ in 0..100 {
            let pool = ThreadPool::cached().run_on_join(false).build().unwrap();
            let (same, soon) = (pool.executor(), Duration::from_millis(1));
            let joined = call(&pool, move || same.schedule(soon, || 42).unwrap().join());
            assert_is!(joined, Ok(42));
        }
    });
}

#[test]
fn a_wait_for_room_counts_on_the_end_of_a_pause() {
    across(4, LIMITED_QUEUES, |builder| {
        let (pool, gate) = (
            builder.when_full(Policy::Block).build().unwrap(),
            Gate::new(),
        );
        let same = pool.executor();
        let producer = start(&pool, &gate, move || {
            (0..10).all(|_| same.execute(|| ()).is_ok())
        });
        pool.pause();
        gate.open();
        await_stats(&pool, |stats| stats.waiting == 1);
        pool.resume();
        assert_is!(producer.join(), Ok(true));
    });
}

#[test]
fn a_key_of_another_pool_is_not_the_joiners_own() {
    across(2, queues_of(2), |builder| {
        let (front, back) = (
            single(),
            builder.when_full(Policy::CallerRuns).build().unwrap(),
        );
        let (_, gate) = hold(back.task().key("k"));
        let (later, same) = (back.task().key("k").submit(|| 42).unwrap(), back.executor());
        let joins = Tally::new();
        let announce = joins.task();
        let join = move |_| (announce(), later.join()).1;
        let outer = move || Place::Caller.run(&same, |task| task, join);
        let outer = front.task().key("k").submit(outer).unwrap();
        eventually("it joins", || joins.get() == 1);
        stays("it waits", || !outer.is_finished());
        gate.open();
        assert_is!(outer.join(), Ok(Ok(Ok(42))));
    });
}

#[test]
fn a_join_runs_an_earlier_task_of_the_key_whose_submitter_waits_for_room() {
    let earlier: [fn(TaskBuilder<'_>) -> bool; 2] = [
        |task| task.submit(|| ()).is_ok(),
        |task| task.submit_retrying([MOMENT], || Ok::<(), ()>(())).is_ok(),
    ];
    for submit in earlier {
        across(1, queues_of(1), move |builder| {
            let (pool, gate) = (
                builder.when_full(Policy::Block).build().unwrap(),
                Gate::new(),
            );
            let same = pool.executor();
            let outer = start(&pool, &gate, move || {
                same.task().key("k").invoke_all([|| 42])
            });
            pool.execute(|| ()).unwrap();
            thread::scope(|scope| {
                let _gate = gate;
                scope.spawn(|| assert!(submit(pool.task().key("k"))));
                await_stats(&pool, |stats| stats.waiting == 1);
            });
            assert_is!(outer.join().unwrap().unwrap().remove(0), Ok(42));
        });
    }
}
