//! Groups share the workers and the queue.

use crate::fixtures::*;

#[test]
fn a_flood_gets_half_the_queue_and_a_quiet_group_finds_room() {
    across(1, queues_of(16), |builder| {
        let (pool, _gate) = busy(builder);
        let shares = ["a", "b", "c"].map(|name| fill(|| pool.task().group(name)));
        assert_eq!(shares, [8, 4, 2]);
        assert_eq!(groups(&pool), ["a 0+8", "b 0+4", "c 0+2"]);
        assert_eq!(fill(|| pool.task()), 2);
        assert_eq!(pool.stats().rejected_by.full, 4);
    });
}

#[test]
fn a_flood_alone_keeps_every_worker_busy_and_needs_no_place_for_that() {
    across(4, LIMITED_QUEUES, |builder| {
        let (pool, gate) = (builder.build().unwrap(), Gate::new());
        pool.prestart_core_threads().unwrap();
        for _ in 0..4 {
            pool.task().group("flood").execute(gate.task()).unwrap();
        }
        gate.await_arrivals(4);
        let share = pool.settings().queue.capacity() / 2;
        assert_eq!(fill(|| pool.task().group("flood")), share);
    });
}

#[test]
fn a_group_at_its_share_grows_the_pool_before_it_is_refused() {
    bounded(|| {
        for growth in GROWTHS {
            let pool = sized(1, 3, Queue::Bounded(8)).growth(growth).build();
            let (pool, gate) = (pool.unwrap(), Gate::new());
            let flood = || pool.task().group("flood").execute(gate.task());
            flood().unwrap();
            gate.await_arrivals(1);
            while flood().is_ok() {}
            gate.await_arrivals(3);
            assert_eq!(groups(&pool), ["flood 3+4"]);
        }
    });
}

#[test]
fn a_group_at_its_share_meets_the_policy() {
    across(1, queues_of(4), |builder| {
        let (pool, gate) = busy(builder);
        let flood = || pool.task().group("flood");
        assert_eq!(fill(flood), 2);
        let set = |policy| pool.reconfigure(|now| now.when_full = policy).unwrap();
        set(Policy::Discard);
        assert_is!(
            flood().submit(|| ()).unwrap().join(),
            Err(TaskError::Discarded)
        );
        set(Policy::CallerRuns);
        let ran_on = flood().submit(|| thread::current().id()).unwrap();
        assert_eq!(ran_on.join().unwrap(), thread::current().id());
        set(Policy::Block);
        thread::scope(|scope| {
            let gate = gate;
            scope.spawn(|| flood().execute(|| ()).unwrap());
            await_stats(&pool, |stats| stats.waiting == 1);
            pool.task().group("quiet").execute(|| ()).unwrap();
            assert_eq!(groups(&pool), ["flood 0+2", "quiet 0+1"]);
            gate.open();
        });
    });
}

#[test]
fn discard_oldest_evicts_only_from_the_newcomers_group() {
    across(1, [Queue::Bounded(4)], |builder| {
        let (pool, gate) = busy(builder.when_full(Policy::DiscardOldest));
        let log = Log::new();
        let send = |name: &'static str| {
            let task = match &name[..1] {
                "-" => pool.task(),
                group => pool.task().group(group),
            };
            task.execute(log.task(name)).unwrap();
        };
        // `a` has its share from `a1` on, and `c1` finds the queue full with nothing of its own.
        let names = ["b1", "-1", "a1", "a2", "-2", "-3", "c1"];
        names.into_iter().for_each(send);
        gate.open();
        finish(&pool);
        let mut ran = log.get();
        ran.sort();
        assert_eq!(ran, ["-2", "-3", "a2", "b1"]);
    });
}

#[test]
fn discard_oldest_by_priority_evicts_the_groups_least_urgent() {
    across(1, [Queue::Priority(5)], |builder| {
        let (pool, gate) = busy(builder.when_full(Policy::DiscardOldest));
        let log = Log::new();
        pool.task().priority(-9).execute(|| ()).unwrap();
        for priority in [3, 1, 2, 0] {
            let task = pool.task().group("g").priority(priority);
            task.execute(log.task(priority)).unwrap();
        }
        gate.open();
        assert_eq!(finish(&pool).dropped, 2);
        assert_eq!(log.get(), [3, 2]);
    });
}

#[test]
fn a_quiet_group_gets_the_next_worker_whatever_the_floods_priority() {
    let floods: [fn(&Executor) -> TaskBuilder<'_>; 2] =
        [|pool| pool.task().group("flood"), |pool| pool.task()];
    for flood in floods {
        across(2, STORING_QUEUES, move |builder| {
            let (pool, log) = (builder.build().unwrap(), Log::new());
            let [(_, first), _second] = [flood(&pool), flood(&pool)].map(hold);
            for _ in 0..10 {
                flood(&pool).priority(9).execute(log.task("flood")).unwrap();
            }
            let quiet = pool.task().group("quiet").submit(log.task("quiet"));
            first.open();
            quiet.unwrap().join().unwrap();
            assert_eq!(log.get()[0], "quiet");
        });
    }
}

#[test]
fn tasks_with_no_group_get_a_turn_beside_a_flood() {
    across(2, STORING_QUEUES, |builder| {
        let (pool, log) = (builder.build().unwrap(), Log::new());
        let flood = || pool.task().group("flood");
        let [(_, first), _second] = [flood(), flood()].map(hold);
        (0..10).for_each(|_| flood().execute(log.task("flood")).unwrap());
        let plain = pool.submit(log.task("plain")).unwrap();
        first.open();
        plain.join().unwrap();
        assert_eq!(log.get()[0], "plain");
    });
}

#[test]
fn priority_orders_a_groups_own_tasks() {
    across(1, [Queue::Priority(100)], |builder| {
        let ((pool, gate), log) = (busy(builder), Log::new());
        for task in [(1, 'a'), (3, 'b'), (1, 'c'), (2, 'd')] {
            let options = pool.task().group("g").priority(task.0);
            options.execute(log.task(task.1)).unwrap();
        }
        gate.open();
        finish(&pool);
        assert_eq!(log.get(), ['b', 'd', 'a', 'c']);
    });
}

/// Long beside an empty task.
const LONG: Duration = Duration::from_millis(20);

#[test]
fn groups_get_equal_time_and_not_equal_turns() {
    across(1, [Queue::Unbounded], |builder| {
        let quick_turns = with_enough_time(LONG, |long| {
            let (pool, quick) = (builder.clone().build().unwrap(), Tally::new());
            let (_, gate) = hold(pool.task().group("slow"));
            let seen = quick.clone();
            let look = move || (seen.get(), Instant::now());
            let second = pool.task().group("slow").submit(look).unwrap();
            (0..20).for_each(|_| pool.task().group("quick").execute(quick.task()).unwrap());
            thread::sleep(long);
            let opened = Instant::now();
            gate.open();
            let (quick_turns, started) = second.join().unwrap();
            (started - opened < long).then_some(quick_turns)
        });
        assert_eq!(quick_turns, 20);
    });
}

#[test]
fn an_idle_group_saves_no_credit() {
    across(1, [Queue::Unbounded], |builder| {
        let order = with_enough_time(LONG, |long| {
            let (pool, log) = (builder.clone().build().unwrap(), Log::new());
            let old = || pool.task().group("old");
            let (_, first) = hold(old());
            let second = Gate::new();
            let short = old().submit(second.task()).unwrap();
            old().execute(log.task("old")).unwrap();
            thread::sleep(long * 3);
            let opened = Instant::now();
            first.open();
            second.await_arrivals(1);
            for _ in 0..3 {
                let log = log.clone();
                let task = move || (thread::sleep(long), log.push("new")).1;
                pool.task().group("new").execute(task).unwrap();
            }
            second.open();
            short.join().unwrap();
            // The newcomer is owed the time of that task alone, which must be less than one turn.
            let was_short = opened.elapsed() < long;
            finish(&pool);
            was_short.then(|| log.get())
        });
        assert!(order[..2].contains(&"old"), "{order:?}");
    });
}

#[test]
fn the_limit_binds_each_named_group_and_can_change() {
    across(8, STORING_QUEUES, |builder| {
        let pool = builder.max_running_per_group(1).build().unwrap();
        let gate = Gate::new();
        for group in ["a", "a", "a", "b", "b"] {
            pool.task().group(group).execute(gate.task()).unwrap();
        }
        let _unnamed = occupy(&pool, 3);
        gate.await_arrivals(2);
        assert_eq!(groups(&pool), ["a 1+2", "b 1+1"]);
        pool.reconfigure(|now| now.max_running_per_group = Some(2))
            .unwrap();
        gate.await_arrivals(4);
        assert_eq!(groups(&pool), ["a 2+1", "b 2+0"]);
        gate.open();
        eventually("the groups are gone", || pool.groups().is_empty());
    });
}

#[test]
fn a_new_limit_reaches_thousands_of_groups() {
    bounded(|| {
        let builder = ThreadPool::fixed(3).max_running_per_group(1);
        let pool = builder.build().unwrap();
        let gate = Gate::new();
        // By name it comes after all the numbers.
        let last = || pool.task().group("last").execute(gate.task()).unwrap();
        last();
        last();
        gate.await_arrivals(1);
        let (_, one_key) = hold(pool.task().key("taken"));
        for group in 0..3000 {
            let task = pool.task().group(group).key("taken");
            task.execute(|| ()).unwrap();
        }
        assert_eq!(pool.stats().active, 2);
        pool.reconfigure(|settings| settings.max_running_per_group = Some(2))
            .unwrap();
        gate.await_arrivals(2);
        one_key.open();
        gate.open();
    });
}

#[test]
fn a_caller_does_not_run_a_task_past_its_groups_limit() {
    across(2, LIMITED_QUEUES, |builder| {
        let builder = builder.max_running_per_group(1);
        let pool = builder.when_full(Policy::CallerRuns).build().unwrap();
        thread::scope(|scope| {
            let (_, gate) = hold(pool.task().group("g"));
            scope.spawn(|| (0..2).for_each(|_| pool.task().group("g").execute(|| ()).unwrap()));
            await_stats(&pool, |stats| stats.waiting == 1);
            assert_eq!(pool.stats().caller_ran, 0);
            gate.open();
        });
    });
}

#[test]
fn a_permits_task_gets_its_place_past_its_groups_share() {
    across(1, queues_of(4), |builder| {
        let (pool, _gate) = busy(builder);
        for _ in 0..4 {
            let permit = pool.try_reserve().unwrap();
            permit.task().group("g").execute(|| ()).unwrap();
        }
        assert_eq!(groups(&pool), ["g 0+4"]);
    });
}
