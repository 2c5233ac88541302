//! Tasks that wait for tasks that wait for tasks, until the stack is used up.

use corepool::BatchError;

use crate::fixtures::*;

/// The ways for a task to wait for its child.
#[derive(Clone, Copy, Debug)]
enum Way {
    Join,
    JoinInGroup,
    ScopedJoin,
    EndOfScope,
    ScopedMap,
    InvokeAll,
    TimedBatch,
    InvokeAny,
    Map,
    UnorderedChunks,
    Set,
}

const WAYS: [Way; 10] = {
    use Way::*;
    [
        Join,
        JoinInGroup,
        ScopedJoin,
        EndOfScope,
        ScopedMap,
        InvokeAll,
        InvokeAny,
        Map,
        UnorderedChunks,
        Set,
    ]
};
const ENDLESS: usize = usize::MAX;

/// Nests `levels` tasks, and counts those that it reaches.
fn descend(pool: &Executor, way: Way, levels: usize, reached: &Tally) -> Result<(), RunError> {
    if levels == 0 {
        return Ok(());
    }
    reached.bump();
    let (own, reached) = (pool.clone(), reached.clone());
    let child = move || descend(&own, way, levels - 1, &reached);
    match way {
        Way::Join => pool.submit(child)?.join()?,
        Way::JoinInGroup => pool.task().group("all").submit(child)?.join()?,
        Way::ScopedJoin => pool.scope(|scope| scope.spawn(child).join())??,
        Way::EndOfScope => {
            let mut result = Ok(());
            pool.scope(|scope| _ = scope.spawn(|| result = child()))?;
            result
        }
        Way::ScopedMap => {
            pool.scope(|scope| scope.map([()], move |()| child()).next().unwrap())??
        }
        Way::InvokeAll => pool.invoke_all([child])?.remove(0)?,
        Way::TimedBatch => pool.invoke_all_timeout([child], HOUR)?.remove(0)?,
        Way::InvokeAny => pool.invoke_any([child]).map_err(|error| match error {
            BatchError::Failed(error) | BatchError::Run(error) => error,
            other => panic!("{other:?}"),
        }),
        Way::Map => pool.map([()], move |()| child()).next().unwrap()?,
        Way::UnorderedChunks => {
            let map = pool.map([()], move |()| child());
            map.chunk_size(4).unordered().next().unwrap()?
        }
        Way::Set => {
            let mut set = pool.task_set();
            set.spawn(child);
            set.next().unwrap()?
        }
    }
}

/// Gives the outermost task's result, and the depth that was reached.
fn recurse(builder: Builder, way: Way, levels: usize) -> (Result<(), RunError>, usize) {
    let (pool, reached) = (builder.build().unwrap(), Tally::new());
    let (executor, tally) = (pool.executor(), reached.clone());
    let outermost = pool.submit(move || descend(&executor, way, levels, &tally));
    let outermost = outermost.unwrap();
    if !outermost.wait_timeout(PATIENCE) {
        let stats = pool.stats();
        pool.detach();
        panic!("{way:?} hangs at {stats:?}");
    }
    assert_eq!(finish(&pool).panicked, 0, "{way:?}");
    (outermost.join().unwrap(), reached.get())
}

fn small(threads: usize) -> Builder {
    ThreadPool::fixed(threads).stack_size(256 << 10)
}

/// Gives the depth that was reached.
#[track_caller]
fn assert_endless_fails(builder: Builder, way: Way) -> usize {
    match recurse(builder, way, ENDLESS) {
        (Err(RunError::Task(TaskError::WouldDeadlock)), depth)
        | (Err(RunError::Rejected(RejectReason::WouldDeadlock)), depth) => depth,
        other => panic!("{way:?} gave {other:?}"),
    }
}

#[test]
fn endless_recursion_is_an_error_on_a_stack_of_any_size() {
    for way in WAYS {
        let sizes = [64 << 10, 256 << 10, 2 << 20];
        let depths = sizes.map(|size| assert_endless_fails(small(1).stack_size(size), way));
        assert!(depths[0] < depths[2], "{way:?}: {depths:?}");
    }
}

/// The pool looks at the stack from several frames, and the limit may fall between any two.
#[test]
fn endless_recursion_is_an_error_wherever_in_a_level_the_limit_falls() {
    #[inline(never)]
    fn padded(frames: usize, then: &dyn Fn() -> Result<(), RunError>) -> Result<(), RunError> {
        std::hint::black_box(if frames == 0 {
            then()
        } else {
            padded(frames - 1, then)
        })
    }
    bounded(|| {
        let pool = small(1).stack_size(128 << 10).build().unwrap();
        for way in WAYS {
            for frames in 0..64 {
                let executor = pool.executor();
                let endless = move || descend(&executor, way, ENDLESS, &Tally::new());
                assert!(call(&pool, move || padded(frames, &endless)).is_err());
            }
        }
    });
}

#[test]
fn endless_recursion_is_an_error_on_every_queue() {
    for way in WAYS {
        for queue in ALL_QUEUES {
            for threads in [1, 3] {
                let builder = small(threads).queue(queue);
                assert_endless_fails(builder.when_full(Policy::CallerRuns), way);
            }
        }
    }
}

#[test]
fn endless_recursion_in_timed_batches_is_an_error() {
    for threads in [1, 3] {
        assert_endless_fails(small(threads), Way::TimedBatch);
    }
}

#[test]
fn endless_recursion_in_a_group_at_its_limit_is_an_error() {
    assert_endless_fails(small(3).max_running_per_group(1), Way::JoinInGroup);
}

#[test]
fn recursion_too_deep_for_one_stack_goes_on_in_a_worker_that_comes_free() {
    // The stacks must be equal. For a small one, glibc may reuse that of another test's thread,
    // which can be four times as large.
    let usual = |threads| ThreadPool::fixed(threads).stack_size(2 << 20);
    for way in WAYS {
        let one_stack = assert_endless_fails(usual(1), way);
        let (pool, reached) = (usual(2).build().unwrap(), Tally::new());
        let other = occupy(&pool, 1);
        let (executor, tally, levels) = (pool.executor(), reached.clone(), one_stack * 3 / 2);
        let outermost = pool.submit(move || descend(&executor, way, levels, &tally));
        eventually("most of a stack is used", || {
            reached.get() >= one_stack * 3 / 4
        });
        other.open();
        assert_is!((way, outermost.unwrap().join()), (_, Ok(Ok(()))));
        assert_eq!(reached.get(), levels);
    }
}

#[test]
fn caller_runs_refuses_a_task_that_an_outsiders_stack_cannot_hold() {
    fn resubmit(pool: Executor, refusals: Log<RejectReason>) {
        let (own, log) = (pool.clone(), refusals.clone());
        if let Err(rejected) = pool.execute(move || resubmit(own, log)) {
            refusals.push(rejected.reason());
        }
    }
    bounded(|| {
        for queue in LIMITED_QUEUES {
            let (pool, _gate) = full(sized(1, 1, queue).when_full(Policy::CallerRuns));
            let refusals = Log::new();
            resubmit(pool.executor(), refusals.clone());
            assert_eq!(refusals.get(), [RejectReason::WouldDeadlock]);
            assert!(pool.stats().caller_ran > 10);
        }
    });
}
