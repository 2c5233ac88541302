//! The line of those who wait for room, in order of arrival.
//!
//! A waiter gets in through a free place in the queue or through a spare worker. Which of those it
//! could use depends on its key and its group, so the waiters are indexed by both. The earliest one
//! that fits is then found without a walk over those that do not.

use std::collections::{BTreeMap, BTreeSet};
use std::task::Waker;

use crate::key::Key;
use crate::ledger::backlog::{Backlog, Room};
use crate::ledger::capacity::{Capacity, KeyUse};
use crate::ledger::catch_up::Outside;
use crate::ledger::request::{MOST_WITHOUT_BUDGET, Request, Sender, is_overdue};
use crate::reason::RejectReason;
use crate::task::{Kind, Meta, Runner, TaskRef, Ticket, Work};

/// What a caller comes back for.
pub(crate) enum Answer {
    /// It asked for a permit.
    Room(Room),
    /// Its task was admitted, or has met another fate.
    Done,
    /// This comes with its task, if it had one.
    Refused(RejectReason, Option<Request>),
}

pub(crate) struct Waiter {
    /// This goes straight into the queue, so it needs no wake-up to get in. `None` for a permit.
    pub(crate) task: Option<Request>,
    /// This is set if somebody comes back for an [`Answer`].
    pub(crate) caller: Option<Waker>,
    /// The thread that waits for this from within one of the pool's tasks.
    pub(crate) runner: Option<Runner>,
    pub(crate) sender: Sender,
}

impl Waiter {
    pub(in crate::ledger) fn meta(&self) -> &Meta {
        (self.task.as_ref()).map_or(Meta::of(Kind::Plain), Request::meta)
    }

    pub(in crate::ledger) fn cell(&self) -> Option<&TaskRef> {
        match &self.task.as_ref()?.work {
            Work::Cell(task) => Some(task),
            Work::Inline(_) => None,
        }
    }
}

type Tickets = BTreeSet<Ticket>;

/// One group's waiters. Only the first of each key is here, so none passes an earlier one of its key.
#[derive(Default)]
struct GroupLine {
    /// Those whose key lets them take a place in the queue.
    for_place: Tickets,
    /// Those whose key lets them start.
    for_worker: Tickets,
    /// Its entries in the line's two indexes.
    place_entry: Option<(usize, Ticket)>,
    worker_entry: Option<Ticket>,
}

#[derive(Default)]
pub(in crate::ledger) struct Line {
    waiters: BTreeMap<Ticket, Waiter>,
    tasks: usize,
    by_key: BTreeMap<Key, Tickets>,
    by_group: BTreeMap<Option<Key>, GroupLine>,
    /// Each group's first waiter for a place, after the number of places that the group holds.
    for_place: BTreeSet<(usize, Ticket)>,
    /// The first waiter for a worker of each group whose limits let a task start.
    for_worker: Tickets,
}

/// Keeps one entry of an index up to date.
fn replace<T: Ord + Copy>(index: &mut BTreeSet<T>, entry: &mut Option<T>, new: Option<T>) {
    if *entry != new {
        entry.map(|old| index.remove(&old));
        index.extend(new);
        *entry = new;
    }
}

impl Line {
    pub(in crate::ledger) fn len(&self) -> usize {
        self.waiters.len()
    }

    #[inline]
    pub(in crate::ledger) fn is_empty(&self) -> bool {
        self.waiters.is_empty()
    }

    /// How many waiters have a task.
    pub(in crate::ledger) fn tasks(&self) -> usize {
        self.tasks
    }

    pub(super) fn meta(&self, ticket: Ticket) -> &Meta {
        self.waiters[&ticket].meta()
    }

    pub(super) fn cell(&self, ticket: Ticket) -> Option<&TaskRef> {
        self.waiters[&ticket].cell()
    }

    /// The waiters from this ticket on.
    pub(in crate::ledger) fn from(&self, start: Ticket) -> impl Iterator<Item = (Ticket, &Waiter)> {
        (self.waiters.range(start..)).map(|(ticket, waiter)| (*ticket, waiter))
    }

    pub(in crate::ledger) fn first_of_key(&self, key: &Key) -> Option<&TaskRef> {
        self.of_key(key).next()
    }

    pub(super) fn of_key(&self, key: &Key) -> impl Iterator<Item = &TaskRef> + use<'_> {
        let tickets = self.by_key.get(key).into_iter().flatten();
        tickets.filter_map(|ticket| self.cell(*ticket))
    }

    /// Whether another worker would make room for a waiter.
    pub(in crate::ledger) fn wants_thread(&self, capacity: &Capacity) -> bool {
        let frees_a_place = !self.for_place.is_empty() && capacity.excess() > 0;
        let takes_a_waiter = !self.for_worker.is_empty() && capacity.is_within_bound();
        !capacity.is_paused() && (frees_a_place || takes_a_waiter)
    }

    /// The earliest waiter that there is room for. As in the queue, the newest with a time budget
    /// takes the turn of one that has waited a quarter of its own.
    pub(in crate::ledger) fn next_to_serve(
        &self,
        capacity: &Capacity,
        outside: &impl Outside,
    ) -> Option<Ticket> {
        // Few groups' counts of places differ, since those counts add up to the capacity at most.
        let first_with = |places| self.for_place.range((places, Ticket::default())..).next();
        let firsts = std::iter::successors(first_with(0), |(places, _)| first_with(places + 1));
        let fitting = firsts.take_while(|(places, _)| *places < capacity.free_places());
        let by_place = fitting.map(|(_, ticket)| *ticket).min();
        let by_worker = self.for_worker.first().copied();
        let by_worker = by_worker.filter(|_| capacity.has_spare_worker());
        let first = by_place.into_iter().chain(by_worker).min()?;

        let Waiter { task, .. } = &self.waiters[&first];
        let stamp = task.as_ref().and_then(|task| task.stamp);
        if !is_overdue(self.meta(first), stamp, || outside.now()) {
            return Some(first);
        }
        let group = &self.by_group[&self.meta(first).group];
        let rivals = if by_place == Some(first) {
            &group.for_place
        } else {
            &group.for_worker
        };
        let mut newest = rivals.iter().rev().copied().take(MOST_WITHOUT_BUDGET);
        newest
            .find(|it| self.meta(*it).has_budget())
            .or(Some(first))
    }

    pub(super) fn caller_mut(&mut self, ticket: Ticket) -> Option<&mut Waker> {
        self.waiters.get_mut(&ticket)?.caller.as_mut()
    }

    pub(super) fn join(&mut self, ticket: Ticket, waiter: Waiter, backlog: &Backlog<impl Outside>) {
        self.tasks += usize::from(waiter.task.is_some());
        let Meta { key, group, .. } = waiter.meta();
        let (key, group) = (key.clone(), group.clone());
        self.waiters.insert(ticket, waiter);
        match key {
            Some(key) => {
                self.by_key.entry(key.clone()).or_default().insert(ticket);
                self.index_key(&key, backlog);
            }
            None => self.index(ticket, &group, KeyUse::Free, backlog),
        }
    }

    pub(super) fn remove(
        &mut self,
        ticket: Ticket,
        backlog: &Backlog<impl Outside>,
    ) -> Option<Waiter> {
        let waiter = self.waiters.remove(&ticket)?;
        self.tasks -= usize::from(waiter.task.is_some());
        // A waiter whose key is full is in no index.
        self.index(ticket, &waiter.meta().group, KeyUse::Full, backlog);
        if let Some(key) = &waiter.meta().key {
            let tickets = self.by_key.get_mut(key).expect("it is listed by its key");
            tickets.remove(&ticket);
            if tickets.is_empty() {
                self.by_key.remove(key);
            }
            self.index_key(key, backlog);
        }
        Some(waiter)
    }

    fn index(
        &mut self,
        ticket: Ticket,
        group: &Option<Key>,
        key: KeyUse,
        backlog: &Backlog<impl Outside>,
    ) {
        let line = self.by_group.entry(group.clone()).or_default();
        let lists = [
            (&mut line.for_place, key != KeyUse::Full),
            (&mut line.for_worker, key == KeyUse::Free),
        ];
        for (list, belongs) in lists {
            if belongs {
                list.insert(ticket);
            } else {
                list.remove(&ticket);
            }
        }
        self.index_group(group, backlog);
    }

    /// Brings the indexes up to date with a change to a key.
    pub(super) fn index_key(&mut self, key: &Key, backlog: &Backlog<impl Outside>) {
        if let Some(&first) = self.by_key.get(key).and_then(Tickets::first) {
            let group = self.meta(first).group.clone();
            self.index(first, &group, backlog.key_use(key, 0), backlog);
        }
    }

    /// Brings the indexes up to date with a new limit for every key.
    pub(super) fn index_keys(&mut self, backlog: &Backlog<impl Outside>) {
        for key in Vec::from_iter(self.by_key.keys().cloned()) {
            self.index_key(&key, backlog);
        }
    }

    /// Brings the indexes up to date with a change to a group.
    pub(super) fn index_group(&mut self, group: &Option<Key>, backlog: &Backlog<impl Outside>) {
        let Some(line) = self.by_group.get_mut(group) else {
            return;
        };
        let standing = backlog.standing_in(group.as_ref(), 0);
        let for_place = (line.for_place.first()).map(|first| (standing.group_places, *first));
        let for_worker = line.for_worker.first().copied();
        let for_worker = for_worker.filter(|_| standing.has_slot);
        replace(&mut self.for_place, &mut line.place_entry, for_place);
        replace(&mut self.for_worker, &mut line.worker_entry, for_worker);
        if for_place.is_none() {
            self.by_group.remove(group);
        }
    }
}
