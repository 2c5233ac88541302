//! Keeping chains of cancels and drops from overflowing the stack.
//!
//! A task's destructor may cancel another task, whose destructor cancels a third, without end.

use std::cell::RefCell;
use std::collections::VecDeque;

use crate::sync::{local, stack};

type Link = Box<dyn FnOnce()>;

local! {
    /// Set while a call further up the stack is running the chain in a loop.
    static POSTPONED: RefCell<Option<VecDeque<Link>>> = RefCell::new(None);
}

/// Runs one link of a chain. Links are nested for as long as the stack has room, and after that run
/// one after the other. Either way, all have run when the outermost call returns.
///
/// `now` runs the link, and `later` makes one that owns all it needs. Neither may unwind.
#[inline]
pub(crate) fn unnest<T>(link: T, now: impl FnOnce(T), later: impl FnOnce(T) -> Link) {
    if stack::has_room() {
        let _level = stack::Level::enter();
        now(link);
    } else {
        postpone(later(link));
    }
}

#[cold]
fn postpone(link: Link) {
    let mut next = Some(link);
    _ = POSTPONED.try_with(|postponed| match &mut *postponed.borrow_mut() {
        Some(links) => links.extend(next.take()),
        none => *none = Some(VecDeque::new()),
    });
    while let Some(link) = next {
        link();
        let pop = |postponed: &RefCell<Option<VecDeque<Link>>>| {
            let mut links = postponed.borrow_mut();
            let next = links.as_mut()?.pop_front();
            links.take_if(|_| next.is_none());
            next
        };
        next = POSTPONED.try_with(pop).ok().flatten();
    }
}
