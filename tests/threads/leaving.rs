//! Threads whose locals are slow to drop.

use std::cell::RefCell;
use std::io;

use crate::fixtures::*;

thread_local!(static LOCAL: RefCell<Option<Box<dyn Send>>> = const { RefCell::new(None) });

fn on_exit(last_act: impl Fn() + Send + 'static) {
    LOCAL.set(Some(Box::new(OnDrop(last_act))));
}

/// A thread's locals are dropped under the loader's lock on Windows, and so one thread at a time.
#[cfg(not(windows))]
#[test]
fn threads_leave_side_by_side_whatever_ends_them() {
    const THREADS: usize = 8;
    let endings: [fn(&ThreadPool); 4] = [
        ThreadPool::shutdown,
        |pool| drop(pool.shutdown_now()),
        |pool| drop(pool.drain(HOUR)),
        |pool| {
            let expire = |settings: &mut corepool::Settings| {
                (settings.core_threads, settings.keep_alive) = (0, MOMENT);
            };
            pool.reconfigure(expire).unwrap();
        },
    ];
    bounded(move || {
        for end in endings {
            let closing = Gate::new();
            let close = closing.task();
            let builder = ThreadPool::fixed(THREADS);
            let (pool, gate) = busy(builder.on_thread_start(move || on_exit(close.clone())));
            let closing = closing;
            gate.open();
            end(&pool);
            closing.await_arrivals(THREADS);
        }
    });
}

#[cfg(not(windows))]
#[test]
fn one_slow_exit_holds_up_no_other_and_is_still_awaited() {
    bounded(|| {
        let pool = sized(0, 2, Queue::Handoff).keep_alive(Duration::from_millis(1));
        let (pool, slow, closed) = (pool.build().unwrap(), Gate::new(), Tally::new());
        let (close, note) = (slow.task(), closed.task());
        let close_slowly = move || {
            close();
            note();
        };
        call(&pool, || on_exit(close_slowly));
        slow.await_arrivals(1);
        for count in 1..=20 {
            let note = closed.task();
            call(&pool, || on_exit(note));
            eventually("the thread is gone", || closed.get() == count);
        }
        let dropper = thread::spawn(|| drop(pool));
        stays("the drop waits", || !dropper.is_finished());
        slow.open();
        dropper.join().unwrap();
        assert_eq!(closed.get(), 21);
    });
}

#[test]
fn a_prestart_does_not_replace_threads_that_time_out_meanwhile() {
    bounded(|| {
        let (own, starts) = (OwnPool::default(), Tally::new());
        let (pool, count) = (own.clone(), starts.clone());
        let builder = ThreadPool::fixed(4).allow_core_timeout(true);
        let builder = builder.thread_factory(move |thread, body| {
            count.bump();
            if count.get() > 8 {
                return Err(io::Error::other("the prestart goes on and on"));
            }
            // Only the thread that is being started is left.
            await_stats(&pool.get(), |stats| stats.threads <= 1);
            thread.spawn(body)
        });
        let pool = own.build(builder.keep_alive(Duration::from_millis(1)));
        assert_eq!(pool.prestart_core_threads().unwrap(), 4);
        assert_eq!(starts.get(), 4);
    });
}

#[test]
fn a_thread_knows_its_pool_while_its_locals_are_dropped() {
    bounded(|| {
        // Where locals are the system's keys, the first to be made is the last to be dropped.
        LOCAL.with(|_| ());
        let pool = Arc::new(ThreadPool::cached().keep_alive(MOMENT).build().unwrap());
        let (own, (tell, told)) = (Arc::downgrade(&pool), mpsc::channel());
        let wait_for_the_end = move || {
            let terminated = own.upgrade().unwrap().await_termination(HOUR);
            tell.send(terminated).unwrap();
        };
        call(&pool, || on_exit(wait_for_the_end));
        assert_eq!(told.recv(), Ok(false));
    });
}

#[test]
fn the_last_owner_may_be_in_a_workers_local() {
    bounded(|| {
        LOCAL.with(|_| ());
        let pool = Arc::new(ThreadPool::cached().keep_alive(MOMENT).build().unwrap());
        let (gate, dropped) = (Gate::new(), Tally::new());
        let owner = (Arc::clone(&pool), dropped.on_drop());
        start(&pool, &gate, || LOCAL.set(Some(Box::new(owner))));
        drop((pool, gate));
        eventually("the pool's drop returns", || dropped.get() == 1);
    });
}
