//! What follows when a thread is refused.

use std::error::Error;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{fmt, io};

use crate::fixtures::*;

/// Refuses every thread until the flag is cleared.
fn refuse(
    pool: &ThreadPool,
    error: impl Fn() -> io::Error + Send + Sync + 'static,
) -> Arc<AtomicBool> {
    let refuses = Arc::new(AtomicBool::new(true));
    let flag = Arc::clone(&refuses);
    pool.set_thread_factory(move |thread, body| match flag.load(SeqCst) {
        true => Err(error()),
        false => thread.spawn(body),
    });
    refuses
}

fn quota() -> io::Error {
    io::Error::other("over the quota")
}

#[test]
fn a_thread_is_asked_for_again_with_no_new_submission() {
    bounded(|| {
        let threads_first = sized(1, 2, Queue::Unbounded).growth(Growth::ThreadsFirst);
        for builder in [sized(2, 2, Queue::Priority(9)), threads_first] {
            let pool = builder.build().unwrap();
            let (_gate, refuses) = (occupy(&pool, 1), refuse(&pool, quota));
            let queued = pool.submit(|| 1).unwrap();
            await_stats(&pool, |stats| stats.failed_starts >= 2);
            refuses.store(false, SeqCst);
            assert_is!(queued.join(), Ok(1));
        }
    });
}

#[test]
fn timers_share_one_retry_and_keep_their_order() {
    const TIMERS: usize = 200;
    bounded(|| {
        for queue in ALL_QUEUES {
            let (pool, order) = (sized(1, 1, queue).build().unwrap(), Log::new());
            let (refuses, due) = (refuse(&pool, quota), Instant::now() + MOMENT);
            let schedule = |n| pool.schedule_at(due, order.task(n)).unwrap();
            let timers: Vec<_> = (0..TIMERS).map(schedule).collect();
            await_stats(&pool, |stats| stats.failed_starts > 0);
            let before = pool.stats().failed_starts;
            await_stats(&pool, |stats| stats.failed_starts > before);
            assert!(pool.stats().failed_starts < before + TIMERS as u64 / 2);
            refuses.store(false, SeqCst);
            timers.into_iter().for_each(|timer| timer.join().unwrap());
            assert_eq!(order.get(), Vec::from_iter(0..TIMERS), "{queue:?}");
        }
    });
}

#[test]
fn the_systems_error_can_be_found() {
    const CODE: i32 = 11;
    bounded(|| {
        let pool = single();
        assert!(pool.thread_error().is_none());
        refuse(&pool, || io::Error::from_raw_os_error(CODE));
        let rejected = pool.execute(|| ()).unwrap_err();
        let source = rejected.source().unwrap().downcast_ref::<io::Error>();
        assert_eq!(source.unwrap().raw_os_error(), Some(CODE));

        refuse(&pool, quota);
        let refused = block_on(pool.run(|| ()));
        assert_is!(refused, Err(RunError::Rejected(RejectReason::NoThread)));
        assert_eq!(pool.thread_error().unwrap().to_string(), "over the quota");
    });
}

/// An error that calls its closure whenever it is shown or dropped.
struct Meddling<F: Fn()>(OnDrop<F>);

impl<F: Fn()> fmt::Debug for Meddling<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl<F: Fn()> fmt::Display for Meddling<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.0();
        f.write_str("meddling")
    }
}

impl<F: Fn()> Error for Meddling<F> {}

#[test]
fn a_factorys_error_may_call_the_pool() {
    bounded(|| {
        let pool = single();
        let executor = pool.executor();
        let look = move || _ = (executor.stats(), executor.thread_error());
        let refuses = refuse(&pool, move || {
            io::Error::other(Meddling(OnDrop(look.clone())))
        });
        assert_eq!(
            pool.execute(|| ()).unwrap_err().reason(),
            RejectReason::NoThread
        );
        assert!(pool.invoke_all([|| ()]).is_err());
        let (before, timer) = (pool.stats().failed_starts, pool.schedule(MOMENT, || 1));
        await_stats(&pool, |stats| stats.failed_starts > before);
        refuses.store(false, SeqCst);
        assert_is!(timer.unwrap().join(), Ok(1));
        // The factory owns the pool's executor.
        pool.set_thread_factory(|thread, body| thread.spawn(body));
    });
}

#[test]
fn a_factorys_error_that_panics_as_it_drops_stops_no_timer() {
    bounded(|| {
        let pool = single();
        let error = || {
            let owner = PanicOnDrop;
            io::Error::other(Meddling(OnDrop(move || _ = std::hint::black_box(&owner))))
        };
        let refuses = refuse(&pool, error);
        let timer = pool.schedule(MOMENT, || 1).unwrap();
        await_stats(&pool, |stats| stats.panicked > 0);
        refuses.store(false, SeqCst);
        assert_is!(timer.join(), Ok(1));
    });
}

#[test]
fn the_payload_of_a_thread_that_dies_early_may_call_the_pool() {
    bounded(|| {
        let (own, dropped) = (OwnPool::default(), Tally::new());
        let (pool, tally) = (own.clone(), dropped.clone());
        let pool = own.build(ThreadPool::single().thread_factory(move |thread, body| {
            let executor = pool.get().executor();
            let payload = (OnDrop(move || _ = executor.stats()), tally.on_drop());
            let thread = thread.spawn(move || {
                let _unused = body;
                std::panic::resume_unwind(Box::new(payload))
            })?;
            eventually("the thread dies", || thread.is_finished());
            Ok(thread)
        }));
        assert!(pool.execute(|| ()).is_err());
        finish(&pool);
        assert_eq!(dropped.get(), 1);
    });
}
