use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use corepool::{Policy, Queue, RejectReason, RunError, Scope, TaskError, ThreadPool};

use crate::support::{Gate, PanicOnDrop, Tally, bounded, eventually, quiet_panic};
use crate::{on_each_small_pool, on_the_only_worker, until_interrupted};

/// As `mem::forget`, but a leak checker sees that the value is meant to stay.
fn forget<T>(value: T) {
    static KEPT: std::sync::Mutex<Vec<usize>> = std::sync::Mutex::new(Vec::new());
    let address = Box::into_raw(Box::new(value)).expose_provenance();
    KEPT.lock().unwrap().push(address);
}

/// Touches borrowed memory as it is dropped, which a scope that ended early would make a fault.
struct Touch<'a>(&'a AtomicUsize);

impl Drop for Touch<'_> {
    fn drop(&mut self) {
        self.0.fetch_add(1, SeqCst);
    }
}

fn branch<'scope>(scope: &'scope Scope<'scope, '_>, depth: u32, leaves: &'scope AtomicUsize) {
    if depth == 0 {
        leaves.fetch_add(1, SeqCst);
    } else {
        for _ in 0..3 {
            scope.execute(move || branch(scope, depth - 1, leaves));
        }
    }
}

fn borrows_and_nests(pool: &corepool::Executor) {
    let (mut cells, leaves) = ([0; 40], AtomicUsize::new(0));
    let answer = pool.scope(|scope| {
        for (value, cell) in cells.iter_mut().enumerate() {
            scope.execute(move || *cell = value);
        }
        branch(scope, 4, &leaves);
        scope
            .spawn(|| pool.scope(|inner| inner.spawn(|| 42).join()))
            .join()
    });
    assert!(matches!(answer, Ok(Ok(Ok(Ok(42))))));
    assert!(cells.into_iter().eq(0..40));
    assert_eq!(leaves.into_inner(), 81);
}

#[test]
fn scoped_tasks_wait_for_room_under_every_policy() {
    on_each_small_pool(|pool| borrows_and_nests(pool));
}

#[test]
fn a_scope_works_from_the_only_worker() {
    on_the_only_worker(borrows_and_nests);
}

/// Runs a scope whose one task is held at a gate, and checks that the scope outlasts the task.
fn outlasts_its_task(let_go: fn(corepool::ScopedHandle<'_, Touch<'_>>)) -> thread::Result<()> {
    let pool = ThreadPool::single().build().unwrap();
    let (gate, touched, body_done) = (Gate::new(), AtomicUsize::new(0), Tally::new());
    let (wait, capture) = (gate.task(), Touch(&touched));
    thread::scope(|threads| {
        threads.spawn(|| {
            eventually("the body ends", || body_done.get() == 1);
            gate.open();
        });
        let ended = panic::catch_unwind(AssertUnwindSafe(|| {
            let body = pool.scope(|scope| {
                let _done = body_done.on_drop();
                let_go(scope.spawn(move || {
                    wait();
                    Touch(capture.0)
                }));
            });
            body.unwrap();
        }));
        assert_eq!(touched.load(SeqCst), 1, "the result is destroyed");
        ended
    })
}

#[test]
fn a_scope_outlasts_a_task_whose_handle_is_dropped_forgotten_or_interrupted() {
    bounded(|| {
        outlasts_its_task(|handle| drop(handle)).unwrap();
        outlasts_its_task(|handle| forget(handle)).unwrap();
        outlasts_its_task(|handle| {
            assert!(handle.cancel());
            assert!(matches!(
                handle.join(),
                Err(RunError::Task(TaskError::Interrupted))
            ));
        })
        .unwrap();
    });
}

#[test]
fn a_panic_in_the_body_goes_on_only_after_the_tasks_have_ended() {
    bounded(|| {
        let payload = outlasts_its_task(|_| quiet_panic("body")).unwrap_err();
        assert_eq!(payload.downcast_ref(), Some(&"body"));
    });
}

#[test]
fn a_panic_fails_the_scope_only_if_nobody_joined_it() {
    bounded(|| {
        let pool = ThreadPool::fixed(2).build().unwrap();
        let fails = || -> u8 { quiet_panic("task") };
        let joined = pool.scope(|scope| scope.spawn(fails).join().is_err());
        assert!(joined.unwrap());
        let dropped = pool.scope(|scope| (0..20).for_each(|_| drop(scope.spawn(fails))));
        let forgotten = pool.scope(|scope| forget(scope.spawn(fails)));
        let executed = pool.scope(|scope| scope.execute(|| quiet_panic("task")));
        for result in [dropped, forgotten, executed] {
            let error: Box<dyn std::error::Error + Send + Sync> = result.unwrap_err().into();
            assert_eq!(error.to_string(), "the task panicked: task");
        }
        assert_eq!(pool.stats().panicked, 23);
    });
}

#[test]
fn a_leaked_results_destructor_may_panic_or_spawn() {
    struct SpawnOnDrop<'scope, 'env>(&'scope Scope<'scope, 'env>, &'env AtomicUsize);
    impl Drop for SpawnOnDrop<'_, '_> {
        fn drop(&mut self) {
            let touched = self.1;
            forget(self.0.spawn(move || Touch(touched)));
        }
    }
    bounded(|| {
        let (pool, touched) = (ThreadPool::fixed(2).build().unwrap(), AtomicUsize::new(0));
        pool.scope(|scope| {
            forget(scope.spawn(|| PanicOnDrop));
            forget(scope.spawn(|| SpawnOnDrop(scope, &touched)));
        })
        .unwrap();
        assert_eq!((touched.into_inner(), pool.stats().panicked), (1, 1));
    });
}

#[test]
fn a_stop_drops_scoped_tasks_and_the_scope_reports_it() {
    bounded(|| {
        let (pool, touched) = (ThreadPool::single().build().unwrap(), AtomicUsize::new(0));
        let result = pool.scope(|scope| {
            _ = scope.spawn(until_interrupted);
            let capture = Touch(&touched);
            let queued = scope.spawn(move || drop(capture));
            assert!(pool.shutdown_now().is_empty());
            assert_eq!(touched.load(SeqCst), 1);
            assert!(queued.join().is_err());
        });
        assert!(matches!(result, Err(RunError::Task(TaskError::Stopped))));
        assert_eq!(pool.stats().dropped_by.stopped, 1);
    });
}

#[test]
fn a_refused_scoped_task_never_reaches_the_handler() {
    bounded(|| {
        let builder = ThreadPool::single().rejection_handler(|task| forget(task.into_job()));
        let (pool, ran) = (builder.build().unwrap(), AtomicBool::new(false));
        pool.shutdown();
        let result = pool.scope(|scope| drop(scope.spawn(|| ran.store(true, SeqCst))));
        assert!(matches!(
            result,
            Err(RunError::Rejected(RejectReason::ShutDown))
        ));
        assert!(!ran.into_inner());
    });
}

#[test]
fn a_scoped_task_is_never_evicted() {
    bounded(|| {
        let builder = ThreadPool::single().queue(Queue::Bounded(2));
        let pool = builder.when_full(Policy::DiscardOldest).build().unwrap();
        let gate = Gate::new();
        pool.execute(gate.task()).unwrap();
        let result = pool.scope(|scope| {
            let oldest = scope.spawn(|| 7);
            let plain = pool.submit(|| ()).unwrap();
            pool.execute(|| ()).unwrap();
            assert!(matches!(plain.join(), Err(TaskError::Discarded)));
            gate.open();
            oldest.join().unwrap()
        });
        assert_eq!(result.unwrap(), 7);
    });
}

#[test]
fn a_scope_reports_an_expiry_but_not_a_cancel() {
    bounded(|| {
        let pool = ThreadPool::single().build().unwrap();
        let result = pool.scope(|scope| {
            let (running, queued) = (scope.spawn(until_interrupted), scope.spawn(|| ()));
            assert!(queued.cancel() && running.cancel());
        });
        assert!(result.is_ok());
        pool.reconfigure(|settings| settings.max_queue_wait = Some(Duration::ZERO))
            .unwrap();
        let result = pool.scope(|scope| drop(scope.spawn(|| ())));
        assert!(matches!(result, Err(RunError::Task(TaskError::Expired))));
    });
}

#[test]
fn the_room_of_a_scopes_tasks_is_free_when_it_returns() {
    bounded(|| {
        let pool = ThreadPool::single().queue(Queue::Handoff).build().unwrap();
        for round in 1..=500 {
            pool.scope(|scope| drop(scope.spawn(|| ()))).unwrap();
            assert_eq!((pool.stats().active, pool.stats().completed), (0, round));
        }
    });
}

/// Leaves a task that counts as joined, and that then panics with a payload whose destructor panics.
/// The scope's tasks must share a key.
fn give_up_on_a_task_that_panics<'scope>(scope: &'scope Scope<'scope, '_>) {
    let later = scope.spawn(|| panic::resume_unwind(Box::new(PanicOnDrop)));
    assert!(matches!(
        later.join(),
        Err(RunError::Task(TaskError::WouldDeadlock))
    ));
}

#[test]
fn a_scope_outlasts_its_tasks_when_a_payloads_destructor_panics() {
    bounded(|| {
        let (pool, gate) = (ThreadPool::single().build().unwrap(), Gate::new());
        let (wait, touched) = (gate.task(), AtomicUsize::new(0));
        thread::scope(|threads| {
            threads.spawn(|| {
                eventually("the payload is dropped", || pool.stats().panicked == 2);
                gate.open();
            });
            let result = pool.task().key("k").scope(|scope| {
                scope.execute(|| {
                    give_up_on_a_task_that_panics(scope);
                    scope.execute(|| {
                        wait();
                        drop(Touch(&touched));
                    });
                });
                gate.await_arrivals(1);
            });
            assert_eq!(touched.load(SeqCst), 1);
            result.unwrap();
        });
    });
}

#[test]
fn a_spawn_does_not_panic_for_another_tasks_payload() {
    bounded(|| {
        let pool = ThreadPool::single().build().unwrap();
        let result = pool.task().key("k").scope(|scope| {
            let first = scope.spawn(|| give_up_on_a_task_that_panics(scope));
            first.join().unwrap();
            (0..200).for_each(|_| scope.spawn(|| ()).join().unwrap());
            assert_eq!(pool.stats().panicked, 2, "a spawn has dropped the payload");
        });
        result.unwrap();
    });
}
