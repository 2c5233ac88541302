//! The tasks that the calling thread is in.
//!
//! Stackful coroutines take turns on one thread. So tasks may end in any order, and a stack may be
//! freed without being unwound. The list therefore lies apart from the stack, and each task takes
//! out its own entry, where restoring an earlier state would bring back a task that has ended.
//!
//! # Safety rules
//!
//! - **N1.** Each entry of `RUNNING` is null, or points to the header that was lent to a call of
//!   `as_running` that has neither returned nor unwound. A header is on the heap, and its lender
//!   has a reference to it, so a stack that is given up leaks it.

#![allow(unsafe_code)]

use std::cell::RefCell;
use std::{process, ptr};

use super::header::Header;
use crate::sync::local;

local! {
    /// The task that began last is at the end. Null stands for a bare closure.
    static RUNNING: RefCell<Vec<*const Header>> = RefCell::new(Vec::new());
}

/// An entry of `RUNNING`, which it takes out as it is dropped.
struct Entry(*const Header);

// Neither method is inlined, or the compiler could keep the list's address across a change of thread.
impl Entry {
    #[inline(never)]
    fn new(task: Option<&Header>) -> Self {
        let task = task.map_or(ptr::null(), ptr::from_ref);
        _ = RUNNING.try_with(|running| running.borrow_mut().push(task));
        Self(task)
    }
}

impl Drop for Entry {
    #[inline(never)]
    fn drop(&mut self) {
        _ = RUNNING.try_with(|running| {
            let mut running = running.borrow_mut();
            if running.pop_if(|last| *last == self.0).is_none() {
                remove_out_of_order(&mut running, self.0);
            }
        });
    }
}

#[cold]
fn remove_out_of_order(running: &mut Vec<*const Header>, task: *const Header) {
    if let Some(index) = running.iter().rposition(|entry| *entry == task) {
        running.remove(index);
    } else if !task.is_null() {
        // N1. A coroutine has moved here in the middle of the task, and its entry is out of reach.
        eprintln!("corepool: a task has ended on another thread than the one that began it");
        process::abort();
    }
}

/// Runs `work` as the given task, or as none.
#[inline]
pub(super) fn as_running<R>(task: Option<&Header>, work: impl FnOnce() -> R) -> R {
    let _entry = Entry::new(task);
    work()
}

/// Looks at the task that this thread is running, if it has a cell. `look` must run no task.
pub(super) fn with_running<R>(look: impl FnOnce(&Header) -> R) -> Option<R> {
    let found = RUNNING.try_with(|running| {
        let running = running.borrow();
        // SAFETY: N1. No entry can be taken out while the list is borrowed.
        unsafe { running.last()?.as_ref() }.map(look)
    });
    found.ok().flatten()
}
