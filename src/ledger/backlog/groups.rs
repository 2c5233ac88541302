//! The groups that have tasks, and whose turn it is.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Bound::{self, Excluded, Unbounded};
use std::time::Duration;

use super::fairness::VirtualClock;
use super::limits::{Allowance, Limits};
use crate::group_limits::GroupLimits;
use crate::key::Key;
use crate::stats::GroupStats;
use crate::sync::Tick;
use crate::task::{Header, Runner, TaskRef, Ticket};

/// Run order: by priority, which is 0 on a FIFO queue, and then by admission.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Order {
    pub(super) priority: Reverse<i32>,
    pub(super) ticket: Ticket,
}

pub(super) type InOrder = BTreeMap<Order, TaskRef>;

/// A task that waits for its key.
pub(super) struct Held {
    pub(super) task: TaskRef,
    /// How many entries the queue had been given before it, which tells their ages apart.
    pub(super) pushes_before: u64,
}

struct Running {
    task: TaskRef,
    runner: Runner,
    /// False if it runs within a task of its group, and uses that one's slot.
    has_slot: bool,
}

/// The place of a named group among those that have ready tasks. The lowest goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    is_at_limit: bool,
    tag: Duration,
    /// Ties go to the older task.
    ticket: Ticket,
}

pub(super) struct Group {
    /// The unnamed group has none here, since its ready tasks are in the pool's queue.
    ready: InOrder,
    held: BTreeMap<Order, Held>,
    /// The tasks between two attempts.
    resting: usize,
    /// The unnamed group has none here, since its tasks may have no cell.
    running: Vec<Running>,
    /// The running tasks that count against its limit, and whose time it is charged.
    slots: usize,
    tag: Duration,
    charged_until: Tick,
    /// As of its last change. A new limit of the pool reaches the groups a slice at a time.
    allowance: Allowance,
}

impl Group {
    fn new(tag: Duration, allowance: Allowance) -> Self {
        Self {
            ready: InOrder::new(),
            held: BTreeMap::new(),
            resting: 0,
            running: Vec::new(),
            slots: 0,
            tag,
            charged_until: Tick(0),
            allowance,
        }
    }

    pub(super) fn ready(&self) -> &InOrder {
        &self.ready
    }

    pub(super) fn held(&self) -> &BTreeMap<Order, Held> {
        &self.held
    }

    pub(super) fn resting(&self) -> usize {
        self.resting
    }

    pub(super) fn waiting(&self) -> usize {
        self.ready.len() + self.held.len() + self.resting
    }

    /// The tasks that wait for their turn or their key.
    pub(super) fn listed(&self) -> impl Iterator<Item = &TaskRef> {
        (self.ready.values()).chain(self.held.values().map(|held| &held.task))
    }

    pub(super) fn running(&self) -> impl Iterator<Item = &TaskRef> {
        self.running.iter().map(|running| &running.task)
    }

    /// The threads that hold its slots, the latest first.
    pub(super) fn slot_holders(&self) -> impl Iterator<Item = Runner> {
        let holders = self.running.iter().rev().filter(|it| it.has_slot);
        holders.map(|it| it.runner)
    }

    /// How many slots must come free before another task may start.
    pub(super) fn missing_slots(&self) -> usize {
        (self.slots + 1).saturating_sub(self.allowance.running)
    }

    /// How many more tasks its limits let start.
    fn room(&self) -> usize {
        let free_slots = self.allowance.running.saturating_sub(self.slots);
        free_slots.min(self.allowance.starts)
    }

    pub(super) fn startable(&self) -> usize {
        self.ready.len().min(self.room())
    }

    /// Its part in the sum of the weights of the groups that want the workers' time.
    fn active_weight(&self) -> u64 {
        u64::from(self.slots + self.startable() > 0) * u64::from(self.allowance.weight)
    }

    fn is_empty(&self) -> bool {
        self.waiting() + self.running.len() == 0
    }

    fn turn(&self) -> Option<Turn> {
        Some(Turn {
            is_at_limit: self.room() == 0,
            tag: self.tag,
            ticket: self.ready.first_key_value()?.0.ticket,
        })
    }

    /// Charges it for the time that its tasks have run. A long task counts before it ends.
    fn charge(&mut self, now: Tick) {
        let slots = u32::try_from(self.slots).unwrap_or(u32::MAX);
        self.tag += now.since(self.charged_until).saturating_mul(slots) / self.allowance.weight;
        self.charged_until = now;
    }
}

pub(super) struct Groups {
    named: BTreeMap<Key, Box<Group>>,
    unnamed: Group,
    turns: BTreeMap<Turn, Key>,
    clock: VirtualClock,
    limits: Limits,
    /// Where the groups begin that may have an earlier limit of the pool.
    old_limit_from: Option<Bound<Key>>,
    /// The groups that have run empty in this hold of the lock, perhaps only for a moment.
    emptied: Vec<Key>,
    // These are sums over the groups.
    ready: usize,
    startable: usize,
    resting: usize,
    active_weight: u64,
}

impl Groups {
    pub(super) fn new(max_running: Option<usize>) -> Self {
        let unlimited = Allowance {
            weight: 1,
            running: usize::MAX,
            starts: usize::MAX,
        };
        Self {
            named: BTreeMap::new(),
            unnamed: Group::new(Duration::ZERO, unlimited),
            turns: BTreeMap::new(),
            clock: VirtualClock::default(),
            limits: Limits::new(max_running),
            old_limit_from: None,
            emptied: Vec::new(),
            ready: 0,
            startable: 0,
            resting: 0,
            active_weight: 0,
        }
    }

    /// Whether any named group has a task.
    #[inline]
    pub(super) fn are_in_use(&self) -> bool {
        !self.named.is_empty()
    }

    /// The named groups' tasks that a free worker may take.
    #[inline]
    pub(super) fn startable(&self) -> usize {
        self.startable
    }

    /// The tasks that wait for their group's limits or for their next attempt.
    #[inline]
    pub(super) fn held_back(&self) -> usize {
        self.ready - self.startable + self.resting()
    }

    #[inline]
    pub(super) fn resting(&self) -> usize {
        self.resting + self.unnamed.resting
    }

    pub(super) fn get(&self, name: Option<&Key>) -> Option<&Group> {
        name.map_or(Some(&self.unnamed), |name| Some(self.named.get(name)?))
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Group> {
        [&self.unnamed]
            .into_iter()
            .chain(self.named.values().map(Box::as_ref))
    }

    /// Whether the group's limits let a newcomer start, once its ready tasks have.
    pub(super) fn has_slot_for_newcomer(&self, name: &Key) -> bool {
        match self.named.get(name) {
            Some(group) => group.room() > group.ready.len(),
            None => self.limits.allowance(name).starts > 0,
        }
    }

    /// Whether the group's limits let a task start ahead of its turn. A `joiner` that is in a task
    /// of the group lends its own slot.
    pub(super) fn has_slot(&self, name: &Key, joiner: Option<Runner>) -> bool {
        match self.named.get(name) {
            Some(group) if group.allowance.starts == 0 => false,
            Some(group) => group.room() > 0 || group.slot_holders().any(|it| Some(it) == joiner),
            None => self.limits.allowance(name).starts > 0,
        }
    }

    pub(super) fn has_rate(&self, name: &Key) -> bool {
        self.limits.get(name).get_rate().is_some()
    }

    /// The one way to change a group, which keeps the sums and the turns right.
    fn edit(&mut self, name: Option<&Key>, change: impl FnOnce(&mut Group)) {
        let Some(name) = name else {
            return change(&mut self.unnamed);
        };
        if self.named.is_empty() {
            // The unnamed group has not been charged while it was alone.
            self.unnamed.tag = self.clock.now();
        }
        let allowance = self.limits.allowance(name);
        let group = (self.named.entry(name.clone()))
            .or_insert_with(|| Box::new(Group::new(self.clock.enter(name), allowance)));
        let turn = group.turn();
        self.ready -= group.ready.len();
        self.startable -= group.startable();
        self.resting -= group.resting;
        self.active_weight -= group.active_weight();
        let had_no_turn = group.startable() == 0;

        change(group);
        group.allowance = allowance;

        if had_no_turn {
            group.tag = group.tag.max(self.clock.floor());
        }
        self.ready += group.ready.len();
        self.startable += group.startable();
        self.resting += group.resting;
        self.active_weight += group.active_weight();
        if group.turn() != turn {
            turn.map(|turn| self.turns.remove(&turn));
            self.turns.extend(group.turn().map(|it| (it, name.clone())));
        }
        if group.is_empty() {
            self.emptied.push(name.clone());
        }
        self.limits.plan_refill(name, group.ready.len());
    }

    pub(super) fn add_ready(&mut self, name: &Key, order: Order, task: TaskRef) {
        self.edit(Some(name), |group| _ = group.ready.insert(order, task));
    }

    pub(super) fn remove_ready(&mut self, name: &Key, order: Order) {
        let remove = |group: &mut Group| _ = group.ready.remove(&order).expect("it is ready");
        self.edit(Some(name), remove);
    }

    pub(super) fn add_held(&mut self, name: Option<&Key>, order: Order, held: Held) {
        self.edit(name, |group| _ = group.held.insert(order, held));
    }

    pub(super) fn remove_held(&mut self, name: Option<&Key>, order: Order) {
        let remove = |group: &mut Group| _ = group.held.remove(&order).expect("it is held");
        self.edit(name, remove);
    }

    pub(super) fn begin_rest(&mut self, name: Option<&Key>) {
        self.edit(name, |group| group.resting += 1);
    }

    pub(super) fn end_rest(&mut self, name: Option<&Key>) {
        self.edit(name, |group| group.resting -= 1);
    }

    /// Counts a task of the unnamed group as running.
    pub(super) fn start_unnamed(&mut self, now: Tick) {
        self.unnamed.charge(now);
        self.unnamed.slots += 1;
    }

    pub(super) fn end_unnamed(&mut self, started: Tick, now: Tick) {
        self.unnamed.charge(now);
        self.unnamed.slots -= 1;
        self.note_run(now.since(started));
    }

    /// Counts a task of a named group as running. With `may_borrow`, it needs no slot of its own on a
    /// thread that has one.
    pub(super) fn start(&mut self, task: &TaskRef, runner: Runner, may_borrow: bool, now: Tick) {
        let name = task.meta().group.as_ref().expect("it has a group");
        self.limits.note_start(name, now);
        self.edit(Some(name), |group| {
            let has_slot = !(may_borrow && group.slot_holders().any(|it| it == runner));
            group.charge(now);
            group.slots += usize::from(has_slot);
            group.running.push(Running {
                task: task.clone(),
                runner,
                has_slot,
            });
        });
    }

    pub(super) fn end(&mut self, task: &Header, started: Tick, now: Tick) {
        self.note_run(now.since(started));
        self.edit(task.meta().group.as_ref(), |group| {
            let index = group.running.iter().rposition(|it| it.task.is(task));
            let ended = group.running.remove(index.expect("it is running"));
            group.charge(now);
            group.slots -= usize::from(ended.has_slot);
        });
    }

    /// The unnamed group always counts, since a clock that is too slow does no harm.
    fn note_run(&mut self, run: Duration) {
        self.clock.note_run(run, self.active_weight + 1);
    }

    /// The ready tasks of the named group whose turn it is. `None` if it is the unnamed group's turn,
    /// or nobody's.
    pub(super) fn next_turn(&mut self, unnamed_is_ready: bool, now: Tick) -> Option<&InOrder> {
        // A tag only rises while tasks run, so the first group is the right one once it is up to date.
        let first = loop {
            let first = self.turns.first_key_value();
            let Some((turn, name)) = first.filter(|(turn, _)| !turn.is_at_limit) else {
                break None;
            };
            let (turn, name) = (*turn, name.clone());
            let group = &self.named[&name];
            if group.slots == 0 || group.charged_until == now {
                break Some((turn.tag, name));
            }
            self.edit(Some(&name), |group| group.charge(now));
        };
        self.unnamed.charge(now);
        if !unnamed_is_ready {
            self.unnamed.tag = self.unnamed.tag.max(self.clock.floor());
        } else if first
            .as_ref()
            .is_none_or(|(tag, _)| self.unnamed.tag < *tag)
        {
            self.clock.serve(self.unnamed.tag);
            return None;
        }
        let (tag, name) = first?;
        self.clock.serve(tag);
        Some(&self.named[&name].ready)
    }

    /// The first ready task of some named group, whatever its limits.
    pub(super) fn any_ready(&self) -> Option<&TaskRef> {
        let (_, name) = self.turns.first_key_value()?;
        self.named[name].ready.values().next()
    }

    /// Forgets the groups that have run empty, and up to `most` of the tags that no longer matter.
    /// False if there are more of those.
    pub(super) fn tidy(&mut self, most: usize) -> bool {
        while let Some(name) = self.emptied.pop() {
            if self.named.get(&name).is_some_and(|group| group.is_empty()) {
                let group = self.named.remove(&name).expect("it was just found");
                if self.are_in_use() {
                    self.clock.leave(name, group.tag);
                }
            }
        }
        self.emptied.shrink_to(16);
        // While no group has a task, nobody is owed anything.
        let below = if self.are_in_use() {
            self.clock.floor()
        } else {
            Duration::MAX
        };
        (0..most).any(|_| !self.clock.forget_one_below(below))
    }

    pub(super) fn set_limits(&mut self, name: &Key, limits: GroupLimits, now: Tick) {
        self.limits.set(name, limits);
        self.edit(Some(name), |group| group.charge(now));
    }

    /// The groups get the new limit through [`Self::spread_limit`].
    pub(super) fn set_max_running(&mut self, limit: Option<usize>) {
        if self.limits.set_max_running(limit) {
            self.old_limit_from = Some(Unbounded);
        }
    }

    /// Brings the pool's new limit to one more group, and names it.
    pub(super) fn spread_limit(&mut self) -> Option<Key> {
        let from = self.old_limit_from.take()?;
        let name = self.named.range((from, Unbounded)).next()?.0.clone();
        self.edit(Some(&name), |_| {});
        self.old_limit_from = Some(Excluded(name.clone()));
        Some(name)
    }

    #[inline]
    pub(super) fn next_refill(&self) -> Tick {
        self.limits.next_refill()
    }

    /// Lets one group whose rate was used up start tasks again, and names it.
    pub(super) fn refill(&mut self, now: Tick) -> Option<Key> {
        let name = self.limits.refill(now)?;
        self.edit(Some(&name), |_| {});
        Some(name)
    }

    /// In order of name.
    pub(super) fn stats_after(&self, name: Option<&Key>) -> impl Iterator<Item = GroupStats> {
        let range = (name.map_or(Unbounded, Excluded), Unbounded);
        (self.named.range::<Key, _>(range)).map(|(name, group)| GroupStats {
            name: name.clone(),
            running: group.slots,
            queued: group.waiting(),
            limits: self.limits.get(name),
        })
    }
}
