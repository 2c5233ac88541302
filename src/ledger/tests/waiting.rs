//! How the simulation's tasks wait: for other tasks, and for room.

use std::sync::Arc;

use super::simulation::{Doing, Frame, Newcomer, Simulation};
use super::world::{CLOCK, Flag};
use crate::ledger::{Handed, Help, Join, Placement, Request, Sender, Starter, Threads, Waiter};
use crate::settings::Policy;
use crate::sync::Sleeper;
use crate::task::{Awaited, Kind, LeftOut, Mark, Meta, OtherEnd, Phase, TaskRef, Until, Way};

/// A task's wait for any one of some others.
#[derive(Clone, Debug)]
pub(super) struct Wait {
    pub(super) tasks: Vec<usize>,
    pub(super) until: Until,
    pub(super) help: Help,
    pub(super) is_timed: bool,
}

impl Wait {
    pub(super) fn join(task: usize, help: Help) -> Self {
        Self {
            tasks: vec![task],
            until: Until::Settled,
            help,
            is_timed: help == Help::LastResort,
        }
    }
}

impl Simulation {
    pub(super) fn frame(&mut self, slot: usize) -> &mut Frame {
        self.thread(slot).frames.last_mut().unwrap()
    }

    fn awaited(&self, wait: &Wait) -> Vec<TaskRef> {
        let tasks = wait.tasks.iter().map(|index| &self.tasks[*index].task);
        tasks.cloned().collect()
    }

    pub(super) fn begin_wait(&mut self, slot: usize, wait: Wait) {
        self.frame(slot).wait = Some(wait);
    }

    /// Waits for the oldest task of the scope, and for those that could be run meanwhile.
    pub(super) fn close_scope(&mut self, slot: usize) {
        let mut scope = std::mem::take(&mut self.frame(slot).scope);
        for index in &scope {
            let task = self.tasks[*index].task.clone();
            if task.state().has(Mark::Deadlocked) && task.phase().is_waiting() {
                self.withdraw(&task);
            }
        }
        scope.retain(|it| !self.tasks[*it].task.state().is_released());
        if let Some((first, others)) = scope.split_first() {
            let others = others
                .iter()
                .filter(|it| self.tasks[**it].task.phase() < Phase::Running);
            let wait = Wait {
                tasks: [first].into_iter().chain(others).copied().collect(),
                until: Until::Released,
                ..Wait::join(*first, Help::WhenBusy)
            };
            self.begin_wait(slot, wait);
        }
        self.frame(slot).scope = scope;
    }

    /// Ends a wait by its time-out or by an interrupt.
    pub(super) fn give_up_wait(&mut self, slot: usize) {
        match std::mem::replace(&mut self.thread(slot).doing, Doing::Running) {
            Doing::Blocked(sleeper) => {
                self.frame(slot).wait = None;
                self.wake_up(slot, sleeper);
            }
            Doing::AwaitingRoom(ticket, ..) => {
                let answer = self.ledger.leave_line(ticket);
                self.accept(answer);
            }
            _ => unreachable!("it does not wait"),
        }
    }

    pub(super) fn help_or_block(&mut self, slot: usize) {
        let (runner, wait) = (
            self.thread(slot).runner,
            self.frame(slot).wait.clone().unwrap(),
        );
        let tasks = self.awaited(&wait);
        if tasks.iter().any(|task| wait.until.ends_wait_for(task)) {
            self.frame(slot).wait = None;
            return;
        }
        // The engine tries this in a hold of the lock of its own, so the task may come just after it.
        if wait.help == Help::WhenBusy && self.rng.bool() {
            if let Some(taken) = self.ledger.help(&tasks, runner, wait.help) {
                self.enter(slot, taken, Starter::Joiner(runner));
            }
            return self.unlock();
        }
        let sleeper = Sleeper::new();
        tasks.iter().for_each(|it| it.add_thread(sleeper.waker()));
        let join = Join {
            awaited: Awaited {
                tasks,
                left_out: LeftOut::Nothing,
                until: wait.until,
                way: Way::Join,
                other_end: if wait.is_timed {
                    OtherEnd::TimeOut
                } else {
                    OtherEnd::None
                },
            },
            help: wait.help,
            signal: Arc::clone(sleeper.signal()),
        };
        assert!(self.ledger.begin_join(runner, join).is_none());
        self.thread(slot).doing = Doing::Blocked(sleeper);
        self.unlock();
    }

    pub(super) fn wake_up(&mut self, slot: usize, sleeper: Sleeper) {
        let runner = self.thread(slot).runner;
        self.spent_sleepers.push(sleeper);
        if let Some(Handed::Task(taken)) = self.ledger.end_join(runner) {
            self.enter(slot, taken, Starter::Joiner(runner));
        }
        self.unlock();
    }

    /// Finds the tasks that the ledger has started for joiners in this hold of the lock.
    pub(super) fn note_handed_tasks(&mut self) {
        if !self
            .threads()
            .any(|it| matches!(it.doing, Doing::Blocked(_)))
        {
            return;
        }
        for index in 0..self.tasks.len() {
            let record = &self.tasks[index];
            if !record.is_running && !record.is_handed && record.task.phase() == Phase::Running {
                self.check_claim(index);
                self.tasks[index].is_handed = true;
            }
        }
    }

    /// Gives the threads that have just had an answer to their wait for room.
    pub(super) fn collect_answers(&mut self) -> Vec<usize> {
        let mut answered = Vec::new();
        for slot in 0..CLOCK {
            if let Some(Doing::AwaitingRoom(ticket, flag, task)) =
                self.threads[slot].as_ref().map(|it| &it.doing)
                && flag.is_raised()
            {
                let (ticket, task) = (*ticket, *task);
                self.thread(slot).doing = Doing::Answered(self.take_answer(ticket), task);
                answered.push(slot);
            }
        }
        answered
    }

    /// The thread's task submits another, or with `None` asks for a permit, and waits if it must.
    pub(super) fn send_from(&mut self, slot: usize, meta: Option<Meta>) {
        let task = meta.map(|meta| self.new_request(meta));
        let index = task.as_ref().map(|_| self.tasks.len() - 1);
        let meta = task.as_ref().map_or(Meta::of(Kind::Plain), Request::meta);
        let (runner, is_scoped) = (self.thread(slot).runner, meta.kind == Kind::Scoped);
        let is_full =
            self.ledger.place(meta, Sender::OwnTask, Threads::NotAsked) == Placement::Full;
        self.frame(slot).scope.extend(index.filter(|_| is_scoped));
        task.as_ref().inspect(|task| self.give_turn(task));
        let mut new = Newcomer {
            task,
            sender: Sender::OwnTask,
            threads: Threads::NotAsked,
            lines_up: true,
        };
        if !is_full {
            return self.place(new);
        }
        let runs_here = is_scoped || self.ledger.settings().when_full == Policy::CallerRuns;
        let starter = if is_scoped {
            Starter::Joiner(runner)
        } else {
            Starter::Caller(runner)
        };
        let may_start =
            |task: &mut Request| runs_here && self.ledger.may_start(task.work.header(), starter);
        if let Some(task) = new.task.take_if(may_start) {
            let taken = self.ledger.start(task, starter);
            self.enter(slot, taken.unwrap(), starter);
        } else if is_scoped {
            self.line_up(new, false);
        } else {
            let flag = Arc::<Flag>::default();
            let waiter = Waiter {
                task: new.task,
                caller: Some(Arc::clone(&flag).into()),
                runner: Some(runner),
                sender: new.sender,
            };
            let ticket = self.ledger.join_line(waiter);
            self.thread(slot).doing = Doing::AwaitingRoom(ticket.unwrap(), flag, index);
        }
        self.unlock();
    }
}
