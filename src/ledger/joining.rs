//! A worker that waits for a task of its own pool: when it runs the task, and when it must give up.

use std::sync::Arc;

use super::agenda::Alarm;
use super::blocked::{Joiner, Wait};
use super::books::Ledger;
use super::effects::Effect;
use super::outside::Outside;
use super::starting::{Hindrance, Nesting, Starter};
use crate::controller::Reason;
use crate::key::Key;
use crate::queue::Taken;
use crate::reason::RejectReason;
use crate::stats::DropCause;
use crate::sync::Signal;
use crate::task::{Help, Mark, Phase, TaskRef, WorkerId};

/// Says whether the joiner is in a task of this group.
type InGroup<'a> = &'a dyn Fn(&Key) -> bool;

impl<O: Outside> Ledger<O> {
    /// Takes a task out of turn for a worker that waits for it, or else the one that has its key.
    pub(crate) fn start_joined(
        &mut self,
        task: &TaskRef,
        joiner: Joiner,
        in_group: InGroup<'_>,
    ) -> Option<(Taken, Starter)> {
        let (task, starter) = self.joinable(task, joiner, in_group)?;
        Some((self.start_waiting(&task, starter)?, starter))
    }

    /// The task that must return before anything happens to this one.
    fn next_for<'a>(&'a self, task: &'a TaskRef) -> &'a TaskRef {
        let ahead = self
            .ahead_in_key(task)
            .filter(|_| task.phase().is_waiting());
        ahead.unwrap_or(task)
    }

    fn joinable(
        &mut self,
        task: &TaskRef,
        joiner: Joiner,
        in_group: InGroup<'_>,
    ) -> Option<(TaskRef, Starter)> {
        let next = Some(self.next_for(task))
            .filter(|next| next.phase().is_waiting())?
            .clone();
        let starter = Starter::Joiner(Nesting {
            has_stack: joiner.has_stack,
            is_in_group: next.meta().group.as_ref().is_some_and(in_group),
        });
        self.may_start(Some(&next), starter).ok()?;
        let is_time = match joiner.help? {
            Help::Join | Help::Always if next.is(task) => true,
            Help::Join | Help::Always | Help::WhenBusy => {
                // A free worker is no help to a task that its group or the line holds back.
                let is_passed_over = next.phase() == Phase::InLine
                    || self.may_start(Some(&next), Starter::Worker) == Err(Hindrance::Group)
                        && self.groups.startable() == 0;
                is_passed_over || self.free_workers() == 0
            }
            Help::LastResort => self.life.is_paused() || self.cannot_go_on(Some(joiner.id)),
        };
        is_time.then_some((next, starter))
    }

    /// In a pause, a task that a free worker must run, since the worker that waits for it cannot.
    pub(super) fn joined_in_pause(&self) -> Option<&TaskRef> {
        let starter = Starter::Joiner(Nesting {
            has_stack: true,
            is_in_group: false,
        });
        let may_start = |task: &&TaskRef| {
            task.phase().is_waiting()
                && self.may_start(Some(task), starter).is_ok()
                && (task.phase() != Phase::InLine || self.is_within_bound())
        };
        let waits = self.life.is_paused().then(|| self.blocked.iter())?;
        waits
            .filter(|wait| wait.joiner.help.is_none() || !wait.joiner.has_stack)
            .map(|wait| self.next_for(&wait.task))
            .find(may_start)
    }

    /// Wakes or asks for a worker for [`Self::joined_in_pause`], unless one is on its way.
    pub(super) fn staff_join_in_pause(&mut self) {
        if self.joined_in_pause().is_none() || self.workers.is_starting() {
            return;
        }
        let active = self.census().active;
        if active >= self.ceiling() || self.awake() > active {
            return;
        }
        match self.idle.wake() {
            Some(worker) => self.effects.push(Effect::Unpark(worker)),
            None if self.workers.warming() > 0 || self.workers.is_one_wanted() => {}
            None => self.workers.want_one(),
        }
    }

    /// Counts a worker as blocked until [`Self::unblock`]. False if it should look again instead.
    pub(crate) fn block(
        &mut self,
        task: &TaskRef,
        joiner: Joiner,
        in_group: InGroup<'_>,
        signal: &Arc<Signal>,
    ) -> bool {
        if self.joinable(task, joiner, in_group).is_some() {
            return false;
        }
        if let Some(circle) = self.circle_closed_by(task, joiner) {
            // The wait for a key is the one at fault, whichever wait began last.
            let is_for_key = |task: &TaskRef| task.phase() == Phase::Held;
            let other = (circle.into_iter()).find(|wait| is_for_key(&wait.task));
            match other.filter(|_| !is_for_key(task)) {
                Some(wait) => self.end_as_deadlocked(&wait.task, Some(&wait.signal)),
                None => {
                    self.end_as_deadlocked(task, None);
                    return false;
                }
            }
        }
        let group = self.next_for(task).meta().group.clone();
        self.blocked.add(Wait {
            not_in: group.filter(|group| !in_group(group)),
            joiner,
            task: task.clone(),
            signal: Arc::clone(signal),
            is_early: task.phase() < Phase::Running,
        });
        true
    }

    pub(crate) fn unblock(&mut self, worker: WorkerId) {
        self.blocked.remove(worker);
    }

    fn end_as_deadlocked(&mut self, task: &TaskRef, sleeper: Option<&Signal>) {
        task.mark(Mark::Deadlocked);
        if let Some(signal) = sleeper {
            self.effects.push(Effect::Unpark(signal.raise().clone()));
        }
        self.effects.push(Effect::Nudge(task.clone()));
    }

    /// Follows who waits for whom, and gives the others' waits if that leads back to the joiner. A
    /// wait that has another way to end is no link in the chain.
    fn circle_closed_by(&self, task: &TaskRef, joiner: Joiner) -> Option<Vec<Wait>> {
        let is_binding =
            |joiner: Joiner| !matches!(joiner.help, Some(Help::WhenBusy | Help::LastResort));
        let mut awaited =
            Some(task).filter(|task| is_binding(joiner) || task.phase() == Phase::Held)?;
        let mut links = Vec::new();
        while links.len() <= self.blocked.len() && !awaited.phase().is_settled() {
            let runner = self.next_for(awaited).runner()?;
            if runner == joiner.id {
                return Some(links.into_iter().cloned().collect());
            }
            let wait = (self.blocked.get(runner)).filter(|wait| is_binding(wait.joiner))?;
            links.push(wait);
            awaited = &wait.task;
        }
        None
    }

    /// Whether only another worker can end a wait. Time ends that for a timer, and the user that for
    /// a task which was handed back.
    fn is_stuck(&self, wait: &Wait) -> bool {
        let next = self.next_for(&wait.task);
        !wait.task.phase().is_settled() && (next.phase().is_waiting() || next.runner().is_some())
    }

    fn stuck_workers(&self, also: Option<WorkerId>) -> usize {
        let is_other = |id| !self.line.has_worker(id) && Some(id) != also;
        let blocked = self
            .blocked
            .iter()
            .filter(|wait| is_other(wait.joiner.id) && self.is_stuck(wait));
        self.line.workers()
            + blocked.count()
            + usize::from(also.is_some_and(|id| !self.line.has_worker(id)))
    }

    /// Whether nothing would happen any more, if `also` were stuck too.
    fn cannot_go_on(&mut self, also: Option<WorkerId>) -> bool {
        if self.stuck_workers(also) == 0 || self.workers.is_starting() {
            return false;
        }
        // In this order, since a task that ends before the census may have been waited for.
        let (census, stuck) = (self.census(), self.stuck_workers(also));
        let pending = census.ready
            + self.occupancy.permits()
            + self.agenda.of(Alarm::Attempt).len()
            + self.occupancy.on_callers();
        let others_have_nothing = pending == 0 && !self.life.is_paused();
        stuck >= census.active.max(1)
            && (others_have_nothing || stuck >= self.workers.count().min(self.ceiling()))
    }

    /// Wakes each blocked worker that can now run a task, or that `must_look`.
    pub(super) fn rouse_blocked(&mut self, must_look: impl Fn(&TaskRef) -> bool) {
        let waits = self
            .blocked
            .iter()
            .filter(|wait| wait.is_early || must_look(&wait.task));
        for wait in waits.cloned().collect::<Vec<_>>() {
            let may_be_in = &|group: &Key| wait.not_in.as_ref() != Some(group);
            if must_look(&wait.task) || self.joinable(&wait.task, wait.joiner, may_be_in).is_some()
            {
                self.effects
                    .push(Effect::Unpark(wait.signal.raise().clone()));
            }
        }
    }

    /// When the workers all wait for each other, the pool grows, or one of them gives way.
    #[cold]
    pub(super) fn break_deadlock(&mut self) {
        while self.cannot_go_on(None) && !self.awaits_time_out() && !self.will_grow() {
            // That look may have been the first to see a task's end, and so room for a waiter.
            if self.next_to_serve().is_some() {
                match self.serve_line() {
                    true => continue,
                    false => return,
                }
            }
            if let Some(ticket) = self.line.newest_of_workers() {
                self.turn_away(ticket, RejectReason::WouldDeadlock, Effect::Wake);
                continue;
            }
            let could_help =
                |wait: &&Wait| wait.joiner.help.is_some() && wait.task.phase().is_waiting();
            let waits = self.blocked.iter().filter(could_help);
            let Some(wait) = waits.max_by_key(|wait| !wait.joiner.has_stack) else {
                return;
            };
            let (task, has_stack) = (wait.task.clone(), wait.joiner.has_stack);
            self.effects
                .push(Effect::Unpark(wait.signal.raise().clone()));
            task.mark(Mark::Deadlocked);
            match has_stack {
                true => self.effects.push(Effect::Nudge(task)),
                false => self.abort(&task, DropCause::Cancelled),
            }
        }
    }

    /// Whether a wait with a time-out may be left to end the deadlock. A recursion that has used up a
    /// stack fails at once, and not when the time-outs of its outer levels pass.
    fn awaits_time_out(&self) -> bool {
        let has_time_out =
            |wait: &Wait| wait.joiner.help == Some(Help::LastResort) && wait.joiner.has_stack;
        let is_too_deep = |wait: &Wait| !wait.joiner.has_stack && wait.task.phase().is_waiting();
        self.blocked.iter().any(has_time_out) && !self.blocked.iter().any(is_too_deep)
    }

    /// Sees that another worker comes, if one would help and may.
    fn will_grow(&mut self) -> bool {
        let would_help = match self.life.is_paused() {
            true => self.joined_in_pause().is_some(),
            false => self.census().ready > 0 || self.line_wants_thread(),
        };
        let (limit, max) = (self.ceiling(), self.settings.max_threads);
        let limit = self.census().active.max(limit) + 1;
        if !would_help || self.workers.retry_at().is_some() && self.workers.count() < limit {
            return false;
        }
        if !self.is_below_ceiling() && limit <= max && self.sizing.is_some() {
            self.resize(|sizing| {
                sizing.raise_to(limit);
                Some(Reason::Deadlock)
            });
            self.serve_line();
            self.staff_join_in_pause();
            return true;
        }
        let lacks_stack = self.blocked.iter().any(|wait| !wait.joiner.has_stack);
        if lacks_stack && self.is_below_ceiling() && !self.workers.is_one_wanted() {
            self.workers.want_one();
        }
        self.owes_thread()
    }
}
