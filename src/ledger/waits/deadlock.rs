//! What is to be done about a wait that cannot end.

use std::ops::ControlFlow::{self, Break, Continue};

use super::scene::{Prospect, Scene};
use super::search::{Finding, Search, TimeOuts};
use super::threads::Help;
use crate::ledger::catch_up::Outside;
use crate::task::{Runner, TaskRef, Ticket, Until};

/// What is to become of a wait.
pub(super) enum Verdict {
    Leave,
    /// It must be searched again after any change.
    Watch,
    Act(Action),
}

impl Verdict {
    /// This is for a wait that needs nothing done just now.
    fn after(finding: &Finding) -> Self {
        if finding.is_provisional {
            Self::Watch
        } else {
            Self::Leave
        }
    }
}

/// What the ledger must do about a wait.
pub(in crate::ledger) enum Action {
    /// Start this task on the thread that waits.
    Help(Runner, TaskRef),
    /// Wake a thread that has named only some of its tasks, all of them stuck, so that it names more.
    CallForNames(Runner),
    /// Raise an adaptive pool's limit to this.
    RaiseLimit(usize),
    /// End this wait for room with `WouldDeadlock`.
    Refuse(Ticket),
    /// End this thread's wait for this task with `WouldDeadlock`.
    Fail(Runner, TaskRef),
    /// As `Fail`, and cancel the task, so that an endless recursion ends.
    Cancel(Runner, TaskRef),
}

impl<O: Outside> Scene<'_, O> {
    /// What must be done for a thread's wait to be able to end, if anything.
    pub(super) fn resolve(&self, runner: Runner) -> Verdict {
        if let Some(join) = self.threads.join(runner)
            && let Prospect::Joiner(task) = self.prospect(&join.awaited.tasks, runner, join.help)
        {
            return Verdict::Act(Action::Help(runner, task.clone()));
        }
        let hurried = Search::run(self, runner, TimeOuts::Ignored);
        if hurried.stuck.is_empty() {
            return Verdict::after(&hurried);
        }
        let is_partial = |it: &&Runner| {
            self.threads
                .join(**it)
                .is_some_and(|join| !join.awaited.is_complete())
        };
        if let Some(&joiner) = hurried.stuck.iter().find(is_partial) {
            return Verdict::Act(Action::CallForNames(joiner));
        }
        let stuck = match self.at_higher_limit(runner, TimeOuts::Ignored, hurried.stuck) {
            Continue(stuck) => stuck,
            Break(raise) => return Verdict::Act(raise),
        };
        if let Some(help) = self.last_resort(&stuck) {
            return Verdict::Act(help);
        }
        let patient = Search::run(self, runner, TimeOuts::Awaited);
        let verdict = Verdict::after(&patient);
        let for_good = match self.at_higher_limit(runner, TimeOuts::Awaited, patient.stuck) {
            Continue(stuck) => stuck,
            Break(raise) => return Verdict::Act(raise),
        };
        (self.break_circle(for_good, stuck)).map_or(verdict, Verdict::Act)
    }

    /// Raises an adaptive pool's limit if that frees a stuck wait, and else gives the threads that
    /// would be stuck even then. No wait may fail for a limit that the pool has chosen itself.
    fn at_higher_limit(
        &self,
        runner: Runner,
        time_outs: TimeOuts,
        stuck: Vec<Runner>,
    ) -> ControlFlow<Action, Vec<Runner>> {
        let Some(capacity) = self
            .capacity
            .with_higher_ceiling()
            .filter(|_| !stuck.is_empty())
        else {
            return Continue(stuck);
        };
        let stuck = Search::run(&Self { capacity, ..*self }, runner, time_outs).stuck;
        if stuck.is_empty() {
            Break(Action::RaiseLimit(capacity.ceiling()))
        } else {
            Continue(stuck)
        }
    }

    fn last_resort(&self, stuck: &[Runner]) -> Option<Action> {
        stuck.iter().find_map(|&runner| {
            let join = self.threads.join(runner)?;
            let tasks = &join.awaited.tasks;
            match (join.help, self.prospect(tasks, runner, Help::WhenBusy)) {
                (Help::LastResort, Prospect::Joiner(task)) => {
                    Some(Action::Help(runner, task.clone()))
                }
                _ => None,
            }
        })
    }

    /// Ends a wait that the other stuck ones depend on. One that only waits behind a circle of others
    /// will end once that is broken. So this frees one victim after another in thought, and chooses the
    /// last, which is stuck even if all the others fail.
    fn break_circle(
        &self,
        mut for_good: Vec<Runner>,
        until_time_outs: Vec<Runner>,
    ) -> Option<Action> {
        let capacity = self.capacity.with_higher_ceiling().unwrap_or(self.capacity);
        let (scene, mut action) = (Self { capacity, ..*self }, None);
        let mut freed = Vec::new();
        while let Some((victim, failure)) = self.victim(&for_good) {
            action = Some(failure);
            freed.push(victim);
            for_good = Search::still_stuck(&scene, for_good, &freed, TimeOuts::Awaited);
        }
        // A recursion that has used up a stack fails at once, and not at its outer levels' time-outs.
        let left = Search::still_stuck(&scene, until_time_outs, &freed, TimeOuts::Ignored);
        self.too_deep(&left).map(|(_, cancel)| cancel).or(action)
    }

    fn too_deep(&self, stuck: &[Runner]) -> Option<(Runner, Action)> {
        let (runner, task) = self.newest_with_unstarted(stuck, |help| help == Help::NoStack)?;
        Some((runner, Action::Cancel(runner, task)))
    }

    /// Chooses the wait that fails. A wait for room loses least, since its task comes back. A wait for
    /// a task that runs is at fault only if nothing else is.
    fn victim(&self, stuck: &[Runner]) -> Option<(Runner, Action)> {
        let for_room = stuck.iter().filter_map(|&runner| {
            let wait = self.threads.asleep(runner).filter(|it| it.join.is_none())?;
            Some((*wait.room.last()?, runner))
        });
        if let Some((ticket, runner)) = for_room.max() {
            return Some((runner, Action::Refuse(ticket)));
        }
        if let Some(too_deep) = self.too_deep(stuck) {
            return Some(too_deep);
        }
        let for_running = || {
            stuck.iter().find_map(|&runner| {
                let awaited = &self.threads.join(runner)?.awaited;
                // A scope cannot end before its running tasks have.
                (awaited.until == Until::Settled).then(|| (runner, awaited.tasks[0].clone()))
            })
        };
        let unstarted = self.newest_with_unstarted(stuck, |_| true);
        let (runner, task) = unstarted.or_else(for_running)?;
        Some((runner, Action::Fail(runner, task)))
    }

    fn newest_with_unstarted(
        &self,
        stuck: &[Runner],
        counts: impl Fn(Help) -> bool,
    ) -> Option<(Runner, TaskRef)> {
        let joins = stuck.iter().filter_map(|&runner| {
            let wait = self.threads.asleep(runner)?;
            let join = wait.join.as_ref().filter(|join| counts(join.help))?;
            let task = (join.awaited.tasks.iter()).find(|task| task.phase().is_waiting())?;
            Some((wait.began, runner, task))
        });
        let (_, runner, task) = joins.max_by_key(|(began, ..)| *began)?;
        Some((runner, task.clone()))
    }
}
