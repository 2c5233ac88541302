//! A scope, and spawning into it.
//!
//! # Safety rules
//!
//! A scope forgets the lifetime of each task's closure and result, by rule C6 of `task::cell`.
//!
//! - **S1.** `scope` neither returns nor unwinds before [`Roster::close`] has returned. User code
//!   cannot unwind out of `close`, and if the pool's own code does, the process aborts.
//! - **S2.** Every task is enrolled before its `spawn` returns or unwinds. `close` returns only when
//!   every one is released and emptied, whatever its handle says; or in a forked child, where no
//!   task of the pool is ever run or dropped.
//! - **S3.** A handle cannot leave the scope. So while no task of the scope is alive, and its body
//!   has returned, only the closing thread can reach one.
//!
//! Liveness needs more: a task that user code could keep would hold the scope forever. So the pool
//! never hands out a task of [`Kind::Scoped`].

#![allow(unsafe_code)]

use std::fmt;
use std::marker::PhantomData;
use std::panic::{self, AssertUnwindSafe};
use std::process;
use std::sync::Arc;

use super::handle::ScopedHandle;
use super::roster::Roster;
use crate::api::{Destination, Executor, LARGE, RunError, TaskBuilder};
use crate::engine::{self, Shared, Submitted, WhenFull};
use crate::sync::{Mutex, Tick};
use crate::task::{Borrower, Kind, Meta, TaskHandle};

/// Spawns tasks that may borrow what outlives it. See [`Executor::scope`].
///
/// `'scope` is the time in which tasks may run, and `'env` that of the data they borrow.
pub struct Scope<'scope, 'env: 'scope> {
    pub(crate) shared: Arc<Shared>,
    pub(crate) meta: Meta,
    /// Only for a scope that was made from a permit, whose room its first task takes.
    permit: Option<Mutex<Destination<'static>>>,
    roster: Roster,
    // Invariant in both, so that neither can be shrunk to let a task borrow too short a time.
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

impl Executor {
    /// Runs `body` with a [`Scope`], whose tasks may borrow from the caller's stack, and waits until
    /// every one of their closures and unclaimed results has been destroyed.
    ///
    /// A panic in `body` goes on after the wait. On a worker of this pool, the wait runs the scope's
    /// own queued tasks.
    ///
    /// # Errors
    ///
    /// If a task was refused or [stopped](crate::TaskError::Stopped), or if one that nobody joined
    /// panicked, expired or timed out. An `Err` that a task returns goes to its handle.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::fixed(2).build()?;
    /// let mut rows = [[3, 1, 2], [9, 8, 7]];
    /// pool.scope(|scope| {
    ///     for row in &mut rows {
    ///         scope.execute(|| row.sort());
    ///     }
    /// })?;
    /// assert_eq!(rows, [[1, 2, 3], [7, 8, 9]]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// A task cannot borrow what ends before the scope does:
    ///
    /// ```compile_fail,E0373
    /// let pool = corepool::ThreadPool::single().build().unwrap();
    /// _ = pool.scope(|scope| {
    ///     let local = 1;
    ///     scope.execute(|| println!("{local}"));
    /// });
    /// ```
    ///
    /// A handle cannot leave it:
    ///
    /// ```compile_fail
    /// let pool = corepool::ThreadPool::single().build().unwrap();
    /// let handle = pool.scope(|scope| scope.spawn(|| 1));
    /// ```
    ///
    /// Nor can the scope itself:
    ///
    /// ```compile_fail,E0521
    /// let pool = corepool::ThreadPool::single().build().unwrap();
    /// let mut escaped = None;
    /// _ = pool.scope(|scope| escaped = Some(scope));
    /// ```
    ///
    /// And what a task borrows stays borrowed, even if its handle is joined or forgotten:
    ///
    /// ```compile_fail,E0506
    /// let pool = corepool::ThreadPool::single().build().unwrap();
    /// let mut count = 0;
    /// _ = pool.scope(|scope| {
    ///     std::mem::forget(scope.spawn(|| count += 1));
    ///     count = 2;
    /// });
    /// ```
    pub fn scope<'env, F, R>(&self, body: F) -> Result<R, RunError>
    where
        F: for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R,
    {
        self.task().scope(body)
    }
}

impl TaskBuilder<'_> {
    /// As [`Executor::scope`], with these options for each task.
    ///
    /// # Errors
    ///
    /// If a task was refused or stopped, or if one that nobody joined panicked, expired or timed out.
    pub fn scope<'env, F, R>(self, body: F) -> Result<R, RunError>
    where
        F: for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R,
    {
        let (destination, meta) = self.into_template(Kind::Scoped);
        let shared = Arc::clone(&destination.shared);
        let scope = Scope {
            roster: Roster::new(shared.pool_ref()),
            meta: Meta {
                location: None,
                ..meta
            },
            shared,
            permit: (destination.has_room()).then(|| Mutex::new(destination.into_owned())),
            lifetimes: PhantomData,
        };
        let value = panic::catch_unwind(AssertUnwindSafe(|| body(&scope)));
        // SAFETY: S3, since `close` calls this only for a released task while none is alive. And S1.
        let vacate = |task: &Borrower| unsafe { task.take(&*scope.shared) };
        let failure = abort_on_unwind(|| scope.roster.close(vacate));
        match value {
            Ok(value) => failure.map_or(Ok(value), Err),
            Err(payload) => {
                scope.roster.dismiss(failure);
                panic::resume_unwind(payload)
            }
        }
    }
}

/// For S1. To unwind would free what the scope's tasks still use.
fn abort_on_unwind<R>(work: impl FnOnce() -> R) -> R {
    // The payload stays bound until the abort, since its destructor could unwind too.
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_payload| process::abort())
}

/// Enrols a task as it is dropped, for S2. That is after the task was offered to the pool, so that a
/// worker which closes the scope finds it there.
struct Enrolment<'a>(&'a Roster, Option<Borrower>);

impl Drop for Enrolment<'_> {
    #[inline]
    fn drop(&mut self) {
        self.1
            .take()
            .into_iter()
            .for_each(|task| self.0.enrol(task));
    }
}

impl<'scope> Scope<'scope, '_> {
    /// Submits a task, and blocks until there is room for it. No policy or handler applies, and it
    /// is never evicted. On a worker of a full pool, it runs here and now; or, if that
    /// worker's stack is nearly used up, it waits in line and this returns.
    ///
    /// If the pool refuses the task, its handle and the scope both say so.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::fixed(2).build()?;
    /// let text = String::from("one two three");
    /// let first = pool.scope(|scope| scope.spawn(|| text.split(' ').next()).join())??;
    /// assert_eq!(first, Some("one"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn spawn<F, T>(&'scope self, task: F) -> ScopedHandle<'scope, T>
    where
        F: FnOnce() -> T + Send + 'scope,
        T: Send + 'scope,
    {
        if const { size_of::<F>() > LARGE } {
            self.spawn_as(Box::new(task), &self.meta)
        } else {
            self.spawn_as(task, &self.meta)
        }
    }

    /// As [`spawn`](Self::spawn), for a task that has no result and needs no handle. The scope
    /// reports its failure.
    ///
    /// A task that can return an error does not fit, so that the error cannot be lost:
    ///
    /// ```compile_fail,E0308
    /// let pool = corepool::ThreadPool::single().build().unwrap();
    /// _ = pool.scope(|scope| scope.execute(|| std::fs::write("report.txt", "done")));
    /// ```
    #[track_caller]
    pub fn execute<F>(&'scope self, task: F)
    where
        F: FnOnce() + Send + 'scope,
    {
        // It boxes for itself, since each call that takes a large closure copies it on the stack.
        if const { size_of::<F>() > LARGE } {
            drop(self.spawn_as(Box::new(task), &self.meta));
        } else {
            drop(self.spawn_as(task, &self.meta));
        }
    }

    #[inline]
    #[track_caller]
    pub(crate) fn spawn_as<F, T>(&'scope self, task: F, meta: &Meta) -> ScopedHandle<'scope, T>
    where
        F: FnOnce() -> T + Send + 'scope,
        T: Send + 'scope,
    {
        let (roster, setup) = (&self.roster, self.shared.setup(meta, Submitted::Now));
        // SAFETY: S1 and S2.
        let (task, handle, borrower) =
            unsafe { TaskHandle::borrowing(task, setup, self.shared.pool_ref()) };
        let _enrolment = Enrolment(roster, Some(borrower));
        let mut when_full = WhenFull::Wait(Tick::NEVER);
        // Whoever has the lock takes the room, or has found it gone. So nobody need wait for it.
        if let Some(mut permit) = self.permit.as_ref().and_then(Mutex::try_lock) {
            when_full = permit.when_full(when_full);
        }
        if let Err(reason) = engine::send(&self.shared, task, when_full) {
            roster.fail(reason.into());
        }
        ScopedHandle { roster, handle }
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}
