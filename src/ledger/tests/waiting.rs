//! How the simulation's tasks wait: for other tasks, and for room.

use std::sync::Arc;

use super::simulation::{Doing, Simulation};
use super::world::Flag;
use crate::ledger::{Help, Join, Placement, Sender, Starter, Threads, Waiter};
use crate::sync::Sleeper;
use crate::task::{Awaited, Kind, Meta, OtherEnd, Phase, TaskRef, Until, Way};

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
    fn wait_of(&mut self, slot: usize) -> &mut Option<Wait> {
        &mut self.thread(slot).frames.last_mut().unwrap().wait
    }

    fn awaited(&self, wait: &Wait) -> Vec<TaskRef> {
        let tasks = wait.tasks.iter().map(|index| &self.tasks[*index].task);
        tasks.cloned().collect()
    }

    pub(super) fn begin_wait(&mut self, slot: usize, wait: Wait) {
        *self.wait_of(slot) = Some(wait);
    }

    pub(super) fn help_or_block(&mut self, slot: usize) {
        let (runner, wait) = (
            self.thread(slot).runner,
            self.wait_of(slot).clone().unwrap(),
        );
        let tasks = self.awaited(&wait);
        if tasks.iter().any(|task| wait.until.ends_wait_for(task)) {
            *self.wait_of(slot) = None;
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
        if let Some(taken) = self.ledger.end_join(runner) {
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

    /// The thread's task waits for a permit, if the pool is full.
    pub(super) fn await_room(&mut self, slot: usize) {
        let (meta, sender) = (Meta::of(Kind::Plain), Sender::OwnTask);
        if self.ledger.place(meta, sender, Threads::InFactory) == Placement::Full {
            let flag = Arc::<Flag>::default();
            let waiter = Waiter {
                task: None,
                caller: Some(Arc::clone(&flag).into()),
                runner: Some(self.thread(slot).runner),
                sender,
            };
            let ticket = self.ledger.join_line(waiter);
            self.thread(slot).doing = Doing::AwaitingRoom(ticket.unwrap(), flag);
        }
        self.unlock();
    }
}
