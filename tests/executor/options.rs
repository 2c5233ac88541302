//! A task's options on timers, batches and scopes.

use std::convert::Infallible;
use std::ops::ControlFlow::Break;

use corepool::{Repeat, TaskBuilder};

use crate::fixtures::*;

type Way = fn(TaskBuilder<'_>, fn()) -> Result<(), RunError>;

fn outcome(handle: TaskHandle<()>) -> Result<(), RunError> {
    handle.join().map_err(RunError::Task)
}

/// Each makes a series that ends with its first run, and waits for it.
const SERIES: [Way; 2] = [
    |options, task| {
        let (repeat, run) = (Repeat::fixed_rate(MOMENT).unwrap(), move || {
            task();
            Break(())
        });
        outcome(options.schedule_repeating(repeat, run).unwrap())
    },
    |options, task| {
        outcome(
            options
                .schedule_with(MOMENT, move || {
                    task();
                    Break(())
                })
                .unwrap(),
        )
    },
];

/// Each runs one task with the given options, and waits for it.
const WAYS: [Way; 8] = [
    |options, task| outcome(options.schedule(Duration::ZERO, task).unwrap()),
    |options, task| outcome(options.schedule_at(Instant::now(), task).unwrap()),
    |options, task| options.map([()], move |()| task()).next().unwrap(),
    |options, task| {
        options
            .invoke_all([task])?
            .remove(0)
            .map_err(RunError::Task)
    },
    |options, task| match options.invoke_any([move || {
        task();
        Ok::<_, Infallible>(())
    }]) {
        Err(corepool::BatchError::Run(error)) => Err(error),
        other => other.map_err(|error| panic!("{error}")),
    },
    |options, task| {
        let mut set = options.task_set();
        set.spawn(task);
        set.next().unwrap()
    },
    |options, task| options.scope(|scope| drop(scope.spawn(task))),
    |options, task| options.scope(|scope| scope.map([()], |()| task()).next().unwrap())?,
];

fn on_every_way(test: fn(Way)) {
    for (number, way) in WAYS.into_iter().chain(SERIES).enumerate() {
        println!("way {number}");
        bounded(move || test(way));
    }
}

#[test]
fn the_label_reaches_the_hooks_and_the_priority_passes_the_backlog() {
    on_every_way(|way| {
        let labels = Log::new();
        let log = labels.clone();
        let builder = sized(1, 1, Queue::Priority(10))
            .before_task(move |task| log.push(task.label().unwrap_or("none").to_owned()));
        let (pool, gate) = busy(builder);
        pool.task().label("backlog").execute(|| ()).unwrap();
        let executor = pool.executor();
        let caller = thread::spawn(move || way(executor.task().label("urgent").priority(1), || ()));
        await_stats(&pool, |stats| stats.queued == 2);
        gate.open();
        caller.join().unwrap().unwrap();
        finish(&pool);
        assert_eq!(labels.get(), ["none", "urgent", "backlog"]);
    });
}

#[test]
fn the_longest_run_holds() {
    for way in WAYS {
        bounded(move || {
            let result = way(single().task().max_run_time(MOMENT), || _ = endless());
            assert_is!(result, Err(RunError::Task(TaskError::TimedOut)));
        });
    }
}

#[test]
fn the_longest_wait_holds() {
    for way in WAYS {
        bounded(move || {
            let (pool, _gate) = busy(ThreadPool::single());
            let result = way(pool.task().max_queue_wait(MOMENT), || ());
            assert_is!(result, Err(RunError::Task(TaskError::Expired)));
        });
    }
}

#[test]
fn both_hold_for_each_run_of_a_series_and_do_not_end_it() {
    for way in SERIES {
        bounded(move || {
            let pool = single();
            way(pool.task().max_run_time(MOMENT), || _ = endless()).unwrap();
            assert_eq!(pool.stats().timed_out, 1);

            let (gate, executor) = (occupy(&pool, 1), pool.executor());
            let series = thread::spawn(move || way(executor.task().max_queue_wait(MOMENT), || ()));
            await_stats(&pool, |stats| stats.dropped_by.expired > 0);
            gate.open();
            series.join().unwrap().unwrap();
        });
    }
}

#[test]
fn a_timers_longest_wait_counts_from_when_it_is_due() {
    bounded(|| {
        let ((pool, _gate), start) = (busy(ThreadPool::single()), Instant::now());
        let timer = pool
            .task()
            .max_queue_wait(MOMENT)
            .schedule(MOMENT * 4, || ());
        assert_is!(timer.unwrap().join(), Err(TaskError::Expired));
        assert!(start.elapsed() >= MOMENT * 5);
    });
}
