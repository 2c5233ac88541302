//! All the groups, and whose turn it is.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem;
use std::ops::Bound::{self, Excluded, Unbounded};

use super::fairness::VirtualClock;
use super::group::{Group, Turn};
use super::order::InOrder;
use crate::group_limits::GroupLimits;
use crate::key::Key;
use crate::sync::Tick;
use crate::task::TaskRef;

/// This many idle groups are kept for nothing, so that a few clients who come and go allocate nothing.
const SPARE: usize = 16;

/// A named group, and where the indexes have it.
#[derive(Default)]
struct Named {
    group: Group,
    /// It has tasks, or had some earlier in this hold of the lock.
    is_in_use: bool,
    is_among_idle: bool,
    refill: Option<Tick>,
}

/// What the named groups add up to.
#[derive(Default)]
struct Sums {
    ready: usize,
    startable: usize,
    resting: usize,
    active_weight: u64,
}

#[derive(Default)]
pub(super) struct Groups {
    in_use: usize,
    sums: Sums,
    /// The groups that have tasks, limits or a debt, and a few more.
    named: BTreeMap<Key, Box<Named>>,
    unnamed: Group,
    clock: VirtualClock,
    /// The groups that have ready tasks.
    turns: BTreeMap<Turn, Key>,
    /// The groups that have tasks which wait for their keys.
    holding: BTreeSet<Key>,
    /// The groups that have used up their rate, by the time when it allows another start.
    refills: BTreeSet<(Tick, Key)>,
    /// The groups that have run empty in this hold of the lock, perhaps only for a moment.
    emptied: Vec<Key>,
    /// The groups to forget once they owe nothing. Some may be in use again.
    idle: VecDeque<Key>,
    /// By when the last group that was in use should have its next task.
    last_expected_by: Option<Tick>,
    max_running: Option<usize>,
    /// Where the groups begin that may have an earlier `max_running`.
    old_limit_from: Option<Bound<Key>>,
}

/// Questions.
impl Groups {
    /// Whether any named group has a task.
    #[inline]
    pub(super) fn are_in_use(&self) -> bool {
        self.in_use > 0
    }

    /// The named groups' tasks that a free worker may take.
    #[inline]
    pub(super) fn startable(&self) -> usize {
        self.sums.startable
    }

    /// The tasks that wait for their group's limits or for their next attempt.
    #[inline]
    pub(super) fn held_back(&self) -> usize {
        self.sums.ready - self.sums.startable + self.resting()
    }

    #[inline]
    pub(super) fn resting(&self) -> usize {
        self.sums.resting + self.unnamed.resting()
    }

    /// A group that has no tasks and no limits may be missing.
    pub(super) fn named(&self, name: &Key) -> Option<&Group> {
        Some(&self.named.get(name)?.group)
    }

    pub(super) fn get(&self, name: Option<&Key>) -> Option<&Group> {
        name.map_or(Some(&self.unnamed), |name| self.named(name))
    }

    /// In order of name. Some have no tasks.
    pub(super) fn after(&self, name: Option<&Key>) -> impl Iterator<Item = (&Key, &Group)> {
        let range = (name.map_or(Unbounded, Excluded), Unbounded);
        (self.named.range::<Key, _>(range)).map(|(name, named)| (name, &named.group))
    }

    /// The ready tasks of each named group that has any, whatever its limits.
    pub(super) fn ready(&self) -> impl Iterator<Item = impl Iterator<Item = &TaskRef>> {
        (self.turns.values()).map(|name| self.named[name].group.ready().values())
    }

    /// Each group's tasks that wait for their keys.
    pub(super) fn held(&self) -> impl Iterator<Item = impl Iterator<Item = &TaskRef>> {
        let named = self.holding.iter().map(|name| &self.named[name].group);
        let groups = [&self.unnamed].into_iter().chain(named);
        groups.map(|group| group.held().values().map(|held| &held.task))
    }

    /// Until when a worker should wait for this group's next task, if that would be the next to start.
    pub(super) fn anticipated(&self, name: &Key, unnamed_is_ready: bool) -> Option<Tick> {
        let group = self.named(name)?;
        let until = group.expected_by()?;
        let named = self.first_turn().map(|(turn, _)| turn.tag);
        let rivals = named
            .into_iter()
            .chain(unnamed_is_ready.then(|| self.unnamed.tag()));
        (group.tag() < rivals.min()?).then_some(until)
    }

    #[inline]
    pub(super) fn next_refill(&self) -> Tick {
        self.refills.first().map_or(Tick::NEVER, |first| first.0)
    }
}

/// Transitions.
impl Groups {
    /// The one way to change a group, which keeps the sums and the indexes right.
    #[inline]
    pub(super) fn edit(&mut self, name: Option<&Key>, change: impl FnOnce(&mut Group)) {
        match name {
            None => change(&mut self.unnamed),
            Some(name) => {
                let mut change = Some(change);
                self.edit_named(name, &mut |group| change.take().expect("once")(group));
            }
        }
    }

    fn edit_named(&mut self, name: &Key, change: &mut dyn FnMut(&mut Group)) {
        let named = match self.named.get_mut(name) {
            Some(named) => named,
            None => self.named.entry(name.clone()).or_default(),
        };
        let (group, sums) = (&mut named.group, &mut self.sums);
        let (turn, startable, was_holding) =
            (group.turn(), group.startable(), !group.held().is_empty());
        let was_prompt = group.is_prompt();
        sums.ready -= group.ready().len();
        sums.startable -= startable;
        sums.resting -= group.resting();
        sums.active_weight -= group.active_weight();

        change(group);
        group.set_pools_max_running(self.max_running);

        if group.is_empty() {
            self.emptied.push(name.clone());
        } else {
            let enters = !mem::replace(&mut named.is_in_use, true);
            if enters && self.in_use == 0 && !group.is_prompt() {
                // The unnamed group has not been charged while it was alone.
                self.unnamed.set_tag(self.clock.now());
            }
            self.in_use += usize::from(enters);
            if group.is_prompt() {
                group.set_tag(self.clock.resume(group.tag(), group.limits().get_weight()));
            } else if enters {
                group.set_tag(self.clock.enter(group.tag()));
            } else if startable == 0 || was_prompt {
                // It saves no credit while it has nothing to start, and takes none into a flood.
                group.set_tag(group.tag().max(self.clock.floor()));
            }
        }
        sums.ready += group.ready().len();
        sums.startable += group.startable();
        sums.resting += group.resting();
        sums.active_weight += group.active_weight();

        if group.turn() != turn {
            let name =
                (turn.and_then(|turn| self.turns.remove(&turn))).unwrap_or_else(|| name.clone());
            self.turns.extend(group.turn().map(|turn| (turn, name)));
        }
        match (was_holding, group.held().is_empty()) {
            (false, false) => _ = self.holding.insert(name.clone()),
            (true, true) => _ = self.holding.remove(name),
            _ => {}
        }
        let refill = group.next_refill();
        if refill != named.refill {
            if let Some(earlier) = mem::replace(&mut named.refill, refill) {
                self.refills.remove(&(earlier, name.clone()));
            }
            self.refills.extend(refill.map(|at| (at, name.clone())));
        }
    }

    /// Gives the start of a task with no group, if it is to be charged. That is so only while some task
    /// has a group, or is about to.
    #[inline]
    pub(super) fn start_unnamed(&mut self, now: impl FnOnce() -> Tick) -> Option<Tick> {
        let now = (self.are_in_use() || self.last_expected_by.is_some()).then(now)?;
        self.last_expected_by.take_if(|until| *until < now);
        (self.are_in_use() || self.last_expected_by.is_some()).then(|| {
            self.unnamed.take_slot(now);
            now
        })
    }

    /// Moves the clock on for a run that has ended. The unnamed group always counts among those that
    /// want time, since a clock that is too slow does no harm.
    pub(super) fn note_run(&mut self, started: Tick, now: Tick) {
        (self.clock).note_run(now.since(started), self.sums.active_weight + 1);
    }

    /// The ready tasks of the named group whose turn it is. `None` if it is the unnamed group's turn,
    /// or nobody's.
    pub(super) fn next_turn(&mut self, unnamed_is_ready: bool, now: Tick) -> Option<&InOrder> {
        // A tag only rises while tasks run, so the first group is the right one once it is up to date.
        while let Some((_, name)) = self.first_turn()
            && !self.named[name].group.is_charged_until(now)
        {
            self.edit(Some(&name.clone()), |group| group.charge(now));
        }
        let first_tag = self.first_turn().map(|(turn, _)| turn.tag);
        self.unnamed.charge(now);
        if !unnamed_is_ready {
            (self.unnamed).set_tag(self.unnamed.tag().max(self.clock.floor()));
        } else if first_tag.is_none_or(|tag| self.unnamed.tag() < tag) {
            self.clock.serve(self.unnamed.tag());
            return None;
        }
        self.clock.serve(first_tag?);
        Some(self.named[self.first_turn()?.1].group.ready())
    }

    fn first_turn(&self) -> Option<(&Turn, &Key)> {
        (self.turns.first_key_value()).filter(|(turn, _)| !turn.is_at_limit)
    }

    /// Puts the groups that have run empty out of use, and forgets up to `most` of those that no
    /// longer matter. False if there may be more.
    #[inline]
    pub(super) fn tidy(&mut self, most: usize) -> bool {
        while let Some(name) = self.emptied.pop() {
            self.put_aside(name);
        }
        self.emptied.shrink_to(SPARE);
        (0..most).any(|_| !self.forget_one())
    }

    fn put_aside(&mut self, name: Key) {
        let named = self.named.get_mut(&name).expect("only `tidy` forgets");
        if !named.group.is_empty() {
            return;
        }
        if mem::take(&mut named.is_in_use) {
            self.in_use -= 1;
            self.clock.leave(named.group.tag());
            if self.in_use == 0 {
                self.clock.forgive_debts();
                self.last_expected_by = named.group.expected_by();
                if self.last_expected_by.is_some() {
                    // Its client is only between two calls, so its account with the unnamed group stands.
                    let (group, unnamed) = (&mut named.group, &mut self.unnamed);
                    let (now, least) = (self.clock.now(), group.tag().min(unnamed.tag()));
                    for group in [group, unnamed] {
                        group.set_tag(now + (group.tag() - least));
                    }
                }
            }
        }
        let has_limits = named.group.limits() != GroupLimits::new();
        if !has_limits && !mem::replace(&mut named.is_among_idle, true) {
            self.idle.push_back(name);
        }
    }

    /// False if there is nothing to forget just now. A group with a debt waits for another round.
    #[inline]
    fn forget_one(&mut self) -> bool {
        if self.idle.len() <= SPARE {
            self.idle.shrink_to(4 * SPARE);
            return false;
        }
        let name = self.idle.pop_front().expect("there are spare ones");
        let named = self.named.get_mut(&name).expect("an idle group is kept");
        if named.is_in_use || named.group.limits() != GroupLimits::new() {
            named.is_among_idle = false;
        } else if self.clock.has_passed(named.group.tag()) {
            self.named.remove(&name);
        } else {
            self.idle.push_back(name);
            return false;
        }
        true
    }

    /// The groups get the new limit through [`Self::spread_limit`].
    pub(super) fn set_max_running(&mut self, limit: Option<usize>) {
        if mem::replace(&mut self.max_running, limit) != limit {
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

    /// Lets one group whose rate was used up start tasks again, and names it.
    pub(super) fn refill(&mut self, now: Tick) -> Option<Key> {
        let (_, name) = self.refills.first().filter(|it| it.0 <= now)?.clone();
        self.edit(Some(&name), |group| group.refill(now));
        Some(name)
    }
}
