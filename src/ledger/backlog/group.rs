//! One group: its tasks, its limits, and the time that it has been charged.

use std::collections::BTreeMap;
use std::time::Duration;

use super::anticipation::Anticipation;
use super::order::{InOrder, Order};
use super::rate::RecentStarts;
use crate::group_limits::GroupLimits;
use crate::key::Key;
use crate::stats::GroupStats;
use crate::sync::Tick;
use crate::task::{Header, Runner, TaskRef, Ticket};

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
pub(super) struct Turn {
    pub(super) is_at_limit: bool,
    pub(super) tag: Duration,
    /// Ties go to the older task.
    ticket: Ticket,
}

/// The unnamed group lists no ready and no running tasks. Those are in the pool's queue, or may have
/// no cell.
#[derive(Default)]
pub(super) struct Group {
    ready: InOrder,
    held: BTreeMap<Order, Held>,
    /// The tasks between two attempts.
    resting: usize,
    running: Vec<Running>,
    /// The running tasks that count against its limit, and whose time it is charged.
    slots: usize,
    tag: Duration,
    charged_until: Tick,
    limits: GroupLimits,
    /// The pool's limit on each group. A new one reaches the groups a slice at a time.
    pools_max_running: Option<usize>,
    starts: RecentStarts,
    anticipation: Anticipation,
}

/// Questions.
impl Group {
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

    pub(super) fn is_empty(&self) -> bool {
        self.waiting() + self.running.len() == 0
    }

    pub(super) fn limits(&self) -> GroupLimits {
        self.limits
    }

    pub(super) fn tag(&self) -> Duration {
        self.tag
    }

    /// Its tasks, but for those between two attempts. The running ones come first.
    pub(super) fn tasks(&self) -> impl Iterator<Item = &TaskRef> {
        let running = self.running.iter().map(|running| &running.task);
        let held = self.held.values().map(|held| &held.task);
        running.chain(self.ready.values()).chain(held)
    }

    /// The threads that hold its slots, the latest first.
    pub(super) fn slot_holders(&self) -> impl Iterator<Item = Runner> {
        let holders = self.running.iter().rev().filter(|it| it.has_slot);
        holders.map(|it| it.runner)
    }

    fn max_running(&self) -> usize {
        let limit = self.limits.get_max_running().or(self.pools_max_running);
        limit.unwrap_or(usize::MAX)
    }

    /// How many slots must come free before another task may start.
    pub(super) fn missing_slots(&self) -> usize {
        (self.slots + 1).saturating_sub(self.max_running())
    }

    /// This may be too low, but then a refill is planned or the next start corrects it.
    fn starts_left(&self) -> usize {
        let left = |(most, _): (u32, Duration)| (most as usize).saturating_sub(self.starts.len());
        self.limits.get_rate().map_or(usize::MAX, left)
    }

    /// How many more tasks its limits let start.
    fn room(&self) -> usize {
        let free_slots = self.max_running().saturating_sub(self.slots);
        free_slots.min(self.starts_left())
    }

    pub(super) fn startable(&self) -> usize {
        self.ready.len().min(self.room())
    }

    /// Whether its limits let a newcomer start, once its ready tasks have.
    pub(super) fn has_slot_for_newcomer(&self) -> bool {
        self.room() > self.ready.len()
    }

    /// Whether its limits let a task start ahead of its turn. A `joiner` that is in a task of the group
    /// lends its own slot.
    pub(super) fn has_slot(&self, joiner: Option<Runner>) -> bool {
        let is_lent = || self.slot_holders().any(|it| Some(it) == joiner);
        self.room() > 0 || self.starts_left() > 0 && is_lent()
    }

    /// When its rate allows another start, if it has none left for a newcomer.
    pub(super) fn next_refill(&self) -> Option<Tick> {
        (self.starts_left() <= self.ready.len()).then(|| self.starts.first_end())?
    }

    /// Its part in the sum of the weights of the groups that want the workers' time.
    pub(super) fn active_weight(&self) -> u64 {
        u64::from(self.slots + self.startable() > 0) * u64::from(self.limits.get_weight())
    }

    pub(super) fn turn(&self) -> Option<Turn> {
        Some(Turn {
            ticket: self.ready.first_key_value()?.0.ticket(),
            is_at_limit: self.room() == 0,
            tag: self.tag,
        })
    }

    fn is_between_calls(&self) -> bool {
        self.ready.is_empty() && self.held.is_empty() && self.running.is_empty()
    }

    /// Whether its latest task has come as soon as the one before had ended.
    pub(super) fn is_prompt(&self) -> bool {
        self.anticipation.was_prompt()
    }

    /// By when its client should send the next task, if it has none and its limits would let that start.
    pub(super) fn expected_by(&self) -> Option<Tick> {
        (self.anticipation.expected_by()).filter(|_| self.is_between_calls() && self.room() > 0)
    }

    /// Whether its tag includes all that its tasks have run.
    pub(super) fn is_charged_until(&self, now: Tick) -> bool {
        self.slots == 0 || self.charged_until == now
    }

    pub(super) fn stats(&self, name: &Key) -> GroupStats {
        GroupStats {
            name: name.clone(),
            running: self.slots,
            queued: self.waiting(),
            limits: self.limits,
        }
    }
}

/// Transitions.
impl Group {
    pub(super) fn add_ready(&mut self, order: Order, task: TaskRef, now: impl FnOnce() -> Tick) {
        self.anticipation.note_arrival(now);
        self.ready.insert(order, task);
    }

    pub(super) fn remove_ready(&mut self, order: Order) {
        self.ready.remove(&order).expect("it is ready");
    }

    pub(super) fn add_held(&mut self, order: Order, held: Held) {
        self.held.insert(order, held);
    }

    pub(super) fn remove_held(&mut self, order: Order) {
        self.held.remove(&order).expect("it is held");
    }

    pub(super) fn begin_rest(&mut self) {
        self.resting += 1;
    }

    pub(super) fn end_rest(&mut self) {
        self.resting -= 1;
    }

    /// Counts a task as running. With `may_borrow`, it needs no slot of its own on a thread that has one.
    pub(super) fn start(&mut self, task: &TaskRef, runner: Runner, may_borrow: bool, now: Tick) {
        if let Some((_, period)) = self.limits.get_rate() {
            self.starts.add(now, period);
        }
        let has_slot = !(may_borrow && self.slot_holders().any(|it| it == runner));
        if has_slot {
            self.take_slot(now);
        }
        self.running.push(Running {
            task: task.clone(),
            runner,
            has_slot,
        });
    }

    pub(super) fn end(&mut self, task: &Header, started: Tick, now: Tick) {
        let index = self.running.iter().rposition(|it| it.task.is(task));
        if self.running.remove(index.expect("it is running")).has_slot {
            self.free_slot(now);
        }
        if self.is_between_calls() {
            self.anticipation.note_end(started, now);
        }
    }

    pub(super) fn take_slot(&mut self, now: Tick) {
        self.charge(now);
        self.slots += 1;
    }

    pub(super) fn free_slot(&mut self, now: Tick) {
        self.charge(now);
        self.slots -= 1;
    }

    /// Charges it for the time that its tasks have run. A long task counts before it ends.
    pub(super) fn charge(&mut self, now: Tick) {
        let ran = (now.0.saturating_sub(self.charged_until.0)).saturating_mul(self.slots as u64);
        self.tag += Duration::from_nanos(ran / u64::from(self.limits.get_weight()));
        self.charged_until = now;
    }

    pub(super) fn set_tag(&mut self, tag: Duration) {
        self.tag = tag;
    }

    /// Earlier starts count against a new rate too, so that setting it again allows no burst.
    pub(super) fn set_limits(&mut self, limits: GroupLimits, now: Tick) {
        self.charge(now);
        self.limits = limits;
        if limits.get_rate().is_none() {
            self.starts = RecentStarts::default();
        }
    }

    pub(super) fn set_pools_max_running(&mut self, limit: Option<usize>) {
        self.pools_max_running = limit;
    }

    pub(super) fn refill(&mut self, now: Tick) {
        self.starts.forget_past(now);
    }
}
