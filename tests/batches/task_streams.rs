//! `stream`: items in order through a bounded buffer, and an end that tells the truth.

use corepool::{BatchError, Interrupted, StreamSender, TaskStream};

use crate::fixtures::*;

type Numbers = TaskStream<usize, Interrupted>;

fn count_to(end: usize) -> impl FnOnce(&StreamSender<usize>) -> Result<(), Interrupted> {
    move |out| (0..end).try_for_each(|n| out.send(n))
}

/// Sends without end, and counts what it has sent.
fn flood(sent: &Tally) -> impl FnOnce(&StreamSender<usize>) -> Result<(), Interrupted> + use<> {
    let sent = sent.clone();
    move |out| (0..).try_for_each(|n| out.send(n).map(|()| sent.bump()))
}

/// Checks that the stream counts to `items`, and gives the failure that is its last item.
#[track_caller]
fn failure_after(items: usize, mut stream: Numbers) -> BatchError<Interrupted> {
    for n in 0..items {
        assert_eq!(stream.next().unwrap().unwrap(), n);
    }
    let failure = stream.next().unwrap().unwrap_err();
    assert!(stream.next().is_none() && block_on(stream.next_async()).is_none());
    failure
}

macro_rules! assert_fails {
    ($items:expr, $stream:expr, $error:pat) => {
        assert_is!(
            failure_after($items, $stream),
            BatchError::Run(RunError::Task($error))
        )
    };
}

#[test]
fn items_come_in_order_and_then_it_ends() {
    on_every_pool(1, |builder| {
        let pool = builder.build().unwrap();
        for (capacity, items) in [(1, 100), (16, 1000), (usize::MAX, 10), (4, 0)] {
            let blocking = pool.stream(capacity, count_to(items));
            assert!(blocking.map(Result::unwrap).eq(0..items));
            let mut awaited = pool.stream(capacity, count_to(items));
            let awaited = std::iter::from_fn(|| block_on(awaited.next_async()));
            assert!(awaited.map(Result::unwrap).eq(0..items));
        }
    });
}

#[test]
fn it_starts_at_the_call_and_sends_no_more_than_there_is_room_for() {
    let (pool, sent) = (single(), Tally::new());
    let mut stream = pool.stream(3, flood(&sent));
    eventually("the buffer fills", || sent.get() == 3);
    stays("it waits for room", || sent.get() == 3);
    assert_is!(stream.next(), Some(Ok(0)));
    eventually("one more fits", || sent.get() == 4);
    stays("it waits again", || sent.get() == 4);
}

#[test]
fn an_error_or_a_panic_comes_after_the_items() {
    let pool = single();
    let failing = pool.stream(8, |out| count_to(2)(out).and(Err(Interrupted)));
    assert_is!(failure_after(2, failing), BatchError::Failed(Interrupted));
    let panicking = pool.stream(8, |out| count_to(2)(out).map(|()| quiet_panic("midway")));
    assert_fails!(2, panicking, TaskError::Panicked(_));
}

#[test]
fn a_task_that_never_ran_gives_one_failure() {
    on_every_pool(1, |builder| {
        let (pool, _gate) = busy(builder);
        let late = pool.task().max_queue_wait(MOMENT).stream(1, count_to(5));
        assert_fails!(0, late, TaskError::Expired);
        pool.shutdown();
        assert_is!(
            failure_after(0, pool.stream(1, count_to(5))),
            BatchError::Run(RunError::Rejected(RejectReason::ShutDown))
        );
    });
}

#[test]
fn a_stalled_reader_frees_the_worker_at_the_time_limit() {
    let (pool, sent) = (single(), Tally::new());
    let stream = pool
        .task()
        .max_run_time(MOMENT * 10)
        .stream(2, flood(&sent));
    assert!(pool.spawn(|| ()).wait_timeout(PATIENCE));
    assert_fails!(sent.get(), stream, TaskError::TimedOut);
}

#[test]
fn a_task_that_ignores_a_failed_send_does_not_end_it_cleanly() {
    let (pool, sent) = (single(), Tally::new());
    let flood = flood(&sent);
    let stream = pool.stream(2, |out| flood(out).or(Ok(())));
    let queued = pool.stream(2, count_to(1));
    eventually("the buffer fills", || sent.get() == 2);
    drop(pool.shutdown_now());
    assert!(pool.await_termination(PATIENCE));
    assert_fails!(2, stream, TaskError::Interrupted);
    assert_fails!(0, queued, TaskError::Stopped);
}

#[test]
fn dropping_it_interrupts_or_cancels_the_task_and_drops_the_items() {
    on_every_pool(1, |builder| {
        let (pool, made, dropped) = (builder.build().unwrap(), Tally::new(), Tally::new());
        let (make, item) = (made.task(), dropped.clone());
        let running = pool.stream(2, move |out| {
            (0..).try_for_each(|_| {
                make();
                out.send(item.on_drop())
            })
        });
        eventually("the third item waits", || made.get() == 3);
        drop(pool.stream(1, count_to(5)));
        drop(running);
        assert_eq!((finish(&pool).dropped_by.cancelled, dropped.get()), (1, 3));
    });
}

#[test]
fn under_overload_each_waits_its_turn_and_a_pause_holds_them_back() {
    on_every_pool(2, |builder| {
        let pool = builder.build().unwrap();
        pool.pause();
        let stream = |n: usize| pool.task().key(n % 3).stream(2, count_to(4 + n));
        let mut streams = Vec::from_iter((0..12).map(stream));
        stays("nothing is sent", || {
            poll_once(&mut Box::pin(streams[0].next_async())).is_pending()
        });
        pool.resume();
        thread::scope(|readers| {
            for (n, stream) in streams.into_iter().enumerate() {
                readers.spawn(move || assert!(stream.map(Result::unwrap).eq(0..4 + n)));
            }
        });
    });
}

#[test]
fn a_shutdown_lets_it_finish() {
    let pool = single();
    let stream = pool.try_reserve().unwrap().stream(1, count_to(50));
    pool.shutdown();
    assert!(stream.map(Result::unwrap).eq(0..50));
}

#[test]
fn a_reader_that_never_has_to_wait_still_lets_other_tasks_run() {
    let pool = single();
    let mut stream = pool.stream(1000, count_to(1000));
    assert!(pool.wait_idle(PATIENCE));
    let wakes = Tally::new();
    let mut read_all = Box::pin(async {
        let mut read = 0;
        while stream.next_async().await.is_some() {
            read += 1;
        }
        read
    });
    assert!(poll(&mut read_all, &waker(wakes.task())).is_pending());
    assert_eq!((wakes.get(), block_on(read_all)), (1, 1000));
}

#[test]
fn several_threads_can_send() {
    let pool = single();
    let stream = pool.stream(1, |out| {
        thread::scope(|senders| {
            let other = senders.spawn(|| count_to(500)(out));
            count_to(500)(out).and(other.join().unwrap())
        })
    });
    assert_is!(stream.sum(), Ok::<usize, _>(249_500));
}

#[test]
#[should_panic = "capacity must be at least 1"]
fn no_room_at_all_is_refused() {
    drop(single().stream(0, count_to(1)));
}

#[cfg(feature = "stream")]
#[test]
fn it_is_a_stream() {
    use futures::stream::{FusedStream, TryStreamExt};

    let pool = single();
    let mut stream = pool.stream(2, count_to(5));
    assert!(!stream.is_terminated());
    let items = block_on(TryStreamExt::try_collect::<Vec<_>>(&mut stream));
    assert_eq!(items.unwrap(), [0, 1, 2, 3, 4]);
    assert!(stream.is_terminated());
}
