//! What the calling thread is to a pool, so that the pool never makes it wait for itself.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::header::{Runner, WorkerId};
use crate::sync::local;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Worker(WorkerId),
    /// The clock thread, a callback thread, or a worker on its way out.
    Auxiliary,
}

// None has a destructor, so on most systems they still work while a thread's other locals are dropped.
local! {
    /// The pool that started this thread.
    static HOME: Cell<Option<(PoolId, Role)>> = Cell::new(None);
}
local! {
    /// The pool whose thread factory or terminated hook this thread is in.
    static VISITED: Cell<Option<PoolId>> = Cell::new(None);
}
local! {
    /// The pool whose task this thread runs as its caller.
    static CALLING: Cell<Option<PoolId>> = Cell::new(None);
}

local! {
    /// Tells this thread from the others that run tasks as their callers. It is 0 until it is needed.
    static NUMBER: Cell<u64> = Cell::new(0);
}

/// Whether the calling thread is a worker of any pool, or runs a task as its caller.
pub(crate) fn is_in_any_pool() -> bool {
    matches!(HOME.try_with(Cell::get), Ok(Some((_, Role::Worker(_)))))
        || matches!(CALLING.try_with(Cell::get), Ok(Some(_)))
}

fn thread_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    let own = |number: &Cell<u64>| {
        if number.get() == 0 {
            number.set(NEXT.fetch_add(1, Relaxed));
        }
        number.get()
    };
    NUMBER.try_with(own).unwrap_or(0)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PoolId(u64);

impl PoolId {
    pub(crate) fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }

    pub(crate) fn take_role(self, role: Role) {
        HOME.with(|home| home.set(Some((self, role))));
    }

    #[inline]
    fn role(self) -> Option<Role> {
        let (pool, role) = HOME.try_with(Cell::get).ok()??;
        (pool == self).then_some(role)
    }

    /// The worker of this pool that the calling thread is.
    #[inline]
    pub(crate) fn worker(self) -> Option<WorkerId> {
        match self.role()? {
            Role::Worker(id) => Some(id),
            Role::Auxiliary => None,
        }
    }

    /// What the calling thread is to this pool while it runs one of its tasks.
    pub(crate) fn runner(self) -> Runner {
        (self.worker()).map_or_else(|| Runner::Caller(thread_number()), Runner::Worker)
    }

    /// Runs a task of this pool on the thread that submitted it. `work` must not unwind.
    pub(crate) fn call<R>(self, work: impl FnOnce() -> R) -> R {
        let before = CALLING.try_with(|calling| calling.replace(Some(self)));
        let result = work();
        _ = CALLING.try_with(|calling| calling.set(before.ok().flatten()));
        result
    }

    /// Whether the calling thread is in a task of this pool, as a worker or as its caller.
    pub(crate) fn is_own_task(self) -> bool {
        self.worker().is_some() || CALLING.try_with(Cell::get).ok().flatten() == Some(self)
    }

    /// Runs user code that the pool cannot terminate without. `work` must not unwind.
    pub(crate) fn visit<R>(self, work: impl FnOnce() -> R) -> R {
        let before = VISITED.try_with(|visited| visited.replace(Some(self)));
        let result = work();
        _ = VISITED.try_with(|visited| visited.set(before.ok().flatten()));
        result
    }

    pub(crate) fn is_visited(self) -> bool {
        VISITED.try_with(Cell::get).ok().flatten() == Some(self)
    }

    /// Whether the pool's end waits for the calling thread.
    pub(crate) fn waits_for_caller(self) -> bool {
        self.role().is_some() || self.is_visited()
    }
}
