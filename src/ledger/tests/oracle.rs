//! Which waits could never end, found by brute force from the simulation's own records.
//!
//! It plays the pool forward. In each round it tries every task on every thread that could run it,
//! and lets every thread go on whose wait is over. No move spoils another, so one order stands for
//! all, and the threads that are left could go on in none.
//!
//! It is as hopeful as the pool promises to be. A pause ends, a timer or an attempt comes, and a thread
//! that wakes does not wait again. A wait may fail for any earlier task of a key, and must fail for the
//! one that has the key now. Where a hope fails, the pool finds the deadlock later, which the end of each
//! random life checks.

use std::sync::Arc;

use super::simulation::{Doing, Simulation, Thread};
use super::waiting::Wait;
use super::world::CLOCK;
use crate::ledger::{Answer, Help};
use crate::reason::RejectReason;
use crate::task::{Kind, Mark, Meta, Phase};

/// Whether a wait with a time-out counts as one that ends.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TimeOuts {
    End,
    Ignored,
}

/// What becomes of a joiner that has been woken, though its wait is not over. The pool may have chosen
/// a wait to fail before or after it woke that joiner.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Woken {
    GoesOn,
    SleepsAgain,
}

/// Whose return a task that waits for its key needs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Turns {
    OfHolder,
    OfAllEarlier,
}

#[derive(Clone, Copy)]
enum Need<'a> {
    Tasks(&'a Wait),
    /// This has no task if it is for a permit.
    Room(Option<usize>),
}

#[derive(Clone, Copy)]
struct Sleeper<'a> {
    slot: usize,
    thread: &'a Thread,
    need: Need<'a>,
}

struct Playout<'a> {
    pool: &'a Simulation,
    asleep: Vec<Sleeper<'a>>,
    /// Those that slept at first. One with several tasks may run any of them before it wakes.
    joiners: Vec<Sleeper<'a>>,
    /// The tasks that have yet to start, and where each waits.
    unstarted: Vec<(usize, Phase)>,
    /// Those that were in line at first.
    line: Vec<usize>,
    turns: Turns,
}

impl<'a> Playout<'a> {
    /// The `failed` threads are put back to sleep, and their tasks where they were.
    fn new(pool: &'a Simulation, failed: &[usize], woken: Woken, turns: Turns) -> Self {
        let sleeper = |slot: usize| {
            let (thread, has_failed) = (pool.threads[slot].as_ref()?, failed.contains(&slot));
            let need = match &thread.doing {
                Doing::Blocked(it)
                    if has_failed || woken == Woken::SleepsAgain || !it.signal().is_raised() =>
                {
                    let wait = thread.frames.last()?.wait.as_ref()?;
                    let is_over = |task: &usize| {
                        wait.until.ends_wait_for(&pool.tasks[*task].task)
                            && !pool.has_just_deadlocked(*task)
                    };
                    (!wait.tasks.iter().any(is_over)).then_some(Need::Tasks(wait))?
                }
                Doing::AwaitingRoom(_, _, task) => Need::Room(*task),
                Doing::Answered(_, task) if has_failed => Need::Room(*task),
                _ => return None,
            };
            Some(Sleeper { slot, thread, need })
        };
        let asleep = Vec::from_iter((0..CLOCK).filter_map(sleeper));
        let phase = |index: usize| {
            let record = &pool.tasks[index];
            let was_in_line = |it: &Sleeper<'_>| {
                failed.contains(&it.slot)
                    && matches!(it.need, Need::Room(Some(task)) if task == index)
            };
            match record.task.phase() {
                Phase::Loose | Phase::Held | Phase::Queued if asleep.iter().any(was_in_line) => {
                    Phase::InLine
                }
                Phase::Cancelled if pool.has_just_deadlocked(index) => match record.last_place {
                    // It got its place and was cancelled in the same hold.
                    (Phase::InLine, ticket) if ticket != record.task.ticket() => Phase::Held,
                    (phase, _) => phase,
                },
                phase => phase,
            }
        };
        let tasks = (0..pool.tasks.len()).map(|index| (index, phase(index)));
        let unstarted = Vec::from_iter(tasks.filter(|(_, phase)| phase.is_waiting()));
        let in_line = unstarted.iter().filter(|it| it.1 == Phase::InLine);
        Self {
            pool,
            joiners: asleep.clone(),
            asleep,
            line: in_line.map(|it| it.0).collect(),
            unstarted,
            turns,
        }
    }

    /// Gives the slots of the threads that never wake.
    fn play(mut self, time_outs: TimeOuts) -> Vec<usize> {
        loop {
            let wakes = |it: &Sleeper<'_>| match it.need {
                Need::Tasks(wait) if wait.is_timed && time_outs == TimeOuts::End => true,
                Need::Tasks(wait) => wait.tasks.iter().any(|task| self.has_returned(*task)),
                Need::Room(task) => task.is_some_and(|it| self.has_returned(it)) || self.fits(task),
            };
            let runs = |(task, phase): &(usize, Phase)| self.can_run(*task, *phase);
            if let Some(index) = self.asleep.iter().position(wakes) {
                self.asleep.remove(index);
            } else if let Some(index) = self.unstarted.iter().position(runs) {
                self.unstarted.remove(index);
            } else {
                return self.asleep.iter().map(|it| it.slot).collect();
            }
        }
    }

    fn meta(&self, task: usize) -> &'a Meta {
        self.pool.tasks[task].task.meta()
    }

    /// Whether the task had yet to start when the play began.
    fn is_to_come(&self, task: usize) -> bool {
        let record = &self.pool.tasks[task];
        record.task.phase() < Phase::Running || self.pool.has_just_deadlocked(task)
    }

    fn has_returned(&self, task: usize) -> bool {
        let mut frames = self.asleep.iter().flat_map(|it| &it.thread.frames);
        self.unstarted.iter().all(|it| it.0 != task) && frames.all(|it| it.task != Some(task))
    }

    fn sleeping_workers(&self) -> usize {
        let is_worker = |it: &&Sleeper<'_>| it.thread.runner.worker().is_some();
        self.asleep.iter().filter(is_worker).count()
    }

    /// A worker that is awake comes free, and a pool below its max can start one.
    fn has_worker(&self) -> bool {
        self.sleeping_workers() < self.pool.ledger.settings().max_threads
    }

    /// The task that had this one's key when the play began.
    fn key_holder(&self, task: usize) -> Option<usize> {
        let tasks = &self.pool.tasks;
        (0..tasks.len()).find(|it| tasks[*it].shares_key(&tasks[task]) && tasks[*it].has_key())
    }

    /// The task of the same key that was first in line when the play began, if that is an earlier one.
    fn ahead_in_line(&self, task: usize) -> Option<usize> {
        let (tasks, ticket) = (&self.pool.tasks, |it: &usize| {
            self.pool.tasks[*it].task.ticket()
        });
        let first = (self.line.iter().copied())
            .filter(|it| tasks[*it].shares_key(&tasks[task]))
            .min_by_key(ticket);
        let is_yet_to_come = tasks[task].task.phase() == Phase::Timed;
        first.filter(|first| is_yet_to_come || ticket(first) < ticket(&task))
    }

    fn ahead(&self, task: usize) -> Option<usize> {
        let is_holder = self.pool.tasks[task].has_key();
        (!is_holder).then(|| self.key_holder(task).or_else(|| self.ahead_in_line(task)))?
    }

    /// Whether `task` needs an `earlier` one to have its turn at their key.
    fn comes_after(&self, task: usize, earlier: usize) -> bool {
        let tasks = &self.pool.tasks;
        let is_yet_to_come = |it: usize| tasks[it].task.phase() == Phase::Timed;
        let place = |it: usize| {
            (
                is_yet_to_come(it),
                self.line.contains(&it),
                tasks[it].task.ticket(),
            )
        };
        tasks[task].shares_key(&tasks[earlier])
            && !tasks[task].has_key()
            && place(earlier) < place(task)
    }

    fn has_slot(&self, task: usize, joiner: Option<&Sleeper<'_>>) -> bool {
        let Some(group) = &self.meta(task).group else {
            return true;
        };
        let slots = |it: &Sleeper<'_>| it.thread.slots_in(group);
        let taken: usize = self.asleep.iter().map(slots).sum();
        taken < self.pool.max_running(group) || joiner.is_some_and(|it| slots(it) > 0)
    }

    fn can_run(&self, task: usize, phase: Phase) -> bool {
        let is_needed = |it: &usize| {
            *it == task || self.ahead(*it) == Some(task) || self.comes_after(*it, task)
        };
        let would_run = |it: &&Sleeper<'_>| match it.need {
            Need::Tasks(wait) => {
                wait.help == Help::WhenBusy
                    && wait
                        .tasks
                        .iter()
                        .filter(|it| self.is_to_come(**it))
                        .any(is_needed)
            }
            Need::Room(_) => false,
        };
        let on_worker = || {
            self.has_worker()
                && self.has_slot(task, None)
                && (phase != Phase::InLine || self.fits(Some(task)))
        };
        let mut joiners = self.joiners.iter().filter(would_run);
        self.ahead(task).is_none_or(|it| self.has_returned(it))
            && (self.turns == Turns::OfHolder
                || !self.unstarted.iter().any(|it| self.comes_after(task, it.0)))
            && (on_worker() || joiners.any(|it| self.has_slot(task, Some(it))))
    }

    /// The tasks that have a place in the queue. A retrying task keeps one while a joiner runs it.
    fn placed(&self) -> Vec<usize> {
        let frames = self.asleep.iter().flat_map(|it| &it.thread.frames);
        let joined = frames.filter(|it| it.starter.is_joiner());
        let retries = joined
            .filter_map(|it| it.task)
            .filter(|it| self.meta(*it).kind == Kind::Retrying);
        let waiting = self.unstarted.iter().filter(|it| it.1 != Phase::InLine);
        let tasks = &self.pool.tasks;
        let resting =
            (0..tasks.len()).filter(|it| tasks[*it].is_between_attempts() && !self.has_worker());
        (waiting.map(|it| it.0).chain(retries).chain(resting)).collect()
    }

    /// Whether there is room for a task that is in line, or for a permit.
    fn fits(&self, task: Option<usize>) -> bool {
        let (settings, placed) = (self.pool.ledger.settings(), self.placed());
        // A permit stands for a task, which needs a worker.
        let permits = self.pool.ledger.backlog.permits() * usize::from(!self.has_worker());
        let free = (settings.queue.capacity()).saturating_sub(placed.len() + permits);
        let bound = (settings.queue.capacity()).saturating_add(settings.max_threads);
        let is_worker_spare = self.has_worker() && placed.len() + self.sleeping_workers() < bound;
        let Some(task) = task else {
            return free > 0 || is_worker_spare;
        };
        let first = self.ahead_in_line(task);
        let is_earlier = |it: &&usize| {
            Some(**it) == first || self.turns == Turns::OfAllEarlier && self.comes_after(task, **it)
        };
        let mut earlier = self.line.iter().filter(is_earlier);
        if earlier.any(|it| !self.has_returned(*it) && !self.fits(Some(*it))) {
            return false;
        }
        let Meta { key, group, .. } = self.meta(task);
        let is_key_free = self.key_holder(task).is_none_or(|it| self.has_returned(it));
        let is_queued = |it: &&usize| !self.pool.tasks[**it].is_running;
        let of_key = (placed.iter().filter(is_queued))
            .filter(|it| key.is_some() && self.meta(**it).key == *key);
        let of_group = placed
            .iter()
            .filter(|it| group.is_some() && self.meta(**it).group == *group);
        let has_key_room = of_key.count() < settings.max_queued_per_key.unwrap_or(usize::MAX);
        (is_key_free || has_key_room) && of_group.count() < free
            || is_key_free && is_worker_spare && self.has_slot(task, None)
    }
}

/// The threads that could never go on, with and without their time-outs.
#[derive(Default)]
pub(super) struct Stuck {
    for_good: Vec<usize>,
    until_time_outs: Vec<usize>,
}

impl Simulation {
    /// The oracle has no record of bare closures, nor of when the system will give a thread.
    fn suits_oracle(&self) -> bool {
        Arc::strong_count(&self.bare) == 1
            && !self.has_refused_thread
            && self.workers().count() <= self.ledger.settings().max_threads
    }

    pub(super) fn has_just_deadlocked(&self, task: usize) -> bool {
        let record = &self.tasks[task];
        record.task.state().has(Mark::Deadlocked) && !record.was_deadlocked
    }

    fn stuck(&self, failed: &[usize], woken: Woken) -> Stuck {
        let playout = || Playout::new(self, failed, woken, Turns::OfAllEarlier);
        let until_time_outs = playout().play(TimeOuts::Ignored);
        if until_time_outs.is_empty() {
            return Stuck::default();
        }
        Stuck {
            for_good: playout().play(TimeOuts::End),
            until_time_outs,
        }
    }

    /// This comes before the ledger is reconciled. `None` if no thread sleeps.
    pub(super) fn foresee(&mut self) -> Option<Stuck> {
        let sleeps = |it: &Thread| matches!(it.doing, Doing::Blocked(_) | Doing::AwaitingRoom(..));
        self.threads().any(sleeps).then_some(())?;
        // A wait may also fail earlier in the hold, when a thread is ordered.
        for task in 0..self.tasks.len() {
            if !self.has_just_deadlocked(task) {
                let record = &mut self.tasks[task];
                record.last_place = (record.task.phase(), record.task.ticket());
            }
        }
        Some(self.stuck(&[], Woken::SleepsAgain))
    }

    fn doing(&self, slot: usize) -> Option<&Doing> {
        self.threads[slot].as_ref().map(|it| &it.doing)
    }

    fn join_of(&self, slot: usize) -> Option<&Wait> {
        let frame = self.threads[slot].as_ref()?.frames.last()?;
        frame
            .wait
            .as_ref()
            .filter(|_| matches!(self.doing(slot), Some(Doing::Blocked(_))))
    }

    /// A recursion that has used up its stack fails at once, and does not wait for time-outs.
    fn is_too_deep(&self, slot: usize) -> bool {
        self.join_of(slot)
            .is_some_and(|it| it.help == Help::NoStack)
    }

    /// The failures in the last hold of the lock, each with all the threads that it has woken.
    fn failures(&self, answered: &[usize]) -> Vec<Vec<usize>> {
        let is_refused = |slot: &&usize| match self.doing(**slot) {
            Some(Doing::Answered(Answer::Refused(reason, _), _)) => {
                *reason == RejectReason::WouldDeadlock
            }
            _ => false,
        };
        let joiners = |task: usize| {
            let awaits = |slot: &usize| {
                self.join_of(*slot)
                    .is_some_and(|it| it.tasks.contains(&task))
            };
            (0..CLOCK).filter(awaits).collect()
        };
        let tasks = (0..self.tasks.len()).filter(|it| self.has_just_deadlocked(*it));
        let refusals = answered.iter().filter(is_refused).map(|it| vec![*it]);
        refusals.chain(tasks.map(joiners)).collect()
    }

    /// No wait fails that would have ended.
    pub(super) fn check_failures(&mut self, before: &Stuck, answered: &[usize]) {
        let failures = self.failures(answered);
        if self.suits_oracle() {
            for threads in &failures {
                self.check_failure(threads, &failures.concat(), answered, before);
            }
            self.deadlocks += failures.len();
        }
        for record in &mut self.tasks {
            record.was_deadlocked = record.task.state().has(Mark::Deadlocked);
        }
    }

    /// One of the `threads` must have been stuck `before` the ledger was reconciled, or else by what the
    /// ledger did then, such as giving the last place to another. `failed` has every failure's threads.
    fn check_failure(
        &self,
        threads: &[usize],
        failed: &[usize],
        answered: &[usize],
        before: &Stuck,
    ) {
        let others = Vec::from_iter(failed.iter().copied().filter(|it| !threads.contains(it)));
        let was_stuck = |slot: &usize| {
            let after = [
                self.stuck(failed, Woken::SleepsAgain),
                self.stuck(failed, Woken::GoesOn),
                // The rest of those that wait for the same task may have been awake already.
                self.stuck(&[&others[..], &[*slot]].concat(), Woken::GoesOn),
                // A task that was cancelled for it may have left its place to a waiter.
                self.stuck(&[failed, answered].concat(), Woken::GoesOn),
            ];
            after.iter().chain([before]).any(|stuck| {
                stuck.for_good.contains(slot)
                    || self.is_too_deep(*slot) && stuck.until_time_outs.contains(slot)
            })
        };
        assert!(
            threads.iter().any(was_stuck),
            "the wait of {threads:?} has failed, and would have ended"
        );

        let is_stuck_alone = |asleep: &[usize], turns| {
            let stuck = Playout::new(self, asleep, Woken::GoesOn, turns).play(TimeOuts::End);
            asleep.iter().any(|it| stuck.contains(it))
        };
        assert!(
            threads.iter().any(|it| self.is_too_deep(*it))
                || is_stuck_alone(threads, Turns::OfAllEarlier)
                || !is_stuck_alone(&others, Turns::OfHolder),
            "the wait of {threads:?} would have ended once another had failed"
        );
    }

    /// No wait is left that could never end.
    pub(super) fn check_waits(&self) {
        if self.suits_oracle() {
            let stuck = Playout::new(self, &[], Woken::GoesOn, Turns::OfHolder).play(TimeOuts::End);
            assert!(stuck.is_empty(), "the waits of {stuck:?} could never end");
        }
    }
}
