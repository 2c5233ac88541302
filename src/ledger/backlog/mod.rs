//! The tasks that the pool has accepted, from their admission to their end. Nothing else changes
//! the load.
//!
//! A task that waits is in one of four places: the queue, its named group's ready list, behind its
//! key, or between two attempts. [`Backlog::enqueue`] puts it there and [`Backlog::remove`] takes
//! it out.

mod anticipation;
mod budgets;
mod deadlines;
mod eviction;
mod fairness;
mod group;
mod groups;
mod keys;
mod order;
mod permits;
mod rate;

use self::budgets::Budgets;
use self::deadlines::Deadlines;
use self::eviction::Rule;
use self::group::{Group, Held};
use self::groups::Groups;
use self::keys::Keys;
use self::order::{Order, newer_than};
use self::permits::Permits;
pub(crate) use self::permits::Room;
use super::capacity::{KeyUse, Standing, Usage};
use super::catch_up::{Outside, SharedQueue};
use super::effects::Effect;
use super::heap::Heap;
use super::request::{Request, Sender, waits_since};
use super::run::{Run, Starter};
use crate::group_limits::GroupLimits;
use crate::key::Key;
use crate::queue::{Back, Entry, Found, Taken, Vacancy};
use crate::settings::{Queue, Settings};
use crate::stats::{DropCause, GroupStats};
use crate::sync::Tick;
use crate::task::{Header, Kind, Mark, Meta, Note, Phase, Runner, Stamp, TaskRef, Ticket, Work};

/// Submitters take keys back this often, so that the table of keys stays in their caches.
const ADMISSIONS_BETWEEN_CATCH_UPS: u32 = 64;

/// A worker that has tasks to run leaves that to them, until this many keys have returned.
const MOST_RETURNED: usize = 256;

/// Something that may matter to those who wait.
pub(super) enum Change {
    /// A task has come, moved, started or ended. That may have changed its key and its group too.
    Task(TaskRef),
    /// A group's limits have changed, or its rate allows more starts.
    Group(Key),
}

/// What the backlog has found to start, to evict or to expire.
pub(super) enum Pick<T> {
    /// It has left the queue.
    Popped(T),
    /// It is still where it waits.
    Listed(TaskRef),
    /// Release the lock, and ask again.
    NotYet,
    Nothing,
}

#[repr(C)] // What every submission touches comes first.
pub(super) struct Backlog<O> {
    /// The load, plus the tasks that have ended on workers without the main lock.
    entered: u64,
    /// Orders the tasks, and those who wait for room.
    last_ticket: Ticket,
    queue: SharedQueue<O>,
    deadlines: Deadlines,
    budgets: Budgets,
    keyed_admissions: u32,
    keys: Keys,
    groups: Groups,
    permits: Permits,
    /// The retrying tasks, by when their next attempt is due.
    attempts: Heap,
    /// The retrying tasks that joiners are running. They keep their places meanwhile.
    joined_retries: Vec<TaskRef>,
    /// The tasks that their callers run. They are no part of the load.
    on_callers: usize,
    by_priority: bool,
    max_queued_per_key: usize,
    was_shrunk: bool,
    /// This is kept only while somebody waits.
    changes: Option<Vec<Change>>,
}

/// Questions.
impl<O: Outside> Backlog<O> {
    #[inline]
    pub(super) fn outside(&self) -> &O {
        self.queue.outside()
    }

    /// The tasks that are admitted and have not ended, and the permits. It is too high by the tasks
    /// that have ended since the last look, and never too low.
    #[inline]
    pub(super) fn load(&self) -> usize {
        (self.entered - self.queue.ended()) as usize
    }

    #[inline]
    pub(super) fn permits(&self) -> usize {
        self.permits.len()
    }

    pub(super) fn tasks(&self) -> usize {
        self.load() - self.permits()
    }

    #[inline]
    pub(super) fn held_back(&self) -> usize {
        self.keys.waiting() + self.groups.held_back()
    }

    #[inline]
    pub(super) fn usage(&self) -> Usage {
        Usage {
            load: self.load(),
            permits: self.permits(),
            held_back: self.held_back(),
            ready: self.queue.len() + self.groups.startable(),
            was_shrunk: self.was_shrunk,
        }
    }

    pub(super) fn on_callers(&self) -> usize {
        self.on_callers
    }

    /// The tasks that workers have run.
    pub(super) fn completed(&self) -> u64 {
        self.queue.ended() + self.outside().counters().completed.get()
    }

    #[inline]
    pub(super) fn has_keys(&self) -> bool {
        self.keys.len() > 0
    }

    #[inline]
    pub(super) fn has_groups(&self) -> bool {
        self.groups.are_in_use()
    }

    /// Whether the next task is not simply the head of the queue.
    #[inline]
    pub(super) fn needs_choosing(&self) -> bool {
        self.has_groups() || self.budgets.is_overloaded()
    }

    #[inline]
    pub(super) fn has_attention(&self) -> bool {
        self.queue.has_attention()
    }

    #[inline]
    pub(super) fn keeps_changes(&self) -> bool {
        self.changes.is_some()
    }

    /// The entries of the queue that the workers have yet to be given.
    #[inline]
    pub(super) fn in_back(&self) -> usize {
        self.queue.back().len()
    }

    /// Whether a newcomer under the pool's longest wait needs nothing but its stamp.
    #[inline]
    pub(super) fn watches_newcomer(&self) -> bool {
        self.deadlines.covers_newcomer() && !self.by_priority
    }

    #[inline]
    pub(super) fn next_expiry(&self) -> Tick {
        self.deadlines.next().min(self.budgets.due())
    }

    /// When [`Self::list_next`] must begin.
    #[inline]
    pub(super) fn next_listing(&self) -> Tick {
        self.budgets.due()
    }

    /// When a retry or a group's rate next needs the clock thread.
    #[inline]
    pub(super) fn next_release(&self) -> Tick {
        self.attempts.next().min(self.groups.next_refill())
    }

    /// The task that has this key. It is queued, running or between two attempts.
    pub(super) fn holder(&self, key: &Key) -> Option<&TaskRef> {
        self.keys.holder(key)
    }

    pub(super) fn waiting_for(&self, key: &Key) -> impl Iterator<Item = &TaskRef> + use<'_, O> {
        self.keys.waiting_for(key)
    }

    /// A holder that has yet to start counts as queued, unless a free worker is on its way for it.
    pub(super) fn key_use(&self, key: &Key, free_workers: usize) -> KeyUse {
        let Some(holder) = self.keys.holder(key) else {
            return KeyUse::Free;
        };
        let is_queued = || match holder.phase() {
            Phase::Queued => {
                free_workers < self.usage().ready.max(1)
                    || !self.has_slot(holder.meta().group.as_ref(), None)
            }
            phase => phase == Phase::Timed,
        };
        let is_limited = self.max_queued_per_key != usize::MAX;
        if is_limited
            && self.keys.count_waiting(key) + usize::from(is_queued()) >= self.max_queued_per_key
        {
            return KeyUse::Full;
        }
        KeyUse::Taken
    }

    /// How a newcomer stands in its group, if `free_workers` are about to take ready tasks.
    pub(super) fn standing_in(&self, group: Option<&Key>, free_workers: usize) -> Standing {
        let places = |group: &Group| group.waiting() - group.startable().min(free_workers);
        let named = group.and_then(|name| self.groups.named(name));
        Standing {
            key: KeyUse::Free,
            group_places: named.map_or(0, places),
            has_slot: named.is_none_or(Group::has_slot_for_newcomer),
        }
    }

    #[inline]
    pub(super) fn standing(&self, meta: &Meta, free_workers: usize) -> Standing {
        let key_use = |key| self.key_use(key, free_workers);
        Standing {
            key: meta.key.as_ref().map_or(KeyUse::Free, key_use),
            ..self.standing_in(meta.group.as_ref(), free_workers)
        }
    }

    /// Whether a group's limits let a task start ahead of its turn, on a worker or on a `joiner`.
    pub(super) fn has_slot(&self, group: Option<&Key>, joiner: Option<Runner>) -> bool {
        let named = group.and_then(|name| self.groups.named(name));
        named.is_none_or(|group| group.has_slot(joiner))
    }

    /// Whether the group has no slot for anybody, and only the end of a task can change that.
    pub(super) fn is_at_limit(&self, group: &Key) -> bool {
        let is_full = |group: &Group| !group.has_slot(None) && group.limits().get_rate().is_none();
        self.groups.named(group).is_some_and(is_full)
    }

    pub(super) fn anticipated(&self, group: &Key) -> Option<Tick> {
        self.groups.anticipated(group, self.queue.len() > 0)
    }

    /// The threads that hold a group's slots, and how many of them must return before another starts.
    pub(super) fn slot_holders(&self, group: &Key) -> (impl Iterator<Item = Runner>, usize) {
        let group = self.groups.named(group);
        let holders = group.into_iter().flat_map(Group::slot_holders);
        (holders, group.map_or(0, Group::missing_slots))
    }

    /// The tasks that wait for their key or in a named group.
    fn listed(&self) -> impl Iterator<Item = &TaskRef> {
        (self.groups.ready().flatten()).chain(self.groups.held().flatten())
    }

    pub(super) fn joined_retries(&self) -> &[TaskRef] {
        &self.joined_retries
    }

    /// The tasks that may need more than a free worker before they give up their places.
    pub(super) fn lingering(&self) -> impl Iterator<Item = &TaskRef> {
        self.joined_retries.iter().chain(self.listed())
    }

    /// How many tasks [`Self::lingering`] gives: in all, and of one named group.
    pub(super) fn count_lingering(&self, group: Option<&Key>) -> (usize, usize) {
        let is_own = |task: &&TaskRef| task.meta().group.as_ref() == group;
        let own = group.and_then(|name| self.groups.named(name));
        let joined = || self.joined_retries.iter().filter(is_own).count();
        (
            self.held_back() + self.groups.startable() - self.attempts.len(),
            own.map_or(0, |group| group.waiting() - group.resting() + joined()),
        )
    }

    /// The retrying tasks that wait for their next attempt, and when that is due.
    pub(super) fn resting(&self) -> impl Iterator<Item = (Tick, &TaskRef)> {
        self.attempts.iter()
    }

    /// A group's tasks, but for those between two attempts. The running ones come first.
    pub(super) fn tasks_of(&self, group: &Key) -> impl Iterator<Item = &TaskRef> {
        self.groups.named(group).into_iter().flat_map(Group::tasks)
    }

    /// Adds those of the next `slice` of groups that have tasks, in order of name. Gives the last name
    /// that it has looked at.
    pub(super) fn list_groups(
        &self,
        after: Option<&Key>,
        slice: usize,
        list: &mut Vec<GroupStats>,
    ) -> Option<Key> {
        let mut last = None;
        for (name, group) in self.groups.after(after).take(slice) {
            list.extend((!group.is_empty()).then(|| group.stats(name)));
            last = Some(name);
        }
        last.cloned()
    }

    fn order(&self, task: &Header) -> Order {
        Order::of(task, self.by_priority)
    }

    pub(super) fn check(&self) {
        assert!(self.permits() + self.held_back() + self.groups.startable() <= self.load());
        assert!(self.keys.waiting() == 0 || self.has_keys());
        assert_eq!(
            self.attempts.len() + self.joined_retries.len(),
            self.groups.resting()
        );
        assert!(!self.needs_choosing() || !self.budgets.has_unlisted());
        assert!(self.changes.as_ref().is_none_or(Vec::is_empty));
    }
}

/// Transitions.
impl<O: Outside> Backlog<O> {
    pub(super) fn new(outside: O, back: Back, settings: &Settings) -> Self {
        let mut groups = Groups::default();
        groups.set_max_running(settings.max_running_per_group);
        Self {
            entered: 0,
            last_ticket: Ticket::default(),
            queue: SharedQueue::new(outside, back),
            deadlines: Deadlines::new(settings.max_queue_wait),
            budgets: Budgets::new(),
            keys: Keys::default(),
            groups,
            permits: Permits::default(),
            attempts: Heap::new(Note::First),
            joined_retries: Vec::new(),
            on_callers: 0,
            by_priority: matches!(settings.queue, Queue::Priority(_)),
            max_queued_per_key: settings.max_queued_per_key.unwrap_or(usize::MAX),
            was_shrunk: false,
            keyed_admissions: 0,
            changes: None,
        }
    }

    pub(super) fn reconfigure(&mut self, settings: &Settings) {
        self.deadlines.set_longest_wait(settings.max_queue_wait);
        self.groups.set_max_running(settings.max_running_per_group);
        self.max_queued_per_key = settings.max_queued_per_key.unwrap_or(usize::MAX);
    }

    pub(super) fn set_shrunk(&mut self, was_shrunk: bool) {
        self.was_shrunk = was_shrunk;
    }

    pub(super) fn set_group(&mut self, name: Key, limits: GroupLimits) {
        let now = self.outside().now();
        (self.groups).edit(Some(&name), |group| group.set_limits(limits, now));
        self.note_group(name);
    }

    /// Does a slice of the work that needs no hurry. False if there is more.
    pub(super) fn tidy(&mut self, slice: usize) -> bool {
        self.budgets.tidy();
        self.groups.tidy(slice)
    }

    /// Brings a new limit of the pool to a slice of the groups. False if there are more.
    pub(super) fn spread_limit(&mut self, slice: usize) -> bool {
        let mut spread = || self.groups.spread_limit().map(|it| self.note_group(it));
        (0..slice).any(|_| spread().is_none())
    }

    /// Renews the snapshot, and ends the tasks that have left their keys in the front.
    #[inline]
    pub(super) fn catch_up(&mut self) {
        let mut returned = self.queue.catch_up();
        if !returned.is_empty() {
            self.outside().counters().completed.add(returned.len());
            returned.iter().for_each(|task| task.prefetch());
            for task in returned.drain(..) {
                self.entered -= 1;
                self.release_key(&task);
            }
        }
        self.queue.recycle(returned);
    }

    /// Brings the load up to date. It takes the front lock only if keys are in use.
    #[inline]
    pub(super) fn glance(&mut self) {
        if self.has_keys() {
            self.catch_up();
        } else {
            self.queue.glance();
        }
    }

    /// A task that ends before the flag is set is counted here, and one that ends later brings its
    /// worker to the main lock.
    pub(super) fn set_attention(&mut self, attention: bool) {
        self.queue.set_attention(attention);
        if attention && self.has_keys() {
            self.catch_up();
        }
    }

    #[inline]
    pub(super) fn set_has_work(&mut self, has_work: bool) {
        self.queue.set_has_work(has_work);
    }

    #[inline]
    pub(super) fn take_news(&mut self) -> bool {
        self.deadlines.take_news()
    }

    pub(super) fn keep_changes(&mut self, keep: bool) {
        if keep != self.changes.is_some() {
            self.changes = keep.then(Vec::new);
        }
    }

    pub(super) fn take_change(&mut self) -> Option<Change> {
        self.changes.as_mut()?.pop()
    }

    #[inline]
    pub(super) fn note(&mut self, task: &TaskRef) {
        if let Some(changes) = &mut self.changes {
            changes.push(Change::Task(task.clone()));
        }
    }

    fn note_group(&mut self, name: Key) {
        if let Some(changes) = &mut self.changes {
            changes.push(Change::Group(name));
        }
    }

    #[inline]
    pub(super) fn next_ticket(&mut self) -> Ticket {
        self.last_ticket.advance()
    }

    pub(super) fn reserve(&mut self, sender: Sender) -> Room {
        self.entered += 1;
        self.permits.give_out(sender)
    }

    /// False if the room was void.
    pub(super) fn give_back(&mut self, room: Room) -> bool {
        let is_valid = self.permits.take_back(room);
        self.entered -= u64::from(is_valid);
        is_valid
    }

    pub(super) fn void_permits(&mut self, sender: Sender) {
        self.entered -= self.permits.void(sender) as u64;
    }

    /// Admits a task that has no option but a priority, and gives its place in the queue. `task` is
    /// `None` for a bare closure. `stamp` is called only if the task is admitted.
    #[inline(always)]
    pub(super) fn enqueue_plain(
        &mut self,
        task: Option<&TaskRef>,
        priority: i32,
        stamp: impl FnOnce(&O) -> Option<Stamp>,
    ) -> Option<(Vacancy<'_>, Option<Stamp>)> {
        if self.queue.back().would_pass_front(priority) {
            return None;
        }
        if let Some(task) = task {
            let meta = task.meta();
            if meta.has_deadline() || meta.can_be_held() || !task.shift(Phase::Loose, Phase::Queued)
            {
                return None;
            }
            task.set_ticket(self.next_ticket());
        }
        let stamp = stamp(self.outside());
        if let Some(stamp) = stamp {
            self.deadlines.arrive_in_order(stamp.arrived());
            if let Some(task) = task {
                task.set_stamp(Some(stamp));
            }
        }
        self.entered += 1;
        Some((self.queue.vacancy(priority, task.is_some()), stamp))
    }

    /// Admits a task, unless it has been cancelled and is no longer at `from`.
    #[inline]
    pub(super) fn enqueue(&mut self, from: Phase, task: Request) {
        let Request {
            work,
            priority,
            stamp,
        } = task;
        let is_newest = self.deadlines.arrive(waits_since(work.header(), stamp));
        // Only a task with a cell can be found when it expires out of turn.
        let is_hidden = self.deadlines.hides_newcomer() && !self.by_priority;
        let work = if is_hidden { work.with_cell() } else { work };
        let Work::Cell(task) = work else {
            self.entered += 1;
            return self.vacancy(priority, false).fill(work, stamp);
        };
        let meta = task.meta();
        let taken_key = meta.key.as_ref().filter(|key| self.follow(key));
        task.set_stamp(stamp);
        if !task.shift(from, taken_key.map_or(Phase::Queued, |_| Phase::Held)) {
            return;
        }
        self.entered += 1;
        task.set_ticket(self.next_ticket());

        let goes_to_back = taken_key.is_none() && meta.group.is_none() && !self.by_priority;
        let is_in_order = goes_to_back && is_newest && from == Phase::Loose && !is_hidden;
        if meta.has_deadline() {
            self.watch(&task);
        }
        if !is_in_order {
            self.deadlines.watch_out_of_order(&task);
        }

        if let Some(key) = taken_key {
            self.keys.wait(key, task.clone());
            let held = Held {
                task: task.clone(),
                pushes_before: self.queue.back().pushes(),
            };
            let order = self.order(&task);
            (self.groups).edit(meta.group.as_ref(), |group| group.add_held(order, held));
            return self.note(&task);
        }
        if let Some(key) = &meta.key {
            self.keys.take(key, task.clone());
        }
        self.make_ready(task);
    }

    /// Keeps the time for a task that has a limit of its own, and is being admitted.
    #[inline]
    fn watch(&mut self, task: &TaskRef) {
        let due = self.budgets.due();
        if self.needs_choosing() || !self.budgets.leave_unlisted(task) {
            budgets::follow(task);
            self.deadlines.watch(task);
        }
        if self.budgets.due() < due {
            self.deadlines.note_news();
        }
    }

    /// Lists the limits of the unlisted tasks that wait, until it comes to one that runs. The caller
    /// must list the limit of that run.
    pub(super) fn list_next(&mut self) -> Option<TaskRef> {
        loop {
            match self.budgets.pop_unlisted()? {
                (Phase::Queued, task) => {
                    self.deadlines.watch(&task);
                    self.budgets.list(self.order(&task), &task);
                }
                (Phase::Running, task) => return Some(task),
                _ => {}
            }
        }
    }

    /// Whether a newcomer must wait for this key. If so, its holder's worker will bring it here.
    ///
    /// A worker settles its task, and then reads the mark under the front lock. So either the worker
    /// sees the mark, or this sees a settled task and finds its key in the front.
    #[inline]
    fn follow(&mut self, key: &Key) -> bool {
        self.keyed_admissions = self.keyed_admissions.wrapping_add(1);
        if (self.keyed_admissions).is_multiple_of(ADMISSIONS_BETWEEN_CATCH_UPS) {
            self.glance();
        }
        let follow = |holder: &TaskRef| holder.mark(Mark::Followed);
        match self.keys.holder(key).map(follow) {
            Some(phase) if phase.is_settled() => {
                self.catch_up();
                self.keys.holder(key).map(follow).is_some()
            }
            phase => phase.is_some(),
        }
    }

    /// Puts a task where a worker will find it. It is `Queued`, is in the load, and has its key.
    #[inline]
    fn make_ready(&mut self, task: TaskRef) {
        self.note(&task);
        let (meta, stamp) = (task.meta(), task.stamp());
        if let Some(name) = &meta.group {
            let (order, now) = (self.order(&task), || self.queue.outside().now());
            (self.groups).edit(Some(name), |group| {
                group.add_ready(order, task.clone(), now)
            });
            return self.set_has_work(true);
        }
        self.budgets.list(self.order(&task), &task);
        if task.may_come_due() {
            self.deadlines.push_exempt(self.queue.len() + 1);
        }
        // Tasks with keys mostly come in streams, for which the back's large batches are quicker.
        let (priority, may_pass) = (meta.priority, meta.key.is_none());
        self.vacancy(priority, may_pass)
            .fill(Work::Cell(task), stamp);
    }

    #[inline(always)]
    fn vacancy(&mut self, priority: i32, may_pass: bool) -> Vacancy<'_> {
        if self.queue.back().would_pass_front(priority) {
            self.queue.edit(|queue| queue.take_front_back());
        }
        self.queue.vacancy(priority, may_pass)
    }

    /// Keeps the time for a task that waits for room, and has no caller to do that.
    pub(super) fn watch_in_line(&mut self, task: &TaskRef) {
        self.deadlines.watch(task);
        self.deadlines.watch_out_of_order(task);
    }

    /// Stops keeping the time for a task that no longer waits.
    #[inline]
    pub(super) fn unwatch(&mut self, task: &Header) {
        self.deadlines.forget(task);
        self.budgets.forget(self.order(task), task);
    }

    /// As [`Self::unwatch`], for a task that a worker has taken.
    #[inline]
    pub(super) fn note_start(&mut self, task: &Header, now: Tick) {
        self.unwatch(task);
        self.budgets.note_start(task, now);
    }

    /// Takes a task out of the load, if `move_on` changes its phase. It keeps its key.
    pub(super) fn remove<R>(
        &mut self,
        task: &TaskRef,
        from: Phase,
        move_on: impl FnOnce() -> Option<R>,
    ) -> Option<R> {
        let (meta, order) = (task.meta(), self.order(task));
        let group = meta.group.as_ref();
        let moved = if from == Phase::Queued && group.is_none() {
            // Workers claim the queue's tasks under the front lock.
            self.queue.edit(|queue| {
                let moved = move_on()?;
                queue.note_dead();
                Some(moved)
            })?
        } else {
            move_on()?
        };
        match (from, &meta.key, group) {
            (Phase::Timed, ..) => {
                self.attempts.remove(task);
                self.groups.edit(group, Group::end_rest);
            }
            (Phase::Held, Some(key), _) => {
                self.keys.stop_waiting(key, task);
                self.groups.edit(group, |it| it.remove_held(order));
            }
            (_, _, Some(_)) => self.groups.edit(group, |it| it.remove_ready(order)),
            _ => {}
        }
        self.entered -= 1;
        Some(moved)
    }

    /// Passes the key of a task that is over to the next one, if it had it.
    #[inline]
    pub(super) fn release_key(&mut self, task: &TaskRef) {
        self.note(task);
        if let Some(key) = &task.meta().key
            && let Some(next) = self.keys.release(key, task)
        {
            let (group, order) = (next.meta().group.as_ref(), self.order(&next));
            self.groups.edit(group, |it| it.remove_held(order));
            next.shift(Phase::Held, Phase::Queued);
            self.make_ready(next);
        }
    }

    /// Takes an entry that has just been popped out of the load, and frees its key.
    fn forget(&mut self, entry: &Entry) {
        self.entered -= 1;
        if let Work::Cell(task) = &entry.work {
            self.unwatch(task);
            self.release_key(task);
        }
    }

    /// Settles an entry that has just been popped, and gives the rest of its drop as an effect.
    fn drop_entry(&mut self, entry: Entry, cause: DropCause) -> Effect {
        self.forget(&entry);
        let effect = match entry.work {
            Work::Cell(task) => {
                let counters = self.outside().counters();
                (task.abort(Phase::Queued, cause, counters)).map(Effect::Finish)
            }
            bare => (bare.claim(Phase::Queued)).map(|bare| Effect::Discard(bare, cause)),
        };
        effect.expect("a task leaves the queue under this lock")
    }

    /// The next task for a free worker. One from the queue is started, and comes with the size of
    /// the batch that the front got with it, if that was all the queue had.
    #[inline]
    pub(super) fn next(&mut self) -> Pick<(Taken, usize)> {
        if self.needs_choosing()
            && let Some(task) = self.choose()
        {
            return Pick::Listed(task);
        }
        let (found, batch, returned) =
            (self.queue).edit(|queue| (queue.pop(), queue.front.len(), queue.front.returned()));
        let left = self.queue.len();
        self.set_has_work(left + self.groups.startable() > 0);
        let entry = match found {
            Found::Task(entry) => entry,
            Found::NotYet => return Pick::NotYet,
            Found::Nothing => return Pick::Nothing,
        };
        if let Work::Cell(task) = &entry.work {
            self.deadlines.forget(task);
            self.note(task);
        }
        let mut taken = (entry.claim()).expect("a task leaves the queue under this lock");
        taken.started = self.start_unnamed();
        let batch = if batch == left { batch } else { 0 };
        if returned >= MOST_RETURNED {
            self.catch_up();
        }
        Pick::Popped((taken, batch))
    }

    /// The next task, if that is not the head of the queue.
    #[inline(never)]
    fn choose(&mut self) -> Option<TaskRef> {
        let now = self.outside().now();
        // The snapshot's length is never too low, so an empty queue needs no look under the front lock.
        let (head, len) = match self.queue.len() {
            0 => (None, 0),
            _ => self.queue.edit(|queue| (queue.head_cell(), queue.len())),
        };
        if self.has_groups()
            && let Some(ready) = self.groups.next_turn(len > 0, now)
        {
            let first = ready.values().next()?;
            return Some(
                newer_than(first, ready, self.by_priority, now).unwrap_or_else(|| first.clone()),
            );
        }
        (self.budgets).choose(head.as_deref()?, self.by_priority, now)
    }

    #[inline]
    fn start_unnamed(&mut self) -> Option<Stamp> {
        let now = || self.queue.outside().now();
        self.groups.start_unnamed(now).map(Stamp::new)
    }

    /// Counts a task that is in no part of the pool as running.
    pub(super) fn start(&mut self, taken: &mut Taken, starter: Starter) {
        let meta = taken.task.meta();
        match starter {
            Starter::Worker(_) => self.entered += 1,
            Starter::Caller(_) => self.on_callers += 1,
            // It keeps its room, since it may need it for another attempt.
            Starter::Joiner(_) if meta.kind == Kind::Retrying => {
                self.keep_room(meta);
                self.joined_retries.extend(taken.task.cell().cloned());
            }
            Starter::Joiner(_) => {}
        }
        if let Some(task) = taken.task.cell() {
            self.note(task);
            budgets::follow(task);
            if let Some(key) = meta.key.as_ref().filter(|key| self.holder(key).is_none()) {
                self.keys.take(key, task.clone());
            }
            if meta.group.is_some() {
                let (now, may_borrow) = (self.outside().now(), starter.is_joiner());
                let start =
                    |group: &mut Group| group.start(task, starter.runner(), may_borrow, now);
                self.groups.edit(meta.group.as_ref(), start);
                taken.started = Some(Stamp::new(now));
                return self.set_has_work(self.usage().ready > 0);
            }
        }
        if starter.is_worker() {
            taken.started = self.start_unnamed();
        }
    }

    fn keep_room(&mut self, meta: &Meta) {
        self.entered += 1;
        self.groups.edit(meta.group.as_ref(), Group::begin_rest);
    }

    /// Frees the room and the slot of a run that has returned. Its task keeps its key.
    pub(super) fn end_run(&mut self, run: &Run) {
        let meta = run.meta();
        if let Some(started) = run.started.map(Stamp::arrived) {
            let now = self.outside().now();
            self.groups.note_run(started, now);
            let listed = run.task.as_ref().filter(|_| meta.group.is_some());
            self.groups.edit(meta.group.as_ref(), |group| match listed {
                Some(task) => group.end(task, started, now),
                None => group.free_slot(now),
            });
        }
        match run.starter {
            Starter::Worker(_) => self.entered -= 1,
            Starter::Caller(_) => self.on_callers -= 1,
            Starter::Joiner(_) if meta.kind == Kind::Retrying => {
                self.entered -= 1;
                self.groups.edit(meta.group.as_ref(), Group::end_rest);
                let is_other = |it: &TaskRef| run.task.as_ref().is_some_and(|task| !task.is(it));
                self.joined_retries.retain(is_other);
            }
            Starter::Joiner(_) => {}
        }
    }

    /// Keeps a retrying task, with its room and its key, until its next attempt is `due`.
    pub(super) fn rest(&mut self, task: &TaskRef, due: Tick) {
        self.keep_room(task.meta());
        self.attempts.push(task, due);
        self.deadlines.note_news();
        self.note(task);
    }

    /// Makes one retry ready, or refills one group's rate. False if neither is due.
    pub(super) fn release_due(&mut self, now: Tick) -> bool {
        if let Some(task) = self.attempts.pop_due(now) {
            (self.groups).edit(task.meta().group.as_ref(), Group::end_rest);
            task.set_stamp(Some(Stamp::new(now)));
            task.set_ticket(self.next_ticket());
            task.shift(Phase::Timed, Phase::Queued);
            self.deadlines.watch(&task);
            self.make_ready(task);
        } else if let Some(group) = self.groups.refill(now) {
            self.note_group(group);
            self.set_has_work(self.usage().ready > 0);
        } else {
            return false;
        }
        true
    }

    /// Finds a task that has waited too long. One from the queue is dropped, and comes with its stamp.
    pub(super) fn next_expired(&mut self, now: Tick) -> Pick<(Effect, Option<Stamp>)> {
        if let Some(task) = self.deadlines.pop_listed(now) {
            return Pick::Listed(task);
        }
        let Some(wait) = self.deadlines.due_at_head(now) else {
            return Pick::Nothing;
        };
        let mut next = Tick::NEVER;
        let has_expired = |entry: &Entry| {
            next = waits_since(entry.work.header(), entry.stamp)?.plus(wait);
            Some(next <= now)
        };
        match self.queue.edit(|queue| queue.take_expired(has_expired)) {
            Found::Task(entry) => {
                let stamp = entry.stamp;
                Pick::Popped((self.drop_entry(entry, DropCause::Expired), stamp))
            }
            Found::NotYet => Pick::NotYet,
            Found::Nothing => {
                self.deadlines.scanned(next, self.queue.len());
                Pick::Nothing
            }
        }
    }

    /// Finds the task that `DiscardOldest` drops for a newcomer. One from the queue is dropped.
    pub(super) fn next_to_evict(
        &mut self,
        newcomer: &Request,
        free_workers: usize,
    ) -> Pick<Effect> {
        let (meta, by_priority) = (newcomer.meta(), self.by_priority);
        let rule = Rule {
            by_priority,
            spoken_for: free_workers,
        };
        if self.standing(meta, free_workers).key == KeyUse::Full {
            return (rule.of_key(newcomer, &self.keys)).map_or(Pick::Nothing, Pick::Listed);
        }
        let group = self.groups.get(meta.group.as_ref());
        let listed = group.and_then(|group| rule.listed(newcomer, group, &self.keys));
        let (outside, ended) = (self.outside().clone(), self.queue.ended());
        let found = self.queue.edit(|queue| {
            if outside.ended() != ended || queue.front.returned() > 0 {
                // A task has ended since the pool was found full, so nothing need be evicted.
                Found::NotYet
            } else if meta.group.is_some() {
                Found::Nothing
            } else {
                rule.queued(newcomer, listed.as_ref(), queue)
            }
        });
        match found {
            Found::Task(entry) => Pick::Popped(self.drop_entry(entry, DropCause::Discarded)),
            Found::NotYet => Pick::NotYet,
            Found::Nothing => listed.map_or(Pick::Nothing, |listed| Pick::Listed(listed.task)),
        }
    }

    /// Finds any task that waits, for a pool that will start no more. Those of one key come in their
    /// order. One from the queue is out of the load, and loose.
    pub(super) fn next_to_hand_back(&mut self) -> Pick<Work> {
        match self.queue.edit(|queue| queue.pop()) {
            Found::Task(entry) => {
                self.forget(&entry);
                entry.work.shift(Phase::Queued, Phase::Loose);
                Pick::Popped(entry.work)
            }
            Found::NotYet => Pick::NotYet,
            Found::Nothing => {
                let held = || (self.waiting_for(self.listed().next()?.meta().key.as_ref()?)).next();
                let task = (self.groups.ready().flatten().next()).or(self.attempts.first());
                (task.or_else(held).cloned()).map_or(Pick::Nothing, Pick::Listed)
            }
        }
    }

    /// When the oldest task that waits arrived, at the latest. A task that has no stamp gets one now,
    /// so that the next look shows it ageing.
    #[cfg(feature = "timing")]
    pub(super) fn date_oldest(&mut self, now: Tick) -> Option<Tick> {
        const MOST_GROUPS: usize = 256;
        let in_queue = self.queue.edit(|queue| queue.oldest(now));
        let date = |task: &TaskRef| {
            let stamp = task.stamp().unwrap_or(Stamp::new(now));
            task.set_stamp(Some(stamp));
            stamp.arrived()
        };
        let ready = (self.groups.ready().take(MOST_GROUPS)).filter_map(|mut tasks| tasks.next());
        let held = (self.groups.held().take(MOST_GROUPS)).filter_map(|mut tasks| tasks.next());
        ready.chain(held).map(date).chain(in_queue).min()
    }
}
