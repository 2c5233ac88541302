//! Finding room for a task or a permit, and waiting in line for it.

use std::task::{Poll, Waker};
use std::time::Duration;

use super::events::Watch;
use super::launch::start_worker;
use super::lock::{Locked, lock};
use super::shared::Shared;
use crate::ledger::{
    Answer, Event, Outside, Placement, Request, Room, Sender, Starter, Threads, Waiter,
};
use crate::reason::RejectReason;
use crate::sync::{Spinner, Spinning, Tick, block_until, local, pause};
use crate::task::{Kind, Meta, Runner, Ticket, WorkerId};

/// How long a submitter that spins for room leaves the workers' cache line alone between two looks.
const ROOM_PAUSE: Duration = Duration::from_micros(2);

local! {
    static SPINNER: Spinner = Spinner::new(Spinning::InFlow);
}

#[inline]
fn sender(shared: &Shared) -> Sender {
    if shared.is_own_task() {
        Sender::OwnTask
    } else {
        Sender::Outsider
    }
}

/// Finds a place without waiting for room. On success a task has been taken, and for a permit
/// (`None`) there is room. The lock is held throughout the last decision, and after it.
pub(super) fn place(pool: &mut Locked<'_>, task: &mut Option<Request>) -> Result<(), RejectReason> {
    let shared = pool.shared();
    let sender = sender(shared);
    let mut threads = if shared.id.is_visited() {
        Threads::InFactory
    } else {
        Threads::NotAsked
    };
    loop {
        let meta = task.as_ref().map_or(Meta::of(Kind::Plain), Request::meta);
        match pool.place(meta, sender, threads) {
            Placement::Room => {
                task.take().into_iter().for_each(|task| pool.enqueue(task));
                return Ok(());
            }
            placement @ (Placement::OwnThread | Placement::AnotherThread) => {
                let mut is_placed = false;
                let first_task = |pool: &mut Locked<'_>, id: WorkerId| {
                    let starter = Starter::Worker(Runner::Worker(id));
                    let may_start = |task: &mut Request| {
                        placement == Placement::OwnThread
                            && pool.admits(task.meta(), sender)
                            && pool.may_start(task.work.header(), starter)
                    };
                    let task = task.take_if(may_start)?;
                    is_placed = true;
                    pool.start(task, starter)
                };
                let has_started = start_worker(pool, first_task, drop);
                if is_placed {
                    return Ok(());
                }
                threads = if has_started {
                    Threads::Started
                } else {
                    Threads::Refused
                };
            }
            Placement::AwaitThread => {
                pool.unlocked(|| Watch::new(shared, Event::StartDecided).wait(Tick::NEVER));
            }
            Placement::Again => pool.unlocked(|| ()),
            Placement::Full => return Err(RejectReason::Full),
            Placement::Refused(reason) => return Err(reason),
        }
    }
}

/// Blocks until a task that found the pool full is in. It is left in `task` on an error, which is
/// `Full` if the time ran out.
pub(super) fn wait_for_room(
    mut pool: Locked<'_>,
    task: &mut Option<Request>,
    until: Tick,
) -> Result<(), RejectReason> {
    let shared = pool.shared();
    if shared.pool_ref.may_spin() && pool.is_line_empty() {
        let (seen, has_keys) = (pool.completed(), pool.has_keys());
        let a_task_ends = || {
            pause(ROOM_PAUSE);
            shared.side.ended() + shared.counters().completed.get() != seen
                || has_keys && shared.side.lock_front().returned() > 0
        };
        _ = pool.unlocked(|| SPINNER.try_with(|spinner| spinner.spin(a_task_ends)));
        match place(&mut pool, task) {
            Err(RejectReason::Full) => {}
            placed => return placed,
        }
    }
    let Some(ticket) = join_line(&mut pool, task, Some(Waker::noop().clone())) else {
        return Ok(());
    };
    drop(pool);
    match await_answer(shared, ticket, until) {
        Answer::Refused(reason, refused) => {
            *task = refused;
            Err(reason)
        }
        Answer::Done | Answer::Room(_) => Ok(()),
    }
}

/// `None` if the task has been cancelled.
pub(super) fn join_line(
    pool: &mut Locked<'_>,
    task: &mut Option<Request>,
    caller: Option<Waker>,
) -> Option<Ticket> {
    let shared = pool.shared();
    let header = task.as_ref().and_then(|task| task.work.header());
    // Nobody waits for a task that was spawned into the line.
    let is_spawned = caller.is_none() && header.is_some_and(|task| task.outlives_handle());
    let is_own = shared.is_own_task();
    pool.join_line(Waiter {
        task: task.take(),
        caller,
        runner: (is_own && !is_spawned).then(|| shared.id.runner()),
        sender: if is_spawned {
            Sender::Gone
        } else {
            sender(shared)
        },
    })
}

fn poll_answer(shared: &Shared, ticket: Ticket, waker: &Waker) -> Poll<Answer> {
    // Cloning and dropping a waker run user code, so both happen outside the lock.
    let mut waker = waker.clone();
    let poll = lock(shared).poll_line(ticket, &mut waker);
    drop(waker);
    poll
}

fn await_answer(shared: &Shared, ticket: Ticket, until: Tick) -> Answer {
    let poll = |waker: &Waker| poll_answer(shared, ticket, waker);
    block_until(&shared.clock, until, poll).unwrap_or_else(|| lock(shared).leave_line(ticket))
}

fn room_from(shared: &Shared, answer: Answer) -> Result<Room, RejectReason> {
    match answer {
        Answer::Room(room) => Ok(room),
        Answer::Refused(reason, _) => {
            let reason = shared.count_rejection(reason);
            if reason == RejectReason::Full {
                shared.counters().denied_permits.bump();
            }
            Err(reason)
        }
        Answer::Done => unreachable!("a permit has no task"),
    }
}

/// Gives the answer, or a place in line if the pool is full and the caller `waits`.
fn ask(shared: &Shared, waits: bool) -> Result<Answer, Ticket> {
    let mut pool = lock(shared);
    match place(&mut pool, &mut None) {
        Ok(()) => Ok(Answer::Room(pool.reserve(sender(shared)))),
        Err(RejectReason::Full) if waits => {
            let ticket = join_line(&mut pool, &mut None, Some(Waker::noop().clone()));
            Err(ticket.expect("a permit cannot be cancelled"))
        }
        Err(reason) => Ok(Answer::Refused(reason, None)),
    }
}

/// Blocks for a permit's room.
pub(crate) fn reserve(shared: &Shared, timeout: Duration) -> Result<Room, RejectReason> {
    let answer = ask(shared, !timeout.is_zero())
        .unwrap_or_else(|ticket| await_answer(shared, ticket, shared.clock.after(timeout)));
    room_from(shared, answer)
}

pub(crate) fn give_back(shared: &Shared, room: Room) {
    _ = lock(shared).give_back(room);
}

/// A future's wait for a permit's room. It joins the line when it is first polled.
#[derive(Default)]
pub(crate) struct Reservation(Option<Ticket>);

impl Reservation {
    pub(crate) fn poll(
        &mut self,
        shared: &Shared,
        waker: &Waker,
    ) -> Poll<Result<Room, RejectReason>> {
        let answer = match self.0.map_or_else(|| ask(shared, true), Err) {
            Ok(answer) => answer,
            Err(ticket) => std::task::ready!(poll_answer(shared, *self.0.insert(ticket), waker)),
        };
        self.0 = None;
        Poll::Ready(room_from(shared, answer))
    }

    /// Gives its place, or the room that it was just given, to the next in line.
    pub(crate) fn cancel(&mut self, shared: &Shared) {
        if let Some(ticket) = self.0.take() {
            let mut pool = lock(shared);
            if let Answer::Room(room) = pool.leave_line(ticket) {
                _ = pool.give_back(room);
            }
        }
    }
}
