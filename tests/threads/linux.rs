//! The pool under real limits of the system, and what it costs the system when idle.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};

use crate::fixtures::*;

fn own_directory() -> PathBuf {
    fs::canonicalize("/proc/thread-self").unwrap()
}

fn status_field(status: &str, name: &str) -> String {
    let value = status
        .lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    value.unwrap().trim().to_owned()
}

/// How often a thread has left the CPU, if it is asleep now.
fn switches_if_asleep(thread: &Path) -> Option<[String; 2]> {
    let status = fs::read_to_string(thread.join("status")).ok()?;
    let switches = ["voluntary_ctxt_switches", "nonvoluntary_ctxt_switches"];
    status_field(&status, "State")
        .starts_with('S')
        .then(|| switches.map(|name| status_field(&status, name)))
}

/// Waits for a quarter of a second in which none of the threads is ever scheduled.
#[track_caller]
fn await_silence(threads: &Log<PathBuf>) {
    let look = || {
        threads
            .get()
            .iter()
            .map(|thread| switches_if_asleep(thread))
            .collect::<Option<Vec<_>>>()
    };
    eventually("the threads stay asleep", || {
        look().is_some_and(|before| {
            thread::sleep(Duration::from_millis(250));
            look() == Some(before)
        })
    });
}

#[test]
fn an_idle_pool_uses_no_cpu() {
    bounded(|| {
        let threads = Log::new();
        let _pools = ALL_QUEUES.map(|queue| {
            let builder = sized(1, 3, queue)
                .growth(Growth::ThreadsFirst)
                .max_queue_wait(HOUR);
            let pool = builder
                .on_thread_start(threads.probe(own_directory))
                .build()
                .unwrap();
            occupy(&pool, 3).open();
            (0..100).for_each(|_| block_on(pool.run(|| ())).unwrap());
            pool
        });
        assert_eq!(threads.get().len(), 12);
        await_silence(&threads);
    });
}

#[test]
fn those_who_wait_for_the_pool_use_no_cpu() {
    bounded(|| {
        let (pool, gate) = busy(sized(1, 1, Queue::Bounded(1)).when_full(Policy::Block));
        let (threads, queued) = (Log::new(), pool.submit(|| ()).unwrap());
        let waits: [Box<dyn FnOnce() + Send>; 4] = [
            Box::new(|| queued.join().unwrap()),
            Box::new(|| _ = pool.execute(|| ())),
            Box::new(|| _ = pool.reserve_timeout(HOUR)),
            Box::new(|| _ = pool.await_termination(HOUR)),
        ];
        thread::scope(|scope| {
            let _release = OnDrop(|| {
                pool.shutdown();
                gate.open();
            });
            for wait in waits {
                scope.spawn(|| {
                    threads.push(own_directory());
                    wait();
                });
            }
            eventually("all wait", || threads.get().len() == 4);
            await_silence(&threads);
        });
    });
}

#[test]
fn everything_works_on_one_cpu() {
    bounded(|| {
        // This binds the test's own thread, and the threads that it starts.
        let mut one = CpuSet::new();
        one.set(sched_getcpu());
        sched_setaffinity(None, &one).unwrap();
        assert_eq!(
            ThreadPool::builder()
                .build()
                .unwrap()
                .settings()
                .core_threads,
            1
        );
        for queue in ALL_QUEUES {
            let pool = sized(1, 3, queue).when_full(Policy::Block).build().unwrap();
            thread::scope(|scope| {
                scope.spawn(|| (0..200).for_each(|_| pool.execute(|| ()).unwrap()));
                (0..200).for_each(|n| assert_eq!(call(&pool, move || n), n));
            });
            assert_eq!(finish(&pool).completed, 400);
        }
    });
}

/// A stack that [`with_no_threads`] leaves no room for.
const STACK: u64 = 128 << 20;

/// A limit holds for a whole process, so the calling test runs itself again in a child. There,
/// threads such as the clock's have `default_stack`.
fn in_a_child(name: &'static str, default_stack: u64, test: fn()) {
    const IN_CHILD: &str = "COREPOOL_TEST_IN_CHILD";
    bounded(move || {
        if env::var_os(IN_CHILD).is_some() {
            return test();
        }
        let child = Command::new(env::current_exe().unwrap())
            .arg(name)
            .env(IN_CHILD, "1")
            .env("RUST_MIN_STACK", default_stack.to_string())
            .output()
            .unwrap();
        let output = String::from_utf8_lossy(&child.stdout);
        assert!(
            child.status.success() && output.contains(" 1 passed"),
            "{child:?}"
        );
    });
}

/// Leaves no address space for a stack, since a limit on the number of threads does not bind root.
fn with_no_threads<T>(during: impl FnOnce() -> T) -> T {
    let original = getrlimit(Resource::As);
    let size = status_field(&fs::read_to_string("/proc/self/status").unwrap(), "VmSize");
    let kib: u64 = size.trim_end_matches(" kB").parse().unwrap();
    let current = Some(kib * 1024 + STACK / 2);
    setrlimit(
        Resource::As,
        Rlimit {
            current,
            ..original
        },
    )
    .unwrap();
    let _lift = OnDrop(|| setrlimit(Resource::As, original).unwrap());
    during()
}

#[test]
fn the_system_refuses_a_thread_and_later_allows_it() {
    in_a_child(
        "the_system_refuses_a_thread_and_later_allows_it",
        2 << 20,
        || {
            let builder = sized(2, 2, Queue::Bounded(1)).stack_size(STACK as usize);
            let (pool, start) = (builder.build().unwrap(), Instant::now());
            with_no_threads(|| {
                assert_eq!(
                    pool.execute(|| ()).unwrap_err().reason(),
                    RejectReason::NoThread
                );
                assert!(
                    pool.prestart_core_threads()
                        .unwrap_err()
                        .raw_os_error()
                        .is_some()
                );
            });
            let _gate = occupy(&pool, 1);
            let (queued, rejected) = with_no_threads(|| {
                let queued = pool.submit(|| 1).unwrap();
                let rejected = pool.submit(|| 2).unwrap_err();
                assert_eq!(rejected.reason(), RejectReason::NoThread);
                let Stats {
                    threads,
                    failed_starts,
                    ..
                } = pool.stats();
                // The pool asks again every 100 ms.
                let again = (start.elapsed().as_millis() / 100) as u64;
                assert_is!((threads, failed_starts), (1, failed) if (4..=4 + again).contains(&failed));
                (queued, rejected)
            });
            assert_eq!(call(&pool, rejected.into_task()), 2);
            assert_is!(queued.join(), Ok(1));
        },
    );
}

/// A task that comes during a shortage, while the only worker is stuck, settles after it.
fn after_a_shortage(builder: Builder) -> Result<(), TaskError> {
    let (pool, _gate) = busy(builder);
    let task = with_no_threads(|| pool.submit(|| ()).unwrap());
    assert!(pool.stats().failed_starts > 0);
    task.join()
}

#[test]
fn the_system_refuses_a_thread_and_the_pool_asks_again() {
    in_a_child(
        "the_system_refuses_a_thread_and_the_pool_asks_again",
        STACK,
        || {
            after_a_shortage(sized(1, 4, Queue::Unbounded).growth(Growth::ThreadsFirst)).unwrap();
        },
    );
}

#[test]
fn the_system_refuses_a_thread_and_an_adaptive_pool_still_grows() {
    in_a_child(
        "the_system_refuses_a_thread_and_an_adaptive_pool_still_grows",
        STACK,
        || {
            after_a_shortage(sized(1, 4, Queue::Unbounded).growth(Growth::Adaptive)).unwrap();
        },
    );
}

#[test]
fn the_system_refuses_a_thread_and_deadlines_are_still_kept() {
    in_a_child(
        "the_system_refuses_a_thread_and_deadlines_are_still_kept",
        STACK,
        || {
            let builder = ThreadPool::single().max_queue_wait(Duration::from_secs(1));
            assert_is!(after_a_shortage(builder), Err(TaskError::Expired));
        },
    );
}

#[test]
fn a_worker_held_by_a_permit_uses_no_cpu() {
    bounded(|| {
        let threads = Log::new();
        let builder = sized(0, 1, Queue::Handoff).keep_alive(MOMENT);
        let pool = builder
            .on_thread_start(threads.probe(own_directory))
            .build()
            .unwrap();
        let _permit = pool.try_reserve().unwrap();
        eventually("the worker starts", || threads.get().len() == 1);
        await_silence(&threads);
    });
}

#[test]
fn the_name_that_linux_shows_keeps_the_threads_number() {
    let cases = [
        ("db", "db-12"),
        ("exactly-fits", "exactly-fits-12"),
        ("billing-reports", "billing-repo-12"),
        ("x数据库连接池", "x数据库-12"),
    ];
    bounded(move || {
        for (name, shown) in cases {
            let pool = ThreadPool::fixed(12).name(name).build().unwrap();
            let _gate = occupy(&pool, 11);
            let names = call(&pool, || (thread_name(), rustix::thread::name().unwrap()));
            assert_eq!(names.0, format!("{name}-12"));
            assert_eq!(names.1.to_str(), Ok(shown));
        }
    });
}

#[test]
fn unused_permits_neither_grow_an_adaptive_pool_nor_keep_it_awake() {
    bounded(|| {
        let builder = sized(2, 200, Queue::Bounded(100)).growth(Growth::Adaptive);
        let pool = builder.name("prefetch").build().unwrap();
        let _permits = [(); 50].map(|()| pool.try_reserve().unwrap());
        // Long enough for the controller to take several steps, and for every thread to have its name.
        thread::sleep(Duration::from_secs(1));
        let threads = Log::new();
        for thread in fs::read_dir("/proc/self/task").unwrap() {
            let thread = thread.unwrap().path();
            if fs::read_to_string(thread.join("comm"))
                .is_ok_and(|name| name.starts_with("prefetch"))
            {
                threads.push(thread);
            }
        }
        assert!(threads.get().len() >= 2);
        await_silence(&threads);
        assert_eq!((pool.stats().limit, pool.stats().largest), (2, 2));
    });
}

/// Each permit holds a worker past its keep-alive.
#[test]
fn dropping_one_permit_does_not_wake_every_worker() {
    const WORKERS: usize = 50;
    bounded(|| {
        let threads = Log::new();
        let builder = sized(0, WORKERS, Queue::Handoff).keep_alive(MOMENT);
        let pool = builder
            .on_thread_start(threads.probe(own_directory))
            .build()
            .unwrap();
        let mut permits = Vec::from_iter((0..WORKERS).map(|_| pool.try_reserve().unwrap()));
        eventually("the workers start", || threads.get().len() == WORKERS);
        await_silence(&threads);
        let look = || {
            Vec::from_iter(
                threads
                    .get()
                    .iter()
                    .map(|thread| switches_if_asleep(thread)),
            )
        };
        let before = look();
        permits.pop();
        await_stats(&pool, |stats| stats.threads == WORKERS - 1);
        stays("the others sleep on", || {
            before
                .iter()
                .zip(look())
                .filter(|(was, is)| *was != is)
                .count()
                <= 3
        });
    });
}
