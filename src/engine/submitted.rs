//! What the running task has submitted, on a pool of one thread.
//!
//! Such a pool promises order, and a join runs its task ahead of its turn. So it first runs what the
//! joiner has submitted before that task. It does not run the tasks of others, which may join in turn
//! and so nest as deep as the queue is long.

use std::cell::RefCell;
use std::collections::VecDeque;

use super::shared::Shared;
use crate::sync::local;
use crate::task::{Header, TaskRef};

local! {
    /// The oldest is first. Some may have started or been cancelled.
    static SUBMITTED: RefCell<VecDeque<TaskRef>> = RefCell::new(VecDeque::new());
}

#[inline(never)]
pub(super) fn note(task: &TaskRef) {
    _ = SUBMITTED.try_with(|tasks| {
        let mut tasks = tasks.borrow_mut();
        if tasks.len() == tasks.capacity() {
            tasks.retain(|task| task.phase().is_waiting());
            let len = tasks.len();
            tasks.reserve(len);
        }
        tasks.push_back(task.clone());
    });
}

/// The first that still waits, unless `joined` came before it.
pub(super) fn first_before(shared: &Shared, joined: &Header) -> Option<TaskRef> {
    let first = |tasks: &RefCell<VecDeque<TaskRef>>| {
        let mut tasks = tasks.borrow_mut();
        while !tasks.front()?.phase().is_waiting() {
            tasks.pop_front();
        }
        tasks.front().cloned()
    };
    let first = shared.keeps_order().then(|| SUBMITTED.try_with(first))?;
    let is_earlier =
        |first: &TaskRef| !joined.phase().is_waiting() || first.ticket() < joined.ticket();
    first.ok()?.filter(is_earlier)
}

/// Forgets what a task has submitted, since it has ended.
#[inline(never)]
pub(super) fn clear() {
    _ = SUBMITTED.try_with(|tasks| {
        if !tasks.borrow().is_empty() {
            tasks.take();
        }
    });
}

pub(super) fn forget_first() {
    _ = SUBMITTED.try_with(|tasks| tasks.borrow_mut().pop_front());
}

/// Replaces the list, since the thread has gone on to another task. Gives the earlier list.
#[inline(never)]
pub(super) fn replace(tasks: VecDeque<TaskRef>) -> VecDeque<TaskRef> {
    (SUBMITTED.try_with(|own| own.replace(tasks))).unwrap_or_default()
}
