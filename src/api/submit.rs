//! Making a task of a closure, and getting the closure back if the pool refuses it.

use std::convert::identity;
use std::panic::Location;

use super::rejected::Rejected;
use crate::engine::{self, Bare, Located, Refused, Shared, Submitted, WhenFull, Within};
use crate::task::{Body, Call, InlineFn, Meta, Pooled, TaskHandle, TaskRef};

/// A larger closure is boxed at once. An unoptimised build would copy it into every frame.
pub(crate) const LARGE: usize = 1024;

#[inline(always)]
#[track_caller]
pub(super) fn execute<F>(
    shared: &Shared,
    task: F,
    meta: &Meta,
    when_full: WhenFull,
) -> Result<(), Rejected<F>>
where
    F: FnOnce() + Send + 'static,
{
    if const { size_of::<F>() > LARGE } {
        execute_small(shared, Box::new(task), meta, when_full).map_err(Rejected::unbox)
    } else {
        execute_small(shared, task, meta, when_full)
    }
}

#[inline(always)]
#[track_caller]
fn execute_small<F>(
    shared: &Shared,
    task: F,
    meta: &Meta,
    when_full: WhenFull,
) -> Result<(), Rejected<F>>
where
    F: FnOnce() + Send + 'static,
{
    if shared.needs_cell(meta) {
        execute_with_more(shared, task, meta, when_full)
    } else if shared.activities().is_some() {
        execute_located(
            shared,
            Located(task, Location::caller()),
            meta.priority,
            when_full,
        )
    } else {
        execute_bare(shared, task, meta.priority, when_full)
    }
}

#[inline(always)]
fn execute_bare<F: Call>(
    shared: &Shared,
    task: F,
    priority: i32,
    when_full: WhenFull,
) -> Result<(), Rejected<F>> {
    if const { InlineFn::fits::<F>() } {
        engine::admit(shared, Bare(task, priority), when_full)
            .map_err(|refused| Rejected::of_closure(refused, shared))
    } else {
        let arena = shared.arena();
        let arena = if priority == 0 { arena } else { arena.small() };
        let task = Pooled::new(Some(arena), || task);
        let admitted = engine::admit(shared, Bare(task, priority), when_full);
        admitted.map_err(|refused| Rejected::of_closure(refused, shared).map(Pooled::into_inner))
    }
}

#[inline(never)]
fn execute_located<F: Call>(
    shared: &Shared,
    task: Located<F>,
    priority: i32,
    when_full: WhenFull,
) -> Result<(), Rejected<F>> {
    execute_bare(shared, task, priority, when_full).map_err(|rejected| rejected.map(|task| task.0))
}

/// For a task with options or decorators.
#[inline(never)]
#[track_caller]
fn execute_with_more<F>(
    shared: &Shared,
    task: F,
    meta: &Meta,
    when_full: WhenFull,
) -> Result<(), Rejected<F>>
where
    F: FnOnce() + Send + 'static,
{
    if let Some(around) = shared.stand_in(meta) {
        let task = Located(Within(task, around), Location::caller());
        return execute_located(shared, task, meta.priority, when_full)
            .map_err(|rejected| rejected.map(|task| task.0));
    }
    let (task, _) = shared.new_task(task, meta, Submitted::Now);
    engine::admit(shared, task, when_full)
        .map_err(|refused| Rejected::of_body(refused, shared, identity))
}

/// Makes a loose task.
#[inline]
#[track_caller]
pub(crate) fn new_task<F, T>(
    shared: &Shared,
    task: F,
    meta: &Meta,
    submitted: Submitted,
) -> (TaskRef, TaskHandle<T>)
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    if const { size_of::<F>() > LARGE } {
        shared.new_task(Box::new(task), meta, submitted)
    } else {
        shared.new_task(task, meta, submitted)
    }
}

/// Makes a task, and gives it to `admit`.
#[inline]
#[track_caller]
pub(crate) fn submit<F, T>(
    shared: &Shared,
    task: F,
    meta: &Meta,
    admit: impl FnOnce(TaskRef) -> Result<(), Refused>,
) -> Result<TaskHandle<T>, Rejected<F>>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    let (task, handle) = new_task(shared, task, meta, Submitted::Now);
    match admit(task) {
        Ok(()) => Ok(handle),
        Err(refused) if const { size_of::<F>() > LARGE } => {
            Err(Rejected::of_body(refused, shared, identity).unbox())
        }
        Err(refused) => Err(Rejected::of_body(refused, shared, identity)),
    }
}

/// As [`submit`], for a closure that has been wrapped.
#[track_caller]
pub(crate) fn submit_body<B: Body + 'static, F>(
    shared: &Shared,
    body: B,
    meta: &Meta,
    unwrap: fn(B) -> F,
    admit: impl FnOnce(TaskRef) -> Result<(), Refused>,
) -> Result<TaskHandle<B::Output>, Rejected<F>> {
    let (task, handle) = shared.new_task(body, meta, Submitted::Now);
    match admit(task) {
        Ok(()) => Ok(handle),
        Err(refused) => Err(Rejected::of_body(refused, shared, unwrap)),
    }
}
