//! Tasks by time, and then by the order in which they came.
//!
//! Each task notes its slot in the heap, so a cancel takes it out at once.

use std::mem;

use super::pages::Pages;
use crate::sync::Tick;
use crate::task::{Header, Note, TaskRef, Ticket};

/// A wide heap moves few tasks, and each move writes to a task's own cache line.
const CHILDREN: usize = 8;

struct Item {
    at: Tick,
    ticket: Ticket,
    task: TaskRef,
}

pub(super) struct Heap {
    note: Note,
    items: Pages<Item>,
    last_ticket: Ticket,
}

impl Heap {
    pub(super) fn new(note: Note) -> Self {
        Self {
            note,
            items: Pages::new(),
            last_ticket: Ticket::default(),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.items.len()
    }

    /// The earliest time, or never.
    #[inline]
    pub(super) fn next(&self) -> Tick {
        self.items.get(0).map_or(Tick::NEVER, |item| item.at)
    }

    pub(super) fn first(&self) -> Option<&TaskRef> {
        self.items.get(0).map(|item| &item.task)
    }

    /// In no order.
    pub(super) fn iter(&self) -> impl Iterator<Item = (Tick, &TaskRef)> {
        (0..self.len()).map(|slot| (self.items[slot].at, &self.items[slot].task))
    }

    /// Does nothing if the task is here already.
    pub(super) fn push(&mut self, task: &TaskRef, at: Tick) {
        if task.slot(self.note).is_none() {
            let (ticket, task) = (self.last_ticket.advance(), task.clone());
            self.items.push(Item { at, ticket, task });
            self.restore(self.len() - 1);
        }
    }

    /// The earliest task, if its time is no later than `now`.
    pub(super) fn pop_due(&mut self, now: Tick) -> Option<TaskRef> {
        (self.next() <= now).then(|| self.remove_slot(0))?
    }

    /// Does nothing if the task is not here.
    #[inline]
    pub(super) fn remove(&mut self, task: &Header) {
        let is_here = |slot: &usize| (self.items.get(*slot)).is_some_and(|item| item.task.is(task));
        if let Some(slot) = task.slot(self.note).filter(is_here) {
            self.remove_slot(slot);
        }
    }

    fn remove_slot(&mut self, slot: usize) -> Option<TaskRef> {
        let mut item = self.items.pop()?;
        if slot < self.len() {
            mem::swap(&mut item, &mut self.items[slot]);
            self.restore(slot);
        }
        item.task.set_slot(self.note, None);
        Some(item.task)
    }

    /// One number, since that compares with no branch.
    #[inline]
    fn order(&self, slot: usize) -> u128 {
        let item = &self.items[slot];
        u128::from(item.at.0) << 64 | u128::from(item.ticket.0)
    }

    /// Moves the item in this slot up or down to where it belongs.
    fn restore(&mut self, mut slot: usize) {
        let order = self.order(slot);
        while slot > 0 && self.order((slot - 1) / CHILDREN) > order {
            slot = self.trade(slot, (slot - 1) / CHILDREN);
        }
        while let Some((_, child)) = self.first_child(slot).filter(|first| first.0 < order) {
            slot = self.trade(slot, child);
        }
        self.items[slot].task.set_slot(self.note, Some(slot));
    }

    #[inline]
    fn first_child(&self, slot: usize) -> Option<(u128, usize)> {
        let children = slot * CHILDREN + 1..self.len().min((slot + 1) * CHILDREN + 1);
        let orders = children.map(|child| (self.order(child), child));
        orders.min_by_key(|(order, _)| *order)
    }

    /// Moves the item in `from` to `to`, and tells the task that makes way for it.
    #[inline]
    fn trade(&mut self, from: usize, to: usize) -> usize {
        self.items.swap(from, to);
        self.items[from].task.set_slot(self.note, Some(from));
        to
    }
}
