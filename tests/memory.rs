//! What the pool allocates, measured by a counting allocator.

#![cfg(not(corepool_loom))]
#![allow(unsafe_code, reason = "an allocator cannot be written without")]

mod support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicIsize, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use corepool::{Builder, OnDrop, Policy, Queue, TaskBuilder, TaskHandle, ThreadPool};
use futures::FutureExt;
use support::{Gate, bounded, eventually};

/// Counts for one test's thread and its pool's, so that tests can run side by side.
#[derive(Default)]
struct Meter {
    allocations: AtomicUsize,
    live: AtomicIsize,
    peak: AtomicIsize,
}

thread_local!(static METER: Cell<Option<&'static Meter>> = const { Cell::new(None) });

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: it passes each call on to `System` unchanged, and counting does not allocate.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if let Some(meter) = METER.get() {
            let size = layout.size() as isize;
            meter.allocations.fetch_add(1, Relaxed);
            meter
                .peak
                .fetch_max(meter.live.fetch_add(size, Relaxed) + size, Relaxed);
        }
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        if let Some(meter) = METER.get() {
            meter.live.fetch_sub(layout.size() as isize, Relaxed);
        }
        // SAFETY: the caller's contract is the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

impl Meter {
    fn live(&self) -> isize {
        self.live.load(Relaxed)
    }

    fn allocations_in(&self, work: impl FnOnce()) -> usize {
        let before = self.allocations.load(Relaxed);
        work();
        self.allocations.load(Relaxed) - before
    }

    /// The most bytes that were ever held beyond those held at the start.
    fn growth_in(&self, work: impl FnOnce()) -> isize {
        let before = self.live();
        self.peak.store(before, Relaxed);
        work();
        self.peak.load(Relaxed) - before
    }
}

/// What a pool may keep in buffers, however many tasks have been through it.
const SPARE: isize = 128 << 10;
const STORING_QUEUES: [Queue; 3] = [
    Queue::Bounded(1 << 30),
    Queue::Unbounded,
    Queue::Priority(1 << 30),
];

fn metered(builder: Builder) -> (ThreadPool, &'static Meter) {
    // Kept in a static, so that a leak checker sees that they are meant to stay.
    static ALL: std::sync::Mutex<Vec<&Meter>> = std::sync::Mutex::new(Vec::new());
    let meter: &Meter = Box::leak(Box::default());
    ALL.lock().unwrap().push(meter);
    METER.set(Some(meter));
    let pool = builder.on_thread_start(move || METER.set(Some(meter)));
    (pool.build().unwrap(), meter)
}

/// A metered pool whose only worker waits at the gate.
fn blocked(queue: Queue) -> (ThreadPool, &'static Meter, Gate) {
    let (pool, meter) = metered(ThreadPool::single().queue(queue));
    let gate = Gate::new();
    pool.execute(gate.task()).unwrap();
    gate.await_arrivals(1);
    (pool, meter, gate)
}

fn three_words() -> impl FnOnce() + Send {
    let words = [1_usize, 2, 3];
    move || _ = black_box(words)
}

fn await_idle(pool: &ThreadPool) {
    eventually("the pool is idle", || {
        let stats = pool.stats();
        stats.completed == stats.tasks
    });
}

/// What 100 tasks allocate on both threads, sent one at a time. Buffers are allocated on first use,
/// and when that is depends on timing, so this is the least of several rounds.
fn steady_allocations(queue: Queue, send: impl Fn(&ThreadPool)) -> usize {
    steady_allocations_of(ThreadPool::single().queue(queue), send)
}

fn steady_allocations_of(builder: Builder, send: impl Fn(&ThreadPool)) -> usize {
    let (pool, meter) = metered(builder);
    let round = || {
        (0..100).for_each(|_| {
            send(&pool);
            await_idle(&pool);
        })
    };
    (0..4).map(|_| meter.allocations_in(round)).min().unwrap()
}

#[test]
fn executing_a_small_closure_allocates_nothing() {
    bounded(|| {
        for queue in STORING_QUEUES.into_iter().chain([Queue::Handoff]) {
            let plain = steady_allocations(queue, |pool| pool.execute(three_words()).unwrap());
            assert_eq!(plain, 0, "{queue:?}");
        }
    });
}

fn sized<const BYTES: usize>() -> impl FnOnce() -> u64 + Send {
    let bytes = [1_u8; BYTES];
    move || u64::from(black_box(bytes)[0])
}

#[test]
fn a_steady_flow_of_larger_closures_allocates_nothing() {
    bounded(|| {
        type Way = fn(&ThreadPool);
        let ways: [(&str, Way); 4] = [
            ("execute", |pool| {
                let task = sized::<256>();
                pool.execute(move || _ = task()).unwrap();
            }),
            ("submit", |pool| {
                _ = pool.submit(sized::<256>()).unwrap().join().unwrap();
            }),
            ("run", |pool| {
                let mut result = std::pin::pin!(pool.run(sized::<256>()));
                eventually("it has run", || result.as_mut().now_or_never().is_some());
            }),
            ("options", |pool| {
                let task = pool
                    .task()
                    .label("x")
                    .max_queue_wait(Duration::from_secs(60));
                _ = task.submit(sized::<64>()).unwrap().join().unwrap();
            }),
        ];
        for queue in STORING_QUEUES.into_iter().chain([Queue::Handoff]) {
            for (way, send) in ways {
                assert_eq!(steady_allocations(queue, send), 0, "{way} on {queue:?}");
            }
        }
    });
}

#[test]
fn levels_of_priority_that_come_and_go_allocate_nothing() {
    bounded(|| {
        let (pool, meter) = metered(ThreadPool::single().queue(Queue::Priority(1000)));
        let burst = || {
            pool.pause();
            (0..200).for_each(|n| pool.task().priority(n % 10).execute(|| ()).unwrap());
            pool.resume();
            await_idle(&pool);
        };
        // The buffers change levels, so they take some rounds to grow.
        (0..20).for_each(|_| burst());
        assert_eq!(meter.allocations_in(burst), 0);
    });
}

/// The call that the SQLite service makes, on a pool that is watched as that one is.
#[cfg(all(feature = "inspect", feature = "metrics", feature = "tracing"))]
#[test]
fn a_services_labelled_call_allocates_nothing() {
    use corepool::{Sampling, WorkerLocal};

    bounded(|| {
        let _logs = tracing::subscriber::set_default(tracing_subscriber::registry());
        let _request = tracing::info_span!("request").entered();
        let builder = ThreadPool::single().max_queue_wait(Duration::from_secs(60));
        let builder = builder.timing(Sampling::Every).metrics().tracing();
        let connection = WorkerLocal::new(|| Ok::<_, ()>([0_u8; 256]));
        let send = |pool: &ThreadPool| {
            let connection = connection.clone();
            let query = move || connection.with(|row| *row);
            let mut row = std::pin::pin!(pool.task().label("read").try_run(query));
            eventually("it has run", || row.as_mut().now_or_never().is_some());
        };
        assert_eq!(steady_allocations_of(builder, send), 0);
    });
}

#[test]
fn a_closure_too_large_for_a_block_allocates_once() {
    bounded(|| {
        let send = |pool: &ThreadPool| _ = pool.submit(sized::<2048>()).unwrap().join().unwrap();
        assert_eq!(steady_allocations(Queue::Unbounded, send), 100);
    });
}

#[test]
fn a_map_and_a_scope_do_not_allocate_for_each_item() {
    bounded(|| {
        const ITEMS: usize = 2000;
        let (pool, meter) = metered(ThreadPool::single().queue(Queue::Bounded(64)));
        let least = |work: &dyn Fn()| (0..4).map(|_| meter.allocations_in(work)).min().unwrap();
        let mapped = least(&|| assert_eq!(pool.map(0..ITEMS, |n| [n; 8]).count(), ITEMS));
        let scoped = least(&|| {
            let one_by_one = pool.scope(|scope| {
                (0..ITEMS).for_each(|_| _ = scope.spawn(sized::<64>()).join().unwrap());
            });
            one_by_one.unwrap();
        });
        assert!(mapped.max(scoped) < ITEMS / 100, "{mapped} and {scoped}");
    });
}

#[test]
fn a_handle_that_is_kept_pins_one_block_at_most() {
    bounded(|| {
        const KEPT: isize = 50;
        let (pool, meter) = metered(ThreadPool::single());
        let before = meter.live();
        let one_in_100 = (0..KEPT * 100).filter_map(|n| {
            let handle = pool.submit(sized::<256>()).unwrap();
            (n % 100 == 0).then_some(handle)
        });
        let kept = Vec::from_iter(one_in_100);
        eventually("only the kept handles' blocks are left", || {
            meter.live() - before < KEPT * (8 << 10) + SPARE
        });
        drop(kept);
        eventually("they come back too", || meter.live() - before < SPARE);
    });
}

const HOUR: Duration = Duration::from_secs(3600);
/// How many tasks wait in the tests below, and how many come and go for each of them.
const WAITING: isize = 1000;
const PASSING: usize = 50;

fn request() -> impl FnOnce() + Send {
    let bytes = [1_u8; 64];
    move || _ = black_box(bytes)
}

#[track_caller]
fn assert_each_waits_in_under_1_kib(meter: &Meter, before: isize) {
    std::thread::sleep(Duration::from_millis(1500));
    eventually("each task that waits costs under 1 KiB", || {
        meter.live() - before < WAITING << 10
    });
}

/// The pool is paused while the tasks come, so it cannot learn from the first what the rest will do.
fn overtake_in_a_burst(builder: Builder, wait: fn(&ThreadPool), pass: fn(&ThreadPool)) {
    let (pool, meter) = metered(builder.on_drop(OnDrop::Stop));
    let (gate, before) = (Gate::new(), meter.live());
    let holder = pool.task().key("busy").group("busy");
    holder.execute(gate.task()).unwrap();
    gate.await_arrivals(1);
    pool.pause();
    for _ in 0..WAITING {
        wait(&pool);
        (0..PASSING).for_each(|_| pass(&pool));
    }
    pool.resume();
    eventually("the others have run", || {
        pool.stats().completed == WAITING as u64 * PASSING as u64
    });
    assert_each_waits_in_under_1_kib(meter, before);
}

#[test]
fn a_task_that_waits_for_its_key_costs_under_1_kib() {
    fn with_context() -> impl FnMut(corepool::TaskRun<'_>) + Send {
        let context = [1_u8; 64];
        move |task| {
            black_box(context);
            task.run();
        }
    }
    bounded(|| {
        overtake_in_a_burst(
            ThreadPool::fixed(2).decorator(with_context),
            |pool| pool.task().key("busy").execute(request()).unwrap(),
            |pool| pool.task().key("free").execute(request()).unwrap(),
        );
    });
}

#[test]
fn a_task_that_waits_for_its_group_costs_under_1_kib() {
    bounded(|| {
        overtake_in_a_burst(
            ThreadPool::fixed(2).max_running_per_group(1),
            |pool| pool.task().group("busy").execute(request()).unwrap(),
            |pool| pool.execute(request()).unwrap(),
        );
    });
}

#[test]
fn a_task_of_low_priority_costs_under_1_kib() {
    bounded(|| {
        let (pool, meter) = metered(ThreadPool::single().queue(Queue::Priority(1 << 20)));
        let (gate, before) = (Gate::new(), meter.live());
        pool.pause();
        for _ in 0..WAITING {
            pool.task().priority(-2).execute(request()).unwrap();
            (0..PASSING).for_each(|_| pool.execute(request()).unwrap());
        }
        pool.task().priority(-1).execute(gate.task()).unwrap();
        pool.resume();
        gate.await_arrivals(1);
        assert_each_waits_in_under_1_kib(meter, before);
    });
}

#[test]
fn a_resting_retry_costs_under_1_kib() {
    fn retry(pool: &ThreadPool, result: Result<(), ()>) {
        let bytes = [1_u8; 63];
        let attempt = move || black_box((bytes, result)).1;
        drop(pool.task().submit_retrying([HOUR], attempt).unwrap());
    }
    bounded(|| {
        overtake_in_a_burst(
            ThreadPool::fixed(2),
            |pool| retry(pool, Err(())),
            |pool| retry(pool, Ok(())),
        );
    });
}

#[test]
fn a_backlog_costs_under_1_kib_a_task_whatever_its_thread_sends_to_other_pools() {
    bounded(|| {
        let (slow, meter, _gate) = blocked(Queue::Unbounded);
        let builder = || ThreadPool::single().on_thread_start(|| METER.set(Some(meter)));
        let others = [(); 3].map(|()| builder().build().unwrap());
        others.iter().for_each(|other| other.pause());
        let before = meter.live();
        for other in others.iter().cycle().take(WAITING as usize) {
            slow.execute(request()).unwrap();
            (0..PASSING).for_each(|_| other.execute(request()).unwrap());
        }
        others.iter().for_each(|other| other.resume());
        drop(others);
        assert_each_waits_in_under_1_kib(meter, before);
    });
}

#[test]
fn a_backlog_costs_under_1_kib_a_task_among_tasks_that_are_cancelled_or_never_sent() {
    bounded(|| {
        let others: [fn(&ThreadPool); 2] = [
            |pool| assert!(pool.submit(request()).unwrap().cancel()),
            |pool| drop(pool.run(request())),
        ];
        for other in others {
            let (pool, meter, _gate) = blocked(Queue::Unbounded);
            let before = meter.live();
            for _ in 0..WAITING {
                pool.execute(request()).unwrap();
                (0..PASSING).for_each(|_| other(&pool));
            }
            assert_each_waits_in_under_1_kib(meter, before);
        }
    });
}

/// The others are cancelled only once the whole backlog has come.
fn cancel_the_rest(wait: fn(&ThreadPool), other: fn(&ThreadPool) -> TaskHandle<()>) {
    let (pool, meter, _gate) = blocked(Queue::Unbounded);
    let (before, mut others) = (meter.live(), Vec::new());
    for _ in 0..WAITING {
        wait(&pool);
        others.extend((0..PASSING).map(|_| other(&pool)));
    }
    assert!(others.into_iter().all(|task| task.cancel()));
    assert_each_waits_in_under_1_kib(meter, before);
}

#[test]
fn what_is_left_of_a_backlog_that_is_cancelled_costs_under_1_kib_a_task() {
    bounded(|| {
        cancel_the_rest(
            |pool| drop(pool.spawn(request())),
            |pool| pool.spawn(request()),
        );
    });
}

/// A cancel stands for their expiry, since the meter does not see the thread that drops expired tasks.
#[test]
fn a_backlog_costs_under_1_kib_a_task_among_tasks_with_a_timeout() {
    bounded(|| {
        cancel_the_rest(
            |pool| pool.execute(request()).unwrap(),
            |pool| pool.task().timeout(HOUR).spawn(request()),
        );
    });
}

#[test]
fn handles_that_are_kept_from_a_steady_flow_cost_under_1_kib_each() {
    bounded(|| {
        let (pool, meter) = metered(ThreadPool::single().queue(Queue::Bounded(64)));
        let before = meter.live();
        let _kept = Vec::from_iter((0..WAITING).map(|_| {
            (0..PASSING).for_each(|_| pool.execute(request()).unwrap());
            let handle = pool.submit(request()).unwrap();
            assert!(handle.wait_timeout(HOUR));
            handle
        }));
        assert_each_waits_in_under_1_kib(meter, before);
    });
}

#[test]
fn an_idle_pool_gives_back_blocks_that_are_released_after_its_workers_have_parked() {
    bounded(|| {
        let (pool, meter) = metered(ThreadPool::fixed(2));
        let before = meter.live();
        // The second round misses the blocks of the first, and so teaches the pool to keep more.
        for _ in 0..2 {
            let handles = Vec::from_iter((0..20_000).map(|_| pool.submit(request()).unwrap()));
            assert!(pool.wait_idle(HOUR));
            std::thread::sleep(Duration::from_millis(20));
            drop(handles);
        }
        eventually("the blocks come back", || meter.live() - before < SPARE);
    });
}

/// Makes many calls while one slow task with the same options runs.
fn pass_a_slow_task(options: fn(TaskBuilder<'_>, u32) -> TaskBuilder<'_>, most: isize) {
    let ((pool, meter), gate) = (metered(ThreadPool::fixed(2)), Gate::new());
    options(pool.task(), 0).execute(gate.task()).unwrap();
    gate.await_arrivals(1);
    let before = meter.live();
    for n in 1..30_000 {
        let call = options(pool.task(), n).submit(request());
        call.unwrap().join().unwrap();
    }
    eventually("they are forgotten", || meter.live() - before < most);
    gate.open();
    await_idle(&pool);
    eventually("nothing is left", || meter.live() - before < SPARE);
}

#[test]
fn tasks_with_a_timeout_do_not_pile_up_behind_a_slow_one() {
    bounded(|| pass_a_slow_task(|task, _| task.timeout(HOUR), 1 << 20));
}

#[test]
fn groups_that_have_come_and_gone_do_not_pile_up_beside_a_busy_one() {
    bounded(|| pass_a_slow_task(|task, n| task.group(n), 1 << 20));
}

#[test]
fn series_that_have_ended_do_not_pile_up() {
    bounded(|| {
        let (pool, meter) = metered(ThreadPool::single());
        let hour = Duration::from_secs(3600);
        let hourly = || ControlFlow::<(), _>::Continue(Duration::from_secs(3600));
        let start = || pool.schedule_with(hour, hourly).unwrap();
        let living = Vec::from_iter((0..100).map(|_| start()));
        let growth = meter.growth_in(|| (0..10_000).for_each(|_| _ = start().cancel()));
        assert!(growth < SPARE, "{growth}");
        pool.shutdown();
        assert!(living.iter().all(|series| series.is_finished()));
    });
}

#[test]
fn an_over_aligned_closure_and_result_keep_their_alignment() {
    #[derive(Clone, Copy)]
    #[repr(align(256))]
    struct Aligned(u8);
    bounded(|| {
        let pool = ThreadPool::single().build().unwrap();
        for n in 0..100 {
            let value = Aligned(n);
            let task = move || (std::ptr::from_ref(black_box(&value)).addr() % 256, value);
            let (offset, value) = pool.submit(task).unwrap().join().unwrap();
            assert_eq!((offset, value.0), (0, n));
        }
    });
}

#[test]
fn threads_that_have_submitted_leave_nothing_behind() {
    bounded(|| {
        let (pool, meter) = metered(ThreadPool::single());
        let before = meter.live();
        for _ in 0..200 {
            let executor = pool.executor();
            let submit = move || {
                METER.set(Some(meter));
                executor.submit(sized::<64>()).unwrap().join().unwrap()
            };
            std::thread::spawn(submit).join().unwrap();
        }
        eventually("their blocks are back", || meter.live() - before < SPARE);
    });
}

#[test]
fn a_handle_outlives_its_pool_and_pins_little() {
    bounded(|| {
        let (pool, meter) = metered(ThreadPool::single());
        let handles = Vec::from_iter((0..10_000).map(|_| pool.submit(sized::<256>()).unwrap()));
        let handle = handles.into_iter().nth(5_000).unwrap();
        drop(pool);
        assert!(meter.live() < 32 << 10, "{}", meter.live());
        assert_eq!(handle.join().unwrap(), 1);
    });
}

#[test]
fn a_small_queued_task_takes_at_most_40_bytes() {
    bounded(|| {
        // A power of two, so that a buffer that doubles has no spare capacity.
        const TASKS: isize = 1 << 18;
        for queue in STORING_QUEUES {
            let (pool, meter, _gate) = blocked(queue);
            let before = meter.live();
            (0..TASKS).for_each(|_| pool.execute(three_words()).unwrap());
            let bytes = meter.live() - before;
            assert!(
                (24 * TASKS..=40 * TASKS + SPARE).contains(&bytes),
                "{queue:?}: {bytes}"
            );
        }
    });
}

#[test]
fn memory_follows_the_tasks_held_and_not_the_capacity() {
    bounded(|| {
        for queue in STORING_QUEUES {
            let (_pool, meter, _gate) = blocked(queue);
            assert!(
                meter.peak.load(Relaxed) < 16 << 10,
                "{queue:?}: {}",
                meter.live()
            );
        }
    });
}

#[test]
fn a_bursts_memory_comes_back() {
    bounded(|| {
        type Ending = fn(&ThreadPool, &Gate, &[corepool::TaskHandle<()>]);
        let endings: [(&str, Ending); 3] = [
            ("run", |_, gate, _| gate.open()),
            ("cancelled", |_, _, handles| {
                assert!(handles.iter().all(|handle| handle.cancel()))
            }),
            ("handed back", |pool, _, _| drop(pool.shutdown_now())),
        ];
        for queue in STORING_QUEUES {
            for (fate, end) in endings {
                let (pool, meter, gate) = blocked(queue);
                let before = meter.live();
                let handles = Vec::from_iter(
                    (0..30_000).map(|n| pool.task().priority(n % 50).submit(|| ()).unwrap()),
                );
                assert!(meter.live() - before > 10 * SPARE);
                end(&pool, &gate, &handles);
                drop(handles);
                eventually(
                    &format!("{queue:?} shrinks once its tasks are {fate}"),
                    || meter.live() - before < SPARE,
                );
            }
        }
    });
}

fn submit_and_cancel(queue: Queue, times: u64) {
    let (pool, meter, _gate) = blocked(queue);
    // A live task at the head, so that the cancelled ones cannot just be popped.
    pool.execute(|| ()).unwrap();
    let bytes =
        meter.growth_in(|| (0..times).for_each(|_| assert!(pool.submit(|| ()).unwrap().cancel())));
    assert!(bytes < SPARE, "{queue:?}: {bytes}");
    assert_eq!(pool.stats().dropped_by.cancelled, times);
}

#[test]
fn submitting_and_cancelling_behind_a_blocked_worker_takes_flat_memory() {
    bounded(|| {
        STORING_QUEUES
            .into_iter()
            .for_each(|queue| submit_and_cancel(queue, 50_000));
    });
}

#[test]
#[ignore = "slow in a debug build: cargo test --release --test memory -- --ignored"]
fn submitting_and_cancelling_ten_million_times_takes_flat_memory() {
    STORING_QUEUES
        .into_iter()
        .for_each(|queue| submit_and_cancel(queue, 10_000_000));
}

#[test]
fn what_is_given_up_or_turned_away_leaves_nothing_behind() {
    bounded(|| {
        for queue in [Queue::Bounded(4), Queue::Priority(4)] {
            let (pool, meter, _gate) = blocked(queue);
            pool.reconfigure(|s| s.when_full = Policy::DiscardOldest)
                .unwrap();
            let bytes = meter.growth_in(|| {
                for n in 0..10_000 {
                    let handle = pool.task().priority(n).submit(|| ()).unwrap();
                    assert!(!handle.wait_timeout(Duration::from_nanos(1)));
                    drop(pool.reserve().now_or_never());
                    drop(pool.run(|| ()).now_or_never());
                    assert!(pool.terminated().now_or_never().is_none());
                }
            });
            assert!(bytes < SPARE, "{queue:?}: {bytes}");
        }
    });
}

#[test]
fn a_long_task_that_registers_callback_after_callback_takes_flat_memory() {
    bounded(|| {
        let (pool, meter) = metered(ThreadPool::single());
        let task = || (0..50_000).for_each(|_| drop(corepool::on_interrupt(|| ())));
        let bytes = meter.growth_in(|| pool.submit(task).unwrap().join().unwrap());
        assert!(bytes < SPARE, "{bytes}");
    });
}

#[test]
fn cancelled_timers_give_their_memory_back() {
    bounded(|| {
        let (pool, meter) = metered(ThreadPool::single());
        let after = |seconds| pool.schedule(Duration::from_secs(seconds), || ()).unwrap();
        let _earliest = after(3600);
        let before = meter.live();
        let timers = Vec::from_iter((0..100_000).map(|n| after(7200 + n % 977)));
        assert!(meter.live() - before > 10 * SPARE);
        assert!(timers.into_iter().all(|timer| timer.cancel()));
        assert!(meter.live() - before < SPARE);
    });
}

#[test]
fn cancelled_series_give_their_memory_back() {
    bounded(|| {
        let (pool, meter) = metered(ThreadPool::single());
        let (before, hour) = (meter.live(), Duration::from_secs(3600));
        let hourly = || {
            corepool::Repeat::fixed_rate(hour)
                .unwrap()
                .initial_delay(hour)
        };
        let start = |_| pool.schedule_repeating(hourly(), || ControlFlow::<()>::Continue(()));
        let series = Vec::from_iter((0..50_000).map(start));
        assert!(meter.live() - before > 10 * SPARE);
        assert!(series.into_iter().all(|series| series.unwrap().cancel()));
        eventually("the memory is back", || meter.live() - before < SPARE);
    });
}

#[test]
fn a_million_rows_reach_a_slow_reader_in_constant_memory() {
    const ROWS: usize = 1_000_000;
    let (pool, meter) = metered(ThreadPool::single());
    let growth = meter.growth_in(|| {
        let rows = pool.stream(256, |out| (0..ROWS).try_for_each(|n| out.send(Box::new(n))));
        let mut read = 0;
        for row in rows {
            assert_eq!(*row.unwrap(), read);
            read += 1;
            if read % 20_000 == 0 {
                std::thread::sleep(Duration::from_millis(5));
            }
        }
        assert_eq!(read, ROWS);
    });
    assert!(growth < SPARE, "{growth} bytes");
}

/// A task that stays behind must not keep the buffers of a burst that has left.
#[test]
fn a_priority_queues_memory_follows_the_tasks_held() {
    const ROUNDS: i32 = 20;
    const BURST: usize = 500;
    bounded(|| {
        for is_cancelled in [false, true] {
            let (pool, meter, mut gate) = blocked(Queue::Priority(usize::MAX));
            let mut burst_then_straggler = |round: i32| {
                let urgent = || pool.task().priority(1);
                let burst: Vec<_> = (0..BURST)
                    .map(|_| urgent().submit(|| ()).unwrap())
                    .collect();
                if is_cancelled {
                    assert!(burst.iter().all(|task| task.cancel()));
                } else {
                    let next = Gate::new();
                    urgent().execute(next.task()).unwrap();
                    gate = next;
                    gate.await_arrivals(1);
                }
                pool.task().priority(-round).execute(|| ()).unwrap();
            };
            (0..ROUNDS).for_each(&mut burst_then_straggler);
            let before = meter.live();
            (ROUNDS..ROUNDS * 2).for_each(&mut burst_then_straggler);
            let each = (meter.live() - before) / ROUNDS as isize;
            assert!((1..2000).contains(&each), "{each} bytes for each task");
        }
    });
}
