//! What the simulation's workers do.

use std::rc::Rc;
use std::sync::Arc;

use super::simulation::{Doing, Frame, Simulation, Worker};
use super::world::{Flag, ms, unparker};
use crate::key::Key;
use crate::ledger::{
    Halt, Joiner, Next, Placement, Run, Sender, Starter, Threads, Waiter, deadline_of,
};
use crate::queue::Taken;
use crate::stats::DropCause;
use crate::sync::{Sleeper, Tick};
use crate::task::{Called, Help, Kind, Meta, Ready, WorkerId};

/// How the ledger hears of a task's end.
pub(super) enum Ended {
    Plainly,
    Returned,
    /// The main lock is still held.
    UnderLock,
}

impl Simulation {
    fn worker(&mut self, slot: usize) -> &mut Worker {
        self.workers[slot].as_mut().unwrap()
    }

    /// Whether the worker would go on by itself. A task ends only when a test says so.
    pub(super) fn can_move(&self, slot: usize) -> bool {
        self.workers[slot]
            .as_ref()
            .is_some_and(|worker| match &worker.doing {
                Doing::Resting(_, until) => self.is_unparked[slot] || *until <= self.now(),
                Doing::Running => {
                    (worker.frames.last()).is_some_and(|it| it.is_late || it.joins.is_some())
                }
                Doing::Blocked(sleeper) => sleeper.signal().is_raised(),
                Doing::AwaitingRoom(_, flag) => flag.is_raised(),
                _ => true,
            })
    }

    pub(super) fn is_in_task(&self, slot: usize) -> bool {
        let is_running = |worker: &Worker| matches!(worker.doing, Doing::Running);
        self.workers[slot].as_ref().is_some_and(is_running) && !self.can_move(slot)
    }

    /// Moves a worker on by one hold of a lock. If it is in a task, the task returns.
    pub(super) fn step(&mut self, slot: usize) {
        match std::mem::replace(&mut self.worker(slot).doing, Doing::Running) {
            Doing::Warming => {
                self.ledger.warm_up();
                self.seek(slot, true);
            }
            Doing::Seeking => self.seek(slot, true),
            Doing::AtFront => self.take_from_front(slot),
            Doing::Searching => {
                self.world.has_searcher.set(false);
                self.seek(slot, false);
            }
            Doing::Resting(mut rest, _) => {
                self.is_unparked[slot] = false;
                let worker = self.workers[slot].as_mut().unwrap();
                match self.ledger.plan_rest(&mut rest, &mut worker.idle_since) {
                    Some(until) => worker.doing = Doing::Resting(rest, until),
                    None => return self.seek(slot, false),
                }
                self.unlock();
            }
            Doing::Running if self.worker(slot).frames.last().unwrap().joins.is_some() => {
                self.help_or_block(slot);
            }
            Doing::Running => self.leave_task(slot),
            Doing::Blocked(_) => {
                let id = self.worker(slot).id;
                self.ledger.unblock(id);
                self.unlock();
            }
            Doing::AwaitingRoom(ticket, _) => self.take_answer(ticket),
            Doing::Departing => {
                self.workers[slot] = None;
                self.ledger.depart();
                self.unlock();
            }
        }
    }

    fn seek(&mut self, slot: usize, may_search: bool) {
        let worker = self.workers[slot].as_mut().unwrap();
        match self.ledger.next_for_worker(&mut worker.idle_since) {
            Next::Run(taken, _) => {
                self.enter(slot, taken, Starter::Worker);
                return self.end_flow();
            }
            Next::Again => worker.doing = Doing::Seeking,
            Next::Retired => worker.doing = Doing::Departing,
            Next::Idle
                if may_search && self.rng.bool() && !self.world.has_searcher.replace(true) =>
            {
                worker.doing = Doing::Searching;
            }
            Next::Idle => {
                worker.doing = Doing::Resting(self.ledger.begin_rest(unparker(slot)), Tick(0));
                return self.step(slot);
            }
        }
        self.unlock();
    }

    fn take_from_front(&mut self, slot: usize) {
        let mut front = self.world.front.borrow_mut();
        let taken = (!front.needs_attention()).then(|| front.pop()).flatten();
        drop(front);
        match taken {
            Some(taken) => {
                let needs_lock = taken
                    .task
                    .header()
                    .is_some_and(|task| task.has_slot() || task.meta().max_run_time.is_some());
                self.enter(slot, taken, Starter::Worker);
                needs_lock.then(|| self.end_flow());
            }
            None => self.worker(slot).doing = Doing::Seeking,
        }
    }

    pub(super) fn enter(&mut self, slot: usize, taken: Taken, starter: Starter) {
        let id = self.worker(slot).id;
        let frame = self.begin(taken, starter, Some(id));
        self.worker(slot).frames.push(frame);
        self.worker(slot).doing = Doing::Running;
    }

    pub(super) fn begin(&mut self, taken: Taken, starter: Starter, on: Option<WorkerId>) -> Frame {
        let longest = self.ledger.settings().max_queue_wait;
        let is_late = deadline_of(taken.task.header(), taken.stamp, longest) <= self.now();
        self.check_start(&taken, starter, is_late);
        let limit = taken.task.meta().max_run_time;
        if let Some(task) = taken.task.cell() {
            let time_out = limit.map_or(Tick::NEVER, |limit| self.now().plus(limit));
            self.ledger.watch_run(task, time_out, Tick::NEVER);
            task.set_runner(on);
            let index = self.index_of(task).unwrap();
            self.tasks[index].is_running = true;
        }
        Frame {
            taken,
            starter,
            is_late,
            is_watched: limit.is_some(),
            joins: None,
        }
    }

    fn leave_task(&mut self, slot: usize) {
        let frame = self.worker(slot).frames.pop().unwrap();
        let is_outermost = self.worker(slot).frames.is_empty();
        match (self.finish(frame), is_outermost) {
            (Ended::UnderLock, true) if self.rng.bool() => self.seek(slot, true),
            (Ended::UnderLock, true) => {
                self.worker(slot).doing = Doing::Seeking;
                self.unlock();
            }
            (Ended::UnderLock, false) => self.unlock(),
            (Ended::Returned, _) => self.worker(slot).doing = Doing::AtFront,
            (Ended::Plainly, true) => {
                self.world.endings.set(self.world.endings.get() + 1);
                self.worker(slot).doing = Doing::AtFront;
            }
            (Ended::Plainly, false) => {}
        }
    }

    /// Lets a task return.
    pub(super) fn finish(&mut self, frame: Frame) -> Ended {
        let Frame {
            taken: Taken { task, seat, .. },
            starter,
            ..
        } = frame;
        let world = Rc::clone(&self.world);
        let report = &world.counters;
        let is_known = task.meta().key.is_some()
            || matches!(task.meta().kind, Kind::Series | Kind::Retrying)
            || matches!(starter, Starter::Caller(_))
            || seat.is_some()
            || frame.is_watched
            || frame.is_late;
        let index = task.header().and_then(|task| self.index_of(task));
        index.inspect(|index| self.tasks[*index].is_running = false);
        let run = Run {
            task: task.cell().cloned(),
            seat,
            starter,
        };
        match task {
            task if frame.is_late => task.discard(DropCause::Expired, report),
            Ready::Inline(work) => work.call(),
            Ready::Cell(task) => match task.call(report, &mut |_| {}) {
                Called::Done(result) => result.publish(report),
                Called::Again(task, _) => {
                    let due = self.now().plus(ms(self.rng.u64(0..3) * 5));
                    self.tasks[index.unwrap()].not_before = due;
                    match self.ledger.suspend(&run, task, due) {
                        Ok(()) => return Ended::UnderLock,
                        Err(Halt::Interrupted(result)) => result.publish(report),
                        Err(Halt::NoMoreAttempts(task)) => task.conclude(report).publish(report),
                    }
                }
            },
        }
        let mut front = world.front.borrow_mut();
        if starter == Starter::Worker && run.can_end_in_front() && !front.needs_attention() {
            front.leave_returned(run.task.unwrap());
            return Ended::Returned;
        }
        drop(front);
        if !is_known {
            return Ended::Plainly;
        }
        self.ledger.end_run(&run);
        Ended::UnderLock
    }

    /// The worker's task begins to wait for another.
    pub(super) fn join(&mut self, slot: usize, index: usize, help: Option<Help>, has_stack: bool) {
        self.tasks[index].is_joined = true;
        let worker = self.worker(slot);
        let joiner = Joiner {
            id: worker.id,
            help,
            has_stack,
        };
        worker.frames.last_mut().unwrap().joins = Some((index, joiner));
    }

    fn help_or_block(&mut self, slot: usize) {
        let frames = &mut self.workers[slot].as_mut().unwrap().frames;
        let groups = frames
            .iter()
            .filter_map(|frame| frame.taken.task.meta().group.clone());
        let groups: Vec<_> = groups.collect();
        let in_group = &|group: &Key| groups.contains(group);
        let joins = &mut frames.last_mut().unwrap().joins;
        let (index, joiner) = joins.unwrap();
        let (record, sleeper) = (&self.tasks[index], Sleeper::new());
        if !record.handle.set_waker(sleeper.waker()) {
            *joins = None;
            return;
        }
        if let Some((taken, starter)) = self.ledger.start_joined(&record.task, joiner, in_group) {
            self.enter(slot, taken, starter);
        } else if self
            .ledger
            .block(&record.task, joiner, in_group, sleeper.signal())
        {
            self.worker(slot).doing = Doing::Blocked(sleeper);
        }
        self.unlock();
    }

    /// The worker's task waits for a permit, if the pool is full.
    pub(super) fn await_room(&mut self, slot: usize) {
        let (meta, sender) = (Meta::of(Kind::Plain), Sender::OwnTask);
        if self.ledger.place(meta, sender, Threads::InFactory) == Placement::Full {
            let flag = Arc::<Flag>::default();
            let (caller, worker) = (Some(Arc::clone(&flag).into()), Some(self.worker(slot).id));
            let ticket = self.ledger.join_line(Waiter {
                task: None,
                caller,
                worker,
                sender,
            });
            self.worker(slot).doing = Doing::AwaitingRoom(ticket.unwrap(), flag);
        }
        self.unlock();
    }
}
