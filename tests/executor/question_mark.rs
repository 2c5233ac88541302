//! The pool's errors with `?`.

use std::error::Error;
use std::io::{self, ErrorKind};

use corepool::BatchError;

use crate::fixtures::*;

fn failure<T>(body: impl FnOnce() -> io::Result<T>) -> io::Error {
    body().err().expect("it fails")
}

#[test]
fn a_refusal_becomes_an_io_error_that_names_it() {
    let (pool, _gate) = full(sized(1, 1, Queue::Handoff));
    for error in [
        failure(|| Ok(pool.execute(|| ())?)),
        failure(|| Ok(pool.try_reserve()?)),
        failure(|| Ok(block_on(pool.try_run(|| ()))?)),
    ] {
        assert_eq!(error.kind(), ErrorKind::ResourceBusy);
        assert!(error.to_string().contains("full"), "{error}");
    }
    pool.shutdown();
    assert_eq!(failure(|| Ok(pool.submit(|| ())?)).kind(), ErrorKind::Other);
}

#[test]
fn a_tasks_failure_becomes_an_io_error_that_holds_it() {
    let pool = single();
    let error = failure(|| Ok(pool.task().max_run_time(MOMENT).submit(endless)?.join()?));
    assert_eq!(error.kind(), ErrorKind::TimedOut);
    assert_is!(error.downcast(), Ok(TaskError::TimedOut));
    let error = failure(|| Ok(pool.task().deadline(Instant::now()).submit(|| ())?.join()?));
    assert_eq!(error.kind(), ErrorKind::TimedOut);
    let error = failure(|| Ok(pool.submit(|| quiet_panic("no such row"))?.join()?));
    assert!(error.to_string().contains("no such row"), "{error}");
    let error = failure(|| Ok(ThreadPool::fixed(0).build()?));
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
}

#[test]
fn an_interrupt_is_not_of_the_kind_that_io_loops_try_again() {
    let pool = single();
    let handle = start_endless(&pool);
    pool.shutdown_now();
    assert_eq!(failure(|| Ok(handle.join()??)).kind(), ErrorKind::Other);
}

#[test]
fn a_batch_gives_a_tasks_own_io_error() {
    let pool = single();
    let missing = || Err::<(), _>(io::Error::from_raw_os_error(2));
    let error = failure(|| Ok(pool.invoke_any([missing])?));
    assert_eq!(error.raw_os_error(), Some(2));
}

#[test]
fn a_batch_of_anyhow_results_converts_in_one_call() {
    let pool = single();
    let sum = |texts: [&'static str; 2]| {
        let numbers = pool.map(texts, |text| anyhow::Ok(text.parse::<u32>()?));
        let sum: Result<u32, _> = numbers.stop_on_error().sum();
        anyhow::Ok(sum.map_err(BatchError::into_error)?)
    };
    assert_eq!(sum(["1", "2"]).unwrap(), 3);
    assert!(sum(["1", "x"]).unwrap_err().is::<std::num::ParseIntError>());
    pool.shutdown();
    let error = sum(["1", "2"]).unwrap_err();
    assert!(error.to_string().contains("shut down"), "{error}");
}

#[test]
fn a_batch_of_boxed_errors_converts_in_one_call() {
    type Boxed = Box<dyn Error + Send + Sync>;
    let pool = single();
    let any = |texts: &[&'static str]| -> Result<u32, Boxed> {
        let tasks = texts
            .iter()
            .map(|&text| move || Ok::<u32, Boxed>(text.parse()?));
        pool.invoke_any(tasks).map_err(BatchError::into_error)
    };
    assert_eq!(any(&["x", "2"]).unwrap(), 2);
    assert!(any(&["x"]).unwrap_err().is::<std::num::ParseIntError>());
    assert_eq!(any(&[]).unwrap_err().to_string(), "the batch has no tasks");
}

#[test]
fn the_err_of_an_unjoined_scoped_task_is_a_plain_value() {
    let result = single().scope(|scope| drop(scope.spawn(|| Err::<(), _>("unseen"))));
    assert_is!(result, Ok(()));
}
