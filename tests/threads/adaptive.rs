//! An adaptive pool on real threads. Its controller has its own tests, in simulated time.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::fixtures::*;

fn adaptive(core: usize, max: usize) -> Builder {
    let sizes = ThreadPool::builder().core_threads(core).max_threads(max);
    sizes.growth(Growth::Adaptive)
}

fn nap() {
    thread::sleep(Duration::from_millis(5));
}

#[test]
fn it_stays_at_core_while_nothing_waits() {
    bounded(|| {
        let pool = adaptive(2, 50).build().unwrap();
        (0..50).for_each(|_| pool.submit(nap).unwrap().join().unwrap());
        assert_eq!((pool.stats().limit, pool.stats().largest), (2, 2));
    });
}

#[test]
fn it_grows_to_max_and_no_further_while_more_threads_do_more() {
    bounded(|| {
        let started = Tally::new();
        let builder = adaptive(2, 6).queue(Queue::Bounded(64));
        let builder = builder.on_thread_start(started.task());
        let pool = builder.when_full(Policy::Block).build().unwrap();
        let (running, most) = <(Arc<AtomicUsize>, Arc<AtomicUsize>)>::default();
        while most.load(SeqCst) < 6 {
            let (running, most) = (running.clone(), most.clone());
            let task = move || {
                most.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
                nap();
                running.fetch_sub(1, SeqCst);
            };
            pool.execute(task).unwrap();
        }
        drop(pool);
        assert_eq!(most.load(SeqCst), 6);
        assert_eq!(started.get(), 6, "probing must not churn threads");
    });
}

#[test]
fn it_adds_threads_while_no_task_ends() {
    bounded(|| {
        let (pool, gate) = (adaptive(1, 8).build().unwrap(), Gate::new());
        (0..3).for_each(|_| pool.execute(gate.task()).unwrap());
        gate.await_arrivals(3);
        assert!(pool.stats().limit >= 3);
        gate.open();
    });
}

#[test]
fn it_grows_for_tasks_of_a_second() {
    bounded(|| {
        let builder = adaptive(2, 200).queue(Queue::Bounded(500));
        let pool = builder.when_full(Policy::Block).build().unwrap();
        let task = || _ = corepool::sleep(Duration::from_secs(1));
        while pool.stats().limit < 32 {
            pool.execute(task).unwrap();
        }
        // This counts tasks, since the time depends on the machine.
        let completed = pool.stats().completed;
        pool.shutdown_now();
        assert!(completed < 250, "{completed}");
    });
}

#[test]
fn it_frees_many_tasks_that_wait_for_a_queued_one() {
    bounded(|| {
        let (pool, gate) = (adaptive(2, 200).build().unwrap(), Gate::new());
        (0..25).for_each(|_| pool.execute(gate.task()).unwrap());
        gate.await_arrivals(25);
        // One at a time, it would have stopped at 25.
        assert!(pool.stats().limit > 25);
        gate.open();
    });
}

#[test]
fn it_adds_a_thread_before_it_reports_a_deadlock() {
    fn nest(pool: Executor, depth: usize) -> usize {
        let child = pool.clone();
        match depth {
            0 => 0,
            _ => 1 + (pool.submit(move || nest(child, depth - 1)).unwrap().join()).unwrap(),
        }
    }
    bounded(|| {
        let builder = adaptive(1, 8).queue(Queue::Handoff).run_on_join(false);
        let pool = builder.when_full(Policy::Block).build().unwrap();
        assert_eq!(nest(pool.executor(), 5), 5);
        assert_eq!(pool.stats().rejected, 0);
    });
}

#[test]
fn a_live_pool_becomes_adaptive_and_its_limit_follows_core_and_max() {
    bounded(|| {
        let builder = ThreadPool::builder().core_threads(2).max_threads(8);
        let pool = builder.build().unwrap();
        assert_eq!(pool.stats().limit, 0);
        pool.reconfigure(|s| s.growth = Growth::Adaptive).unwrap();
        pool.resize(12, 20).unwrap();
        eventually("it is within the new sizes", || pool.stats().limit == 12);
        pool.resize(1, 3).unwrap();
        eventually("it is within the new sizes", || pool.stats().limit <= 3);
    });
}

/// Keeps the pool refusing these tasks over many of the controller's steps. Gives the highest limit.
fn highest_limit_under(builder: Builder, options: Options) -> usize {
    let pool = builder.queue(Queue::Bounded(20)).build().unwrap();
    let (start, mut highest) = (Instant::now(), 0);
    while start.elapsed() < Duration::from_secs(3) {
        while options(pool.task()).execute(nap).is_ok() {}
        highest = highest.max(pool.stats().limit);
        nap();
    }
    highest
}

#[test]
fn one_busy_key_does_not_raise_the_limit() {
    bounded(|| {
        assert_is!(
            highest_limit_under(adaptive(2, 200), |task| task.key("k")),
            2..=4
        )
    });
}

#[test]
fn one_group_at_its_limit_does_not_raise_the_limit() {
    let builder = adaptive(4, 200).max_running_per_group(2);
    bounded(|| assert_is!(highest_limit_under(builder, |task| task.group("g")), 4..=8));
}
