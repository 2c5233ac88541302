//! Lives of a pool that are written out, for rules that chance would not check.

use super::simulation::Simulation;
use super::tasks::{meta, plain};
use super::waiting::Wait;
use super::world::ms;
use crate::ledger::{Event, Help, Ledger, SLICE, Sender};
use crate::settings::{KeepTimers, Policy, Queue, Settings};
use crate::state::State;
use crate::task::{Kind, Mark, Meta, Phase};

pub(super) fn pool(core: usize, max: usize, queue: Queue, edit: fn(&mut Settings)) -> Simulation {
    let mut settings = Settings {
        core_threads: core,
        max_threads: max,
        queue,
        ..Settings::default()
    };
    edit(&mut settings);
    Simulation::new(settings, KeepTimers::None, 0)
}

impl Simulation {
    pub(super) fn add(&mut self, meta: Meta) -> usize {
        let task = self.submit(meta, Sender::Outsider, false);
        self.come_to_rest();
        task
    }

    pub(super) fn phase(&self, task: usize) -> Phase {
        self.tasks[task].task.phase()
    }

    pub(super) fn slot_of(&self, task: usize) -> usize {
        let runner = self.tasks[task].task.runner();
        let slot = self
            .threads
            .iter()
            .position(|it| it.as_ref().map(|it| it.runner) == runner);
        slot.unwrap()
    }

    /// Ends a retrying task's attempt, with a delay that is not zero.
    fn fail_attempt(&mut self, task: usize) {
        while self.rng.clone().u64(0..3) == 0 {
            self.rng.bool();
        }
        self.step(self.slot_of(task));
        self.come_to_rest();
        assert!(self.tasks[task].is_between_attempts());
    }
}

#[test]
fn the_last_worker_stays_for_a_waiter_that_a_pause_holds_back() {
    let mut pool = pool(0, 1, Queue::Handoff, |it| it.when_full = Policy::Block);
    pool.set_paused(true);
    let task = pool.add(plain());
    pool.advance(ms(120_000));
    pool.come_to_rest();
    assert_eq!(pool.phase(task), Phase::InLine);
    pool.wind_up();
    assert_eq!(pool.phase(task), Phase::Finished);
}

#[test]
fn a_worker_that_was_started_for_a_timer_waits_for_it() {
    let mut pool = pool(0, 1, Queue::Unbounded, |it| it.keep_alive = ms(0));
    for _ in 0..20 {
        pool.schedule(Meta::new(Kind::Timer), ms(0));
        pool.run_until(|pool| pool.workers().next().is_none());
    }
    assert_eq!(
        pool.ledger.begin_start().0,
        21,
        "a thread was started in vain"
    );
}

#[test]
fn a_due_timer_keeps_the_pool_from_being_idle() {
    let mut pool = pool(1, 1, Queue::Unbounded, |_| {});
    pool.schedule(Meta::new(Kind::Timer), ms(0));
    let idle = pool.watch(Event::Idle);
    pool.come_to_rest();
    assert!(!idle.is_raised());
    pool.wind_up();
    assert!(idle.is_raised());
}

#[test]
fn a_resume_does_not_hide_the_idleness_before_it() {
    let mut pool = pool(1, 1, Queue::Unbounded, |_| {});
    let (running, _queued) = (pool.add(plain()), pool.add(plain()));
    pool.set_paused(true);
    let idle = pool.watch(Event::Idle);
    pool.step(pool.slot_of(running));
    pool.set_paused(false);
    assert!(idle.is_raised());
}

#[test]
fn a_retry_that_overfills_the_queue_gets_a_thread() {
    let mut pool = pool(0, 2, Queue::Handoff, |_| {});
    let retry = pool.add(Meta::new(Kind::Retrying));
    pool.fail_attempt(retry);
    pool.add(plain());
    pool.advance(ms(10));
    pool.come_to_rest();
    assert_eq!(pool.phase(retry), Phase::Running);
}

#[test]
fn a_new_thread_is_no_room_past_the_bound() {
    let mut pool = pool(0, 2, Queue::Handoff, |_| {});
    for _ in 0..2 {
        let retry = pool.add(Meta::new(Kind::Retrying));
        pool.fail_attempt(retry);
    }
    pool.advance(ms(10));
    pool.tick();
    let third = pool.add(plain());
    assert_eq!(pool.phase(third), Phase::Stopped, "it was not refused");
}

#[test]
fn an_eviction_takes_the_oldest_task_of_a_key() {
    let mut pool = pool(1, 1, Queue::Bounded(4), |it| {
        it.when_full = Policy::DiscardOldest
    });
    pool.add(plain());
    let tasks = [(); 10].map(|()| pool.add(meta(Kind::Plain, Some(0), None)));
    let kept = tasks
        .into_iter()
        .filter(|task| pool.phase(*task).is_waiting());
    assert_eq!(kept.collect::<Vec<_>>(), tasks[6..]);
}

#[test]
fn a_pause_leaves_a_joined_task_to_another_worker_if_its_joiner_may_not_run_it() {
    for has_idle_worker in [false, true] {
        let mut pool = pool(2, 2, Queue::Unbounded, |_| {});
        let parent = pool.add(plain());
        if has_idle_worker {
            let brief = pool.add(plain());
            pool.step(pool.slot_of(brief));
        }
        pool.set_paused(true);
        let (other, child) = (pool.add(plain()), pool.add(plain()));
        pool.begin_wait(pool.slot_of(parent), Wait::join(child, Help::Never));
        pool.come_to_rest();
        assert_ne!(pool.slot_of(child), pool.slot_of(parent));
        pool.run_until(|pool| pool.frames().next().is_none());
        assert_eq!(pool.phase(other), Phase::Queued);
    }
}

#[test]
fn only_the_thread_that_shuts_down_cancels_many_timers() {
    let mut pool = pool(1, 1, Queue::Unbounded, |_| {});
    (0..3 * SLICE).for_each(|_| pool.schedule(Meta::new(Kind::Timer), ms(1000)));
    pool.end(Ledger::shut_down);
    assert!(
        pool.ledger.reconcile().is_none(),
        "a passer-by was given work"
    );
    pool.come_to_rest();
    assert_eq!(pool.ledger.state(), State::Terminated);
}

#[test]
fn a_joiner_lends_its_slot_once_the_key_is_free() {
    let mut pool = pool(2, 2, Queue::Unbounded, |it| {
        it.max_running_per_group = Some(1)
    });
    let parent = pool.add(meta(Kind::Plain, None, Some(0)));
    let holder = pool.add(meta(Kind::Plain, Some(0), None));
    let child = pool.add(meta(Kind::Plain, Some(0), Some(0)));
    pool.begin_wait(pool.slot_of(parent), Wait::join(child, Help::WhenBusy));
    pool.come_to_rest();
    pool.step(pool.slot_of(holder));
    pool.come_to_rest();
    assert!(!pool.tasks[child].task.state().has(Mark::Deadlocked));
    assert_eq!(pool.slot_of(child), pool.slot_of(parent));
}

#[test]
fn a_waiter_is_passed_over_but_not_by_one_of_its_key() {
    let mut pool = pool(4, 4, Queue::Handoff, |it| {
        it.when_full = Policy::Block;
        it.max_running_per_group = Some(1);
    });
    pool.add(meta(Kind::Plain, None, Some(0)));
    let waiters = [(Some(0), Some(0)), (Some(0), None), (None, Some(1))];
    let [held, same_key, other] =
        waiters.map(|(key, group)| pool.add(meta(Kind::Plain, key, group)));
    assert_eq!(pool.phase(same_key), Phase::InLine);
    assert_eq!(pool.phase(other), Phase::Running);
    pool.withdraw(&pool.tasks[held].task.clone());
    pool.come_to_rest();
    assert_eq!(pool.phase(same_key), Phase::Running);
}

#[test]
fn groups_get_equal_time_on_one_worker() {
    let mut pool = pool(1, 1, Queue::Unbounded, |_| {});
    for group in 0..200 {
        pool.add(meta(Kind::Plain, None, Some(group % 2)));
    }
    let mut used = [0_u64; 2];
    for _ in 0..100 {
        let task = pool.tasks.iter().position(|it| it.is_running).unwrap();
        let time = [5, 50][task % 2];
        pool.advance(ms(time));
        pool.step(pool.slot_of(task));
        pool.come_to_rest();
        used[task % 2] += time;
        assert!(used[0].abs_diff(used[1]) <= 50, "{used:?}");
    }
}

#[test]
fn a_task_that_its_group_holds_back_counts_as_queued_for_its_key() {
    let mut pool = pool(3, 3, Queue::Unbounded, |it| {
        it.when_full = Policy::Abort;
        (it.max_running_per_group, it.max_queued_per_key) = (Some(1), Some(1));
    });
    let brief = pool.add(plain());
    pool.add(meta(Kind::Plain, None, Some(0)));
    pool.add(meta(Kind::Plain, Some(0), Some(0)));
    pool.step(pool.slot_of(brief));
    let second = pool.add(meta(Kind::Plain, Some(0), None));
    assert_eq!(pool.phase(second), Phase::Stopped, "it was not refused");
}
