//! A panic, a time-out or an expiry costs a series one run, and a time-out costs a retry one attempt.

use std::ops::ControlFlow::{self, Break, Continue};

use corepool::Repeat;

use crate::fixtures::*;

fn often() -> Repeat {
    Repeat::fixed_rate(Duration::from_millis(1)).unwrap()
}

#[test]
fn a_series_outlives_a_panic() {
    on_all(&ALL_QUEUES, 1, |builder| {
        let (pool, mut runs) = (builder.build().unwrap(), 0);
        let series = pool.task().key("k").schedule_repeating(often(), move || {
            runs += 1;
            if runs < 3 {
                quiet_panic("one bad row")
            } else {
                Break(runs)
            }
        });
        assert_is!(series.unwrap().join(), Ok(3));
        assert_eq!(finish(&pool).failed_runs, 2);
    });
}

#[test]
fn a_series_outlives_a_time_out_and_its_next_run_is_not_interrupted() {
    let limits: [fn(TaskBuilder<'_>, Duration) -> TaskBuilder<'_>; 2] = [
        |task, time| task.max_run_time(time),
        |task, time| task.timeout(time),
    ];
    for limit in limits {
        across(1, ALL_QUEUES, move |builder| {
            with_enough_time(MOMENT * 2, |time| {
                let (pool, mut runs) = (builder.clone().build().unwrap(), 0);
                let repeat = Repeat::fixed_delay(MOMENT).unwrap();
                let series = limit(pool.task(), time).schedule_repeating(repeat, move || {
                    runs += 1;
                    if runs == 1 {
                        Continue(_ = endless())
                    } else {
                        Break(is_interrupted())
                    }
                });
                let (ended, stats) = (series.unwrap().join(), finish(&pool));
                (stats.timed_out + stats.dropped_by.expired == 1)
                    .then(|| assert_is!((ended, stats.failed_runs), (Ok(false), 1)))
            });
        });
    }
}

#[test]
fn a_series_outlives_runs_that_expire() {
    across(1, ALL_QUEUES, |builder| {
        let (pool, gate) = busy(builder);
        let series = pool
            .task()
            .max_queue_wait(MOMENT * 4)
            .schedule_repeating(often(), || Break(42));
        await_stats(&pool, |stats| {
            stats.failed_runs >= 2 && stats.dropped_by.expired >= 2
        });
        gate.open();
        assert_is!(series.unwrap().join(), Ok(42));
    });
}

#[test]
fn an_attempt_that_times_out_is_retried_whatever_it_returns_once_it_has_returned() {
    across(2, ALL_QUEUES, |builder| {
        with_enough_time(MOMENT * 2, |time| {
            let (pool, gate) = (builder.clone().build().unwrap(), Gate::new());
            let (wait, mut attempts) = (gate.task(), 0);
            let attempt = move || {
                attempts += 1;
                wait();
                Ok::<_, ()>((attempts, is_interrupted()))
            };
            let task = pool
                .task()
                .max_run_time(time)
                .submit_retrying([Duration::ZERO], attempt);
            let task = task.unwrap();
            await_stats(&pool, |stats| stats.timed_out == 1);
            stays("the attempt is waited for", || {
                !task.is_finished() && gate.arrived() <= 1
            });
            gate.open();
            let ended = task.join();
            (finish(&pool).timed_out == 1).then(|| assert_is!(ended, Ok(Ok((2, false)))))
        });
    });
}

#[test]
fn the_last_attempt_gives_timed_out_and_frees_its_key() {
    on_all(&ALL_QUEUES, 1, |builder| {
        let (pool, attempts) = (builder.build().unwrap(), Tally::new());
        let (count, task) = (attempts.task(), pool.task().key("k").max_run_time(MOMENT));
        let task = task.submit_retrying([Duration::ZERO; 2], move || (count(), endless()).1);
        assert_is!(task.unwrap().join(), Err(TaskError::TimedOut));
        assert_is_free(&pool, "k");
        assert_eq!(attempts.get(), 3);
    });
}

#[test]
fn a_series_ends_at_a_fixed_deadline() {
    let ends: [fn(TaskBuilder<'_>, Instant) -> TaskBuilder<'_>; 2] = [
        |task, end| task.deadline(end),
        |task, end| task.finish_by(end),
    ];
    for ends in ends {
        across(1, ALL_QUEUES, move |builder| {
            let ended = with_enough_time(MOMENT, |time| {
                let pool = builder.clone().build().unwrap();
                let task = ends(pool.task(), Instant::now() + time);
                let repeat = Repeat::fixed_delay(time * 2)
                    .unwrap()
                    .initial_delay(Duration::ZERO);
                let series = task.schedule_repeating(repeat, || ControlFlow::<()>::Continue(()));
                let ended = series.unwrap().join();
                // A run that is under way at that moment times out instead.
                (finish(&pool).timed_out == 0).then_some(ended)
            });
            assert_is!(ended, Err(TaskError::Expired));
        });
    }
}
