//! The way in: a core thread, the queue, an extra thread, or none of them.

use super::books::Ledger;
use super::effects::Effect;
use super::groups::Order;
use super::line::Fit;
use super::occupancy::Room;
use super::outside::Outside;
use super::request::{Request, Sender, deadline_of};
use super::watchers::Event;
use crate::queue::{Found, Vacancy};
use crate::reason::RejectReason;
use crate::stats::DropCause;
use crate::sync::Tick;
use crate::task::{Meta, Phase, Stamp, TaskRef};

/// How many tasks that it may not evict a newcomer looks past.
const MOST_PASSED: usize = 256;

/// What a newcomer has done about threads so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Threads {
    NotAsked,
    /// It has had one started, and wants another only if there is no room.
    Started,
    Refused,
    /// It comes from within the thread factory, which must not be called again.
    InFactory,
}

/// What a newcomer must do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Placement {
    /// Take the room that there is.
    Room,
    /// Start a thread, and be its first task.
    OwnThread,
    /// Start a thread for those ahead, and ask again.
    AnotherThread,
    /// Wait for `Event::StartDecided`. Nothing is queued until it is certain that a worker exists.
    AwaitThread,
    /// Release the lock, and ask again.
    Again,
    Full,
    Refused(RejectReason),
}

pub(crate) enum Eviction {
    /// The newcomer must take the place, even while others wait: it is one for one.
    Made,
    NothingToEvict,
    /// Release the lock, and ask for room again.
    Again,
}

impl<O: Outside> Ledger<O> {
    /// The whole of admission, nearly always: a place for a task that has no option but a priority, and
    /// its stamp. `task` is `None` for a bare closure. The caller must fill the place, and then
    /// reconcile if [`Self::needs_announcing`].
    #[inline(always)]
    pub(crate) fn admit_fast(
        &mut self,
        task: Option<&TaskRef>,
        priority: i32,
    ) -> Option<(Vacancy<'_>, Option<Stamp>)> {
        let has_room = self.occupancy.load() < self.derived.fast_limit;
        if !has_room || !(self.stamps.can_skip() || self.only_needs_stamp()) {
            return None;
        }
        if self.back.would_pass_front(priority) {
            return None;
        }
        let is_plain = |meta: &Meta| !meta.has_deadline() && !meta.can_be_held();
        if task
            .is_some_and(|task| !is_plain(task.meta()) || !task.shift(Phase::Loose, Phase::Queued))
        {
            return None;
        }
        let stamp = self.stamps.next(|| self.outside.now());
        if let Some(arrived) = stamp.map(Stamp::arrived) {
            self.last_arrival = arrived;
            task.inspect(|task| task.set_stamp(stamp));
        }
        self.occupancy.admit();
        Some((self.back.vacancy(priority), stamp))
    }

    /// Whether the clock thread will look at the queue before a newcomer could expire, and no thread
    /// would be started if it did. It looks only at the head, which is the oldest only in a FIFO queue.
    #[inline]
    fn only_needs_stamp(&self) -> bool {
        self.head_deadline != Tick::NEVER && !self.is_below_ceiling() && !self.has_priorities()
    }

    /// Whether the workers have yet to hear of a task that came by [`Self::admit_fast`].
    #[inline(always)]
    pub(crate) fn needs_announcing(&mut self) -> bool {
        self.set_has_work(true);
        self.idle.can_wake() && !self.outside.is_searching()
    }

    /// Notes a task's arrival. Reads the clock only for a deadline or a sample.
    #[inline]
    pub(crate) fn arrive(&mut self, meta: &Meta) -> Option<Stamp> {
        // The moment before this may have been idle, with no worker here yet to say so.
        self.announce(Event::Idle);
        let now = || self.outside.now();
        let stamp = self
            .stamps
            .next(now)
            .or_else(|| meta.has_deadline().then(|| Stamp::new(now())))?;
        if self.is_below_ceiling() {
            self.refresh();
            self.progress.note(self.completed(), stamp.arrived());
        }
        Some(stamp)
    }

    pub(crate) fn deadline(&self, task: &Request) -> Tick {
        deadline_of(task.work.header(), task.stamp, self.settings.max_queue_wait)
    }

    pub(crate) fn admits(&self, meta: &Meta, sender: Sender) -> bool {
        self.life.admits(meta.kind, sender)
    }

    /// Decides in the JDK's order, and lets nobody take room that a waiter could.
    #[inline]
    pub(crate) fn place(&mut self, meta: &Meta, sender: Sender, threads: Threads) -> Placement {
        match threads == Threads::NotAsked && self.has_plain_room(meta) {
            true => Placement::Room,
            false => self.place_slowly(meta, sender, threads),
        }
    }

    /// Admits a loose task if there is plainly room, and else gives it back.
    #[inline]
    pub(crate) fn admit_plainly(&mut self, task: Request) -> Result<(), Request> {
        match self.has_plain_room(task.meta()) {
            true => self.enqueue(task),
            false => return Err(task),
        }
        Ok(())
    }

    /// Only while nothing has changed in this hold of the lock.
    #[inline]
    fn has_plain_room(&mut self, meta: &Meta) -> bool {
        if self.occupancy.load() >= self.derived.fast_limit {
            self.refresh();
        }
        // While few tasks are held back, the load alone says that there is a place for one more.
        let needs_look = meta.group.is_some()
            || meta.key.is_some()
                && self.held_back() + self.takers() >= self.settings.queue.capacity();
        self.occupancy.load() < self.derived.fast_limit && (!needs_look || self.has_room(meta))
    }

    /// For a newcomer, once the line has been served. Room that has come since is for the line too.
    pub(super) fn has_room(&mut self, meta: &Meta) -> bool {
        let space = self.space();
        !self.is_key_in_line(meta)
            && self.fit(meta, space) == Fit::Yes
            && self.next_to_serve().is_none()
    }

    fn is_key_in_line(&self, meta: &Meta) -> bool {
        (meta.key.as_ref()).is_some_and(|key| self.line.first_of_key(key).is_some())
    }

    fn place_slowly(&mut self, meta: &Meta, sender: Sender, threads: Threads) -> Placement {
        if !self.admits(meta, sender) {
            return Placement::Refused(RejectReason::ShutDown);
        }
        self.census();
        if !self.serve_line() || self.life.is_clearing_line() {
            return Placement::Again;
        }
        let could_start =
            self.could_start(meta) && !self.is_key_in_line(meta) && self.is_within_bound();
        let may_ask =
            self.is_below_ceiling() && matches!(threads, Threads::NotAsked | Threads::Started);
        if !(may_ask && could_start && threads == Threads::NotAsked && self.prefers_thread()) {
            if self.has_room(meta) {
                return Placement::Room;
            }
            if self.awaits_first_thread() && threads != Threads::InFactory {
                return Placement::AwaitThread;
            }
        }
        let has_no_worker = self.workers.count() == 0;
        let for_others = self.is_below_ceiling() && self.line_wants_thread();
        let frees_a_place = !self.life.is_paused() && self.space().backlog > 0;
        let wants_thread = could_start || for_others || frees_a_place || has_no_worker;
        // A thread comes before an expiry: a pool that sheds tasks below its max is too small.
        if may_ask && wants_thread {
            if could_start && !for_others {
                Placement::OwnThread
            } else {
                Placement::AnotherThread
            }
        } else if self.next_expiry() != Tick::NEVER && self.expire(self.outside.now(), 1) {
            Placement::Again
        } else if self.is_below_ceiling() && wants_thread || has_no_worker {
            Placement::Refused(RejectReason::NoThread)
        } else {
            if let Some(sizing) = &mut self.sizing {
                sizing.note_full();
            }
            Placement::Full
        }
    }

    /// Whether a worker that has just started may take a newcomer, as things stand now.
    pub(crate) fn has_worker_for_newcomer(&mut self) -> bool {
        self.is_within_bound() && (self.sizing.is_none() || self.free_workers() > 0)
    }

    pub(crate) fn reserve(&mut self, sender: Sender) -> Room {
        self.occupancy.reserve(sender)
    }

    /// Ends a permit. If this succeeds, a task may take its place.
    pub(crate) fn give_back(&mut self, room: Room) -> Result<(), RejectReason> {
        if !self.occupancy.give_back(room) {
            Err(RejectReason::ShutDown)
        } else if self.workers.count() == 0 {
            Err(RejectReason::NoThread)
        } else {
            Ok(())
        }
    }

    /// `DiscardOldest`, for a pool that was just found full. The victim is of the newcomer's group.
    pub(crate) fn evict_for(&mut self, newcomer: &Request) -> Eviction {
        let load = self.occupancy.load();
        let spoken_for = self.free_workers();
        if self.occupancy.load() != load {
            return Eviction::Again;
        }
        // The newcomer must not pass an earlier task of its key.
        if self.is_key_in_line(newcomer.meta()) {
            return Eviction::NothingToEvict;
        }
        let listed = self.listed_victim(newcomer, spoken_for);
        let pushes = self.back.pushes();
        let (outside, seen_ended) = (self.outside.clone(), self.occupancy.seen_ended());
        let found = self.with_queue(|queue| match &listed {
            _ if outside.ended() != seen_ended || queue.front.returned() > 0 => Found::NotYet,
            _ if newcomer.meta().group.is_some() => Found::Nothing,
            None => queue.evict(spoken_for, newcomer.priority),
            Some((_, Some(ahead)))
                if pushes > 0 && *ahead + queue.len() as u64 <= pushes + spoken_for as u64 =>
            {
                Found::Nothing
            }
            Some((victim, _)) => queue.evict(spoken_for, victim.meta().priority),
        });
        match (found, listed) {
            (Found::NotYet, _) => return Eviction::Again,
            (Found::Task(entry), _) => self.drop_entry(entry, DropCause::Discarded),
            (Found::Nothing, Some((victim, _))) => {
                match self.withdraw(&victim, DropCause::Discarded) {
                    Some(victim) => self.effects.push(Effect::Finish(victim)),
                    None => return Eviction::Again,
                }
            }
            (Found::Nothing, None) => return Eviction::NothingToEvict,
        }
        Eviction::Made
    }

    /// The best victim outside the pool's queue. One that waits for its key comes with the number of
    /// entries that the queue had before it.
    fn listed_victim(
        &self,
        newcomer: &Request,
        spoken_for: usize,
    ) -> Option<(TaskRef, Option<u64>)> {
        type Candidate<'a> = (&'a Order, &'a TaskRef, Option<u64>);
        fn first<'a>(tasks: impl Iterator<Item = Candidate<'a>>) -> Option<Candidate<'a>> {
            tasks
                .take(MOST_PASSED)
                .find(|(_, task, _)| task.can_be_evicted())
        }
        let group = self.groups.get(newcomer.meta().group.as_ref())?;
        let ready = group.ready().map(|(order, task)| (order, task, None));
        let held = group
            .held()
            .map(|(order, (task, ahead))| (order, task, Some(*ahead)));
        let has_free_worker = spoken_for > 0;
        let spoken_for = spoken_for.min(self.groups.startable());
        let victim = if self.has_priorities() {
            let unspoken = ready.rev().take(group.waiting().saturating_sub(spoken_for));
            let both = first(unspoken).into_iter().chain(first(held.rev()));
            both.max_by_key(|victim| victim.0)
                .filter(|victim| victim.0.0.0 < newcomer.priority)
        } else {
            let both = first(ready.skip(spoken_for)).into_iter().chain(first(held));
            both.min_by_key(|victim| victim.0)
        };
        let (_, task, ahead) = victim?;
        // One that got the key late is at the back of the queue, but is older than those behind it.
        let is_older = |holder: &&TaskRef| {
            !(self.has_priorities() || has_free_worker)
                && holder.phase() == Phase::Queued
                && holder.can_be_evicted()
                && holder.meta().group == task.meta().group
        };
        Some((
            self.ahead_in_key(task)
                .filter(is_older)
                .unwrap_or(task)
                .clone(),
            ahead,
        ))
    }
}
