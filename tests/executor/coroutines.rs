//! Tasks that run on their caller inside stackful coroutines, and so end in any order.

#![allow(deprecated, reason = "`generator` has no other free-standing yield")]

use std::panic::{AssertUnwindSafe, catch_unwind};

use corepool::{is_interrupted, on_interrupt};
use generator::{Generator, Gn, yield_with};

use crate::fixtures::*;

/// Every task that this pool is given runs on its caller.
fn always_full() -> (ThreadPool, Gate) {
    busy(sized(1, 1, Queue::Handoff).when_full(Policy::CallerRuns))
}

/// A coroutine that has begun a task, and yielded in it as its I/O would.
fn suspended(pool: &Executor, rest: fn()) -> Generator<'static, (), ()> {
    let pool = pool.clone();
    let task = move || {
        yield_with(());
        rest();
    };
    let run = move || pool.submit(task).unwrap().join().unwrap();
    let mut coroutine = Gn::new_opt(1 << 16, run);
    coroutine.resume();
    coroutine
}

/// Reads and writes whatever task the thread takes for its current one.
fn use_the_current_task() {
    let _guard = on_interrupt(|| unreachable!("nothing interrupts"));
    assert!(!is_interrupted());
}

#[test]
fn tasks_may_end_in_any_order() {
    bounded(|| {
        let (pool, _gate) = always_full();
        for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1]] {
            let mut all = [(); 3].map(|()| Some(suspended(&pool, use_the_current_task)));
            for index in order {
                let mut coroutine = all[index].take().unwrap();
                coroutine.resume();
                assert!(coroutine.is_done());
                drop(coroutine);
                use_the_current_task();
            }
        }
    });
}

#[test]
fn a_task_sees_its_own_interrupt_after_coroutines_have_come_and_gone() {
    bounded(|| {
        let ((full, _gate), pool) = (always_full(), single());
        let (full, (tell, told)) = (full.executor(), mpsc::channel());
        let task = pool.submit(move || {
            for mut coroutine in [(); 2].map(|()| suspended(&full, || ())) {
                coroutine.resume();
            }
            tell.send(Ok(())).unwrap();
            tell.send(corepool::sleep(PATIENCE)).unwrap();
        });
        told.recv().unwrap().unwrap();
        assert!(task.unwrap().cancel());
        assert!(told.recv().unwrap().is_err());
    });
}

/// `generator` frees a stack without unwinding it, if it is dropped during a panic.
#[test]
fn a_stack_may_be_freed_in_the_middle_of_a_task() {
    bounded(|| {
        let (pool, gate) = always_full();
        _ = catch_unwind(AssertUnwindSafe(|| {
            let _coroutine = suspended(&pool, || ());
            quiet_panic("beside the coroutine")
        }));
        use_the_current_task();
        drop(gate);
        // That task never ends, so the pool's drop would wait for ever.
        std::mem::forget(pool);
    });
}

#[test]
fn large_frames_do_not_overflow_a_stack_whose_end_is_unknown() {
    fn resubmit<const FRAME: usize>(pool: Executor, refusals: Log<RejectReason>) {
        let mut frame = [0_u8; FRAME];
        let (own, log) = (pool.clone(), refusals.clone());
        if let Err(rejected) = pool.execute(move || resubmit::<FRAME>(own, log)) {
            refusals.push(rejected.reason());
        }
        std::hint::black_box(&mut frame);
    }
    bounded(|| {
        for resubmit in [resubmit::<0>, resubmit::<4096>, resubmit::<32_768>] {
            let ((pool, _gate), refusals) = (always_full(), Log::new());
            let (own, log) = (pool.executor(), refusals.clone());
            let words = (256 << 10) / size_of::<usize>();
            Gn::<()>::new_opt(words, move || resubmit(own, log)).resume();
            assert_eq!(refusals.get(), [RejectReason::WouldDeadlock]);
            assert!(pool.stats().caller_ran >= 3);
        }
    });
}
