//! `schedule_with`.

use std::ops::ControlFlow::{self, Break, Continue};

use crate::fixtures::*;

#[test]
fn each_run_says_how_long_after_its_end_the_next_is_due() {
    on_every_pool(2, |builder| {
        let pool = builder.build().unwrap();
        let mut delays = [MOMENT * 2, Duration::ZERO, MOMENT].into_iter();
        let mut due = Instant::now() + MOMENT;
        let series = pool.schedule_with(MOMENT, move || {
            assert!(Instant::now() >= due);
            delays.next().map_or(Break("done"), |delay| {
                due = Instant::now() + delay;
                Continue(delay)
            })
        });
        assert_eq!(series.unwrap().join().unwrap(), "done");
        assert_eq!(finish(&pool).completed, 4);
    });
}

#[test]
fn a_delay_without_end_leaves_a_timer_that_can_be_cancelled() {
    let pool = single();
    let series = pool.schedule_with(Duration::ZERO, || Continue::<(), _>(Duration::MAX));
    let series = series.unwrap();
    await_stats(&pool, |stats| (stats.completed, stats.scheduled) == (1, 1));
    assert!(series.canceller().cancel());
    assert_is!(series.join(), Err(TaskError::Cancelled));
    assert_eq!(pool.stats().scheduled, 0);
}

#[test]
fn after_a_panic_or_a_time_out_it_goes_on_a_second_later_at_the_earliest() {
    bounded(|| {
        let failures: [fn(); 2] = [|| quiet_panic("in a run"), || _ = endless()];
        for fail in failures {
            let (pool, mut first_run) = (single(), None);
            let run = move || match first_run {
                Some(first) => ControlFlow::Break(Instant::elapsed(&first)),
                None => {
                    first_run = Some(Instant::now());
                    fail();
                    Continue(Duration::ZERO)
                }
            };
            let series = (pool.task().max_run_time(MOMENT)).schedule_with(Duration::ZERO, run);
            assert!(series.unwrap().join().unwrap() >= Duration::from_secs(1));
            assert_eq!(finish(&pool).completed, 2);
        }
    });
}

#[test]
fn one_with_no_delay_does_not_starve_other_tasks() {
    on_every_pool(1, |builder| {
        let pool = builder.build().unwrap();
        let series = pool.schedule_with(Duration::ZERO, || Continue::<(), _>(Duration::ZERO));
        await_stats(&pool, |stats| stats.completed > 2);
        assert_eq!(on_worker(&pool, || 7), 7);
        pool.shutdown();
        assert_is!(series.unwrap().join(), Err(TaskError::Cancelled));
    });
}

#[test]
fn a_refusal_gives_the_closure_back() {
    let pool = single();
    pool.shutdown();
    let refused = pool.schedule_with(MOMENT, || Break(7)).unwrap_err();
    assert_eq!(refused.reason(), RejectReason::ShutDown);
    assert_eq!(refused.into_task()(), Break(7));
}
