//! What the simulation's threads do: they take tasks, run them and rest.

use std::rc::Rc;

use super::simulation::{Doing, Frame, Simulation, Thread};
use super::world::{ms, unparker};
use crate::key::Key;
use crate::ledger::{Halt, Next, Run, Starter, budget_end, deadline_of, must_watch_run};
use crate::queue::Taken;
use crate::stats::DropCause;
use crate::sync::Tick;
use crate::task::{Called, Kind, Mark, Ready};

/// How the ledger hears of a task's end.
enum Ended {
    Plainly,
    Returned,
    /// The main lock is still held.
    UnderLock,
}

impl Simulation {
    /// Whether the thread would go on by itself. A task ends only when a test says so.
    pub(super) fn can_move(&self, slot: usize) -> bool {
        self.threads[slot]
            .as_ref()
            .is_some_and(|worker| match &worker.doing {
                Doing::Resting(_, until) => self.is_unparked[slot] || *until <= self.now(),
                Doing::Running => {
                    (worker.frames.last()).is_some_and(|it| it.is_late || it.wait.is_some())
                }
                Doing::Blocked(sleeper) => sleeper.signal().is_raised(),
                Doing::AwaitingRoom(..) => false,
                _ => true,
            })
    }

    pub(super) fn is_in_task(&self, slot: usize) -> bool {
        let is_running = |worker: &Thread| matches!(worker.doing, Doing::Running);
        self.threads[slot].as_ref().is_some_and(is_running) && !self.can_move(slot)
    }

    /// Moves a thread on by one hold of a lock. If it is in a task, the task returns.
    pub(super) fn step(&mut self, slot: usize) {
        match std::mem::replace(&mut self.thread(slot).doing, Doing::Running) {
            Doing::Warming => {
                self.ledger.warm_up();
                self.seek(slot, true);
            }
            Doing::Seeking => self.seek(slot, true),
            Doing::AtFront => self.take_from_front(slot),
            Doing::Searching
                if self.world.searchers.see_work_only_in_ring()
                    && self.world.searchers.try_end() =>
            {
                self.take_from_front(slot);
            }
            Doing::Searching => {
                self.ledger.end_search();
                self.seek(slot, false);
            }
            Doing::Resting(rest, _) => {
                self.is_unparked[slot] = false;
                let worker = self.threads[slot].as_mut().unwrap();
                match self.ledger.plan_rest(&rest, &mut worker.idle_since) {
                    Some(until) => worker.doing = Doing::Resting(rest, until),
                    None => return self.seek(slot, true),
                }
                self.unlock();
            }
            Doing::Running if self.frame(slot).wait.is_some() => {
                self.help_or_block(slot);
            }
            Doing::Running if !self.frame(slot).scope.is_empty() => self.close_scope(slot),
            Doing::Running => self.leave_task(slot),
            Doing::Blocked(sleeper) => self.wake_up(slot, sleeper),
            Doing::AwaitingRoom(..) => unreachable!("it has no answer yet"),
            Doing::Answered(answer, _) => self.accept(answer),
            Doing::Departing => {
                self.threads[slot] = None;
                self.ledger.depart();
                self.unlock();
            }
        }
    }

    fn seek(&mut self, slot: usize, may_search: bool) {
        let worker = self.threads[slot].as_mut().unwrap();
        let (id, starter) = (worker.runner.worker(), Starter::Worker(worker.runner));
        match self
            .ledger
            .next_for_worker(id.unwrap(), &mut worker.idle_since)
        {
            Next::Run(taken, _) => {
                self.enter(slot, taken, starter);
                return self.end_flow();
            }
            Next::Again => worker.doing = Doing::Seeking,
            Next::Retired => worker.doing = Doing::Departing,
            Next::Idle if may_search && self.rng.bool() && self.world.searchers.begin() => {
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
        front.look_at_ring();
        let taken = (!front.needs_attention()).then(|| front.pop()).flatten();
        drop(front);
        match taken {
            Some(taken) => {
                let starter = Starter::Worker(self.thread(slot).runner);
                if self.enter(slot, taken, starter) {
                    self.end_flow();
                }
            }
            None => self.thread(slot).doing = Doing::Seeking,
        }
    }

    /// Says whether that has changed the ledger.
    pub(super) fn enter(&mut self, slot: usize, taken: Taken, starter: Starter) -> bool {
        let (now, meta) = (self.now(), taken.task.meta());
        let longest = self.ledger.settings().max_queue_wait;
        let is_late = deadline_of(taken.task.header(), taken.stamp, longest) <= now;
        let in_group = |it: &Frame| it.taken.task.meta().group == meta.group;
        let is_lent = starter.is_joiner() && self.thread(slot).frames.iter().any(in_group);
        let limit = meta.max_run_time.map_or(Tick::NEVER, |it| now.plus(it));
        let limit = limit.min(budget_end(meta, taken.stamp));
        let frame = Frame {
            task: taken.task.header().and_then(|task| self.index_of(task)),
            began: now,
            time_out: if is_late { Tick::NEVER } else { limit },
            scope: Vec::new(),
            starter,
            is_late,
            is_watched: meta.max_run_time.is_some() || meta.has_budget(),
            has_slot: meta.group.is_some() && !is_lent,
            wait: None,
            taken,
        };
        self.check_start(&frame);
        let in_time = (!is_late).then_some(now);
        let must_watch = |task| must_watch_run(task, frame.taken.stamp, in_time);
        let is_watched = frame.taken.task.header().is_some_and(must_watch);
        if let Some(task) = frame.taken.task.cell() {
            if !is_late {
                task.clear_overrun();
            }
            if is_watched {
                self.ledger
                    .watch_run(task, now, frame.time_out, Tick::NEVER);
            }
            task.set_runner(Some(starter.runner()));
            let record = &mut self.tasks[frame.task.unwrap()];
            if task.kind() == Kind::Retrying && !is_late && record.runs() + 1 == record.most_runs {
                task.mark(Mark::LastAttempt);
            }
            (record.is_running, record.is_handed) = (true, false);
            record.is_past_bound |=
                task.kind() == Kind::Retrying && starter.is_joiner() && !record.was_placed;
        }
        self.thread(slot).frames.push(frame);
        self.thread(slot).doing = Doing::Running;
        is_watched
    }

    pub(super) fn anticipates(&self, group: Option<&Key>) -> bool {
        group.is_some_and(|group| self.ledger.anticipated(group).is_some())
    }

    fn leave_task(&mut self, slot: usize) {
        let frame = self.thread(slot).frames.pop().unwrap();
        let is_outermost = self.thread(slot).frames.is_empty();
        let is_caller = frame.starter.is_caller();
        let group = frame.taken.task.meta().group.clone();
        match (self.finish(frame), is_outermost) {
            (_, true) if is_caller => {
                self.threads[slot] = None;
                self.unlock();
            }
            (Ended::UnderLock, true) if self.rng.bool() && !self.anticipates(group.as_ref()) => {
                self.seek(slot, true)
            }
            (Ended::UnderLock, true) => {
                self.thread(slot).doing = Doing::Seeking;
                self.unlock();
            }
            (Ended::UnderLock, false) => self.unlock(),
            (Ended::Returned, _) => self.thread(slot).doing = Doing::AtFront,
            (Ended::Plainly, true) => {
                self.world.endings.set(self.world.endings.get() + 1);
                self.thread(slot).doing = Doing::AtFront;
            }
            (Ended::Plainly, false) => {}
        }
    }

    /// Lets a task return.
    fn finish(&mut self, frame: Frame) -> Ended {
        let Frame {
            taken: Taken { task, started, .. },
            starter,
            ..
        } = frame;
        let world = Rc::clone(&self.world);
        let report = &world.counters;
        let is_known = task.meta().key.is_some()
            || matches!(task.meta().kind, Kind::Series | Kind::Retrying)
            || starter.is_caller()
            || started.is_some()
            || frame.is_watched
            || frame.is_late && starter.is_worker();
        let index = frame.task;
        index.inspect(|index| self.tasks[*index].is_running = false);
        let run = Run {
            task: task.cell().cloned(),
            started,
            starter,
        };
        let again = match task {
            Ready::Cell(mut series) if frame.is_late && series.outlives_expiry(self.now()) => {
                let due = self.ledger.skip_run(&mut series, self.now());
                Some((series, due))
            }
            Ready::Cell(retry) if frame.is_late && !retry.is_untried() => {
                retry.conclude(report).publish(report);
                None
            }
            task if frame.is_late => {
                task.discard(DropCause::Expired, report);
                None
            }
            Ready::Inline(work) => {
                work.call();
                None
            }
            Ready::Cell(task) => match task.call(report, &mut |_| {}) {
                Called::Done(result) => {
                    result.publish(report);
                    None
                }
                Called::Again(task, _) => Some((task, self.now().plus(ms(self.rng.u64(0..3) * 5)))),
            },
        };
        if let Some((task, due)) = again {
            self.tasks[index.unwrap()].set_due(due);
            match self.ledger.suspend(&run, task, due) {
                Ok(()) => return Ended::UnderLock,
                Err(Halt::Interrupted(result)) => result.publish(report),
                Err(Halt::NoMoreAttempts(task)) => task.conclude(report).publish(report),
            }
        }
        let mut front = world.front.borrow_mut();
        if starter.is_worker() && run.can_end_in_front() && !front.needs_attention() {
            let Some(task) = run.task.filter(|task| task.meta().key.is_some()) else {
                return Ended::Plainly;
            };
            front.leave_returned(task);
            return Ended::Returned;
        }
        drop(front);
        if !is_known {
            return Ended::Plainly;
        }
        self.ledger.end_run(&run);
        Ended::UnderLock
    }
}
