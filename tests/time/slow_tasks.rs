//! `on_slow_task`, and what a `RunningTask` says.

use corepool::{Key, RunningTask};

use crate::fixtures::*;

fn watched(builder: Builder, limit: Duration) -> (ThreadPool, Log<RunningTask>) {
    let reports = Log::new();
    let log = reports.clone();
    let builder = builder.on_slow_task(limit, move |task| log.push(task.clone()));
    (builder.build().unwrap(), reports)
}

#[test]
fn each_slow_task_is_reported_once_though_every_worker_is_stuck() {
    on_every_pool(2, |builder| {
        let (pool, reports) = watched(builder, MOMENT);
        let _gate = occupy(&pool, 2);
        eventually("both are reported", || reports.get().len() == 2);
        stays("once each", || reports.get().len() == 2);
        let [first, second] = reports.get().try_into().unwrap();
        assert!(first.id != second.id && first.thread != second.thread);
        assert!(first.age >= MOMENT && second.age >= MOMENT);
    });
}

#[test]
fn a_report_says_which_task_it_is_and_where() {
    let ((pool, reports), gate) = (
        watched(ThreadPool::single().name("db"), MOMENT),
        Gate::new(),
    );
    let options = pool.task().label("vacuum").key(7).group("acme");
    let (handle, line) = (options.submit(gate.task()).unwrap(), line!());
    eventually("it is reported", || reports.get().len() == 1);
    let task = reports.get().remove(0);
    assert_eq!(
        (task.label.as_deref(), &*task.thread),
        (Some("vacuum"), "db-1")
    );
    assert_eq!(
        (task.key, task.group),
        (Some(Key::from(7)), Some(Key::from("acme")))
    );
    let location = task.location.unwrap();
    assert_eq!((location.file(), location.line()), (file!(), line));
    #[cfg(target_os = "linux")]
    {
        let name = format!("/proc/self/task/{}/comm", task.os_thread_id.unwrap());
        assert_eq!(std::fs::read_to_string(name).unwrap(), "db-1\n");
    }
    gate.open();
    assert_is!(handle.join(), Ok(()));
}

#[test]
fn every_way_to_submit_is_located_in_the_callers_file() {
    bounded(|| {
        let ((pool, reports), gate) = (watched(ThreadPool::fixed(8), MOMENT), Gate::new());
        pool.execute(gate.task()).unwrap();
        pool.try_reserve().unwrap().execute(gate.task()).unwrap();
        pool.schedule(Duration::ZERO, gate.task()).unwrap();
        let _run = pending(pool.run(gate.task()));
        let mut set = pool.task_set();
        set.spawn(gate.task());
        thread::scope(|threads| {
            let wait = gate.task();
            threads.spawn(|| pool.map([()], move |()| wait()).count());
            threads.spawn(|| pool.invoke_all([gate.task()]));
            threads.spawn(|| pool.scope(|scope| drop(scope.spawn(gate.task()))));
            let _opens = OnDrop(|| gate.open());
            eventually("all are reported", || reports.get().len() == 8);
        });
        for task in reports.get() {
            assert_eq!(task.location.map(|at| at.file()), Some(file!()), "{task:?}");
        }
    });
}

#[test]
fn neither_a_quick_task_nor_a_wait_in_the_queue_is_slow() {
    let (pool, reports) = watched(ThreadPool::single(), HOUR);
    (0..100).for_each(|_| pool.execute(|| ()).unwrap());
    assert_eq!((finish(&pool).completed, reports.get()), (100, vec![]));

    let (pool, reports) = watched(ThreadPool::single(), MOMENT);
    pool.pause();
    pool.execute(|| ()).unwrap();
    stays("nothing is slow", || reports.get().is_empty());
}

#[test]
fn a_panic_in_the_report_is_counted_and_the_next_task_is_reported_too() {
    let builder = ThreadPool::single().on_slow_task(MOMENT, |_| quiet_panic("in a report"));
    let pool = builder.build().unwrap();
    for reports in 1..=2 {
        let _gate = occupy(&pool, 1);
        await_stats(&pool, |stats| stats.panicked == reports);
    }
}

#[test]
fn a_task_that_has_timed_out_and_runs_on_is_reported() {
    let ((pool, reports), gate) = (watched(ThreadPool::single(), MOMENT * 4), Gate::new());
    let handle = pool
        .task()
        .max_run_time(MOMENT)
        .submit(gate.task())
        .unwrap();
    assert_is!(handle.join(), Err(TaskError::TimedOut));
    eventually("it is reported", || reports.get().len() == 1);
}
