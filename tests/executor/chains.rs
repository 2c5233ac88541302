//! Long chains of tasks, in which each one starts, joins, cancels or owns the next.

use corepool::Scope;

use crate::fixtures::*;

const SMALL_STACK: usize = 256 << 10;
/// Far more than a small stack could hold, one inside the other.
const LINKS: usize = 3000;

fn on_small_stack(test: impl FnOnce() + Send + 'static) {
    let thread = thread::Builder::new().stack_size(SMALL_STACK);
    bounded(|| thread.spawn(test).unwrap().join().unwrap());
}

fn small(threads: usize, queue: Queue) -> Builder {
    sized(threads, threads, queue).stack_size(SMALL_STACK)
}

#[test]
fn a_walk_that_only_spawns_finishes_on_a_full_pool() {
    fn walk<'scope>(scope: &'scope Scope<'scope, '_>, left: usize, leaves: &'scope Tally) {
        if left > 0 {
            // The leaves fill the queue, so that the next step finds no room.
            (0..3).for_each(|_| _ = scope.spawn(|| leaves.bump()));
            scope.execute(move || walk(scope, left - 1, leaves));
        }
    }
    on_small_stack(|| {
        for queue in LIMITED_QUEUES {
            for threads in [1, 3] {
                let (pool, leaves) = (small(threads, queue).build().unwrap(), Tally::new());
                pool.scope(|scope| walk(scope, 500, &leaves)).unwrap();
                assert_eq!(leaves.get(), 1500);
            }
        }
    });
}

#[test]
fn steps_that_each_join_the_one_before_finish() {
    bounded(|| {
        for queue in [Queue::Unbounded, Queue::Priority(usize::MAX)] {
            let (pool, gate) = (small(3, queue).build().unwrap(), Gate::new());
            let (executor, mut last) = (pool.executor(), start(&pool, &gate, || 0));
            let total = call(&pool, move || {
                for _ in 0..LINKS {
                    last = executor.submit(|| last.join().unwrap() + 1).unwrap();
                }
                gate.open();
                last.join().unwrap()
            });
            assert_eq!(total, LINKS);
        }
    });
}

/// Each link owns the one before, and cancels it when it is dropped.
fn assert_chain_is_cancelled(queue: Queue, link: fn(&Executor, Owned) -> Owned) {
    on_small_stack(move || {
        let ((pool, _gate), freed) = (busy(small(1, queue)), Tally::new());
        let mut last: Owned = Box::new(freed.on_drop());
        for _ in 0..LINKS {
            last = link(&pool, last);
        }
        drop(last);
        assert_eq!(freed.get(), 1);
        let stats = pool.stats();
        assert_eq!(stats.dropped_by.cancelled, LINKS as u64);
        assert_eq!((stats.queued, stats.waiting, stats.scheduled), (0, 0, 0));
    });
}

type Owned = Box<dyn Send>;

#[test]
fn a_chain_of_handles_is_cancelled() {
    for queue in [Queue::Unbounded, Queue::Priority(usize::MAX)] {
        assert_chain_is_cancelled(queue, |pool, last| {
            Box::new(pool.submit(holding(last)).unwrap().cancel_on_drop())
        });
    }
}

#[test]
fn a_chain_of_cancellers_of_one_key_is_cancelled() {
    assert_chain_is_cancelled(Queue::Unbounded, |pool, last| {
        let handle = pool.task().key(7).submit(holding(last)).unwrap();
        let canceller = handle.canceller();
        Box::new(OnDrop(move || _ = canceller.cancel()))
    });
}

#[test]
fn a_chain_of_timers_is_cancelled() {
    assert_chain_is_cancelled(Queue::Unbounded, |pool, last| {
        Box::new(pool.schedule(HOUR, holding(last)).unwrap().cancel_on_drop())
    });
}

#[test]
fn a_chain_of_futures_or_sets_is_cancelled_in_the_queue_and_in_line() {
    for queue in [Queue::Unbounded, Queue::Handoff] {
        assert_chain_is_cancelled(queue, |pool, last| {
            Box::new(pending(pool.run(holding(last))))
        });
        assert_chain_is_cancelled(queue, |pool, last| {
            let mut set = pool.task_set();
            set.spawn(holding(last));
            Box::new(set)
        });
    }
}

#[test]
fn a_chain_of_results_is_dropped() {
    on_small_stack(|| {
        let (pool, freed) = (single(), Tally::new());
        let mut last: Owned = Box::new(freed.on_drop());
        for _ in 0..LINKS {
            last = Box::new(pool.submit(|| last).unwrap());
        }
        finish(&pool);
        drop(last);
        assert_eq!(freed.get(), 1);
    });
}

#[test]
fn a_chain_of_wakers_that_cancel_reaches_its_end() {
    on_small_stack(|| {
        // A handle that spins wakes its waker to be polled again, which these take for the end.
        let (pool, _gate) = busy(small(1, Queue::Unbounded).spin(false));
        let mut handles: Vec<_> = (0..LINKS).map(|_| pool.submit(|| ()).unwrap()).collect();
        for next in 1..LINKS {
            let canceller = handles[next].canceller();
            let cancels = waker(move || _ = canceller.cancel());
            assert!(poll(&mut handles[next - 1], &cancels).is_pending());
        }
        assert!(handles[0].cancel());
        assert!(handles.iter().all(TaskHandle::is_finished));
    });
}

#[test]
fn a_chain_of_interrupts_reaches_its_end() {
    const TASKS: usize = 60;
    on_small_stack(|| {
        let pool = small(TASKS, Queue::Handoff).build().unwrap();
        let (gate, interrupted) = (Gate::new(), Tally::new());
        let mut last: Option<TaskHandle<()>> = None;
        for _ in 0..TASKS {
            let (before, wait, note) = (last.take(), gate.task(), interrupted.task());
            let task = move || {
                let _guard = on_interrupt(move || {
                    // A large frame, so that few threads make a chain too deep for the stack.
                    let frame = [0_u8; 8 << 10];
                    before.map(|before| before.cancel());
                    std::hint::black_box(&frame);
                    note();
                });
                wait();
            };
            last = Some(pool.submit(task).unwrap());
        }
        gate.await_arrivals(TASKS);
        assert!(last.unwrap().cancel());
        assert_eq!(interrupted.get(), TASKS);
    });
}

/// A task whose destructor calls `undo` if it never ran, as one that sends a "nack" does.
fn unless_run(undo: impl Fn() + Send + 'static) -> impl FnOnce() + Send {
    let ran = Tally::new();
    let run = ran.task();
    let guard = OnDrop(move || {
        if ran.get() == 0 {
            undo();
        }
    });
    move || (run(), drop(guard)).1
}

#[test]
fn a_chain_of_evictions_reaches_its_end() {
    const LENGTH: usize = 5000;
    across(1, queues_of(LENGTH), |builder| {
        let (pool, _gate) = busy(builder.when_full(Policy::DiscardOldest));
        for _ in 0..=LENGTH {
            let same = pool.executor();
            let nack = move || same.task().priority(1).execute(|| ()).unwrap();
            pool.execute(unless_run(nack)).unwrap();
        }
        assert!(pool.stats().dropped > LENGTH as u64);
    });
}

#[test]
fn a_shutdown_refuses_a_long_line_whose_destructors_call_the_pool_on_a_small_stack() {
    const LENGTH: usize = 50_000;
    bounded(|| {
        let ((pool, _gate), undone) = (busy(sized(1, 1, Queue::Handoff)), Tally::new());
        let mut set = pool.task_set();
        for _ in 0..LENGTH {
            let (same, count) = (pool.executor(), undone.task());
            set.spawn(unless_run(move || (same.stats(), count()).1));
        }
        thread::scope(|scope| {
            let small = thread::Builder::new().stack_size(128 << 10);
            small.spawn_scoped(scope, || pool.shutdown()).unwrap();
        });
        assert_eq!(set.filter(Result::is_err).count(), LENGTH);
        assert_eq!(undone.get(), LENGTH);
    });
}
