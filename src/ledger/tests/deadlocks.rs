//! Waits that chance seldom brings about. The oracle checks these too, at every step.

use super::scenarios::pool;
use super::simulation::Simulation;
use super::tasks::{meta, plain};
use super::waiting::Wait;
use super::world::ms;
use crate::group_limits::GroupLimits;
use crate::ledger::Help;
use crate::settings::{Growth, Policy, Queue};
use crate::task::{Kind, Mark, Meta, Phase};

impl Simulation {
    fn join(&mut self, joiner: usize, task: usize, help: Help) {
        self.begin_wait(self.slot_of(joiner), Wait::join(task, help));
        self.come_to_rest();
    }

    /// Gives the new task's index.
    fn add_from(&mut self, sender: usize, meta: Meta) -> usize {
        self.send_from(self.slot_of(sender), Some(meta));
        self.come_to_rest();
        self.tasks.len() - 1
    }

    fn ask_for_permit(&mut self, task: usize) {
        self.send_from(self.slot_of(task), None);
        self.come_to_rest();
    }

    fn let_return(&mut self, task: usize) {
        self.step(self.slot_of(task));
        self.come_to_rest();
    }
}

#[test]
fn a_circle_of_joins_is_found_after_a_stop() {
    let mut pool = pool(2, 2, Queue::Unbounded, |_| {});
    let (one, other) = (pool.add(plain()), pool.add(plain()));
    pool.stop();
    pool.join(one, other, Help::WhenBusy);
    pool.join(other, one, Help::WhenBusy);
    assert_eq!(pool.deadlocks, 1);
}

#[test]
fn a_retry_on_a_stuck_joiner_keeps_its_place() {
    let mut pool = pool(2, 2, Queue::Bounded(1), |it| it.when_full = Policy::Block);
    let [parent, other] = [(); 2].map(|()| pool.add(plain()));
    let retry = pool.add(Meta::new(Kind::Retrying));
    pool.join(parent, retry, Help::WhenBusy);
    pool.let_return(other);
    let holder = pool.add_from(retry, meta(Kind::Plain, Some(0), None));
    pool.add_from(holder, meta(Kind::Plain, Some(0), None));
    assert_eq!(pool.deadlocks, 0, "the retry can still return");
    pool.join(retry, holder, Help::WhenBusy);
    assert_eq!(pool.deadlocks, 1);
}

#[test]
fn a_pool_below_its_max_grows_when_every_worker_waits_behind_a_full_key() {
    let mut pool = pool(1, 2, Queue::Unbounded, |it| {
        (it.growth, it.when_full) = (Growth::QueueFirst, Policy::Block);
        it.max_queued_per_key = Some(1);
    });
    let parent = pool.add(plain());
    let [first, second] = [(); 2].map(|()| pool.add_from(parent, meta(Kind::Plain, Some(0), None)));
    assert_eq!(
        [first, second].map(|it| pool.phase(it)),
        [Phase::Running, Phase::Held]
    );
}

#[test]
fn a_wait_for_room_counts_on_a_caller_for_as_long_as_it_would_run_a_queued_task() {
    for gives_up in [false, true] {
        let mut pool = pool(1, 1, Queue::Bounded(1), |it| {
            it.when_full = Policy::CallerRuns
        });
        let (on_worker, filler) = (pool.add(plain()), pool.add(plain()));
        let (holder, joiner) = (
            pool.add(meta(Kind::Plain, Some(0), None)),
            pool.add(plain()),
        );
        pool.withdraw(&pool.tasks[filler].task.clone());
        let held = pool.add(meta(Kind::Plain, Some(0), None));
        pool.join(joiner, held, Help::WhenBusy);
        pool.ask_for_permit(on_worker);
        assert_eq!(pool.deadlocks, 0);
        if gives_up {
            pool.give_up_wait(pool.slot_of(joiner));
        } else {
            pool.let_return(holder);
        }
        assert_eq!(
            (pool.deadlocks, pool.permits.len()),
            if gives_up { (1, 0) } else { (0, 1) }
        );
    }
}

#[test]
fn an_adaptive_pool_raises_its_limit_for_a_wait_that_a_time_out_would_not_free() {
    let mut pool = pool(0, 2, Queue::Handoff, |it| {
        (it.growth, it.when_full) = (Growth::Adaptive, Policy::CallerRuns);
    });
    let on_worker = pool.add(plain());
    let holder = pool.add(meta(Kind::Plain, Some(0), None));
    let in_line = pool.add(meta(Kind::Plain, Some(0), None));
    pool.join(holder, holder, Help::LastResort);
    pool.join(on_worker, in_line, Help::Never);
    assert_eq!((pool.deadlocks, pool.ledger.workers.ceiling()), (0, 2));
}

#[test]
fn a_wait_behind_a_circle_of_others_does_not_fail() {
    let mut pool = pool(3, 3, Queue::Handoff, |it| it.when_full = Policy::Block);
    let [bystander, one, other] = [(); 3].map(|()| pool.add(plain()));
    pool.ask_for_permit(bystander);
    pool.join(one, other, Help::WhenBusy);
    pool.join(other, one, Help::WhenBusy);
    assert_eq!((pool.deadlocks, pool.refusals.len()), (1, 0));
}

#[test]
fn a_task_in_line_gets_its_turn_if_a_joiner_will_run_the_one_of_its_key_ahead() {
    let mut pool = pool(3, 3, Queue::Bounded(2), |it| it.when_full = Policy::Block);
    let (keyed, grouped) = (
        meta(Kind::Plain, Some(0), None),
        meta(Kind::Plain, None, Some(0)),
    );
    let [_holder, joiner, other] =
        [keyed.clone(), grouped.clone(), grouped.clone()].map(|it| pool.add(it));
    pool.set_group(0.into(), GroupLimits::new().max_running(1));
    pool.add(grouped);
    let [ahead, behind] = [meta(Kind::Plain, Some(0), Some(0)), keyed].map(|it| pool.add(it));
    assert_eq!([ahead, behind].map(|it| pool.phase(it)), [Phase::InLine; 2]);
    pool.join(joiner, ahead, Help::WhenBusy);
    pool.join(other, behind, Help::Never);
    assert_eq!(pool.deadlocks, 0);
}

/// Two threads hold the slots of a group whose limit has fallen to one, and each needs room in it.
#[test]
fn a_wait_behind_two_that_are_each_stuck_does_not_fail() {
    let mut pool = pool(4, 4, Queue::Bounded(1), |it| it.when_full = Policy::Block);
    let grouped = || meta(Kind::Plain, None, Some(0));
    let keyed = |group| meta(Kind::Plain, Some(0), group);
    let [bystander, one, other, _] =
        [keyed(None), grouped(), grouped(), plain()].map(|it| pool.add(it));
    pool.set_group(0.into(), GroupLimits::new().max_running(1));
    let filler = pool.add(plain());
    pool.add(keyed(Some(0)));
    let in_line = pool.add(grouped());
    pool.join(bystander, in_line, Help::Never);
    pool.add_from(one, grouped());
    pool.add_from(other, grouped());
    assert_eq!(pool.deadlocks, 0);
    // The place goes to a task that is to keep it.
    pool.withdraw(&pool.tasks[filler].task.clone());
    assert!(!pool.tasks[in_line].task.state().has(Mark::Deadlocked));
    assert_eq!(pool.deadlocks, 2);
}

#[test]
fn a_wait_counts_on_a_joiner_that_will_run_its_task_on_the_way_to_a_later_one_of_the_key() {
    let mut pool = pool(2, 2, Queue::Unbounded, |_| {});
    pool.set_group(0.into(), GroupLimits::new().rate(1, ms(50)));
    pool.set_group(1.into(), GroupLimits::new().max_running(1));
    let [reader, joiner] = [meta(Kind::Plain, None, Some(1)), plain()].map(|it| pool.add(it));
    // The second waits for its rate, and the last for the reader's slot.
    let [first, _, middle, last] =
        [Some(0), Some(0), None, Some(1)].map(|group| pool.add(meta(Kind::Plain, Some(0), group)));
    pool.join(joiner, last, Help::WhenBusy);
    pool.let_return(first);
    pool.join(reader, middle, Help::Never);
    assert_eq!(pool.deadlocks, 0);
}

#[test]
fn a_wait_fails_at_once_if_a_task_that_comes_before_its_own_needs_its_slot() {
    let mut pool = pool(2, 2, Queue::Unbounded, |it| {
        it.max_running_per_group = Some(1)
    });
    let keyed = |group| meta(Kind::Plain, Some(0), group);
    let [reader, _holder, _needs_slot, last] = [
        meta(Kind::Plain, None, Some(0)),
        keyed(None),
        keyed(Some(0)),
        keyed(None),
    ]
    .map(|it| pool.add(it));
    pool.join(reader, last, Help::Never);
    assert_eq!(pool.deadlocks, 1);
}
