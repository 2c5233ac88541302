//! A worker's loop: take a task, run it, and search, park or retire when there is none.

use std::mem;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use super::activity::Monitor;
use super::locals::{Alert, drop_locals, drop_stale, keep_locals};
use super::lock::{Locked, lock};
use super::perform::{Outcome, drop_if_unwanted, finish, is_timed_or_late, perform};
use super::shared::{Duty, Shared};
use super::submitted;
use super::worker_side::WorkerSide;
use crate::key::Key;
use crate::ledger::{Next, Outside, Run, Searchers, Starter};
use crate::queue::{Front, Taken};
use crate::stats::DropCause;
use crate::sync::{Clock, MutexGuard, Parker, Spinner, Spinning, Tick, pause_until};
use crate::task::{Called, Finished, Notice, Ready, Role, Runner, StopSignal, WorkerId, contain};

/// How long after taking a batch a worker lets the next one gather: this, and more for each task.
/// A refill costs the submitters several cache misses, so batches had better be large. The part for
/// each task is small, since it is wasted on callers who wait for this batch before they go on.
const GATHER: Duration = Duration::from_micros(2);
const GATHER_EACH: Duration = Duration::from_nanos(150);
const MOST_COUNTED: usize = 96;
/// A caller who waits for a result ends that pause. It will mostly do so again, so the hint is kept
/// for this many pauses, which saves moving its cache line for each.
const FORGET_AWAITER_EVERY: u8 = 4;

const TRIM_AFTER: Duration = Duration::from_millis(200);

/// Whether a worker that finds no task may still spin before it parks.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Search {
    Allowed,
    Spent,
}

struct Worker<'a> {
    shared: &'a Shared,
    id: WorkerId,
    side: &'a WorkerSide,
    searchers: &'a Searchers,
    monitor: Option<Monitor>,
    parker: Parker,
    stale_locals: Arc<Alert>,
    spinner: Spinner,
    is_searcher: bool,
    /// When to refill next, if the last refill brought a batch and a larger one could gather.
    next_batch: Option<Tick>,
    /// Counts its pauses for a batch, and wraps.
    pauses: u8,
    idle_since: Option<Tick>,
}

/// Returns when the worker has retired and run its stop hook, or has forked and this is the child.
pub(super) fn work(shared: &Shared, id: WorkerId, first_task: Option<Taken>) {
    shared.id.take_role(Role::Worker(id));
    shared.observe(|observer| observer.worker_started());
    let parker = Parker::new();
    let mut worker = Worker {
        shared,
        id,
        side: &shared.side,
        searchers: shared.side.searchers(),
        monitor: (shared.activities()).map(|all| all.monitor(id, shared.thread_name(id.0))),
        stale_locals: keep_locals(shared.pool_ref(), parker.unparker().clone()),
        parker,
        spinner: Spinner::new(Spinning::InFlow),
        is_searcher: false,
        next_batch: None,
        pauses: 0,
        idle_since: None,
    };
    StopSignal::govern(Some(&shared.stop), || {
        shared.call_hook(&shared.hooks.thread_start);
        let mut next = first_task.or_else(|| {
            let mut pool = worker.lock();
            pool.warm_up();
            worker.find(pool, Search::Allowed)
        });
        while let Some(task) = next {
            next = worker.run(task);
        }
    });
    drop(worker);
    shared.id.take_role(Role::Auxiliary);
    drop_locals();
    shared.call_hook(&shared.hooks.thread_stop);
}

#[inline(always)]
fn next_turn(monitor: Option<&Monitor>) {
    if let Some(monitor) = monitor {
        monitor.next_turn();
    }
}

/// Waits a moment for a group's next task, if the group is owed time and its client is prompt.
#[inline]
fn anticipate(pool: &mut Locked<'_>, group: &Key) {
    /// The system makes the sleep longer than this.
    const LOOK_EVERY: Duration = Duration::from_micros(20);
    if let Some(wait) = pool.anticipated(group) {
        // Another worker may serve the group meanwhile, which must not make this wait longer.
        let until = Clock::System.after(wait);
        while pool.anticipated(group).is_some() && !Clock::System.has_reached(until) {
            pool.unlocked(|| thread::sleep(LOOK_EVERY));
        }
    }
}

impl<'a> Worker<'a> {
    /// Runs a task, and gives the next. `None` once the worker has retired.
    #[inline]
    fn run(&mut self, task: Taken) -> Option<Taken> {
        let shared = self.shared;
        next_turn(self.monitor.as_ref());
        let (outcome, run) = perform(shared, task, self.starter(), self.monitor.as_ref());
        next_turn(self.monitor.as_ref());
        if !self.goes_on() {
            return None;
        }
        let front = match (outcome, run) {
            (outcome, Some(run)) => return self.finish(run, outcome),
            (Outcome::Ran, None) => self.side.end_task(),
            (Outcome::Result(result), None) => self.publish(result),
            (Outcome::Expired(task), None) => {
                let run = Run {
                    task: None,
                    started: None,
                    starter: self.starter(),
                };
                let release = || self.lock().end_run(&run);
                task.discard_then(DropCause::Expired, shared, release);
                self.side.lock_front()
            }
            (Outcome::Again(..), None) => unreachable!("such a task has a `Run`"),
        };
        self.next(front)
    }

    /// Ends a task and takes the next in one hold of the main lock, unless a waker comes between.
    #[inline(never)]
    fn finish(&mut self, run: Run, outcome: Outcome) -> Option<Taken> {
        let mut outcome = drop_if_unwanted(self.shared, outcome);
        if run.can_end_in_front() {
            let front = self.side.lock_front();
            outcome = match outcome {
                outcome if front.needs_attention() => outcome,
                Outcome::Ran => return self.end_in_front(front, run, None),
                Outcome::Result(result) => match result.try_publish() {
                    Ok(notice) => return self.end_in_front(front, run, Some(notice)),
                    Err(unwanted) => Outcome::Result(unwanted),
                },
                outcome => outcome,
            };
        }
        let mut pool = self.lock();
        if let Some(notice) = finish(&mut pool, &run, outcome).filter(|notice| notice.is_awaited())
        {
            pool.unlocked(|| notice.deliver(self.shared));
        }
        if let Some(group) = &run.meta().group {
            anticipate(&mut pool, group);
        }
        drop(run);
        self.find(pool, Search::Allowed)
    }

    /// Ends a task that has settled, without the main lock, and takes the next.
    #[inline]
    fn end_in_front(
        &mut self,
        mut front: MutexGuard<'a, Front>,
        run: Run,
        notice: Option<Notice>,
    ) -> Option<Taken> {
        // The ledger may have begun to follow it before it settled.
        let followed = (!run.can_end_in_front()).then(|| run.task.clone());
        let followed = followed.flatten();
        let notice = notice.filter(Notice::is_awaited);
        let keyed = run.task.filter(|task| task.meta().key.is_some());
        let is_stream = keyed.is_some() && followed.is_none() && notice.is_none();
        match keyed {
            Some(task) => front.leave_returned(task),
            None => self.side.note_ending(&front),
        }
        if is_stream {
            // Such tasks come too slowly for a batch to begin by itself.
            self.next_batch
                .get_or_insert_with(|| Tick::now().plus(GATHER));
        } else if followed.is_some() || notice.is_some() {
            drop(front);
            if let Some(task) = followed {
                self.lock().notice_end(&task);
            }
            if let Some(notice) = notice {
                notice.deliver(self.shared);
            }
            front = self.side.lock_front();
        }
        self.next(front)
    }

    #[inline]
    fn lock(&self) -> Locked<'a> {
        lock(self.shared).on_duty(Duty::Tasks)
    }

    #[inline]
    fn starter(&self) -> Starter {
        Starter::Worker(Runner::Worker(self.id))
    }

    /// This comes after each task. False in a forked child, where the worker must touch nothing.
    #[inline(always)]
    fn goes_on(&self) -> bool {
        if self.shared.switches.is_single() {
            submitted::clear();
        }
        !self.shared.is_forked()
    }

    /// The result shows and the task's room comes free in one hold of the front lock. So whoever
    /// joins a task and submits again is never turned away by it.
    #[inline(always)]
    fn publish(&self, result: Finished) -> MutexGuard<'a, Front> {
        let wanted = result.is_wanted().then(|| self.side.lock_front());
        let Some(front) = wanted else {
            // Dropping the result is user code, so the worker still counts as busy.
            result.publish(self.shared);
            return self.side.end_task();
        };
        match result.try_publish() {
            Ok(published) => {
                self.side.note_ending(&front);
                if !published.is_awaited() {
                    return front;
                }
                drop(front);
                published.deliver(self.shared);
                self.side.lock_front()
            }
            Err(unwanted) => {
                drop(front);
                unwanted.publish(self.shared);
                self.side.end_task()
            }
        }
    }

    /// Runs tasks that have no options for as long as the front has them, and then takes the next task.
    #[inline]
    fn next(&mut self, mut front: MutexGuard<'a, Front>) -> Option<Taken> {
        loop {
            if !self.shared.hooks.watch_tasks() {
                // Two copies of the loop, so that the usual one need not ask for a monitor.
                let flow = match &self.monitor {
                    None => self.run_plain_tasks(front, None),
                    monitor => self.run_plain_tasks(front, monitor.as_ref()),
                };
                front = match flow {
                    Continue(front) => front,
                    Break(next) => return next,
                };
            }
            if front.needs_attention() {
                drop(front);
                return self.find(self.lock(), Search::Allowed);
            }
            if let Some(task) = front.pop() {
                return Some(task);
            }
            drop(front);
            front = match self.await_batch() {
                Continue(front) => front,
                Break(search) => return self.find(self.lock(), search),
            };
        }
    }

    /// Breaks with a task that it took and may not run, or with nothing in a forked child.
    #[inline(always)]
    fn run_plain_tasks(
        &self,
        mut front: MutexGuard<'a, Front>,
        monitor: Option<&Monitor>,
    ) -> ControlFlow<Option<Taken>, MutexGuard<'a, Front>> {
        let (shared, side) = (self.shared, self.side);
        while !front.needs_attention() && !shared.switches.watches_runs() {
            if let Some((work, stamp)) = front.pop_bare() {
                drop(front);
                if stamp.is_some_and(|stamp| is_timed_or_late(shared, stamp)) {
                    return Break(Some(Taken::new(Ready::Inline(work), stamp)));
                }
                next_turn(monitor);
                contain(shared, || work.call());
                next_turn(monitor);
                if !self.goes_on() {
                    return Break(None);
                }
                front = side.end_task();
            } else if monitor.is_none()
                && let Some(task) = front.pop_plain_cell()
            {
                drop(front);
                task.set_runner(Some(Runner::Worker(self.id)));
                let Called::Done(result) = task.call(shared, &mut |_| {}) else {
                    unreachable!("a plain task runs once");
                };
                if !self.goes_on() {
                    return Break(None);
                }
                front = self.publish(result);
            } else {
                break;
            }
        }
        Continue(front)
    }

    /// Waits a little for more tasks. Goes on if they came through the ring, and otherwise the worker
    /// needs the main lock.
    #[inline(never)]
    fn await_batch(&mut self) -> ControlFlow<Search, MutexGuard<'a, Front>> {
        let link = &self.shared.pool_ref;
        if link.may_spin() && link.is_awaited() {
            self.spinner.take_turns();
        }
        let is_worth_a_wait = self.next_batch.is_some() || !self.searchers.see_work();
        if is_worth_a_wait && self.become_searcher() {
            if let Some(gathered) = self.next_batch {
                pause_until(gathered, || link.is_awaited());
                self.pauses = self.pauses.wrapping_add(1);
                if self.pauses.is_multiple_of(FORGET_AWAITER_EVERY) {
                    link.set_awaited(false);
                }
            }
            if !self.search() {
                return Break(Search::Spent);
            }
        }
        if !self.searchers.see_work_only_in_ring() || self.stale_locals.is_raised() {
            return Break(Search::Allowed);
        }
        // The tasks' cells are on their way to this CPU while the search ends.
        let mut front = self.side.lock_front();
        let batch = front.look_at_ring();
        if self.is_searcher && !self.searchers.try_end() {
            return Break(Search::Allowed);
        }
        self.is_searcher = false;
        self.note_batch(batch.saturating_sub(usize::from(link.is_awaited())));
        Continue(front)
    }

    /// This many tasks have come beside the one that the worker takes now.
    #[inline]
    fn note_batch(&mut self, others: usize) {
        self.spinner.note_batch(others + 1);
        let pause = GATHER + GATHER_EACH * others.min(MOST_COUNTED) as u32;
        self.next_batch = (others > 0).then(|| Tick::now().plus(pause));
    }

    fn become_searcher(&mut self) -> bool {
        self.is_searcher = self.shared.pool_ref.may_spin() && self.searchers.begin();
        self.is_searcher
    }

    fn search(&self) -> bool {
        let streak = self.shared.pool_ref.searches();
        self.spinner.spin_in(streak, || self.searchers.see_work())
    }

    /// Takes a task, after one search if there is none. `None` once the worker has retired.
    #[inline(never)]
    fn find(&mut self, mut pool: Locked<'a>, mut search: Search) -> Option<Taken> {
        loop {
            if mem::take(&mut self.is_searcher) {
                pool.end_search();
            }
            self.next_batch = None;
            if self.stale_locals.is_raised() {
                // A destructor may be slow, so no task must count on this worker meanwhile.
                pool.begin_warming();
                pool.unlocked(drop_stale);
                pool.warm_up();
            }
            match pool.next_for_worker(self.id, &mut self.idle_since) {
                Next::Run(task, batch) => {
                    pool.end_flow();
                    self.note_batch(batch);
                    return Some(task);
                }
                Next::Retired => {
                    pool.unlocked(|| self.shared.arena.trim());
                    return None;
                }
                Next::Again => pool.unlocked(|| ()),
                Next::Idle => {
                    if search == Search::Allowed && self.become_searcher() {
                        pool.unlocked(|| self.search());
                        search = Search::Spent;
                    } else {
                        self.rest(&mut pool);
                        // A worker that was woken in vain is likely to be woken again at once.
                        search = Search::Allowed;
                    }
                }
            }
        }
    }

    fn rest(&mut self, pool: &mut Locked<'_>) {
        let rest = pool.begin_rest(self.parker.unparker().clone());
        while let Some(until) = pool.plan_rest(&rest, &mut self.idle_since) {
            if self.stale_locals.is_raised() {
                return pool.end_rest(&rest);
            }
            pool.unlocked(|| self.park_until(until));
        }
    }

    /// If a burst has left many empty blocks, a worker that stays idle frees them.
    fn park_until(&self, until: Tick) {
        let Shared { clock, arena, .. } = self.shared;
        let trim_at = if arena.has_surplus() {
            clock.after(TRIM_AFTER)
        } else {
            Tick::NEVER
        };
        clock.park_until(&self.parker, until.min(trim_at));
        if clock.has_reached(trim_at) {
            arena.trim();
        }
    }
}
