//! A scope's list of its tasks, and its wait for them.
//!
//! Workers never touch the list. Spawns clear it of the tasks that are over, so a scope can spawn
//! without end.

use std::collections::VecDeque;
use std::mem;
use std::task::Waker;

use crate::api::RunError;
use crate::sync::{Mutex, MutexGuard, Tick};
use crate::task::{
    Awaited, Borrower, Canceller, Goal, Interrupts, LeftOut, Mark, OtherEnd, Phase, PoolRef,
    TaskError, TaskRef, Until, Way, dispose, wait,
};

/// The list is swept when it has grown by this many, and has doubled.
const SWEEP_AFTER: usize = 32;

#[derive(Default)]
struct Members {
    tasks: VecDeque<Borrower>,
    sweep_at: usize,
    failure: Option<RunError>,
    /// The scope's caller, if it is one of the pool's tasks, and could run a new task.
    caller: Option<Waker>,
}

pub(super) struct Roster {
    members: Mutex<Members>,
    pool: PoolRef,
}

impl Roster {
    pub(super) fn new(pool: PoolRef) -> Self {
        let members = Mutex::default();
        Self { members, pool }
    }

    /// `None` in a forked child, if a task that is gone had the lock. The scope then fails.
    #[inline]
    fn lock(&self) -> Option<MutexGuard<'_, Members>> {
        if self.pool.is_forked() {
            self.members.try_lock()
        } else {
            Some(self.members.lock())
        }
    }

    /// For a task that has been offered to the pool.
    #[inline]
    pub(super) fn enrol(&self, task: Borrower) {
        let Some(mut members) = self.lock() else {
            return abandon(task);
        };
        members.tasks.push_back(task);
        let caller = members.caller.take();
        let ended = (members.tasks.len() > members.sweep_at).then(|| members.sweep());
        drop(members);
        caller.into_iter().for_each(Waker::wake);
        ended
            .into_iter()
            .flatten()
            .for_each(|task| self.inspect(&task, || task.take_if_alone(&self.pool)));
    }

    /// Notes the failure of a task that nobody joined. `take` empties it.
    fn inspect(&self, task: &Borrower, take: impl FnOnce() -> Option<TaskError>) {
        let is_seen = task.state().has(Mark::Joined);
        match take() {
            Some(TaskError::Cancelled | TaskError::Interrupted) | None => {}
            // A join that gave `WouldDeadlock` left the task to run, so this can still be a panic.
            Some(error) if is_seen => self.dismiss(Some(error.into())),
            Some(error) => self.fail(error.into()),
        }
    }

    /// Keeps the first failure.
    pub(super) fn fail(&self, error: RunError) {
        match self.lock().filter(|members| members.failure.is_none()) {
            Some(mut members) => members.failure = Some(error),
            None => self.dismiss(Some(error)),
        }
    }

    /// Drops a failure. A panic's payload is user code, and must not unwind from here.
    pub(super) fn dismiss(&self, error: Option<RunError>) {
        if let Some(RunError::Task(TaskError::Panicked(panic))) = error {
            dispose(&self.pool, panic);
        }
    }

    /// Waits until every closure and result is destroyed, and gives the first failure. `vacate` is
    /// called only while no task of the scope is alive.
    pub(super) fn close(
        &self,
        vacate: impl Fn(&Borrower) -> Option<TaskError>,
    ) -> Option<RunError> {
        let (mut alive, mut ended) = (VecDeque::new(), VecDeque::new());
        let mut unstarted = self.pool.is_own_task().then(VecDeque::new);
        loop {
            while let Some(task) = alive.pop_front() {
                if !Borrower::is_released(&task) {
                    alive.push_front(task);
                    break;
                }
                if task.is_alone() {
                    self.inspect(&task, || task.take_if_alone(&self.pool));
                } else {
                    ended.push_back(task);
                }
            }
            // A task enrols those that it spawns before it ends, so none can be missed.
            let Some(fresh) = self.lock().map(|mut members| mem::take(&mut members.tasks)) else {
                return self.give_up([alive, ended]);
            };
            if self.pool.is_forked() && !alive.iter().chain(&fresh).all(Borrower::is_released) {
                return self.give_up([alive, ended, fresh]);
            }
            if !fresh.is_empty() {
                if let Some(unstarted) = &mut unstarted {
                    unstarted.extend(fresh.iter().map(|task| task.task().clone()));
                }
                if alive.is_empty() {
                    alive = fresh;
                } else {
                    alive.extend(fresh);
                }
            } else if !alive.is_empty() {
                self.wait(&alive, unstarted.as_mut());
            } else if let Some(task) = ended.pop_front() {
                // A result's destructor can spawn again, so each is followed by another look.
                self.inspect(&task, || vacate(&task));
            } else {
                return self.members.lock().failure.take();
            }
        }
    }

    /// Ends the scope in a forked child, where the threads of its live tasks are gone.
    #[cold]
    fn give_up(&self, lists: impl IntoIterator<Item = VecDeque<Borrower>>) -> Option<RunError> {
        lists.into_iter().flatten().for_each(abandon);
        let first = self.lock().and_then(|mut members| members.failure.take());
        first.or(Some(TaskError::Stopped.into()))
    }

    /// Returns when a task has been released, or there may be a new one to run. One of the pool's own
    /// tasks keeps a list of those that may be `unstarted`, since it may have to run them.
    fn wait(&self, alive: &VecDeque<Borrower>, unstarted: Option<&mut VecDeque<TaskRef>>) {
        // Anybody else waits for the newest first, and so is seldom woken twice.
        let newest = (alive.back()).filter(|task| unstarted.is_none() && !task.is_released());
        let mut goal = Closing {
            roster: self,
            task: newest.unwrap_or(&alive[0]).task(),
            unstarted,
        };
        wait(&mut goal, Tick::NEVER, Interrupts::Ignored);
        if let Some(task) = goal.tasks().find(|task| is_deadlocked(task)) {
            // Its turn would come only after the scope's end.
            let (task, pool) = (task.clone(), self.pool.clone());
            Canceller { task, pool }.cancel();
        }
    }
}

impl Drop for Roster {
    fn drop(&mut self) {
        // In a forked child, a thread that is gone may have left the list half written.
        if self.pool.is_forked() && self.lock().is_none() {
            mem::forget(mem::take(&mut self.members));
        }
    }
}

fn is_deadlocked(task: &TaskRef) -> bool {
    task.state().has(Mark::Deadlocked) && task.phase() < Phase::Running
}

/// A scope's wait for one of its tasks.
struct Closing<'a> {
    roster: &'a Roster,
    task: &'a TaskRef,
    unstarted: Option<&'a mut VecDeque<TaskRef>>,
}

impl Closing<'_> {
    /// The task that it waits for, and the first few that it could run meanwhile.
    fn tasks(&self) -> impl Iterator<Item = &TaskRef> {
        const MOST: usize = 8;
        let first = self.unstarted.iter().flat_map(|all| all.iter().take(MOST));
        let others = first.filter(|task| task.phase() < Phase::Running && !task.is(self.task));
        [self.task].into_iter().chain(others)
    }

    fn awaiting(&self, tasks: Vec<TaskRef>) -> Awaited {
        Awaited {
            tasks,
            left_out: LeftOut::Nothing,
            until: Until::Released,
            way: Way::Batch,
            other_end: OtherEnd::None,
        }
    }
}

impl Goal for Closing<'_> {
    fn pool(&self) -> Option<&PoolRef> {
        Some(&self.roster.pool)
    }

    fn is_reached(&mut self) -> bool {
        if let Some(unstarted) = &mut self.unstarted {
            while unstarted
                .front()
                .is_some_and(|it| it.phase() >= Phase::Running)
            {
                unstarted.pop_front();
            }
        }
        let has_new_task = || self.roster.lock().is_some_and(|it| !it.tasks.is_empty());
        self.task.state().is_released()
            || self.roster.pool.is_forked()
            || self.unstarted.is_some() && (self.tasks().any(is_deadlocked) || has_new_task())
    }

    fn spin(&mut self) -> bool {
        (self.roster.pool).spin_until(|| self.task.state().is_released())
    }

    fn next_to_run(&mut self) -> Option<Awaited> {
        let first = self.unstarted.as_ref()?.front()?.clone();
        Some(self.awaiting(vec![first]))
    }

    fn watch(&mut self, waker: &Waker) {
        self.task.add_thread(waker);
    }

    fn awaited(&mut self, waker: &Waker) -> Awaited {
        if let Some(mut members) = self.roster.lock() {
            members.caller = Some(waker.clone());
        }
        let tasks = Vec::from_iter(self.tasks().cloned());
        tasks.iter().for_each(|task| task.add_thread(waker));
        // One that has ended just now will wake nobody, and the pool would count on it to do so.
        if tasks.iter().any(|task| task.state().is_released()) {
            waker.wake_by_ref();
        }
        self.awaiting(tasks)
    }
}

/// Leaks a task in a forked child. Its cell may be half written, and must never be dropped.
fn abandon(task: Borrower) {
    mem::forget(task);
}

impl Members {
    /// Forgets the tasks that are over. Gives those that have left a result or a failure.
    #[inline(never)]
    fn sweep(&mut self) -> Vec<Borrower> {
        let mut ended = Vec::new();
        for _ in 0..self.tasks.len() {
            match self.tasks.pop_front() {
                Some(task) if !task.is_alone() => self.tasks.push_back(task),
                Some(task) if !task.has_left_nothing() => ended.push(task),
                _ => {}
            }
        }
        self.sweep_at = self.tasks.len() * 2 + SWEEP_AFTER;
        if self.tasks.capacity() > 4096.max(self.sweep_at * 4) {
            self.tasks.shrink_to(self.sweep_at);
        }
        ended
    }
}
