//! The ledger's parts, each by itself.

use std::rc::Rc;

use super::tasks::{Record, meta, plain};
use super::world::{World, thread_of, unparker};
use crate::key::Key;
use crate::ledger::backlog::Backlog;
use crate::ledger::effects::{Effect, Effects};
use crate::ledger::heap::Heap;
use crate::ledger::life_cycle::LifeCycle;
use crate::ledger::pages::Pages;
use crate::ledger::stamps::Stamps;
use crate::ledger::workers::Workers;
use crate::ledger::{Outside, Request, Sender};
use crate::queue::halves;
use crate::settings::{KeepTimers, Settings};
use crate::state::State;
use crate::sync::Tick;
use crate::task::{Kind, Meta, Note, Phase, TaskRef};

fn backlog() -> Backlog<Rc<World>> {
    let settings = Settings::default();
    let (back, front) = halves(settings.queue);
    Backlog::new(Rc::new(World::new(front)), back, &settings)
}

fn task(meta: Meta) -> TaskRef {
    Record::new(meta).task
}

#[test]
fn a_heap_gives_what_is_left_by_time_and_then_by_arrival() {
    let (mut heap, mut rng) = (Heap::new(Note::First), fastrand::Rng::with_seed(1));
    let mut tasks: Vec<_> = (0..300)
        .map(|_| (Tick(rng.u64(..40)), task(plain())))
        .collect();
    tasks.iter().for_each(|(at, task)| heap.push(task, *at));
    tasks.retain(|(_, task)| rng.bool().then(|| heap.remove(task)).is_none());
    tasks.sort_by_key(|(at, _)| *at);
    for (at, task) in tasks {
        assert_eq!(heap.next(), at);
        assert!(heap.pop_due(at).unwrap().is(&task) && !task.has_slot());
    }
    assert_eq!(heap.next(), Tick::NEVER);
}

#[test]
fn pages_act_as_one_vector_while_they_grow_and_shrink() {
    let (mut pages, mut plain) = (Pages::new(), Vec::new());
    let mut rng = fastrand::Rng::with_seed(1);
    for goal in [13_000, 4_095, 8_193, 0, 5_000] {
        while plain.len() != goal {
            if plain.len() < goal {
                let item = rng.u64(..);
                pages.push(item);
                plain.push(item);
                let (one, other) = (rng.usize(..plain.len()), rng.usize(..plain.len()));
                pages.swap(one, other);
                plain.swap(one, other);
            } else {
                assert_eq!(pages.pop(), plain.pop());
            }
        }
        assert_eq!(pages.len(), goal);
        assert!((0..=goal).all(|index| pages.get(index) == plain.get(index)));
    }
}

#[test]
fn a_heap_ignores_a_task_that_has_the_same_slot_in_another() {
    let [mut one, mut other] = [Note::First; 2].map(Heap::new);
    let stranger = task(plain());
    one.push(&task(plain()), Tick(1));
    other.push(&stranger, Tick(1));
    one.remove(&stranger);
    assert!(one.len() == 1 && stranger.has_slot());
}

#[test]
fn the_last_worker_to_park_is_woken_and_one_at_a_time() {
    let (mut workers, mut effects) = (Workers::new(&Settings::default()), Effects::default());
    let [first, second] = [0, 1].map(|thread| workers.begin_rest(unparker(thread)));
    workers.wake_one(backlog().outside().searchers(), &mut effects);
    let mut woken = Vec::new();
    effects.for_each(|effect| {
        if let Effect::Unpark(thread) = effect {
            woken.extend(thread_of(thread));
        }
    });
    assert_eq!(woken, [1]);
    assert!(workers.was_woken(&second) && !workers.was_woken(&first) && !workers.can_wake());
    workers.end_rest(&second);
    assert!(workers.can_wake());
}

#[test]
fn the_last_searcher_that_is_relied_on_cannot_stop_without_the_main_lock() {
    let (mut workers, mut effects) = (Workers::new(&Settings::default()), Effects::default());
    let backlog = backlog();
    let (searchers, parked) = (
        backlog.outside().searchers(),
        workers.begin_rest(unparker(0)),
    );
    assert!(searchers.begin() && searchers.begin() && !searchers.begin());
    workers.wake_one(searchers, &mut effects);
    assert!(effects.is_empty() && !workers.can_wake());
    assert!(searchers.try_end() && !searchers.try_end());
    workers.end_search(searchers);
    assert!(workers.can_wake() && searchers.begin() && searchers.try_end());
    workers.wake_one(searchers, &mut effects);
    assert!(workers.was_woken(&parked));
}

#[test]
fn the_deadline_of_a_task_that_was_turned_away_is_kept_when_it_comes_again() {
    let (mut backlog, end) = (backlog(), Tick(1000));
    let task = task(Meta {
        finish_by: end,
        ..plain()
    });
    backlog.unwatch(&task);
    backlog.enqueue(Phase::Loose, Request::of(task, None));
    assert!(backlog.list_next().is_none());
    assert_eq!(backlog.next_expiry(), end);
}

#[test]
fn only_its_holder_passes_a_key_on() {
    let (mut backlog, key) = (backlog(), Key::from(7_u8));
    let tasks = [(); 3].map(|()| task(meta(Kind::Plain, Some(7), None)));
    for task in &tasks {
        backlog.enqueue(Phase::Loose, Request::of(task.clone(), None));
    }
    for (leaves, holder) in [(1, Some(0)), (0, Some(2)), (2, None)] {
        let (task, from) = (&tasks[leaves], tasks[leaves].phase());
        let loosen = || task.shift(from, Phase::Loose).then_some(());
        backlog.remove(task, from, loosen).unwrap();
        backlog.release_key(task);
        let index_of = |holder: &TaskRef| tasks.iter().position(|it| it.is(holder));
        assert_eq!(backlog.holder(&key).and_then(index_of), holder);
    }
    assert!(!backlog.has_keys() && backlog.held_back() == 0);
}

#[test]
fn voiding_outsiders_permits_leaves_the_pools_own() {
    let mut backlog = backlog();
    let [outsider, own] = [Sender::Outsider, Sender::OwnTask].map(|it| backlog.reserve(it));
    backlog.void_permits(Sender::Outsider);
    assert_eq!(backlog.load(), 1);
    assert!(!backlog.give_back(outsider) && backlog.give_back(own));
    assert_eq!(backlog.load(), 0);
}

#[test]
fn a_drain_ends_a_pause_and_admits_only_the_pools_own_tasks() {
    let mut life = LifeCycle::new(KeepTimers::None);
    life.set_paused(true);
    assert!(life.drain(KeepTimers::None, Tick::NEVER) && !life.is_paused());
    assert!(
        life.admits(Kind::Plain, Sender::OwnTask) && !life.admits(Kind::Plain, Sender::Outsider)
    );
    assert!(life.advance(State::Stop) && !life.advance(State::Shutdown));
    assert!(!life.admits(Kind::Plain, Sender::OwnTask) && !life.waits_for(Tick(0)));
}

#[test]
fn the_sample_keeps_its_step_while_all_tasks_are_stamped() {
    let mut stamps = Stamps::new(4.try_into().ok());
    for arrival in 0..20 {
        let stamps_all = (6..13).contains(&arrival);
        stamps.set_stamps_all(stamps_all);
        let expected = (arrival % 4 == 0 || stamps_all).then_some(arrival % 4 == 0);
        assert_eq!(stamps.next(|| Tick(1)).map(|it| it.is_sampled()), expected);
    }
}
