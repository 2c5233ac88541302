//! Closures and results of every shape, through every fate, with every drop counted.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::fixtures::*;

/// Defines a value of one shape, and the test that takes it through every fate. Its counts are
/// statics, so that the value adds nothing to a closure but its own size and alignment.
macro_rules! shape {
    ($test:ident, align $align:literal, bytes $bytes:literal) => {
        #[test]
        fn $test() {
            static DROPS: AtomicUsize = AtomicUsize::new(0);
            #[repr(align($align))]
            struct Value([u8; $bytes]);
            impl Drop for Value {
                fn drop(&mut self) {
                    let address = std::hint::black_box(std::ptr::from_ref(self).addr());
                    // Not an assertion: the pool would contain it.
                    if address.is_multiple_of($align) && self.0 == pattern() {
                        DROPS.fetch_add(1, SeqCst);
                    }
                }
            }
            bounded(|| through_every_fate(|| Value(pattern()), &DROPS));
        }
    };
}

shape!(zero_sized, align 1, bytes 0);
shape!(zero_sized_and_over_aligned, align 256, bytes 0);
shape!(one_byte, align 1, bytes 1);
shape!(three_words, align 8, bytes 24);
shape!(one_byte_more_than_three_words, align 1, bytes 25);
shape!(small_and_over_aligned, align 16, bytes 16);
shape!(page_aligned, align 4096, bytes 8);
shape!(large, align 8, bytes 16384);

fn pattern<const N: usize>() -> [u8; N] {
    std::array::from_fn(|index| !(index as u8))
}

fn through_every_fate<V: Send + 'static>(value: fn() -> V, drops: &AtomicUsize) {
    let task = || holding(value());
    assert_eq!(size_of_val(&task()), size_of::<V>());
    let dropped = |count: usize, fate: &str| assert_eq!(drops.swap(0, SeqCst), count, "{fate}");
    dropped(1, "measured");

    for queue in [Queue::Bounded(2), Queue::Priority(2)] {
        let pool = sized(1, 1, queue).build().unwrap();
        let both_ways = || [pool.execute(task()).is_ok(), pool.submit(task()).is_ok()];
        let with_policy = |policy| pool.reconfigure(|s| s.when_full = policy).unwrap();
        let drain = || await_stats(&pool, |stats| stats.completed == stats.tasks);

        assert_eq!(both_ways(), [true; 2]);
        drain();
        dropped(2, "run");
        let held = value();
        let result = call(&pool, || held);
        dropped(0, "returned");
        drop(result);
        pool.submit(value).unwrap();
        let finished = pool.submit(value).unwrap();
        assert!(finished.wait_timeout(PATIENCE));
        drop(finished);
        dropped(3, "as a result");
        let held = value();
        pool.execute(|| {
            let _held = held;
            quiet_panic("task");
        })
        .unwrap();
        drain();
        dropped(1, "unwound");

        let gate = occupy(&pool, 1);
        assert!(pool.submit(task()).unwrap().cancel());
        dropped(1, "cancelled");
        pool.task()
            .deadline(Instant::now())
            .execute(task())
            .unwrap();
        assert_eq!(both_ways(), [true; 2]);
        // If the clock thread finds it first, a callback thread drops it.
        eventually("the expired task is dropped", || drops.load(SeqCst) > 0);
        dropped(1, "expired");
        let rejected = (
            pool.execute(task()).unwrap_err(),
            pool.submit(task()).unwrap_err(),
        );
        dropped(0, "rejected");
        rejected.0.into_task()();
        drop(rejected.1);
        dropped(2, "given back");
        for policy in [Policy::CallerRuns, Policy::Discard, Policy::DiscardOldest] {
            with_policy(policy);
            assert_eq!(both_ways(), [true; 2]);
            dropped(2, &format!("{policy:?}"));
        }
        let mut jobs = pool.shutdown_now();
        dropped(0, "handed back");
        jobs.remove(0).run();
        drop(jobs);
        dropped(2, "as a job");
        pool.set_rejection_handler(|task| drop(task.into_job()));
        assert_eq!(both_ways(), [true; 2]);
        dropped(2, "by the handler");
        drop((gate, pool));
        dropped(0, "with the pool");
    }
}
