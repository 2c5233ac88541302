use std::thread::sleep;
use std::time::{Duration, Instant};

use corepool::{Queue, Sampling, ThreadPool, Timing};

use crate::support::{Gate, bounded, quiet_panic};

/// Time that is let pass, so that ages have a floor.
const WHILE: Duration = Duration::from_millis(5);
const FIRST_ONLY: Sampling = Sampling::OneIn(u32::MAX);

fn look(pool: &ThreadPool) -> Timing {
    pool.timing().expect("timing is on")
}

#[test]
fn it_is_off_by_default_and_for_one_in_zero() {
    let timed = || ThreadPool::single().timing(Sampling::Every);
    for builder in [ThreadPool::single(), timed().timing(Sampling::OneIn(0))] {
        assert!(builder.build().unwrap().timing().is_none());
    }
}

#[test]
fn a_new_pool_has_no_figures() {
    let pool = ThreadPool::single().timing(Sampling::Every).build();
    let timing = look(&pool.unwrap());
    for histogram in [timing.queue_wait, timing.run_time] {
        assert_eq!(histogram.count(), 0);
        let figures = [
            histogram.percentile(50.0),
            histogram.mean(),
            histogram.max(),
        ];
        assert_eq!(figures, [None; 3]);
    }
    assert_eq!((timing.oldest_queued, timing.running), (None, vec![]));
}

#[test]
fn the_sample_is_one_task_in_n() {
    bounded(|| {
        for (sampling, expected) in [
            (Sampling::Every, 640),
            (Sampling::OneIn(1), 640),
            (Sampling::OneIn(64), 10),
        ] {
            let pool = ThreadPool::fixed(2).timing(sampling).build().unwrap();
            for _ in 0..320 {
                pool.execute(|| ()).unwrap();
                pool.submit(|| quiet_panic("timed too")).unwrap();
            }
            pool.shutdown();
            assert!(pool.await_termination(Duration::MAX));
            let timing = look(&pool);
            let counts = (timing.queue_wait.count(), timing.run_time.count());
            assert_eq!(counts, (expected, expected), "{sampling:?}");
        }
    });
}

#[test]
fn pools_from_one_builder_keep_their_own_figures() {
    bounded(|| {
        let builder = ThreadPool::single().timing(Sampling::Every);
        let (used, unused) = (builder.clone().build().unwrap(), builder.build().unwrap());
        used.submit(|| ()).unwrap().join().unwrap();
        assert_eq!([used, unused].map(|p| look(&p).run_time.count()), [1, 0]);
    });
}

#[test]
fn waiting_and_running_are_told_apart() {
    bounded(|| {
        let pool = ThreadPool::single()
            .timing(Sampling::Every)
            .build()
            .unwrap();
        let (first, second) = (Gate::new(), Gate::new());
        pool.execute(first.task()).unwrap();
        let waiter = pool.submit(second.task()).unwrap();
        sleep(WHILE);
        let opened = Instant::now();
        first.open();
        second.await_arrivals(1);
        let before = look(&pool);
        second.open();
        waiter.join().unwrap();
        let longest_run = opened.elapsed().mul_f64(1.01);

        let after = look(&pool);
        let wait = after.queue_wait.since(&before.queue_wait).unwrap();
        let run = after.run_time.since(&before.run_time).unwrap();
        assert_eq!((wait.count(), run.count()), (1, 1));
        assert!(wait.max().unwrap() >= WHILE, "{wait:?}");
        assert!(run.max().unwrap() <= longest_run, "{run:?}");
    });
}

#[test]
fn a_stuck_task_is_named_with_its_thread_and_age() {
    bounded(|| {
        let builder = ThreadPool::fixed(2).name("db").timing(FIRST_ONLY);
        let (pool, gate) = (builder.build().unwrap(), Gate::new());
        let start = Instant::now();
        pool.submit(|| "the sample").unwrap().join().unwrap();
        let labelled = pool.task().label("vacuum").submit(gate.task()).unwrap();
        let plain = pool.submit(gate.task()).unwrap();
        gate.await_arrivals(2);
        sleep(WHILE);

        let first = look(&pool).running;
        let names: Vec<_> = (first.iter())
            .map(|task| (&*task.thread, task.label.as_deref()))
            .collect();
        assert_eq!(names, [("db-2", Some("vacuum")), ("db-1", None)]);
        assert!((WHILE..=start.elapsed()).contains(&first[0].age));
        assert_eq!(first[1].age, Duration::ZERO);
        sleep(WHILE);
        assert!(look(&pool).running[1].age >= WHILE);

        gate.open();
        plain.join().unwrap();
        labelled.join().unwrap();
        assert_eq!(look(&pool).running, []);
    });
}

#[test]
fn a_label_and_an_age_do_not_pass_to_the_next_task() {
    bounded(|| {
        let pool = ThreadPool::single().timing(FIRST_ONLY).build().unwrap();
        let gate = Gate::new();
        pool.task().label("earlier").execute(|| ()).unwrap();
        pool.execute(gate.task()).unwrap();
        gate.await_arrivals(1);
        let task = look(&pool).running.remove(0);
        assert_eq!((task.label, task.age), (None, Duration::ZERO));
    });
}

#[test]
fn the_oldest_queued_task_ages_until_it_leaves() {
    bounded(|| {
        for queue in [Queue::Bounded(9), Queue::Priority(9)] {
            for sampling in [Sampling::Every, FIRST_ONLY] {
                let builder = ThreadPool::single().queue(queue).timing(sampling);
                let (pool, gate) = (builder.build().unwrap(), Gate::new());
                pool.execute(gate.task()).unwrap();
                gate.await_arrivals(1);
                assert_eq!(look(&pool).oldest_queued, None);

                let start = Instant::now();
                let oldest = pool.submit(|| ()).unwrap();
                if sampling == FIRST_ONLY {
                    assert_eq!(look(&pool).oldest_queued, Some(Duration::ZERO));
                }
                sleep(WHILE);
                let later = Instant::now();
                pool.task().priority(1).execute(|| ()).unwrap();
                let age = look(&pool).oldest_queued.unwrap();
                assert!((WHILE..=start.elapsed()).contains(&age), "{age:?}");
                assert!(oldest.cancel());
                assert!(look(&pool).oldest_queued.unwrap() <= later.elapsed());
            }
        }
    });
}

#[test]
fn a_running_task_is_marked_once_it_is_interrupted() {
    bounded(|| {
        let pool = ThreadPool::fixed(3).timing(Sampling::Every);
        let (pool, gate) = (pool.build().unwrap(), Gate::new());
        let marked = || {
            let running = pool.timing().unwrap().running.into_iter();
            let mut labels: Vec<_> = running
                .filter(|task| task.interrupted)
                .map(|task| task.label)
                .collect();
            labels.sort();
            labels
        };
        let label = |text: &str| Some(text.to_owned());
        pool.execute(gate.task()).unwrap();
        let cancelled = pool.task().label("cancelled").submit(gate.task()).unwrap();
        gate.await_arrivals(2);
        assert_eq!(marked(), []);

        assert!(cancelled.cancel());
        let late = pool
            .task()
            .label("late")
            .max_run_time(Duration::from_millis(1));
        let late = late.submit(gate.task()).unwrap();
        gate.await_arrivals(3);
        late.join().unwrap_err();
        assert_eq!(marked(), [label("cancelled"), label("late")]);

        pool.shutdown_now();
        assert_eq!(marked(), [None, label("cancelled"), label("late")]);
    });
}
