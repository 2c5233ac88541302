//! A task set as a stream.

use futures::stream::FusedStream;
use futures::{Stream, StreamExt};

use crate::fixtures::*;

#[test]
fn results_come_as_they_finish_and_then_it_ends() {
    on_every_pool(2, |builder| {
        let (pool, gate) = (builder.build().unwrap(), Gate::new());
        let mut set = pool.task_set();
        set.insert(start(&pool, &gate, || "slow"));
        set.spawn(|| "quick");
        let mut stream = set.into_stream();
        assert_eq!(stream.size_hint(), (2, Some(2)));
        assert_is!(block_on(stream.next()), Some(Ok("quick")));
        drop(pending(stream.next()));
        assert!(!stream.is_terminated());
        gate.open();
        let elsewhere = thread::spawn(move || (block_on(stream.next()), stream));
        let (last, mut stream) = elsewhere.join().unwrap();
        assert_is!(last, Some(Ok("slow")));
        assert!(block_on(stream.next()).is_none() && stream.is_terminated());
    });
}

#[test]
fn a_failure_is_an_item() {
    let pool = single();
    let mut set = pool.task_set::<()>();
    set.spawn(|| quiet_panic("in a task"));
    finish(&pool);
    set.spawn(|| ());
    assert_is!(
        &block_on(set.into_stream().collect::<Vec<_>>())[..],
        [
            Err(RunError::Task(TaskError::Panicked(_))),
            Err(RunError::Rejected(_))
        ]
    );
}

#[test]
fn dropping_it_cancels_the_rest() {
    on_every_pool(1, |builder| {
        let ((pool, gate), ran) = (busy(builder), Tally::new());
        let mut set = pool.task_set();
        (0..5).for_each(|_| set.spawn(ran.task()));
        drop(set.into_stream());
        gate.open();
        assert_eq!((finish(&pool).dropped_by.cancelled, ran.get()), (5, 0));
    });
}
