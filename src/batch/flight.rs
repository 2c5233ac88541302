//! The tasks that a batch has under way, and the order in which they finish.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::task::{Poll, Wake, Waker};
use std::time::Duration;
use std::{cmp, mem};

use super::member::Member;
use crate::api::RunError;
use crate::sync::{Clock, Mutex, Tick, os};
use crate::task::{
    Awaited, Goal, Interrupts, LeftOut, OtherEnd, Phase, PoolRef, TaskHandle, Until, Way,
    is_in_any_pool, wait,
};

/// How long a worker that wants the first result gives a running task to bring it, before it takes
/// on another that may be much slower.
const PATIENCE: Duration = Duration::from_millis(10);
/// How many waiting tasks a wait first names to its pool.
const FIRST_NAMED: usize = 32;
/// How many slots an empty flight keeps.
const SPARE_SLOTS: usize = 256;

#[derive(Default)]
struct Inbox {
    woken: VecDeque<usize>,
    reader: Option<Waker>,
}

/// One slot's waker.
struct SlotWaker {
    inbox: Arc<Mutex<Inbox>>,
    slot: usize,
}

impl Wake for SlotWaker {
    fn wake(self: Arc<Self>) {
        let mut inbox = self.inbox.lock();
        inbox.woken.push_back(self.slot);
        let reader = inbox.reader.take();
        drop(inbox);
        reader.into_iter().for_each(Waker::wake);
    }
}

/// Slots are used again, so that a steady flow allocates nothing.
struct Slot<'scope, T> {
    member: Option<Member<'scope, T>>,
    /// The caller's own note on the member.
    tag: usize,
    /// Counts the members that it has had.
    turn: u64,
    waker: Waker,
}

/// A task's tag, and its result.
pub(super) type Landed<T> = (usize, Result<T, RunError>);

/// Which results the caller of a wait needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Needs {
    All,
    /// It may need only the first, so it is in no hurry to run a task that may be slow.
    First,
}

/// Spares a wait the search for a task of its own pool, when all the tasks are of one.
enum Pools {
    None,
    One(PoolRef),
    Several,
}

/// Cancels what is left when it is dropped.
pub(super) struct Flight<'scope, T> {
    slots: Vec<Slot<'scope, T>>,
    free: Vec<usize>,
    /// Slots and their turns, oldest first. Some may have landed.
    order: VecDeque<(usize, u64)>,
    /// The pools that its tasks have come from since it was last empty.
    pools: Pools,
    inbox: Arc<Mutex<Inbox>>,
    /// [`os::forks`] at the last poll.
    forks: u32,
}

impl<'scope, T> Flight<'scope, T> {
    pub(super) fn new() -> Self {
        let (slots, free, order, inbox) = Default::default();
        Self {
            slots,
            free,
            order,
            pools: Pools::None,
            inbox,
            forks: os::forks(),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.slots.len() - self.free.len()
    }

    pub(super) fn push(&mut self, member: Member<'scope, T>, tag: usize) {
        let pool = member.handle().pool();
        match &self.pools {
            Pools::One(only) if only.is(pool) => {}
            _ if self.len() == 0 => self.pools = Pools::One(pool.clone()),
            _ => self.pools = Pools::Several,
        }
        if self.order.len() > 2 * self.len() + 8 {
            let slots = &self.slots;
            self.order.retain(|(slot, turn)| slots[*slot].turn == *turn);
        }
        let slot = self.free.pop().unwrap_or_else(|| {
            let (inbox, slot) = (Arc::clone(&self.inbox), self.slots.len());
            let waker = Arc::new(SlotWaker { inbox, slot }).into();
            self.slots.push(Slot {
                member: None,
                tag,
                turn: 0,
                waker,
            });
            slot
        });
        let place = &mut self.slots[slot];
        self.order.push_back((slot, place.turn));
        place.tag = tag;
        if !place.member.insert(member).handle().set_waker(&place.waker) {
            place.waker.wake_by_ref();
        }
    }

    /// The next task to finish. `None` if there are no tasks.
    pub(super) fn poll(&mut self, waker: &Waker) -> Poll<Option<Landed<T>>> {
        if mem::replace(&mut self.forks, os::forks()) != self.forks {
            // The threads that would have woken these slots are gone.
            self.inbox.lock().woken.extend(0..self.slots.len());
        }
        while self.len() > 0 {
            // Declared before the guard, so that whichever waker is left here is dropped after it.
            let mut reader = Some(waker.clone());
            let mut inbox = self.inbox.lock();
            let Some(slot) = inbox.woken.pop_front() else {
                mem::swap(&mut inbox.reader, &mut reader);
                return Poll::Pending;
            };
            drop(inbox);
            if let Some(landed) = self.land(slot) {
                return Poll::Ready(Some(landed));
            }
        }
        Poll::Ready(None)
    }

    /// A slot may be woken for a task that has only been marked, or for an earlier one in its slot.
    fn land(&mut self, slot: usize) -> Option<Landed<T>> {
        let Slot {
            member,
            tag,
            turn,
            waker,
        } = self.slots.get_mut(slot)?;
        let is_over = |member: &mut Member<'_, T>| {
            member.handle().is_finished() || !member.handle().set_waker(waker)
        };
        let landed = (*tag, member.take_if(is_over)?.join());
        *turn += 1;
        self.free.push(slot);
        if self.len() == 0 && self.slots.len() > SPARE_SLOTS {
            *self = Self::new();
        }
        Some(landed)
    }

    /// Clears the tasks that have landed from the front of the order, where searches begin.
    fn forget_landed(&mut self) {
        while (self.order.front()).is_some_and(|(slot, turn)| self.slots[*slot].turn != *turn) {
            self.order.pop_front();
        }
    }

    fn members(&self) -> impl DoubleEndedIterator<Item = &Member<'scope, T>> + Clone {
        let current = self
            .order
            .iter()
            .filter(|(slot, turn)| self.slots[*slot].turn == *turn);
        current.filter_map(|(slot, _)| self.slots[*slot].member.as_ref())
    }

    /// Blocks for the next task to finish. `None` if there are no tasks, the deadline has passed, or
    /// an interrupt has ended the wait.
    pub(super) fn wait(
        &mut self,
        needs: Needs,
        deadline: Tick,
        interrupts: Interrupts,
    ) -> Option<Landed<T>> {
        let mut goal = Landing {
            flight: self,
            needs,
            patience: None,
            names_all: false,
            waker: Waker::noop().clone(),
            landed: None,
        };
        wait(&mut goal, deadline, interrupts);
        goal.landed
    }

    /// Newest first, so that a worker freed by an interrupt finds nothing of this batch to start.
    pub(super) fn cancel_all(&self) {
        self.members()
            .rev()
            .for_each(|member| _ = member.handle().cancel());
    }
}

/// A wait for the next task of a flight.
struct Landing<'a, 'scope, T> {
    flight: &'a mut Flight<'scope, T>,
    needs: Needs,
    /// When the wait stops hoping for a task that runs elsewhere.
    patience: Option<Tick>,
    /// Whether the pool has found the first few tasks stuck.
    names_all: bool,
    waker: Waker,
    landed: Option<Landed<T>>,
}

impl<T> Landing<'_, '_, T> {
    fn handles(&self) -> impl Iterator<Item = &TaskHandle<T>> {
        self.flight.members().map(Member::handle)
    }

    /// The tasks of this thread's own pool, up to the `most`th that waits.
    fn own_tasks(&self, mut most: usize) -> Awaited {
        let (own, mut other_end, mut tasks) = (self.pool(), OtherEnd::None, Vec::new());
        for handle in self.handles() {
            if !own.is_some_and(|own| own.is(handle.pool())) {
                other_end = OtherEnd::OtherPool;
                continue;
            }
            tasks.push(handle.task());
            most -= usize::from(handle.header().phase().is_waiting());
            if most == 0 {
                break;
            }
        }
        // A batch that needs all its results is stuck if its first few are.
        let has_more = most == 0 && self.needs == Needs::First && tasks.len() < self.flight.len();
        Awaited {
            left_out: if has_more {
                LeftOut::Unknown
            } else {
                LeftOut::Nothing
            },
            tasks,
            until: Until::Settled,
            way: Way::Batch,
            other_end,
        }
    }
}

/// Of the waiting tasks that the same things hold back, this keeps the earliest.
fn one_of_each_kind(mut awaited: Awaited) -> Awaited {
    let (mut earliest, mut others) = (HashMap::new(), Vec::new());
    for task in &awaited.tasks {
        let (phase, meta) = (task.phase(), task.meta());
        if phase.is_waiting() {
            // A queued task has its key already.
            let key = meta.key.as_ref().filter(|_| phase != Phase::Queued);
            let first = earliest.entry((phase, key, &meta.group)).or_insert(task);
            *first = cmp::min_by_key(*first, task, |it| it.ticket());
        } else {
            others.push(task);
        }
    }
    let mut waiting = Vec::from_iter(earliest.into_values());
    // A worker that starts a task overwrites its ticket, and a sort may panic if its keys change.
    waiting.sort_by_cached_key(|task| task.ticket());
    awaited.left_out = LeftOut::AlikeFirst(waiting.len());
    awaited.tasks = waiting.into_iter().chain(others).cloned().collect();
    awaited
}

impl<T> Goal for Landing<'_, '_, T> {
    fn pool(&self) -> Option<&PoolRef> {
        if let Pools::One(only) = &self.flight.pools {
            return Some(only);
        }
        let pools = || self.handles().map(TaskHandle::pool);
        let own = is_in_any_pool().then(|| pools().find(|pool| pool.is_own_task()));
        own.flatten().or_else(|| pools().next())
    }

    fn is_reached(&mut self) -> bool {
        if self.landed.is_none() {
            let Poll::Ready(landed) = self.flight.poll(&self.waker) else {
                self.flight.forget_landed();
                return false;
            };
            self.landed = landed;
        }
        true
    }

    fn next_to_run(&mut self) -> Option<Awaited> {
        let has_started = |oldest: &TaskHandle<T>| oldest.header().phase() >= Phase::Running;
        let hopes = self.handles().next().is_some_and(has_started);
        (!hopes || self.patient_until() == Tick::NEVER).then(|| self.own_tasks(1))
    }

    fn watch(&mut self, waker: &Waker) {
        self.waker.clone_from(waker);
    }

    fn awaited(&mut self, _: &Waker) -> Awaited {
        if mem::take(&mut self.names_all) {
            one_of_each_kind(self.own_tasks(usize::MAX))
        } else {
            self.own_tasks(FIRST_NAMED)
        }
    }

    fn name_more(&mut self) {
        self.names_all = true;
    }

    fn patient_until(&mut self) -> Tick {
        if self.needs == Needs::All || self.flight.len() < 2 {
            return Tick::NEVER;
        }
        let end = *(self.patience).get_or_insert_with(|| Clock::System.after(PATIENCE));
        if Clock::System.has_reached(end) {
            Tick::NEVER
        } else {
            end
        }
    }
}

impl<T> Drop for Flight<'_, T> {
    fn drop(&mut self) {
        self.cancel_all();
    }
}
